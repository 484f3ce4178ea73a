//! The MCP Registry's `server.json`: the ways to run one server, each mapped to the server model.

mod inputs;
mod launcher;
mod schema;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::inputs::RegistryInputs;
use self::launcher::PackageLaunch;
pub use self::schema::or_default;
use self::schema::{RegistryField, RegistryRemote, ServerJsonFile};
use super::Catalog;
use super::entry::{Entry, EntryBody, McpSource};
use super::package::{Package, Payload};
use super::server::ServerSpec;
use crate::formats::json::{self, JsonDialect};
use crate::mcp::input::{Bindings, Input};
use crate::mcp::server::{Protocol, Server, ServerShape, Transport};
use crate::mcp::template::{Piece, Template};
use crate::model::error::Failure;
use crate::model::names::{self, words};
use crate::model::text;
use crate::source::{Locator, SourcePlace, Sources, Tree};
use crate::sys::blob::Blob;

const SERVER_FILE: &str = "server.json";
/// The setting that holds the label of the chosen way.
pub const VIA: &str = "via";

words! {
    /// In order of preference.
    Kind, "way" {
        Remote = "remote",
        Npm = "npm",
        Pypi = "pypi",
        Mcpb = "mcpb",
        Oci = "oci",
        Nuget = "nuget",
    }
}

#[derive(Debug)]
pub struct ServerJson {
    /// As a registry knows it: `io.github.acme/weather`.
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub version: Option<String>,
    /// Those that rigger can install, best first.
    pub ways: Vec<Way>,
    /// The others, each as `<kind>: <reason>`.
    pub refused: Vec<String>,
    /// For the scan, and to tell a change by.
    text: String,
}

#[derive(Debug)]
pub struct Way {
    pub kind: Kind,
    /// The kind, or the full name where there are several of the kind.
    pub label: String,
    /// `<kind>:<package or address>`, which outlasts a new version or another order.
    pub full_name: String,
    offer: PackageOrRemote,
}

#[derive(Debug)]
enum PackageOrRemote {
    Package(schema::RegistryPackage),
    Remote(RegistryRemote),
}

pub struct RegistryServer {
    pub runnable: Runnable,
    /// What could be answered too.
    pub optional: Vec<Input>,
    pub cautions: Vec<String>,
}

pub enum Runnable {
    Server(Box<ServerSpec>),
    Bundle { url: String, sha256: String },
}

pub fn in_folder(tree: &Tree) -> Result<Option<Entry>> {
    tree.text(SERVER_FILE)?.map_or(Ok(None), |text| entry(&tree.describe(SERVER_FILE), &text))
}

/// The entry for `text`, if that is a `server.json` and not another file of that name.
pub fn entry(place: &str, text: &str) -> Result<Option<Entry>> {
    let root = json::parse(text, JsonDialect::Jsonc).with_context(|| place.to_owned())?;
    let value = root.map(|root| root.to_value()).unwrap_or_default();
    let has_schema =
        value["$schema"].as_str().is_some_and(|it| it.ends_with("/server.schema.json"));
    let has_ways = value["packages"].is_array() || value["remotes"].is_array();
    if !(value["name"].is_string() && (has_schema || has_ways)) {
        return Ok(None);
    }
    let file = ServerJson::read(&value).map_err(anyhow::Error::msg).context(place.to_owned())?;
    file.ensure_usable().context(place.to_owned())?;
    let (id, description) = (format!("mcp:{}", file.local_name()), file.description.clone());
    Ok(Some(Entry::universal(
        id,
        description,
        EntryBody::Mcp(McpSource::Published(Arc::new(file))),
    )))
}

impl ServerJson {
    pub fn read(value: &Value) -> Result<Self, String> {
        super::server::check_size(value)?;
        let ServerJsonFile { name, title, description, version, packages, remotes } = typed(value)?;
        let (ways, refused) = Default::default();
        let mut file =
            Self { name, title, description, version, ways, refused, text: value.to_string() };
        for package in &packages {
            let kind = package["registryType"].as_str().or(package["registry_type"].as_str());
            file.offer(kind.unwrap_or("package"), typed(package).map(PackageOrRemote::Package));
        }
        for remote in &remotes {
            file.offer(Kind::Remote.as_str(), typed(remote).map(PackageOrRemote::Remote));
        }
        // Assistants are dropping the older transport.
        let is_sse =
            |way: &Way| matches!(&way.offer, PackageOrRemote::Remote(it) if it.kind == "sse");
        file.ways.sort_by_key(|way| (is_sse(way), way.kind));
        for kind in Kind::ALL {
            let mut ways = file.ways.iter_mut().filter(|way| way.kind == *kind);
            if let (Some(only), None) = (ways.next(), ways.next()) {
                only.label = kind.to_string();
            }
        }
        Ok(file)
    }

