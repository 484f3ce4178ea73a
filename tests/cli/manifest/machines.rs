//! A manifest and its lock on another machine.

use super::Project;
use crate::support::sandbox::{Sandbox, read, snapshot, write};
use crate::support::world::{copy_tree, own_dir};

const FILES: [&str; 2] = ["rigger.toml", "rigger.lock"];

/// Another person, with the catalog in the same place of their home.
fn other(project: &Project) -> Sandbox {
    let other = Sandbox::new();
    copy_tree(&project.catalog.dir, &other.home.join("catalog"));
    other
}

#[test]
fn the_users_two_files_set_up_a_new_machine() {
    let mut project = Project::new();
    let home = project.sandbox.home.display().to_string();
    project
        .run("install team/pack:base team/mcp:api --secret-env TOKEN=PAT --assistant opencode -y")
        .ok();
    project
        .run(&format!("install team/mcp:db --set 'host={home}/db' --assistant opencode -y"))
        .ok();
    project.run("sync --scope user --check").ok();
    project.catalog.skill("a", "Two");
    project.release("v1.1.0");
    let laptop = other(&project);
    for file in FILES {
        let text = read(own_dir(&project.sandbox).join(file));
        assert!(!text.contains(&home), "{text}");
        write(own_dir(&laptop).join(file), text);
    }
    laptop.rigger("sync --scope user --check").exits(3);
    laptop.rigger("sync --scope user --locked -y").ok().says("PAT");
    assert!(read(laptop.home.join(".config/opencode/skills/a/SKILL.md")).contains("One"));
    assert!(!read(laptop.home.join(".config/opencode/opencode.json")).contains(&home));
    laptop.rigger("check").ok().says("4 entries");
}

#[cfg(unix)]
#[test]
fn files_linked_from_dotfiles_are_edited_through_their_links() {
    let project = Project::new();
    project.run("install team/skill:a --assistant opencode -y").ok();
    let own = own_dir(&project.sandbox);
    for file in FILES {
        std::fs::rename(own.join(file), project.path(file)).unwrap();
        std::os::unix::fs::symlink(project.path(file), own.join(file)).unwrap();
    }
    // The working folder holds the user's manifest, and is no project for that.
    project.run("install team/skill:b --assistant opencode -y").ok().says("scope: user");
    assert!(project.entries().contains("skill:b") && !project.path(".opencode").exists());
    project.run("remove --all -y").ok();
    assert!(FILES.iter().all(|file| own.join(file).is_symlink() && own.join(file).exists()));
}

#[test]
fn a_line_deleted_in_a_fresh_clone_takes_its_committed_files_along() {
    let project = Project::declaring("\"team/skill:a\" = {}\n\"team/skill:b\" = {}\n");
    let mate = other(&project);
    copy_tree(&project.sandbox.project, &mate.project);
    let mate = Project { sandbox: mate, ..project };
    mate.edit("rigger.toml", "\"team/skill:b\" = {}\n", "");
    mate.change("sync");
    assert_eq!(mate.skills(), "a");
}

#[test]
fn a_lock_of_version_1_passes_the_gate_and_the_first_change_writes_the_manifest() {
    let project = Project::declaring(
        "\"team/skill:a\" = {}\n\"team/mcp:api\" = { secrets = { TOKEN = \"PAT\" } }\n",
    );
    let commit = project.sandbox.git(&project.catalog.dir, "rev-parse HEAD");
    let block = |id: &str| {
        format!(
            "\n[[entry]]\nid = \"team/{id}\"\nassistants = [\"opencode\"]\nsource = \"~/catalog\"\n\
             registered = true\nref = \"^1\"\nversion = \"v1.0.0\"\ncommit = \"{commit}\"\n"
        )
    };
    let mate = other(&project);
    copy_tree(&project.sandbox.project, &mate.project);
    let mate = Project { sandbox: mate, ..project };
    std::fs::remove_file(mate.path("rigger.toml")).unwrap();
    let lock =
        format!("version = 1\n{}secrets.TOKEN = \"PAT\"\n{}", block("mcp:api"), block("skill:a"));
    write(mate.path("rigger.lock"), lock);
    let before = snapshot(&mate.sandbox.project);
    for line in ["sync", "update --scope project"] {
        mate.change(line);
        assert_eq!(snapshot(&mate.sandbox.project), before, "{line}");
    }
    mate.change("install team/skill:b --scope project --assistant opencode");
    assert!(mate.text("rigger.toml").contains("team = { url = \"~/catalog\", ref = \"^1\" }"));
    let lines = "\"team/mcp:api\" = { secrets = { TOKEN = \"PAT\" } }\n\"team/skill:a\" = {}\n\"team/skill:b\" = {}\n";
    assert_eq!(mate.entries(), lines);
}
