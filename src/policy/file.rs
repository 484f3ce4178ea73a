//! One policy as it is written. `rigger schema policy` is generated from these types.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::pattern::PolicyPattern;
use crate::formats::document::check_toml_size;
use crate::formats::json::SyntaxError;
use crate::model::error::Failure;
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::security::credentials;
use crate::sys::blob;
use crate::sys::machine::Machine;

/// What rigger may install, from where, and what must be installed.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "rigger-policy.toml")]
struct PolicyFile {
    /// Whether there may be servers, hooks and allow rules that no lock explains.
    unmanaged: Unmanaged,
    /// Entries that must be installed and switched on, such as "team/guardrail:secrets".
    require: Vec<String>,
    sources: SourcePolicy,
    servers: ServerPolicy,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unmanaged {
    #[default]
    Allow,
    Deny,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SourcePolicy {
    /// The only repositories, downloads, sites, registries and folders that entries may come from.
    allow: Option<Vec<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ServerPolicy {
    /// The only packages, images, URLs and commands that servers may be, such as "npm:@acme/*".
    allow: Option<Vec<String>>,
    /// Whether each package and image needs an exact version.
    pinned: bool,
}

pub struct Policy {
    pub file: PathBuf,
    pub is_projects: bool,
    pub unmanaged: Unmanaged,
    pub require: Vec<QualifiedId>,
    pub sources: Option<Vec<PolicyPattern>>,
    pub servers: Option<Vec<PolicyPattern>>,
    pub is_pinned: bool,
}

impl Policy {
    pub fn read(
        machine: &Machine,
        file: &Path,
        is_projects: bool,
    ) -> Result<Option<Self>, Failure> {
        let read = match blob::read_text(file) {
            Ok(None) if file.is_symlink() => {
                Err("the file is a link that leads nowhere".to_owned())
            }
            Ok(None) => return Ok(None),
            Ok(Some(text)) => Self::parse(file, &machine.home, &text),
            Err(error) => Err(error.root_cause().to_string()),
        };
        let blocked = |why: String| {
            let why = credentials::mask(&why);
            Failure::forbidden(format!("the policy {} cannot be read: {why}", file.display())).hint(
                "nothing is fetched or changed until it can; `rigger schema policy` has its keys",
            )
        };
        read.map(|policy| Some(Self { is_projects, ..policy })).map_err(blocked)
    }

    pub(super) fn parse(file: &Path, home: &Path, text: &str) -> Result<Self, String> {
        let text = text::without_bom(text);
        check_toml_size(text).map_err(|error| error.to_string())?;
        let PolicyFile { unmanaged, require, sources, servers } = toml_edit::de::from_str(text)
            .map_err(|error| {
                let start = error.span().unwrap_or_default().start;
                SyntaxError::at(text, start, error.message()).to_string()
            })?;
        let base = file.parent().unwrap_or(file);
        let list = |key: &str, written: Option<Vec<String>>, parse: fn(&str, &Path, &Path) -> _| {
            let one = |text: &String| {
                Result::map_err(parse(text, base, home), |why: &str| {
                    format!("{key}: {text:?} {why}")
                })
            };
            written.map(|all| all.iter().map(one).collect::<Result<Vec<_>, _>>()).transpose()
        };
        Ok(Self {
            file: file.to_owned(),
            is_projects: false,
            unmanaged,
            require: require.iter().map(|id| required(id)).collect::<Result<_, _>>()?,
            sources: list("sources.allow", sources.allow, PolicyPattern::of_source)?,
            servers: list("servers.allow", servers.allow, PolicyPattern::of_server)?,
            is_pinned: servers.pinned,
        })
    }
}

fn required(id: &str) -> Result<QualifiedId, String> {
    if id.split_once('/').is_some_and(|(_, entry)| entry.starts_with("pack:")) {
        return Err(format!("require: {id:?} is a pack; name its members"));
    }
    QualifiedId::try_from(id.to_owned())
        .map_err(|_| format!("require: {id:?} is not an id such as \"team/guardrail:secrets\""))
}

pub fn json_schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<PolicyFile>().to_value()
}
