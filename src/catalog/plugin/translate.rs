//! A plugin taken apart into the servers, skills, agents and commands that other assistants have.

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::manifest::Plugin;
use super::{HOOKS_FILE, bundled};
use crate::catalog::mcp_file::UniqueNames;
use crate::catalog::mentions;
use crate::catalog::package::{Package, Payload};
use crate::catalog::references::{PLUGIN_DATA, PLUGIN_ROOT, PROJECT_DIR, References};
use crate::formats::frontmatter;
use crate::mcp::input::InputKind;
use crate::mcp::rules::option_keys;
use crate::mcp::server::{Server, Transport};
use crate::mcp::template::{MachineFolder, Piece, Template};
use crate::model::names::{Nature, ascii};

/// What only Claude Code has: its key in the manifest, its usual place, and its name.
const CLAUDE_ONLY: [(&str, Option<&str>, &str); 9] = [
    ("hooks", Some(HOOKS_FILE), "hooks"),
    ("lspServers", Some(".lsp.json"), "language servers"),
    ("outputStyles", Some("output-styles"), "output styles"),
    ("themes", Some("themes"), "themes"),
    ("monitors", Some("monitors/monitors.json"), "monitors"),
    ("workflows", Some("workflows"), "workflows"),
    ("settings", Some("settings.json"), "settings"),
    ("binaries", Some("bin"), "programs on the shell's PATH"),
    ("channels", None, "channels"),
];

pub fn add(plugin: &Plugin<'_>, package: &mut Package) -> Result<()> {
    let mut references = References::of_plugin(&plugin.options);
    let mut server_names = UniqueNames::default();
    let renamed = add_servers(plugin, &mut references, &mut server_names, package);
    for item in &plugin.items {
        let payload = match item.payload(plugin.form.root.as_ref(), plugin.place, package)? {
            // The agent's lists of allowed and banned tools must go on naming the same ones.
            Payload::Agent(text) => {
                Payload::Agent(renamed.iter().fold(text, |text, (old, new)| text.replace(old, new)))
            }
            other => other,
        };
        package.add(&item.part_name(), payload);
    }
    for (_, skill) in package.linked_skills() {
        skill.rename(&plugin.names.of(plugin.name, Nature::Skill, &skill.name));
    }
    add_references(plugin, &mut references, package)?;
    package.inputs = references.into_inputs();
    if names_root(package) {
        package.shipped = Some(plugin.files(package)?);
    }
    for bundle in &plugin.bundles {
        bundled::add(plugin, bundle, &mut server_names, package)?;
    }
    Ok(())
}

/// Names what only Claude Code has.
pub fn name_the_rest(plugin: &Plugin<'_>, package: &mut Package, takes_hooks: bool) {
    let rest = CLAUDE_ONLY.into_iter().filter(|(key, ..)| !takes_hooks || *key != "hooks");
    for (key, place, noun) in rest.filter(|_| plugin.form.has_claude_form) {
        let is_there = |place| plugin.kind(place).is_ok_and(|kind| kind.is_some());
        if plugin.form.declared(key).next().is_some() || place.is_some_and(is_there) {
            package.left_out.push(format!("the plugin's {noun}, which only Claude Code takes"));
        }
    }
}

/// Returns how the names of each server's tools began, and how they begin now.
fn add_servers(
    plugin: &Plugin<'_>,
    references: &mut References<'_>,
    names: &mut UniqueNames,
    package: &mut Package,
) -> Vec<(String, String)> {
    let mut renamed = Vec::new();
    for (name, config) in &plugin.servers {
        match references.server(name, config) {
            Ok(mut server) => {
                if config.to_string().contains("CLAUDE_PLUGIN_") {
                    export_folders(&mut server);
                }
                let new_name = names.claim(&plugin.server_name(name));
                renamed.push((plugin.tool_prefix(name), format!("mcp__{}", ascii(&new_name))));
                package.add(&new_name, Payload::Server(Box::new(server)));
            }
            Err(reason) => package.left_out.push(format!("server {name}: {reason}")),
        }
    }
    // One name may begin another, so the longer goes first.
    renamed.sort_by(|a, b| b.cmp(a));
    renamed
}

/// Claude Code also puts the folders in a server's environment, and the plugin's code may read them.
fn export_folders(server: &mut Server<Template>) {
    if let Transport::Stdio { env, .. } = &mut server.transport {
        for (name, folder) in
            [(PLUGIN_ROOT, MachineFolder::Root), (PLUGIN_DATA, MachineFolder::Data)]
        {
            env.entry(name.to_owned()).or_insert_with(|| Template(vec![Piece::Folder(folder)]));
        }
    }
}

/// Notes the parts that the Markdown mentions, and the folders and options that Claude Code would
/// fill into it.
fn add_references(
    plugin: &Plugin<'_>,
    references: &mut References<'_>,
    package: &mut Package,
) -> Result<()> {
    let mut written = IndexSet::new();
    for part in &mut package.parts {
        part.payload.edit_markdown(|_, text| {
            for mention in mentions::find(text) {
                let parts = plugin.mentioned(&mention);
                package.mentioned.extend((!parts.is_empty()).then(|| (mention.key(), parts)));
            }
            if !text.contains("CLAUDE_P") && !text.contains("user_config.") {
                return None;
            }
            let text = frontmatter::parse(text).body;
            for name in [PLUGIN_ROOT, PLUGIN_DATA, PROJECT_DIR] {
                let spellings = [format!("${{{name}}}"), format!("${name}")];
                let found = spellings.into_iter().filter(|spelling| text.contains(spelling));
                written.extend(found.map(|spelling| (spelling, format!("${{{name}}}"))));
            }
            // A secret has no place in a prompt.
            let keys = option_keys(text)
                .filter(|key| plugin.options.get(*key).is_some_and(|option| !option.sensitive));
            let options = keys.map(|key| format!("${{user_config.{key}}}"));
            written.extend(options.map(|reference| (reference.clone(), reference)));
            None
        });
    }
    for (spelling, reference) in written {
        let template = references.template("", &reference).map_err(anyhow::Error::msg);
        package.placeholders.push((spelling, template.context("the text of a part")?));
    }
    Ok(())
}

fn names_root(package: &Package) -> bool {
    let mut found = package.parts.iter().any(|part| {
        matches!(&part.payload, Payload::PluginHooks(all) if all.iter().any(|it| it.needs_root()))
    });
    let mut look =
        |template: &Template| found |= template.0.contains(&Piece::Folder(MachineFolder::Root));
    package.placeholders.iter().for_each(|(_, template)| look(template));
    for part in &package.parts {
        if let Payload::Server(server) = &part.payload {
            server.visit(|_, template| look(template));
        }
    }
    for input in &package.inputs {
        if let InputKind::Setting(setting) = &input.kind {
            setting.default.iter().flatten().for_each(&mut look);
        }
    }
    found
}
