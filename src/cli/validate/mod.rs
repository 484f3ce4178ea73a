//! `rigger validate`, and the three ways to show a report.

mod excerpt;
mod human;
mod machine;

use std::path::PathBuf;

use super::Outcome;
use crate::validate;
use crate::validate::report::ValidationReport;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger validate
  rigger validate plugins/search .mcp.json --strict
  rigger validate --format github")]
pub struct ValidateArgs {
    /// Folders or files to check
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReportArgs {
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: ValidateFormat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ValidateFormat {
    /// Source lines with the spot underlined
    #[default]
    Human,
    /// One object, or a list of them for several paths
    Json,
    /// GitHub Actions annotations
    Github,
}

pub fn run(args: &ValidateArgs) -> anyhow::Result<Outcome> {
    show(&args.paths.iter().map(|path| validate::check(path)).collect::<Vec<_>>(), &args.report)
}

pub fn show(reports: &[ValidationReport], args: &ReportArgs) -> anyhow::Result<Outcome> {
    match if args.json { ValidateFormat::Json } else { args.format } {
        ValidateFormat::Human => reports.iter().for_each(|report| human::show(report, args.strict)),
        ValidateFormat::Json => machine::json(reports, args.strict)?,
        ValidateFormat::Github => {
            for report in reports {
                machine::annotations(report);
                human::verdict(report, args.strict);
            }
        }
    }
    Ok(Outcome::of(false, !reports.iter().all(|report| report.passes(args.strict))))
}
