//! What a client calls a skill, an agent or a command.

use super::markdown::portable_name;
use crate::catalog::mentions::MentionTarget;
use crate::model::names::{self, Nature};

#[derive(Clone, Copy)]
pub struct Naming {
    pub skill: Spelling,
    pub agent: Spelling,
    pub command: Spelling,
}

#[derive(Clone, Copy)]
pub enum Spelling {
    /// The name of its file or folder.
    File,
    /// The `name` in its frontmatter.
    Declared,
    /// The name of its file, in ASCII.
    Ascii,
    /// See [`portable_name`].
    Portable,
    /// The name of its folder in `.agents/skills`.
    Shared,
}

impl Naming {
    /// For text in `.agents/skills`, which is the same for all who read it.
    pub const SHARED: Self =
        Self { skill: Spelling::Shared, agent: Spelling::Portable, command: Spelling::Portable };

    pub fn of(self, part: &MentionTarget) -> String {
        match part.nature {
            Nature::Skill => self.skill.of(part),
            Nature::Agent => self.agent.of(part),
            _ => self.command.of(part),
        }
    }
}

impl Spelling {
    pub fn of(self, MentionTarget { name, declared, .. }: &MentionTarget) -> String {
        let declared = declared.as_ref();
        match self {
            Self::File => name.clone(),
            // The result may stand in a frontmatter, unquoted.
            Self::Declared => {
                declared.filter(|it| names::is_name(&it.replace(' ', "-"))).unwrap_or(name).clone()
            }
            Self::Ascii => names::ascii(name),
            Self::Portable => portable_name(name),
            Self::Shared => {
                portable_name(declared.filter(|it| portable_name(it) == **it).unwrap_or(name))
            }
        }
    }
}
