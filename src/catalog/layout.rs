//! Finds an entry's files, in the current repository layout or the older flat one.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::entry::{Entry, EntryBody, HookSpec, McpSource, PartSource};
use super::package::{ContextText, Hook, Package, Payload, Recipient};
use super::survey::SKILL_FILE;
use super::{Catalog, join, last_name};
use crate::model::error::{Failure, or_skip, skip};
use crate::model::names::{AssistantId, Nature};
use crate::source::{EntryKind, Sources};
use crate::sys::blob::{Blob, Files};

pub const SCRIPT_EXTENSIONS: &[&str] = &["ts", "js", "mjs", "cjs", "py", "sh"];
/// The assistants for which a catalog may hold a hook file in their own format.
const HAVE_HOOK_FILES: [AssistantId; 4] =
    [AssistantId::Codex, AssistantId::Gemini, AssistantId::Copilot, AssistantId::Cursor];
/// So many short rules fill half of the 32 KiB that Codex reads of a project's instructions.
const FEW_CONTEXTS: usize = 8;

impl Catalog {
    /// Reads what `entry` gives to `assistant`. It fails with a `Skip` where that is nothing.
    pub fn package(&self, entry: &Entry, to: Recipient, sources: &Sources) -> Result<Package> {
        let mut package = self.read_package(entry, to, sources)?;
        for part in &mut package.parts {
            if let Payload::Context(context) = &mut part.payload {
                let mut all = self.entries.values().filter(|it| it.nature() == Nature::Context);
                context.is_one_of_many = all.nth(FEW_CONTEXTS).is_some();
            }
        }
        Ok(package)
    }

    fn read_package(
        &self,
        entry: &Entry,
        to @ Recipient { assistant, .. }: Recipient,
        sources: &Sources,
    ) -> Result<Package> {
        let mut reader =
            EntryReader { catalog: self, entry, assistant, package: Package::default() };
        let name = entry.name();
        reader.package.has_namesake = match entry.nature() {
            Nature::Skill => self.entries.contains_key(&format!("command:{name}")),
            Nature::Command => self.entries.contains_key(&format!("skill:{name}")),
            _ => false,
        };
        let payload = match &entry.body {
            EntryBody::Pack { .. } | EntryBody::Tool(_) => return Ok(reader.package),
            EntryBody::Mcp(McpSource::Missing) => {
                let failure =
                    Failure::environment(format!("mcp entry \"{}\" has no config", entry.id));
                return Err(failure
                    .hint("the catalog's author must add \"config\" or \"bundle\"")
                    .into());
            }
            EntryBody::Mcp(McpSource::Bundle { location, sha256 }) => {
                return super::bundle::package(self, entry, location, sha256.as_deref(), sources);
            }
            EntryBody::Mcp(McpSource::Published(file)) => {
                return self.preview(entry, file, sources);
            }
            EntryBody::Mcp(McpSource::Config(spec)) => {
                reader.package.inputs.clone_from(&spec.inputs);
                Payload::Server(Box::new(spec.server.clone()))
            }
            EntryBody::Skill { at } => Payload::Skill(reader.skill(at.as_deref())?),
            EntryBody::Part(part) => match &**part {
                PartSource::Loose { item, forms } => {
                    let own = forms.iter().find(|form| form.only_for == Some(assistant));
                    let mut item = own.unwrap_or(item).clone();
                    item.only_for = Some(assistant).filter(|_| !forms.is_empty());
                    item.address_to(Some(assistant));
                    let payload = item.payload(self.tree().ok(), "", &mut reader.package)?;
                    self.name_linked_skills(&mut reader.package);
                    reader.package.add(&item.part_name(), payload);
                    return Ok(reader.package);
                }
                PartSource::Plugin { plugin, nature, written, found_for } => {
                    let forms = [Some(assistant), *found_for];
                    return super::plugin::part(self, plugin, *nature, written, forms);
                }
            },
            EntryBody::Agent => Payload::Agent(reader.text(&own_places(entry))?),
            EntryBody::Command => Payload::Command(reader.text(&own_places(entry))?),
            EntryBody::Lib => Payload::Lib {
                files: reader.folder(&own_places(entry))?,
                is_for_hooks: self.find(&["common/hooks".to_owned()], EntryKind::Dir)?.is_some(),
            },
            EntryBody::Guardrail => reader.guardrail()?,
            EntryBody::Context => Payload::Context(reader.context()?),
            EntryBody::Hook(spec) => reader.hooks(spec, to)?,
            EntryBody::Plugin => match reader.module()? {
                Some(module) => module,
                None => return super::plugin::package(self, entry, to, sources),
            },
        };
        reader.package.add(name, payload);
        Ok(reader.package)
    }

