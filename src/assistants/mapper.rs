//! Maps a package to resources, by the description of its client.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::client::{Agents, Client, CommandSupport, Hooks, Plugins, SkillSupport};
use super::clients;
pub use super::output::Mapped;
use super::output::Output;
use super::personal;
use super::product::ClientSite;
use super::render::adapter;
use super::render::subagent::Subagent;
use super::render::{markdown, permissions, rules};
use super::shared::skills;
use super::translate;
use crate::catalog::package::{ContextText, Hook, Package, Part, Payload};
use crate::catalog::plugin::prompts;
use crate::catalog::rule::ContextRule;
use crate::formats::document::Format;
use crate::formats::frontmatter;
use crate::hooks::Event;
use crate::mcp::input::Bindings;
use crate::mcp::template::{Bound, MachineFolder, Segment, Variable};
use crate::model::effect::{Note, PartName};
use crate::model::error::{Skip, or_skip, skip};
use crate::model::names::{self, AssistantId, QualifiedId, Site};
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::Digest;
use crate::sys::machine::{Machine, slashed};
use crate::sys::platform;

/// A reason with these words holds for every part of a kind, so it names none.
const NO_FILE: &str = "has no file for";

/// An entry for one assistant at one site.
pub struct Mapping<'a> {
    pub disk: &'a Disk<'a>,
    pub site: &'a Site,
    pub id: &'a QualifiedId,
    pub assistant: AssistantId,
    pub package: &'a Package,
    pub bindings: &'a Bindings,
}

impl Mapping<'_> {
    /// The resources that the assistant needs; a `Skip` if it can take no part of the package.
    pub fn map(&self) -> Result<Mapped> {
        let Output { mut mapped, has_adapted, .. } = self.run(true)?;
        if has_adapted || self.package.former.is_some() {
            mapped.unadapted = self.run(false).map(|it| it.mapped.resources).unwrap_or_default();
        }
        Ok(mapped)
    }

    /// For an entry of a lock. The first release refused less, and what it locked must still sync,
    /// so a refused entry keeps that release's form.
    pub fn map_locked(&self) -> Result<Mapped> {
        let mapped = self.map();
        let refusal = match mapped.as_ref().map(|mapped| mapped.objections.first()) {
            Ok(None) => return mapped,
            Ok(Some(objection)) => objection.message.clone(),
            Err(error) => format!("{error:#}"),
        };
        match self.run(false) {
            Ok(mut plain) if plain.mapped.objections.is_empty() => {
                plain.caution(format!("installed as locked, although {refusal}"));
                Ok(plain.mapped)
            }
            _ => mapped,
        }
    }

    fn run(&self, may_adapt: bool) -> Result<Output<'_>> {
        let mut out = Output {
            at: ClientSite::new(self.disk, self.site, &clients::get(self.assistant).product),
            id: self.id,
            assistant: self.assistant,
            mapped: Mapped::default(),
            limit: &self.package.limit,
            earlier_launches: 0,
            has_namesake: self.package.has_namesake,
            may_adapt,
            has_adapted: false,
        };
        let former = self.package.former.as_deref().filter(|_| !may_adapt);
        map_package(&mut out, former.unwrap_or(self.package), self.bindings)?;
        Ok(out)
    }
}

