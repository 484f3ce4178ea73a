//! Looks for the programs that entries need. A check is code from a catalog, so it needs consent.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::apply::lock::RunLock;
use crate::catalog::entry::{EntryBody, Tool};
use crate::catalog::schema::Level;
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::resolve::select::FoundEntry;
use crate::store::consent::Consent;
use crate::sys::machine::Machine;
use crate::sys::{parallel, platform, process};

const TIMEOUT: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 8;

#[derive(Debug, Clone, Serialize)]
pub struct ToolCheck {
    pub id: QualifiedId,
    pub command: String,
    #[serde(rename = "consented")]
    pub has_consent: bool,
    #[serde(skip)]
    tool: Tool,
    #[serde(skip)]
    commit: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct MissingTool {
    pub id: QualifiedId,
    pub required: bool,
    /// The commands that install it, those of package managers on this machine first.
    pub install: Vec<String>,
}

pub fn checks<'a>(
    machine: &Machine,
    tools: impl IntoIterator<Item = &'a FoundEntry>,
) -> Vec<ToolCheck> {
    let consent = std::cell::LazyCell::new(|| Consent::load(machine));
    let check = |found: &FoundEntry| {
        let EntryBody::Tool(tool) = &found.entry().body else { return None };
        let (id, command) = (found.id(), tool.check.clone()?);
        let commit = found.catalog.snapshot.revision.commit.clone();
        Some(ToolCheck {
            has_consent: consent.covers(&id, &command),
            id,
            command,
            tool: tool.clone(),
            commit,
        })
    };
    tools.into_iter().filter_map(check).collect()
}

/// Runs the checks that have consent. With `granting`, the user has just agreed to all of them.
pub fn run(
    machine: &Machine,
    checks: &[ToolCheck],
    granting: Option<RunLock>,
) -> Result<Vec<MissingTool>> {
    let is_granted = granting.is_some();
    if is_granted && checks.iter().any(|check| !check.has_consent) {
        let mut consent = Consent::load(machine);
        checks
            .iter()
            .for_each(|check| consent.grant(&check.id, &check.command, check.commit.clone()));
        consent.save(machine)?;
    }
    drop(granting);
    let allowed = Vec::from_iter(checks.iter().filter(|check| check.has_consent || is_granted));
    let fails =
        |check: &&ToolCheck| (!succeeds(machine, &check.command)).then(|| missing(machine, check));
    Ok(parallel::on_threads(&allowed, AT_ONCE, fails).into_iter().flatten().collect())
}

fn succeeds(machine: &Machine, script: &str) -> bool {
    let mut command = platform::shell(script);
    command.current_dir(&machine.home).stdout(Stdio::null()).stderr(Stdio::null());
    process::run(&mut command, TIMEOUT).is_ok_and(|status| status.success())
}

fn missing(machine: &Machine, check: &ToolCheck) -> MissingTool {
    let hints = &check.tool.install;
    let mut managers = [
        ("brew", "install", if platform::IS_UNIX { &hints.brew } else { &None }),
        ("npm", "install -g", &hints.npm),
        ("pnpm", "add -g", &hints.pnpm),
        ("mise", "use -g", &hints.mise),
    ];
    managers.sort_by_key(|(manager, ..)| machine.program(manager).is_none());
    let command = |(manager, verb, package): (&str, &str, &Option<String>)| {
        Some(format!("{manager} {verb} {}", text::shell_word(package.as_ref()?)))
    };
    MissingTool {
        id: check.id.clone(),
        required: check.tool.level == Level::Required,
        install: managers.into_iter().filter_map(command).collect(),
    }
}

impl std::fmt::Display for MissingTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "the {} tool {} is missing",
            if self.required { "required" } else { "recommended" },
            self.id.name()
        )?;
        if self.install.is_empty() {
            Ok(())
        } else {
            write!(f, "; install it with: {}", self.install.join("  or  "))
        }
    }
}