    /// Gives each skill that a link leads to the name of its entry.
    fn name_linked_skills(&self, package: &mut Package) {
        for (dir, skill) in package.linked_skills() {
            for entry in self.entries.values() {
                match &entry.body {
                    EntryBody::Skill { at: None } if entry.name() == last_name(dir) => {
                        entry.name().clone_into(&mut skill.name);
                    }
                    EntryBody::Part(part) if matches!(&**part, PartSource::Loose { item, .. } if item.path == *dir) =>
                    {
                        skill.rename(entry.name());
                    }
                    _ => {}
                }
            }
        }
    }

    /// Whether `assistant` may get another package of `entry` than the others.
    pub fn has_own_form(&self, entry: &Entry, assistant: AssistantId) -> bool {
        match entry.body {
            EntryBody::Skill { .. }
            | EntryBody::Agent
            | EntryBody::Command
            | EntryBody::Lib
            | EntryBody::Mcp(_) => false,
            EntryBody::Context => self.has_folder_for(assistant).unwrap_or(true),
            _ => true,
        }
    }

    fn has_folder_for(&self, assistant: AssistantId) -> Result<bool> {
        let tops = self.top_names.try_get((), || {
            anyhow::Ok(self.tree()?.list("")?.into_iter().map(|(name, _)| name).collect())
        })?;
        Ok(tops.iter().any(|name| name.eq_ignore_ascii_case(assistant.as_str())))
    }

    /// The files of a context, each with the assistants that it is for.
    fn context_files(&self, entry: &Entry) -> Result<Arc<ContextFiles>> {
        let path = context_path(entry.name());
        let for_all = common(&path);
        let (for_all, mut files) = (self.find(&for_all, EntryKind::File)?, ContextFiles::new());
        for reader in entry.assistants() {
            let has_folder = self.has_folder_for(reader)?;
            let own = Vec::from_iter(has_folder.then(|| format!("{reader}/{path}")));
            if let Some(place) = self.find(&own, EntryKind::File)?.or(for_all) {
                files.entry(place.to_owned()).or_default().push(reader);
            }
        }
        Ok(Arc::new(files))
    }

    /// The first of `places` that exists.
    pub(super) fn find<'p>(
        &self,
        places: &'p [String],
        kind: EntryKind,
    ) -> Result<Option<&'p str>> {
        for place in places {
            if self.tree()?.kind(place)? == Some(kind) {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}

pub(super) fn common(path: &str) -> Vec<String> {
    vec![format!("common/{path}"), path.to_owned()]
}

/// Where a skill, an agent, a command or a lib may lie. The first place that exists counts.
pub(super) fn own_places(entry: &Entry) -> Vec<String> {
    let (nature, name) = (entry.nature(), entry.name());
    match &entry.body {
        EntryBody::Skill { at: Some(at) } => vec![at.clone()],
        EntryBody::Agent | EntryBody::Command => common(&format!("{nature}s/{name}.md")),
        _ => common(&format!("{nature}s/{name}")),
    }
}

pub(super) type ContextFiles = BTreeMap<String, Vec<AssistantId>>;

fn context_path(name: &str) -> String {
    format!("contexts/{name}/AGENTS.md")
}

fn context_places(name: &str, assistant: AssistantId) -> Vec<String> {
    let path = context_path(name);
    [vec![format!("{assistant}/{path}")], common(&path)].concat()
}

/// No file for this assistant: a broken catalog if its author named the assistant, else a skip.
pub(super) fn missing<T>(entry: &Entry, assistant: AssistantId, wanted: &str) -> Result<T> {
    let per_assistant = matches!(
        entry.body,
        EntryBody::Guardrail | EntryBody::Context | EntryBody::Hook(_) | EntryBody::Plugin
    );
    let was_promised = match assistant {
        AssistantId::Claude => entry.names_target(assistant),
        AssistantId::Opencode => {
            entry.names_target(assistant) && !matches!(entry.body, EntryBody::Hook(_))
        }
        _ => false,
    };
    if per_assistant && !was_promised {
        return skip(format!("the catalog has no {wanted}"));
    }
    let failure = Failure::environment(format!(
        "{} has no files: {wanted} is missing from the catalog",
        entry.id
    ));
    Err(failure
        .hint("a git catalog is read from its commits, so the files must be committed")
        .into())
}

struct EntryReader<'a> {
    catalog: &'a Catalog,
    entry: &'a Entry,
    assistant: AssistantId,
    package: Package,
}

