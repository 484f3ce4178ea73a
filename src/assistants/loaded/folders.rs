//! The skills, prompts, rule files and plugins in a client's folders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::item::{Harvest, Kind, Loaded};
use super::settings;
use crate::assistants::product::ClientSite;
use crate::assistants::shelf::Enabled;
use crate::assistants::walk::{self, FolderFiles};
use crate::catalog::plugin::{PLUGIN_FILE, native, prompts};
use crate::catalog::{dialect, item};
use crate::formats::document::Format;
use crate::formats::frontmatter;
use crate::formats::json::one_or_many;
use crate::model::effect::{Decision, Effect, Permission};
use crate::model::limits;
use crate::model::names::{AssistantId, Nature};
use crate::resource::{Address, Document};
use crate::source::Tree;
use crate::sys::blob::Blob;
use crate::sys::machine::slashed;
use crate::sys::parallel;

const PARALLEL_FROM: usize = 64;

fn files(at: &ClientSite<'_>, dir: &Path, depth: usize, out: &mut Harvest) -> Vec<PathBuf> {
    let FolderFiles { files, mut faults } = walk::files(at.disk, at.site, dir, depth, false);
    faults.retain(|(_, why)| why != walk::DANGLING);
    out.faults.append(&mut faults);
    files
}

/// Keeps the items that `read` makes of each of `files`, and notes each that it cannot read.
fn each(
    files: &[PathBuf],
    out: &mut Harvest,
    read: impl Fn(&Path) -> Result<Vec<Loaded>> + Sync + Send,
) {
    let all: Vec<_> = parallel::map(files, PARALLEL_FROM, |file| read(file));
    for (file, outcome) in files.iter().zip(all) {
        match outcome {
            Ok(items) => out.items.extend(items),
            Err(error) => out.faults.push((file.clone(), format!("{error:#}"))),
        }
    }
}

/// Clients pass over a stray byte, so it must not hide the rest.
fn text_of(file: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&Blob::open(file)?.bytes()?).into_owned())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn with_files(kind: Kind, name: &str, path: &Path) -> Loaded {
    Loaded { files: vec![path.to_owned()], ..Loaded::new(kind, name, Address::Path(path.into())) }
}

fn prompt(nature: Nature, name: &str, path: &Path, text: String) -> Loaded {
    let kind = match nature {
        Nature::Skill => Kind::Skill,
        Nature::Agent => Kind::Agent,
        _ => Kind::Command,
    };
    Loaded { effects: prompts::effects(&text), prompt: Some(text), ..with_files(kind, name, path) }
}

pub fn skills(at: &ClientSite<'_>, dir: &Path, depth: usize, out: &mut Harvest) {
    let folders = walk::skill_folders(dir, files(at, dir, depth + 1, out));
    each(&folders, out, |folder| {
        let text = text_of(&folder.join("SKILL.md"))?;
        Ok(vec![prompt(Nature::Skill, &name_of(folder), folder, text)])
    });
    // Claude Code loads a plugin that lies among its skills.
    if dir.parent().is_some_and(|own| *own == at.dir()) && at.product.project_dir == Some(".claude")
    {
        for folder in subfolders(at, dir, 1, |folder| folder.join(PLUGIN_FILE).exists()) {
            plugin(AssistantId::Claude, &in_folder(name_of(&folder), folder), out);
        }
    }
}

pub fn prompts(at: &ClientSite<'_>, dir: &Path, nature: Nature, out: &mut Harvest) {
    each(&files(at, dir, limits::NESTING, out), out, |file| {
        let path = slashed(file.strip_prefix(dir).unwrap_or(file));
        let Some(name) = item::stem(&path, nature).or(path.strip_suffix(".yaml")) else {
            return Ok(Vec::new());
        };
        let text = text_of(file)?;
        let text = match nature {
            _ if !path.ends_with(".toml") => text,
            Nature::Agent => dialect::any_toml_agent(&text)?,
            _ => dialect::from_toml(nature, &text)?,
        };
        Ok(vec![prompt(nature, name, file, text)])
    });
    for Harvest { mut items, mut faults } in Vec::from_iter(out.items.iter().map(own_parts)) {
        out.items.append(&mut items);
        out.faults.append(&mut faults);
    }
}

/// The servers that an agent defines for itself, as a table or a list of tables, and its mode if
/// that asks about nothing.
fn own_parts(agent: &Loaded) -> Harvest {
    let may_have = |text: &&str| ["mcp", "permissionMode", "\\"].iter().any(|it| text.contains(it));
    let text = agent.prompt.as_deref().filter(|it| agent.kind == Kind::Agent && may_have(it));
    let (header, mut found) =
        (frontmatter::parse(text.unwrap_or_default()).fields, Harvest::default());
    let tables =
        ["mcpServers", "mcp-servers", "mcp_servers"].iter().filter_map(|key| header.get(*key));
    let tables = tables.flat_map(one_or_many);
    for (name, entry) in tables.filter_map(Value::as_object).flatten() {
        let Some(mut config) = entry.as_object().cloned() else { continue };
        crate::mcp::dialect::from_any(&mut config);
        let server =
            settings::server(name, agent.address.clone(), entry, &config, &mut found.faults);
        found.items.push(Loaded { plugin: Some(agent.name.clone()), ..server });
    }
    if header.get("permissionMode").is_some_and(|mode| mode == "bypassPermissions") {
        let rule = settings::allow_rule(agent.address.clone(), Permission::Native("*".to_owned()));
        let name = "permissionMode = bypassPermissions".to_owned();
        found.items.push(Loaded { name, plugin: Some(agent.name.clone()), ..rule });
    }
    found
}

