//! Edits JSON, JSONC, TOML and YAML files, changing only the bytes concerned.
//!
//! Adding and then removing gives back the original bytes, in any order and any batching.

mod changes;
mod container;
mod editor;
mod exclude;
mod gap;
mod json;
mod named;
mod style;
mod toml;
mod yaml;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_parser::lexer::TokenKind;

use super::json::{JsonDialect, SyntaxError};
pub use super::scaffold::{Scaffold, Seed};
pub use changes::{StepRef, dotted};
pub use exclude::EXCLUDED;
pub use toml::{check_toml_size, to_toml, toml_tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Strict JSON.
    Json,
    JsonComments,
    /// JSON with comments and trailing commas.
    Jsonc,
    Toml,
    Yaml,
    /// TOML whose top-level lists of tables are objects to rigger, by each table's `name`.
    NamedToml,
    /// The same for YAML.
    NamedYaml,
    /// git's `info/exclude`.
    Exclude,
}

impl Format {
    /// `None` for what is not JSON.
    pub fn dialect(self) -> Option<JsonDialect> {
        match self {
            Self::Json => Some(JsonDialect::Strict),
            Self::JsonComments => Some(JsonDialect::Comments),
            Self::Jsonc => Some(JsonDialect::Jsonc),
            _ => None,
        }
    }

    /// The format of the text, where lists are lists.
    pub fn plain(self) -> Self {
        match self {
            Self::NamedToml => Self::Toml,
            Self::NamedYaml => Self::Yaml,
            plain => plain,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// Paths and indices refer to the document as it was before the batch.
///
/// Parents made inside a list member have no lasting path, so they stay when they become empty.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    /// Replaces the value in place, or adds the key and any missing parents. It goes before the
    /// sibling `before` if that exists or was added earlier in the batch, and otherwise last.
    Set { path: Vec<Step>, value: Value, before: Option<String> },
    /// Adds a member before the index `before`, or last, making the list and its parents.
    Insert { list: Vec<Step>, value: Value, before: Option<usize> },
    /// Says where the key goes if the batch adds it, as a value or as a parent. New siblings
    /// with one anchor land in the order in which the batch first names them.
    Place { path: Vec<Step>, before: Option<String> },
    /// Does nothing if the value is missing. With a `Set` of the same key, it moves that key.
    Remove { path: Vec<Step> },
}

impl Edit {
    fn path(&self) -> &[Step] {
        let (Self::Set { path, .. }
        | Self::Insert { list: path, .. }
        | Self::Place { path, .. }
        | Self::Remove { path }) = self;
        path
    }

    fn path_mut(&mut self) -> &mut [Step] {
        let (Self::Set { path, .. }
        | Self::Insert { list: path, .. }
        | Self::Place { path, .. }
        | Self::Remove { path }) = self;
        path
    }
}

/// The document as an object; one that is blank or all comments is an empty object.
pub fn read(format: Format, text: &str) -> Result<Value, SyntaxError> {
    match (format, format.dialect()) {
        (_, Some(dialect)) => json::read(text, dialect),
        (Format::Toml, _) => toml::read(text),
        (Format::Yaml, _) => yaml::read(text).map(Value::Object),
        (Format::Exclude, _) => exclude::read(text),
        _ => read(format.plain(), text).map(named::present),
    }
}

/// YAML for a person to paste, which has each value at its keys. `None` for other formats.
pub fn to_paste<'a>(
    format: Format,
    values: impl IntoIterator<Item = (&'a [String], &'a Value)>,
) -> Option<String> {
    let set = |(keys, value): (&[String], &Value)| {
        let path = keys.iter().cloned().map(Step::Key).collect();
        Edit::Set { path, value: value.clone(), before: None }
    };
    (format.plain() == Format::Yaml).then_some(())?;
    let edits = Vec::from_iter(values.into_iter().map(set));
    splice(format, None, &edits, &Seed::default(), &mut Scaffold::default()).ok()?
}

pub fn count_comments(format: Format, text: &str) -> usize {
    match format.plain() {
        // An edit there takes only rigger's own lines.
        Format::Exclude => 0,
        Format::Yaml => yaml::count_comments(text),
        Format::Toml => {
            let tokens = toml_parser::Source::new(text).lex();
            tokens.filter(|token| token.kind() == TokenKind::Comment).count()
        }
        _ => super::json::count_comments(text),
    }
}

/// Applies `edits` to `text`, then takes down whatever part of `scaffold` holds nothing more.
/// `None` stands for no file, going in and coming out. An error leaves `scaffold` as it was.
pub fn splice(
    format: Format,
    text: Option<&str>,
    edits: &[Edit],
    seed: &Seed,
    scaffold: &mut Scaffold,
) -> anyhow::Result<Option<String>> {
    let (edited, remaining) = match (format, format.dialect()) {
        (_, Some(dialect)) => json::splice(text, dialect, edits, seed, scaffold)?,
        (Format::Toml, _) => toml::splice(text, edits, seed, scaffold)?,
        (Format::Yaml, _) => yaml::splice(text, edits, seed, scaffold)?,
        (Format::Exclude, _) => return exclude::splice(text, edits, scaffold),
        _ => {
            let edits = named::lower(&read(format.plain(), text.unwrap_or_default())?, edits)?;
            return splice(format.plain(), text, &edits, seed, scaffold);
        }
    };
    *scaffold = remaining;
    Ok(edited)
}
