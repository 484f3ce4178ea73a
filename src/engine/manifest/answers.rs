//! Gives entries what their lines say: secrets, settings, their name, and whether they are on.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::engine::candidates::Candidate;
use crate::mcp::input::{Binding, Input, InputKind};
use crate::model::error::Failure;
use crate::model::graph::reachable;
use crate::model::names::{self, Nature, QualifiedId};
use crate::resolve::answers::{self, Answers};
use crate::store::coverage::Coverage;
use crate::store::lockfile::portable_binding;
use crate::store::manifest::Pattern;
use crate::store::state::State;
use crate::sys::machine::Machine;

/// A secret in the variable of its own name, which no line needs to say.
pub fn is_implied(name: &str, binding: &Binding) -> bool {
    matches!(binding, Binding::Variable(variable) if variable == name)
}

/// The answer that all of an entry's assistants have, if they agree.
pub fn agreed<'a>(cover: &Coverage<'a>, id: &'a QualifiedId, name: &str) -> Option<&'a Binding> {
    let mut all = cover.lock.of_id(id).filter_map(|(_, locked)| locked.bindings.get(name));
    all.next().filter(|first| all.all(|other| other == *first))
}

/// The entries that are on, or `None` for all. One that no line names is on if something that is on
/// requires it.
fn in_use(cover: &Coverage<'_>, candidates: &[Candidate]) -> Option<HashSet<QualifiedId>> {
    cover.manifest.lines.values().find(|line| line.enabled == Some(false))?;
    let mut requires: HashMap<_, BTreeSet<&QualifiedId>> = HashMap::default();
    let locked = cover.lock.entries.iter().map(|((id, _), locked)| (id, &locked.requires));
    for (id, needs) in
        locked.chain(candidates.iter().map(|it| (&it.spec.key.id, &it.spec.requires)))
    {
        requires.entry(id).or_default().extend(needs);
    }
    let required: HashSet<_> = requires.values().flatten().collect();
    let is_root = |id: &&QualifiedId| !required.contains(id) || !cover.lines_of(id).is_empty();
    let is_on = |id: &&QualifiedId| cover.manifest.is_enabled(cover.lines_of(id));
    let roots = requires.keys().copied().filter(is_root).filter(is_on);
    Some(reachable(roots.cloned(), |id| {
        requires.get(id).into_iter().flatten().copied().filter(is_on).cloned()
    }))
}

/// Sets what the lines say. An answer that means the same as this person's own leaves that.
pub fn apply(
    machine: &Machine,
    cover: &Coverage<'_>,
    state: &State,
    candidates: &mut [Candidate],
) -> Result<()> {
    let manifest = cover.manifest;
    let at_manifest = Machine::bare(machine.home.clone(), manifest.dir().to_owned());
    let on = in_use(cover, candidates);
    for Candidate { spec, package, .. } in candidates {
        let (lines, site) = (cover.lines_of(&spec.key.id), &spec.key.site);
        let alias = manifest.own_line(&spec.key.id).and_then(|line| line.alias.clone());
        spec.alias = alias.filter(|name| name != spec.key.id.name());
        if matches!(spec.nature, Nature::Mcp | Nature::Plugin) {
            spec.limit = manifest.limit(lines.iter().copied());
        }
        spec.disabled = on.as_ref().is_some_and(|on| !on.contains(&spec.key.id));
        let Some(line) = lines.last().filter(|_| !package.inputs.is_empty()) else { continue };
        let declared = Answers::from(manifest.answers(lines.iter().copied()));
        let own =
            state.records.get(&spec.key).filter(|it| it.source.location == spec.source.location);
        let refuse = |error: anyhow::Error| {
            let Failure { message, .. } = Failure::describe(&error);
            let hint = "a secret's variable goes under `secrets`, and a value under `settings`";
            manifest.failure(line, message.trim_start_matches("--set ")).hint(hint)
        };
        for input in &package.inputs {
            let Some(answer) = declared.for_input(input, &at_manifest, site).map_err(refuse)?
            else {
                continue;
            };
            let shared = portable_binding(&answer, machine, site);
            let is_same = |known: &&Binding| portable_binding(known, machine, site) == shared;
            let known = spec.bindings.get(&input.name).into_iter();
            let known =
                known.chain(own.and_then(|own| own.bindings.get(&input.name))).find(is_same);
            if known.is_none() {
                answers::check_landing(package, input, &answer).map_err(|it| refuse(it.into()))?;
            }
            let answer = known.cloned().unwrap_or(answer);
            spec.bindings.insert(input.name.clone(), answer);
        }
    }
    Ok(())
}

/// For a sync, which asks nothing and is the same in every environment: what the lines leave
/// unsaid takes its default.
pub fn default_the_rest(
    machine: &Machine,
    cover: &Coverage<'_>,
    candidates: &mut [Candidate],
) -> Result<()> {
    let manifest = cover.manifest;
    let mut inputs: HashMap<QualifiedId, BTreeSet<String>> = HashMap::default();
    for Candidate { spec, package, .. } in candidates {
        let (id, lines) = (&spec.key.id, cover.lines_of(&spec.key.id));
        inputs.entry(id.clone()).or_default().extend(spec.inputs.iter().cloned());
        let declared = manifest.answers(lines.iter().copied());
        for input @ Input { name, .. } in package.inputs.iter() {
            if declared.contains_key(name) {
                continue;
            }
            let locked = cover.lock.of_id(id).find_map(|(_, it)| it.bindings.get(name));
            let is_kept = spec.bindings.get(name).is_some_and(|it| is_implied(name, it))
                // No line can say that assistants have different answers.
                || (spec.bindings.contains_key(name) && agreed(cover, id, name).is_none());
            if is_kept {
                continue;
            }
            spec.bindings.remove(name);
            match input.kind {
                InputKind::Secret { .. } if input.required || locked.is_some() => {
                    spec.bindings.insert(name.clone(), Binding::Variable(name.clone()));
                }
                InputKind::Setting(_) if answers::unattended(input, machine).is_err() => {
                    let own = Pattern::from(id);
                    let why = format!("{id} needs the setting \"{name}\" ({})", input.prompt);
                    let hint = format!("add settings = {{ {name} = \"…\" }} to that line");
                    return Err(manifest
                        .failure(lines.last().unwrap_or(&&own), &why)
                        .hint(hint)
                        .into());
                }
                _ => {}
            }
        }
    }
    for (pattern, line) in &manifest.lines {
        let members = cover.members(pattern);
        let mut read = members.iter().filter_map(|id| inputs.get(id)).peekable();
        let Some(_) = read.peek() else { continue };
        let known: Vec<_> = read.flatten().map(String::as_str).collect();
        // A pack's line may answer for a member that is away, so there only a misspelling counts.
        let is_own = members.iter().all(|id| pattern.is(id));
        let is_mistake = |name: &str| {
            !known.contains(&name)
                && (is_own || crate::model::text::closest(name, known.iter().copied()).is_some())
        };
        if let Some((name, _)) = line.answers().find(|(name, _)| is_mistake(name)) {
            let why = match known[..] {
                [] => format!("the entry has no secret or setting, so \"{name}\" reaches nothing"),
                _ => names::unknown_word("secret or setting", &name, &known),
            };
            return Err(manifest.failure(pattern, &why).into());
        }
    }
    Ok(())
}
