//! The rules about what files hold.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::items::{REVEAL, REVOKE, VENDOR};
use super::{AuditFinding, AuditReport, Rule, Unchecked};
use crate::assistants::walk::{self, FolderFiles};
use crate::engine::inventory::{Inventory, InventoryItem, masked};
use crate::formats::document::StepRef;
use crate::mcp::rules;
use crate::model::limits;
use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::security::credentials::{self, Certainty};
use crate::security::scan::{self, FindingKind};
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;
use crate::validate::samples::Samples;

const SHELL_ENDINGS: [&str; 4] = ["sh", "bash", "zsh", "ps1"];

pub fn of_item(disk: &Disk<'_>, (index, item): (usize, &InventoryItem), out: &mut AuditReport) {
    for path in &item.files {
        let found = below(disk, &item.site, path, item.is_on, &mut out.unchecked);
        out.findings.extend(found.into_iter().map(|it| AuditFinding { item: Some(index), ..it }));
    }
}

/// What no item's own finding has named: a credential among a config's settings, or in instructions.
pub fn of_configs(disk: &Disk<'_>, inventory: &Inventory, out: &mut AuditReport) {
    let place = |it: &AuditFinding| (it.rule, it.file.clone(), it.line);
    let named = HashSet::<_>::from_iter(out.findings.iter().map(place));
    for (site, path) in &inventory.files {
        let found = below(disk, site, path, false, &mut out.unchecked);
        out.findings.extend(found.into_iter().filter(|it| !named.contains(&place(it))));
    }
    let named = HashSet::<_>::from_iter(out.findings.iter().map(place));
    for (site, document) in &inventory.configs {
        let found = in_settings(disk, inventory, site, document).unwrap_or_default();
        out.findings.extend(found.into_iter().filter(|it| !named.contains(&place(it))));
    }
}

/// The credentials that only their key gives away, outside the items. A config that cannot be read
/// has been named already.
fn in_settings(
    disk: &Disk<'_>,
    inventory: &Inventory,
    site: &Site,
    document: &Document,
) -> Option<Vec<AuditFinding>> {
    let (root, text) = (disk.value(document).ok()?, disk.text(&document.file).ok()??);
    let items = inventory.items.iter().filter(|it| it.file == document.file);
    let taken = HashSet::<_>::from_iter(items.map(|it| it.address.keys()));
    let (mut found, lines) = (Vec::new(), LazyCell::new(|| lines_of_keys(&text)));
    for field in credentials::fields(&root) {
        let keys = Vec::from_iter(field.steps.iter().filter_map(|step| match step {
            StepRef::Key(key) => Some((*key).to_owned()),
            StepRef::Index(_) => None,
        }));
        if (1..=keys.len()).all(|len| !taken.contains(&keys[..len]))
            && (keys.iter().any(|key| key == "env") || credentials::is_sensitive_name(field.name))
            && field.certainty() == Some(Certainty::Certain)
        {
            let message = format!("{} holds a literal credential", masked("", &field.path()));
            let finding = AuditFinding::at(Rule::Credential, site, &document.file, message, REVOKE);
            found.push(AuditFinding { line: Some(line_of(&text, &lines, &keys)), ..finding });
        }
    }
    Some(found)
}

fn below(
    disk: &Disk<'_>,
    site: &Site,
    top: &Path,
    may_run: bool,
    unchecked: &mut Vec<Unchecked>,
) -> Vec<AuditFinding> {
    let FolderFiles { files, mut faults } = walk::files(disk, site, top, limits::NESTING, true);
    faults.retain(|(_, why)| why != walk::DANGLING);
    let mut found = Vec::new();
    for file in &files {
        match in_file(site, file, may_run) {
            Ok(more) => found.extend(more),
            Err(error) => faults.push((file.clone(), format!("{error:#}"))),
        }
    }
    let failed = |(file, why): &(_, String)| {
        Unchecked::failed(disk.machine.show(std::path::PathBuf::as_path(file), site), why)
    };
    unchecked.extend(faults.iter().map(failed));
    // As at an install, a made-up key or a script in a test or a document is passed over.
    if files.len() > 1 && found.iter().any(|it| it.rule != Rule::HiddenText) {
        let name = |file: &Path| slashed(file.strip_prefix(top).unwrap_or(file));
        let read: Files =
            files.iter().filter_map(|it| Some((name(it), Blob::open(it).ok()?))).collect();
        let samples = Samples::among(&read);
        found.retain(|it| it.rule == Rule::HiddenText || !samples.contains(&name(&it.file)));
    }
    found
}

