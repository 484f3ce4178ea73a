//! rigger's own files: configuration, state, consent, history and the project's lock.

pub mod config;
pub mod consent;
pub mod grants;
pub mod history;
pub mod lockfile;
pub mod record;
pub mod relocation;
pub mod state;
pub mod unknown;
