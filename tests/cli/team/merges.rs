//! `sync` after git has merged two branches that each changed the set-up.

use serde_json::json;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Run, Sandbox, read, snapshot, write};
use crate::support::world::{self, Picture, assert_same};

const FLAGS: &str = "--scope project --assistant claude,opencode,codex -y";
const KINDS: [&str; 4] = ["mcp", "skill", "context", "guardrail"];

struct Branches {
    sandbox: Sandbox,
    catalog: TestCatalog,
}

fn publish(catalog: &mut TestCatalog, version: usize) {
    let everyone = || json!({ "targets": ["*"] });
    for name in ["a", "b", "c", "d"] {
        // Lines in common make git split a conflict.
        let text = format!("{name}\n1\n2\n3\n4\n5\n{name} {version}\n6\n7\n8\n9\n10\n{name}");
        catalog.server(name, json!({ "command": name, "args": ["x", "y", "z"] })).with(everyone());
        catalog.skill(name, &text).with(everyone()).context(name, &text).with(everyone());
        catalog.guardrail(name, &[name]).with(everyone());
    }
}

impl Branches {
    /// On `main`, with `files` and the entries of these names committed; `other` starts there too.
    fn new(names: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new();
        let mut catalog = TestCatalog::new(&sandbox, "team");
        publish(&mut catalog, 1);
        catalog.release(&sandbox, "v1.0.0");
        catalog.register(&sandbox, "team");
        let this = Self { sandbox, catalog };
        files.iter().for_each(|(name, text)| write(this.sandbox.project.join(name), text));
        this.install(names);
        this.commit();
        this.git("branch other");
        this
    }

    fn each(&self, command: &str, names: &str) {
        let ids = names.chars().flat_map(|name| KINDS.map(|kind| format!("team/{kind}:{name}")));
        if !names.is_empty() {
            self.sandbox
                .rigger(&format!("{command} {} {FLAGS}", Vec::from_iter(ids).join(" ")))
                .ok();
        }
    }

    fn install(&self, names: &str) {
        self.each("install", names);
    }

    fn git(&self, line: &str) -> String {
        self.sandbox.git(&self.sandbox.project, line)
    }

    fn commit(&self) {
        self.sandbox.commit(&self.sandbox.project);
    }

    /// Commits `theirs` on `other`, then `ours` on `main`.
    fn diverge(&self, ours: impl Fn(&Self), theirs: impl Fn(&Self)) {
        self.git("checkout -q other");
        theirs(self);
        self.commit();
        self.git("checkout -q main");
        ours(self);
        self.commit();
    }

    fn conflict(&self, line: &str) {
        self.try_git(line).says("CONFLICT");
    }

    fn try_git(&self, line: &str) -> Run {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        Run::of(self.sandbox.command("git").args(identity).args(line.split(' ')))
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let file = self.sandbox.project.join(name);
        assert!(read(&file).contains(from), "{name} lacks {from:?}");
        write(&file, read(&file).replacen(from, to, 1));
    }

    fn files(&self) -> Picture {
        snapshot(&self.sandbox.project)
    }

    #[track_caller]
    fn syncs_to(&self, expected: &Picture, when: &str) -> Run {
        let run = self.sandbox.rigger("sync -y").ok().says("resolves git's conflicts in");
        assert_same(expected, &self.files(), when);
        self.sandbox.rigger("sync --check").ok();
        run
    }
}

const OWN_FILES: &[(&str, &str)] = &[
    (
        ".mcp.json",
        "{\n    \"mcpServers\": {\n        \"mine\": {\"command\": \"mine\"}\n    }\n}\n",
    ),
    ("opencode.json", "\u{feff}{\"theme\":\"mine\"}"),
    (".codex/config.toml", "model = 'mine' # mine\r\n"),
    ("AGENTS.md", "# Mine\r\n\r\nFirst\r\n\r\nSecond\r\n\r\nThird\r\n"),
];

