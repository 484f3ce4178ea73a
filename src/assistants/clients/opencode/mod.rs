//! opencode, versions 1 and 2.

mod agent;
mod inventory;
mod layout;
mod merging;
mod module;
pub mod permission;
mod version;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use self::layout::Layout;
use self::version::Version;
use crate::assistants::Assistant;
use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::Inventory;
use crate::assistants::mapper::Mapper;
use crate::assistants::quirks::{Held, Quirks, ValueOf};
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::render::{markdown, name_conflict};
use crate::assistants::shared::instructions;
use crate::assistants::startup::{self, Environment, Startup};
use crate::catalog::package::Context;
use crate::formats::document::{Format, Seed};
use crate::mcp::probe::Revisions;
use crate::mcp::rules;
use crate::mcp::server::{Position, Protocol, Server, Shape, Transport, insert_map};
use crate::mcp::template::{Bound, Variable};
use crate::model::error::skip;
use crate::model::names::Site;
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Document, QuirksId};
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::{Machine, slashed};
use crate::sys::memo::Memo;

/// opencode replaces these in the raw text of its config, keys included.
const SUBSTITUTIONS: [&str; 2] = ["{env:", "{file:"];
/// The user's config that only version 1 reads.
const FORMER_CONFIG: &str = "config.json";

pub struct Opencode;

impl Assistant for Opencode {
    fn title(&self) -> &'static str {
        "opencode"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["opencode"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        machine.config_home().join("opencode")
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        inventory::take(found)
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        let config = |document| ConfigFile { document, servers: &[&["mcp"]] };
        config_files(to.machine, to.site).into_iter().map(config).collect()
    }

    fn can_fall_back_on(&self, default: &str) -> bool {
        default.is_empty()
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        let mut config = server_config(to, server)?;
        let flat = Layout::Flat.keys(name);
        let document = config_holding(to, &[&flat, &Layout::Nested.keys(name)])?;
        let value = to.read(&document)?;
        let has_nested_layout = value["mcp"]["servers"]
            .as_object()
            .is_some_and(|servers| !servers.get("type").is_some_and(Value::is_string));
        let is_nested = has_nested_layout && (name == "servers" || lookup(&value, &flat).is_none());
        let layout =
            if is_nested || Layout::must_nest(&config) { Layout::Nested } else { Layout::Flat };
        layout.respell(&mut config);
        let config = Value::Object(config);
        refuse_substitution_in_keys(&config)?;
        servers::enforce(to, &config, |node, found| {
            rules::opencode_server(name, node, "config", found)
        })?;
        if reads_environment(to, server) {
            to.next_step(
                "with opencode 2, run `opencode service stop` after you export or change a variable: its service keeps the environment of its first start",
            );
        }
        to.value(document.key(&layout.keys(name)), config);
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        if Value::from(entry.clone()).to_string().contains("{file:") {
            return skip("it reads a file with {file:…}, which rigger does not");
        }
        let is_two = || Version::Two.is_installed(env.disk.machine);
        let is_nested = env.keys.len() > 2;
        let mut entry = entry.clone();
        // Version 2 obeys only the switch of the entry's own layout.
        let other_switch = if is_nested { "enabled" } else { "disabled" };
        if entry.contains_key(other_switch) && is_two() {
            entry.shift_remove(other_switch);
        }
        let revisions = match entry.get("protocol").and_then(Value::as_str) {
            Some("legacy") | None => Revisions::Earlier,
            Some(_) if !is_nested || Version::One.is_installed(env.disk.machine) => {
                Revisions::Earlier
            }
            Some("auto") => Revisions::Both,
            Some(_) => Revisions::Current,
        };
        let falls_back_to_sse = entry.contains_key("url") && !is_two();
        let server = env.expand(&entry, "{env:", Environment::read_or_blank)?;
        Ok(Startup {
            cwd: startup::extra(&server, "cwd"),
            falls_back_to_sse,
            revisions,
            ..server.into()
        })
    }

