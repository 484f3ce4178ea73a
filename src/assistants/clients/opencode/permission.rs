//! opencode's permission rules. The last match wins, across all its config files.
//!
//! Both versions read the table `permission`. Version 2 has its own list too, `permissions`, which
//! comes after the table of the same file, and which stops version 1 from starting.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use super::config::{
    config_files, config_holding, is_former, layers_around, refuse_substitution_in_keys,
};
use crate::assistants::document_rules::{Held, ValueOf, reasons};
use crate::assistants::output::Output;
use crate::assistants::render::guardrails;
use crate::assistants::render::tool_filter::{FilterList, joinable};
use crate::model::effect::{Decision, Effect, Permission};
use crate::model::error::skip;
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::Disk;
use crate::resource::{Address, Document};
use crate::sys::blob::Files;

/// Tools that take a map of patterns. Their rules are always written as one, so that rules from
/// several guardrails and the user can stand side by side.
const PATTERN_TOOLS: &[&str] =
    &["bash", "read", "edit", "glob", "grep", "list", "task", "skill", "lsp", "external_directory"];
const PLAIN_TOOLS: &[&str] = &["webfetch", "websearch", "todowrite", "question", "doom_loop"];
/// The tools that version 2 renamed, with its names for them.
const RENAMED: [(&str, &str); 4] =
    [("bash", "shell"), ("task", "subagent"), ("write", "edit"), ("patch", "edit")];
const LIST: &str = "permissions";

fn decision(value: &Value) -> Option<Decision> {
    value.as_str()?.parse().ok()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct OpencodeRule<'a> {
    tool: &'a str,
    pattern: &'a str,
    action: Decision,
}

impl<'a> OpencodeRule<'a> {
    fn is_plain(&self) -> bool {
        self.pattern == "*" && !PATTERN_TOOLS.contains(&self.tool)
    }

    /// Where it stands in a config.
    fn keys(&self) -> Vec<&'a str> {
        let pattern = (!self.is_plain()).then_some(self.pattern);
        ["permission", self.tool].into_iter().chain(pattern).collect()
    }

    fn in_version_2(self) -> Self {
        let renamed = RENAMED.iter().find(|(old, _)| *old == self.tool);
        Self { tool: renamed.map_or(self.tool, |(_, new)| new), ..self }
    }

    /// What finds it in the list: its fields, in the order of their keys.
    fn mark(&self) -> String {
        format!("{} {} {}", self.tool, self.action.as_str(), self.pattern)
    }

    fn permission(&self) -> Permission {
        Permission::Tool { tool: self.tool.to_owned(), pattern: self.pattern.to_owned() }
    }

    fn effect(&self) -> Effect {
        Effect::Permits(self.action, self.permission())
    }

    fn covers(&self, other: &OpencodeRule<'_>) -> bool {
        matches(self.tool, other.tool) && matches(self.pattern, other.pattern)
    }
}

impl std::fmt::Display for OpencodeRule<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.effect().fmt(f)
    }
}

pub(super) fn matches(pattern: &str, text: &str) -> bool {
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

fn leaves(permission: &Value) -> impl Iterator<Item = Option<OpencodeRule<'_>>> {
    fields(permission).into_iter().flat_map(|(tool, value)| {
        fields(value).into_iter().map(move |(pattern, action)| {
            Some(OpencodeRule { tool, pattern, action: decision(action)? })
        })
    })
}

fn rules(permission: &Value) -> Vec<OpencodeRule<'_>> {
    leaves(permission).flatten().collect()
}

/// The rules of a `permissions` list. opencode passes over a malformed one.
fn listed(list: &Value) -> impl Iterator<Item = OpencodeRule<'_>> {
    list.as_array().into_iter().flatten().filter_map(|rule| {
        let (tool, pattern) = (rule["action"].as_str()?, rule["resource"].as_str()?);
        Some(OpencodeRule { tool, pattern, action: decision(&rule["effect"])? })
    })
}

/// The rules of a config or an agent, as version 2 reads them.
fn all_in_version_2(owner: &Value) -> impl Iterator<Item = OpencodeRule<'_>> {
    rules(&owner["permission"])
        .into_iter()
        .map(OpencodeRule::in_version_2)
        .chain(listed(&owner[LIST]))
}

/// A `permissions` list as a table, without the members that `is_left_out`.
pub(super) fn as_table(list: &Value, mut is_left_out: impl FnMut(&str) -> bool) -> Value {
    let mut table = Map::new();
    for rule in listed(list).filter(|rule| !is_left_out(&rule.mark())) {
        let former = RENAMED[..2].iter().find(|(_, new)| *new == rule.tool);
        let tool = former.map_or(rule.tool, |(old, _)| old);
        let mut patterns = table.shift_remove(tool).unwrap_or_default();
        let rule = OpencodeRule { tool, ..rule };
        let action = Value::from(rule.action.as_str());
        merge(
            &mut patterns,
            &if rule.is_plain() { action } else { json!({ rule.pattern: action }) },
        );
        table.insert(tool.to_owned(), patterns);
    }
    table.into()
}