#[test]
fn the_result_is_what_installing_both_sides_gives() {
    for (start, files) in [("", &[][..]), ("a", OWN_FILES), ("d", &[]), ("", OWN_FILES)] {
        let expected = Branches::new(&format!("{start}bc"), files);
        let branches = Branches::new(start, files);
        branches.diverge(|it| it.install("c"), |it| it.install("b"));
        let expected = as_in(&branches, &expected);
        for (style, command, abort) in [
            ("merge", "merge other", "merge"),
            ("diff3", "rebase other", "rebase"),
            ("zdiff3", "cherry-pick other", "cherry-pick"),
        ] {
            branches.conflict(&format!("-c merge.conflictStyle={style} {command}"));
            branches.syncs_to(&expected, &format!("{command} from {start:?}"));
            assert!(branches.git("status --porcelain").contains("rigger.lock"));
            branches.git("add -A");
            branches.git(&format!("{abort} --abort"));
        }
    }
}

/// The files of `model`, with the catalog's place and commit of `branches`.
fn as_in(branches: &Branches, model: &Branches) -> Picture {
    let facts = |it: &Branches| {
        [it.catalog.dir.display().to_string(), it.sandbox.git(&it.catalog.dir, "rev-parse HEAD")]
    };
    let ([dir, commit], [own_dir, own_commit]) = (facts(model), facts(branches));
    let adapt = |(name, text): (String, String)| {
        (name, text.replace(&dir, &own_dir).replace(&commit, &own_commit))
    };
    model.files().into_iter().map(adapt).collect()
}

#[test]
fn a_stash_crlf_checkouts_and_committed_markers_are_resolved() {
    let branches = Branches::new("a", &[(".gitattributes", "* text eol=crlf\n")]);
    let expected =
        as_in(&branches, &Branches::new("abc", &[(".gitattributes", "* text eol=crlf\n")]));
    let syncs = |when| {
        assert!(read(branches.sandbox.project.join(".mcp.json")).contains("=======\r\n"));
        branches.sandbox.rigger("sync -y").ok();
        let mut found = branches.files();
        assert!(!found[".mcp.json"].replace("\r\n", "").contains('\n'), "{when}");
        found.values_mut().for_each(|text| *text = text.replace("\r\n", "\n"));
        assert_same(&expected, &found, when);
    };
    branches.install("b");
    branches.git("stash -q --include-untracked");
    branches.install("c");
    branches.commit();
    branches.conflict("stash pop");
    syncs("a stash");
    branches.sandbox.rigger("undo -y").ok();
    branches.commit();
    syncs("committed markers");
}

#[test]
fn other_commands_point_to_sync_and_it_can_be_previewed_and_undone() {
    let branches = Branches::new("a", OWN_FILES);
    branches.diverge(|it| it.install("c"), |it| it.install("b"));
    branches.conflict("merge other");
    let (conflicted, rigger) = (branches.files(), |line: &str| branches.sandbox.rigger(line));
    for line in [
        "check",
        "sync --check",
        "update --scope project -y",
        &format!("install team/mcp:d {FLAGS}"),
    ] {
        rigger(line).exits(2).says("holds git's conflict markers").says("`rigger sync` resolves");
    }
    rigger("sync --dry-run").ok().says("team/mcp:b");
    assert_same(&conflicted, &branches.files(), "a dry run");
    rigger("sync -y").ok();
    assert!(branches.git("status --porcelain").contains("UU .mcp.json"));
    rigger("undo -y").ok();
    assert_same(&conflicted, &branches.files(), "undone");

    rigger("sync -y").ok();
    rigger("remove --all --scope project -y").ok();
    let own = OWN_FILES.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned()));
    let mut found = branches.files();
    found.remove("rigger.toml");
    assert_same(&own.collect(), &found, "removed");
}

#[test]
fn what_one_side_removed_stays_removed() {
    for (ours, theirs) in [(true, false), (false, true)] {
        let branches = Branches::new("ab", OWN_FILES);
        let change = |removes| {
            move |it: &Branches| if removes { it.each("remove", "b") } else { it.install("c") }
        };
        branches.diverge(change(ours), change(theirs));
        branches.conflict("merge other");
        branches.syncs_to(&as_in(&branches, &Branches::new("ac", OWN_FILES)), "a removal");
    }
}

