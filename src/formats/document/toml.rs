//! TOML documents.

use anyhow::bail;
use serde_json::{Map, Value};

use super::{Edit, Scaffold, Seed, SyntaxError};

pub(super) fn read(text: &str) -> Result<Value, SyntaxError> {
    Err(SyntaxError::at(text, 0, "TOML is not supported yet"))
}

pub(super) fn splice(
    _: Option<&str>,
    _: &[Edit],
    _: &Seed,
    _: &Scaffold,
) -> anyhow::Result<(Option<String>, Scaffold)> {
    bail!("TOML is not supported yet")
}

pub fn to_toml(_: &Map<String, Value>) -> anyhow::Result<String> {
    bail!("TOML is not supported yet")
}
