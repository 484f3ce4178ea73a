//! What every mapping works with: the site, the disk as it is, and the result so far.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::Assistant;
use super::launcher::Launch;
use super::render::{markdown, servers};
use crate::catalog::package::{Hook, Package, Part, Payload};
use crate::formats::blocks;
use crate::formats::document::Format;
use crate::mcp::input::Bindings;
use crate::mcp::template::{Bound, Folder, Segment, Variable};
use crate::model::error::{Failure, or_skip, skip};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::resource::disk::Disk;
use crate::resource::{Address, Content, Document, Resource};
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::Digest;
use crate::sys::machine::{Machine, slashed};
use crate::sys::platform;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// What will run or apply: a command, a URL, a variable, a rule.
    Effect,
    /// Something that was left out or changed on the way.
    Remark,
    /// A widened permission, or something that will not work as it stands.
    Caution,
    /// What the user must still do.
    NextStep,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Mapped {
    pub resources: Vec<Resource>,
    pub notes: Vec<Note>,
    /// The command lines that the launcher may hand secrets to.
    pub launches: Vec<Launch>,
    /// Why it must not be installed here and now. The resources do not depend on these.
    pub objections: Vec<Failure>,
    /// The resources without what [`Mapper::adapts`], if that makes a difference.
    /// The first release wrote those, and a clone that holds them has not been edited.
    pub unadapted: Vec<Resource>,
}

pub struct Mapper<'a> {
    pub disk: &'a Disk<'a>,
    pub machine: &'a Machine,
    pub site: &'a Site,
    pub id: &'a QualifiedId,
    pub assistant: &'static dyn Assistant,
    pub assistant_id: AssistantId,
    pub(super) out: Mapped,
    /// How many of the launches belong to parts before the one in hand.
    pub(super) earlier_launches: usize,
    /// See [`Package::has_skill_namesake`].
    pub(super) has_skill_namesake: bool,
    may_adapt: bool,
    has_adapted: bool,
}

/// The resources that `assistant` needs for `package`; a `Skip` if it can take no part of it.
pub fn map(
    disk: &Disk<'_>,
    site: &Site,
    id: &QualifiedId,
    assistant: AssistantId,
    package: &Package,
    bindings: &Bindings,
) -> Result<Mapped> {
    let mut to = Mapper::new(disk, site, id, assistant);
    map_package(&mut to, package, bindings)?;
    if to.has_adapted {
        let mut plain = Mapper { may_adapt: false, ..Mapper::new(disk, site, id, assistant) };
        if map_package(&mut plain, package, bindings).is_ok() {
            to.out.unadapted = plain.out.resources;
        }
    }
    Ok(to.out)
}

/// As [`map`], for an entry of a lock. The first release refused less, and what it locked must
/// still sync, so a refused entry keeps that release's form.
pub fn map_locked(
    disk: &Disk<'_>,
    site: &Site,
    id: &QualifiedId,
    assistant: AssistantId,
    package: &Package,
    bindings: &Bindings,
) -> Result<Mapped> {
    let mapped = map(disk, site, id, assistant, package, bindings);
    let refusal = match mapped.as_ref().map(|mapped| mapped.objections.first()) {
        Ok(None) => return mapped,
        Ok(Some(objection)) => objection.message.clone(),
        Err(error) => format!("{error:#}"),
    };
    let mut plain = Mapper { may_adapt: false, ..Mapper::new(disk, site, id, assistant) };
    if map_package(&mut plain, package, bindings).is_err() || !plain.out.objections.is_empty() {
        return mapped;
    }
    plain.caution(format!("installed as locked, although {refusal}"));
    Ok(plain.out)
}

