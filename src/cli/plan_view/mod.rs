//! A plan as people and scripts see it.

mod overview;

use std::hash::Hash;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::output::{self, Tone};
use crate::engine::checks::tools::ToolCheck;
use crate::engine::transaction::{Kept, Proposal};
use crate::model::effect::{Note, NoteKind, PartName, ShownNote};
use crate::model::names::{AssistantId, QualifiedId, Scope, Site};
use crate::model::text;
use crate::plan::change::Change;
use crate::plan::diff::{self, FileDiff};
use crate::plan::{Action, Plan, PlanItem};
use crate::resolve::select::Skipped;
use crate::source::Revision;
use crate::sys::machine::Machine;
use crate::sys::platform;

/// How much of an entry's diff is shown unless `--diff` asks for all of it.
const DIFF_LINES: usize = 40;
/// More of an entry's files in one folder are counted.
const LISTED_SIBLINGS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Summary,
    /// As `Verbose` if that is short, else an overview.
    Full,
    /// What will run, where it lands, and the start of what an update changes.
    Verbose,
    Diff,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanView {
    pub command: &'static str,
    pub scope: Scope,
    /// The home or the project's root.
    pub root: String,
    pub entries: Vec<EntryView>,
    /// Changes that belong to no entry, such as the lock's.
    pub other_changes: Vec<ChangeView>,
    pub skipped: Vec<Skipped>,
    pub kept: Vec<Kept>,
    pub tool_checks: Vec<ToolCheck>,
    pub remarks: Vec<String>,
}

#[derive(Serialize)]
pub struct EntryView {
    pub id: QualifiedId,
    pub assistant: AssistantId,
    pub action: Action,
    /// Where the entry comes from, or came from if it goes.
    pub source: Option<String>,
    pub from: Option<Revision>,
    pub to: Option<Revision>,
    pub changes: Vec<ChangeView>,
    pub notes: Vec<ShownNote>,
}

#[derive(Serialize)]
pub struct ChangeView {
    pub operation: Operation,
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<FileDiff>,
    /// The keys that a person added, and that the change takes out.
    #[serde(skip)]
    pub lost_keys: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Add,
    Update,
    /// The change replaces or removes something of the user's.
    Overwrite,
    Remove,
}

impl ChangeView {
    fn of(machine: &Machine, site: &Site, change: &Change, with_diff: bool) -> Self {
        let operation = match (change.overwrites, change.is_removal(), &change.before) {
            (true, ..) => Operation::Overwrite,
            (_, true, _) => Operation::Remove,
            (.., Some(_)) => Operation::Update,
            (.., None) => Operation::Add,
        };
        let diff = if with_diff { diff::of(change) } else { Vec::new() };
        Self {
            operation,
            file: machine.show(change.address.file(), site),
            part: change.address.part(),
            diff,
            lost_keys: change.lost_keys(),
        }
    }
}

pub fn entries(machine: &Machine, plan: &Plan, detail: Detail) -> Vec<EntryView> {
    let entry = |item: &PlanItem| {
        let view = |change: &Change| {
            let is_replacement =
                change.before.is_some() && (change.overwrites || !change.is_removal());
            let with_diff = detail == Detail::Diff || (detail != Detail::Summary && is_replacement);
            ChangeView::of(machine, &item.key.site, change, with_diff)
        };
        let changes = item.changes.iter().filter_map(|index| plan.work.changes.get(*index));
        EntryView {
            id: item.key.id.clone(),
            assistant: item.key.assistant,
            action: item.action(),
            source: (item.after.as_ref().or(item.before.as_ref()))
                .map(|record| record.source.location.clone())
                .filter(|location| !location.is_empty()),
            from: item.before.as_ref().map(|record| record.source.revision.clone()),
            to: item.after.as_ref().map(|record| record.source.revision.clone()),
            changes: changes.map(view).collect(),
            notes: item.notes.iter().map(Note::shown).collect(),
        }
    };
    plan.items.iter().map(entry).collect()
}

impl PlanView {
    pub fn of(machine: &Machine, proposal: &Proposal, detail: Detail) -> Self {
        let (plan, site) = (&proposal.plan, &proposal.label.site);
        let owned: foldhash::HashSet<_> =
            plan.items.iter().flat_map(|item| &item.changes).collect();
        let others =
            plan.work.changes.iter().enumerate().filter(|(index, _)| !owned.contains(index));
        let ignored = machine
            .ignored
            .iter()
            .filter(|name| !platform::PRESET_FOLDER_VARIABLES.contains(name))
            .map(|name| format!("{name} is ignored: it points outside RIGGER_HOME"));
        Self {
            command: proposal.label.command,
            scope: site.scope(),
            root: site.project().unwrap_or(&machine.home).display().to_string(),
            entries: entries(machine, plan, detail),
            other_changes: others
                .map(|(_, change)| ChangeView::of(machine, site, change, detail == Detail::Diff))
                .collect(),
            skipped: [&proposal.skipped[..], &proposal.left_out].concat(),
            kept: proposal.kept.clone(),
            tool_checks: proposal.tools.clone(),
            remarks: ignored.chain(proposal.remarks.iter().cloned()).collect(),
        }
    }

