//! Credentials written into an entry.

use crate::formats::document::StepRef;
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::security::credentials::{self, Certainty};

/// Checks the entry of any client.
pub fn credentials_in(server: &NodeAt, out: &mut Vec<Diagnostic>) {
    let entry = server.node.to_value();
    for field in credentials::in_server(&entry, Certainty::Possible) {
        let place = field.steps.iter().try_fold(server.clone(), |place, step| match *step {
            StepRef::Key(key) => place.get(key),
            StepRef::Index(index) => {
                let item = place.node.as_array()?.get(index)?;
                Some(NodeAt::new(item, format!("{}[{index}]", place.path)))
            }
        });
        let message = "this looks like a literal credential; whoever can read the file has it";
        let fix = "refer to a variable instead, and revoke the value if the file was shared";
        out.push(place.as_ref().unwrap_or(server).warning("literal-credential", message).fix(fix));
    }
}
