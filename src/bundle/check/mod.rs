//! The strict check of a manifest. What `mcpb validate` rejects is an error; what it accepts though
//! it is wrong is a warning.

mod contents;
mod launch;
mod metadata;
mod options;
mod schema;
#[cfg(test)]
mod tests;

pub use contents::{BundleContents, BundleFolder};
pub use options::check_default;
pub(super) use schema::{is_email, is_url};

use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// Everything that is wrong with the manifest `source` of a bundle that holds `contents`.
pub fn manifest(source: &str, contents: &dyn BundleContents) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let bom = source.len() - text::without_bom(source).len();
    if bom > 0 {
        let message = "the file starts with a byte order mark, which hosts cannot parse";
        let error = Diagnostic::error("bundle-syntax", "", 0..bom, message);
        found.push(error.fix("save it as UTF-8 without a BOM"));
    }
    match json::parse(source, JsonDialect::Strict) {
        Ok(Some(root)) => {
            let root = NodeAt::new(&root, "");
            schema::check(&root, &mut found);
            metadata::check(&root, contents, &mut found);
            launch::check(&root, contents, &mut found);
            options::check(&root, &mut found);
        }
        Ok(None) => found.push(Diagnostic::error("bundle-syntax", "", 0..0, "the file is empty")),
        Err(error) => {
            let message = format!("not valid JSON: {}", error.message);
            found.push(Diagnostic::error("bundle-syntax", "", error.offset..error.offset, message));
        }
    }
    found.sort_by_key(|diagnostic| diagnostic.span.start);
    found
}

/// Whether a warning means that the server cannot start.
pub fn stops_the_server(diagnostic: &Diagnostic) -> bool {
    ["bundle-no-command", "bundle-no-program", "bundle-undeclared-option"]
        .contains(&diagnostic.code)
}

/// Whether `source` is meant as a bundle's manifest, since web apps and browser extensions use the
/// same file name.
pub fn is_bundle_manifest(source: &str) -> bool {
    let Ok(Some(root)) = json::parse(source, JsonDialect::Jsonc) else {
        let marks = ["\"dxt_version\"", "\"mcp_config\"", "\"entry_point\""];
        return marks.iter().any(|mark| source.contains(mark));
    };
    let in_server = |key| root.get("server").is_some_and(|server| server.get(key).is_some());
    let version = root.get("manifest_version").and_then(|version| version.as_str());
    in_server("mcp_config")
        || in_server("entry_point")
        || root.get("dxt_version").is_some()
        || version.is_some_and(|version| version.starts_with("0."))
}
