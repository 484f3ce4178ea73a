//! Reads the command line, and words its mistakes as every other error is worded.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};

use super::{output, server_line};
use crate::model::error::{Failure, FailureKind};
use crate::security::credentials;
use crate::sys::platform;

/// The flags that agent-rigger also takes before the command.
const LEADING_OPTIONS: [&str; 4] = ["--scope", "--assistant", "--secret-env", "--project"];
const LEADING_SWITCHES: [&str; 4] = ["--yes", "--force", "--summary", "--json"];

/// The words that this process was started with.
pub fn words() -> Vec<OsString> {
    let words = Vec::from_iter(std::env::args_os());
    (!platform::IS_UNIX).then(|| unquoted(&words)).flatten().unwrap_or(words)
}

/// A hook's or a header's call is spelt for a POSIX shell, and `cmd` leaves its single quotes in.
fn unquoted(words: &[OsString]) -> Option<Vec<OsString>> {
    let (program, rest) = words.split_first()?;
    let rest: Vec<_> = rest.iter().map(|word| word.to_str()).collect::<Option<_>>()?;
    let is_from_shell =
        rest.starts_with(&["hook", "run"]) || rest.starts_with(&["exec"]) && !rest.contains(&"--");
    let is_quoted = is_from_shell && rest.iter().any(|word| word.starts_with('\''));
    let rest = is_quoted.then(|| shlex::split(&rest.join(" ")))??;
    Some([program.clone()].into_iter().chain(rest.into_iter().map(OsString::from)).collect())
}

pub struct RawArguments(Vec<OsString>);

impl RawArguments {
    pub fn of_process() -> Self {
        let mut words = words();
        let mut command = 1;
        while let Some(word) = words.get(command).and_then(|word| word.to_str()) {
            let name = word.split('=').next().unwrap_or_default();
            if !LEADING_OPTIONS.contains(&name) && !LEADING_SWITCHES.contains(&name) {
                break;
            }
            command += if LEADING_OPTIONS.contains(&word) { 2 } else { 1 };
        }
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        if command < end {
            words[1..end].rotate_left(command - 1);
        }
        let texts: Option<Vec<_>> = words.iter().map(|it| it.to_str().map(str::to_owned)).collect();
        if let Some([_, nature, verb, rest @ ..]) = texts.as_deref()
            && matches!((&**nature, &**verb), ("mcp" | "mcps", "add" | "install"))
        {
            words.splice(3.., server_line::arrange(rest).into_iter().map(OsString::from));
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
        let kind =
            if follows_another_tool { FailureKind::Environment } else { FailureKind::Request };
        Err(Failure { kind, ..misuse(&error) }.into())
    }
}

fn misuse(error: &clap::Error) -> Failure {
    let context = |kind| error.get(kind).map(ToString::to_string);
    let mut rendered = error.render().to_string();
    if let Some(value) = context(ContextKind::InvalidValue)
        && value.split([' ', '=', ':']).any(credentials::looks_like_pasted_token)
    {
        rendered = rendered.replace(&value, credentials::MASK);
    }
    let mut lines = rendered
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .filter(|line| !line.is_empty());
    let culprit = context(ContextKind::InvalidArg).or(context(ContextKind::InvalidSubcommand));
    let failure = match (error.kind(), culprit) {
        (ErrorKind::UnknownArgument, Some(flag)) if flag.starts_with('-') => {
            let name = flag.split(['=', ' ']).next().unwrap_or_default();
            Failure::request(format!("unknown flag \"{name}\""))
        }
        (ErrorKind::UnknownArgument, Some(word)) if credentials::looks_like_pasted_token(&word) => {
            Failure::request("unexpected argument, which looks like a secret")
        }
        (ErrorKind::InvalidSubcommand, Some(command)) => {
            Failure::request(format!("Unknown command: \"{command}\""))
        }
        (ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, _) => {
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
