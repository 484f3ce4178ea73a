//! opencode's permission rules. The last match wins, across all its config files.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::{config_files, config_holding, refuse_substitution_in_keys};
use crate::assistants::mapper::Mapper;
use crate::assistants::quirks::{Held, ValueOf};
use crate::blob::Files;
use crate::disk::Disk;
use crate::formats::document::{self, Format};
use crate::names::Site;
use crate::resource::Document;

/// Tools that take a map of patterns. Their rules are always written as one, so that rules from
/// several guardrails and the user can stand side by side.
const PATTERN_TOOLS: &[&str] =
    &["bash", "read", "edit", "glob", "grep", "list", "task", "skill", "lsp", "external_directory"];
const PLAIN_TOOLS: &[&str] = &["webfetch", "websearch", "todowrite", "question", "doom_loop"];

/// In order of strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Allow,
    Ask,
    Deny,
}

impl Action {
    fn of(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Rule<'a> {
    tool: &'a str,
    pattern: &'a str,
    action: Action,
}

impl<'a> Rule<'a> {
    fn is_plain(&self) -> bool {
        self.pattern == "*" && !PATTERN_TOOLS.contains(&self.tool)
    }

    /// Where it stands in a config.
    fn keys(&self) -> Vec<&'a str> {
        let pattern = (!self.is_plain()).then_some(self.pattern);
        ["permission", self.tool].into_iter().chain(pattern).collect()
    }

    fn covers(&self, other: &Rule<'_>) -> bool {
        matches(self.tool, other.tool) && matches(self.pattern, other.pattern)
    }
}

impl std::fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} \"{}\"", self.action.as_str(), self.tool, self.pattern)
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    // Most pairs differ in their first character, and this runs on every pair of rules.
    (pattern.starts_with(['*', '?']) || pattern.bytes().next() == text.bytes().next())
        && wildmatch::WildMatch::new(pattern).matches(text)
}

/// A value's keys with their values, where a bare action is short for `{"*": action}`.
pub(super) fn fields(value: &Value) -> Vec<(&str, &Value)> {
    match value.as_object() {
        Some(fields) => fields.iter().map(|(key, field)| (key.as_str(), field)).collect(),
        None => vec![("*", value)],
    }
}

fn leaves(permission: &Value) -> impl Iterator<Item = Option<Rule<'_>>> {
    fields(permission).into_iter().flat_map(|(tool, value)| {
        fields(value)
            .into_iter()
            .map(move |(pattern, action)| Some(Rule { tool, pattern, action: Action::of(action)? }))
    })
}

fn rules(permission: &Value) -> Vec<Rule<'_>> {
    leaves(permission).flatten().collect()
}

pub fn keys_and_actions(permission: &Value) -> impl Iterator<Item = (Vec<&str>, &str)> {
    leaves(permission).flatten().map(|rule| (rule.keys(), rule.action.as_str()))
}

/// The most that a tool's rule lets through; `None` if opencode would reject the rule.
pub(super) fn laxest(tool: &str, rule: &Value) -> Option<Action> {
    let actions: Option<Vec<_>> =
        fields(rule).into_iter().map(|(_, action)| Action::of(action)).collect();
    actions?.into_iter().min().filter(|_| !(rule.is_object() && PLAIN_TOOLS.contains(&tool)))
}

pub fn map(to: &mut Mapper<'_>, files: &Files) -> Result<()> {
    let text = files
        .get("permission.json")
        .context("its permission.json is missing")?
        .text()
        .context("permission.json")?;
    let file = document::read(Format::Jsonc, &text).context("permission.json")?;
    let permission = &file["permission"];
    refuse_substitution_in_keys(permission)?;
    let wanted = leaves(permission).collect::<Option<Vec<_>>>().filter(|rules| !rules.is_empty());
    let wanted = wanted.context(
        "permission.json must hold a \"permission\" whose leaves are allow, ask or deny",
    )?;
    let users = match to.site {
        Site::Project(_) => {
            merged(&config_files(to.machine, &Site::User), &|layer| to.disk.value(layer))
                .unwrap_or_default()
        }
        Site::User => Value::Null,
    };
    let here = merged(&config_files(to.machine, to.site), &|layer| to.read(layer))?;
    let mut others = rules(&here["permission"]);
    others.extend(rules(&users["permission"]));
    others.retain(|other| {
        !wanted.iter().any(|own| (own.tool, own.pattern) == (other.tool, other.pattern))
    });
    for rule in wanted {
        if !rule.is_plain() && PLAIN_TOOLS.contains(&rule.tool) {
            bail!(
                "permission.json gives \"{}\" patterns, which opencode rejects; give it one action",
                rule.tool
            );
        }
        match rule.action {
            Action::Allow => to.caution(format!("widens permissions: {rule}")),
            Action::Ask => match others.iter().rev().find(|other| other.covers(&rule)) {
                Some(other) if other.action == Action::Deny => {
                    to.caution(format!("widens permissions: {rule}, an exception to {other}"))
                }
                _ => to.effect(rule.to_string()),
            },
            Action::Deny => to.effect(rule.to_string()),
        }
        warn_of_overridden(to, &rule, &users["permission"]);
        let keys = rule.keys();
        let document = config_holding(to, &[&keys[..2]])?;
        to.value(document.key(&keys), rule.action.as_str());
    }
    Ok(())
}

