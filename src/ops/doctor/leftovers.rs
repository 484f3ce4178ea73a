//! What agent-rigger, or an interrupted run, left lying about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{Class, Diagnosis, DoctorFinding, Grade, Inspection, Remedy};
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

pub fn examine(inspection: &Inspection<'_>, configs: &[ConfigFile], out: &mut Diagnosis) {
    let claimed = inspection.claimed().filter(|at| matches!(at, Address::Path(_)));
    // With the folders above them, so that a folder which holds a claim counts as used.
    let mut used: HashSet<_> =
        claimed.flat_map(|address| address.file().ancestors()).map(Path::to_owned).collect();
    out.findings.extend(runs(inspection));
    links(inspection, &mut used, out);
    let hooks = untracked_hooks(inspection, configs);
    let own = inspection.session.machine.own_dir();
    // A hook may import any other script, and any lib.
    let is_needed = |name: &str| !hooks.is_empty() && ["hooks", "libs"].contains(&name);
    let stores = layout::STORES.into_iter().chain(OWN_STORES).filter(|name| !is_needed(name));
    for entry in stores.flat_map(|name| listing(&own.join(name))) {
        if !used.contains(&entry) && litter(inspection, &entry).is_none() {
            let message =
                format!("{} is used by no entry that rigger knows of", inspection.show(&entry));
            out.findings.push(removal(Class::Phantom, Grade::Confirm, message, &entry));
        }
    }
    out.findings.extend(hooks);
    out.findings.extend(untracked_blocks(inspection));
    let lying = folders(inspection, configs).into_iter().flat_map(|folder| listing(&folder));
    out.findings.extend(lying.filter_map(|path| litter(inspection, &path)));
}

