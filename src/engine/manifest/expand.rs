//! Expands a manifest's lines, and those that a command is about to add, into entries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::editor;
use crate::catalog::Catalog;
use crate::engine::catalogs::origin_of;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::engine::withdrawn;
use crate::model::error::Failure;
use crate::model::graph::reachable;
use crate::model::names::{Nature, QualifiedId, Site};
use crate::model::text::some_of;
use crate::resolve::select::{self, FoundEntry, Selected, Selection, Selector, Skipped};
use crate::source::Want;
use crate::store::coverage::Coverage;
use crate::store::lockfile::{EntryKey, Lock};
use crate::store::manifest::{Assistants, Manifest, ManifestLine, Pattern, Source};
use crate::sys::memo::Memo;

/// One line, with its source at hand.
pub struct Ask {
    pub pattern: Pattern,
    pub assistants: Assistants,
    pub roots: Vec<FoundEntry>,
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
pub fn roots(catalog: &Arc<Catalog>, pattern: &Pattern) -> Option<Vec<FoundEntry>> {
    if pattern.id().is_some() {
        return FoundEntry::new(catalog, &pattern.entry).map(|found| vec![found]);
    }
    Some(select::usual(FoundEntry::all(catalog).filter(|found| pattern.matches(&found.id()))))
}

pub fn unknown(manifest: &Manifest, catalog: &Arc<Catalog>, pattern: &Pattern) -> anyhow::Error {
    let ids: Vec<_> = FoundEntry::all(catalog).map(|found| found.id()).collect();
    let hint = select::unknown(&pattern.to_string(), &ids).hint.unwrap_or_default();
    let (location, revision) = (catalog.snapshot.locator.location(), &catalog.snapshot.revision);
    manifest
        .failure(pattern, &format!("{location} ({revision}) has no such entry"))
        .hint(hint)
        .into()
}

/// A plugin is installed whole, so an `except` that names one of its parts would be ignored.
pub fn check_except(line: &ManifestLine, roots: &[FoundEntry]) -> Result<(), Failure> {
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
    pub lock: &'a Lock,
    /// Whether an entry that is locked keeps its version.
    pub keeps_versions: bool,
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
        let excepted: HashMap<_, _> =
            asks.iter().map(|it| (&it.pattern, self.excepted(it))).collect();
        // The first to need an entry chooses its version, and that should not be a held line.
        let mut ordered = Vec::from_iter(asks);
        ordered.sort_by_key(|ask| {
            self.manifest.lines.get(&ask.pattern).is_some_and(ManifestLine::is_held)
        });
        let pairs = ordered.iter().flat_map(|ask| {
            let roots = ask.roots.iter().filter(|it| !excepted[&ask.pattern].contains(&it.id()));
            roots.flat_map(|found| {
                ask.assistants.iter().map(|assistant| (found.clone(), *assistant))
            })
        });
        let mut selection = triage.select(self.selector, self.site, pairs.collect())?;
        let (mut lines, mut asked) = (IndexMap::new(), Vec::new());
        for Ask { pattern, assistants, roots } in asks {
            let mut members = BTreeSet::new();
            for key in roots.iter().flat_map(|it| assistants.iter().map(|a| (it.id(), *a))) {
                let ids = selection.expansions.get(&key).into_iter().flatten();
                for id in ids.filter(|id| !excepted[pattern].contains(id)) {
                    members.insert(id.clone());
                    let own = self.manifest.own_line(id).and_then(|line| line.assistants.as_ref());
                    if pattern.is(id) || own.is_none_or(|own| own.contains(&key.1)) {
                        asked.push((id.clone(), key.1));
                    }
                }
            }
            lines.insert(pattern.clone(), Expansion { assistants: assistants.clone(), members });
        }
        self.follow_deciding_lines(&mut selection, &lines)?;
        let revoked = withdrawn::revoked_among(self.session, &selection);
        asked.retain(|key| !revoked.contains_key(key));
        keep_only(&mut selection, asked);
        selection.skipped.retain(|skip| !excepted.values().any(|ids| ids.contains(&skip.id)));
        for ((id, assistant), reason) in BTreeMap::from_iter(&revoked) {
            lines.values_mut().for_each(|line| _ = line.members.remove(id));
            selection.skipped.push(Skipped {
                id: id.clone(),
                assistant: *assistant,
                reason: reason.clone(),
            });
        }
        Ok(Expanded { selection, lines, revoked })
    }

