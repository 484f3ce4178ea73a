//! Where a marketplace entry gets its plugin.

use std::path::Path;

use super::components;
use crate::catalog::plugin::declared::{SourceKind, is_github_repo};
use crate::formats::paths;
use crate::formats::shape::Shape::{Filled, Matching, Object, OneOf, Text};
use crate::formats::shape::{KeyShape, NodeAt, optional, required};
use crate::model::diagnostic::Diagnostic;
use crate::model::text::is_hex;
use crate::security::credentials;
use crate::validate::document;

const OUTCOME: &str = "the plugin cannot be installed";

const KIND: &[KeyShape] = &[required("source", OneOf(SourceKind::WORDS))];
const REF: KeyShape = optional("ref", Text);
const SHA: KeyShape = optional(
    "sha",
    Matching(|sha| is_hex(sha, 40) && sha == sha.to_lowercase(), "40 lowercase hex digits"),
);
const GITHUB: &[KeyShape] = &[required("repo", Text), REF, SHA];
const GIT: &[KeyShape] = &[required("url", Text), REF, SHA];
const GIT_SUBDIR: &[KeyShape] = &[required("url", Text), required("path", Filled), REF, SHA];
const NPM: &[KeyShape] = &[
    required("package", Matching(|name| !name.contains(".."), "a package name")),
    optional("version", Text),
    optional("registry", Matching(|url| has_scheme(url, &["http", "https"]), "an http(s) URL")),
];
const ARCHIVE: &[KeyShape] = &[
    required("url", Matching(|url| has_scheme(url, &["https"]), "an https:// URL")),
    optional("sha256", Matching(|sum| is_hex(sum, 64), "64 hex digits")),
];
const COMMAND: &[KeyShape] = &[required("command", Filled)];

fn has_scheme(url: &str, schemes: &[&str]) -> bool {
    url::Url::parse(url).is_ok_and(|url| schemes.contains(&url.scheme()))
}

pub fn check_remote(source: &NodeAt, out: &mut Vec<Diagnostic>) {
    Object(KIND).check(source, OUTCOME, out);
    let Some(Ok(kind)) = source.string("source").map(|(_, kind)| kind.parse()) else { return };
    let keys = match kind {
        SourceKind::Github => GITHUB,
        SourceKind::Url => GIT,
        SourceKind::GitSubdir => GIT_SUBDIR,
        SourceKind::Npm => NPM,
        SourceKind::Archive => ARCHIVE,
        SourceKind::Command => COMMAND,
    };
    Object(keys).check(source, OUTCOME, out);
    for (place, value) in source.fields().into_iter().filter_map(NodeAt::with_text) {
        if place.key == "path" && paths::climbs(value) {
            out.push(components::climbing(&place));
        } else if credentials::holds_credential(place.key, value) {
            let message = "this source holds a credential, and every user gets it";
            let warning = place.warning("literal-credential", message);
            out.push(warning.fix("leave signing in to git or npm, and revoke the value"));
        } else if place.key == "repo" && !is_github_repo(value) {
            let warning = place.warning("invalid-source", format!("not `owner/name`; {OUTCOME}"));
            out.push(warning.fix("write `owner/name`, or use the `url` source"));
        }
    }
}

/// The folder, relative to `root`, that a path names, if it can be read.
pub fn local_folder(
    root: &Path,
    plugin_root: Option<&str>,
    source: &NodeAt,
    path: &str,
) -> Result<String, Diagnostic> {
    let is_bare = !path.is_empty() && !path.contains(['/', '\\', ':']);
    let is_inside = |base: &&str| !paths::climbs(base) && !base.starts_with(['/', '\\']);
    let folder = match plugin_root.filter(is_inside) {
        _ if paths::climbs(path) => return Err(components::climbing(source)),
        _ if path == "." || path.starts_with("./") => path.to_owned(),
        Some(base) if is_bare => format!("{base}/{path}"),
        _ => {
            let error = source.error("invalid-source", format!("not a path from `./`; {OUTCOME}"));
            let fix = "start with `./`; a bare name needs `metadata.pluginRoot`, a URL an object";
            return Err(error.fix(fix));
        }
    };
    match document::below(root, &folder).metadata() {
        _ if document::passes_link(root, &folder) => {
            Err(source.warning("skipped-file", "this plugin was not checked: it is behind a link"))
        }
        Ok(metadata) if metadata.is_dir() => Ok(folder),
        Ok(_) => Err(source.error("wrong-path-kind", format!("this is not a folder; {OUTCOME}"))),
        Err(_) => {
            Err(source.warning("missing-path", format!("there is no such folder; {OUTCOME}")))
        }
    }
}
