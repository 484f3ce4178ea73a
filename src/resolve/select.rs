//! Expands packs and `requires` into the entries that each assistant gets.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::catalog::Catalog;
use crate::catalog::entry::{Entry, EntryBody};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope};
use crate::model::text;

/// Deeper than any real chain of requirements, and shallow enough for the stack.
const LONGEST_CHAIN: usize = 500;

/// An entry of a catalog that is at hand.
#[derive(Clone)]
pub struct FoundEntry {
    pub catalog: Arc<Catalog>,
    index: usize,
    /// The entry under the id that the first release gave it, where that one was asked for.
    former: Option<Arc<Entry>>,
}

impl FoundEntry {
    pub fn new(catalog: &Arc<Catalog>, entry_id: &str) -> Option<Self> {
        if let Some(index) = catalog.entries.get_index_of(entry_id) {
            return Some(Self { catalog: Arc::clone(catalog), index, former: None });
        }
        let found = Self::all(catalog).find(|found| found.entry().was_called(entry_id))?;
        let former = Entry { id: entry_id.to_owned(), ..found.entry().clone() };
        Some(Self { former: Some(Arc::new(former)), ..found })
    }

    pub fn all(catalog: &Arc<Catalog>) -> impl Iterator<Item = Self> {
        let found = |index| Self { catalog: Arc::clone(catalog), index, former: None };
        (0..catalog.entries.len()).map(found)
    }

    /// What `meta.required` names.
    pub fn required(catalog: &Arc<Catalog>) -> impl Iterator<Item = Self> {
        let ids =
            catalog.meta.required.iter().map(|id| QualifiedId::from_reference(id, &catalog.name));
        ids.filter(|id| id.catalog == catalog.name).filter_map(|id| Self::new(catalog, &id.entry))
    }

    /// The entry that `replacedBy` leads to in the end; without that, this one.
    pub fn successor(&self) -> Self {
        let next = self.entry().replaced_by.as_ref().and_then(|id| Self::new(&self.catalog, id));
        next.map_or_else(|| self.clone(), |next| next.successor())
    }

    pub fn entry(&self) -> &Entry {
        self.former.as_deref().unwrap_or(&self.catalog.entries[self.index])
    }

    pub fn id(&self) -> QualifiedId {
        self.catalog.qualify(self.entry())
    }
}

/// Those of `all` that installing a whole source gives.
pub fn usual(all: impl Iterator<Item = FoundEntry>) -> Vec<FoundEntry> {
    let is_current = |it: &FoundEntry| {
        it.entry().nature() != Nature::Lib
            && it.entry().replaced_by.is_none()
            && !it.catalog.withheld.contains_key(&it.entry().id)
    };
    let mut entries: Vec<_> = all.filter(is_current).collect();
    let is_usual = |found: &FoundEntry| !found.catalog.on_request.contains(&found.entry().id);
    if entries.iter().any(is_usual) {
        entries.retain(is_usual);
    }
    entries
}

/// The one id among `known` that `typed` names; `None` if it names none.
pub fn unambiguous<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a QualifiedId>,
) -> Result<Option<&'a QualifiedId>> {
    let mut matches: BTreeSet<_> = known.into_iter().filter(|id| id.answers_to(typed)).collect();
    if matches.len() > 1 {
        return Err(ambiguous(typed, matches).into());
    }
    Ok(matches.pop_first())
}

pub fn ambiguous(typed: &str, matches: BTreeSet<&QualifiedId>) -> Failure {
    Failure::request(format!("unqualified id \"{typed}\" is ambiguous"))
        .hint(format!("name one of {}", text::join(matches, ", ")))
}

/// The id among `known` that `typed` may be a misspelling of.
pub fn suggestion<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a QualifiedId> + Clone,
) -> Option<&'a QualifiedId> {
    let name = crate::model::names::entry_name(typed.rsplit('/').next().unwrap_or(typed));
    let near = text::closest(name, known.clone().into_iter().map(QualifiedId::name))?;
    known
        .into_iter()
        .filter(|id| id.name() == near)
        .min_by_key(|id| strsim::osa_distance(typed, &id.to_string()))
}

