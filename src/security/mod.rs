//! What a credential or hidden text looks like, and how a credential is masked.

pub mod credentials;
pub mod scan;