    /// The first entry of each id, among those for which `keep` holds.
    pub fn by_id(&self, keep: impl Fn(&EntryView) -> bool) -> IndexMap<&QualifiedId, &EntryView> {
        let groups = grouped(self.entries.iter().filter(|entry| keep(entry)), |entry| &entry.id);
        groups.into_iter().map(|(id, entries)| (id, entries[0])).collect()
    }

    pub fn print(&self, detail: Detail) {
        let changed = self.entries.iter().filter(|entry| entry.action != Action::Unchanged);
        let groups = grouped(changed, |entry| (&entry.id, entry.action)).into_iter();
        let groups: Vec<_> =
            groups.map(|((id, action), entries)| PlanGroup { id, action, entries }).collect();
        let is_long = matches!(detail, Detail::Summary | Detail::Full)
            && overview::is_long(&groups, &self.skipped);
        output::heading("--- Plan ---");
        if groups.is_empty() && self.other_changes.is_empty() {
            output::line(if self.kept.iter().any(|kept| kept.is_failure) {
                "Nothing can be applied."
            } else if self.command == "remove" {
                "Nothing to remove."
            } else {
                "Nothing to apply — already up to date."
            });
        } else {
            let title = if self.command == "remove" { "Removal plan" } else { "Plan" };
            output::line(format!(
                "{title} · {} · scope: {} ({})",
                text::count(groups.len().max(1), "change"),
                self.scope,
                self.root
            ));
            output::line("");
        }
        if is_long && detail == Detail::Full && !groups.is_empty() {
            overview::print(&groups);
        } else {
            groups.iter().for_each(|group| group.print(detail));
        }
        for change in &self.other_changes {
            output::quiet(format!("  {} {}", change.operation.verb(), change.file));
            print_diff(&change.diff, usize::MAX);
        }
        for tool in self.tool_checks.iter().filter(|tool| !tool.has_consent) {
            output::parts(&[
                (Tone::Caution, &format!("! {}", tool.id)),
                (Tone::Quiet, "  needs your consent"),
            ]);
            output::line(format!("    looks for it by running: {}", tool.command));
        }
        overview::print_skipped(&self.skipped, is_long);
        self.remarks.iter().for_each(|remark| output::prose(Tone::Caution, "[note] ", remark));
        output::line("");
    }
}

/// In the order in which each key first comes up.
pub fn grouped<T, K: Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

impl Operation {
    fn verb(self) -> &'static str {
        match self {
            Self::Add => "writes",
            Self::Update => "updates",
            Self::Overwrite => "overwrites",
            Self::Remove => "removes",
        }
    }
}

impl EntryView {
    pub fn versions(&self) -> String {
        versions(self.from.as_ref(), self.to.as_ref())
    }
}

/// `v1.0.0`, or `v1.0.0 → v1.1.0`; nothing for a folder, which has no versions.
pub fn versions(from: Option<&Revision>, to: Option<&Revision>) -> String {
    let revisions =
        [from, to].into_iter().flatten().filter(|revision| **revision != Revision::default());
    let mut shown: IndexSet<_> = revisions.clone().map(ToString::to_string).collect();
    // A moved tag or a branch keeps its name.
    if shown.len() == 1
        && from.zip(to).is_some_and(|(from, to)| from.commit != to.commit && from.version.is_some())
    {
        shown = revisions
            .map(|revision| {
                format!("{revision} ({})", Revision { version: None, ..revision.clone() })
            })
            .collect();
    }
    text::join(shown, " → ")
}

/// One entry, for all the assistants for which the same happens to it.
struct PlanGroup<'a> {
    id: &'a QualifiedId,
    action: Action,
    entries: Vec<&'a EntryView>,
}

