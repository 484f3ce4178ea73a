//! The installed entries that a command's flags and ids select.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashSet;
use wildmatch::WildMatch;

use super::session::Session;
use crate::model::error::Failure;
use crate::model::names::{Nature, QualifiedId, Site};
use crate::model::text;
use crate::resolve::select;
use crate::store::record::Record;
use crate::store::state::State;

/// The records at `sites` that `--assistant` and the command's nature let through.
pub fn all<'s>(session: &Session<'_>, state: &'s State, sites: &[Site]) -> Vec<&'s Record> {
    let is_selected = |record: &&Record| {
        sites.contains(&record.site)
            && session.is_flagged(record.assistant)
            && session.covers(record.nature)
    };
    state.records.values().map(AsRef::as_ref).filter(is_selected).collect()
}

/// Those of [`all`] that `typed_ids` name. An id may have `*` in it; no ids means every record.
pub fn named<'s>(
    session: &Session<'_>,
    state: &'s State,
    sites: &[Site],
    typed_ids: &[String],
) -> Result<Vec<&'s Record>> {
    let mut records = all(session, state, sites);
    let known: BTreeSet<_> = records.iter().map(|record| &record.id).collect();
    let mut chosen = HashSet::default();
    for typed in typed_ids {
        let found: Vec<_> = match typed.contains('*') {
            true => known.iter().copied().filter(|id| is_named(id, typed)).collect(),
            false => Vec::from_iter(one_called(typed, &records, &known)?),
        };
        if found.is_empty() {
            return Err(not_installed(session, state, typed, &known).into());
        }
        chosen.extend(found);
    }
    records.retain(|record| typed_ids.is_empty() || chosen.contains(&record.id));
    Ok(records)
}

/// Whether `typed`, an id or a pattern, names `id` with or without its catalog and nature.
pub fn is_named(id: &QualifiedId, typed: &str) -> bool {
    let (catalog, entry) = typed.split_once('/').unwrap_or(("*", typed));
    let (catalog, entry) = (WildMatch::new(catalog), WildMatch::new(entry));
    catalog.matches(&id.catalog) && (entry.matches(&id.entry) || entry.matches(id.name()))
}

/// As [`one_named`], where a name from `--as` counts too. An entry that was renamed has given up
/// its own name to any other that has it.
fn one_called<'k>(
    typed: &str,
    records: &[&'k Record],
    known: &BTreeSet<&'k QualifiedId>,
) -> Result<Option<&'k QualifiedId>> {
    let is_called = |record: &&&Record| match &record.alias {
        Some(name) => QualifiedId::new(&record.id.catalog, &format!("{}:{name}", record.nature))
            .answers_to(typed),
        None => record.id.answers_to(typed),
    };
    let called: BTreeSet<_> = records.iter().filter(is_called).map(|record| &record.id).collect();
    match called.len() {
        1 if !known.iter().any(|id| id.to_string() == typed) => Ok(called.first().copied()),
        2.. if !typed.contains('/') => Err(select::ambiguous(typed, called).into()),
        _ => one_named(typed, known),
    }
}

/// The id that `typed` spells in full, else the only one that answers to it.
pub fn one_named<'k>(
    typed: &str,
    known: &BTreeSet<&'k QualifiedId>,
) -> Result<Option<&'k QualifiedId>> {
    match QualifiedId::try_from(typed.to_owned()).ok().and_then(|id| known.get(&id).copied()) {
        Some(exact) => Ok(Some(exact)),
        None => select::unambiguous(typed, known.iter().copied()),
    }
}

fn not_installed(
    session: &Session<'_>,
    state: &State,
    typed: &str,
    known: &BTreeSet<&QualifiedId>,
) -> Failure {
    let mut elsewhere = state.records.values().filter(|record| {
        record.id.answers_to(typed)
            && session.covers(record.nature)
            && record.site.applies_in(&session.root)
    });
    let hint = match (elsewhere.next(), select::suggestion(typed, known.iter().copied())) {
        (Some(first), _) => {
            let others = elsewhere.filter(|it| it.id == first.id && it.site == first.site);
            let assistants = [first].into_iter().chain(others).map(|record| record.assistant);
            let (id, scope, assistants) =
                (&first.id, first.site.scope(), text::join(assistants, ","));
            format!("{id} is installed with --scope {scope} --assistant {assistants}")
        }
        _ if session.options.nature == Some(Nature::Pack)
            || typed.rsplit('/').next().is_some_and(|id| id.starts_with("pack:")) =>
        {
            "rigger.toml has no line for that pack; name its entries, or <catalog>/* for all"
                .to_owned()
        }
        (_, Some(near)) => format!("did you mean {near}?"),
        _ if session.site == Site::User && session.has_lock() => {
            "for this project's entries, add --scope project".to_owned()
        }
        _ => "`rigger ls --installed` lists what is installed".to_owned(),
    };
    Failure::request(format!("\"{typed}\" is not installed.")).hint(hint)
}