fn removal(class: Class, grade: Grade, message: String, path: &Path) -> DoctorFinding {
    DoctorFinding::fixable(class, grade, message, Remedy::Remove(path.to_owned()))
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn runs(inspection: &Inspection<'_>) -> Vec<DoctorFinding> {
    let machine = &inspection.session.machine;
    let file = lock::path(machine);
    let lock = match lock::ensure_free(machine) {
        Err(error) => Some(DoctorFinding::of_error(Class::Lock, &error)),
        Ok(()) => file.exists().then(|| {
            let message =
                format!("{} was left by an agent-rigger that has ended", inspection.show(&file));
            removal(Class::Lock, Grade::Fix, message, &file)
        }),
    };
    let journal = recovery::is_needed(machine).then(|| {
        let message = "a run is unfinished: it was interrupted, or is still going".to_owned();
        DoctorFinding::fixable(Class::Lock, Grade::Fix, message, Remedy::RollBack)
    });
    lock.into_iter().chain(journal).collect()
}

/// Links into the store that no record names. The user's other links are none of rigger's business.
fn links(inspection: &Inspection<'_>, used: &mut HashSet<PathBuf>, out: &mut Diagnosis) {
    let machine = &inspection.session.machine;
    let own = real_path(&machine.own_dir());
    // Both scopes share the store, whichever is being examined.
    for site in [crate::model::names::Site::User, inspection.session.project()] {
        let folders = layout::link_folders(machine, &site).into_iter();
        let folders = folders.filter(|folder| inspection.disk.confine(folder, &site).is_ok());
        for link in folders.flat_map(|folder| listing(&folder)).filter(|path| path.is_symlink()) {
            let target = real_path(&link);
            let Ok(inside) = target.strip_prefix(&own) else { continue };
            used.insert(machine.own_dir().join(inside));
            if used.contains(&link)
                || !inspection.sites.contains(&site)
                || litter(inspection, &link).is_some()
            {
                continue;
            }
            let shown = inspection.show(&link);
            out.findings.push(if target.exists() {
                let message = format!("{shown} links into the store, but is in no record");
                DoctorFinding::report(Class::Untracked, message, ADOPT.to_owned())
            } else {
                let message = format!("{shown} links to a store entry that is gone");
                removal(Class::Dangling, Grade::Fix, message, &link)
            });
        }
    }
}

/// agent-rigger's hook commands that a config holds and no record names.
fn untracked_hooks(inspection: &Inspection<'_>, configs: &[ConfigFile]) -> Vec<DoctorFinding> {
    let start = layout::hook_command_start(&inspection.session.machine);
    let is_recorded = |command: &str| {
        inspection.claimed().any(|at| matches!(at, Address::Member { mark, .. } if mark == command))
    };
    let mut findings = Vec::new();
    for ConfigFile { document, .. } in configs {
        let value = inspection.disk.value(document).unwrap_or_default();
        let commands = diff::strings(&value["hooks"]).into_iter();
        for command in commands.filter(|text| text.starts_with(&start) && !is_recorded(text)) {
            let message = format!(
                "{} runs `{command}`, which is in no record",
                inspection.show(&document.file)
            );
            let hint = "remove that hook by hand".to_owned();
            findings.push(DoctorFinding::report(Class::Untracked, message, hint));
        }
    }
    findings
}

fn untracked_blocks(inspection: &Inspection<'_>) -> Vec<DoctorFinding> {
    let untracked = |site| {
        let file = layout::import_file(&inspection.session.machine, site);
        inspection.disk.confine(&file, site).ok()?;
        inspection.disk.blocks(&file).ok()?.get(blocks::LEGACY)?;
        let (message, real) = (
            format!("{} holds agent-rigger's block, which is in no record", inspection.show(&file)),
            inspection.disk.real(&file),
        );
        let is_claimed = inspection.claimed().any(|at| {
            matches!(at, Address::Block { file, id } if id == blocks::LEGACY && inspection.disk.real(file) == real)
        });
        let hint = "remove the block, or only its two markers".to_owned();
        (!is_claimed).then(|| DoctorFinding::report(Class::Untracked, message, hint))
    };
    inspection.sites.iter().filter_map(untracked).collect()
}

/// Every folder that either program writes in, by its real path.
fn folders(inspection: &Inspection<'_>, configs: &[ConfigFile]) -> BTreeSet<PathBuf> {
    let machine = &inspection.session.machine;
    let claimed = inspection
        .records
        .iter()
        .flat_map(|record| &record.claims)
        .map(|claim| claim.address.file());
    let files = claimed.chain(configs.iter().map(|config| config.document.file.as_path()));
    let mut folders: BTreeSet<_> = files.filter_map(Path::parent).map(Path::to_owned).collect();
    folders.extend(inspection.sites.iter().flat_map(|site| layout::folders(machine, site)));
    let project = inspection.session.project();
    let is_home = machine.home.starts_with(&inspection.session.root);
    let real = |folder: &PathBuf| match is_home {
        true => Some(real_path(folder)),
        false => inspection.disk.confine(folder, &project).ok(),
    };
    folders.iter().filter_map(real).collect()
}

/// A backup of Markdown or of a folder may be the only copy of something written by hand.
fn litter(inspection: &Inspection<'_>, path: &Path) -> Option<DoctorFinding> {
    let name = path.file_name()?;
    let (is_expendable, what) = match layout::backed_up(name) {
        Some(original) => {
            let is_config = original.ends_with(".json") || original.ends_with(".jsonc");
            (is_config || path.is_symlink(), "is a backup that agent-rigger left")
        }
        // An old one is what was about to be replaced.
        None => match name.to_str()?.strip_prefix('.')?.rsplit_once('.')?.1 {
            age @ ("rigger-new" | "rigger-old") => {
                (age == "rigger-new", "was left by an interrupted run")
            }
            _ => return None,
        },
    };
    let grade = if is_expendable { Grade::Fix } else { Grade::Confirm };
    Some(removal(Class::Hygiene, grade, format!("{} {what}", inspection.show(path)), path))
}
