use serde_json::json;

use super::{TO_PROJECT, piped, tables};
use crate::support::sandbox::Sandbox;

#[test]
fn a_pasted_line_is_read_as_a_shell_would() {
    let here = "${workspaceFolder}";
    for (words, answers, expected) in [
        ("a; echo b", "", json!(["a"])),
        ("a|cat", "", json!(["a"])),
        ("a >/dev/null 2>&1 b", "", json!(["a", "b"])),
        ("'a;b' \"c>d\" e\\;f # g > h", "", json!(["a;b", "c>d", "e;f"])),
        (
            "`pwd` $PWD/a $PWD_LIST",
            "--secret-env PWD_LIST=L",
            json!([here, format!("{here}/a"), "${PWD_LIST}"]),
        ),
        ("$(a $(b)) `c`", "--set S_VALUE=1 --set S_VALUE_2=2", json!(["1", "2"])),
    ] {
        let (sandbox, line) = (Sandbox::new(), format!("claude mcp add s -- x {words}"));
        piped(&sandbox, &format!("install - {TO_PROJECT} {answers}"), line).ok();
        assert_eq!(tables(&sandbox)["s"]["args"], expected, "{words}");
    }
    for (words, why) in
        [("pkg>=1", "redirection"), ("; claude mcp add t -- y", "own line"), ("`a", "never closed")]
    {
        let line = format!("claude mcp add s -- x {words}");
        piped(&Sandbox::new(), &format!("install - {TO_PROJECT}"), line).exits(2).complains(why);
    }
}

#[cfg(unix)]
#[test]
fn an_answer_in_a_script_stays_text() {
    let value = "Ann's \"old\" files; echo $0";
    let install = |sandbox: &Sandbox, shell: &str, flag: &str, script: &str| {
        let server = json!({"s": {"command": shell, "args": [flag, script]}}).to_string();
        let answer = shlex::try_quote(value).unwrap();
        piped(sandbox, &format!("install - {TO_PROJECT} --set S_DIR={answer}"), server)
    };
    for script in [
        "printf %s <dir>",
        "printf %s '<dir>'",
        "printf %s \"<dir>\"",
        "printf %s \"$(echo <dir>)\"",
    ] {
        let sandbox = Sandbox::new();
        install(&sandbox, "sh", "-c", script).ok();
        let table = tables(&sandbox)["s"].take();
        let run = std::process::Command::new("sh")
            .args(["-c", table["args"][1].as_str().unwrap()])
            .env("S_DIR", table["env"]["S_DIR"].as_str().unwrap())
            .output();
        assert_eq!(String::from_utf8_lossy(&run.unwrap().stdout), value);
    }
    install(&Sandbox::new(), "cmd", "/c", "x <dir>").exits(2).complains("shell script");
}