/// A set of names is a number with a bit for each.
#[test]
fn random_branches_merge_to_the_entries_of_both() {
    let seeds = std::env::var("RIGGER_MODEL_SEEDS").unwrap_or_else(|_| "0..4".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let names = |set: u64| {
        String::from_iter(
            "abcd".chars().enumerate().filter(|(at, _)| set >> at & 1 == 1).map(|it| it.1),
        )
    };
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let dice = (seed + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let [base, ours, theirs] = [0, 4, 8].map(|shift| dice >> shift & 15);
        let merged = base ^ ((base ^ ours) | (base ^ theirs));
        let files = if seed % 2 == 0 { OWN_FILES } else { &[] };
        let branches = Branches::new(&names(base), files);
        let change_to = |set: u64| {
            move |it: &Branches| {
                it.install(&names(set & !base));
                it.each("remove", &names(base & !set));
            }
        };
        branches.diverge(change_to(ours), change_to(theirs));
        let style = ["merge", "diff3", "zdiff3"][seed as usize % 3];
        if branches.try_git(&format!("-c merge.conflictStyle={style} merge other")).code == Some(0)
        {
            continue;
        }
        let story = format!("seed {seed}: {:?}", [base, ours, theirs].map(names));
        let run = branches.sandbox.rigger("sync -y");
        assert!(merged == 0 || run.code == Some(0), "{story}\n{}", run.output());
        let expected = as_in(&branches, &Branches::new(&names(merged), files));
        assert_same(&expected, &branches.files(), &story);
    }
}

#[test]
fn each_sides_own_changes_are_kept() {
    let branches = Branches::new("a", OWN_FILES);
    let ours = |it: &Branches| {
        it.install("c");
        it.edit("AGENTS.md", "First", "Ours");
        world::set_key(
            &it.sandbox.project.join(".mcp.json"),
            &["mcpServers", "c", "timeout"],
            5.into(),
        );
    };
    let theirs = |it: &Branches| {
        it.install("b");
        it.edit("AGENTS.md", "Third", "Theirs");
        it.edit("opencode.json", "mine", "theirs");
    };
    branches.diverge(ours, theirs);
    branches.conflict("merge other");
    let model = Branches::new("a", OWN_FILES);
    ours(&model);
    theirs(&model);
    branches.syncs_to(&as_in(&branches, &model), "own changes");
}

#[test]
fn a_conflict_in_own_text_is_named_and_left() {
    let branches = Branches::new("a", OWN_FILES);
    let change = |name: &'static str| {
        move |it: &Branches| {
            it.install(name);
            it.edit("AGENTS.md", "First", &format!("Text {name}"));
            it.edit(".codex/config.toml", "'mine'", &format!("'{name}'"));
        }
    };
    branches.diverge(change("c"), change("b"));
    branches.conflict("merge other");
    let conflicted = branches.files();
    branches.sandbox.rigger("sync -y").exits(2).says(".codex/config.toml, line");
    assert_same(&conflicted, &branches.files(), "refused");

    branches.git("checkout --ours .codex/config.toml");
    branches.sandbox.rigger("sync -y").ok().says("AGENTS.md has a conflict in your own text");
    let files = branches.files();
    let text = &files["AGENTS.md"];
    assert!(
        text.contains("<<<<<<< HEAD\r\nText c\r\n=======\r\nText b\r\n>>>>>>> other\r\n"),
        "{text}"
    );
    assert_eq!(
        (text.matches("<<<<<<<").count(), text.matches("BEGIN rigger:team").count()),
        (1, 3)
    );
    assert!(files[".codex/config.toml"].contains("[mcp_servers.b]"));
}

#[test]
fn the_manifest_keeps_both_sides_comments_servers_and_assistants() {
    let branches = Branches::new("", &[]);
    let change = |name: &'static str, assistant: &'static str| {
        move |it: &Branches| {
            let flags = format!("--scope project --assistant {assistant} -y");
            it.sandbox.rigger(&format!("install team/skill:{name} {flags}")).ok();
            let line = format!("\"team/skill:{name}\"");
            it.edit("rigger.toml", &line, &format!("# Why {name}\n{line}"));
            let file = it.sandbox.project.join("rigger.toml");
            write(&file, format!("{}\n[servers.own-{name}]\ncommand = \"{name}\"\n", read(&file)));
            it.sandbox.rigger("sync -y").ok();
        }
    };
    branches.diverge(change("c", "claude"), change("b", "codex"));
    branches.conflict("merge other");
    let conflicted = branches.files();
    branches.sandbox.rigger("sync --locked -y").exits(2).says("conflict markers");
    assert_same(&conflicted, &branches.files(), "--locked");
    branches.sandbox.rigger("sync -y").ok();
    branches.sandbox.rigger("sync --check").ok();
    let files = branches.files();
    for name in ["b", "c"] {
        let text = format!("# Why {name}\n\"team/skill:{name}\"");
        assert!(files["rigger.toml"].contains(&text), "{}", files["rigger.toml"]);
    }
    let skills = files.keys().filter(|name| name.ends_with("SKILL.md"));
    assert_eq!(Vec::from_iter(skills), [".agents/skills/b/SKILL.md", ".claude/skills/c/SKILL.md"]);
    assert!(files[".mcp.json"].contains("own-c") && !files[".mcp.json"].contains("own-b"));
    assert!(files[".codex/config.toml"].contains("own-b"));
}

