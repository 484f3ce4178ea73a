//! Where each entry of a valid YAML document lies, from the tokens of `granit_parser`.

use std::iter::Peekable;
use std::ops::Range;

use serde_saphyr::granit_parser::{Scanner, Span, StrInput, TokenType as Token};

use crate::formats::frontmatter::yaml::{self, YamlDialect};
use crate::formats::json::{JsonField, Node, NodeKind};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// A `key: value` or a `- value`.
pub(super) struct YamlEntry<'a> {
    pub key: Option<String>,
    pub start: usize,
    /// After the colon or the dash, and any anchor or tag.
    pub head: usize,
    pub end: usize,
    pub body: YamlBody<'a>,
}

pub(super) enum YamlBody<'a> {
    Empty,
    /// Entries on lines of their own.
    Block(Vec<YamlEntry<'a>>),
    /// A scalar, or a container in brackets.
    Inline(Node<'a>),
    Alias,
    /// Brackets around more than keys with values.
    Irregular,
}

fn tokens(source: &str) -> impl Iterator<Item = (Span, Token<'_>)> {
    Scanner::new(StrInput::new(source)).map_while(|token| Some(token.ok()?.into_parts()))
}

pub(super) fn has_alias(source: &str) -> bool {
    tokens(source).any(|(_, token)| matches!(token, Token::Alias { .. }))
}

/// A `#` outside of scalars starts a comment.
pub(super) fn count_comments(source: &str) -> usize {
    let scalars = tokens(source).filter(|(_, token)| matches!(token, Token::Scalar { .. }));
    let scalars = scalars.filter_map(|(span, _)| span.byte_range());
    let mut from = 0;
    let gap =
        |scalar: Range<usize>| source.get(std::mem::replace(&mut from, scalar.end)..scalar.start);
    let gaps = scalars.chain(std::iter::once(source.len()..source.len())).filter_map(gap);
    gaps.flat_map(str::lines).filter(|line| line.contains('#')).count()
}

pub(super) fn parse(source: &str) -> Option<YamlBody<'_>> {
    let mut reader = OutlineReader { source, tokens: tokens(source).peekable(), end: 0 };
    while let Some((span, _)) = reader.tokens.next_if(|(_, token)| {
        matches!(
            token,
            Token::StreamStart { .. }
                | Token::VersionDirective { .. }
                | Token::TagDirective { .. }
                | Token::DocumentStart { .. }
        )
    }) {
        reader.end = span.end.byte_offset()?;
    }
    Some(reader.entry(None, 0)?.body)
}

struct OutlineReader<'a, Tokens: Iterator> {
    source: &'a str,
    tokens: Peekable<Tokens>,
    /// Of the last token that has text.
    end: usize,
}

