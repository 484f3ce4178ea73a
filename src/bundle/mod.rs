//! MCPB bundles: a zip that holds an MCP server and its `manifest.json`.

mod archive;
pub mod check;
pub mod dependency;
mod entry;
mod exclusions;
mod extract;
mod files;
pub mod init;
pub mod manifest;
pub mod pack;
pub mod signature;
mod unpack;
pub mod variables;

pub use archive::Archive;
pub use entry::normal_name;
pub use files::below;
pub use manifest::BundleManifest;
pub use unpack::Existing;

pub const MANIFEST_FILE: &str = "manifest.json";