pub fn unknown<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a QualifiedId> + Clone,
) -> Failure {
    let hint = suggestion(typed, known).map(|id| format!("did you mean {id}?"));
    let hint = hint.unwrap_or_else(|| "`rigger ls` lists what the catalogs hold".to_owned());
    Failure::request(format!("unknown id \"{typed}\"")).hint(hint)
}

/// Looks typed ids up among `known`.
pub fn find_among(
    typed_ids: &[String],
    known: impl Iterator<Item = FoundEntry>,
) -> Result<Vec<FoundEntry>> {
    let all: IndexMap<_, _> = known.map(|found| (found.id(), found)).collect();
    let find_one = |typed: &String| {
        if let Some(exact) = QualifiedId::try_from(typed.clone()).ok().and_then(|id| all.get(&id)) {
            return Ok(exact.clone());
        }
        // A bare name means what the source offers, before a part of it with the same name.
        let usual = all.iter().filter(|(id, found)| !found.catalog.on_request.contains(&id.entry));
        if let Some(id) = unambiguous(typed, usual.map(|(id, _)| id))? {
            return Ok(all[id].clone());
        }
        match unambiguous(typed, all.keys())? {
            Some(id) => Ok(all[id].clone()),
            None => Err(unknown(typed, all.keys()).into()),
        }
    };
    typed_ids.iter().map(find_one).collect()
}

#[derive(Clone)]
pub struct Selected {
    pub found: FoundEntry,
    pub assistant: AssistantId,
    /// What it needs, packs expanded, its packs' needs included.
    pub requires: BTreeSet<QualifiedId>,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Skipped {
    pub id: QualifiedId,
    pub assistant: AssistantId,
    pub reason: String,
}

#[derive(Default)]
pub struct Selection {
    pub entries: IndexMap<(QualifiedId, AssistantId), Selected>,
    pub tools: IndexMap<QualifiedId, FoundEntry>,
    pub skipped: Vec<Skipped>,
    /// What each root or requirement stands for: itself, or a pack's members.
    pub expansions: HashMap<(QualifiedId, AssistantId), Vec<QualifiedId>>,
}

pub struct Selector<'a> {
    pub scope: Scope,
    /// Where requirements on other catalogs are looked for.
    pub catalogs: &'a [Arc<Catalog>],
    pub is_installed: &'a dyn Fn(&QualifiedId, AssistantId) -> bool,
}

impl Selector<'_> {
    pub fn select(
        &self,
        roots: impl IntoIterator<Item = (FoundEntry, AssistantId)>,
    ) -> Result<Selection> {
        let mut walk =
            RequirementWalk { selector: self, trail: Vec::new(), selection: Selection::default() };
        for (root, assistant) in roots {
            walk.visit(&root, assistant)?;
        }
        Ok(walk.selection)
    }
}

struct RequirementWalk<'a> {
    selector: &'a Selector<'a>,
    /// The way down from the root.
    trail: Vec<QualifiedId>,
    selection: Selection,
}

