//! Skills for the clients that share `.agents/skills`. Each must ask for the very same bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::assistants::inventory::ImportSearch;
use crate::assistants::output::{Output, Reminder};
use crate::assistants::product::{ClientSite, ScopedPath};
use crate::assistants::render::markdown::{
    self, note_name, plain_prompt, portable_name, text_field,
};
use crate::assistants::render::naming::Spelling;
use crate::assistants::render::skill_body;
use crate::assistants::render::skill_header::{self, CODEX_FILE, CODEX_POLICY};
use crate::catalog::mentions::MentionTarget;
use crate::catalog::plugin::prompts;
use crate::formats::frontmatter;
use crate::model::error::skip;
use crate::model::names::{Nature, Site};
use crate::sys::blob::{Blob, Files};

/// Gets a skill's name, the text of its `SKILL.md` and its folder.
pub type KeepManual = fn(&mut Output<'_>, &str, &str, &Path) -> Result<()>;

pub struct SharedSkills {
    /// Its own folder, for a scope at which it does not read the shared one.
    pub instead: ScopedPath,
    /// Another client's folder that it reads too, without noticing that it has a skill twice.
    pub doubled_by: ScopedPath,
    /// How deep it looks for skills in the `skills` of its own folder.
    pub own_depth: usize,
    /// Keeps a skill from its model, if the skill's own files cannot.
    pub keep_manual: Option<KeepManual>,
    /// While this variable names a folder, the client reads the `skills` there and not the user's
    /// shared ones.
    pub moved_by: Option<&'static str>,
    /// Whether it runs a skill's `allowed-tools` without asking.
    pub grants_tools: bool,
    pub steps: &'static [Reminder],
}

fn shared_dir(at: &ClientSite<'_>) -> PathBuf {
    let base = match at.site {
        Site::User => at.product.home(at.machine),
        Site::Project(root) | Site::Local(root) => root,
    };
    base.join(".agents").join("skills")
}

impl SharedSkills {
    pub const USUAL: Self = Self {
        instead: ScopedPath::NOWHERE,
        doubled_by: ScopedPath::NOWHERE,
        own_depth: 2,
        keep_manual: None,
        moved_by: None,
        grants_tools: false,
        steps: &[],
    };

    /// For a client that is not known to obey `disable-model-invocation`.
    pub const NEVER_MANUAL: Self = Self {
        keep_manual: Some(|out, name, _, _| {
            out.caution(format!("{}'s model may start {name} too, not only you", out.title()));
            Ok(())
        }),
        ..Self::USUAL
    };

    /// The folder that it reads skills from, and that rigger puts them in.
    pub fn dir(&self, at: &ClientSite<'_>) -> PathBuf {
        self.instead.get(at.site).map_or_else(|| shared_dir(at), |own| at.path(own))
    }

    /// Each folder that it reads, and how deep it looks there.
    pub fn folders(&self, at: &ClientSite<'_>) -> Vec<(PathBuf, usize)> {
        let (own, usual) = (at.path("skills"), self.dir(at));
        let own = (own != usual).then_some((own, self.own_depth));
        own.into_iter().chain([(usual, 2)]).collect()
    }

    pub fn list(&self, found: &mut ImportSearch<'_>) {
        self.folders(found).into_iter().for_each(|(dir, depth)| found.skills(&dir, depth));
    }

    /// VS Code and Cursor load a skill only from a folder of its own name. The folder follows the name,
    /// for a renamed copy would be listed beside Claude Code's.
    pub fn install(&self, out: &mut Output<'_>, name: &str, files: &Files) -> Result<()> {
        out.steps(self.steps, name);
        let mut files = files.clone();
        let text = skill_header::adapt(out, &mut files)?;
        let skill = frontmatter::parse(&text);
        markdown::description(&skill, out.title())?;
        let granted = skill.fields.get("allowed-tools").filter(|_| self.grants_tools);
        granted.and_then(prompts::grant).into_iter().for_each(|effect| out.effect(effect));
        let declared = text_field(&skill.fields, "name");
        let folder = Spelling::Shared.of(&MentionTarget::new(Nature::Skill, name, &text));
        if declared != Some(&folder) || skill.strict_error.is_some() || text.starts_with('\u{feff}')
        {
            let repaired = markdown::with_name(&skill, &folder);
            files.insert("SKILL.md".to_owned(), Blob::from_text(&repaired));
        }
        note_name(out, name, &folder);
        let dir = match (out.site, self.moved_by.and_then(|name| out.machine.folder(name))) {
            (Site::User, Some(moved)) => moved.join("skills"),
            _ => self.dir(out),
        };
        let dir = dir.join(&folder);
        skill_body::adapt(out, &mut files, &dir);
        if skill_header::is_manual(&skill.fields) && out.adapts() {
            keep_manual_in_codex(&mut files)?;
            if let (Some(keep_manual), Some(file)) = (self.keep_manual, files.get("SKILL.md")) {
                keep_manual(out, &folder, &file.text()?, &dir)?;
            }
        }
        out.tree(dir, files);
        Ok(())
    }
}

/// Codex ignores `disable-model-invocation`. A policy that the author wrote for it stands.
pub fn keep_manual_in_codex(files: &mut Files) -> Result<()> {
    let own = files.get(CODEX_FILE).map(Blob::text).transpose().context(CODEX_FILE)?;
    let settings = own.unwrap_or_default();
    if !settings.contains(CODEX_POLICY) {
        let mut fields = skill_header::codex_settings(&settings);
        let mut policy =
            fields.get("policy").and_then(Value::as_object).cloned().unwrap_or_default();
        policy.insert(CODEX_POLICY.to_owned(), false.into());
        fields.insert("policy".to_owned(), policy.into());
        files.insert(CODEX_FILE.to_owned(), Blob::from_text(&frontmatter::to_yaml(&fields)));
    }
    Ok(())
}

/// A command as a skill that only the user starts, with `files` beside it. `dir` is the client's own
/// folder if it has one: in the shared one, a client with commands would find it beside its own.
pub fn install_command(
    out: &mut Output<'_>,
    dir: &str,
    name: &str,
    text: &str,
    mut files: Files,
) -> Result<()> {
    let (command, folder) = (frontmatter::parse(text), portable_name(name));
    let has_namesake = out
        .mapped
        .resources
        .iter()
        .any(|earlier| earlier.address.file().ends_with(Path::new("skills").join(&folder)));
    // In Claude Code too, the skill wins.
    if has_namesake && out.adapts() {
        return skip(format!("as a skill, the command would hide the skill {folder}"));
    }
    let fields = Map::from_iter([
        ("name".to_owned(), Value::from(folder.as_str())),
        ("description".to_owned(), markdown::command_description(&command, name)),
        ("disable-model-invocation".to_owned(), true.into()),
    ]);
    let skill = frontmatter::render(&fields, &plain_prompt(out, &command));
    files.insert("SKILL.md".to_owned(), Blob::from_text(&skill));
    skill_header::adapt(out, &mut files)?;
    out.remark(format!("installed as the skill {folder}"));
    let dir = out.path(dir);
    if dir == shared_dir(out) {
        out.remark("the other assistants that read .agents/skills list it too");
    }
    out.tree(dir.join(folder), files);
    Ok(())
}
