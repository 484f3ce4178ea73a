//! A long plan in few lines. Files are counted, and what many entries share is said once. What runs,
//! widens access or replaces something of the user's is never shortened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::{DIFF_LINES, Operation, PlanGroup, grouped, parts, print_changes};
use crate::assistants;
use crate::cli::output::{self, Tone};
use crate::model::effect::{NoteKind, PartName, ShownNote};
use crate::model::names::{AssistantId, QualifiedId};
use crate::model::text;
use crate::plan::Action;
use crate::resolve::select::Skipped;

/// A plan is long beyond this many lines, or beyond the second number with its diffs.
const LINES: usize = 60;
const LINES_WITH_DIFFS: usize = 240;
/// More skips are grouped by their reasons, whatever the assistant.
const SKIPS: usize = 3;
/// Files are counted by folders of at most this many names, such as `~/.config/opencode/skills`.
const FOLDER_DEPTH: usize = 4;

pub fn is_long(groups: &[PlanGroup<'_>], skipped: &[Skipped]) -> bool {
    let (mut lines, mut diffs) = (grouped(skipped.iter(), |it| (&it.id, &it.reason)).len(), 0);
    for group in groups {
        let changes = || group.entries.iter().flat_map(|entry| &entry.changes);
        let notes = group.notes().filter(|note| note.kind != NoteKind::NextStep);
        lines += 1 + grouped(changes(), |it| &it.file).len() + grouped(notes, |it| &it.text).len();
        diffs += DIFF_LINES.min(changes().flat_map(|it| &it.diff).map(|it| it.lines.len()).sum());
    }
    lines > LINES || lines + diffs > LINES_WITH_DIFFS
}

pub fn print(groups: &[PlanGroup<'_>]) {
    for (origin, groups) in grouped(groups.iter(), |group| group.origin()) {
        let mut all: IndexSet<_> = groups.iter().flat_map(|group| group.assistants()).collect();
        all.sort();
        let assistants = format!("For {}", text::join(&all, ", "));
        output::quiet(text::join([assistants].into_iter().chain(origin), " · "));
        print_entries(&groups, &all);
        output::line("");
    }
    print_files(groups);
    let hidden = print_notes(groups);
    let notes = if hidden > 0 {
        format!(" and {}", text::count(hidden, "more note"))
    } else {
        String::new()
    };
    output::quiet(format!("--verbose lists each file{notes}; --diff also shows the content."));
}

fn print_entries(groups: &[&PlanGroup<'_>], all: &IndexSet<AssistantId>) {
    let mut plain: IndexMap<_, Vec<_>> = IndexMap::new();
    for group in groups {
        let is_shown = |note: &&ShownNote| note.kind == NoteKind::Effect && !note.is_implied;
        let line = |note: &ShownNote| note.about(&parts(&note.part.iter().cloned().collect()));
        let effects: IndexSet<_> = group.notes().filter(is_shown).map(line).collect();
        let changes = group.entries.iter().flat_map(|entry| &entry.changes);
        let overwrites: Vec<_> =
            changes.filter(|it| it.operation == Operation::Overwrite).collect();
        let exceptions = exceptions(group, all);
        // A script gets a line for each entry; a person gets the names side by side.
        if effects.is_empty() && overwrites.is_empty() && output::columns().is_some() {
            plain.entry((group.action, &group.id.catalog, exceptions)).or_default().push(group.id);
            continue;
        }
        print_head(group.action, &group.id.to_string(), &exceptions);
        effects.iter().for_each(|effect| output::line(format!("    {effect}")));
        print_changes(overwrites.into_iter(), DIFF_LINES);
    }
    for ((action, catalog, exceptions), ids) in plain {
        if let [id] = ids[..] {
            print_head(action, &id.to_string(), &exceptions);
        } else {
            let title = format!("{} of {catalog}", text::count(ids.len(), "entry"));
            print_head(action, &title, &exceptions);
            output::prose(Tone::Plain, "    ", parts(&ids.into_iter().map(as_part).collect()));
        }
    }
}

fn print_head(action: Action, title: &str, exceptions: &str) {
    let head = format!("{} {title}", action.sign());
    output::parts(&[(super::tone(action), &head), (Tone::Quiet, exceptions)]);
}

/// How the entry's assistants differ from `all`, in the fewest words.
fn exceptions(group: &PlanGroup<'_>, all: &IndexSet<AssistantId>) -> String {
    let own: IndexSet<_> = group.assistants().collect();
    match all.len() - own.len() {
        0 => String::new(),
        lacking if lacking < own.len() => format!("  not for {}", text::join(all - &own, ", ")),
        _ => format!("  only for {}", text::join(own, ", ")),
    }
}

fn print_files(groups: &[PlanGroup<'_>]) {
    let entries = groups.iter().flat_map(|group| &group.entries);
    let changes = entries.flat_map(|entry| &entry.changes);
    let changes = changes.filter(|it| it.operation != Operation::Overwrite);
    // A change to a key or a block leaves the rest of its file.
    let (edits, whole): (Vec<_>, Vec<_>) = changes.partition(|it| it.part.is_some());
    let whole: BTreeSet<_> =
        whole.iter().map(|it| (it.operation.verb(), Path::new(&it.file))).collect();
    let top =
        |file: &Path| PathBuf::from_iter(file.parent().into_iter().flatten().take(FOLDER_DEPTH));
    for ((verb, _), files) in grouped(whole.into_iter(), |(verb, file)| (*verb, top(file))) {
        let holds_all = |folder: &&Path| files.iter().all(|(_, file)| file.starts_with(folder));
        let what = match files[0].1.ancestors().find(holds_all).filter(|_| files.len() > 1) {
            Some(folder) if folder != "" => format!("{} in {}", files.len(), folder.display()),
            _ => text::join(files.iter().map(|(_, file)| file.display()), ", "),
        };
        output::quiet(format!("  {verb} {what}"));
    }
    for file in BTreeSet::from_iter(edits.iter().map(|it| &it.file)) {
        output::quiet(format!("  edits {file}"));
    }
}

/// Prints the warnings and what is left out, and returns how many other notes there are.
fn print_notes(groups: &[PlanGroup<'_>]) -> usize {
    let mut subjects: IndexMap<_, (IndexSet<_>, IndexSet<_>)> = IndexMap::new();
    let mut hidden = IndexSet::new();
    for group in groups {
        for note in group.notes() {
            let subject = note.part.clone().unwrap_or_else(|| as_part(group.id));
            if note.kind == NoteKind::Caution || note.is_loss {
                // Notes that differ only in their subject's name are one.
                let gist = note.text.replace(&format!(" {} ", subject.name), " <name> ");
                let (texts, subjects) = subjects.entry((note.is_loss, gist)).or_default();
                texts.insert(&note.text);
                subjects.insert(subject);
            } else if note.kind == NoteKind::Remark {
                hidden.insert((group.id, &note.text));
            }
        }
    }
    // Each assistant has its own note about the same parts, which are then named once.
    let notes = subjects.iter().map(|((is_loss, gist), (texts, subjects))| {
        (*is_loss, if texts.len() == 1 { texts[0] } else { gist }, parts(subjects))
    });
    let mut blocks = grouped(notes, |(is_loss, _, subjects)| (*is_loss, subjects.clone()));
    blocks.sort_by_key(|(is_loss, _), _| !is_loss);
    for ((is_loss, subjects), notes) in blocks {
        let (tone, tag) =
            if is_loss { (Tone::Quiet, "[note] ") } else { (Tone::Caution, "[warning] ") };
        notes.iter().for_each(|(_, text, _)| output::prose(tone, tag, text));
        output::prose(Tone::Plain, "    in ", subjects);
    }
    hidden.len()
}

fn as_part(id: &QualifiedId) -> PartName {
    let noun = id.entry.split_once(':').map_or("entry", |(nature, _)| nature);
    let noun = if noun == "mcp" { "server" } else { noun };
    PartName { noun: noun.to_owned(), name: id.name().to_owned() }
}

/// One line for each entry and reason. In a long plan, entries with like reasons share one.
pub fn print_skipped(skipped: &[Skipped], is_long: bool) {
    let is_general = is_long || skipped.len() > SKIPS;
    let gist = |skip: &Skipped| if is_general { gist(skip) } else { skip.reason.clone() };
    let by_entry = grouped(skipped.iter(), |skip| (&skip.id, gist(skip))).into_iter();
    let paragraphs = grouped(by_entry, |((id, gist), skips)| {
        let assistants = text::join(skips.iter().map(|skip| skip.assistant), ", ");
        (&id.catalog, (!is_long).then_some(*id), assistants, gist.clone())
    });
    for ((catalog, _, assistants, gist), entries) in paragraphs {
        let skips = || entries.iter().flat_map(|(_, skips)| skips);
        let first = entries[0].1[0];
        let reason =
            if skips().all(|it| it.reason == first.reason) { &first.reason } else { &gist };
        let subject = match entries.len() {
            1 => first.id.to_string(),
            count => format!("{count} entries of {catalog}"),
        };
        output::prose(Tone::Quiet, "[skipped] ", format!("{subject} for {assistants}: {reason}"));
        if entries.len() > 1 {
            output::prose(Tone::Plain, "    ", parts(&skips().map(|it| as_part(&it.id)).collect()));
        }
    }
}

/// The reason without what differs from one assistant or source to the next.
fn gist(Skipped { assistant, reason, .. }: &Skipped) -> String {
    let title = format!(" {} ", assistants::get(*assistant).title());
    let reason = format!(" {reason}").replace(&title, " the assistant ");
    let reason = reason[1..].replace(&format!(" ({assistant})"), "");
    let general = |word: &str| match word.rsplit_once('/') {
        _ if word.contains("://") => "<source>".to_owned(),
        Some((_, file)) if word.starts_with(['~', '.']) => {
            format!("…/{}", file.split('.').next().unwrap_or(file))
        }
        _ if text::is_hex(word, 7) => "<commit>".to_owned(),
        _ => word.to_owned(),
    };
    text::join(reason.split(' ').map(general), " ")
}
