//! Adds files to a folder, all of them or none.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sys::blob::look_at;

/// `fill` writes the files in a hidden folder. They then replace those of the same name in
/// `destination`, an absolute path, whose other files stay.
pub fn add_to_folder(destination: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    // Staged on the destination's own file system, so that moving is renaming.
    let is_new = !destination.exists();
    let home = destination.parent().filter(|_| is_new).unwrap_or(destination);
    let created = NewFolders::create(home)?;
    let staging = tempfile::Builder::new().prefix(".rigger-new-").tempdir_in(home);
    let staging = staging.with_context(|| format!("cannot write in {}", home.display()))?;
    let staged = staging.path().join("new");
    fs_err::create_dir(&staged)?;
    fill(&staged)?;
    let mut moves = Moves { aside: staging.path(), done: Vec::new() };
    let moved =
        if is_new { moves.rename(&staged, destination) } else { moves.merge(&staged, destination) };
    if let Err(error) = moved {
        return Err(match moves.undo() {
            Ok(()) => error.into(),
            Err(_) => anyhow::Error::from(error)
                .context(format!("the files that were replaced are in {:?}", staging.keep())),
        });
    }
    created.keep();
    Ok(())
}

/// Folders that were created on the way, and that go again unless they are kept.
pub(super) struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let missing = folder.ancestors().take_while(|path| !path.exists());
        let created = Self(missing.map(Path::to_owned).collect());
        fs_err::create_dir_all(folder)?;
        Ok(created)
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in &self.0 {
            // This fails where someone else has put something there, which is right.
            let _ = std::fs::remove_dir(folder);
        }
    }
}

/// Renames that can be taken back.
struct Moves<'a> {
    /// Where replaced files wait until everything is in place.
    aside: &'a Path,
    done: Vec<(PathBuf, PathBuf)>,
}

impl Moves<'_> {
    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs_err::rename(from, to)?;
        self.done.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    fn merge(&mut self, staged: &Path, folder: &Path) -> io::Result<()> {
        for item in fs_err::read_dir(staged)?.collect::<io::Result<Vec<_>>>()? {
            let (from, to) = (item.path(), folder.join(item.file_name()));
            match look_at(&to)? {
                Some(found) if found.is_dir() => self.merge(&from, &to)?,
                Some(_) => {
                    self.rename(&to, &self.aside.join(self.done.len().to_string()))?;
                    self.rename(&from, &to)?;
                }
                None => self.rename(&from, &to)?,
            }
        }
        Ok(())
    }

    fn undo(self) -> io::Result<()> {
        self.done.iter().rev().try_for_each(|(from, to)| fs_err::rename(to, from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_can_be_taken_back() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| dir.path().join(name);
        for name in ["staged/lib/old", "staged/new/file", "there/lib/old"] {
            fs_err::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs_err::write(at(name), name).unwrap();
        }
        let state =
            || (fs_err::read_to_string(at("there/lib/old")).unwrap(), at("there/new").exists());
        let mut moves = Moves { aside: dir.path(), done: Vec::new() };
        moves.merge(&at("staged"), &at("there")).unwrap();
        assert_eq!(state(), ("staged/lib/old".into(), true));
        moves.undo().unwrap();
        assert_eq!(state(), ("there/lib/old".into(), false));
    }
}
