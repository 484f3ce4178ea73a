//! `rigger bundle`. Arguments and exit codes are those of `mcpb`: every failure is 1.

mod info;
mod init;
mod pack;
mod signing;

use std::path::PathBuf;

use super::Outcome;
use super::output::{self, Tone};
use super::validate::{self, ReportArgs};
use crate::validate::report::ValidationReport;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle init --yes
  rigger bundle pack . weather.mcpb
  rigger bundle sign weather.mcpb --self-signed")]
pub struct BundleArgs {
    #[command(subcommand)]
    command: BundleCommand,
}

#[derive(clap::Subcommand)]
enum BundleCommand {
    /// Write a first manifest.json
    Init(init::BundleInitArgs),
    /// Check a manifest, a folder or a packed bundle
    Validate(BundleValidateArgs),
    /// Pack a folder into a bundle
    Pack(pack::PackArgs),
    /// Unpack a bundle into a folder
    Unpack(pack::UnpackArgs),
    /// Show what a bundle holds and who signed it
    Info(info::BundleInfoArgs),
    /// Sign a bundle in place
    Sign(signing::SignArgs),
    /// Check a bundle's signature
    Verify(signing::VerifyArgs),
    /// Remove a bundle's signature
    Unsign(signing::UnsignArgs),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle validate manifest.json
  rigger bundle validate weather.mcpb --strict")]
struct BundleValidateArgs {
    /// A manifest, its folder, or a bundle
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    report: ReportArgs,
}

/// The flags of every command that writes.
#[derive(Clone, Copy, clap::Args)]
struct WriteArgs {
    /// Check and report everything, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl WriteArgs {
    /// Reports a step as done, or as one that would be.
    fn announce(self, done: &str, would: &str, rest: impl std::fmt::Display) {
        match self.dry_run {
            true => output::tagged(Tone::Quiet, "[dry run]", format!("Would {would} {rest}")),
            false => output::ok(format!("{done} {rest}")),
        }
    }
}

pub fn run(args: &BundleArgs) -> anyhow::Result<Outcome> {
    match &args.command {
        BundleCommand::Init(args) => init::run(args),
        BundleCommand::Validate(args) => check(args),
        BundleCommand::Pack(args) => pack::pack(args),
        BundleCommand::Unpack(args) => pack::unpack(args),
        BundleCommand::Info(args) => info::run(args),
        BundleCommand::Sign(args) => signing::sign(args),
        BundleCommand::Verify(args) => signing::verify(args),
        BundleCommand::Unsign(args) => signing::unsign(args),
    }
}

fn check(args: &BundleValidateArgs) -> anyhow::Result<Outcome> {
    let report = ValidationReport::of(&args.path, crate::validate::bundle::check(&args.path));
    validate::show(&[report], &args.report)
}

/// An indented `label  value` line.
fn field(label: &str, value: impl AsRef<str>) {
    output::parts(&[(Tone::Quiet, &format!("  {label:<12} ")), (Tone::Plain, value.as_ref())]);
}

fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
