//! Stands in for an assistant of a later release, whose records `undo` may still reverse.

use std::path::PathBuf;

use anyhow::Result;

use crate::assistants::inventory::Inventory;
use crate::assistants::{Assistant, Bound, ConfigFile, Mapper, Server, lacks};
use crate::sys::machine::Machine;

pub struct Unknown;

impl Assistant for Unknown {
    fn title(&self) -> &'static str {
        "the assistant that a newer rigger set up"
    }

    fn programs(&self) -> &'static [&'static str] {
        &[]
    }

    fn user_dir(&self, _machine: &Machine) -> PathBuf {
        PathBuf::new()
    }

    fn configs(&self, _to: &Mapper<'_>) -> Vec<ConfigFile> {
        Vec::new()
    }

    fn server(&self, _to: &mut Mapper<'_>, _name: &str, _server: &Server<Bound>) -> Result<()> {
        lacks(self, "servers")
    }

    fn inventory(&self, _found: &mut Inventory<'_>) -> Result<()> {
        Ok(())
    }
}
