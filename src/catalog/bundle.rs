//! Reads an MCPB bundle into an ordinary server.

use anyhow::Result;

use super::Catalog;
use super::entry::Entry;
use super::package::Package;
use crate::error::skip;
use crate::source::Sources;

pub(super) fn package(
    _: &Catalog,
    _: &Entry,
    _location: &str,
    _sha256: Option<&str>,
    _: &Sources,
) -> Result<Package> {
    skip("this version cannot install bundles")
}
