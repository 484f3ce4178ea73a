//! `init`: the questions of a first run.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Outcome;
use super::flags::{InputFlags, Writing};
use super::output;
use super::prompt;
use super::prompt::line::{self, Question};
use super::result_view::{self, ResultView};
use crate::engine::checks::triage::Essential;
use crate::engine::config_file;
use crate::engine::session::Session;
use crate::model::text;
use crate::ops::init::{self, CATALOG_NAME, InitOutcome};
use crate::ops::install;
use crate::security::credentials;
use crate::source::AuthMethod;
use crate::sys::machine::Machine;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger init
  rigger init git@git.example.com:team/catalog.git --assistant claude --yes")]
pub struct InitArgs {
    /// The catalog: a git URL, owner/repo, or a path; with none, it is asked for
    url: Option<String>,
    /// Stay on a tag, branch, commit or semver range
    #[arg(long = "ref", value_name = "REF")]
    pin: Option<String>,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    writing: Writing,
}

pub fn run(args: &InitArgs) -> Result<Outcome> {
    let (json, answers) = (args.writing.json, args.inputs.answers()?);
    let mut session = args.writing.session()?;
    session.ensure_confirmable()?;
    let setup = init::set_up(&mut session, args.url.as_deref(), args.pin.as_deref(), &Prompts)?;
    let config = init::save(&session, &setup)?;
    if !json {
        print_saved(&session, &setup, &config);
    }
    let roots = init::first_entries(&session, &setup.catalog)?;
    let report = (!roots.entries.is_empty())
        .then(|| install::install_roots(&session, &roots, &answers, Essential::Required))
        .transpose()?;
    if json {
        output::json(&json!({
            "catalog": setup.registered,
            "config": config,
            "assistants": setup.assistants,
            "dryRun": args.writing.dry_run,
            "install": report.as_ref().and_then(ResultView::of),
        }))?;
    } else if let Some(report) = &report {
        return result_view::show(report, json);
    } else {
        output::line("No entry was installed. `rigger ls` lists them, and `rigger install` picks.");
    }
    Ok(Outcome::Done)
}

struct Prompts;

impl init::Questions for Prompts {
    fn address(&self, machine: &Machine, saved: Option<&str>) -> Result<String> {
        let question = Question {
            keys: "a git URL, owner/repo on GitHub, or a folder (Tab completes)",
            complete: &|typed| line::paths(machine, typed, false),
            ..Question::new("Catalog", saved.unwrap_or_default())
        };
        question.ask(|typed| match typed {
            "" if saved.is_none() => Err("give the address of your team's catalog".to_owned()),
            _ if credentials::starts_like_token(typed) => {
                Err("that looks like a token, not an address".to_owned())
            }
            _ => Ok(typed.to_owned()),
        })
    }

    fn auth(&self) -> Result<Option<AuthMethod>> {
        let options = [
            (AuthMethod::ProviderCli.as_str(), "sign in with the login of gh or glab"),
            (AuthMethod::Ssh.as_str(), "sign in with your ssh keys"),
            (AuthMethod::Https.as_str(), "sign in with git's credential helper"),
            ("another address", ""),
        ];
        Ok(prompt::select("Try again with", &options, 0)?.parse().ok())
    }

    fn show(&self, error: &anyhow::Error) {
        output::error(error);
    }
}

fn print_saved(session: &Session<'_>, setup: &InitOutcome, config: &std::path::Path) {
    let verb = if session.options.dry_run { "would be saved" } else { "saved" };
    let entries = text::count(setup.catalog.entries.len(), "entry");
    let revision = &setup.catalog.snapshot.revision;
    let saved = format!("catalog \"{CATALOG_NAME}\" {verb} ({entries}, {revision})");
    output::ok(saved);
    let file = session.machine.show(config, &config_file::site(session));
    output::quiet(format!("     in {file}"));
}