    /// What the line's `except` names, with the members of a pack and what replaces a pack's member.
    fn excepted(&self, Ask { pattern, roots, .. }: &Ask) -> HashSet<QualifiedId> {
        let line = self.manifest.lines.get(pattern).filter(|line| !line.except.is_empty());
        let Some((line, FoundEntry { catalog, .. })) = line.zip(roots.first()) else {
            return HashSet::default();
        };
        let ids: Vec<_> = FoundEntry::all(catalog).map(|found| found.id()).collect();
        for typed in &line.except {
            let alone = ManifestLine { except: vec![typed.clone()], ..ManifestLine::default() };
            let advice = match select::suggestion(typed, &ids) {
                _ if ids.iter().any(|id| alone.excepts(id)) => continue,
                Some(near) => format!("did you mean {}?", near.entry),
                // Until a plugin is read or fetched, its parts are unknown.
                None if roots.iter().any(brings_plugin) => {
                    "if it is a part of a plugin, that is installed whole".to_owned()
                }
                None => continue,
            };
            let why = format!("except has \"{typed}\", which is no entry; {advice}");
            self.session.warn_once(vec![self.manifest.failure(pattern, &why).message]);
        }
        let known = self.lock.requests.get(pattern).map(|it| &it.members);
        let named = ids.iter().chain(known.into_iter().flatten()).filter(|id| line.excepts(id));
        reachable(named.cloned(), |id| {
            let found = FoundEntry::new(catalog, &id.entry).filter(|_| id.catalog == catalog.name);
            let members = found.iter().flat_map(|found| found.entry().members());
            let members = members.map(|it| QualifiedId::from_reference(it, &catalog.name));
            let successor = found.as_ref().zip(pattern.id()).map(|(it, _)| it.successor().id());
            let successor = successor.filter(|id| known.is_none_or(|known| !known.contains(id)));
            Vec::from_iter(members.chain(successor))
        })
    }

    /// An entry comes from where its deciding line says, whatever brought it. In a sync, one that
    /// another assistant has stays at that version.
    fn follow_deciding_lines(
        &self,
        selection: &mut Selection,
        lines: &IndexMap<Pattern, Expansion>,
    ) -> Result<()> {
        let Self { session, manifest, keeps_versions, .. } = *self;
        let held: HashSet<_> =
            manifest.lines.iter().filter(|it| it.1.is_held()).map(|it| &it.0.source).collect();
        if held.is_empty() && !keeps_versions {
            return Ok(());
        }
        let mut lock = self.lock.clone();
        editor::note_members(manifest, &mut lock, lines);
        let (cover, opened, mut moved) =
            (Coverage::new(manifest, &lock), Memo::default(), Vec::new());
        let declared = Memo::default();
        for ((id, assistant), Selected { found, .. }) in &selection.entries {
            let (from, line) = (&found.catalog, cover.deciding(id).map(|line| line.or_own(id)));
            let line = line.filter(|_| !self.typed.contains(&id.catalog));
            let Some((source, line)) = line.and_then(|it| Some((manifest.source_of(&it)?, it)))
            else {
                continue;
            };
            let origin = origin_of(from);
            let key = (&id.catalog, source.clone(), origin.clone());
            let (mut wanted, portable) = declared.try_get(key, || {
                let wanted = session.declared(manifest, &id.catalog, &source, Some(&origin))?;
                let portable = super::portable(&session.machine, manifest, &wanted.locator);
                anyhow::Ok((wanted, portable))
            })?;
            let mut locked = lock.of_id(id).map(|(_, locked)| &locked.source);
            let kept = locked.find(|it| {
                keeps_versions && !self.site.is_local() && Source::from(*it) == portable
            });
            let is_elsewhere =
                held.contains(&id.catalog) && wanted.locator != from.snapshot.locator;
            match kept.map(|origin| &origin.revision) {
                Some(revision) if is_elsewhere || *revision != from.snapshot.revision => {
                    wanted.want = Want::Exact(revision.clone());
                }
                None if is_elsewhere => wanted = wanted.at(&session.machine, self.site),
                _ => continue,
            }
            let catalog = &opened.try_get(wanted.clone(), || session.open_one(wanted))?;
            let found = FoundEntry::new(catalog, &id.entry);
            moved.push((found.ok_or_else(|| unknown(manifest, catalog, &line))?, *assistant));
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

fn brings_plugin(root: &FoundEntry) -> bool {
    let members = root.entry().members().iter().filter_map(|id| root.catalog.entries.get(id));
    members.chain([root.entry()]).any(|entry| entry.nature() == Nature::Plugin)
}

/// Leaves the `asked` entries, and what they require.
fn keep_only(selection: &mut Selection, asked: Vec<EntryKey>) {
    let kept = reachable(asked, |key @ &(_, assistant)| {
        let requires = selection.entries.get(key).into_iter().flat_map(|it| &it.requires);
        requires.map(move |id| (id.clone(), assistant))
    });
    selection.entries.retain(|key, _| kept.contains(key));
}

pub fn is_installable(found: &FoundEntry) -> bool {
    !matches!(found.entry().nature(), Nature::Lib | Nature::Tool)
}
