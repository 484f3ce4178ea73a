//! What the end-to-end tests use of the library. It is no public interface.

pub mod fuzz;

pub use crate::bundle::signature::Authorities;
pub use crate::bundle::{Archive, Existing};
pub use crate::cli::whole_tree;
pub use crate::formats::{document, frontmatter, json};
pub use crate::mcp::probe::{Endpoint, Healthy, ProbeTarget, Unhealthy, probe_all};
pub use crate::migrate::load as load_state;
pub use crate::model::error::{Failure, FailureKind};
pub use crate::model::limits;
pub use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
pub use crate::resource::Address;
pub use crate::source::{
    AuthMethod, EntryKind, Locator, Revision, Snapshot, SourceContent, Sources, Tree, Want,
};
pub use crate::store::config::Config;
pub use crate::store::consent::Consent;
pub use crate::store::lockfile::Lock;
pub use crate::store::record::Record;
pub use crate::sys::atomic::remove;
pub use crate::sys::digest::{Digest, sha256};
pub use crate::sys::machine::{Machine, slashed};
pub use crate::sys::platform;
