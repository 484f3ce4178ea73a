//! `catalog new` and `import`: the two ways to start a catalog.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::flags::Reading;
use super::output::{self, Tone};
use crate::engine::new_catalog::WORKFLOW_FILE;
use crate::model::text;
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
  rigger import team-catalog
  rigger import ../team-catalog --scope project --assistant claude --dry-run")]
pub struct ImportArgs {
    /// The catalog's folder; it may exist, but no file in it is replaced
    dir: PathBuf,
    /// List the entries and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: Reading,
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
    let imported = import::import(&args.reading.writing_session(args.dry_run)?, &args.dir)?;
    if args.reading.json {
        return output::json(&WrittenView { result: imported, dry_run: args.dry_run });
    }
    list(&imported);
    let mut what = text::count(imported.entries.len(), "entry");
    if imported.warnings > 0 {
        what += &format!(", with {},", text::count(imported.warnings, "warning"));
    }
    finish(&args.dir, &what, &imported.files, args.dry_run);
    Ok(())
}

fn list(imported: &Imported) {
    let width = imported.entries.iter().map(|entry| entry.id.len()).max().unwrap_or_default();
    for entry in &imported.entries {
        output::parts(&[
            (Tone::Good, "+ "),
            (Tone::Heading, &format!("{:width$}", entry.id)),
            (Tone::Quiet, &format!("  from {}", entry.from.join(", "))),
        ]);
        if !entry.secrets.is_empty() {
            output::line(format!("    needs {}", entry.secrets.join(", ")));
        }
    }
    for it in &imported.left_out {
        output::tagged(Tone::Caution, "[left out]", format!("{}: {}", it.what, it.reason));
    }
    if imported.installed_by_rigger > 0 {
        let own = text::count(imported.installed_by_rigger, "entry");
        output::tagged(Tone::Quiet, "[left out]", format!("{own} that rigger installed"));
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
        output::line(format!("  set RIGGER_GIT_URL in {}", WORKFLOW_FILE));
    }
}