fn map_package(to: &mut Mapper<'_>, package: &Package, bindings: &Bindings) -> Result<()> {
    let (disk, site, id) = (to.disk, to.site, to.id);
    to.has_skill_namesake = package.has_skill_namesake;
    let root =
        package.shipped.as_ref().map(|files| to.store(files)).transpose()?.unwrap_or_default();
    let (keeps_data, names_project) = (Cell::new(false), Cell::new(false));
    let folder = |folder| {
        keeps_data.set(keeps_data.get() || folder == Folder::Data);
        names_project.set(names_project.get() || folder == Folder::Project);
        folder_at(disk.machine, site, id, &root, folder)
    };
    let binder =
        Binder { inputs: &package.inputs, bindings, folder: &folder, is_anchored: to.may_adapt };
    let mut left_out = package.left_out.clone();
    let mut landed = 0;
    for part in &package.parts {
        let before = (to.out.resources.len(), to.out.notes.len(), to.out.objections.len());
        let filled = fill_placeholders(part, package, &Binder { is_anchored: false, ..binder })?;
        match or_skip(to.part(filled.as_ref().unwrap_or(part), &binder))? {
            Ok(()) => landed += 1,
            Err(reason) if package.parts.len() == 1 && left_out.is_empty() => {
                return Err(reason.into());
            }
            Err(reason) => {
                to.out.resources.truncate(before.0);
                to.out.notes.truncate(before.1);
                to.out.objections.truncate(before.2);
                left_out.push(format!("{} {}: {reason}", part.payload.noun(), part.name));
            }
        }
    }
    if landed == 0 {
        let reasons = left_out.iter().map(|reason| format!("; {reason}")).collect::<String>();
        return skip(format!("it holds nothing that {} can take{reasons}", to.assistant.title()));
    }
    for reason in left_out {
        to.remark(format!("left out: {reason}"));
    }
    package.cautions.iter().for_each(|caution| to.caution(caution));
    if keeps_data.get() {
        // The folder must exist, yet what the server writes there is not rigger's to remove.
        to.text_file(data_folder(disk.machine, id).join(".keep"), "");
    }
    to.has_adapted |= names_project.get();
    Ok(())
}

/// A project's files get the home as a variable, which a shell and a model both understand.
fn fill_placeholders(part: &Part, package: &Package, binder: &Binder<'_>) -> Result<Option<Part>> {
    if package.placeholders.is_empty() {
        return Ok(None);
    }
    let payload = part.payload.with_markdown(|text| {
        let mut filled = text.to_owned();
        for (placeholder, template) in &package.placeholders {
            filled = filled.replace(placeholder, &binder.text(template)?.to_string());
        }
        Ok(Some(filled))
    })?;
    Ok(payload.map(|payload| Part { name: part.name.clone(), payload }))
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
    folder: Folder,
) -> Bound {
    let path = match folder {
        Folder::Project => return Bound::from_iter([Segment::Variable(Variable::project())]),
        Folder::Home => machine.home.clone(),
        Folder::Root => root.to_owned(),
        Folder::Data => data_folder(machine, id),
    };
    match (site, path.strip_prefix(&machine.home)) {
        (Site::Project(_), Ok(below)) => {
            let home =
                Variable { name: platform::HOME_VARIABLE.to_owned(), input: None, fallback: None };
            let below = format!("/{}", slashed(below)).trim_end_matches('/').to_owned();
            [Segment::Variable(home), Segment::Text(below)].into_iter().collect()
        }
        _ => Bound::text(path.to_string_lossy()),
    }
}

impl<'a> Mapper<'a> {
    pub fn new(
        disk: &'a Disk<'a>,
        site: &'a Site,
        id: &'a QualifiedId,
        assistant: AssistantId,
    ) -> Self {
        Self {
            disk,
            machine: disk.machine,
            site,
            id,
            assistant: super::get(assistant),
            assistant_id: assistant,
            out: Mapped::default(),
            earlier_launches: 0,
            has_skill_namesake: false,
            may_adapt: true,
            has_adapted: false,
        }
    }

    fn part(&mut self, part: &Part, binder: &Binder<'_>) -> Result<()> {
        let (assistant, name) = (self.assistant, part.name.as_str());
        self.earlier_launches = self.out.launches.len();
        markdown::check_header_size(part)?;
        match &part.payload {
            Payload::Server(server) => servers::map(self, name, server, binder),
            Payload::Skill(files) => assistant.skill(self, name, files),
            Payload::Agent(markdown) => assistant.agent(self, name, markdown),
            Payload::Command(markdown) => assistant.command(self, name, markdown),
            Payload::Context(context) => assistant.context(self, context),
            Payload::Guardrail(files) => assistant.guardrail(self, files),
            Payload::Hook(hook) => assistant.hook(self, hook),
            Payload::SharedHook { claude, native } => self.shared_hook(claude, native.as_ref()),
            Payload::Lib(files) => assistant.lib(self, name, files),
            Payload::Module { extension, code } => {
                assistant.module(self, &format!("{name}.{extension}"), code)
            }
            Payload::ClaudePlugin(plugin) => assistant.claude_plugin(self, name, plugin),
        }
    }

    /// Where the client runs Claude Code's hook, it owns that too: a native one would run as well.
    fn shared_hook(&mut self, claude: &Hook, native: Option<&Hook>) -> Result<()> {
        let (assistant, event) = (self.assistant, claude.spec.event.as_deref().unwrap_or_default());
        match (assistant.runs_claude_hooks(self, event), native) {
            (Some(steps), _) => {
                self.remark(format!("{} runs the hook written for Claude Code", assistant.title()));
                steps.iter().for_each(|step| self.next_step(*step));
                super::get(AssistantId::Claude).hook(self, claude)
            }
            (None, Some(native)) => assistant.hook(self, native),
            (None, None) => skip(format!(
                "the catalog has no hook for {}, which would not run Claude Code's here",
                assistant.title()
            )),
        }
    }

