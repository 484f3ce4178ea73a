//! What other installers' command lines write for a source. Stored locations never use these.

use super::is_url;

const HOST_PREFIXES: [(&str, &str); 5] = [
    ("github:", "github.com"),
    ("gh:", "github.com"),
    ("gitlab:", "gitlab.com"),
    ("bitbucket:", "bitbucket.org"),
    ("codeberg:", "codeberg.org"),
];

/// `text` in rigger's own form. It must not be the path of something that exists.
pub fn expand(text: &str) -> String {
    // pip's subfolder, and npm's range.
    let text = text.replacen("#subdirectory=", "//", 1).replacen("#semver:", "#", 1);
    let prefixed = HOST_PREFIXES.iter().find_map(|(prefix, host)| {
        let path = text.strip_prefix(prefix).filter(|path| !path.starts_with('/'))?;
        Some(format!("https://{host}/{path}"))
    });
    // With fewer names it is more likely a misspelt folder.
    let is_hosted = match text.split('/').collect::<Vec<_>>()[..] {
        [host, owner, _, ..] => !owner.is_empty() && is_domain(host),
        _ => false,
    };
    match prefixed {
        Some(url) => url,
        None if is_hosted => format!("https://{text}"),
        None => text,
    }
}

fn is_domain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    name.split('.').all(is_label)
        && name.rsplit_once('.').is_some_and(|(_, top)| top.chars().all(char::is_alphabetic))
}

/// `owner/repo@name`, without the name and the name. A `//` or `#` after it stays with the source.
pub fn split_suffix(text: &str) -> Option<(String, &str)> {
    let host = if is_url(text) { text.find("://")? + "://".len() } else { 0 };
    let separators: &[char] = if host == 0 { &['/', ':'] } else { &['/'] };
    let path = host + text[host..].find(separators)?;
    let (before, after) = text.split_at(path + text[path..].rfind('@')?);
    let end = after.find("//").or_else(|| after.find('#')).unwrap_or(after.len());
    let suffix = &after[1..end];
    // A folder may be called `@scope`.
    (!suffix.is_empty() && !before.ends_with('/'))
        .then(|| ([before, &after[end..]].concat(), suffix))
}
