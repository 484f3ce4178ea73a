//! Sources as people type them, and browsing them. git sends each forge to a local folder.

use std::path::{Path, PathBuf};

use rigger::testing::Locator;
use serde_json::json;

use crate::support::catalog::{TestCatalog, document};
use crate::support::sandbox::{Sandbox, write};

const FORGES: [&str; 7] = [
    "https://github.com/acme/",
    "https://gitlab.com/acme/ai/",
    "https://bitbucket.org/acme/",
    "https://codeberg.org/acme/",
    "https://dev.azure.com/acme/ai/_git/",
    "https://git.acme.test/acme/",
    "ssh://git@github.com/acme/",
];

fn skill(repository: &Path, folder: &str) {
    let name = folder.rsplit('/').next().unwrap();
    write(repository.join(folder).join("SKILL.md"), document(name, "Do it."));
}

/// `acme/tools` has `pdf` and `review`; its branch `fix/T-1` and its tag `kit@2` have `draft` too.
fn hosted() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let tools = sandbox.root.join("host/tools");
    let base = url::Url::from_directory_path(sandbox.root.join("host")).unwrap();
    let rules = FORGES.map(|forge| format!("insteadOf = {forge}\n")).concat();
    let only_files = "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n";
    write(sandbox.home.join(".gitconfig"), format!("[url \"{base}\"]\n{rules}{only_files}"));
    skill(&tools, "skills/pdf");
    skill(&tools, "skills/review");
    write(tools.join("skills/pdf/docs/forms.md"), "Forms.");
    write(tools.join("skills/notes.txt"), "Notes.");
    sandbox.commit(&tools);
    sandbox.git(&tools, "checkout -qb fix/T-1");
    skill(&tools, "skills/draft");
    sandbox.commit(&tools);
    for step in ["tag kit@2", "branch review", "checkout -q main"] {
        sandbox.git(&tools, step);
    }
    (sandbox, tools)
}

