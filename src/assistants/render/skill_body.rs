//! A skill's text in the place where it is installed: its own folder, and what only Claude Code
//! makes of the text.

use std::path::Path;

use super::placeholders::{self, Placeholder, PlaceholderKind};
use super::shell_lines;
use crate::assistants::output::Output;
use crate::catalog::package;
use crate::formats::frontmatter;
use crate::model::text;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;

const HOMES: [&str; 3] = ["~/", "$HOME/", "${HOME}/"];

/// How text names an installed folder. In a project, the path starts at its root.
pub fn folder_in_text(out: &Output<'_>, dir: &Path) -> String {
    let inside = out.site.project().and_then(|root| dir.strip_prefix(root).ok());
    inside.map_or_else(|| dir.to_string_lossy().into_owned(), slashed)
}

/// Many skills name their own files by the path that they have in their author's assistant, such as
/// `.claude/skills/<name>/run.py`. Points those at `dir`.
pub fn relocate(out: &mut Output<'_>, files: &mut Files, dir: &Path) {
    let own = format!("/skills/{}/", dir.file_name().unwrap_or_default().display());
    let finder = memchr::memmem::Finder::new(&own);
    let names_itself = |(path, blob): (&String, &Blob)| {
        path.ends_with(".md") && blob.bytes().is_ok_and(|bytes| finder.find(&bytes).is_some())
    };
    if !files.iter().any(names_itself) {
        return;
    }
    let (original, folder) = (files.clone(), folder_in_text(out, dir));
    let (home, project) = (out.machine.home.as_path(), out.site.project());
    let is_path = |c: char| c.is_alphanumeric() || "._-/~${}".contains(c);
    let stray = |body: &str, at: usize| {
        let span = body[..at].trim_end_matches(is_path).len()..at + own.len() - 1;
        let file = body[at + own.len()..].split(|c| !is_path(c)).next()?.trim_end_matches('.');
        let written = &body[span.clone()];
        let (top, path) = match HOMES.iter().find_map(|home| written.strip_prefix(home)) {
            Some(path) => (Some(home), path),
            None => (project, written.trim_start_matches("./")),
        };
        let is_assistants = path.starts_with('.') && !path.starts_with("..");
        let is_right = top.is_some_and(|top| top.join(path) == dir);
        (is_assistants && !is_right && original.contains_key(file)).then_some((span, &folder))
    };
    package::edit_pages(files, |_, page| {
        let moved = frontmatter::with_body(page, |body| {
            text::replaced(body, finder.find_iter(body.as_bytes()).filter_map(|at| stray(body, at)))
        });
        moved.filter(|_| out.adapts())
    });
}

/// For the skill that is installed in `dir`.
pub fn adapt(out: &mut Output<'_>, files: &mut Files, dir: &Path) {
    relocate(out, files, dir);
    let original = files.clone();
    let variables = ["${CLAUDE_SKILL_DIR}", "$CLAUDE_SKILL_DIR"].map(|spelling| Placeholder {
        spelling,
        value: folder_in_text(out, dir),
        kind: PlaceholderKind::Installed(&original),
    });
    package::edit_pages(files, |is_prompt, text| {
        frontmatter::with_body(text, |body| {
            let filled = placeholders::fill(body, is_prompt, &variables).filter(|_| out.adapts());
            let body = filled.as_deref().unwrap_or(body);
            is_prompt.then(|| shell_lines::as_instructions(out, body, true)).flatten().or(filled)
        })
    });
}
