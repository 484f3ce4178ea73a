//! A first manifest, filled in from what the folder already says about the project.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::manifest::{BundleLaunch, Offering, ServerKind, UV_VERSION, UserOption};
use super::{MANIFEST_FILE, check};
use crate::formats::document::{self, Format};
use crate::sys::atomic::StagedFile;
use crate::sys::blob;

/// What `mcpb init` writes, and so what most hosts read.
const DEFAULT_VERSION: &str = "0.2";
const PYTHON_PROGRAMS: [&str; 4] = ["server/main.py", "src/server.py", "server.py", "main.py"];

#[derive(Debug, Clone)]
pub struct ManifestDraft {
    /// `None` picks one that suits the kind of server.
    pub manifest_version: Option<String>,
    pub name: String,
    pub version: String,
    pub description: String,
    pub author: Author,
    /// Left out where empty.
    pub license: String,
    pub kind: ServerKind,
    pub entry_point: String,
    pub tools: Vec<Offering>,
    /// Each is passed as the environment variable that its key spells.
    pub options: IndexMap<String, UserOption>,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Author {
    pub name: String,
    pub email: Option<String>,
    pub url: Option<String>,
}

impl ManifestDraft {
    /// From `package.json`, or else `pyproject.toml`, or else the folder's name.
    pub fn of(folder: &Path, manifest_version: Option<String>) -> anyhow::Result<Self> {
        let allows_uv = manifest_version.as_deref().is_none_or(|version| version >= UV_VERSION);
        let (kind, package, program) =
            if let Some(package) = read(folder, "package.json", Format::Jsonc)? {
                let program = node_program(&package);
                (ServerKind::Node, package, program)
            } else if let Some(file) = read(folder, "pyproject.toml", Format::Toml)? {
                let kind = if allows_uv { ServerKind::Uv } else { ServerKind::Python };
                let program =
                    PYTHON_PROGRAMS.into_iter().find(|program| folder.join(program).is_file());
                (kind, file["project"].clone(), filled(program))
            } else {
                (ServerKind::Node, Value::Null, None)
            };
        let field =
            |key: &str, default: &str| filled(package[key].as_str()).unwrap_or(default.into());
        let absolute = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
        let name =
            field("name", &absolute.file_name().unwrap_or("server".as_ref()).to_string_lossy());
        Ok(Self {
            manifest_version,
            name: name.trim_start_matches(['@', '.']).replace('/', "-"),
            version: field("version", "1.0.0"),
            description: field("description", "An MCP server"),
            author: Author::of(package.get("author").unwrap_or(&package["authors"][0])),
            license: field("license", ""),
            kind,
            entry_point: program.unwrap_or(usual_entry_point(kind).into()),
            tools: Vec::new(),
            options: IndexMap::new(),
        })
    }

    pub fn render(&self) -> anyhow::Result<String> {
        let is_uv = self.kind == ServerKind::Uv;
        let fitting = if is_uv { UV_VERSION } else { DEFAULT_VERSION };
        let version = self.manifest_version.as_deref().unwrap_or(fitting);
        ensure!(!is_uv || version >= UV_VERSION, "a uv server needs manifest version {UV_VERSION}");
        let mut launch = BundleLaunch::conventional(self.kind, &self.entry_point);
        for (key, option) in &self.options {
            let variable = format!("${{user_config.{key}}}");
            if option.multiple {
                launch.args.push(variable);
            } else {
                launch.env.insert(key.to_uppercase(), variable);
            }
        }
        let mut manifest = json!({
            "manifest_version": version,
            "name": self.name,
            "version": self.version,
            "description": self.description,
            "author": self.author,
            "license": Some(&self.license).filter(|license| !license.is_empty()),
            "server": {"type": self.kind, "entry_point": self.entry_point, "mcp_config": launch},
            "tools": Some(&self.tools).filter(|tools| !tools.is_empty()),
            "user_config": Some(&self.options).filter(|options| !options.is_empty()),
        });
        drop_unset(&mut manifest);
        Ok(serde_json::to_string_pretty(&manifest)? + "\n")
    }
}

pub fn write(folder: &Path, manifest: &str) -> anyhow::Result<()> {
    let replacement = StagedFile::of(&folder.join(MANIFEST_FILE))?;
    replacement.file().write_all(manifest.as_bytes())?;
    replacement.commit()
}

pub fn usual_entry_point(kind: ServerKind) -> &'static str {
    match kind {
        ServerKind::Node => "server/index.js",
        ServerKind::Python | ServerKind::Uv => "server/main.py",
        ServerKind::Binary => "server/main",
    }
}

/// The format rejects `null`, and `false` is every flag's default.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
            fields.values_mut().for_each(drop_unset);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

fn filled(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

fn read(folder: &Path, name: &str, format: Format) -> anyhow::Result<Option<Value>> {
    let path = folder.join(name);
    let Some(text) = blob::read_text(&path)? else { return Ok(None) };
    document::read(format, &text).map(Some).with_context(|| path.display().to_string())
}

/// `main` is often a library; `bin` is what runs.
fn node_program(package: &Value) -> Option<String> {
    let bin = &package["bin"];
    let programs = [bin].into_iter().chain(bin.as_object().into_iter().flat_map(|it| it.values()));
    let program = programs.chain([&package["main"]]).find_map(Value::as_str);
    filled(program.map(|path| path.trim_start_matches("./")))
}

impl Author {
    /// From an object, or npm's `Name <email> (url)`. An address that would make the manifest
    /// invalid is left out.
    fn of(written: &Value) -> Self {
        let [name, email, url] = match written.as_str() {
            Some(line) => {
                let between = |open, close| Some(line.split_once(open)?.1.split_once(close)?.0);
                [line.split(['<', '(']).next(), between('<', '>'), between('(', ')')]
            }
            None => ["name", "email", "url"].map(|key| written[key].as_str()),
        };
        Self {
            name: filled(name).unwrap_or("Unknown author".into()),
            email: filled(email).filter(|email| check::is_email(email)),
            url: filled(url).filter(|url| check::is_url(url)),
        }
    }
}
