//! What a skill, agent or command says still holds once it is installed.

use std::path::PathBuf;

use rigger::testing::frontmatter;
use serde_json::json;

use super::install;
use crate::support::catalog::document;
use crate::support::sandbox::{Sandbox, read, read_json, snapshot, write};

const OTHERS: &str = "opencode,codex,gemini,copilot,cursor";

/// The folder `kit` beside the project.
pub(super) fn source(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        write(sandbox.root.join("kit").join(path), text);
    }
    sandbox
}

pub(super) fn plugin(files: &[(&str, &str)]) -> Sandbox {
    source(&[files, &[(".claude-plugin/plugin.json", r#"{"name": "kit"}"#)]].concat())
}

pub(super) fn body(file: PathBuf) -> String {
    frontmatter::parse(&read(file)).body.trim().to_owned()
}

fn gemini_prompt(sandbox: &Sandbox, name: &str) -> String {
    let file = read(sandbox.project.join(format!(".gemini/commands/{name}.toml")));
    let fields: toml_edit::DocumentMut = file.parse().unwrap();
    fields["prompt"].as_str().unwrap().trim().to_owned()
}

#[test]
fn what_a_skill_links_to_comes_along() {
    let text = "[a](../../docs/my%20list.md#top), `../../tools/run.py` and ../../docs/pics/.\n\
                Not ../../gone.md, ../../.env or require('../../docs/more.md').";
    let sandbox = source(&[
        ("skills/one/SKILL.md", &document("one", text)),
        ("skills/one/ref/deep.md", "[b](../../../docs/more.md) [c](../SKILL.md)"),
        ("docs/my list.md", "[next](more.md) [home](../skills/one/ref/deep.md)"),
        ("docs/more.md", "[back](my%20list.md) [site](https://a.test/../x)"),
        ("docs/pics/a.svg", "<svg/>"),
        ("docs/unused.md", "Unused."),
        ("tools/run.py", "import util"),
        ("tools/util.py", "pass"),
        (".env", "PRIVATE=1"),
    ]);
    install(&sandbox, "../kit", "claude,opencode,codex", "project").ok();
    for client in [".claude", ".opencode", ".agents"] {
        let skill = sandbox.project.join(client).join("skills/one");
        assert_eq!(
            body(skill.join("SKILL.md")),
            "[a](_linked/docs/my%20list.md#top), `_linked/tools/run.py` and _linked/docs/pics/.\n\
             Not ../../gone.md, ../../.env or require('../../docs/more.md')."
        );
        assert_eq!(
            read(skill.join("ref/deep.md")),
            "[b](../_linked/docs/more.md) [c](../SKILL.md)"
        );
        let copies = skill.join("_linked");
        assert_eq!(
            read(copies.join("docs/my list.md")),
            "[next](more.md) [home](../../ref/deep.md)"
        );
        assert!(copies.join("tools/util.py").exists() && copies.join("docs/pics/a.svg").exists());
        assert!(!copies.join("docs/unused.md").exists() && !copies.join(".env").exists());
    }
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("remove one --scope project --yes").ok();
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn a_linked_file_is_scanned_and_a_link_cannot_leave_the_source() {
    let text = document("one", "[a](../../notes.md) [b](../../../private.md)");
    let sandbox =
        source(&[("skills/one/SKILL.md", &text), ("notes.md", "Hidden \u{e0041}\u{e0042}")]);
    write(sandbox.root.join("private.md"), "Mine.");
    let refused = install(&sandbox, "../kit skill:one", "codex", "project");
    refused.says("notes.md");
    assert!(snapshot(&sandbox.project).is_empty());

    write(sandbox.root.join("kit/notes.md"), "Notes.");
    install(&sandbox, "../kit", "codex", "project").ok();
    let installed = body(sandbox.project.join(".agents/skills/one/SKILL.md"));
    assert_eq!(installed, "[a](_linked/notes.md) [b](../../../private.md)");
}

#[test]
fn a_link_to_another_skill_follows_it_to_its_folder() {
    let sandbox = source(&[
        ("skills/web/one/SKILL.md", &document("one", "[x](../../data/second/SKILL.md)")),
        ("skills/data/second/SKILL.md", &document("Two_Step", "Go.")),
    ]);
    install(&sandbox, "../kit", "claude,codex", "project").ok().says("links to the skill Two_Step");
    for (client, folder) in [(".claude", "Two_Step"), (".agents", "two-step")] {
        let skills = sandbox.project.join(client).join("skills");
        assert_eq!(body(skills.join("one/SKILL.md")), format!("[x](../{folder}/SKILL.md)"));
        assert!(skills.join(folder).is_dir() && !skills.join("one/_linked").exists());
    }
}

#[test]
fn a_plugins_parts_name_each_other_as_the_client_does() {
    let text = "Use kit:two, /kit:db:Reset or the agent `kit::Fact-Checker`. \
                Not kit:none, team/kit:two or toolkit:two.";
    let rest = "Not kit:none, team/kit:two or toolkit:two.";
    let sandbox = plugin(&[
        ("skills/one/SKILL.md", &document("one", text)),
        ("skills/two/SKILL.md", "---\nname: two\ndescription: After kit:one.\n---\nGo."),
        ("commands/db/Reset.md", text),
        ("agents/checker.md", &document("Fact Checker", "Check.")),
    ]);
    install(&sandbox, "../kit", OTHERS, "project").ok();
    for (file, command, agent) in [
        (".agents/skills/one/SKILL.md", "db-reset", "fact-checker"),
        (".opencode/skills/one/SKILL.md", "db-Reset", "Fact-Checker"),
        (".codex/skills/db-reset/SKILL.md", "db-reset", "Fact Checker"),
    ] {
        let expected = format!("Use two, /{command} or the agent `{agent}`. {rest}");
        assert_eq!(body(sandbox.project.join(file)), expected, "{file}");
    }
    assert!(read(sandbox.project.join(".agents/skills/two/SKILL.md")).contains("After one."));
}

#[test]
fn the_skills_folder_is_filled_in_and_a_project_stays_portable() {
    let text = "Run ${CLAUDE_SKILL_DIR}/run.sh on ${CLAUDE_SKILL_DIR}/../../shared.txt.";
    let sandbox = source(&[
        ("skills/one/SKILL.md", &document("one", text)),
        ("skills/one/run.sh", "true"),
        ("shared.txt", "Shared."),
    ]);
    let filled = |dir: &str| format!("Run {dir}/run.sh on {dir}/_linked/shared.txt.");
    install(&sandbox, "../kit", &format!("claude,{OTHERS}"), "project").ok();
    for dir in [".agents/skills/one", ".opencode/skills/one"] {
        assert_eq!(body(sandbox.project.join(dir).join("SKILL.md")), filled(dir));
    }
    let for_claude = body(sandbox.project.join(".claude/skills/one/SKILL.md"));
    assert_eq!(for_claude, filled("${CLAUDE_SKILL_DIR}"));

    install(&sandbox, "../kit", "codex", "user").ok();
    let dir = sandbox.home.join(".agents").join("skills").join("one");
    assert_eq!(body(dir.join("SKILL.md")), filled(dir.to_str().unwrap()));
}

#[test]
fn text_that_explains_a_variable_is_left_alone() {
    let explained =
        "`${CLAUDE_PLUGIN_ROOT}` is the plugin's folder. The variable ${CLAUDE_SKILL_DIR} too.";
    let tutorial = "Use `${CLAUDE_PLUGIN_ROOT}` in hooks:\n\"sh ${CLAUDE_PLUGIN_ROOT}/yours.sh\"";
    let guide = "Write `${CLAUDE_PLUGIN_ROOT}/x.sh` or \"$CLAUDE_PROJECT_DIR/y.sh\".";
    let used = format!("{explained}\ncd \"${{CLAUDE_PLUGIN_ROOT}}\"");
    let sandbox = plugin(&[
        ("skills/one/SKILL.md", &document("one", &used)),
        ("skills/one/guide.md", guide),
        ("skills/one/steps.md", "sh $CLAUDE_PLUGIN_ROOT/bin/*.sh $CLAUDE_PLUGIN_ROOT_OLD"),
        ("skills/two/SKILL.md", &document("two", tutorial)),
        ("bin/run.sh", "true"),
    ]);
    install(&sandbox, "../kit", "codex", "user").ok();
    let skills = sandbox.home.join(".agents/skills");
    let installed = body(skills.join("one/SKILL.md"));
    let root = installed.strip_prefix(explained).unwrap().split('"').nth(1).unwrap();
    assert!(PathBuf::from(root).join("bin/run.sh").exists(), "{installed}");
    assert_eq!(
        read(skills.join("one/steps.md")),
        format!("sh {root}/bin/*.sh $CLAUDE_PLUGIN_ROOT_OLD")
    );
    assert_eq!(read(skills.join("one/guide.md")), guide);
    assert_eq!(body(skills.join("two/SKILL.md")), tutorial);
}

#[test]
fn shell_lines_run_where_a_client_can_and_nothing_else_starts_to() {
    let text = "A: !`git log \"$ARGUMENTS\"`\n```!\nls\npwd\n```\nB: !`echo \"x $ARGUMENTS\"` !`echo }`\n\
                Use `vec!` or `box`.";
    let sandbox = plugin(&[("commands/c.md", text)]);
    install(&sandbox, "../kit", OTHERS, "project").ok().says("runs: git log");
    let asked = |command: &str| format!("(run `{command}` first, and use its output here)");
    assert_eq!(
        gemini_prompt(&sandbox, "c"),
        format!(
            "A: !{{git log {{{{args}}}}}}\n!{{ls\npwd}}\nB: {} {}\nUse `vec!` or `box`.",
            asked("echo \"x {{args}}\""),
            asked("echo }")
        )
    );
    assert_eq!(
        body(sandbox.project.join(".opencode/commands/c.md")),
        text.replace("```!\nls\npwd\n```", "!`ls\npwd`").replace("vec!", "vec! ")
    );
    for file in [".codex/skills/c/SKILL.md", ".github/skills/c/SKILL.md", ".cursor/commands/c.md"] {
        let prompt = body(sandbox.project.join(file));
        assert!(prompt.starts_with(&format!("A: {}", asked("git log \"$ARGUMENTS\""))), "{prompt}");
        assert!(prompt.contains("here:\n```sh\nls\npwd\n```\n") && prompt.contains("`vec!` or"));
    }
}

#[test]
fn a_skills_shell_line_becomes_an_instruction_and_its_example_stays() {
    let example = "```markdown\nDiff: !`git diff`\n```";
    let sandbox = source(&[("s/SKILL.md", &document("s", &format!("!`date`\n{example}")))]);
    install(&sandbox, "../kit", OTHERS, "project").ok();
    let expected = format!("(run `date` first, and use its output here)\n{example}");
    assert_eq!(body(sandbox.project.join(".agents/skills/s/SKILL.md")), expected);
}

#[test]
fn a_manual_skill_is_kept_from_every_model() {
    let sandbox = source(&[
        ("skills/ship/SKILL.md", &document("ship", "Ship $ARGUMENTS, not !{this}.")),
        ("skills/ship/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n"),
    ]);
    install(&sandbox, "../kit", &format!("claude,{OTHERS}"), "project").ok().says("command /ship");
    for client in [".claude", ".agents", ".opencode"] {
        let text = read(sandbox.project.join(client).join("skills/ship/SKILL.md"));
        assert_eq!(frontmatter::parse(&text).fields["disable-model-invocation"], true);
    }
    let settings = read_json(sandbox.project.join(".gemini/settings.json"));
    assert_eq!(settings["skills"]["disabled"], json!(["ship"]));
    assert_eq!(
        gemini_prompt(&sandbox, "ship"),
        "The files of this skill are in .agents/skills/ship.\n\nShip {{args}}, not ! {this}."
    );
    let config = read_json(sandbox.project.join("opencode.json"));
    assert_eq!(config["permission"], json!({ "skill": { "ship": "deny" } }));
    sandbox.rigger("check").ok();
    sandbox.rigger("remove ship --scope project --yes").ok();
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn a_manual_skill_leaves_a_command_its_name() {
    let skill = "---\ndescription: D\ndisable-model-invocation: true\n---\nThe method.";
    let sandbox = plugin(&[("skills/go/SKILL.md", skill), ("commands/go.md", "Start.")]);
    install(&sandbox, "../kit", "gemini", "project").ok();
    assert_eq!(gemini_prompt(&sandbox, "go"), "Start.");
    assert!(gemini_prompt(&sandbox, "go-skill").ends_with("The method."));
}

#[test]
fn a_description_over_several_lines_stays_whole_and_spares_the_restrictions() {
    let whole = "Use for: lessons. <example>\nContext: a new hire\nuser: \"teach me\"\n\nnote: twice\n</example>";
    for line_end in ["\n", "\r\n"] {
        let text = format!("---\nname: tutor\ndescription: {whole}\ntools: Read\n---\nTeach.");
        let sandbox = plugin(&[("agents/tutor.md", &text.replace('\n', line_end))]);
        install(&sandbox, "../kit", OTHERS, "project").ok().never_says("Context");
        let fields =
            frontmatter::parse(&read(sandbox.project.join(".gemini/agents/tutor.md"))).fields;
        assert_eq!(
            (&fields["description"], &fields["tools"]),
            (&json!(whole), &json!(["read_file"]))
        );
    }
}

#[test]
fn a_skill_without_a_description_is_described_by_its_first_line() {
    let sandbox = source(&[("skills/bare/SKILL.md", "\n# Tidy: a folder\nGo.\n")]);
    install(&sandbox, "../kit", "codex", "project").ok();
    let text = read(sandbox.project.join(".agents/skills/bare/SKILL.md"));
    assert_eq!(
        text,
        "---\nname: bare\ndescription: \"Tidy: a folder\"\n---\n\n# Tidy: a folder\nGo.\n"
    );
}

#[test]
fn a_clone_with_the_untranslated_text_is_intact_and_sync_translates_it() {
    let text =
        document("one", "Use kit:one, [a](../../a.md), ${CLAUDE_SKILL_DIR}/SKILL.md, !`ls`.");
    let mut sandbox = plugin(&[("skills/one/SKILL.md", &text), ("a.md", "A.")]);
    install(&sandbox, "../kit", "codex", "project").ok();
    let skill = sandbox.project.join(".agents/skills/one");
    let translated = snapshot(&skill);
    write(skill.join("SKILL.md"), text);
    std::fs::remove_dir_all(skill.join("_linked")).unwrap();
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));

    sandbox.rigger("check").ok();
    sandbox.rigger("sync --yes").ok();
    assert_eq!(snapshot(&skill), translated);
}
