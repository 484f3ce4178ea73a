//! Where a project's context goes, so that each client sees it once and loses sight of nothing.
//!
//! Most clients read `AGENTS.md`. Claude Code does only while there is no `CLAUDE.md`, and opencode
//! reads `CLAUDE.md` only while there is no `AGENTS.md`. The choice depends on the entry and the
//! project's files, never on who installs, so that teammates get the same files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::assistants::clients::opencode::config::add_instructions;
use crate::assistants::output::Output;
use crate::catalog::package::ContextText;
use crate::model::names::AssistantId;
use crate::resource::disk::Disk;

/// The project's files that hide `AGENTS.md` from Claude Code, each with the import that shows it
/// again.
const CLAUDE_FILES: [(&str, &str); 2] = [("CLAUDE.md", "@AGENTS.md"), NESTED_CLAUDE_FILE];

/// This file hides `AGENTS.md` too, but only from one person, so it decides nothing about shared
/// files.
const PERSONAL_CLAUDE_FILE: (&str, &str) = ("CLAUDE.local.md", "@AGENTS.md");

const NESTED_CLAUDE_FILE: (&str, &str) = (".claude/CLAUDE.md", "@../AGENTS.md");

/// A rule in Claude Code's folder. Copilot reads a project's too.
pub const CLAUDE_RULE: &str = "rules/{catalog}/{name}.md";

/// The id of the block that imports `AGENTS.md`; every context shares it.
pub const IMPORT_BLOCK: &str = "agents-md";

/// Whether the context belongs in `AGENTS.md`. If not, Claude Code and opencode each get a file
/// that only they read.
pub fn goes_in_agents_md(out: &Output<'_>, root: &Path, context: &ContextText) -> bool {
    let has_other_readers = context
        .readers
        .iter()
        .any(|reader| !matches!(reader, AssistantId::Claude | AssistantId::Opencode));
    context.uniform
        && !out.site.is_local()
        && (has_other_readers || claude_files(out, root).is_empty())
}

/// Adds the context's block to `AGENTS.md`, and keeps `CLAUDE.md` in opencode's sight.
pub fn add_to_agents_md(out: &mut Output<'_>, root: &Path, context: &ContextText) -> Result<()> {
    let (agents, claude) = (root.join("AGENTS.md"), root.join("CLAUDE.md"));
    if out.exists(&claude)?
        && out.disk.real(&claude) != out.disk.real(&agents)
        && !has_own_text(out, &agents)?
    {
        if context.readers.contains(&AssistantId::Opencode) {
            add_instructions(out, "CLAUDE.md")?;
        } else {
            out.remark("opencode, if you use it here, reads a new AGENTS.md in place of CLAUDE.md");
        }
    }
    out.entry_block(agents, context)
}

/// Makes Claude Code read `AGENTS.md` although the project has a `CLAUDE.md`.
pub fn show_agents_md_to_claude(
    out: &mut Output<'_>,
    root: &Path,
    context: &ContextText,
) -> Result<()> {
    let mut files = claude_files(out, root);
    let is_shared = !files.is_empty();
    let (personal, import) = PERSONAL_CLAUDE_FILE;
    if !is_shared && out.disk.exists(&root.join(personal)) {
        files.push((root.join(personal), import));
    }
    for (file, import) in &files {
        if is_agents_md_or_imports_it(out, root, file, import)? {
            return Ok(());
        }
    }
    // Copilot would follow an import in the root's CLAUDE.md, and so see the text twice.
    if is_shared && context.readers.contains(&AssistantId::Copilot) {
        let (file, import) = NESTED_CLAUDE_FILE;
        return out.block(root.join(file), IMPORT_BLOCK, import);
    }
    files.into_iter().next().map_or(Ok(()), |(file, import)| out.block(file, IMPORT_BLOCK, import))
}

/// Whether the user has already made `file` show `AGENTS.md`.
pub fn is_agents_md_or_imports_it(
    out: &Output<'_>,
    root: &Path,
    file: &Path,
    import: &str,
) -> Result<bool> {
    if out.disk.confine(file, out.site)? == out.disk.real(&root.join("AGENTS.md")) {
        return Ok(true);
    }
    Ok(imports(&own_text(out, file)?, import))
}

fn imports(text: &str, import: &str) -> bool {
    let bare = |word: &str| word.replace("@./", "@");
    crate::model::text::without_bom(text).split_whitespace().any(|word| bare(word) == bare(import))
}

/// The file that hides `AGENTS.md` from Claude Code, unless any such file shows it again.
pub fn hides_agents_md(disk: &Disk<'_>, root: &Path) -> Option<PathBuf> {
    let files = CLAUDE_FILES.iter().chain([&PERSONAL_CLAUDE_FILE]);
    let files = files.map(|(name, import)| (root.join(name), *import));
    let mut files = files.filter(|(file, _)| disk.exists(file));
    let shows = |(file, import): (PathBuf, &str)| {
        disk.real(&file) == disk.real(&root.join("AGENTS.md"))
            || disk.text(&file).is_ok_and(|text| imports(&text.unwrap_or_default(), import))
    };
    let (first, _) = files.clone().next()?;
    (!files.any(shows)).then_some(first)
}

fn claude_files(out: &Output<'_>, root: &Path) -> Vec<(PathBuf, &'static str)> {
    let files = CLAUDE_FILES.iter().map(|(name, import)| (root.join(name), *import));
    let counts = |file: &Path| out.disk.exists(file) && !holds_only_former_import(out, file);
    files.filter(|(file, _)| counts(file)).collect()
}

/// Such a file hides nothing: it imports `AGENTS.md`, and goes with agent-rigger's last context.
fn holds_only_former_import(out: &Output<'_>, file: &Path) -> bool {
    has_own_text(out, file).is_ok_and(|has_text| !has_text)
        && out.disk.blocks(file).is_ok_and(|all| all.keys().eq([crate::formats::blocks::LEGACY]))
}

pub fn has_own_text(out: &Output<'_>, file: &Path) -> Result<bool> {
    Ok(!own_text(out, file)?
        .trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .is_empty())
}

/// What `file` says outside rigger's blocks.
fn own_text(out: &Output<'_>, file: &Path) -> Result<std::sync::Arc<str>> {
    out.disk.confine(file, out.site)?;
    out.disk.text_outside_blocks(file)
}
