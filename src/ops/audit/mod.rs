//! `audit`: whether what the assistants load is safe. It runs none of it.

mod advisories;
mod files;
mod indexes;
mod items;
mod policy;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::inventory::{self, Inventory, InventoryItem, Kind};
use crate::engine::session::Session;
use crate::engine::updates::{self, Withdrawal};
use crate::model::diagnostic::Severity;
use crate::model::names::{Site, words};
use crate::model::text;
use crate::resource::disk::Disk;
use crate::store::manifest::SERVERS;
use crate::sys::parallel;

words! {
    Rule, "rule" {
        Credential = "literal-credential",
        Advisory = "known-bad-version",
        Revoked = "revoked",
        Policy = "policy",
        HiddenText = "hidden-text",
        Download = "download-and-run",
        Container = "dangerous-container",
        Blanket = "blanket-allow",
        Cleartext = "cleartext-url",
        Unpinned = "unpinned-package",
    }
}

impl Rule {
    pub fn summary(self) -> &'static str {
        match self {
            Self::Credential => "A credential is written out in a file",
            Self::Advisory => "OSV has an advisory for a package that is run",
            Self::Revoked => "An installed entry has been revoked by its source",
            Self::Policy => "A rule of rigger-policy.toml is broken",
            Self::HiddenText => "Text that a model reads and a reviewer does not see",
            Self::Download => "Code is downloaded and run unseen",
            Self::Container => "A container is given access to its host",
            Self::Blanket => "Any command may run without asking",
            Self::Cleartext => "Requests cross the network unencrypted",
            Self::Unpinned => "A launcher runs whatever is published next",
        }
    }

    pub fn severity(self) -> Severity {
        match self {
            Self::Unpinned | Self::Cleartext | Self::Blanket => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// Its texts hold no secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuditFinding {
    pub rule: Rule,
    pub site: Site,
    pub file: PathBuf,
    pub line: Option<usize>,
    /// Its index in the inventory.
    pub item: Option<usize>,
    pub message: String,
    pub fix: String,
    /// OSV's ids.
    pub advisories: Vec<String>,
}

impl AuditFinding {
    pub fn at(rule: Rule, site: &Site, file: &Path, message: String, fix: &str) -> Self {
        let (site, file, fix) = (site.clone(), file.to_owned(), fix.to_owned());
        Self { rule, site, file, line: None, item: None, message, fix, advisories: Vec::new() }
    }

    pub fn on(
        rule: Rule,
        (index, item): (usize, &InventoryItem),
        message: String,
        fix: &str,
    ) -> Self {
        Self { item: Some(index), ..Self::at(rule, &item.site, &item.file, message, fix) }
    }
}

/// Something that was not judged, and so is not known to be clean.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unchecked {
    pub what: String,
    pub reason: String,
    /// Whether it was tried and failed, and not left out on purpose.
    #[serde(rename = "failed")]
    pub has_failed: bool,
}

impl Unchecked {
    fn left_out(what: String, reason: &str) -> Self {
        Self { what, reason: inventory::masked("", reason), has_failed: false }
    }

    fn failed(what: String, reason: &str) -> Self {
        Self { has_failed: true, ..Self::left_out(what, reason) }
    }
}

#[derive(Default)]
pub struct AuditReport {
    pub findings: Vec<AuditFinding>,
    pub unchecked: Vec<Unchecked>,
}

pub struct Audit {
    pub inventory: Inventory,
    pub findings: Vec<AuditFinding>,
    pub unchecked: Vec<Unchecked>,
}