    fn offer(&mut self, kind: &str, offer: Result<PackageOrRemote, String>) {
        let server = self.local_name();
        let way = offer.and_then(Way::new);
        match way.and_then(|way| way.map(&server, &Bindings::new()).map(|_| way)) {
            Ok(mut way) => {
                if self.ways.iter().any(|known| known.full_name == way.full_name) {
                    way.full_name = format!("{}-{}", way.full_name, self.ways.len() + 1);
                }
                self.ways.push(Way { label: way.full_name.clone(), ..way });
            }
            Err(reason) => self.refused.push(format!("{kind}: {reason}")),
        }
    }

    /// The name for assistants: the last part without the words that every server has, else the
    /// publisher.
    pub fn local_name(&self) -> String {
        let (namespace, short) = self.name.split_once('/').unwrap_or(("", &self.name));
        let is_telling = |word: &&str| !matches!(&*word.to_lowercase(), "mcp" | "server" | "");
        let name = match text::join(short.split(['-', '_', '.']).filter(is_telling), "-") {
            none if none.is_empty() => {
                namespace.rsplit('.').find(is_telling).unwrap_or(short).into()
            }
            name => name,
        };
        names::slug(&name).to_lowercase()
    }

    pub fn ensure_usable(&self) -> Result<(), Failure> {
        match (self.ways.is_empty(), self.refused.is_empty()) {
            (false, _) => Ok(()),
            (true, true) => Err(self.refusal("has no package and no remote")),
            (true, false) => Err(self.refusal("has no package or remote that rigger can install")),
        }
    }

    fn refusal(&self, why: &str) -> Failure {
        let name = &self.name;
        let failure = Failure::request(format!("{name} {why}")).details(&self.refused);
        if !self.ways.is_empty() {
            let labels = self.ways.iter().map(|way| &way.label);
            failure.hint(format!("--via takes {}", text::join(labels, ", ")))
        } else if self.version.as_deref().is_some_and(is_unfilled) && !is_unfilled(name) {
            let name = text::shell_word(name);
            failure.hint(format!("take the published copy: rigger mcp add {name}"))
        } else {
            failure.hint("the server's README may tell how to start it")
        }
    }

    /// `wanted` is a label, or a kind for the first of that kind.
    pub fn way(&self, wanted: &str) -> Result<&Way, Failure> {
        let is_it = |way: &&Way| way.full_name == wanted || way.kind.as_str() == wanted;
        self.ways
            .iter()
            .find(is_it)
            .ok_or_else(|| self.refusal(&format!("cannot run via {wanted}")))
    }

    /// `given` says which optional inputs the user has answered.
    pub fn map(&self, way: &Way, given: &Bindings) -> Result<RegistryServer, Failure> {
        way.map(&self.local_name(), given).map_err(Failure::request)
    }
}

impl Way {
    fn new(offer: PackageOrRemote) -> Result<Self, String> {
        let (kind, target) = match &offer {
            PackageOrRemote::Remote(RegistryRemote { url, .. }) => {
                (Kind::Remote, url.split_once("://").map_or(url.as_str(), |(_, rest)| rest))
            }
            PackageOrRemote::Package(schema::RegistryPackage {
                registry_type, identifier, ..
            }) => match registry_type.parse() {
                Ok(Kind::Mcpb) => (Kind::Mcpb, super::last_name(identifier)),
                Ok(Kind::Remote) | Err(_) => {
                    return Err("no launcher fetches and starts such a package".to_owned());
                }
                Ok(kind) => (kind, launcher::without_version(kind, identifier)),
            },
        };
        Ok(Self { kind, label: String::new(), full_name: format!("{kind}:{target}"), offer })
    }

    /// The launcher that must be on `PATH`.
    pub fn program(&self) -> Option<&'static str> {
        match &self.offer {
            PackageOrRemote::Package(package) => launcher::program(self.kind, package),
            PackageOrRemote::Remote(_) => None,
        }
    }

    fn map(&self, server: &str, given: &Bindings) -> Result<RegistryServer, String> {
        let (mut inputs, mut cautions) = (RegistryInputs::new(server, given), Vec::new());
        let transport = match &self.offer {
            PackageOrRemote::Remote(remote) => connect(remote, &mut inputs)?,
            PackageOrRemote::Package(package) => {
                if package.transport.as_ref().is_some_and(|it| it.kind != "stdio") {
                    return Err("the package listens on a port, and an assistant either starts a \
                                server or connects to one"
                        .to_owned());
                }
                let Some(program) = self.program() else {
                    return Ok(RegistryServer {
                        runnable: bundle(package)?,
                        optional: vec![],
                        cautions,
                    });
                };
                PackageLaunch::transport((self.kind, program), package, &mut inputs, &mut cautions)?
            }
        };
        let (inputs, optional) = inputs.finish();
        let server = Server { transport, shape: ServerShape::Claude, extras: IndexMap::new() };
        let runnable = Runnable::Server(Box::new(ServerSpec { server, inputs }));
        Ok(RegistryServer { runnable, optional, cautions })
    }
}

