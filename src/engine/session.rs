//! What every operation starts from: the machine, its configuration and the common flags.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::dialog::Dialog;
use super::personal;
use crate::apply::lock::{ProjectLock, RunLock};
use crate::apply::{jobs, recovery, rewrite};
use crate::assistants;
use crate::mcp::input::{Binding, Input};
use crate::migrate;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope, Site};
use crate::policy::Policies;
use crate::resolve::answers;
use crate::resource::disk::{Disk, ResolvedConflict};
use crate::source::Sources;
use crate::store::config::Config;
use crate::store::manifest::{self, Manifest};
use crate::store::state::{self, State};
use crate::sys::blob;
use crate::sys::digest::Digest;
use crate::sys::machine::{LOCK_FILE, MANIFEST_FILE, Machine, real_path};
use crate::sys::memo::Memo;
use crate::sys::parallel::locked;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub scope: Option<Scope>,
    pub project: Option<PathBuf>,
    /// Empty where the command line chose none.
    pub assistants: Vec<AssistantChoice>,
    /// The only nature that ids may name, and that "everything" covers.
    pub nature: Option<Nature>,
    /// What `--ref` holds the named entries at.
    pub pin: Option<String>,
    pub offline: bool,
    pub yes: bool,
    pub dry_run: bool,
    pub overwrite: bool,
    pub force: bool,
    /// The ids of `--force=ID`, as they were typed.
    pub forced: Vec<String>,
    /// A policy to apply beside those in the usual places.
    pub policy: Option<PathBuf>,
}

impl Options {
    pub fn forces(&self, id: &QualifiedId) -> bool {
        self.force || self.forced.iter().any(|typed| id.answers_to(typed))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AssistantChoice {
    One(AssistantId),
    /// Those that are detected.
    All,
}

impl std::str::FromStr for AssistantChoice {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        if word.trim() == "all" { Ok(Self::All) } else { word.trim().parse().map(Self::One) }
    }
}

pub struct Session<'a> {
    pub machine: Machine,
    pub options: Options,
    pub dialog: &'a dyn Dialog,
    /// The project around the working folder, whatever the scope.
    pub root: PathBuf,
    /// Where the command acts.
    pub site: Site,
    pub user_config: Config,
    /// The project's config over the user's.
    pub config: Config,
    pub sources: Sources,
    pub policies: Arc<Policies>,
    states: Memo<Option<Digest>, State>,
    /// What a sync reads in place of the files that git left conflicted.
    pub(super) resolutions: Mutex<Vec<ResolvedConflict>>,
    pub(super) manifests: Memo<(Site, [Option<Digest>; 2]), Arc<Manifest>>,
    warned: Memo<String, ()>,
}

impl<'a> Session<'a> {
    pub fn new(options: Options, dialog: &'a dyn Dialog) -> Result<Self> {
        let machine = Machine::detect(assistants::folder_variables())?;
        // A bad value is refused now, not halfway through a transaction.
        jobs::call_timeout()?;
        let root = machine.project_root(options.project.as_deref())?;
        // The file that a killed run left half-written may be one of the configs read here.
        if !options.dry_run && rewrite::is_unfinished(&machine) {
            let lock = RunLock::acquire(&machine, None, |held| dialog.wait_for(held))?;
            rewrite::recover(&machine, &lock)?.inspect(|line| dialog.warn(line));
        }
        let user_config = Config::load(&machine, &Site::User)?;
        let config = Config::load(&machine, &Site::Project(root.clone()))?;
        let has_manifest = root.join(MANIFEST_FILE).exists() && !holds_users_files(&machine, &root);
        let projects_default = config.default_scope.or(has_manifest.then_some(Scope::Project));
        let config = config.over(&user_config);
        let scope = options
            .scope
            .or(options.project.as_ref().map(|_| Scope::Project))
            .or(variable("RIGGER_SCOPE")?)
            .or(projects_default)
            .or(config.default_scope);
        let site = Site::new(scope.unwrap_or(Scope::User), &root);
        let auth = variable("RIGGER_AUTH_METHOD")?.or(config.auth_method).unwrap_or_default();
        let mut policies = Policies::load(&machine, &root);
        options.policy.iter().try_for_each(|file| policies.add(&machine, file))?;
        let policies = Arc::new(policies);
        let sources = sources(&machine, &options, dialog, &policies).with_auth(auth);
        Ok(Self {
            machine,
            options,
            dialog,
            root,
            site,
            user_config,
            config,
            sources,
            policies,
            states: Memo::default(),
            manifests: Memo::default(),
            resolutions: Mutex::default(),
            warned: Memo::default(),
        })
    }

