//! Maps each entry for every target and scope, as `install` would on an empty machine.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use crate::assistants;
use crate::assistants::mapper::Mapping;
use crate::catalog::Catalog;
use crate::catalog::entry::{Entry, EntryBody};
use crate::catalog::package::{Package, Payload};
use crate::mcp::input::{Binding, Bindings, Input, InputKind, ValueType};
use crate::mcp::server::Transport;
use crate::mcp::template::Piece;
use crate::model::diagnostic::Diagnostic;
use crate::model::error::{Failure, FailureKind, Skip};
use crate::model::names::{AssistantId, Scope, Site};
use crate::model::text;
use crate::resource::disk::Disk;
use crate::source::Sources;
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

/// The home and project lie below a file, where nothing can exist or be written.
pub fn empty_machine() -> Result<Machine> {
    let nowhere = dunce::canonicalize(std::env::current_exe()?)?;
    Ok(Machine::bare(nowhere.join("home"), nowhere.join("project")))
}

#[derive(PartialEq, Eq, Hash)]
enum RenderProblem {
    Files(String),
    Refused { reason: String, fix: Option<String> },
    Skipped(String),
}

#[derive(Default)]
struct Outcomes {
    /// One problem often hits many targets, and is reported once.
    problems: IndexMap<RenderProblem, Vec<(AssistantId, Scope)>>,
    lands: bool,
}

impl Outcomes {
    fn add(&mut self, problem: RenderProblem, assistant: AssistantId, scopes: &[Scope]) {
        let hit = scopes.iter().map(|scope| (assistant, *scope));
        self.problems.entry(problem).or_default().extend(hit);
    }
}

pub struct Renderer<'a> {
    pub catalog: &'a Catalog,
    disk: &'a Disk<'a>,
}

impl<'a> Renderer<'a> {
    pub fn new(catalog: &'a Catalog, disk: &'a Disk<'a>) -> Self {
        Self { catalog, disk }
    }

    /// Every file that was read for the entry, by its path in the source, and the problems. The
    /// path of each is the key of the entry that it concerns.
    pub fn check(&self, entry: &Entry) -> (Files, Vec<Diagnostic>) {
        let sources = Sources::new(self.disk.machine.cache_dir(), true, false);
        let assistants: Vec<_> = entry.assistants().collect();
        let is_shared = |assistant: &AssistantId| {
            matches!(entry.body, EntryBody::Part(_))
                || !self.catalog.has_own_form(entry, assistant.reads_as())
        };
        let (mut outcomes, mut read) = (Outcomes::default(), Files::new());
        for group in assistants.chunk_by(|a, b| is_shared(a) && is_shared(b)) {
            match self.catalog.package(entry, assistants::recipient(group[0]), &sources) {
                Ok(mut package) => {
                    self.map(entry, group, &package, &mut outcomes);
                    read.append(&mut package.read);
                }
                Err(error) => group.iter().for_each(|assistant| {
                    let problem = match error.downcast_ref::<Skip>() {
                        Some(Skip(reason)) => RenderProblem::Skipped(reason.clone()),
                        None => RenderProblem::Files(format!("{error:#}")),
                    };
                    outcomes.add(problem, *assistant, &entry.scopes);
                }),
            }
        }
        // Another repository cannot be read without the network.
        let is_elsewhere = sources.has_asked_remote();
        (read, if is_elsewhere { Vec::new() } else { report(entry, outcomes) })
    }

    fn map(&self, entry: &Entry, group: &[AssistantId], package: &Package, to: &mut Outcomes) {
        let (id, bindings) = (self.catalog.qualify(entry), placeholders(package));
        for scope in &entry.scopes {
            let site = Site::new(*scope, &self.disk.machine.cwd);
            let (disk, site, id, bindings) = (self.disk, &site, &id, &bindings);
            for &assistant in group {
                let mapped = Mapping { disk, site, id, assistant, package, bindings }.map();
                let errors = match mapped {
                    Ok(mapped) => mapped.objections.into_iter().map(Into::into).collect(),
                    Err(error) => vec![error],
                };
                let problems: IndexSet<_> = errors.iter().filter_map(problem).collect();
                to.lands |= problems.is_empty();
                problems.into_iter().for_each(|problem| to.add(problem, assistant, &[*scope]));
            }
        }
    }
}

