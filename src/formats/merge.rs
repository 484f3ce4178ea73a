//! Three-way merges of text, and the markers that git leaves where one fails.

use std::hash::Hash;
use std::ops::Range;

use git2::{FileFavor, MergeFileInput, MergeFileOptions};
use indexmap::{IndexMap, IndexSet};

use super::lines;
use crate::model::text::{self, without_bom};

/// git's default; the `conflict-marker-size` attribute and nested merges make markers longer.
const SHORTEST_MARKER: &str = "<<<<<<<";

/// Both sides' changes to `base`, with the BOM and line ends of `ours`. `None` if they overlap.
pub fn three_way(base: &str, ours: &str, theirs: &str) -> Option<String> {
    merge([base, ours, theirs], FileFavor::Normal)
}

/// As [`three_way`] for a base, ours and theirs, with both sides' lines where they overlap.
pub fn union(texts: [&str; 3]) -> Option<String> {
    merge(texts, FileFavor::Union)
}

fn merge(texts @ [_, ours, theirs]: [&str; 3], favor: FileFavor) -> Option<String> {
    let texts = texts.map(plain);
    if texts[2] == texts[0] || texts[2] == texts[1] {
        return Some(ours.to_owned());
    }
    let inputs = texts.each_ref().map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let result = git2::merge_file(
        &inputs[0],
        &inputs[1],
        &inputs[2],
        Some(MergeFileOptions::new().favor(favor)),
    )
    .ok()?;
    let merged = str::from_utf8(result.content()).ok().filter(|_| result.is_automergeable())?;
    let model = if ours.is_empty() { theirs } else { ours };
    Some([lines::split_bom(model).0, &styled_like(merged, model)].concat())
}

/// `text` with the line ends of `model`.
pub fn styled_like(text: &str, model: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', lines::line_end(model))
}

/// Of a base, ours and theirs, the side that changed. `None` if both did, in different ways.
pub fn choose<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// Merges the sets of a base, ours and theirs, which cannot conflict.
pub fn by_member<'s, T, S>(sets: [&'s S; 3]) -> S
where
    T: Clone + Eq + Hash + 's,
    S: FromIterator<T>,
    &'s S: IntoIterator<Item = &'s T>,
{
    let sets = sets.map(IndexSet::<_>::from_iter);
    let stays = |member: &&T| choose(sets.each_ref().map(|set| set.contains(member))) == Some(true);
    sets[1].union(&sets[2]).copied().filter(stays).cloned().collect()
}

/// Merges the maps of a base, ours and theirs. `settle` gets each key that both sides changed, with
/// its three values, and gives the one to keep.
pub fn by_key<'m, K, V, M>(
    maps: [&'m M; 3],
    mut settle: impl FnMut(&K, Option<&V>, Option<&V>, Option<&V>) -> Option<V>,
) -> M
where
    K: Clone + Eq + Hash + 'm,
    V: Clone + PartialEq + 'm,
    M: FromIterator<(K, V)>,
    &'m M: IntoIterator<Item = (&'m K, &'m V)>,
{
    let maps = maps.map(IndexMap::<_, _>::from_iter);
    let keys: IndexSet<&K> = maps[1].keys().chain(maps[2].keys()).copied().collect();
    let merged = |key: &K| {
        let values @ [base, ours, theirs] = maps.each_ref().map(|map| map.get(key).copied());
        let value =
            choose(values).map_or_else(|| settle(key, base, ours, theirs), |it| it.cloned());
        Some((key.clone(), value?))
    };
    keys.into_iter().filter_map(merged).collect()
}

/// `text` without what editors and git convert: a BOM, and CRLF.
pub fn plain(text: &str) -> String {
    without_bom(text).replace("\r\n", "\n")
}

/// One conflict, in git's `merge`, `diff3` or `zdiff3` style.
#[derive(Debug, Clone)]
pub struct Hunk<'a> {
    /// With its markers and their line ends.
    pub span: Range<usize>,
    pub ours: &'a str,
    pub base: Option<&'a str>,
    pub theirs: &'a str,
}

pub fn hunks(text: &str) -> Vec<Hunk<'_>> {
    let mut found = Vec::new();
    if !text.contains(SHORTEST_MARKER) {
        return found;
    }
    let (mut size, mut markers) = (0, Vec::<(char, Range<usize>)>::new());
    let mut end = lines::split_bom(text).0.len();
    for line in without_bom(text).split_inclusive('\n') {
        let span = end..end + line.len();
        end = span.end;
        let Some((sign, length)) = marker(line) else { continue };
        match (markers.last().map(|(last, _)| *last), sign) {
            (None, '<') => size = length,
            _ if length != size => continue,
            (_, '<') => markers.clear(),
            (Some('<'), '|' | '=') | (Some('|'), '=') | (Some('='), '>') => {}
            _ => continue,
        }
        markers.push((sign, span));
        if sign == '>' {
            let parts = markers.windows(2).map(|pair| &text[pair[0].1.end..pair[1].1.start]);
            let parts: Vec<_> = parts.collect();
            let (ours, theirs) = (parts[0], parts[parts.len() - 1]);
            let base = (parts.len() == 3).then(|| parts[1]);
            found.push(Hunk { span: markers[0].1.start..end, ours, base, theirs });
            markers.clear();
        }
    }
    found
}

/// The sign and the length of a marker line.
fn marker(line: &str) -> Option<(char, usize)> {
    let sign = line.chars().next().filter(|sign| "<|=>".contains(*sign))?;
    let label = line.trim_start_matches(sign);
    let length = line.len() - label.len();
    let is_whole = label.trim().is_empty() || (sign != '=' && label.starts_with(' '));
    (length >= SHORTEST_MARKER.len() && is_whole).then_some((sign, length))
}

/// A conflicted file as each side would have it.
#[derive(Debug, Clone)]
pub struct Sides {
    /// Empty where it is unknown, so that everything counts as added.
    pub base: String,
    pub ours: String,
    pub theirs: String,
}

impl Sides {
    /// From the markers, with what git merged cleanly in both sides. `versions` are the base, ours
    /// and theirs as git has them.
    pub fn of(text: &str, hunks: &[Hunk<'_>], versions: Option<&[String; 3]>) -> Self {
        let side = |index: usize| {
            let (mut side, mut done) = (String::new(), 0);
            for hunk in hunks {
                let part = [hunk.base, Some(hunk.ours), Some(hunk.theirs)][index]?;
                side.extend([&text[done..hunk.span.start], part]);
                done = hunk.span.end;
            }
            side.push_str(&text[done..]);
            // git ends a side's last line, to put a marker after it.
            if done == text.len() && versions.is_some_and(|it| !it[index].ends_with('\n')) {
                side.truncate(side.trim_end_matches(['\r', '\n']).len());
            }
            Some(side)
        };
        let base = versions.map(|[base, ..]| base.clone()).or_else(|| side(0));
        let [base, ours, theirs] = [base, side(1), side(2)].map(Option::unwrap_or_default);
        Self { base, ours, theirs }
    }
}

/// Where `hunks` start, such as `lines 3, 18`.
pub fn places(text: &str, hunks: &[Hunk<'_>]) -> String {
    let numbers = hunks.iter().scan((0, 1), |(done, line), hunk| {
        *line += text[*done..hunk.span.start].matches('\n').count();
        *done = hunk.span.start;
        Some(*line)
    });
    let numbers = Vec::from_iter(numbers);
    let noun = if numbers.len() == 1 { "line" } else { "lines" };
    format!("{noun} {}", text::some_of(&numbers))
}
