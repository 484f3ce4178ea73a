//! `apm.yml`, with the commits, indirect packages and installed files that its lock has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::placed::{PlacedFile, Seal};
use super::{Dependency, Setup};
use crate::catalog::plugin::declared::apm_server;
use crate::formats::frontmatter::yaml;
use crate::formats::json::one_or_many;
use crate::formats::paths;
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::resource::disk::Disk;

pub const MANIFEST: &str = "apm.yml";
const LOCKS: [&str; 2] = ["apm.lock.yaml", "apm.lock"];
const OWN_PARTS: &str = ".apm";

pub fn read(disk: &Disk<'_>, site: &Site, file: &Path, text: &str) -> Result<Setup> {
    let manifest = parse(file, text)?;
    let mut lock = Value::Null;
    for path in LOCKS.map(|name| file.with_file_name(name)) {
        if let Some(text) = super::text_of(disk, site, &path)? {
            lock = parse(&path, &text)?;
            break;
        }
    }
    let base = super::base(disk.machine, site);
    let mut reader = ApmReader { file, base, setup: Setup::default() };
    let targets = [&manifest["targets"], &manifest["target"]].into_iter().find(|it| !it.is_null());
    reader.setup.assistants = targets.and_then(|it| reader.assistants(it)).unwrap_or_default();
    let declared = |kind: &str| {
        Vec::from_iter(
            ["dependencies", "devDependencies"].map(|it| one_or_many(&manifest[it][kind])),
        )
        .concat()
    };
    let mut locked = Vec::from_iter(one_or_many(&lock["dependencies"]));
    for written in declared("apm") {
        let written = as_object(&written);
        let index = locked.iter().position(|it| is_lock_of(&written, it));
        reader.package(&written, index.map_or(&Value::Null, |index| locked.remove(index)));
    }
    // The others are either needed by those, or were taken out of the manifest since.
    for indirect in locked.into_iter().filter(|it| it["depth"].as_u64() > Some(1)) {
        reader.package(&as_declared(indirect), indirect);
    }
    if file.with_file_name(OWN_PARTS).is_dir() {
        let own = json!({
            "deployed_files": lock["local_deployed_files"],
            "deployed_file_hashes": lock["local_deployed_file_hashes"],
        });
        reader.package(&json!({ "path": format!("./{OWN_PARTS}") }), &own);
    }
    let mut setup = reader.setup;
    for server in declared("mcp") {
        let name = name_of(&server);
        match apm_server(&server) {
            Some(config) => setup.servers.push((name.to_owned(), config)),
            None => {
                let step = format!("rigger mcp add {}", text::shell_word(name));
                setup.leave_out(name, format!("a registry's server; `{step}` installs it"));
            }
        }
    }
    for server in declared("lsp") {
        setup.leave_out(name_of(&server), "rigger installs no language servers");
    }
    if manifest["scripts"].as_object().is_some_and(|scripts| !scripts.is_empty()) {
        setup.leave_out("scripts", "rigger runs no scripts");
    }
    Ok(setup)
}

struct ApmReader<'a> {
    file: &'a Path,
    base: &'a Path,
    setup: Setup,
}

