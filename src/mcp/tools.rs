//! A server's tools: which of them an entry lets through, and how they differ from those approved.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::text;

/// Which tools an assistant may use, by the server's own names for them.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Limit {
    /// `None` stands for all.
    #[serde(default, rename = "tools", skip_serializing_if = "Option::is_none")]
    pub kept: Option<BTreeSet<String>>,
    #[serde(default, rename = "excludeTools", skip_serializing_if = "BTreeSet::is_empty")]
    pub excluded: BTreeSet<String>,
}

impl Limit {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// What both let through.
    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        let kept = match (self.kept, &other.kept) {
            (Some(own), Some(other)) => Some(&own & other),
            (own, other) => own.or_else(|| other.clone()),
        };
        Self { kept, excluded: &self.excluded | &other.excluded }
    }
}

/// What reaches the model, or decides whether a client asks.
const FIELDS: [&str; 5] = ["title", "description", "inputSchema", "outputSchema", "annotations"];

/// By each tool's name, its fields: text as it is, and anything else as JSON with sorted keys.
pub type Definitions = BTreeMap<String, BTreeMap<String, String>>;

/// Adds a tool of a `tools/list` reply. A second one of the same name must not hide behind the first.
pub fn define(all: &mut Definitions, name: &str, mut tool: Map<String, Value>) {
    let field = |key: &str| {
        let mut value = tool.remove(key).filter(|value| !value.is_null())?;
        value.sort_all_objects();
        Some((key.to_owned(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    };
    let (fields, mut name) = (FIELDS.into_iter().filter_map(field).collect(), name.to_owned());
    while all.contains_key(&name) {
        name = format!("{name} (tool {})", all.len() + 1);
    }
    all.insert(name, fields);
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolDifference {
    pub tool: String,
    pub change: &'static str,
    /// Those that differ.
    pub fields: Vec<ChangedField>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChangedField {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn changes(pinned: &Definitions, found: &Definitions) -> Vec<ToolDifference> {
    let change = |tool: &String| {
        let (before, after) = (pinned.get(tool), found.get(tool));
        let field = |name: &String| {
            let [before, after] = [before, after].map(|it| it?.get(name).cloned());
            (before != after).then(|| ChangedField { name: name.clone(), before, after })
        };
        let names = BTreeSet::from_iter(before.into_iter().chain(after).flat_map(BTreeMap::keys));
        let fields: Vec<_> = names.into_iter().filter_map(field).collect();
        let (change, fields) = match (before, after) {
            (None, _) => ("added", fields),
            (_, None) => ("removed", Vec::new()),
            _ if fields.is_empty() => return None,
            _ => ("changed", fields),
        };
        Some(ToolDifference { tool: tool.clone(), change, fields })
    };
    BTreeSet::from_iter(pinned.keys().chain(found.keys())).into_iter().filter_map(change).collect()
}

/// A TOML string on one line, in which a reviewer sees every character.
pub fn quoted(text: &str) -> String {
    let is_unseen = |c: char| {
        c.is_control()
            || text::hides_text(c)
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}'
                | '\u{2060}'..='\u{2064}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
                | '\u{e0100}'..='\u{e01ef}')
    };
    if text.contains('"') && !text.contains(|c| c == '\'' || is_unseen(c)) {
        return format!("'{text}'");
    }
    let escaped = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        '\u{10000}'.. if is_unseen(c) => format!("\\U{:08X}", u32::from(c)),
        _ if is_unseen(c) => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn quoted_text_is_one_visible_line_that_reads_back(text in "(?s)(['\"\\\\\n\u{7f}\u{e0041}]|.){0,12}") {
            let quoted = super::quoted(&text);
            prop_assert_eq!(crate::model::text::printable(&quoted), quoted.as_str());
            let read: toml_edit::Value = quoted.parse().unwrap();
            prop_assert_eq!(read.as_str(), Some(text.as_str()));
        }
    }
}