fn in_file(site: &Site, file: &Path, may_run: bool) -> Result<Vec<AuditFinding>> {
    let blob = Blob::open(file)?;
    let finding = |rule, line, message, fix| AuditFinding {
        line: Some(line),
        ..AuditFinding::at(rule, site, file, message, fix)
    };
    let mut found = Vec::new();
    for scan::TextFinding { line, kind, .. } in scan::stream(blob.reader()?)? {
        found.push(match kind {
            FindingKind::Credential(_) => {
                finding(Rule::Credential, line, format!("the file holds {kind}"), REVOKE)
            }
            FindingKind::HiddenText(_) => {
                finding(Rule::HiddenText, line, format!("the file holds {kind}"), REVEAL)
            }
        });
    }
    if may_run
        && file.extension().is_some_and(|ending| SHELL_ENDINGS.iter().any(|it| ending == *it))
    {
        let text = String::from_utf8_lossy(&blob.bytes()?).into_owned();
        // A comment or a message may tell people how to install something.
        let is_run = |line: &str| {
            let line = line.trim_start();
            !line.starts_with('#') && rules::downloads_and_runs(&without_prose(line))
        };
        let lines = text.lines().zip(1..).filter(|(line, _)| is_run(line));
        let message = "a command downloads code and runs it unseen";
        found.extend(lines.map(|(_, line)| finding(Rule::Download, line, message.into(), VENDOR)));
    }
    Ok(found)
}

/// `line` without the quoted texts that a shell only passes on.
fn without_prose(line: &str) -> String {
    let (mut code, mut rest) = (String::new(), line);
    while let Some(start) = memchr::memchr2(b'"', b'\'', rest.as_bytes()) {
        let (before, quote) = (&rest[..start], &rest[start..=start]);
        let (inside, after) =
            rest[start + 1..].split_once(quote).unwrap_or((&rest[start + 1..], ""));
        let is_code = !inside.contains(' ')
            || inside.starts_with("$(")
            || ["-c", "eval"].iter().any(|it| before.trim_end().ends_with(it));
        code.extend([before, if is_code { inside } else { "text" }]);
        rest = after;
    }
    code + rest
}

/// Gives each finding about an entry of a config its line: that of the key or text at fault.
pub fn place(disk: &Disk<'_>, inventory: &Inventory, findings: &mut [AuditFinding]) {
    let mut indexed = HashMap::default();
    for finding in findings.iter_mut().filter(|it| it.line.is_none()) {
        let item = finding.item.map(|index| &inventory.items[index]);
        let Some(item) = item.filter(|it| it.address.document().is_some() && it.plugin.is_none())
        else {
            continue;
        };
        let Ok(Some(text)) = disk.text(&item.file) else { continue };
        let lines = indexed.entry(&item.file).or_insert_with(|| lines_of_keys(&text));
        let mut keys = item.address.path_in_file();
        if finding.rule == Rule::Credential {
            let field = finding.message.split(' ').next().filter(|it| *it != "it");
            keys.extend(field.into_iter().flat_map(|it| it.split(['.', '['])).map(str::to_owned));
        }
        finding.line = Some(line_of(&text, lines, &keys));
    }
}

fn line_of(text: &str, lines: &HashMap<String, Vec<usize>>, keys: &[String]) -> usize {
    let from = |line: usize, key: &String| {
        let as_text = || {
            let quoted = serde_json::Value::from(key.as_str()).to_string();
            Some(line + text.lines().skip(line).position(|it| it.contains(&quoted))?)
        };
        let as_key = lines.get(key).and_then(|all| all.get(all.partition_point(|it| *it < line)));
        as_key.copied().or_else(as_text).unwrap_or(line)
    };
    1 + keys.iter().filter(|key| !key.ends_with(']')).fold(0, from)
}

/// For each word that stands where JSON, TOML or YAML has a key, its lines, from 0.
fn lines_of_keys(text: &str) -> HashMap<String, Vec<usize>> {
    let mut lines = HashMap::<_, Vec<_>>::default();
    for (index, line) in text.lines().enumerate() {
        let end = if line.starts_with('[') { Some(line.len()) } else { line.find([':', '=']) };
        for key in line[..end.unwrap_or(0)].split(['.', '[', ']']) {
            lines
                .entry(key.trim_matches([' ', '\t', '"', '\'']).to_owned())
                .or_default()
                .push(index);
        }
    }
    lines
}