impl RequirementWalk<'_> {
    /// Selects `found` with all that it needs, and returns what it stands for.
    fn visit(&mut self, found: &FoundEntry, assistant: AssistantId) -> Result<Vec<QualifiedId>> {
        let (id, entry) = (found.id(), found.entry());
        let key = (id.clone(), assistant);
        if let Some(known) = self.selection.expansions.get(&key) {
            return Ok(known.clone());
        }
        check_trail(&self.trail, &id)?;
        if let Some(reason) = self.misfit(entry, assistant) {
            // A tool or lib for another assistant is nothing that the user asked for.
            if entry.nature() != Nature::Tool {
                self.selection.skipped.push(Skipped { id, assistant, reason });
            }
            self.selection.expansions.insert(key, Vec::new());
            return Ok(Vec::new());
        }
        self.trail.push(id.clone());
        let requires = self.follow(found, &entry.requires, true, assistant)?;
        let members = self.follow(found, entry.members(), false, assistant)?;
        self.trail.pop();
        let stands_for = match entry.body {
            EntryBody::Pack { .. } => {
                for member in members.iter().filter(|member| !requires.contains(member)) {
                    if let Some(selected) =
                        self.selection.entries.get_mut(&(member.clone(), assistant))
                    {
                        selected.requires.extend(requires.iter().cloned());
                    }
                }
                members.into_iter().collect()
            }
            EntryBody::Tool(_) => {
                self.selection.tools.insert(id.clone(), found.clone());
                vec![id]
            }
            _ => {
                self.selection
                    .entries
                    .insert(key.clone(), Selected { found: found.clone(), assistant, requires });
                vec![id]
            }
        };
        self.selection.expansions.insert(key, stands_for.clone());
        Ok(stands_for)
    }

    fn misfit(&self, entry: &Entry, assistant: AssistantId) -> Option<String> {
        if !assistant.is_known() {
            Some("this rigger does not know that assistant".to_owned())
        } else if !entry.serves(assistant) {
            Some(format!("the entry targets {}", text::join(entry.named_targets(), ", ")))
        } else if !entry.allows(self.selector.scope) && entry.nature() != Nature::Tool {
            Some(format!("the entry is for {} scope only", text::join(&entry.scopes, ", ")))
        } else {
            None
        }
    }

    fn follow(
        &mut self,
        from: &FoundEntry,
        references: &[String],
        is_need: bool,
        assistant: AssistantId,
    ) -> Result<BTreeSet<QualifiedId>> {
        let mut reached = BTreeSet::new();
        for reference in references {
            let id = QualifiedId::from_reference(reference, &from.catalog.name);
            let is_foreign = id.catalog != from.catalog.name;
            if is_foreign && (self.selector.is_installed)(&id, assistant) {
                reached.insert(id);
                continue;
            }
            let catalog = [&from.catalog]
                .into_iter()
                .chain(self.selector.catalogs)
                .find(|catalog| catalog.name == id.catalog);
            let Some(found) = catalog.and_then(|catalog| FoundEntry::new(catalog, &id.entry))
            else {
                return Err(unmet(from, &id, is_foreign).into());
            };
            let found = if is_need { found } else { found.successor() };
            let entry = found.entry();
            if is_need
                && entry.serves(assistant)
                && let Some(reason) = self.misfit(entry, assistant)
            {
                let failure =
                    Failure::request(format!("{} requires {id}, but {reason}", from.id()));
                return Err(failure.hint("install both at the scope that they share").into());
            }
            reached.extend(self.visit(&found, assistant)?);
        }
        Ok(reached)
    }
}

fn check_trail(trail: &[QualifiedId], id: &QualifiedId) -> Result<(), Failure> {
    if let Some(start) = trail.iter().position(|earlier| earlier == id) {
        return Err(Failure::request(format!(
            "dependency cycle: {} → {id}",
            text::join(&trail[start..], " → ")
        )));
    }
    if trail.len() >= LONGEST_CHAIN {
        return Err(Failure::request(format!(
            "{id} is more than {LONGEST_CHAIN} requirements deep"
        )));
    }
    Ok(())
}

fn unmet(from: &FoundEntry, id: &QualifiedId, is_foreign: bool) -> Failure {
    if is_foreign {
        Failure::request(format!("{} requires {id}, which is not installed", from.id()))
            .hint(format!("install {id} first, or name it in the same command"))
    } else {
        Failure::request(format!(
            "{} refers to \"{}\", which its catalog does not have",
            from.id(),
            id.entry
        ))
        .hint("the catalog's author can find such faults with `rigger validate`")
    }
}
