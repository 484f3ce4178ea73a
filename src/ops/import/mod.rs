//! `import`: a catalog made of what the assistants already have, or a manifest made of another
//! installer's files.

mod declared_server;
mod entries;
mod inputs;
pub mod installers;
mod literals;
mod lookup;
mod screen;
mod server;

use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use serde::Serialize;

use self::entries::EntryDraft;
use self::inputs::{SecretOrigin, Variables};
use self::screen::SecretFilter;
use self::server::ImportContext;
use crate::assistants::inventory::{Component, Importable, Importables, LeftOut};
use crate::catalog::CATALOG_FILE;
use crate::engine::new_catalog;
use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Scope};
use crate::model::text;
use crate::resource::disk::Disk;
use crate::security::credentials;
use crate::sys::blob::{Blob, Files};
use crate::validate;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub dir: PathBuf,
    pub scope: Scope,
    pub entries: Vec<EntryDraft>,
    pub files: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// How many of rigger's own entries were passed over.
    pub installed_by_rigger: usize,
    /// How many warnings `rigger validate` has for the result.
    pub warnings: usize,
}

pub fn import(session: &Session<'_>, typed: &Path) -> Result<Imported> {
    let dir = session.machine.absolute(typed);
    new_catalog::check_free(&dir, &files_of(&dir, &[]))?;
    let Importables { items, mut left_out, installed, .. } = find(session)?;
    let mut drafts = draft(session, items, &mut left_out)?;
    let warnings = drop_invalid(&dir, &mut drafts, &mut left_out)?;
    let left_out = Vec::from_iter(IndexSet::<_>::from_iter(left_out));
    if drafts.is_empty() {
        return Err(nothing_found(session, &left_out, installed.len()).into());
    }
    let mut files = files_of(&dir, &drafts);
    if !dir.join(new_catalog::WORKFLOW_FILE).exists() {
        files.insert(new_catalog::WORKFLOW_FILE.to_owned(), Blob::from_text(new_catalog::WORKFLOW));
    }
    new_catalog::check_free(&dir, &files)?;
    if !session.options.dry_run {
        new_catalog::write(&dir, &files)?;
    }
    Ok(Imported {
        dir,
        scope: session.site.scope(),
        entries: drafts,
        files: files.into_keys().collect(),
        left_out,
        installed_by_rigger: installed.len(),
        warnings,
    })
}

fn find(session: &Session<'_>) -> Result<Importables> {
    let (disk, site) = (Disk::new(&session.machine), &session.site);
    let state = Adoption::default().state(session, site)?;
    let mut claims = HashMap::default();
    // A project's files hold the team's entries and the personal ones.
    for record in state.records.values().filter(|it| it.site.project() == site.project()) {
        let written = record.claims.iter().filter(|claim| !claim.preexisting);
        let addresses = written.filter_map(|claim| disk.resolve(&claim.address, site).ok());
        claims.extend(addresses.map(|address| (address, record.id.clone())));
    }
    let assistants = AssistantId::ALL.iter().copied().filter(|id| session.is_flagged(*id));
    crate::assistants::take_inventory(&disk, site, &assistants.collect::<Vec<_>>(), &claims)
}

fn draft(
    session: &Session<'_>,
    mut items: Vec<Importable>,
    left_out: &mut Vec<LeftOut>,
) -> Result<Vec<EntryDraft>> {
    let context =
        ImportContext { home: &session.machine.home, project: session.site.project(), known: &[] };
    let (known, mut variables) = survey(&items, context);
    let context = ImportContext { known: &known, ..context };
    let mut screen = SecretFilter::new(&known, left_out)?;
    items.retain_mut(|item| screen.passes(item));
    let mut drafts = Vec::new();
    for group in entries::group(items, context) {
        match group.draft(context, &mut variables) {
            Ok(draft) => drafts.push(draft),
            Err(error) => left_out.extend(each_left_out(group.origins(), &format!("{error:#}"))),
        }
    }
    Ok(drafts)
}

