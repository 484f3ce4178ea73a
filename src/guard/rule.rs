//! One permission rule, in Claude Code's syntax.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use wildmatch::WildMatchPattern;

use super::paths::PathPattern;
use super::{Reach, programs};
use crate::model::effect::Decision;
use crate::model::{names, text};

const PORTABLE_TOOLS: &[&str] = &["Bash", "Read", "Edit", "WebFetch"];
/// Claude Code looks only at `Edit` and `Read` for a path, whichever tool is called.
const PATH_ALIASES: [(&str, &str); 5] = [
    ("Write", "Edit"),
    ("MultiEdit", "Edit"),
    ("NotebookEdit", "Edit"),
    ("Grep", "Read"),
    ("Glob", "Read"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    pub decision: Decision,
    pub target: RuleTarget,
    text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RuleTarget {
    /// `*` is any text, and a last ` *` may also be none.
    Command(String),
    Read(PathPattern),
    Write(PathPattern),
    /// A host, in which `*` is any text.
    Domain(String),
    /// Either may hold `*`.
    Mcp {
        server: String,
        tool: String,
    },
    /// A tool that only Claude Code has.
    Other,
}

impl RuleTarget {
    /// Claude Code's name for the tool that it is chiefly about, or how that starts.
    pub fn tool(&self) -> &'static str {
        match self {
            Self::Command(_) => "Bash",
            Self::Read(_) => "Read",
            Self::Write(_) => "Edit",
            Self::Domain(_) => "WebFetch",
            Self::Mcp { .. } => "mcp__",
            Self::Other => "",
        }
    }
}

impl Rule {
    pub fn parse(decision: Decision, written: &str) -> Result<Self> {
        Self::read(decision, written.trim()).with_context(|| format!("the rule \"{written}\""))
    }

    fn read(decision: Decision, written: &str) -> Result<Self> {
        ensure!(!written.contains(char::is_control), "the rule holds a control character");
        let (mut tool, inner) = match written.split_once('(') {
            Some((tool, rest)) => {
                (tool, Some(rest.strip_suffix(')').context("the rule lacks a \")\"")?))
            }
            None => (written, None),
        };
        ensure!(inner.is_none_or(|it| !it.trim().is_empty()), "the parentheses are empty");
        if let Some((_, used)) = PATH_ALIASES.iter().find(|(alias, _)| *alias == tool)
            && (inner.is_some() || *used == "Edit" && decision != Decision::Allow)
        {
            ensure!(decision != Decision::Allow, "Claude Code ignores it; write {used}(…)");
            tool = used;
        }
        let target = match (tool, inner) {
            ("Bash", _) => RuleTarget::Command(command(inner.unwrap_or("*"))),
            ("Read", _) => RuleTarget::Read(PathPattern::parse(inner.unwrap_or("//**"))?),
            ("Edit", _) => RuleTarget::Write(PathPattern::parse(inner.unwrap_or("//**"))?),
            ("WebFetch", _) => RuleTarget::Domain(domain(inner.unwrap_or("domain:*"))?),
            _ if tool.starts_with("mcp__") => {
                ensure!(inner.is_none(), "a server's tool takes no parentheses");
                served(decision, &tool["mcp__".len()..])?
            }
            _ if is_other_tool(tool) => RuleTarget::Other,
            _ => bail!(names::unknown_word("tool", tool, PORTABLE_TOOLS)),
        };
        let text = inner.map_or_else(|| tool.to_owned(), |inner| format!("{tool}({inner})"));
        Ok(Self { decision, target, text })
    }

    /// The rule for all commands that start with these words.
    pub fn for_prefix(decision: Decision, words: &[impl AsRef<str>]) -> Self {
        let pattern = text::join(words.iter().map(AsRef::as_ref).chain(["*"]), " ");
        Self { decision, text: format!("Bash({pattern})"), target: RuleTarget::Command(pattern) }
    }

    /// Whether both may be about one call, as Claude Code reads it. In doubt, they are.
    pub fn overlaps(&self, other: &Self) -> bool {
        use RuleTarget::{Command, Domain, Mcp, Read, Write};
        let meet = |one: &str, two: &str| {
            let [one, two] = [one, two].map(|it| it.split('*').next().unwrap_or(it).trim_end());
            one.starts_with(two) || two.starts_with(one)
        };
        match (&self.target, &other.target) {
            (Command(one), Command(two)) | (Domain(one), Domain(two)) => meet(one, two),
            (Command(line), Read(_) | Write(_)) | (Read(_) | Write(_), Command(line)) => {
                let program = line.split(' ').next().unwrap_or(line);
                program.contains('*') || programs::reach(program) == Reach::Wrapped
            }
            (Read(_) | Write(_), Read(_) | Write(_)) => true,
            (Mcp { server, tool }, Mcp { server: other_server, tool: other_tool }) => {
                meet(server, other_server) && meet(tool, other_tool)
            }
            _ => false,
        }
    }

    /// The rule as a client has it that knows only prefixes.
    pub fn by_prefix(&self) -> Option<Self> {
        Some(Self::for_prefix(self.decision, &self.prefix()?))
    }

    /// The first words by which a client that knows only prefixes can take this rule. They match
    /// no more than the rule does, unless it only asks.
    pub fn prefix(&self) -> Option<Vec<&str>> {
        let RuleTarget::Command(pattern) = &self.target else { return None };
        let is_ask = self.decision == Decision::Ask;
        let start = pattern.strip_suffix('*').or(is_ask.then_some(pattern))?;
        let is_bare = |c: char| c.is_alphanumeric() || " -_./:=@+,".contains(c);
        let words: Vec<_> = start.split_whitespace().collect();
        (start.chars().all(is_bare) && !words.first()?.contains('=')).then_some(words)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A near miss of a portable tool is a slip, which would otherwise guard nothing.
fn is_other_tool(tool: &str) -> bool {
    let is_slip =
        |known: &&str| known.eq_ignore_ascii_case(tool) || strsim::osa_distance(known, tool) < 2;
    tool.starts_with(|c: char| c.is_ascii_uppercase())
        && tool.chars().all(|c| c.is_ascii_alphanumeric())
        && !PORTABLE_TOOLS.iter().chain(&["Shell", "Mcp", "Fetch"]).any(is_slip)
}

fn command(written: &str) -> String {
    let pattern = written.strip_suffix(":*").map(|start| format!("{start} *"));
    text::join(pattern.as_deref().unwrap_or(written).split_whitespace(), " ")
}

fn domain(written: &str) -> Result<String> {
    let host = written.strip_prefix("domain:").context("write WebFetch(domain:example.com)")?;
    let host = url::Host::parse(host.trim_end_matches('.'));
    Ok(host.ok().context("a domain has no scheme, port or path")?.to_string())
}

fn served(decision: Decision, name: &str) -> Result<RuleTarget> {
    let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c))
    };
    ensure!(is_name(server) && is_name(tool), "write mcp__<server> or mcp__<server>__<tool>");
    let is_ignored = decision == Decision::Allow && server.contains('*');
    ensure!(!is_ignored, "Claude Code ignores it; an allow names its server in full");
    Ok(RuleTarget::Mcp { server: server.to_owned(), tool: tool.to_owned() })
}

/// Whether `text` matches a pattern in which only `*` is special.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}
