//! Reads the command line, and words its mistakes as every other error is worded.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};

use super::output;
use crate::model::error::{Failure, Kind};
use crate::security::credentials;

/// The flags that agent-rigger also takes before the command, and whether a value follows.
const LEADING_FLAGS: [(&str, bool); 8] = [
    ("--scope", true),
    ("--assistant", true),
    ("--secret-env", true),
    ("--project", true),
    ("--yes", false),
    ("--force", false),
    ("--summary", false),
    ("--json", false),
];

pub struct Arguments(Vec<OsString>);

impl Arguments {
    pub fn of_process() -> Self {
        let mut words: Vec<_> = std::env::args_os().collect();
        let mut command = 1;
        while let Some(word) = words.get(command).and_then(|word| word.to_str()) {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let Some((_, takes_value)) = LEADING_FLAGS.iter().find(|(flag, _)| *flag == name)
            else {
                break;
            };
            command += if *takes_value && value.is_none() { 2 } else { 1 };
        }
        if command < words.len() {
            words[1..].rotate_left(command - 1);
        }
        Self(words)
    }

    pub fn ask_for_json(&self) -> bool {
        self.0.iter().take_while(|word| *word != "--").any(|word| word == "--json")
    }

    /// `None` where help or the version was asked for, and has been printed.
    pub fn parse<T: clap::Parser>(&self) -> Result<Option<T>> {
        let error = match T::try_parse_from(&self.0) {
            Ok(parsed) => return Ok(Some(parsed)),
            Err(error) => error,
        };
        if !error.use_stderr() || self.0.len() == 1 {
            let help = error.render();
            output::verbatim(&if output::stdout_has_color() {
                help.ansi().to_string()
            } else {
                help.to_string()
            });
            return Ok(None);
        }
        // `mcpb` exits with 1 on misuse, and `claude plugin validate` does too.
        let follows_another_tool =
            self.0.get(1).is_some_and(|command| command == "bundle" || command == "validate");
        Err(Failure {
            kind: if follows_another_tool { Kind::Environment } else { Kind::Request },
            ..misuse(&error)
        }
        .into())
    }
}

fn misuse(error: &clap::Error) -> Failure {
    let context = |kind| error.get(kind).map(ToString::to_string);
    let rendered = error.render().to_string();
    let mut lines = rendered
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .filter(|line| !line.is_empty());
    let failure = match (
        error.kind(),
        context(ContextKind::InvalidArg),
        context(ContextKind::InvalidSubcommand),
    ) {
        (ErrorKind::UnknownArgument, Some(flag), _) if flag.starts_with('-') => Failure::request(
            format!("unknown flag \"{}\"", flag.split('=').next().unwrap_or_default()),
        ),
        (ErrorKind::UnknownArgument, Some(word), _)
            if credentials::looks_like_pasted_token(&word) =>
        {
            Failure::request("unexpected argument, which looks like a secret")
        }
        (ErrorKind::InvalidSubcommand, _, Some(command)) => {
            Failure::request(format!("Unknown command: \"{command}\""))
        }
        (ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, ..) => {
            return Failure::request("a command must follow").details(rendered.lines());
        }
        _ => Failure::request(lines.next().unwrap_or_default().trim_start_matches("error: "))
            .details(lines),
    };
    match context(ContextKind::SuggestedArg).or_else(|| context(ContextKind::SuggestedSubcommand)) {
        Some(near) => failure.hint(format!("did you mean {near}?")),
        None => failure.hint("--help shows the usage"),
    }
}
