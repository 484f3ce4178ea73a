//! How a client keeps servers. One description writes an entry, reads it back, and starts it.

mod merging;
mod read;
mod write;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::entry::EntryKeys;
use super::keys::KnownKey;
use super::tool_filter::ToolFilter;
use super::variables::VarSyntax;
use crate::assistants::output::{Output, Reminder};
use crate::assistants::product::{ClientSite, ScopedPath};
use crate::assistants::startup::{Environment, Startup};
use crate::formats::document::Format;
use crate::formats::json::JsonObject;
use crate::formats::json::Node;
use crate::mcp::probe::Revisions;
use crate::mcp::server::{Position, Server, ServerShape, Transport};
use crate::mcp::template::Bound;
use crate::model::diagnostic::Diagnostic;
use crate::model::error::{Failure, skip};
use crate::model::names::Site;
use crate::resource::{Document, QuirksId};
use crate::security::credentials;

pub struct Servers {
    /// Its file; none if only code can find it.
    pub file: ScopedPath,
    /// Each variable that moves the user's file, and the file's path below it, which is empty if
    /// the variable names the file itself. The last that is set counts.
    pub moved_by: &'static [(&'static str, &'static str)],
    /// The file that it reads in place of `file` here, if there is one.
    pub other_file: fn(&ClientSite<'_>) -> Option<PathBuf>,
    /// Further files of its own that it reads. One is edited only for a server that it holds.
    pub layers: &'static [ScopedPath],
    pub merges: Merges,
    pub format: Format,
    pub quirks: Option<QuirksId>,
    /// The key of the table of servers.
    pub key: &'static str,
    pub also_reads: &'static [Foreign],
    pub entry: EntryKeys,
    /// The further keys that carry over from a catalog.
    pub extras: &'static [KnownKey],
    pub filter: ToolFilter,
    pub syntax: VarSyntax,
    /// Where it fills in a reference. Elsewhere the launcher does, for a local server.
    pub expands: fn(Position<'_>, &Site) -> bool,
    /// Whether it would run or split this text, beyond what `syntax` says.
    pub misreads: fn(Position<'_>, &str) -> bool,
    /// Whether `{{name}}` is its own syntax, so that the launcher needs `{{ name }}`.
    pub has_templates: bool,
    /// The key that names the variable with a bearer token, if headers cannot.
    pub bearer_key: Option<&'static str>,
    /// The keys that name another header for that variable, and its text around `{token}`.
    pub header_keys: Option<[&'static str; 2]>,
    pub inherits: Inherits,
    /// Whether the older transport is tried where streamable HTTP fails.
    pub falls_back_to_sse: bool,
    pub revisions: Revisions,
    /// Whether its own commands write the values of variables over their references.
    pub spells_out_secrets: bool,
    pub steps: &'static [Reminder],
    /// Why a variable of this name would not arrive here.
    pub withholds: fn(Position<'_>, &str) -> Option<&'static str>,
    /// Why a variable with this value would arrive changed.
    pub garbles: fn(Position<'_>, &str) -> Option<&'static str>,
    /// What carries over of a key that `extras` does not take.
    pub other_extra: fn(ServerShape, &str, Value) -> Option<Value>,
    /// Its own key and value for an `oauth` that has a `clientId`, if they are not Claude Code's.
    pub oauth: fn(&Value) -> Option<(&'static str, Value)>,
    /// Changes a server once its references are written.
    pub adjust: fn(&mut Output<'_>, &mut Transport<String>) -> Result<()>,
    /// Adds the keys that it insists on.
    pub finish: fn(&mut JsonObject),
    /// Turns those of its own keys that `entry` does not know into a catalog's. It empties an
    /// entry that only configures a part of the client.
    pub import: fn(&mut JsonObject),
    pub install: fn(&Self, &mut Output<'_>, &str, &Server<Bound>) -> Result<()>,
    pub start: fn(&Self, &JsonObject, &mut Environment<'_>) -> Result<Startup>,
}

/// What a project's server keeps of the user's of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merges {
    Nothing,
    Variables,
    /// Variables and headers; the two lists of arguments are joined.
    Everything,
}

/// Another program's file that a client reads.
pub struct Foreign {
    pub file: ScopedPath,
    pub key: &'static str,
    /// The syntax that the file is written in.
    pub syntax: VarSyntax,
    pub reading: ForeignReading,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForeignReading {
    Right,
    /// It fills in no variable there. Its own server of the same name wins.
    ReferencesAsText,
    /// One reference makes it ignore the file.
    NotWithReferences,
    /// Beside its own server of the same name.
    Twice,
}

impl Foreign {
    /// A project's `.mcp.json`. It has Claude Code's syntax, or one server would become two entries.
    pub const fn mcp_json(reading: ForeignReading) -> Self {
        let file = ScopedPath::project("./.mcp.json");
        Self { file, key: "mcpServers", syntax: VarSyntax::Braced, reading }
    }

    pub fn document(&self, at: &ClientSite<'_>) -> Option<Document> {
        Some(Document::new(at.path(self.file.get(at.site)?), Format::Jsonc))
    }
}

/// For [`Servers::expands`].
pub fn in_env_and_headers(position: Position<'_>, _: &Site) -> bool {
    matches!(position, Position::Env(_) | Position::Header(_))
}

/// What the MCP SDKs give a server.
pub const SDK_VARIABLES: Inherits =
    Inherits::Only(&["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"]);

/// Which of the client's variables a local server gets.
#[derive(Clone, Copy)]
pub enum Inherits {
    All,
    AllButSecrets,
    Only(&'static [&'static str]),
}

impl Inherits {
    fn has(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::AllButSecrets => !credentials::is_sensitive_name(name),
            Self::Only(names) => names.contains(&name),
        }
    }
}

impl Servers {
    /// What most clients do. A description says how its own differs.
    pub const USUAL: Self = Self {
        file: ScopedPath::NOWHERE,
        moved_by: &[],
        other_file: |_| None,
        layers: &[],
        merges: Merges::Nothing,
        format: Format::Jsonc,
        quirks: None,
        key: "mcpServers",
        also_reads: &[],
        entry: EntryKeys::USUAL,
        extras: &[],
        filter: ToolFilter::None,
        syntax: VarSyntax::Braced,
        expands: |_, _| true,
        misreads: |_, _| false,
        has_templates: false,
        bearer_key: None,
        header_keys: None,
        inherits: Inherits::All,
        falls_back_to_sse: false,
        revisions: Revisions::Both,
        spells_out_secrets: false,
        steps: &[],
        withholds: |_, _| None,
        garbles: |_, _| None,
        other_extra: |_, _, _| None,
        oauth: |_| None,
        adjust: |_, _| Ok(()),
        finish: |_| {},
        import: |_| {},
        install: Self::add,
        start: Self::expand,
    };

    pub fn document(&self, at: &ClientSite<'_>) -> Result<Document> {
        match self.file.get(at.site) {
            Some(file) => {
                let other = self.moved(at).or_else(|| (self.other_file)(at));
                let file = other.unwrap_or_else(|| at.path(file));
                Ok(Document { file, format: self.format, quirks: self.quirks })
            }
            None if at.product.project_dir.is_none() => {
                skip(format!("{} has no {} scope", at.title(), at.site.scope()))
            }
            None => skip(format!("{} has no servers at {} scope", at.title(), at.site.scope())),
        }
    }

    fn moved(&self, at: &ClientSite<'_>) -> Option<PathBuf> {
        self.moved_by.iter().rev().find_map(|(variable, below)| {
            let mut file =
                at.machine.folder(variable).filter(|_| *at.site == Site::User)?.to_owned();
            file.extend(below.split_terminator('/'));
            Some(file)
        })
    }

    /// Its file and those of its `layers` that exist.
    pub fn own_documents(&self, at: &ClientSite<'_>) -> Vec<Document> {
        let files = self.layers.iter().filter_map(|place| Some(at.path(place.get(at.site)?)));
        let layers = files.filter(|file| at.disk.exists(file));
        let layers = layers.map(|file| Document { file, format: self.format, quirks: self.quirks });
        self.document(at).into_iter().chain(layers).collect()
    }

    /// The file that has a server of this name, or else the usual one.
    fn document_for(&self, at: &ClientSite<'_>, name: &str) -> Result<Document> {
        let holds = |it: &Document| at.read(it).is_ok_and(|it| it[self.key].get(name).is_some());
        let documents = self.own_documents(at);
        let holder = documents.iter().filter(|_| documents.len() > 1).find(|it| holds(it));
        holder.cloned().map_or_else(|| self.document(at), Ok)
    }

    /// Each file that the client reads, its key, and its syntax if it is another program's.
    pub fn files(&self, at: &ClientSite<'_>) -> Vec<(Document, &'static str, Option<VarSyntax>)> {
        let foreign = |it: &Foreign| Some((it.document(at)?, it.key, Some(it.syntax)));
        let own = self.own_documents(at).into_iter().map(|own| (own, self.key, None));
        own.chain(self.also_reads.iter().filter_map(foreign)).collect()
    }

    fn can_refer(&self, site: &Site, position: Position<'_>) -> bool {
        self.syntax.has_references() && (self.expands)(position, site)
    }
}

/// The OAuth keys that Claude Code and opencode share, with the scope under the name `scope_key`.
pub fn shared_oauth(oauth: Value, scope_key: &str) -> Option<Value> {
    let Value::Object(oauth) = oauth else { return None };
    let shared = oauth.into_iter().filter_map(|(key, value)| match key.as_str() {
        "clientId" | "callbackPort" => Some((key, value)),
        "scope" | "scopes" => Some((scope_key.to_owned(), value)),
        _ => None,
    });
    Some(shared.collect())
}

/// The scopes of an `oauth` in either shape, as a list.
pub fn oauth_scopes(oauth: &Value) -> Option<Value> {
    Some(oauth["scopes"].as_str().or(oauth["scope"].as_str())?.split_whitespace().collect())
}

/// Holds the finished entry to the client's rules: one bad entry can disable a whole config.
pub fn enforce(
    out: &mut Output<'_>,
    config: &Value,
    rules: impl Fn(&Node<'_>, &mut Vec<Diagnostic>),
) -> Result<()> {
    let mut found = Vec::new();
    rules(&Node::of(config), &mut found);
    if let Some(error) = found.iter().find(|diagnostic| diagnostic.is_error()) {
        let failure = Failure::environment(format!(
            "{} would not load it: {}: {}",
            out.title(),
            error.path,
            error.message
        ));
        return Err(Failure { hint: error.fix.clone(), ..failure }.into());
    }
    for warning in found.iter().filter(|warning| SHOWN_IN_PLANS.contains(&warning.code)) {
        out.caution(&warning.message);
    }
    Ok(())
}

/// The warnings that concern the person who installs; the others are for the author.
const SHOWN_IN_PLANS: &[&str] = &["cleartext-url"];
