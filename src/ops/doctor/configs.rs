//! The clients' config files, whoever wrote them.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Class, Diagnosis, DoctorFinding, Inspection};
use crate::assistants;
use crate::assistants::configs::ConfigFile;
use crate::model::names::AssistantId;
use crate::validate::client;

/// Each file once. One that two clients read is judged for a client that is in use here.
fn files(inspection: &Inspection<'_>, in_use: &BTreeSet<AssistantId>) -> Vec<ConfigFile> {
    let Inspection { session, disk, .. } = inspection;
    let mut configs = IndexMap::new();
    for assistant in in_use.iter().chain(AssistantId::ALL).filter(|id| session.is_flagged(**id)) {
        for site in inspection.sites {
            for config in assistants::configs::existing(disk, site, *assistant) {
                configs.entry(disk.real(&config.document.file)).or_insert(config);
            }
        }
    }
    configs.into_values().collect()
}

/// Returns the files that it has read.
pub fn examine(inspection: &Inspection<'_>, out: &mut Diagnosis) -> Vec<ConfigFile> {
    let recorded = inspection.records.iter().map(|record| record.assistant);
    let in_use =
        BTreeSet::from_iter(recorded.chain(assistants::detected(&inspection.session.machine)));
    let (configs, is_in_use) = (files(inspection, &in_use), |id| in_use.contains(&id));
    for site in inspection.sites {
        for it in assistants::overlap::problems(inspection.disk, site, None, is_in_use) {
            match it.is_fault {
                true => out.findings.push(DoctorFinding::report(Class::Config, it.text, None)),
                false if out.notes.contains(&it.text) => {}
                false => out.notes.push(it.text),
            }
        }
    }
    for config in &configs {
        let file = &config.document.file;
        let text = match inspection.disk.text(file) {
            Ok(text) => text.unwrap_or_default(),
            Err(error) => {
                out.findings.push(DoctorFinding::of_error(Class::Config, &error));
                continue;
            }
        };
        for (line, found) in client::check(config, &text) {
            let class =
                if found.code == client::CREDENTIAL { Class::Credential } else { Class::Config };
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            let part =
                if found.path.is_empty() { String::new() } else { format!(" {}:", found.path) };
            let message = format!("{}{line}:{part} {}", inspection.show(file), found.message);
            out.findings.push(DoctorFinding::report(class, message, found.fix));
        }
    }
    configs
}
