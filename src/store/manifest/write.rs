//! Writes a changed manifest into its file's text, touching only the keys that differ.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Manifest;
use crate::formats::document::{self, Edit, Format, Scaffold, Seed, Step};
use crate::model::text;

/// Marks a file that rigger started, and so may take away with its last entry.
pub const HEADER: &str = "# What rigger installs. After an edit, run `rigger sync`.";
const TABLES: [&str; 3] = ["sources", "entries", "servers"];

impl Manifest {
    /// The text that says what this manifest does, from that of `former`. `None` is no file.
    pub fn text_after(&self, former: &Self) -> Result<Option<String>> {
        let (old, new) = (former.to_value(), self.to_value());
        if old == new || (former.text.is_none() && self.lines.is_empty()) {
            return Ok(former.text.clone());
        }
        let start = format!("{HEADER}\n");
        let mut text = former.text.clone().unwrap_or(start);
        let written = document::read(Format::Toml, &text)?;
        let (mut sections, mut pairs, mut emptied) = (Vec::new(), Vec::new(), Scaffold::default());
        if old["assistants"] != new["assistants"] {
            sections.push(set(&["assistants"], &new["assistants"], None));
        }
        for table in TABLES {
            let (old, new) = (object(&old[table]), object(&new[table]));
            let present = object(&written[table]);
            let is_sorted = present.keys().is_sorted();
            let mut added: Vec<_> = new.keys().filter(|key| !present.contains_key(*key)).collect();
            // What is inherited is written only once it differs.
            added.retain(|key| old.get(*key) != new.get(*key));
            added.sort();
            if table != "servers" && written[table].is_null() && !added.is_empty() {
                let next = TABLES.into_iter().skip_while(|it| *it != table);
                let mut next = next.filter(|it| !written[it].is_null());
                sections.push(set(&[table], &json!({}), next.next()));
            }
            for key in added {
                let next = present.keys().find(|it| is_sorted && *it > key).map(String::as_str);
                if table == "servers" {
                    sections.push(set(&[table, key], &json!({}), next));
                    differences(&[table, key], &json!({}), &new[key], &mut pairs);
                } else {
                    pairs.push(set(&[table, key], &new[key], next));
                }
            }
            for (key, value) in old.iter().filter(|(key, _)| present.contains_key(*key)) {
                let now = new.get(key).unwrap_or(&Value::Null);
                // Without its last key, a line of dotted keys would be no line at all.
                let known = || object(&present[key]).keys().all(|it| !value[it].is_null());
                if *now == json!({}) && now != value && known() && !has_header(&text, table, key) {
                    pairs.push(set(&[table, key], now, None));
                } else {
                    differences(&[table, key], value, now, &mut pairs);
                }
            }
            if !present.is_empty() && present.keys().all(|key| !new.contains_key(key)) {
                emptied.claim(&[table.to_owned(), String::new()], &Seed::default());
                emptied.keep_file();
            }
        }
        let inline = Seed { inline_tables: true, ..Seed::default() };
        for (edits, seed, mut scaffold) in
            [(sections, Seed::default(), Scaffold::default()), (pairs, inline, emptied)]
        {
            text = document::splice(Format::Toml, Some(&text), &edits, &seed, &mut scaffold)?
                .unwrap_or_default();
        }
        Ok((!is_spent(&text)?).then_some(text))
    }

    pub(super) fn to_value(&self) -> Value {
        let mut file = json!({ "sources": self.sources, "entries": {}, "servers": self.servers });
        if !self.assistants.is_empty() {
            file["assistants"] = json!(self.assistants);
        }
        for (pattern, line) in &self.lines {
            let differing = self.team_lines.get(pattern).map(|team| line.without(team));
            match (self.server_name(pattern), json!(differing.as_ref().unwrap_or(line))) {
                (Some(name), Value::Object(keys)) => {
                    keys.into_iter().for_each(|(key, value)| file["servers"][name][key] = value);
                }
                (_, line) => file["entries"][pattern.to_string()] = line,
            }
        }
        file
    }
}

fn has_header(text: &str, table: &str, key: &str) -> bool {
    let document = toml_edit::Document::parse(text).ok();
    let item = document.as_ref().and_then(|it| it.get(table)?.get(key)?.as_table());
    item.is_some_and(|it| !it.is_dotted() && !it.is_implicit())
}

/// Whether all that is left is what rigger started the file with.
fn is_spent(text: &str) -> Result<bool> {
    Ok(text::without_bom(text).starts_with(HEADER)
        && document::count_comments(Format::Toml, text) == 1
        && object(&document::read(Format::Toml, text)?).keys().all(|key| key == "assistants"))
}

fn object(value: &Value) -> std::borrow::Cow<'_, Map<String, Value>> {
    value.as_object().map(std::borrow::Cow::Borrowed).unwrap_or_default()
}

/// Null takes the key out.
fn set(path: &[&str], value: &Value, before: Option<&str>) -> Edit {
    let path = path.iter().map(|key| Step::Key((*key).to_owned())).collect();
    match value {
        Value::Null => Edit::Remove { path },
        _ => Edit::Set { path, value: value.clone(), before: before.map(str::to_owned) },
    }
}

fn differences(path: &[&str], old: &Value, new: &Value, edits: &mut Vec<Edit>) {
    match (old, new) {
        (Value::Object(before), Value::Object(after)) => {
            let keys = after.keys().chain(before.keys().filter(|key| !after.contains_key(*key)));
            for key in keys {
                differences(&[path, &[key]].concat(), &old[key], &new[key], edits);
            }
        }
        _ if old == new => {}
        _ => edits.push(set(path, new, None)),
    }
}
