//! Text with references in it: as a source wrote it, and once its inputs are bound.

use std::fmt;

use crate::formats::variables::{self, PORTABLE, Reference, Token};
use crate::model::text;

/// A folder that only the installing machine can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MachineFolder {
    /// Where the files shipped with the server are installed.
    Root,
    /// Where the server may keep data of its own.
    Data,
    Home,
    Project,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Input(String),
    Folder(MachineFolder),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template(pub Vec<Piece>);

impl Template {
    /// Each source format has names of its own, so `meaning` says what a reference stands for.
    pub fn parse<E>(
        text: &str,
        mut meaning: impl FnMut(Reference<'_>) -> Result<Piece, E>,
    ) -> Result<Self, E> {
        let piece = |token| match token {
            Token::Text(text) => Ok(Piece::Text(text.to_owned())),
            Token::Reference(reference) => meaning(reference),
        };
        let mut pieces: Vec<_> =
            variables::tokens(text, PORTABLE).into_iter().map(piece).collect::<Result<_, E>>()?;
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Ok(Self(pieces))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Input(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The input that this template consists of, if it holds nothing else.
    pub fn sole_input(&self) -> Option<&str> {
        self.inputs().next().filter(|_| self.0.len() == 1)
    }
}

/// For people to read; it is not parsed again.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Input(name) => write!(f, "${{{name}}}"),
            Piece::Folder(MachineFolder::Root) => f.write_str("<its folder>"),
            Piece::Folder(MachineFolder::Data) => f.write_str("<its data>"),
            Piece::Folder(MachineFolder::Home) => f.write_str("~"),
            Piece::Folder(MachineFolder::Project) => f.write_str("<project>"),
        })
    }
}

/// Whether `text` is `${NAME}` and nothing else.
pub fn is_plain_reference(text: &str) -> bool {
    text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).is_some_and(text::is_identifier)
}

/// A variable that the assistant reads when it starts the server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    /// The input that it supplies; `None` for one that rigger added, such as the home folder.
    pub input: Option<String>,
    /// What to use when it is unset; `None` means that it must be set.
    pub fallback: Option<String>,
}

impl Variable {
    /// The project's root. The client fills it in if it can, and otherwise the launcher does.
    pub fn project() -> Self {
        Self { name: "workspaceFolder".to_owned(), input: None, fallback: None }
    }

    pub fn is_project(&self) -> bool {
        *self == Self::project()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Text(String),
    Variable(Variable),
    /// The named secret, which the launcher fetches by running the user's command.
    Fetched(String),
}

/// A template whose inputs are bound. It holds no secret value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bound(Vec<Segment>);

impl Bound {
    pub fn text(text: impl Into<String>) -> Self {
        Self::from_iter([Segment::Text(text.into())])
    }

    /// Neighbouring text is always one segment, and never empty.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn as_text(&self) -> Option<&str> {
        match self.segments() {
            [] => Some(""),
            [Segment::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Variable(variable) => Some(variable),
            _ => None,
        })
    }

    /// The variable that this text is, after `prefix`, unless that has a default.
    pub fn sole_variable(&self, prefix: &str) -> Option<&Variable> {
        let variable = match self.segments() {
            [Segment::Variable(variable)] if prefix.is_empty() => variable,
            [Segment::Text(text), Segment::Variable(variable)] if text == prefix => variable,
            _ => return None,
        };
        variable.fallback.as_deref().is_none_or(str::is_empty).then_some(variable)
    }

    pub fn names_project(&self) -> bool {
        self.variables().any(Variable::is_project)
    }

    pub fn fetched(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Fetched(input) => Some(input.as_str()),
            _ => None,
        })
    }
}

impl FromIterator<Segment> for Bound {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        let mut joined = Vec::new();
        for segment in segments {
            match (joined.last_mut(), segment) {
                (_, Segment::Text(text)) if text.is_empty() => {}
                (Some(Segment::Text(last)), Segment::Text(text)) => last.push_str(&text),
                (_, segment) => joined.push(segment),
            }
        }
        Self(joined)
    }
}

/// The neutral spelling that plans use.
impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Text(text) => f.write_str(text),
            Segment::Variable(Variable { name, fallback: Some(fallback), .. })
                if !fallback.is_empty() =>
            {
                write!(f, "${{{name}:-{fallback}}}")
            }
            Segment::Variable(variable) => write!(f, "${{{}}}", variable.name),
            Segment::Fetched(input) => write!(f, "(your command for {input})"),
        })
    }
}
