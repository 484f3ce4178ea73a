//! Violations of policy, as findings.

use anyhow::Result;

use super::{AuditFinding, Rule};
use crate::engine::checks::policy::report;
use crate::engine::inventory::{self, Inventory};
use crate::engine::session::Session;
use crate::policy::{self, Violation};
use crate::store::lockfile;

pub fn findings(session: &Session<'_>, inventory: &Inventory) -> Result<Vec<AuditFinding>> {
    let (sites, mut found) = (inventory::sites(session), Vec::new());
    for item in inventory.items.iter().enumerate() {
        let finding =
            |it: Violation| AuditFinding::on(Rule::Policy, item, it.to_string(), fix(&it));
        found.extend(report::of_item(session, item.1).into_iter().map(finding));
    }
    let at = |site, file: &std::path::Path, it: Violation| {
        AuditFinding::at(Rule::Policy, site, file, it.to_string(), fix(&it))
    };
    for unread in &inventory.unread {
        found.extend(
            report::of_unread(session, unread).map(|it| at(&unread.site, &unread.file, it)),
        );
    }
    for site in &sites {
        let lock = lockfile::path(&session.machine, site);
        found.extend(report::of_lock(session, site)?.into_iter().map(|it| at(site, &lock, it)));
    }
    let site = sites.iter().find(|site| site.team().is_some()).unwrap_or(&session.site);
    for violation in report::of_requirements(session, inventory, &sites)? {
        found.push(at(site, &violation.file.clone(), violation));
    }
    Ok(found)
}

fn fix(violation: &Violation) -> &'static str {
    match violation.rule {
        policy::Rule::Sources | policy::Rule::Servers => {
            "remove it, or ask whoever keeps the policy"
        }
        policy::Rule::Pinned => "name an exact version, or install it with --pin",
        policy::Rule::Require => "install or enable it, or run `rigger sync`",
        policy::Rule::Unmanaged => "take it out; `rigger adopt` moves a server into the manifest",
    }
}
