//! Agents that are published in Codex's TOML.

use super::{FOR_ALL, names_in, source};
use crate::support::sandbox::{Sandbox, read};

fn agent(name: &str, rest: &str) -> String {
    format!(
        "name = \"{name}\"\ndescription = \"Reads charts\"\nmodel = \"small\"\n\
         developer_instructions = \"\"\"\nMind the tide.\n\"\"\"\n{rest}"
    )
}

#[test]
fn a_codex_agent_reaches_every_assistant_and_keeps_its_model_in_codex() {
    for file in ["crew/deck/pilot.toml", "agents/pilot.toml", ".codex/agents/pilot.toml"] {
        let sandbox = Sandbox::new();
        let pilot = agent("pilot", "sandbox_mode = \"read-only\"\n");
        source(&sandbox, "src", &[(file, pilot), ("Cargo.toml", "[package]\n".to_owned())]);
        sandbox.rigger(&format!("install ../src {FOR_ALL}")).ok();
        let text = |path: &str| read(sandbox.project.join(path));
        let codex = text(".codex/agents/pilot.toml");
        for part in ["model = \"small\"", "sandbox_mode = \"read-only\"", "Mind the tide."] {
            assert!(codex.contains(part), "{codex}");
        }
        let claude = text(".claude/agents/pilot.md");
        assert!(claude.contains("permissionMode: plan") && !claude.contains("small"), "{claude}");
        assert!(text(".cursor/agents/pilot.md").contains("readonly: true"));
        assert_eq!(names_in(&sandbox.project.join(".gemini/agents")), ["pilot.md"]);
        sandbox.rigger("check --scope project").ok();
    }
}

#[test]
fn settings_that_run_something_or_widen_access_are_left_out_and_named() {
    let sandbox = Sandbox::new();
    let rest = "sandbox_mode = \"danger-full-access\"\npermissionMode = \"bypassPermissions\"\n\
                [mcp_servers.radio]\ncommand = \"radio\"\n";
    source(&sandbox, "src", &[("pilot.toml", agent("pilot", rest))]);
    let run = sandbox.rigger(&format!("install ../src/pilot.toml {FOR_ALL}")).ok();
    run.says("the field \"mcp_servers\"").says("the field \"sandbox_mode\"");
    for path in [".codex/agents/pilot.toml", ".claude/agents/pilot.md"] {
        let text = read(sandbox.project.join(path));
        assert!(["radio", "danger", "bypass"].iter().all(|word| !text.contains(word)), "{text}");
    }
}
