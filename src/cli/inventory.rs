//! `ls --all`, and an item as every report shows it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Outcome;
use super::list::{self, ListArgs};
use super::output::{self, Tone};
use crate::engine::inventory::{self, Inventory, InventoryItem, Kind, Standing, masked};
use crate::engine::session::Session;
use crate::formats::frontmatter;
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope, Site};
use crate::model::text;
use crate::sys::machine::Machine;

const BELOW: &str = "              ";
const WIDEST_NAME: usize = 32;
const METHOD: &str = "A token is taken as 4 bytes of the name and description that a model is \
    always shown. A server's tools come on top: they are known only once it is started.";

/// It holds no secret.
#[derive(Serialize)]
pub struct InventoryRow<'a> {
    pub kind: Kind,
    pub name: String,
    pub scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<&'a std::path::Path>,
    pub assistants: &'a [AssistantId],
    pub file: String,
    pub standing: Standing,
    pub enabled: bool,
    pub id: Option<&'a QualifiedId>,
    #[serde(rename = "partOf")]
    pub plugin: Option<String>,
    pub source: Option<String>,
    pub version: Option<String>,
    pub command: Option<String>,
    pub url: Option<String>,
    packages: Vec<String>,
    /// With `--tokens`; null where it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<Option<usize>>,
}

impl<'a> InventoryRow<'a> {
    pub fn of(machine: &Machine, item: &'a InventoryItem) -> Self {
        let (packages, origin) = (item.packages(), item.record.as_ref().map(|it| &it.source));
        let revision = origin.map(|it| &it.revision).filter(|it| **it != Default::default());
        let own = item.version.as_deref().or(packages.first().and_then(|it| it.version()));
        let own = own.filter(|_| item.prompt.is_none()).map(|it| masked("", it));
        let source = origin.map(|it| &it.location).or(item.source.as_ref());
        let (url, command) = match item.url() {
            Some(_) => (item.target(), None),
            None => (None, item.target()),
        };
        Self {
            kind: item.kind,
            name: item.shown_name(),
            scope: item.site.scope(),
            project: item.site.project(),
            assistants: &item.assistants,
            file: machine.show(&item.file, &item.site),
            standing: item.standing,
            enabled: item.is_on,
            id: item.record.as_ref().map(|record| &record.id),
            plugin: item.plugin.as_ref().map(|it| masked("", it)),
            source: source.map(|it| masked("", it)),
            version: own.or(revision.map(ToString::to_string)),
            command,
            url,
            packages: packages
                .iter()
                .map(|it| format!("{}:{}", it.ecosystem, masked("", &it.written)))
                .collect(),
            tokens: None,
        }
    }
}

/// What the item adds to every prompt, by [`METHOD`].
fn tokens(item: &InventoryItem) -> Option<usize> {
    let Some(prompt) = item.prompt.as_ref().filter(|_| item.is_on) else {
        return Some(0).filter(|_| item.kind != Kind::Server || !item.is_on);
    };
    let fields = frontmatter::parse(prompt).fields;
    let description = fields.get("description").and_then(|it| it.as_str()).unwrap_or_default();
    let is_manual = fields.get("disable-model-invocation").is_some_and(|it| it == true);
    Some(if is_manual { 0 } else { (item.name.len() + description.len()).div_ceil(4) })
}

fn is_of(nature: Nature, kind: Kind) -> bool {
    matches!((nature, kind), (Nature::Mcp, Kind::Server) | (Nature::Guardrail, Kind::AllowRule))
        || nature.as_str() == kind.as_str()
}

/// `subject` is text to look for in a name, a command or a URL.
pub fn list(session: &Session<'_>, wanted: &ListArgs) -> Result<Outcome> {
    let Inventory { items, unread, .. } = match wanted.everywhere {
        true => inventory::take_everywhere(session)?,
        false => inventory::take(session, &inventory::sites(session))?,
    };
    let machine = &session.machine;
    let text = wanted.subject.as_deref().unwrap_or_default().to_lowercase();
    let items =
        items.iter().filter(|it| session.options.nature.is_none_or(|only| is_of(only, it.kind)));
    let row = |it| InventoryRow {
        tokens: wanted.tokens.then(|| tokens(it)),
        ..InventoryRow::of(machine, it)
    };
    let mut rows = Vec::from_iter(items.map(row));
    rows.retain(|row| {
        let mut fields =
            [&row.name].into_iter().chain(&row.command).chain(&row.url).chain(&row.plugin);
        fields.any(|it| it.to_lowercase().contains(&text))
    });
    let unread =
        Vec::from_iter(unread.iter().map(|it| (machine.show(&it.file, &Site::User), &it.reason)));
    if wanted.reading.json {
        let unread = unread.iter().map(|(file, reason)| json!({ "file": file, "reason": reason }));
        let mut listing = json!({ "items": rows, "unread": Vec::from_iter(unread) });
        if wanted.tokens {
            listing["tokenMethod"] = METHOD.into();
        }
        output::json(&listing)?;
    } else {
        print(machine, &rows, wanted.tokens);
    }
    for (file, reason) in &unread {
        output::warning(format!("{file} cannot be read, so the list may lack something: {reason}"));
    }
    Ok(Outcome::of(false, !unread.is_empty()))
}

