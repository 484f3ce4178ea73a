//! Joins what several assistants have in common, and turns each component into an entry with its files.

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::inputs::Variables;
use super::server::{self, Cleaned, ImportContext};
use crate::assistants::inventory::{Component, Importable};
use crate::formats::frontmatter;
use crate::mcp::server::{Protocol, Transport};
use crate::model::names::{self, AssistantId, Nature};
use crate::resource::Fingerprint;
use crate::sys::blob::{Blob, Files};

/// The keys of a server that mean the same, or nothing, to every assistant.
const SHARED_EXTRAS: [&str; 2] = ["timeout", "oauth"];

/// One component, with each place that has it. The first is the one that is imported.
pub struct ComponentGroup {
    pub name: String,
    pub items: Vec<Importable>,
    /// Another component has the same name, so this one is not for everybody.
    is_contested: bool,
}

#[derive(Debug, Serialize)]
pub struct EntryDraft {
    pub id: String,
    #[serde(skip)]
    pub entry: Value,
    #[serde(skip)]
    pub files: Files,
    pub from: Vec<String>,
    /// The variables that now have to supply its secrets.
    pub secrets: Vec<String>,
}

pub fn group(items: Vec<Importable>, context: ImportContext<'_>) -> Vec<ComponentGroup> {
    let mut by_name: IndexMap<_, Vec<Vec<Importable>>> = IndexMap::new();
    for item in items {
        let key = (item.component.nature(), entry_name(&item).to_lowercase());
        let variants = by_name.entry(key).or_default();
        match variants.iter_mut().find(|same| is_same(&same[0], &item, context)) {
            Some(same) if says_more(&item, &same[0]) => same.insert(0, item),
            Some(same) => same.push(item),
            None => variants.push(vec![item]),
        }
    }
    by_name.sort_keys();
    // Case is folded because file systems do it.
    let mut taken: HashSet<_> = by_name.keys().cloned().collect();
    let mut groups = Vec::new();
    for ((nature, _), variants) in by_name {
        let is_contested = variants.len() > 1;
        for (index, items) in variants.into_iter().enumerate() {
            let mut name = entry_name(&items[0]);
            if index > 0 {
                let own = format!("{name}-{}", items[0].assistant);
                name = super::free_name(&own, '-', |it| taken.insert((nature, it.to_lowercase())));
            }
            groups.push(ComponentGroup { name, items, is_contested });
        }
    }
    groups
}

fn entry_name(item: &Importable) -> String {
    let is_usable = names::is_name(&item.name) && item.name.len() <= 64 && !item.name.contains('.');
    if is_usable && !item.name.starts_with('-') {
        item.name.clone()
    } else {
        names::slug(&item.name)
    }
}

fn is_same(a: &Importable, b: &Importable, context: ImportContext<'_>) -> bool {
    match (&a.component, &b.component) {
        (Component::Server(first), Component::Server(second)) => {
            let clean = |config| server::clean(&a.name, config, context, &mut Variables::default());
            matches!((clean(first), clean(second)), (Ok(a), Ok(b)) if is_same_server(&a, &b))
        }
        (Component::Skill(a), Component::Skill(b)) => {
            matches!((Fingerprint::of_tree(a), Fingerprint::of_tree(b)), (Ok(a), Ok(b)) if a == b)
        }
        (Component::Agent(a), Component::Agent(b))
        | (Component::Command(a), Component::Command(b)) => is_same_prompt(a, b),
        (Component::DenyRules { .. }, Component::DenyRules { .. }) => true,
        _ => false,
    }
}

/// One that takes its secret from a variable is the same as one that has it written in. Some
/// clients do not say which protocol a URL speaks.
fn is_same_server(a: &Cleaned, b: &Cleaned) -> bool {
    let essence = |cleaned: &Cleaned| {
        let server = cleaned.server.map(|_, text| {
            let text = cleaned.secrets.iter().fold(text.clone(), |text, secret| {
                text.replace(&format!("${{{}}}", secret.name), &format!("{}${{}}", secret.prefix))
            });
            cleaned.settings.iter().fold(text, |text, setting| {
                text.replace(&format!("${{{}}}", setting.name), &setting.default)
            })
        });
        match server.transport {
            Transport::Remote { url, headers, .. } => {
                (Transport::Remote { protocol: Protocol::Http, url, headers }, server.extras)
            }
            stdio => (stdio, server.extras),
        }
    };
    let ((a, a_extras), (b, b_extras)) = (essence(a), essence(b));
    a == b && (a_extras == b_extras || a_extras.is_empty() || b_extras.is_empty())
}

