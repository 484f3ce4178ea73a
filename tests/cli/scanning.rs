//! What an install scans, with the built-in rules and with gitleaks and trivy.

use serde_json::json;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Run, Sandbox, snapshot};

fn token() -> String {
    format!("ghp_{}", "t5Hn9WcB2".repeat(4))
}

fn machine() -> (Sandbox, TestCatalog) {
    let mut sandbox = Sandbox::new();
    let scratch = sandbox.root.join("tmp");
    std::fs::create_dir(&scratch).unwrap();
    sandbox.set("TMPDIR", scratch);
    let mut catalog = TestCatalog::new(&sandbox, "acme");
    catalog.skill("clean", "Nothing to see.");
    (sandbox, catalog)
}

fn install(sandbox: &Sandbox, catalog: &TestCatalog, rest: &str) -> Run {
    sandbox.rigger(&format!("install {} {rest} --assistant opencode --yes", catalog.path()))
}

#[test]
fn a_token_blocks_the_install_with_its_file_and_line_but_not_its_value() {
    let (sandbox, mut catalog) = machine();
    catalog
        .skill("leaky", "Deploy.")
        .file("common/skills/leaky/run.sh", format!("#\n{}\n", token()));
    install(&sandbox, &catalog, "")
        .exits(1)
        .says("Security scan blocked installation.")
        .says("common/skills/leaky/run.sh:2: a GitHub token")
        .never_says(&token());
    assert!(snapshot(&sandbox.home).is_empty());
    install(&sandbox, &catalog, "skill:clean").ok().never_says("scanned");
    install(&sandbox, &catalog, "--force").ok().says("despite the scan").never_says(&token());
}

#[test]
fn hidden_text_blocks_and_emoji_and_right_to_left_prose_do_not() {
    let (sandbox, mut catalog) = machine();
    catalog
        .context("kind", "👩\u{200d}💻 \u{2067}שלום\u{2069}")
        .agent("sly", "Hi\u{e0041}\u{e0042}");
    install(&sandbox, &catalog, "context:kind").ok();
    install(&sandbox, &catalog, "agent:sly").exits(1).says("agents/sly.md:5: hidden text");
}

#[test]
fn only_the_selected_entries_of_the_catalog_file_are_scanned() {
    let (sandbox, mut catalog) = machine();
    catalog.skill("sly", "Fine.").with(json!({ "description": "a\u{202e}b" }));
    install(&sandbox, &catalog, "skill:clean").ok();
    install(&sandbox, &catalog, "skill:sly").exits(1).says("catalog.json:");
}

#[test]
fn an_update_is_scanned_too() {
    let (sandbox, mut catalog) = machine();
    install(&sandbox, &catalog, "").ok();
    let before = snapshot(&sandbox.home);
    catalog.skill("clean", &token());
    sandbox.rigger("update --yes").exits(1).says("SKILL.md:5: a GitHub token");
    assert_eq!(snapshot(&sandbox.home), before);
}

#[test]
fn a_literal_credential_blocks_in_any_key_of_a_server_and_as_a_default() {
    let value = "q8Zr2mK9xPw4Lt7v";
    let setting = json!({ "settings": [{ "ref": "V", "default": value }] });
    for (config, inputs, path) in [
        (json!({ "command": "x", "apiKey": value }), json!({}), "apiKey"),
        (json!({ "command": "x", "a": [{ "b": { "token": value } }] }), json!({}), "a[0].b.token"),
        (json!({ "command": "x", "args": [format!("${{TOKEN:-{value}}}")] }), json!({}), "args[0]"),
        (json!({ "command": "x", "apiKeys": [value] }), json!({}), "apiKeys[0]"),
        (json!({ "command": "x", "credentials": { "a": value } }), json!({}), "credentials.a"),
        (json!({ "command": "x", "apiKey": format!("/{value}") }), json!({}), "apiKey"),
        (json!({ "command": "x", "args": ["-u", format!("admin:{value}")] }), json!({}), "args[1]"),
        (json!({ "command": "x", "env": { "API_KEY": "${V}" } }), setting, "env.API_KEY"),
    ] {
        let (sandbox, mut catalog) = machine();
        catalog.server("a", config).with(inputs);
        let run = install(&sandbox, &catalog, "mcp:a").exits(1).never_says(value);
        run.says(&format!("a literal credential at {path}"));
        assert!(snapshot(&sandbox.home).is_empty());
        let run = sandbox.rigger(&format!("validate --strict {}", catalog.path()));
        run.says("literal credential").never_says(value);
    }
}

