//! Reading and splicing the files that assistants and people edit.

pub mod blocks;
pub mod document;
pub mod frontmatter;
pub mod json;
pub mod line_diff;
mod lines;
pub mod merge;
pub mod patch;
pub mod paths;
pub mod range;
pub mod repeats;
mod scaffold;
mod sequence;
pub mod shape;
#[cfg(test)]
mod tests;
pub mod variables;
pub mod whole_file_text;
