//! `rigger hook run`: the adapter that assistants' configs name.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, exit};
use std::time::Duration;

use clap::Parser;

use super::flags::one_of;
use crate::assistants::render::adapter::USUAL_TIMEOUT;
use crate::hooks::{Event, Reply};
use crate::model::names::AssistantId;
use crate::ops::hook::{self, AdapterCall, Judge};

#[derive(Debug, Parser)]
#[command(after_help = "\
`rigger install` writes these calls into your assistants' configs. The assistant's payload comes
on stdin, and the reply that it understands goes to stdout.

Example:
  rigger hook run --for codex --event PreToolUse --matcher Bash -- sh check.sh < payload.json")]
pub struct RunArgs {
    /// The assistant that calls; without it, whichever reads Claude Code's settings
    #[arg(long = "for", value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = one_of::<AssistantId>(AssistantId::words()))]
    assistant: Option<AssistantId>,
    /// The event, by Claude Code's name
    #[arg(long, value_parser = one_of::<Event>(Event::words()))]
    event: Event,
    /// The tools that it applies to, by Claude Code's names
    #[arg(long, allow_hyphen_values = true)]
    matcher: Option<String>,
    /// Give up after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = USUAL_TIMEOUT)]
    timeout: u32,
    /// Check the call against a guardrail's rules, and run no script
    #[arg(long, value_name = "FILE", conflicts_with = "words", required_unless_present = "words")]
    guard: Option<PathBuf>,
    /// The interpreter, and then the script
    // PowerShell drops the `--` on its way through npm's `rigger.ps1`.
    #[arg(trailing_var_arg = true, value_name = "COMMAND", num_args = 2..)]
    words: Vec<String>,
}

/// Answers an adapter call without building the other commands, since each tool call waits for
/// it. A mistake in it is left to the whole parser.
pub fn shortcut() -> Option<ExitCode> {
    let mut words = super::usage::words().into_iter().skip(1).peekable();
    if words.next()? != "hook" || words.peek()? != "run" {
        return None;
    }
    Some(run(&RunArgs::try_parse_from(words).ok()?).into())
}

/// Gives the exit code.
pub fn run(args: &RunArgs) -> u8 {
    let judge = match args.words.split_last() {
        Some((file, interpreter)) => Judge::Script { interpreter, file: Path::new(file) },
        None => Judge::Guard(args.guard.as_deref().unwrap_or(Path::new(""))),
    };
    let call = AdapterCall {
        assistant: args.assistant,
        event: args.event,
        matcher: args.matcher.as_deref(),
        timeout: Duration::from_secs(args.timeout.into()),
        judge,
    };
    let exit_with: fn(Event, &Reply) -> ! = |event, reply| exit(send(event, reply).into());
    send(args.event, &hook::run(&call, io::stdin().lock(), exit_with))
}

/// Gives the exit code.
fn send(event: Event, reply: &Reply) -> u8 {
    if !reply.stderr.is_empty() {
        let _ = writeln!(io::stderr(), "{}", reply.stderr);
    }
    // A refusal that did not arrive must not pass for consent.
    match io::stdout().write_all(reply.stdout.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(_) if event.is_gate() => 2,
        _ => reply.code,
    }
}
