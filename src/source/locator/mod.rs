//! Where a source is, as people type it: `<where>[//<subdir>][#<ref>]`.

mod page;
pub mod spelling;

use std::net::IpAddr;
use std::path::{Component, Path, PathBuf};

use url::Url;

use self::page::WebPage;
use super::RemoteAddress;
use crate::formats::paths;
use crate::model::error::Failure;

/// Hosts that may be typed without a scheme.
const FORGES: [&str; 6] =
    ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", page::AZURE, page::GITHUB_RAW];
/// Files that stand for the folder that they describe. The first that fits counts.
const MARKER_FILES: [&str; 15] = [
    "SKILL.md",
    "README.md",
    "catalog.json",
    "apm.yml",
    "gemini-extension.json",
    ".claude-plugin/plugin.json",
    ".claude-plugin/marketplace.json",
    ".codex-plugin/plugin.json",
    ".agents/plugins/marketplace.json",
    ".cursor-plugin/plugin.json",
    ".cursor-plugin/marketplace.json",
    ".github/plugin/plugin.json",
    ".github/plugin/marketplace.json",
    ".plugin/plugin.json",
    "plugin.json",
];
/// Where a site keeps its skills, the current place first.
pub const INDEX_FOLDERS: [&str; 2] = ["/.well-known/agent-skills/", "/.well-known/skills/"];
pub const INDEX_FILE: &str = "index.json";
const FORMS: &str = "a source is a path, owner/repo, user@host:path, \
                     or a URL starting with https://, http://, ssh:// or file://";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Locator {
    pub place: SourcePlace,
    /// A folder inside the place, with `/` between names.
    pub subdir: Option<String>,
    /// A tag, a branch, a commit or a semver range.
    pub pin: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SourcePlace {
    /// The absolute path of a folder or a single file.
    Path(PathBuf),
    Git(RemoteAddress),
    /// A bundle behind an http(s) URL.
    Download(RemoteAddress),
    /// A site's index of skills, or a single `SKILL.md`. The subfolder is a skill of the index.
    Skills(RemoteAddress),
}

impl Locator {
    /// Whether an argument names a source rather than an entry, judging by its text alone.
    pub fn is_source(argument: &str) -> bool {
        let text = argument.split('#').next().unwrap_or_default();
        if is_explicit_path(text) || is_url(text) || text.ends_with(".git") {
            return true;
        }
        match text.split_once(':') {
            // An id is `nature:name` or `catalog/nature:name`.
            Some((host, path)) => host.contains('@') || (!host.contains('/') && path.contains('/')),
            None => text.contains(['/', '\\']) || is_file_name(text) || text == "SKILL.md",
        }
    }

    /// Whether an argument can be nothing but a source.
    pub fn is_explicit(argument: &str) -> bool {
        let is_prefixed = argument.split_once('/').is_some_and(|(first, _)| first.contains(':'));
        is_explicit_path(argument) || is_prefixed
    }

    /// Relative paths start at `base`, and `~` is `home`.
    pub fn parse(text: &str, base: &Path, home: &Path) -> anyhow::Result<Self> {
        check_text(text)?;
        let exists = |text: &str| !is_url(text) && absolute(text, base, home).exists();
        let (rest, pin) = split_pin(text, exists);
        let pin = pin.filter(|pin| !(is_url(rest) && page::is_anchor(rest, pin)));
        let (place, subdir) = split_subdir(rest);
        let mut locator = if is_url(place) {
            from_url(place)?
        } else if !is_explicit_path(place)
            && !exists(place)
            && let Some(remote) = from_shorthand(place)
        {
            remote?
        } else {
            Self::at(SourcePlace::Path(absolute(place, base, home)))
        };
        if !matches!(locator.place, SourcePlace::Path(_)) && has_stray_password(text) {
            return Err(Failure::request("the address seems to hold a password with / or # in it")
                .hint("write it as https://user:password@host/…, with %2F for / and %23 for #")
                .into());
        }
        locator.subdir = clean_subdir(locator.subdir.as_deref().into_iter().chain(subdir))?;
        locator.leave_marker_file();
        locator.pin = pin.map(str::to_owned).or(locator.pin).filter(|pin| !pin.is_empty());
        if locator.is_file() && (locator.subdir.is_some() || locator.pin.is_some()) {
            let message = format!("{} is a file: it has no subfolders or refs", locator.place);
            return Err(Failure::request(message).hint("leave out what follows // or #").into());
        }
        if matches!(locator.place, SourcePlace::Skills(_)) && locator.pin.is_some() {
            let message = format!("{} is no repository: it has no refs", locator.place);
            return Err(Failure::request(message).hint("leave out what follows #").into());
        }
        Ok(locator)
    }

    /// The place and subfolder, with no pin and no credentials: what files store.
    pub fn location(&self) -> String {
        match &self.subdir {
            Some(subdir) => format!("{}//{subdir}", self.place),
            None => self.place.to_string(),
        }
    }

    /// What a policy judges: the place, with the subfolder only where that is one on this machine.
    pub fn address(&self) -> String {
        match (&self.place, &self.subdir) {
            (SourcePlace::Path(path), Some(subdir)) => path.join(subdir).display().to_string(),
            (place, _) => place.to_string(),
        }
    }

    /// The subfolder, or nothing for the top.
    pub(super) fn folder(&self) -> &str {
        self.subdir.as_deref().unwrap_or_default()
    }

    /// A warning about the credentials that it was typed with, which no file stores.
    pub fn unstored(&self) -> Option<String> {
        match &self.place {
            SourcePlace::Path(_) => None,
            SourcePlace::Git(address)
            | SourcePlace::Download(address)
            | SourcePlace::Skills(address) => address.unstored(),
        }
    }

    /// Its address, if only the server can tell whether that is a repository or a web site.
    pub(super) fn possible_site(&self) -> Option<&RemoteAddress> {
        let (SourcePlace::Git(address), None) = (&self.place, &self.pin) else { return None };
        let url = address.web_url()?;
        (!url.host_str().is_some_and(is_forge) && !url.path().ends_with(".git")).then_some(address)
    }

    /// The folder above its subfolder, and the subfolder's last name.
    pub fn split_last(&self) -> Option<(Self, String)> {
        let subdir = self.subdir.as_deref()?;
        let (above, name) = subdir.rsplit_once('/').map_or((None, subdir), |(a, b)| (Some(a), b));
        Some((Self { subdir: above.map(str::to_owned), ..self.clone() }, name.to_owned()))
    }

    /// With the subfolder's first name read as the end of the pin.
    pub(super) fn with_longer_pin(&self) -> Option<Self> {
        let subdir = self.subdir.as_deref()?;
        let (first, rest) = subdir.split_once('/').map_or((subdir, None), |(a, b)| (a, Some(b)));
        let pin = Some(format!("{}/{first}", self.pin.as_ref()?));
        Some(Self { place: self.place.clone(), subdir: rest.map(str::to_owned), pin })
    }

    /// The last name in its location: the subfolder's, the folder's or the repository's.
    pub fn name(&self) -> String {
        match (&self.subdir, &self.place) {
            (Some(dir), _) => dir.rsplit('/').next().unwrap_or_default().to_owned(),
            (_, SourcePlace::Path(path)) => path_name(path).trim_end_matches(".git").to_owned(),
            (_, SourcePlace::Git(address) | SourcePlace::Download(address)) => {
                address.host_and_name().1.trim_end_matches(".git").to_owned()
            }
            (_, SourcePlace::Skills(address)) => host_label(address),
        }
    }

    /// The catalog name of a source that is not registered, such as `gh-tools`.
    pub fn prefix(&self) -> String {
        let (origin, name) = match &self.place {
            SourcePlace::Path(path) => ("local".to_owned(), path_name(path)),
            SourcePlace::Git(address) | SourcePlace::Download(address) => {
                (host_label(address), address.host_and_name().1)
            }
            SourcePlace::Skills(address) => (host_label(address), site_name(address)),
        };
        let name = match name.rsplit_once('.') {
            Some((stem, extension)) if extension == "git" || self.is_file() => stem,
            _ => &name,
        };
        let folder = self.folder().rsplit('/').next().unwrap_or_default();
        let words = format!("{origin} {name} {folder}").to_ascii_lowercase();
        let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        Some(crate::model::text::join(words, "-"))
            .filter(|prefix| !prefix.is_empty())
            .unwrap_or_else(|| "git".to_owned())
    }

    /// The folder that `path` stands for, if it is a file that makes a folder a source.
    pub fn described_folder(path: &Path) -> Option<&Path> {
        let marker = MARKER_FILES.into_iter().find(|marker| path.ends_with(marker))?;
        path.ancestors().nth(marker.split('/').count())
    }

    fn leave_marker_file(&mut self) {
        match (&self.subdir, &mut self.place) {
            (Some(subdir), _) if let Some(folder) = Self::described_folder(Path::new(subdir)) => {
                self.subdir = folder.to_str().filter(|it| !it.is_empty()).map(str::to_owned);
            }
            (None, SourcePlace::Path(path)) if path.is_file() => {
                *path = Self::described_folder(path).unwrap_or(path).to_owned();
            }
            _ => {}
        }
    }

    fn at(place: SourcePlace) -> Self {
        Self { place, subdir: None, pin: None }
    }

    fn is_file(&self) -> bool {
        match &self.place {
            SourcePlace::Path(path) => is_file_name(&path.to_string_lossy()) && !path.is_dir(),
            SourcePlace::Git(_) | SourcePlace::Skills(_) => false,
            SourcePlace::Download(_) => true,
        }
    }
}

impl std::fmt::Display for SourcePlace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Git(address) | Self::Download(address) | Self::Skills(address) => address.fmt(f),
        }
    }
}