#[test]
fn a_conflict_over_one_entry_is_named_and_left() {
    let branches = Branches::new("a", &[]);
    let change = |keys: &'static str| {
        move |it: &Branches| {
            it.edit(
                "rigger.toml",
                "\"team/mcp:a\" = {}",
                &format!("\"team/mcp:a\" = {{ {keys} }}"),
            );
            it.sandbox.rigger("sync -y").ok();
        }
    };
    branches.diverge(
        change("assistants = [\"claude\"]"),
        change("assistants = [\"claude\", \"codex\"]"),
    );
    branches.conflict("merge other");
    let conflicted = branches.files();
    branches.sandbox.rigger("sync -y").exits(2).says("rigger.toml, line").says("team/mcp:a");
    assert_same(&conflicted, &branches.files(), "refused");
    branches.git("checkout --theirs rigger.toml");
    branches.sandbox.rigger("sync -y").ok();
    branches.sandbox.rigger("sync --check").ok();
    assert!(branches.files()[".codex/config.toml"].contains("[mcp_servers.a]"));
}

#[test]
fn of_two_updates_the_newer_wins() {
    for (order, is_tagged) in [(["main", "other"], true), (["other", "main"], false)] {
        let mut branches = Branches::new("a", OWN_FILES);
        if !is_tagged {
            branches.sandbox.git(&branches.catalog.dir, "tag -d v1.0.0");
        }
        for (branch, version) in order.into_iter().zip([2, 3]) {
            publish(&mut branches.catalog, version);
            branches.sandbox.commit(&branches.catalog.dir);
            if is_tagged {
                branches.catalog.release(&branches.sandbox, &format!("v{version}.0.0"));
            }
            branches.git(&format!("checkout -q {branch}"));
            branches.sandbox.rigger("update --scope project -y").ok();
            branches.commit();
        }
        let newer = branches.files();
        branches.git("checkout -q main");
        branches.conflict("merge other");
        branches.syncs_to(&newer, "two updates").says("both sides moved team").says("the newer");
    }
}

#[test]
fn a_branch_that_has_only_a_lock_keeps_its_entries() {
    let branches = Branches::new("a", &[]);
    branches.git("rm -q rigger.toml");
    branches.commit();
    branches.git("branch -f other");
    let theirs = |it: &Branches| {
        it.install("b");
        std::fs::remove_file(it.sandbox.project.join("rigger.toml")).unwrap();
    };
    branches.diverge(|it| it.install("c"), theirs);
    branches.conflict("merge other");
    branches.syncs_to(&as_in(&branches, &Branches::new("abc", &[])), "no manifest");
}

#[test]
fn an_added_assistant_follows_the_other_sides_update() {
    let mut branches = Branches::new("a", &[]);
    branches.git("checkout -q other");
    let copilot = "install team/context:a team/skill:b --scope project --assistant copilot -y";
    branches.sandbox.rigger(copilot).ok();
    branches.commit();
    branches.git("checkout -q main");
    publish(&mut branches.catalog, 2);
    branches.catalog.release(&branches.sandbox, "v2.0.0");
    branches.sandbox.rigger("update -y").ok();
    branches.commit();
    branches.conflict("merge other");
    branches.sandbox.rigger("sync -y").ok();
    branches.sandbox.rigger("sync --check").ok();
    let files = branches.files();
    assert!(files["AGENTS.md"].contains("a 2") && files["rigger.lock"].contains("copilot"));
}

