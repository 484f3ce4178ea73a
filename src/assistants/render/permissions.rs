//! A guardrail that is written once: each client's own rules, and a hook for what those miss.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::adapter::Adapter;
use super::guardrails::{self, NativeRule};
use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::guard::{Guard, PathAnchor, Reach, Rule, RuleTarget};
use crate::hooks::HookDialect;
use crate::model::effect::{Decision, Effect, Note, Permission};
use crate::model::error::{or_skip, skip};
use crate::model::names::{self, AssistantId, QualifiedId};
use crate::model::text;
use crate::sys::blob::Files;

const FILES: [&str; 3] = ["deny.json", "ask.json", "allow.json"];

/// A client's own permission rules.
pub struct Permissions {
    pub sees: Reach,
    /// Whether the last rule that matches wins, and not the strictest.
    pub is_last_match: bool,
    /// What it can say of a rule. That matches no more than the rule does, unless it only asks.
    pub nearest: fn(&Rule, &ClientSite<'_>) -> Option<Rule>,
    /// Gets what `nearest` gave, the laxest first.
    pub write: fn(&mut Output<'_>, &[Rule]) -> Result<()>,
    /// The rules that it has at these sites, the user's first, whoever wrote them.
    pub read: fn(&[ClientSite<'_>]) -> Result<Vec<NativeRule>>,
    /// Why an allow is left out.
    pub no_allow: &'static str,
    /// Of [`RuleTarget::tool`], those that it has under names or arguments that the hook does not know.
    pub unknown_tools: &'static [&'static str],
}

impl Permissions {
    pub const NONE: Self = Self {
        sees: Reach::Plain,
        is_last_match: false,
        nearest: |_, _| None,
        write: |_, _| Ok(()),
        read: |_| Ok(Vec::new()),
        no_allow: "no rule there allows just that",
        unknown_tools: &[],
    };
}

/// The rules that the hook of `assistant` has from the entry `id`.
pub fn guard_file(
    at: &ClientSite<'_>,
    adapter: &Adapter,
    assistant: AssistantId,
    id: &QualifiedId,
) -> PathBuf {
    let caller = adapter.shared_with.unwrap_or(assistant);
    guards_dir(at, caller).join(&id.catalog).join(format!("{}.json", id.name()))
}

fn guards_dir(at: &ClientSite<'_>, caller: AssistantId) -> PathBuf {
    at.own_dir().join("guards").join(caller.as_str())
}

/// The rules that the installed guardrails' hooks hold at a site.
pub fn hooked_rules(at: &ClientSite<'_>, caller: AssistantId) -> Vec<Rule> {
    let inside = |dir| std::fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path());
    let files = inside(guards_dir(at, caller)).flat_map(inside);
    let guards = files.filter_map(|file| Guard::parse(&at.disk.text(&file).ok()??).ok());
    guards.flat_map(|guard| guard.rules).collect()
}

/// The rules of a folder in `common/guardrails`, the strictest first.
fn read(files: &Files) -> Result<Vec<Rule>> {
    let is_stray = |file: &&String| file.ends_with(".json") && !FILES.contains(&file.as_str());
    if let Some(file) = files.keys().find(is_stray) {
        bail!(names::unknown_word("file", file, &FILES));
    }
    let mut rules = Vec::<Rule>::new();
    for (&decision, file) in Decision::ALL.iter().rev().zip(FILES) {
        if !files.contains_key(file) {
            continue;
        }
        let value = guardrails::read_json(files, file)?;
        let mut others = Decision::ALL.iter().filter(|other| **other != decision);
        if let Some(other) = others.find(|other| value.get(other.as_str()).is_some()) {
            bail!("{file} holds \"{other}\", which belongs in {other}.json");
        }
        for written in guardrails::list(value, decision)? {
            let rule = Rule::parse(decision, &written).context(file)?;
            check_start(&rule).with_context(|| format!("{file}: the rule \"{written}\""))?;
            let is_repeated = |known: &Rule| match rule.target {
                RuleTarget::Other => known.to_string() == rule.to_string(),
                _ => known.target == rule.target,
            };
            if !rules.iter().any(is_repeated) {
                rules.push(rule);
            }
        }
    }
    ensure!(!rules.is_empty(), "there is no rule in {}", FILES.join(", "));
    Ok(rules)
}

/// Refuses a path that reads as a shell's, and would guard nothing.
fn check_start(rule: &Rule) -> Result<()> {
    let (RuleTarget::Read(path) | RuleTarget::Write(path)) = &rule.target else { return Ok(()) };
    let first = path.glob.split('/').next().unwrap_or_default();
    ensure!(!first.starts_with('$'), "no variable is expanded; write ~/ for the home");
    ensure!(
        path.anchor != PathAnchor::Root || !["etc", "home", "root", "Users"].contains(&first),
        "/ is the project's root; write //{first} for the disk's, or ./{first} for the project's"
    );
    Ok(())
}

/// A rule, and what one client makes of it.
struct Translation {
    rule: Rule,
    native: Option<Rule>,
    /// An allow that the client could take, but for a stricter rule that it cannot.
    is_withheld: bool,
}

impl Translation {
    fn all(rules: Vec<Rule>, own: &Permissions, at: &ClientSite<'_>) -> Vec<Self> {
        let new = |rule| Self { native: (own.nearest)(&rule, at), rule, is_withheld: false };
        let mut all = Vec::from_iter(rules.into_iter().map(new));
        // A hook may be off, as in a folder that is not trusted, and the allow would then decide.
        let hook_only = all.iter().filter(|it| it.is_checkable() && !it.is_whole());
        let hook_only = Vec::from_iter(hook_only.map(|it| it.rule.clone()));
        for it in all.iter_mut().filter(|it| it.rule.decision == Decision::Allow) {
            let is_unsafe = |allow: &mut Rule| hook_only.iter().any(|it| it.overlaps(allow));
            it.is_withheld = it.native.take_if(is_unsafe).is_some();
        }
        all
    }

    fn is_checkable(&self) -> bool {
        self.rule.decision > Decision::Allow && self.rule.target != RuleTarget::Other
    }

    fn is_whole(&self) -> bool {
        let is_command = matches!(self.rule.target, RuleTarget::Command(_));
        self.native.as_ref().is_some_and(|it| !is_command || it.target == self.rule.target)
    }

    /// Whether the hook leaves a plain call to the client, which can ask where the hook cannot.
    fn needs_client_to_ask(&self, hook: &HookDialect) -> bool {
        self.rule.decision == Decision::Ask && !hook.asks(self.rule.target.tool())
    }

    /// Claude Code's own rules hold for a server's tools, and miss much of a shell line.
    fn needs_hook(&self, is_source: bool) -> bool {
        self.is_checkable() && !(is_source && matches!(self.rule.target, RuleTarget::Mcp { .. }))
    }

    fn gap(&self, hook: Option<&HookDialect>) -> Option<Gap> {
        let has_native = self.native.is_some();
        match hook.filter(|_| self.is_checkable()) {
            None if self.is_withheld => Some(Gap::Withheld),
            None if self.rule.decision == Decision::Allow => (!has_native).then_some(Gap::Allow),
            None => Some(if has_native { Gap::Unhooked } else { Gap::Lost }),
            Some(hook) if self.needs_client_to_ask(hook) => {
                Some(if has_native { Gap::PlainAsk } else { Gap::Refused })
            }
            Some(hook) => {
                let is_domain = matches!(self.rule.target, RuleTarget::Domain(_));
                (is_domain && !hook.sees("WebFetch")).then_some(Gap::Unseen)
            }
        }
    }
}

pub fn install(
    out: &mut Output<'_>,
    own: &Permissions,
    adapter: Option<&Adapter>,
    files: &Files,
) -> Result<()> {
    let rules = read(files).with_context(|| format!("common/guardrails/{}", out.id.name()))?;
    let title = out.title();
    let all = Translation::all(rules, own, out);
    let mut native = Vec::from_iter(all.iter().rev().filter_map(|it| it.native.clone()));
    native.sort_by_key(|rule| rule.decision);
    let before = out.mapped.notes.len();
    if !native.is_empty() {
        (own.write)(out, &native)?;
    }
    let is_source = out.assistant == AssistantId::Claude;
    let hook = match adapter {
        _ if !all.iter().any(|it| it.needs_hook(is_source)) => Ok(None),
        Some(adapter) => or_skip(install_hook(out, adapter, own, &all))?.map(Some),
        None => or_skip(skip(format!("{title} has no known hook that can check a tool call")))?,
    };
    let hook = match hook {
        Err(reason) if native.is_empty() => return Err(reason.into()),
        Ok(None) if native.is_empty() => {
            return skip(format!("{title} can take none of its rules: {}", own.no_allow));
        }
        Err(reason) => {
            out.caution(format!("no hook backs the rules: {}", reason.0));
            None
        }
        Ok(hook) => hook,
    };

    // The plan shows each rule once and first, as its author wrote it.
    let mut notes = out.mapped.notes.split_off(before);
    notes.retain(|note| !matches!(note, Note::Effect(Effect::Permits(..))));
    let mut gaps = IndexMap::<Gap, Vec<&Rule>>::new();
    for it @ Translation { rule, .. } in &all {
        let is_held = is_source && it.native.is_some() && !it.needs_hook(is_source);
        let gap = it.gap(hook).filter(|_| !is_held);
        if !matches!(gap, Some(Gap::Allow | Gap::Withheld | Gap::Lost)) {
            out.effect(Effect::Permits(rule.decision, Permission::Native(rule.to_string())));
        }
        let is_about_files = matches!(rule.target, RuleTarget::Read(_) | RuleTarget::Write(_));
        let indirect = (is_about_files && it.is_checkable()).then_some(Gap::Indirect);
        let is_unknown = it.is_checkable() && own.unknown_tools.contains(&rule.target.tool());
        for gap in [gap, is_unknown.then_some(Gap::UnknownTool), indirect].into_iter().flatten() {
            gaps.entry(gap).or_default().push(rule);
        }
    }
    out.mapped.notes.append(&mut notes);
    for (gap, rules) in gaps {
        out.note(gap.note(title, own, &text::join(rules, ", ")));
    }
    Ok(())
}

fn install_hook<'a>(
    out: &mut Output<'_>,
    adapter: &'a Adapter,
    own: &Permissions,
    all: &[Translation],
) -> Result<&'a HookDialect> {
    let checked = || all.iter().filter(|it| it.is_checkable());
    let asks = checked().filter(|it| it.needs_client_to_ask(&adapter.dialect));
    let guard = Guard {
        rules: checked().map(|it| it.rule.clone()).collect(),
        client_asks: asks.filter_map(|it| it.native.clone()).collect(),
        client_sees: own.sees,
    };
    let file = guard_file(out, adapter, out.assistant, out.id);
    adapter.install_guard(out, &file)?;
    out.text_file(file, &guard.to_json()?)?;
    Ok(&adapter.dialect)
}

