//! The flags of other installers' README lines, as `install`'s own arguments.

use clap::Args;

use super::flags::WhereFlags;
use crate::model::error::Failure;
use crate::model::names::{self, Nature, Scope};
use crate::source::Locator;

#[derive(Debug, Default, Args)]
pub struct Spellings {
    /// Only this skill of the source; '*' for all its skills
    #[arg(long, short = 's', value_name = "NAME")]
    skill: Vec<String>,
    /// Hold the entries at this tag, branch, commit or range
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Lock the servers' packages and images to exact versions; with =REF, the same as --ref
    #[arg(long, value_name = "REF", require_equals = true)]
    pin: Option<Option<String>>,
    #[arg(long, short = 'g', hide = true, conflicts_with_all = ["scope", "project"])]
    global: bool,
}

impl Spellings {
    pub fn pins_packages(&self) -> bool {
        self.pin == Some(None)
    }

    pub fn apply(
        &self,
        arguments: &mut Vec<String>,
        place: &mut WhereFlags,
    ) -> Result<(), Failure> {
        let reference = match (&self.reference, self.pin.clone().flatten()) {
            (Some(_), Some(_)) => {
                return Err(Failure::request("give --ref or --pin=<ref>, not both"));
            }
            (reference, pin) => pin.or(reference.clone()),
        };
        if !arguments.is_empty() && !arguments.iter().any(|it| Locator::is_source(it)) {
            place.pin = reference;
        } else if let Some(pin) = reference {
            let mut sources = arguments.iter_mut().filter(|it| Locator::is_source(it));
            let Some(source) = sources.next().filter(|source| !source.contains('#')) else {
                return Err(Failure::request("--ref needs a source that has no #<ref>")
                    .hint("the form is: rigger install <source> --ref <ref>"));
            };
            *source = format!("{source}#{pin}");
        }
        for skill in &self.skill {
            match skill.as_str() {
                "*" => place.nature = Some(Nature::Skill),
                // A skill's header may have spaces in its name.
                name if name.contains(' ') => {
                    arguments.push(format!("skill:{}", names::slug(name)))
                }
                name => arguments.push(format!("skill:{name}")),
            }
        }
        place.scope = place.scope.or(self.global.then_some(Scope::User));
        Ok(())
    }
}
