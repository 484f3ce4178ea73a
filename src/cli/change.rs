//! The commands that change what is installed.

use anyhow::Result;
use clap::Args;

use super::flags::{Inputs, Writing};
use super::output::{self, Tone};
use super::plan_view::{self, Detail};
use super::{Outcome, result_view};
use crate::engine::session::{Options, Session};
use crate::engine::transaction::{self, Report};
use crate::model::names::Scope;
use crate::ops;
use crate::ops::install::Install;
use crate::ops::sync::Differences;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger install team/mcp:github --secret-env GITHUB_TOKEN=MY_PAT
  rigger install ./catalog --assistant claude,opencode --yes
  rigger install owner/repo#v2 skill:review --scope project")]
pub struct InstallArgs {
    /// Entry ids, and paths or URLs of sources; with none, a picker opens
    #[arg(value_name = "ID|SOURCE")]
    pub arguments: Vec<String>,
    /// Read a local repository's files as they are, not its last commit
    #[arg(long)]
    pub worktree: bool,
    /// Afterwards, test the servers as `rigger mcp test` does
    #[arg(long)]
    pub test: bool,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger update
  rigger update team/skill:review --dry-run --diff")]
pub struct UpdateArgs {
    /// Installed ids, or <catalog>/*; with none, everything in the scope
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger remove team/mcp:github
  rigger remove 'team/*' --assistant opencode --yes")]
pub struct RemoveArgs {
    /// Installed ids, or <catalog>/*
    #[arg(value_name = "ID", required_unless_present = "all")]
    pub ids: Vec<String>,
    /// Everything in the scope
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(mut_arg("scope", |arg| arg.hide(true)), mut_arg("assistant", |arg| arg.hide(true).conflicts_with("check")), after_help = "\
Examples:
  rigger sync
  rigger sync --check    # in CI: exit 3 on any difference")]
pub struct SyncArgs {
    /// Write nothing, and exit 3 if the project differs from its lock
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    writing: Writing,
}

#[derive(Debug, Args)]
#[command(mut_arg("scope", |arg| arg.hide(true)), mut_arg("assistant", |arg| arg.hide(true)), mut_arg("project", |arg| arg.hide(true)), after_help = "\
Example:
  rigger undo    # again to go further back")]
pub struct UndoArgs {
    #[command(flatten)]
    writing: Writing,
}

fn transact(
    writing: &Writing,
    options: Options,
    operation: impl FnOnce(&Session<'_>) -> Result<Report>,
) -> Result<Outcome> {
    let terminal = writing.terminal();
    let report = operation(&Session::new(options, &terminal)?)?;
    result_view::show(&terminal, &report)
}

pub fn install(args: &InstallArgs) -> Result<Outcome> {
    let request = Install {
        arguments: args.arguments.clone(),
        answers: args.inputs.answers()?,
        worktree: args.worktree,
    };
    let terminal = args.writing.terminal();
    let session = Session::new(args.writing.options(), &terminal)?;
    let report =
        ops::install::install(&session, &request)?.ok_or(crate::engine::dialog::Declined)?;
    if args.test {
        return super::server_test::after_install(&terminal, &session, &report);
    }
    result_view::show(&terminal, &report)
}

pub fn update(args: &UpdateArgs) -> Result<Outcome> {
    let answers = args.inputs.answers()?;
    transact(&args.writing, args.writing.options(), |session| {
        ops::update::update(session, &args.ids, &answers)
    })
}

pub fn remove(args: &RemoveArgs) -> Result<Outcome> {
    transact(&args.writing, args.writing.options(), |session| {
        ops::remove::remove(session, &args.ids)
    })
}

pub fn undo(args: &UndoArgs) -> Result<Outcome> {
    transact(&args.writing, args.writing.options(), ops::undo::undo)
}

pub fn sync(args: &SyncArgs) -> Result<Outcome> {
    if args.writing.place.scope == Some(Scope::User) || !args.writing.place.assistant.is_empty() {
        return Err(crate::model::error::Failure::request(
            "sync follows the project's lock, for every assistant in it",
        )
        .hint("leave out --scope and --assistant")
        .into());
    }
    let options = Options { scope: Some(Scope::Project), ..args.writing.options() };
    if args.check {
        return sync_check(&args.writing, options);
    }
    let answers = args.inputs.answers()?;
    transact(&args.writing, options, |session| ops::sync::sync(session, &answers))
}

fn sync_check(writing: &Writing, options: Options) -> Result<Outcome> {
    let terminal = writing.terminal();
    let session = Session::new(Options { dry_run: true, ..options }, &terminal)?;
    let Differences { plan, lock_faults } = ops::sync::differences(&session)?;
    let detail = if writing.diff { Detail::Diff } else { Detail::Summary };
    let mut differing = plan_view::entries(&session.machine, &plan, detail);
    differing.retain(|entry| !entry.changes.is_empty());
    let conflicts: Vec<_> = plan
        .conflicts
        .iter()
        .map(|conflict| transaction::describe(&session.machine, &session.site, conflict))
        .chain(lock_faults.iter().cloned())
        .collect();
    let is_in_sync = differing.is_empty() && conflicts.is_empty();
    if writing.json {
        output::json(
            &serde_json::json!({ "inSync": is_in_sync, "entries": differing, "conflicts": conflicts }),
        )?;
    } else if is_in_sync {
        output::tagged(Tone::Good, "[ok]", "The project matches rigger.lock.");
    } else {
        for (entry, change) in differing
            .iter()
            .flat_map(|entry| entry.changes.iter().map(move |change| (entry, change)))
        {
            let (tag, what) = match change.operation {
                plan_view::Operation::Add => ("[miss ]", "is missing"),
                plan_view::Operation::Remove => ("[drift]", "is not in the lock"),
                _ if change.lost_keys.is_empty() => ("[drift]", "differs"),
                _ => ("[drift]", &*format!("has added keys: {}", change.lost_keys.join(", "))),
            };
            let part = change.part.as_ref().map(|part| format!("{part} in ")).unwrap_or_default();
            output::tagged(
                Tone::Bad,
                tag,
                format!("{} ({}): {part}{} {what}", entry.id, entry.assistant, change.file),
            );
            plan_view::print_diff(&change.diff, usize::MAX);
        }
        conflicts.iter().for_each(|conflict| output::tagged(Tone::Bad, "[drift]", conflict));
        if conflicts.is_empty() {
            let fix = match plan.work.changes.iter().any(|change| change.overwrites) {
                true => "`rigger sync --overwrite` fixes it, and keeps a backup",
                false => "`rigger sync` fixes it",
            };
            output::line(format!("The project differs from rigger.lock; {fix}."));
        }
    }
    Ok(if is_in_sync { Outcome::Done } else { Outcome::Findings })
}