impl<'a, Tokens: Iterator<Item = (Span, Token<'a>)>> OutlineReader<'a, Tokens> {
    fn take(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<(Span, Token<'a>)> {
        self.tokens.next_if(|(_, token)| wanted(token))
    }

    /// Where the text of the next token starts. The spans of punctuation are not exact.
    fn next_start(&self) -> usize {
        let mut rest = self.source[self.end..].trim_start_matches(SPACE);
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\r' && c != '\n').trim_start_matches(SPACE);
        }
        self.source.len() - rest.len()
    }

    /// Takes a token of one character, and says where that is.
    fn punctuation(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<usize> {
        self.take(wanted)?;
        let start = self.next_start();
        self.end = start + self.source[start..].chars().next()?.len_utf8();
        Some(start)
    }

    fn pass(&mut self, span: Span) -> Option<Range<usize>> {
        let start = self.next_start();
        let end = self.source.get(..span.end.byte_offset()?)?.trim_end_matches(SPACE).len();
        self.end = end.max(start);
        Some(start..self.end)
    }

    /// Passes anchors and tags, and says whether there were any.
    fn properties(&mut self) -> Option<bool> {
        let before = self.end;
        while let Some((span, _)) =
            self.take(|it| matches!(it, Token::Anchor { .. } | Token::Tag { .. }))
        {
            self.pass(span)?;
        }
        Some(self.end != before)
    }

    fn entry(&mut self, key: Option<String>, start: usize) -> Option<YamlEntry<'a>> {
        self.properties()?;
        let head = self.end;
        let body = match self.tokens.peek()?.1 {
            Token::BlockMappingStart { .. } | Token::BlockSequenceStart { .. } => {
                self.tokens.next();
                let mut entries = self.fields()?;
                entries.extend(self.items()?);
                self.take(|it| matches!(it, Token::BlockEnd { .. }))?;
                YamlBody::Block(entries)
            }
            // A list may have the indentation of its key.
            Token::BlockEntry { .. } if key.is_some() => YamlBody::Block(self.items()?),
            _ => self.inline()?,
        };
        Some(YamlEntry { key, start, head, end: self.end, body })
    }

    fn fields(&mut self) -> Option<Vec<YamlEntry<'a>>> {
        let mut fields = Vec::new();
        while self.take(|it| matches!(it, Token::Key { .. })).is_some() {
            let start = self.next_start();
            let (key, _) = self.key()?;
            self.punctuation(|it| matches!(it, Token::Value { .. }))?;
            fields.push(self.entry(Some(key), start)?);
        }
        Some(fields)
    }

    fn items(&mut self) -> Option<Vec<YamlEntry<'a>>> {
        let mut items = Vec::new();
        while let Some(start) = self.punctuation(|it| matches!(it, Token::BlockEntry { .. })) {
            items.push(self.entry(None, start)?);
        }
        Some(items)
    }

    fn key(&mut self) -> Option<(String, Range<usize>)> {
        self.properties()?;
        let (span, Token::Scalar { value, .. }) = self.tokens.next()? else { return None };
        Some((value.into_owned(), self.pass(span)?))
    }

    fn inline(&mut self) -> Option<YamlBody<'a>> {
        if let Some(start) = self.punctuation(|it| matches!(it, Token::FlowMappingStart { .. })) {
            return self.brackets(start, true);
        }
        if let Some(start) = self.punctuation(|it| matches!(it, Token::FlowSequenceStart { .. })) {
            return self.brackets(start, false);
        }
        let next = self.take(|it| matches!(it, Token::Scalar { .. } | Token::Alias { .. }));
        let Some((span, token)) = next else { return Some(YamlBody::Empty) };
        let span = self.pass(span)?;
        let Token::Scalar { style, value, .. } = token else { return Some(YamlBody::Alias) };
        let kind = match yaml::is_plain(style) {
            true => Node::of(&yaml::plain(&value, YamlDialect::Exact)).kind,
            false => NodeKind::String(value),
        };
        Some(YamlBody::Inline(Node { span, kind }))
    }

    fn brackets(&mut self, start: usize, is_map: bool) -> Option<YamlBody<'a>> {
        let closes =
            |it: &Token| matches!(it, Token::FlowMappingEnd { .. } | Token::FlowSequenceEnd { .. });
        let (mut fields, mut items) = (Vec::new(), Vec::new());
        // The scanner opens a map without a brace around a pair in a list.
        self.source[start..].starts_with(['{', '[']).then_some(())?;
        let mut is_regular = true;
        while self.punctuation(closes).is_none() {
            let mut key = None;
            if self.take(|it| matches!(it, Token::Key { .. })).is_some() {
                let start = self.next_start();
                key = Some(self.key()?).inspect(|key| is_regular &= key.1.start == start);
                self.punctuation(|it| matches!(it, Token::Value { .. }))?;
            }
            is_regular &= !self.properties()? && key.is_some() == is_map;
            match (self.inline()?, key) {
                (YamlBody::Inline(value), Some((key, key_span))) => {
                    fields.push(JsonField { key: key.into(), key_span, value });
                }
                (YamlBody::Inline(item), None) => items.push(item),
                _ => is_regular = false,
            }
            if self.punctuation(|it| matches!(it, Token::FlowEntry { .. })).is_none() {
                closes(&self.tokens.peek()?.1).then_some(())?;
            }
        }
        let kind = if is_map { NodeKind::Object(fields) } else { NodeKind::Array(items) };
        Some(if is_regular {
            YamlBody::Inline(Node { span: start..self.end, kind })
        } else {
            YamlBody::Irregular
        })
    }
}
