//! The commands that change what is installed.

use anyhow::Result;
use clap::Args;

use super::flags::{InputFlags, Writing};
use super::spellings::Spellings;
use super::{Outcome, result_view};
use crate::catalog::snippet::Snippet;
use crate::engine::dialog::Declined;
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::ops;
use crate::ops::install::InstallRequest;

#[derive(Debug, Default, Args)]
#[command(after_help = "\
Examples:
  rigger install team/mcp:github --secret-env GITHUB_TOKEN=MY_PAT
  rigger install ./catalog --assistant claude,opencode --yes
  rigger install owner/repo#v2 skill:review --scope project")]
pub struct InstallArgs {
    /// Entry ids, sources, names in the MCP Registry, an install link, or - for a snippet on stdin; with none, a picker opens
    #[arg(value_name = "ID|SOURCE")]
    pub arguments: Vec<String>,
    /// Leave these out of a pack, a pattern or a whole source
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub except: Vec<String>,
    /// Install one skill, agent, command or server under this name
    #[arg(long = "as", value_name = "NAME")]
    pub alias: Option<String>,
    /// Read a local repository's files as they are, not its last commit
    #[arg(long)]
    pub worktree: bool,
    /// How a published server runs: remote, npm, pypi, mcpb, oci or nuget
    #[arg(long, value_name = "WAY")]
    pub via: Option<String>,
    /// Afterwards, test the servers as `rigger mcp test` does
    #[arg(long)]
    pub test: bool,
    #[command(flatten)]
    pub spellings: Spellings,
    #[command(flatten)]
    pub inputs: InputFlags,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger update
  rigger update team/skill:review --dry-run --diff")]
pub struct UpdateArgs {
    /// Installed ids, packs, or patterns such as <catalog>/*; with none, everything in the scope
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub inputs: InputFlags,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger remove team/mcp:github
  rigger remove 'team/*' --assistant opencode --yes")]
pub struct RemoveArgs {
    /// Installed ids, packs, or patterns such as <catalog>/*
    #[arg(value_name = "ID", required_unless_present = "all")]
    pub ids: Vec<String>,
    /// Everything in the scope
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    #[command(flatten)]
    pub writing: Writing,
}

#[derive(Debug, Args)]
#[command(mut_arg("assistant", |arg| arg.hide(true)), after_help = "\
Examples:
  rigger disable team/mcp:browser
  rigger enable 'team/mcp:*'")]
pub struct SwitchArgs {
    /// Installed ids, packs, or patterns such as <catalog>/*
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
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

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger adopt github
  rigger adopt github --secret-cmd GITHUB_TOKEN='gh auth token'")]
pub struct AdoptArgs {
    /// Its name in the assistant's config, as `rigger mcp ls --all` shows it
    name: String,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    writing: Writing,
}

pub fn adopt(AdoptArgs { name, inputs, writing }: &AdoptArgs) -> Result<Outcome> {
    let report = ops::adopt::adopt(&mut writing.session()?, name, &inputs.answers()?)?;
    result_view::show(&report, writing.json)
}

pub fn install(args: &InstallArgs) -> Result<Outcome> {
    install_with(args, |session| super::server_line::named_by(session, &args.arguments))
}

/// `snippet` gives the servers that the arguments describe, if they are no ids or sources.
pub fn install_with(
    args: &InstallArgs,
    snippet: impl FnOnce(&Session<'_>) -> Result<Option<Snippet>>,
) -> Result<Outcome> {
    let (mut arguments, mut writing) = (args.arguments.clone(), args.writing.clone());
    args.spellings.apply(&mut arguments, &mut writing.place)?;
    let request = InstallRequest {
        arguments,
        except: args.except.clone(),
        alias: args.alias.clone(),
        pins_packages: args.spellings.pins_packages(),
        answers: args.inputs.answers()?.with_way(args.via.as_deref()),
        worktree: args.worktree,
    };
    let mut session = writing.session()?;
    let report = match snippet(&session)? {
        Some(snippet) => {
            let is_free = writing.place.scope.is_none() && writing.place.project.is_none();
            if let Some(scope) = snippet.scope.filter(|_| is_free) {
                session.site = Site::new(scope, &session.root);
            }
            ops::install::add_servers(&session, snippet, &request)?
        }
        None => ops::install::install(&session, &request)?.ok_or(Declined)?,
    };
    if args.test {
        return super::server_test::after_install(&session, &report, args.writing.json);
    }
    result_view::show(&report, args.writing.json)
}

pub fn update(args: &UpdateArgs) -> Result<Outcome> {
    let answers = args.inputs.answers()?;
    let report = ops::update::update(&args.writing.session()?, &args.ids, &answers)?;
    result_view::show(&report, args.writing.json)
}

pub fn remove(args: &RemoveArgs) -> Result<Outcome> {
    result_view::show(&ops::remove::remove(&args.writing.session()?, &args.ids)?, args.writing.json)
}

pub fn undo(args: &UndoArgs) -> Result<Outcome> {
    result_view::show(&ops::undo::undo(&args.writing.session()?)?, args.writing.json)
}

pub fn switch(SwitchArgs { ids, writing }: &SwitchArgs, is_on: bool) -> Result<Outcome> {
    if !writing.place.assistant.is_empty() {
        let failure = Failure::request("an entry is on or off for all of its assistants");
        return Err(failure
            .hint("`rigger remove <id> --assistant <name>` takes it from one")
            .into());
    }
    result_view::show(&ops::switch::switch(&writing.session()?, ids, is_on)?, writing.json)
}
