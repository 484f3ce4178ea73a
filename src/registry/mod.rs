//! A client for the API of the MCP Registry. It reads, and never publishes.

mod transport;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use self::transport::Freshness;
use crate::catalog::server_json::{ServerJson, or_default};
use crate::formats::paths;
use crate::model::error::Failure;
use crate::model::limits;
use crate::model::names::{is_segment, words};
use crate::sys::{http, progress};

pub const PUBLIC: &str = "https://registry.modelcontextprotocol.io";
const LATEST: &str = "latest";
const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";
/// A private registry of up to this many pages is read whole, so that descriptions count too.
const SMALL: usize = 10;
/// The registry refuses a shorter search.
const SHORTEST_SEARCH: usize = 3;

/// A registry's base URL, which holds no credential.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegistryUrl(Url);

impl std::str::FromStr for RegistryUrl {
    type Err = &'static str;

    /// The text is never repeated: it may hold a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut url = Url::parse(text.trim()).map_err(|_| "a registry is named by its URL")?;
        if !http::is_private_channel(&url) {
            return Err("a registry's URL must start with https://");
        }
        if !url.username().is_empty() || url.password().or(url.query()).is_some() {
            return Err("a registry's URL takes no login or query; registryTokenEnv names the \
                        variable that holds its token");
        }
        let path = url.path().trim_end_matches('/').trim_end_matches("/servers");
        let path = path.trim_end_matches("/v0.1").to_owned();
        url.set_path(&path);
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl RegistryUrl {
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    pub fn is_public(&self) -> bool {
        self.to_string() == PUBLIC
    }

    fn servers(&self, below: &[&str]) -> Url {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v0.1", "servers"]).extend(below);
        }
        url
    }
}

impl fmt::Display for RegistryUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

pub struct Registry {
    pub address: RegistryUrl,
    /// The variable that holds the token for this origin.
    pub token_variable: Option<String>,
    pub cache: PathBuf,
    pub offline: bool,
    /// Why it must not be asked.
    pub refusal: Option<Failure>,
    /// For one request, reply and all.
    pub timeout: Duration,
}

words! {
    Status, "status" {
        Active = "active",
        Deprecated = "deprecated",
        Deleted = "deleted",
    }
}

/// One version of a server.
pub struct ServerVersion {
    pub server: ServerJson,
    pub status: Status,
    pub status_message: Option<String>,
}

impl ServerVersion {
    pub fn version(&self) -> &str {
        self.server.version.as_deref().unwrap_or(LATEST)
    }

    /// What the registry says, if the version is not active.
    pub fn withdrawal(&self) -> Option<String> {
        let why = self.status_message.iter().filter(|it| !it.is_empty());
        let why: String = why.map(|message| format!(": {message}")).collect();
        let Self { server, status, .. } = self;
        (*status != Status::Active).then(|| {
            format!("the registry marks {}@{} as {status}{why}", server.name, self.version())
        })
    }
}

/// `io.github.acme/weather`, or with `@1.2.0`.
pub struct ServerName {
    pub name: String,
    pub version: Option<String>,
}

impl ServerName {
    /// A namespace is a domain in reverse, so it has a dot, which no `owner/repo` has.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, version) = text.split_once('@').unwrap_or((text, LATEST));
        let (namespace, short) = name.split_once('/')?;
        let is_host = [".com", ".org", ".net"].iter().any(|top| namespace.ends_with(top));
        let is_name = namespace.contains('.')
            && (!is_host || namespace.starts_with("io.github."))
            && namespace.split('.').all(is_segment)
            && is_segment(short)
            && !matches!(version, "" | "." | "..");
        // A file that is missing must not be looked up as a server.
        let is_file =
            paths::is_bundle(short) || short.ends_with(".json") || short.ends_with(".git");
        let version = Some(version.to_owned()).filter(|version| version != LATEST);
        (is_name && !is_file).then(|| Self { name: name.to_owned(), version })
    }
}

pub struct Matches {
    pub servers: Vec<ServerVersion>,
    /// Whether there were more pages than rigger reads.
    pub is_cut_short: bool,
}

