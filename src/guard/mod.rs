//! Permission rules in Claude Code's syntax, and what they say about a tool call.

mod paths;
mod programs;
mod rule;
mod shell;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::paths::Bases;
pub use self::paths::{BaseFolders, PathAnchor, PathPattern};
pub use self::rule::{Rule, RuleTarget};
use crate::model::effect::Decision;
use crate::model::text;
use crate::sys::machine::tidy;

/// How far into a call one must look to see something. A client's own rules stop at one of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    /// A tool's own argument, or a command in a line of nothing but words, `&&`, `||`, `;` and `|`.
    #[default]
    Plain,
    /// Also in a line with redirections, subshells, substitutions or loops.
    Compound,
    /// Also after `A=1` or `sudo`, with the program's path, behind a link, or as the file that `cat` reads.
    Wrapped,
    /// Also in `sh -c` or `eval`, or through a glob.
    Hidden,
}

enum Activity {
    /// One command, in each of its spellings.
    Run(Vec<(String, Reach)>),
    /// A command with its redirections, or a list of commands, as written.
    Statement(String),
    /// The commands of a pipeline, without their redirections.
    Pipeline(Vec<String>),
    Read(PathBuf, Reach),
    Write(PathBuf, Reach),
    Fetch(String, Reach),
    Tool(String),
}

impl Activity {
    /// Some clients' tools take a glob, and read each file that it matches.
    fn reads(path: PathBuf, reach: Reach) -> Result<Vec<Self>> {
        let matched = paths::expand(path.clone())?.into_iter();
        let matched = matched.filter(|it| *it != path && it.is_file());
        let matched = matched.map(|it| Self::Read(it, Reach::Hidden));
        Ok(matched.chain([Self::Read(path.clone(), reach)]).collect())
    }

    fn fetch(url: &str, reach: Reach) -> Option<Self> {
        let with_host = |url: &str| Some(url::Url::parse(url).ok()?.host_str()?.to_owned());
        let host = with_host(url).or_else(|| with_host(&format!("https://{url}")))?;
        Some(Self::Fetch(host.trim_end_matches('.').to_lowercase(), reach))
    }
}

/// What one tool call does.
pub struct GuardedCall {
    steps: Vec<Activity>,
    bases: Bases,
}

