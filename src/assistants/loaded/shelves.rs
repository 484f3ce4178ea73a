//! Where a client loads things from, as its description tells.

use std::path::PathBuf;

use crate::assistants::client::{
    Agents, Client, CommandSupport, Contexts, Hooks, Plugins, SkillSupport,
};
use crate::assistants::clients::claude;
use crate::assistants::product::{ClientSite, ScopedPath};
use crate::assistants::render::contexts::ContextSlot;
use crate::assistants::render::hooks::HookFile;
use crate::assistants::shelf::{Shelf, ShelfContent};
use crate::model::names::{Nature, Site};

/// `at` is the user's site or a project's, which stands for its local one too.
pub fn of(client: &Client, at: &ClientSite<'_>) -> Vec<Shelf> {
    if at.site.project().is_some() && at.product.project_dir.is_none() {
        return Vec::new();
    }
    let (mut shelves, mut in_root_files) = (documents(client, at), Vec::new());
    // Custom code is taken to use the usual folders; `other_shelves` names any others.
    let (usual_agents, usual_commands) = (ScopedPath::both("agents"), ScopedPath::both("commands"));
    let mut add = |place: ScopedPath, content| {
        shelves.extend(place.get(at.site).map(|it| Shelf::new(fixed_part(at, it), content)));
    };
    match &client.agents {
        Some(Agents::Markdown { file, .. }) => add(*file, ShelfContent::Prompts(Nature::Agent)),
        Some(Agents::Custom(_)) => add(usual_agents, ShelfContent::Prompts(Nature::Agent)),
        None => {}
    }
    let commands = ShelfContent::Prompts(Nature::Command);
    match &client.commands {
        Some(CommandSupport::Unchanged(file)) => add(ScopedPath::both(file), commands),
        Some(CommandSupport::Prompt(file)) => add(*file, commands),
        Some(CommandSupport::Markdown(format)) => add(format.file, commands),
        Some(CommandSupport::Skill(folder)) => add(*folder, ShelfContent::Skills { depth: 2 }),
        Some(CommandSupport::Custom(_)) => add(usual_commands, commands),
        None => {}
    }
    if let Some(Plugins::Modules { dir, .. }) = client.plugins {
        add(ScopedPath::both(dir), ShelfContent::Modules);
    }
    if let Some(Hooks::Native(format)) = &client.hooks
        && let HookFile::Own(file) = format.file
    {
        add(ScopedPath::both(file), ShelfContent::HookFiles);
    }
    if let Some(rules) = &client.scoped_rules {
        add(rules.file, ShelfContent::Instructions);
    }
    if let Some(Contexts::Files(files)) = &client.contexts {
        let file = |slot: &Option<ContextSlot>| match slot {
            Some(ContextSlot::Block(file) | ContextSlot::Rule(file, _)) => Some(*file),
            _ => None,
        };
        add(
            ScopedPath { user: file(&files.user), project: file(&files.project) },
            ShelfContent::Instructions,
        );
        let in_root = files.first_of.iter().filter_map(|name| Some(at.site.project()?.join(name)));
        in_root_files.extend(in_root.map(|file| Shelf::new(file, ShelfContent::Instructions)));
    }
    if client.contexts.is_some() {
        add(ScopedPath::each("AGENTS.md", "./AGENTS.md"), ShelfContent::Instructions);
    }
    let skills = match &client.skills {
        Some(SkillSupport::Shared(skills)) => skills.folders(at),
        Some(SkillSupport::Custom(_)) => vec![(at.path("skills"), 1)],
        None => Vec::new(),
    };
    shelves.extend(
        skills.into_iter().map(|(dir, depth)| Shelf::new(dir, ShelfContent::Skills { depth })),
    );
    if let Some(folder) = client.borrowed_skills.get(at.site) {
        shelves.push(Shelf::new(at.path(folder), ShelfContent::Skills { depth: 1 }).borrowed());
    }
    shelves.extend(in_root_files.into_iter().chain((client.other_shelves)(at)));
    shelves
}

fn documents(client: &Client, at: &ClientSite<'_>) -> Vec<Shelf> {
    let mut shelves = Vec::new();
    let local = at.site.project().map(|root| Site::Local(root.to_owned()));
    let places = [*at].into_iter().chain(local.iter().map(|site| ClientSite { site, ..*at }));
    let files = places.flat_map(|at| client.servers.iter().flat_map(move |it| it.files(&at)));
    for (document, key, syntax) in files {
        shelves.extend(syntax.is_none().then(|| Shelf::settings(document.clone())));
        shelves.push(Shelf::servers(document, &[key], syntax));
    }
    for config in (client.other_configs)(at) {
        let tables = config.servers.iter().filter(|keys| !keys.contains(&"*"));
        shelves.extend(tables.map(|keys| Shelf::servers(config.document.clone(), keys, None)));
        shelves.push(Shelf::settings(config.document));
    }
    if let Some(Hooks::Native(format)) = &client.hooks {
        shelves.extend(format.document(at).map(Shelf::settings));
    }
    shelves.extend(client.adapter.as_ref().and_then(|it| it.document(at)).map(Shelf::settings));
    if client.claude_hooks.as_ref().is_some_and(|it| it.for_user || *at.site != Site::User) {
        let settings = claude::documents::settings_files(at.machine, at.site);
        shelves.extend(settings.map(|document| Shelf::settings(document).borrowed()));
    }
    shelves
}

/// The path up to the first name that holds `{name}` or `{catalog}`.
fn fixed_part(at: &ClientSite<'_>, pattern: &str) -> PathBuf {
    let names = pattern.split('/').take_while(|name| !name.contains('{'));
    at.path(&Vec::from_iter(names).join("/"))
}
