//! Edits JSON, JSONC and TOML files, changing only the bytes concerned.
//!
//! Adding and then removing gives back the original bytes, in any order and any batching.

mod changes;
mod container;
mod editor;
mod exclude;
mod gap;
mod json;
mod style;
mod toml;

use jsonc_parser::Scanner;
use jsonc_parser::tokens::Token;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml_parser::lexer::TokenKind;

use super::json::{Dialect, SyntaxError};
pub use super::scaffold::{Scaffold, Seed};
use crate::model::text::without_bom;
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
    /// git's `info/exclude`.
    Exclude,
}

impl Format {
    fn dialect(self) -> Option<Dialect> {
        match self {
            Self::Json => Some(Dialect::Strict),
            Self::JsonComments => Some(Dialect::Comments),
            Self::Jsonc => Some(Dialect::Jsonc),
            Self::Toml | Self::Exclude => None,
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

/// The document as an object; one that is blank or all comments is an empty object.
pub fn read(format: Format, text: &str) -> Result<Value, SyntaxError> {
    match format.dialect() {
        Some(dialect) => json::read(text, dialect),
        None if format == Format::Exclude => exclude::read(text),
        None => toml::read(text),
    }
}

pub fn count_comments(format: Format, text: &str) -> usize {
    if format == Format::Exclude {
        // An edit there takes only rigger's own lines.
        return 0;
    }
    if format == Format::Toml {
        let tokens = toml_parser::Source::new(text).lex();
        return tokens.filter(|token| token.kind() == TokenKind::Comment).count();
    }
    let mut scanner = Scanner::new(without_bom(text), &Default::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok()?);
    tokens.filter(|token| matches!(token, Token::CommentLine(_) | Token::CommentBlock(_))).count()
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
    let (edited, remaining) = match format.dialect() {
        Some(dialect) => json::splice(text, dialect, edits, seed, scaffold)?,
        None if format == Format::Exclude => return exclude::splice(text, edits, scaffold),
        None => toml::splice(text, edits, seed, scaffold)?,
    };
    *scaffold = remaining;
    Ok(edited)
}
