//! Reads `catalog.json`, reporting every invalid entry with its position.

use std::ops::Range;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::entry::{Body, Entry, HookSpec, McpSource, Tool};
use super::schema::{EntryKind, HOOK_EVENTS, Level, Meta, RawEntry, Target};
use crate::formats::json::{self, Dialect, Node};
use crate::model::diagnostic::Diagnostic;
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Nature, Scope};
use crate::model::{limits, text};

const PACK_KEYS: &[&str] =
    &["kind", "id", "description", "targets", "scopes", "requires", "members"];

/// The valid entries, and an error for each of the others.
#[derive(Default)]
pub struct Parsed {
    pub meta: Meta,
    pub entries: IndexMap<String, Entry>,
    pub errors: Vec<Diagnostic>,
}

pub fn parse(source: &str) -> Parsed {
    let failed = |span: Range<usize>, code, message: String| Parsed {
        errors: vec![Diagnostic::error(code, "", span, message)],
        ..Parsed::default()
    };
    let root = match json::parse(source, Dialect::Jsonc) {
        Ok(Some(root)) => root,
        Ok(None) => return failed(0..0, "catalog-syntax", "the file is empty".to_owned()),
        Err(error) => return failed(error.offset..error.offset, "catalog-syntax", error.message),
    };
    let (Some(meta), Some(entries)) =
        (root.get("meta"), root.get("entries").and_then(Node::as_array))
    else {
        return failed(
            root.span.clone(),
            "catalog-schema",
            "must be an object with \"meta\" and a list of \"entries\"".to_owned(),
        );
    };
    if entries.len() > limits::CATALOG_ENTRIES {
        return failed(
            0..0,
            "catalog-schema",
            format!("has more entries than the limit of {}", limits::CATALOG_ENTRIES),
        );
    }
    let mut parsed = Parsed::default();
    let mut problems = Problems::new(meta, "meta".to_owned());
    match problems.deserialize::<Meta>() {
        Some(meta) if meta.name.is_empty() => {
            problems.add("catalog-schema", &["name"], "must not be empty")
        }
        meta => parsed.meta = meta.unwrap_or_default(),
    }
    parsed.errors = problems.found;
    for (index, node) in entries.iter().enumerate() {
        let mut problems = Problems::new(node, format!("entries.{index}"));
        match problems.deserialize().and_then(|raw| entry(raw, &mut problems)) {
            Some(entry) if parsed.entries.contains_key(&entry.id) => {
                problems.add(
                    "duplicate-id",
                    &["id"],
                    format!("\"{}\" is declared twice", entry.id),
                );
            }
            Some(entry) if !problems.any() => drop(parsed.entries.insert(entry.id.clone(), entry)),
            _ => {}
        }
        parsed.errors.append(&mut problems.found);
    }
    parsed
}

/// The errors as one failure, its first line in the form that agent-rigger's scripts match.
pub fn failure(file: &str, source: &str, errors: &[Diagnostic]) -> Failure {
    const SHOWN: usize = 200;
    let mut lines = Vec::new();
    for error in errors.iter().take(SHOWN) {
        let subject = match error.path.strip_prefix("entries.") {
            Some(rest) => rest.split_once('.').map_or_else(
                || format!("index {rest}:"),
                |(index, path)| format!("index {index}: {path}"),
            ),
            None => error.path.clone(),
        };
        let (line, column) = text::position(source, error.span.start);
        lines.push(format!("{subject} {}", error.message).trim_start().to_owned());
        lines.push(format!("  at {file}:{line}:{column}"));
    }
    if errors.len() > SHOWN {
        lines.push(format!("and {} more", errors.len() - SHOWN));
    }
    let about_entries = errors.first().is_some_and(|error| error.path.starts_with("entries."));
    let headline = if about_entries { "contains invalid entries" } else { "is invalid" };
    let mut lines = lines.into_iter();
    let fix = errors.iter().find_map(|error| error.fix.as_deref());
    Failure::environment(format!("catalog.json {headline}: {}", lines.next().unwrap_or_default()))
        .details(lines)
        .hint(
            fix.unwrap_or(
                "the catalog's author can see each problem in place with `rigger validate`",
            ),
        )
}

