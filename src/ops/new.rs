//! `catalog new`: the smallest catalog worth starting from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::catalog::CATALOG_FILE;
use crate::engine::new_files;
use crate::model::names;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::Machine;

pub const WORKFLOW_FILE: &str = ".github/workflows/validate-catalog.yml";

pub const WORKFLOW: &str = r#"name: Validate the catalog

on: [push, pull_request]

permissions:
  contents: read

env:
  # The git URL of rigger's source. Write it here, or set the repository variable.
  RIGGER_GIT_URL: ${{ vars.RIGGER_GIT_URL }}

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install rigger
        run: cargo install --locked --git "${RIGGER_GIT_URL:?set it at the top of this workflow}"
      - name: Validate
        run: rigger validate --strict --format github
"#;

const SKILL: &str = "\
---
name: review
description: Reviews the changes on this branch. Use it when asked for a code review.
---
Read the diff against the default branch. Report what is wrong or untested, the most serious
first, each with its file and line.
";

#[derive(Debug, Serialize)]
pub struct Created {
    pub dir: PathBuf,
    pub files: Vec<String>,
}

pub fn create(typed: &Path, dry_run: bool) -> Result<Created> {
    let dir = Machine::detect()?.absolute(typed);
    let entries = vec![json!({
        "kind": "artifact",
        "id": "skill:review",
        "nature": "skill",
        "targets": ["*"],
        "scopes": ["user", "project"],
    })];
    let files: Files = [
        (CATALOG_FILE, &*manifest(&dir, entries)),
        ("common/skills/review/SKILL.md", SKILL),
        (WORKFLOW_FILE, WORKFLOW),
    ]
    .into_iter()
    .map(|(name, text)| (name.to_owned(), Blob::from_text(text)))
    .collect();
    new_files::check_free(&dir, &files)?;
    if !dry_run {
        new_files::write(&dir, &files)?;
    }
    Ok(Created { dir, files: files.into_keys().collect() })
}

/// The text of `catalog.json` for a catalog that is named after its folder.
pub fn manifest(dir: &Path, entries: Vec<Value>) -> String {
    let name = names::slug(&dir.file_name().unwrap_or_default().to_string_lossy());
    format!("{:#}\n", json!({ "meta": { "name": name }, "entries": entries }))
}
