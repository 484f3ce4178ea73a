//! Whole sessions, compared with the transcripts in `snapshots/expected`. After an intended change,
//! run `SNAPSHOTS=overwrite cargo test --test cli snapshots` and review the diff.

mod fixture;
mod transcript;

use std::collections::BTreeMap;
use std::fs;

use self::fixture::{FETCH, SETTINGS, publish, sandbox};
use self::transcript::Transcript;
use crate::support::sandbox::{Sandbox, files_containing, read, write};
use crate::support::world::own_dir;

/// Everything that one assistant can take, from installing to removing.
fn life_cycle(assistant: &str, scope: &str) {
    let sandbox = sandbox();
    let mut log = Transcript::new(&sandbox);
    let at = format!("--assistant {assistant} --scope {scope}");
    let token = match assistant {
        // Claude Desktop expands no variables.
        "claude-desktop" => "--secret-cmd 'TOKEN=vault read team/token'",
        _ => "--secret-env TOKEN=MY_TOKEN",
    };
    let install = format!("install pack:all {token} {FETCH} {SETTINGS} {at}");
    log.run(&format!("{install} --dry-run --json"));
    // Asserted, so that regenerating cannot accept a session in which nothing worked.
    let installed = (assistant, scope) != ("claude-desktop", "project");
    log.run(&format!("{install} --yes")).exits(if installed { 0 } else { 2 });
    // Not in the pack, since only some assistants can fetch a header by a command.
    log.run(&format!("install mcp:vault-remote {FETCH} {at} --yes"));
    log.files();
    if installed {
        for report in ["check", "ls", "info mcp:local", "doctor"] {
            log.both(&format!("{report} {at}"));
        }
        if scope == "project" {
            log.both("sync --check");
        }

        import_as_own(&sandbox, &mut log, &at);
        log.files();

        log.note("the records are back, and the catalog has a new release");
        publish(&sandbox, 2);
        log.run(&format!("update {at} --dry-run --json"));
        log.run(&format!("update {at} --yes --diff")).ok();
        log.files();
        log.run(&format!("remove mcp:local {at} --yes --json"));
        log.run(&format!("remove --all {at} --yes")).ok();
        log.files();
    }
    log.matches(&format!("{assistant}-{scope}"));
}

/// `import` leaves out what rigger installed, so the records are taken away meanwhile.
fn import_as_own(sandbox: &Sandbox, log: &mut Transcript, at: &str) {
    log.note("without the records, everything counts as the user's own");
    let records = [own_dir(sandbox).join("state.json"), sandbox.project.join("rigger.lock")];
    // The sandbox's random name may or may not look like a secret, so `import` must not see it.
    let bin = sandbox.bin.to_str().unwrap();
    let files = files_containing(&sandbox.home, bin).into_iter().chain(records.clone());
    let saved: BTreeMap<_, _> =
        files.filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?))).collect();
    for (path, text) in &saved {
        if records.contains(path) {
            fs::remove_file(path).unwrap();
        } else {
            write(path, text.replace(bin, "/opt/bin"));
        }
    }
    log.run(&format!("import ../imported {at} --dry-run --json"));
    log.run(&format!("import ../imported {at}")).ok();
    saved.iter().for_each(|(path, text)| write(path, text));
}

macro_rules! life_cycles {
    ($($module:ident = $assistant:literal,)+) => {$(
        mod $module {
            #[test]
            fn user() {
                super::life_cycle($assistant, "user");
            }

            #[test]
            fn project() {
                super::life_cycle($assistant, "project");
            }
        }
    )+};
}

life_cycles! {
    claude = "claude",
    opencode = "opencode",
    codex = "codex",
    gemini = "gemini",
    copilot = "copilot",
    cursor = "cursor",
    claude_desktop = "claude-desktop",
}

/// Personal entries beside the team's, in a repository that tracks some of the assistants' files.
#[test]
fn local() {
    let sandbox = sandbox();
    let all = "--assistant claude,opencode,codex,gemini,copilot,cursor";
    let team = "install mcp:local --secret-env TOKEN=MY_TOKEN --assistant claude,opencode,codex";
    sandbox.rigger(&format!("{team} --scope project --yes")).ok();
    sandbox.commit(&sandbox.project);
    write(sandbox.project.join(".git/info/exclude"), "*.log\n");
    let mut log = Transcript::new(&sandbox);
    let answers = format!("--secret-env TOKEN=MY_TOKEN {FETCH} {SETTINGS}");
    log.run(&format!("install pack:all {answers} {all} --scope local --yes")).ok();
    log.files();
    for report in ["ls", "info mcp:local", "sync --check", "check mcp:local hook:x", "history"] {
        log.run(report).ok();
    }
    log.run("install mcp:events --assistant cursor --scope project --yes").exits(2);
    publish(&sandbox, 2);
    log.run("outdated skill:x");
    log.run("update --scope local --yes --summary").ok();
    assert_eq!(sandbox.git(&sandbox.project, "status --porcelain"), "");
    log.run("remove --all --scope local --yes --summary").ok();
    log.files();
    log.matches("local");
}

