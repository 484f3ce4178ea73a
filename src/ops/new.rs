//! `catalog new`: the smallest catalog worth starting from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::assistants;
use crate::catalog::CATALOG_FILE;
use crate::engine::new_catalog::{self, WORKFLOW, WORKFLOW_FILE, manifest};
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::Machine;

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
    let dir = Machine::detect(assistants::folder_variables())?.absolute(typed);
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
    new_catalog::check_free(&dir, &files)?;
    if !dry_run {
        new_catalog::write(&dir, &files)?;
    }
    Ok(Created { dir, files: files.into_keys().collect() })
}
