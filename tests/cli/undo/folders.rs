//! What the user added to an installed folder, through every change and its reversal.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read, write};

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
