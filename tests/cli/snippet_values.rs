//! Values stay data, credentials stay out of files, and literals stay as they were typed.

use serde_json::{Value, json};

use crate::support::sandbox::{Run, Sandbox, read};

const TO_CURSOR: &str = "--assistant cursor --scope project --yes";

fn tables(sandbox: &Sandbox) -> Value {
    let manifest = read(sandbox.project.join("rigger.toml"));
    toml_edit::de::from_str::<Value>(&manifest).unwrap()["servers"].take()
}

/// A value with no vendor's shape.
fn token() -> String {
    "w4Kd8PzT6".repeat(3)
}

/// `rigger mcp add s <flags> <words>`, with `MINE` exported.
fn add(sandbox: &Sandbox, flags: &str, words: &[&str]) -> Run {
    let mut command = sandbox.rigger_command(&format!("mcp add s {TO_CURSOR} {flags}"));
    Run::of(command.args(words).env("MINE", "1"))
}

fn added(flags: &str, words: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    add(&sandbox, flags, words).exits(0);
    tables(&sandbox)["s"].take()
}

#[cfg(unix)]
#[test]
fn a_script_reads_its_variables_itself() {
    let script = r#"printf '%s|' "${Q}" "${Q}s""#;
    let table = added("", &["-e", "Q=$(echo ran) \"", "--", "sh", "-c", script]);
    let output = std::process::Command::new("sh")
        .args(["-c", table["args"][1].as_str().unwrap()])
        .env("Q", table["env"]["Q"].as_str().unwrap())
        .output();
    assert_eq!(output.unwrap().stdout, b"$(echo ran) \"|$(echo ran) \"s|");
    assert!(!table["args"].to_string().contains("${"));
}

#[test]
fn a_variable_that_cannot_be_left_to_the_shell_is_refused() {
    for command in [
        &["cmd", "/c", "srv ${Q}"][..],
        &["cmd", "/c", "srv", "${Q}"],
        &["bash", "-lc", "srv '${Q}'"],
        &["ssh", "host", "srv ${Q}"],
    ] {
        let words = [&["-e", "Q=a&b", "--"], command].concat();
        add(&Sandbox::new(), "", &words).exits(2).complains("as code");
    }
}

#[test]
fn an_answer_is_quoted_for_the_remote_shell() {
    for (answer, words, args) in [
        ("a;b", &["host", "srv <dir> --all"][..], &["host", "srv 'a;b' --all"][..]),
        (
            "a;b",
            &["-p", "22", "host", "-T", "srv", "<dir>"],
            &["-p", "22", "host", "-T", "srv", "'a;b'"],
        ),
        ("a;b", &["host", "srv \"in", "<dir>\""], &["host", "srv \"in", "\"'a;b'\"\""]),
        ("a;b", &["-Ti", "keys/<dir>", "host", "srv"], &["-Ti", "keys/a;b", "host", "srv"]),
        ("a/b", &["host", "sh -c 'srv <dir>'"], &["host", "sh -c 'srv a/b'"]),
    ] {
        let table = added(&format!("--set S_DIR={answer}"), &[&["--", "ssh"], words].concat());
        assert_eq!(table["args"], json!(args));
    }
    let nested = ["--", "ssh", "host", "sh -c 'srv <dir>'"];
    add(&Sandbox::new(), "--set S_DIR=a;b", &nested).exits(2).complains("shell script");
}

#[test]
fn an_answer_stays_text_in_a_script_that_no_variable_reaches() {
    let table = added("--set S_DIR=a;b", &["--", "nice", "sh", "-c", "-x", "srv <dir>"]);
    assert_eq!(table["args"][3], "srv 'a;b'");
    let fish = ["--", "fish", "-c", "srv <dir>"];
    add(&Sandbox::new(), "--set S_DIR=a;b", &fish).exits(2).complains("shell script");
    assert_eq!(added("--set S_DIR=a/b", &fish)["args"][1], "srv a/b");
}