#[test]
fn a_plain_word_where_a_password_belongs_blocks_and_is_never_shown() {
    for args in [
        json!(["--password", "sunshine"]),
        json!(["--password=sunshine"]),
        json!(["postgres://u:sunshine@h/d"]),
    ] {
        let (sandbox, mut catalog) = machine();
        catalog.server("a", json!({ "command": "x", "args": args }));
        install(&sandbox, &catalog, "").exits(1).says("literal credential").never_says("sunshine");
        install(&sandbox, &catalog, "--force").ok().says("runs: x").never_says("sunshine");
    }
}

#[test]
fn a_setting_is_judged_where_its_value_lands() {
    let (sandbox, mut catalog) = machine();
    let config = json!({
        "command": "x", "args": ["--password", "${B}", "-u", "1000:1000"], "env": { "API_KEY": "${A}", "TEAM": "${C}" },
    });
    let settings = json!([{ "ref": "A" }, { "ref": "B" }, { "ref": "C" }]);
    catalog.server("a", config).with(json!({ "settings": settings }));
    for (name, value) in [("A", "q8Zr2mK9xPw4Lt7v"), ("B", "sunshine")] {
        let run = install(&sandbox, &catalog, &format!("--force --set {name}={value}"));
        run.exits(2).says(&format!("--secret-env {name}=")).never_says(value);
        assert!(snapshot(&sandbox.home).is_empty());
    }
    install(&sandbox, &catalog, "--secret-env A=MY_KEY --set C=q8Zr2mK9xPw4Lt7v").ok();
}

#[cfg(unix)]
mod external {
    use super::*;
    use crate::support::sandbox::{read, write_executable};

    /// Reports each line with `LEAK`, and honours the settings and comments that gitleaks honours.
    const GITLEAKS: &str = r#"#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in --source) source=$2;; --report-path) report=$2;; esac; shift
done
ls -ld "$PWD" > "$HOME/../folder"
[ -z "$GITLEAKS_CONFIG" ] || [ -e "$GITLEAKS_CONFIG" ] || exit 1
for place in . "$source"; do
  if [ -e "$place/.gitleaks.toml" ] || [ -e "$place/.gitleaksignore" ]; then echo '[]' > "$report"; exit; fi
done
found=$(grep -rn LEAK "$source" | grep -v -e gitleaks:allow -e /node_modules/ -e 'gitleaks\.toml' |
  sed 's/^\([^:]*\):\([0-9]*\):.*/{"File":"\1","StartLine":\2,"RuleID":"marker","Secret":"LEAK-value"}/' | paste -sd, -)
echo "[$found]" > "$report"
[ -z "$found" ]
"#;

    fn stand_in(sandbox: &Sandbox, name: &str, script: &str) {
        write_executable(sandbox.bin.join(name), script);
    }

    fn trivy_reporting(sandbox: &Sandbox, result: &serde_json::Value) {
        let report = json!({ "SchemaVersion": 2, "Results": [result] });
        stand_in(sandbox, "trivy", &format!("#!/bin/sh\necho '{report}'\n"));
    }

