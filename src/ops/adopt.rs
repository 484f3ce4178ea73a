//! `adopt`: a server that was added by hand moves into the manifest.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::catalog::snippet::{Snippet, SnippetServer};
use crate::engine::intent::Intent;
use crate::engine::inventory::{InventoryItem, Standing};
use crate::engine::session::Session;
use crate::engine::snippet::{self, PastedSecret};
use crate::engine::transaction::Report;
use crate::mcp::input::{Binding, Bindings};
use crate::mcp::server::Server;
use crate::model::error::Failure;
use crate::model::{names, text};
use crate::resolve::answers::Answers;
use crate::store::manifest;

/// Moves `session` to the server's scope.
pub fn adopt(session: &mut Session<'_>, name: &str, flags: &Answers) -> Result<Report> {
    session.ensure_confirmable()?;
    let copies = find(session, name)?;
    session.site = copies[0].site.clone();
    let session = &*session;
    let written = one_definition(session, &copies)?;
    if session.manifest(&session.site)?.servers.contains_key(name) && !session.options.overwrite {
        let failure = Failure::request(format!("the manifest already has a [servers.{name}]"));
        return Err(failure.hint("--overwrite replaces that table with this server").into());
    }
    let mut answers = flags.to_bindings();
    let pasted = snippet::pasted(session, &written);
    for PastedSecret { secret, .. } in &pasted {
        answers.entry(secret.clone()).or_insert(Binding::Variable(secret.clone()));
    }
    guard_secrets(session, &copies[0], &pasted, &answers)?;
    let snippet = Snippet { servers: vec![written], ..Snippet::default() }.typed();
    let (roots, answers) = snippet::requested(session, &snippet, &answers.into())?;
    let assistants = BTreeSet::from_iter(copies.iter().filter_map(|copy| copy.keeper));
    let intent = Intent {
        install: Some((&roots, assistants.into_iter().collect())),
        replaces: copies.iter().map(|copy| copy.address.clone()).collect(),
        answers,
        ..Intent::default()
    };
    intent.apply(session, "adopt", &session.site)
}

fn place(session: &Session<'_>, item: &InventoryItem) -> String {
    let file = session.machine.show(&item.file, &item.site);
    format!("{file} ({}, {} scope)", text::join(item.keeper, ""), item.site.scope())
}

/// The unmanaged servers of that name, which are at one scope.
fn find(session: &Session<'_>, name: &str) -> Result<Vec<InventoryItem>> {
    let (servers, _) = super::loaded_servers(session)?;
    let (named, others): (Vec<_>, Vec<_>) = servers.into_iter().partition(|it| it.name == name);
    let why_not = |item: &InventoryItem| match (&item.record, &item.plugin, item.keeper) {
        (Some(record), ..) => Some(format!("rigger installed it, as {}", record.id)),
        (_, Some(plugin), _) => Some(format!("the server is a part of {plugin}")),
        (.., None) => Some("rigger does not write to its file".to_owned()),
        (.., Some(keeper)) if !session.is_flagged(keeper) => {
            Some(format!("the file is {keeper}'s"))
        }
        _ if !item.is_on => Some("the server is switched off".to_owned()),
        _ if item.server.is_none() => {
            Some("the entry names no command or URL that can be read".to_owned())
        }
        _ if names::slug(name) != name => Some(format!(
            "a manifest cannot have this name; rename it to {} first",
            names::slug(name)
        )),
        _ => None,
    };
    let (free, taken): (Vec<_>, Vec<_>) = named.into_iter().partition(|it| why_not(it).is_none());
    if free.is_empty() {
        let unmanaged = others.iter().filter(|it| it.standing == Standing::Unmanaged);
        let hint = match text::closest(name, unmanaged.map(|it| it.name.as_str())) {
            Some(near) if taken.is_empty() => format!("did you mean {near}?"),
            _ => "`rigger mcp ls --all` lists the servers".to_owned(),
        };
        let reasons = taken
            .iter()
            .map(|it| format!("{}: {}", place(session, it), text::join(why_not(it), "")));
        let failure = Failure::request(format!("there is no server \"{name}\" to adopt"));
        return Err(failure.details(reasons).hint(hint).into());
    }
    if free.iter().any(|it| it.site != free[0].site) {
        let failure = Failure::request(format!("\"{name}\" is at several scopes"));
        let places = free.iter().map(|it| place(session, it));
        return Err(failure.details(places).hint("choose one with --scope").into());
    }
    Ok(free)
}

/// Copies that differ in anything, a secret included, would lose that to the first.
fn one_definition(session: &Session<'_>, copies: &[InventoryItem]) -> Result<SnippetServer> {
    let mut servers = Vec::from_iter(copies.iter().filter_map(|copy| copy.server.as_ref()));
    servers.sort_by_key(|server| server.extras.is_empty());
    let extras = |it: &Server<String>| {
        Vec::from_iter(it.extras_as_json().filter(|(key, _)| key != "enabled" && key != "disabled"))
    };
    let is_same = |it: &&Server<String>| {
        it.transport == servers[0].transport
            && (extras(it).is_empty() || extras(it) == extras(servers[0]))
    };
    let (name, Some(server)) =
        (&copies[0].name, servers.first().filter(|_| servers.iter().all(is_same)))
    else {
        let failure = Failure::request(format!("the copies of \"{}\" differ", copies[0].name));
        let places = copies.iter().map(|it| place(session, it));
        return Err(failure.details(places).hint("choose one with --assistant").into());
    };
    let mut config = server.to_config(server.shape);
    config.extend(server.extras_as_json());
    Ok(SnippetServer { is_typed: true, ..SnippetServer::new(name, config.into()) })
}

/// The config may be the only place that has a secret, and the plan takes it out of there.
fn guard_secrets(
    session: &Session<'_>,
    item: &InventoryItem,
    pasted: &[PastedSecret],
    answers: &Bindings,
) -> Result<()> {
    let (mut unsaved, mut first_unsaved, options) = (Vec::new(), None, &session.options);
    let file = session.machine.show(&item.file, &item.site);
    for PastedSecret { secret, place, value } in pasted {
        if let Some(Binding::Variable(variable)) = answers.get(secret)
            && std::env::var(variable).ok().as_ref() != Some(value)
        {
            unsaved.push(format!("{variable} does not hold the value at {place} in {file}"));
            first_unsaved.get_or_insert(secret);
        }
    }
    if let Some(secret) = first_unsaved {
        let id = manifest::server_id(&item.name);
        let failure =
            Failure::request("the config may have the only copy of a secret").hint(format!(
                "export the value, or store it and pass --secret-cmd {secret}=<command>; \
             --overwrite goes on, and leaves it in the backup only"
            ));
        if options.overwrite || options.dry_run || session.may_ask() {
            unsaved.iter().for_each(|line| session.dialog.warn(line));
        }
        let question = format!("{id} will not work until you export it. Go on?");
        if !(options.overwrite
            || options.dry_run
            || session.may_ask() && session.dialog.confirm(&question)?)
        {
            return Err(failure.details(unsaved).into());
        }
    }
    if !pasted.is_empty() {
        session.dialog.warn(
            "the backup keeps the old entry with its secret, so that `rigger undo` can put it back; \
             `rigger clean --backups` deletes it",
        );
    }
    Ok(())
}
