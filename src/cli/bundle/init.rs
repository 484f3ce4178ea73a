//! `rigger bundle init`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::field;
use crate::bundle::MANIFEST_FILE;
use crate::bundle::init::{self, ManifestDraft};
use crate::bundle::manifest::{Offering, ServerKind, UserOption, VERSIONS};
use crate::cli::Outcome;
use crate::cli::output;
use crate::cli::prompt::line::Question;
use crate::cli::prompt::{self, confirm};
use crate::model::error::Failure;
use crate::model::names::ValueType;
use crate::model::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle init
  rigger bundle init weather --yes --manifest-version 0.3")]
pub struct BundleInitArgs {
    /// The server's folder
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Ask nothing, and take the defaults from package.json or pyproject.toml
    #[arg(short, long)]
    yes: bool,
    /// The version of the format [default: 0.2, or 0.4 for a uv server]
    #[arg(long, value_name = "VERSION", value_parser = PossibleValuesParser::new(VERSIONS))]
    manifest_version: Option<String>,
    /// Replace an existing manifest.json
    #[arg(long, alias = "force")]
    overwrite: bool,
    /// Print the manifest and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &BundleInitArgs) -> anyhow::Result<Outcome> {
    let path = args.directory.join(MANIFEST_FILE);
    if path.symlink_metadata().is_ok() && !args.overwrite {
        let failure = Failure::environment(format!("{} exists already", path.display()));
        return Err(failure.hint("pass --overwrite to replace it").into());
    }
    let mut draft = ManifestDraft::of(&args.directory, args.manifest_version.clone())?;
    if !args.yes {
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            let failure = Failure::environment("there is no terminal to ask questions on");
            return Err(failure.hint("pass --yes to take the defaults").into());
        }
        interview(&mut draft)?;
    }
    let manifest = draft.render()?;
    if args.dry_run {
        manifest.lines().for_each(output::line);
    } else {
        init::write(&args.directory, &manifest)?;
        output::ok(format!("Wrote {}", path.display()));
        field(
            "next",
            format!("put the server at {}, then `rigger bundle pack`", draft.entry_point),
        );
    }
    Ok(Outcome::Done)
}

fn interview(draft: &mut ManifestDraft) -> anyhow::Result<()> {
    draft.name = ask("Name", &draft.name)?;
    draft.version = Question::new("Version", &draft.version).ask(|typed| {
        let version = if typed.is_empty() { &draft.version } else { typed };
        let is_valid = version.parse::<semver::Version>().is_ok();
        is_valid.then(|| version.to_owned()).ok_or("write three numbers, such as 1.0.0".to_owned())
    })?;
    draft.description = ask("Description", &draft.description)?;
    draft.author.name = ask("Author", &draft.author.name)?;
    draft.license = ask("License", &draft.license)?;
    let kind = choose("Kind of server", ServerKind::ALL, draft.kind)?;
    if kind != draft.kind {
        (draft.kind, draft.entry_point) = (kind, init::usual_entry_point(kind).into());
    }
    draft.entry_point = ask("Entry point", &draft.entry_point)?;
    while let Some(name) = filled(ask("A tool to list (empty to go on)", "")?) {
        draft.tools.push(Offering { name, description: filled(ask("  What it does", "")?) });
    }
    while let Some(key) = filled(option_key()?) {
        let option = option(&key)?;
        draft.options.insert(key, option);
    }
    Ok(())
}

fn option_key() -> anyhow::Result<String> {
    let question = Question {
        keys: "such as api_key; empty to finish",
        ..Question::new("An option to ask users for", "")
    };
    question.ask(|key| match key.is_empty() || text::is_identifier(key) {
        true => Ok(key.to_owned()),
        false => Err("use letters, digits and underscores".to_owned()),
    })
}

fn option(key: &str) -> anyhow::Result<UserOption> {
    let kind = choose("  Type", ValueType::ALL, ValueType::String)?;
    Ok(UserOption {
        kind,
        title: Some(ask("  Title", key)?),
        description: Some(ask("  Description", "")?),
        required: confirm("  Required?", false)?,
        multiple: kind.is_path() && confirm("  More than one?", false)?,
        sensitive: kind == ValueType::String
            && confirm("  A secret?", crate::security::credentials::is_sensitive_name(key))?,
        ..UserOption::default()
    })
}

fn ask(prompt: &str, default: &str) -> anyhow::Result<String> {
    Question::new(prompt, default)
        .ask(|typed| Ok(if typed.is_empty() { default } else { typed }.to_owned()))
}

fn filled(answer: String) -> Option<String> {
    Some(answer).filter(|answer| !answer.is_empty())
}

fn choose<T>(question: &str, choices: &[T], default: T) -> anyhow::Result<T>
where
    T: Copy + PartialEq + std::fmt::Display,
{
    let start = choices.iter().position(|choice| *choice == default).unwrap_or_default();
    prompt::select(question, &Vec::from_iter(choices.iter().map(|choice| (*choice, ""))), start)
}