impl ApmReader<'_> {
    /// `None` for all.
    fn assistants(&mut self, targets: &Value) -> Option<Vec<AssistantId>> {
        let words =
            one_or_many(targets).iter().filter_map(Value::as_str).flat_map(|it| it.split(','));
        let mut assistants = Vec::new();
        for word in words.map(str::trim) {
            match word {
                "all" => return None,
                "agents" | "vscode" => assistants.push(AssistantId::Copilot),
                // `.agents/skills` alone, which is where Codex reads them.
                "agent-skills" => assistants.push(AssistantId::Codex),
                _ if let Ok(assistant) = word.parse() => assistants.push(assistant),
                _ => self.setup.leave_out(word, "rigger does not install for this target"),
            }
        }
        (!targets.is_null()).then_some(assistants)
    }

    fn package(&mut self, written: &Value, locked: &Value) {
        let is_listed = !written["marketplace"].is_null() && !locked.is_null();
        let from = if is_listed { &as_declared(locked) } else { written };
        let (git, path) = (from["git"].as_str(), from["path"].as_str());
        let label = text::join(git.into_iter().chain(path), "/");
        let source = match (git, path) {
            _ if !written["id"].is_null() || locked["source"] == "registry" => {
                let name = written["id"].as_str().unwrap_or(&label);
                return self.setup.leave_out(name, "rigger reads no apm registry");
            }
            (Some(git), _) => {
                // Only the lock says where a repository in nested groups ends.
                let inner = locked["virtual_path"].as_str().filter(|_| path.is_none());
                let split = inner.and_then(|it| Some((git.strip_suffix(&format!("/{it}"))?, it)));
                let (git, path) = split.map_or((git, path), |(git, inner)| (git, Some(inner)));
                text::join([&*super::remote_source(git)].into_iter().chain(path), "//")
            }
            (None, Some(path)) => super::local_source(self.file, path),
            (None, None) => {
                let why = "neither apm.yml nor its lock gives the package's repository";
                return self.setup.leave_out(name_of(written), why);
            }
        };
        let pin = scalar(&from["ref"]);
        // A ref that was edited since makes the locked commit another version's.
        let is_current = pin.is_none()
            || ["resolved_ref", "constraint"].iter().any(|key| scalar(&locked[key]) == pin);
        let skills = one_or_many(&written["skills"]).iter().filter_map(scalar);
        let dependency = Dependency {
            label,
            source,
            pin: git.map(|_| pin.unwrap_or_else(|| "HEAD".to_owned())),
            commit: scalar(&locked["resolved_commit"])
                .filter(|it| is_current && text::is_hex(it, 40)),
            skills: skills.filter(|name| name != "*").collect(),
            skill_file: None,
            assistants: self.assistants(&written["targets"]),
            placed: self.placed(locked),
        };
        self.setup.dependencies.push(dependency);
    }

    fn placed(&self, locked: &Value) -> Vec<PlacedFile> {
        let below = |names: &[&str]| self.base.join(PathBuf::from_iter(names));
        let hashes = locked["deployed_file_hashes"].as_object().into_iter().flatten();
        let hashes = hashes.filter_map(|(path, hash)| {
            let hash = hash.as_str()?.trim_start_matches("sha256:");
            Some((below(&Vec::from_iter(paths::names(path))), hash.to_owned()))
        });
        let seal = Seal::Files(Arc::new(hashes.collect()));
        let files = one_or_many(&locked["deployed_files"]).iter().filter_map(Value::as_str);
        // A skill is one place, whether the lock lists its folder or its files.
        let place = |path| {
            let mut names = Vec::from_iter(paths::names(path));
            names.truncate(
                names.iter().position(|it| *it == "skills").map_or(usize::MAX, |at| at + 2),
            );
            Some(below(&names)).filter(|it| names.len() > 1 && it.starts_with(self.base))
        };
        let places: IndexSet<_> = files.filter(|it| !paths::climbs(it)).filter_map(place).collect();
        places.into_iter().filter_map(|path| PlacedFile::at(path, seal.clone())).collect()
    }
}

fn parse(file: &Path, text: &str) -> Result<Value> {
    let fields = yaml::read(text::without_bom(text), yaml::YamlDialect::Exact);
    Ok(fields.map_err(|error| super::invalid(file, error))?.into())
}

/// YAML reads the ref `1.2` as a number.
fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn name_of(item: &Value) -> &str {
    item.as_str().or(item["name"].as_str()).unwrap_or("an item without a name")
}

/// A dependency in the object form, which the string form abbreviates.
fn as_object(written: &Value) -> Value {
    let Some(text) = written.as_str().map(str::trim) else { return written.clone() };
    match text.split_once('#') {
        _ if text.starts_with(['.', '/', '~']) => json!({ "path": text }),
        Some((git, pin)) => json!({ "git": git, "ref": pin }),
        None => json!({ "git": text }),
    }
}

/// What `apm.yml` would say of a locked package.
fn as_declared(locked: &Value) -> Value {
    if locked["source"] == "local" {
        // `local_path` starts at the package that declares it.
        return json!({ "path": locked.get("anchored_local_path").unwrap_or(&locked["local_path"]) });
    }
    let repository = locked["materialization_repo_url"].as_str().or(locked["repo_url"].as_str());
    let host = scalar(&locked["host"]).into_iter().chain(scalar(&locked["port"]));
    let git = repository.map(|repository| match text::join(host, ":") {
        host if host.is_empty() || repository.contains(':') => repository.to_owned(),
        host => format!("{host}/{repository}"),
    });
    let pin = scalar(&locked["constraint"]).or(scalar(&locked["resolved_ref"]));
    json!({ "git": git, "path": locked["virtual_path"], "ref": pin })
}

fn is_lock_of(written: &Value, locked: &Value) -> bool {
    let names = |of: &Value, keys: [&str; 2]| {
        let text = text::join(keys.iter().filter_map(|key| of[key].as_str()), "/").to_lowercase();
        let names = text.split(['/', ':', '@']).filter(|name| !matches!(*name, "" | "." | "_git"));
        Vec::from_iter(names.map(|name| name.trim_end_matches(".git").to_owned()))
    };
    if !written["marketplace"].is_null() {
        return written["name"] == locked["marketplace_plugin_name"];
    }
    let own = if locked["source"] == "local" { "local_path" } else { "repo_url" };
    let (written, locked) = (names(written, ["git", "path"]), names(locked, [own, "virtual_path"]));
    // What is left over is the scheme and the host, which the lock keeps apart.
    written.strip_suffix(&locked[..]).is_some_and(|start| {
        let is_host = |name: &String| name.contains('.') || name.parse::<u16>().is_ok();
        !locked.is_empty() && start.last().is_none_or(is_host)
    })
}
