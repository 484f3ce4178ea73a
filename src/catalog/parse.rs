//! Reads `catalog.json`, reporting every invalid entry with its position.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::entry::{Entry, EntryBody, HookSpec, McpSource, Tool};
use super::schema::{
    ENTRY_SHAPE, EntryScope, HOOK_EVENTS, Level, META_SHAPE, Meta, RawEntry, RawKind,
    TargetAssistant,
};
use crate::formats::json::{self, JsonDialect, Node};
use crate::formats::shape::{NodeAt, Shape, ShapeFault};
use crate::model::diagnostic::Diagnostic;
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Nature, Scope};
use crate::model::{limits, text};

const SCHEMA: &str = "catalog-schema";
/// agent-rigger's scripts match the whole line of this error.
pub(super) const NON_REF: &str = "non-ref-value";
const LONGEST_SUCCESSION: usize = 50;
const PACK_KEYS: &[&str] = &[
    "kind",
    "id",
    "description",
    "targets",
    "scopes",
    "requires",
    "members",
    "deprecated",
    "replacedBy",
];

/// The valid entries, and an error for each of the others.
#[derive(Default)]
pub struct Parsed {
    pub meta: Meta,
    pub entries: IndexMap<String, Entry>,
    pub errors: Vec<Diagnostic>,
}

pub fn parse(source: &str) -> Parsed {
    let failed = |at, code, message: &str| Parsed {
        errors: vec![Diagnostic::error(code, "root", at..at, message)],
        ..Parsed::default()
    };
    let root = match json::parse(source, JsonDialect::Jsonc) {
        Ok(Some(root)) => root,
        Ok(None) => return failed(0, "catalog-syntax", "the file is empty"),
        Err(error) => return failed(error.offset, "catalog-syntax", &error.message),
    };
    let file = NodeAt::new(&root, "");
    let Some((meta, entries)) = file.get("meta").zip(root.get("entries").and_then(Node::as_array))
    else {
        let message = "expected an object with \"meta\" and a list of \"entries\"";
        return failed(root.span.start, SCHEMA, message);
    };
    let limit = limits::CATALOG_ENTRIES;
    if entries.len() > limit {
        return failed(0, SCHEMA, &format!("the file has more entries than the limit of {limit}"));
    }
    let mut parsed = Parsed::default();
    let mut problems = EntryProblems { place: meta, found: Vec::new() };
    match problems.deserialize::<Meta>(&META_SHAPE) {
        Some(meta) if meta.name.is_empty() => problems.add(SCHEMA, &["name"], "the name is empty"),
        meta => parsed.meta = meta.unwrap_or_default(),
    }
    parsed.errors = problems.found;
    for place in file.items_of("entries") {
        let mut problems = EntryProblems { place, found: Vec::new() };
        if let Some(entry) =
            problems.deserialize(&ENTRY_SHAPE).and_then(|raw| entry(raw, &mut problems))
        {
            if parsed.entries.contains_key(&entry.id) {
                problems.add(
                    "duplicate-id",
                    &["id"],
                    format!("\"{}\" is declared twice", entry.id),
                );
            } else if problems.found.is_empty() {
                parsed.entries.insert(entry.id.clone(), entry);
            }
        }
        parsed.errors.append(&mut problems.found);
    }
    if parsed.errors.is_empty() && parsed.entries.values().any(|it| it.replaced_by.is_some()) {
        for (at, id) in file.items_of("entries").iter().filter_map(|it| it.string("replacedBy")) {
            let next = |entry: &&Entry| parsed.entries.get(entry.replaced_by.as_ref()?);
            match std::iter::successors(parsed.entries.get(id), next)
                .take(LONGEST_SUCCESSION)
                .count()
            {
                0 => parsed.errors.push(at.error(SCHEMA, "no entry of this catalog has that id")),
                LONGEST_SUCCESSION => {
                    parsed.errors.push(at.error(SCHEMA, "the replacements never end"))
                }
                _ => {}
            }
        }
    }
    parsed
}

