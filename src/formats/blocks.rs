//! Marked blocks in a Markdown file that people also write in.

use std::ops::Range;

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::json::SyntaxError;
use super::lines::{self, TextLines};
use super::merge::{self, Hunk};
use super::scaffold::{Scaffold, Was};
use super::whole_file_text;
use crate::model::text;

/// The id of the block that agent-rigger wrote. No other id can hold a `>`.
pub const LEGACY: &str = "<agent-rigger>";
const LEGACY_BEGIN: &str = "<!-- BEGIN agent-rigger (managed — do not edit) -->";
const LEGACY_END: &str = "<!-- END agent-rigger -->";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockEdit {
    pub id: String,
    /// `None` removes the block.
    pub body: Option<String>,
    /// The block that a new one goes before, if that exists. Otherwise it goes last.
    pub before: Option<String>,
}

/// The body of each block by id, normalised.
pub fn read(text: &str) -> Result<IndexMap<String, String>, SyntaxError> {
    let blocks = find(text)?.into_iter();
    Ok(blocks.map(|(id, block)| (id.to_owned(), normalise(&text[block.body]))).collect())
}

/// `text` without the later of two equal blocks, if that is all that keeps it from being read.
pub fn without_repeats(text: &str) -> Option<String> {
    let (blocks, mut seen) = (find_all(text).ok()?, HashSet::default());
    let spans: Vec<_> = blocks.iter().map(|(_, block)| block.span.clone()).collect();
    let mut lines = TextLines::new(text, &spans);
    for (id, block) in &blocks {
        if !seen.insert((id, normalise(&text[block.body.clone()]))) {
            let line = lines.id_at(block.span.start);
            remove(&mut lines, line);
        }
    }
    (seen.len() < blocks.len()).then(|| lines.render()).filter(|rest| find(rest).is_ok())
}

/// git's conflicts that hold a block's marker, or lie between two such markers. Any other is in the
/// user's text or within one block, and leaves the blocks readable.
pub fn conflicts(text: &str) -> Vec<Hunk<'_>> {
    let (mut hunks, mut open, mut done) = (merge::hunks(text), false, 0);
    let last_marker = |text| str::lines(text::without_bom(text)).rev().find_map(marker);
    hunks.retain(|hunk| {
        open &= last_marker(&text[done..hunk.span.start]).is_none();
        done = hunk.span.end;
        let Some(last) = last_marker(hunk.ours).or(last_marker(hunk.theirs)) else { return open };
        open = matches!(last, Sign::Begin(_));
        true
    });
    hunks
}

/// `body` as [`read`] gives it back: no BOM, LF line ends, and one final line end unless empty.
pub fn normalise(body: &str) -> String {
    let body = body.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if body.is_empty() {
        String::new()
    } else {
        body.replace("\r\n", "\n").replace('\r', "\n") + "\n"
    }
}

/// Refuses a body that would be mistaken for the edge of a block.
pub fn check_body(body: &str) -> Result<(), SyntaxError> {
    if !body.contains("<!--") {
        return Ok(());
    }
    let content = body.trim_start_matches('\u{feff}');
    let mut offset = body.len() - content.len();
    for line in content.split(['\r', '\n']) {
        if marker(line).is_some() {
            return Err(SyntaxError::at(body, offset, "a block cannot hold a block marker"));
        }
        offset += line.len() + 1;
    }
    Ok(())
}

/// Applies `edits` to `text`. `None` stands for no file, going in and coming out.
pub fn splice(
    text: Option<&str>,
    edits: &[BlockEdit],
    scaffold: &mut Scaffold,
) -> anyhow::Result<Option<String>> {
    let (loose, marked): (Vec<_>, Vec<_>) =
        edits.iter().cloned().partition(|edit| whole_file_text::is_id(&edit.id));
    let mut remaining = scaffold.clone();
    let text = loose.iter().fold(text.map(str::to_owned), |text, edit| {
        whole_file_text::splice(text, edit, &mut remaining)
    });
    let replacement = remaining.replacement.take();
    let edited = splice_marked(text.as_deref(), &marked, &mut remaining)?;
    remaining.replacement = replacement;
    *scaffold = remaining;
    Ok(edited)
}

