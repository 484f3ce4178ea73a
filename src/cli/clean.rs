//! `clean`.

use anyhow::Result;
use clap::Args;
use indicatif::HumanBytes;

use super::output::{self, Tone};
use super::plan_view::Detail;
use super::terminal;
use crate::engine::session::Options;
use crate::engine::transaction::Ending;
use crate::model::text;
use crate::ops::clean::{self, Cleaning, StoredItem, StoredKind};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger clean    # the cache only
  rigger clean --cache --history --dry-run")]
pub struct CleanArgs {
    /// Fetched catalogs and downloads (the default)
    #[arg(long)]
    cache: bool,
    /// What `undo` needs; backups of your own work stay
    #[arg(long)]
    history: bool,
    /// The history together with the backups of your own work
    #[arg(long)]
    backups: bool,
    /// Delete without asking
    #[arg(long, short = 'y')]
    yes: bool,
    /// Show the plan and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &CleanArgs) -> Result<()> {
    let history = args.history || args.backups;
    let chosen = [
        (StoredKind::Cache, args.cache || !history),
        (StoredKind::History, history),
        (StoredKind::Backup, args.backups),
    ];
    let kinds: Vec<_> = chosen.into_iter().filter_map(|(kind, is)| is.then_some(kind)).collect();
    let options = Options { yes: args.yes, dry_run: args.dry_run, ..Options::default() };
    let show = |cleaning: &Cleaning| {
        if !args.json {
            print_plan(cleaning);
        }
    };
    let session = terminal::session(options, args.json, Detail::Full)?;
    let (Cleaning { deleted, kept }, outcome) = clean::clean(&session, &kinds, show)?;
    match outcome {
        _ if args.json => output::json(
            &serde_json::json!({ "outcome": outcome, "deleted": deleted, "kept": kept }),
        )?,
        Ending::Applied => output::ok(format!("Deleted {}.", size(&deleted))),
        Ending::NothingToDo => output::ok("Nothing to delete."),
        Ending::DryRun => output::line("Dry run: nothing was deleted."),
        Ending::Declined => output::aborted(),
    }
    Ok(())
}

fn size<'a>(all: impl IntoIterator<Item = &'a StoredItem>) -> HumanBytes {
    HumanBytes(all.into_iter().map(|stored| stored.bytes).sum())
}

fn print_plan(Cleaning { deleted, kept }: &Cleaning) {
    for stored in deleted {
        let (tone, meaning) = match stored.kind {
            StoredKind::Cache => (Tone::Plain, "fetched again when needed"),
            StoredKind::History => {
                (Tone::Plain, "`undo` no longer reaches this change, or any before it")
            }
            StoredKind::Backup => (Tone::Caution, "may hold the only copy of your work"),
        };
        output::tagged(
            tone,
            "-",
            format!("{} ({}): {meaning}", stored.path.display(), size([stored])),
        );
    }
    for (kind, noun, flag) in
        [(StoredKind::History, "change", "--history"), (StoredKind::Backup, "backup", "--backups")]
    {
        let staying: Vec<_> = kept.iter().filter(|stored| stored.kind == kind).collect();
        if !staying.is_empty() {
            let count = text::count(staying.len(), noun);
            output::tagged(
                Tone::Quiet,
                "=",
                format!("keeps {count} ({}); see {flag}", size(staying)),
            );
        }
    }
    output::flush();
}
