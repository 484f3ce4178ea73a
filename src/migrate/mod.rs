//! All that rigger knows of agent-rigger and of its own earlier formats. A command calls [`load`]
//! for the state, [`verify`] to check what was taken over, and [`review`] for a plan's cautions.

mod claims;
mod contexts;
mod file;
pub mod installers;
pub mod layout;
pub mod lock;
mod plugins;
pub mod review;
mod verify;
mod version1;
mod version2;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::verify::verify;
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::store::config::Config;
use crate::store::relocation::Move;
use crate::store::state::{self, State};
use crate::store::version_of;
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;
use crate::sys::{blob, platform};

/// The state in today's form and for this home, whatever wrote it and where.
pub fn load(machine: &Machine) -> Result<State> {
    parse(machine, blob::read_text(&state::path(machine))?.as_deref())
}

/// As [`load`], given the text of `state.json`.
pub fn parse(machine: &Machine, text: Option<&str>) -> Result<State> {
    let Some(text) = text.map(text::without_bom) else { return Ok(State::default()) };
    let mut state = match State::decode(&state::path(machine), text) {
        Err(_) if version_of(text) == Some(version1::VERSION) => version1::read(machine, text)?,
        outcome => outcome?,
    };
    if state.version == version2::VERSION {
        version2::upgrade(machine, &mut state);
    }
    if let Some(moved) = state.home.as_deref().and_then(|home| Move::since(machine, home)) {
        state.open_if(machine, |_| true)?;
        moved.state(&mut state);
    }
    version1::refresh(machine, &mut state)?;
    Ok(state)
}

/// Keeps agent-rigger's file, where only this user can read it, before `state` takes its place.
pub fn back_up(machine: &Machine, state: &State) -> Result<()> {
    if state.version != version1::VERSION {
        return Ok(());
    }
    let (folder, text) = (backup_dir(machine), fs_err::read(state::path(machine))?);
    let path = folder.join(format!("state-{}.json", Digest::of(&text).short()));
    let write = || {
        platform::create_private_dir(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&text)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        platform::sync_dir(&folder)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn backup_dir(machine: &Machine) -> PathBuf {
    machine.own_dir().join("takeover")
}

/// Version 1 names no source, so it is that of the registered catalog.
fn location_in(config: &Config, machine: &Machine, id: &QualifiedId) -> Option<String> {
    Some(config.catalog(&id.catalog)?.locator(machine).ok()?.location())
}
