//! What a change does to the content, with the user's literal values masked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use serde::Serialize;
use serde_json::Value;

use super::change::Change;
use crate::assistants::added_keys::AddedKey;
use crate::formats::line_diff::LineDiff;
use crate::resource::{Address, Content, Fingerprint};
use crate::security::credentials::{self, MASK};
use crate::sys::blob::Blob;

const LARGEST_SHOWN: u64 = 1024 * 1024;

#[derive(Debug, Clone, Serialize)]
pub struct FileDiff {
    /// The file inside a folder; empty for anything else.
    pub name: String,
    /// Unified-diff lines, without line ends.
    pub lines: Vec<String>,
}

/// The files on disk are read now, so call this before the change is applied.
pub fn of(change: &Change) -> Vec<FileDiff> {
    let before = change.before.as_ref();
    let (old, new) = match &change.address {
        Address::Path(path) => {
            let new = change.after.as_ref().map(|after| match &after.content {
                Content::File(blob) => BTreeMap::from([(String::new(), text_of(blob))]),
                Content::Tree(files) => {
                    files.iter().map(|(name, blob)| (name.clone(), text_of(blob))).collect()
                }
                Content::Saved(saved) => texts_at(saved, &after.fingerprint),
                Content::Value(_) => BTreeMap::new(),
            });
            (before.map(|found| texts_at(path, &found.fingerprint)), new)
        }
        address => {
            let (old, new) = (before.and_then(|found| found.value.as_ref()), change.value_after());
            let is_block = matches!(address, Address::Block { .. });
            let show = |value: &Value, other: Option<&Value>, is_users: bool| {
                let mut value = value.clone();
                let split = before.and_then(|found| found.split.as_ref());
                for AddedKey { leaf, .. } in split.iter().flat_map(|split| &split.added) {
                    if leaf.is_in(&value)
                        && let Some(place) = leaf.place_in(&mut value)
                    {
                        mask_literals(place, &leaf.name(), &HashSet::default());
                    }
                }
                if is_users && !is_block {
                    mask_literals(&mut value, "", &other.into_iter().flat_map(strings).collect());
                }
                let text = value
                    .as_str()
                    .filter(|_| is_block)
                    .map_or_else(|| format!("{value:#}\n"), str::to_owned);
                BTreeMap::from([(String::new(), text)])
            };
            let (old_is_users, new_is_users) = (change.overwrites, change.restores);
            (
                old.map(|old| show(old, new.filter(|_| !new_is_users), old_is_users)),
                new.map(|new| show(new, old.filter(|_| !old_is_users), new_is_users)),
            )
        }
    };
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let text = |side: &BTreeMap<String, String>, name: &String| {
        side.get(name).cloned().unwrap_or_default()
    };
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let diffs = names.into_iter().map(|name| FileDiff {
        name: name.clone(),
        lines: unified(&text(&old, name), &text(&new, name)),
    });
    diffs.filter(|diff| !diff.lines.is_empty()).collect()
}

fn texts_at(path: &Path, fingerprint: &Fingerprint) -> BTreeMap<String, String> {
    // A link is never followed: it may lead anywhere.
    let read = |path: &Path| match path.read_link() {
        Ok(target) => format!("(a link to {})\n", target.display()),
        Err(_) => {
            Blob::open(path).map_or_else(|_| "(unreadable)\n".to_owned(), |blob| text_of(&blob))
        }
    };
    match fingerprint.files() {
        Some(files) => files.keys().map(|name| (name.clone(), read(&path.join(name)))).collect(),
        None => BTreeMap::from([(String::new(), read(path))]),
    }
}

fn text_of(blob: &Blob) -> String {
    let text = (blob.size() <= LARGEST_SHOWN)
        .then(|| blob.text().ok())
        .flatten()
        .filter(|text| !text.contains('\0'));
    text.map_or_else(
        || format!("({} bytes, not shown)\n", blob.size()),
        |text| text.replace("\r\n", "\n"),
    )
}

/// Every string in `value`, keys apart.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Any string of the user's may be a secret, unless the other side of the diff shows it anyway.
fn mask_literals(value: &mut Value, key: &str, shown: &HashSet<&str>) {
    match value {
        Value::String(text)
            if ["", "type", "matcher"].contains(&key) || shown.contains(text.as_str()) => {}
        Value::String(text) => MASK.clone_into(text),
        Value::Number(_) if credentials::is_doubtful_name(key) => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_literals(item, key, shown)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| mask_literals(field, key, shown))
        }
        _ => {}
    }
}

fn unified(old: &str, new: &str) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let text =
        LineDiff::new(old, new, Some(Instant::now() + Duration::from_millis(200))).unified(2);
    credentials::mask_assignments(&text).lines().map(str::to_owned).collect()
}
