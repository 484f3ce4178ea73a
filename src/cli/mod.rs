//! Arguments, prompts, rendering and exit codes.

mod assistants;
mod audit;
mod authoring;
mod bundle;
mod catalog;
mod change;
mod check;
mod clean;
mod config;
mod doctor;
mod exec;
mod flags;
mod guardrail_test;
mod hook;
mod info;
mod init;
mod inventory;
mod list;
mod manual;
mod output;
mod plan_view;
mod prompt;
mod resource;
mod result_view;
mod search;
mod server_line;
mod server_test;
mod spellings;
mod sync;
mod terminal;
mod tools;
mod usage;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use self::manual::whole_tree;
use self::output::Tone;
use crate::engine::dialog::Declined;
use crate::model::error::Failure;
use crate::sys::interrupt;

/// How a command that ran to its end turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done = 0,
    /// The command has said what failed.
    Failed = 1,
    Findings = 3,
}

impl Outcome {
    fn of(has_findings: bool, has_failed: bool) -> Self {
        match (has_findings, has_failed) {
            (true, _) => Self::Findings,
            (false, true) => Self::Failed,
            (false, false) => Self::Done,
        }
    }
}

#[derive(Parser)]
#[command(
    name = "rigger",
    version,
    about,
    max_term_width = 100,
    after_help = "\
For one nature (skill, agent, command, guardrail, context, plugin, hook, tool,
lib, pack, mcp): rigger <nature> ls|add|info|check|remove|update

Examples:
  rigger init
  rigger catalog add team https://git.example.com/team/catalog.git
  rigger install team/mcp:github --secret-env GITHUB_TOKEN=MY_PAT
  rigger mcp test
  rigger check"
)]
struct Cli {
    #[command(subcommand)]
    command: TopCommand,
}

