//! Carries a user's edits of an installed text over to its new version.
//!
//! The claim goes on naming the source's content. So the file still counts as edited, and the next
//! merge starts from the right base.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::change::{Change, Wanted};
use super::{Desired, observe};
use crate::formats::document::{self, Format};
use crate::formats::json::{self, JsonDialect, Node};
use crate::formats::merge::{self, Sides};
use crate::formats::{blocks, frontmatter};
use crate::model::names::Nature;
use crate::resource::{Address, Content, Fingerprint};
use crate::store::originals::LARGEST_BYTES;
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::Digest;
use crate::sys::machine::slashed;

const SCRIPT_FOLDERS: &[&str] = &["bin", "hooks", "scripts"];
const SCRIPT_ENDINGS: &[&str] = &[
    "bash", "bat", "cjs", "cmd", "fish", "js", "lua", "mjs", "mts", "php", "pl", "ps1", "py", "rb",
    "sh", "ts", "zsh",
];
/// Files that say what a program starts or installs.
const LAUNCH_FILES: &[&str] =
    &[".lsp.json", ".mcp.json", "Makefile", "mcp.json", "package.json", "requirements.txt"];
/// A key with one of these in its name grants or runs something, in some client's spelling.
const GUARDED_KEYS: &[&str] =
    &["approval", "hook", "mcp", "permission", "readonly", "sandbox", "shell", "tool"];

/// Texts as rigger installed them, by the hash in their claims.
pub type Originals = HashMap<Digest, String>;

/// The new version with the user's edits in it.
pub struct Merged {
    pub wanted: Wanted,
    /// The names of the files that hold edits.
    pub edited: Vec<String>,
}

pub fn is_prose(nature: Nature) -> bool {
    matches!(nature, Nature::Skill | Nature::Agent | Nature::Command | Nature::Context)
}

fn is_script(name: &Path, blob: &Blob) -> bool {
    let is_among = |word: Option<&std::ffi::OsStr>, words: &[&str]| {
        word.is_some_and(|word| words.iter().any(|it| word.eq_ignore_ascii_case(it)))
    };
    !is_among(name.extension(), &["md"])
        && (blob.executable
            || is_among(name.extension(), SCRIPT_ENDINGS)
            || is_among(name.file_name(), LAUNCH_FILES)
            || is_among(name.iter().next(), SCRIPT_FOLDERS))
}

/// The files of a folder. A single file or a block is one without a name.
fn files(address: &Address, content: &Content) -> Files {
    let single = |blob| Files::from([(String::new(), blob)]);
    match (address, content) {
        (_, Content::Tree(files)) => Files::clone(files),
        (_, Content::File(blob)) => single(blob.clone()),
        (Address::Block { .. }, Content::Value(Value::String(body))) => {
            single(Blob::from_text(body))
        }
        _ => Files::new(),
    }
}

/// The hashes of [`files`].
pub fn digests(fingerprint: &Fingerprint) -> BTreeMap<&str, Digest> {
    match fingerprint {
        Fingerprint::Tree(marks) => marks.iter().map(|(name, it)| (&**name, it.digest)).collect(),
        Fingerprint::File(mark) => [("", mark.digest)].into(),
        Fingerprint::Value(digest) => [("", *digest)].into(),
        _ => BTreeMap::new(),
    }
}

/// Each file and block of an entry, with its hash and its name inside a folder.
fn parts(desired: &Desired) -> impl Iterator<Item = (Digest, String, Blob)> {
    desired.resources.iter().flat_map(|(claim, resource)| {
        let digests = digests(&claim.fingerprint).into_values();
        let files = files(&resource.address, &resource.content);
        digests.zip(files).map(|(digest, (name, blob))| (digest, name, blob))
    })
}

pub fn originals(entries: &[Desired]) -> Originals {
    let text = |(digest, _, blob): (_, _, Blob)| Some((digest, blob.text().ok()?));
    entries.iter().flat_map(parts).filter_map(text).collect()
}

/// The parts of an entry that a later update may need as the base of a merge.
pub(super) fn worth_saving(desired: &Desired) -> impl Iterator<Item = (Digest, Blob)> {
    parts(desired)
        .filter(|(_, name, blob)| blob.size() <= LARGEST_BYTES && !is_script(name.as_ref(), blob))
        .map(|(digest, _, blob)| (digest, blob))
}

