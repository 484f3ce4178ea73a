//! Follows what an entry's parts, manifests and hooks name, and what that names in turn.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::catalog::last_name;
use crate::sys::blob::Files;

/// A folder after one of these is run, and not just spoken of.
const RUNNERS: &str = "cd sh bash zsh source node bun deno tsx python python3 pytest uv \
                       go cargo make ruby run";
/// The keys of a manifest whose values are only for people.
const DESCRIPTIVE: [&str; 6] = ["name", "description", "keywords", "tags", "category", "homepage"];
/// A manifest names a hook, that a library, and that its data. Names also match by chance, so a
/// longer chain reaches every file of a large repository.
const STEPS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextKind {
    Prompt,
    Config,
    Script,
}

/// A path in a text, without `.`, `..` and a variable in front.
#[derive(PartialEq, Eq, Hash)]
struct PathMention<'a> {
    names: Vec<&'a str>,
    has_slash: bool,
    is_run: bool,
    /// Whether it starts at a variable, or leads up.
    is_anchored: bool,
}

/// The files of `read` that `starts` lead to. `is_loaded` gets a file and its path from a folder
/// that a config or a script names; `top` is the entry's own folder, which all of them may name.
pub fn reached<'a>(
    read: &'a Files,
    top: &str,
    starts: impl Iterator<Item = &'a str>,
    is_loaded: impl Fn(&str, &str) -> bool,
) -> HashSet<&'a str> {
    // Each file under its name, its name without the ending, and the names of its folders.
    let mut index: HashMap<&str, Vec<(&str, usize)>> = HashMap::default();
    for path in read.keys().filter(|path| path.starts_with(top)) {
        let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
        let stem = path.rfind('.').filter(|at| !path[*at..].contains('/'));
        for end in ends.chain(stem).filter(|end| *end > top.len()) {
            index.entry(last_name(&path[..end])).or_default().push((path, end));
        }
    }
    let mut pending = VecDeque::from_iter(starts.map(|file| (file, 1)));
    let mut reached: HashSet<_> = pending.iter().map(|(file, _)| *file).collect();
    let mut data = HashSet::default();
    while let Some((file, step)) = pending.pop_front() {
        let Some((reader, text)) = text_of(read, file) else { continue };
        let above = file.rmatch_indices('/').map(|(at, _)| &file[..=at]).chain([""]);
        let skill = above.clone().find(|dir| read.contains_key(&format!("{dir}SKILL.md")));
        for mention in mentions(&text, reader) {
            let found = mention.names.last().and_then(|name| index.get(name));
            for &(path, end) in found.into_iter().flatten() {
                let own = path[top.len()..end].rsplit('/');
                if reached.contains(path)
                    || own.zip(mention.names.iter().rev()).any(|(a, b)| a != *b)
                {
                    continue;
                }
                let is_in_full = above.clone().any(|from| {
                    let way = path[..end].strip_prefix(from);
                    way.is_some_and(|way| way.split('/').count() <= mention.names.len())
                });
                // Many things share a stem or a folder's name. Only a script shortens a longer path.
                let is_guess = reader != TextKind::Script || mention.names.len() == 1;
                // A prompt works in the user's project, which has `tests/` and a README of its own.
                let is_exact = mention.is_anchored || mention.has_slash && end == path.len();
                let is_in_project = reader == TextKind::Prompt
                    && !(is_in_full && is_exact || skill.is_some_and(|it| path.starts_with(it)));
                let is_meant = || match path[end..].strip_prefix('/') {
                    _ if is_in_project => false,
                    _ if end == path.len() => true,
                    _ if is_guess && !is_in_full => false,
                    _ if mention.is_run => true,
                    // An import leaves out the ending.
                    None => reader == TextKind::Script && reader_of(path) == TextKind::Script,
                    Some(rest) => {
                        (reader == TextKind::Config
                            || reader == TextKind::Script && mention.has_slash)
                            && is_loaded(path, rest)
                    }
                };
                // The settings that a prompt speaks of start nothing.
                let is_data = reader == TextKind::Prompt && reader_of(path) == TextKind::Config;
                if is_meant() && is_data {
                    data.insert(path);
                } else if is_meant() && reached.insert(path) {
                    pending.extend((step < STEPS).then_some((path, step + 1)));
                }
            }
        }
    }
    &reached | &data
}

fn reader_of(path: &str) -> TextKind {
    match path.rsplit('.').next() {
        Some("md" | "mdx" | "mdc" | "rst" | "adoc" | "txt" | "toml") => TextKind::Prompt,
        Some("json") => TextKind::Config,
        _ => TextKind::Script,
    }
}

fn text_of(read: &Files, file: &str) -> Option<(TextKind, String)> {
    // A package's manifest names its tests too.
    let text = read.get(file).filter(|_| !file.ends_with("package.json"))?.text().ok()?;
    let reader = reader_of(file);
    let config = (reader == TextKind::Config).then(|| serde_json::from_str(&text).ok()).flatten();
    Some((reader, config.map_or(text, |config| values(&config))))
}

fn values(config: &Value) -> String {
    let all: Vec<_> = match config {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(values).collect(),
        Value::Object(fields) => (fields.iter())
            .filter(|(key, value)| value.is_object() || !DESCRIPTIVE.contains(&key.as_str()))
            .map(|(_, value)| values(value))
            .collect(),
        _ => Vec::new(),
    };
    all.join(" ")
}

fn mentions(text: &str, reader: TextKind) -> HashSet<PathMention<'_>> {
    let (mut found, mut is_run, mut follows_folder) = (HashSet::default(), false, false);
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/+$".contains(c));
    // What follows `https:` is no file of the entry.
    for word in words.filter(|word| !word.is_empty() && !word.starts_with("//")) {
        let word = word.trim_end_matches('.');
        let is_name = |name: &&str| !matches!(*name, "" | "." | "..") && !name.contains('$');
        let (names, has_slash) = (word.split('/').filter(is_name).collect(), word.contains('/'));
        // In a sentence, "run tests" names no folder.
        let is_path = has_slash || reader != TextKind::Prompt || word.contains(['.', '_']);
        let is_anchored = word.starts_with(['/', '$']) || word.starts_with("..") || follows_folder;
        found.insert(PathMention { names, has_slash, is_run: is_run && is_path, is_anchored });
        if !has_slash && word.contains('.') && (is_run || reader == TextKind::Script) {
            // One of Python's modules.
            found.insert(PathMention {
                names: word.split('.').collect(),
                has_slash,
                is_run,
                is_anchored,
            });
        }
        follows_folder = word.ends_with("_ROOT") || word.ends_with("_DIR");
        let is_passed = word.starts_with(['-', '$']) || follows_folder;
        is_run = is_run && is_passed || RUNNERS.split(' ').any(|runner| runner == word);
    }
    found
}
