//! The tags and branches of a repository, and the commit that a pin picks among them.

use std::collections::BTreeMap;

use git2::{ObjectFormat, Oid, Repository};
use semver::Version;

use super::Revision;
use crate::formats::range::VersionRange;
use crate::model::error::Failure;
use crate::model::text;

const SHORTEST_COMMIT: usize = 4;
/// Fewer digits than this are more likely a version, as in `#2024`.
const SHORTEST_NUMERIC_COMMIT: usize = 7;
const SHOWN_VERSIONS: usize = 5;

/// Commits by name. Annotated tags are peeled.
#[derive(Debug, Default)]
pub struct Refs {
    /// The repository's name, which its releases may start with.
    name: String,
    head: Option<Oid>,
    tags: BTreeMap<String, Oid>,
    branches: BTreeMap<String, Oid>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pinned<'a> {
    Named(Tip<'a>),
    /// A commit id, or the start of one, which only the repository's history can resolve.
    Commit(&'a str),
}

/// A commit that has a ref.
#[derive(Debug, PartialEq, Eq)]
pub struct Tip<'a> {
    pub commit: Oid,
    pub reference: String,
    pub version: Option<&'a str>,
}

impl Tip<'_> {
    pub fn revision(&self) -> Revision {
        Revision::of_commit(self.commit, self.version)
    }

    pub fn is_tag(&self) -> bool {
        self.reference.starts_with("refs/tags/")
    }

    /// What a tag says against `commit`.
    pub fn mismatch(&self, commit: Oid) -> Option<String> {
        let name = self.version.filter(|_| self.is_tag() && self.commit != commit)?;
        Some(format!("the tag {name} is commit {}", self.commit))
    }
}

impl Refs {
    /// Reads the output of `git ls-remote`, where a peeled tag follows the tag itself.
    pub fn from_listing(name: &str, listing: &str) -> Self {
        let mut refs = Self { name: name.to_owned(), ..Self::default() };
        for (id, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            if let Some(id) = full_id(id) {
                refs.insert(name.trim_end_matches("^{}"), id);
            }
        }
        refs
    }

    pub fn from_repository(name: &str, repository: &Repository) -> Result<Self, git2::Error> {
        let head = repository.refname_to_id("HEAD").ok();
        let mut refs = Self { name: name.to_owned(), head, ..Self::default() };
        for pattern in ["refs/tags/*", "refs/heads/*"] {
            for reference in repository.references_glob(pattern)?.flatten() {
                let commit = reference.target_peel();
                let commit = commit.or_else(|| Some(reference.peel_to_commit().ok()?.id()));
                if let (Ok(name), Some(commit)) = (reference.name(), commit) {
                    refs.insert(name, commit);
                }
            }
        }
        Ok(refs)
    }

    fn insert(&mut self, name: &str, commit: Oid) {
        if name == "HEAD" {
            self.head = Some(commit);
        } else if let Some(tag) = name.strip_prefix("refs/tags/") {
            self.tags.insert(tag.to_owned(), commit);
        } else if let Some(branch) = name.strip_prefix("refs/heads/") {
            self.branches.insert(branch.to_owned(), commit);
        }
    }

    pub fn object_format(&self) -> ObjectFormat {
        let mut commits = self.head.iter().chain(self.tags.values()).chain(self.branches.values());
        commits.next().map_or(ObjectFormat::Sha1, Oid::object_format)
    }

    pub fn has_branches(&self) -> bool {
        !self.branches.is_empty()
    }

