//! Keeps the meaning of a part's Markdown once the part has left its source: what it links to,
//! the parts that it names, and its variables.

use anyhow::Result;

use super::client::{Client, SkillSupport};
use super::output::Output;
use super::render::naming::{Naming, Spelling};
use super::render::placeholders::{self, Placeholder, PlaceholderKind};
use super::render::skill_header;
use crate::catalog::links::Links;
use crate::catalog::mentions::{self, MentionTarget};
use crate::catalog::package::{Package, Part, Payload};
use crate::formats::frontmatter;
use crate::mcp::template::{MachineFolder, Piece};
use crate::model::names::{self, AssistantId, Nature};
use crate::model::text;
use crate::resolve::bind::Binder;

/// `None` for a part that is not Markdown. A project's files get the home as a variable, which a
/// shell and a model both understand.
pub fn part(
    out: &mut Output<'_>,
    client: &Client,
    part: &Part,
    package: &Package,
    binder: &Binder<'_>,
) -> Result<Option<Part>> {
    if !matches!(
        part.payload,
        Payload::Skill(_)
            | Payload::Agent(_)
            | Payload::OwnAgent(_)
            | Payload::Command(_)
            | Payload::OwnCommand(_)
    ) {
        return Ok(None);
    }
    let mut variables = variables(package, binder)?;
    if !out.may_adapt {
        return Ok(Some(unadapted(part, &variables)));
    }
    let project = "${CLAUDE_PROJECT_DIR}";
    if out.assistant != AssistantId::Claude && variables.iter().all(|it| it.spelling != project) {
        variables.push(Placeholder {
            spelling: project,
            value: ".".into(),
            kind: PlaceholderKind::Project,
        });
    }
    let mut payload = part.payload.clone();
    let is_shared =
        matches!((&payload, &client.skills), (Payload::Skill(_), Some(SkillSupport::Shared(_))));
    let naming = if is_shared { Naming::SHARED } else { client.naming };
    let links = package.links.get(&part.name).filter(|_| matches!(payload, Payload::Skill(_)));
    let mut is_changed =
        !(links.is_none() && package.placeholders.is_empty() && part.name.is_ascii());
    if let Payload::Skill(files) = &mut payload {
        let folder = if is_shared { Spelling::Shared } else { Spelling::File };
        if let Some(links) = links {
            links.apply(files, |skill| folder.of(skill));
            report_links(out, &part.name, links, package);
        }
        is_changed |= skill_header::follow_codex_policy(files);
    }
    payload.edit_markdown(|is_prompt, text| {
        let rejoined = is_prompt.then(|| frontmatter::with_description_rejoined(text)).flatten();
        let renamed = with_names(rejoined.as_deref().unwrap_or(text), package, naming).or(rejoined);
        let text = renamed.as_deref().unwrap_or(text);
        let filled =
            frontmatter::with_body(text, |body| placeholders::fill(body, is_prompt, &variables));
        let new = filled.or(renamed);
        is_changed |= new.is_some();
        new
    });
    out.has_adapted |= is_changed;
    Ok(Some(Part { name: part.name.clone(), payload }))
}

fn variables<'a>(package: &'a Package, binder: &Binder<'_>) -> Result<Vec<Placeholder<'a>>> {
    let mut variables = Vec::new();
    for (spelling, template) in &package.placeholders {
        let kind = match (template.0.first(), &package.shipped) {
            (Some(Piece::Folder(MachineFolder::Root)), Some(files)) => {
                PlaceholderKind::Installed(files)
            }
            (Some(Piece::Folder(MachineFolder::Project)), _) => PlaceholderKind::Project,
            (Some(Piece::Folder(_)), _) => PlaceholderKind::Data,
            _ => PlaceholderKind::Setting,
        };
        variables.push(Placeholder { spelling, value: binder.text(template)?.to_string(), kind });
    }
    Ok(variables)
}

/// The first release filled in every variable, and dropped the other letters from a name.
fn unadapted(part: &Part, variables: &[Placeholder<'_>]) -> Part {
    let fill = |text: String, it: &Placeholder<'_>| text.replace(it.spelling, &it.value);
    let mut payload = part.payload.clone();
    payload.edit_markdown(|_, text| {
        frontmatter::with_body(text, |body| Some(variables.iter().fold(body.to_owned(), fill)))
    });
    Part { name: names::former(&part.name), payload }
}

fn report_links(out: &mut Output<'_>, name: &str, links: &Links, package: &Package) {
    let is_here = |skill: &MentionTarget| {
        package
            .parts
            .iter()
            .any(|it| it.name == skill.name && matches!(it.payload, Payload::Skill(_)))
    };
    for skill in links.skills().filter(|skill| !is_here(skill)) {
        out.remark(format!("{name} links to the skill {}, so install both", skill.name));
    }
    if !links.copied.is_empty() {
        out.remark(format!("copied into its _linked folder: {}", text::join(&links.copied, ", ")));
    }
    if !links.lost.is_empty() {
        let lost = text::some_of(&Vec::from_iter(&links.lost));
        out.caution(format!("{name} links to files that cannot be copied into it: {lost}"));
    }
}

/// Replaces each `plugin:name` with what the client calls that part.
fn with_names(text: &str, package: &Package, naming: Naming) -> Option<String> {
    if package.mentioned.is_empty() {
        return None;
    }
    let replacements = mentions::find(text).filter_map(|mention| {
        let namesakes = package.mentioned.get(&mention.key())?;
        let line = text::line_at(text, mention.span.start);
        let is_meant = |it: &&MentionTarget| {
            (it.nature == Nature::Agent) == line.to_lowercase().contains("agent")
        };
        let part = namesakes.iter().find(is_meant).or(namesakes.first())?;
        (!line.starts_with("name:")).then(|| (mention.span, naming.of(part)))
    });
    text::replaced(text, replacements)
}
