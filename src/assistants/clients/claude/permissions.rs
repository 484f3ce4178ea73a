//! Claude Code's permission rules, in whose syntax a guardrail for all is written.

use anyhow::{Result, ensure};

use super::documents;
use crate::assistants::output::{Output, Reminder};
use crate::assistants::product::ClientSite;
use crate::assistants::render::guardrails::{self, NativeRule};
use crate::assistants::render::permissions::Permissions;
use crate::guard::{PathAnchor, Reach, Rule, RuleTarget};
use crate::model::effect::Decision;
use crate::model::names::Site;
use crate::sys::blob::Files;
use crate::sys::machine::slashed;

const TRUST: Reminder =
    Reminder::InProject("trust the folder in Claude Code; until then its allow rules do not apply");

pub const PERMISSIONS: Permissions = Permissions {
    sees: Reach::Wrapped,
    // In the user's settings, `/x` would start at `~/.claude`.
    nearest: |rule, at| match (at.site, from_root(rule)) {
        // A name without a folder would match at any depth.
        (Site::User, Some((_, glob)))
            if rule.decision == Decision::Allow && !glob.contains('/') =>
        {
            None
        }
        (Site::User, Some((tool, glob))) => {
            Rule::parse(rule.decision, &format!("{tool}(./{glob})")).ok()
        }
        _ => Some(rule.clone()),
    },
    write: |out, rules| {
        rules.iter().rev().for_each(|rule| add(out, rule.decision, &rule.to_string()));
        Ok(())
    },
    read: |sites| guardrails::at_each(sites, read),
    no_allow: "at user scope it cannot name a file of the project's root alone",
    ..Permissions::NONE
};

fn from_root(rule: &Rule) -> Option<(&str, &str)> {
    let (RuleTarget::Read(path) | RuleTarget::Write(path)) = &rule.target else { return None };
    (path.anchor == PathAnchor::Root).then(|| (rule.target.tool(), path.glob.as_str()))
}

pub fn install(out: &mut Output<'_>, _: &str, files: &Files) -> Result<()> {
    for &decision in Decision::ALL.iter().rev() {
        let (file, is_required) = (format!("{decision}.json"), decision == Decision::Deny);
        if is_required || files.contains_key(&file) {
            let rules = guardrails::list(guardrails::read_json(files, &file)?, decision)?;
            ensure!(!is_required || !rules.is_empty(), "the guardrail's {file} holds no rules");
            rules.iter().for_each(|rule| add(out, decision, rule));
        }
    }
    Ok(())
}

fn add(out: &mut Output<'_>, decision: Decision, rule: &str) {
    guardrails::add_rule(out, &documents::settings(out.machine, out.site), decision, rule);
    if decision == Decision::Allow {
        out.steps(&[TRUST], out.id.name());
    }
}

fn read(at: &ClientSite<'_>) -> Result<Vec<NativeRule>> {
    let meaning = |written: &str| {
        let rule = Rule::parse(Decision::Deny, written).ok()?;
        Some(match (at.site, from_root(&rule)) {
            (Site::User, Some((tool, glob))) => {
                format!("{tool}(/{}/{glob})", slashed(&at.dir()))
            }
            // It never consults such a rule.
            _ if rule.to_string() != written.trim() && written.contains('(') => return None,
            _ => anchored(written).unwrap_or_else(|| written.to_owned()),
        })
    };
    guardrails::listed(at, &documents::settings(at.machine, at.site), meaning)
}

/// To Claude Code, a relative path through several folders does not match at any depth.
fn anchored(written: &str) -> Option<String> {
    let (tool, path) = written.strip_suffix(')')?.split_once('(')?;
    let path = path.trim_start_matches("./");
    let is_deep = path.trim_end_matches(['*', '/']).contains('/') && !path.starts_with(['/', '~']);
    (is_deep && matches!(tool, "Read" | "Edit")).then(|| format!("{tool}(/{path})"))
}