    pub fn head(&self) -> Option<Tip<'_>> {
        let commit = self.head?;
        Some(Tip { commit, reference: "HEAD".to_owned(), version: self.version_of(commit) })
    }

    /// The highest stable version, else HEAD.
    pub fn released(&self) -> Option<Tip<'_>> {
        self.highest(|version, _| version.pre.is_empty()).or_else(|| self.head())
    }

    /// The highest semver tag on a commit.
    pub fn version_of(&self, commit: Oid) -> Option<&str> {
        self.highest(|_, tagged| tagged == commit)?.version
    }

    /// Whether a tag or a branch has exactly this name.
    pub fn has(&self, name: &str) -> bool {
        self.named(name).is_some()
    }

    fn named<'a>(&self, pin: &'a str) -> Option<Tip<'a>> {
        let among = |kind: &str, names: &BTreeMap<String, Oid>| {
            let prefix = format!("refs/{kind}/");
            let name = pin.strip_prefix(&prefix).unwrap_or(pin);
            let commit = *names.get(name)?;
            Some(Tip { commit, reference: prefix + name, version: Some(name) })
        };
        among("tags", &self.tags).or_else(|| among("heads", &self.branches))
    }

    /// `source` names the repository in the error.
    pub fn pinned<'a>(&'a self, pin: &'a str, source: &str) -> Result<Pinned<'a>, Failure> {
        let tip = self.named(pin).or_else(|| self.head().filter(|_| pin == "HEAD")).or_else(|| {
            let range = VersionRange::parse(pin)?;
            self.highest(|version, _| range.allows(version))
        });
        match tip {
            Some(tip) => Ok(Pinned::Named(tip)),
            None if is_commit_prefix(pin) => Ok(Pinned::Commit(pin)),
            None => Err(self.no_match(pin, source)),
        }
    }

    pub fn no_match(&self, pin: &str, source: &str) -> Failure {
        let names = self.tags.keys().chain(self.branches.keys()).map(String::as_str);
        let mut versions: Vec<_> = self.versions().collect();
        versions.sort_by(|a, b| b.0.cmp_precedence(&a.0));
        let newest = versions.iter().take(SHOWN_VERSIONS).map(|(_, name, _)| name);
        let hint = match text::closest(pin, names) {
            _ if !versions.is_empty() && VersionRange::parse(pin).is_some() => {
                format!("the newest versions are {}", text::join(newest, ", "))
            }
            Some(name) => format!("did you mean \"{name}\"?"),
            None => format!("`git ls-remote {}` lists its refs", text::shell_word(source)),
        };
        Failure::request(format!("no tag, branch, commit or version of {source} matches \"{pin}\""))
            .hint(hint)
    }

    /// A repository that gains a second package goes on from `v2.0.0` with `<name>-v2.1.0`.
    fn versions(&self) -> impl Iterator<Item = (Version, &str, Oid)> {
        let has_plain = self.tags.keys().any(|tag| matches!(split_release(tag), Some(("", _))));
        let name = format!("{}-", self.name.trim_end_matches(".git"));
        self.tags.iter().filter_map(move |(tag, commit)| {
            let (package, version) = split_release(tag)?;
            let is_own =
                package.is_empty() || has_plain && name.starts_with(&format!("{package}-"));
            is_own.then_some((version, tag.as_str(), *commit))
        })
    }

    fn highest(&self, fits: impl Fn(&Version, Oid) -> bool) -> Option<Tip<'_>> {
        let fitting = self.versions().filter(|(version, _, commit)| fits(version, *commit));
        let (_, name, commit) = fitting.max_by(|a, b| a.0.cmp_precedence(&b.0))?;
        Some(Tip { commit, reference: format!("refs/tags/{name}"), version: Some(name) })
    }
}

pub fn release(tag: &str) -> Option<Version> {
    Some(split_release(tag)?.1)
}

/// The package that a tag names, if any, and its version.
fn split_release(tag: &str) -> Option<(&str, Version)> {
    let plain = [("", tag.strip_prefix('v').unwrap_or(tag))];
    let mut forms =
        plain.into_iter().chain(["--v", "-v", "@"].iter().filter_map(|it| tag.rsplit_once(it)));
    forms.find_map(|(package, version)| Some((package, Version::parse(version).ok()?)))
}

/// Whether `pin` is the tag or branch `name`.
pub fn is_named(pin: &str, name: &str) -> bool {
    ["", "refs/tags/", "refs/heads/"].iter().any(|prefix| pin.strip_prefix(prefix) == Some(name))
}

