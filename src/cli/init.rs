//! `init`: the questions of a first run.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Outcome;
use super::flags::{Inputs, Writing};
use super::output;
use super::prompt;
use super::prompt::line::{self, Question};
use super::result_view::{self, ResultView};
use crate::assistants;
use crate::engine::config_file;
use crate::engine::session::{AssistantChoice, Session};
use crate::model::error::{Failure, Kind};
use crate::model::names::AssistantId;
use crate::model::text;
use crate::ops::init::{self, Address, CATALOG_NAME, Setup};
use crate::ops::install;
use crate::source::AuthMethod;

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
    inputs: Inputs,
    #[command(flatten)]
    writing: Writing,
}

pub fn run(args: &InitArgs) -> Result<Outcome> {
    let (json, answers) = (args.writing.json, args.inputs.answers()?);
    let mut session = args.writing.session()?;
    session.ensure_confirmable()?;
    let mut setup = reach_catalog(&mut session, args)?;
    setup.assistants = choose_assistants(&session)?;
    session.options.assistants =
        setup.assistants.iter().flatten().copied().map(AssistantChoice::One).collect();
    let config = init::save(&session, &setup)?;
    if !json {
        print_saved(&session, &setup, &config);
    }
    let roots = init::first_entries(&session, &setup.catalog)?;
    let report = (!roots.entries.is_empty())
        .then(|| install::install_roots(&session, &roots, &answers))
        .transpose()?;
    if json {
        output::json(&json!({
            "catalog": setup.address.registered,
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

fn may_ask(session: &Session<'_>) -> bool {
    session.dialog.is_interactive() && !session.options.yes
}

/// Tries addresses, and ways to sign in, until the catalog can be read.
fn reach_catalog(session: &mut Session<'_>, args: &InitArgs) -> Result<Setup> {
    let pin = args.pin.as_deref();
    let mut address = match (&args.url, init::current(session)?) {
        (Some(url), _) => Address::new(session, url, pin)?,
        (None, Some(saved)) if !may_ask(session) => Address::saved(session, saved, pin)?,
        _ if session.dialog.is_interactive() => ask_address(session, pin)?,
        _ => {
            let failure = Failure::request("name the catalog to start from");
            return Err(failure.hint("the form is: rigger init <url> --yes").into());
        }
    };
    let configured = session.config.auth_method.unwrap_or_default();
    let mut auth = None;
    loop {
        let error = match address.probe(session) {
            Ok(catalog) => return Ok(Setup { address, catalog, auth, assistants: None }),
            Err(error) => error,
        };
        let failure = Failure::describe(&error);
        let can_retry = address.takes_credentials() || args.url.is_none();
        if !(may_ask(session) && can_retry) || failure.kind == Kind::Interrupted {
            return Err(error);
        }
        output::failure(&failure);
        auth = if address.takes_credentials() { ask_auth()? } else { None };
        if auth.is_none() {
            address = ask_address(session, pin)?;
        }
        init::use_auth(session, auth.unwrap_or(configured));
    }
}

fn ask_address(session: &Session<'_>, pin: Option<&str>) -> Result<Address> {
    let saved = init::current(session)?;
    let question = Question {
        keys: "a git URL, owner/repo on GitHub, or a folder (Tab completes)",
        complete: &|typed| line::paths(&session.machine, typed, false),
        ..Question::new("Catalog", saved.as_ref().map_or("", |saved| &saved.url))
    };
    loop {
        let typed = question.ask(|typed| match typed {
            "" if saved.is_none() => Err("give the address of your team's catalog".to_owned()),
            _ if crate::security::credentials::starts_like_token(typed) => {
                Err("that looks like a token, not an address".to_owned())
            }
            _ => Ok(typed.to_owned()),
        })?;
        let address = match saved.clone().filter(|_| typed.is_empty()) {
            Some(saved) => Address::saved(session, saved, pin),
            None => Address::new(session, &typed, pin),
        };
        match address {
            Ok(address) => return Ok(address),
            Err(error) => output::error(&error),
        }
    }
}

/// `None` asks for another address.
fn ask_auth() -> Result<Option<AuthMethod>> {
    let options = [
        (AuthMethod::ProviderCli.as_str(), "sign in with the login of gh or glab"),
        (AuthMethod::Ssh.as_str(), "sign in with your ssh keys"),
        (AuthMethod::Https.as_str(), "sign in with git's credential helper"),
        ("another address", ""),
    ];
    Ok(prompt::select("Try again with", &options, 0)?.parse().ok())
}

fn choose_assistants(session: &Session<'_>) -> Result<Option<Vec<AssistantId>>> {
    let flagged = session.flagged_assistants()?;
    if flagged.is_some() || !may_ask(session) {
        return Ok(flagged);
    }
    let ticked =
        session.config.assistants.clone().unwrap_or_else(|| assistants::detected(&session.machine));
    session.dialog.choose_assistants(AssistantId::ALL, &ticked).map(Some)
}

fn print_saved(session: &Session<'_>, setup: &Setup, config: &std::path::Path) {
    let verb = if session.options.dry_run { "would be saved" } else { "saved" };
    let entries = text::count(setup.catalog.entries.len(), "entry");
    let revision = &setup.catalog.snapshot.revision;
    let saved = format!("catalog \"{CATALOG_NAME}\" {verb} ({entries}, {revision})");
    output::ok(saved);
    let file = session.machine.show(config, &config_file::site(session));
    output::quiet(format!("     in {file}"));
}
