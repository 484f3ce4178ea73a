//! Chooses how a server with a `server.json` runs. The choice is kept as the setting `via`.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use crate::catalog::entry::{EntryBody, McpSource};
use crate::catalog::server_json::{RegistryServer, ServerJson, VIA, Way};
use crate::engine::candidates::Candidate;
use crate::engine::manifest::answers::{agreed, is_implied};
use crate::engine::manifest::declaration::Basis;
use crate::engine::session::Session;
use crate::mcp::input::{Binding, Bindings, Input, InputKind, Setting};
use crate::mcp::template::{Piece, Template};
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::resolve::answers::Answers;
use crate::store::record::RecordKey;

/// Gives each such candidate the package of its way, and of the optional inputs that are answered:
/// by the flags, else by the manifest, else as before.
pub fn settle(
    session: &Session<'_>,
    basis: &Basis,
    flags: &Answers,
    candidates: &mut [Candidate],
) -> Result<()> {
    let mut chosen: HashMap<QualifiedId, Binding> = HashMap::default();
    for candidate in candidates.iter_mut().filter(|it| file_of(it).is_some()) {
        let (RecordKey { id, assistant, .. }, cover) = (candidate.spec.key.clone(), basis.cover());
        let locked = basis.lock.entries.get(&(id.clone(), assistant));
        let locked = locked.or(basis.lock.of_id(&id).next().map(|(_, locked)| locked));
        let mut given = Bindings::from_iter(chosen.get(&id).map(|it| (VIA.into(), it.clone())));
        // An answer that a line could say, and does not, was taken out of it.
        let unsaid = locked.iter().flat_map(|it| it.bindings.clone()).filter(|(name, binding)| {
            name == VIA || is_implied(name, binding) || agreed(&cover, &id, name).is_none()
        });
        given.extend(unsaid.chain(basis.manifest.answers(cover.lines_of(&id))));
        given.extend(flags.to_bindings());
        map(session, candidate, &given)?;
        chosen.extend(candidate.spec.bindings.get(VIA).map(|via| (id, via.clone())));
    }
    Ok(())
}

/// As `settle`, with the answers at hand. Any other candidate stays as it is.
pub fn map(session: &Session<'_>, candidate: &mut Candidate, given: &Bindings) -> Result<()> {
    let Some(file) = file_of(candidate) else { return Ok(()) };
    let Candidate { found, spec, package, .. } = candidate;
    let way = choose(session, &spec.key.id, &file, given)?;
    let mapped = file.map(way, given)?;
    let remarks = remarks(&file, way, &mapped);
    let package = Arc::make_mut(package);
    let read = std::mem::take(&mut package.read);
    *package = found.catalog.mapped_package(found.entry(), mapped, &session.sources)?;
    package.read.extend(read);
    package.left_out.extend(remarks);
    spec.inputs = package.inputs.iter().map(|it| it.name.clone()).chain([VIA.into()]).collect();
    spec.bindings.retain(|name, _| spec.inputs.contains(name));
    spec.bindings.insert(VIA.to_owned(), Binding::Values(vec![way.label.clone()]));
    Ok(())
}

fn file_of(candidate: &Candidate) -> Option<Arc<ServerJson>> {
    match &candidate.found.entry().body {
        EntryBody::Mcp(McpSource::Published(file)) => Some(Arc::clone(file)),
        _ => None,
    }
}

/// The way that `given` names, else the user's answer, else the best that can run here.
pub fn choose<'f>(
    session: &Session<'_>,
    id: &QualifiedId,
    file: &'f ServerJson,
    given: &Bindings,
) -> Result<&'f Way> {
    let named = |binding: Option<&Binding>| match binding {
        Some(Binding::Values(values)) => values.last().map(|label| file.way(label)),
        _ => None,
    };
    if let Some(way) = named(given.get(VIA)) {
        return Ok(way?);
    }
    file.ensure_usable()?;
    let lacks = |way: &Way| way.program().filter(|it| session.machine.program(it).is_none());
    let best = file.ways.iter().find(|way| lacks(way).is_none()).unwrap_or(&file.ways[0]);
    if file.ways.len() == 1 || !session.may_ask() {
        return Ok(best);
    }
    let about = |way: &Way| match lacks(way) {
        Some(program) => Some(format!("{} needs `{program}`, which is not on PATH", way.full_name)),
        None => (way.label != way.full_name).then(|| way.full_name.clone()),
    };
    let setting = Setting {
        choices: file.ways.iter().map(|way| way.label.clone()).collect(),
        default: Some(vec![Template(vec![Piece::Text(best.label.clone())])]),
        ..Setting::default()
    };
    let question = Input {
        prompt: "How the server runs".to_owned(),
        help: Some(text::join(file.ways.iter().filter_map(about), "\n")),
        required: true,
        ..Input::new(VIA, InputKind::Setting(setting))
    };
    let answer = session.dialog.ask(&session.machine, &session.site, id, &question)?;
    Ok(named(answer.as_ref()).transpose()?.unwrap_or(best))
}

/// What the file offers beyond what is installed.
pub fn remarks(file: &ServerJson, way: &Way, mapped: &RegistryServer) -> Vec<String> {
    let mut remarks = file.refused.clone();
    let others = file.ways.iter().map(|other| &other.label).filter(|label| **label != way.label);
    if file.ways.len() > 1 {
        remarks.push(format!("other ways to run it, for --via: {}", text::join(others, ", ")));
    }
    let (secrets, settings): (Vec<_>, Vec<_>) =
        mapped.optional.iter().partition(|input| matches!(input.kind, InputKind::Secret { .. }));
    for (inputs, what) in
        [(secrets, "secrets, for --secret-env"), (settings, "settings, for --set")]
    {
        if !inputs.is_empty() {
            let names = text::join(inputs.iter().map(|input| &input.name), ", ");
            remarks.push(format!("optional {what}: {names}"));
        }
    }
    remarks
}