impl GuardedCall {
    /// `names` are those that the tool may have in Claude Code, and `input` is in its terms too.
    pub fn new(names: &[&str], input: &Value, place: &BaseFolders) -> Result<Self> {
        let tool = names.first().copied().unwrap_or_default();
        let argument =
            |key: &str| input[key].as_str().with_context(|| format!("{tool} has no {key}"));
        let path = |written: &str| paths::absolute(written, &place.cwd, &place.home);
        let steps = match tool {
            "Bash" => shell::steps(argument("command")?, place)?,
            "Read" => Activity::reads(path(argument("file_path")?), Reach::Plain)?,
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
                let file = argument("notebook_path").or_else(|_| argument("file_path"))?;
                vec![Activity::Write(path(file), Reach::Plain)]
            }
            "Grep" | "Glob" => {
                let folder = path(argument("path").unwrap_or("."));
                // Each client has its own name for the files to search.
                let named = (["glob", "include", "include_pattern"].into_iter())
                    .find_map(|key| input[key].as_str())
                    .filter(|it| !it.starts_with('!'))
                    .map(|it| Activity::reads(folder.join(it), Reach::Wrapped));
                let named = named.transpose()?.into_iter().flatten();
                named.chain([Activity::Read(folder, Reach::Wrapped)]).collect()
            }
            "WebFetch" => {
                let url = argument("url")?;
                vec![
                    Activity::fetch(url, Reach::Plain)
                        .with_context(|| format!("{url} has no host"))?,
                ]
            }
            _ => names.iter().map(|name| Activity::Tool((*name).to_owned())).collect(),
        };
        Ok(Self { steps, bases: Bases::of(place) })
    }

    /// What it takes to see that `rule` is about `step`; `None` if it is not.
    fn reach(&self, rule: &Rule, step: &Activity) -> Option<Reach> {
        let file = |pattern: &PathPattern, path: &Path, reach: Reach| {
            let is_match = |path: &Path, is_exact| pattern.matches(path, &self.bases, is_exact);
            let (tidied, real) = (tidy(path), self.bases.real(path));
            (is_match(&tidied, true).then_some(reach)).or_else(|| {
                let is_disguised =
                    is_match(&tidied, false) || real != tidied && is_match(&real, false);
                is_disguised.then_some(reach.max(Reach::Wrapped))
            })
        };
        match (&rule.target, step) {
            (RuleTarget::Command(pattern), Activity::Run(spellings)) => {
                let matching = spellings.iter().filter(|(line, _)| is_command(pattern, line));
                matching.map(|(_, reach)| *reach).min()
            }
            // Only a rule that has the shell's own marks is about more than one command's words.
            (RuleTarget::Command(pattern), Activity::Statement(written)) => {
                let has_marks = pattern.contains(['|', '&', ';', '<', '>', '=']);
                let is_match = || {
                    let line = text::join(written.split_whitespace(), " ");
                    // The parser may count what ends a statement as a part of it.
                    let ends = [&[';'][..], &[';', '&', '|', ')', ' ']];
                    ends.iter().any(|end| is_command(pattern, line.trim_end_matches(*end)))
                };
                (has_marks && is_match()).then_some(Reach::Hidden)
            }
            (RuleTarget::Command(pattern), Activity::Pipeline(stages)) if pattern.contains('|') => {
                let pattern = text::join(pattern.split('|').map(str::trim), " | ");
                let line = format!("| {} |", stages.join(" | "));
                let line = text::join(line.split_whitespace(), " ");
                let mut forms = [pattern.as_str()].into_iter().chain(pattern.strip_suffix(" *"));
                forms
                    .any(|it| rule::matches(&format!("*| {it} |*"), &line))
                    .then_some(Reach::Hidden)
            }
            (RuleTarget::Read(pattern), Activity::Read(path, reach))
            | (RuleTarget::Write(pattern), Activity::Write(path, reach)) => {
                file(pattern, path, *reach)
            }
            // Changing a file shows what it holds, or loses that.
            (RuleTarget::Read(pattern), Activity::Write(path, reach))
                if rule.decision == Decision::Deny =>
            {
                file(
                    pattern,
                    path,
                    if *reach == Reach::Plain { Reach::Wrapped } else { Reach::Hidden },
                )
            }
            (RuleTarget::Domain(pattern), Activity::Fetch(host, reach)) => {
                rule::matches(pattern, host).then_some(*reach)
            }
            (RuleTarget::Mcp { server, tool }, Activity::Tool(name)) => {
                // Clients differ in which marks of a name they turn into `_`.
                let fold = |name: &str| name.replace(['-', '.'], "_");
                let pattern = format!("mcp__{server}__{tool}");
                (rule::matches(&pattern, name).then_some(Reach::Plain)).or_else(|| {
                    rule::matches(&fold(&pattern), &fold(name)).then_some(Reach::Wrapped)
                })
            }
            (RuleTarget::Other, Activity::Tool(name)) => {
                (rule.to_string() == *name).then_some(Reach::Plain)
            }
            _ => None,
        }
    }

    fn is_seen(&self, rule: &Rule, step: &Activity, sees: Reach) -> bool {
        self.reach(rule, step).is_some_and(|reach| reach <= sees)
    }

    /// The index of the rule that decides the call for a client that `sees` so far. For each step
    /// that is the strictest rule, or the last. An allow decides only if all commands have one.
    pub fn decided_by(&self, rules: &[&Rule], sees: Reach, is_last_match: bool) -> Option<usize> {
        let strictness = |at: &usize| rules[*at].decision;
        let mut is_covered = true;
        let decide = |step: &Activity| {
            let mut matching =
                (0..rules.len()).rev().filter(|at| self.is_seen(rules[*at], step, sees));
            let found =
                if is_last_match { matching.next() } else { matching.max_by_key(strictness) };
            is_covered &= found.is_some()
                || match step {
                    Activity::Run(_) => false,
                    Activity::Write(_, reach) => *reach > sees,
                    _ => true,
                };
            found
        };
        let strictest = self.steps.iter().rev().filter_map(decide).max_by_key(strictness);
        strictest.filter(|at| is_covered || strictness(at) > Decision::Allow)
    }
}

