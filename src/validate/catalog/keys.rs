//! Keys and targets that rigger would ignore. What is known comes from the schema's types.

use foldhash::HashSet;

use crate::catalog::schema::{ENTRY_SHAPE, META_SHAPE};
use crate::formats::shape::Shape::{Any, Closed};
use crate::formats::shape::{KeyShape, NodeAt, ShapeFault, optional};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::names::{AssistantId, Nature};

const TOP: &[KeyShape] =
    &[optional("$schema", Any), optional("meta", Any), optional("entries", Any)];

pub fn check(file: &NodeAt, entries: &[NodeAt], out: &mut Vec<Diagnostic>) {
    let mut mismatches = Closed(TOP).mismatches(file);
    mismatches.extend(file.get("meta").iter().flat_map(|meta| META_SHAPE.mismatches(meta)));
    mismatches.extend(entries.iter().flat_map(|entry| ENTRY_SHAPE.mismatches(entry)));
    // A pack's other keys are errors already.
    let reported: HashSet<_> = out.iter().map(|found| found.path.clone()).collect();
    for mismatch in mismatches.into_iter().filter(|it| it.fault == ShapeFault::UnknownKey) {
        let path = &mismatch.error.path;
        if !reported.contains(path) && *path != mismatch.at.path_of("$comment") {
            let (severity, message) = (Severity::Warning, "rigger ignores this key".to_owned());
            out.push(Diagnostic { severity, code: "unknown-key", message, ..mismatch.error });
        }
    }
    for entry in entries {
        check_nature(entry, out);
        check_targets(entry, out);
    }
}

/// Installing skips an unknown assistant, so only here does a misspelt one fail.
fn check_targets(entry: &NodeAt, out: &mut Vec<Diagnostic>) {
    for target in entry.items_of("targets") {
        let word = target.node.as_str().unwrap_or_default();
        if let Ok(AssistantId::Unknown(_)) = word.to_owned().try_into() {
            let problem = word.parse::<AssistantId>().err();
            out.extend(problem.map(|message| target.error("catalog-schema", message)));
        }
    }
}

fn check_nature(entry: &NodeAt, out: &mut Vec<Diagnostic>) {
    let nature = entry.string("nature").and_then(|(_, word)| word.parse::<Nature>().ok());
    let Some(nature) = nature else { return };
    let has_bundle = entry.node.get("bundle").is_some();
    for field in entry.fields() {
        let owner = match field.key {
            "members" => Some(Nature::Pack),
            "event" | "matcher" | "timeout" => Some(Nature::Hook),
            "config" | "bundle" | "sha256" | "secrets" | "settings" => Some(Nature::Mcp),
            "check" | "level" | "install" => Some(Nature::Tool),
            _ => None,
        };
        let reason = match (owner, field.key) {
            (Some(owner), _) if owner != nature => format!("only {owner} entries have it"),
            (_, "secrets" | "settings") if has_bundle => "a bundle declares its own".to_owned(),
            (_, "sha256") if !has_bundle => "there is no `bundle`".to_owned(),
            _ => continue,
        };
        let message = format!("rigger ignores `{}` here: {reason}", field.key);
        out.push(field.key_warning("ignored-key", message).fix("remove it"));
    }
}
