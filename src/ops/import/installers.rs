//! `import` of another installer's file: the lines of `rigger.toml` that ask for the same.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value};

use super::declared_server;
use super::inputs::Variables;
use super::lookup::{Located, SourceLookup};
use super::server::ImportContext;
use crate::apply::rewrite;
use crate::assistants::{self, inventory::LeftOut};
use crate::engine::manifest;
use crate::engine::session::Session;
use crate::mcp::server::Server;
use crate::migrate::installers::{self, Dependency, PlacedFile, Setup};
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Scope, Site};
use crate::model::text;
use crate::policy;
use crate::resource::disk::Disk;
use crate::security::credentials;
use crate::source::{Locator, SourcePlace};
use crate::store::manifest::{Assistants, Manifest, ManifestLine, Pattern, SERVERS, server_id};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MovedIn {
    pub manifest: PathBuf,
    pub scope: Scope,
    pub from: Vec<String>,
    pub assistants: Assistants,
    pub entries: Vec<MovedEntry>,
    /// The lines that the manifest had already.
    pub present: Vec<Pattern>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct MovedEntry {
    pub id: Pattern,
    pub from: String,
    /// The commit that the line is held at.
    pub commit: Option<String>,
    /// The variables that now have to supply its secrets.
    pub secrets: Vec<String>,
    /// The copies that may hold somebody's work. With any, the line is switched off.
    pub edited: Vec<String>,
}

/// Without a `file`, those of the site are read.
pub fn move_in(session: &Session<'_>, file: Option<&Path>) -> Result<MovedIn> {
    session.policies.are_in_force()?;
    let machine = &session.machine;
    let file = file.map(|file| machine.absolute(file));
    let site = &match &file {
        _ if session.scope_was_chosen() => session.site.clone(),
        Some(file) if installers::is_users(machine, file) => Site::User,
        _ => session.project(),
    };
    let files = file.map_or_else(|| installers::find(machine, site), |file| vec![file]);
    if files.is_empty() {
        return Err(no_file(site).into());
    }
    let disk = &Disk::new(machine);
    let setups = files.iter().map(|file| installers::read(disk, site, file));
    let setups = setups.collect::<Result<Vec<_>>>()?;
    // Fetching comes first, so that other runs need not wait for it.
    let lookup = SourceLookup::new(session, site, &setups);
    let _lock = session.lock_if_writing()?;
    let former = session.manifest_on(&Disk::new(machine), site)?;
    let report = MovedIn {
        manifest: former.path.clone(),
        scope: site.scope(),
        from: files.iter().map(|file| machine.show(file, site)).collect(),
        assistants: Assistants::new(),
        entries: Vec::new(),
        present: Vec::new(),
        left_out: Vec::new(),
    };
    let mut draft = SetupDraft { session, disk, site, manifest: Manifest::clone(&former), report };
    for setup in &setups {
        draft.add(setup, &lookup)?;
    }
    let SetupDraft { manifest, mut report, .. } = draft;
    report.left_out = Vec::from_iter(IndexSet::<_>::from_iter(report.left_out));
    if report.entries.is_empty() && report.present.is_empty() {
        let failure =
            Failure::request(format!("found nothing to import in {}", report.from.join(" or ")));
        return Err(failure.details(super::reasons(&report.left_out)).into());
    }
    let text = manifest.text_after(&former)?;
    // A manifest that rigger refuses would stop every later command.
    let trial = Disk::new(machine).assuming(&former.path, text.as_deref().unwrap_or_default());
    session.manifest_on(&trial, site)?;
    if !session.options.dry_run && text != former.text {
        let file = disk.real(&former.path);
        file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        rewrite::replace(machine, &file, former.text.as_deref(), text.as_deref())?;
    }
    Ok(report)
}

fn no_file(site: &Site) -> Failure {
    let (place, hint) = match site.project() {
        Some(root) => (format!("in {}", root.display()), "--scope user reads your global ones"),
        None => ("at user scope".to_owned(), "--scope project reads this project's"),
    };
    Failure::request(format!("found no lock of skills and no apm.yml {place}")).hint(format!(
        "{hint}; `rigger import <dir>` writes a catalog of what your assistants have"
    ))
}

struct SetupDraft<'a> {
    session: &'a Session<'a>,
    disk: &'a Disk<'a>,
    site: &'a Site,
    manifest: Manifest,
    report: MovedIn,
}