/// Collects the errors of one entry, placing each by its path.
pub(super) struct Problems<'a> {
    node: &'a Node<'a>,
    prefix: String,
    found: Vec<Diagnostic>,
}

impl<'a> Problems<'a> {
    fn new(node: &'a Node<'a>, prefix: String) -> Self {
        Self { node, prefix, found: Vec::new() }
    }

    pub fn any(&self) -> bool {
        !self.found.is_empty()
    }

    pub fn add(&mut self, code: &'static str, path: &[&str], message: impl Into<String>) {
        let mut node = self.node;
        for step in path {
            let item = || node.as_array()?.get(step.parse::<usize>().ok()?);
            let Some(inner) = node.get(step).or_else(item) else { break };
            node = inner;
        }
        let path = text::join([self.prefix.as_str()].iter().chain(path), ".");
        self.found.push(Diagnostic::error(code, path, node.span.clone(), message));
    }

    pub fn add_with_fix(&mut self, code: &'static str, path: &[&str], message: String, fix: &str) {
        self.add(code, path, message);
        if let Some(added) = self.found.last_mut() {
            added.fix = Some(fix.to_owned());
        }
    }

    fn deserialize<T: DeserializeOwned>(&mut self) -> Option<T> {
        if self.node.as_object().is_none() {
            self.add(
                "catalog-schema",
                &[],
                format!("must be an object, not {}", self.node.type_name()),
            );
            return None;
        }
        // Tracking the path costs time, so only an entry that fails is read that way.
        if let Ok(value) = serde_json::from_value(self.node.to_value()) {
            return Some(value);
        }
        let error = serde_path_to_error::deserialize::<_, T>(self.node.to_value()).err()?;
        let path: Vec<_> =
            error.path().iter().map(|step| step.to_string().replace(['[', ']'], "")).collect();
        self.add(
            "catalog-schema",
            &path.iter().map(String::as_str).collect::<Vec<_>>(),
            reword(&error.inner().to_string()),
        );
        None
    }
}

/// serde's message in a catalog author's words, without the value, which may be a secret.
fn reword(message: &str) -> String {
    let message = message.replace('`', "\"");
    if let Some(field) = message.strip_prefix("missing field ") {
        return format!("needs {field}");
    }
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) {
        Some((_, "a sequence")) => "must be a list".to_owned(),
        Some((_, "a nonzero u32")) => "must be a positive whole number".to_owned(),
        Some((_, "f64")) => "must be a number".to_owned(),
        Some((_, expected)) if expected == "a map" || expected.starts_with("struct ") => {
            "must be an object".to_owned()
        }
        Some((_, expected)) => format!("must be {expected}"),
        None => message.replace("unknown variant", "cannot be"),
    }
}

fn entry(mut raw: RawEntry, problems: &mut Problems<'_>) -> Option<Entry> {
    if !names::is_entry_id(&raw.id) {
        problems.add(
            "catalog-schema",
            &["id"],
            "must be nature:name, made of letters, digits, \".\", \"_\" and \"-\"",
        );
    }
    let is_lib = raw.kind == EntryKind::Artifact && raw.nature == Some(Nature::Lib);
    if is_lib && raw.targets.is_some() {
        problems.add(
            "catalog-schema",
            &["targets"],
            "is not allowed: a lib goes wherever it is required",
        );
    } else if is_lib {
        raw.targets = Some(vec![Target::Any]);
        raw.scopes.get_or_insert_with(|| Scope::ALL.to_vec());
    }
    let targets = non_empty(raw.targets.take(), "targets", problems);
    let scopes = non_empty(raw.scopes.take(), "scopes", problems);
    let body = body(&mut raw, &targets, problems)?;
    let span = problems.node.span.clone();
    Some(Entry {
        id: raw.id,
        description: raw.description,
        targets,
        scopes,
        requires: raw.requires,
        body,
        span,
    })
}