fn map_package(out: &mut Output<'_>, package: &Package, bindings: &Bindings) -> Result<()> {
    let (disk, site, id) = (out.disk, out.site, out.id);
    let root =
        package.shipped.as_ref().map(|files| store(out, files)).transpose()?.unwrap_or_default();
    let (keeps_data, names_project) = (Cell::new(false), Cell::new(false));
    // The first release wrote each system's own name, so a team's files differed.
    let home = if out.may_adapt { "HOME" } else { platform::HOME_VARIABLE };
    let respells_home = Cell::new(false);
    let folder = |folder| {
        keeps_data.set(keeps_data.get() || folder == MachineFolder::Data);
        names_project.set(names_project.get() || folder == MachineFolder::Project);
        respells_home.set(!platform::IS_UNIX);
        folder_at(disk.machine, site, id, &root, folder, home)
    };
    let binder =
        Binder { inputs: &package.inputs, bindings, folder: &folder, is_anchored: out.may_adapt };
    let mut left_out: Vec<_> =
        package.left_out.iter().map(|reason| (None, reason.clone())).collect();
    let mut landed = 0;
    for part in &package.parts {
        let before =
            (out.mapped.resources.len(), out.mapped.notes.len(), out.mapped.objections.len());
        let name = PartName { noun: part.payload.noun().to_owned(), name: part.name.clone() };
        out.has_namesake = package.has_namesake || package.has_command_named_like(part);
        let (client, for_text) =
            (clients::get(out.assistant), Binder { is_anchored: false, ..binder });
        let filled = translate::part(out, client, part, package, &for_text)?;
        let mapped = map_part(out, filled.as_ref().unwrap_or(part), &binder);
        match or_skip(mapped.and_then(|()| personal::keep_out_of_git(out, before.0)))? {
            Ok(()) => {
                landed += 1;
                let remarks = package.remarks.iter().filter(|(about, _)| *about == part.name);
                remarks.for_each(|(_, remark)| out.remark(remark));
                if package.parts.len() > 1 || part.name != id.name() {
                    let notes = out.mapped.notes.split_off(before.1);
                    out.mapped.notes.extend(notes.into_iter().map(|note| note.about(&name)));
                }
            }
            Err(reason) if package.parts.len() == 1 && left_out.is_empty() => {
                return Err(reason.into());
            }
            Err(reason) => {
                out.mapped.resources.truncate(before.0);
                out.mapped.notes.truncate(before.1);
                out.mapped.objections.truncate(before.2);
                left_out.push((Some(name), reason.0));
            }
        }
    }
    if landed == 0 {
        let reasons = left_out.iter().map(|(part, reason)| match part {
            Some(PartName { noun, name }) if !reason.contains(NO_FILE) => {
                format!("; {noun} {name}: {reason}")
            }
            _ => format!("; {reason}"),
        });
        let reasons = String::from_iter(BTreeSet::from_iter(reasons));
        return skip(format!("the entry holds nothing that {} can take{reasons}", out.title()));
    }
    for (part, reason) in left_out {
        out.note(part.iter().fold(Note::LeftOut(reason), Note::about));
    }
    package.cautions.iter().for_each(|caution| out.caution(caution));
    if keeps_data.get() {
        // The folder must exist, yet what the server writes there is not rigger's to remove.
        out.file(data_folder(disk.machine, id).join(".keep"), Blob::from_text(""));
    }
    out.has_adapted |= names_project.get() || respells_home.get();
    Ok(())
}