impl EntryReader<'_> {
    /// The flat layout is older than every assistant but the first two.
    fn native(&self, path: &str) -> Vec<String> {
        let flat = matches!(self.assistant, AssistantId::Claude | AssistantId::Opencode)
            .then(|| path.to_owned());
        [format!("{}/{path}", self.assistant)].into_iter().chain(flat).collect()
    }

    fn locate<'p>(&self, places: &'p [String], kind: EntryKind) -> Result<&'p str> {
        match self.catalog.find(places, kind)? {
            Some(place) => Ok(place),
            None => missing(self.entry, self.assistant, places.first().map_or("", String::as_str)),
        }
    }

    fn folder(&mut self, places: &[String]) -> Result<Files> {
        let place = self.locate(places, EntryKind::Dir)?;
        let files = self.catalog.tree()?.files(place)?;
        self.package.note_read(place, &files);
        Ok(files)
    }

    fn file(&mut self, place: &str) -> Result<Blob> {
        let blob =
            self.catalog.tree()?.file(place)?.with_context(|| format!("{place} has vanished"))?;
        self.package.read.insert(place.to_owned(), blob.clone());
        Ok(blob)
    }

    fn text(&mut self, places: &[String]) -> Result<String> {
        let place = self.locate(places, EntryKind::File)?;
        self.file(place)?.text().with_context(|| place.to_owned())
    }

    fn skill(&mut self, at: Option<&str>) -> Result<Files> {
        let places = own_places(self.entry);
        let files = match at {
            Some(at) => {
                let files = super::unused::files(self.catalog.tree()?, at, &mut self.package)?;
                self.package.note_read(at, &files);
                files
            }
            None => self.folder(&places)?,
        };
        let dir = self.locate(&places, EntryKind::Dir)?;
        if !files.contains_key(SKILL_FILE) {
            return missing(self.entry, self.assistant, &join(dir, SKILL_FILE));
        }
        self.package.follow_links(self.entry.name(), &files, self.catalog.tree()?, "", dir);
        self.catalog.name_linked_skills(&mut self.package);
        Ok(files)
    }

    /// The assistant's own folder, else the one for all.
    fn guardrail(&mut self) -> Result<Payload> {
        let path = format!("guardrails/{}", self.entry.name());
        let (own, for_all) = (self.native(&path), [format!("common/{path}")]);
        let has = |places| anyhow::Ok(self.catalog.find(places, EntryKind::Dir)?.is_some());
        if !has(&own)? && has(&for_all)? {
            return self.folder(&for_all).map(Payload::CommonGuardrail);
        }
        self.folder(&own).map(Payload::Guardrail)
    }

    fn context(&mut self) -> Result<ContextText> {
        let text = self.text(&context_places(self.entry.name(), self.assistant))?;
        let (catalog, entry) = (self.catalog, self.entry);
        let places = catalog.contexts.try_get(entry.id.clone(), || catalog.context_files(entry))?;
        let mut uniform = true;
        for place in places.keys().filter(|place| !self.package.read.contains_key(*place)) {
            uniform &= catalog.tree()?.text(place)?.as_ref() == Some(&text);
        }
        let mut readers = Vec::from_iter(places.values().flatten().copied());
        readers.sort_unstable();
        Ok(ContextText { id: None, text, readers, uniform, is_one_of_many: false })
    }

    fn hooks(&mut self, spec: &HookSpec, to: Recipient) -> Result<Payload> {
        let (own, claude) = (self.assistant, AssistantId::Claude);
        if to.runs_claude_hooks && self.entry.serves(claude) {
            self.assistant = claude;
            let for_claude = or_skip(self.hook(spec));
            self.assistant = own;
            if let Some(claude) = for_claude?.ok().filter(|hook| !hook.is_common) {
                return Ok(Payload::SharedHook { claude, native: or_skip(self.hook(spec))?.ok() });
            }
        }
        self.hook(spec).map(Payload::Hook)
    }

    /// The assistant's own file, else the script for all.
    fn hook(&mut self, spec: &HookSpec) -> Result<Hook> {
        let extensions = match self.assistant {
            AssistantId::Claude => SCRIPT_EXTENSIONS,
            id if HAVE_HOOK_FILES.contains(&id) => &["json"],
            _ => &[],
        };
        let stem = format!("hooks/{}", self.entry.name());
        let mut places = self.with_extensions(&stem, extensions);
        places.extend(SCRIPT_EXTENSIONS.iter().map(|ending| format!("common/{stem}.{ending}")));
        let Some(place) = self.catalog.find(&places, EntryKind::File)? else {
            let own = places.first().filter(|_| !extensions.is_empty());
            let own = own.map(|place| format!("{place} or ")).unwrap_or_default();
            return missing(self.entry, self.assistant, &format!("{own}common/{stem}.<ending>"));
        };
        let (dir, main) = place.rsplit_once('/').unwrap_or_default();
        let folder = self
            .catalog
            .hook_folders
            .try_get(dir.to_owned(), || self.catalog.tree()?.files(dir).map(Arc::new))?;
        let files = self.with_siblings(main, &folder)?;
        self.package.note_read(dir, &files);
        let is_common = dir == "common/hooks";
        let has_borrowers =
            [AssistantId::Copilot, AssistantId::Cursor].iter().any(|id| self.entry.serves(*id));
        Ok(Hook { spec: spec.clone(), main: main.to_owned(), files, is_common, has_borrowers })
    }

    /// The hooks folder, less other hooks' scripts that nothing here mentions.
    fn with_siblings(&self, main: &str, folder: &Files) -> Result<Files> {
        let stem = |file: &str| file.rsplit_once('.').map_or(file, |(stem, _)| stem).to_owned();
        let is_other_hook = |file: &str| {
            stem(file) != stem(main)
                && self.catalog.entries.contains_key(&format!("hook:{}", stem(file)))
        };
        let (mut others, mut unread): (Vec<_>, Vec<_>) =
            folder.iter().partition(|(file, _)| is_other_hook(file));
        let mut files = Files::new();
        while let Some((file, blob)) = unread.pop() {
            let bytes = blob.bytes()?;
            unread.extend(others.extract_if(.., |(other, _)| {
                memchr::memmem::find(&bytes, stem(other).as_bytes()).is_some()
            }));
            files.insert(file.clone(), blob.clone());
        }
        Ok(files)
    }

    fn with_extensions(&self, stem: &str, extensions: &[&str]) -> Vec<String> {
        let places = self.native(stem);
        places
            .iter()
            .flat_map(|place| {
                extensions.iter().map(move |extension| format!("{place}.{extension}"))
            })
            .collect()
    }

    /// opencode's own kind of plugin, if the catalog has one of this name.
    fn module(&mut self) -> Result<Option<Payload>> {
        if self.assistant != AssistantId::Opencode {
            return Ok(None);
        }
        let places = self.with_extensions(
            &format!("plugins/{}", self.entry.name()),
            &["ts", "js", "mts", "mjs"],
        );
        let Some(place) = self.catalog.find(&places, EntryKind::File)? else { return Ok(None) };
        // opencode looks only for these two endings; both are read as ES modules.
        let extension = if place.ends_with("ts") { "ts" } else { "js" };
        Ok(Some(Payload::Module { extension: extension.to_owned(), code: self.file(place)? }))
    }
}
