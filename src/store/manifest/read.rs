//! Reads `rigger.toml`, reporting each mistake with its line and what to write instead.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::provenance::{Provenance, REGISTRY_KEY, without_provenance};
use super::schema::{FILE_SHAPE, LINE_SHAPE, SERVER_LINE_KEYS};
use super::{Manifest, ManifestLine, Pattern, SERVERS, Source, server_id};
use crate::catalog::mcp_file;
use crate::catalog::rename;
use crate::formats::document;
use crate::formats::shape::{self, NodeAt, Shape, ShapeFault};
use crate::model::diagnostic::Diagnostic;
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Nature};
use crate::model::text;
use crate::resolve::answers::variable_binding;
use crate::security::credentials::{self, Certainty};

const CODE: &str = "manifest";
const SHOWN: usize = 20;

/// What other tools call a key. Passed over like a later release's key, each would change the result.
const OTHER_NAMES: [(&str, &[&str]); 12] = [
    ("as", &["alias", "name", "rename"]),
    ("tools", &["includeTools", "enabled_tools", "enabledTools", "allowedTools"]),
    ("excludeTools", &["exclude_tools", "disabled_tools", "disabledTools"]),
    ("ref", &["version", "tag", "branch", "rev", "commit", "pin"]),
    ("url", &["git", "path", "source", "repo"]),
    ("except", &["exclude", "excludes", "skip"]),
    ("enabled", &["disabled", "disable"]),
    ("secrets", &["env"]),
    ("assistants", &["agents", "targets", "clients"]),
    ("entries", &["entry", "dependencies", "skills", "packages"]),
    ("sources", &["catalogs"]),
    ("servers", &["mcpServers", "mcp_servers", "mcp"]),
];

impl Manifest {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::empty(path).read(text)
    }

    /// Adds the file's text to what the manifest has inherited.
    pub fn read(self, text: &str) -> Result<Self> {
        let path = self.path.clone();
        let mut reader = ManifestReader { manifest: self, errors: Vec::new() };
        match document::toml_tree(text) {
            Ok(root) => reader.read(&NodeAt::new(&root, "")),
            Err(error) => {
                let at = error.offset..error.offset;
                reader.errors.push(Diagnostic::error(CODE, "root", at, error.message));
            }
        }
        let ManifestReader { manifest, mut errors } = reader;
        errors.sort_by_key(|error| error.span.start);
        let Some((first, others)) = errors.split_first() else {
            return Ok(Self { text: Some(text.to_owned()), ..manifest });
        };
        let describe = |Diagnostic { span, message, .. }: &Diagnostic| {
            let (line, column) = text::position(text, span.start);
            format!("line {line}, column {column}: {message}")
        };
        let with_fix =
            |error: &Diagnostic| text::join([describe(error)].iter().chain(&error.fix), "; ");
        let hint = first.fix.as_deref().unwrap_or("fix the file, then run the command again");
        let failure =
            Failure::request(format!("{} is invalid at {}", path.display(), describe(first)));
        Err(failure.details(others.iter().take(SHOWN).map(with_fix)).hint(hint).into())
    }

    /// Why a server cannot be in a manifest, and what to do about it.
    pub fn server_fault(name: &str, config: &Value) -> Option<(String, String)> {
        if names::slug(name) != name {
            let why = "a server's name is made of letters, digits, \"_\" and \"-\"".to_owned();
            return Some((why, format!("call it {}", names::slug(name))));
        }
        if let Some(field) = credentials::in_server(config, Certainty::Certain).first() {
            let why =
                format!("the server \"{name}\" holds a literal credential at {}", field.path());
            return Some((why, "export it, and write ${VAR_NAME} in its place".to_owned()));
        }
        if config.get(REGISTRY_KEY).is_some_and(|it| Provenance::deserialize(it).is_err()) {
            let why = format!("the server \"{name}\" has a malformed `{REGISTRY_KEY}`");
            return Some((why, "give it `name`, `version` and `via`, or take it out".to_owned()));
        }
        let why = mcp_file::own_source(name, &without_provenance(config)).err()?;
        let fix = "a server has `command`, `args` and `env`, or `url` and `headers`".to_owned();
        Some((format!("the server \"{name}\": {why}"), fix))
    }
}

