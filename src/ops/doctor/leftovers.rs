//! What agent-rigger, or an interrupted run, left lying about.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{Class, Diagnosis, Finding, Grade, Patient, Remedy};
use crate::apply::recovery;
use crate::assistants::configs::ConfigFile;
use crate::formats::blocks;
use crate::migrate::{layout, lock};
use crate::plan::diff;
use crate::resource::Address;
use crate::sys::machine::real_path;

/// The folders in which rigger keeps what it installs, beside those that agent-rigger used.
const OWN_STORES: [&str; 2] = ["store", "marketplaces"];
const ADOPT: &str = "install its entry again with --overwrite, or remove it by hand";

pub fn examine(patient: &Patient<'_>, configs: &[ConfigFile], out: &mut Diagnosis) {
    let claimed = patient.state.records.values().flat_map(|record| &record.claims);
    let claimed = claimed.map(|claim| &claim.address).filter(|at| matches!(at, Address::Path(_)));
    // With the folders above them, so that a folder which holds a claim counts as used.
    let mut used: HashSet<_> =
        claimed.flat_map(|address| address.file().ancestors()).map(Path::to_owned).collect();
    out.findings.extend(runs(patient));
    links(patient, &mut used, out);
    let hooks = untracked_hooks(patient, configs);
    let own = patient.session.machine.own_dir();
    // A hook may import any other script, and any lib.
    let is_needed = |name: &str| !hooks.is_empty() && ["hooks", "libs"].contains(&name);
    let stores = layout::STORES.into_iter().chain(OWN_STORES).filter(|name| !is_needed(name));
    for entry in stores.flat_map(|name| listing(&own.join(name))) {
        if !used.contains(&entry) && litter(patient, &entry).is_none() {
            let message =
                format!("{} is used by no entry that rigger knows of", patient.show(&entry));
            out.findings.push(removal(Class::Phantom, Grade::Confirm, message, &entry));
        }
    }
    out.findings.extend(hooks);
    out.findings.extend(untracked_blocks(patient));
    let lying = folders(patient, configs).into_iter().flat_map(|folder| listing(&folder));
    out.findings.extend(lying.filter_map(|path| litter(patient, &path)));
}