fn is_command(pattern: &str, line: &str) -> bool {
    rule::matches(pattern, line)
        || pattern.strip_suffix(" *").is_some_and(|it| rule::matches(it, line))
}

/// What a client's pre-tool hook enforces. It never allows anything.
#[derive(Debug, Default)]
pub struct Guard {
    pub rules: Vec<Rule>,
    /// The rules by which the client itself asks, where its hook cannot, and how far those see.
    pub client_asks: Vec<Rule>,
    pub client_sees: Reach,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct StoredGuard {
    deny: Vec<String>,
    ask: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    client_asks: Option<(Reach, Vec<String>)>,
}

pub struct GuardVerdict<'a> {
    pub rule: &'a Rule,
    /// The client would ask about this, were it not wrapped or disguised.
    pub is_disguised: bool,
}

impl fmt::Display for GuardVerdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rule.decision, self.is_disguised) {
            (Decision::Deny, _) => write!(f, "denied by the guardrail rule {}", self.rule),
            (_, false) => write!(f, "the guardrail rule {} asks first", self.rule),
            (_, true) => write!(
                f,
                "the guardrail rule {} asks first; make it a plain call on its own",
                self.rule
            ),
        }
    }
}

impl Guard {
    pub fn load(file: &Path) -> Result<Self> {
        let text = fs_err::read_to_string(file)?;
        Self::parse(&text).with_context(|| file.display().to_string())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let StoredGuard { deny, ask, client_asks } = serde_json::from_str(text::without_bom(text))?;
        let (client_sees, client_asks) = client_asks.unwrap_or_default();
        let parse = |decision, rules: Vec<String>| -> Result<Vec<_>> {
            rules.iter().map(|rule| Rule::parse(decision, rule)).collect()
        };
        let rules = [parse(Decision::Deny, deny)?, parse(Decision::Ask, ask)?].concat();
        Ok(Self { rules, client_asks: parse(Decision::Ask, client_asks)?, client_sees })
    }

    pub fn to_json(&self) -> Result<String> {
        let written = |rules: &[Rule], decision| -> Vec<_> {
            rules.iter().filter(|it| it.decision == decision).map(Rule::to_string).collect()
        };
        let client_asks = written(&self.client_asks, Decision::Ask);
        let stored = StoredGuard {
            deny: written(&self.rules, Decision::Deny),
            ask: written(&self.rules, Decision::Ask),
            client_asks: (!client_asks.is_empty()).then_some((self.client_sees, client_asks)),
        };
        Ok(serde_json::to_string_pretty(&stored)? + "\n")
    }

    /// Whether any rule can be about the tool. If none is, its call need not be understood.
    pub fn concerns(&self, tool: &str) -> bool {
        self.rules.iter().any(|rule| match (&rule.target, tool) {
            (RuleTarget::Mcp { .. }, _) => tool.starts_with("mcp__"),
            (_, "Bash") | (RuleTarget::Domain(_), "WebFetch") => true,
            (RuleTarget::Read(_) | RuleTarget::Write(_), _) => tool != "WebFetch",
            _ => false,
        })
    }

    /// The strictest rule against the call that the client does not ask about by itself.
    pub fn check(&self, call: &GuardedCall) -> Option<GuardVerdict<'_>> {
        let is_asked =
            |step: &Activity, sees| self.client_asks.iter().any(|it| call.is_seen(it, step, sees));
        let is_left = |step: &Activity| is_asked(step, self.client_sees);
        let verdict = |rule| {
            let mut steps = call.steps.iter().filter(|step| call.reach(rule, step).is_some());
            let step = steps.find(|step| rule.decision == Decision::Deny || !is_left(step))?;
            Some(GuardVerdict { rule, is_disguised: is_asked(step, Reach::Hidden) })
        };
        self.rules.iter().rev().filter_map(verdict).max_by_key(|it| it.rule.decision)
    }
}