struct ManifestReader {
    manifest: Manifest,
    errors: Vec<Diagnostic>,
}

impl ManifestReader {
    fn read(&mut self, root: &NodeAt<'_>) {
        if !self.fits(&FILE_SHAPE, root) {
            return;
        }
        self.check_assistants(root);
        let assistants = root.get("assistants").and_then(|at| self.value(&at));
        if let Some(assistants) = assistants {
            self.manifest.assistants = assistants;
        }
        for at in root.fields_of("sources") {
            self.source(&at);
        }
        for at in root.fields_of("servers") {
            self.server(&at);
        }
        for at in root.fields_of("entries") {
            self.entry(&at);
        }
    }

    /// An unknown key is a mistake if it resembles a known one; else it may be a later release's.
    fn fits(&mut self, shape: &Shape, at: &NodeAt<'_>) -> bool {
        let known = self.errors.len();
        for shape::Mismatch { fault, at, error } in shape.mismatches(at) {
            let mut fields = at.fields().into_iter();
            let key = fields.find(|field| error.path == field.path).map_or("", |field| field.key);
            let other = OTHER_NAMES.iter().find(|(_, others)| others.contains(&key));
            match (fault, other) {
                (ShapeFault::UnknownKey, Some((ours, _))) => {
                    self.errors.push(error.fix(format!("did you mean `{ours}`?")));
                }
                (ShapeFault::UnknownKey, _) if error.fix.as_deref() == Some(shape::REMOVE_IT) => {
                    self.manifest.warnings.push(format!(
                        "{}: skipping the unknown key \"{key}\"; a newer rigger may know it",
                        self.manifest.file_name()
                    ));
                }
                (ShapeFault::WrongType, _) if at.key == "pin" => {
                    self.errors.push(error.fix("did you mean `ref`? `pin` is true or false"));
                }
                (ShapeFault::WrongType, _) if error.fix.is_none() && at.node.as_str().is_some() => {
                    self.errors.push(
                        error.fix("write a table, such as { url = \"…\" } or { ref = \"…\" }"),
                    );
                }
                _ => self.errors.push(error),
            }
        }
        self.errors.len() == known
    }

    /// serde's message is left out, since it may quote a secret.
    fn value<T: DeserializeOwned>(&mut self, at: &NodeAt<'_>) -> Option<T> {
        let value = serde_json::from_value(at.node.to_value()).ok();
        if value.is_none() && self.errors.is_empty() {
            self.errors.push(at.error(CODE, "this value is not allowed"));
        }
        value
    }

    fn check_assistants(&mut self, owner: &NodeAt<'_>) {
        for (at, word) in owner.items_of("assistants").into_iter().filter_map(NodeAt::with_text) {
            let near = shape::did_you_mean(word, AssistantId::words());
            match AssistantId::try_from(word.to_owned()) {
                Ok(id) if id.is_known() => {}
                Ok(id) if near.is_none() => {
                    let file = self.manifest.file_name();
                    self.manifest.warnings.extend(AssistantId::passed_over(&file, [id]));
                }
                _ => {
                    let fix = format!("use one of {}", text::join(AssistantId::words(), ", "));
                    let error = at.error(CODE, format!("unknown assistant \"{word}\""));
                    self.errors.push(error.fix(near.unwrap_or(fix)));
                }
            }
        }
    }

    fn source(&mut self, at: &NodeAt<'_>) {
        if !names::is_segment(at.key) {
            let why = "a source's name is made of letters, digits, \".\", \"_\" and \"-\"";
            self.errors.push(at.key_error(CODE, why));
        }
        if let Some(source) = self.value::<Source>(at) {
            self.check_url(at);
            self.manifest.sources.insert(at.key.to_owned(), source);
        }
    }

    fn check_url(&mut self, owner: &NodeAt<'_>) {
        if let Some((at, url)) = owner.string("url")
            && credentials::holds_credential("url", url)
        {
            let fix = "take it out; git's credential helper or an SSH key signs you in";
            self.errors.push(at.error(CODE, "the address holds a credential").fix(fix));
        }
    }

