//! What Claude Code already has.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::json;

use super::documents;
use crate::assistants::inventory::{Component, ImportSearch};
use crate::assistants::render::markdown::text_field;
use crate::formats::frontmatter;
use crate::model::names::Site;

pub fn take(found: &mut ImportSearch<'_>) -> Result<()> {
    // Local scope comes first: it outranks the project's own file.
    let local = found.site.team().map(|root| Site::Local(root.to_owned()));
    for site in local.iter().chain([found.site]) {
        let keys = documents::server_table(found.disk, site);
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        found.servers(&documents::servers(found.disk, site), &keys, &|_| {})?;
    }
    let dir = found.dir();
    found.skills(&dir.join("skills"), 1);
    for (_, origin, text) in found.markdown(&dir.join("agents")) {
        let fields = frontmatter::parse(&text).fields;
        match text_field(&fields, "name").filter(|_| text_field(&fields, "description").is_some()) {
            Some(name) => found.add(name, origin, Component::Agent(text)),
            None => found.leave_out(origin, "without a name and a description, it is no agent"),
        }
    }
    for (name, origin, text) in found.markdown(&dir.join("commands")) {
        found.add(&name, origin, Component::Command(text));
    }
    deny_rules(found)
}

fn deny_rules(found: &mut ImportSearch<'_>) -> Result<()> {
    let settings = documents::settings(found.machine, found.site);
    let mut rules = IndexSet::new();
    for document in documents::settings_files(found.machine, found.site) {
        let value = found.read(&document)?;
        let listed = value["permissions"]["deny"].as_array().into_iter().flatten();
        for rule in listed.filter_map(|rule| rule.as_str()) {
            if !found.is_riggers(&document.member(&["permissions", "deny"], rule)) {
                rules.insert(rule.to_owned());
            }
        }
    }
    if !rules.is_empty() {
        let origin = found.describe(&settings.key(&["permissions", "deny"]));
        let rules = Component::DenyRules { file: "deny.json", content: json!({ "deny": rules }) };
        found.add("deny-rules", origin, rules);
    }
    Ok(())
}