/// A first look at every server: the values that are surely credentials, and the variables that
/// already have a meaning.
fn survey(items: &[Importable], context: ImportContext<'_>) -> (Vec<String>, Variables) {
    let (mut known, mut in_use) = (IndexSet::new(), Variables::default());
    for item in items {
        let Component::Server(config) = &item.component else { continue };
        let mut variables = Variables::default();
        // A malformed server is reported when it is drafted.
        let _ = server::clean(&item.name, config, context, &mut variables);
        for (name, source) in variables.0 {
            match source {
                SecretOrigin::Literal(value) if is_surely_secret(&name, &value) => {
                    known.insert(value);
                }
                SecretOrigin::Literal(_) => {}
                SecretOrigin::Variable(ref own) => drop(in_use.0.insert(own.clone(), source)),
            }
        }
    }
    (known.into_iter().collect(), in_use)
}

/// A short password may be an ordinary word of any skill, and so is a database's default one.
fn is_surely_secret(name: &str, value: &str) -> bool {
    const DEFAULTS: &str =
        "postgres postgresql mariadb mongodb clickhouse elastic rabbitmq grafana";
    value.len() >= 7
        && !credentials::is_among(DEFAULTS, value)
        && credentials::judge(name, value).is_some()
}

fn files_of(dir: &Path, drafts: &[EntryDraft]) -> Files {
    let manifest =
        new_catalog::manifest(dir, drafts.iter().map(|draft| draft.entry.clone()).collect());
    let files = drafts.iter().flat_map(|draft| draft.files.clone());
    files.chain([(CATALOG_FILE.to_owned(), Blob::from_text(&manifest))]).collect()
}

/// Leaves out each entry that would not validate, or still looks as if it held a credential.
/// Returns the number of warnings on the others.
fn drop_invalid(
    dir: &Path,
    drafts: &mut Vec<EntryDraft>,
    left_out: &mut Vec<LeftOut>,
) -> Result<usize> {
    let owners = drafts
        .iter()
        .enumerate()
        .flat_map(|(index, draft)| draft.files.keys().map(move |name| (dir.join(name), index)));
    let owners: HashMap<_, _> = owners.collect();
    let (mut failed, mut warned) = (HashSet::default(), Vec::new());
    for file in validate::catalog::check_unwritten(dir, files_of(dir, drafts))? {
        for found in &file.diagnostics {
            let owner = match found.path.strip_prefix("entries.") {
                Some(rest) => rest.split('.').next().and_then(|index| index.parse().ok()),
                None => owners.get(&file.path).copied(),
            };
            if !found.is_error() && !found.code.ends_with("-credential") {
                warned.push(owner);
                continue;
            }
            let Some(draft) = owner.and_then(|index| drafts.get(index)) else {
                anyhow::bail!("the catalog would be invalid at {}: {}", found.path, found.message);
            };
            if failed.insert(owner) {
                left_out.extend(each_left_out(draft.from.clone(), &found.message));
            }
        }
    }
    let mut indices = 0..;
    drafts.retain(|_| !failed.contains(&indices.next()));
    Ok(warned.iter().filter(|owner| !failed.contains(owner)).count())
}

fn each_left_out(origins: Vec<String>, reason: &str) -> impl Iterator<Item = LeftOut> {
    origins.into_iter().map(move |what| LeftOut { what, reason: reason.to_owned() })
}

fn reasons(left_out: &[LeftOut]) -> impl Iterator<Item = String> {
    left_out.iter().map(|it| format!("left out {}: {}", it.what, it.reason))
}

/// `name` if it is free, else the first that is with a number after `separator`.
fn free_name(name: &str, separator: char, mut is_free: impl FnMut(&str) -> bool) -> String {
    let numbered = (2_u64..).map(|n| format!("{name}{separator}{n}"));
    [name.to_owned()].into_iter().chain(numbered).find(|it| is_free(it)).unwrap_or_default()
}

fn nothing_found(session: &Session<'_>, left_out: &[LeftOut], installed: usize) -> Failure {
    let (place, hint) = match session.site.project() {
        Some(root) => (format!("in {}", root.display()), "--scope user imports your own set-up"),
        None => ("at user scope".to_owned(), "--scope project imports this project's set-up"),
    };
    let own = (installed > 0)
        .then(|| format!("rigger itself installed {}", text::count(installed, "entry")));
    Failure::request(format!("found nothing to import {place}"))
        .details(reasons(left_out).chain(own))
        .hint(format!("{hint}; `rigger catalog new` starts from a skeleton"))
}
