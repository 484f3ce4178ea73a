//! The parts of a manifest that describe the bundle: names, versions, images and tools.

use foldhash::HashSet;

use super::contents::BundleContents;
use crate::formats::range::VersionRange;
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;

const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

pub fn check(root: &NodeAt, contents: &dyn BundleContents, found: &mut Vec<Diagnostic>) {
    found.extend(root.string("name").and_then(|(at, text)| name(&at, text)));
    if let Some((at, version)) = root.string("version")
        && semver::Version::parse(version).is_err()
    {
        let message = "not a semantic version, so hosts cannot tell which bundle is newer";
        found.push(at.warning("bundle-version", message).fix("write three numbers, such as 1.0.0"));
    }
    let ranges = root.find(&["compatibility", "runtimes"]).into_iter().flat_map(|all| all.fields());
    let ranges = ranges.chain(root.find(&["compatibility", "claude_desktop"]));
    for (at, range) in ranges.filter_map(NodeAt::with_text) {
        if VersionRange::parse(range).is_none() {
            let warning = at.warning("bundle-version", "not a version range");
            found.push(warning.fix("write one such as >=18 or >=3.10,<4"));
        }
    }
    found.extend(root.string("icon").and_then(|(at, path)| icon(&at, path, contents)));
    let icons = root.items_of("icons").into_iter().filter_map(|icon| icon.get("src"));
    for (at, path) in icons.chain(root.items_of("screenshots")).filter_map(NodeAt::with_text) {
        found.extend(absent_image(&at, path, contents));
    }
    for list in ["tools", "prompts"] {
        let mut seen = HashSet::default();
        for (at, name) in root.items_of(list).iter().filter_map(|item| item.string("name")) {
            if !seen.insert(name) {
                found.push(at.warning("bundle-duplicate", format!("`{name}` is listed twice")));
            }
        }
    }
}

fn name(at: &NodeAt, name: &str) -> Option<Diagnostic> {
    // Published bundles often carry their npm name, scope and all.
    let name = if name.starts_with('@') { &name.replacen('/', "-", 1) } else { name };
    let is_unsafe = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    (name.trim().is_empty() || name.starts_with('.') || name.contains(is_unsafe)).then(|| {
        at.warning("bundle-name", "this cannot be a file name, and hosts may use it as one")
            .fix("use letters, digits and hyphens; `display_name` takes any text")
    })
}

fn is_remote(path: &str) -> bool {
    path.starts_with("https://") || path.starts_with("http://")
}

fn icon(at: &NodeAt, path: &str, contents: &dyn BundleContents) -> Option<Diagnostic> {
    if path.is_empty() {
        return None;
    }
    let problem = if path.starts_with('/') || path.contains("${__dirname}") {
        "the icon must be a plain path from the manifest's folder"
    } else if is_remote(path) {
        let warning = at.warning("bundle-icon", "Claude Desktop does not load an icon from a URL");
        return Some(warning.fix("put a PNG file in the bundle"));
    } else {
        match contents.head(path, PNG_SIGNATURE.len() as u64) {
            Some(head) if head == PNG_SIGNATURE => return absent_image(at, path, contents),
            Some(_) => "the icon is not a PNG file",
            None => "the icon does not exist",
        }
    };
    Some(at.error("bundle-icon", problem).fix("name a PNG file in the bundle, such as icon.png"))
}

fn absent_image(at: &NodeAt, path: &str, contents: &dyn BundleContents) -> Option<Diagnostic> {
    let complaint = contents.presence(path).complaint().filter(|_| !is_remote(path))?;
    Some(at.warning("bundle-missing-file", format!("`{path}` {complaint}")))
}
