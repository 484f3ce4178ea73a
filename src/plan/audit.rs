//! Compares records with the machine, by hash alone: no source is needed.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::Desired;
use super::observe::{Observed, Observer};
use super::ownership::{self, ResolvedClaim};
use crate::assistants;
use crate::assistants::added_keys::{KeyRole, Split};
use crate::mcp::input::Binding;
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::Disk;
use crate::resource::{Address, Fingerprint};
use crate::security::credentials::{self, Certainty};
use crate::store::record::{Claim, Record};
use crate::sys::parallel;

/// `--overwrite` would copy the secret into the history.
pub const SEE_DOCTOR: &str = ", and run `rigger doctor --fix`";

/// Why a personal entry is at fault once the team has its place.
pub const TRACKED: &str = "is tracked by git now, and so no place for a personal entry";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Missing,
    Drifted,
}

#[derive(Debug, Clone)]
pub struct ClaimFault {
    pub address: Address,
    pub health: Health,
    pub why: String,
}

/// The faults of each record, in the order of `records`.
pub fn audit(disk: &Disk<'_>, records: &[&Record]) -> Result<Vec<Vec<ClaimFault>>> {
    let mut all = audit_with_remarks(disk, records)?;
    all.iter_mut().for_each(|faults| faults.retain(|fault| fault.health != Health::Ok));
    Ok(all)
}

/// As [`audit`], and with what is worth knowing about a healthy entry.
pub fn audit_with_remarks<'r>(
    disk: &Disk<'_>,
    records: &[&'r Record],
) -> Result<Vec<Vec<ClaimFault>>> {
    let observer = Observer::new(disk);
    let resolve = |(owner, record): (usize, &&'r Record)| {
        ownership::resolve(disk, &record.site, (owner, &record.id), &record.claims)
    };
    let claims = records.iter().enumerate().map(resolve).collect::<Result<Vec<_>>>()?;
    let both = Vec::from_iter(records.iter().zip(&claims));
    let faults: Result<Vec<_>> =
        parallel::map(&both, 16, |(record, claims)| faults_of(&observer, record, claims));
    let mut faults = faults?;
    let reader = |owner: usize| (records[owner].assistant, vec![&records[owner].site, &Site::User]);
    let overridden =
        ownership::overridden(disk, claims.iter().flatten(), reader, |it| disk.value(it))?;
    let not_loaded = claims.iter().flatten().filter_map(|claim| {
        let Address::Path(file) = &claim.address else { return None };
        let why = assistants::get(records[claim.owner].assistant).why_not_loaded(disk, file)?;
        Some((
            claim,
            format!("{why}; update the entry once its author has ported it, or remove it"),
        ))
    });
    for (ResolvedClaim { owner, address, .. }, why) in overridden.into_iter().chain(not_loaded) {
        let faults = &mut faults[*owner];
        faults.retain(|fault| fault.address != *address || fault.health != Health::Ok);
        if faults.iter().all(|fault| fault.address != *address) {
            let why = format!("does not work as written: {why}");
            faults.push(ClaimFault { address: address.clone(), health: Health::Drifted, why });
        }
    }
    Ok(faults)
}

/// How what is there differs from `record`, whether or not it works.
pub fn differences(disk: &Disk<'_>, record: &Record) -> Result<Vec<ClaimFault>> {
    let claims = ownership::resolve(disk, &record.site, (0, &record.id), &record.claims)?;
    faults_of(&Observer::new(disk), record, &claims)
}

