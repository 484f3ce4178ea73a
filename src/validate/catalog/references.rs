//! Ids, and the references between entries.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::DeclaredEntry;
use crate::formats::shape::{NodeAt, did_you_mean};
use crate::model::diagnostic::Diagnostic;
use crate::model::names::{self, Nature};
use crate::model::text;

/// Each suggestion looks at every id, so a catalog of nothing but mistakes gets only some.
const SUGGESTIONS: usize = 50;
/// The entries of a cycle that its message names.
const CYCLE_SHOWN: usize = 8;

pub fn check(
    file: &NodeAt,
    entries: &[NodeAt],
    valid: &[DeclaredEntry],
    out: &mut Vec<Diagnostic>,
) {
    check_dangling(file, entries, out);
    let index: HashMap<_, _> =
        valid.iter().enumerate().map(|(at, declared)| (&*declared.entry.id, at)).collect();
    let edges = |at: usize| -> Vec<_> {
        let links = lists(valid[at].place, ["requires", "members"]);
        links.into_iter().filter_map(|(place, id)| Some((place, *index.get(id)?))).collect()
    };
    check_cycles(valid, &(0..valid.len()).map(edges).collect::<Vec<_>>(), out);
    for declared in valid {
        check_prefix(declared, out);
        for (place, id) in lists(declared.place, ["requires"]) {
            out.extend(index.get(id).and_then(|at| check_scopes(declared, &valid[*at], &place)));
        }
    }
}

fn lists<'a, const N: usize>(owner: &NodeAt<'a>, keys: [&str; N]) -> Vec<(NodeAt<'a>, &'a str)> {
    let items = keys.iter().flat_map(|key| owner.items_of(key));
    items.filter_map(NodeAt::with_text).collect()
}

/// An invalid entry has its own error, so its id counts as present.
fn check_dangling(file: &NodeAt, entries: &[NodeAt], out: &mut Vec<Diagnostic>) {
    let ids: IndexSet<_> =
        entries.iter().filter_map(|entry| entry.node.get("id")?.as_str()).collect();
    let meta = file.get("meta").map(|meta| lists(&meta, ["required", "recommended"]));
    let links = entries.iter().flat_map(|entry| lists(entry, ["requires", "members"]));
    let is_dangling = |(_, id): &(NodeAt, &str)| !id.contains('/') && !ids.contains(id);
    for (n, (place, id)) in meta.into_iter().flatten().chain(links).filter(is_dangling).enumerate()
    {
        let error = place.error("unknown-id", format!("the catalog has no entry `{id}`"));
        let fix = (n < SUGGESTIONS).then(|| suggestion(id, &ids)).flatten();
        let general = || "add the entry, or write another catalog's as `catalog/id`".to_owned();
        out.push(error.fix(fix.unwrap_or_else(general)));
    }
}

fn suggestion(id: &str, ids: &IndexSet<&str>) -> Option<String> {
    let same_name = ids.iter().find(|other| names::entry_name(other) == names::entry_name(id));
    (same_name.map(|other| format!("did you mean `{other}`?")))
        .or_else(|| did_you_mean(id, ids.iter().copied()))
}

fn check_prefix(declared: &DeclaredEntry, out: &mut Vec<Diagnostic>) {
    let entry = declared.entry;
    let expected = format!("{}:{}", entry.nature(), entry.name());
    if entry.id != expected {
        let message = format!("the id does not start with its nature, `{}:`", entry.nature());
        let warning = declared.at("id").warning("id-prefix", message);
        out.push(warning.fix(format!("write `{expected}`, or correct `nature`")));
    }
}

fn check_scopes(from: &DeclaredEntry, to: &DeclaredEntry, place: &NodeAt) -> Option<Diagnostic> {
    let (from, to) = (from.entry, to.entry);
    let applies = to.nature() != Nature::Tool && from.assistants().any(|id| to.serves(id));
    let scope = from.scopes.iter().find(|scope| applies && !to.scopes.contains(scope))?;
    let message =
        format!("`{}` lacks {scope} scope, so `{}` cannot be installed there", to.id, from.id);
    Some(place.error("scope-mismatch", message).fix("give both entries the same `scopes`"))
}

#[derive(Clone, Copy)]
enum VisitState {
    Pending,
    /// At this depth of the trail.
    Open(usize),
    Done,
}

/// One error for each reference that closes a cycle. A long chain must not overflow the stack.
fn check_cycles(
    valid: &[DeclaredEntry],
    edges: &[Vec<(NodeAt, usize)>],
    out: &mut Vec<Diagnostic>,
) {
    let mut visits = vec![VisitState::Pending; valid.len()];
    for start in 0..valid.len() {
        let mut trail = Vec::new();
        if let VisitState::Pending = visits[start] {
            visits[start] = VisitState::Open(0);
            trail.push((start, edges[start].iter()));
        }
        while let Some((from, unfollowed)) = trail.last_mut() {
            let Some((place, to)) = unfollowed.next() else {
                visits[*from] = VisitState::Done;
                trail.pop();
                continue;
            };
            match visits[*to] {
                VisitState::Pending => {
                    visits[*to] = VisitState::Open(trail.len());
                    trail.push((*to, edges[*to].iter()));
                }
                VisitState::Open(depth) => {
                    let ids = trail[depth..].iter().map(|(at, _)| &*valid[*at].entry.id);
                    let more = (ids.len() > CYCLE_SHOWN).then_some("…");
                    let ids = ids.take(CYCLE_SHOWN).chain(more).chain([&*valid[*to].entry.id]);
                    let message = format!("dependency cycle: {}", text::join(ids, " → "));
                    out.push(place.error("dependency-cycle", message).fix("remove one reference"));
                }
                VisitState::Done => {}
            }
        }
    }
}
