//! Runs a script as Claude Code would, and reads its answer.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, bail};
use regex_lite::Regex;
use serde_json::Value;

use super::{Decision, Event};
use crate::model::{limits, text};
use crate::sys::platform;
use crate::sys::process::{self, Deadline};

pub enum ToolMatcher {
    Any,
    Names(Vec<String>),
    Pattern(Regex),
}

impl ToolMatcher {
    /// As in Claude Code, a list of plain names is exact, and anything else is a regular expression.
    pub fn new(matcher: Option<&str>) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
        Ok(match matcher.unwrap_or_default() {
            "" | "*" => Self::Any,
            list if list.chars().all(is_plain) => {
                Self::Names(list.split(['|', ',']).map(|name| name.trim().to_owned()).collect())
            }
            pattern => Self::Pattern(
                Regex::new(pattern)
                    .with_context(|| format!("the matcher \"{pattern}\" cannot be read"))?,
            ),
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.iter().any(|it| it == name),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

/// What a script decided, and what it had to say to the user besides.
pub struct Answer {
    pub decision: Decision,
    pub remark: String,
}

/// Fails if the script could not do its job: it did not start, was killed or ran out of time.
pub fn run(
    command: &mut Command,
    event: Event,
    payload: &Value,
    deadline: &mut Deadline,
) -> Result<Answer> {
    // Files, since a pipe stays open for as long as anything that the script left running.
    let file = || tempfile::tempfile().context("no temporary file can be made");
    let (mut input, output, errors) = (file()?, file()?, file()?);
    input.write_all(format!("{payload}\n").as_bytes())?;
    input.rewind()?;
    command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut child = (platform::in_own_group(command).spawn())
        .with_context(|| format!("cannot start `{}`", command.get_program().display()))?;
    let status = deadline.wait(&mut child)?;
    if output.metadata()?.len() > limits::HOOK_BYTES {
        bail!("the script printed over {} MiB", limits::HOOK_BYTES >> 20);
    }
    let stdout = process::read_back(output, limits::HOOK_BYTES)?;
    let stderr = process::read_back(errors, 64 * 1024)?.trim().to_owned();
    Ok(match status.code() {
        Some(0) => Answer { decision: decision(event, &stdout)?, remark: stderr },
        Some(2) => Answer { decision: Decision::Deny(reason(&stderr)), remark: String::new() },
        // From here on, a shell reports a program that is missing or was killed.
        Some(126..) | None => bail!("the script ended with {status} {stderr}"),
        // Claude Code lets the call through, and many scripts end in a `grep` that found nothing.
        Some(_) => Answer { decision: Decision::Pass, remark: stderr },
    })
}

/// Some clients ignore a block that gives no reason.
fn reason(given: &str) -> String {
    if given.trim().is_empty() { "a hook objects, and gives no reason" } else { given }.to_owned()
}

fn decision(event: Event, stdout: &str) -> Result<Decision> {
    let stdout = text::without_bom(stdout).trim();
    // A script may log before it replies. Output that opens as an object is the reply, whole.
    let may_log = event == Event::PreToolUse && !stdout.starts_with('{');
    let last = stdout.lines().last().filter(|_| may_log);
    let on_last_line = |error| last.and_then(|line| serde_json::from_str(line).ok()).ok_or(error);
    let reply = match serde_json::from_str(stdout).or_else(on_last_line) {
        Ok(reply @ Value::Object(_)) => reply,
        // A quote in the reason, say, must not turn a refusal into consent.
        Err(error) if stdout.starts_with('{') && event == Event::PreToolUse => {
            bail!("the script's reply is not JSON: {error}")
        }
        _ if !stdout.is_empty()
            && matches!(event, Event::SessionStart | Event::UserPromptSubmit) =>
        {
            return Ok(Decision::Context(stdout.to_owned()));
        }
        _ => return Ok(Decision::Pass),
    };
    let nested = &reply["hookSpecificOutput"];
    let first = |texts: &[&Value]| texts.iter().find_map(|it| it.as_str()).unwrap_or("").to_owned();
    let why = reason(&first(&[
        &nested["permissionDecisionReason"],
        &reply["permissionDecisionReason"],
        &reply["reason"],
        &reply["stopReason"],
    ]));
    let says = |words: &[&str]| {
        let said =
            [&nested["permissionDecision"], &reply["permissionDecision"], &reply["decision"]];
        said.iter().filter_map(|it| it.as_str()).any(|word| words.contains(&word))
    };
    // Plugins that serve several clients put their text at the top level for some.
    let context = first(&[
        &nested["additionalContext"],
        &reply["additionalContext"],
        &reply["additional_context"],
    ]);
    Ok(if says(&["deny", "block"]) || event.is_gate() && reply["continue"] == false {
        Decision::Deny(why)
    } else if says(&["ask", "defer"]) {
        Decision::Ask(why)
    } else if context.is_empty() {
        Decision::Pass
    } else {
        Decision::Context(context)
    })
}