    fn has_manual_skills(&self) -> bool {
        false
    }

    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        let (files, known_as) = markdown::portable_skill(to, files, name)?;
        let folders = both_spellings(to, "skill");
        let place = name_conflict::place(to, folders[0].join(name), &known_as, &folders, true)?;
        to.tree(place, files);
        Ok(())
    }

    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let translated = agent::translate_agent(to, text)?;
        add_markdown(to, "agent", name, &translated)
    }

    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let translated = agent::translate_command(to, text);
        add_markdown(to, "command", name, &translated)
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        match to.site {
            Site::Project(root) if instructions::goes_in_agents_md(to, root, context) => {
                return instructions::add_to_agents_md(to, root, context);
            }
            Site::Project(_) => {}
            Site::User => {
                // A new AGENTS.md would hide the CLAUDE.md that opencode falls back on.
                let agents = self.user_dir(to.machine).join("AGENTS.md");
                if to.disk.exists(&agents)
                    || !to.disk.exists(&to.machine.home.join(".claude").join("CLAUDE.md"))
                {
                    return to.block(agents, &to.id.to_string(), &context.text);
                }
            }
        }
        let file = to
            .dir(".opencode")
            .join("context")
            .join(&to.id.catalog)
            .join(format!("{}.md", to.id.name()));
        add_instructions(to, &slashed(Path::new(&to.machine.show(&file, to.site))))?;
        to.text_file(file, &context.text);
        Ok(())
    }

    fn guardrail(&self, to: &mut Mapper<'_>, files: &Files) -> Result<()> {
        permission::map(to, files)
    }

    /// opencode loads no subfolder of `plugin`, so libs can lie there.
    fn lib(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        to.lib_in(to.dir(".opencode").join("plugin"), name, files);
        Ok(())
    }

    fn why_not_loaded(&self, disk: &Disk<'_>, file: &Path) -> Option<&'static str> {
        let is_module = file.extension().is_some_and(|ending| ending == "js" || ending == "ts");
        let code = is_module.then(|| disk.text(file).ok()).flatten()??;
        let (version, why) = module::refused_by(&code)?;
        version.is_installed(disk.machine).then_some(why)
    }

    fn module(&self, to: &mut Mapper<'_>, file_name: &str, code: &Blob) -> Result<()> {
        if let Some((version, why)) = code.text().ok().and_then(|code| module::refused_by(&code)) {
            version.cannot_use(to, why)?;
        }
        to.effect(format!("runs {file_name} inside opencode, at every start"));
        to.file(to.dir(".opencode").join("plugin").join(file_name), code.clone());
        Ok(())
    }
}

/// opencode reads both `agents` and `agent`, and so on.
fn both_spellings(to: &Mapper<'_>, kind: &str) -> [PathBuf; 2] {
    [format!("{kind}s"), kind.to_owned()].map(|folder| to.dir(".opencode").join(folder))
}

fn add_markdown(to: &mut Mapper<'_>, kind: &str, name: &str, text: &str) -> Result<()> {
    let folders = both_spellings(to, kind);
    let place =
        name_conflict::place(to, folders[0].join(format!("{name}.md")), name, &folders, false)?;
    to.text_file(place, text);
    Ok(())
}

/// The config files of a site, the one that wins last.
pub fn config_files(machine: &Machine, site: &Site) -> Vec<Document> {
    let (dir, names): (_, &[&str]) = match site {
        Site::User => {
            (Opencode.user_dir(machine), &[FORMER_CONFIG, "opencode.json", "opencode.jsonc"])
        }
        Site::Project(root) => (
            root.clone(),
            &[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
            ],
        ),
    };
    names.iter().map(|name| config_at(dir.join(name))).collect()
}

pub fn config_at(file: PathBuf) -> Document {
    Document { file, format: Format::Jsonc, quirks: Some(QuirksId::Opencode) }
}

fn is_former(document: &Document) -> bool {
    document.file.ends_with(FORMER_CONFIG)
}

fn is_unread(machine: &Machine, document: &Document) -> bool {
    is_former(document) && Version::Two.is_installed(machine)
}

/// The file to edit. opencode 1 merges its files deeply, so one that has the key already comes
/// first. Otherwise it is one that both versions read.
fn config_holding(to: &Mapper<'_>, key_paths: &[&[&str]]) -> Result<Document> {
    let mut winner = None;
    for document in config_files(to.machine, to.site)
        .into_iter()
        .rev()
        .filter(|document| to.disk.exists(&document.file))
    {
        let value = to.read(&document)?;
        let holds = key_paths.iter().any(|keys| lookup(&value, keys).is_some());
        if holds && !is_unread(to.machine, &document) {
            return Ok(document);
        }
        if !is_former(&document) {
            winner.get_or_insert(document);
        }
    }
    Ok(winner.unwrap_or_else(|| config_at(to.dir("").join("opencode.json"))))
}

/// The files that opencode reads together with `document`, itself included.
fn layers_around(disk: &Disk<'_>, document: &Document) -> Vec<Document> {
    let is_it = |layer: &Document| disk.real(&layer.file) == disk.real(&document.file);
    let mut layers = config_files(disk.machine, &Site::User);
    if !layers.iter().any(is_it) {
        let root = document
            .file
            .ancestors()
            .skip(1)
            .find(|dir| !dir.ends_with(".opencode"))
            .unwrap_or(&document.file);
        layers.extend(config_files(disk.machine, &Site::Project(root.to_owned())));
    }
    if !layers.iter().any(is_it) {
        layers.push(document.clone());
    }
    layers
}

