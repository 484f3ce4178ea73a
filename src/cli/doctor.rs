//! `doctor`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::Place;
use super::output::{self, Tone};
use super::plan_view::Detail;
use super::result_view::ResultView;
use super::terminal::Terminal;
use super::{Outcome, check};
use crate::engine::session::{Options, Session};
use crate::engine::transaction::Ending;
use crate::model::text;
use crate::ops::doctor::{self, Diagnosis, Finding, Grade, Program, Repaired};

#[derive(Debug, Args)]
#[command(after_help = "\
Exits with 3 while there are findings. Each has a grade:
  [fix]      --fix mends it
  [confirm]  --fix mends it if you agree on a terminal
  [report]   it is yours to mend

Examples:
  rigger doctor
  rigger doctor --fix --yes")]
pub struct DoctorArgs {
    /// Also compare with the catalogs, and list updates
    #[arg(long)]
    remote: bool,
    /// Mend what can be mended; `rigger undo` reverses it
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
    place: Place,
}

#[derive(Serialize)]
struct View<'a> {
    ok: bool,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    fixed: &'a [Finding],
    repair: Option<ResultView<'a>>,
}

pub fn run(args: &DoctorArgs) -> Result<Outcome> {
    let terminal = Terminal::new(args.json, Detail::Full);
    let options = Options { yes: args.yes, dry_run: args.dry_run, ..args.place.options() };
    let session = Session::new(options, &terminal)?;
    let mut diagnosis = doctor::diagnose(&session, args.remote)?;
    if !args.json {
        print(&diagnosis);
        output::flush();
    }
    let repaired = match args.fix {
        true => doctor::repair(&session, args.remote, &mut diagnosis)?,
        false => Repaired::default(),
    };
    let outcome = match (diagnosis.findings.len(), diagnosis.updates.unreachable.len()) {
        (0, 0) => Outcome::Done,
        (0, _) => Outcome::Failed,
        _ => Outcome::Findings,
    };
    if args.json {
        let repair = repaired.report.as_ref().and_then(|report| ResultView::of(&terminal, report));
        let ok = outcome == Outcome::Done;
        output::json(&View { ok, diagnosis: &diagnosis, fixed: &repaired.mended, repair })?;
    } else {
        print_repair(&repaired);
        print_summary(&diagnosis.findings);
    }
    Ok(outcome)
}

fn print(diagnosis: &Diagnosis) {
    output::parts(&[(Tone::Heading, "Assistants")]);
    if diagnosis.assistants.is_empty() {
        output::line("  none found");
    }
    diagnosis.assistants.iter().for_each(print_program);
    output::parts(&[(Tone::Heading, "Programs")]);
    diagnosis.programs.iter().for_each(print_program);
    output::line("");
    for Finding { class, grade, message, hint, .. } in &diagnosis.findings {
        let (tone, tag) = match grade {
            Grade::Fix => (Tone::Caution, "[fix]"),
            Grade::Confirm => (Tone::Caution, "[confirm]"),
            Grade::Report => (Tone::Bad, "[report]"),
        };
        output::tagged(tone, tag, format!("{}: {message}", format!("{class:?}").to_lowercase()));
        hint.iter().for_each(|hint| output::parts(&[(Tone::Quiet, &format!("    {hint}"))]));
    }
    diagnosis.notes.iter().for_each(|note| output::tagged(Tone::Quiet, "[note]", note));
    check::print_updates(&diagnosis.updates);
}

fn print_program(Program { name, path, version }: &Program) {
    let Some(path) = path else {
        return output::parts(&[(Tone::Quiet, &format!("  {name:<15}not on PATH"))]);
    };
    let line = format!("  {name:<15}{:<16} ", version.as_deref().unwrap_or("version unknown"));
    output::parts(&[(Tone::Plain, &line), (Tone::Quiet, &path.to_string_lossy())]);
}

fn print_repair(Repaired { report, mended }: &Repaired) {
    mended.iter().for_each(|finding| output::tagged(Tone::Good, "[fixed]", &finding.message));
    match report.as_ref().map(|report| report.ending) {
        Some(Ending::Applied) => output::line("`rigger undo` puts back what was removed."),
        Some(Ending::DryRun) => output::line("Dry run: nothing was written."),
        Some(Ending::Declined) => {
            output::tagged(Tone::Caution, "[aborted]", "Nothing was changed.")
        }
        Some(Ending::NothingToDo) | None => {}
    }
}

fn print_summary(findings: &[Finding]) {
    let count = text::count(findings.len(), "finding");
    match findings.iter().map(|finding| finding.grade).min() {
        None => output::tagged(Tone::Good, "[ok]", "No findings."),
        Some(Grade::Fix) => {
            output::line(format!("{count}; `rigger doctor --fix` mends those marked [fix]."))
        }
        Some(Grade::Confirm) => output::line(format!(
            "{count}; on a terminal, `rigger doctor --fix` asks about those marked [confirm]."
        )),
        Some(Grade::Report) => output::line(format!("{count}.")),
    }
}
