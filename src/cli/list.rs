//! `ls` and `history`.

use anyhow::Result;
use clap::Args;
use indexmap::IndexSet;

use super::Outcome;
use super::flags::Reading;
use super::output::{self, Tone};
use crate::engine::session::{Options, Session};
use crate::model::names::{QualifiedId, Scope};
use crate::model::text;
use crate::ops;
use crate::ops::list::{Filter, Row};
use crate::source::Revision;

/// Longer ids push their own row out of line, and not every row.
const WIDEST_ID: usize = 44;
const BELOW_ID: &str = "            ";
const SHOWN_ENTRIES: usize = 3;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger ls review
  rigger ls --installed --json")]
pub struct ListArgs {
    /// Only entries with this in their id or description
    text: Option<String>,
    /// Only what is installed; reads no catalog
    #[arg(long)]
    installed: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  rigger history")]
pub struct HistoryArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn list(args: &ListArgs) -> Result<Outcome> {
    let terminal = args.reading.terminal();
    let session = Session::new(args.reading.place.options(), &terminal)?;
    let listing =
        ops::list::list(&session, &Filter { text: args.text.clone(), installed: args.installed })?;
    for source in &listing.unreachable {
        output::warning(format!("[unreachable] {}: {}", source.catalog, source.error));
    }
    if terminal.json {
        return output::json(&listing).map(|()| Outcome::Done);
    }
    let width = id_column(listing.entries.iter().map(|row| &row.id));
    listing.entries.iter().for_each(|row| print_row(row, width));
    if listing.entries.is_empty() && listing.unreachable.is_empty() {
        output::line(match (&args.text, args.installed || !session.config.catalogs().is_empty()) {
            (_, false) => "Nothing to list: no catalog configured. `rigger init` sets one up.",
            (None, _) if args.installed => "Nothing is installed.",
            _ => "No entry matches.",
        });
    }
    Ok(Outcome::Done)
}

pub fn id_column<'a>(ids: impl Iterator<Item = &'a QualifiedId>) -> usize {
    ids.map(|id| id.to_string().len()).filter(|width| *width <= WIDEST_ID).max().unwrap_or_default()
}

fn print_row(row: &Row, width: usize) {
    let (tone, tag) = if row.installed.is_empty() {
        (Tone::Quiet, "[available]")
    } else {
        (Tone::Good, "[installed]")
    };
    let revisions = row
        .installed
        .iter()
        .map(|installed| &installed.revision)
        .chain(row.available.iter().filter(|_| row.installed.is_empty()));
    let versions: IndexSet<_> = revisions
        .filter(|revision| **revision != Revision::default())
        .map(ToString::to_string)
        .collect();
    let place = |installed: &ops::list::Installation| {
        format!(
            "{}{}",
            installed.assistant,
            if installed.scope == Scope::Project { " (project)" } else { "" }
        )
    };
    let places =
        Some(text::join(row.installed.iter().map(place), ", ")).filter(|places| !places.is_empty());
    let facts = text::join(versions.into_iter().chain(places), " · ");
    let update = row
        .available
        .as_ref()
        .filter(|_| row.has_update())
        .map(|available| format!("  [update available] {available}"))
        .unwrap_or_default();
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
        let line = format!("{BELOW_ID}{}", text::join(description.split_whitespace(), " "));
        output::parts(&[(
            Tone::Quiet,
            &console::truncate_str(
                &text::printable(&line),
                output::columns().unwrap_or(usize::MAX),
                "…",
            ),
        )]);
    }
}

pub fn history(args: &HistoryArgs) -> Result<Outcome> {
    let terminal = super::terminal::Terminal::new(args.json, super::plan_view::Detail::Full);
    let session = Session::new(Options::default(), &terminal)?;
    let history = ops::undo::history(&session)?;
    if args.json {
        return output::json(&serde_json::json!({ "transactions": history }))
            .map(|()| Outcome::Done);
    }
    if history.is_empty() {
        output::line("Nothing has been changed yet.");
    }
    for past in &history {
        let summary = &past.summary;
        let place = summary.site.project().map_or_else(
            || "user".to_owned(),
            |root| session.machine.show(root, &crate::model::names::Site::User),
        );
        let standing = match (summary.undoes, past.undone) {
            (Some(serial), _) => format!("  (reverses {serial})"),
            (_, true) => "  (undone)".to_owned(),
            _ => String::new(),
        };
        output::parts(&[
            (Tone::Heading, &format!("{:>3}  {:<8}", summary.serial, summary.command)),
            (Tone::Quiet, &format!("{}  {place}{standing}", summary.at)),
        ]);
        summary
            .entries
            .iter()
            .take(SHOWN_ENTRIES)
            .for_each(|entry| output::line(format!("     {entry}")));
        if summary.entries.len() > SHOWN_ENTRIES {
            output::line(format!("     and {} more", summary.entries.len() - SHOWN_ENTRIES));
        }
    }
    Ok(Outcome::Done)
}