/// None of these messages repeats the text: it may hold a password.
fn check_text(text: &str) -> Result<(), Failure> {
    let is_transport = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "+-.".contains(c));
    let problem = if text.is_empty() || text.starts_with('#') {
        "a source cannot be empty".to_owned()
    } else if text.starts_with('-') {
        "a source cannot start with \"-\"".to_owned()
    } else if text.contains(char::is_control) {
        "a source cannot hold control characters".to_owned()
    } else if let Some((name, _)) = text.split_once("::").filter(|(name, _)| is_transport(name)) {
        format!("the git transport \"{name}::\" is not supported")
    } else {
        return Ok(());
    };
    Err(Failure::request(problem).hint(FORMS))
}

/// A `/` or `#` cuts `user:password@host/` short, and the password would be shown as a path or ref.
fn has_stray_password(text: &str) -> bool {
    let text = text.split_once("://").map_or(text, |(_, rest)| rest);
    let (authority, rest) = text.split_once(['/', '#']).unwrap_or_default();
    let is_host = |text: &str| {
        let domain = text.split_once('/').and_then(|(host, _)| host.rsplit_once('.'));
        domain.is_some_and(|(_, top)| top.starts_with(char::is_alphabetic))
    };
    authority.contains(':') && !authority.contains('@') && rest.split('@').skip(1).any(is_host)
}

