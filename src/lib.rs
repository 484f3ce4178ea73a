//! A package installer for AI coding assistants. `docs/architecture.md` is the map.

// Groundwork that every stage may use.
pub mod blob;
pub mod credentials;
pub mod diagnostic;
pub mod error;
pub mod formats;
pub mod http;
pub mod limits;
pub mod platform;
pub mod probe;
pub mod progress;
pub mod scan;
pub mod text;

// The pipeline, in order: a module imports only what stands above it.
pub mod bundle;
pub mod source;

pub mod mcp;
pub mod validate;

pub mod cli;
