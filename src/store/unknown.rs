//! Keys that a later release wrote. They are written back as they were read.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Unknown(pub std::collections::BTreeMap<String, Value>);

impl Unknown {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

// They mean nothing to this release, so they never make a record count as changed.
impl PartialEq for Unknown {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