fn removal(class: Class, grade: Grade, message: String, path: &Path) -> Finding {
    Finding::mendable(class, grade, message, Remedy::Remove(path.to_owned()))
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn runs(patient: &Patient<'_>) -> Vec<Finding> {
    let machine = &patient.session.machine;
    let file = lock::path(machine);
    let lock = match lock::holder(machine) {
        Some(_) => {
            lock::ensure_free(machine).err().map(|error| Finding::of_error(Class::Lock, &error))
        }
        None => file.exists().then(|| {
            let message =
                format!("{} was left by an agent-rigger that has ended", patient.show(&file));
            removal(Class::Lock, Grade::Fix, message, &file)
        }),
    };
    let journal = recovery::is_needed(machine).then(|| {
        let message = "a run is unfinished: it was interrupted, or is still going".to_owned();
        Finding::mendable(Class::Lock, Grade::Fix, message, Remedy::RollBack)
    });
    lock.into_iter().chain(journal).collect()
}

/// Links into the store that no record names. The user's other links are none of rigger's business.
fn links(patient: &Patient<'_>, used: &mut HashSet<PathBuf>, out: &mut Diagnosis) {
    let machine = &patient.session.machine;
    let own = real_path(&machine.own_dir());
    // Both scopes share the store, whichever is being examined.
    for site in [crate::model::names::Site::User, patient.session.project()] {
        let folders = layout::link_folders(machine, &site).into_iter();
        let folders = folders.filter(|folder| patient.disk.confine(folder, &site).is_ok());
        for link in folders.flat_map(|folder| listing(&folder)).filter(|path| path.is_symlink()) {
            let target = real_path(&link);
            let Ok(inside) = target.strip_prefix(&own) else { continue };
            used.insert(machine.own_dir().join(inside));
            if used.contains(&link)
                || !patient.sites.contains(&site)
                || litter(patient, &link).is_some()
            {
                continue;
            }
            let shown = patient.show(&link);
            out.findings.push(if target.exists() {
                let message = format!("{shown} links into the store, but is in no record");
                Finding::report(Class::Untracked, message, ADOPT.to_owned())
            } else {
                let message = format!("{shown} links to a store entry that is gone");
                removal(Class::Dangling, Grade::Fix, message, &link)
            });
        }
    }
}

/// agent-rigger's hook commands that a config holds and no record names.
fn untracked_hooks(patient: &Patient<'_>, configs: &[ConfigFile]) -> Vec<Finding> {
    let start = layout::hook_command_start(&patient.session.machine);
    let claims = patient.state.records.values().flat_map(|record| &record.claims);
    let recorded: HashSet<_> = claims
        .filter_map(|claim| match &claim.address {
            Address::Member { mark, .. } => Some(mark.as_str()),
            _ => None,
        })
        .collect();
    let mut findings = Vec::new();
    for ConfigFile { document, .. } in configs {
        let value = patient.disk.value(document).unwrap_or_default();
        let commands = diff::strings(&value["hooks"]).into_iter();
        for command in commands.filter(|text| text.starts_with(&start) && !recorded.contains(text))
        {
            let message =
                format!("{} runs `{command}`, which is in no record", patient.show(&document.file));
            findings.push(Finding::report(
                Class::Untracked,
                message,
                "remove that hook by hand".to_owned(),
            ));
        }
    }
    findings
}

fn untracked_blocks(patient: &Patient<'_>) -> Vec<Finding> {
    let untracked = |site| {
        let file = layout::import_file(&patient.session.machine, site);
        patient.disk.confine(&file, site).ok()?;
        patient.disk.blocks(&file).ok()?.get(blocks::LEGACY)?;
        let (message, real) = (
            format!("{} holds agent-rigger's block, which is in no record", patient.show(&file)),
            patient.disk.real(&file),
        );
        let mut claims = patient.state.records.values().flat_map(|record| &record.claims);
        let is_claimed = claims.any(|claim| {
            matches!(&claim.address, Address::Block { file, id } if id == blocks::LEGACY && patient.disk.real(file) == real)
        });
        (!is_claimed).then(|| {
            Finding::report(
                Class::Untracked,
                message,
                "remove the block, or only its two markers".to_owned(),
            )
        })
    };
    patient.sites.iter().filter_map(untracked).collect()
}

/// Every folder that either program writes in, by its real path.
fn folders(patient: &Patient<'_>, configs: &[ConfigFile]) -> BTreeSet<PathBuf> {
    let machine = &patient.session.machine;
    let claimed =
        patient.records.iter().flat_map(|record| &record.claims).map(|claim| claim.address.file());
    let files = claimed.chain(configs.iter().map(|config| config.document.file.as_path()));
    let mut folders: BTreeSet<_> = files.filter_map(Path::parent).map(Path::to_owned).collect();
    folders.extend(patient.sites.iter().flat_map(|site| layout::folders(machine, site)));
    let project = patient.session.project();
    let is_home = machine.home.starts_with(&patient.session.root);
    let real = |folder: &PathBuf| match is_home {
        true => Some(real_path(folder)),
        false => patient.disk.confine(folder, &project).ok(),
    };
    folders.iter().filter_map(real).collect()
}

/// A backup of Markdown or of a folder may be the only copy of something written by hand.
fn litter(patient: &Patient<'_>, path: &Path) -> Option<Finding> {
    let (name, shown) = (path.file_name()?, || patient.show(path));
    if let Some(original) = layout::backed_up(name) {
        let is_config = original.ends_with(".json") || original.ends_with(".jsonc");
        let grade = if is_config || path.is_symlink() { Grade::Fix } else { Grade::Confirm };
        return Some(removal(
            Class::Hygiene,
            grade,
            format!("{} is a backup that agent-rigger left", shown()),
            path,
        ));
    }
    let grade = match name.to_str()?.strip_prefix('.')?.rsplit_once('.')?.1 {
        "rigger-new" => Grade::Fix,
        // What was about to be replaced.
        "rigger-old" | "rigger-held" => Grade::Confirm,
        _ => return None,
    };
    Some(removal(
        Class::Hygiene,
        grade,
        format!("{} was left by an interrupted run", shown()),
        path,
    ))
}
