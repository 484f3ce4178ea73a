//! `hook run`: stands between an assistant and a hook's script, or a guardrail's rules. It runs
//! before every tool call, so it opens no config and no state.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::assistants;
use crate::guard::{self, BaseFolders, Guard};
use crate::hooks::script::{self, ToolMatcher};
use crate::hooks::{Decision, Event, HookDialect, Occasion, Reply, ToolCall};
use crate::model::effect;
use crate::model::names::AssistantId;
use crate::sys::machine::Machine;
use crate::sys::process::Deadline;

/// Time to end a script that is late. An assistant's own timeout is later still.
const OVERTIME: Duration = Duration::from_secs(2);

/// An adapter call, as an assistant's config spells it.
pub struct AdapterCall<'a> {
    /// `None` for a client that has picked the hook up from Claude Code's settings.
    pub assistant: Option<AssistantId>,
    pub event: Event,
    pub matcher: Option<&'a str>,
    pub timeout: Duration,
    pub judge: Judge<'a>,
}

/// A path that is not absolute starts at the project's root.
#[derive(Clone, Copy)]
pub enum Judge<'a> {
    Guard(&'a Path),
    Script { interpreter: &'a [String], file: &'a Path },
}

/// Never fails: a fault is a reply too. So are a panic and a check that hangs, whose replies go to
/// `exit_with`: an assistant lets the call through if its hook aborts or runs out of time.
pub fn run(call: &AdapterCall<'_>, input: impl Read, exit_with: fn(Event, &Reply) -> !) -> Reply {
    let payload = HookDialect::receive(input);
    let borrower = payload.as_ref().ok().and_then(assistants::borrower_of_claude_hooks);
    let assistant = call.assistant.or(borrower).unwrap_or(AssistantId::Claude);
    let Some(dialect) = assistants::get(assistant).hook_dialect() else {
        let stderr = format!("rigger: the hooks of {assistant} are unknown");
        return Reply {
            stderr,
            code: if call.event.is_gate() { 2 } else { 1 },
            ..Reply::default()
        };
    };
    if let (Some(AssistantId::Claude), Some(borrower)) = (call.assistant, borrower) {
        // Where the hook is installed for that client, it has an entry of its own.
        let dialect = assistants::get(borrower).hook_dialect().unwrap_or(dialect);
        return dialect.reply(call.event, Decision::Pass);
    }
    let mut remarks = String::new();
    let event = call.event;
    std::panic::set_hook(Box::new(move |panic| {
        exit_with(event, &fault(dialect, event, &anyhow!("rigger has crashed: {panic}")))
    }));
    let give_up = || {
        let late = anyhow!("no answer within {} s", call.timeout.as_secs());
        exit_with(event, &fault(dialect, event, &late))
    };
    let work = || decide(call, dialect, payload?, &mut remarks);
    match watched(call.timeout + OVERTIME, work, give_up) {
        Ok(decision) => {
            let mut reply = dialect.reply(call.event, decision);
            if reply.stderr.is_empty() {
                reply.stderr = remarks;
            }
            reply
        }
        Err(error) => fault(dialect, event, &error),
    }
}

/// Does not return while `give_up` runs, so that there is only one reply.
fn watched<T>(limit: Duration, work: impl FnOnce() -> T, give_up: impl FnOnce() + Send) -> T {
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                give_up();
            }
        });
        work()
    })
}

fn fault(dialect: &HookDialect, event: Event, error: &anyhow::Error) -> Reply {
    if event.is_gate() {
        let why = format!("rigger blocked this, since a hook could not check it: {error:#}");
        dialect.reply(event, Decision::Deny(why))
    } else {
        Reply { stderr: format!("rigger: {error:#}"), code: 1, ..Reply::default() }
    }
}

