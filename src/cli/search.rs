//! `search`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::Args;

use super::change::{self, InstallArgs};
use super::flags::{ReadFlags, Writing};
use super::output::{self, Tone};
use super::prompt::list::ListItem;
use super::{Outcome, list, prompt};
use crate::engine::dialog::Declined;
use crate::model::text;
use crate::ops::search::{self, Hit};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger search postgres
  rigger search issue tracker --json")]
pub struct SearchArgs {
    /// Each must be in the name or the description
    #[arg(value_name = "WORD", required = true)]
    words: Vec<String>,
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(args: &SearchArgs) -> Result<Outcome> {
    let session = args.reading.session()?;
    let found = search::search(&session, &args.words, args.limit)?;
    list::warn_of_unreachable(&found.unreachable);
    let (hits, total) = (&found.results, found.total);
    let has_read_nothing = found.unreachable.len() > session.config.catalogs().len();
    if args.reading.json {
        output::json(&found)?;
    } else if total == 0 && !has_read_nothing {
        output::line("Nothing matches.");
    } else if hits.len() < total {
        output::aside(Tone::Quiet, "[more]", format!("--limit {total} shows all that match"));
    }
    if session.may_ask() && io::stdout().is_terminal() && !hits.is_empty() {
        let arguments = prompt::choose("Entries to install", hits.iter().map(item))?;
        anyhow::ensure!(!arguments.is_empty(), Declined);
        let writing = Writing { place: args.reading.place.clone(), ..Writing::default() };
        return change::install(&InstallArgs { arguments, writing, ..InstallArgs::default() });
    }
    for hit in hits.iter().filter(|_| !args.reading.json) {
        let facts =
            hit.version.iter().cloned().chain([text::join(&hit.via, ", "), badge(hit).into()]);
        let facts = text::join(facts.filter(|fact| !fact.is_empty()), " · ");
        let gap = if facts.is_empty() { "" } else { "  " };
        output::parts(&[(Tone::Heading, &hit.id), (Tone::Plain, gap), (Tone::Quiet, &facts)]);
        hit.description.iter().for_each(|description| list::print_description("  ", description));
    }
    Ok(Outcome::of(false, has_read_nothing))
}

fn badge(hit: &Hit) -> &'static str {
    match hit {
        Hit { installed: true, .. } => "installed",
        Hit { deprecated: true, .. } => "deprecated",
        Hit { catalog: None, via, .. } if via.is_empty() => "not installable",
        _ => "",
    }
}

fn item(hit: &Hit) -> (String, ListItem) {
    let item = ListItem::new(hit.id.clone(), hit.description.as_deref().unwrap_or_default());
    (hit.id.clone(), ListItem { badge: badge(hit), follows_group: badge(hit).is_empty(), ..item })
}
