//! The first release's `state.json`. It holds every project's records, and names no home.

use std::path::{Path, PathBuf};

use crate::model::names::Site;
use crate::store::history;
use crate::store::state::{self, State};
use crate::sys::machine::{LOCK_FILE, Machine};

pub const VERSION: u32 = 2;

/// What assistants and rigger keep directly in a home.
const IN_A_HOME: &str =
    ".claude .claude.json .config .codex .gemini .copilot .cursor .agents Library AppData";

pub fn upgrade(machine: &Machine, state: &mut State) {
    // A copy of what the records say, for the launcher.
    state.unknown.0.remove("grants");
    if state.home.is_none() {
        state.home = former_home(machine, state);
    }
}

/// The home that the state was copied or moved from, if its paths show one.
fn former_home(machine: &Machine, state: &State) -> Option<PathBuf> {
    // Where everything was removed, only the history still has paths, which `undo` would write to.
    let last = history::list(machine, state).ok()?.into_iter().flatten().next();
    let steps = last.as_ref().filter(|_| state.records.is_empty()).and_then(|it| it.steps().ok());
    let records = state.records.values().chain(steps.iter().flat_map(|steps| &steps.former));
    let (user, projects): (Vec<_>, Vec<_>) = records.partition(|record| record.site == Site::User);
    let files = user.iter().flat_map(|record| &record.claims).map(|claim| claim.address.file());
    let roots = projects.iter().filter_map(|record| record.site.project());

    let chosen = machine.folder_variables.iter().filter_map(|variable| machine.folder(variable));
    let here: Vec<_> = chosen.chain([machine.home.as_path()]).collect();
    let is_here = |path: &Path| here.iter().any(|folder| path.starts_with(folder));
    if files.clone().any(is_here) || (user.is_empty() && roots.clone().any(is_here)) {
        return None;
    }
    let other = |home: &Path| Machine::bare(home.into(), home.into());
    let has_state = |home: &Path| state::path(&other(home)).exists();
    let is_in_a_home = |path: &&Path| IN_A_HOME.split(' ').any(|name| path.ends_with(name));
    let mut homes = files.filter_map(|file| file.ancestors().filter(is_in_a_home).last()?.parent());

    // A sandbox has its projects in another home too, so a project needs a sign of the copy.
    let shares_history = |home: &Path| {
        let Some(last) = &last else { return false };
        let theirs = history::finished_dir(&other(home), last.summary.serial);
        let log = |dir: &Path| std::fs::read(history::log_path(dir)).ok();
        log(&theirs).is_some_and(|theirs| Some(theirs) == log(&last.dir))
    };
    let came_along = |root: &Path, home: &Path| {
        root.strip_prefix(home).is_ok_and(|path| machine.home.join(path).join(LOCK_FILE).exists())
    };
    let mut roots = Vec::from_iter(roots);
    roots.dedup();
    let around = |root| {
        Path::ancestors(root)
            .find(|home| shares_history(home) || (has_state(home) && came_along(root, home)))
    };
    let of_user = homes.find(|home| !home.exists() || has_state(home));
    of_user.or_else(|| roots.into_iter().find_map(around)).map(Path::to_owned)
}
