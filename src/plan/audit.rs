//! Compares records with the machine, by hash alone: no source is needed.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::observe::{Observed, Observer};
use super::ownership::{self, Holding};
use crate::credentials;
use crate::disk::Disk;
use crate::mcp::input::Binding;
use crate::names::Nature;
use crate::resource::{Address, Fingerprint};
use crate::store::record::Record;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Missing,
    Drifted,
}

#[derive(Debug, Clone)]
pub struct Fault {
    pub address: Address,
    pub health: Health,
    pub why: String,
}

/// The faults of each record, in the order of `records`.
pub fn audit(disk: &Disk<'_>, records: &[&Record]) -> Result<Vec<Vec<Fault>>> {
    let observer = Observer::new(disk);
    let holdings = records
        .iter()
        .map(|record| ownership::holdings(disk, record, true))
        .collect::<Result<Vec<_>>>()?;
    let faults_of = |held: &Vec<Holding<'_>>| {
        held.iter().filter_map(|holding| fault(&observer, holding).transpose()).collect()
    };
    let mut faults: Vec<Vec<Fault>> = holdings.par_iter().map(faults_of).collect::<Result<_>>()?;
    let position: std::collections::HashMap<_, _> =
        records.iter().enumerate().map(|(index, record)| (record.key(), index)).collect();
    for (holding, why) in
        ownership::ineffective(disk, holdings.iter().flatten(), |document| disk.value(document))?
    {
        let faults = &mut faults[position[&holding.record.key()]];
        if faults.iter().all(|fault| fault.address != holding.address) {
            faults.push(Fault {
                address: holding.address.clone(),
                health: Health::Drifted,
                why: format!("does not work as written: {why}"),
            });
        }
    }
    Ok(faults)
}

fn fault(observer: &Observer<'_>, holding: &Holding<'_>) -> Result<Option<Fault>> {
    let recorded = &holding.claim().fingerprint;
    let (health, why) = match observer.observe(&holding.address, &[recorded])? {
        None => (Health::Missing, "is missing".to_owned()),
        Some(found) if found.is(recorded) => return Ok(None),
        Some(found) => explain(holding.record, &found, recorded),
    };
    Ok(Some(Fault { address: holding.address.clone(), health, why }))
}

fn explain(record: &Record, found: &Observed, recorded: &Fingerprint) -> (Health, String) {
    if let Some(secret) = found
        .value
        .as_ref()
        .filter(|_| record.nature == Nature::Mcp || record.nature == Nature::Plugin)
        .and_then(|value| exposed_secret(record, value))
    {
        return (
            Health::Drifted,
            format!("holds a value in place of {secret}; rotate that secret"),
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
        true => (Health::Missing, format!("lacks {}", crate::text::some_of(&gone))),
        false => (Health::Drifted, format!("was edited: {}", crate::text::some_of(&edited))),
    }
}

/// Names the secret that a server's entry now spells out, if there is one.
fn exposed_secret(record: &Record, server: &Value) -> Option<String> {
    let text = server.to_string();
    for (input, binding) in &record.bindings {
        if let Binding::Variable(variable) = binding
            && std::env::var(variable)
                .is_ok_and(|secret| secret.len() >= 6 && text.contains(&secret))
        {
            return Some(format!("the reference to {input}"));
        }
    }
    let sections = server.as_object()?.values().filter_map(Value::as_object).flatten();
    let has_reference = |value: &str| value.contains("${") || value.contains("{env:");
    let is_exposed = |name: &str, value: &str| {
        credentials::looks_like_credential(name, value)
            || (matches!(record.bindings.get(name), Some(Binding::Variable(_)))
                && !has_reference(value))
    };
    let exposed = sections
        .filter(|(name, value)| value.as_str().is_some_and(|value| is_exposed(name, value)))
        .map(|(name, _)| format!("the reference in {name}"))
        .next();
    exposed.or_else(|| {
        (!credentials::find(text.as_bytes()).is_empty()).then(|| "a secret reference".to_owned())
    })
}
