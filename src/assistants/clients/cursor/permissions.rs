//! The rules of Cursor's CLI.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::assistants::render::guardrails;
use crate::assistants::render::permissions::Permissions;
use crate::formats::document::Format;
use crate::guard::{PathAnchor, PathPattern, Rule, RuleTarget};
use crate::model::effect::Decision;
use crate::model::names::Site;
use crate::resource::Document;
use crate::sys::blob::Files;
use crate::sys::platform;

const PERMISSION_KINDS: [&str; 5] = ["Shell", "Read", "Write", "WebFetch", "Mcp"];

/// Keeps a list in being: the CLI rejects a file that lacks either.
const INERT_RULE: &str = "Mcp(rigger-no-server:no-tool)";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CliConfig {
    permissions: Lists,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Lists {
    allow: Vec<String>,
    deny: Vec<String>,
}

pub const PERMISSIONS: Permissions = Permissions {
    nearest: |rule, _| spelt(rule).map(|_| rule.by_prefix().unwrap_or_else(|| rule.clone())),
    write: |out, rules| {
        let list = |decision| {
            rules.iter().filter(|it| it.decision == decision).filter_map(spelt).collect()
        };
        add(out, Lists { allow: list(Decision::Allow), deny: list(Decision::Deny) });
        out.remark("Cursor's own rules bind its CLI; in its editor, only the hook does");
        Ok(())
    },
    read: |sites| guardrails::at_each(sites, |at| guardrails::listed(at, &config(at), meaning)),
    ..Permissions::NONE
};

/// Only the forms whose meaning Cursor's documents leave in no doubt.
fn spelt(rule: &Rule) -> Option<String> {
    let glob = |PathPattern { anchor, glob }: &PathPattern| match anchor {
        PathAnchor::Anywhere if rule.decision == Decision::Deny => Some(format!("**/{glob}")),
        PathAnchor::Anywhere | PathAnchor::Root => Some(glob.clone()),
        PathAnchor::Home | PathAnchor::System => None,
    };
    Some(match &rule.target {
        _ if rule.decision == Decision::Ask => return None,
        RuleTarget::Command(_) => {
            format!("Shell({})", rule.prefix().filter(|it| it.len() == 1)?[0])
        }
        RuleTarget::Read(path) => format!("Read({})", glob(path)?),
        RuleTarget::Write(path) => format!("Write({})", glob(path)?),
        RuleTarget::Domain(host) if host != "*" && host.trim_start_matches("*.").contains('*') => {
            return None;
        }
        RuleTarget::Domain(host) => format!("WebFetch({host})"),
        RuleTarget::Mcp { server, tool } => format!("Mcp({server}:{tool})"),
        RuleTarget::Other => return None,
    })
}

fn meaning(written: &str) -> Option<String> {
    let (kind, inner) = written.strip_suffix(')')?.split_once('(')?;
    Some(match (kind, inner.split_once(':')) {
        ("Shell", Some((program, args))) => format!("Bash({program} {args})"),
        ("Shell", None) => format!("Bash({inner} *)"),
        ("Read" | "Write", _) => {
            let start = if inner.starts_with('~') { "" } else { "/" };
            format!("{}({start}{inner})", if kind == "Read" { kind } else { "Edit" })
        }
        ("WebFetch", _) => format!("WebFetch(domain:{inner})"),
        ("Mcp", Some((server, tool))) => format!("mcp__{server}__{tool}"),
        _ => return None,
    })
}

pub fn install(out: &mut Output<'_>, _: &str, files: &Files) -> Result<()> {
    add(out, read(guardrails::read_json(files, "cli.json")?).context("cli.json")?);
    out.caution("these rules bind Cursor's CLI, and not its editor");
    Ok(())
}

fn add(out: &mut Output<'_>, Lists { allow, deny }: Lists) {
    let config = config(out);
    for (list, rules) in [("allow", &allow), ("deny", &deny)] {
        if rules.is_empty() {
            out.value(config.member(&["permissions", list], INERT_RULE), INERT_RULE);
        }
    }
    for (decision, rules) in [(Decision::Deny, deny), (Decision::Allow, allow)] {
        rules.iter().for_each(|rule| guardrails::add_rule(out, &config, decision, rule));
    }
}

pub fn config(at: &ClientSite<'_>) -> Document {
    let file = match at.site {
        Site::Project(_) | Site::Local(_) => at.path("cli.json"),
        Site::User => cli_dir(at).join("cli-config.json"),
    };
    Document::new(file, Format::Jsonc)
}

/// These variables move the CLI's own config, and nothing else of Cursor's.
fn cli_dir(at: &ClientSite<'_>) -> PathBuf {
    let xdg = platform::app_settings_variable().filter(|name| *name == "XDG_CONFIG_HOME");
    (at.machine.folder("CURSOR_CONFIG_DIR").map(Path::to_owned))
        .or_else(|| Some(at.machine.folder(xdg?)?.join("cursor")))
        .unwrap_or_else(|| at.dir())
}

fn read(file: serde_json::Value) -> Result<Lists> {
    let CliConfig { permissions } = serde_path_to_error::deserialize(file)?;
    let mut rules = permissions.allow.iter().chain(&permissions.deny).peekable();
    ensure!(rules.peek().is_some(), "the file holds no rules");
    let is_rule = |rule: &str| {
        let call = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
        call.is_some_and(|(kind, _)| PERMISSION_KINDS.contains(&kind))
    };
    if let Some(rule) = rules.find(|rule| !is_rule(rule)) {
        bail!("\"{rule}\" is not one of {}(…)", PERMISSION_KINDS.join("(…), "));
    }
    Ok(permissions)
}