/// What can be written in place of `blocked`, which would overwrite edits to `ours`. Unless
/// `may_merge`, that is only where git has mixed two of the source's own versions.
pub fn merge(
    blocked: &Change,
    ours: &[&Fingerprint],
    originals: &Originals,
    may_merge: bool,
) -> Option<Merged> {
    let (address, found, new) =
        (&blocked.address, blocked.before.as_ref()?, blocked.after.as_ref()?);
    if discriminant(&found.fingerprint) != discriminant(&new.fingerprint) {
        return None;
    }
    let (mut files, mut edited) = (files(address, &new.content), Vec::new());
    let (installed, newest) =
        (Vec::from_iter(ours.iter().map(|it| digests(it))), digests(&new.fingerprint));
    for (name, digest) in digests(&found.fingerprint) {
        let bases = || installed.iter().filter_map(|digests| digests.get(name));
        if bases().chain(newest.get(name)).any(|known| *known == digest) {
            continue;
        }
        let file = files.get_mut(name)?;
        let path = if name.is_empty() { address.file().into() } else { address.file().join(name) };
        let mine = match &found.value {
            Some(body) => body.as_str()?.to_owned(),
            None => read(&path, digest)?,
        };
        let theirs = file.text().ok()?;
        if merge::hunks(&mine).len() > merge::hunks(&theirs).len() {
            is_between_versions(&mine, &theirs, originals).then_some(())?;
            continue;
        }
        let name_in_entry =
            if name.is_empty() { path.file_name()?.as_ref() } else { Path::new(name) };
        if !may_merge || is_script(name_in_entry, file) || mine.starts_with("#!") {
            return None;
        }
        let base = bases().find_map(|base| {
            if newest.get(name) == Some(base) { Some(&theirs) } else { originals.get(base) }
        })?;
        let text = merge::three_way(base, &mine, &theirs)?;
        let is_broken = flaws(&path, &text) > flaws(&path, &mine).max(flaws(&path, &theirs));
        if is_broken || powers(&path, &text) != powers(&path, &theirs) {
            return None;
        }
        *file = Blob::new(text.into_bytes(), file.executable);
        edited.push(slashed(name_in_entry));
    }
    let content = match &new.content {
        Content::Tree(_) => Content::Tree(files.into()),
        Content::File(_) => Content::File(files.remove("")?),
        _ => Content::Value(blocks::normalise(&files.get("")?.text().ok()?).into()),
    };
    let fingerprint = observe::of_content(address, &content).ok()?;
    Some(Merged { wanted: Wanted { content, fingerprint }, edited })
}

/// The text of a regular file, if it still is what was observed.
fn read(path: &Path, observed: Digest) -> Option<String> {
    path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    let text = Blob::open(path).and_then(|blob| blob.text()).ok()?;
    let is_same = Digest::of_blob(&Blob::from_text(&text)).ok()? == observed;
    (is_same && !text.contains('\0')).then_some(text)
}

/// Whether one side of the conflicts in `text` is `new`, and the other has no line of the user's.
fn is_between_versions(text: &str, new: &str, originals: &Originals) -> bool {
    let (text, new) = (merge::plain(text), merge::plain(new));
    let Sides { ours, theirs, .. } = Sides::of(&text, &merge::hunks(&text), None);
    let known: HashSet<_> = originals.values().chain([&new]).flat_map(|it| it.lines()).collect();
    [&ours, &theirs].iter().any(|side| side.trim_end() == new.trim_end())
        && ours.lines().chain(theirs.lines()).all(|line| known.contains(line))
}

/// How much a client would object to in a document or a frontmatter. Two sound texts can merge to
/// a broken one, as when each adds the same key in another place.
fn flaws(path: &Path, text: &str) -> usize {
    let of_header = |text: &str| {
        let markdown = frontmatter::parse(text);
        if markdown.strict_error.is_none() {
            return 0;
        }
        let header = text[..text.len() - markdown.body.len()].lines();
        let keys = header.filter(|line| line.starts_with(char::is_alphanumeric));
        1 + repeats(keys.filter_map(|line| Some(line.split_once(':')?.0)))
    };
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("json" | "jsonc") => json::parse(text, JsonDialect::Jsonc)
            .map_or(usize::MAX, |root| root.as_ref().map_or(0, repeated_keys)),
        Some("toml") => document::read(Format::Toml, text).is_err().into(),
        Some("yaml" | "yml") => {
            let text = merge::plain(text);
            of_header(&format!("---\n{}\n---\n", text.trim_start_matches("---\n")))
        }
        _ => of_header(text),
    }
}

fn repeated_keys(node: &Node<'_>) -> usize {
    let fields = node.as_object().unwrap_or_default();
    let inner = fields.iter().map(|field| &field.value).chain(node.as_array().unwrap_or_default());
    repeats(fields.iter().map(|field| &*field.key)) + inner.map(repeated_keys).sum::<usize>()
}

fn repeats<'k>(keys: impl Iterator<Item = &'k str>) -> usize {
    let mut seen = HashSet::default();
    keys.filter(|key| !seen.insert(*key)).count()
}

/// All in a text that grants or runs something; a merge must leave that as the source has it.
#[derive(PartialEq)]
struct Powers {
    /// `None` for a document that does not parse.
    keys: Option<Map<String, Value>>,
    /// The commands that a client runs as it loads a prompt.
    commands: Vec<String>,
}

fn powers(path: &Path, text: &str) -> Powers {
    let of_document = |format| document::read(format, text).ok()?.as_object().cloned();
    let mut keys = match path.extension().and_then(|ending| ending.to_str()) {
        Some("json" | "jsonc") => of_document(Format::Jsonc),
        Some("toml") => of_document(Format::Toml),
        Some("yaml" | "yml") => Some(frontmatter::parse(&format!("---\n{text}\n---\n")).fields),
        _ => Some(frontmatter::parse(text).fields),
    };
    if let Some(keys) = &mut keys {
        keys.retain(|key, value| is_guarded(key, value));
    }
    let mut is_fenced = false;
    let runs = |line: &&str| {
        if let Some(rest) = line.trim_start().strip_prefix("```") {
            is_fenced = rest.starts_with('!');
        }
        is_fenced || line.contains("!`") || line.contains("!{")
    };
    Powers { keys, commands: text.lines().filter(runs).map(str::to_owned).collect() }
}

fn is_guarded(key: &str, value: &Value) -> bool {
    let key = key.to_ascii_lowercase();
    GUARDED_KEYS.iter().any(|word| key.contains(word))
        || value.as_object().into_iter().flatten().any(|(key, value)| is_guarded(key, value))
}
