//! `rigger-policy.toml`: what may be installed, from where, and what must be.

mod file;
mod needs;
mod pattern;

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::file::json_schema;
use self::file::{Policy, Unmanaged};
use self::needs::PolicyNeeds;
pub use self::needs::effects_of;
use self::pattern::{Need, PolicyPattern};
use crate::model::effect::Effect;
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, words};
use crate::model::text;
use crate::security::credentials;
use crate::sys::machine::Machine;
use crate::sys::platform;

const FILE: &str = "rigger-policy.toml";

words! {
    Rule, "rule" {
        Sources = "sources.allow",
        Servers = "servers.allow",
        Pinned = "servers.pinned",
        Require = "require",
        Unmanaged = "unmanaged",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Violation {
    /// The policy.
    pub file: PathBuf,
    pub rule: Rule,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} in {})", self.message, self.rule, self.file.display())
    }
}

impl Violation {
    pub fn new(file: &Path, rule: Rule, message: &str) -> Self {
        Self { file: file.to_owned(), rule, message: credentials::mask(message).into_owned() }
    }

    /// The same, said of an entry.
    #[must_use]
    pub fn of(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

/// Fails if there is any violation.
pub fn refuse(violations: impl IntoIterator<Item = Violation>) -> Result<(), Failure> {
    let all = Vec::from_iter(std::collections::BTreeSet::from_iter(violations));
    let failure = match &all[..] {
        [] => return Ok(()),
        [one] => Failure::forbidden(format!("refused by policy: {one}")),
        _ => {
            let count = text::count(all.len(), "violation");
            Failure::forbidden(format!("refused by policy: {count}"))
                .details(all.iter().map(Violation::to_string))
        }
    };
    Err(failure.hint(match all.iter().any(|it| it.rule == Rule::Pinned) {
        true => "name an exact version, or install it with --pin; no flag overrides a policy",
        false => "no flag overrides a policy; ask whoever keeps that file",
    }))
}

/// An entry that a policy asks for.
pub struct Requirement<'a> {
    pub id: &'a QualifiedId,
    pub file: &'a Path,
    /// Whether the project itself must have it, since the policy is the project's.
    pub is_projects: bool,
}

/// Every policy that applies. Each must allow a thing, so one can only tighten the others.
#[derive(Default)]
pub struct Policies {
    read: Vec<Policy>,
    unreadable: Option<Failure>,
    /// Every place that was looked at.
    pub paths: Vec<PathBuf>,
}

impl Policies {
    /// One that cannot be read fails later, so that only the commands that it governs stop.
    pub fn load(machine: &Machine, root: &Path) -> Self {
        let mut policies = Self::default();
        // Anyone can set RIGGER_HOME, so a sandbox adds a system folder and hides none.
        let sandboxed = machine.sandboxed.then(|| machine.home.join("etc").join("agent-rigger"));
        for dir in [platform::system_dir()].into_iter().chain(sandboxed).chain([machine.own_dir()])
        {
            policies.read_file(machine, dir.join(FILE), false);
        }
        // A folder of a repository does not escape its policy by having a manifest of its own.
        let top = root.ancestors().position(|dir| dir.join(".git").exists());
        for dir in root.ancestors().take(top.unwrap_or(0) + 1) {
            policies.read_file(machine, dir.join(FILE), true);
        }
        policies
    }

    /// Adds a policy that the command line names.
    pub fn add(&mut self, machine: &Machine, file: &Path) -> Result<(), Failure> {
        let file = machine.absolute(file);
        let missing = || Failure::request(format!("there is no policy at {}", file.display()));
        self.read.push(Policy::read(machine, &file, false)?.ok_or_else(missing)?);
        Ok(())
    }

    fn read_file(&mut self, machine: &Machine, file: PathBuf, is_projects: bool) {
        if !self.paths.contains(&file) {
            match Policy::read(machine, &file, is_projects) {
                Ok(policy) => self.read.extend(policy),
                Err(failure) => _ = self.unreadable.get_or_insert(failure),
            }
            self.paths.push(file);
        }
    }

    /// Whether there is any policy. Nothing may be judged without asking this first.
    pub fn are_in_force(&self) -> Result<bool, Failure> {
        self.unreadable.clone().map_or(Ok(!self.read.is_empty()), Err)
    }

    /// Fails unless rigger may ask `address`.
    pub fn admit(&self, address: &str) -> Result<(), Failure> {
        self.are_in_force()?;
        refuse(self.of_source(address))
    }

    /// `address` is a URL, an scp-style address or an absolute path.
    pub fn of_source(&self, address: &str) -> Vec<Violation> {
        let need = Need::source(address);
        let forbidding = self.read.iter().filter(|it| !allows(it.sources.as_deref(), &need));
        let message = format!("the source {address} is not allowed");
        forbidding.map(|it| Violation::new(&it.file, Rule::Sources, &message)).collect()
    }

    /// Judges the servers among the effects of an entry. `origin` is the address of its source.
    pub fn of_effects<'e>(
        &self,
        effects: impl IntoIterator<Item = &'e Effect>,
        origin: Option<&str>,
    ) -> Vec<Violation> {
        let (mut found, origin) = (Vec::new(), origin.map(Need::origin));
        for effect in effects {
            match effect {
                Effect::Downloads(what) => found.extend(self.of_source(what)),
                Effect::RunsBundle(url) if url.contains("://") => found.extend(self.of_source(url)),
                _ => {}
            }
            let Some(needs) = PolicyNeeds::of(effect) else { continue };
            for Policy { file, servers, is_pinned, .. } in &self.read {
                let is_allowed = |need: &Need| allows(servers.as_deref(), need);
                if servers.is_some()
                    && !origin.as_ref().is_some_and(is_allowed)
                    && let Some(why) = needs.unmet(is_allowed)
                {
                    found.push(Violation::new(file, Rule::Servers, &why));
                }
                let unpinned = needs.unpinned.iter().filter(|_| *is_pinned);
                found.extend(unpinned.map(|why| Violation::new(file, Rule::Pinned, why)));
            }
        }
        found
    }

    pub fn has_rules_for_servers(&self) -> bool {
        self.read.iter().any(|policy| policy.servers.is_some() || policy.is_pinned)
    }

    /// Whether a version of `package` may be looked up, which contacts its index.
    pub fn allow_lookup(&self, package: &crate::mcp::packages::PackageRef, origin: &str) -> bool {
        let (needs, origin) = (needs::of_package(package), Need::origin(origin));
        let is_allowed = |Policy { servers, .. }: &Policy| {
            let any = servers.iter().flatten().any(|it| it.may_start(package.launcher));
            any || allows(servers.as_deref(), &origin)
                || needs.iter().all(|(need, _)| allows(servers.as_deref(), need))
        };
        self.unreadable.is_none() && self.read.iter().all(is_allowed)
    }

    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        self.read.iter().flat_map(|Policy { file, require, is_projects, .. }| {
            require.iter().map(|id| Requirement { id, file, is_projects: *is_projects })
        })
    }

    /// The files that deny what no lock explains.
    pub fn denying_unmanaged(&self) -> impl Iterator<Item = &Path> {
        self.read.iter().filter(|it| it.unmanaged == Unmanaged::Deny).map(|it| it.file.as_path())
    }
}

/// Without a list, everything is allowed.
fn allows(patterns: Option<&[PolicyPattern]>, need: &Need) -> bool {
    patterns.is_none_or(|patterns| patterns.iter().any(|pattern| pattern.covers(need)))
}

#[cfg(test)]
mod tests;
