//! Makes what was stored refer to the place that a home, or a project, has been taken to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history::Steps;
use super::record::Record;
use super::state::State;
use crate::model::names::Site;
use crate::resource::Address;
use crate::sys::machine::{Machine, real_path, slashed};

#[derive(Debug, Clone)]
pub struct Move {
    /// The former home as it was named, and with its links resolved.
    from: [PathBuf; 2],
    to: PathBuf,
}

impl Move {
    /// `None` if `former` is this machine's home, under any name.
    pub fn since(machine: &Machine, former: &Path) -> Option<Self> {
        if former == machine.home {
            return None;
        }
        let (real, to) = (real_path(former), real_path(&machine.home));
        (real != to).then(|| Self { from: [former.to_owned(), real], to })
    }

    pub fn of_project(old: &Path, new: &Path) -> Self {
        Self { from: [old.to_owned(), old.to_owned()], to: new.to_owned() }
    }

    pub fn path(&self, path: &mut PathBuf) {
        let Some(from) = self.from.iter().find(|from| path.starts_with(from)) else { return };
        // The new home may lie inside the old one.
        let is_there = self.to.starts_with(from) && path.starts_with(&self.to);
        if let Some(inside) = path.strip_prefix(from).ok().filter(|_| !is_there) {
            *path = self.to.iter().chain(inside).collect();
        }
    }

    fn moved(&self, mut path: PathBuf) -> PathBuf {
        self.path(&mut path);
        path
    }

    pub fn site(&self, site: &mut Site) {
        if let Site::Project(root) | Site::Local(root) = site {
            self.path(root);
        }
    }

    pub fn record(&self, record: &mut Record) {
        // A source in the project went with it; any other is still where the config says.
        let source = PathBuf::from(&record.source.location);
        if record.site.project().is_some_and(|root| source.starts_with(root)) {
            record.source.location = self.moved(source).display().to_string();
        }
        self.site(&mut record.site);
        for claim in &mut record.claims {
            self.path(claim.address.file_mut());
            // Claude Code keeps a project's personal servers under its path.
            if let (Site::Local(_), Address::Key { path, .. }) = (&record.site, &mut claim.address)
            {
                path.iter_mut().for_each(|key| *key = slashed(&self.moved(key.as_str().into())));
            }
        }
    }

    pub fn state(&self, state: &mut State) {
        for mut record in std::mem::take(&mut state.records).into_values() {
            self.record(Arc::make_mut(&mut record));
            state.insert(record);
        }
        self.surroundings(state);
        state.first_home.get_or_insert_with(|| self.from[0].clone());
    }

    /// Moves what the state knows of files and folders, apart from its records.
    pub fn surroundings(&self, state: &mut State) {
        let scaffolds = std::mem::take(&mut state.scaffolds).into_iter();
        state.scaffolds = scaffolds.map(|(file, scaffold)| (self.moved(file), scaffold)).collect();
        for paths in [&mut state.folders, &mut state.unverified] {
            *paths = std::mem::take(paths).into_iter().map(|path| self.moved(path)).collect();
        }
    }

    pub fn steps(&self, steps: &mut Steps) {
        steps.changes.iter_mut().for_each(|change| self.path(change.address.file_mut()));
        steps.documents.iter_mut().for_each(|document| self.path(&mut document.file));
        steps.folders.iter_mut().for_each(|folder| self.path(folder));
        steps.former.iter_mut().for_each(|record| self.record(Arc::make_mut(record)));
        steps.written.iter_mut().for_each(|key| self.site(&mut key.site));
    }
}
