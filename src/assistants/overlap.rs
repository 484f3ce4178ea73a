//! Clients read each other's files. This finds what another reader gets wrong, gets twice, or misses.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{Contexts, SkillSupport};
use super::clients;
use super::product::ClientSite;
use super::render::servers::{Foreign, ForeignReading};
use super::shared::skills::SharedSkills;
use crate::formats::variables;
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::resource::disk::Disk;
use crate::resource::{Content, Document, Resource};

pub struct Overlap {
    pub text: String,
    /// Whether a server gets a reference in place of its secret, or what is meant for another.
    pub is_fault: bool,
}

/// What goes wrong for each client that `is_in_use`: with the `planned` resources, or without a plan,
/// with those on disk.
pub fn problems(
    disk: &Disk<'_>,
    site: &Site,
    planned: Option<&[&Resource]>,
    is_in_use: impl Fn(AssistantId) -> bool,
) -> Vec<Overlap> {
    let in_plan = |document: &Document, key: &str| {
        let server = |it: &&Resource| match (it.address.keys(), &it.content) {
            ([table, name], Content::Value(entry))
                if table == key && it.address.file() == document.file =>
            {
                Some((name.clone(), entry.clone()))
            }
            _ => None,
        };
        Vec::from_iter(planned.unwrap_or_default().iter().filter_map(server))
    };
    let files = planned.map(|all| Vec::from_iter(all.iter().map(|it| it.address.file())));
    let mut problems = Vec::new();
    for &id in AssistantId::ALL {
        let client = clients::get(id);
        let at = ClientSite::new(disk, site, &client.product);
        if let Some(SkillSupport::Shared(skills)) = &client.skills {
            let text = doubled_skills(&at, skills, files.as_deref());
            problems.extend(text.map(|text| Overlap { text, is_fault: false }));
        }
        if let (Some(Contexts::Files(instructions)), Some(root)) =
            (&client.contexts, site.project())
            && let Some((first, hidden)) = instructions.hidden(disk, root, files.as_deref())
            && is_in_use(id)
        {
            let [first, hidden] = [first, hidden].map(|file| disk.machine.show(&file, site));
            let text = format!(
                "{} reads {first} in place of {hidden}; copy what it needs into {first}",
                at.title()
            );
            problems.push(Overlap { text, is_fault: false });
        }
        let Some(servers) = &client.servers else { continue };
        if planned.is_none() && is_in_use(id) {
            let merges = servers.harmful_merges(&at).into_iter();
            problems.extend(merges.map(|text| Overlap { text, is_fault: true }));
        }
        let on_disk = |document: &Document, key: &str| {
            let table = at.read(document).ok().and_then(|it| it[key].as_object().cloned());
            Vec::from_iter(table.unwrap_or_default())
        };
        for foreign in servers.also_reads.iter().filter(|it| it.reading != ForeignReading::Right) {
            let Some(document) = foreign.document(&at) else { continue };
            let mut found = match planned {
                Some(_) => in_plan(&document, foreign.key),
                None => on_disk(&document, foreign.key),
            };
            let references = |entry: &Value| {
                let text = entry.to_string();
                variables::references(&text, foreign.syntax.reserved()).next().is_some()
            };
            found
                .retain(|(_, entry)| foreign.reading == ForeignReading::Twice || references(entry));
            if found.is_empty() || !is_in_use(id) {
                continue;
            }
            let own = servers.own_documents(&at).into_iter();
            let own = own.flat_map(|it| [on_disk(&it, servers.key), in_plan(&it, servers.key)]);
            let own = BTreeSet::from_iter(own.flatten().map(|(name, _)| name));
            let names = found.iter().map(|(name, _)| name).filter(|name| match foreign.reading {
                ForeignReading::Twice => own.contains(*name),
                _ => !own.contains(*name),
            });
            let names = Vec::from_iter(names);
            if !names.is_empty() {
                let file = disk.machine.show(&document.file, site);
                let text = describe(id, foreign, &file, &text::some_of(&names));
                let is_fault = foreign.reading == ForeignReading::ReferencesAsText;
                problems.push(Overlap { text, is_fault });
            }
        }
    }
    problems
}

fn doubled_skills(
    at: &ClientSite<'_>,
    skills: &SharedSkills,
    planned: Option<&[&Path]>,
) -> Option<String> {
    let dirs = [skills.dir(at), at.path(skills.doubled_by.get(at.site)?)];
    let planned_in = |dir: &PathBuf| {
        let inside = planned.into_iter().flatten().filter(|path| path.parent() == Some(dir));
        BTreeSet::from_iter(inside.filter_map(|path| path.file_name()))
    };
    let coming = dirs.each_ref().map(planned_in);
    if dirs.iter().zip(&coming).any(|(dir, names)| names.is_empty() && !at.disk.exists(dir)) {
        return None;
    }
    let candidates: BTreeSet<_> = match &planned {
        Some(_) => coming.iter().flatten().map(|name| name.to_os_string()).collect(),
        None => dirs[0].read_dir().ok()?.flatten().map(|it| it.file_name()).collect(),
    };
    let is_in_both = |name: &&OsString| {
        dirs.iter().zip(&coming).all(|(dir, names)| {
            names.contains(name.as_os_str()) || at.disk.exists(&dir.join(name).join("SKILL.md"))
        })
    };
    let names = Vec::from_iter(candidates.iter().filter(is_in_both).map(|name| name.display()));
    let other = at.machine.show(&dirs[1], at.site);
    (!names.is_empty()).then(|| {
        let (client, names) = (at.title(), text::some_of(&names));
        format!("{client} also reads {other}, and so lists {names} twice; a skill that is there needs no copy for {client}")
    })
}

fn describe(id: AssistantId, foreign: &Foreign, file: &str, names: &str) -> String {
    let client = clients::get(id).title();
    match foreign.reading {
        ForeignReading::ReferencesAsText => format!(
            "{client} also reads {file} and fills in no variable there, so {names} would get a reference in place of its value; a copy of its own wins: add --assistant {id}, and if that skips the server, do not approve it in {client}"
        ),
        ForeignReading::NotWithReferences => format!(
            "{client} also reads {file}, but ignores the whole file because of the variables in {names}; add --assistant {id} for what it should have"
        ),
        _ => format!("{client} reads both {file} and its own file, and may start {names} twice"),
    }
}