#[derive(Deserialize)]
struct RegistryItem {
    server: Value,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

#[derive(Deserialize)]
struct ServerPage {
    #[serde(deserialize_with = "or_default")]
    servers: Vec<RegistryItem>,
    #[serde(default, deserialize_with = "or_default")]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(rename = "nextCursor", alias = "next_cursor")]
    next_cursor: Option<String>,
}

impl RegistryItem {
    fn read(&self) -> Result<ServerVersion, String> {
        let official = &self.meta[OFFICIAL];
        let status = official["status"].as_str().or(self.server["status"].as_str());
        Ok(ServerVersion {
            server: ServerJson::read(&self.server)?,
            status: status.and_then(|word| word.parse().ok()).unwrap_or(Status::Active),
            status_message: official["statusMessage"].as_str().map(str::to_owned),
        })
    }
}

impl Registry {
    /// That version, or the latest. One that is deleted is refused.
    pub fn installable(&self, name: &str, version: Option<&str>) -> Result<ServerVersion> {
        let latest = if version.is_none() { self.latest(name)? } else { None };
        let listed = match latest {
            None => self.version(name, version.unwrap_or(LATEST))?,
            latest => latest,
        };
        let short = name.rsplit('/').next().unwrap_or(name);
        let failure = match (listed, version) {
            (Some(listed), _) if listed.status != Status::Deleted => return Ok(listed),
            (Some(listed), _) => Failure::request(listed.withdrawal().unwrap_or_default())
                .hint("a server is usually deleted as spam or malware; remove it if you have it"),
            (None, Some(version)) => {
                Failure::request(format!("{} has no {name}@{version}", self.address))
                    .hint(format!("leave out @{version} for the latest version"))
            }
            (None, None) => Failure::request(format!("{} has no server {name}", self.address))
                .hint(format!("`rigger search {short}` lists what it has")),
        };
        Err(failure.into())
    }

    pub fn latest(&self, name: &str) -> Result<Option<ServerVersion>> {
        let listed = self.one(&self.address.servers(&[name, "versions", LATEST]), name)?;
        Ok(listed.filter(|listed| listed.status != Status::Deleted))
    }

    /// Whatever its status is.
    pub fn version(&self, name: &str, version: &str) -> Result<Option<ServerVersion>> {
        let mut url = self.address.servers(&[name, "versions", version]);
        url.set_query(Some("include_deleted=true"));
        match self.one(&url, name)? {
            Some(listed) if version != LATEST && listed.version() != version => {
                Err(self.failure(format!("sent another version than {version}")).into())
            }
            listed => Ok(listed),
        }
    }

    fn one(&self, url: &Url, name: &str) -> Result<Option<ServerVersion>> {
        let _progress = progress::spinner(format!("Asking {}", self.address));
        let Some(item) = self.get::<RegistryItem>(url, Freshness::Current)? else {
            return Ok(None);
        };
        match item.read() {
            Ok(listed) if listed.server.name.eq_ignore_ascii_case(name) => Ok(Some(listed)),
            Ok(_) => Err(self.failure(format!("sent another server than {name}")).into()),
            Err(why) => Err(self.failure(format!("sent a malformed server: {why}")).into()),
        }
    }

    /// The latest versions of the servers that may match `words`. The API searches names only, so
    /// this gives those with any of the words in their name, and the caller ranks them.
    pub fn search(&self, words: &[String]) -> Result<Matches> {
        let _progress = progress::spinner(format!("Searching {}", self.address));
        let mut found = IndexMap::new();
        let mut is_cut_short = false;
        if self.address.is_public() || self.list(None, SMALL, &mut found)? {
            let telling = words.iter().filter(|word| {
                word.chars().count() >= SHORTEST_SEARCH
                    && !matches!(word.as_str(), "mcp" | "server")
            });
            let mut searches: Vec<_> = telling.map(|word| Some(word.as_str())).collect();
            if searches.is_empty() {
                searches.push(None);
            }
            for search in searches {
                is_cut_short |= self.list(search, limits::REGISTRY_PAGES, &mut found)?;
            }
        }
        let servers = found.into_values().filter(|it| it.status != Status::Deleted).collect();
        Ok(Matches { servers, is_cut_short })
    }

    /// Returns whether there is more than `pages` held.
    fn list(
        &self,
        search: Option<&str>,
        pages: usize,
        found: &mut IndexMap<String, ServerVersion>,
    ) -> Result<bool> {
        let (mut cursor, mut seen) = (None::<String>, HashSet::default());
        for _ in 0..pages {
            let mut url = self.address.servers(&[]);
            url.query_pairs_mut()
                .extend_pairs([("version", "latest"), ("limit", "100")])
                .extend_pairs(search.map(|word| ("search", word)))
                .extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
            let page: ServerPage = self.get(&url, Freshness::Recent)?.ok_or_else(|| {
                self.failure("has no list of servers").hint("check the registry's address")
            })?;
            // A registry may pass over `version`, and one bad row must not hide the others.
            let latest = page.servers.iter().filter(|it| it.meta[OFFICIAL]["isLatest"] != false);
            let listed = latest.filter_map(|item| item.read().ok());
            found.extend(listed.map(|listed| (listed.server.name.clone(), listed)));
            cursor = page.metadata.next_cursor.filter(|cursor| !cursor.is_empty());
            match &cursor {
                None => return Ok(false),
                Some(next) if seen.insert(next.clone()) => {}
                Some(_) => return Err(self.failure("sends the same page again and again").into()),
            }
        }
        Ok(true)
    }

    fn failure(&self, what: impl fmt::Display) -> Failure {
        Failure::environment(format!("the registry {} {what}", self.address))
    }
}