/// The rules of a config, in either version's terms, each with its place.
fn placed<'v>(
    document: &Document,
    config: &'v Value,
) -> impl Iterator<Item = (Address, OpencodeRule<'v>)> {
    let in_table =
        rules(&config["permission"]).into_iter().map(|it| (document.key(&it.keys()), it));
    let in_list = listed(&config[LIST]).map(|it| (document.member(&[LIST], &it.mark()), it));
    in_table.chain(in_list)
}

pub fn allowed(document: &Document, config: &Value) -> Vec<(Address, Permission)> {
    let allowed = placed(document, config).filter(|(_, rule)| rule.action == Decision::Allow);
    allowed.map(|(address, rule)| (address, rule.permission())).collect()
}

pub fn keys_and_actions(permission: &Value) -> impl Iterator<Item = (Vec<&str>, &str)> {
    leaves(permission).flatten().map(|rule| (rule.keys(), rule.action.as_str()))
}

/// The most that a tool's rule lets through; `None` if opencode would reject the rule.
pub(super) fn laxest(tool: &str, rule: &Value) -> Option<Decision> {
    let actions: Option<Vec<_>> =
        fields(rule).into_iter().map(|(_, action)| decision(action)).collect();
    actions?.into_iter().min().filter(|_| !(rule.is_object() && PLAIN_TOOLS.contains(&tool)))
}

pub fn install(out: &mut Output<'_>, _: &str, files: &Files) -> Result<()> {
    add(out, &guardrails::read_json(files, "permission.json")?["permission"])
}

/// A kept tool is an exception to a rule for the whole server, and gets what it had without that.
pub(super) fn limit_tools(out: &mut Output<'_>, server: &str, tools: &FilterList) -> Result<()> {
    let key = |name: &String| format!("{}_{}", joinable(server), joinable(name));
    let names = match tools {
        FilterList::AllBut(names) => {
            return add(out, &names.iter().map(|it| (key(it), "deny")).collect());
        }
        FilterList::Only(names) => names,
    };
    let all = format!("{}_*", joinable(server));
    let here = merged(&config_files(out.machine, out.site), &|layer| out.read(layer))?;
    let others: Vec<_> = all_in_version_2(&here).filter(|rule| rule.tool != all).collect();
    let mut table = json!({ &all: "deny" });
    for tool in names.iter().map(key) {
        let own = OpencodeRule { tool: &tool, pattern: "*", action: Decision::Allow };
        let last = others.iter().rev().find(|other| other.tool != tool && other.covers(&own));
        table[&tool] = last.unwrap_or(&own).action.as_str().into();
    }
    add(out, &table)
}

pub(super) fn add(out: &mut Output<'_>, permission: &Value) -> Result<()> {
    refuse_substitution_in_keys(permission)?;
    let wanted = leaves(permission).collect::<Option<Vec<_>>>().filter(|rules| !rules.is_empty());
    let wanted = wanted.with_context(|| {
        let leaves = text::join(Decision::words(), ", ");
        format!("permission.json must hold a \"permission\" whose leaves are one of {leaves}")
    })?;
    let users = match out.site {
        Site::Project(_) | Site::Local(_) => {
            merged(&config_files(out.machine, &Site::User), &|layer| out.disk.value(layer))
                .unwrap_or_default()
        }
        Site::User => Value::Null,
    };
    let here = merged(&config_files(out.machine, out.site), &|layer| out.read(layer))?;
    let mut others = rules(&here["permission"]);
    others.extend(rules(&users["permission"]));
    let lists = [&users, &here].map(|config| as_table(&config[LIST], |_| false));
    others.extend(lists.iter().flat_map(rules));
    others.retain(|other| {
        !wanted.iter().any(|own| (own.tool, own.pattern) == (other.tool, other.pattern))
    });
    let holder = config_holding(out, &[&[LIST]])?;
    let config = out.read(&holder)?;
    if out.site.is_local() {
        let mut shared = config_files(out.machine, out.site);
        shared.retain(|layer| *layer != holder);
        let shared = merged(&shared, &|layer| out.read(layer))?;
        for (team, is_table) in
            [(&shared["permission"], true), (&as_table(&shared[LIST], |_| false), false)]
        {
            if let Some(lost) = wanted.iter().find_map(|it| overridden_by(it, team, is_table).pop())
            {
                return skip(format!("the guardrail would override the project's rule, {lost}"));
            }
        }
    }
    let mut theirs: Vec<_> = all_in_version_2(&config).collect();
    theirs.retain(|other| !wanted.iter().any(|own| own.in_version_2() == *other));
    for rule in wanted {
        if !rule.is_plain() && PLAIN_TOOLS.contains(&rule.tool) {
            bail!(
                "permission.json gives \"{}\" patterns, which opencode rejects; give it one action",
                rule.tool
            );
        }
        let last = || others.iter().rev().find(|other| other.covers(&rule));
        if rule.action == Decision::Ask
            && let Some(other) = last().filter(|other| other.action == Decision::Deny)
        {
            out.caution(format!("widens permissions: {rule}, an exception to {other}"));
        } else {
            out.effect(rule.effect());
        }
        warn_of_overridden(out, &rule, &users["permission"], true);
        warn_of_overridden(out, &rule, &lists[0], false);
        // At the end of a list a rule holds, but there it must not hide a stricter one.
        let member = rule.in_version_2();
        let hides = |other: &OpencodeRule<'_>| other.action > member.action && member.covers(other);
        if config[LIST].is_array() && !theirs.iter().any(hides) {
            let value = json!({ "action": member.tool, "resource": rule.pattern, "effect": rule.action.as_str() });
            out.value(holder.member(&[LIST], &member.mark()), value);
        } else {
            let keys = rule.keys();
            out.value(config_holding(out, &[&keys[..2]])?.key(&keys), rule.action.as_str());
        }
    }
    Ok(())
}

