//! Guardrails for the clients that load every rule file in a folder.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::assistants::mapper::Mapper;
use crate::model::text;
use crate::sys::blob::Files;

/// Copies each file with this extension into `dir`, once `describe` has checked and shown it.
pub fn install(
    to: &mut Mapper<'_>,
    dir: &Path,
    extension: &str,
    files: &Files,
    describe: fn(&mut Mapper<'_>, &str) -> Result<()>,
) -> Result<()> {
    let suffix = format!(".{extension}");
    let mut files = files.iter().filter(|(name, _)| name.ends_with(&suffix)).peekable();
    ensure!(files.peek().is_some(), "its folder for {} has no *{suffix}", to.assistant.title());
    for (name, blob) in files {
        let text = blob.text().with_context(|| name.clone())?;
        let text = text::without_bom(&text);
        describe(to, text).with_context(|| name.clone())?;
        let name = format!("{}-{}-{}", to.id.catalog, to.id.name(), name.replace('/', "-"));
        to.text_file(dir.join(name), text);
    }
    Ok(())
}
