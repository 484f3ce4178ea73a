//! Expands a manifest's lines, and those that a command is about to add, into entries.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use crate::catalog::Catalog;
use crate::engine::catalogs::origin_of;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::engine::withdrawn;
use crate::model::error::Failure;
use crate::model::names::{Nature, QualifiedId, Site};
use crate::model::text::some_of;
use crate::resolve::select::{self, Found, Selection, Selector, Skipped};
use crate::store::lockfile::EntryKey;
use crate::store::manifest::{Assistants, Line, Manifest, Pattern};
use crate::sys::memo::Memo;

/// One line, with its source at hand.
pub struct Ask {
    pub pattern: Pattern,
    pub assistants: Assistants,
    pub roots: Vec<Found>,
}

/// What a line stands for, as far as these assistants go.
#[derive(Debug, Clone)]
pub struct Expansion {
    pub assistants: Assistants,
    pub members: BTreeSet<QualifiedId>,
}

impl Expansion {
    /// Whether it is the outcome for all of a line's assistants that this rigger knows.
    pub fn is_for_all(&self, asked: &Assistants) -> bool {
        asked.difference(&self.assistants).all(|assistant| !assistant.is_known())
    }
}

#[derive(Default)]
pub struct Expanded {
    pub selection: Selection,
    pub lines: IndexMap<Pattern, Expansion>,
    /// Entries that their catalogs revoke, and those that need them, each with the reason.
    pub revoked: HashMap<EntryKey, String>,
}

/// What `pattern` names in `catalog`: for a wildcard, what installing the whole source gives.
pub fn roots(catalog: &Arc<Catalog>, pattern: &Pattern) -> Option<Vec<Found>> {
    if pattern.id().is_some() {
        return Found::new(catalog, &pattern.entry).map(|found| vec![found]);
    }
    Some(select::usual(Found::all(catalog).filter(|found| pattern.matches(&found.id()))))
}

pub fn unknown(manifest: &Manifest, catalog: &Arc<Catalog>, pattern: &Pattern) -> anyhow::Error {
    let ids: Vec<_> = Found::all(catalog).map(|found| found.id()).collect();
    let hint = select::unknown(&pattern.to_string(), &ids).hint.unwrap_or_default();
    let (location, revision) = (catalog.snapshot.locator.location(), &catalog.snapshot.revision);
    manifest
        .failure(pattern, &format!("{location} ({revision}) has no such entry"))
        .hint(hint)
        .into()
}

/// A plugin is installed whole, so an `except` that names one of its parts would be ignored.
pub fn check_except(line: &Line, roots: &[Found]) -> Result<(), Failure> {
    for root in roots.iter().filter(|it| !line.except.is_empty() && !line.excepts(&it.id())) {
        let (plugin, source) = (root.id(), &root.catalog.name);
        let is_excepted =
            |ids: &[String; 2]| ids.iter().any(|id| line.excepts(&QualifiedId::new(source, id)));
        let (named, others): (Vec<_>, Vec<_>) =
            root.catalog.parts_of(root.entry()).into_iter().partition(is_excepted);
        let Some([_, part]) = named.first() else { continue };
        let others = others.iter().map(|[_, id]| id);
        let others = Vec::from_iter(others.filter(|id| root.catalog.entries.contains_key(*id)));
        let rest = match others[..] {
            [] => String::new(),
            _ => format!(", then install the parts that you want by name: {}", some_of(&others)),
        };
        let why = format!("{part} cannot be left out of {plugin}: a plugin is installed whole");
        return Err(Failure::request(why).hint(format!("leave out {} instead{rest}", plugin.entry)));
    }
    Ok(())
}

pub struct Expander<'a> {
    pub session: &'a Session<'a>,
    pub site: &'a Site,
    pub manifest: &'a Manifest,
    pub selector: &'a Selector<'a>,
    /// Sources whose version the command line chose, whatever the manifest says.
    pub typed: &'a BTreeSet<String>,
}