/// Assistants that share files, a teammate's clone, and the history.
#[test]
fn team() {
    let sandbox = sandbox();
    let mut log = Transcript::new(&sandbox);
    let at = "--assistant claude,opencode,codex,gemini,copilot,cursor --scope project";
    log.run(&format!("install mcp:local skill:x context:x --secret-env TOKEN=MY_TOKEN {at} --yes"));
    log.files();
    log.run("remove skill:x context:x --assistant codex --scope project --yes --summary");
    log.files();
    log.both("history");
    log.run("undo --dry-run --json");
    log.run("undo --yes").ok();
    log.files();

    log.note("a clone that has only the lock, on a machine without records");
    let own = own_dir(&sandbox);
    fs::remove_file(own.join("state.json")).unwrap();
    fs::remove_dir_all(own.join("history")).unwrap();
    fs::remove_dir_all(sandbox.project.join(".agents")).unwrap();
    log.both("sync --check");
    log.run("sync --dry-run --json");
    log.run("sync --yes").ok();
    log.files();

    log.note("the catalog has a new release");
    publish(&sandbox, 2);
    log.both("outdated");
    log.run("update --scope project --assistant gemini --yes").ok();
    log.files();
    log.matches("team");
}

#[test]
fn drift() {
    let sandbox = sandbox();
    let mut log = Transcript::new(&sandbox);
    let at = "--assistant opencode --scope project";
    sandbox.rigger(&format!("install mcp:events skill:x agent:x {at} --yes")).ok();

    log.note("the skill and the server are edited, and the agent is deleted");
    let file = |name| sandbox.project.join(name);
    write(
        file(".opencode/skills/x/SKILL.md"),
        read(file(".opencode/skills/x/SKILL.md")) + "Mine\n",
    );
    write(file("opencode.json"), read(file("opencode.json")).replace("/v1", "/mine"));
    fs::remove_file(file(".opencode/agents/x.md")).unwrap();
    log.files();
    for report in ["check --diff", "doctor", "sync --check"] {
        log.both(report);
    }
    log.both(&format!("remove skill:x {at} --yes"));
    log.run("doctor --fix --yes");
    publish(&sandbox, 2);
    log.run(&format!("update {at} --yes"));
    log.files();
    log.run(&format!("update {at} --yes --overwrite")).ok();
    log.files();
    log.matches("drift");
}

#[test]
fn errors() {
    let sandbox = sandbox();
    let mut log = Transcript::new(&sandbox);
    for line in [
        "instal skill:x",
        "install skill:x --yess",
        "install skill:x --yes --assistant claud",
        "install skill:x --yes --scope global",
        "install skill:x",
        "install skill:y --yes",
        "install x --yes",
        "install ./absent --yes",
        "install skill:x --yes --assistant claude-desktop",
        "install mcp:vault --yes --secret-env OTHER=NAME",
        "install mcp:vault --yes",
        "install mcp:tuned --yes --set limit=many",
        "remove skill:x --yes",
        "update skill:x --yes",
        "info skill:y",
        "sync --yes",
        "undo --yes",
    ] {
        log.both(line);
    }
    let install = "install skill:x mcp:events --yes --assistant opencode --scope project";
    for (path, text) in [
        (".opencode/skills/x/SKILL.md", "Mine\n"),
        ("opencode.json", "{ \"theme\": \n"),
        ("rigger.lock", "version = 99\n"),
        ("rigger.lock", "<<<<<<< ours\n"),
        (".agent-rigger/config.json", "{ \"defaultScope\": 1 }"),
        ("../my home/.config/agent-rigger/state.json", "{ \"version\": 99 }"),
        ("../my home/.config/agent-rigger/state.json", "{"),
    ] {
        log.note(&format!("{path} holds {text:?}"));
        let path = sandbox.project.join(path);
        let former = fs::read(&path);
        write(&path, text);
        log.both(install);
        assert_eq!(read(&path), text);
        former.map_or_else(|_| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let _ = fs::remove_dir_all(sandbox.project.join(".opencode"));
    }
    log.files();
    log.matches("errors");
}