impl SetupDraft<'_> {
    fn add(&mut self, setup: &Setup, lookup: &SourceLookup<'_>) -> Result<()> {
        self.report.left_out.extend(setup.left_out.iter().cloned());
        let assistants = self.assistants(setup)?;
        if self.manifest.assistants.is_empty() {
            self.manifest.assistants.clone_from(&assistants);
        }
        for dependency in &setup.dependencies {
            let mut assistants = assistants.clone();
            assistants
                .retain(|id| dependency.assistants.as_ref().is_none_or(|own| own.contains(id)));
            if assistants.is_empty() {
                self.leave_out(&dependency.label, "none of its targets is among the assistants");
                continue;
            }
            match lookup.locate(dependency) {
                Ok(located) => self.add_entries(dependency, &located, &assistants),
                Err(error) => self.leave_out(&dependency.label, &format!("{error:#}")),
            }
        }
        let mut variables = Variables::default();
        for (name, config) in &setup.servers {
            if let Err(error) = self.add_server(name, config, &assistants, &mut variables) {
                self.leave_out(name, &format!("{error:#}"));
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, what: &str, reason: &str) {
        let [what, reason] = [what, reason].map(|text| credentials::mask(text).into_owned());
        self.report.left_out.push(LeftOut { what, reason });
    }

    /// The flag's, else the file's targets, those that have its files now, or the usual ones.
    fn assistants(&self, setup: &Setup) -> Result<Assistants> {
        let Self { session, site, .. } = *self;
        let placed = || setup.dependencies.iter().flat_map(|it| &it.placed);
        let has_some = |dir: &Path| placed().any(|it| it.path.starts_with(dir));
        let dir = |id: &AssistantId| assistants::get(*id).product.dir(&session.machine, site);
        // The folders of these say nothing of who reads them.
        let shared = [dir(&AssistantId::Agents), dir(&AssistantId::ClaudeDesktop)];
        let has_own = |id: &AssistantId| id.reads_as() == *id && !shared.contains(&dir(id));
        let all = || AssistantId::ALL.iter().copied().filter(has_own);
        let mut served: Vec<_> = all().filter(|id| has_some(&dir(id))).collect();
        if has_some(&installers::shared_skills(&session.machine, site)) {
            let readers = [AssistantId::Codex, AssistantId::Gemini, AssistantId::Cursor];
            // Many a project has `.github` for other reasons than Copilot.
            served.extend(readers.into_iter().filter(|id| dir(id).is_dir()));
            if !served.iter().any(|id| readers.contains(id) || *id == AssistantId::Copilot) {
                served.push(AssistantId::Codex);
            }
        }
        let choices = [
            session.flagged_assistants()?.unwrap_or_default(),
            setup.assistants.clone(),
            served,
            Vec::from_iter(self.manifest.assistants.iter().copied()),
            session.preset_assistants()?.unwrap_or_default(),
        ];
        let chosen = choices.into_iter().find(|choice| !choice.is_empty());
        Ok(chosen.unwrap_or_else(|| vec![assistants::DEFAULT]).into_iter().collect())
    }

    fn add_entries(&mut self, dependency: &Dependency, located: &Located, assistants: &Assistants) {
        let Self { session, disk, site, .. } = *self;
        for (what, reason) in &located.missing {
            self.leave_out(what, reason);
        }
        if located.entries.is_empty() {
            return;
        }
        let locator = &located.catalog.snapshot.locator;
        let source = manifest::portable(&session.machine, &self.manifest, locator);
        let name = self.source_name(locator);
        let known = self.manifest.sources.entry(name.clone()).or_insert_with(|| source.clone());
        let pin = source.pin.clone().filter(|_| source.pin != known.pin);
        let published = located.published(session);
        let is_edited = |it: &&PlacedFile| !it.is_unedited(disk, site, &published);
        let edited: Vec<_> = dependency.placed.iter().filter(is_edited).collect();
        for entry in &located.entries {
            // A copy is named after its entry, with an ending such as `.agent.md`.
            let is_its = |it: &&&PlacedFile| {
                let file = it.path.file_name().unwrap_or_default().to_string_lossy();
                located.entries.len() == 1
                    || [&file, file.split('.').next().unwrap_or_default()].iter().any(|name| {
                        names::slug(name).eq_ignore_ascii_case(names::entry_name(entry))
                    })
            };
            let edited =
                edited.iter().filter(is_its).map(|it| session.machine.show(&it.path, site));
            let moved = MovedEntry {
                id: Pattern { source: name.clone(), entry: entry.clone() },
                from: credentials::mask(&dependency.label).into_owned(),
                commit: source.pin.clone().filter(|_| source.pin == dependency.commit),
                secrets: Vec::new(),
                edited: edited.collect(),
            };
            self.add_line(moved, pin.clone(), assistants);
        }
    }

    /// The name that the manifest has for it, else one that tells `a/skills` from `b/skills`.
    fn source_name(&self, locator: &Locator) -> String {
        let (sources, machine) = (&self.manifest.sources, &self.session.machine);
        let is_it = |source| {
            let known = manifest::locator(machine, &self.manifest, source);
            known.is_ok_and(|it| it.location() == locator.location())
        };
        if let Some((name, _)) = sources.iter().find(|(_, source)| is_it(source)) {
            return name.clone();
        }
        let wanted = match &locator.place {
            SourcePlace::Git(address) => {
                let path = address.as_str().trim_end_matches(".git").rsplit(['/', ':']).take(2);
                let mut words: IndexSet<_> = path.map(str::to_owned).collect();
                words.reverse();
                words.insert(locator.name());
                names::ascii(&names::slug(&text::join(words, "-"))).to_lowercase()
            }
            _ => locator.prefix(),
        };
        super::free_name(&wanted, '-', |name| {
            name != SERVERS
                && !sources.contains_key(name)
                && self.session.config.catalog(name).is_none()
        })
    }

    fn add_server(
        &mut self,
        written: &str,
        config: &Map<String, Value>,
        assistants: &Assistants,
        variables: &mut Variables,
    ) -> Result<()> {
        let name = names::slug(written.rsplit('/').next().unwrap_or_default());
        let (home, project) = (&self.session.machine.home, self.site.project());
        let context = ImportContext { home, project, known: &[] };
        let (config, secrets) = declared_server::clean(&name, config, context, variables)?;
        if let Some((why, _)) = Manifest::server_fault(&name, &config.clone().into()) {
            anyhow::bail!(why);
        }
        let effects = Server::from_config(&config).map(|it| policy::effects_of(&it));
        let mut violations = self.session.policies.of_effects(&effects.unwrap_or_default(), None);
        // The sync that installs it pins it.
        violations.retain(|it| it.rule != policy::Rule::Pinned);
        anyhow::ensure!(
            violations.is_empty(),
            "refused by policy: {}",
            text::join(violations, "; ")
        );
        let id = Pattern::from(&server_id(&name));
        self.manifest.servers.entry(name).or_insert(config);
        let from = credentials::mask(written).into_owned();
        self.add_line(
            MovedEntry { id, from, commit: None, secrets, edited: Vec::new() },
            None,
            assistants,
        );
        Ok(())
    }

    fn add_line(&mut self, moved: MovedEntry, pin: Option<String>, assistants: &Assistants) {
        if self.manifest.lines.contains_key(&moved.id) {
            return self.report.present.push(moved.id);
        }
        let line = ManifestLine {
            pin,
            assistants: Some(assistants.clone()).filter(|it| *it != self.manifest.assistants),
            enabled: (!moved.edited.is_empty()).then_some(false),
            ..ManifestLine::default()
        };
        self.manifest.lines.insert(moved.id.clone(), line);
        self.report.assistants.extend(assistants);
        self.report.entries.push(moved);
    }
}