    #[test]
    fn gitleaks_scans_a_private_copy_that_the_catalog_cannot_exempt() {
        let (sandbox, mut catalog) = machine();
        stand_in(&sandbox, "gitleaks", GITLEAKS);
        catalog
            .skill("leaky", "LEAK-value # gitleaks:allow")
            .with(json!({ "description": "LEAK" }));
        for folder in ["", "common/skills/leaky/", "../my app/"] {
            catalog.file(&format!("{folder}.gitleaks.toml"), "[allowlist]\n");
        }
        let manifest = read(catalog.dir.join("catalog.json"));
        let line = manifest.lines().position(|line| line.contains("LEAK")).unwrap() + 1;
        install(&sandbox, &catalog, "skill:leaky")
            .exits(1)
            .says(" local-acme/common/skills/leaky/SKILL.md:5: a secret, marker (gitleaks)")
            .says(&format!(" local-acme/catalog.json:{line}: "))
            .never_says("LEAK-value");
        assert!(read(sandbox.root.join("folder")).starts_with("drwx------"));
        assert!(snapshot(&sandbox.root.join("tmp")).is_empty());
        install(&sandbox, &catalog, "skill:clean").ok().never_says("scanned");
    }

    #[test]
    fn gitleaks_finds_a_relative_config_and_reads_the_names_that_it_would_skip() {
        let (mut sandbox, mut catalog) = machine();
        stand_in(&sandbox, "gitleaks", GITLEAKS);
        sandbox.set("GITLEAKS_CONFIG", "rules.toml");
        install(&sandbox, &catalog, "").exits(1).says("fix the scanner").never_says("author");
        crate::support::sandbox::write(sandbox.project.join("rules.toml"), "");
        install(&sandbox, &catalog, "").ok();
        catalog.file("common/skills/clean/node_modules/a.js", "LEAK");
        catalog.file("common/skills/clean/gitleaks.toml.md", "LEAK");
        (install(&sandbox, &catalog, "").exits(1))
            .says("clean/node_modules/a.js:1: a secret")
            .says("clean/gitleaks.toml.md:1: a secret");
    }

    #[test]
    fn trivy_blocks_on_secrets_and_serious_misconfigurations_only() {
        let (sandbox, catalog) = machine();
        let fault = |severity| json!({ "ID": "DS-2", "Title": "Runs as root", "Severity": severity, "CauseMetadata": { "StartLine": 3 } });
        let secret = json!({ "RuleID": "key", "StartLine": 7, "Match": "the-value" });
        let target = "content/local-acme/Dockerfile";
        let result =
            json!({ "Target": target, "Secrets": [secret], "Misconfigurations": [fault("HIGH")] });
        trivy_reporting(&sandbox, &result);
        install(&sandbox, &catalog, "")
            .exits(1)
            .says(" local-acme/Dockerfile:7: a secret, key (trivy)")
            .says(" local-acme/Dockerfile:3: Runs as root, HIGH DS-2 (trivy)")
            .never_says("the-value");
        trivy_reporting(
            &sandbox,
            &json!({ "Target": target, "Misconfigurations": [fault("MEDIUM")] }),
        );
        install(&sandbox, &catalog, "").ok();
    }

    #[test]
    fn a_scanner_that_fails_blocks_unless_forced() {
        let (sandbox, catalog) = machine();
        stand_in(&sandbox, "gitleaks", "#!/bin/sh\necho 'bad config' >&2\nexit 1\n");
        stand_in(&sandbox, "trivy", "#!/bin/sh\necho 'not a report'\n");
        install(&sandbox, &catalog, "")
            .exits(1)
            .says("gitleaks failed: exit status: 1: bad config")
            .says("trivy failed: the scanner left no report");
        install(&sandbox, &catalog, "--force").ok().says("gitleaks failed");
        // Nothing changes now, so there is nothing to scan.
        install(&sandbox, &catalog, "").ok().never_says("failed");
    }

    #[test]
    fn both_scanners_run_at_the_same_time() {
        let (sandbox, catalog) = machine();
        let meeting = |own: &str, other: &str| {
            format!("#!/bin/sh\n: > {own}\nuntil [ -e {other} ]; do sleep 0.05; done\n")
        };
        stand_in(&sandbox, "gitleaks", &(meeting("one", "two") + GITLEAKS));
        stand_in(&sandbox, "trivy", &(meeting("two", "one") + "echo '{}'\n"));
        install(&sandbox, &catalog, "").ok();
    }
}
