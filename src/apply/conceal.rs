//! Keeps out of the journal a secret that a client has spelt out in an entry that is replaced.
//!
//! The journal gets the reference in its place, which means the same to that client.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::plan::{Plan, audit};

/// Each file, a secret as JSON spells it there, and its reference.
pub struct Concealer<'a>(BTreeSet<(&'a Path, String, String)>);

impl<'a> Concealer<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let mut found = BTreeSet::new();
        for item in &plan.items {
            let Some(record) = &item.before else { continue };
            for (secret, reference) in audit::spellings(record) {
                let changes = item.changes.iter().filter_map(|at| plan.work.changes.get(*at));
                for change in changes.filter(|change| change.overwrites) {
                    found.insert((change.address.file(), secret.clone(), reference.clone()));
                }
            }
        }
        Self(found)
    }

    pub fn text(&self, file: &Path, text: &str) -> String {
        let secrets = self.0.iter().filter(|(holder, ..)| *holder == file);
        secrets
            .fold(text.to_owned(), |text, (_, secret, reference)| text.replace(secret, reference))
    }

    pub fn value(&self, file: &Path, value: Value) -> Value {
        if self.0.is_empty() {
            return value;
        }
        serde_json::from_str(&self.text(file, &value.to_string())).unwrap_or(value)
    }
}
