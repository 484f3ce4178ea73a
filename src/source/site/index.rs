//! A site's `index.json`, in the Agent Skills discovery format 0.2 or its forerunner.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::formats::paths;
use crate::model::error::Failure;
use crate::model::{limits, text};

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";
pub const SKILL_FILE: &str = "SKILL.md";

/// One download of a skill.
pub struct SkillArtifact {
    /// Its path in the skill's folder; `None` for an archive of that folder.
    pub file: Option<String>,
    pub url: Url,
    pub sha256: Option<String>,
}

/// The artifacts of each skill, or why it has none that can be used.
pub type SkillIndex = BTreeMap<String, Result<Vec<SkillArtifact>>>;

#[derive(Deserialize)]
pub struct Index {
    #[serde(rename = "$schema")]
    schema: Option<String>,
    skills: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum ArtifactType {
    SkillMd { url: String, digest: String },
    Archive { url: String, digest: String },
}

#[derive(Deserialize)]
struct ListedFiles {
    files: Vec<String>,
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(serde_json::from_str(text::without_bom(str::from_utf8(bytes)?))?)
    }

    /// `url` is where the index was found.
    pub fn skills(&self, url: &Url, warnings: &mut Vec<String>) -> Result<SkillIndex> {
        if let Some(schema) = self.schema.as_ref().filter(|schema| *schema != SCHEMA) {
            let failure = Failure::environment(format!("the $schema \"{schema}\" is unknown"));
            return Err(failure.hint("a newer rigger may know it").into());
        }
        let limit = limits::SITE_FILES;
        ensure!(
            self.skills.len() <= limit,
            "the index lists more than the limit of {limit} skills"
        );
        let mut skills = SkillIndex::new();
        for listed in &self.skills {
            let name = listed["name"].as_str().unwrap_or_default();
            if !is_name(name) {
                warnings.push(format!("left out of the index: \"{name}\" is not a skill's name"));
            } else if skills.contains_key(name) {
                warnings.push(format!("left out of the index: a second skill named {name}"));
            } else if self.schema.is_some() {
                skills.insert(name.to_owned(), artifact(listed, url).map(|one| vec![one]));
            } else {
                skills.insert(name.to_owned(), files(name, listed, url));
            }
        }
        Ok(skills)
    }
}

fn is_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    };
    name.len() <= 64 && name.split('-').all(is_word)
}

fn artifact(listed: &Value, index: &Url) -> Result<SkillArtifact> {
    let (file, url, digest) =
        match ArtifactType::deserialize(listed).context("the index is invalid")? {
            ArtifactType::SkillMd { url, digest } => (Some(SKILL_FILE.to_owned()), url, digest),
            ArtifactType::Archive { url, digest } => (None, url, digest),
        };
    let Some(sha256) = digest.strip_prefix("sha256:").filter(|hash| text::is_hex(hash, 64)) else {
        bail!("the digest in the index is not \"sha256:\" and 64 hex digits");
    };
    let url = index.join(&url).context("the url in the index is invalid")?;
    Ok(SkillArtifact { file, url, sha256: Some(sha256.to_ascii_lowercase()) })
}

fn files(name: &str, listed: &Value, index: &Url) -> Result<Vec<SkillArtifact>> {
    let ListedFiles { files } = ListedFiles::deserialize(listed).context("the index is invalid")?;
    let limit = limits::SITE_FILES;
    ensure!(files.len() <= limit, "the skill has more than the limit of {limit} files");
    let artifact = |path: &String| {
        let (file, mut url) = (inner_path(path)?, index.clone());
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop().push(name).extend(file.split('/'));
        }
        Ok(SkillArtifact { file: Some(file), url, sha256: None })
    };
    files.iter().map(artifact).collect()
}

/// A path below a skill's folder, with `/` between plain names.
pub fn inner_path(path: &str) -> Result<String> {
    let is_absolute = matches!(path.as_bytes(), [b'/' | b'\\', ..] | [_, b':', ..]);
    ensure!(!is_absolute && !paths::climbs(path), "{path} leads outside the skill's folder");
    Ok(text::join(paths::names(path), "/"))
}
