//! Any other assistant that reads `.agents/skills` and `AGENTS.md`.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product::new("a generic assistant", &[], ".agents"),
    found_by: None,
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    contexts: Some(Contexts::Files(Instructions::SHARED)),
    ..Client::NONE
};