#[derive(Subcommand)]
enum TopCommand {
    /// Set up a catalog and your assistants, step by step
    Init(init::InitArgs),
    /// Install entries from a catalog, a folder or a git URL
    #[command(alias = "add")]
    Install(change::InstallArgs),
    /// Move installed entries to their newest versions
    Update(change::UpdateArgs),
    /// Take installed entries out again
    #[command(aliases = ["uninstall", "rm"])]
    Remove(change::RemoveArgs),
    /// Move a server that was added by hand into rigger.toml
    Adopt(change::AdoptArgs),
    /// Switch entries off, keeping their versions and answers
    Disable(change::SwitchArgs),
    /// Switch entries on again
    Enable(change::SwitchArgs),
    /// Install what rigger.toml and rigger.lock say
    Sync(sync::SyncArgs),
    /// Reverse the last change
    Undo(change::UndoArgs),
    /// List the changes that can be undone
    #[command(after_help = "Example:\n  rigger history")]
    History {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete the cache, the history or backups
    Clean(clean::CleanArgs),
    /// List what the catalogs offer and what is installed
    #[command(alias = "list")]
    Ls(list::ListArgs),
    /// List the assistants: which you have, what each takes, and how it was tested
    #[command(after_help = "Example:\n  rigger assistants")]
    Assistants {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Find entries in your catalogs, and servers in the MCP Registry
    Search(search::SearchArgs),
    /// Show what an entry is, needs and runs, and where it is installed
    Info(info::InfoArgs),
    /// See whether what was installed is still intact
    Check(check::CheckArgs),
    /// Look for broken configs, missing programs and leftovers
    Doctor(doctor::DoctorArgs),
    /// See whether what your assistants load is safe
    Audit(audit::AuditArgs),
    /// List installed entries that have a newer version
    Outdated(check::OutdatedArgs),
    #[command(flatten)]
    Resource(resource::NatureArgs),
    /// Register, list or remove catalogs
    #[command(subcommand)]
    Catalog(catalog::CatalogCommand),
    /// Read or change your defaults
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Move in from skills-lock.json or apm.yml, or make a catalog of what you have
    Import(authoring::ImportArgs),
    /// Check a catalog, plugin, marketplace or MCP config
    Validate(validate::ValidateArgs),
    /// Print the JSON Schema of catalog.json, rigger.toml or a policy, for editors
    #[command(after_help = "Example:\n  rigger schema catalog > catalog.schema.json")]
    Schema {
        /// The file to describe
        #[arg(value_parser = ["catalog", "manifest", "policy"])]
        file: String,
        // The schema is JSON either way.
        #[arg(long, hide = true)]
        json: bool,
    },
    /// Write, pack, inspect and sign MCPB bundles
    Bundle(bundle::BundleArgs),
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page
    #[command(after_help = "Example:\n  rigger man > ~/.local/share/man/man1/rigger.1")]
    Man,
    /// Start a server with the secrets that your commands fetch; assistants call this
    Exec(exec::ExecArgs),
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    interrupt::watch()?;
    match cli.command {
        TopCommand::Init(args) => return init::run(&args),
        TopCommand::Install(args) => return change::install(&args),
        TopCommand::Update(args) => return change::update(&args),
        TopCommand::Remove(args) => return change::remove(&args),
        TopCommand::Adopt(args) => return change::adopt(&args),
        TopCommand::Disable(args) => return change::switch(&args, false),
        TopCommand::Enable(args) => return change::switch(&args, true),
        TopCommand::Sync(args) => return sync::run(args),
        TopCommand::Undo(args) => return change::undo(&args),
        TopCommand::History { json } => list::history(json)?,
        TopCommand::Clean(args) => clean::run(&args)?,
        TopCommand::Ls(args) => return list::list(&args),
        TopCommand::Assistants { json } => assistants::run(json)?,
        TopCommand::Search(args) => return search::run(&args),
        TopCommand::Info(args) => info::run(&args)?,
        TopCommand::Check(args) => return check::check(&args),
        TopCommand::Doctor(args) => return doctor::run(&args),
        TopCommand::Audit(args) => return audit::run(&args),
        TopCommand::Outdated(args) => return check::outdated(&args),
        TopCommand::Resource(resource) => return resource::run(resource),
        TopCommand::Catalog(command) => return catalog::run(&command),
        TopCommand::Config(command) => config::run(&command)?,
        TopCommand::Import(args) => authoring::import(&args)?,
        TopCommand::Validate(args) => return validate::run(&args),
        TopCommand::Schema { file, .. } => output::json(&match &*file {
            "manifest" => crate::store::manifest::json_schema(),
            "policy" => crate::policy::json_schema(),
            _ => crate::validate::catalog::json_schema(),
        })?,
        TopCommand::Bundle(args) => return bundle::run(&args),
        TopCommand::Completions(args) => manual::completions(&args)?,
        TopCommand::Man => manual::man()?,
        TopCommand::Exec(args) => exec::run(&args)?,
    }
    Ok(Outcome::Done)
}

fn run_to_end(arguments: &usage::RawArguments) -> anyhow::Result<Outcome> {
    let outcome = match arguments.parse()?.map_or(Ok(Outcome::Done), run) {
        Err(error) if error.is::<Declined>() => {
            output::tagged(Tone::Caution, "[aborted]", Declined.to_string());
            Outcome::Done
        }
        result => result?,
    };
    output::delivered()
        .map_err(|it| it.hint("the command ran to its end; only its output is lost"))?;
    Ok(outcome)
}

pub fn main() -> ExitCode {
    crate::sys::platform::allow_huge_pages();
    if let Some(code) = hook::shortcut() {
        return code;
    }
    let arguments = usage::RawArguments::of_process();
    let code = match run_to_end(&arguments) {
        Ok(outcome) => outcome as u8,
        Err(error) => {
            let failure = Failure::describe(&error);
            output::failure(&failure);
            if arguments.ask_for_json() {
                output::failure_as_json(&failure);
            }
            failure.kind.exit_code()
        }
    };
    output::flush();
    ExitCode::from(code)
}
