//! The locks of the `skills` program. They hold a hash of each skill's files, and no commit.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
use serde::Deserialize;

use super::placed::{PlacedFile, Seal};
use super::{Dependency, Setup};
use crate::assistants;
use crate::formats::json::{self, JsonDialect};
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::sys::machine::Machine;

pub const PROJECT_LOCK: &str = "skills-lock.json";
pub const USER_LOCK: &str = ".skill-lock.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LockedSkill {
    source: String,
    #[serde(default)]
    source_type: String,
    source_url: Option<String>,
    #[serde(rename = "ref")]
    pin: Option<String>,
    skill_path: Option<String>,
    computed_hash: Option<String>,
    skill_folder_hash: Option<String>,
}

pub fn read(machine: &Machine, site: &Site, file: &Path, text: &str) -> Result<Setup> {
    let root =
        json::parse(text, JsonDialect::Jsonc).map_err(|error| super::invalid(file, error))?;
    let root = root.map(|root| root.to_value()).unwrap_or_default();
    let skills = root["skills"].as_object();
    let skills = skills.ok_or_else(|| super::invalid(file, "expected an object \"skills\""))?;
    let own = |id: &AssistantId| assistants::get(*id).product.dir(machine, site).join("skills");
    let folders: IndexSet<_> =
        AssistantId::ALL.iter().map(own).chain([super::shared_skills(machine, site)]).collect();
    let mut setup = Setup::default();
    for (name, locked) in skills {
        let Ok(locked) = LockedSkill::deserialize(locked) else {
            setup.leave_out(name, "the lock does not say where the skill came from");
            continue;
        };
        let address = locked.source_url.as_ref().filter(|it| !it.is_empty());
        let address = address.unwrap_or(&locked.source);
        let (source, is_repository) = match &*locked.source_type {
            "node_modules" => {
                setup.leave_out(name, "the skill comes with an npm package");
                continue;
            }
            "local" => (super::local_source(file, &locked.source), false),
            "gitlab" if !address.contains(':') => (format!("https://gitlab.com/{address}"), true),
            "github" | "gitlab" | "git" | "" => (super::remote_source(address), true),
            _ if address.contains("://") => (address.clone(), false),
            _ => (format!("https://{address}"), false),
        };
        let seal = Seal::Folder(locked.computed_hash.or(locked.skill_folder_hash));
        let places = folders.iter().map(|folder| folder.join(folder_name(name)));
        setup.dependencies.push(Dependency {
            label: name.clone(),
            source,
            pin: is_repository.then(|| locked.pin.unwrap_or_else(|| "HEAD".to_owned())),
            skills: vec![name.clone()],
            skill_file: locked.skill_path.filter(|_| is_repository),
            placed: places.filter_map(|path| PlacedFile::at(path, seal.clone())).collect(),
            ..Dependency::default()
        });
    }
    Ok(setup)
}

fn folder_name(skill: &str) -> String {
    let lower = skill.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
    let name = text::join(words.filter(|word| !word.is_empty()), "-");
    Some(name.trim_matches(['.', '-']))
        .filter(|it| !it.is_empty())
        .unwrap_or("unnamed-skill")
        .into()
}
