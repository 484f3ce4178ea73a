//! Relative links that leave a skill's folder. A skill is installed without its surroundings, so
//! what it links to comes along inside it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::item::SourceItem;
use super::layout::SCRIPT_EXTENSIONS;
use super::mentions::MentionTarget;
use super::package::Package;
use super::survey::SKILL_FILE;
use super::{join, last_name, parent};
use crate::formats::frontmatter;
use crate::model::names::Nature;
use crate::model::text;
use crate::source::{EntryKind, Tree};
use crate::sys::blob::{Blob, Files};

/// The folder in the skill that holds the copies, laid out as in the source.
const COPIES: &str = "_linked";
const README: &str = "README.md";
const MOST_COPIES: usize = 200;
const MOST_BYTES: u64 = 8 << 20;
/// A path after one of these starts at the skill's folder.
const ANCHORS: [&str; 3] = ["${CLAUDE_SKILL_DIR}/", "$CLAUDE_SKILL_DIR/", "{baseDir}/"];

#[derive(Debug, Clone, Default)]
pub struct Links {
    copies: Files,
    /// By the installed path of the file that holds them, in the order of its text.
    by_file: BTreeMap<String, Vec<MarkdownLink>>,
    /// What the copies are of, from the source's top.
    pub copied: BTreeSet<String>,
    /// The targets that the source has, and that could not be copied.
    pub lost: BTreeSet<String>,
}

#[derive(Debug, Clone)]
struct MarkdownLink {
    /// Counted from the start of the body, since a rename changes the frontmatter.
    span: Range<usize>,
    /// The folder of the installed skill that the link starts from.
    from: String,
    /// The other skill that `path` lies in, and its folder from the source's top.
    skill: Option<(String, MentionTarget)>,
    path: String,
}

impl Package {
    /// Follows the links of the skill `name`, which lies in the folder `dir` of `tree`. `place` is
    /// the tree's path from the source's top.
    pub fn follow_links(&mut self, name: &str, files: &Files, tree: &Tree, place: &str, dir: &str) {
        let (links, pending, skills) = Default::default();
        let mut walk = LinkWalk { tree, place, dir, links, pending, skills };
        // A README is for people, and links on to the whole repository.
        let main = || files.get(SKILL_FILE).and_then(|blob| blob.text().ok());
        let is_read = |path: &str| path != README || main().is_some_and(|it| it.contains(README));
        for (path, blob) in files.iter().filter(|(path, _)| is_read(path)) {
            walk.scan(&join(dir, path), path, blob);
        }
        tree.prefetch(&walk.pending);
        let (mut seen, mut bytes) = (BTreeSet::new(), 0);
        while let Some(path) = walk.pending.pop_front() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let fits = |blob: &Blob| seen.len() <= MOST_COPIES && bytes + blob.size() <= MOST_BYTES;
            match tree.file(&path) {
                Ok(Some(blob)) if fits(&blob) => {
                    bytes += blob.size();
                    self.read.insert(resolved(place, &path), blob.clone());
                    walk.links.copied.insert(resolved(place, &path));
                    if last_name(&path) != README || !walk.surrounds_skill(parent(&path)) {
                        walk.scan(&path, &copy_of(&path), &blob);
                    }
                    walk.links.copies.insert(copy_of(&path), blob);
                }
                Ok(None) if seen.len() <= MOST_COPIES => walk.add_folder(&path),
                _ => drop(walk.links.lost.insert(path)),
            }
        }
        if !(walk.links.by_file.is_empty() && walk.links.lost.is_empty()) {
            self.links.insert(name.to_owned(), walk.links);
        }
    }

    /// Whether a skill gets a copy of the file at `path` in the source.
    pub fn copies(&self, path: &str) -> bool {
        self.links.values().any(|links| links.copied.contains(path))
    }

    /// Each skill that a link leads to, with its folder from the source's top. Until the reader
    /// says otherwise, a skill has the name that it would have on its own.
    pub fn linked_skills(&mut self) -> impl Iterator<Item = &mut (String, MentionTarget)> {
        let links = self.links.values_mut().flat_map(|links| links.by_file.values_mut().flatten());
        links.filter_map(|link| link.skill.as_mut())
    }
}

