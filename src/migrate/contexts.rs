//! agent-rigger's contexts: a whole `AGENTS.md`, and for Claude Code a block that imports it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claims::{Claimer, value_claim};
use super::file::{Applied, LegacyRecord};
use crate::assistants::added_keys;
use crate::formats::blocks::{self, LEGACY};
use crate::formats::whole_file_text::{self, ReplacedText};
use crate::model::names::Site;
use crate::resource::Address;
use crate::store::record::Claim;
use crate::store::state::State;
use crate::sys::blob;
use crate::sys::machine::real_path;

pub fn claims(
    claimer: &mut Claimer<'_>,
    files: &BTreeSet<PathBuf>,
    text: &str,
    site: &Site,
) -> Vec<Claim> {
    let claim = |file: &PathBuf| match file.ends_with("CLAUDE.md") {
        true => import(claimer, file, site),
        false => whole_file(claimer, file, &blocks::normalise(text)),
    };
    files.iter().filter_map(claim).collect()
}

/// No block was written where the user had the import line already.
fn import(claimer: &Claimer<'_>, file: &Path, site: &Site) -> Option<Claim> {
    let line = site.project().map_or("@~/.claude/harness/AGENTS.md", |_| "@../AGENTS.md");
    let has_block = claimer.disk.blocks(file).is_ok_and(|blocks| blocks.contains_key(LEGACY));
    let text = claimer.disk.text(file).ok().flatten().unwrap_or_default();
    let address = Address::Block { file: file.to_owned(), id: LEGACY.to_owned() };
    (has_block || text.lines().all(|own| own.trim() != line))
        .then(|| value_claim(address, &blocks::normalise(line).into()))
}

fn whole_file(claimer: &mut Claimer<'_>, file: &Path, text: &str) -> Option<Claim> {
    let real = real_path(file);
    let writes = writes_to(claimer.artifacts, &real);
    let present = claimer.disk.text(file).ok().flatten().unwrap_or_default();
    // Each context was written over the one before it, so only one of them is still there.
    let mut texts = writes.iter().rev().map(|(text, _)| text);
    let standing = (texts.clone().find(|text| **text == blocks::normalise(&present)))
        .or_else(|| texts.find(|text| whole_file_text::as_edited(&present, text).is_some()))
        .or(writes.last().map(|(text, _)| text));
    let is_users =
        |previous: &&str| writes.iter().all(|(text, _)| *text != blocks::normalise(previous));
    let previous = writes.iter().filter_map(|(_, previous)| *previous).rfind(is_users);
    let was_there = previous.is_none() && writes.iter().all(|(_, previous)| previous.is_some());
    let is_ours = standing.is_some_and(|standing| standing == text) && !was_there;
    if is_ours {
        let previous = previous.map(str::to_owned);
        claimer.replacements.insert(real, ReplacedText { text: text.to_owned(), previous });
    }
    let address = Address::Block { file: file.to_owned(), id: whole_file_text::id(text) };
    (!text.is_empty())
        .then(|| Claim { preexisting: !is_ours, ..value_claim(address, &text.into()) })
}

/// Each text that was written to `file` with what it replaced, oldest first.
fn writes_to<'a>(artifacts: &'a [LegacyRecord], file: &Path) -> Vec<(String, Option<&'a str>)> {
    let write = |artifact: &'a LegacyRecord| match &artifact.applied {
        Some(Applied::Context { block, previous })
            if artifact.files.iter().any(|own| real_path(own) == file) =>
        {
            Some((blocks::normalise(block), previous.as_deref()))
        }
        _ => None,
    };
    artifacts.iter().filter_map(write).collect()
}

/// Points each claim at its text as the user has edited it, so that it counts as edited, not gone.
pub fn follow_edits(state: &mut State) {
    for (real, scaffold) in &state.scaffolds {
        let Some(ReplacedText { text, .. }) = &scaffold.replacement else { continue };
        let present = blob::read_text(real).ok().flatten().unwrap_or_default();
        let now = whole_file_text::id(
            whole_file_text::as_edited(&present, text).as_ref().unwrap_or(text),
        );
        let migrated = state.records.values_mut().filter(|record| record.migrated);
        for claim in migrated.flat_map(|record| &mut Arc::make_mut(record).claims) {
            if matches!(&claim.address, Address::Block { file, id } if whole_file_text::is_id(id) && real_path(file) == *real)
                && claim.fingerprint
                    == added_keys::keyless_fingerprint(&claim.address, &text.as_str().into())
            {
                claim.address =
                    Address::Block { file: claim.address.file().to_owned(), id: now.clone() };
            }
        }
    }
}