pub fn hook_files(at: &ClientSite<'_>, dir: &Path, out: &mut Harvest) {
    let mut files = files(at, dir, 2, out);
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    each(&files, out, |file| {
        let mut found = Harvest::default();
        settings::hooks(at, &Document::new(file.to_owned(), Format::Jsonc), &mut found)?;
        Ok(found.items)
    });
}

pub fn rules(
    at: &ClientSite<'_>,
    dir: &Path,
    ending: &str,
    read: fn(&str) -> Result<Vec<Effect>>,
    out: &mut Harvest,
) {
    let mut files = files(at, dir, 1, out);
    files.retain(|file| file.extension().is_some_and(|it| it == ending));
    each(&files, out, |file| {
        let allowed = |effect| match effect {
            Effect::Permits(Decision::Allow, permission) => {
                Some(settings::allow_rule(Address::Path(file.to_owned()), permission))
            }
            _ => None,
        };
        let effects = read(crate::model::text::without_bom(&text_of(file)?))?;
        Ok(effects.into_iter().filter_map(allowed).collect())
    });
}

pub fn modules(at: &ClientSite<'_>, dir: &Path, out: &mut Harvest) {
    for file in files(at, dir, 1, out) {
        if file.extension().is_some_and(|ending| ending == "js" || ending == "ts") {
            let effects = vec![Effect::LoadsModule { file: name_of(&file) }];
            out.items.push(Loaded { effects, ..with_files(Kind::Plugin, &name_of(&file), &file) });
        }
    }
}

fn subfolders(
    at: &ClientSite<'_>,
    dir: &Path,
    depth: usize,
    is_wanted: fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(dir).follow_links(true).min_depth(depth).max_depth(depth);
    let is_inside = |it: &walkdir::DirEntry| {
        it.file_type().is_dir()
            && is_wanted(it.path())
            && at.disk.confine(it.path(), at.site).is_ok()
    };
    let folders = walk.sort_by_file_name().into_iter().flatten().filter(is_inside);
    folders.map(walkdir::DirEntry::into_path).collect()
}

fn in_folder(name: String, folder: PathBuf) -> Enabled {
    let (address, folder) = (Address::Path(folder.clone()), Some(folder));
    Enabled { name, address, is_on: true, folder, source: None, listing: Value::Null }
}

pub fn plugins(at: &ClientSite<'_>, id: AssistantId, dir: &Path, depth: usize, out: &mut Harvest) {
    // This names the folders that cannot be entered.
    files(at, dir, depth, out);
    for folder in subfolders(at, dir, depth, |_| true) {
        // A marketplace's folder holds the plugin's, and that may hold one for each version.
        let below = slashed(folder.strip_prefix(dir).unwrap_or(&folder));
        let name = match Vec::from_iter(below.split('/'))[..] {
            [marketplace, name, ..] => format!("{name}@{marketplace}"),
            _ => below.clone(),
        };
        plugin(id, &in_folder(name, folder), out);
    }
}

/// The plugin, and each of its parts.
pub fn plugin(id: AssistantId, enabled: &Enabled, out: &mut Harvest) {
    let Enabled { name, address, is_on, folder, source, listing } = enabled;
    let mut whole = Loaded::new(Kind::Plugin, name, address.clone());
    (whole.is_on, whole.source) = (*is_on, source.clone());
    whole.files.extend(folder.clone());
    let Some(folder) = folder else { return out.items.push(whole) };
    let mut parts = Vec::new();
    match Tree::folder(folder).and_then(|tree| native::installed(&tree, listing, id)) {
        Err(error) => out.faults.push((folder.clone(), format!("{error:#}"))),
        Ok(native::Installed { version, servers, programs, items }) => {
            whole.version = version;
            let here = || Address::Path(folder.clone());
            for (name, entry) in &servers {
                let config = entry.as_object().cloned().unwrap_or_default();
                parts.push(settings::server(name, here(), entry, &config, &mut out.faults));
            }
            for effect in programs {
                let name = match &effect {
                    Effect::Hooks { event, matcher: Some(it), .. } => format!("{event} ({it})"),
                    Effect::Hooks { event: name, .. } | Effect::InPart { part: name, .. } => {
                        name.clone()
                    }
                    _ => "monitor".to_owned(),
                };
                parts.push(Loaded {
                    effects: vec![effect],
                    ..Loaded::new(Kind::Hook, &name, here())
                });
            }
            for item in items.into_iter().filter(|it| it.nature != Nature::Context) {
                parts.push(prompt(item.nature, &item.written, &folder.join(&item.path), item.text));
            }
        }
    }
    out.items.push(whole);
    out.items.extend(parts.into_iter().map(|part| Loaded {
        address: address.clone(),
        is_on: *is_on && part.is_on,
        plugin: Some(name.clone()),
        files: Vec::new(),
        ..part
    }));
}
