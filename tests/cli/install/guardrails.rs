use serde_json::{Value, json};

use super::{BOTH, OPENCODE, World};
use crate::support::sandbox::{read, read_json, write};

fn with_permission(world: &mut World, name: &str, permission: Value) {
    let file = format!("opencode/guardrails/{name}/permission.json");
    world
        .team
        .guardrail(name, &["unused"])
        .file(&file, json!({ "permission": permission }).to_string());
}

fn bash_rules(world: &World) -> String {
    read_json(world.opencode_json())["permission"]["bash"].to_string()
}

#[test]
fn each_guardrail_brings_its_own_rules_and_a_shared_one_goes_with_the_last() {
    let mut world = World::new();
    world.team.guardrail("a", &["rm", "dd"]).guardrail("b", &["rm", "curl"]);
    world
        .install(&format!("guardrail:a guardrail:b {BOTH}"))
        .ok()
        .says("deny: Bash(curl:*)")
        .says("deny bash \"dd *\"");
    let deny = || read_json(world.claude_settings())["permissions"]["deny"].clone();
    assert_eq!(deny(), json!(["Bash(rm:*)", "Bash(dd:*)", "Bash(curl:*)"]));
    assert_eq!(bash_rules(&world), r#"{"rm *":"deny","dd *":"deny","curl *":"deny"}"#);

    world.remove("guardrail:a").ok().says("keeps what team/guardrail:b");
    assert_eq!(deny(), json!(["Bash(rm:*)", "Bash(curl:*)"]));
    assert_eq!(bash_rules(&world), r#"{"rm *":"deny","curl *":"deny"}"#);
    write(world.claude_settings(), read(world.claude_settings()).replace("rm:", "rn:"));
    world.rigger("check").exits(3).says("Bash(rm:*) in ~/.claude/settings.json is missing");
}

#[test]
fn a_rule_that_the_user_already_had_stays() {
    let mut world = World::new();
    world.team.guardrail("a", &["rm", "dd"]);
    let own = r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#;
    write(world.claude_settings(), own);
    world.install("guardrail:a").ok();
    world.remove("guardrail:a").ok();
    assert_eq!(read(world.claude_settings()), own);
}

#[test]
fn widened_permissions_stand_out_even_in_a_summary() {
    let mut world = World::new();
    with_permission(&mut world, "a", json!({ "bash": { "git status": "allow" } }));
    world.team.file("claude/guardrails/a/allow.json", r#"{"allow": ["Bash(git status)"]}"#);
    let run = world.install(&format!("guardrail:a {BOTH} --summary")).ok();
    run.says("[warning] widens permissions: allows Bash(git status)")
        .says("[warning] widens permissions: allow bash \"git status\"");
}

#[test]
fn rules_are_ordered_so_that_ours_apply_and_the_users_stricter_ones_still_do() {
    let mut world = World::new();
    with_permission(&mut world, "a", json!({ "bash": { "git *": "ask", "rm *": "deny" } }));
    write(
        world.opencode_json(),
        r#"{"permission": {"bash": {"*": "allow", "git push *": "deny"}}}"#,
    );
    world.install(&format!("guardrail:a {OPENCODE}")).ok();
    assert_eq!(
        bash_rules(&world),
        r#"{"*":"allow","git *":"ask","git push *":"deny","rm *":"deny"}"#
    );
}

#[test]
fn a_rule_that_the_users_own_would_defeat_is_a_conflict() {
    let mut world = World::new();
    world.team.guardrail("a", &["rm"]);
    for own in [
        r#"{"permission": {"bash": {"ls": "ask"}, "*": "allow"}}"#,
        r#"{"permission": {"bash": {"rm *": "deny", "*": "allow"}}}"#,
        r#"{"agent": {"build": {"permission": {"bash": "allow"}}}}"#,
    ] {
        write(world.opencode_json(), own);
        world
            .install(&format!("guardrail:a {OPENCODE} --overwrite"))
            .exits(2)
            .says("would not work as written")
            .says("last match");
        assert_eq!(read(world.opencode_json()), own);
    }
    write(world.opencode_json(), r#"{"permission": {"bash": {"rm *": "allow"}}}"#);
    world.install(&format!("guardrail:a {OPENCODE}")).exits(2).says("already exists");
}

#[test]
fn a_guardrail_goes_into_the_jsonc_and_check_sees_a_later_one_override_it() {
    let mut world = World::new();
    world.team.guardrail("a", &["rm"]);
    let jsonc = world.home(".config/opencode/opencode.jsonc");
    world.install(&format!("guardrail:a {OPENCODE}")).ok();
    write(&jsonc, r#"{"permission": {"bash": "allow"}}"#);
    world.rigger("check").exits(3).says("does not work as written");

    world.install(&format!("guardrail:a {OPENCODE}")).ok();
    assert_eq!(
        read_json(&jsonc)["permission"]["bash"].to_string(),
        r#"{"*":"allow","rm *":"deny"}"#
    );
    assert!(!world.opencode_json().exists());
    world.rigger("check").ok();
}

#[test]
fn a_settings_file_that_claude_ignores_is_no_place_for_a_rule() {
    let mut world = World::new();
    world.team.guardrail("a", &["rm"]);
    write(world.claude_settings(), r#"{"model": 1}"#);
    world.install("guardrail:a").exits(2).says("ignores the whole file");
    write(world.claude_settings(), "{} // note");
    world.install("guardrail:a").exits(2).says("settings.json is invalid at line 1");
}

#[test]
fn a_guardrail_with_no_rules_for_its_target_is_an_error() {
    let mut world = World::new();
    with_permission(&mut world, "a", json!({ "webfetch": { "https://*": "deny" } }));
    world.team.file("claude/guardrails/a/deny.json", r#"{"deny": []}"#);
    world.install("guardrail:a --assistant claude").exits(1).says("holds no rules");
    world.install(&format!("guardrail:a {OPENCODE}")).exits(1).says("opencode rejects");
}

#[test]
fn an_exception_to_the_users_ban_and_a_loosened_update_stand_out() {
    let mut world = World::new();
    with_permission(
        &mut world,
        "a",
        json!({ "bash": { "git push *": "ask", "rm *": "deny", "dd *": "deny" } }),
    );
    write(world.opencode_json(), r#"{"permission": {"bash": {"git *": "deny"}}}"#);
    world
        .install(&format!("guardrail:a {OPENCODE} --summary"))
        .ok()
        .says(r#"ask bash "git push *", an exception to deny bash "git *""#);
    with_permission(&mut world, "a", json!({ "bash": { "rm *": "ask" } }));
    world
        .rigger("update --yes --summary")
        .ok()
        .says("may widen permissions: changes permission.bash.rm *")
        .says("drops permission.bash.dd *");
}
