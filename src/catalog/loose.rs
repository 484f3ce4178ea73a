//! The skills, agents, commands and rules that lie in a source with no manifest to list them.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::dialect::CODEX_PROMPT;
use super::entry::{Entry, EntryBody, PartSource};
use super::item::{self, SourceItem};
use super::naming::{self, AuthorsName};
use super::survey::{PART_FOLDERS, SKILL_FILE, Survey};
use super::{join, last_name, parent};
use crate::formats::frontmatter;
use crate::model::names::{AssistantId, Nature};
use crate::model::text;
use crate::source::Tree;

/// Where assistants keep a project's own parts. A repository often has a copy in several of them.
const ASSISTANT_FOLDERS: [(&str, Option<AssistantId>); 7] = [
    (".agents", None),
    (".claude", Some(AssistantId::Claude)),
    (".opencode", Some(AssistantId::Opencode)),
    (".github", Some(AssistantId::Copilot)),
    (".codex", Some(AssistantId::Codex)),
    (".gemini", Some(AssistantId::Gemini)),
    (".cursor", Some(AssistantId::Cursor)),
];
const SAMPLE_FOLDERS: [&str; 6] =
    ["docs", "example", "examples", "samples", "template", "templates"];
const COMMAND_KEYS: [&str; 3] = ["argument-hint", "allowed-tools", "model"];

/// What a part's place says about it. Of two with one name, the earlier place counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlaceRank {
    /// Where a repository publishes such parts.
    Usual,
    /// Where an assistant loads it for work on the repository itself.
    Assistant,
    Deep,
    /// Among samples, or in a hidden folder.
    Aside,
}

pub struct Loose {
    pub place: PlaceRank,
    pub item: SourceItem,
    /// The same part in the folders of other assistants.
    forms: Vec<SourceItem>,
}

impl PlaceRank {
    pub fn is_published(self) -> bool {
        matches!(self, Self::Usual | Self::Deep)
    }

    /// `dir` holds the part.
    pub fn of(dir: &str) -> Self {
        let mut above = dir.split('/').take_while(|name| !PART_FOLDERS.contains(name));
        if assistant_folder(dir).is_some() {
            Self::Assistant
        } else if above.any(|name| name.starts_with('.') || SAMPLE_FOLDERS.contains(&name)) {
            Self::Aside
        } else if dir.is_empty() || PART_FOLDERS.contains(&first_name(dir)) {
            Self::Usual
        } else {
            Self::Deep
        }
    }
}

impl Loose {
    fn new(place: PlaceRank, item: SourceItem) -> Self {
        Self { place, item, forms: Vec::new() }
    }

    pub fn into_entry(self) -> Entry {
        let Self { item, mut forms, .. } = self;
        let (id, description) = (item.id(), item.description.clone());
        if item.nature == Nature::Skill && item.name == item.written {
            return Entry::universal(id, description, EntryBody::Skill { at: Some(item.path) });
        }
        forms.iter_mut().for_each(|form| form.name.clone_from(&item.name));
        Entry::universal(
            id,
            description,
            EntryBody::Part(Box::new(PartSource::Loose { item, forms })),
        )
    }
}

pub fn skills(tree: &Tree, survey: &Survey, root_name: &str) -> Vec<Loose> {
    let has_folder = survey.skills.iter().any(|dir| first_name(dir) == "skills");
    let read = |dir: &String| {
        let is_near_top = !has_folder && dir.matches('/').count() < 2;
        let place = match PlaceRank::of(parent(dir)) {
            _ if dir == "skills" => PlaceRank::Usual,
            _ if dir == "template" || dir.starts_with('.') && !dir.contains('/') => {
                PlaceRank::Aside
            }
            PlaceRank::Usual | PlaceRank::Deep if is_near_top || first_name(dir) == "skills" => {
                PlaceRank::Usual
            }
            PlaceRank::Usual => PlaceRank::Deep,
            other => other,
        };
        Loose::new(place, SourceItem::skill(tree, dir, root_name))
    };
    tree.prefetch(survey.skills.iter().map(|dir| join(dir, SKILL_FILE)));
    survey.skills.iter().map(read).collect()
}

/// The files whose ending or folder says what they are. `root_name` may be such a folder.
pub fn files(
    tree: &Tree,
    survey: &Survey,
    root_name: &str,
    warnings: &mut Vec<String>,
) -> Vec<Loose> {
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for path in &survey.files {
        let inner = assistant_folder(path).and_then(|_| path.split_once('/'));
        let inner = inner.map_or(path.as_str(), |(_, inner)| inner);
        let by_folder = [inner.split_once('/').unwrap_or_default(), (root_name, path)]
            .into_iter()
            .find_map(|(folder, rest)| Some((nature_of_folder(folder)?, rest)));
        let by_ending = item::nature_by_ending(path).map(|nature| (nature, last_name(path)));
        let Some((nature, rest)) = by_ending.or(by_folder) else { continue };
        let Some(stem) = item::stem(rest, nature) else { continue };
        let name = if nature == Nature::Command { stem } else { last_name(stem) };
        match SourceItem::file(tree, nature, path, name) {
            // A folder of that name may as well hold a program's agents and their notes.
            Ok(item)
                if by_ending.is_none() && nature == Nature::Agent && item.description.is_none() =>
            {
                unread.extend((PlaceRank::of(parent(path)) == PlaceRank::Usual).then_some(path));
            }
            Ok(item) => found.push(Loose::new(PlaceRank::of(parent(path)), item)),
            Err(error) => warnings.push(format!("left out: {error:#}")),
        }
    }
    warnings.extend(unrecognised(&unread));
    found
}

