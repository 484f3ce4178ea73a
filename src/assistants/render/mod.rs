//! Writes each nature in the forms that clients take.

pub mod adapter;
pub mod contexts;
mod effects;
pub mod entry;
pub mod guardrails;
pub mod hooks;
pub mod keys;
pub mod markdown;
pub mod name_conflict;
pub mod naming;
pub mod own_paths;
pub mod permissions;
pub mod placeholders;
pub mod rules;
pub mod scripts;
pub mod servers;
pub mod shell_lines;
pub mod shells;
pub mod skill_body;
pub mod skill_header;
pub mod subagent;
pub mod tool_filter;
pub mod tools;
pub mod variables;
