//! Reading and splicing the files that assistants and people edit.

pub mod json;
pub mod shape;