/// The same text, and no limit on tools in the second that the first lacks.
fn is_same_prompt(a: &str, b: &str) -> bool {
    let (a, b) = (frontmatter::parse(a), frontmatter::parse(b));
    let words = |value: &Value| {
        let text = value.to_string();
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<HashSet<_>>()
    };
    let agrees =
        |key| b.fields.get(key).is_none_or(|it| a.fields.get(key).map(words) == Some(words(it)));
    a.body.trim().lines().eq(b.body.trim().lines())
        && ["tools", "disallowedTools"].into_iter().all(agrees)
}

/// Of two copies of a server, the one with further keys is imported.
fn says_more(new: &Importable, old: &Importable) -> bool {
    let extras = |item: &Importable| match &item.component {
        Component::Server(config) => {
            crate::mcp::server::Server::from_config(config).map_or(0, |it| it.extras.len())
        }
        _ => 0,
    };
    extras(new) > 0 && extras(old) == 0
}

impl ComponentGroup {
    pub fn origins(&self) -> Vec<String> {
        let origins: indexmap::IndexSet<_> =
            self.items.iter().map(|it| it.origin.clone()).collect();
        origins.into_iter().collect()
    }

    pub fn draft(
        &self,
        context: ImportContext<'_>,
        variables: &mut Variables,
    ) -> Result<EntryDraft> {
        let (name, component) = (&self.name, &self.items[0].component);
        let nature = component.nature();
        let id = format!("{nature}:{name}");
        let mut entry = json!({
            "kind": "artifact", "id": id, "nature": nature, "targets": ["*"], "scopes": ["user", "project"],
        });
        let (mut files, mut secrets) = (Files::new(), Vec::new());
        let mut is_specific = self.is_contested;
        match component {
            Component::Server(config) => {
                let cleaned = server::clean(name, config, context, variables)?;
                is_specific |=
                    cleaned.server.extras.keys().any(|key| !SHARED_EXTRAS.contains(&key.as_str()));
                secrets = cleaned.secrets.iter().map(|secret| secret.name.clone()).collect();
                entry["config"] = cleaned.config().into();
                let inputs =
                    [("secrets", json!(cleaned.secrets)), ("settings", json!(cleaned.settings))];
                for (key, list) in inputs.into_iter().filter(|(_, list)| *list != json!([])) {
                    entry[key] = list;
                }
            }
            Component::Skill(found) => {
                for (path, blob) in found {
                    let blob =
                        if path == "SKILL.md" { self.renamed(&blob.text()?) } else { blob.clone() };
                    files.insert(format!("common/skills/{name}/{path}"), blob);
                }
            }
            Component::Agent(text) | Component::Command(text) => {
                // A model written as provider/model means nothing to the other assistants.
                let model = frontmatter::parse(text).fields.shift_remove("model");
                is_specific |=
                    model.as_ref().and_then(Value::as_str).is_some_and(|it| it.contains('/'));
                let blob = if nature == Nature::Agent {
                    self.renamed(text)
                } else {
                    Blob::from_text(text)
                };
                files.insert(format!("common/{nature}s/{name}.md"), blob);
            }
            Component::DenyRules { .. } => {
                is_specific = true;
                files.extend(self.items.iter().filter_map(|item| {
                    let Component::DenyRules { file, content } = &item.component else {
                        return None;
                    };
                    let path = format!("{}/guardrails/{name}/{file}", item.assistant);
                    Some((path, Blob::from_text(&format!("{content:#}\n"))))
                }));
            }
        }
        if is_specific {
            let had_it = |id: &&AssistantId| self.items.iter().any(|item| item.assistant == **id);
            entry["targets"] = json!(AssistantId::ALL.iter().filter(had_it).collect::<Vec<_>>());
        }
        Ok(EntryDraft { id, entry, files, from: self.origins(), secrets })
    }

    /// Some assistants go by the name in the frontmatter, so it follows a name that had to change.
    fn renamed(&self, text: &str) -> Blob {
        let mut markdown = frontmatter::parse(text);
        if self.name == self.items[0].name || !markdown.fields.contains_key("name") {
            return Blob::from_text(text);
        }
        markdown.fields.insert("name".to_owned(), self.name.as_str().into());
        Blob::from_text(&frontmatter::render(&markdown.fields, markdown.body))
    }
}
