//! Keys that a later release wrote. They are written back as they were read.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// They mean nothing to this release, so any two compare equal and never count as a change.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
pub struct Unknown(pub BTreeMap<String, Value>);

impl PartialEq for Unknown {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for Unknown {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Unknown {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Unknown {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
