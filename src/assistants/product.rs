//! Who a client is and where its files lie.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::model::error::skip;
use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::sys::digest::Digest;
use crate::sys::machine::{Machine, slashed};
use crate::sys::platform;

pub struct Product {
    /// The name in messages.
    pub title: &'static str,
    /// The names of its executable.
    pub programs: &'static [&'static str],
    pub user_dir: UserDir,
    /// The folder in a project; `None` if the client knows no projects.
    pub project_dir: Option<&'static str>,
}

/// The folder that holds a client's user-scope files.
pub enum UserDir {
    InHome(&'static str),
    /// In the home, unless the variable names another folder.
    MovedBy {
        variable: &'static str,
        usual: &'static str,
    },
    /// The variable replaces the home itself, and so moves `.agents` too.
    InHomeFrom {
        variable: &'static str,
        name: &'static str,
    },
    /// In `$XDG_CONFIG_HOME`.
    InConfig(&'static str),
    /// The first in `$XDG_CONFIG_HOME`, but on Windows the second in `%APPDATA%`.
    InConfigOrApps(&'static str, &'static str),
    Custom(fn(&Machine) -> PathBuf),
}

/// A path for each scope that has one, as [`Product::path`] reads it. Local scope has the
/// project's.
#[derive(Clone, Copy)]
pub struct ScopedPath {
    pub user: Option<&'static str>,
    pub project: Option<&'static str>,
}

impl ScopedPath {
    pub const NOWHERE: Self = Self { user: None, project: None };

    pub const fn both(path: &'static str) -> Self {
        Self::each(path, path)
    }

    pub const fn each(user: &'static str, project: &'static str) -> Self {
        Self { user: Some(user), project: Some(project) }
    }

    pub const fn user(path: &'static str) -> Self {
        Self { user: Some(path), project: None }
    }

    pub const fn project(path: &'static str) -> Self {
        Self { user: None, project: Some(path) }
    }

    pub fn get(self, site: &Site) -> Option<&'static str> {
        if *site == Site::User { self.user } else { self.project }
    }

    /// A `Skip` if the scope has no place for `what`.
    pub fn require(self, at: &ClientSite<'_>, what: &str) -> Result<&'static str> {
        let lacks =
            || skip(format!("{} has no file for {what} at {} scope", at.title(), at.site.scope()));
        self.get(at.site).map_or_else(lacks, Ok)
    }
}

/// `%APPDATA%` and its equals.
pub fn apps_dir(machine: &Machine) -> PathBuf {
    let moved = platform::app_settings_variable().and_then(|name| machine.folder(name));
    moved.map_or_else(|| platform::app_settings_dir(&machine.home), Path::to_owned)
}

fn below(base: &Path, path: &str) -> PathBuf {
    let mut joined = base.to_owned();
    joined.extend(path.split('/'));
    joined
}

impl Product {
    /// A client whose folder has the same name in the home and in a project.
    pub const fn new(
        title: &'static str,
        programs: &'static [&'static str],
        folder: &'static str,
    ) -> Self {
        Self { title, programs, user_dir: UserDir::InHome(folder), project_dir: Some(folder) }
    }

    /// Likewise, unless `variable` names another folder for the user.
    pub const fn movable(
        title: &'static str,
        programs: &'static [&'static str],
        folder: &'static str,
        variable: &'static str,
    ) -> Self {
        let user_dir = UserDir::MovedBy { variable, usual: folder };
        Self { user_dir, ..Self::new(title, programs, folder) }
    }

    /// The folder that the client takes for the home.
    pub fn home<'m>(&self, machine: &'m Machine) -> &'m Path {
        match self.user_dir {
            UserDir::InHomeFrom { variable, .. } => machine.folder(variable),
            _ => None,
        }
        .unwrap_or(&machine.home)
    }

    pub fn folder_variable(&self) -> Option<&'static str> {
        match self.user_dir {
            UserDir::MovedBy { variable, .. } | UserDir::InHomeFrom { variable, .. } => {
                Some(variable)
            }
            _ => None,
        }
    }

    pub fn dir(&self, machine: &Machine, site: &Site) -> PathBuf {
        match (site, &self.user_dir) {
            (Site::Project(root) | Site::Local(root), _) => {
                root.join(self.project_dir.unwrap_or_default())
            }
            (Site::User, UserDir::InHome(name) | UserDir::InHomeFrom { name, .. }) => {
                below(self.home(machine), name)
            }
            (Site::User, UserDir::MovedBy { variable, usual }) => {
                machine.folder(variable).map_or_else(|| below(&machine.home, usual), Path::to_owned)
            }
            (Site::User, UserDir::InConfigOrApps(_, name)) if !platform::IS_UNIX => {
                below(&apps_dir(machine), name)
            }
            (Site::User, UserDir::InConfig(name) | UserDir::InConfigOrApps(name, _)) => {
                below(&machine.config_home(), name)
            }
            (Site::User, UserDir::Custom(find)) => find(machine),
        }
    }

    /// A path in the client's folder, written with `/`. With `~/` it starts at the home, with `./`
    /// at the project's root, and with `<apps>/` where desktop apps keep their settings.
    pub fn path(&self, machine: &Machine, site: &Site, path: &str) -> PathBuf {
        match (path.split_once('/'), site.project()) {
            (Some(("~", rest)), _) => below(self.home(machine), rest),
            (Some(("<apps>", rest)), _) => below(&apps_dir(machine), rest),
            (Some((".", rest)), Some(root)) => below(root, rest),
            _ => below(&self.dir(machine, site), path),
        }
    }
}

/// One client at one site, and the disk as it is.
#[derive(Clone, Copy)]
pub struct ClientSite<'a> {
    pub disk: &'a Disk<'a>,
    pub machine: &'a Machine,
    pub site: &'a Site,
    pub product: &'static Product,
}

impl<'a> ClientSite<'a> {
    pub fn new(disk: &'a Disk<'a>, site: &'a Site, product: &'static Product) -> Self {
        Self { disk, machine: disk.machine, site, product }
    }

    pub fn title(&self) -> &'static str {
        self.product.title
    }

    pub fn dir(&self) -> PathBuf {
        self.product.dir(self.machine, self.site)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.product.path(self.machine, self.site, path)
    }

    pub fn own_dir(&self) -> PathBuf {
        let Site::Local(root) = self.site else { return self.machine.own_dir_at(self.site) };
        // Claude Code runs a personal hook in every worktree and subfolder of the repository, so
        // the script needs a path that holds in all of them, and after a rename.
        self.machine.own_dir().join("local").join(Digest::of(slashed(root)).short())
    }

    /// Whether personal entries have the file, in this worktree or another.
    pub fn is_personal(&self, path: &Path) -> bool {
        let root = self.site.project();
        root.is_some_and(|root| self.disk.checkout(root).is_personal(&self.disk.real(path)))
    }

    /// Whether `path` exists; a link that leads out of the project is refused.
    pub fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.disk.exists(path) && self.disk.confine(path, self.site).map(|_| true)?)
    }

    pub fn read(&self, document: &Document) -> Result<Arc<Value>> {
        self.disk.confine(&document.file, self.site)?;
        self.disk.value(document)
    }
}
