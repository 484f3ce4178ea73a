//! `catalog add`, `ls` and `remove`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::flags::{ReadFlags, Writing};
use super::output::{self, Tone};
use super::{Outcome, result_view};
use crate::engine::checks::triage::Essential;
use crate::engine::selection::{self, Requested};
use crate::model::names::Scope;
use crate::model::text;
use crate::ops::{catalogs, install};
use crate::resolve::answers::Answers;
use crate::store::config::Registered;

#[derive(Debug, Subcommand)]
#[command(after_help = "\
Example:
  rigger catalog add team https://git.example.com/team/catalog.git")]
pub enum CatalogCommand {
    /// Register a catalog under a name
    Add(AddCatalogArgs),
    /// List the registered catalogs
    #[command(alias = "list", after_help = "Example:\n  rigger catalog ls --json")]
    Ls(ReadFlags),
    /// Forget a catalog; what came from it stays installed
    #[command(alias = "rm")]
    Remove(RemoveCatalogArgs),
    /// Start a catalog in a folder, with a CI check
    New(super::authoring::NewArgs),
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger catalog add team git@git.example.com:team/catalog.git
  rigger catalog add team owner/repo --ref '^2' --scope project")]
pub struct AddCatalogArgs {
    /// The prefix of its ids, as in <name>/skill:review
    name: String,
    /// A git URL, owner/repo, or a path
    url: String,
    /// Stay on a tag, branch, commit or semver range
    #[arg(long = "ref", value_name = "REF")]
    pin: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  rigger catalog remove team")]
pub struct RemoveCatalogArgs {
    /// The name that it was added under
    name: String,
    /// Write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(command: &CatalogCommand) -> Result<Outcome> {
    match command {
        CatalogCommand::Add(args) => return add(args),
        CatalogCommand::Ls(reading) => list(reading)?,
        CatalogCommand::Remove(args) => remove(args)?,
        CatalogCommand::New(args) => super::authoring::new(args)?,
    }
    Ok(Outcome::Done)
}

fn add(args: &AddCatalogArgs) -> Result<Outcome> {
    let (session, dry_run) = (args.writing.session()?, args.writing.dry_run);
    let added = catalogs::add(&session, &args.name, &args.url, args.pin.as_deref())?;
    let entries = added.catalog.as_ref().map(|catalog| catalog.entries.len());
    if args.writing.json {
        output::json(
            &json!({ "added": added.registered, "config": added.config, "entries": entries, "dryRun": dry_run }),
        )?;
        return Ok(Outcome::Done);
    }
    let holds = added.catalog.as_ref().map(|catalog| {
        format!(" ({}, {})", text::count(catalog.entries.len(), "entry"), catalog.snapshot.revision)
    });
    let verb = if dry_run { "would be added" } else { "added" };
    output::ok(format!("catalog \"{}\" {verb}{}", args.name, holds.unwrap_or_default()));
    let offers = session.dialog.is_interactive() && !args.writing.yes && !dry_run;
    let Some(catalog) = added.catalog.filter(|catalog| offers && !catalog.entries.is_empty())
    else {
        return Ok(Outcome::Done);
    };
    output::flush();
    let catalogs = vec![catalog];
    let entries = selection::pick(&session, &session.state()?, &catalogs)?;
    if entries.is_empty() {
        return Ok(Outcome::Done);
    }
    let roots = Requested { catalogs, entries, ..Requested::default() };
    let report = install::install_roots(&session, &roots, &Answers::default(), Essential::Chosen)?;
    result_view::show(&report, false)
}

fn list(reading: &ReadFlags) -> Result<()> {
    let session = reading.session()?;
    let catalogs = if reading.place.scope == Some(Scope::User) {
        session.user_config.catalogs()
    } else {
        session.config.catalogs()
    };
    let scope =
        |catalog: &Registered| if catalog.project.is_some() { Scope::Project } else { Scope::User };
    if reading.json {
        let catalogs = catalogs.iter().map(|catalog| json!({ "name": catalog.name, "url": catalog.url, "ref": catalog.pin, "scope": scope(catalog) }));
        return output::json(&json!({ "catalogs": catalogs.collect::<Vec<_>>() }));
    }
    if catalogs.is_empty() {
        output::line("no catalog configured; `rigger init` or `rigger catalog add` adds one");
    }
    let width = catalogs.iter().map(|catalog| catalog.name.len()).max().unwrap_or_default();
    for catalog in catalogs {
        let pin = catalog.pin.as_ref().map(|pin| format!("#{pin}")).unwrap_or_default();
        output::parts(&[
            (Tone::Heading, &format!("{:width$}", catalog.name)),
            (Tone::Plain, &format!("  {}{pin}", catalog.url)),
            (Tone::Quiet, &format!("  ({})", scope(catalog))),
        ]);
    }
    Ok(())
}

fn remove(args: &RemoveCatalogArgs) -> Result<()> {
    let session = args.reading.writing_session(args.dry_run)?;
    let (config, installed) = catalogs::remove(&session, &args.name)?;
    if args.reading.json {
        return output::json(
            &json!({ "removed": args.name, "config": config, "stillInstalled": installed, "dryRun": args.dry_run }),
        );
    }
    let verb = if args.dry_run { "would be removed" } else { "removed" };
    output::ok(format!("catalog \"{}\" {verb}", args.name));
    if installed > 0 {
        output::line(format!(
            "What came from it stays installed; `rigger remove '{}/*'` takes that out.",
            args.name
        ));
    }
    Ok(())
}
