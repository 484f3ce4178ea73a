//! Patterns of paths, as in `.gitignore`, and the paths that a call names.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use crate::model::limits;
use crate::sys::machine::{real_path, tidy};
use crate::sys::memo::Memo;

/// The folders that give relative paths their meaning.
#[derive(Debug, Clone)]
pub struct BaseFolders {
    /// Where the call runs.
    pub cwd: PathBuf,
    pub root: PathBuf,
    pub home: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathAnchor {
    /// `x` and `./x`: at any depth in the project.
    Anywhere,
    /// `/x`
    Root,
    /// `~/x`
    Home,
    /// `//x`
    System,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathPattern {
    pub anchor: PathAnchor,
    /// With `/` between its names. What lies in a matching folder matches too.
    pub glob: String,
}

impl PathPattern {
    pub(super) fn parse(written: &str) -> Result<Self> {
        let starts =
            [("//", PathAnchor::System), ("~/", PathAnchor::Home), ("/", PathAnchor::Root)];
        let anchored = |(start, anchor)| Some((anchor, written.strip_prefix(start)?));
        let (anchor, rest) =
            starts.into_iter().find_map(anchored).unwrap_or((PathAnchor::Anywhere, written));
        let mut names: Vec<_> = rest.split('/').filter(|it| !matches!(*it, "" | ".")).collect();
        if anchor == PathAnchor::Anywhere && names.len() > 1 && names[0] == "**" {
            names.remove(0);
        }
        ensure!(!names.is_empty(), "the path names no file; ** stands for all");
        ensure!(!names.contains(&".."), "a path cannot hold ..; start it with ~/ or //");
        ensure!(!written.starts_with('!'), "a path cannot be negated");
        ensure!(!rest.contains('{'), "braces are not expanded; write a rule for each path");
        names.iter().try_for_each(|name| glob(name).map(drop))?;
        Ok(Self { anchor, glob: names.join("/") })
    }

    /// `path` is absolute and tidy. Many disks ignore case, so `is_exact` is rarely wanted.
    pub(super) fn matches(&self, path: &Path, bases: &Bases, is_exact: bool) -> bool {
        let fold = |text: &str| if is_exact { text.to_owned() } else { text.to_lowercase() };
        let glob = fold(&self.glob);
        let anywhere = (self.anchor == PathAnchor::Anywhere).then_some("**");
        let pattern: Vec<_> = anywhere.into_iter().chain(glob.split('/')).collect();
        let folders = match self.anchor {
            PathAnchor::Anywhere | PathAnchor::Root => &bases.root[..],
            PathAnchor::Home => &bases.home[..],
            PathAnchor::System => &[PathBuf::new()],
        };
        let names = |path: &Path| -> Vec<String> {
            let name = |component| match component {
                Component::Normal(name) => Some(fold(&name.to_string_lossy())),
                // Claude Code spells `C:\` as `/c/`.
                Component::Prefix(drive) => {
                    Some(drive.as_os_str().to_string_lossy().to_lowercase().replace(':', ""))
                }
                _ => None,
            };
            path.components().filter_map(name).collect()
        };
        let path = names(path);
        let starts = |base: &PathBuf, pattern: &[&str]| {
            path.strip_prefix(&names(base)[..]).is_some_and(|rest| starts_with(rest, pattern))
        };
        // The pattern's own folders may be links, as `/etc` is on macOS.
        let through_link = || {
            let fixed = self.glob.split('/').take_while(|name| !is_glob(name));
            let fixed: Vec<_> = fixed.collect();
            let start = folders[0].join(if self.anchor == PathAnchor::System { "/" } else { "" });
            let rest = &pattern[anywhere.iter().len() + fixed.len()..];
            !fixed.is_empty() && starts(&bases.real(&start.join(fixed.join("/"))), rest)
        };
        folders.iter().any(|base| starts(base, &pattern)) || !is_exact && through_link()
    }
}

/// Each folder as it is spelt, and where that leads.
pub(super) struct Bases {
    root: [PathBuf; 2],
    home: [PathBuf; 2],
    real: Memo<PathBuf, PathBuf>,
}

impl Bases {
    pub(super) fn of(place: &BaseFolders) -> Self {
        let both = |path: &Path| [tidy(path), real_path(path)];
        Self { root: both(&place.root), home: both(&place.home), real: Memo::default() }
    }

    /// Each rule meets each file, and the disk is asked only once.
    pub(super) fn real(&self, path: &Path) -> PathBuf {
        self.real.get(path.to_owned(), || real_path(path))
    }
}

/// Whether `pattern` matches the first of `names`, or all of them.
fn starts_with(names: &[String], pattern: &[&str]) -> bool {
    let mut ends = vec![0];
    for part in pattern {
        ends = match (*part, ends.first()) {
            (_, None) => return false,
            ("**", Some(&first)) => (first..=names.len()).collect(),
            _ => {
                let is_match = glob(part).unwrap_or_else(|_| Box::new(|_| false));
                ends.retain(|at| names.get(*at).is_some_and(|name| is_match(name)));
                ends.iter().map(|at| at + 1).collect()
            }
        };
    }
    !ends.is_empty()
}

fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '\\'])
}

type PathMatcher = Box<dyn Fn(&str) -> bool>;

/// Only a class needs `globset`, whose regular expressions are slow to build.
fn glob(name: &str) -> Result<PathMatcher> {
    if name.contains(['[', '\\']) {
        let glob = globset::GlobBuilder::new(name).backslash_escape(true).build()?;
        let glob = glob.compile_matcher();
        return Ok(Box::new(move |name| glob.is_match(name)));
    }
    let glob = WildMatch::new(name);
    Ok(Box::new(move |name| glob.matches(name)))
}

/// `written` as an absolute path, with its `..` left in: after a link, only the disk can follow it.
pub(super) fn absolute(written: &str, cwd: &Path, home: &Path) -> PathBuf {
    let written = Path::new(written);
    written.strip_prefix("~").map_or_else(|_| cwd.join(written), |rest| home.join(rest))
}

/// `path`, and the files that a shell puts in its place.
pub(super) fn expand(path: PathBuf) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for component in path.components() {
        let name = component.as_os_str().to_string_lossy();
        let is_pattern = matches!(component, Component::Normal(_)) && is_glob(&name);
        let Some(is_match) = is_pattern.then(|| glob(&name).ok()).flatten() else {
            found.iter_mut().for_each(|start| start.push(component));
            continue;
        };
        let matching = |start: PathBuf| {
            let entries = std::fs::read_dir(&start).into_iter().flatten().flatten();
            let entries = entries.filter(|entry| {
                let own = entry.file_name();
                let own = own.to_string_lossy();
                (!own.starts_with('.') || name.starts_with('.')) && is_match(&own)
            });
            // A folder's own name may look like a pattern.
            entries.map(|entry| entry.path()).chain([start.join(component)])
        };
        found = found.into_iter().flat_map(matching).take(limits::GUARD_STEPS + 1).collect();
        ensure!(found.len() <= limits::GUARD_STEPS, "{} matches too many files", path.display());
    }
    found.retain(|it| *it == path || it.symlink_metadata().is_ok());
    Ok(found)
}
