//! A context that applies only to some paths.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::assistants::output::Output;
use crate::catalog::rule::Rule;
use crate::formats::frontmatter;
use crate::model::error::skip;
use crate::model::names::Site;
use crate::model::text;
use crate::sys::machine::slashed;

/// Standing text is in every request, so a longer rule stays in a file until it is needed.
const STANDING_BYTES: usize = 2048;
const LONG_RULE_FILE: &str = "instructions-by-path/{catalog}/{name}.md";

/// A client's own file for such a context.
pub struct ScopedRules {
    pub file: &'static str,
    pub header: Header,
}

pub enum Header {
    /// The globs as a list under this key.
    List(&'static str),
    /// The globs joined by commas under this key.
    Joined(&'static str),
    /// Cursor reads its header line by line, and has such files only in a project.
    Cursor,
}

impl ScopedRules {
    pub fn install(&self, out: &mut Output<'_>, name: &str, rule: &Rule<'_>) -> Result<()> {
        let with = |key: &str, globs: Value| {
            frontmatter::render(&Map::from_iter([(key.to_owned(), globs)]), rule.body)
        };
        let joined = rule.paths.join(",");
        let text = match (&self.header, out.site) {
            (Header::List(key), _) => with(key, rule.paths.clone().into()),
            (Header::Joined(key), _) => with(key, joined.into()),
            (Header::Cursor, Site::User) => {
                return skip("Cursor keeps a user's rules in its settings, not in a file");
            }
            (Header::Cursor, _) => {
                format!("---\nglobs: {joined}\nalwaysApply: false\n---\n{}", rule.body)
            }
        };
        out.text_file(out.path_for(self.file, name), &text)
    }
}

/// The rule for a client that cannot limit one to paths: the text itself names them.
pub fn standing_text(out: &mut Output<'_>, name: &str, rule: &Rule<'_>) -> Result<String> {
    out.remark(format!("{} cannot limit a rule to paths, so the text names them", out.title()));
    let paths = text::join(rule.paths.iter().map(|glob| format!("`{glob}`")), ", ");
    if rule.body.len() <= STANDING_BYTES {
        return Ok(format!(
            "The following applies only to files that match {paths}.\n\n{}",
            rule.body.trim()
        ));
    }
    let own = out.path_for(LONG_RULE_FILE, name);
    // In a project, the clients share AGENTS.md, and so the file that it points to.
    let file = match out.site {
        Site::User => own,
        Site::Project(root) | Site::Local(root) => {
            root.join(".agents").join(own.strip_prefix(out.dir())?)
        }
    };
    let shown = slashed(out.machine.show(&file, out.site).as_ref());
    out.text_file(file, rule.body)?;
    Ok(format!("Before you work on a file that matches {paths}, read and follow `{shown}`."))
}
