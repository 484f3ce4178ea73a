//! From what the user named to what must be installed, with its inputs bound. It never prompts.

pub mod answers;
pub mod bind;
pub mod literals;
pub mod select;