    /// Puts shipped files in the store, under their hash, so that two projects can hold two versions.
    fn store(&mut self, files: &Files) -> Result<PathBuf> {
        // Executable bits are left out of the name: it must be the same on every platform. Line
        // ends count only in an archive, where no checkout converts them.
        let line = |(name, blob): (&String, &Blob)| {
            let size = if blob.is_archived() { format!(" {}", blob.size()) } else { String::new() };
            Ok(format!("{} {name}{size}", Digest::of_blob(blob)?))
        };
        let listing = files.iter().map(line).collect::<Result<Vec<_>>>()?;
        let name = format!("{}-{}", self.id.name(), Digest::of(text::join(listing, "\n")).short());
        let root = self.machine.own_dir().join("store").join(name);
        self.tree(root.clone(), files.clone());
        Ok(root)
    }

    /// The assistant's user folder, or `in_project` below the project's root.
    pub fn dir(&self, in_project: &str) -> PathBuf {
        self.site
            .project()
            .map_or_else(|| self.assistant.user_dir(self.machine), |root| root.join(in_project))
    }

    pub fn own_dir(&self) -> PathBuf {
        self.machine.own_dir_at(self.site)
    }

    /// Whether `path` exists; a link that leads out of the project is refused.
    pub fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.disk.exists(path) && self.disk.confine(path, self.site).map(|_| true)?)
    }

    pub fn read(&self, document: &Document) -> Result<std::sync::Arc<Value>> {
        self.disk.confine(&document.file, self.site)?;
        self.disk.value(document)
    }

    pub fn add(&mut self, resource: Resource) {
        self.out.resources.push(resource);
    }

    pub fn file(&mut self, path: PathBuf, blob: Blob) {
        self.add(Resource::new(Address::Path(path), Content::File(blob)));
    }

    pub fn text_file(&mut self, path: PathBuf, text: &str) {
        self.file(path, Blob::from_text(text));
    }

    pub fn tree(&mut self, path: PathBuf, files: Files) {
        self.add(Resource::new(Address::Path(path), Content::Tree(files)));
    }

    /// A key or a list member in a document.
    pub fn value(&mut self, address: Address, value: impl Into<Value>) {
        self.add(Resource::new(address, Content::Value(value.into())));
    }

    pub fn block(&mut self, file: PathBuf, id: &str, body: &str) -> Result<()> {
        blocks::check_body(body)
            .map_err(|error| Failure::environment(format!("its text is invalid at {error}")))?;
        self.value(Address::Block { file, id: id.to_owned() }, blocks::normalise(body));
        Ok(())
    }

    /// Makes `#libs/<name>/…` resolve for every script below `base`.
    pub fn lib_in(&mut self, base: PathBuf, name: &str, files: &Files) {
        self.tree(base.join("libs").join(name), files.clone());
        self.value(
            Document::new(base.join("package.json"), Format::Json).key(&["imports", "#libs/*"]),
            "./libs/*",
        );
    }

    /// Asked before changing what a client would refuse or misread; see [`Mapped::unadapted`].
    pub fn adapts(&mut self) -> bool {
        self.has_adapted = true;
        self.may_adapt
    }

    /// Refuses to install the entry, and leaves what it maps to alone. What the environment or a
    /// personal file says goes here, so that every teammate gets the same project files.
    pub fn object(&mut self, failure: Failure) {
        self.out.objections.push(failure);
    }

    fn note(&mut self, kind: NoteKind, text: String) {
        let note = Note { kind, text };
        if kind == NoteKind::Effect || !self.out.notes.contains(&note) {
            self.out.notes.push(note);
        }
    }

    pub fn effect(&mut self, text: impl Into<String>) {
        self.note(NoteKind::Effect, text.into());
    }

    pub fn remark(&mut self, text: impl Into<String>) {
        self.note(NoteKind::Remark, text.into());
    }

    pub fn caution(&mut self, text: impl Into<String>) {
        self.note(NoteKind::Caution, text.into());
    }

    pub fn next_step(&mut self, text: impl Into<String>) {
        self.note(NoteKind::NextStep, text.into());
    }

    /// A next step that only a project install has, such as trusting the folder.
    pub fn next_step_in_project(&mut self, text: &str) {
        if self.site.project().is_some() {
            self.next_step(text);
        }
    }
}
