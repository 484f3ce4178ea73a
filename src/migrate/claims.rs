//! What each version 1 record put on the machine, as claims.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::file::{Applied, LegacyHook, LegacyRecord};
use super::{contexts, layout, plugins};
use crate::assistants::added_keys;
use crate::assistants::clients::claude::documents;
use crate::assistants::clients::opencode;
use crate::formats::document::{Format, Seed};
use crate::formats::whole_file_text::ReplacedText;
use crate::model::names::{Nature, Site};
use crate::plan::observe;
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Document, FileHash, Fingerprint};
use crate::store::record::Claim;
use crate::store::state::State;
use crate::sys::blob::Blob;
use crate::sys::machine::{Machine, real_path, slashed};

const LIB_IMPORT: [&str; 2] = ["imports", "#libs/*"];

pub struct Claimer<'a> {
    pub disk: Disk<'a>,
    pub artifacts: &'a [LegacyRecord],
    /// Version 1 holds no hashes of the store, so these are taken as they are found.
    found: BTreeMap<PathBuf, Fingerprint>,
    pub replacements: BTreeMap<PathBuf, ReplacedText>,
}

pub fn claim(address: Address, fingerprint: Fingerprint) -> Claim {
    Claim {
        address,
        fingerprint,
        delegated: false,
        preexisting: false,
        merged: false,
        unknown: Default::default(),
    }
}

pub fn value_claim(address: Address, value: &Value) -> Claim {
    let fingerprint = added_keys::keyless_fingerprint(&address, value);
    claim(address, fingerprint)
}

impl<'a> Claimer<'a> {
    pub fn new(machine: &'a Machine, artifacts: &'a [LegacyRecord]) -> Self {
        let (found, replacements) = Default::default();
        Self { disk: Disk::new(machine), artifacts, found, replacements }
    }

    pub fn claims(&mut self, of: &LegacyRecord, site: &Site, source: &str) -> Result<Vec<Claim>> {
        let files: BTreeSet<_> =
            of.files.iter().map(|file| inside(site, of.nature, file)).collect();
        let machine = self.disk.machine;
        let in_file = |usual: Document| match files.first() {
            Some(file) => Document { file: file.clone(), ..usual },
            None => usual,
        };
        let settings = in_file(documents::settings(machine, site));
        let config = opencode::config::config_at(files.first().cloned().unwrap_or_default());
        Ok(match (&of.applied, of.nature) {
            (Some(Applied::Guardrail { deny_rules, allow_rules }), _) => {
                let rules = [("deny", deny_rules), ("allow", allow_rules)];
                let rules =
                    rules.into_iter().flat_map(|(list, all)| all.iter().map(move |r| (list, r)));
                let member = |(list, rule): (&str, &String)| {
                    value_claim(
                        settings.member(&["permissions", list], rule),
                        &rule.as_str().into(),
                    )
                };
                rules.map(member).collect()
            }
            (Some(Applied::OpencodePermission { permission }), _) => {
                self.rules(&config, permission)
            }
            (Some(Applied::OpencodeMcp(server)), _) => {
                vec![value_claim(config.key(&["mcp", &server.server]), &server.config)]
            }
            (Some(Applied::ClaudeMcp(server)), _) => {
                let address =
                    documents::servers(&self.disk, site).key(&["mcpServers", &server.server]);
                vec![Claim { delegated: true, ..value_claim(address, &server.config) }]
            }
            (Some(Applied::Hook(hook)), _) => self.hook(&settings, hook, of.id.0.name())?,
            (Some(Applied::Context { block, .. }), Nature::Context) => {
                contexts::claims(self, &files, block, site)
            }
            (Some(Applied::Context { block, .. }), _) => {
                let whole = Fingerprint::File(FileHash::of(&Blob::from_text(block))?);
                files.into_iter().map(|file| claim(Address::Path(file), whole.clone())).collect()
            }
            (_, Nature::Lib) => {
                let tree = machine.own_dir().join("libs").join(of.id.0.name());
                let import = value_claim(self.package().key(&LIB_IMPORT), &"./libs/*".into());
                vec![self.as_found(tree)?, import]
            }
            (_, Nature::Plugin) if files.is_empty() => plugins::claims(self, &of.id.0, source),
            (_, Nature::Skill | Nature::Agent | Nature::Plugin) => {
                let links = files.into_iter().map(|link| self.link(of.nature, link));
                links.collect::<Result<Vec<_>>>()?.concat()
            }
            _ => Vec::new(),
        })
    }

