//! Runs that meet other runs, other programs' writes, or a reader that has gone.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, read, read_json, write};
use crate::support::world;

/// A run that has said `line` on standard error and waits.
struct Waiting(Child, BufReader<std::process::ChildStderr>, String);

impl Waiting {
    fn at(command: &mut Command, line: &str) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !said.contains(line) {
            assert_ne!(stderr.read_line(&mut said).unwrap(), 0, "it ended, saying {said}");
        }
        Self(child, stderr, said)
    }

    fn finish(self) -> Run {
        let Self(child, mut stderr, mut said) = self;
        let output = child.wait_with_output().unwrap();
        stderr.read_to_string(&mut said).unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Run { code: output.status.code(), stdout, stderr: said }
    }
}

fn eight_servers(sandbox: &Sandbox) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    for index in 0..8 {
        catalog.server(&format!("s{index}"), serde_json::json!({ "command": "server" }));
    }
    catalog
}

#[test]
fn eight_runs_at_once_all_land_on_a_fresh_home_and_on_a_used_one() {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let source = eight_servers(&sandbox).path();
    let at_once = |line: &str| {
        let sandbox = &sandbox;
        std::thread::scope(|scope| {
            for index in 0..8 {
                scope.spawn(move || sandbox.rigger(&format!("{line} mcp:s{index} -y")).ok());
            }
        });
    };
    for (scope, claude, opencode) in [
        ("project", "my app/.mcp.json", "my app/opencode.json"),
        ("user", "my home/.claude.json", "my home/.config/opencode/opencode.json"),
    ] {
        at_once(&format!("install --scope {scope} --assistant claude,opencode {source}"));
        for (file, section) in [(claude, "mcpServers"), (opencode, "mcp")] {
            let servers = &read_json(sandbox.root.join(file))[section];
            assert_eq!(servers.as_object().unwrap().len(), 8, "{file}");
        }
    }
    assert_eq!(read(sandbox.project.join("rigger.lock")).matches("[[entry]]").count(), 8);
    assert_eq!(sandbox.rigger("check --json").ok().json()["entries"].as_array().unwrap().len(), 32);
    at_once("remove --scope project");
    at_once("remove");
    assert_eq!(world::picture(&sandbox), world::Picture::new());
}

#[test]
fn a_run_that_waits_says_so_and_then_sees_the_lock_as_it_is() {
    let sandbox = Sandbox::new();
    let install = format!("install {} --scope project -y", eight_servers(&sandbox).path());
    let lock = sandbox.project.join("rigger.lock");
    sandbox.rigger(&format!("{install} mcp:s0 --assistant opencode")).ok();
    let earlier = read(&lock);
    sandbox.rigger(&format!("{install} mcp:s1 --assistant opencode")).ok();
    let later = read(&lock);
    write(&lock, earlier);
    let held = File::open(world::own_dir(&sandbox).join("run.lock")).unwrap();
    held.lock().unwrap();
    let sync = Waiting::at(&mut sandbox.rigger_command("sync -y"), "another rigger is running");
    write(&lock, &later);
    drop(held);
    sync.finish().ok();
    assert_eq!(read(&lock), later);
    assert!(read(sandbox.project.join("opencode.json")).contains("s1"));
}

#[cfg(all(unix, debug_assertions))]
#[test]
fn runs_in_two_homes_take_turns_in_one_project() {
    let mut sandbox = Sandbox::new();
    let source = eight_servers(&sandbox).path();
    let install = format!("install {source} --scope project --assistant opencode -y");
    let waiting = format!("waiting for it to release {}", sandbox.project.display());
    let other = sandbox.root.join("other home");
    for (line, second) in
        [(format!("{install} mcp:s0"), "mcp:s1"), (format!("{install} mcp:s2"), "mcp:s3")]
    {
        sandbox.set("RIGGER_HOME", sandbox.home.clone());
        let first = paused(&sandbox, &line);
        sandbox.set("RIGGER_HOME", &other);
        let second =
            Waiting::at(&mut sandbox.rigger_command(&format!("{install} {second}")), &waiting);
        first.finish().ok();
        second.finish().ok().never_says("planning again");
    }
    assert_eq!(read(sandbox.project.join("rigger.lock")).matches("[[entry]]").count(), 4);
    sandbox.rigger("sync --check").ok();
    assert_eq!(std::fs::read_dir(&sandbox.project).unwrap().count(), 3);
}

#[cfg(debug_assertions)]
fn paused(sandbox: &Sandbox, line: &str) -> Waiting {
    Waiting::at(sandbox.rigger_command(line).env("RIGGER_FAULT", "pause:1"), "paused")
}

#[cfg(debug_assertions)]
#[test]
fn a_shared_file_that_changes_after_the_plan_is_planned_again() {
    let sandbox = Sandbox::new();
    let source = eight_servers(&sandbox).path();
    let file = sandbox.project.join("opencode.json");
    let run =
        paused(&sandbox, &format!("install {source} --scope project --assistant opencode -y"));
    write(&file, "{\"theme\": \"mine\"}");
    run.finish().ok().says("planning again");
    let config = read_json(&file);
    assert_eq!(config["theme"], "mine");
    assert_eq!(config["mcp"].as_object().unwrap().len(), 8);
}

#[cfg(debug_assertions)]
#[test]
fn an_installed_file_that_is_edited_after_the_plan_is_a_conflict() {
    let sandbox = Sandbox::new();
    let source = TestCatalog::new(&sandbox, "team").skill("review", "Text").path();
    sandbox.rigger(&format!("install {source} --assistant claude -y")).ok();
    let file = sandbox.home.join(".claude/skills/review/SKILL.md");
    let run = paused(&sandbox, "remove --all -y");
    write(&file, "mine");
    run.finish().exits(2).says("was edited after rigger installed it");
    assert_eq!(read(&file), "mine");
}

#[test]
fn a_closed_pipe_is_quiet_and_stops_nothing() {
    let sandbox = Sandbox::new();
    let install = format!("install {} --assistant opencode -y", eight_servers(&sandbox).path());
    for line in [install.as_str(), "ls", "check --json", "history", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(sandbox.rigger_command(line).stdout(writer)).ok().stderr, "", "{line}");
    }
    sandbox.rigger("check").ok().says("8 entries");
}
