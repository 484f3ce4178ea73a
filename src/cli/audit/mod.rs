//! `rigger audit`.

mod cyclonedx;
mod sarif;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::Outcome;
use super::flags::ReadFlags;
use super::inventory::InventoryRow;
use super::output::{self, Tone};
use super::plan_view::Detail;
use crate::engine::session::Options;
use crate::model::diagnostic::Severity;
use crate::model::text;
use crate::ops::audit::{self, Audit, AuditFinding, Unchecked};
use crate::sys::machine::Machine;

const BELOW: &str = "    ";

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum AuditFormat {
    Text,
    Json,
    Sarif,
    Cyclonedx,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger audit
  rigger audit --scope project --format sarif > audit.sarif
  rigger audit --offline --format cyclonedx > assistants.cdx.json")]
pub struct AuditArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: AuditFormat,
    /// Apply this policy too, beside each rigger-policy.toml
    #[arg(long, value_name = "FILE")]
    policy: Option<std::path::PathBuf>,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn run(args: &AuditArgs) -> Result<Outcome> {
    let options = Options { policy: args.policy.clone(), ..args.reading.place.options() };
    let session = super::terminal::session(options, args.reading.json, Detail::Full)?;
    let (mut audit, machine) = (audit::audit(&session)?, &session.machine);
    match if args.reading.json { AuditFormat::Json } else { args.format } {
        AuditFormat::Text => print(machine, &audit),
        AuditFormat::Json => output::json(&as_json(machine, &audit))?,
        AuditFormat::Sarif => output::json(&sarif::log(&session.root, &audit))?,
        AuditFormat::Cyclonedx => {
            let inventory = audit.inventory.compared(&session, |_| true);
            audit = Audit { inventory, ..audit };
            output::json(&cyclonedx::bom(machine, &audit))?;
        }
    }
    Ok(Outcome::of(!audit.findings.is_empty(), audit.unchecked.iter().any(|it| it.has_failed)))
}

fn status(audit: &Audit) -> &'static str {
    match (audit.findings.len(), audit.unchecked.len()) {
        (0, 0) => "clean",
        (0, _) => "unchecked",
        _ => "findings",
    }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

/// The finding's message, after the item that it is about.
fn sentence(audit: &Audit, finding: &AuditFinding) -> String {
    let Some(item) = finding.item.map(|index| &audit.inventory.items[index]) else {
        return finding.message.clone();
    };
    let plugin = item.plugin.iter().map(|plugin| format!(" of {plugin}"));
    format!("{} {}{}: {}", item.kind, item.shown_name(), String::from_iter(plugin), finding.message)
}

fn as_json(machine: &Machine, audit: &Audit) -> Value {
    let finding = |it: &AuditFinding| {
        json!({
            "rule": it.rule,
            "severity": level(it.rule.severity()),
            "scope": it.site.scope(),
            "file": machine.show(&it.file, &it.site),
            "line": it.line,
            "item": it.item.map(|index| InventoryRow::of(machine, &audit.inventory.items[index])),
            "message": it.message,
            "fix": it.fix,
            "advisories": it.advisories,
        })
    };
    json!({
        "status": status(audit),
        "items": audit.inventory.items.len(),
        "findings": Vec::from_iter(audit.findings.iter().map(finding)),
        "unchecked": audit.unchecked,
    })
}

fn print(machine: &Machine, audit: &Audit) {
    for group in audit.findings.chunk_by(|a, b| a.rule == b.rule) {
        let rule = group[0].rule;
        let tone = if rule.severity() == Severity::Error { Tone::Bad } else { Tone::Caution };
        output::tagged(tone, &format!("[{rule}]"), rule.summary());
        // Findings in a row that have one remedy state it once.
        for same in group.chunk_by(|a, b| a.fix == b.fix) {
            for finding in same {
                let line = String::from_iter(finding.line.map(|line| format!(":{line}")));
                let place = format!("  {}{line}", machine.show(&finding.file, &finding.site));
                let said = sentence(audit, finding);
                output::beside(&[(Tone::Heading, &place)], &[(Tone::Plain, &said)], BELOW);
            }
            output::prose(Tone::Quiet, "    fix: ", &same[0].fix);
        }
    }
    for Unchecked { what, reason, .. } in &audit.unchecked {
        output::prose(Tone::Caution, "[unchecked] ", format!("{what}: {reason}"));
    }
    let items = text::count(audit.inventory.items.len(), "item");
    let rest = if audit.unchecked.is_empty() { "" } else { "; not everything was checked" };
    match audit.findings.len() {
        0 if rest.is_empty() => output::ok(format!("Clean: no finding in {items}.")),
        0 => output::line(format!("No finding in {items}{rest}.")),
        count => output::line(format!("{} in {items}{rest}.", text::count(count, "finding"))),
    }
}