fn map_part(out: &mut Output<'_>, part: &Part, binder: &Binder<'_>) -> Result<()> {
    let (client, name) = (clients::get(out.assistant), part.name.as_str());
    let lacks = |what: &str| Skip(format!("{} {NO_FILE} {what}", client.title()));
    out.earlier_launches = out.mapped.launches.len();
    markdown::check_header_size(part)?;
    match &part.payload {
        Payload::Server(server) => {
            // A server's name is a part of its tools' names, and models take only ASCII there.
            let key = if name.is_ascii() || out.adapts() {
                names::ascii(name)
            } else {
                names::former(name)
            };
            markdown::note_name(out, name, &key);
            client.servers.as_ref().ok_or_else(|| lacks("servers"))?.map(out, &key, server, binder)
        }
        Payload::Skill(files) => match client.skills.as_ref().ok_or_else(|| lacks("skills"))? {
            SkillSupport::Shared(skills) => skills.install(out, name, files),
            SkillSupport::Custom(install) => install(out, name, files),
        },
        Payload::Agent(text) => match client.agents.as_ref().ok_or_else(|| lacks("agents"))? {
            Agents::Markdown { file, tools } => {
                let file = file.require(out, "agents")?;
                let agent = Subagent::read(out, name, text)?.render(out, tools);
                out.text_file(out.path_for(file, name), &agent)
            }
            Agents::Custom(install) => install(out, name, text),
        },
        Payload::OwnAgent(text) => match &client.agents {
            Some(Agents::Markdown { file, .. }) => {
                let agent = frontmatter::parse(text);
                markdown::description(&agent, client.title())?;
                prompts::servers(&agent.fields).into_iter().for_each(|effect| out.effect(effect));
                out.text_file(
                    out.path_for(file.require(out, "agents")?, name),
                    text::without_bom(text),
                )
            }
            _ => client.own_agents.ok_or_else(|| lacks("such agents"))?(out, name, text),
        },
        Payload::Command(text) => {
            match client.commands.as_ref().ok_or_else(|| lacks("commands"))? {
                CommandSupport::Unchanged(file) => {
                    markdown::show_effects(out, text);
                    out.text_file(out.path_for(file, name), text::without_bom(text))
                }
                CommandSupport::Prompt(file) => {
                    let prompt = markdown::plain_prompt(out, &frontmatter::parse(text));
                    out.text_file(out.path_for(file.require(out, "commands")?, name), &prompt)
                }
                CommandSupport::Markdown(file) => file.install(out, name, text),
                CommandSupport::Skill(dir) => {
                    // A skill in the client's own folder hides the one of that name in the shared one.
                    let suffix = if out.has_namesake && out.adapts() { "-command" } else { "" };
                    let (dir, name) = (dir.require(out, "commands")?, format!("{name}{suffix}"));
                    skills::install_command(out, dir, &name, text, Files::new())
                }
                CommandSupport::Custom(install) => install(out, name, text),
            }
        }
        Payload::OwnCommand(text) => {
            client.own_commands.ok_or_else(|| lacks("such commands"))?(out, name, text)
        }
        Payload::Context(context) => {
            let personal = client.personal_contexts.as_ref().filter(|_| out.site.is_local());
            let contexts = personal.or(client.contexts.as_ref()).ok_or_else(|| lacks("context"))?;
            let rule = ContextRule::parse(&context.text);
            if !rule.has_header || !out.adapts() {
                return contexts.install(out, name, context);
            }
            if rule.paths.is_empty() {
                let bare = ContextText { text: rule.body.to_owned(), ..context.clone() };
                return contexts.install(out, name, &bare);
            }
            if let Some(scoped) =
                client.scoped_rules.as_ref().filter(|it| it.file.get(out.site).is_some())
            {
                return scoped.install(out, name, &rule);
            }
            let (name, standing) =
                rules::standing(out, name, &rule, context, contexts.shared_file())?;
            contexts.install(out, name, &standing)
        }
        Payload::Guardrail(files) => {
            client.guardrails.ok_or_else(|| lacks("guardrails"))?(out, name, files)
        }
        Payload::CommonGuardrail(files) => {
            permissions::install(out, &client.permissions, client.adapter.as_ref(), files)
        }
        Payload::Hook(hook) => map_hook(out, client, hook),
        Payload::PluginHooks(hooks) => match &client.adapter {
            Some(adapter) if out.adapts() => adapter.install_plugin(out, hooks, binder),
            _ => Err(lacks("a plugin's hooks").into()),
        },
        Payload::SharedHook { claude, native } => shared_hook(out, client, claude, native.as_ref()),
        Payload::Lib { files, is_for_hooks } => {
            let modules = match client.plugins {
                Some(Plugins::Modules { dir, .. }) => Some(out.path(dir)),
                _ => None,
            };
            let hooks = (modules.is_none() || *is_for_hooks).then(|| out.own_dir());
            modules.into_iter().chain(hooks).try_for_each(|base| add_lib(out, &base, name, files))
        }
        Payload::Module { extension, code } => match client.plugins {
            Some(Plugins::Modules { install, .. }) => {
                install(out, &format!("{name}.{extension}"), code)
            }
            _ => Err(lacks("opencode's plugins").into()),
        },
        Payload::ClaudePlugin(plugin) => match client.plugins {
            Some(Plugins::Claude(install)) => install(out, name, plugin, binder),
            _ => Err(lacks("Claude Code's plugins").into()),
        },
    }
}

