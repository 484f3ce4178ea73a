//! What a person has set on a file outlives an update of it, and a call of `claude`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, read, snapshot, write};

#[test]
fn an_update_keeps_modes_and_changes_only_the_executable_bits() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    let script = "common/skills/review/run.sh";
    catalog.agent("helper", "One").skill("review", "One").file(script, "one");
    sandbox.rigger(&format!("install {} --assistant claude -y", catalog.path())).ok();
    let files = ["agents/helper.md", "skills/review/SKILL.md", "skills/review/run.sh"]
        .map(|name| sandbox.home.join(".claude").join(name));
    for file in &files {
        fs::set_permissions(file, fs::Permissions::from_mode(0o640)).unwrap();
    }
    catalog.agent("helper", "Two").skill("review", "Two").script(script, "two");
    let modes = || files.each_ref().map(|file| file.metadata().unwrap().mode() & 0o777);
    sandbox.rigger("update -y").ok();
    assert_eq!(modes(), [0o640, 0o640, 0o750]);
    sandbox.rigger("undo -y").ok();
    assert_eq!(modes(), [0o640; 3]);
}

#[test]
fn a_file_that_claude_replaces_stays_the_same_file_wherever_the_run_is_killed() {
    for point in 1.. {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        let mut catalog = TestCatalog::new(&sandbox, "team");
        catalog.server("api", serde_json::json!({ "command": "server" }));
        catalog.claude_plugin("kit", "One");
        let files = [".mcp.json", ".claude/settings.json"].map(|name| sandbox.project.join(name));
        let twins = ["servers", "settings"].map(|name| sandbox.root.join(name));
        for (file, twin) in files.iter().zip(&twins) {
            write(file, "{}\n");
            fs::hard_link(file, twin).unwrap();
        }
        let line = format!("install {} --scope project --assistant claude -y", catalog.path());
        let run =
            Run::of(sandbox.rigger_command(&line).env("RIGGER_FAULT", format!("kill:{point}")));
        sandbox.rigger("history").ok();
        for (file, twin) in files.iter().zip(&twins) {
            assert_eq!(file.metadata().unwrap().ino(), twin.metadata().unwrap().ino(), "{point}");
        }
        assert!(snapshot(&sandbox.project).keys().all(|name| !name.contains(".rigger-")));
        if run.code != Some(137) {
            run.ok();
            assert!(read(&twins[0]).contains("api") && read(&twins[1]).contains("kit"));
            assert!(!fake_claude::calls(&sandbox).is_empty());
            break;
        }
    }
}