/// Whether following `pin` could ever have given `version` at `commit`.
pub fn allows(pin: Option<&str>, version: &str, commit: &str) -> bool {
    match (pin, release(version)) {
        (Some(pin), _) if is_named(pin, version) => true,
        (_, None) => false,
        (None | Some("HEAD"), Some(_)) => true,
        (Some(pin), Some(version)) => {
            (is_commit_prefix(pin) && commit.starts_with(&pin.to_ascii_lowercase()))
                || VersionRange::parse(pin).is_some_and(|range| range.allows(&version))
        }
    }
}

pub fn commit_of(revision: &Revision) -> Option<Oid> {
    revision.commit.as_deref().and_then(full_id)
}

pub fn full_id(text: &str) -> Option<Oid> {
    let format = match text.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(text, format).ok()
}

fn is_commit_prefix(pin: &str) -> bool {
    let is_numeric = pin.bytes().all(|byte| byte.is_ascii_digit());
    let shortest = if is_numeric { SHORTEST_NUMERIC_COMMIT } else { SHORTEST_COMMIT };
    pin.len() >= shortest && text::is_hex(pin, pin.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tagged(names: &str) -> Refs {
        let lines = names.split(' ').zip(1..).map(|(name, n)| format!("{n:040}\trefs/tags/{name}"));
        Refs::from_listing("tools-plugin.git", &text::join(lines, "\n"))
    }

    #[test]
    fn an_annotated_tag_stands_for_its_commit() {
        let refs = tagged("v1.0.0+build v1.0.0+build^{} v1.1.0-rc.1 nightly");
        let revision = refs.released().unwrap().revision();
        assert_eq!(revision.version.as_deref(), Some("v1.0.0+build"));
        assert_eq!(revision.commit, Some(format!("{:040}", 2)));
    }

    #[test]
    fn releases_go_on_under_the_repositorys_name() {
        for (tags, expected) in [
            ("v2.4.0 tools-v3.1.0 cli-v9.0.0", Some("tools-v3.1.0")),
            ("v2.4.0 tools-plugin--v3.1.0", Some("tools-plugin--v3.1.0")),
            ("v2.4.0 tools@3.1.0 tools@4.0.0-rc.1", Some("tools@3.1.0")),
            ("v2.4.0 tools-v1.0.0 tool-v3.0.0", Some("v2.4.0")),
            ("tools-v3.1.0", None),
        ] {
            assert_eq!(tagged(tags).released().and_then(|tip| tip.version), expected, "{tags}");
        }
    }

    #[test]
    fn a_pin_allows_only_what_it_could_have_picked() {
        for (pin, version, is_allowed) in [
            (Some("^1"), "v1.4.0", true),
            (Some("^1"), "v2.0.0", false),
            (Some("^1"), "wip", false),
            (Some("refs/heads/wip"), "wip", true),
            (Some("main"), "wip", false),
            (Some("main"), "v1.0.0", false),
            (Some("beef"), "v1.0.0", true),
            (Some("dead"), "v1.0.0", false),
            (Some("HEAD"), "v1.0.0", true),
            (None, "v1.0.0", true),
            (None, "wip", false),
        ] {
            assert_eq!(allows(pin, version, "beef00"), is_allowed, "{pin:?} {version}");
        }
    }

    #[test]
    fn ranges_are_read_as_people_write_them() {
        let refs = tagged("v1.2.3 v1.2.9 v1.10.0 v2.0.0 v2.1.0-rc.1");
        for (pin, expected) in [
            ("1.2.3", "v1.2.3"),
            ("1.2", "v1.2.9"),
            ("v1", "v1.10.0"),
            ("1.x", "v1.10.0"),
            ("~1.2", "v1.2.9"),
            ("^v1.2", "v1.10.0"),
            (">=1.2 <1.10", "v1.2.9"),
            (">= 1.2, < 2", "v1.10.0"),
            ("~1.2 || ^3", "v1.2.9"),
            ("*", "v2.0.0"),
            ("^2.1.0-rc.0", "v2.1.0-rc.1"),
        ] {
            let Ok(Pinned::Named(tip)) = refs.pinned(pin, "source") else { panic!("{pin}") };
            assert_eq!(tip.version, Some(expected), "{pin}");
        }
        assert!(refs.pinned("2024", "source").is_err());
        assert_eq!(refs.pinned("beef", "source").unwrap(), Pinned::Commit("beef"));
    }
}
