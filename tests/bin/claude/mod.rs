//! The part of Claude Code's command line that rigger calls, with its effects on files.

mod files;
mod mcp;
mod plugins;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;

use crate::records::{self, Call, Fault, When};

/// The text for standard output, or the text for standard error and exit code 1.
type Outcome<T = String> = Result<T, String>;

pub fn run(program: &Path, args: &[String]) -> ExitCode {
    let program = which::which(program).unwrap();
    let folder = program.parent().unwrap().with_file_name(records::CLAUDE_FOLDER);
    let reads_stdin = args.iter().any(|arg| arg == "-");
    let call = Call {
        args: args.to_vec(),
        cwd: std::env::current_dir().unwrap(),
        env: std::env::vars().collect(),
        stdin: reads_stdin.then(|| std::io::read_to_string(std::io::stdin()).unwrap()),
        pid: std::process::id(),
        grandchild: None,
    };
    let number = records::append(&folder.join(records::CALLS), &call);
    let outcome = with_fault(&folder, planned_fault(&folder, number, args), &call);
    let wants_json = args.iter().any(|arg| arg == "--json");
    match &outcome {
        Ok(message) if wants_json => println!("{}", json!({"outcome": "ok", "message": message})),
        Ok(message) => println!("{message}"),
        Err(message) => {
            if wants_json {
                println!("{}", json!({"outcome": "failed", "message": message}));
            }
            eprintln!("{message}");
        }
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn planned_fault(folder: &Path, number: usize, args: &[String]) -> Option<Fault> {
    let faults: Vec<(When, Fault)> = records::read(&folder.join(records::FAULTS));
    let applies = |when: &When| match when {
        When::Call(nth) => *nth == number,
        When::Arguments(words) => words.iter().all(|word| args.contains(word)),
    };
    faults.into_iter().find(|(when, _)| applies(when)).map(|(_, fault)| fault)
}

fn with_fault(folder: &Path, fault: Option<Fault>, call: &Call) -> Outcome {
    let strike = |fail, hang| match fault {
        Some(fault) if fault == fail => Err("planned failure".to_owned()),
        Some(fault) if fault == hang => wait_for_release(folder),
        _ => Ok(()),
    };
    strike(Fault::FailBefore, Fault::HangBefore)?;
    let outcome = dispatch(call);
    strike(Fault::FailAfter, Fault::HangAfter)?;
    outcome
}

fn wait_for_release(folder: &Path) -> Outcome<()> {
    let marker = folder.join(records::HANGING);
    fs::write(&marker, std::process::id().to_string()).unwrap();
    loop {
        let is_released = !marker.exists();
        // Sleeping between the two looks lets a sandbox that is being deleted go entirely.
        std::thread::sleep(Duration::from_millis(20));
        if !folder.exists() {
            return Err("the test is over".to_owned());
        }
        if is_released {
            return Ok(());
        }
    }
}

fn dispatch(call: &Call) -> Outcome {
    if call.args == ["--version"] {
        return Ok("2.1.358 (Claude Code)".to_owned());
    }
    let (words, scope) = words_and_scope(&call.args)?;
    let [or_local, or_user] = ["local", "user"].map(|default| scope.unwrap_or(default));
    match words[..] {
        ["mcp", "add-json", name, "-"] => mcp::add(name, call.stdin.as_ref().unwrap(), or_local),
        ["mcp", "add-json", name, json] => mcp::add(name, json, or_local),
        ["mcp", "remove", name] if scope.is_some() => mcp::remove(name, or_local),
        ["plugin", "marketplace", "add", source] => plugins::add_marketplace(source, or_user),
        ["plugin", "marketplace", "remove", name] => plugins::remove_marketplace(name, scope),
        ["plugin", "marketplace", "update", name] => plugins::update_marketplace(name),
        ["plugin", "install", id] => plugins::install(id, or_user),
        ["plugin", "uninstall", id] => plugins::uninstall(id, or_user),
        ["plugin", "update", id] => plugins::update(id, scope),
        _ => Err(format!("the stand-in for claude does not know {:?}", call.args)),
    }
}

fn words_and_scope(args: &[String]) -> Outcome<(Vec<&str>, Option<&str>)> {
    let (mut words, mut scope) = (Vec::new(), None);
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        match arg {
            "--" => words.extend(&mut args),
            "-s" | "--scope" => scope = args.next(),
            "--json" => {}
            _ if arg.len() > 1 && arg.starts_with('-') => {
                return Err(format!("error: unknown option '{arg}'"));
            }
            _ => words.push(arg),
        }
    }
    match scope {
        None | Some("user" | "project" | "local") => Ok((words, scope)),
        Some(other) => Err(format!("Invalid scope: {other}")),
    }
}