fn faults_of(
    observer: &Observer<'_>,
    record: &Record,
    claims: &[ResolvedClaim<'_>],
) -> Result<Vec<ClaimFault>> {
    let mut faults = Vec::new();
    for ResolvedClaim { address, claim, .. } in claims {
        if let Some(why) = why_exposed(observer.disk, record, claim)? {
            faults.push(ClaimFault { address: address.clone(), health: Health::Drifted, why });
            continue;
        }
        let recorded = &claim.fingerprint;
        let (health, why) = match observer.observe(address, &[recorded])? {
            None => (Health::Missing, "is missing".to_owned()),
            Some(found) if found.is(recorded) => match found.split.as_ref().and_then(additions) {
                Some(remark) => remark,
                None => continue,
            },
            Some(found) => explain(record, &found, recorded),
        };
        faults.push(ClaimFault { address: address.clone(), health, why });
    }
    Ok(faults)
}

/// Why git can see what `claim` holds, although `record` is personal.
fn why_exposed(disk: &Disk<'_>, record: &Record, claim: &Claim) -> Result<Option<String>> {
    let Site::Local(root) = &record.site else { return Ok(None) };
    let Some(path) = disk.in_project(&claim.address, root) else { return Ok(None) };
    let checkout = disk.checkout(root);
    Ok(if checkout.tracks(&path)? {
        Some(TRACKED.to_owned())
    } else if let Some(file) = checkout.reincluded_by(&path, claim.fingerprint.files().is_some()) {
        let file = disk.machine.show(&file, &record.site);
        Some(format!("is not kept out of git, because of a \"!\" line in {file}"))
    } else {
        let why = "is not kept out of git; `rigger update --scope local` fixes that";
        (checkout.has_git() && !checkout.lists(&path)).then(|| why.to_owned())
    })
}

/// What a client saved in the entry is worth knowing, and is no drift.
fn additions(split: &Split) -> Option<(Health, String)> {
    let listed = |role| Some(split.names(role).join(", ")).filter(|_| split.has(role));
    if let Some(keys) = listed(KeyRole::Effective) {
        Some((Health::Drifted, format!("has added keys: {keys}")))
    } else if split.has(KeyRole::Off) {
        Some((Health::Ok, "is switched off".to_owned()))
    } else {
        listed(KeyRole::Approval).map(|keys| (Health::Ok, format!("has saved approvals: {keys}")))
    }
}

fn explain(record: &Record, found: &Observed, recorded: &Fingerprint) -> (Health, String) {
    if let Some(value @ Value::Object(_)) = &found.value
        && let Some(secret) = exposed_secret(record, value)
    {
        return (
            Health::Drifted,
            format!("holds a value in place of {secret}; rotate that secret{SEE_DOCTOR}"),
        );
    }
    let (Some(present), Some(wanted)) = (found.fingerprint.files(), recorded.files()) else {
        return (Health::Drifted, "was edited".to_owned());
    };
    let gone: Vec<_> =
        wanted.keys().filter(|name| !present.contains_key(*name)).map(String::as_str).collect();
    let edited: Vec<_> = present
        .iter()
        .filter(|(name, mark)| wanted.get(*name).is_some_and(|wanted| !mark.satisfies(*wanted)))
        .map(|(name, _)| name.as_str())
        .collect();
    match edited.is_empty() {
        true => (Health::Missing, format!("lacks {}", text::some_of(&gone))),
        false => (Health::Drifted, format!("was edited: {}", text::some_of(&edited))),
    }
}

/// Whether the machine holds the entry as the first release wrote it, without adapting it.
pub fn is_unadapted(disk: &Disk<'_>, Desired { spec, resources, unadapted, .. }: &Desired) -> bool {
    let (observer, site) = (Observer::new(disk), &spec.key.site);
    let lies_here = |claim: &Claim| {
        site.project().is_some_and(|root| !claim.address.file().starts_with(root))
            || observer.finds(claim, site)
    };
    // A folder with more files in it matches too, so of two matches the current one counts,
    // unless the other has more parts.
    !unadapted.is_empty()
        && unadapted.iter().all(lies_here)
        && (unadapted.len() > resources.len() || !resources.iter().all(|(it, _)| lies_here(it)))
}

/// Each secret that the record's client may have spelt out, as JSON spells it, and its reference.
pub fn spellings(record: &Record) -> impl Iterator<Item = (String, String)> {
    record.bindings.values().filter_map(|binding| {
        let Binding::Variable(name) = binding else { return None };
        let reference = assistants::configs::spelt_out_reference(record.assistant, name)?;
        let secret = secret_in(name)?;
        let quoted = Value::from(secret).to_string();
        Some((quoted[1..quoted.len() - 1].to_owned(), reference))
    })
}

/// A shorter value may be a part of any word.
fn secret_in(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|secret| secret.len() >= 6)
}

/// Names the secret that a server's entry now spells out, if there is one.
fn exposed_secret(record: &Record, server: &Value) -> Option<String> {
    let fields = credentials::fields(server);
    let is_spelt_out = |input: &str, variable: &str| {
        let secret = secret_in(variable);
        fields.iter().any(|field| {
            secret.as_ref().is_some_and(|secret| field.text.contains(secret))
                || field.name == input
                    && !field.text.contains(variable)
                    && !field.text.contains('{')
        })
    };
    for (input, binding) in &record.bindings {
        if matches!(binding, Binding::Variable(variable) if is_spelt_out(input, variable)) {
            return Some(format!("the reference to {input}"));
        }
    }
    let literal = fields.iter().find(|field| field.certainty() == Some(Certainty::Certain))?;
    Some(format!("a reference at {}", literal.path()))
}
