//! A first manifest, filled in from what the folder already says about the project.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::manifest::{Launch, Offering, ServerKind, UV_VERSION, UserOption};
use super::{MANIFEST_FILE, check};
use crate::formats::document::check_toml_size;
use crate::formats::json::{self, Dialect};
use crate::model::text;
use crate::sys::atomic::Replacement;
use crate::sys::blob;

/// What `mcpb init` writes, and so what most hosts read.
const DEFAULT_VERSION: &str = "0.2";

#[derive(Debug, Clone)]
pub struct Draft {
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

#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Author {
    pub name: String,
    pub email: Option<String>,
    pub url: Option<String>,
}

impl Draft {
    /// From `package.json`, or else `pyproject.toml`, or else the folder's name.
    pub fn of(folder: &Path, manifest_version: Option<String>) -> anyhow::Result<Self> {
        let allows_uv = manifest_version.as_deref().is_none_or(|version| version >= UV_VERSION);
        let (kind, package) = match read_package_json(folder)? {
            Some(package) => (ServerKind::Node, package),
            None => match read_pyproject(folder)? {
                Some(package) if allows_uv => (ServerKind::Uv, package),
                Some(package) => (ServerKind::Python, package),
                None => (ServerKind::Node, Package::default()),
            },
        };
        let absolute = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
        let folder_name = absolute.file_name().unwrap_or("server".as_ref()).to_string_lossy();
        let name = package.name.unwrap_or(folder_name.into());
        let unknown = || Author { name: "Unknown author".into(), ..Author::default() };
        Ok(Self {
            manifest_version,
            name: name.trim_start_matches(['@', '.']).replace('/', "-"),
            version: package.version.unwrap_or("1.0.0".into()),
            description: package.description.unwrap_or("An MCP server".into()),
            author: package.author.unwrap_or_else(unknown),
            license: package.license.unwrap_or_default(),
            kind,
            entry_point: package.program.unwrap_or(usual_entry_point(kind).into()),
            tools: Vec::new(),
            options: IndexMap::new(),
        })
    }

    pub fn render(&self) -> anyhow::Result<String> {
        let is_uv = self.kind == ServerKind::Uv;
        let fitting = if is_uv { UV_VERSION } else { DEFAULT_VERSION };
        let version = self.manifest_version.as_deref().unwrap_or(fitting);
        ensure!(!is_uv || version >= UV_VERSION, "a uv server needs manifest version {UV_VERSION}");
        let mut launch = Launch::conventional(self.kind, &self.entry_point);
        for (key, option) in &self.options {
            let variable = format!("${{user_config.{key}}}");
            match option.multiple {
                true => launch.args.push(variable),
                false => drop(launch.env.insert(key.to_uppercase(), variable)),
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
    let replacement = Replacement::of(&folder.join(MANIFEST_FILE))?;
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

#[derive(Default)]
struct Package {
    name: Option<String>,
    version: Option<String>,
    description: Option<String>,
    author: Option<Author>,
    license: Option<String>,
    program: Option<String>,
}

fn filled(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

fn read_package_json(folder: &Path) -> anyhow::Result<Option<Package>> {
    let path = folder.join("package.json");
    let Some(source) = blob::read_text(&path)? else { return Ok(None) };
    let root = json::parse(&source, Dialect::Jsonc).with_context(|| path.display().to_string())?;
    let root = root.map(|root| root.to_value()).unwrap_or_default();
    let (author, bin) = (&root["author"], &root["bin"]);
    // `main` is often a library; `bin` is what runs.
    let programs = [bin].into_iter().chain(bin.as_object().into_iter().flat_map(|it| it.values()));
    let program = programs.chain([&root["main"]]).find_map(Value::as_str);
    Ok(Some(Package {
        name: filled(root["name"].as_str()),
        version: filled(root["version"].as_str()),
        description: filled(root["description"].as_str()),
        author: match author.as_str() {
            Some(line) => Author::from_line(line),
            None => Author::of(
                author["name"].as_str(),
                author["email"].as_str(),
                author["url"].as_str(),
            ),
        },
        license: filled(root["license"].as_str()),
        program: filled(program.map(|path| path.trim_start_matches("./"))),
    }))
}

fn read_pyproject(folder: &Path) -> anyhow::Result<Option<Package>> {
    let path = folder.join("pyproject.toml");
    let Some(source) = blob::read_text(&path)? else { return Ok(None) };
    check_toml_size(&source).with_context(|| path.display().to_string())?;
    let document: toml_edit::DocumentMut =
        text::without_bom(&source).parse().with_context(|| path.display().to_string())?;
    let project = document.get("project");
    let field = |key| filled(project?.get(key)?.as_str());
    let author = |key| project?.get("authors")?.get(0)?.get(key)?.as_str();
    let programs = ["server/main.py", "src/server.py", "server.py", "main.py"];
    Ok(Some(Package {
        name: field("name"),
        version: field("version"),
        description: field("description"),
        author: Author::of(author("name"), author("email"), None),
        license: field("license"),
        program: filled(programs.into_iter().find(|program| folder.join(program).is_file())),
    }))
}

impl Author {
    /// Leaves out an address that would make the manifest invalid.
    fn of(name: Option<&str>, email: Option<&str>, url: Option<&str>) -> Option<Self> {
        Some(Self {
            name: filled(name)?,
            email: filled(email).filter(|email| check::is_email(email)),
            url: filled(url).filter(|url| check::is_url(url)),
        })
    }

    /// npm's `Name <email> (url)`.
    fn from_line(line: &str) -> Option<Self> {
        let between = |open, close| Some(line.split_once(open)?.1.split_once(close)?.0);
        Self::of(line.split(['<', '(']).next(), between('<', '>'), between('(', ')'))
    }
}