pub fn add_instructions(to: &mut Mapper<'_>, path: &str) -> Result<()> {
    to.value(config_holding(to, &[&["instructions"]])?.member(&["instructions"], path), path);
    Ok(())
}

fn refuse_substitution(text: &str) -> Result<()> {
    match SUBSTITUTIONS.iter().find(|pattern| text.contains(**pattern)) {
        Some(pattern) => {
            skip(format!("a name in it holds \"{pattern}\", which opencode would expand"))
        }
        None => Ok(()),
    }
}

fn refuse_substitution_in_keys(value: &Value) -> Result<()> {
    match value {
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            refuse_substitution(key).and_then(|()| refuse_substitution_in_keys(field))
        }),
        Value::Array(items) => items.iter().try_for_each(refuse_substitution_in_keys),
        _ => Ok(()),
    }
}

fn reference(_: Position<'_>, variable: &Variable) -> Result<String> {
    Ok(format!("{{env:{}}}", variable.name))
}

/// Whether the server, or the launcher on its behalf, depends on what the user has exported.
fn reads_environment(to: &Mapper<'_>, server: &Server<Bound>) -> bool {
    let mut reads = to.out.launches.len() > to.earlier_launches;
    server.visit(|_, text| reads |= text.variables().any(|variable| variable.input.is_some()));
    reads
}

fn server_config(to: &mut Mapper<'_>, server: &Server<Bound>) -> Result<Map<String, Value>> {
    servers::check_values(to, server, |_, value| {
        value.contains(|c: char| c == '"' || c == '\\' || c.is_ascii_control()).then_some(
            "its value holds a quote, a backslash or a line break, which opencode pastes into its config unescaped",
        )
    });
    let server = Spelling { reference: &reference, reserved: &SUBSTITUTIONS }.server(to, server)?;
    let mut config = Map::new();
    match &server.transport {
        Transport::Stdio { command, args, env } => {
            config.insert("type".into(), "local".into());
            config.insert("command".into(), [command].into_iter().chain(args).cloned().collect());
            insert_map(&mut config, "environment", env);
        }
        Transport::Remote { protocol: Protocol::WebSocket, .. } => {
            return skip("opencode has no WebSocket transport");
        }
        Transport::Remote { protocol, url, headers } => {
            if *protocol == Protocol::Sse {
                Version::Two.cannot_use(to, "opencode 2 has no SSE transport")?;
            }
            config.insert("type".into(), "remote".into());
            config.insert("url".into(), url.as_str().into());
            insert_map(&mut config, "headers", headers);
        }
    }
    servers::carry_extras(to, &server, &mut config, |key, value| match (server.shape, key) {
        (Shape::Opencode, _) | (_, "timeout" | "cwd") => Some(value),
        (_, "oauth") => servers::shared_oauth(value, "scope"),
        _ => None,
    })?;
    Ok(config)
}

pub struct OpencodeConfig;

impl Quirks for OpencodeConfig {
    /// opencode rewrites a config that has no `$schema`.
    fn seed(&self) -> Seed {
        Seed {
            keys: vec![("$schema".to_owned(), "https://opencode.ai/config.json".into())],
            scalar_key: Some("*".to_owned()),
        }
    }

    fn is_ordered(&self, parent: &[String]) -> bool {
        parent.first().is_some_and(|key| key == "permission")
    }

    fn position(&self, new: (&str, &Value), siblings: &[(&str, &Value)], usual: usize) -> usize {
        permission::position(new, siblings, usual)
    }

    fn can_defeat(&self, _: &Address) -> bool {
        true
    }

    fn ineffective(
        &self,
        disk: &Disk<'_>,
        document: &Document,
        value_of: &ValueOf<'_>,
        held: &[Held<'_>],
    ) -> Result<Vec<(usize, String)>> {
        if is_unread(disk.machine, document) {
            let why = "opencode 2 does not read config.json; install the entry again to move it";
            return Ok((0..held.len()).map(|index| (index, why.to_owned())).collect());
        }
        // A planned document is parsed at each call.
        let parsed = Memo::default();
        let value_of: &ValueOf<'_> =
            &|layer| parsed.try_get(layer.file.clone(), || value_of(layer));
        let mut found = permission::defeated(disk, document, value_of, held)?;
        found.extend(merging::replaced(disk, document, value_of, held));
        found.extend(merging::spoilt(disk, document, value_of, held)?);
        Ok(found)
    }
}
