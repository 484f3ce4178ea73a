//! One function for each command: it opens the sources, decides the desired state, and hands it
//! to the planner. Whatever needs a person goes through a `Dialog`. What several commands read is
//! here, since none imports another.

pub mod adopt;
pub mod assistants;
pub mod audit;
pub mod catalogs;
pub mod check;
pub mod clean;
pub mod config;
pub mod doctor;
pub mod exec;
pub mod guardrail_test;
pub mod hook;
pub mod import;
pub mod info;
pub mod init;
pub mod install;
pub mod list;
pub mod new;
pub mod remove;
pub mod search;
pub mod server_test;
pub mod switch;
pub mod sync;
pub mod tools;
pub mod undo;
pub mod update;

use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::engine::catalogs::CatalogRef;
use crate::engine::inventory::{self, InventoryItem, Kind};
use crate::engine::session::Session;
use crate::engine::updates::Unreachable;
use crate::mcp::input::Binding;
use crate::resolve::select::FoundEntry;
use crate::source::Want;
use crate::store::record::Record;

type OpenedCatalog = (CatalogRef, Result<Arc<Catalog>>);

/// The config's catalogs whose names are wanted, at their releases.
fn open_registered(
    session: &Session<'_>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<OpenedCatalog>> {
    let wanted = session.config.catalogs().iter().filter(|it| is_wanted(&it.name));
    let refs: Vec<_> =
        wanted.map(|it| session.registered(it, Want::Released)).collect::<Result<_>>()?;
    let opened = session.open(&refs);
    Ok(refs.into_iter().zip(opened).collect())
}

/// The entries of the config's catalogs, and the catalogs that cannot be read.
fn offered(session: &Session<'_>) -> Result<(Vec<FoundEntry>, Vec<Unreachable>)> {
    let (mut offered, mut unreachable) = (Vec::new(), Vec::new());
    for (CatalogRef { name, .. }, opened) in open_registered(session, |_| true)? {
        match opened {
            Ok(catalog) => offered.extend(FoundEntry::all(&catalog)),
            Err(error) => {
                unreachable.push(Unreachable { catalog: name, error: format!("{error:#}") })
            }
        }
    }
    Ok((offered, unreachable))
}

/// The servers that the assistants load here, and the records. It warns of files that it cannot read.
fn loaded_servers(session: &Session<'_>) -> Result<(Vec<InventoryItem>, Vec<Arc<Record>>)> {
    let mut found = inventory::take(session, &inventory::sites(session))?;
    for unread in &found.unread {
        let file = session.machine.show(&unread.file, &unread.site);
        session.dialog.warn(&format!("{file} cannot be read: {}", unread.reason));
    }
    found.items.retain(|item| item.kind == Kind::Server);
    Ok((found.items, found.records))
}

/// The variables that the user named for an entry's secrets.
fn bound_variables(record: &Record) -> impl Iterator<Item = &str> {
    record.bindings.values().filter_map(|binding| match binding {
        Binding::Variable(name) => Some(name.as_str()),
        _ => None,
    })
}
