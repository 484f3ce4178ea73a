//! Text that agent-rigger wrote over a whole Markdown file, handled as a block without markers.
//!
//! Its id describes its lines, so it is found again whatever the user has written around it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use similar::ChangeTag;

use super::blocks::{self, BlockEdit, normalise};
use super::line_diff::LineDiff;
use super::lines;
use super::scaffold::{Scaffold, Was};
use crate::sys::digest::Digest;

const PREFIX: &str = "<unmarked>";

/// What was written over a file, and what the file held until then.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplacedText {
    pub text: String,
    pub previous: Option<String>,
}

pub fn id(body: &str) -> String {
    let body = normalise(body);
    format!("{PREFIX}{}:{}:{}", body.lines().count(), body.len(), Digest::of(&body))
}

pub fn is_id(id: &str) -> bool {
    id.starts_with(PREFIX)
}

/// The normalised text that `id` describes, if `text` holds it.
pub fn read(text: &str, id: &str) -> Option<String> {
    locate(text, id).map(|span| normalise(&text[span]))
}

/// What has become of `original` in `text`; `None` once less than half of its lines are left.
pub fn as_edited(text: &str, original: &str) -> Option<String> {
    read(text, &id(original)).or_else(|| {
        let (original, text) = (normalise(original), normalise(blocks::before_first(text)));
        let is_filled = |line: &str| !line.trim().is_empty();
        let kept: Vec<_> = LineDiff::new(&original, &text, None)
            .changes()
            .filter(|change| change.tag() == ChangeTag::Equal && is_filled(change.value()))
            .filter_map(|change| change.new_index())
            .collect();
        let lines = text.split_inclusive('\n').take(kept.last()? + 1).skip(*kept.first()?);
        (2 * kept.len() >= original.lines().filter(|line| is_filled(line)).count())
            .then(|| lines.collect())
    })
}

/// Marked blocks came later and stand after it, and one of them may hold the same words.
fn locate(text: &str, wanted: &str) -> Option<Range<usize>> {
    let mut sizes = wanted.strip_prefix(PREFIX)?.split(':').map(|size| size.parse::<usize>().ok());
    let (count, bytes) = (sizes.next()?.filter(|count| *count > 0)?, sizes.next()??);
    let text = blocks::before_first(text);
    let spans: Vec<_> = lines::spans(text).collect();
    spans
        .windows(count)
        .filter(|lines| lines.iter().map(|line| line.len() + 1).sum::<usize>() == bytes)
        .map(|lines| lines[0].start..lines[count - 1].end)
        .find(|span| id(&text[span.clone()]) == wanted)
        .map(|Range { start, end }| start..text[end..].find('\n').map_or(end, |at| end + at + 1))
}

/// The file after `edit`. A removal puts back what was replaced, and keeps the user's own lines.
pub(super) fn splice(
    text: Option<String>,
    edit: &BlockEdit,
    scaffold: &mut Scaffold,
) -> Option<String> {
    let source = text.as_deref().unwrap_or_default();
    let line_end = lines::line_end(source);
    let (span, mut middle) = match (locate(source, &edit.id), &edit.body) {
        (None, Some(body)) => {
            let start = lines::split_bom(source).0.len();
            (start..start, body.replace('\n', line_end))
        }
        (Some(span), None) => {
            let restored =
                scaffold.replacement.take().and_then(|ReplacedText { text, previous }| {
                    let own = lines_added(&normalise(&text), &normalise(&source[span.clone()]));
                    let own = Some(own.replace('\n', line_end)).filter(|own| !own.is_empty());
                    [previous, own].into_iter().flatten().reduce(|a, b| joined(a, &b, line_end))
                });
            let (before, after) = (&source[..span.start], &source[span.end..]);
            if lines::vacancy(Some(&[before, after].concat())).is_some() {
                return restored;
            }
            if restored.is_none() {
                scaffold.record(Vec::new(), Was::Absent);
            }
            (span, restored.unwrap_or_default())
        }
        _ => return text,
    };
    middle.insert_str(0, &source[..span.start]);
    Some(joined(middle, &source[span.end..], line_end))
}

fn lines_added(original: &str, edited: &str) -> String {
    let diff = LineDiff::new(original, edited, None);
    let added = diff.changes().filter(|change| change.tag() == ChangeTag::Insert);
    added.map(|change| change.value()).collect()
}

fn joined(first: String, second: &str, line_end: &str) -> String {
    let is_open = !lines::split_bom(&first).1.is_empty() && !first.ends_with('\n');
    first + if is_open && !second.is_empty() { line_end } else { "" } + second
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "# Rules\n\nBe kind.\nTest first.\n";

    fn removed(text: &str, previous: Option<&str>) -> Option<String> {
        let mut scaffold = Scaffold::default();
        scaffold.replacement =
            Some(ReplacedText { text: RULES.to_owned(), previous: previous.map(str::to_owned) });
        let id = id(&as_edited(text, RULES).unwrap());
        blocks::splice(Some(text), &[BlockEdit { id, body: None, before: None }], &mut scaffold)
            .unwrap()
    }

    #[test]
    fn removal_gives_back_the_replaced_bytes_or_no_file() {
        assert_eq!(
            removed(RULES, Some("\u{feff}mine\r\nno end")).unwrap(),
            "\u{feff}mine\r\nno end"
        );
        assert_eq!(removed(RULES, Some("")).unwrap(), "");
        assert_eq!(removed(&format!("{RULES}\n\n"), None), None);
    }

    #[test]
    fn lines_around_it_and_inside_it_stay() {
        let text = "above\n# Rules\n\nBe kind.\ninside\nTest first.\nbelow\n";
        assert_eq!(removed(text, Some("old")).unwrap(), "above\nold\ninside\nbelow\n");
    }

    #[test]
    fn it_is_found_in_a_file_saved_with_a_bom_and_crlf() {
        let text = format!("\u{feff}{RULES}below\n").replace('\n', "\r\n");
        assert_eq!(read(&text, &id(RULES)).unwrap(), RULES);
        assert_eq!(removed(&text, None).unwrap(), "\u{feff}below\r\n");
    }

    #[test]
    fn a_rewritten_file_and_a_marked_block_do_not_hold_it() {
        assert_eq!(as_edited("# Rules\nAll my own.\n", RULES), None);
        let marked = format!("<!-- BEGIN rigger:a -->\n{RULES}<!-- END rigger:a -->\n");
        assert_eq!(as_edited(&marked, RULES), None);
    }
}
