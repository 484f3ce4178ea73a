//! opencode's rules, to and from Claude Code's syntax. Its `*` matches `/` too.

use anyhow::Result;
use serde_json::{Value, json};

use super::config::{PRODUCT, config_files};
use super::permission;
use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::assistants::render::guardrails::NativeRule;
use crate::assistants::render::permissions::{self, Permissions};
use crate::guard::{PathAnchor, PathPattern, Reach, Rule, RuleTarget};
use crate::model::effect::Decision;
use crate::model::names::{AssistantId, Site};

pub const PERMISSIONS: Permissions = Permissions {
    sees: Reach::Compound,
    is_last_match: true,
    nearest: |rule, at| {
        let (tool, patterns) = keys(rule)?;
        let is_unsafe = rule.decision == Decision::Ask && lifts_a_deny(&tool, &patterns, at);
        (!is_unsafe).then(|| rule.clone())
    },
    write,
    read,
    no_allow: "allow is the default there, and an allow rule would lift your own ask and deny rules",
    ..Permissions::NONE
};

/// The tool and its patterns.
fn keys(rule: &Rule) -> Option<(String, Vec<String>)> {
    let all = || vec!["*".to_owned()];
    match &rule.target {
        _ if rule.decision == Decision::Allow => None,
        RuleTarget::Command(pattern) if pattern.contains(|c| "?{\\|&;<>'\"$".contains(c)) => None,
        RuleTarget::Command(pattern) => Some(("bash".into(), vec![pattern.clone()])),
        RuleTarget::Read(path) => Some(("read".into(), patterns(path, rule.decision)?)),
        RuleTarget::Write(path) => Some(("edit".into(), patterns(path, rule.decision)?)),
        RuleTarget::Domain(host) => (host == "*").then(|| ("webfetch".into(), all())),
        RuleTarget::Mcp { server, tool } => {
            let is_exact = !server.contains(['*', '.']) && !tool.contains('.');
            // A server's list of `tools` allows each by name, which would come after such an ask.
            let is_lost = rule.decision == Decision::Ask && tool != "*" && tool.contains('*');
            (is_exact && !is_lost).then(|| (format!("{server}_{tool}"), all()))
        }
        RuleTarget::Other => None,
    }
}

/// An ask must miss no file, since the hook leaves those to opencode; a deny must add none.
fn patterns(path: &PathPattern, decision: Decision) -> Option<Vec<String>> {
    let (is_anywhere, is_ask) = (path.anchor == PathAnchor::Anywhere, decision == Decision::Ask);
    if path.anchor == PathAnchor::System && path.glob == "**" {
        return Some(vec!["*".to_owned()]);
    }
    let glob = path.glob.replace("**/", "*").replace("**", "*");
    let is_name = is_anywhere && !glob.contains('/');
    let middle = glob.strip_prefix('*').filter(|_| is_name).unwrap_or(&glob).trim_end_matches('*');
    if !is_anywhere && path.anchor != PathAnchor::Root
        || glob.contains(['[', '\\'])
        || !is_ask && middle.contains(['*', '?'])
    {
        return None;
    }
    let mut all = vec![glob.clone()];
    // Outside a repository, opencode spells a path from the root of the disk.
    all.extend(((is_anywhere || is_ask) && !glob.starts_with('*')).then(|| format!("*/{glob}")));
    if is_ask && !glob.ends_with('*') {
        all.extend(all.clone().iter().map(|folder| format!("{folder}/*")));
    }
    Some(all)
}

/// Whether an ask would come after a deny of some of the same calls, which no hook holds. A
/// project's files cannot depend on one teammate's rules, so there the plan only warns of those.
fn lifts_a_deny(tool: &str, patterns: &[String], at: &ClientSite<'_>) -> bool {
    let mut sites = vec![at.site.clone()];
    sites.extend(at.site.is_local().then_some(Site::User));
    sites.iter().any(|site| {
        let there = ClientSite::new(at.disk, site, &PRODUCT);
        let hooked = permissions::hooked_rules(&there, AssistantId::Opencode);
        let hooked = Vec::from_iter(
            hooked.iter().filter(|it| it.decision == Decision::Deny).filter_map(keys),
        );
        let is_lifted = |deny: &NativeRule| {
            let keys = deny.address.keys();
            let (its_tool, its) = (keys[1].as_str(), keys.get(2).map_or("*", String::as_str));
            // In one file, a wider rule is put before a narrower one.
            let stays_behind = |own: &str| {
                site == at.site
                    && !site.is_local()
                    && (tool, own) != (its_tool, its)
                    && permission::matches(tool, its_tool)
                    && permission::matches(own, its)
            };
            meet(tool, its_tool)
                && patterns.iter().any(|own| meet(own, its) && !stays_behind(own))
                && !hooked
                    .iter()
                    .any(|(tool, all)| tool == its_tool && all.iter().any(|it| it == its))
                && !(site.team().is_some() && at.is_personal(deny.address.file()))
        };
        let is_deny = |it: &&NativeRule| it.meaning.iter().any(|it| it.decision == Decision::Deny);
        read(&[there]).unwrap_or_default().iter().filter(is_deny).any(is_lifted)
    })
}

