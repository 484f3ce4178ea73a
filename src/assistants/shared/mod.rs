//! Files that several clients read.

pub mod instructions;
pub mod mcp_json;
pub mod skills;