/// All of `text` that stands before its first block.
pub(super) fn before_first(text: &str) -> &str {
    let first = find(text).ok().and_then(|blocks| Some(blocks.first()?.1.span.start));
    &text[..first.unwrap_or(text.len())]
}

fn splice_marked(
    text: Option<&str>,
    edits: &[BlockEdit],
    scaffold: &mut Scaffold,
) -> anyhow::Result<Option<String>> {
    let source = text.unwrap_or_default();
    let mut was = match (text, scaffold.file()) {
        (Some(_), Some(was)) if *was != Was::Unterminated => Some(was.clone()),
        (_, recorded) => lines::vacancy(text).or(recorded.cloned()),
    };
    let mut edited = apply(source, edits)?;
    if ends_in_marker(&edited) && !ends_in_marker(source) {
        // Without a final line end, whatever is appended next would land on the marker's line.
        edited.push_str(lines::line_end(&edited));
        was.get_or_insert(Was::Unterminated);
    } else if was == Some(Was::Unterminated) && ends_in_block(source) && !ends_in_block(&edited) {
        edited.truncate(without_line_end(&edited).len());
        was = None;
    }
    let has_blocks = !find(&edited).context("the edit would damage the block markers")?.is_empty();
    *scaffold = Scaffold::default();
    let (bom, body) = lines::split_bom(&edited);
    match was {
        Some(Was::Absent) if body.trim().is_empty() => return Ok(None),
        Some(Was::Blank(space)) if body.trim().is_empty() => {
            return Ok(Some([bom, &space].concat()));
        }
        Some(was) if has_blocks => scaffold.record(Vec::new(), was),
        _ => {}
    }
    Ok(Some(edited))
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn ends_in_marker(text: &str) -> bool {
    text::without_bom(text).rsplit('\n').next().and_then(marker).is_some()
}

fn ends_in_block(text: &str) -> bool {
    ends_in_marker(without_line_end(text))
}

fn apply(source: &str, edits: &[BlockEdit]) -> anyhow::Result<String> {
    let blocks = find(source)?;
    let spans: Vec<_> = blocks.values().map(|block| block.span.clone()).collect();
    let mut lines = TextLines::new(source, &spans);
    let end = lines.place(lines.before_blanks(lines.original().len()));
    let mut added = HashMap::default();
    let last_edits: IndexMap<_, _> = edits.iter().map(|edit| (edit.id.as_str(), edit)).collect();
    for (id, edit) in last_edits {
        let existing = blocks.get(id).map(|block| (block, lines.id_at(block.span.start)));
        match (existing, &edit.body) {
            (None, None) => {}
            (Some((_, line)), None) => remove(&mut lines, line),
            (Some((block, _)), Some(body))
                if normalise(body) == normalise(&source[block.body.clone()]) => {}
            (Some((_, line)), Some(body)) => {
                lines[line].text = render(id, body, lines.line_end)?.into();
            }
            (None, Some(body)) => {
                let anchor = edit.before.as_deref().and_then(|before| match blocks.get(before) {
                    Some(block) => Some(lines.before_blanks(lines.id_at(block.span.start))),
                    None => added.get(before).copied(),
                });
                let text = render(id, body, lines.line_end)?;
                added.insert(id, lines.insert_paragraph(text, anchor.or(end)));
            }
        }
    }
    Ok(lines.render())
}

fn remove(lines: &mut TextLines, id: usize) {
    lines[id].removed = true;
    // Text written right under the block must not join the paragraph above it.
    let next = lines.original().get(id + 1);
    if next.is_none_or(|next| next.is_blank() || ends_in_marker(&next.text)) {
        lines.remove_blank_before(id);
    }
}

fn render(id: &str, body: &str, line_end: &str) -> anyhow::Result<String> {
    check_body(body).with_context(|| format!("in the text of block {id}"))?;
    let body = normalise(body);
    let block = if id == LEGACY {
        format!("{LEGACY_BEGIN}\n{body}{LEGACY_END}")
    } else {
        ensure!(is_id(id), "{id:?} cannot name a block: it is empty, or holds > or a line end");
        format!("<!-- BEGIN rigger:{id} -->\n{body}<!-- END rigger:{id} -->")
    };
    Ok(block.replace('\n', line_end))
}

fn is_id(id: &str) -> bool {
    !id.is_empty() && !id.contains(['>', '\r', '\n'])
}

struct MarkedBlock {
    /// From the start of the first marker's line to the end of the second's.
    span: Range<usize>,
    body: Range<usize>,
}

/// A line that matters for finding blocks.
#[derive(Clone, Copy, PartialEq)]
enum Sign<'a> {
    Begin(&'a str),
    End(&'a str),
    Fence { symbol: char, length: usize, can_close: bool },
}

fn marker(line: &str) -> Option<Sign<'_>> {
    // Four spaces make a code block.
    let line = Some(line).filter(|line| !line.starts_with("    "))?;
    let line = line.trim_start_matches(' ').trim_end();
    let id = |prefix| line.strip_prefix(prefix)?.strip_suffix(" -->").filter(|id| is_id(id));
    match line {
        LEGACY_BEGIN => Some(Sign::Begin(LEGACY)),
        LEGACY_END => Some(Sign::End(LEGACY)),
        _ => (id("<!-- BEGIN rigger:").map(Sign::Begin)).or(id("<!-- END rigger:").map(Sign::End)),
    }
}

fn fence(line: &str) -> Option<Sign<'_>> {
    let quoted = line.trim_start_matches([' ', '\t', '>']);
    let item = quoted.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) ".contains(c));
    let symbol = item.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = item.trim_start_matches(symbol);
    let length = item.len() - info.len();
    let can_close = info.trim().is_empty() && item.len() == quoted.len();
    (length >= 3 && !info.contains('`')).then_some(Sign::Fence { symbol, length, can_close })
}

