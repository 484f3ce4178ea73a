//! Where a marketplace says that a plugin is.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::declared::{SourceKind, is_github_repo};
use crate::catalog::{Catalog, join};
use crate::formats::paths;
use crate::model::error::skip;
use crate::source::{Locator, Revision, SourceContent, SourcePlace, Sources, Tree, Want};

pub enum PluginSource {
    /// A folder of the marketplace's own source.
    Folder(String),
    Git(GitOrigin),
    /// One that Claude Code fetches itself, worded to follow "from".
    ClaudeOnly(String),
    Unusable(String),
}

#[derive(Deserialize)]
pub struct GitOrigin {
    #[serde(alias = "repo")]
    url: String,
    path: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
}

impl PluginSource {
    /// A bare name is a folder below `plugin_root`.
    pub fn read(source: &Value, plugin_root: &str) -> Self {
        let unusable = |problem: &str| Self::Unusable(format!("the plugin's \"source\" {problem}"));
        if let Some(path) = source.as_str() {
            let base = if path == "." || path.starts_with("./") { "" } else { plugin_root };
            return match (inner_path(base), inner_path(path)) {
                (Some(base), Some(path)) => Self::Folder(join(&base, &path)),
                _ => unusable("is not a folder inside the marketplace"),
            };
        }
        let field = |key: &str| source[key].as_str().unwrap_or_default();
        match field("source").parse() {
            Ok(SourceKind::Github | SourceKind::Url | SourceKind::GitSubdir) => {
                GitOrigin::deserialize(source)
                    .map_or_else(|_| unusable("names no git repository"), Self::Git)
            }
            Ok(SourceKind::Npm) => {
                Self::ClaudeOnly(format!("the npm package {}", field("package")))
            }
            Ok(SourceKind::Archive) => Self::ClaudeOnly(format!("the archive {}", field("url"))),
            Ok(SourceKind::Command) => {
                unusable("is a command, which you must accept in Claude Code itself")
            }
            Err(_) => unusable("is of no known kind"),
        }
    }
}

/// `path` in its plain form, unless it could lead out of the folder that it starts in.
pub fn inner_path(path: &str) -> Option<String> {
    let leaves = path.starts_with('/') || path.contains([':', '\\']) || paths::climbs(path);
    (!leaves).then(|| join("", path))
}

impl GitOrigin {
    /// The plugin's files, and the commit that they are of unless the marketplace fixes that.
    pub fn fetch(&self, catalog: &Catalog, sources: &Sources) -> Result<(Tree, Option<String>)> {
        let locator = self.locator(&catalog.snapshot.locator)?;
        let want =
            self.sha.as_ref().or(catalog.plugin_commit.as_ref()).map_or(Want::Latest, |sha| {
                Want::Exact(Revision { commit: Some(sha.to_lowercase()), ..Revision::default() })
            });
        let snapshot = sources.open(&locator, &want)?;
        match snapshot.content {
            SourceContent::Tree(tree) => {
                Ok((tree, snapshot.revision.commit.filter(|_| self.sha.is_none())))
            }
            SourceContent::File(_) => bail!("{} is not a repository", locator.location()),
        }
    }

    fn locator(&self, listed_in: &Locator) -> Result<Locator> {
        let host = if is_github_repo(&self.url) { "https://github.com/" } else { "" };
        let mut locator =
            Locator::parse(&format!("{host}{}", self.url), Path::new(""), Path::new(""))?;
        if !matches!(locator.place, SourcePlace::Git(_)) {
            return skip("the plugin's \"source\" is not the address of a git repository");
        }
        if is_local(&locator) && !is_local(listed_in) {
            return skip(
                "the plugin's \"source\" is on this machine, where a remote marketplace has no say",
            );
        }
        if let Some(path) = &self.path {
            let Some(path) = inner_path(path) else {
                return skip("the plugin's \"path\" is not a folder inside the repository");
            };
            locator.subdir = Some(path).filter(|path| !path.is_empty());
        }
        // Claude Code takes the default branch, and not the newest tag.
        locator.pin = self.reference.clone().or(locator.pin).or_else(|| Some("HEAD".to_owned()));
        Ok(locator)
    }
}

fn is_local(locator: &Locator) -> bool {
    match &locator.place {
        SourcePlace::Path(_) => true,
        remote => remote.to_string().starts_with("file:"),
    }
}
