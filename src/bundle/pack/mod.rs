//! Packs a folder into a bundle. The same files always give the same bytes.

mod chunk;
mod walk;
mod write;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::check::{self, BundleFolder};
use super::exclusions::IGNORE_FILE;
use super::manifest::{BundleManifest, Platform, ServerKind};
use super::{MANIFEST_FILE, entry, variables};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::error::Failure;
use crate::sys::atomic::StagedFile;
use crate::sys::blob;
pub use walk::FileToPack;

const LISTED_SECRETS: usize = 20;

#[derive(Debug, Clone, Copy, Default)]
pub struct PackOptions {
    /// Pack even where the author's own files hold a credential.
    pub force: bool,
    /// Do all the work, but write nothing.
    pub dry_run: bool,
}

/// A folder whose manifest has been checked.
pub struct Project {
    folder: BundleFolder,
    pub manifest_text: String,
    /// Any error among them stands in the way of packing.
    pub diagnostics: Vec<Diagnostic>,
}

pub struct PackedBundle {
    pub manifest: BundleManifest,
    pub files: Vec<FileToPack>,
    /// An excluded folder counts once.
    pub excluded: usize,
    pub size: u64,
    pub sha256: String,
    /// The credentials that went in: those of dependencies, and any that were forced.
    pub secrets: Vec<PackedSecret>,
}

/// Where the scan found a credential.
#[derive(Debug, Clone, serde::Serialize)]
pub struct PackedSecret {
    pub file: String,
    pub line: usize,
    pub kind: &'static str,
    pub in_dependency: bool,
}

impl std::fmt::Display for PackedSecret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.kind)
    }
}

impl Project {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        ensure!(fs_err::metadata(path)?.is_dir(), "{} is not a folder", path.display());
        let manifest_text = blob::read_text(&path.join(MANIFEST_FILE))?.ok_or_else(|| {
            Failure::environment(format!("there is no {MANIFEST_FILE} in {}", path.display()))
                .hint("create one with `rigger bundle init`")
        })?;
        let folder = BundleFolder::open(&dunce::canonicalize(path)?)?;
        let mut diagnostics = check::manifest(&manifest_text, &folder);
        for diagnostic in diagnostics.iter_mut().filter(|it| check::stops_the_server(it)) {
            diagnostic.severity = Severity::Error;
        }
        Ok(Self { folder, manifest_text, diagnostics })
    }

    /// Named after the folder, in the working folder.
    pub fn default_output(&self) -> PathBuf {
        let mut name = self.folder.root.file_name().unwrap_or("bundle".as_ref()).to_owned();
        name.push(".mcpb");
        name.into()
    }

    pub fn pack(&self, output: &Path, options: PackOptions) -> anyhow::Result<PackedBundle> {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            anyhow::bail!("nothing was packed, because {MANIFEST_FILE} has errors");
        }
        let manifest = BundleManifest::parse(&self.manifest_text)?;
        check_output(output)?;
        let (mut files, excluded) = walk::select(&self.folder, output)?;
        if !files.iter().any(|file| file.name == MANIFEST_FILE) {
            let failure = Failure::environment(format!("{MANIFEST_FILE} would be left out"));
            return Err(failure.hint(format!("add `!/{MANIFEST_FILE}` to {IGNORE_FILE}")).into());
        }
        let programs = programs(&manifest);
        files.iter_mut().for_each(|file| file.executable |= programs.contains(&file.name));

        let replacement = (!options.dry_run).then(|| StagedFile::of(output)).transpose()?;
        let written = match &replacement {
            Some(replacement) => write::zip(&self.folder.root, &files, replacement.file())?,
            None => write::zip(&self.folder.root, &files, io::sink())?,
        };
        if !options.force {
            refuse_secrets(&written.secrets)?;
        }
        replacement.map(StagedFile::commit).transpose()?;
        let write::WrittenArchive { size, sha256, secrets } = written;
        Ok(PackedBundle { manifest, files, excluded, size, sha256, secrets })
    }
}

/// An earlier bundle is replaced; anything else at that path is more likely a slip.
fn check_output(output: &Path) -> anyhow::Result<()> {
    let Ok(found) = output.metadata() else { return Ok(()) };
    let is_replaceable = found.is_file() && {
        let mut start = Vec::new();
        fs_err::File::open(output)?.take(4).read_to_end(&mut start)?;
        b"PK\x03\x04".starts_with(&start)
    };
    if !is_replaceable {
        let failure = Failure::environment(format!("{} exists and is no bundle", output.display()));
        return Err(failure.hint("name the file to write, such as server.mcpb").into());
    }
    Ok(())
}

/// The files that are run directly. They are marked executable because Windows has no such mark.
fn programs(manifest: &BundleManifest) -> Vec<String> {
    let server = &manifest.server;
    let commands = Platform::ALL.iter().map(|platform| &server.launch_on(*platform).command);
    let entry_point = (server.kind == ServerKind::Binary).then(|| server.entry_point.clone());
    let paths = commands.filter_map(|command| variables::bundled_path(command)).chain(entry_point);
    paths.filter_map(|path| entry::normal_name(&path).ok()).collect()
}

fn refuse_secrets(secrets: &[PackedSecret]) -> Result<(), Failure> {
    let own: Vec<_> = secrets.iter().filter(|secret| !secret.in_dependency).collect();
    if own.is_empty() {
        return Ok(());
    }
    let count = crate::model::text::count(own.len(), "credential");
    Err(Failure::environment(format!("nothing was packed, because the bundle would hold {count}"))
        .details(own.iter().take(LISTED_SECRETS).map(ToString::to_string))
        .hint(format!("remove them, list their files in {IGNORE_FILE}, or pass --force")))
}
