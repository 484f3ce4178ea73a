//! Where a client's standing instructions go.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::assistants::output::Output;
use crate::assistants::shared::instructions;
use crate::catalog::package::ContextText;
use crate::model::error::skip;
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::Disk;

const AGENTS_MD: &str = "AGENTS.md";

pub struct Instructions {
    /// `None` if the user's are not in a file.
    pub user: Option<ContextSlot>,
    /// For what does not belong in the project's `AGENTS.md`; `None` if it reads nothing else.
    pub project: Option<ContextSlot>,
    /// If it reads only the first that a project has of several files, those, with `AGENTS.md`.
    pub first_of: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub enum ContextSlot {
    /// A marked block in this file.
    Block(&'static str),
    /// A file for each context, with this frontmatter, if any.
    Rule(&'static str, &'static str),
}

impl Instructions {
    /// A project's `AGENTS.md`, and nothing else.
    pub const AGENTS_MD: Self = Self { user: None, project: None, first_of: &[] };

    /// The user's file that several clients read.
    pub const SHARED: Self = Self::with_user_file("~/.agents/AGENTS.md");

    pub const fn with_user_file(file: &'static str) -> Self {
        Self { user: Some(ContextSlot::Block(file)), ..Self::AGENTS_MD }
    }

    /// A folder of rules at either scope.
    pub const fn rules(file: &'static str, header: &'static str) -> Self {
        let slot = Some(ContextSlot::Rule(file, header));
        Self { user: slot, project: slot, first_of: &[] }
    }

    pub fn install(&self, out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
        let client = out.title();
        let slot = match (out.site.project(), self.user, self.project) {
            (None, Some(slot), _) => slot,
            (None, None, _) => {
                return skip(format!("{client} has no file for a user's instructions"));
            }
            (Some(root), _, Some(slot)) if !instructions::goes_in_agents_md(out, root, context) => {
                slot
            }
            (Some(root), ..) => return self.add_to_agents_md(out, root, context),
        };
        match slot {
            ContextSlot::Block(file) => {
                if let Site::Project(_) = out.site {
                    out.remark(format!(
                        "{client} also reads the text that this entry gives other assistants here"
                    ));
                }
                out.entry_block(out.path(file), context)
            }
            ContextSlot::Rule(file, header) => {
                let file = out.path_for(file, name);
                // The folder of rules has an older form: one file of its name.
                if let Some(single) = file.parent().filter(|it| it.is_file()) {
                    return out.entry_block(single.to_owned(), context);
                }
                let header =
                    if header.is_empty() { String::new() } else { format!("---\n{header}\n---\n") };
                out.text_file(file, &(header + text::without_bom(&context.text)))
            }
        }
    }

    fn add_to_agents_md(
        &self,
        out: &mut Output<'_>,
        root: &Path,
        context: &ContextText,
    ) -> Result<()> {
        let client = out.title();
        if !context.uniform || out.site.is_local() {
            out.caution(format!(
                "{client}'s text goes into AGENTS.md, which other assistants read too"
            ));
        }
        if let Some(first) = self.hides_agents_md(out.disk, root) {
            let name = out.machine.show(&first, out.site);
            out.caution(format!(
                "{client} reads {name} in place of AGENTS.md, so the text goes into both; an assistant that reads both gets it twice"
            ));
            out.entry_block(first, context)?;
        }
        instructions::add_to_agents_md(out, root, context)
    }

    /// A file that holds only rigger's text, and the file of the user's that it hides from the
    /// client. With `planned`, only such a file counts that the plan writes.
    pub fn hidden(
        &self,
        disk: &Disk<'_>,
        root: &Path,
        planned: Option<&[&Path]>,
    ) -> Option<(PathBuf, PathBuf)> {
        let is_planned = |file: &Path| planned.is_some_and(|all| all.contains(&file));
        let is_users = |file: &Path| {
            disk.text_outside_blocks(file).is_ok_and(|it| !text::without_bom(&it).trim().is_empty())
        };
        let files = self.first_of.iter().map(|name| root.join(name));
        let mut files = files.filter(|it| is_planned(it) || it.is_file());
        let first = files.next().filter(|it| planned.is_none() || is_planned(it))?;
        let hidden = files.find(|it| !is_users(&first) && is_users(it))?;
        Some((first, hidden))
    }

    /// The file that the client reads in place of the project's `AGENTS.md`.
    pub fn hides_agents_md(&self, disk: &Disk<'_>, root: &Path) -> Option<PathBuf> {
        let earlier = self.first_of.iter().take_while(|name| **name != AGENTS_MD);
        let first =
            earlier.map(|name| root.join(name)).find(|it| disk.exists(it) && it.is_file())?;
        (disk.real(&first) != disk.real(&root.join(AGENTS_MD))).then_some(first)
    }
}