impl Catalog {
    pub fn mapped_package(
        &self,
        entry: &Entry,
        mapped: RegistryServer,
        sources: &Sources,
    ) -> Result<Package> {
        let mut package = Package::default();
        match mapped.runnable {
            Runnable::Server(spec) => {
                package.inputs = spec.inputs;
                package.add(entry.name(), Payload::Server(Box::new(spec.server)));
            }
            Runnable::Bundle { url, sha256 } => {
                package = super::bundle::package(self, entry, &url, Some(&sha256), sources)?;
            }
        }
        package.cautions.extend(mapped.cautions);
        Ok(package)
    }

    /// The entry before a way is chosen, with every input that it can take. It downloads nothing.
    pub(super) fn preview(
        &self,
        entry: &Entry,
        file: &ServerJson,
        sources: &Sources,
    ) -> Result<Package> {
        let mut package = Package::default();
        if let Some(way) = file.ways.iter().find(|way| way.kind != Kind::Mcpb) {
            let mut mapped = file.map(way, &Bindings::new())?;
            let mut optional = std::mem::take(&mut mapped.optional);
            package = self.mapped_package(entry, mapped, sources)?;
            package.inputs.append(&mut optional);
        }
        package
            .read
            .insert(SERVER_FILE.to_owned(), Blob::new(file.text.clone().into_bytes(), false));
        Ok(package)
    }
}

fn connect(
    remote: &RegistryRemote,
    inputs: &mut RegistryInputs<'_>,
) -> Result<Transport<Template>, String> {
    let protocol = match remote.kind.as_str() {
        "streamable-http" | "streamable" | "http" => Protocol::Http,
        "sse" => Protocol::Sse,
        other => return Err(format!("the transport \"{other}\" is unknown")),
    };
    let (value, variables) = (Some(remote.url.clone()), remote.variables.clone());
    let url = inputs.url(&RegistryField { value, variables, ..RegistryField::default() })?;
    let is_blank = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(['{', '<']));
    if url.0.iter().any(is_blank) {
        return Err(format!("{} has a blank that the file does not declare", remote.url));
    }
    let is_web = |url: String| url.starts_with("https://") || url.starts_with("http://");
    if !(matches!(url.0.first(), Some(Piece::Input(_))) || is_web(url.to_string())) {
        return Err(format!("\"{}\" is not an http or https address", remote.url));
    }
    let mut headers = IndexMap::new();
    for header in &remote.headers {
        if !names::is_segment(&header.name) {
            return Err(format!("\"{}\" is not the name of a header", header.name));
        }
        // A header may use the variables of its remote.
        let variables = remote.variables.clone().into_iter().chain(header.variables.clone());
        let value =
            inputs.header(&RegistryField { variables: variables.collect(), ..header.clone() })?;
        headers.extend(value.map(|value| (header.name.clone(), value)));
    }
    Ok(Transport::Remote { protocol, url, headers })
}

fn bundle(package: &schema::RegistryPackage) -> Result<Runnable, String> {
    let url = package.identifier.clone();
    if is_unfilled(&url) {
        return Err(format!("{url} has a placeholder that a release fills in"));
    }
    let locator = Locator::parse(&url, Path::new("/"), Path::new("/"));
    if !locator.is_ok_and(|locator| matches!(locator.place, SourcePlace::Download(_))) {
        return Err(format!("\"{url}\" is not the address of an .mcpb file"));
    }
    let sha256 = package.file_sha256.as_ref().filter(|hash| text::is_hex(hash, 64));
    let sha256 = sha256.ok_or("there is no fileSha256 to check the download against")?;
    Ok(Runnable::Bundle { url, sha256: sha256.to_lowercase() })
}

/// Whether a repository's copy still has what its release job replaces, such as `${VERSION}`.
fn is_unfilled(text: &str) -> bool {
    text.contains(['$', '{']) || text.contains("<<") || text.starts_with("0.0.0")
}

fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
