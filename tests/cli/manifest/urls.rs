//! How a source may be spelt in `[sources]`.

use std::path::PathBuf;

use crate::support::catalog::document;
use crate::support::sandbox::{Sandbox, write};

/// `acme/tools` has `pdf`, the branch `fix/T-1` and the tag `kit@2`.
fn published() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let tools = sandbox.root.join("host/acme/tools");
    let base = url::Url::from_directory_path(sandbox.root.join("host")).unwrap();
    let rules = "insteadOf = https://github.com/\ninsteadOf = https://git.acme.test/\n";
    let only_files = "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n";
    write(sandbox.home.join(".gitconfig"), format!("[url \"{base}\"]\n{rules}{only_files}"));
    write(tools.join("skills/pdf/SKILL.md"), document("pdf", "Do it."));
    sandbox.commit(&tools);
    sandbox.git(&tools, "branch fix/T-1");
    sandbox.git(&tools, "tag kit@2");
    (sandbox, tools)
}

#[test]
fn a_manifests_url_either_locks_or_is_refused_with_a_spelling_that_does() {
    let tools = "url = \"https://github.com/acme/tools\"";
    let skills = "url = \"https://github.com/acme/tools//skills\", ref = \"fix/T-1\"";
    for (written, spelling) in [
        ("acme/tools", None),
        ("acme/tools//skills#fix/T-1", None),
        ("acme/tools#kit@2", None),
        ("git+https://github.com/acme/tools", None),
        ("https://github.com/acme/tools/tree/main/skills", None),
        ("github:acme/tools", Some(tools.to_owned())),
        ("acme/tools@main", Some(format!("{tools}, ref = \"main\""))),
        ("acme/tools@pdf", Some(tools.to_owned())),
        ("https://github.com/acme/tools/tree/fix/T-1/skills", Some(skills.to_owned())),
        ("git.acme.test/acme/tools", Some("url = \"https://git.acme.test/acme/tools\"".to_owned())),
    ] {
        let (sandbox, tools) = published();
        let declare = |source: &str| {
            let sources = format!("assistants = [\"codex\"]\n[sources]\nt = {{ {source} }}\n");
            write(
                sandbox.project.join("rigger.toml"),
                sources + "[entries]\n\"t/skill:pdf\" = {}\n",
            );
        };
        declare(&format!("url = \"{written}\""));
        if let Some(spelling) = spelling {
            let refused = sandbox.rigger("sync -y").exits(2);
            refused.complains("rigger.toml, line 3").complains(&format!("write {spelling}"));
            declare(&spelling);
        }
        sandbox.rigger("sync -y").ok();
        sandbox.rigger("sync --check").ok();
        std::fs::rename(&tools, tools.with_file_name("gone")).unwrap();
        sandbox.rigger("sync --locked -y").ok();
    }
}

#[test]
fn ls_marks_what_is_installed_only_by_name() {
    let (sandbox, tools) = published();
    write(tools.join("examples/demo/SKILL.md"), document("demo", "Look."));
    sandbox.commit(&tools);
    let listing = sandbox.rigger("ls acme/tools").ok().stdout;
    let marked: Vec<_> = listing.lines().filter(|line| line.contains("only by name")).collect();
    assert!(matches!(marked[..], [line] if line.contains("skill:demo")), "{listing}");
    let rows = sandbox.rigger("ls acme/tools demo --json").ok().json();
    assert_eq!(rows["entries"][0]["onlyByName"], true);
}
