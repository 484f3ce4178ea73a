//! Keys and targets that rigger would ignore. What is known comes from the schema's types.

use serde_json::{Map, Value};

use super::json_schema;
use crate::formats::shape::{Place, did_you_mean};
use crate::model::diagnostic::Diagnostic;
use crate::model::names::{AssistantId, Nature};

pub fn check(file: &Place, entries: &[Place], out: &mut Vec<Diagnostic>) {
    let schema = json_schema();
    let mut unknown = Vec::new();
    walk(&schema, &schema, file, &mut unknown);
    // A pack's other keys are errors already.
    let reported: std::collections::HashSet<_> = out.iter().map(|found| &found.path).collect();
    unknown.retain(|warning| !reported.contains(&warning.path));
    out.append(&mut unknown);
    for entry in entries {
        check_nature(&schema["definitions"]["Entry"]["properties"], entry, out);
        check_targets(entry, out);
    }
}

/// Installing skips an unknown assistant, so only here does a misspelt one fail.
fn check_targets(entry: &Place, out: &mut Vec<Diagnostic>) {
    for target in entry.get("targets").map(|list| list.dotted_items()).unwrap_or_default() {
        let word = target.node.as_str().unwrap_or_default();
        if let Ok(AssistantId::Unknown(_)) = word.to_owned().try_into() {
            let problem = word.parse::<AssistantId>().err();
            out.extend(problem.map(|message| target.error("catalog-schema", message)));
        }
    }
}

fn walk(root: &Value, schema: &Value, place: &Place, out: &mut Vec<Diagnostic>) {
    if let Some(item) = schema.get("items") {
        return place.dotted_items().iter().for_each(|inner| walk(root, item, inner, out));
    }
    let Some(known) = place.node.as_object().and_then(|_| properties(root, schema)) else { return };
    for field in place.fields() {
        match known.get(field.key) {
            Some(inner) => walk(root, inner, &field, out),
            None if field.key == "$comment" => {}
            None => {
                let fix = did_you_mean(field.key, known.keys().map(String::as_str));
                let message = format!("rigger ignores `{}`", field.key);
                let warning = field.key_warning("unknown-key", message);
                out.push(warning.fix(fix.unwrap_or_else(|| "remove it".to_owned())));
            }
        }
    }
}

/// The keys of an object's schema, through references and optional wrappers.
fn properties<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Map<String, Value>> {
    if let Some(reference) = schema["$ref"].as_str() {
        return properties(root, root.pointer(reference.trim_start_matches('#'))?);
    }
    schema["properties"].as_object().or_else(|| {
        let parts = ["allOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array());
        parts.flatten().find_map(|part| properties(root, part))
    })
}

/// A key that serves one nature says so at the start of its description, as in `hook: …`.
fn check_nature(known: &Value, entry: &Place, out: &mut Vec<Diagnostic>) {
    let nature = entry.string("nature").and_then(|(_, word)| word.parse::<Nature>().ok());
    let Some(nature) = nature else { return };
    let has_bundle = entry.node.get("bundle").is_some();
    for field in entry.fields() {
        let prefix = known[field.key]["description"].as_str().and_then(|it| it.split_once(": "));
        let reason = match (prefix.and_then(|(word, _)| word.parse::<Nature>().ok()), field.key) {
            (Some(owner), _) if owner != nature => format!("only {owner} entries have it"),
            (_, "secrets" | "settings") if has_bundle => "a bundle declares its own".to_owned(),
            (_, "sha256") if !has_bundle => "there is no `bundle`".to_owned(),
            _ => continue,
        };
        let message = format!("rigger ignores `{}` here: {reason}", field.key);
        out.push(field.key_warning("ignored-key", message).fix("remove it"));
    }
}
