//! Writes each nature in the forms that clients take.

pub mod dollars;
pub mod hooks;
pub mod markdown;
pub mod name_conflict;
pub mod rule_files;
pub mod scripts;
pub mod servers;
pub mod skill_header;
pub mod subagent;
