//! Servers that are added as people copy them: command lines, snippets, links and files.

mod command_lines;
mod pasted;
mod replacing;
mod shell;

use serde_json::Value;

use crate::support::sandbox::{Run, Sandbox, read, write};

const TO_PROJECT: &str = "--assistant opencode --scope project --yes";

/// `rigger <line>` with `text` on stdin.
fn piped(sandbox: &Sandbox, line: &str, text: impl AsRef<[u8]>) -> Run {
    let file = sandbox.root.join("clipboard");
    write(&file, text);
    Run::of(sandbox.rigger_command(line).stdin(std::fs::File::open(file).unwrap()))
}

fn toml(path: impl AsRef<std::path::Path>) -> Value {
    toml_edit::de::from_str(&read(path)).unwrap()
}

/// The `[servers]` of the project's manifest.
fn tables(sandbox: &Sandbox) -> Value {
    toml(sandbox.project.join("rigger.toml"))["servers"].take()
}

/// A value with no vendor's shape.
fn token() -> String {
    "q7Lm2ZxR9".repeat(3)
}
