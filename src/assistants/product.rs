//! Who a client is and where its files lie.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::sys::digest::Digest;
use crate::sys::machine::{Machine, slashed};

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
    Custom(fn(&Machine) -> PathBuf),
}

impl Product {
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
                self.home(machine).join(name)
            }
            (Site::User, UserDir::MovedBy { variable, usual }) => {
                machine.folder(variable).map_or_else(|| machine.home.join(usual), Path::to_owned)
            }
            (Site::User, UserDir::InConfig(name)) => machine.config_home().join(name),
            (Site::User, UserDir::Custom(find)) => find(machine),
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

    /// A path in the client's folder, written with `/`.
    pub fn path(&self, inside: &str) -> PathBuf {
        inside.split('/').fold(self.dir(), |path, name| path.join(name))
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

    /// Whether this is a local site, and the file is not one that personal entries have.
    pub fn is_left_to_team(&self, path: &Path) -> bool {
        self.site.is_local() && !self.is_personal(path)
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