fn non_empty<T>(list: Option<Vec<T>>, key: &str, problems: &mut Problems<'_>) -> Vec<T> {
    let list = list.unwrap_or_default();
    if list.is_empty() {
        problems.add("catalog-schema", &[key], "must be a list with at least one item");
    }
    list
}

fn body(raw: &mut RawEntry, targets: &[Target], problems: &mut Problems<'_>) -> Option<Body> {
    Some(match (raw.kind, raw.nature) {
        (EntryKind::Pack, _) => {
            let fields = problems.node.as_object().unwrap_or_default();
            for field in fields.iter().filter(|field| !PACK_KEYS.contains(&&*field.key)) {
                problems.add(
                    "catalog-schema",
                    &[&field.key],
                    names::unknown_word("key", &field.key, PACK_KEYS),
                );
            }
            Body::Pack { members: non_empty(raw.members.take(), "members", problems) }
        }
        (_, None | Some(Nature::Pack)) => {
            problems.add(
                "catalog-schema",
                &["nature"],
                "must name the artifact's nature, such as \"skill\" or \"mcp\"",
            );
            return None;
        }
        (_, Some(Nature::Mcp)) => Body::Mcp(mcp(raw, problems)?),
        (_, Some(Nature::Skill)) => Body::Skill { at: None },
        (_, Some(Nature::Agent)) => Body::Agent,
        (_, Some(Nature::Command)) => Body::Command,
        (_, Some(Nature::Guardrail)) => Body::Guardrail,
        (_, Some(Nature::Context)) => Body::Context,
        (_, Some(Nature::Hook)) => Body::Hook(hook(raw, targets, problems)),
        (_, Some(Nature::Plugin)) => Body::Plugin,
        (_, Some(Nature::Lib)) => Body::Lib,
        (_, Some(Nature::Tool)) => Body::Tool(Tool {
            check: raw.check.take(),
            level: raw.level.unwrap_or(Level::Recommended),
            install: raw.install.take().unwrap_or_default(),
        }),
    })
}

fn hook(raw: &mut RawEntry, targets: &[Target], problems: &mut Problems<'_>) -> HookSpec {
    // Other assistants' events stand in their native files.
    let for_claude = targets
        .iter()
        .any(|target| matches!(target, Target::Any | Target::One(AssistantId::Claude)));
    match raw.event.as_deref() {
        None if for_claude => problems.add(
            "catalog-schema",
            &["event"],
            "must name the event, such as \"PreToolUse\"",
        ),
        Some(event) if !HOOK_EVENTS.contains(&event) => {
            problems.add(
                "catalog-schema",
                &["event"],
                names::unknown_word("event", event, HOOK_EVENTS),
            );
        }
        _ => {}
    }
    HookSpec { event: raw.event.take(), matcher: raw.matcher.take(), timeout: raw.timeout }
}

fn mcp(raw: &mut RawEntry, problems: &mut Problems<'_>) -> Option<McpSource> {
    let (secrets, settings) = (std::mem::take(&mut raw.secrets), std::mem::take(&mut raw.settings));
    match (&raw.config, raw.bundle.take()) {
        (Some(_), Some(_)) => {
            problems.add(
                "catalog-schema",
                &["bundle"],
                "cannot stand beside \"config\"; keep one of them",
            );
            None
        }
        (Some(config), None) => super::server::read(&raw.id, config, secrets, settings, problems)
            .map(Box::new)
            .map(McpSource::Config),
        (None, Some(location)) => {
            let is_sha256 = |hash: &String| {
                hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            if !raw.sha256.as_ref().map_or(!location.contains("://"), is_sha256) {
                problems.add(
                    "catalog-schema",
                    &["sha256"],
                    "must be the bundle's SHA-256, which `rigger bundle pack` prints",
                );
            }
            Some(McpSource::Bundle {
                location,
                sha256: raw.sha256.as_deref().map(str::to_lowercase),
            })
        }
        (None, None) => Some(McpSource::Missing),
    }
}