/// A project's rules come after the user's own, and a map replaces the user's bare action.
fn warn_of_overridden(to: &mut Mapper<'_>, rule: &Rule<'_>, users: &Value) {
    for theirs in rules(users).iter().filter(|theirs| theirs.action > Action::Allow) {
        let is_replaced =
            theirs.tool == rule.tool && users[theirs.tool].is_string() && rule.pattern != "*";
        if is_replaced || (theirs.action > rule.action && rule.covers(theirs)) {
            to.caution(format!(
                "widens permissions: in this project it overrides your own rule, {theirs}"
            ));
        }
    }
}

/// After every laxer rule that would hide the new one, yet before any stricter one that it would hide.
pub fn position((key, value): (&str, &Value), siblings: &[(&str, &Value)], usual: usize) -> usize {
    let strictness = |value: &Value| Action::of(value).unwrap_or(Action::Deny);
    let hides_new = |(other, their): &(&str, &Value)| {
        strictness(their) < strictness(value) && matches(other, key)
    };
    let hidden_by_new = |(other, their): &(&str, &Value)| {
        strictness(their) > strictness(value) && matches(key, other)
    };
    let after_laxer =
        siblings.iter().rposition(hides_new).map_or(usual, |index| usual.max(index + 1));
    siblings.iter().position(hidden_by_new).map_or(after_laxer, |index| after_laxer.min(index))
}

/// What opencode makes of `layers`.
fn merged(layers: &[Document], value_of: &ValueOf<'_>) -> Result<Value> {
    let mut all = Value::Null;
    for layer in layers {
        let value = value_of(layer)?;
        for key in ["permission", "agent"] {
            if let Some(section) = value.get(key) {
                merge(&mut all[key], section);
            }
        }
    }
    Ok(all)
}

/// A repeated key keeps its earlier position.
pub(super) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, _) => base.clone_from(over),
    }
}

/// Our rules that a laxer rule, not of the same guardrail, comes after.
pub fn defeated(
    disk: &Disk<'_>,
    document: &Document,
    value_of: &ValueOf<'_>,
    held: &[Held<'_>],
) -> Result<Vec<(usize, String)>> {
    let place = |held: &Held<'_>| match held.address.keys() {
        [section, tool, pattern @ ..] if section == "permission" => {
            Some((tool.clone(), pattern.first().cloned().unwrap_or_else(|| "*".to_owned())))
        }
        _ => None,
    };
    let ours: HashSet<_> =
        held.iter().filter_map(|held| Some((held.owner, place(held)?))).collect();
    if ours.is_empty() {
        return Ok(Vec::new());
    }
    let value = value_of(document)?;
    let own = rules(&value["permission"]);
    let config = merged(&layers_around(disk, document), value_of)?;
    let mut in_force = rules(&config["permission"]);
    in_force.extend(rules(&config["agent"]["build"]["permission"]));
    let why = |held: &Held<'_>| {
        let (tool, pattern) = place(held)?;
        let rule = own.iter().find(|rule| rule.tool == tool && rule.pattern == pattern)?;
        match in_force.iter().rev().find(|other| other.covers(rule)) {
            Some(last)
                if last.action >= rule.action
                    || ours.contains(&(
                        held.owner,
                        (last.tool.to_owned(), last.pattern.to_owned()),
                    )) && last.pattern != pattern =>
            {
                None
            }
            Some(last) => Some(format!("opencode takes the last match, and that is {last}")),
            None => Some("another of opencode's config files replaces it".to_owned()),
        }
    };
    Ok(held.iter().enumerate().filter_map(|(index, held)| Some((index, why(held)?))).collect())
}

/// The files that opencode reads together with `document`, itself included.
fn layers_around(disk: &Disk<'_>, document: &Document) -> Vec<Document> {
    let is_it = |layer: &Document| disk.real(&layer.file) == disk.real(&document.file);
    let mut layers = config_files(disk.machine, &Site::User);
    if !layers.iter().any(is_it) {
        let root = document
            .file
            .ancestors()
            .skip(1)
            .find(|dir| !dir.ends_with(".opencode"))
            .unwrap_or(&document.file);
        layers.extend(config_files(disk.machine, &Site::Project(root.to_owned())));
    }
    if !layers.iter().any(is_it) {
        layers.push(document.clone());
    }
    layers
}
