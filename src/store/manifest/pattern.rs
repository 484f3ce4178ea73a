//! The key of a manifest's line: an entry, a pack, or entries by wildcard.

use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::model::names::{self, QualifiedId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    pub source: String,
    /// An entry's id, in which `*` stands for any text.
    pub entry: String,
}

impl Pattern {
    pub fn all_of(source: &str) -> Self {
        Self { source: source.to_owned(), entry: "*".to_owned() }
    }

    /// `None` for a wildcard.
    pub fn id(&self) -> Option<QualifiedId> {
        (!self.entry.contains('*')).then(|| QualifiedId::new(&self.source, &self.entry))
    }

    pub fn is(&self, id: &QualifiedId) -> bool {
        self.source == id.catalog && self.entry == id.entry
    }

    /// This line, unless `id` is a pack's member from another source.
    pub fn or_own(&self, id: &QualifiedId) -> Self {
        if self.source == id.catalog { self.clone() } else { id.into() }
    }

    pub fn matches(&self, id: &QualifiedId) -> bool {
        self.source == id.catalog && WildMatch::new(&self.entry).matches(&id.entry)
    }
}

impl From<&QualifiedId> for Pattern {
    fn from(id: &QualifiedId) -> Self {
        Self { source: id.catalog.clone(), entry: id.entry.clone() }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.source, self.entry)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.to_string()
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        match key.split_once('/') {
            Some((source, entry))
                if names::is_segment(source) && names::is_entry_id(&entry.replace('*', "x")) =>
            {
                Ok(Self { source: source.to_owned(), entry: entry.to_owned() })
            }
            _ => Err("expected a key such as \"team/skill:review\" or \"team/*\"".to_owned()),
        }
    }
}
