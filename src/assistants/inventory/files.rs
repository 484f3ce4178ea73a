//! Skills, agents and commands on disk.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Component, ImportSearch};
use crate::assistants::walk::{self, FolderFiles};
use crate::model::{limits, text};
use crate::resource::Address;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;

impl ImportSearch<'_> {
    /// Each folder with a `SKILL.md`, at most `depth` levels below `dir`.
    pub fn skills(&mut self, dir: &Path, depth: usize) {
        if !self.takes(dir) {
            return;
        }
        for folder in walk::skill_folders(dir, self.walk(dir, depth + 1, false)) {
            if self.holds_riggers(&folder) {
                continue;
            }
            let origin = self.machine.show(&folder, self.site);
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            match self.files_below(&folder) {
                Ok(files) => self.add(&name, origin, Component::Skill(files)),
                Err(error) => self.leave_out(origin, format!("{error:#}")),
            }
        }
    }

    /// The Markdown files below `dir`, as (name, origin, text). `a/b.md` is named `a/b`.
    pub fn markdown(&mut self, dir: &Path) -> Vec<(String, String, String)> {
        self.texts(dir, ".md")
    }

    pub(super) fn texts(&mut self, dir: &Path, ending: &str) -> Vec<(String, String, String)> {
        let mut found = Vec::new();
        for file in self.walk(dir, limits::NESTING, false) {
            let path = slashed(file.strip_prefix(dir).unwrap_or(&file));
            let Some(name) = path.strip_suffix(ending) else { continue };
            if self.holds_riggers(&file) {
                continue;
            }
            let origin = self.machine.show(&file, self.site);
            match Blob::open(&file).and_then(|blob| blob.text()) {
                Ok(text) => found.push((name.to_owned(), origin, text::without_bom(&text).into())),
                Err(error) => self.leave_out(origin, error.to_string()),
            }
        }
        found
    }

    /// A link to something that rigger installed is rigger's too.
    fn holds_riggers(&mut self, path: &Path) -> bool {
        [path.to_owned(), self.disk.real(path)]
            .into_iter()
            .any(|it| self.is_riggers(&Address::Path(it)))
    }

    fn files_below(&mut self, folder: &Path) -> Result<Files> {
        let open = |file: PathBuf| {
            Ok((slashed(file.strip_prefix(folder).unwrap_or(&file)), Blob::open(&file)?))
        };
        self.walk(folder, limits::NESTING, true).into_iter().map(open).collect()
    }

    /// The regular files below `dir`. What cannot be reached is named as left out.
    fn walk(&mut self, dir: &Path, depth: usize, with_hidden: bool) -> Vec<PathBuf> {
        let FolderFiles { files, faults } =
            walk::files(self.disk, self.site, dir, depth, with_hidden);
        for (path, reason) in faults {
            self.leave_out(self.machine.show(&path, self.site), reason);
        }
        files
    }
}
