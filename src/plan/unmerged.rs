//! Resolves git's conflicts in a shared file, as far as they are about rigger's own parts.
//!
//! Those parts are taken out of each side, and what is left is the user's, which must merge by
//! itself. The plan then adds what is wanted, each part in the place that an install gives it.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;

use super::change::{Change, Manner, decide};
use super::observe::Observer;
use super::work::{Exact, Lowering};
use crate::assistants::quirks;
use crate::formats::document::{self, Scaffold};
use crate::formats::merge::{self, Sides};
use crate::resource::disk::Disk;
use crate::resource::{Address, Document, Fingerprint};
use crate::sys::machine::Machine;

/// What rigger is known to write at one address.
#[derive(Default)]
struct KnownVersions<'a> {
    /// On either side of the merge.
    versions: Vec<&'a Fingerprint>,
    /// After it.
    wanted: Option<&'a Fingerprint>,
}

pub struct Unmerged<'a> {
    machine: &'a Machine,
    file: &'a Path,
    /// `None` for a Markdown file with blocks.
    document: Option<&'a Document>,
    known: IndexMap<Address, KnownVersions<'a>>,
}

/// One of rigger's parts as one side has it.
struct SidePart {
    removal: Change,
    /// Whether nobody has changed it or added to it.
    is_pristine: bool,
}

impl<'a> Unmerged<'a> {
    pub fn new(machine: &'a Machine, file: &'a Path, document: Option<&'a Document>) -> Self {
        Self { machine, file, document, known: IndexMap::new() }
    }

    pub fn know(&mut self, address: Address, version: &'a Fingerprint, is_wanted: bool) {
        let known = self.known.entry(address).or_default();
        known.versions.push(version);
        known.wanted = known.wanted.or(is_wanted.then_some(version));
    }

    /// A readable text for the file until it is resolved.
    pub fn stand_in<'s>(&self, readings: &'s [Sides]) -> &'s str {
        let mut texts = readings.iter().map(|sides| sides.ours.as_str());
        texts.find(|text| self.parses(&self.disk_with(text))).unwrap_or_default()
    }

    /// The text to plan from, which is empty for no file. `None` if a person must decide.
    pub fn resolve(&self, sides: &Sides) -> Option<String> {
        let [mut base, ours, theirs] =
            [&sides.base, &sides.ours, &sides.theirs].map(|text| self.disk_with(text));
        if !self.parses(&base) {
            base = self.disk_with("");
        }
        (self.parses(&ours) && self.parses(&theirs)).then_some(())?;
        let observers = [&base, &ours, &theirs].map(Observer::new);
        let (mut removals, mut scaffold) = (<[Vec<Change>; 3]>::default(), Scaffold::default());
        let seed = self.document.map(|it| quirks::of(it).seed()).unwrap_or_default();
        for (address, known) in &self.known {
            let [base, ours, theirs] = observers.each_ref().map(|it| part(it, address, known));
            if value(&ours) == value(&theirs) {
                continue;
            }
            // What a side merely inherited gives way to the other side's change.
            let may_go = |own: &Option<SidePart>, other: &Option<SidePart>| {
                let yields =
                    value(own) == value(&base) && other.as_ref().is_none_or(|it| it.is_pristine);
                own.as_ref().is_some_and(|own| own.is_pristine || yields)
            };
            let (ours_goes, theirs_goes) = (may_go(&ours, &theirs), may_go(&theirs, &ours));
            let parts =
                [(base, ours_goes || theirs_goes), (ours, ours_goes), (theirs, theirs_goes)];
            for (removals, (part, goes)) in removals.iter_mut().zip(parts) {
                removals.extend(part.filter(|_| goes).map(|part| part.removal));
            }
            scaffold.claim(&address.path_in_file(), &seed);
        }
        let bare = |side: usize| self.without(&observers[side], removals[side].iter(), &scaffold);
        let bare = [bare(0).unwrap_or_default(), bare(1)?, bare(2)?];
        let merged = merge::three_way(&bare[0], &bare[1], &bare[2])?;
        // A side that has all of the user's text is the better start: it keeps the file's style.
        let Some(side) = (1..3).find(|side| bare[*side] == merged) else {
            return self.parses(&self.disk_with(&merged)).then_some(merged);
        };
        let unwanted = removals[side].iter().filter(|removal| {
            let wanted = self.known[&removal.address].wanted;
            !removal.before.as_ref().zip(wanted).is_some_and(|(found, wanted)| found.is(wanted))
        });
        if self.known.values().any(|known| known.wanted.is_some()) {
            scaffold.keep_file();
        }
        self.without(&observers[side], unwanted, &scaffold)
    }

    fn disk_with(&self, text: &str) -> Disk<'_> {
        Disk::new(self.machine).assuming(self.file, text)
    }

    fn parses(&self, disk: &Disk<'_>) -> bool {
        match self.document {
            Some(document) => disk.value(document).is_ok(),
            None => disk.blocks(self.file).is_ok(),
        }
    }

    /// The text that `observer` sees, less `removals`. `None` if a comment would go with them.
    fn without<'c>(
        &self,
        observer: &Observer<'_>,
        removals: impl Iterator<Item = &'c Change>,
        scaffold: &Scaffold,
    ) -> Option<String> {
        let text = observer.disk.text(self.file).ok()?;
        let (ranks, scaffolds, exact) = (&Default::default(), &BTreeMap::new(), &Exact::default());
        let (removals, scaffold) = (Vec::from_iter(removals), &mut scaffold.clone());
        let rest = Lowering { observer, ranks, scaffolds, exact }
            .splice(self.file, self.document, text.as_deref(), &removals, scaffold)
            .ok()?
            .unwrap_or_default();
        let comments = |text| self.document.map(|it| document::count_comments(it.format, text));
        (comments(&rest) == comments(text.as_deref().unwrap_or_default())).then_some(rest)
    }
}

fn part(observer: &Observer<'_>, address: &Address, known: &KnownVersions<'_>) -> Option<SidePart> {
    let removal =
        decide(observer, address, &known.versions, None, Manner::default()).ok()?.forced()?;
    Some(SidePart { is_pristine: !removal.overwrites && !removal.has_added_keys(), removal })
}

fn value(part: &Option<SidePart>) -> Option<&serde_json::Value> {
    part.as_ref()?.removal.before.as_ref()?.value.as_ref()
}