impl Links {
    /// The other skills that the skill's own files link to.
    pub fn skills(&self) -> impl Iterator<Item = &MentionTarget> {
        let own = self.by_file.iter().filter(|(file, _)| !self.copies.contains_key(*file));
        own.flat_map(|(_, links)| links).filter_map(|link| Some(&link.skill.as_ref()?.1))
    }

    /// Adds the copies to the skill's `files`, and points each link at its target's new place.
    pub fn apply(&self, files: &mut Files, folder_of: impl Fn(&MentionTarget) -> String) {
        files.extend(self.copies.clone());
        for (file, links) in &self.by_file {
            let respelt = |body: &str| {
                let spelt = links.iter().map(|it| (it.span.clone(), it.spelt(body, &folder_of)));
                text::replaced(body, spelt)
            };
            if let Some(blob) = files.get_mut(file)
                && let Some(new) =
                    blob.text().ok().and_then(|it| frontmatter::with_body(&it, respelt))
            {
                *blob = Blob::new(new.into_bytes(), blob.executable);
            }
        }
    }
}

impl MarkdownLink {
    fn spelt(&self, body: &str, folder_of: impl Fn(&MentionTarget) -> String) -> String {
        let written = body.get(self.span.clone()).unwrap_or_default();
        let beside = self.skill.as_ref().map(|(_, skill)| format!("../{}", folder_of(skill)));
        let path = relative(&self.from, &join(&beside.unwrap_or_default(), &self.path));
        let path = if written.contains("%20") { path.replace(' ', "%20") } else { path };
        if written.ends_with('/') { path + "/" } else { path }
    }
}

struct LinkWalk<'a> {
    tree: &'a Tree,
    dir: &'a str,
    place: &'a str,
    links: Links,
    /// The files and folders still to copy.
    pending: VecDeque<String>,
    /// The other skills that were linked to, by their folder.
    skills: BTreeMap<String, MentionTarget>,
}

impl LinkWalk<'_> {
    /// `source` is the file's path in the tree, and `installed` its path in the skill.
    fn scan(&mut self, source: &str, installed: &str, blob: &Blob) {
        let Some(text) = source.ends_with(".md").then(|| blob.text().ok()).flatten() else {
            return;
        };
        let is_own = below(self.dir, source).is_some();
        if is_own && !text.contains("../") {
            return;
        }
        let text = frontmatter::parse(&text).body;
        for span in paths(text, !is_own) {
            let is_anchored = ANCHORS.iter().any(|anchor| text[..span.start].ends_with(anchor));
            let (base, from) =
                if is_anchored { (self.dir, "") } else { (parent(source), parent(installed)) };
            let written = percent_decode_str(&text[span.clone()]).decode_utf8_lossy();
            if is_own && below("", &resolved(from, &written)).is_some() {
                continue;
            }
            if let Some((skill, path)) = self.destination(&resolved(base, &written), &written) {
                let link = MarkdownLink { span, from: from.to_owned(), skill, path };
                self.links.by_file.entry(installed.to_owned()).or_default().push(link);
            }
        }
    }

    /// Where `target` will lie. A path that the source lacks is about the user's own project.
    fn destination(
        &mut self,
        target: &str,
        written: &str,
    ) -> Option<(Option<(String, MentionTarget)>, String)> {
        if let Some(path) = below(self.dir, target) {
            return Some((None, path.to_owned()));
        }
        // A folder on disk may hold a private `.env`.
        if self.surrounds_skill(target) || written.split('/').any(is_hidden) {
            return None;
        }
        self.tree.kind(target).ok()??;
        let mut folder = target;
        while !self.surrounds_skill(folder) {
            if self.is_skill(folder) {
                let named = self.skills.entry(folder.to_owned()).or_insert_with(|| {
                    let SourceItem { name, text, .. } = SourceItem::skill(self.tree, folder, "");
                    MentionTarget::new(Nature::Skill, &name, &text)
                });
                let skill = (resolved(self.place, folder), named.clone());
                return Some((Some(skill), below(folder, target)?.to_owned()));
            }
            folder = parent(folder);
        }
        // A copy of a skill's main file would be listed as one more skill, and copies get committed.
        if last_name(target) == SKILL_FILE || self.tree.is_private(target, self.dir) {
            self.links.lost.insert(target.to_owned());
            return None;
        }
        self.pending.push_back(target.to_owned());
        // A script imports its neighbours.
        let is_script = target.rsplit_once('.').is_some_and(|it| SCRIPT_EXTENSIONS.contains(&it.1));
        if is_script && !self.surrounds_skill(parent(target)) {
            self.pending.push_back(parent(target).to_owned());
        }
        Some((None, copy_of(target)))
    }

    fn add_folder(&mut self, folder: &str) {
        if !self.is_skill(folder) {
            let names = self.tree.list(folder).unwrap_or_default().into_iter();
            let shown = names.filter(|(name, _)| !is_hidden(name));
            let paths = shown.map(|(name, _)| join(folder, &name));
            self.pending.extend(paths.filter(|path| !self.tree.is_private(path, self.dir)));
        }
    }

    fn is_skill(&self, folder: &str) -> bool {
        matches!(self.tree.kind(&join(folder, SKILL_FILE)), Ok(Some(EntryKind::File)))
    }

    fn surrounds_skill(&self, folder: &str) -> bool {
        folder.split('/').all(|name| matches!(name, "" | "..")) || below(folder, self.dir).is_some()
    }
}

