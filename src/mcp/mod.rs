//! MCP servers.

pub mod rules;
