//! Paths as files from other people write them: relative, with `/` or `\` between names.

/// What tools leave in a folder. It is large, tied to one machine, and made again on demand.
pub const LITTER: [&str; 5] = [".git", ".DS_Store", "__pycache__", "node_modules", ".venv"];

/// The names in `path`, without `.` and empty ones.
pub fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|name| !matches!(*name, "" | "."))
}

pub fn climbs(path: &str) -> bool {
    names(path).any(|name| name == "..")
}

/// `.dxt` is the former ending. Claude Code takes both in small letters only.
pub fn has_bundle_ending(name: &str) -> bool {
    name.ends_with(".mcpb") || name.ends_with(".dxt")
}

/// [`has_bundle_ending`] in any letter case.
pub fn is_bundle(path: impl AsRef<std::path::Path>) -> bool {
    has_bundle_ending(&path.as_ref().to_string_lossy().to_ascii_lowercase())
}

/// Only where `folder` is a whole path or the start of one: `/home/ann` is not in `/home/anna`.
pub fn replace_folder(text: &str, folder: &str, name: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let (mut replaced, mut at) = (String::new(), 0);
    for (start, _) in text.match_indices(folder) {
        let end = start + folder.len();
        let is_url = name == "." && text[..start].ends_with("//");
        if !text[..start].ends_with(is_in_name) && !text[end..].starts_with(is_in_name) && !is_url {
            replaced.extend([&text[at..start], name]);
            at = end;
        }
    }
    replaced + &text[at..]
}
