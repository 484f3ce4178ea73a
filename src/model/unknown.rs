//! Keys that a later release wrote. They are written back as they were read.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// They mean nothing to this release, so they never count as a change.
pub type Unknown = Uncompared<BTreeMap<String, Value>>;

/// A field that derived comparisons and hashes pass over: any two are equal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Uncompared<T>(pub T);

impl<T> Eq for Uncompared<T> {}

impl<T> PartialEq for Uncompared<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Ord for Uncompared<T> {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl<T> PartialOrd for Uncompared<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Uncompared<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