#[test]
fn a_secret_in_a_script_takes_only_its_own_word() {
    for value in ["YOUR_API_KEY", "<your key>", &token()] {
        let script = format!("API_KEY={value}; srv --read-only");
        let table = added("--secret-env API_KEY=MINE", &["--", "bash", "-c", &script]);
        assert_eq!(table["args"][1], "API_KEY=\"$API_KEY\"; srv --read-only");
        assert_eq!(table["env"], json!({"API_KEY": "${API_KEY}"}));
    }
    let table = added("--set S_DIR=a;b", &["--", "sh", "-c", "srv <dir> --all"]);
    assert_eq!(table["args"][1], "srv \"$S_DIR\" --all");
    assert_eq!(table["env"]["S_DIR"], "a;b");
}

#[test]
fn a_credential_without_a_telling_name_is_refused_unseen_and_the_hint_works() {
    let token = token();
    for (line, secret) in [
        ("-e DSN=root:Otter77z@tcp(db:3306)/x -- srv", "DSN"),
        ("-e DB_PW=Otter77z -- srv", "DB_PW"),
        ("-- srv --connect ann/Otter77z@db:1521/main", "S_SECRET"),
        ("--url https://mcp.acme.test/TOKEN/github/sse", "S_SECRET"),
        ("--url http://acme.test/mcp/TOKEN", "S_SECRET"),
        ("-- srv -k TOKEN", "S_SECRET"),
        ("-- srv TOKEN", "S_SECRET"),
        ("-- srv <TOKEN>", "S_SECRET"),
        ("-e API_KEY=Otter77z -- srv --with a,Otter77z", "API_KEY"),
    ] {
        let (sandbox, line) = (Sandbox::new(), line.replace("TOKEN", &token));
        let words = Vec::from_iter(line.split(' '));
        let is_clean = |text: &str| {
            !["otter77z", &token.to_lowercase()].iter().any(|it| text.to_lowercase().contains(it))
        };
        let run = add(&sandbox, "", &words);
        assert!(is_clean(&run.stdout) && is_clean(&run.stderr), "{line}");
        run.exits(2).complains("--secret-env").complains(&format!("{secret}=<VAR_NAME>"));
        add(&sandbox, &format!("--secret-env {secret}=MINE"), &words).exits(0);
        for file in ["rigger.toml", ".cursor/mcp.json"] {
            assert!(is_clean(&read(sandbox.project.join(file))), "{line}");
        }
    }
}

#[test]
fn ordinary_words_stay_as_they_were_typed() {
    let hash = "3b18e512dba79e4c8300dd08aeb37f8e728b8dad";
    let words = [
        hash,
        &format!("acme/docs:1.2@sha256:{hash}"),
        &format!("https://github.com/acme/docs/tree/{hash}"),
        "@acme/k8s-s3-ec2-mcp-server@next",
        "k8s-s3-ec2-mcp-server-v2",
        "placeholder-image-mcp",
        "npm:docs-mcp@1.2.0",
        "acme/docs@feature/x",
        "git@acme.test:team/docs.git",
        "Bob <bob@acme.io>",
        "--folder-id",
        &token(),
    ];
    assert_eq!(added("", &[&["--", "srv"], &words[..]].concat())["args"], json!(words));
}

#[test]
fn cursor_passes_on_what_a_container_inherits() {
    let sandbox = Sandbox::new();
    add(&sandbox, "", &["--", "docker", "run", "-e", "REGION", "img"]).exits(0);
    assert!(read(sandbox.project.join(".cursor/mcp.json")).contains("\"${env:REGION}\""));
}

#[test]
fn what_follows_a_scripts_file_is_no_script() {
    let table = added("--set S_CONFIG=a;b", &["--", "bash", "start.sh", "-c", "<config>"]);
    assert_eq!(table["args"], json!(["start.sh", "-c", "a;b"]));
}