impl Expander<'_> {
    pub fn expand(&self, asks: &[Ask], triage: &mut Triage) -> Result<Expanded> {
        for Ask { pattern, roots, .. } in asks {
            let Some(line) = self.manifest.lines.get(pattern) else { continue };
            check_except(line, roots).map_err(|Failure { message, hint, .. }| {
                self.manifest.failure(pattern, &message).hint(hint.unwrap_or_default())
            })?;
        }
        // The first to need an entry chooses its version, and that should not be a held line.
        let mut ordered = Vec::from_iter(asks);
        ordered.sort_by_key(|ask| self.manifest.lines.get(&ask.pattern).is_some_and(is_held));
        let pairs = ordered.iter().flat_map(|ask| {
            let roots = ask.roots.iter().filter(|found| !self.excepts(&ask.pattern, &found.id()));
            roots.flat_map(|found| {
                ask.assistants.iter().map(|assistant| (found.clone(), *assistant))
            })
        });
        let mut selection = triage.select(self.selector, self.site, pairs.collect())?;
        self.follow_own_lines(&mut selection)?;
        let revoked = withdrawn::revoked_among(self.session, &selection);
        let (mut lines, mut asked) = (IndexMap::new(), Vec::new());
        for Ask { pattern, assistants, roots } in asks {
            let mut members = BTreeSet::new();
            for key in roots.iter().flat_map(|it| assistants.iter().map(|a| (it.id(), *a))) {
                for id in selection.expansions.get(&key).into_iter().flatten() {
                    let key = (id.clone(), key.1);
                    if self.excepts(pattern, id) || revoked.contains_key(&key) {
                        continue;
                    }
                    members.insert(id.clone());
                    let own = self.manifest.own_line(id).and_then(|line| line.assistants.as_ref());
                    if pattern.is(id) || own.is_none_or(|own| own.contains(&key.1)) {
                        asked.push(key);
                    }
                }
            }
            lines.insert(pattern.clone(), Expansion { assistants: assistants.clone(), members });
        }
        keep_only(&mut selection, asked);
        let is_excepted = |id| asks.iter().any(|ask| self.excepts(&ask.pattern, id));
        let skipped = selection.skipped.iter().filter(|skip| !is_excepted(&skip.id)).cloned();
        let mut skipped: Vec<_> = skipped.collect();
        let mut gone = Vec::from_iter(&revoked);
        gone.sort();
        for ((id, assistant), reason) in gone {
            skipped.push(Skipped { id: id.clone(), assistant: *assistant, reason: reason.clone() });
        }
        Ok(Expanded { selection: Selection { skipped, ..selection }, lines, revoked })
    }

    fn excepts(&self, pattern: &Pattern, id: &QualifiedId) -> bool {
        self.manifest.lines.get(pattern).is_some_and(|line| line.excepts(id))
    }

    /// An entry with a line of its own comes from where that line says, whatever brought it.
    fn follow_own_lines(&self, selection: &mut Selection) -> Result<()> {
        let Self { session, manifest, .. } = *self;
        let held: HashSet<_> =
            manifest.lines.iter().filter(|it| is_held(it.1)).map(|it| &it.0.source).collect();
        let (opened, mut moved) = (Memo::default(), Vec::new());
        for ((id, assistant), selected) in &selection.entries {
            let pattern = Pattern::from(id);
            let may_differ = held.contains(&id.catalog)
                && !self.typed.contains(&id.catalog)
                && manifest.lines.contains_key(&pattern);
            let Some(source) = manifest.source_of(&pattern).filter(|_| may_differ) else {
                continue;
            };
            let from = &selected.found.catalog;
            let open = || {
                let wanted =
                    session.declared(manifest, &id.catalog, &source, Some(&origin_of(from)))?;
                session.open_one(wanted.at(&session.machine, self.site))
            };
            if super::locator(&session.machine, manifest, &source)? == from.snapshot.locator {
                continue;
            }
            let catalog = &opened.try_get((&id.catalog, source.clone()), open)?;
            let found = Found::new(catalog, &id.entry);
            moved.push((found.ok_or_else(|| unknown(manifest, catalog, &pattern))?, *assistant));
        }
        let keys: HashSet<_> = moved.iter().map(|(found, it)| (found.id(), *it)).collect();
        selection.entries.retain(|key, _| !keys.contains(key));
        let Selection { entries, tools, skipped, .. } = self.selector.select(moved)?;
        for (key, selected) in entries {
            selection.entries.entry(key).or_insert(selected);
        }
        selection.tools.extend(tools);
        selection.skipped.extend(skipped);
        Ok(())
    }
}

fn is_held(line: &Line) -> bool {
    line.url.is_some() || line.pin.is_some()
}

/// Leaves the `asked` entries, and what they require.
fn keep_only(selection: &mut Selection, mut asked: Vec<EntryKey>) {
    let mut kept = HashSet::new();
    while let Some(key) = asked.pop() {
        let requires = selection.entries.get(&key).into_iter().flat_map(|it| &it.requires);
        if kept.insert(key.clone()) {
            asked.extend(requires.map(|id| (id.clone(), key.1)));
        }
    }
    selection.entries.retain(|key, _| kept.contains(key));
}

pub fn is_installable(found: &Found) -> bool {
    !matches!(found.entry().nature(), Nature::Lib | Nature::Tool)
}
