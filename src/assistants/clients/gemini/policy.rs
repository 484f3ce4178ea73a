//! Policy files. Gemini CLI drops a whole file for one bad rule, and widens a rule by ignoring
//! a misspelt key.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::assistants::render::guardrails::{self, NativeRule, OneOrMany};
use crate::assistants::render::permissions::Permissions;
use crate::formats::document::{self, Format};
use crate::guard::{self, Reach, RuleTarget};
use crate::model::effect::{Decision, Effect, Permission};
use crate::model::names::Site;
use crate::model::text;
use crate::resource::Address;

const SHELL_TOOL: &str = "run_shell_command";
const ASK_PRIORITY: u16 = 900;

pub const PERMISSIONS: Permissions = Permissions {
    sees: Reach::Compound,
    // The highest priority wins, and `read` puts that last.
    is_last_match: true,
    nearest: |rule, at| match &rule.target {
        _ if *at.site != Site::User || lifts_a_deny(rule, at) => None,
        // It takes a server's name to end at the first `_`.
        RuleTarget::Mcp { server, tool } => (!server.contains(['_', '*'])
            && (tool == "*" || !tool.contains('*')))
        .then(|| rule.clone()),
        _ => rule.by_prefix(),
    },
    write,
    read: |sites| {
        let Some(at) = sites.iter().find(|at| *at.site == Site::User) else {
            return Ok(Vec::new());
        };
        let mut found = guardrails::in_files(at, "policies", "toml", read)?;
        found.sort_by_key(|rule| rule.priority);
        Ok(found)
    },
    no_allow: "a rule there can allow only a command's first words or a server's tool, and only at user scope",
    ..Permissions::NONE
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GeminiPolicy {
    rule: Vec<GeminiRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "some keys are read only to check their type")]
struct GeminiRule {
    tool_name: OneOrMany,
    #[serde(with = "GeminiDecision")]
    decision: Decision,
    priority: u16,
    command_prefix: Option<OneOrMany>,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    mcp_name: Option<String>,
    subagent: Option<String>,
    modes: Option<Vec<Mode>>,
    interactive: Option<bool>,
    tool_annotations: Option<Map<String, Value>>,
    allow_redirection: Option<bool>,
    allow_command_substitution: Option<bool>,
    #[serde(alias = "deny_message")]
    deny_message: Option<String>,
}

#[derive(Deserialize)]
#[serde(remote = "Decision", rename_all = "snake_case")]
enum GeminiDecision {
    Allow,
    Deny,
    #[serde(rename = "ask_user")]
    Ask,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Default,
    AutoEdit,
    Yolo,
    Plan,
}

/// Whether, as an ask, it would outrank a deny of the user's own.
fn lifts_a_deny(rule: &guard::Rule, at: &ClientSite<'_>) -> bool {
    let is_lifted = |theirs: &NativeRule| {
        let is_deny = |it: &guard::Rule| it.decision == Decision::Deny && it.overlaps(rule);
        theirs.priority <= ASK_PRIORITY && theirs.meaning.iter().any(is_deny)
    };
    rule.decision == Decision::Ask
        && guardrails::in_files(at, "policies", "toml", read)
            .map_or(true, |found| found.iter().any(is_lifted))
}

fn write(out: &mut Output<'_>, rules: &[guard::Rule]) -> Result<()> {
    let table = |rule: &guard::Rule| {
        // An allow gives way to each rule of the user's, and a deny to none.
        let (decision, priority) = match rule.decision {
            Decision::Allow => ("allow", 0),
            Decision::Ask => ("ask_user", ASK_PRIORITY),
            Decision::Deny => ("deny", 999),
        };
        let mut table = match &rule.target {
            RuleTarget::Mcp { server, tool } => json!({ "mcpName": server, "toolName": tool }),
            _ => {
                json!({ "toolName": SHELL_TOOL, "commandPrefix": rule.prefix().map(|it| it.join(" ")) })
            }
        };
        (table["decision"], table["priority"]) = (decision.into(), priority.into());
        let fields = table.as_object().into_iter().flatten();
        format!(
            "[[rule]]\n{}",
            String::from_iter(fields.map(|(key, value)| format!("{key} = {value}\n")))
        )
    };
    let file = out.path_for("policies/{catalog}-{name}.toml", out.id.name());
    out.text_file(file, &text::join(rules.iter().map(table), "\n"))
}