    /// Hands `state` what the claims alone cannot say.
    pub fn finish(self, state: &mut State) {
        if let Some(scaffold) = state.scaffolds.get_mut(&real_path(&self.package().file)) {
            let keys = vec![("name".to_owned(), "agent-rigger-home".into())];
            *scaffold = Default::default();
            scaffold.claim(&LIB_IMPORT.map(str::to_owned), &Seed { keys, ..Seed::default() });
        }
        for (file, replacement) in self.replacements {
            let scaffold = state.scaffolds.entry(file).or_default();
            scaffold.keep_file();
            scaffold.replacement = Some(replacement);
        }
        state.unverified = self.found.into_keys().collect();
    }

    fn package(&self) -> Document {
        Document::new(self.disk.machine.own_dir().join("package.json"), Format::Json)
    }

    /// A link and the store entry behind it. Where links could not be made, it is a copy.
    fn link(&mut self, nature: Nature, link: PathBuf) -> Result<Vec<Claim>> {
        let store = layout::store_of(self.disk.machine, nature, &link);
        let stored = self.as_found(store.clone())?;
        let fingerprint = match link.read_link() {
            Ok(target) if real_path(&link) == real_path(&store) => Fingerprint::Link(target),
            Err(_) if link.exists() => {
                self.found.insert(link.clone(), stored.fingerprint.clone());
                stored.fingerprint.clone()
            }
            _ => Fingerprint::Link(store),
        };
        Ok(vec![claim(Address::Path(link), fingerprint), stored])
    }

    fn as_found(&mut self, path: PathBuf) -> Result<Claim> {
        let fingerprint = match self.found.get(&path) {
            Some(known) => known.clone(),
            None if path.is_file() => Fingerprint::File(FileHash::of(&Blob::open(&path)?)?),
            None => {
                let mark = |file: PathBuf| {
                    let name = slashed(file.strip_prefix(&path)?);
                    Ok((name, FileHash::of(&Blob::open(&file)?)?))
                };
                Fingerprint::Tree(Arc::new(files_below(&path).map(mark).collect::<Result<_>>()?))
            }
        };
        self.found.insert(path.clone(), fingerprint.clone());
        Ok(claim(Address::Path(path), fingerprint))
    }

    /// Every hook holds every mirrored script, so that they go with the last one. They are claimed
    /// one by one, since rigger keeps its own hooks in the same folder.
    fn hook(&mut self, settings: &Document, hook: &LegacyHook, name: &str) -> Result<Vec<Claim>> {
        let mut handler = json!({ "type": "command", "command": hook.command });
        if let Some(timeout) = hook.timeout {
            handler["timeout"] = timeout.into();
        }
        let matcher = hook.matcher.as_deref().map(|matcher| ("matcher".to_owned(), matcher.into()));
        let group: Map<_, _> =
            matcher.into_iter().chain([("hooks".to_owned(), json!([handler]))]).collect();
        let member = settings.member(&["hooks", &hook.event], &hook.command);
        let mirror = self.disk.machine.own_dir().join("hooks");
        let scripts: BTreeSet<_> =
            files_below(&mirror).chain([mirror.join(format!("{name}.ts"))]).collect();
        let scripts = scripts.into_iter().map(|script| self.as_found(script));
        [Ok(value_claim(member, &group.into()))].into_iter().chain(scripts).collect()
    }

    /// Where the user had another action for a rule, agent-rigger left theirs in place.
    fn rules(&self, config: &Document, permission: &Value) -> Vec<Claim> {
        let present = self.disk.value(config).unwrap_or_default();
        let rule = |(keys, action): (Vec<&str>, &str)| {
            let bare = || lookup(&present, keys.strip_suffix(&["*"])?).filter(|v| v.is_string());
            Claim {
                preexisting: lookup(&present, &keys).or_else(bare).is_some_and(|v| v != action),
                ..value_claim(config.key(&keys), &action.into())
            }
        };
        opencode::permission::keys_and_actions(permission).map(rule).collect()
    }
}

/// `file` below the project's real root, as every project claim is.
fn inside(site: &Site, nature: Nature, file: &Path) -> PathBuf {
    let below = layout::project_root(nature, file).and_then(|root| file.strip_prefix(root).ok());
    site.project().zip(below).map_or_else(|| file.to_owned(), |(root, below)| root.join(below))
}

/// The regular files, less backups and what running them leaves behind.
fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_content = |entry: &walkdir::DirEntry| {
        layout::backed_up(entry.file_name()).is_none() && !observe::is_disposable(entry.path())
    };
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_content).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}
