//! The text between two values of a parsed document: white space, comments and separators.

const BREAKS: [char; 2] = ['\r', '\n'];

/// Each comment, and each character outside of comments, with its offset.
fn pieces(gap: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (offset, &gap[offset..]);
        offset += if let Some(inside) = rest.strip_prefix("/*") {
            inside.find("*/").map_or(rest.len(), |end| end + "/**/".len())
        } else if is_line_comment(rest) {
            rest.find(BREAKS).unwrap_or(rest.len())
        } else {
            rest.chars().next()?.len_utf8()
        };
        Some((start, &gap[start..offset]))
    })
}

fn is_line_comment(piece: &str) -> bool {
    piece.starts_with("//") || piece.starts_with('#')
}

pub(super) fn has_comment(gap: &str) -> bool {
    gap.contains(['/', '#'])
}

pub(super) fn comments(gap: &str) -> impl Iterator<Item = &str> {
    pieces(gap).map(|(_, piece)| piece).filter(|piece| has_comment(piece))
}

pub(super) fn ends_in_line_comment(gap: &str) -> bool {
    has_comment(gap) && pieces(gap).last().is_some_and(|(_, piece)| is_line_comment(piece))
}

/// The length of the gap that `text` starts with.
pub(super) fn length(text: &str) -> usize {
    let is_content = |piece: &str| !has_comment(piece) && !matches!(piece.trim(), "" | ",");
    pieces(text).find(|(_, piece)| is_content(piece)).map_or(text.len(), |(offset, _)| offset)
}

pub(super) fn has_break(gap: &str) -> bool {
    gap.contains(BREAKS)
}

pub(super) fn starts_line(gap: &str) -> bool {
    gap.starts_with(BREAKS)
}

/// What precedes and follows the comma.
pub(super) fn split_comma(gap: &str) -> Option<(&str, &str)> {
    let (offset, _) = pieces(gap).find(|(_, piece)| *piece == ",")?;
    Some((&gap[..offset], &gap[offset + 1..]))
}

/// The rest of the line, and everything from its line end on.
pub(super) fn split_line(gap: &str) -> Option<(&str, &str)> {
    pieces(gap).find(|(_, piece)| starts_line(piece)).map(|(offset, _)| gap.split_at(offset))
}

/// The indentation of the line that `gap` ends on, if `gap` starts a line.
pub(super) fn indentation(gap: &str) -> Option<&str> {
    let line = gap.rsplit(BREAKS).next().filter(|_| starts_line(gap))?;
    Some(&line[..line.len() - line.trim_start_matches([' ', '\t']).len()])
}

/// `gap` without the white space that belongs to the next value: at most one line end.
pub(super) fn without_lead(gap: &str) -> &str {
    let kept = gap.trim_end_matches(|c: char| c.is_whitespace() && !BREAKS.contains(&c));
    let kept = kept.strip_suffix('\n').unwrap_or(kept);
    kept.strip_suffix('\r').unwrap_or(kept)
}
