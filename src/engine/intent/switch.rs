//! `disable` and `enable`: an entry that is off keeps its record, and has no resources.

use anyhow::Result;
use foldhash::HashSet;

use crate::engine::manifest::declaration::Basis;
use crate::engine::manifest::editor::LineChange;
use crate::engine::manifest::lines;
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::QualifiedId;
use crate::store::record::Record;
use crate::store::state::State;

/// The records that `ids` name, as they are to be, and the lines that are switched as a whole.
/// Switching on brings along what the entries require.
pub fn records(
    session: &Session<'_>,
    basis: &Basis,
    state: &State,
    ids: &[String],
    is_on: bool,
) -> Result<(Vec<Record>, Vec<LineChange>)> {
    let lines::NamedLines { lines, records } = lines::named(session, basis, state, ids)?;
    let cover = basis.cover();
    let mut named: HashSet<_> = records.iter().map(|record| record.id.clone()).collect();
    let groups = lines.into_keys().filter(|line| line.id().is_none_or(|id| !named.contains(&id)));
    let groups: Vec<_> = groups.collect();
    named.extend(groups.iter().flat_map(|line| cover.members(line)));
    if is_on {
        let keys = basis.lock.entries.keys().filter(|(id, _)| named.contains(id)).cloned();
        named.extend(basis.lock.with_requirements(keys).into_iter().map(|(id, _)| id));
    } else {
        // What came only as a requirement is off once nothing that is on requires it.
        let stays = |id: &QualifiedId| !named.contains(id) && !cover.lines_of(id).is_empty();
        let on = basis.lock.entries.iter().filter(|((id, _), it)| !it.disabled && stays(id));
        let needed = basis.lock.with_requirements(on.map(|(key, _)| key.clone()));
        let keys = basis.lock.entries.keys().filter(|(id, _)| named.contains(id)).cloned();
        let below = basis.lock.with_requirements(keys);
        let spare = below.difference(&needed).filter(|(id, _)| cover.lines_of(id).is_empty());
        named.extend(spare.map(|(id, _)| id.clone()));
    }
    let mut switched = Vec::new();
    for record in state.at(&basis.site).filter(|it| named.contains(&it.id) && it.disabled == is_on)
    {
        if record.migrated || record.source.location.is_empty() {
            let failure = Failure::request(format!("{} was installed by agent-rigger", record.id));
            return Err(failure.hint("`rigger update` takes it over; then switch it").into());
        }
        switched.push(Record { disabled: !is_on, ..Record::clone(record) });
    }
    Ok((switched, groups.into_iter().map(|line| LineChange::Switch(line, is_on)).collect()))
}
