use super::*;

/// A skill and an agent of one name.
fn namesakes() -> (Sandbox, TestCatalog) {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "First.").agent("review", "First.").register(&sandbox, "team");
    (sandbox, catalog)
}

#[test]
fn a_bare_name_is_completed_with_the_nature() {
    let (sandbox, _catalog) = namesakes();
    sandbox.rigger(&format!("install review {APPLY}")).exits(2).says("ambiguous");
    sandbox.rigger(&format!("skill add review {APPLY}")).ok();
    sandbox.rigger(&format!("agents add team/review {APPLY}")).ok();
    assert_eq!(sandbox.rigger("agent info review --json").ok().json()["id"], "team/agent:review");
    assert_eq!(listed(&sandbox, "skills check review"), ["team/skill:review"]);
    sandbox.rigger("skill remove review --yes").ok();
    assert_eq!(listed(&sandbox, "ls --installed"), ["team/agent:review"]);
}

#[test]
fn an_id_of_another_nature_is_refused() {
    let (sandbox, _catalog) = namesakes();
    for verb in ["add", "info", "check", "remove", "update"] {
        sandbox.rigger(&format!("hook {verb} team/skill:review --yes")).exits(2).says("not hook");
    }
    sandbox.rigger("hook add review --yes").exits(2).says("unknown id");
}

#[test]
fn everything_means_everything_of_the_nature() {
    let (sandbox, mut catalog) = namesakes();
    assert_eq!(listed(&sandbox, "agents ls"), ["team/agent:review"]);
    sandbox.rigger(&format!("install skill:review agent:review {APPLY}")).ok();
    catalog.skill("review", "Second.").agent("review", "Second.");
    sandbox.rigger("skills update --yes").ok().says("[updated] team/skill:review");
    assert!(read(sandbox.home.join(".config/opencode/agents/review.md")).contains("First."));
    sandbox.rigger("hooks remove --all --yes").ok();
    sandbox.rigger("skills remove --all --yes").ok();
    assert_eq!(listed(&sandbox, "ls --installed"), ["team/agent:review"]);
    sandbox.rigger(&format!("skills add {} {APPLY}", catalog.path())).ok().never_says("agent:");
}

#[test]
fn packs_have_no_check() {
    Sandbox::new().rigger("packs check").exits(2).says("Unknown command");
}

#[cfg(unix)]
#[test]
fn a_tool_is_checked_only_with_consent() {
    let (sandbox, mut catalog) = namesakes();
    let tool = json!({ "check": "touch ran && test -e present", "level": "required", "install": { "npm": "thing" } });
    catalog.entry("tool:thing", tool);
    sandbox.rigger("tools check").ok().says("[skipped] team/tool:thing");
    assert!(!sandbox.home.join("ran").exists());
    sandbox.rigger(&format!("tool add thing {APPLY}")).ok();
    sandbox.rigger("tools check").exits(3).says("npm install -g thing");
    write(sandbox.home.join("present"), "");
    assert_eq!(sandbox.rigger("tool check thing --json").ok().json()["tools"][0]["status"], "ok");
}