/// The names of the entries that `install` would put in.
#[track_caller]
fn planned(sandbox: &Sandbox, arguments: &str) -> String {
    let line = format!("install {arguments} --assistant opencode --dry-run --json");
    let plan = sandbox.rigger(&line).ok().json();
    let ids = plan["entries"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    let mut names: Vec<_> = ids.map(|id| id.rsplit(':').next().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

#[track_caller]
fn assert_plans(sandbox: &Sandbox, table: &str) {
    for (arguments, names) in table.trim().lines().map(|row| row.split_once(" => ").unwrap()) {
        assert_eq!(planned(sandbox, arguments), names, "{arguments}");
    }
}

#[test]
fn other_installers_lines_name_the_same_entries() {
    let (sandbox, _) = hosted();
    assert_plans(
        &sandbox,
        "acme/tools@review => review
         acme/tools@skill:pdf => pdf
         acme/tools@fix/T-1 => draft pdf review
         acme/tools#fix/T-1@draft => draft
         acme/tools#kit@2 => draft pdf review
         acme/tools@draft --ref fix/T-1 => draft
         acme/tools --skill pdf -g -a opencode => pdf
         acme/tools --skill '*' => pdf review
         acme/tools -s pdf draft --pin=kit@2 => draft pdf
         acme/tools draft@fix/T-1 => draft
         acme/tools skills/pdf => pdf
         acme/tools skills/review/SKILL.md => review
         github:acme/tools@pdf => pdf
         gitlab:acme/ai/tools => pdf review
         git.acme.test/acme/tools => pdf review
         git+ssh://git@github.com/acme/tools#fix/T-1 => draft pdf review
         git+https://github.com/acme/tools@fix/T-1#subdirectory=skills/draft => draft
         ../host/tools@pdf => pdf",
    );
    sandbox.rigger("catalog add team acme/tools").ok();
    assert_eq!(planned(&sandbox, "pdf@team"), "pdf");
    for (arguments, complaint) in [
        ("acme/tools@pfd", "did you mean gh-tools/skill:pdf?"),
        ("acme/tools pdf@main review@fix/T-1", "both main and fix/T-1"),
        ("acme/tools#main --ref kit@2", "--ref needs a source"),
        ("acme/tools@pdf gitlab:acme/ai/tools", "is named whole"),
    ] {
        sandbox.rigger(&format!("install {arguments} --dry-run")).exits(2).complains(complaint);
    }
}

#[test]
fn a_page_or_raw_file_of_any_forge_names_its_entry_on_a_branch_with_a_slash() {
    let (sandbox, _) = hosted();
    let urls = "https://github.com/acme/tools/tree/fix/T-1/skills/draft
        https://github.com/acme/tools/tree/kit@2/skills/draft
        https://github.com/acme/tools/blob/fix/T-1/skills/draft/SKILL.md?plain=1#L2-L3
        https://github.com/acme/tools/raw/refs/heads/fix/T-1/skills/draft/SKILL.md
        https://raw.githubusercontent.com/acme/tools/fix/T-1/skills/draft/SKILL.md
        https://raw.githubusercontent.com/acme/tools/refs/heads/fix/T-1/skills/draft/SKILL.md
        https://gitlab.com/acme/ai/tools/-/tree/fix/T-1/skills/draft?ref_type=heads
        https://gitlab.com/acme/ai/tools/-/raw/fix/T-1/skills/draft/SKILL.md?inline=false
        https://bitbucket.org/acme/tools/src/fix/T-1/skills/draft/?at=fix%2FT-1
        https://bitbucket.org/acme/tools/raw/fix/T-1/skills/draft/SKILL.md
        https://codeberg.org/acme/tools/src/branch/fix/T-1/skills/draft
        https://git.acme.test/acme/tools/raw/branch/fix/T-1/skills/draft/SKILL.md
        https://dev.azure.com/acme/ai/_git/tools?path=/skills/draft/SKILL.md&version=GBfix/T-1&line=2
        https://dev.azure.com/acme/ai/_apis/git/repositories/tools/items?path=/skills/draft/SKILL.md&versionDescriptor%5Bversion%5D=fix/T-1&api-version=5.0
        dev.azure.com/acme/ai/tools/skills/draft#fix/T-1";
    for url in urls.split_whitespace() {
        assert_eq!(planned(&sandbox, &format!("'{url}'")), "draft", "{url}");
    }
    let first = urls.lines().next().unwrap();
    assert_eq!(planned(&sandbox, &format!("{first} --offline")), "draft");
}

#[test]
fn a_file_stands_for_the_entry_that_holds_it_or_says_that_it_does_not() {
    let (sandbox, _) = hosted();
    let mut team = TestCatalog::at(&sandbox.root.join("host/team"));
    team.agent("critic", "Judge.").agent("writer", "Write.").release(&sandbox, "v1.0.0");
    assert_plans(
        &sandbox,
        "https://github.com/acme/tools/blob/main/skills/pdf/docs/forms.md => pdf
         https://github.com/acme/team/blob/v1.0.0/common/agents/critic.md => critic
         acme/team/common/agents/writer.md => writer
         https://github.com/acme/team/blob/main/catalog.json => critic writer",
    );
    let notes = "https://github.com/acme/tools/blob/main/skills/notes.txt";
    sandbox.rigger(&format!("ls {notes}")).ok().complains("notes.txt is no entry").prints("pdf");
    sandbox.rigger("catalog add one acme/tools@pdf").ok().complains("not only skill:pdf");
    let page = "https://github.com/acme/tools?tab=readme-ov-file";
    sandbox.rigger(&format!("ls {page}#install")).ok().complains("#install is no ref");
    sandbox.rigger(&format!("ls {page}#kit@2")).ok().prints("draft");
    for rest in ["/issues/3", "/blob/main/skills/absent.md", "?branch=fix", "#absent"] {
        let run =
            sandbox.rigger(&format!("install 'https://github.com/acme/tools{rest}' --dry-run"));
        assert_ne!(run.code, Some(0), "{rest}: {}", run.output());
    }
}

#[test]
fn a_marketplaces_plugin_is_named_as_in_claude_code_and_its_parts_are_shown() {
    let (sandbox, _) = hosted();
    let shop = sandbox.root.join("host/shop");
    let file = json!({ "name": "acme-shop", "plugins": [{ "name": "kit", "source": "./kit" }] });
    write(shop.join(".claude-plugin/marketplace.json"), file.to_string());
    write(shop.join("kit/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    write(shop.join("kit/agents/critic.md"), document("critic", "Judge."));
    skill(&shop, "kit/skills/lint");
    skill(&shop, "examples/demo");
    sandbox.commit(&shop);
    assert_plans(
        &sandbox,
        "acme/shop kit@acme-shop => kit
         https://github.com/acme/shop/blob/main/kit/agents/critic.md => critic",
    );
    let info = sandbox.rigger("info acme/shop kit --json").ok().json();
    assert_eq!(info["brings"], json!(["agent:critic", "skill:lint"]));
}

#[test]
fn addresses_are_stored_in_one_form_that_reads_back() {
    let parse = |text: &str| Locator::parse(text, Path::new("/absent"), Path::new("/")).unwrap();
    let table = "
        https://acme.test/users/ada/repos/r/raw/a/SKILL.md?at=v1 https://acme.test/scm/~ada/r.git//a
        https://acme.visualstudio.com/p/_git/r/a https://acme.visualstudio.com/p/_git/r//a
        https://github.com/o/r/blob/v1/a.mcpb https://github.com/o/r/raw/v1/a.mcpb
        https://github.com/o/r/blob/v1/.codex-plugin/plugin.json https://github.com/o/r
        https://acme.test/.well-known/skills https://acme.test/.well-known/skills/index.json
        https://acme.test/.well-known/skills/a/SKILL.md https://acme.test/.well-known/skills/index.json//a
        github:team/catalog github:team/catalog";
    for (typed, stored) in table.trim().lines().map(|row| row.trim().split_once(' ').unwrap()) {
        assert_eq!(parse(typed).location(), stored);
        assert_eq!(parse(stored), Locator { pin: None, ..parse(typed) });
    }
}

#[test]
fn what_is_newer_than_the_last_tag_comes_with_a_hint_that_works() {
    let (sandbox, tools) = hosted();
    sandbox.git(&tools, "tag v0.1.0");
    skill(&tools, "skills/fresh");
    sandbox.commit(&tools);
    sandbox.rigger("catalog add team acme/tools").ok();
    for arguments in [
        "acme/tools fresh",
        "acme/tools@fresh",
        "acme/tools/skills/fresh",
        "team/fresh",
        "acme/tools#v0.1.0 fresh",
    ] {
        let run = sandbox.rigger(&format!("install {arguments} --dry-run")).complains("v0.1.0");
        let hinted = run.stderr.split_once("rigger install ").unwrap().1.lines().next().unwrap();
        assert_eq!(planned(&sandbox, hinted), "fresh", "{arguments}");
    }
    sandbox.rigger("install acme/tools absent --dry-run").exits(2).never_says("default branch");
}

#[test]
fn a_source_is_browsed_without_registering_it() {
    let (sandbox, _) = hosted();
    let ids = |line: &str| {
        let listing = sandbox.rigger(&format!("{line} --json")).ok().json();
        let rows = listing["entries"].as_array().unwrap().iter();
        rows.map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(ids("ls acme/tools"), "gh-tools/skill:pdf gh-tools/skill:review");
    assert_eq!(ids("ls github:acme/tools rev"), "gh-tools/skill:review");
    assert_eq!(ids("agents ls acme/tools"), "");
    let summary = sandbox.rigger("info acme/tools --json").ok().json();
    assert_eq!(summary["entries"], json!({ "skill": ["pdf", "review"] }));
    sandbox.rigger("info acme/tools").ok().prints("2: pdf, review");
    sandbox.rigger("info acme/tools pdf").ok().prints("About pdf").prints("installed  no");
    assert!(!sandbox.home.join(".config").exists());

    sandbox.rigger("install acme/tools@pdf --assistant opencode --yes").ok();
    sandbox.rigger("info acme/tools@pdf").ok().prints("opencode · user");
    sandbox.rigger("ls acme/tools").ok().prints("[installed] gh-tools/skill:pdf");
    // Text that matches an id stays text.
    assert_eq!(ids("ls gh-tools/sk"), "gh-tools/skill:pdf");
    sandbox.rigger("ls ./absent").exits(1).complains("does not exist");
    sandbox.rigger("ls two words").exits(2).complains("is not a source");
}
