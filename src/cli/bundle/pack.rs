//! `rigger bundle pack` and `unpack`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{WriteArgs, field, size};
use crate::bundle::pack::{PackOptions, PackedBundle, Project};
use crate::bundle::signature::{Authorities, Signature};
use crate::bundle::{Archive, Existing, MANIFEST_FILE};
use crate::cli::validate::{self, ReportArgs};
use crate::cli::{Outcome, output};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::sys::interrupt;
use crate::validate::report::ValidationReport;

const LISTED_SECRETS: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle pack
  rigger bundle pack server dist/weather.mcpb
  rigger bundle pack --dry-run")]
pub struct PackArgs {
    /// The folder that holds manifest.json
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// The file to write [default: the folder's name with .mcpb, in the working folder]
    output: Option<PathBuf>,
    /// Pack even where a file holds a private key or token
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    write: WriteArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  rigger bundle unpack weather.mcpb weather")]
pub struct UnpackArgs {
    /// The bundle
    file: PathBuf,
    /// The folder to unpack into
    #[arg(default_value = ".")]
    output: PathBuf,
    /// Replace files that are there already and differ
    #[arg(long, alias = "force")]
    overwrite: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn pack(args: &PackArgs) -> anyhow::Result<Outcome> {
    let WriteArgs { dry_run, json } = args.write;
    let project = Project::open(&args.directory)?;
    let manifest = args.directory.join(MANIFEST_FILE);
    if project.diagnostics.iter().any(Diagnostic::is_error) {
        let file =
            crate::validate::bundle::report(manifest, project.manifest_text, project.diagnostics);
        let shown = ReportArgs { json, ..ReportArgs::default() };
        return validate::show(
            &[ValidationReport { manifest: file, contents: Vec::new() }],
            &shown,
        );
    }
    for Diagnostic { message, span, code, .. } in &project.diagnostics {
        let (line, column) = text::position(&project.manifest_text, span.start);
        output::warning(format!("{}:{line}:{column}: {message} [{code}]", manifest.display()));
    }
    let _deferred = interrupt::defer_once()?;
    let path = args.output.clone().unwrap_or_else(|| project.default_output());
    let packed = project.pack(&path, PackOptions { force: args.force, dry_run })?;
    warn_of_secrets(&packed);
    show_packed(&packed, &path, args.write)?;
    Ok(Outcome::Done)
}

fn warn_of_secrets(packed: &PackedBundle) {
    for secret in packed.secrets.iter().take(LISTED_SECRETS) {
        let why =
            if secret.in_dependency { "as part of a dependency" } else { "because of --force" };
        output::warning(format!("{secret}, packed {why}"));
    }
    if let Some(more @ 1..) = packed.secrets.len().checked_sub(LISTED_SECRETS) {
        output::warning(format!("and {more} more; --json lists them"));
    }
}

fn show_packed(packed: &PackedBundle, path: &Path, write: WriteArgs) -> anyhow::Result<()> {
    let PackedBundle { manifest, files, .. } = packed;
    let unpacked_size: u64 = files.iter().map(|file| file.size).sum();
    if write.json {
        return output::json(&json!({
            "path": path.to_string_lossy(),
            "name": manifest.name,
            "version": manifest.version,
            "size": packed.size,
            "unpacked_size": unpacked_size,
            "sha256": packed.sha256,
            "files": files.len(),
            "excluded": packed.excluded,
            "credentials": packed.secrets,
            "dry_run": write.dry_run,
        }));
    }
    for file in files.iter().filter(|_| write.dry_run) {
        output::line(format!("{:>11}  {}", size(file.size), file.name));
    }
    let version = manifest.version.as_deref().unwrap_or_default();
    write.announce(
        "Packed",
        "pack",
        format!("{} {version} into {}", manifest.name, path.display()),
    );
    field("files", format!("{} ({} excluded)", files.len(), packed.excluded));
    field("size", format!("{} ({} unpacked)", size(packed.size), size(unpacked_size)));
    field("sha256", &packed.sha256);
    Ok(())
}

pub fn unpack(args: &UnpackArgs) -> anyhow::Result<Outcome> {
    let archive = Archive::open(&args.file)?;
    if let Signature::Broken { reason } = archive.signature(&Authorities::default())? {
        output::warning(format!("the signature is broken: {reason}"));
    }
    let _deferred = interrupt::defer_once()?;
    let existing = if args.overwrite { Existing::Overwrite } else { Existing::Refuse };
    match args.write.dry_run {
        true => archive.rehearse_unpack(&args.output, existing)?,
        false => archive.unpack(&args.output, existing)?,
    }
    if args.write.json {
        output::json(&json!({
            "path": args.output.to_string_lossy(),
            "files": archive.file_count(),
            "unpacked_size": archive.unpacked_size(),
            "dry_run": args.write.dry_run,
        }))?;
    } else {
        let (files, size) =
            (text::count(archive.file_count(), "file"), size(archive.unpacked_size()));
        let rest = format!("{files} ({size}) into {}", args.output.display());
        args.write.announce("Unpacked", "unpack", rest);
    }
    Ok(Outcome::Done)
}
