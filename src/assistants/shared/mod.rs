//! Files that several clients read.

pub mod instructions;
pub mod skills;