/// A `#` that is part of an existing path starts no pin.
fn split_pin(text: &str, exists: impl Fn(&str) -> bool) -> (&str, Option<&str>) {
    let Some((first, pin)) = text.split_once('#') else { return (text, None) };
    // The subfolder may be in git only, as in a bare repository.
    let is_path = |text: &str| match split_subdir(text) {
        (place, Some(subdir)) if !subdir.contains('#') => exists(place),
        _ => exists(text),
    };
    match text.rsplit_once('#') {
        _ if is_path(text) => (text, None),
        Some((path, pin)) if is_path(path) => (path, Some(pin)),
        _ => (first, Some(pin)),
    }
}

fn split_subdir(text: &str) -> (&str, Option<&str>) {
    // The slashes after a scheme, and those that start a network path, separate nothing.
    let start = text.find("://").filter(|_| is_url(text)).map_or(0, |scheme| scheme + "://".len());
    let start = text.len() - text[start..].trim_start_matches('/').len();
    let end = text.find('?').filter(|_| is_url(text)).unwrap_or(text.len());
    match text.get(start..end).and_then(|path| path.find("//")) {
        Some(at) => (&text[..start + at], Some(&text[start + at + "//".len()..])),
        None => (text, None),
    }
}

fn clean_subdir<'a>(parts: impl Iterator<Item = &'a str>) -> Result<Option<String>, Failure> {
    let names = Vec::from_iter(parts.flat_map(paths::names));
    if names.contains(&"..") {
        return Err(Failure::request("a subfolder cannot hold \"..\"")
            .hint("name it from the top of the source, as in <source>//plugins/review"));
    }
    Ok((!names.is_empty()).then(|| names.join("/")))
}

fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '\\']))
}

fn is_explicit_path(text: &str) -> bool {
    let first = text.split(['/', '\\']).next().unwrap_or_default();
    let is_drive = matches!(first.as_bytes(), [letter, b':'] if letter.is_ascii_alphabetic());
    !text.is_empty() && (matches!(first, "" | "." | ".." | "~") || is_drive)
}

fn is_file_name(name: &str) -> bool {
    paths::is_bundle(name) || name.to_ascii_lowercase().ends_with(".json")
}

fn absolute(text: &str, base: &Path, home: &Path) -> PathBuf {
    let path = Path::new(text);
    let path = path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest));
    let mut clean = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir {
            clean.push(component);
            continue;
        }
        // The parent of a link is the parent of its target.
        if clean.is_symlink() {
            clean = dunce::canonicalize(&clean).unwrap_or(clean);
        }
        clean.pop();
    }
    clean
}

/// A remote that is named without a scheme.
fn from_shorthand(text: &str) -> Option<Result<Locator, Failure>> {
    if text.split_once('/').is_some_and(|(host, _)| is_forge(host)) {
        return Some(from_url(&format!("https://{text}")));
    }
    if text.split_once(':').is_some_and(|(host, _)| !host.contains('/')) {
        let address = RemoteAddress::from_scp(text.trim_end_matches('/'));
        return Some(address.map(|address| Locator::at(SourcePlace::Git(address))));
    }
    let (owner, repository) = text.trim_end_matches('/').split_once('/')?;
    let is_owner = owner.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if paths::climbs(repository) {
        return None;
    }
    (is_owner && !is_file_name(text)).then(|| from_url(&format!("https://github.com/{text}")))
}