/// Whether some text may match both patterns.
fn meet(one: &str, two: &str) -> bool {
    let wild = ['*', '?'];
    let [start, other_start] = [one, two].map(|it| it.split(wild).next().unwrap_or(it).trim_end());
    let [end, other_end] = [one, two].map(|it| it.rsplit(wild).next().unwrap_or(it));
    (start.starts_with(other_start) || other_start.starts_with(start))
        && (end.ends_with(other_end) || other_end.ends_with(end))
}

fn write(out: &mut Output<'_>, rules: &[Rule]) -> Result<()> {
    let mut table = json!({});
    for (rule, (tool, patterns)) in rules.iter().filter_map(|it| Some((it, keys(it)?))) {
        for pattern in patterns {
            table[&tool][&pattern] = rule.decision.as_str().into();
        }
    }
    permission::add(out, &table)
}

/// As version 1 merges its files; version 2's lists come after them.
fn read(sites: &[ClientSite<'_>]) -> Result<Vec<NativeRule>> {
    let layers = Vec::from_iter(sites.iter().flat_map(|at| config_files(at.machine, at.site)));
    let Some(at) = sites.first() else { return Ok(Vec::new()) };
    let (mut table, mut lists, mut found) = (json!({}), json!({}), Vec::new());
    for layer in &layers {
        let config = at.disk.value(layer)?;
        if let Some(own) = config.get("permission") {
            permission::merge(&mut table, own);
        }
        permission::merge(&mut lists, &permission::as_table(&config["permissions"], |_| false));
    }
    for (keys, action) in [&table, &lists].into_iter().flat_map(permission::keys_and_actions) {
        let (tool, pattern) = (keys[1], keys.get(2).copied().unwrap_or("*"));
        let holds = |config: &Value| {
            config["permission"]
                .get(tool)
                .is_some_and(|it| it.is_string() || it.get(pattern).is_some())
        };
        let last = |has: &dyn Fn(&Value) -> bool| {
            layers.iter().rfind(|layer| at.disk.value(layer).is_ok_and(|config| has(&config)))
        };
        let holder = last(&holds).or_else(|| last(&|config| config.get("permissions").is_some()));
        if let (Some(holder), Some(meaning)) = (holder, meaning(tool, pattern)) {
            let decision = action.parse().map_err(anyhow::Error::msg)?;
            let written = format!("{tool} \"{pattern}\"");
            found.push(NativeRule::new(holder.key(&keys), &written, decision, &meaning));
        }
    }
    Ok(found)
}

/// `None` for a tool that no guardrail is about.
fn meaning(tool: &str, pattern: &str) -> Option<Vec<String>> {
    let path = match pattern.strip_prefix("*/") {
        Some(rest) => rest.to_owned(),
        None if pattern == "*" => "//**".to_owned(),
        None if pattern.starts_with(['*', '~']) => pattern.to_owned(),
        None => format!("/{pattern}"),
    };
    Some(match tool {
        "*" => ["Bash", "Read", "Edit", "WebFetch", "mcp__*"].map(String::from).into(),
        "bash" => vec![format!("Bash({pattern})")],
        "read" => vec![format!("Read({path})")],
        "edit" => vec![format!("Edit({path})")],
        "webfetch" => vec!["WebFetch".to_owned()],
        _ if tool.contains('_') => {
            let split = |(at, _): (usize, _)| format!("mcp__{}__{}", &tool[..at], &tool[at + 1..]);
            tool.match_indices('_').map(split).collect()
        }
        _ => return None,
    })
}
