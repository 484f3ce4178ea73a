//! opencode 1 and 2 share a command and their config files, but not all that they make of them.

use std::sync::OnceLock;

use anyhow::Result;

use crate::assistants::output::Output;
use crate::assistants::version;
use crate::model::error::skip;
use crate::model::names::Site;
use crate::sys::machine::Machine;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpencodeVersion {
    One,
    Two,
}

impl OpencodeVersion {
    /// Ask only where the answer matters: it may take a start of the program.
    pub fn is_installed(self, machine: &Machine) -> bool {
        static INSTALLED: OnceLock<Option<OpencodeVersion>> = OnceLock::new();
        let find = || {
            let number = version::of(machine, &machine.program("opencode")?, "--version")?;
            // Builds from a branch are numbered 0.0.0, whichever version they belong to.
            match number.split('.').next()?.parse::<u32>().ok()? {
                0 => None,
                1 => Some(Self::One),
                _ => Some(Self::Two),
            }
        };
        *INSTALLED.get_or_init(find) == Some(self)
    }

    /// For what this version cannot use. A project gets it anyway: a teammate may have the other.
    pub fn cannot_use(self, out: &mut Output<'_>, why: &str) -> Result<()> {
        match (self.is_installed(out.machine), out.site) {
            (true, Site::User | Site::Local(_)) => return skip(why),
            (true, Site::Project(_)) => {
                out.caution(format!("does not work on this machine: {why}"))
            }
            (false, _) => out.remark(why),
        }
        Ok(())
    }
}