fn print(machine: &Machine, rows: &[InventoryRow<'_>], with_tokens: bool) {
    if rows.is_empty() {
        return output::line("No item was found.");
    }
    let widths = rows.iter().map(|row| row.name.chars().count());
    let width = widths.filter(|width| *width <= WIDEST_NAME).max().unwrap_or_default();
    for group in rows.chunk_by(|a, b| (a.scope, a.project) == (b.scope, b.project)) {
        let root = group[0].project.map(|root| format!(" in {}", machine.show(root, &Site::User)));
        output::heading(format!("{} scope{}", group[0].scope, root.unwrap_or_default()));
        // Whoever looks at an item that is not rigger's needs its file.
        let folds = list::folded(group, |row| {
            let alone = (row.standing != Standing::Managed).then_some(std::ptr::from_ref(row));
            let facts = (&row.version, &row.plugin, &row.command, &row.url, row.enabled);
            (row.kind.as_str(), &row.name, row.id, alone, facts, row.tokens)
        });
        folds.iter().for_each(|rows| print_row(rows, width));
    }
    let count = |standing| rows.iter().filter(|row| row.standing == standing).count();
    let counts =
        Standing::ALL.iter().filter(|it| count(**it) > 0).map(|it| format!("{} {it}", count(*it)));
    output::line(format!("{}: {}.", text::count(rows.len(), "item"), text::join(counts, ", ")));
    if with_tokens {
        let sum = |id: &AssistantId| {
            let own = rows.iter().filter(|row| row.assistants.contains(id));
            Some(own.filter_map(|row| row.tokens?).sum::<usize>()).filter(|sum| *sum > 0)
        };
        let sums = AssistantId::ALL.iter().filter_map(|id| Some(format!("{id} ~{}", sum(id)?)));
        let sums = Some(text::join(sums, ", ")).filter(|it| !it.is_empty());
        output::line(format!(
            "Tokens in every prompt: {}.",
            sums.as_deref().unwrap_or("none counted")
        ));
        output::prose(Tone::Quiet, "", METHOD);
    }
}

/// One item, or several that differ only in their assistants and files.
fn print_row(rows: &[&InventoryRow<'_>], width: usize) {
    let row = rows[0];
    let assistants = BTreeSet::from_iter(rows.iter().flat_map(|row| row.assistants));
    let files = BTreeSet::from_iter(rows.iter().map(|row| &row.file));
    let (assistants, file) = match files.len() {
        1 => (text::join(row.assistants, ", "), row.file.clone()),
        count => (list::assistants(assistants.into_iter().copied()), text::count(count, "file")),
    };
    let (tone, standing) = match (row.standing, row.id) {
        (Standing::Managed, Some(id)) => (Tone::Good, id.to_string()),
        (_, Some(id)) => (Tone::Caution, format!("{id}, edited")),
        _ => (Tone::Caution, "unmanaged".to_owned()),
    };
    let tokens = row.tokens.filter(|it| *it != Some(0));
    let facts = [
        row.version.clone(),
        row.plugin.as_ref().map(|plugin| format!("from {plugin}")),
        row.source.clone().filter(|_| row.id.is_none()),
        (!row.enabled).then(|| "switched off".to_owned()),
        Some(assistants).filter(|it| !it.is_empty()),
        Some(file).filter(|_| row.plugin.is_none()),
        tokens.map(|it| it.map_or("tokens not known".to_owned(), |it| format!("~{it} tokens"))),
    ];
    let facts = String::from_iter(facts.into_iter().flatten().map(|fact| format!(" · {fact}")));
    output::beside(
        &[
            (Tone::Quiet, &format!("  {:<11} ", row.kind)),
            (Tone::Plain, &format!("{:width$}", row.name)),
        ],
        &[(tone, &standing), (Tone::Quiet, &facts)],
        BELOW,
    );
    if let Some(target) = row.command.as_ref().or(row.url.as_ref()) {
        output::line(format!("{BELOW}{target}"));
    }
}