    fn server(&mut self, at: &NodeAt<'_>) {
        if self.manifest.sources.contains_key(SERVERS) {
            let error = at.key_error(CODE, "the ids of [servers] start with \"servers/\"");
            self.errors.push(error.fix("give the source \"servers\" another name"));
        }
        let is_line_key = |key: &str| SERVER_LINE_KEYS.contains(&key);
        let mut own = at.node.clone();
        if let crate::formats::json::NodeKind::Object(fields) = &mut own.kind {
            fields.retain(|field| is_line_key(&field.key));
        }
        let mut config: Map<String, Value> = self.value(at).unwrap_or_default();
        config.retain(|key, _| !is_line_key(key));
        if let Some(inherited) = self.manifest.servers.get(at.key).filter(|_| config.is_empty()) {
            config.clone_from(inherited);
        }
        if let Some((why, fix)) = Manifest::server_fault(at.key, &config.clone().into()) {
            self.errors.push(at.key_error(CODE, why).fix(fix));
        }
        let own = NodeAt::new(&own, &*at.path);
        if self.fits(&LINE_SHAPE, &own) {
            self.line(Pattern::from(&server_id(at.key)), &own, at);
        }
        self.manifest.servers.insert(at.key.to_owned(), config);
    }

    fn entry(&mut self, at: &NodeAt<'_>) {
        let pattern = match Pattern::try_from(at.key.to_owned()) {
            Ok(pattern) => pattern,
            Err(why) => return self.errors.push(at.key_error(CODE, why)),
        };
        let (name, sources) = (&pattern.source, &self.manifest.sources);
        if !sources.contains_key(name) {
            let near = shape::did_you_mean(name, sources.keys().map(String::as_str));
            let fix =
                near.unwrap_or_else(|| format!("add {name} = {{ url = \"…\" }} to [sources]"));
            let error = at.key_error(CODE, format!("[sources] has no \"{name}\""));
            self.errors.push(error.fix(fix));
        }
        self.check_url(at);
        self.line(pattern, at, at);
    }

    fn line(&mut self, pattern: Pattern, at: &NodeAt<'_>, named: &NodeAt<'_>) {
        self.check_assistants(at);
        for (at, variable) in at.fields_of("secrets").into_iter().filter_map(NodeAt::with_text) {
            if let Err(why) = variable_binding(variable) {
                self.errors.push(at.error(CODE, format!("the secret {}: {why}", at.key)));
            }
        }
        for at in at.fields_of("settings").iter().flat_map(NodeAt::one_or_many) {
            if at.node.as_object().is_some() || at.node.as_array().is_some() {
                self.errors.push(at.error(CODE, "expected a value, or a list of values"));
            } else if !credentials::find(at.node.as_str().unwrap_or_default().as_bytes()).is_empty()
            {
                let fix = "export it, and name the variable under `secrets`";
                self.errors.push(at.error(CODE, "the setting looks like a credential").fix(fix));
            }
        }
        let is_plugin = pattern.id().is_some() && pattern.entry.starts_with("plugin:");
        if let Some(at) = at.items_of("except").first().filter(|_| is_plugin) {
            let error = at.error(CODE, "a plugin is installed whole, so it takes no `except`");
            self.errors
                .push(error.fix("give each part that you want a line, in place of this one"));
        }
        if let Some((at, name)) = at.string("as") {
            // An id without a nature is judged once its entry is read.
            let nature = pattern.entry.split_once(':').and_then(|(nature, _)| nature.parse().ok());
            let checked = match pattern.id() {
                Some(_) => rename::check(nature.unwrap_or(Nature::Skill), name),
                None => Err(Failure::request("a pattern cannot be renamed")
                    .hint("give the entry a line of its own")),
            };
            if let Err(Failure { message, hint, .. }) = checked {
                self.errors
                    .push(at.error(CODE, message).fix(hint.as_deref().unwrap_or("remove `as`")));
            }
        }
        let Some(mut line) = self.value::<ManifestLine>(at) else { return };
        if line.assistants.is_none() && self.manifest.assistants.is_empty() {
            line.assistants = self.manifest.locked_for.get(&pattern).cloned();
            if line.assistants.is_none() {
                let error = named.key_error(CODE, format!("\"{pattern}\" is for no assistant"));
                self.errors.push(error.fix("add assistants = [\"claude\"] at the top of the file"));
            }
        }
        self.manifest.offsets.insert(pattern.clone(), named.node.span.start);
        self.manifest.lines.insert(pattern, line);
    }
}
