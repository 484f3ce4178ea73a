//! `doctor`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::WhereFlags;
use super::output::{self, Tone};
use super::plan_view::Detail;
use super::result_view::ResultView;
use super::{Outcome, check, terminal};
use crate::engine::session::Options;
use crate::engine::transaction::Ending;
use crate::model::text;
use crate::ops::doctor::{self, Diagnosis, DoctorFinding, Grade, Program, Repaired};

#[derive(Debug, Args)]
#[command(after_help = "\
Exits with 3 while there are findings. Each has a grade:
  [fix]      --fix repairs it
  [confirm]  --fix repairs it if you agree on a terminal
  [report]   you must repair it yourself

Examples:
  rigger doctor
  rigger doctor --fix --yes")]
pub struct DoctorArgs {
    /// Also compare with the catalogs, and list updates
    #[arg(long)]
    remote: bool,
    /// Repair what can be repaired; `rigger undo` reverses it
    #[arg(long)]
    fix: bool,
    /// Apply the [fix] repairs without asking
    #[arg(long, short = 'y')]
    yes: bool,
    /// Show the repairs and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    // agent-rigger takes these on every command.
    #[arg(long, alias = "summary", hide = true, action = clap::ArgAction::Count)]
    force: u8,
    #[command(flatten)]
    place: WhereFlags,
}

#[derive(Serialize)]
struct DoctorView<'a> {
    ok: bool,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    fixed: &'a [DoctorFinding],
    repair: Option<ResultView<'a>>,
}

pub fn run(args: &DoctorArgs) -> Result<Outcome> {
    let options = Options { yes: args.yes, dry_run: args.dry_run, ..args.place.options() };
    let session = terminal::session(options, args.json, Detail::Full)?;
    let mut diagnosis = doctor::diagnose(&session, args.remote)?;
    if !args.json {
        print(&diagnosis);
        output::flush();
    }
    let repaired = match args.fix {
        true => doctor::repair(&session, args.remote, &mut diagnosis)?,
        false => Repaired::default(),
    };
    let outcome =
        Outcome::of(!diagnosis.findings.is_empty(), !diagnosis.updates.unreachable.is_empty());
    if args.json {
        let repair = repaired.report.as_ref().and_then(ResultView::of);
        let ok = outcome == Outcome::Done;
        output::json(&DoctorView { ok, diagnosis: &diagnosis, fixed: &repaired.fixed, repair })?;
    } else {
        print_repair(&repaired);
        print_summary(&diagnosis.findings);
    }
    Ok(outcome)
}

fn print(diagnosis: &Diagnosis) {
    output::heading("Assistants");
    if diagnosis.assistants.is_empty() {
        output::line("  none found");
    }
    diagnosis.assistants.iter().for_each(print_program);
    output::heading("Programs");
    diagnosis.programs.iter().for_each(print_program);
    output::line("");
    for DoctorFinding { class, grade, message, hint, .. } in &diagnosis.findings {
        let (tone, tag) = match grade {
            Grade::Fix => (Tone::Caution, "[fix]"),
            Grade::Confirm => (Tone::Caution, "[confirm]"),
            Grade::Report => (Tone::Bad, "[report]"),
        };
        output::tagged(tone, tag, format!("{}: {message}", format!("{class:?}").to_lowercase()));
        hint.iter().for_each(|hint| output::quiet(format!("    {hint}")));
    }
    diagnosis.notes.iter().for_each(|note| output::tagged(Tone::Quiet, "[note]", note));
    check::print_updates(&diagnosis.updates);
}

fn print_program(Program { name, path, version }: &Program) {
    let Some(path) = path else {
        return output::quiet(format!("  {name:<15}not on PATH"));
    };
    let line = format!("  {name:<15}{:<16} ", version.as_deref().unwrap_or("version unknown"));
    output::parts(&[(Tone::Plain, &line), (Tone::Quiet, &path.to_string_lossy())]);
}

fn print_repair(Repaired { report, fixed }: &Repaired) {
    fixed.iter().for_each(|finding| output::tagged(Tone::Good, "[fixed]", &finding.message));
    match report.as_ref().map(|report| report.ending) {
        Some(Ending::Applied) => output::line("`rigger undo` puts back what was removed."),
        Some(Ending::DryRun) => output::line("Dry run: nothing was written."),
        Some(Ending::Declined) => output::aborted(),
        Some(Ending::NothingToDo) | None => {}
    }
}

fn print_summary(findings: &[DoctorFinding]) {
    let count = text::count(findings.len(), "finding");
    match findings.iter().map(|finding| finding.grade).min() {
        None => output::ok("No findings."),
        Some(Grade::Fix) => {
            output::line(format!("{count}; `rigger doctor --fix` repairs those marked [fix]."))
        }
        Some(Grade::Confirm) => output::line(format!(
            "{count}; on a terminal, `rigger doctor --fix` asks about those marked [confirm]."
        )),
        Some(Grade::Report) => output::line(format!("{count}.")),
    }
}
