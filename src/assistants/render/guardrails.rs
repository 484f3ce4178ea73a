//! A guardrail's files, which are in the client's own format.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::assistants::output::Output;
use crate::formats::document::{self, Format};
use crate::model::effect::{Decision, Effect, Permission};
use crate::model::text;
use crate::resource::Document;
use crate::sys::blob::Files;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

pub fn read_json(files: &Files, name: &str) -> Result<Value> {
    let file = files.get(name).with_context(|| format!("the guardrail's {name} is missing"))?;
    let text = file.text().context(name.to_owned())?;
    document::read(Format::Jsonc, &text).context(name.to_owned())
}

/// Adds a rule to one of the lists `permissions.allow`, `.ask` and `.deny`.
pub fn add_rule(out: &mut Output<'_>, config: &Document, decision: Decision, rule: &str) {
    out.effect(Effect::Permits(decision, Permission::Native(rule.to_owned())));
    out.value(config.member(&["permissions", decision.as_str()], rule), rule);
}

/// Copies each file with this extension into `dir`, once `describe` has checked and shown it.
pub fn copy_files(
    out: &mut Output<'_>,
    dir: &str,
    extension: &str,
    files: &Files,
    describe: fn(&mut Output<'_>, &str) -> Result<()>,
) -> Result<()> {
    let suffix = format!(".{extension}");
    let mut files = files.iter().filter(|(name, _)| name.ends_with(&suffix)).peekable();
    ensure!(files.peek().is_some(), "the guardrail's folder for {} has no *{suffix}", out.title());
    for (name, blob) in files {
        let text = blob.text().with_context(|| name.clone())?;
        let text = text::without_bom(&text);
        describe(out, text).with_context(|| name.clone())?;
        let name = format!("{}-{}-{}", out.id.catalog, out.id.name(), name.replace('/', "-"));
        out.text_file(out.path(dir).join(name), text)?;
    }
    Ok(())
}
