//! What the user added to an installed folder, through every change and its reversal.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{RIGGER, Run, Sandbox, read, write};

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn what_the_user_added_to_a_folder_stays_as_it_is() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "One").file("common/skills/review/docs/a.md", "a");
    sandbox.rigger(&format!("install {} --assistant claude -y", catalog.path())).ok();
    let skill = sandbox.home.join(".claude/skills/review");
    // macOS takes no name that is not UTF-8.
    let odd: &[u8] = if cfg!(target_os = "linux") { b"na\xefve" } else { b"na\nive" };
    let odd = skill.join(OsStr::from_bytes(odd));
    write(&odd, "odd");
    write(skill.join("keys/one"), "key");
    write(skill.join("docs/mine.md"), "mine");
    fs::create_dir_all(skill.join("keys/empty")).unwrap();
    fs::create_dir(skill.join("inbox")).unwrap();
    let modes = [("keys", 0o700), ("docs", 0o750), ("", 0o710)];
    modes.iter().for_each(|(name, wanted)| set_mode(skill.join(name), *wanted));
    catalog.skill("review", "Two");
    for line in ["update -y", "remove --all -y", "undo -y", "undo -y", "undo -y"] {
        sandbox.rigger(line).ok();
        assert_eq!(read(&odd) + &read(skill.join("docs/mine.md")), "oddmine", "{line}");
        assert!(skill.join("keys/empty").is_dir() && skill.join("inbox").is_dir(), "{line}");
        assert_eq!(modes.map(|(name, _)| (name, mode(skill.join(name)))), modes, "{line}");
    }
    assert!(!skill.join("SKILL.md").exists());
}

/// Under root, the commands run as another user, who cannot delete the litter either.
#[test]
fn unreadable_litter_and_a_read_only_folder_stop_nothing() {
    const NOBODY: u32 = 65534;
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "One");
    sandbox.rigger(&format!("install {} --assistant claude -y", catalog.path())).ok();
    catalog.skill("review", "Two");
    let (skill, program) = (sandbox.home.join(".claude/skills/review"), sandbox.bin.join("rigger"));
    write(skill.join("sealed/mine.md"), "mine");
    set_mode(skill.join("sealed"), 0o555);
    let is_root = fs::metadata(&sandbox.root).unwrap().uid() == 0;
    for entry in walkdir::WalkDir::new(&sandbox.root).into_iter().filter(|_| is_root) {
        std::os::unix::fs::chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    Run::of(sandbox.command("cp").arg(RIGGER).arg(&program)).ok();
    let run = |line: &str, fault: &str| {
        let mut command = sandbox.command(&program);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        Run::of(command.args(line.split(' ')).env("RIGGER_FAULT", fault))
    };
    let litter = || {
        if !skill.join("__pycache__").exists() {
            write(skill.join("__pycache__/a.pyc"), "");
            set_mode(skill.join("__pycache__"), 0);
        }
    };
    for point in (1..7).filter(|_| cfg!(debug_assertions)) {
        litter();
        run("update -y", &format!("denied:{point}")).exits(1).says("everything was rolled back");
        assert!(read(skill.join("SKILL.md")).contains("One"));
    }
    for line in ["check", "update -y", "undo -y", "remove --all -y", "undo -y"] {
        litter();
        run(line, "").ok();
        assert_eq!(read(skill.join("sealed/mine.md")), "mine", "{line}");
        assert_eq!(mode(skill.join("sealed")), 0o555, "{line}");
    }
    assert!(read(skill.join("SKILL.md")).contains("One"));
    rigger::testing::remove(&sandbox.home).unwrap();
}
