//! The keys of a lock that a later release wrote. They are kept as text, to be written back.

use serde::de::IgnoredAny;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::model::text;

/// The keys of one table that no field took.
pub type KeyNames = std::collections::BTreeMap<String, IgnoredAny>;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnknownKeys {
    pub names: Vec<String>,
    /// Each `key = value` line, with its position among the lines of its table.
    lines: Vec<(usize, String)>,
    /// Those that have headers of their own, and so follow the lines.
    pub tables: String,
}

impl UnknownKeys {
    /// `list` names the array of tables that `table` is in; the top level is in none.
    pub fn of(table: &Table, list: Option<&str>, names: &KeyNames) -> Self {
        let mut lines = Vec::new();
        for (position, (path, value)) in table.get_values().into_iter().enumerate() {
            if path.first().is_some_and(|key| names.contains_key(key.get())) {
                let key = text::join(path.iter().map(|key| key.display_repr()), ".");
                lines.push((position, format!("{key} ={value}")));
            }
        }
        let has_header = |item: &Item| {
            item.is_array_of_tables() || item.as_table().is_some_and(|table| !table.is_dotted())
        };
        let mut rest = table.clone();
        rest.retain(|key, item| names.contains_key(key) && has_header(item));
        rest.decor_mut().clear();
        let tables = match list {
            None => DocumentMut::from(rest).to_string(),
            Some(list) => {
                let document = Table::from_iter([(list, ArrayOfTables::from_iter([rest]))]);
                DocumentMut::from(document).to_string().split_inclusive('\n').skip(1).collect()
            }
        };
        Self { names: names.keys().cloned().collect(), lines, tables }
    }

    /// The `known` lines, with the unknown ones in their former positions.
    pub fn among(&self, mut known: Vec<String>) -> String {
        for (position, line) in &self.lines {
            known.insert(known.len().min(*position), line.clone());
        }
        known.join("\n") + "\n"
    }
}
