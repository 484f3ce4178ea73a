//! Each assistant loads the skills whose frontmatter it would have refused.

use crate::clients::{self, claude, codex, copilot, gemini, opencode};
use crate::support::catalog::TestCatalog;
use crate::support::everything::for_all;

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
        for (name, _) in headers {
            assert!(loaded.iter().any(|skill| skill == name), "{name} is not in {loaded:?}");
        }
    }
    let prompt = codex::prompt(&sandbox);
    assert_eq!((prompt.mentions("hint/SKILL.md"), prompt.mentions("MANUAL-MARK")), (1, 0));
}