fn decide(
    call: &AdapterCall<'_>,
    dialect: &HookDialect,
    payload: Value,
    remarks: &mut String,
) -> Result<Decision> {
    let (Judge::Guard(file) | Judge::Script { file, .. }) = call.judge;
    let root = project_root(dialect, file)?;
    // An entry that was picked up from Claude Code's settings is the only one, and cannot ask.
    let is_repeated = (dialect.is_repeated)(&payload);
    if is_repeated && call.assistant.is_some() {
        return Ok(Decision::Pass);
    }
    let Occasion { mut payload, calls } = dialect.read(call.event, payload, &root)?;
    let (file, matcher) = (root.join(file), ToolMatcher::new(call.matcher)?);
    let mut deadline = Deadline::after(call.timeout);
    let mut run = |interpreter: &[String], payload: &Value| {
        ensure!(file.is_file(), "{} is missing; `rigger sync` restores it", file.display());
        let (program, options) = interpreter.split_first().context("no program is named")?;
        let found = Machine::bare(PathBuf::new(), root.clone()).interpreter(program);
        let mut command = Command::new(found.unwrap_or_else(|| program.into()));
        command.args(options).arg(&file).env("CLAUDE_PROJECT_DIR", &root).current_dir(&root);
        let answer = script::run(&mut command, call.event, payload, &mut deadline)
            .with_context(|| file.display().to_string())?;
        remarks.push_str(&answer.remark);
        Ok(answer.decision)
    };
    if let (Judge::Script { interpreter, .. }, false) = (call.judge, call.event.is_about_tool()) {
        let subject = call.event.subject().and_then(|field| payload[field].as_str());
        let applies = subject.is_none_or(|subject| matcher.matches(subject));
        return if applies { run(interpreter, &payload) } else { Ok(Decision::Pass) };
    }
    let mut all = Decision::Pass;
    for tool_call in &calls {
        let Some(name) = tool_call.names().find(|name| matcher.matches(name)) else { continue };
        let decision = match call.judge {
            Judge::Guard(_) => guard(&file, tool_call, &root)?,
            Judge::Script { interpreter, .. } => {
                (payload["tool_name"], payload["tool_input"]) =
                    (name.into(), tool_call.input.clone());
                payload["cwd"] = tool_call.cwd.to_string_lossy().into();
                run(interpreter, &payload)?
            }
        };
        all = all.and(match decision {
            Decision::Ask(why) if is_repeated || !dialect.asks(name) => Decision::Deny(format!(
                "{why} (this needs the user's approval, which a hook cannot ask for here)"
            )),
            other => other,
        });
        if call.event.is_gate() && matches!(all, Decision::Deny(_)) {
            break;
        }
    }
    Ok(all)
}

fn guard(file: &Path, call: &ToolCall, root: &Path) -> Result<Decision> {
    let guard = Guard::load(file)
        .context("the guardrail's rules cannot be read; `rigger sync` restores them")?;
    if !call.names().any(|name| guard.concerns(name)) {
        return Ok(Decision::Pass);
    }
    let home = Machine::detect(std::iter::empty())?.home;
    let place = BaseFolders { cwd: call.cwd.clone(), root: root.to_owned(), home };
    let call = guard::GuardedCall::new(&Vec::from_iter(call.names()), &call.input, &place)?;
    Ok(guard.check(&call).map_or(Decision::Pass, |verdict| match verdict.rule.decision {
        effect::Decision::Ask => Decision::Ask(verdict.to_string()),
        _ => Decision::Deny(verdict.to_string()),
    }))
}

/// The search starts where the session did, and not where the call runs: a repository that was
/// cloned into the project must not supply the script.
fn project_root(dialect: &HookDialect, file: &Path) -> Result<PathBuf> {
    let named = dialect.root_variable.and_then(env::var_os).filter(|root| !root.is_empty());
    let start = match &named {
        Some(root) => PathBuf::from(root),
        None => env::current_dir().context("the working folder cannot be read")?,
    };
    if file.is_relative() {
        return Ok(start.ancestors().find(|dir| dir.join(file).exists()).unwrap_or(&start).into());
    }
    if named.is_some() {
        Ok(start)
    } else {
        Machine::bare(PathBuf::new(), start).project_root(None)
    }
}