/// The errors as one failure, its first line in the form that agent-rigger's scripts match.
pub fn failure(file: &str, source: &str, errors: &[Diagnostic]) -> Failure {
    const SHOWN: usize = 200;
    let mut lines = Vec::new();
    for error in errors.iter().take(SHOWN) {
        let colon = if error.code == NON_REF { "" } else { ":" };
        let subject = match error.path.strip_prefix("entries.") {
            Some(rest) => format!("index {}{colon} ", rest.replacen('.', ": ", 1)),
            None if error.path == "root" => String::new(),
            None => format!("{}: ", error.path),
        };
        let (line, column) = text::position(source, error.span.start);
        lines.push(subject + &error.message);
        lines.push(format!("  at {file}:{line}:{column}"));
    }
    if errors.len() > SHOWN {
        lines.push(format!("and {} more", errors.len() - SHOWN));
    }
    let about_entries = errors.first().is_some_and(|error| error.path.starts_with("entries."));
    let headline = if about_entries { "contains invalid entries" } else { "is invalid" };
    let mut lines = lines.into_iter();
    let general = "the catalog's author can see each problem in place with `rigger validate`";
    Failure::environment(format!("catalog.json {headline}: {}", lines.next().unwrap_or_default()))
        .details(lines)
        .hint(errors.iter().find_map(|error| error.fix.as_deref()).unwrap_or(general))
}

/// Collects the errors of one entry.
pub(super) struct EntryProblems<'a> {
    place: NodeAt<'a>,
    pub found: Vec<Diagnostic>,
}

impl EntryProblems<'_> {
    /// An error about the value at `path`. If that is absent, it points at the nearest parent.
    pub fn error(
        &self,
        code: &'static str,
        path: &[&str],
        message: impl Into<String>,
    ) -> Diagnostic {
        let nearest = (1..=path.len()).rev().find_map(|depth| self.place.find(&path[..depth]));
        let error = nearest.as_ref().unwrap_or(&self.place).error(code, message);
        Diagnostic { path: self.place.path_of(&path.join(".")), ..error }
    }

    pub fn add(&mut self, code: &'static str, path: &[&str], message: impl Into<String>) {
        self.found.push(self.error(code, path, message));
    }

    /// serde finds the value at fault, and `shape` words the error: serde's own message may quote
    /// a secret. An entry that is valid pays for neither.
    fn deserialize<T: DeserializeOwned>(&mut self, shape: &LazyLock<Shape>) -> Option<T> {
        let node = self.place.node;
        if let Some(Ok(value)) = node.as_object().map(|_| serde_json::from_value(node.to_value())) {
            return Some(value);
        }
        let error = serde_path_to_error::deserialize::<_, T>(node.to_value()).err();
        let steps = error
            .iter()
            .flat_map(|error| error.path())
            .map(|step| step.to_string().replace(['[', ']'], ""));
        let at = steps.fold(self.place.clone(), |at, step| at.find(&[&step]).unwrap_or(at));
        let mut mismatches = shape.mismatches(&self.place).into_iter();
        let mismatch = mismatches.find(|it| {
            it.fault != ShapeFault::UnknownKey && it.at.node.span.contains(&at.node.span.start)
        });
        let error =
            mismatch.map_or_else(|| at.error(SCHEMA, "this value is not allowed"), |it| it.error);
        self.found.push(Diagnostic { code: SCHEMA, ..error });
        None
    }
}

fn entry(mut raw: RawEntry, problems: &mut EntryProblems<'_>) -> Option<Entry> {
    if !names::is_entry_id(&raw.id) {
        let message = "expected nature:name, made of letters, digits, \".\", \"_\" and \"-\"";
        problems.add(SCHEMA, &["id"], message);
    }
    let is_lib = raw.kind == RawKind::Artifact && raw.nature == Some(Nature::Lib);
    if is_lib && raw.targets.is_some() {
        problems.add(SCHEMA, &["targets"], "a lib has none: it goes wherever it is required");
    } else if is_lib {
        raw.targets = Some(vec![TargetAssistant::Any]);
        raw.scopes.get_or_insert_with(|| EntryScope::ALL.to_vec());
    }
    let targets = non_empty(raw.targets.take(), "targets", problems);
    let scopes = non_empty(raw.scopes.take(), "scopes", problems);
    let body = body(&mut raw, &targets, problems)?;
    let span = problems.place.node.span.clone();
    Some(Entry {
        id: raw.id,
        description: raw.description,
        targets,
        scopes: scopes.into_iter().map(Scope::from).collect(),
        requires: raw.requires,
        limit: crate::mcp::tools::Limit { kept: raw.tools, excluded: raw.exclude_tools },
        deprecated: raw.deprecated,
        replaced_by: raw.replaced_by,
        body,
        span,
    })
}