type Signs<'a> = [(Range<usize>, Sign<'a>)];

fn find(text: &str) -> Result<IndexMap<&str, MarkedBlock>, SyntaxError> {
    let mut blocks = IndexMap::new();
    for (id, block) in find_all(text)? {
        let start = block.span.start;
        if blocks.insert(id, block).is_some() {
            return Err(SyntaxError::at(text, start, format!("block {id} appears twice")));
        }
    }
    Ok(blocks)
}

fn find_all(text: &str) -> Result<Vec<(&str, MarkedBlock)>, SyntaxError> {
    let sign = |span: Range<usize>| {
        let line = &text[span.clone()];
        Some((span, marker(line).or_else(|| fence(line))?))
    };
    let signs: Vec<_> = lines::spans(text).filter_map(sign).collect();
    let mut blocks = Vec::new();
    let mut rest = signs.as_slice();
    while let [(line, sign), after @ ..] = rest {
        let error = |message: String| SyntaxError::at(text, line.start, message);
        rest = match *sign {
            Sign::Fence { symbol, length, .. } => {
                after_fence(after, symbol, length).unwrap_or(after)
            }
            Sign::End(id) => return Err(error(format!("block {id} has no BEGIN marker"))),
            Sign::Begin(id) => {
                let (end, after) = block_end(after, id).ok_or_else(|| {
                    error(format!("block {id} has no END marker before the next marker"))
                })?;
                let body_start =
                    text[line.end..].find('\n').map_or(end.start, |n| line.end + n + 1);
                blocks.push((
                    id,
                    MarkedBlock { span: line.start..end.end, body: body_start..end.start },
                ));
                after
            }
        };
    }
    Ok(blocks)
}

/// The line that ends block `id`, and what follows it. Fences in a body mean nothing.
fn block_end<'s, 'a>(signs: &'s Signs<'a>, id: &str) -> Option<(Range<usize>, &'s Signs<'a>)> {
    let index = signs.iter().position(|(_, sign)| !matches!(sign, Sign::Fence { .. }))?;
    let (line, sign) = &signs[index];
    (*sign == Sign::End(id)).then(|| (line.clone(), &signs[index + 1..]))
}

/// What follows the line that closes a fence. `None` if it was left open, which a second opening
/// line gives away too. A fence in a block's body closes nothing outside that block.
fn after_fence<'s, 'a>(mut rest: &'s Signs<'a>, open: char, least: usize) -> Option<&'s Signs<'a>> {
    while let [(_, sign), after @ ..] = rest {
        rest = match *sign {
            Sign::Fence { symbol, length, can_close } if symbol == open && length >= least => {
                return can_close.then_some(after);
            }
            Sign::Begin(id) => block_end(after, id).map_or(after, |(_, after)| after),
            _ => after,
        };
    }
    None
}
