//! A plugin's skills, agents and commands, in their default folders.

use std::path::Path;

use walkdir::WalkDir;

use super::LARGEST_FILE;
use crate::validate::report::{FileKind, FileReport};
use crate::validate::{document, frontmatter};

pub fn check(root: &Path) -> Vec<FileReport> {
    let folders =
        [("skills", FileKind::Skill), ("agents", FileKind::Agent), ("commands", FileKind::Command)];
    folders.into_iter().flat_map(|(name, kind)| check_folder(root, name, kind)).collect()
}

fn check_folder(root: &Path, name: &str, kind: FileKind) -> Vec<FileReport> {
    let is_skill = kind == FileKind::Skill;
    let walk = WalkDir::new(document::below(root, name)).follow_root_links(false);
    let walk = walk.max_depth(if is_skill { 2 } else { usize::MAX }).sort_by_file_name();
    let check = |entry: walkdir::DirEntry| {
        let is_wanted = if is_skill {
            entry.depth() == 2 && entry.file_name() == "SKILL.md"
        } else {
            entry.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
        };
        if entry.path_is_symlink() && (is_wanted || !is_skill || entry.depth() < 2) {
            return Some(document::skipped(entry.into_path(), kind, "is a link"));
        }
        let size = entry.metadata().ok().filter(|it| is_wanted && it.is_file())?.len();
        if size > LARGEST_FILE as u64 {
            return Some(document::skipped(entry.into_path(), kind, "is larger than 1 MiB"));
        }
        let path = entry.into_path();
        let text = match fs_err::read(&path) {
            // Claude Code takes any bytes, so another encoding must not fail the plugin.
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => return Some(FileReport::unreadable(path, kind, error)),
        };
        let diagnostics = frontmatter::check(&text, kind, None);
        (!diagnostics.is_empty()).then_some(FileReport { path, kind, text, diagnostics })
    };
    walk.into_iter().flatten().filter_map(check).collect()
}
