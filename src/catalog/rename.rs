//! Gives an entry's content another name, for `--as`.

use anyhow::Result;

use super::package::{Package, Part};
use crate::formats::frontmatter;
use crate::model::error::Failure;
use crate::model::names::{self, Nature};

impl Package {
    /// The entry as it installs under `name`, or why an entry of its `nature` cannot.
    pub fn renamed(&self, nature: Nature, name: &str) -> Result<Self> {
        check(nature, name)?;
        let mut new = Self { has_namesake: false, ..self.clone() };
        for part in &mut new.parts {
            let mentions = new.mentioned.values_mut().flatten();
            mentions
                .filter(|it| it.nature == nature && it.name == part.name)
                .for_each(|it| it.rename(name));
            if let Some(links) = new.links.remove(&part.name) {
                new.links.insert(name.to_owned(), links);
            }
            part.rename(name);
        }
        Ok(new)
    }
}

impl Part {
    /// Its folder, file or key follows the name, and so does a frontmatter that has one.
    fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
        self.payload.edit_markdown(|is_prompt, text| {
            (is_prompt && frontmatter::parse(text).fields.contains_key("name"))
                .then(|| frontmatter::with_field(text, "name", name))
        });
    }
}

/// Whether an entry of this nature can be installed as `name`.
pub fn check(nature: Nature, name: &str) -> Result<(), Failure> {
    let reason = match nature {
        Nature::Skill | Nature::Agent | Nature::Command | Nature::Mcp => None,
        Nature::Plugin | Nature::Pack => Some("the parts have names of their own; name one alone"),
        Nature::Lib => Some("scripts import it by its name"),
        Nature::Tool => Some("rigger only looks for it"),
        Nature::Guardrail | Nature::Context | Nature::Hook => Some("no assistant calls it by name"),
    };
    if let Some(reason) = reason {
        return Err(Failure::request(format!("a {nature} cannot be renamed: {reason}")));
    }
    if names::slug(name) != name || names::is_device(name) {
        let failure = Failure::request(format!("\"{name}\" cannot be the name of an entry"));
        return Err(failure.hint(
            "use up to 64 letters, digits, \"-\" and \"_\", and no name that Windows reserves, such as nul",
        ));
    }
    Ok(())
}
