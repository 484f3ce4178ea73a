//! Fills Claude Code's variables into Markdown, except where the text only explains one.

use std::ops::Range;

use crate::model::text;
use crate::sys::blob::Files;

/// On a variable's line, these show that the line is about the variable.
const EXPLAINING: [&str; 6] =
    ["variable", "expand", "substitut", "placeholder", "hardcod", "hard-cod"];
/// So do these as the next word.
const DEFINING: [&str; 7] = ["is", "holds", "means", "points", "refers", "resolves", "stands"];

pub struct Placeholder<'a> {
    pub spelling: &'a str,
    pub value: String,
    pub kind: PlaceholderKind<'a>,
}

#[derive(Clone, Copy)]
pub enum PlaceholderKind<'a> {
    /// A folder with these files.
    Installed(&'a Files),
    /// A folder that fills as the plugin is used.
    Data,
    Project,
    Setting,
}

/// What an occurrence tells about the author's intent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// It names a file that is there, or is a setting.
    Use,
    /// It names a file that is not there.
    Example,
    /// No path follows, and it is no part of a command.
    Alone,
    None,
}

/// `is_prompt` is false for a skill's supporting pages. Claude Code fills in nothing there, so
/// those get a value only where they evidently need one.
pub fn fill(text: &str, is_prompt: bool, placeholders: &[Placeholder<'_>]) -> Option<String> {
    let mut found = Vec::new();
    for placeholder @ Placeholder { spelling, kind, .. } in placeholders {
        for at in memchr::memmem::find_iter(text.as_bytes(), spelling) {
            let (span, after) = (at..at + spelling.len(), &text[at + spelling.len()..]);
            if spelling.ends_with('}')
                || !after.starts_with(|c: char| c == '_' || c.is_alphanumeric())
            {
                found.push((span, placeholder, evidence(&text[..at], after, *kind)));
            }
        }
    }
    let count = |wanted| found.iter().filter(|(.., evidence)| *evidence == wanted).count();
    let is_tutorial = count(Evidence::Example) > count(Evidence::Use)
        && (!is_prompt || count(Evidence::Alone) > 0);
    found.retain(|(span, placeholder, evidence)| match evidence {
        Evidence::Use => true,
        _ if is_tutorial || !is_prompt && matches!(placeholder.kind, PlaceholderKind::Project) => {
            false
        }
        Evidence::Alone | Evidence::Example => is_prompt && !explains(text, span),
        Evidence::None => true,
    });
    found.sort_by_key(|(span, ..)| span.start);
    text::replaced(text, found.into_iter().map(|(span, placeholder, _)| (span, &placeholder.value)))
}

fn evidence(before: &str, after: &str, kind: PlaceholderKind<'_>) -> Evidence {
    let path = after.strip_prefix('"').unwrap_or(after).strip_prefix('/');
    match (kind, path) {
        (PlaceholderKind::Setting, _) => Evidence::Use,
        (_, None) if before.ends_with(['"', '=']) || before.ends_with("cd ") => Evidence::None,
        (_, None) => Evidence::Alone,
        (PlaceholderKind::Installed(files), Some(rest)) => {
            let is_path = |c: char| c.is_alphanumeric() || "._-/+@".contains(c);
            let mut path = rest.split(|c| !is_path(c)).next().unwrap_or_default();
            // Of a pattern, only the folder is known.
            if rest[path.len()..].starts_with(['*', '<', '{', '[', '$']) {
                path = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            }
            let path = path.trim_start_matches("./").trim_end_matches(['.', '/']);
            let folder = format!("{path}/");
            let is_folder =
                files.range(folder.clone()..).next().is_some_and(|it| it.0.starts_with(&folder));
            if path.is_empty() {
                Evidence::None
            } else if files.contains_key(path) || is_folder || path.starts_with("../") {
                Evidence::Use
            } else {
                Evidence::Example
            }
        }
        (PlaceholderKind::Data | PlaceholderKind::Project, Some(_)) => Evidence::None,
    }
}

fn explains(text: &str, span: &Range<usize>) -> bool {
    let line = text::line_at(text, span.start).to_lowercase();
    let next = text[span.end..].trim_start_matches(['`', '*', ' ']).split(' ').next();
    EXPLAINING.iter().any(|word| line.contains(word))
        || next.is_some_and(|word| DEFINING.contains(&word))
}