/// `#libs/<name>/…` then resolves for every script below `base`.
fn add_lib(out: &mut Output<'_>, base: &Path, name: &str, files: &Files) -> Result<()> {
    out.tree(base.join("libs").join(name), files.clone());
    let package = Document::new(base.join("package.json"), Format::Json);
    // The team's file serves a personal lib too.
    let is_teams = out.site.is_local() && base != out.own_dir() && !out.is_personal(&package.file);
    let is_served = is_teams && out.read(&package)?["imports"]["#libs/*"] == "./libs/*";
    if !is_served {
        out.value(package.key(&["imports", "#libs/*"]), "./libs/*");
    }
    Ok(())
}

fn map_hook(out: &mut Output<'_>, client: &Client, hook: &Hook) -> Result<()> {
    // Claude Code has more events than the adapter, and runs a script on those itself.
    let is_claudes_own = out.assistant == AssistantId::Claude
        && hook.spec.event.as_ref().is_some_and(|event| event.parse::<Event>().is_err());
    if hook.is_common && !is_claudes_own {
        return client.require_adapter()?.install(out, hook);
    }
    match &client.hooks {
        Some(Hooks::Native(format)) => format.install(out, hook),
        Some(Hooks::Custom(install)) => install(out, out.id.name(), hook),
        None => skip(format!("{} has no file for hooks", client.title())),
    }
}

/// Where the client runs Claude Code's hook, it owns that too: a native one would run as well.
fn shared_hook(
    out: &mut Output<'_>,
    client: &Client,
    for_claude: &Hook,
    native: Option<&Hook>,
) -> Result<()> {
    let (claude, title) = (clients::get(AssistantId::Claude), client.title());
    let settings_dir = claude.product.dir(out.machine, out.site);
    match (
        client.claude_hooks.as_ref().filter(|it| it.runs(out, &settings_dir, for_claude)),
        native,
    ) {
        (Some(sharing), _) => {
            out.remark(format!("{title} runs the hook written for Claude Code"));
            out.steps(sharing.steps, "");
            adapter::review_borrowed(out, &for_claude.spec);
            map_hook(out, claude, for_claude)
        }
        (None, Some(native)) => map_hook(out, client, native),
        (None, None) => skip(format!(
            "the catalog has no hook for {title}, which would not run Claude Code's here"
        )),
    }
}

/// Puts shipped files in the store, under their hash, so that two projects can hold two versions.
fn store(out: &mut Output<'_>, files: &Files) -> Result<PathBuf> {
    // Executable bits are left out of the name: it must be the same on every platform. Line
    // ends count only in an archive, where no checkout converts them.
    let line = |(name, blob): (&String, &Blob)| {
        let size = if blob.is_archived() { format!(" {}", blob.size()) } else { String::new() };
        Ok(format!("{} {name}{size}", Digest::of_blob(blob)?))
    };
    let listing = files.iter().map(line).collect::<Result<Vec<_>>>()?;
    let name = format!("{}-{}", out.id.name(), Digest::of(text::join(listing, "\n")).short());
    let root = out.machine.own_dir().join("store").join(name);
    out.tree(root.clone(), files.clone());
    Ok(root)
}

fn data_folder(machine: &Machine, id: &QualifiedId) -> PathBuf {
    machine.own_dir().join("data").join(&id.catalog).join(id.name())
}

/// A folder as a config at `site` names it. Project files reach the home through its variable.
fn folder_at(
    machine: &Machine,
    site: &Site,
    id: &QualifiedId,
    root: &Path,
    folder: MachineFolder,
    home_variable: &str,
) -> Bound {
    let path = match folder {
        MachineFolder::Project => {
            return Bound::from_iter([Segment::Variable(Variable::project())]);
        }
        MachineFolder::Home => machine.home.clone(),
        MachineFolder::Root => root.to_owned(),
        MachineFolder::Data => data_folder(machine, id),
    };
    match (site, path.strip_prefix(&machine.home)) {
        (Site::Project(_), Ok(below)) => {
            let home = Variable { name: home_variable.to_owned(), input: None, fallback: None };
            let below = format!("/{}", slashed(below)).trim_end_matches('/').to_owned();
            [Segment::Variable(home), Segment::Text(below)].into_iter().collect()
        }
        _ => Bound::text(path.to_string_lossy()),
    }
}