/// A project's rules come after the user's own.
fn warn_of_overridden(
    out: &mut Output<'_>,
    rule: &OpencodeRule<'_>,
    users: &Value,
    is_table: bool,
) {
    for theirs in overridden_by(rule, users, is_table) {
        out.caution(format!(
            "widens permissions: in this project it overrides your own rule, {theirs}"
        ));
    }
}

/// The limits of an `earlier` config that `rule` lifts. In a table, a map replaces a bare action.
fn overridden_by<'v>(
    rule: &OpencodeRule<'_>,
    earlier: &'v Value,
    is_table: bool,
) -> Vec<OpencodeRule<'v>> {
    let mut limits = rules(earlier);
    limits.retain(|theirs| {
        let is_replaced = is_table
            && theirs.tool == rule.tool
            && earlier[theirs.tool].is_string()
            && rule.pattern != "*";
        theirs.action > Decision::Allow
            && (is_replaced || (theirs.action > rule.action && rule.covers(theirs)))
    });
    limits
}

/// After every laxer rule that would hide the new one, yet before any stricter one that it would hide.
pub fn position((key, value): (&str, &Value), siblings: &[(&str, &Value)], usual: usize) -> usize {
    let strictness = |value: &Value| decision(value).unwrap_or(Decision::Deny);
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

/// The rules of `layers`, merged as version 1 merges them.
fn merged(layers: &[Document], value_of: &ValueOf<'_>) -> Result<Value> {
    let mut all = Value::Null;
    for layer in layers {
        let value = value_of(layer)?;
        for key in ["permission", "agent", LIST] {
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

/// Our rules that a laxer rule, not of the same guardrail, comes after, in either version.
pub fn defeated(
    disk: &Disk<'_>,
    document: &Document,
    value_of: &ValueOf<'_>,
    held: &[Held<'_>],
) -> Result<Vec<(usize, String)>> {
    let is_rule = |held: &Held<'_>| {
        held.address.keys().first().is_some_and(|key| key == "permission" || key == LIST)
    };
    if !held.iter().any(is_rule) {
        return Ok(Vec::new());
    }
    let value = value_of(document)?;
    let own: HashMap<_, _> = placed(document, &value).collect();
    let ours: HashSet<_> = held
        .iter()
        .filter_map(|held| Some((held.owner, own.get(held.address)?.in_version_2())))
        .collect();

    let layers = layers_around(disk, document);
    let config = merged(&layers, value_of)?;
    let mut in_one = rules(&config["permission"]);
    in_one.extend(rules(&config["agent"]["build"]["permission"]));
    let configs = layers.iter().filter(|layer| !is_former(layer)).map(value_of);
    let configs: Vec<Arc<Value>> = configs.collect::<Result<_>>()?;
    let agents = configs.iter().flat_map(|it| [&it["agent"]["build"], &it["agents"]["build"]]);
    let owners = configs.iter().map(Arc::as_ref).chain(agents);
    let in_two: Vec<_> = owners.flat_map(all_in_version_2).collect();

    let why = |held: &Held<'_>| {
        let defeat = |rule: OpencodeRule<'_>, in_force: &[OpencodeRule<'_>], client: &str| {
            let Some(last) = in_force.iter().rev().find(|other| other.covers(&rule)) else {
                return Some("another of opencode's config files replaces it".to_owned());
            };
            let is_own_exception =
                last.pattern != rule.pattern && ours.contains(&(held.owner, last.in_version_2()));
            (last.action < rule.action && !is_own_exception)
                .then(|| format!("{client} takes the last match, and that is {last}"))
        };
        let rule = *own.get(held.address)?;
        let by_one = config.get(LIST).is_none().then(|| defeat(rule, &in_one, "opencode"));
        let by_two = || defeat(rule.in_version_2(), &in_two, "opencode 2");
        by_one.flatten().or_else(|| (!is_former(document)).then(by_two).flatten())
    };
    Ok(reasons(held, why))
}
