//! The packages and images that a server's command line downloads, and their pins.

mod launchers;
mod options;
mod version;

use std::collections::BTreeMap;
use std::ops::Range;

pub use self::launchers::{is_plain_script, is_word, read, steers};
use crate::model::effect::{Ecosystem, Effect};
use crate::security::credentials;

/// For each [`PackageRef::key`], the version or digest that it resolved to. That is empty where
/// nothing could be resolved, and the request runs as it is written.
pub type Pins = BTreeMap<String, String>;

/// A package or image, as a command line names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackageRef {
    pub ecosystem: Ecosystem,
    pub launcher: &'static str,
    /// With its extras, for a Python package.
    pub name: String,
    /// The version, range or tag; empty for none. For a Python package, a specifier such as `>=1`.
    pub wanted: String,
    pub is_pinned: bool,
    /// The launcher's options that choose among versions, as the lookup takes them.
    pub options: Vec<String>,
    /// Why no lookup can pin it.
    pub obstacle: Option<String>,
    /// Its word, counting the command as the first, and its place in that word.
    pub word: usize,
    pub span: Range<usize>,
    pub written: String,
    /// What stands between the name and an exact version.
    joiner: &'static str,
}

impl PackageRef {
    /// The request in the form that the ecosystem's tool takes. It never starts with a dash.
    pub fn request(&self) -> String {
        match self.ecosystem {
            Ecosystem::Pypi => format!("{}{}", self.name, self.wanted),
            _ => self.written.clone(),
        }
    }

    /// All that decides which version it gets.
    pub fn key(&self) -> String {
        let options: String = self.options.iter().map(|option| format!(" {option}")).collect();
        format!("{}:{}{options}", self.ecosystem, self.request())
    }

    /// Whether `version` is exact, within the request, and nothing that a launcher could take for
    /// a path or another package.
    pub fn accepts(&self, version: &str) -> bool {
        match self.ecosystem {
            Ecosystem::Npm => version::is_npm_result(&self.wanted, version),
            Ecosystem::Pypi => version::is_python_result(&self.wanted, version),
            Ecosystem::Image => version::is_digest(version),
            Ecosystem::Nuget | Ecosystem::Go => false,
        }
    }

    /// What takes its place in the command line, if `pins` has a version of it.
    pub fn pinned(&self, pins: &Pins) -> Option<String> {
        let version = pins.get(&self.key()).filter(|version| self.accepts(version))?;
        let name = if self.ecosystem == Ecosystem::Image { &self.written } else { &self.name };
        self.obstacle.is_none().then(|| format!("{name}{}{version}", self.joiner))
    }

    /// Its name in its index; `None` for a repository.
    pub fn plain_name(&self) -> Option<&str> {
        let name = self.name.split('[').next()?;
        let is_path =
            self.ecosystem == Ecosystem::Npm && name.contains('/') && !name.starts_with('@');
        (self.ecosystem == Ecosystem::Image || !name.contains([':', '#']) && !is_path)
            .then_some(name)
    }

    /// The exact version or digest that it names.
    pub fn version(&self) -> Option<&str> {
        let version = self.wanted.trim_start_matches(['=', 'v']);
        (self.is_pinned && !version.is_empty()).then_some(version)
    }

    /// Without a credential that an address may hold.
    pub fn shown(&self) -> String {
        credentials::mask(&self.written).into_owned()
    }

    pub fn how_to_pin(&self) -> &'static str {
        match self.ecosystem {
            Ecosystem::Image => "add its digest, as @sha256:…",
            _ => "name an exact version, or a repository's commit",
        }
    }

    pub fn effect(&self) -> Effect {
        Effect::Unpinned { ecosystem: self.ecosystem, package: self.shown() }
    }
}

/// What can be told of a command line without running it.
#[derive(Default)]
pub struct ParsedCommand {
    pub packages: Vec<PackageRef>,
    /// What the launcher hands to the package.
    pub arguments: Vec<String>,
    /// Whether those are a command of their own, as after `--package`.
    pub runs_arguments: bool,
    /// Whether another program starts the launcher, and so may do anything else.
    pub is_wrapped: bool,
    /// The variables that it sets itself.
    pub assigned: Vec<String>,
    /// Why it may run something else than its packages.
    pub doubt: Option<String>,
    /// Whether it may download a package that is not listed.
    pub hides_packages: bool,
}

/// What a command line leaves to the day that it runs. `variables` are the names in its `env`.
pub fn unpinned<'a>(
    words: &[impl AsRef<str>],
    variables: impl IntoIterator<Item = &'a String>,
) -> Vec<PackageRef> {
    let mut found = read(words, variables).packages;
    found.retain(|package| !package.is_pinned);
    found
}
