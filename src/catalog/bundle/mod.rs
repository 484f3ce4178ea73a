//! Reads an MCPB bundle into an ordinary server.

mod launch;
mod templates;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::entry::{Entry, EntryBody, McpSource};
use super::package::{Package, Payload};
use super::{Catalog, join};
use crate::bundle::manifest::Platform;
use crate::bundle::signature::{Authorities, Signature};
use crate::bundle::{Archive, dependency};
use crate::model::error::Failure;
use crate::model::names;
use crate::source::{Gone, Locator, Revision, SourceContent, SourcePlace, Sources, Want};
use crate::sys::digest;

/// The one entry of a bundle that is a source of its own, named after the server.
pub(super) fn entry(file: &Path, locator: &Locator) -> Result<Entry> {
    let manifest = open_file(file, &locator.location())?.manifest()?;
    let id = format!("mcp:{}", names::slug(&manifest.name));
    let source = McpSource::Bundle { location: String::new(), sha256: None };
    Ok(Entry::universal(id, manifest.description, EntryBody::Mcp(source)))
}

/// The bundle is read, or refused, once, however many assistants get it.
pub(super) fn package(
    catalog: &Catalog,
    entry: &Entry,
    location: &str,
    sha256: Option<&str>,
    sources: &Sources,
) -> Result<Package> {
    let load = || {
        let (archive, folder) = match &catalog.snapshot.content {
            _ if location.contains("://") => (download(location, sha256, sources)?, entry.name()),
            SourceContent::File(file) => {
                (open_file(file, &catalog.snapshot.locator.location())?, "")
            }
            SourceContent::Tree(_) => (open_in(catalog, location, sha256)?, location),
        };
        read(archive, entry.name(), folder).map(Arc::new)
    };
    let remembered = || load().map_err(|error| Failure::describe(&error));
    let package = catalog.bundles.get(format!("{} {location}", entry.id), remembered)?;
    Ok(Package::clone(&package))
}

fn open_file(file: &Path, shown: &str) -> Result<Archive> {
    Archive::from_file(fs_err::File::open(file)?.into_file(), Path::new(shown))
}

fn download(url: &str, sha256: Option<&str>, sources: &Sources) -> Result<Archive> {
    let locator = Locator::parse(url, Path::new("/"), Path::new("/"))?;
    let refusal = || {
        Failure::environment("the entry's \"bundle\" is not the https address of an .mcpb file")
            .hint("the catalog's author must give such an address with \"sha256\", or a path in the catalog")
    };
    let (SourcePlace::Download(_), Some(sha256)) = (&locator.place, sha256) else {
        return Err(refusal().into());
    };
    let wanted = Want::Exact(Revision { sha256: Some(sha256.to_owned()), ..Revision::default() });
    let snapshot = sources.open(&locator, &wanted).map_err(|error| {
        if !error.is::<Gone>() {
            return error;
        }
        // No update fixes this, because the hash is the catalog's.
        not_as_promised(&locator.location()).details(Failure::describe(&error).details).into()
    })?;
    match &snapshot.content {
        SourceContent::File(file) => open_file(file, &locator.location()),
        SourceContent::Tree(_) => Err(refusal().into()),
    }
}

fn open_in(catalog: &Catalog, path: &str, sha256: Option<&str>) -> Result<Archive> {
    // A tree would allow `..` anywhere in the repository that the catalog is a folder of.
    let Ok(name) = crate::bundle::normal_name(path) else {
        let failure = Failure::environment(format!("the bundle {path} is outside the catalog"));
        return Err(failure
            .hint("the catalog's author must move it in, or give its URL and \"sha256\"")
            .into());
    };
    let tree = catalog.tree()?;
    let shown = tree.describe(&name);
    let blob = tree.file(&name)?.ok_or_else(|| {
        Failure::environment(format!("the bundle {shown} is missing"))
            .hint("a git catalog is read from its commits, so the file must be committed")
    })?;
    if let Some(expected) = sha256 {
        let found = digest::sha256_of_stream(blob.reader()?, |_| Ok(()))?;
        if found != expected {
            let lines =
                [format!("recorded SHA-256: {expected}"), format!("actual SHA-256:   {found}")];
            return Err(not_as_promised(&shown).details(lines).into());
        }
    }
    Archive::from_file(blob.to_file()?, Path::new(&shown))
}

fn not_as_promised(place: &str) -> Failure {
    Failure::environment(format!("{place} is not the bundle that the catalog's \"sha256\" names"))
        .hint("tell the catalog's author")
}

/// `folder` is what the scan calls the place of the bundle's files.
pub(super) fn read(archive: Archive, name: &str, folder: &str) -> Result<Package> {
    if let Signature::Broken { reason } = archive.signature(&Authorities::default())? {
        let failure = Failure::environment(format!("the bundle's signature is broken: {reason}"));
        return Err(failure.hint("get the bundle again from its author").into());
    }
    let manifest = archive.manifest()?;
    let mut files = archive.into_files()?;
    let (launch, needs) = launch::prepare(&manifest, Platform::current(), &mut files)?;
    let server = templates::server(&launch, &manifest).context("manifest.json")?;
    let own = dependency::own_files(&files);
    let mut package = Package {
        inputs: templates::inputs(&manifest).context("manifest.json")?,
        left_out: templates::unused_defaults(&manifest),
        read: own.map(|(path, blob)| (join(folder, path), blob.clone())).collect(),
        needs,
        ..Package::default()
    };
    package.add(name, Payload::Server(Box::new(server)));
    Ok(Package { shipped: Some(files), ..package })
}
