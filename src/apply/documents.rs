//! Writes the files that rigger shares with their users and with assistants.

use anyhow::Result;
use serde_json::Value;

use super::rewrite::replace;
use crate::assistants::quirks;
use crate::formats::document::{self, Scaffold};
use crate::plan::work::Rewrite;
use crate::resource::Document;
use crate::sys::machine::Machine;
use crate::sys::{blob, interrupt};

pub fn write_direct(machine: &Machine, rewrite: &Rewrite) -> Result<()> {
    interrupt::check()?;
    replace(machine, &rewrite.file, rewrite.before.as_deref(), rewrite.direct.as_deref())
}

/// A client's command reformats the file that it edits. If it changed nothing but what was
/// planned, the file gets its own style back.
pub fn restyle(machine: &Machine, rewrite: &Rewrite) -> Result<()> {
    match &rewrite.delegated {
        Some(document) if !respell(machine, document, rewrite.after.as_deref())? => {
            tidy(machine, document, &rewrite.scaffold_before)
        }
        _ => Ok(()),
    }
}

/// Gives the document this text if it means the same now, and says whether it did.
pub fn respell(machine: &Machine, document: &Document, text: Option<&str>) -> Result<bool> {
    let written = blob::read_saved_text(&document.file)?;
    let meaning = |text: Option<&str>| {
        document::read(document.format, text.unwrap_or_default())
            .ok()
            .map(|value| essence(document, value))
    };
    let is_same = meaning(written.as_deref()) == meaning(text);
    if is_same {
        replace(machine, &document.file, written.as_deref(), text)?;
    }
    Ok(is_same)
}

/// Takes down what is left of `scaffold` around nothing.
pub fn tidy(machine: &Machine, document: &Document, scaffold: &Scaffold) -> Result<()> {
    let Some(text) = blob::read_saved_text(&document.file)? else { return Ok(()) };
    // A file that no longer parses is the user's to fix.
    match document::splice(
        document.format,
        Some(&text),
        &[],
        &quirks::of(document).seed(),
        &mut scaffold.clone(),
    ) {
        Ok(tidied) => replace(machine, &document.file, Some(&text), tidied.as_deref()),
        Err(_) => Ok(()),
    }
}

/// The document less its empty sections, with each entry as the client keeps it.
fn essence(document: &Document, mut root: Value) -> Value {
    if let Some(sections) = root.as_object_mut() {
        sections.retain(|_, section| section.as_object().is_none_or(|entries| !entries.is_empty()));
        for entry in sections
            .values_mut()
            .filter_map(Value::as_object_mut)
            .flat_map(|entries| entries.values_mut())
        {
            *entry = quirks::of(document).normalise(entry);
        }
    }
    root
}