fn from_url(text: &str) -> Result<Locator, Failure> {
    let refuse = |problem: String| Failure::request(problem).hint(FORMS);
    let is_git = text.starts_with("git+");
    let mut url = Url::parse(text.trim_start_matches("git+")).map_err(|error| {
        Failure::request(format!("the source is not a valid URL: {error}"))
            .hint("percent-encode any / # ? or @ in a password; in ssh:// a colon starts a port")
    })?;
    url.set_fragment(None);
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    match url.scheme() {
        "http" | "https" if paths::is_bundle(url.path()) => {
            page::make_raw(&mut url);
            return Ok(Locator::at(SourcePlace::Download(RemoteAddress::from_url(url))));
        }
        "http" | "https" if !is_git && let Some(site) = from_site(&url) => return Ok(site),
        "file" if is_file_name(url.path()) => {
            let path = url.to_file_path().map_err(|()| refuse("the file is not local".into()))?;
            return Ok(Locator::at(SourcePlace::Path(path.components().collect())));
        }
        "http" | "https" | "ssh" | "file" => {}
        other => return Err(refuse(format!("\"{other}://\" addresses are not supported"))),
    }
    if url.scheme() == "ssh" && url.username().starts_with('-')
        || url.host_str().is_some_and(|host| host.starts_with('-'))
    {
        return Err(refuse("a host cannot start with \"-\"".into()));
    }
    let WebPage { reference, path: folder } = WebPage::take_from(&mut url)?;
    if url.path().len() < 2 && url.host().is_none()
        || url.scheme() != "ssh" && paths::is_bundle(url.path())
        || folder.contains(['#', '?'])
    {
        return Err(refuse("the URL names no repository or folder that can be read".into()));
    }
    let place = SourcePlace::Git(RemoteAddress::from_url(url));
    Ok(Locator { place, subdir: Some(folder), pin: Some(reference) })
}

fn is_forge(host: &str) -> bool {
    FORGES.contains(&host.trim_start_matches("www."))
}

/// An address in the folder of a site's index, or of a `SKILL.md` that is in no repository.
fn from_site(url: &Url) -> Option<Locator> {
    let has_ref = WebPage::take_from(&mut url.clone()).is_ok_and(|page| !page.reference.is_empty());
    if has_ref || url.host_str().is_some_and(is_forge) {
        return None;
    }
    let (mut url, path) = (url.clone(), format!("{}/", url.path()));
    let end = INDEX_FOLDERS.iter().find_map(|folder| Some(path.find(folder)? + folder.len()));
    let inner = match end.map(|end| path.split_at(end)) {
        Some((folder, inner)) => {
            url.set_path(&format!("{folder}{INDEX_FILE}"));
            Some(inner.trim_end_matches('/')).filter(|inner| *inner != INDEX_FILE)
        }
        None if path.to_ascii_lowercase().ends_with("/skill.md/") => None,
        None => return None,
    };
    let place = SourcePlace::Skills(RemoteAddress::from_url(url));
    Some(Locator { place, subdir: inner.map(str::to_owned), pin: None })
}

/// The last folder before the index or the file, which tells the sites of one host apart.
fn site_name(address: &RemoteAddress) -> String {
    let path = address.url().map(|url| url.path().to_owned()).unwrap_or_default();
    let folders = path.rsplit_once('/').unwrap_or_default().0.split('/');
    folders.take_while(|name| *name != ".well-known").last().unwrap_or_default().to_owned()
}

/// `.mcp.json` and `.git` say nothing, so their folder names them.
fn path_name(path: &Path) -> String {
    let mut names = path.iter().rev().map(|name| name.to_string_lossy());
    match names.next() {
        Some(name) if name == ".mcp.json" => format!("{}.json", names.next().unwrap_or_default()),
        Some(name) if name == ".git" => names.next().unwrap_or_default().into_owned(),
        name => name.unwrap_or_default().into_owned(),
    }
}

fn host_label(address: &RemoteAddress) -> String {
    let Some(host) = address.host_and_name().0 else { return "local".to_owned() };
    match host.to_ascii_lowercase().trim_start_matches("www.") {
        "github.com" => "gh".to_owned(),
        "gitlab.com" => "glab".to_owned(),
        address if address.parse::<IpAddr>().is_ok() => address.to_owned(),
        name => name.rsplit('.').nth(1).unwrap_or(name).to_owned(),
    }
}

#[cfg(test)]
mod tests;
