//! Output that cannot be delivered, and variables that cannot be used.

use super::*;
use crate::support::sandbox::Run;

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_fails_the_command() {
    let sandbox = Sandbox::new();
    TestCatalog::new(&sandbox, "kit").skill("one", "Text").register(&sandbox, "kit");
    let install = format!("install skill:one {APPLY}");
    let lines =
        ["--help", "man", "completions bash", "schema catalog", "validate ../kit", "ls --json"];
    for line in lines.into_iter().chain([&install, "check", "history"]) {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let run = Run::of(sandbox.rigger_command(line).stdout(full));
        run.exits(1).complains("cannot write to stdout: No space left");
    }
    assert_eq!(listed(&sandbox, "ls --installed"), ["kit/skill:one"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    for line in ["man", "schema catalog", "--version"] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(Run::of(sandbox.rigger_command(line).stdout(writer)).ok().stderr, "");
    }
}

#[test]
fn a_timeout_that_is_no_number_of_seconds_is_refused() {
    let mut sandbox = Sandbox::new();
    for (value, code) in [("abc", 2), ("2m", 2), ("0", 2), ("-1", 2), ("", 0), ("30", 0)] {
        sandbox.set("RIGGER_CLAUDE_TIMEOUT", value);
        let run = sandbox.rigger("history").exits(code);
        assert_eq!(run.stderr.contains("RIGGER_CLAUDE_TIMEOUT must be"), code == 2);
    }
}