/// `None` where the person who installs could answer differently, which is no fault of the catalog.
fn problem(error: &anyhow::Error) -> Option<RenderProblem> {
    if let Some(Skip(reason)) = error.downcast_ref() {
        return Some(RenderProblem::Skipped(reason.clone()));
    }
    let Failure { kind, message, hint, .. } = Failure::describe(error);
    (kind != FailureKind::Request).then_some(RenderProblem::Refused { reason: message, fix: hint })
}

fn placeholders(package: &Package) -> Bindings {
    let answer = |input: &Input| {
        let InputKind::Setting(setting) = &input.kind else {
            return Some(Binding::Variable(input.name.clone()));
        };
        let value = match setting.value_type {
            _ if setting.default.as_ref().is_some_and(|values| !values.is_empty()) => return None,
            _ if !input.required => return None,
            _ if starts_a_url(package, &input.name) => "https://host.example".to_owned(),
            ValueType::Boolean => "true".to_owned(),
            ValueType::Number => setting.min.or(setting.max).unwrap_or(1.0).to_string(),
            // "1" passes for a word, a path, a host and a port.
            _ => setting.choices.first().cloned().unwrap_or_else(|| "1".to_owned()),
        };
        Some(Binding::Values(vec![value]))
    };
    package.inputs.iter().filter_map(|input| Some((input.name.clone(), answer(input)?))).collect()
}

fn starts_a_url(package: &Package, input: &str) -> bool {
    package.parts.iter().any(|part| {
        let Payload::Server(server) = &part.payload else { return false };
        let Transport::Remote { url, .. } = &server.transport else { return false };
        matches!(url.0.first(), Some(Piece::Input(first)) if first == input)
    })
}

fn report(entry: &Entry, outcomes: Outcomes) -> Vec<Diagnostic> {
    let error = |code, message: String| Diagnostic::error(code, "id", 0..0, message);
    let only_skips = outcomes.problems.keys().all(|it| matches!(it, RenderProblem::Skipped(_)));
    if let Some((RenderProblem::Skipped(reason), _)) = outcomes.problems.first()
        && only_skips
        && !outcomes.lands
    {
        let error = error("installs-nowhere", format!("every target skips this entry: {reason}"));
        return vec![error.fix("fix that, or name a target that can take it")];
    }
    let mut out = Vec::new();
    for (problem, mut hit) in outcomes.problems {
        out.push(match problem {
            RenderProblem::Files(reason) => {
                error("entry-files", reason).fix("add or fix the file, or remove the target")
            }
            RenderProblem::Refused { reason, fix } => {
                let message = format!("installing for {} fails: {reason}", whom(entry, &hit));
                Diagnostic { fix, ..error("install-fails", message) }
            }
            RenderProblem::Skipped(reason) => {
                hit.retain(|(assistant, _)| entry.names_target(*assistant));
                if hit.is_empty() {
                    continue;
                }
                let message =
                    format!("`{}` is skipped for {}: {reason}", entry.id, whom(entry, &hit));
                let warning = Diagnostic::warning("skipped-target", "targets", 0..0, message);
                warning.fix("fix that, narrow `targets` or `scopes`, or target `*`")
            }
        });
    }
    out
}

/// `claude, opencode`, with the scope if the entry's other scope is fine.
fn whom(entry: &Entry, hit: &[(AssistantId, Scope)]) -> String {
    let describe = |assistant: AssistantId| {
        let scopes: Vec<_> = hit.iter().filter(|(other, _)| *other == assistant).collect();
        match scopes[..] {
            [] => None,
            [(_, scope)] if entry.scopes.len() > 1 => Some(format!("{assistant} at {scope} scope")),
            _ => Some(assistant.to_string()),
        }
    };
    text::join(entry.assistants().filter_map(describe), ", ")
}
