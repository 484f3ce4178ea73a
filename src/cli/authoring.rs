//! `catalog new` and `import`: the ways to start a catalog or a manifest.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::flags::ReadFlags;
use super::output::{self, Tone};
use crate::assistants::inventory::LeftOut;
use crate::engine::new_catalog::WORKFLOW_FILE;
use crate::migrate::installers;
use crate::model::names::Scope;
use crate::model::text;
use crate::ops::import::installers::{MovedIn, move_in};
use crate::ops::import::{self, Imported};
use crate::ops::new;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  rigger catalog new team-catalog")]
pub struct NewArgs {
    /// The catalog's folder; it may exist, but no file in it is replaced
    dir: PathBuf,
    /// List the files and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  rigger import
  rigger import apm.yml --dry-run
  rigger import team-catalog
  rigger import ../team-catalog --scope project --assistant claude --dry-run")]
pub struct ImportArgs {
    /// A skills-lock.json, .skill-lock.json or apm.yml to write rigger.toml from (by default, those
    /// of the project); or the folder for a catalog, in which no file is replaced
    #[arg(value_name = "FILE|DIR")]
    path: Option<PathBuf>,
    /// List the entries and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WrittenView<T> {
    #[serde(flatten)]
    result: T,
    dry_run: bool,
}

pub fn new(args: &NewArgs) -> Result<()> {
    let created = new::create(&args.dir, args.dry_run)?;
    if args.json {
        output::json(&WrittenView { result: created, dry_run: args.dry_run })?;
    } else {
        created.files.iter().for_each(|file| output::tagged(Tone::Good, "+", file));
        finish(&args.dir, "a catalog", &created.files, args.dry_run);
    }
    Ok(())
}

pub fn import(args: &ImportArgs) -> Result<()> {
    let (session, path) = (&args.reading.writing_session(args.dry_run)?, args.path.as_deref());
    let Some(dir) = path.filter(|path| !installers::is_file(path)) else {
        let moved = move_in(session, path)?;
        if args.reading.json {
            return output::json(&WrittenView { result: moved, dry_run: args.dry_run });
        }
        report_move(&moved, args);
        return Ok(());
    };
    let imported = import::import(session, dir)?;
    if args.reading.json {
        return output::json(&WrittenView { result: imported, dry_run: args.dry_run });
    }
    list(&imported);
    let mut what = text::count(imported.entries.len(), "entry");
    if imported.warnings > 0 {
        what += &format!(", with {},", text::count(imported.warnings, "warning"));
    }
    finish(dir, &what, &imported.files, args.dry_run);
    Ok(())
}

fn list(imported: &Imported) {
    let width = imported.entries.iter().map(|entry| entry.id.len()).max().unwrap_or_default();
    for entry in &imported.entries {
        list_entry(&format!("{:width$}", entry.id), &entry.from.join(", "), &entry.secrets);
    }
    list_left_out(&imported.left_out);
    if imported.installed_by_rigger > 0 {
        let own = text::count(imported.installed_by_rigger, "entry");
        output::tagged(Tone::Quiet, "[left out]", format!("{own} that rigger installed"));
    }
}

fn list_entry(id: &str, from: &str, secrets: &[String]) {
    output::parts(&[
        (Tone::Good, "+ "),
        (Tone::Heading, id),
        (Tone::Quiet, &format!("  from {from}")),
    ]);
    if !secrets.is_empty() {
        output::line(format!("    needs {}", secrets.join(", ")));
    }
}

fn list_left_out(left_out: &[LeftOut]) {
    for it in left_out {
        output::tagged(Tone::Caution, "[left out]", format!("{}: {}", it.what, it.reason));
    }
}

fn report_move(moved: &MovedIn, args: &ImportArgs) {
    let width = super::list::id_column(moved.entries.iter().map(|entry| &entry.id));
    for entry in &moved.entries {
        list_entry(&format!("{:width$}", entry.id.to_string()), &entry.from, &entry.secrets);
        if !entry.edited.is_empty() {
            let edited = text::some_of(&entry.edited);
            output::line(format!("    switched off, to keep what may be your edits in {edited}"));
        }
    }
    list_left_out(&moved.left_out);
    let (file, from) = (moved.manifest.display(), moved.from.join(" and "));
    if moved.entries.is_empty() {
        return output::ok(format!("{file} has nothing to add from {from}."));
    }
    let verb = if args.dry_run { "Would add" } else { "Added" };
    let (count, assistants) = (text::count(moved.entries.len(), "entry"), &moved.assistants);
    output::ok(format!("{verb} {count} to {file}, for {}.", text::join(assistants, ", ")));
    if args.dry_run {
        return;
    }
    let place = match (&args.reading.place.project, moved.scope) {
        (None, Scope::Project) => String::new(),
        (None, scope) => format!(" --scope {scope}"),
        (Some(dir), scope) => {
            format!(" --scope {scope} --project {}", text::shell_word(&dir.to_string_lossy()))
        }
    };
    output::line("Next:");
    if moved.entries.iter().any(|entry| !entry.secrets.is_empty()) {
        output::line("  export the variables that the servers need");
    }
    output::line(format!(
        "  run `rigger sync{place}`; it takes over the copies and links that nobody edited"
    ));
    if moved.entries.iter().any(|entry| entry.id.source == crate::store::manifest::SERVERS) {
        output::line(
            "  if a server that apm wrote is in its way, add --overwrite, which keeps a backup",
        );
    }
    output::line(format!(
        "  then delete {from}, unless you still need something that only the other installer has"
    ));
    if moved.entries.iter().any(|entry| !entry.edited.is_empty()) {
        output::line(format!(
            "  to compare an edited copy with its source, run `rigger enable <id>{place} --overwrite --diff --dry-run`; without --dry-run, it is replaced and backed up"
        ));
    }
    if moved.entries.iter().any(|entry| entry.commit.is_some()) {
        output::line(
            "  a `ref` that is a commit is the one that apm locked; change it to get updates",
        );
    }
}

fn finish(dir: &Path, what: &str, files: &[String], dry_run: bool) {
    let verb = if dry_run { "Would write" } else { "Wrote" };
    output::ok(format!("{verb} {what} to {}.", dir.display()));
    if dry_run {
        return;
    }
    output::line("Next:");
    let dir = dir.to_string_lossy();
    output::line(format!(
        "  read and edit it, then run `rigger validate {}`",
        text::shell_word(&dir)
    ));
    if files.iter().any(|file| file == WORKFLOW_FILE) {
        output::line(format!("  set RIGGER_URL and RIGGER_SHA256 in {}", WORKFLOW_FILE));
    }
}