/// The agents and commands among `paths`, known by their text.
pub fn by_content(tree: &Tree, paths: &[&String], warnings: &mut Vec<String>) -> Vec<Loose> {
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    tree.prefetch(paths);
    for path in paths {
        let Some(stem) = item::stem(path, Nature::Agent) else { continue };
        let read = |text: String| {
            SourceItem::of_text(nature_of_text(path, &text)?, path, last_name(stem), text).ok()
        };
        match tree.text(path).ok().flatten().and_then(read) {
            Some(item) => found.push(Loose::new(PlaceRank::Usual, item)),
            None => unread.extend(path.contains('/').then_some(*path)),
        }
    }
    let folders: HashSet<_> = found.iter().map(|it| parent(&it.item.path)).collect();
    unread.retain(|path| folders.contains(parent(path)));
    warnings.extend(unrecognised(&unread));
    found
}

fn unrecognised(paths: &[&String]) -> Option<String> {
    let reason = "without the frontmatter of an agent or a command";
    (!paths.is_empty()).then(|| format!("left out, {reason}: {}", text::some_of(paths)))
}

/// A file that was named alone, in the folder `folder`.
pub fn single(folder: &str, file: &str, text: String) -> anyhow::Result<Option<Loose>> {
    let nature = item::nature_by_ending(file)
        .or_else(|| nature_of_folder(folder).filter(|_| !file.ends_with(".toml")))
        .or_else(|| nature_of_text(file, &text))
        .or_else(|| file.ends_with(".toml").then_some(Nature::Command));
    let Some((nature, name)) = nature.and_then(|it| Some((it, item::stem(file, it)?))) else {
        return Ok(None);
    };
    Ok(Some(Loose::new(PlaceRank::Usual, SourceItem::of_text(nature, file, name, text)?)))
}

/// Each part once, under its final name. Of namesakes in unlike places, the better place counts.
pub fn settle(tree: &Tree, mut found: Vec<Loose>, warnings: &mut Vec<String>) -> Vec<Loose> {
    let order = |it: &Loose| assistant_folder(&it.item.path).map(|(order, _)| order);
    // Only a skill in an assistant's folder may be meant for others too.
    let is_private = |it: &Loose| it.item.nature != Nature::Skill && !it.place.is_published();
    found.sort_by_key(|it| (is_private(it), it.place, order(it)));
    let (mut kept, mut firsts) = (Vec::<Loose>::new(), IndexMap::new());
    for mut other in found {
        let key = naming::key(other.item.nature, &other.item.name);
        let at = *firsts.entry(key).or_insert(kept.len());
        match kept.get_mut(at) {
            Some(first) if other.place == PlaceRank::Assistant && order(first) != order(&other) => {
                other.item.only_for = assistant_folder(&other.item.path).and_then(|it| it.1);
                if other.item.nature != Nature::Skill && first.place == PlaceRank::Assistant {
                    first.forms.push(other.item);
                }
            }
            Some(first) if first.place != other.place => {
                if other.place == PlaceRank::Deep && first.item.text != other.item.text {
                    let (id, here, there) = (first.item.id(), &first.item.path, &other.item.path);
                    let dir =
                        if other.item.nature == Nature::Skill { there } else { parent(there) };
                    warnings.push(format!(
                        "{id} is the one in {here}; for the other, add //{dir} to the source"
                    ));
                }
            }
            _ => kept.push(other),
        }
    }
    let offers: Vec<_> = kept.iter().map(|it| offer(&it.item)).collect();
    tree.prefetch(naming::namesakes(&offers).map(|at| &kept[at].item.path));
    let names = naming::decide(&offers, |at| kept[at].item.fingerprint(tree, ""));
    let mut unique = IndexMap::new();
    for (mut loose, name) in kept.into_iter().zip(names) {
        loose.item.name = name;
        unique.entry(naming::key(loose.item.nature, &loose.item.name)).or_insert(loose);
    }
    unique.into_values().collect()
}

/// The owner is the nearest folder that says more than the part's nature or name.
fn offer(item: &SourceItem) -> AuthorsName {
    let dir = if item.nature == Nature::Skill { &item.path } else { parent(&item.path) };
    let is_own =
        |name: &str| naming::key(item.nature, name) == naming::key(item.nature, &item.name);
    let owner = dir.rsplit('/').find(|name| !is_own(name) && !PART_FOLDERS.contains(name));
    AuthorsName {
        owner: owner.unwrap_or_default().to_owned(),
        nature: item.nature,
        name: item.name.clone(),
    }
}

fn nature_of_folder(name: &str) -> Option<Nature> {
    match name {
        "agents" | "subagents" => Some(Nature::Agent),
        "commands" => Some(Nature::Command),
        "rules" => Some(Nature::Context),
        _ => None,
    }
}

fn nature_of_text(file: &str, text: &str) -> Option<Nature> {
    if file.ends_with(".toml") {
        return text.contains(CODEX_PROMPT).then_some(Nature::Agent);
    }
    let markdown = frontmatter::parse(text);
    let has = |key: &str| markdown.fields.contains_key(key);
    let takes_arguments = markdown.body.contains("$ARGUMENTS");
    if has("title") || has("layout") || has("about") {
        // A site's page, or a form for issues.
        None
    } else if has("name") && has("description") && !has("argument-hint") && !takes_arguments {
        Some(Nature::Agent)
    } else {
        (takes_arguments || COMMAND_KEYS.into_iter().any(has)).then_some(Nature::Command)
    }
}

/// The folder's position among its kind, and whose it is.
fn assistant_folder(path: &str) -> Option<(usize, Option<AssistantId>)> {
    let at = ASSISTANT_FOLDERS.iter().position(|(name, _)| *name == first_name(path))?;
    Some((at, ASSISTANT_FOLDERS[at].1))
}

fn first_name(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}
