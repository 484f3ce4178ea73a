//! A package installer for AI coding assistants. `docs/architecture.md` is the map.

// Groundwork that every stage may use.
pub mod atomic;
pub mod blob;
pub mod credentials;
pub mod diagnostic;
pub mod digest;
pub mod disk;
pub mod error;
pub mod formats;
pub mod http;
pub mod keys;
pub mod limits;
pub mod machine;
pub mod memo;
pub mod names;
pub mod parallel;
pub mod platform;
pub mod probe;
pub mod progress;
pub mod resource;
pub mod scan;
pub mod text;

// The pipeline, in order: a module imports only what stands above it.
pub mod source;

pub mod bundle;

pub mod mcp;

pub mod catalog;

pub mod resolve;

pub mod assistants;

pub mod store;

pub mod plan;

pub mod apply;

pub mod validate;

pub mod ops;

pub mod cli;