pub fn audit(session: &Session<'_>) -> Result<Audit> {
    let is_governed = session.policies.are_in_force()?;
    let inventory = inventory::take_quickly(session, &inventory::sites(session))?;
    let acts =
        Vec::from_iter(inventory.items.iter().map(|it| is_governed && !it.effects.is_empty()));
    let inventory = inventory.compared(session, |index| acts[index]);
    let (disk, machine) = (&Disk::new(&session.machine), &session.machine);
    let all = Vec::from_iter(inventory.items.iter().enumerate());
    let judged: Vec<_> = parallel::map(&all, 64, |&(index, item)| {
        let mut out = AuditReport::default();
        items::judge((index, item), &mut out);
        files::of_item(disk, (index, item), &mut out);
        out
    });
    let mut out = AuditReport::default();
    for AuditReport { mut findings, mut unchecked } in judged {
        out.findings.append(&mut findings);
        out.unchecked.append(&mut unchecked);
    }
    for it in &inventory.unread {
        out.unchecked.push(Unchecked::failed(machine.show(&it.file, &it.site), &it.reason));
    }
    let is_absent = |it: &&InventoryItem| {
        it.kind == Kind::Plugin && it.is_on && it.files.is_empty() && it.packages().is_empty()
    };
    for plugin in inventory.items.iter().filter(is_absent) {
        let what = format!("the plugin {}", plugin.shown_name());
        out.unchecked.push(Unchecked::left_out(what, "the plugin's files are not on this machine"));
    }
    if is_governed {
        out.findings.extend(policy::findings(session, &inventory)?);
    }
    revoked(session, &inventory, &mut out);
    advisories::check(session, &inventory, &mut out);
    files::place(disk, &inventory, &mut out.findings);
    files::of_configs(disk, &inventory, &mut out);
    let AuditReport { mut findings, mut unchecked } = out;
    findings.sort();
    findings.dedup();
    unchecked.sort();
    unchecked.dedup();
    let reported = BTreeSet::from_iter(findings.iter().filter_map(|finding| finding.item));
    let inventory = inventory.compared(session, |index| reported.contains(&index));
    Ok(Audit { inventory, findings, unchecked })
}

fn revoked(session: &Session<'_>, inventory: &Inventory, out: &mut AuditReport) {
    let mut records = Vec::from_iter(inventory.records.iter().map(AsRef::as_ref));
    records.retain(|record| !record.disabled);
    let updates = updates::revoked(session, &records);
    for entry in updates.withdrawn.iter().filter(|it| it.status == Withdrawal::Revoked) {
        let site = Site::new(entry.scope, &session.root);
        let is_its =
            |it: &InventoryItem| it.site == site && it.record.iter().any(|it| it.id == entry.id);
        let message = format!("{}: {}", entry.id, entry.reason);
        let fix =
            format!("run `rigger update`, or `rigger remove {} --scope {}`", entry.id, entry.scope);
        let manifest = crate::store::manifest::path(&session.machine, &site);
        out.findings.push(match inventory.items.iter().enumerate().find(|(_, it)| is_its(it)) {
            Some(item) => AuditFinding::on(Rule::Revoked, item, message, &fix),
            None => AuditFinding::at(Rule::Revoked, &site, &manifest, message, &fix),
        });
    }
    let what = |catalogs: &str| format!("what {catalogs} has revoked");
    if !session.options.offline {
        let failed = updates.unreachable.iter();
        return out
            .unchecked
            .extend(failed.map(|it| Unchecked::failed(what(&it.catalog), &it.error)));
    }
    // What is cached may be out of date.
    let is_fetched = |it: &&&crate::store::record::Record| match it.id.catalog == SERVERS {
        true => session.manifest(&it.site).is_ok_and(|manifest| {
            manifest.servers.get(it.id.name()).is_some_and(|table| table.contains_key("registry"))
        }),
        false => !Path::new(&it.source.location).is_absolute(),
    };
    let stale = records.iter().filter(is_fetched).map(|record| &record.id.catalog);
    let stale = BTreeSet::from_iter(stale.chain(updates.unreachable.iter().map(|it| &it.catalog)));
    if !stale.is_empty() {
        let what = what(&text::some_of(&Vec::from_iter(stale)));
        out.unchecked.push(Unchecked::left_out(what, "--offline reads only the cache"));
    }
}
