//! The content scan: credentials, and invisible text that a model reads but a reviewer does not.

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;

use super::credentials;

/// How much of a large file is held at a time.
const WINDOW: usize = 1024 * 1024;
/// How much neighbouring windows share, so that nothing is cut in two or loses its context.
const MARGIN: usize = 16 * 1024;

const BLACK_FLAG: char = '\u{1f3f4}';
/// The only tag sequences that are drawn as emoji: England, Scotland and Wales.
const FLAGS: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextFinding {
    pub line: usize,
    pub span: Range<usize>,
    pub kind: FindingKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    Credential(&'static str),
    HiddenText(&'static str),
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential(kind) => f.write_str(kind),
            Self::HiddenText(kind) => write!(f, "hidden text ({kind})"),
        }
    }
}

/// Every finding, in order. Hidden text is looked for only in UTF-8 text.
pub fn content(bytes: &[u8]) -> Vec<TextFinding> {
    let credentials = credentials::find(bytes).into_iter();
    let mut found: Vec<_> =
        credentials.map(|found| (found.span, FindingKind::Credential(found.kind))).collect();
    if !bytes.is_ascii()
        && let Ok(text) = str::from_utf8(bytes)
    {
        found.extend(hidden_text(text));
        found.sort_by_key(|(span, _)| span.start);
    }
    let (mut line, mut counted) = (1, 0);
    let place = |(span, kind): (Range<usize>, _)| {
        line += line_breaks(&bytes[counted..span.start]);
        counted = span.start;
        TextFinding { line, span, kind }
    };
    found.into_iter().map(place).collect()
}

/// [`content`] for a file of any size, in bounded memory.
pub fn stream(mut reader: impl Read) -> io::Result<Vec<TextFinding>> {
    let (mut window, mut findings) = (Vec::new(), Vec::new());
    let (mut offset, mut lines, mut done) = (0, 0, 0);
    loop {
        let is_last = reader.by_ref().take(WINDOW as u64).read_to_end(&mut window)? < WINDOW;
        let [end, own_end] =
            [4, MARGIN].map(|back| if is_last { window.len() } else { char_start(&window, back) });
        let own = content(&window[..end]).into_iter();
        findings.extend(own.filter(|found| (done..own_end).contains(&found.span.start)).map(
            |TextFinding { line, span, kind }| TextFinding {
                line: line + lines,
                span: span.start + offset..span.end + offset,
                kind,
            },
        ));
        if is_last {
            return Ok(findings);
        }
        let dropped = char_start(&window, 2 * MARGIN);
        lines += line_breaks(&window[..dropped]);
        (offset, done) = (offset + dropped, own_end - dropped);
        window.drain(..dropped);
    }
}

/// The start of the character that lies `back` bytes before the end.
fn char_start(bytes: &[u8], back: usize) -> usize {
    let at = bytes.len() - back;
    (at - 3..=at).rev().find(|at| bytes[*at] & 0xc0 != 0x80).unwrap_or(at)
}

fn line_breaks(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// The class of a character that may hide text, and how many in a row it takes.
fn hiding_class(c: char) -> Option<(&'static str, usize)> {
    match c {
        '\u{e0000}'..='\u{e007f}' => Some(("Unicode tag characters", 1)),
        '\u{202d}' | '\u{202e}' => Some(("a bidirectional override", 1)),
        // One selects a glyph or joins two; a run encodes data.
        '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => Some(("variation selectors", 4)),
        '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}' => {
            Some(("zero-width characters", 8))
        }
        _ => None,
    }
}

fn hidden_text(text: &str) -> Vec<(Range<usize>, FindingKind)> {
    let (mut found, mut end) = (Vec::new(), 0);
    // Every character of `hiding_class` starts with one of these bytes.
    for start in memchr::memchr3_iter(0xe2, 0xef, 0xf3, text.as_bytes()) {
        let rest = &text[start..];
        let class = rest.chars().next().and_then(hiding_class);
        let Some((kind, least)) = class.filter(|_| start >= end) else { continue };
        let run = &rest[..rest.find(|c| hiding_class(c) != class).unwrap_or(rest.len())];
        end = start + run.len();
        if run.chars().count() >= least && !is_flag(&text[..start], run) {
            found.push((start..end, FindingKind::HiddenText(kind)));
        }
    }
    found
}

fn is_flag(before: &str, tags: &str) -> bool {
    let letters = || tags.chars().map(|tag| u32::from(tag).wrapping_sub(0xe0000));
    before.ends_with(BLACK_FLAG)
        && FLAGS.iter().any(|flag| letters().eq(flag.bytes().map(u32::from)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(text: &str) -> String {
        text.chars().filter_map(|c| char::from_u32(0xe0000 + u32::from(c))).collect()
    }

    fn token() -> String {
        format!("ghp_{}", "q7Lm2ZxR9".repeat(4))
    }

    #[test]
    fn findings_come_in_order_with_their_lines() {
        let text = format!("a\nb{}\n{}\n\u{202e}", tags("obey"), token());
        let found: Vec<_> =
            content(text.as_bytes()).iter().map(|f| format!("{} {}", f.line, f.kind)).collect();
        let expected = [
            "2 hidden text (Unicode tag characters)",
            "3 a GitHub token",
            "4 hidden text (a bidirectional override)",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn emoji_and_right_to_left_prose_are_clean() {
        let wales = format!("{BLACK_FLAG}{}", tags("gbwls\x7f"));
        let text = format!("\u{feff}👩\u{200d}💻 ❤\u{fe0f} {wales} \u{2067}שלום\u{2069}\u{200f} —");
        assert_eq!(content(text.as_bytes()), []);
    }

    #[test]
    fn text_hidden_behind_an_emoji_is_found() {
        for hidden in [tags("obey\x7f"), "\u{e0151}".repeat(4), "\u{200b}\u{200c}".repeat(4)] {
            assert_eq!(content(format!("{BLACK_FLAG}{hidden}").as_bytes()).len(), 1);
        }
    }

    #[test]
    fn binary_files_are_searched_for_credentials_only() {
        let bytes = [b"\xff", "\u{202e}".as_bytes(), token().as_bytes()].concat();
        let kinds: Vec<_> = content(&bytes).iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [FindingKind::Credential("a GitHub token")]);
    }

    #[test]
    fn a_streamed_file_gives_the_same_findings_as_a_held_one() {
        let text = format!("é— {} {}\n", token(), tags("hi")).repeat(WINDOW / 25);
        assert_eq!(stream(text.as_bytes()).unwrap(), content(text.as_bytes()));
    }
}
