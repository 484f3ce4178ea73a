//! A plugin, as files that Claude Code loads where they lie.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::documents;
use super::registry::{self, MARKETPLACES, PLUGINS};
use crate::assistants::output::{Output, Reminder};
use crate::catalog::package::ClaudePlugin;
use crate::mcp::input::{Binding, Input, InputKind, Setting, ValueType};
use crate::model::effect::{Effect, Note, PartName};
use crate::model::error::skip;
use crate::model::names::Site;
use crate::model::text;
use crate::resolve::bind::{Binder, WORKSPACE};
use crate::resource::{Address, Content, Resource};

/// The marketplace is in the home, and declared for the user, at either scope. Claude Code keeps
/// one place for each name, so a marketplace in a project would run its hooks in the next clone.
pub fn install(
    out: &mut Output<'_>,
    name: &str,
    plugin: &ClaudePlugin,
    binder: &Binder<'_>,
) -> Result<()> {
    let is_server = |effect: &Effect| match effect {
        Effect::InPart { part, .. } => part.starts_with("server "),
        other => matches!(other, Effect::RunsBundle(_) | Effect::Downloads(_)),
    };
    if !out.limit.is_none() && plugin.effects.iter().any(is_server) {
        return skip("rigger cannot limit the tools of a plugin that Claude Code loads whole");
    }
    let machine = out.machine;
    let marketplace = registry::marketplace_folder(machine, &plugin.marketplace);
    let (folder, id) =
        (marketplace.join("plugins").join(name), format!("{name}@{}", plugin.marketplace));
    let shared = |path, content| Resource {
        catalog_wide: true,
        ..Resource::new(Address::Path(path), content)
    };
    let manifest = marketplace.join(".claude-plugin").join("marketplace.json");
    out.add(shared(manifest, Content::File(plugin.manifest.clone())));
    match &plugin.files {
        Some(files) => out.add(shared(folder.clone(), Content::Tree(files.clone().into()))),
        // `claude` would enable it in the settings of the repository's main folder.
        None if matches!(out.site, Site::Local(root) if out.disk.checkout(root).main_worktree() != root) =>
        {
            return skip(
                "Claude Code fetches a personal plugin only for a repository's main folder",
            );
        }
        None if machine.program("claude").is_none() => {
            out.object(documents::needs_claude("fetch this plugin"));
        }
        None => {}
    }
    let declared =
        documents::settings(machine, &Site::User).key(&[MARKETPLACES, &plugin.marketplace]);
    let location = json!({ "source": { "source": "directory", "path": marketplace } });
    out.add(documents::delegated(declared, location));
    let enabled = documents::settings(machine, out.site).key(&[PLUGINS, &id]);
    out.add(documents::delegated(enabled, true.into()));

    out.effect(Effect::EnablesPlugin { id: id.clone() });
    show_effects(out, &plugin.effects, &plugin.part_effects);
    plugin.variables.iter().for_each(|variable| ask_to_export(out, variable));
    if plugin.needs_packages {
        let folder = folder.to_string_lossy();
        out.next_step(format!(
            "if {name} cannot find its packages, run `npm ci --ignore-scripts --prefix {}`",
            text::shell_word(&folder)
        ));
    }
    set_options(out, &id, plugin, binder)
}

pub fn show_effects(out: &mut Output<'_>, own: &[Effect], of_parts: &[(PartName, Effect)]) {
    own.iter().for_each(|effect| out.effect(effect.clone()));
    for (part, effect) in of_parts {
        out.note(Note::Effect(effect.clone()).about(part));
    }
}

/// Claude Code reads options from the user's settings alone.
fn set_options(
    out: &mut Output<'_>,
    id: &str,
    plugin: &ClaudePlugin,
    binder: &Binder<'_>,
) -> Result<()> {
    let settings = documents::settings(out.machine, &Site::User);
    let mut unset = plugin.required_options.clone();
    for Input { name, kind, .. } in binder.inputs {
        let value = match (binder.bindings.get(name), kind) {
            (Some(Binding::Values(values)), InputKind::Setting(setting)) if !values.is_empty() => {
                setting_value(name, values, setting, &out.machine.home)?
            }
            (None | Some(Binding::Values(_)), _) => continue,
            (Some(Binding::Variable(variable)), _) if plugin.server_options.contains(name) => {
                let value = format!("${{{variable}}}");
                out.effect(Effect::PassesVariable { name: name.clone(), value: value.clone() });
                ask_to_export(out, variable);
                value.into()
            }
            _ => {
                out.caution(format!(
                    "Claude Code cannot look up the option {name}; set it there with \
                     `/plugin configure {id}`"
                ));
                continue;
            }
        };
        out.value(settings.key(&["pluginConfigs", id, "options", name]), value);
        unset.retain(|other| other != name);
    }
    if !unset.is_empty() {
        let unset = unset.join(", ");
        out.next_step(format!("set {unset} with `/plugin configure {id}` in Claude Code"));
    }
    Ok(())
}

/// The values in the type that the option declares.
fn setting_value(name: &str, values: &[String], setting: &Setting, home: &Path) -> Result<Value> {
    let mut typed = Vec::new();
    for value in values {
        // All projects share the value, so a path in one stays relative to where a session starts.
        let mut value = value.replace(WORKSPACE, ".");
        if setting.value_type.is_path() {
            value = value.replacen("${HOME}", &home.to_string_lossy(), 1);
        }
        ensure!(!value.contains("${"), "Claude Code would read ${{…}} in {name} as a variable");
        typed.push(match setting.value_type {
            ValueType::Boolean | ValueType::Number => value.parse().unwrap_or(Value::String(value)),
            _ => Value::String(value),
        });
    }
    Ok(if setting.multiple { typed.into() } else { typed.pop().unwrap_or_default() })
}

fn ask_to_export(out: &mut Output<'_>, variable: &str) {
    if !out.machine.is_exported(variable) {
        out.steps(&[Reminder::EXPORT], variable);
    }
}
