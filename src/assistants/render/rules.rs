//! A context that applies only to some paths.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::assistants::output::Output;
use crate::assistants::product::ScopedPath;
use crate::catalog::package::ContextText;
use crate::catalog::rule::ContextRule;
use crate::formats::frontmatter;
use crate::formats::paths::expand_braces;
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::sys::machine::slashed;

/// Standing text is in every request, so a longer rule stays in a file until it is needed.
const STANDING_BYTES: usize = 2048;
/// What the braces of one glob may expand to.
const MOST_GLOBS: usize = 256;
const LONG_RULE_FILE: &str = "instructions-by-path/{catalog}/{name}.md";
const INDEX_FILE: &str = "instructions-by-path/{catalog}.md";
/// The name of the one context that points to a source's index.
const INDEX: &str = "instructions-by-path";

/// A client's own file for such a context.
pub struct ScopedRules {
    pub file: ScopedPath,
    pub header: Header,
}

pub enum Header {
    /// The globs as a list under this key, after these keys and values.
    List(&'static str, &'static [(&'static str, &'static str)]),
    /// Likewise, but joined by commas.
    Joined(&'static str, &'static [(&'static str, &'static str)]),
    /// For a client that reads its header line by line; `{globs}` is them, joined by commas.
    Lines(&'static str),
}

impl ScopedRules {
    pub fn install(&self, out: &mut Output<'_>, name: &str, rule: &ContextRule<'_>) -> Result<()> {
        let with = |others: &[(&str, &str)], key: &str, globs: Value| {
            let others = others.iter().map(|(key, value)| ((*key).to_owned(), (*value).into()));
            frontmatter::render(&Map::from_iter(others.chain([(key.to_owned(), globs)])), rule.body)
        };
        // Only Claude Code reads them as `.gitignore` does.
        let is_claude = out.assistant == AssistantId::Claude;
        let globs = Vec::from_iter(
            rule.paths.iter().map(|it| if is_claude { it.clone() } else { as_glob(it) }),
        );
        // Between commas, one in braces would split its glob.
        let joined = text::join(globs.iter().flat_map(|it| expand_braces(it, MOST_GLOBS)), ",");
        let text = match &self.header {
            Header::List(key, others) => with(others, key, globs.into()),
            Header::Joined(key, others) => with(others, key, joined.into()),
            Header::Lines(lines) => {
                let is_quoted = lines.contains("\"{globs}");
                let joined = if is_quoted {
                    joined.replace('\\', "\\\\").replace('"', "\\\"")
                } else {
                    joined
                };
                format!("---\n{}\n---\n{}", lines.replace("{globs}", &joined), rule.body)
            }
        };
        out.text_file(out.path_for(self.file.require(out, "rules")?, name), &text)
    }
}

/// A pattern of `.gitignore` as a glob from the project's root.
fn as_glob(pattern: &str) -> String {
    let is_anywhere = !pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**");
    let path = pattern.trim_start_matches("./").trim_start_matches('/');
    let (start, end) =
        (if is_anywhere { "**/" } else { "" }, if path.ends_with('/') { "**" } else { "" });
    format!("{start}{path}{end}")
}

/// The rule for a client that cannot limit one to paths: a context, under the name that is
/// returned, names them. The rules of a source with many share one, which points to their index.
/// `shared` is the user's file of instructions, if several clients read it.
pub fn standing<'a>(
    out: &mut Output<'_>,
    name: &'a str,
    rule: &ContextRule<'_>,
    context: &ContextText,
    shared: Option<&str>,
) -> Result<(&'a str, ContextText)> {
    out.remark(format!("{} cannot limit a rule to paths, so the text names them", out.title()));
    let paths = text::join(rule.paths.iter().map(|glob| format!("`{glob}`")), ", ");
    let saying = |text| ContextText { text, ..context.clone() };
    if rule.body.len() <= STANDING_BYTES && !context.is_one_of_many {
        let body = rule.body.trim();
        let text = format!("The following applies only to files that match {paths}.\n\n{body}");
        return Ok((name, saying(text)));
    }
    let (file, shown) = aside(out, LONG_RULE_FILE, name, shared);
    out.text_file(file, rule.body)?;
    if !context.is_one_of_many {
        let text =
            format!("Before you work on a file that matches {paths}, read and follow `{shown}`.");
        return Ok((name, saying(text)));
    }
    let (index, index_shown) = aside(out, INDEX_FILE, name, shared);
    out.entry_block(index, &saying(format!("For {paths}: `{shown}`")))?;
    let text = format!(
        "`{index_shown}` lists rules by the paths that they apply to. Before you work on a file, \
         read and follow those that match it."
    );
    Ok((INDEX, ContextText { id: Some(INDEX.to_owned()), ..saying(text) }))
}

/// A file that standing text points to, and how the text spells it.
fn aside(out: &Output<'_>, pattern: &str, name: &str, shared: Option<&str>) -> (PathBuf, String) {
    // Clients share the file of instructions, and so the one that it points to.
    let file = match (out.site, shared.and_then(|file| file.rsplit_once('/'))) {
        (Site::User, None) => out.path_for(pattern, name),
        (Site::User, Some((dir, _))) => out.path_for(&format!("{dir}/{pattern}"), name),
        _ => out.path_for(&format!("./.agents/{pattern}"), name),
    };
    let shown = slashed(out.machine.show(&file, out.site).as_ref());
    (file, shown)
}