fn read(address: Address, text: &str) -> Result<Vec<NativeRule>> {
    let GeminiPolicy { rule: rules } = serde_json::from_value(document::read(Format::Toml, text)?)?;
    let found = |rule: &GeminiRule| {
        let (tools, prefixes) = (rule.tool_name.as_slice(), rule.command_prefix.as_ref());
        let whole = |tool: &String| match (tool.as_str(), &rule.mcp_name) {
            (_, Some(server)) => Some(format!("mcp__{server}__{tool}")),
            (SHELL_TOOL, _) => Some("Bash".to_owned()),
            ("read_file", _) => Some("Read".to_owned()),
            ("write_file" | "replace", _) => Some("Edit".to_owned()),
            ("web_fetch", _) => Some("WebFetch".to_owned()),
            _ => None,
        };
        let mut meaning: Vec<_> = match prefixes {
            Some(prefixes) => {
                prefixes.as_slice().iter().map(|it| format!("Bash({it} *)")).collect()
            }
            None => tools.iter().filter_map(whole).collect(),
        };
        let pattern = rule.command_regex.as_ref().or(rule.args_pattern.as_ref());
        if pattern.is_some()
            || rule.modes.is_some()
            || rule.subagent.is_some()
            || rule.tool_annotations.is_some()
        {
            meaning.clear();
        }
        let words =
            rule.mcp_name.iter().chain(prefixes.map_or(tools, OneOrMany::as_slice)).chain(pattern);
        let found =
            NativeRule::new(address.clone(), &text::join(words, " "), rule.decision, &meaning);
        NativeRule { priority: rule.priority, ..found }
    };
    Ok(rules.iter().map(found).collect())
}

/// Checks a policy file, and shows its rules in the plan.
pub fn describe(out: &mut Output<'_>, text: &str) -> Result<()> {
    let value = document::read(Format::Toml, text)?;
    let GeminiPolicy { rule: rules } = serde_path_to_error::deserialize(&value)?;
    ensure!(!rules.is_empty(), "the file holds no rules");
    for (index, rule) in rules.iter().enumerate() {
        rule.check().map_err(|error| error.context(format!("rule[{index}]")))?;
        let fields = value["rule"][index].as_object().into_iter().flatten();
        let terms = fields.filter(|(key, _)| *key != "decision");
        let terms = text::join(terms.map(|(key, value)| format!("{key} = {value}")), ", ");
        out.effect(Effect::Permits(rule.decision, Permission::Native(terms)));
    }
    Ok(())
}

/// What the rules of a policy file decide for each tool.
pub fn effects(text: &str) -> Result<Vec<Effect>> {
    let value = document::read(Format::Toml, text)?;
    let mut effects = Vec::new();
    for rule in value["rule"].as_array().into_iter().flatten() {
        let Ok(decision) = GeminiDecision::deserialize(&rule["decision"]) else { continue };
        let words =
            |key: &str| OneOrMany::deserialize(&rule[key]).ok().map(|it| it.as_slice().to_vec());
        let limit = ["commandRegex", "argsPattern", "mcpName"].into_iter().find_map(words);
        let prefixes =
            words("commandPrefix").map(|all| all.iter().map(|it| format!("{it}*")).collect());
        let patterns = prefixes.or(limit).unwrap_or_else(|| vec!["*".to_owned()]);
        for tool in words("toolName").unwrap_or_else(|| vec!["*".to_owned()]) {
            let permission =
                |it: &String| Permission::Tool { tool: tool.clone(), pattern: it.clone() };
            effects.extend(patterns.iter().map(|it| Effect::Permits(decision, permission(it))));
        }
    }
    Ok(effects)
}

impl GeminiRule {
    fn check(&self) -> Result<()> {
        ensure!(self.priority <= 999, "\"priority\" must be from 0 to 999");
        let tools = self.tool_name.as_slice();
        ensure!(!tools.is_empty() && !tools.contains(&String::new()), "\"toolName\" is empty");
        let on_command =
            usize::from(self.command_prefix.is_some()) + usize::from(self.command_regex.is_some());
        ensure!(
            on_command + usize::from(self.args_pattern.is_some()) <= 1,
            "only one of commandPrefix, commandRegex and argsPattern can be given"
        );
        let is_shell = matches!(&self.tool_name, OneOrMany::One(tool) if tool == SHELL_TOOL);
        ensure!(on_command == 0 || is_shell, "a command rule needs toolName = \"{SHELL_TOOL}\"");
        Ok(())
    }
}