/// How a client falls short of a rule.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gap {
    Lost,
    Unhooked,
    Unseen,
    UnknownTool,
    Refused,
    PlainAsk,
    Allow,
    Withheld,
    Indirect,
}

impl Gap {
    fn note(self, client: &str, own: &Permissions, rules: &str) -> Note {
        match self {
            Self::Lost => Note::Caution(format!("not enforced in {client}: {rules}")),
            Self::Unhooked => {
                Note::Caution(format!("{client} misses a wrapped command or `cat`, for: {rules}"))
            }
            Self::Unseen => Note::Caution(format!(
                "{client} shows no hook its own web access, only `curl` and the like, for: {rules}"
            )),
            Self::UnknownTool => Note::Caution(format!(
                "the hook may not recognise the tools that {client} has for: {rules}"
            )),
            Self::Refused => Note::Caution(format!("{client} cannot ask, and so refuses: {rules}")),
            Self::PlainAsk => Note::Remark(format!(
                "{client} asks about a plain call, and refuses a wrapped one, for: {rules}"
            )),
            Self::Allow => {
                Note::Remark(format!("not allowed in {client}, since {}: {rules}", own.no_allow))
            }
            Self::Withheld => Note::Remark(format!(
                "not allowed in {client}, since only the hook would hold a stricter rule: {rules}"
            )),
            Self::Indirect => Note::Remark(
                "no sandbox: a script, or a search of a whole folder, still reaches the files"
                    .into(),
            ),
        }
    }
}