fn non_empty<T>(list: Option<Vec<T>>, key: &str, problems: &mut EntryProblems<'_>) -> Vec<T> {
    let list = list.unwrap_or_default();
    if list.is_empty() {
        problems.add(SCHEMA, &[key], "expected a list with at least one item");
    }
    list
}

fn body(
    raw: &mut RawEntry,
    targets: &[TargetAssistant],
    problems: &mut EntryProblems<'_>,
) -> Option<EntryBody> {
    Some(match (raw.kind, raw.nature) {
        (RawKind::Pack, _) => {
            let fields = problems.place.node.as_object().unwrap_or_default();
            for field in fields.iter().filter(|field| !PACK_KEYS.contains(&&*field.key)) {
                problems.add(
                    SCHEMA,
                    &[&field.key],
                    names::unknown_word("key", &field.key, PACK_KEYS),
                );
            }
            EntryBody::Pack { members: non_empty(raw.members.take(), "members", problems) }
        }
        (_, None | Some(Nature::Pack)) => {
            problems.add(SCHEMA, &["nature"], "expected a nature, such as \"skill\" or \"mcp\"");
            return None;
        }
        (_, Some(Nature::Mcp)) => EntryBody::Mcp(mcp(raw, problems)?),
        (_, Some(Nature::Skill)) => EntryBody::Skill { at: None },
        (_, Some(Nature::Agent)) => EntryBody::Agent,
        (_, Some(Nature::Command)) => EntryBody::Command,
        (_, Some(Nature::Guardrail)) => EntryBody::Guardrail,
        (_, Some(Nature::Context)) => EntryBody::Context,
        (_, Some(Nature::Hook)) => EntryBody::Hook(hook(raw, targets, problems)),
        (_, Some(Nature::Plugin)) => EntryBody::Plugin,
        (_, Some(Nature::Lib)) => EntryBody::Lib,
        (_, Some(Nature::Tool)) => EntryBody::Tool(Tool {
            check: raw.check.take(),
            level: raw.level.unwrap_or(Level::Recommended),
            install: raw.install.take().unwrap_or_default(),
        }),
    })
}

fn hook(
    raw: &mut RawEntry,
    targets: &[TargetAssistant],
    problems: &mut EntryProblems<'_>,
) -> HookSpec {
    // Other assistants' events stand in their native files.
    let for_claude = targets.iter().any(|target| {
        matches!(target, TargetAssistant::Any | TargetAssistant::One(AssistantId::Claude))
    });
    match raw.event.as_deref() {
        None if for_claude => {
            problems.add(SCHEMA, &["event"], "expected an event, such as \"PreToolUse\"")
        }
        Some(event) if !HOOK_EVENTS.contains(&event) => {
            problems.add(SCHEMA, &["event"], names::unknown_word("event", event, HOOK_EVENTS));
        }
        _ => {}
    }
    HookSpec { event: raw.event.take(), matcher: raw.matcher.take(), timeout: raw.timeout }
}

fn mcp(raw: &mut RawEntry, problems: &mut EntryProblems<'_>) -> Option<McpSource> {
    match (raw.config.take(), raw.bundle.take()) {
        (Some(_), Some(_)) => {
            problems.add(SCHEMA, &["bundle"], "keep either \"bundle\" or \"config\"");
            None
        }
        (Some(config), None) => {
            Some(McpSource::Config(Box::new(super::server::read(raw, &config, problems)?)))
        }
        (None, Some(location)) => {
            let sha256 = raw.sha256.as_deref().map(str::to_lowercase);
            if !sha256.as_ref().map_or(!location.contains("://"), |hash| text::is_hex(hash, 64)) {
                let message = "expected the bundle's SHA-256, which `rigger bundle pack` prints";
                problems.add(SCHEMA, &["sha256"], message);
            }
            Some(McpSource::Bundle { location, sha256 })
        }
        (None, None) => Some(McpSource::Missing),
    }
}
