//! `rigger bundle init`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use dialoguer::{Confirm, Input, Select};

use super::field;
use crate::bundle::MANIFEST_FILE;
use crate::bundle::init::{self, Draft};
use crate::bundle::manifest::{Offering, OptionKind, ServerKind, UserOption, VERSIONS};
use crate::cli::Outcome;
use crate::cli::output::{self, Tone};
use crate::error::Failure;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle init
  rigger bundle init weather --yes --manifest-version 0.3")]
pub struct Args {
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

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let path = args.directory.join(MANIFEST_FILE);
    if path.symlink_metadata().is_ok() && !args.overwrite {
        let failure = Failure::environment(format!("{} exists already", path.display()));
        return Err(failure.hint("pass --overwrite to replace it").into());
    }
    let mut draft = Draft::of(&args.directory, args.manifest_version.clone())?;
    if !args.yes {
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            let failure = Failure::environment("there is no terminal to ask questions on");
            return Err(failure.hint("pass --yes to take the defaults").into());
        }
        interview(&mut draft).map_err(|dialoguer::Error::IO(error)| match error.kind() {
            io::ErrorKind::Interrupted => Failure::interrupted().into(),
            _ => anyhow::Error::from(error),
        })?;
    }
    let manifest = draft.render()?;
    if args.dry_run {
        manifest.lines().for_each(output::line);
    } else {
        init::write(&args.directory, &manifest)?;
        output::tagged(Tone::Good, "[ok]", format!("Wrote {}", path.display()));
        field(
            "next",
            format!("put the server at {}, then `rigger bundle pack`", draft.entry_point),
        );
    }
    Ok(Outcome::Done)
}

fn interview(draft: &mut Draft) -> dialoguer::Result<()> {
    draft.name = ask("Name", &draft.name)?;
    draft.version = question("Version", &draft.version)
        .validate_with(|it: &String| {
            it.parse::<semver::Version>()
                .map(drop)
                .map_err(|_| "write three numbers, such as 1.0.0")
        })
        .interact_text()?;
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

fn option_key() -> dialoguer::Result<String> {
    let is_usable = |key: &String| match key.is_empty() || text::is_identifier(key) {
        true => Ok(()),
        false => Err("use letters, digits and underscores"),
    };
    question("An option to ask users for, such as api_key (empty to finish)", "")
        .validate_with(is_usable)
        .interact_text()
}

fn option(key: &str) -> dialoguer::Result<UserOption> {
    let confirm = |prompt, default| Confirm::new().with_prompt(prompt).default(default).interact();
    let kind = choose("  Type", OptionKind::ALL, OptionKind::String)?;
    let is_path = matches!(kind, OptionKind::File | OptionKind::Directory);
    Ok(UserOption {
        kind,
        title: Some(ask("  Title", key)?),
        description: Some(ask("  Description", "")?),
        required: confirm("  Required?", false)?,
        multiple: is_path && confirm("  More than one?", false)?,
        sensitive: kind == OptionKind::String
            && confirm("  A secret?", crate::credentials::is_sensitive_name(key))?,
        default: None,
        min: None,
        max: None,
    })
}

fn question<'a>(prompt: &str, default: &str) -> Input<'a, String> {
    let input = Input::new().with_prompt(prompt).allow_empty(true);
    if default.is_empty() { input } else { input.default(text::printable(default).into()) }
}

fn ask(prompt: &str, default: &str) -> dialoguer::Result<String> {
    Ok(question(prompt, default).interact_text()?.trim().to_owned())
}

fn filled(answer: String) -> Option<String> {
    Some(answer).filter(|answer| !answer.is_empty())
}

fn choose<T>(prompt: &str, choices: &[T], default: T) -> dialoguer::Result<T>
where
    T: Copy + PartialEq + std::fmt::Display,
{
    let start = choices.iter().position(|choice| *choice == default).unwrap_or_default();
    Ok(choices[Select::new().with_prompt(prompt).items(choices).default(start).interact()?])
}
