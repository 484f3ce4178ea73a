//! `mcp add` and `mcp add-json`, which take the arguments of the assistants' own commands, and the
//! snippets and links that `install` takes.

use std::io::{self, IsTerminal, Read};

use anyhow::Result;
use clap::{Args, Command};

use super::Outcome;
use super::change::{self, InstallArgs};
use super::output::{self, Tone};
use crate::catalog::snippet::command_line::{self, Flags};
use crate::catalog::snippet::{self, Snippet};
use crate::engine::session::Session;
use crate::mcp::rules;
use crate::model::error::Failure;
use crate::model::limits;
use crate::sys::platform;

#[derive(Debug, Args)]
pub struct AddServerArgs {
    #[command(flatten)]
    pub install: InstallArgs,
    #[arg(last = true, value_name = "COMMAND", help_heading = None)]
    command: Vec<String>,
    #[command(flatten)]
    server: Flags,
}

impl AddServerArgs {
    fn is_server(&self) -> bool {
        self.server != Flags::default()
            || !self.command.is_empty() && !self.install.arguments.is_empty()
    }

    /// The arguments that may be ids.
    pub fn ids(&self) -> &[String] {
        if self.is_server() { &[] } else { &self.install.arguments }
    }
}

/// As in Claude Code, `-s` is the scope.
fn with_scope(verb: Command) -> Command {
    let unused = ["skill", "except", "worktree"];
    let verb =
        unused.iter().fold(verb, |verb, id| verb.mut_arg(id, |arg| arg.short(None).hide(true)));
    verb.mut_arg("scope", |arg| arg.short('s'))
}

pub fn add_verb() -> Command {
    with_scope(AddServerArgs::augment_args(Command::new("add")))
        .alias("install")
        .about("Add a server: from a catalog or the registry, or by its command or URL")
        .mut_arg("arguments", |arg| {
            arg.value_name("ID|NAME").help("Ids and sources; or a new name, then a command or URL")
        })
        // A changed argument moves to the end, which is where this one must be.
        .mut_arg("command", |arg| arg.help("The server's command and its arguments"))
        .after_help(
            "\
Examples:
  rigger mcp add team/github
  rigger mcp add docs -e 'API_KEY=${DOCS_KEY}' -- npx -y docs-mcp
  rigger mcp add --transport http tracker https://example.com/mcp",
        )
}

pub fn add_json_verb(verb: Command) -> Command {
    with_scope(verb)
        .mut_arg("arguments", |arg| {
            arg.value_name("NAME JSON").help("A name, then the server's JSON, or - for stdin")
        })
        .after_help("Example:\n  rigger mcp add-json docs '{\"command\": \"docs-mcp\"}'")
}

/// What follows `mcp add`, as clap can read it.
pub fn arrange(words: &[String]) -> Vec<String> {
    let is_command = |word: &str| command_line::is_launcher(word) || rules::is_script(word);
    command_line::arrange(&add_verb(), words, is_command)
}

pub fn add(args: &mut AddServerArgs) -> Result<Outcome> {
    let is_marked = args.is_server();
    let AddServerArgs { install, command, server } = args;
    let has_late_yes = command.last().is_some_and(|word| word == "--yes" || word == "-y");
    install.arguments.append(command);
    let words = &install.arguments;
    change::install_with(install, |session| {
        if !is_marked && !crate::engine::snippet::is_server(session, words)? {
            return named_by(session, words);
        }
        if has_late_yes && let Err(error) = session.ensure_confirmable() {
            let hint = "what follows -- is the server's, so put --yes before that";
            return Err(Failure::describe(&error).hint(hint).into());
        }
        let servers = vec![server.server(words)?];
        Ok(Some(Snippet { servers, ..Snippet::default() }.typed()))
    })
}

pub fn add_json(args: &InstallArgs) -> Result<Outcome> {
    change::install_with(args, |_| {
        let mut words = args.arguments.clone();
        if let [_, json] = &mut words[..]
            && json == "-"
        {
            *json = read_stdin()?;
        }
        Ok(Some(command_line::of_json(&words)?.typed()))
    })
}

/// The snippet that `install`'s arguments are or name, if they are no ids or sources.
pub fn named_by(session: &Session<'_>, arguments: &[String]) -> Result<Option<Snippet>> {
    let is_text = |word: &String| {
        word == "-" || snippet::is_link(word) || word.trim_start().starts_with(['{', '"', '`'])
    };
    match arguments {
        [word] if word == "-" => Ok(Some(Snippet::read(&read_stdin()?)?)),
        [word] if is_text(word) => Ok(Some(Snippet::read(word)?)),
        [word] => crate::engine::snippet::in_file(session, word).transpose(),
        _ if arguments.iter().any(is_text) => {
            Err(Failure::request("a snippet or an install link must be the only argument")
                .hint("put it in single quotes; --as names its server")
                .into())
        }
        _ => Ok(None),
    }
}

/// Questions then go to the controlling terminal.
fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        output::aside(Tone::Quiet, " ", "Paste the snippet, then press Enter and Ctrl+D.");
    }
    let mut bytes = Vec::new();
    io::stdin().take(limits::SNIPPET_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    platform::use_controlling_terminal();
    let (text, _, is_broken) = encoding_rs::UTF_8.decode(&bytes);
    if is_broken && bytes.len() <= limits::SNIPPET_BYTES {
        return Err(Failure::request("the snippet is not UTF-8 text").into());
    }
    Ok(text.into_owned())
}
