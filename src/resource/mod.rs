//! The few kinds of thing that rigger puts on a machine. Every nature maps to these.

pub mod checkout;
pub mod disk;
pub mod keys;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::keys::KeyTree;
use crate::formats::document::Format;
use crate::formats::whole_file_text;
use crate::model::names::Site;
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;
use crate::sys::platform;

/// What running a skill or a server leaves in its folder. It is nobody's work, and is not kept.
pub const DISPOSABLE: &[&str] = &["__pycache__", ".venv", ".DS_Store", "uv.lock"];

/// Something that an entry wants to exist.
#[derive(Debug, Clone)]
pub struct Resource {
    pub address: Address,
    pub content: Content,
    /// Written by the assistant's own command where that is possible.
    pub delegated: bool,
    /// It serves every entry of its catalog, so a newer version replaces it for all of them.
    pub catalog_wide: bool,
}

impl Resource {
    pub fn new(address: Address, content: Content) -> Self {
        Self { address, content, delegated: false, catalog_wide: false }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Address {
    /// A file, a folder with its files, or a link.
    Path(PathBuf),
    Key {
        document: Document,
        path: Vec<String>,
    },
    /// The member of the list at `path` that is, or holds, the string `mark`.
    Member {
        document: Document,
        path: Vec<String>,
        mark: String,
    },
    /// A marked block in a Markdown file.
    Block {
        file: PathBuf,
        id: String,
    },
}

impl Address {
    pub fn file(&self) -> &Path {
        match self {
            Self::Path(file) | Self::Block { file, .. } => file,
            Self::Key { document, .. } | Self::Member { document, .. } => &document.file,
        }
    }

    pub fn file_mut(&mut self) -> &mut PathBuf {
        match self {
            Self::Path(file) | Self::Block { file, .. } => file,
            Self::Key { document, .. } | Self::Member { document, .. } => &mut document.file,
        }
    }

    pub fn document(&self) -> Option<&Document> {
        match self {
            Self::Key { document, .. } | Self::Member { document, .. } => Some(document),
            Self::Path(_) | Self::Block { .. } => None,
        }
    }

    /// The keys that lead to it inside its document.
    pub fn keys(&self) -> &[String] {
        match self {
            Self::Key { path, .. } | Self::Member { path, .. } => path,
            Self::Path(_) | Self::Block { .. } => &[],
        }
    }

    /// As [`Self::keys`], with one more step for a list's member.
    pub fn path_in_file(&self) -> Vec<String> {
        let mark = if let Self::Member { mark, .. } = self { Some(mark) } else { None };
        self.keys().iter().chain(mark).cloned().collect()
    }

    /// The place in words, such as `mcp.github in ~/.config/opencode/opencode.json`.
    pub fn describe(&self, machine: &Machine, site: &Site) -> String {
        let file = machine.show(self.file(), site);
        self.part().map(|part| format!("{part} in {file}")).unwrap_or(file)
    }

    /// The part of the file that is meant, for display.
    pub fn part(&self) -> Option<String> {
        match self {
            Self::Path(_) => None,
            Self::Key { path, .. } => Some(path.join(".")),
            Self::Member { path, mark, .. } => Some(format!("{}: {mark}", path.join("."))),
            Self::Block { id, .. } if whole_file_text::is_id(id) => {
                Some("agent-rigger's text".to_owned())
            }
            Self::Block { id, .. } => Some(format!("block {id}")),
        }
    }
}

/// A structured file that rigger shares with its user and an assistant.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Document {
    pub file: PathBuf,
    pub format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quirks: Option<QuirksId>,
}

/// Names the special handling that a client's document needs; see `assistants::DocumentRules`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QuirksId {
    ClaudeState,
    ClaudeProjectServers,
    ClaudeSettings,
    Opencode,
    Continue,
}

impl Document {
    pub fn new(file: PathBuf, format: Format) -> Self {
        Self { file, format, quirks: None }
    }

    pub fn key(&self, path: &[&str]) -> Address {
        Address::Key { document: self.clone(), path: owned(path) }
    }

    pub fn member(&self, path: &[&str], mark: &str) -> Address {
        Address::Member { document: self.clone(), path: owned(path), mark: mark.to_owned() }
    }
}

fn owned(path: &[&str]) -> Vec<String> {
    path.iter().map(|key| (*key).to_owned()).collect()
}

// Two clients may read one file with different tolerance; it is the same document.
impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file
    }
}

impl Eq for Document {}

impl Ord for Document {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.file.cmp(&other.file)
    }
}

impl PartialOrd for Document {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Document {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.file.hash(state);
    }
}

#[derive(Debug, Clone)]
pub enum Content {
    File(Blob),
    Tree(Arc<Files>),
    /// A file, folder or link in the history, to be put back as it was.
    Saved(PathBuf),
    /// The value of a key or member, or the text of a block as a string.
    Value(Value),
}

/// What is remembered of a resource: enough to notice an edit, and none of its content.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fingerprint {
    Value(Digest),
    /// The hash of the part of an object that lies under `keys`.
    Object {
        keys: KeyTree,
        hash: Digest,
    },
    File(FileHash),
    Tree(Arc<BTreeMap<String, FileHash>>),
    Link(PathBuf),
}

impl Fingerprint {
    pub fn of_tree(files: &Files) -> io::Result<Self> {
        let marks = files.iter().map(|(name, blob)| Ok((name.clone(), FileHash::of(blob)?)));
        marks.collect::<io::Result<_>>().map(|marks| Self::Tree(Arc::new(marks)))
    }

    pub fn files(&self) -> Option<&BTreeMap<String, FileHash>> {
        match self {
            Self::Tree(files) => Some(files),
            _ => None,
        }
    }
}

/// One file's hash and executable bit, stored as the hash with `+x` after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileHash {
    pub digest: Digest,
    pub executable: bool,
}

impl FileHash {
    pub fn of(blob: &Blob) -> io::Result<Self> {
        Ok(Self {
            digest: Digest::of_blob(blob)?,
            executable: blob.executable && platform::IS_UNIX,
        })
    }

    /// Whether a file with this mark does the job of `wanted`. A gained executable bit is no edit:
    /// some file systems show every file as executable.
    pub fn satisfies(self, wanted: Self) -> bool {
        self.digest == wanted.digest && (self.executable || !wanted.executable)
    }
}

impl Serialize for FileHash {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!(
            "{}{}",
            self.digest,
            if self.executable { "+x" } else { "" }
        ))
    }
}

impl<'de> Deserialize<'de> for FileHash {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let digest = text.trim_end_matches("+x");
        Ok(Self {
            digest: digest.parse().map_err(serde::de::Error::custom)?,
            executable: digest.len() < text.len(),
        })
    }
}
