//! The one model of an MCP server, and the one set of rules about it.

pub mod bridge;
pub mod dialect;
pub mod input;
pub mod packages;
pub mod probe;
pub mod rules;
pub mod server;
pub mod shell;
pub mod template;
pub mod tools;
