//! A catalog: its manifest, and every entry as each of its targets would get it.

mod content;
pub mod detected;
mod keys;
mod references;
mod render;
mod schema;
mod servers;

use std::path::Path;

use anyhow::Result;

pub use self::schema::json_schema;

use self::content::ContentCheck;
use self::render::Renderer;
use super::document;
use super::report::{FileKind, FileReport};
use crate::catalog::entry::{Entry, EntryBody, McpSource};
use crate::catalog::plugin::PLUGIN_FILE;
use crate::catalog::{self, CATALOG_FILE, Catalog, parse};
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::resource::disk::Disk;
use crate::source::{self, Locator, Revision, Snapshot, Tree};
use crate::sys::blob::Files;
use crate::sys::parallel;

/// With fewer entries, starting threads costs more than it saves.
const PARALLEL_ENTRIES: usize = 64;

/// A valid entry, and where it is written.
struct DeclaredEntry<'a> {
    entry: &'a Entry,
    place: &'a NodeAt<'a>,
}

impl<'a> DeclaredEntry<'a> {
    /// The value of `key`, or the whole entry if it has none.
    fn at(&self, key: &str) -> NodeAt<'a> {
        self.place.get(key).unwrap_or_else(|| self.place.clone())
    }
}

pub fn check(path: &Path) -> Result<Vec<FileReport>> {
    let (root, manifest) = if path.is_dir() {
        let manifest = document::open_below(path, CATALOG_FILE, FileKind::Catalog);
        (path, manifest.filter(|file| !is_another_tools(path, &file.text)))
    } else {
        let root = path.parent().filter(|up| !up.as_os_str().is_empty());
        let open = || document::open(path.to_owned(), FileKind::Catalog);
        (root.unwrap_or(Path::new(".")), path.ends_with(CATALOG_FILE).then(open))
    };
    let Some(mut manifest) = manifest else { return Ok(Vec::new()) };
    let mut files = Vec::new();
    if manifest.diagnostics.is_empty() {
        let source = working_tree(root)?;
        files = check_manifest(root, source, &manifest.text, &mut manifest.diagnostics)?;
    }
    files.insert(0, manifest);
    Ok(files)
}

/// As [`check`], of a catalog that is yet to be written at `root`.
pub fn check_unwritten(root: &Path, files: Files) -> Result<Vec<FileReport>> {
    let tree = Tree::of_files(files, String::new());
    let (text, mut diagnostics) = (tree.text(CATALOG_FILE)?.unwrap_or_default(), Vec::new());
    let mut files = check_manifest(root, snapshot(root, tree)?, &text, &mut diagnostics)?;
    let path = root.join(CATALOG_FILE);
    files.insert(0, FileReport { path, kind: FileKind::Catalog, text, diagnostics });
    Ok(files)
}

/// Any other source may have a `catalog.json` of its own, which is none of rigger's business.
fn is_another_tools(root: &Path, text: &str) -> bool {
    let is_source = || working_tree(root).and_then(|tree| Catalog::read("source", tree)).is_ok();
    catalog::is_another_tools(text) && (root.join(PLUGIN_FILE).is_file() || is_source())
}

fn check_manifest(
    root: &Path,
    source: Snapshot,
    text: &str,
    out: &mut Vec<Diagnostic>,
) -> Result<Vec<FileReport>> {
    let parse::Parsed { entries, errors, .. } = parse::parse(text);
    out.extend(errors);
    let Ok(Some(node)) = json::parse(text, JsonDialect::Jsonc) else { return Ok(Vec::new()) };
    let file = NodeAt::new(&node, "");
    let places = file.items_of("entries");
    let mut catalog = Catalog::new("catalog", source);
    catalog.entries = entries;
    let declared: Vec<_> = places
        .iter()
        .filter_map(|place| {
            let entry = catalog.entries.get(place.node.get("id")?.as_str()?)?;
            (entry.span == place.node.span).then_some(DeclaredEntry { entry, place })
        })
        .collect();

    content::scan_manifest(&file, text, out);
    keys::check(&file, &places, out);
    references::check(&file, &places, &declared, out);

    let machine = render::empty_machine()?;
    let disk = Disk::new(&machine);
    let (renderer, content) = (Renderer::new(&catalog, &disk), ContentCheck::new(root, true));
    let check_one = |declared: &DeclaredEntry| check_entry(declared, &renderer, &content);
    let results: Vec<_> = parallel::map(&declared, PARALLEL_ENTRIES, check_one);
    let mut files = Vec::new();
    for (diagnostics, more) in results {
        out.extend(diagnostics);
        files.extend(more);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// The entry's problems in the manifest, and the reports on its files.
fn check_entry(
    declared: &DeclaredEntry,
    renderer: &Renderer,
    content: &ContentCheck,
) -> (Vec<Diagnostic>, Vec<FileReport>) {
    let mut out = Vec::new();
    match &declared.entry.body {
        EntryBody::Pack { .. } | EntryBody::Tool(_) => return (out, Vec::new()),
        EntryBody::Mcp(McpSource::Config(spec)) => servers::check_config(declared, spec, &mut out),
        EntryBody::Mcp(McpSource::Missing) => {
            let error = declared.at("id").error("missing-key", "the entry describes no server");
            out.push(error.fix("add `config` or `bundle`"));
        }
        // What a bundle gives depends on the platform that installs it, so it is not rendered.
        EntryBody::Mcp(McpSource::Bundle { location, .. }) => {
            let files =
                servers::check_bundle(declared, location, renderer.catalog, content.root, &mut out);
            return (out, files);
        }
        _ => {}
    }
    if out.iter().any(Diagnostic::is_error) {
        return (out, Vec::new());
    }
    let (read, problems) = renderer.check(declared.entry);
    for problem in problems {
        let Diagnostic { path, span, .. } = declared.at(&problem.path).error(problem.code, "");
        out.push(Diagnostic { path, span, ..problem });
    }
    (out, content.check(declared.entry, read))
}

fn working_tree(root: &Path) -> Result<Snapshot> {
    snapshot(root, Tree::folder(root)?)
}

fn snapshot(root: &Path, tree: Tree) -> Result<Snapshot> {
    let place = source::SourcePlace::Path(std::path::absolute(root)?);
    Ok(Snapshot {
        locator: Locator { place, subdir: None, pin: None },
        revision: Revision::default(),
        content: source::SourceContent::Tree(tree),
        warnings: Vec::new(),
    })
}

/// The path of the innermost value of `place` that holds `offset`.
fn path_at(place: &NodeAt, offset: usize) -> String {
    let mut inside = place.fields().into_iter().chain(place.dotted_items());
    let inner = inside.find(|inner| inner.node.span.contains(&offset));
    inner.map_or_else(|| place.path.clone(), |inner| path_at(&inner, offset))
}
