//! What a mapping writes to: the resources that an entry wants, and notes for the plan.

use std::ops::Deref;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::product::ClientSite;
use crate::catalog::package::ContextText;
use crate::formats::blocks;
use crate::mcp::tools::Limit;
use crate::model::effect::{Effect, Note};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::{Address, Content, Resource};
use crate::sys::blob::{Blob, Files};

#[derive(Debug, Default)]
pub struct Mapped {
    pub resources: Vec<Resource>,
    pub notes: Vec<Note>,
    /// The command lines that the launcher may hand secrets to.
    pub launches: Vec<ConfirmedLaunch>,
    /// Why it must not be installed here and now. The resources do not depend on these.
    pub objections: Vec<Failure>,
    /// The resources without what [`Output::adapts`], if that makes a difference.
    /// The first release wrote those, and a clone that holds them has not been edited.
    pub unadapted: Vec<Resource>,
}

/// A launcher call that the user has confirmed. `rigger exec` fetches secrets for no other, so an
/// edited config cannot send them to another program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfirmedLaunch {
    /// The `NAME=template` pairs.
    pub assignments: Vec<String>,
    /// The server's command line, empty for a header helper; `None` is a word that the assistant
    /// fills in from a variable.
    pub words: Vec<Option<String>>,
}

impl ConfirmedLaunch {
    pub fn allows(&self, assignments: &[String], words: &[String]) -> bool {
        self.assignments == assignments
            && self.words.len() == words.len()
            && self
                .words
                .iter()
                .zip(words)
                .all(|(known, word)| known.as_ref().is_none_or(|known| known == word))
    }
}

/// What the user must still do after an install. `{name}` stands for the name of what was installed.
pub enum Reminder {
    Always(&'static str),
    InProject(&'static str),
}

impl Reminder {
    pub const EXPORT: Self = Self::Always("export {name} before you start the assistant");
}

pub struct Output<'a> {
    pub at: ClientSite<'a>,
    pub id: &'a QualifiedId,
    pub assistant: AssistantId,
    pub mapped: Mapped,
    /// On the tools of the entry's servers, beside what each says itself.
    pub limit: &'a Limit,
    /// How many of the launches belong to parts before the one in hand.
    pub earlier_launches: usize,
    /// Whether the part in hand is a skill or a command, and the source has both of that name.
    pub has_namesake: bool,
    pub may_adapt: bool,
    pub has_adapted: bool,
}

impl<'a> Deref for Output<'a> {
    type Target = ClientSite<'a>;

    fn deref(&self) -> &ClientSite<'a> {
        &self.at
    }
}

impl Output<'_> {
    /// A path in the client's folder, with `{catalog}` and `{name}` filled in.
    pub fn path_for(&self, pattern: &str, name: &str) -> PathBuf {
        self.path(&pattern.replace("{catalog}", &self.id.catalog).replace("{name}", name))
    }

    /// The launcher calls of the server in hand.
    pub fn launches(&self) -> &[ConfirmedLaunch] {
        &self.mapped.launches[self.earlier_launches..]
    }

    pub fn add(&mut self, resource: Resource) {
        self.mapped.resources.push(resource);
    }

    pub fn file(&mut self, path: PathBuf, blob: Blob) {
        self.add(Resource::new(Address::Path(path), Content::File(blob)));
    }

    pub fn text_file(&mut self, path: PathBuf, text: &str) -> Result<()> {
        self.file(path, Blob::from_text(text));
        Ok(())
    }

    pub fn tree(&mut self, path: PathBuf, files: Files) {
        self.add(Resource::new(Address::Path(path), Content::Tree(files.into())));
    }

    /// A key or a list member in a document.
    pub fn value(&mut self, address: Address, value: impl Into<Value>) {
        self.add(Resource::new(address, Content::Value(value.into())));
    }

    pub fn block(&mut self, file: PathBuf, id: &str, body: &str) -> Result<()> {
        blocks::check_body(body)
            .map_err(|error| Failure::environment(format!("the context is invalid at {error}")))?;
        self.value(Address::Block { file, id: id.to_owned() }, blocks::normalise(body));
        Ok(())
    }

    pub fn entry_block(&mut self, file: PathBuf, context: &ContextText) -> Result<()> {
        let entry = context.id.as_ref().unwrap_or(&self.id.entry);
        self.block(file, &QualifiedId::new(&self.id.catalog, entry).to_string(), &context.text)
    }

    /// Asked before changing what a client would refuse or misread; see [`Mapped::unadapted`].
    pub fn adapts(&mut self) -> bool {
        self.has_adapted = true;
        self.may_adapt
    }

    /// Refuses to install the entry, and leaves what it maps to alone. What the environment or a
    /// personal file says goes here, so that every teammate gets the same project files.
    pub fn object(&mut self, failure: Failure) {
        self.mapped.objections.push(failure);
    }

    pub fn note(&mut self, note: Note) {
        if !self.mapped.notes.contains(&note) {
            self.mapped.notes.push(note);
        }
    }

    pub fn effect(&mut self, effect: Effect) {
        self.mapped.notes.push(Note::Effect(effect));
    }

    pub fn remark(&mut self, text: impl Into<String>) {
        self.note(Note::Remark(text.into()));
    }

    pub fn caution(&mut self, text: impl Into<String>) {
        self.note(Note::Caution(text.into()));
    }

    pub fn next_step(&mut self, text: impl Into<String>) {
        self.note(Note::NextStep(text.into()));
    }

    pub fn steps(&mut self, steps: &[Reminder], name: &str) {
        for step in steps {
            match (step, self.site) {
                (Reminder::InProject(_), Site::User) => {}
                (Reminder::Always(text) | Reminder::InProject(text), _) => {
                    self.note(Note::NamedStep { template: text, name: name.to_owned() });
                }
            }
        }
    }
}
