//! Follows what an entry's parts, manifests and hooks name, and what that names in turn.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::catalog::last_name;
use crate::sys::blob::Files;

/// A folder after one of these is run, and not just spoken of.
const RUNNERS: &str = "cd sh bash zsh source node bun deno tsx python python3 pytest uv \
                       go cargo make ruby run";
/// The keys of a manifest whose values are only for people.
const DESCRIPTIVE: [&str; 6] = ["name", "description", "keywords", "tags", "category", "homepage"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextKind {
    Prompt,
    Config,
    Script,
}

/// A path in a text, without `.`, `..` and a variable in front.
struct PathMention<'a> {
    names: Vec<&'a str>,
    has_slash: bool,
    is_run: bool,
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
    let mut pending = Vec::from_iter(starts);
    let mut reached: HashSet<_> = pending.iter().copied().collect();
    let mut data = HashSet::default();
    while let Some(file) = pending.pop() {
        let Some((reader, text)) = text_of(read, file) else { continue };
        let folder = &file[..file.rfind('/').map_or(0, |at| at + 1)];
        for mention in mentions(&text, reader) {
            let found = mention.names.last().and_then(|name| index.get(name));
            for &(path, end) in found.into_iter().flatten() {
                // Many things share a folder's name, so only a script may leave out the way there.
                let is_in_full = |from: &str| {
                    path[..end]
                        .strip_prefix(from)
                        .is_some_and(|it| it.split('/').count() <= mention.names.len())
                };
                let is_meant = || match path[end..].strip_prefix('/') {
                    _ if end == path.len() => true,
                    _ if reader != TextKind::Script && !is_in_full(top) && !is_in_full(folder) => {
                        false
                    }
                    _ if mention.is_run => true,
                    // An import leaves out the ending.
                    None => reader == TextKind::Script && reader_of(path) == TextKind::Script,
                    Some(rest) => {
                        (reader == TextKind::Config
                            || reader == TextKind::Script && mention.has_slash)
                            && is_loaded(path, rest)
                    }
                };
                let own = path[top.len()..end].rsplit('/');
                let agrees = own.zip(mention.names.iter().rev()).all(|(a, b)| a == *b);
                // The settings that a prompt speaks of start nothing.
                let is_data = reader == TextKind::Prompt && reader_of(path) == TextKind::Config;
                if agrees && is_meant() && is_data {
                    data.insert(path);
                } else if agrees && is_meant() && reached.insert(path) {
                    pending.push(path);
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

fn mentions(text: &str, reader: TextKind) -> Vec<PathMention<'_>> {
    let (mut found, mut is_run) = (Vec::new(), false);
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/+$".contains(c));
    // What follows `https:` is no file of the entry.
    for word in words.filter(|word| !word.is_empty() && !word.starts_with("//")) {
        let word = word.trim_end_matches('.');
        let is_name = |name: &&str| !matches!(*name, "" | "." | "..") && !name.contains('$');
        let (names, has_slash) = (word.split('/').filter(is_name).collect(), word.contains('/'));
        // In a sentence, "run tests" names no folder.
        let is_path = has_slash || reader != TextKind::Prompt || word.contains(['.', '_']);
        found.push(PathMention { names, has_slash, is_run: is_run && is_path });
        if !has_slash && word.contains('.') && (is_run || reader == TextKind::Script) {
            // One of Python's modules.
            found.push(PathMention { names: word.split('.').collect(), has_slash, is_run });
        }
        let is_passed =
            word.starts_with(['-', '$']) || word.ends_with("_ROOT") || word.ends_with("_DIR");
        is_run = is_run && is_passed || RUNNERS.split(' ').any(|runner| runner == word);
    }
    found
}
