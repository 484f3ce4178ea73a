//! Each assistant loads a translated skill, agent or command, and reads it as its author meant.

use crate::clients::{self, claude, codex, copilot, gemini, opencode};
use crate::support::catalog::{TestCatalog, document};
use crate::support::everything::for_all;
use crate::support::sandbox::{Sandbox, write};

#[test]
fn every_assistant_loads_an_adapted_skill() {
    let sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    let mut catalog = TestCatalog::new(&sandbox, "team");
    let long = format!("description: {}", "Reviews 😀 code. ".repeat(64));
    let headers = [
        ("long", long.as_str()),
        ("number", "description: 1.10"),
        ("1e3", "description: D"),
        ("hint", "description: D\nargument-hint: [file]\nallowed-tools:"),
        ("meta", "description: D\nmetadata: [a]\nuser-invocable: yes"),
        ("manual", "description: MANUAL-MARK\ndisable-model-invocation: \"true\""),
    ];
    for (name, header) in headers {
        catalog.skill(name, "").with(for_all());
        let text = format!("---\nname: {name}\n{header}\n---\nGo.\n");
        catalog.file(&format!("common/skills/{name}/SKILL.md"), text);
    }
    let assistants = "claude,opencode,codex,gemini,copilot";
    sandbox.rigger(&format!("install ../team --assistant {assistants} --scope project --yes")).ok();

    for skills in [claude::skills, opencode::skills, codex::skills, gemini::skills, copilot::skills]
    {
        let loaded = skills(&sandbox);
        // Gemini CLI has the manual one as a command.
        for (name, _) in &headers[..headers.len() - 1] {
            assert!(loaded.iter().any(|skill| skill == name), "{name} is not in {loaded:?}");
        }
    }
    for skills in [claude::skills, opencode::skills, codex::skills, copilot::skills] {
        assert!(skills(&sandbox).iter().any(|skill| skill == "manual"));
    }
    let prompt = codex::prompt(&sandbox);
    assert_eq!((prompt.mentions("hint/SKILL.md"), prompt.mentions("MANUAL-MARK")), (1, 0));
}

fn installed(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    for (path, text) in files {
        write(sandbox.root.join("kit").join(path), text);
    }
    let assistants = "claude,opencode,codex,gemini,copilot";
    sandbox.rigger(&format!("install ../kit --assistant {assistants} --scope project --yes")).ok();
    sandbox
}

#[test]
fn every_model_is_offered_a_skill_in_any_script_and_none_a_manual_one() {
    let skill =
        |name: &str, more: &str| format!("---\nname: {name}\ndescription: {more}\n---\nGo.");
    let sandbox = installed(&[
        ("skills/写作/SKILL.md", &skill("写作", "FIRST-MARK")),
        ("skills/协作/SKILL.md", &skill("协作", "SECOND-MARK")),
        ("skills/ship/SKILL.md", &skill("ship", "MANUAL-MARK\ndisable-model-invocation: true")),
        ("agents/tutor.md", &skill("tutor", "Teaches: <example>\nuser: LAST-MARK\n</example>")),
    ]);
    codex::trust_project(&sandbox);
    for prompt in [claude::prompt, opencode::prompt, gemini::prompt, copilot::prompt] {
        let prompt = prompt(&sandbox);
        let offered =
            ["FIRST-MARK", "SECOND-MARK", "MANUAL-MARK"].map(|it| prompt.mentions(it) > 0);
        assert_eq!(offered, [true, true, false], "{}", prompt.run.output());
    }
    assert!(claude::prompt(&sandbox).mentions("LAST-MARK") > 0);
    assert_eq!(
        codex::skills(&sandbox).iter().filter(|name| name.starts_with("xie-zuo")).count(),
        2
    );
}

#[test]
fn a_commands_shell_lines_run_and_a_manual_skill_starts_when_asked() {
    let manual =
        "---\nname: ship\ndescription: D\ndisable-model-invocation: true\n---\nSHIP-$ARGUMENTS";
    let command = document(
        "go",
        "A: !`echo in$((1+1))line`\n```!\necho bl$((1+2))ock\n```\n`x!` touch stray `y`",
    );
    let sandbox = installed(&[("skills/ship/SKILL.md", manual), ("commands/go.md", &command)]);
    let with_gemini = |name| gemini::send(&sandbox, &format!("--yolo -p '/{name} now'"));
    let with_opencode = |name| opencode::send(&sandbox, &format!("--command {name} now"));
    for go in [with_gemini("go"), with_opencode("go")] {
        assert!(go.mentions("in2line") > 0 && go.mentions("bl3ock") > 0, "{}", go.run.output());
    }
    assert!(!sandbox.project.join("stray").exists());
    for ship in [with_gemini("ship"), with_opencode("ship")] {
        assert!(ship.mentions("SHIP-now") > 0, "{}", ship.run.output());
    }
}