    /// Sources that do not remember what each remote answered.
    pub fn fresh_sources(&self) -> Sources {
        sources(&self.machine, &self.options, self.dialog, &self.policies)
    }

    /// A fresh view of the files.
    pub fn disk(&self) -> Disk<'_> {
        Disk::new(&self.machine).resolving(&locked(&self.resolutions))
    }

    pub fn project(&self) -> Site {
        Site::Project(self.root.clone())
    }

    pub fn local(&self) -> Site {
        Site::Local(self.root.clone())
    }

    pub fn scope_was_chosen(&self) -> bool {
        self.options.scope.is_some() || self.options.project.is_some()
    }

    /// Where a report looks: the chosen scope, else the user's and this project's.
    pub fn reported_sites(&self, state: &State) -> Vec<Site> {
        if self.scope_was_chosen() {
            return vec![self.site.clone()];
        }
        let is_in_use = |site: &Site| {
            state.at(site).next().is_some() || (site.team().is_some() && self.has_lock())
        };
        let here = [self.project(), self.local()].into_iter().filter(is_in_use);
        [Site::User].into_iter().chain(here).collect()
    }

    /// Whether the project has a manifest or a lock.
    pub fn has_lock(&self) -> bool {
        [MANIFEST_FILE, LOCK_FILE].iter().any(|file| self.root.join(file).exists())
            && !self.is_in_dotfiles()
    }

    pub fn is_in_dotfiles(&self) -> bool {
        holds_users_files(&self.machine, &self.root)
    }

    /// Whether a question may be put that has a default.
    pub fn may_ask(&self) -> bool {
        self.dialog.is_interactive() && !self.options.yes
    }

    /// The answer for `input`. It is asked for if it has no default, or `is_wanted` anyway. With
    /// `--yes`, only an essential entry's is. The inner error says that a required input has no answer.
    pub fn answer(
        &self,
        (site, id): (&Site, &QualifiedId),
        input: &Input,
        is_wanted: bool,
        is_essential: bool,
    ) -> Result<Result<Option<Binding>, Failure>> {
        let unattended = answers::unattended(input, &self.machine);
        let is_needed = unattended.is_err() && (is_essential || !self.options.yes);
        if (is_wanted && self.may_ask()) || (is_needed && self.dialog.is_interactive()) {
            return self.dialog.ask(&self.machine, site, id, input).map(Ok);
        }
        Ok(unattended)
    }

    /// The state as it is now. It is parsed again only if the file has changed.
    pub fn state(&self) -> Result<State> {
        let text = blob::read_text(&state::path(&self.machine))?;
        let parse = || {
            let mut state = migrate::parse(&self.machine, text.as_deref())?;
            state.enter(&self.machine, &self.root)?;
            personal::follow_move(&Disk::new(&self.machine), &mut state, &self.root).map(|()| state)
        };
        let mut state = self.states.try_get(text.as_ref().map(Digest::of), parse)?;
        let cached = Sources::new(self.machine.cache_dir(), true, false);
        migrate::verify(&self.machine, &cached, &mut state);
        self.warn_once(state.warnings());
        Ok(state)
    }

    /// The state for a command that uses the network anyway, so that a takeover can be verified.
    pub fn verified_state(&self) -> Result<State> {
        let mut state = self.state()?;
        migrate::verify(&self.machine, &self.sources, &mut state);
        Ok(state)
    }

    /// For warnings about a file that a command reads several times.
    pub fn warn_once(&self, warnings: Vec<String>) {
        for warning in warnings {
            self.warned.get(warning.clone(), || self.dialog.warn(&warning));
        }
    }

    /// The state for a report, once whatever an earlier run left unfinished is rolled back.
    pub fn settled_state(&self) -> Result<State> {
        if recovery::is_needed(&self.machine)
            && let Err(error) = self.lock_if_writing()
        {
            self.dialog.warn(&format!("{error:#}"));
        }
        self.state()
    }

    /// Takes the run lock, and recovers from a killed run.
    pub fn lock(&self) -> Result<RunLock> {
        self.lock_beside(None)
    }

    /// As `lock`, for a run that holds a project's lock already.
    pub(super) fn lock_beside(&self, project: Option<ProjectLock>) -> Result<RunLock> {
        migrate::lock::ensure_free(&self.machine)?;
        let on_wait = |held: &Path| self.dialog.wait_for(held);
        let mut lock = RunLock::acquire(&self.machine, project, on_wait)?;
        if let Some(site) = recovery::site(&self.machine) {
            lock.cover(&site, on_wait);
        }
        let recovered = recovery::recover(&self.machine, &lock)?;
        if let Some(command) = recovered.command {
            self.dialog.warn(&format!("rolled back an interrupted `{command}`"));
        }
        recovered.kept.iter().for_each(|line| self.dialog.warn(line));
        lock.cover(&self.site, on_wait);
        Ok(lock)
    }

    /// As `lock`, except in a dry run, which writes nothing at all.
    pub fn lock_if_writing(&self) -> Result<Option<RunLock>> {
        if !self.options.dry_run {
            return self.lock().map(Some);
        }
        if recovery::is_needed(&self.machine) {
            self.dialog.warn("another run is unfinished, so this may be out of date; the next real run settles it");
        }
        Ok(None)
    }

    /// Refuses, before any work, a command that would have to ask and cannot.
    pub fn ensure_confirmable(&self) -> Result<()> {
        if self.options.yes || self.options.dry_run || self.dialog.is_interactive() {
            return Ok(());
        }
        Err(Failure::request("non-interactive session: there is no terminal to confirm on")
            .hint("pass --yes to go ahead, or --dry-run to see the plan")
            .into())
    }

    /// What `--assistant` names, if it was given.
    pub fn flagged_assistants(&self) -> Result<Option<Vec<AssistantId>>> {
        let expand = |choice: &AssistantChoice| match choice {
            AssistantChoice::One(id) => vec![*id],
            AssistantChoice::All => assistants::detected(&self.machine),
        };
        let chosen: std::collections::BTreeSet<_> =
            self.options.assistants.iter().flat_map(expand).collect();
        if chosen.is_empty() && !self.options.assistants.is_empty() {
            return Err(Failure::request("--assistant all: no assistant was detected")
                .hint("name one, such as --assistant claude")
                .into());
        }
        Ok((!chosen.is_empty()).then(|| chosen.into_iter().collect()))
    }

    /// The flag, else the project's manifest, the config or the user's manifest. Else the only
    /// assistant that has a folder here, unless the user can be asked to choose among several.
    pub fn preset_assistants(&self) -> Result<Option<Vec<AssistantId>>> {
        if let Some(flagged) = self.flagged_assistants()? {
            return Ok(Some(flagged));
        }
        let mut configured = self.config.assistants.clone().unwrap_or_default();
        let declared = match &self.site {
            Site::User if configured.is_empty() => self.manifest(&self.site)?,
            Site::User => Arc::default(),
            Site::Project(_) | Site::Local(_) => self.manifest(&self.site)?,
        };
        if !declared.assistants.is_empty() {
            return Ok(Some(declared.assistants.iter().copied().collect()));
        }
        if configured.is_empty() {
            let has_choice = self.may_ask() && assistants::detected(&self.machine).len() > 1;
            let only = assistants::only_one_with_folder(&self.machine).filter(|_| !has_choice);
            return Ok(only.map(|id| vec![id]));
        }
        self.warn_once(AssistantId::passed_over("config.json", configured.iter().copied()));
        // If all are unknown, another assistant must not get the entries in their place.
        if configured.iter().any(|id| id.is_known()) {
            configured.retain(|id| id.is_known());
        }
        Ok(Some(configured))
    }

    /// Whether `--assistant` lets an installed record through. `all` means every record here, since
    /// an assistant may be gone while its files are not.
    pub fn is_flagged(&self, assistant: AssistantId) -> bool {
        let chosen = &self.options.assistants;
        let is_any = chosen.is_empty() || chosen.contains(&AssistantChoice::All);
        (is_any && assistant.is_known()) || chosen.contains(&AssistantChoice::One(assistant))
    }

    pub fn covers(&self, nature: Nature) -> bool {
        self.options.nature.is_none_or(|only| only == nature)
    }
}

fn sources(
    machine: &Machine,
    options: &Options,
    dialog: &dyn Dialog,
    policies: &Arc<Policies>,
) -> Sources {
    let policies = Arc::clone(policies);
    Sources::new(machine.cache_dir(), options.offline, dialog.is_interactive())
        .with_outline(crate::catalog::prefetch::declares_entries)
        .with_gate(move |address| policies.admit(address))
}

/// Whether the user's own manifest lies in `root`, which is then no project for having one.
fn holds_users_files(machine: &Machine, root: &Path) -> bool {
    real_path(&root.join(MANIFEST_FILE)) == real_path(&manifest::path(machine, &Site::User))
}

pub(super) fn variable<T: std::str::FromStr<Err: std::fmt::Display>>(
    name: &str,
) -> Result<Option<T>> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    Ok(value
        .map(|value| value.parse())
        .transpose()
        .map_err(|error| Failure::request(format!("{name}: {error}")))?)
}
