//! What only Claude Code makes of a skill's text, spelt out for the other clients.

use std::path::Path;

use super::placeholders::{self, Placeholder, PlaceholderKind};
use super::{own_paths, shell_lines};
use crate::assistants::output::Output;
use crate::catalog::package;
use crate::formats::frontmatter;
use crate::sys::blob::Files;
use crate::sys::machine::slashed;

/// How text names an installed folder. In a project, the path starts at its root.
pub fn folder_in_text(out: &Output<'_>, dir: &Path) -> String {
    let inside = out.site.project().and_then(|root| dir.strip_prefix(root).ok());
    inside.map_or_else(|| dir.to_string_lossy().into_owned(), slashed)
}

/// For the skill that is installed in `dir`.
pub fn adapt(out: &mut Output<'_>, files: &mut Files, dir: &Path) {
    own_paths::relocate(out, files, dir);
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