/// Each path that starts with `../`, and `with_links` every other Markdown link too.
fn paths(text: &str, with_links: bool) -> Vec<Range<usize>> {
    let is_path = |c: char| c.is_alphanumeric() || "._-/%+@".contains(c);
    let upward = memchr::memmem::find_iter(text.as_bytes(), "../").filter(|at| {
        let before = &text[..*at];
        // In quotes it is a string of some program, which starts from another place.
        ANCHORS.iter().any(|anchor| before.ends_with(anchor))
            || !before.ends_with(|c| is_path(c) && c.is_ascii() || c == '"' || c == '\'')
    });
    let mut starts: BTreeSet<_> = upward.collect();
    let opening = if with_links { "](" } else { "](./../" };
    starts.extend(memchr::memmem::find_iter(text.as_bytes(), opening).map(|at| at + 2));
    let mut spans: Vec<Range<usize>> = Vec::new();
    for start in starts {
        let (rest, is_bracketed) = (&text[start..], text[..start].ends_with("(<"));
        let path = rest.split(|c| !(is_path(c) || is_bracketed && c == ' ')).next();
        let path = path.unwrap_or_default().trim_end_matches('.');
        let is_url = rest[path.len()..].starts_with("://") || path.starts_with('/');
        if !path.is_empty() && !is_url && spans.last().is_none_or(|last| last.end <= start) {
            spans.push(start..start + path.len());
        }
    }
    spans
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && !matches!(name, "." | "..")
}

/// The rest of `path`, if it is `dir` or lies in it.
fn below<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(dir)?;
    let rest = if dir.is_empty() || rest.is_empty() { rest } else { rest.strip_prefix('/')? };
    (rest.split('/').next() != Some("..")).then_some(rest)
}

/// It starts with `..` if it leaves the tree, which may be a subfolder of its repository.
fn resolved(dir: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in dir.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}

fn copy_of(path: &str) -> String {
    join(COPIES, &path.replace("../", "_/"))
}

fn relative(from: &str, to: &str) -> String {
    match below(from, to) {
        Some("") => ".".to_owned(),
        Some(rest) => rest.to_owned(),
        None if from.is_empty() => to.to_owned(),
        None => join("..", &relative(parent(from), to)),
    }
}
