//! References that a client has replaced with their values, as `gemini mcp add` does to the
//! neighbours of the server that it adds.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Class, DoctorFinding, Grade, Inspection, Remedy, who};
use crate::apply::{Stale, rewrite};
use crate::assistants::quirks;
use crate::engine::candidates;
use crate::formats::document::{self, Edit, Scaffold, Seed, Step, StepRef};
use crate::formats::variables;
use crate::model::names::Nature;
use crate::model::text;
use crate::ops::bound_variables;
use crate::plan::{Desired, audit};
use crate::resource::disk::lookup;
use crate::resource::{Address, Content, Document};
use crate::security::credentials::{self, ServerField};
use crate::store::record::{Claim, Record};
use crate::sys::blob;
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;

/// The references to put back in one entry. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Restoration {
    document: Document,
    /// Each place, a hash of the value that stands there, and the text that rigger wrote.
    strings: Vec<(Vec<Step>, Digest, String)>,
}

/// The findings for a record that has drifted, each with the address that it explains.
pub fn examine(
    inspection: &Inspection<'_>,
    record: &Record,
) -> Result<Vec<(Address, DoctorFinding)>> {
    let is_server = matches!(record.nature, Nature::Mcp | Nature::Plugin);
    if !is_server || record.inputs.is_empty() {
        return Ok(Vec::new());
    }
    let from_source = candidates::as_installed(inspection.session, &[record])
        .and_then(|installed| candidates::desire(inspection.disk, &installed, &mut Vec::new()))
        .unwrap_or_default();
    let mut findings = Vec::new();
    for claim in &record.claims {
        let resolved = inspection.disk.resolve(&claim.address, &record.site)?;
        if let Address::Key { document, path } = &resolved
            && !quirks::of(document).is_off_limits()
            && let Some(present) = lookup(&*inspection.disk.value(document)?, path)
        {
            let written = from_source.iter().find_map(|desired| written_value(desired, claim));
            let written = written.cloned().unwrap_or_else(|| with_references(record, present));
            let place = claim.address.describe(&inspection.session.machine, &record.site);
            let found =
                finding(record, &place, document, path, spelt_out(record, &written, present));
            findings.extend(found.map(|found| (resolved.clone(), found)));
        }
    }
    Ok(findings)
}

/// What rigger wrote under `claim`, unless the source has changed since.
fn written_value<'a>(desired: &'a Desired, claim: &Claim) -> Option<&'a Value> {
    desired.resources.iter().find_map(|(wanted, resource)| {
        let Content::Value(value) = &resource.content else { return None };
        (resource.address == claim.address && claim.is_for(resource, &wanted.fingerprint))
            .then_some(value)
    })
}

/// Without the source, a secret is known by the value that its variable holds.
fn with_references(record: &Record, present: &Value) -> Value {
    let text = audit::spellings(record)
        .fold(present.to_string(), |text, (secret, reference)| text.replace(&secret, &reference));
    serde_json::from_str(&text).unwrap_or_default()
}

struct SpeltOut<'a> {
    present: ServerField<'a>,
    written: String,
    variables: Vec<String>,
    /// The variables still hold the value, so replacing it loses nothing.
    is_exported: bool,
}

fn finding(
    record: &Record,
    place: &str,
    document: &Document,
    keys: &[String],
    found: Vec<SpeltOut<'_>>,
) -> Option<DoctorFinding> {
    let variables: indexmap::IndexSet<_> = found.iter().flat_map(|it| &it.variables).collect();
    let variables = text::join(variables, ", ");
    let message =
        format!("{}: {place} holds a value in place of the reference to {variables}", who(record));
    let (grade, hint) = match found.iter().all(|it| it.is_exported) {
        true => (Grade::Fix, "rotate the secret if the file was shared"),
        false => (Grade::Confirm, "export that value first, since --fix keeps no copy of it"),
    };
    let string = |SpeltOut { present, written, .. }| {
        let steps = present.steps.iter().map(|step| match *step {
            StepRef::Key(key) => Step::Key(key.to_owned()),
            StepRef::Index(index) => Step::Index(index),
        });
        let path = keys.iter().cloned().map(Step::Key).chain(steps).collect();
        (path, Digest::of(&present.text), written)
    };
    let strings: Vec<_> = found.into_iter().map(string).collect();
    if strings.is_empty() {
        return None;
    }
    let remedy = Some(Remedy::Restore(Restoration { document: document.clone(), strings }));
    Some(DoctorFinding { class: Class::Drift, grade, message, hint: Some(hint.to_owned()), remedy })
}

fn spelt_out<'a>(record: &Record, written: &Value, present: &'a Value) -> Vec<SpeltOut<'a>> {
    let is_secret = |variable: &String| bound_variables(record).any(|name| name == variable);
    let (written, mut found) = (credentials::fields(written), Vec::new());
    let mut present = credentials::fields(present);
    for ours in &written {
        let (expanded, variables) = expand(&ours.text);
        // An argument may have moved, so its flag and its neighbours stand in for its index.
        let is_beside =
            |other: &ServerField<'_>| match (other.steps.split_last(), ours.steps.split_last()) {
                (Some((StepRef::Index(_), list)), Some((_, our_list))) => list == our_list,
                _ => other.steps == ours.steps,
            };
        let is_new = |other: &ServerField<'_>| {
            written.iter().all(|it| it.text != other.text) && expand(&other.text).1.is_empty()
        };
        let start = ours.text.split(['$', '{']).next().unwrap_or_default();
        if variables.is_empty() || present.iter().any(|it| is_beside(it) && it.text == ours.text) {
            continue;
        }
        let exact = present.iter().position(|it| is_beside(it) && it.text == expanded);
        let other = present.iter().position(|it| {
            it.steps == ours.steps
                && it.name == ours.name
                && it.text.starts_with(start)
                && is_new(it)
        });
        if let Some(index) = exact.or(other.filter(|_| variables.iter().any(is_secret))) {
            let (present, written) = (present.remove(index), ours.text.clone());
            found.push(SpeltOut { present, written, variables, is_exported: exact.is_some() });
        }
    }
    found
}

/// What a client makes of `text` in this environment, and the variables in it.
fn expand(text: &str) -> (String, Vec<String>) {
    let mut names = Vec::new();
    let expanded = variables::replace(text, variables::PORTABLE, |reference| {
        let name = reference.name.trim_start_matches("env:");
        names.push(name.to_owned());
        std::env::var(name).unwrap_or(reference.fallback.unwrap_or(reference.written).to_owned())
    });
    (expanded, names)
}

impl Restoration {
    /// One write and no transaction, since a journal would hold the secret.
    pub fn apply(&self, machine: &Machine) -> Result<()> {
        let Document { file, format, .. } = &self.document;
        let before = blob::read_text(file)?;
        let root = document::read(*format, before.as_deref().unwrap_or_default())?;
        let mut edits = Vec::new();
        for (path, seen, written) in &self.strings {
            let value = path.iter().fold(&root, |value, step| match step {
                Step::Key(key) => &value[key],
                Step::Index(index) => &value[index],
            });
            // Two assistants may share the entry, and the first repair serves both.
            if value != written {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                ensure!(Digest::of(text) == *seen, Stale(file.clone()));
                let value = written.as_str().into();
                edits.push(Edit::Set { path: path.clone(), value, before: None });
            }
        }
        let (seed, mut scaffold) = (Seed::default(), Scaffold::default());
        let after = document::splice(*format, before.as_deref(), &edits, &seed, &mut scaffold)?;
        rewrite::ensure_writable([file.as_path()])?;
        rewrite::replace(machine, file, before.as_deref(), after.as_deref())
    }
}