impl PlanGroup<'_> {
    fn assistants(&self) -> impl Iterator<Item = AssistantId> {
        self.entries.iter().map(|entry| entry.assistant)
    }

    fn notes(&self) -> impl Iterator<Item = &ShownNote> {
        self.entries.iter().flat_map(|entry| &entry.notes)
    }

    /// Its versions and its sources.
    fn origin(&self) -> Vec<String> {
        let versions = self.entries.first().map(|it| it.versions()).filter(|it| !it.is_empty());
        let sources: IndexSet<_> = self.entries.iter().filter_map(|it| it.source.clone()).collect();
        versions.into_iter().chain(sources).collect()
    }

    /// Each note of this kind once, after all the parts that it is about.
    fn lines(&self, kind: NoteKind) -> Vec<String> {
        let notes = self.notes().filter(|note| note.kind == kind);
        let line = |notes: Vec<&ShownNote>| {
            notes[0].about(&parts(&notes.iter().filter_map(|note| note.part.clone()).collect()))
        };
        grouped(notes, |note| &note.text).into_values().map(line).collect()
    }

    fn print(&self, detail: Detail) {
        let assistants = text::join(self.assistants(), ", ");
        let facts = text::join([assistants].into_iter().chain(self.origin()), " · ");
        let head = format!("{} {}", self.action.sign(), self.id);
        output::beside(&[(tone(self.action), &head)], &[(Tone::Quiet, &facts)], "    ");
        if detail != Detail::Summary {
            self.lines(NoteKind::Effect).iter().for_each(|it| output::line(format!("    {it}")));
            let budget = if detail == Detail::Diff { usize::MAX } else { DIFF_LINES };
            let mut changes: Vec<_> = self.entries.iter().flat_map(|it| &it.changes).collect();
            let counted =
                if detail == Detail::Full { count_siblings(&mut changes) } else { vec![] };
            print_changes(changes.into_iter(), budget);
            counted.iter().for_each(|line| output::quiet(format!("    {line}")));
            self.lines(NoteKind::Remark)
                .iter()
                .for_each(|it| output::prose(Tone::Plain, "    ", it));
        }
        for caution in self.lines(NoteKind::Caution) {
            output::prose(Tone::Caution, "    [warning] ", caution);
        }
    }
}

fn tone(action: Action) -> Tone {
    match action {
        Action::Add => Tone::Good,
        Action::Update => Tone::Caution,
        Action::Remove | Action::Purge => Tone::Bad,
        Action::Adopt | Action::Unchanged => Tone::Quiet,
    }
}

/// `agents a, b; skill c`.
fn parts(parts: &IndexSet<PartName>) -> String {
    let lists = grouped(parts.iter(), |part| &part.noun).into_iter().map(|(noun, parts)| {
        let plural = if parts.len() > 1 { "s" } else { "" };
        format!("{noun}{plural} {}", text::join(parts.iter().map(|part| &part.name), ", "))
    });
    text::join(lists, "; ")
}

/// Takes out the plain changes that are many in one folder, and returns a line for each such folder.
fn count_siblings(changes: &mut Vec<&ChangeView>) -> Vec<String> {
    fn folder(change: &ChangeView) -> Option<(Operation, &Path)> {
        let is_plain = change.part.is_none() && change.diff.is_empty();
        let folder = Path::new(&change.file).parent().filter(|folder| *folder != "")?;
        (is_plain && change.operation != Operation::Overwrite).then_some((change.operation, folder))
    }
    let mut folders: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for (key, change) in changes.iter().filter_map(|change| Some((folder(change)?, *change))) {
        folders.entry(key).or_default().insert(&change.file);
    }
    folders.retain(|_, files| files.len() > LISTED_SIBLINGS);
    changes.retain(|change| folder(change).is_none_or(|key| !folders.contains_key(&key)));
    let lines = folders.iter().map(|((operation, folder), files)| {
        format!("{} {} in {}", operation.verb(), files.len(), folder.display())
    });
    lines.collect()
}

/// One line for each file, with at most `budget` lines of diffs beneath them.
fn print_changes<'a>(changes: impl Iterator<Item = &'a ChangeView>, mut budget: usize) {
    let mut by_file: IndexMap<_, IndexMap<_, &ChangeView>> = IndexMap::new();
    for change in changes {
        by_file.entry((change.operation, &change.file)).or_default().insert(&change.part, change);
    }
    for ((operation, file), changes) in by_file {
        let parts: Vec<_> = changes.keys().filter_map(|part| part.as_deref()).collect();
        // What is added stands above as the entry's effects; what goes is named only here.
        let what = match (&parts[..], operation) {
            ([], _) | (_, Operation::Add) => file.clone(),
            _ => format!("{} in {file}", text::join(parts, ", ")),
        };
        let tone = if operation == Operation::Overwrite { Tone::Caution } else { Tone::Quiet };
        output::parts(&[(tone, &format!("    {} {what}", operation.verb()))]);
        for change in changes.values() {
            budget -= print_diff(&change.diff, budget);
        }
    }
}

/// Prints at most `budget` lines, and returns how many that was.
pub fn print_diff(diffs: &[FileDiff], budget: usize) -> usize {
    let lines = diffs.iter().flat_map(|diff| {
        [&diff.name].into_iter().filter(|name| !name.is_empty()).chain(&diff.lines)
    });
    let total = lines.clone().count();
    for line in lines.take(budget) {
        let tone = match line.chars().next() {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            _ => Tone::Quiet,
        };
        output::parts(&[(Tone::Quiet, "      │ "), (tone, line)]);
    }
    if total > budget {
        output::quiet(format!(
            "      │ … {}; --diff shows them",
            text::count(total - budget, "more line")
        ));
    }
    total.min(budget)
}
