//! `ls` and `history`.

use std::hash::Hash;

use anyhow::Result;
use clap::Args;
use indexmap::IndexSet;

use super::flags::ReadFlags;
use super::output::{self, Tone};
use super::plan_view::{self, Detail, grouped};
use super::{Outcome, inventory, terminal};
use crate::engine::session::Options;
use crate::engine::updates::Unreachable;
use crate::model::names::{AssistantId, Scope, Site};
use crate::model::text;
use crate::ops;
use crate::ops::list::{EntryRow, Filter};
use crate::source::Locator;

/// Longer ids push their own row out of line, and not every row.
const WIDEST_ID: usize = 44;
const NAMED_ASSISTANTS: usize = 7;
const BELOW_ID: &str = "            ";
const SHOWN_ENTRIES: usize = 3;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger ls review
  rigger ls owner/repo
  rigger ls --installed --json
  rigger ls --all")]
pub struct ListArgs {
    /// A source to look into, or only entries with this in their id or description
    #[arg(value_name = "SOURCE|TEXT")]
    pub subject: Option<String>,
    /// Only the source's entries with this in their id or description
    text: Option<String>,
    /// Only what is installed; reads no catalog
    #[arg(long)]
    installed: bool,
    /// All that the assistants load here, whoever put it there
    #[arg(long, conflicts_with_all = ["installed", "text"])]
    all: bool,
    /// As --all, in every known project too
    #[arg(long, conflicts_with_all = ["installed", "text", "project"])]
    pub everywhere: bool,
    /// As --all, with what each item adds to every prompt
    #[arg(long, conflicts_with_all = ["installed", "text"])]
    pub tokens: bool,
    #[command(flatten)]
    pub reading: ReadFlags,
}

pub fn list(args: &ListArgs) -> Result<Outcome> {
    let session = args.reading.session()?;
    if args.all || args.everywhere || args.tokens {
        return inventory::list(&session, args);
    }
    let ListArgs { subject, text, installed, .. } = args;
    let filter = Filter { subject: subject.clone(), text: text.clone(), installed: *installed };
    let listing = ops::list::list(&session, &filter)?;
    warn_of_unreachable(&listing.unreachable);
    if args.reading.json {
        return output::json(&listing).map(|()| Outcome::Done);
    }
    let width = id_column(listing.entries.iter().map(|row| &row.id));
    listing.entries.iter().for_each(|row| print_row(row, width));
    if listing.entries.is_empty() && listing.unreachable.is_empty() {
        output::line(match (subject, *installed || !session.config.catalogs().is_empty()) {
            (Some(source), _) if Locator::is_source(source) => "No entry matches.",
            (_, false) => "Nothing to list: no catalog configured. `rigger init` sets one up.",
            (None, _) if args.installed => {
                "Nothing is installed. `rigger ls --all` lists what was added by hand."
            }
            _ => "No entry matches.",
        });
    }
    Ok(Outcome::Done)
}

pub fn warn_of_unreachable(sources: &[Unreachable]) {
    for Unreachable { catalog, error } in sources {
        output::warning(format!("[unreachable] {catalog}: {error}"));
    }
}

pub fn id_column(ids: impl Iterator<Item = impl std::fmt::Display>) -> usize {
    ids.map(|id| id.to_string().len()).filter(|width| *width <= WIDEST_ID).max().unwrap_or_default()
}

/// Their names, or past a line's worth, their number.
pub fn assistants(ids: impl ExactSizeIterator<Item = AssistantId>) -> String {
    match ids.len() {
        count if count > NAMED_ASSISTANTS => text::count(count, "assistant"),
        _ => text::join(ids, ", "),
    }
}

/// Items of one key together if they are too many to name, and the others each alone, in order.
pub fn folded<'a, T, K: Hash + Eq>(items: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<Vec<&'a T>> {
    let alike = grouped(items.iter(), |item| key(item));
    let folds = grouped(items.iter().enumerate(), |(at, item)| {
        let key = key(item);
        ((alike[&key].len() <= NAMED_ASSISTANTS).then_some(*at), key)
    });
    folds.into_values().map(|fold| fold.into_iter().map(|(_, item)| item).collect()).collect()
}

fn print_row(row: &EntryRow, width: usize) {
    let revisions = row.installed.iter().map(|it| plan_view::versions(None, Some(&it.revision)));
    let mut versions = IndexSet::<_>::from_iter(revisions);
    let by_scope = grouped(row.installed.iter(), |it| it.scope).into_iter();
    let places = by_scope.map(|(scope, installed)| {
        let names = assistants(installed.iter().map(|it| it.assistant));
        if scope == Scope::User { names } else { format!("{names} ({scope})") }
    });
    versions.extend(row.installed.iter().flat_map(|it| &it.alias).map(|name| format!("as {name}")));
    if row.installed.iter().any(|installed| !installed.enabled) {
        versions.insert("disabled".to_owned());
    }
    let (tone, tag) = if row.installed.is_empty() {
        versions.insert(plan_view::versions(None, row.available.as_ref()));
        (Tone::Quiet, "[available]")
    } else {
        (Tone::Good, "[installed]")
    };
    versions.extend(row.only_by_name.then(|| "only by name".to_owned()));
    let facts = versions.into_iter().chain(places).filter(|it| !it.is_empty());
    let facts = text::join(facts, " · ");
    let update = match &row.available {
        Some(available) if row.has_update() => format!("  [update available] {available}"),
        _ => String::new(),
    };
    let id = format!(" {:width$}", row.id.to_string());
    if facts.is_empty() && update.is_empty() {
        output::tagged(tone, tag, id.trim());
    } else {
        output::beside(
            &[(tone, tag), (Tone::Plain, &id)],
            &[(Tone::Quiet, &facts), (Tone::Caution, &update)],
            BELOW_ID,
        );
    }
    if let Some(description) = &row.description {
        print_description(BELOW_ID, description);
    }
}

/// On one line, which a terminal cuts short.
pub fn print_description(indent: &str, description: &str) {
    let line = format!("{indent}{}", text::join(description.split_whitespace(), " "));
    let columns = output::columns().unwrap_or(usize::MAX);
    output::quiet(console::truncate_str(&text::printable(&line), columns, "…"));
}

pub fn history(json: bool) -> Result<()> {
    let session = terminal::session(Options::default(), json, Detail::Full)?;
    let history = ops::undo::history(&session)?;
    if json {
        return output::json(&serde_json::json!({ "transactions": history }));
    }
    if history.is_empty() {
        output::line("Nothing has been changed yet.");
    }
    for past in &history {
        let summary = &past.summary;
        let place = match &summary.site {
            Site::User => "user".to_owned(),
            Site::Project(root) => session.machine.show(root, &Site::User),
            Site::Local(root) => format!("{} (local)", session.machine.show(root, &Site::User)),
        };
        let standing = match (summary.undoes, past.undone) {
            (Some(serial), _) => format!("  (reverses {serial})"),
            (_, true) => "  (undone)".to_owned(),
            _ => String::new(),
        };
        output::parts(&[
            (Tone::Heading, &format!("{:>3}  {:<8}", summary.serial, summary.command)),
            (Tone::Quiet, &format!("{}  {place}{standing}", summary.at)),
        ]);
        for entry in summary.entries.iter().take(SHOWN_ENTRIES) {
            output::line(format!("     {entry}"));
        }
        if summary.entries.len() > SHOWN_ENTRIES {
            output::line(format!("     and {} more", summary.entries.len() - SHOWN_ENTRIES));
        }
    }
    Ok(())
}