#[test]
fn what_a_clean_merge_repeats_is_taken_out_if_the_copies_are_equal() {
    let branches =
        Branches::new("a", &[(".codex/config.toml", "[[mine]]\na = 1\n[[mine]]\na = 1\n")]);
    let (manifest, line) = (branches.sandbox.project.join("rigger.toml"), "\"team/mcp:a\" = {}\n");
    let own = "\n[servers.own]\ncommand = \"own\"\n\n[servers.own.env]\nLEVEL = \"1\"\n";
    write(&manifest, read(&manifest) + own);
    branches.sandbox.rigger("sync -y").ok();
    let sound = branches.files();
    let twice = |name: &str, from: &str| {
        let text = &sound[name];
        write(
            branches.sandbox.project.join(name),
            [text, "\n", &text[text.find(from).unwrap()..]].concat(),
        );
    };
    twice("AGENTS.md", "<!-- BEGIN");
    twice(".codex/config.toml", "[mcp_servers.");
    twice("rigger.toml", "[servers.own]");
    branches.edit("rigger.toml", line, &line.repeat(2));
    let repeated = branches.files();
    branches.sandbox.rigger("sync -y").ok().says("AGENTS.md has the same thing twice");
    assert_same(&sound, &branches.files(), "repaired");
    branches.sandbox.rigger("undo -y").ok();
    assert_same(&repeated, &branches.files(), "undone");

    for (name, from) in
        [("rigger.toml", "LEVEL"), (".codex/config.toml", "LEVEL"), ("AGENTS.md", "a 1")]
    {
        branches.edit(name, from, "OTHER");
        let differing = branches.files();
        branches.sandbox.rigger("sync -y").exits(2).says(name);
        assert_same(&differing, &branches.files(), name);
        branches.edit(name, "OTHER", from);
    }
}

#[test]
fn an_entry_that_both_branches_add_in_different_places_stays_once() {
    let branches = Branches::new("a", &[]);
    let add_before = |next: &'static str| {
        move |it: &Branches| {
            it.edit("rigger.toml", next, &format!("\"team/mcp:b\" = {{}}\n{next}"));
            it.sandbox.rigger("sync -y").ok();
        }
    };
    branches.diverge(add_before("\"team/context:a\""), add_before("\"team/skill:a\""));
    branches.git("merge -q other");
    let count = || branches.files()["rigger.toml"].matches("team/mcp:b").count();
    assert_eq!(count(), 2);
    branches.sandbox.rigger("sync -y").ok().never_says("git add");
    assert_eq!(count(), 1);
    branches.sandbox.rigger("sync --check").ok();
}

#[cfg(unix)]
#[test]
fn the_users_own_files_merge_in_a_repository_of_dotfiles() {
    let branches = Branches::new("", &[]);
    let (sandbox, files) = (&branches.sandbox, ["rigger.toml", "rigger.lock"]);
    let install = |name: &str| {
        sandbox.rigger("sync --scope user -y");
        let ids = format!("team/skill:{name} team/mcp:{name}");
        sandbox.rigger(&format!("install {ids} --scope user --assistant codex -y")).ok();
    };
    install("a");
    for name in files {
        let (link, file) = (world::own_dir(sandbox).join(name), sandbox.project.join(name));
        std::fs::rename(&link, &file).unwrap();
        std::os::unix::fs::symlink(file, link).unwrap();
    }
    branches.commit();
    branches.git("branch -f other");
    branches.diverge(|_| install("c"), |_| install("b"));
    branches.conflict("merge other");
    sandbox.rigger("sync --scope user -y").ok().says("resolves git's conflicts in");
    sandbox.rigger("sync --scope user --check").ok();
    for name in ["a", "b", "c"] {
        assert!(sandbox.home.join(".agents/skills").join(name).exists(), "{name}");
        assert!(
            read(sandbox.home.join(".codex/config.toml")).contains(&format!("servers.{name}]"))
        );
    }
    assert!(files.iter().all(|name| world::own_dir(sandbox).join(name).is_symlink()));
}

#[test]
fn each_side_may_take_another_member_out_of_a_pattern() {
    let branches = Branches::new("", &[("README", "")]);
    branches.sandbox.rigger(&format!("install team/skill:* {FLAGS}")).ok();
    branches.commit();
    branches.git("branch -f other");
    let remove = |id| move |it: &Branches| drop(it.sandbox.rigger(&format!("remove {id} -y")).ok());
    branches.diverge(remove("skill:a"), remove("skill:b"));
    branches.conflict("merge other");
    branches.sandbox.rigger("sync -y").ok();
    branches.sandbox.rigger("sync --check").ok();
    let has = |name| branches.sandbox.project.join(".claude/skills").join(name).exists();
    assert_eq!(["a", "b", "c"].map(has), [false, false, true]);
}
