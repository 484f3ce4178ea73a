//! What must be remembered about a file to give back its exact bytes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::whole_file_text::ReplacedText;

/// The conventions of one kind of file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seed {
    /// Written first into a file that is new or blank, such as `$schema`.
    pub keys: Vec<(String, Value)>,
    /// The key that a bare `"allow"`, `"ask"` or `"deny"` is short for, in place of an object.
    pub scalar_key: Option<String>,
    /// Whether a new TOML table is written on one line, and not under a header.
    pub inline_tables: bool,
}

/// The file and containers that a splice made or reshaped to hold its additions.
/// Each is put back, and forgotten, once nothing else is in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scaffold {
    /// Sorted by path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    marks: Vec<CreatedContainer>,
    /// The seed keys of a file that was new or blank.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    seed: Map<String, Value>,
    /// Set while the file holds text that agent-rigger wrote over it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<ReplacedText>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct CreatedContainer {
    /// Empty for the file itself.
    path: Vec<String>,
    was: Was,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Was {
    Absent,
    /// A file without content, ending in this white space.
    Blank(String),
    /// A file without a final line end.
    Unterminated,
    /// A container with only this white space between its brackets.
    Empty(String),
    /// A YAML key with only this after its colon, such as ` []`.
    Bare(String),
    /// The string `value`, now spelt `{key: value}`.
    Scalar {
        key: String,
        value: String,
    },
}

impl Scaffold {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.replacement.is_none()
    }

    /// For a file whose history is unknown: counts the file and every container above `path` as
    /// made by a splice, so that they go when empty. What is already recorded stays.
    ///
    /// `path` itself is not claimed. To claim a list, add one more step for its member.
    pub fn claim(&mut self, path: &[String], seed: &Seed) {
        if self.file().is_none() {
            self.record_file(Was::Absent, seed.keys.iter().cloned().collect());
        }
        for depth in 1..path.len() {
            if self.find(&path[..depth]).is_err() {
                self.record(path[..depth].to_vec(), Was::Absent);
            }
        }
    }

    /// Takes back the claim on the file itself, so that it stays when it is empty.
    pub fn keep_file(&mut self) {
        self.marks.retain(|mark| !mark.path.is_empty());
        self.seed.clear();
    }

    fn find(&self, path: &[String]) -> Result<usize, usize> {
        self.marks.binary_search_by(|mark| mark.path.as_slice().cmp(path))
    }

    pub(super) fn record(&mut self, path: Vec<String>, was: Was) {
        match self.find(&path) {
            Ok(index) => self.marks[index].was = was,
            Err(index) => self.marks.insert(index, CreatedContainer { path, was }),
        }
    }

    pub(super) fn record_file(&mut self, was: Was, seed: Map<String, Value>) {
        self.record(Vec::new(), was);
        self.seed = seed;
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = (&[String], &Was)> {
        self.marks.iter().map(|mark| (mark.path.as_slice(), &mark.was))
    }

    pub(super) fn file(&self) -> Option<&Was> {
        self.marks.first().filter(|mark| mark.path.is_empty()).map(|mark| &mark.was)
    }

    /// Whether there was no file before rigger's first edit.
    pub fn started_file(&self) -> bool {
        self.file() == Some(&Was::Absent)
    }

    /// The seed keys that the file may hold: those recorded, and those of `seed`.
    pub(super) fn seeded(&self, seed: &Seed) -> Map<String, Value> {
        self.seed.clone().into_iter().chain(seed.keys.iter().cloned()).collect()
    }
}
