//! The patterns of an `allow` list, and what they are compared with. Both sides are parsed first.

use std::path::Path;

use percent_encoding::percent_decode_str;
use url::Url;
use wildmatch::WildMatchPattern;

use crate::model::effect::Ecosystem;
use crate::sys::machine::{real_path, slashed};

/// Something that a list must allow. An address that could be read in two ways is `None`.
pub enum Need {
    Address(Option<WebAddress>),
    /// The source of the entry that has the server.
    Origin(Option<WebAddress>),
    /// An index that a launcher is told to use.
    Index(Option<WebAddress>),
    Package(Ecosystem, String),
    Command(Vec<String>),
    Variable(String),
}

/// `*` stands for any text in the names and words.
pub struct PolicyPattern(Need);

pub struct WebAddress {
    /// `file` for a path.
    scheme: String,
    host: String,
    /// Empty for the scheme's own.
    port: String,
    /// `None` where a variable decides it.
    path: Option<Vec<String>>,
}

const ANY: &str = "*";

impl Need {
    pub fn source(address: &str) -> Self {
        Self::Address(WebAddress::of_source(address))
    }

    pub fn origin(address: &str) -> Self {
        Self::Origin(WebAddress::of_source(address))
    }

    /// The name as its index knows it.
    pub fn package(ecosystem: Ecosystem, name: &str) -> Self {
        let name = match ecosystem {
            Ecosystem::Npm | Ecosystem::Go => name.to_owned(),
            Ecosystem::Nuget => name.to_lowercase(),
            Ecosystem::Pypi => {
                let name = name.split('[').next().unwrap_or(name).to_lowercase();
                Vec::from_iter(name.split(['-', '_', '.']).filter(|it| !it.is_empty())).join("-")
            }
            Ecosystem::Image if name == ANY => name.to_owned(),
            Ecosystem::Image => {
                let is_tag = |(_, tag): &(&str, &str)| !tag.contains('/');
                let name = name.rsplit_once(':').filter(is_tag).map_or(name, |(name, _)| name);
                let is_host = |it: &str| {
                    it.contains(|c: char| ".:".contains(c) || c.is_uppercase()) || it == "localhost"
                };
                let (host, path) =
                    name.split_once('/').filter(|it| is_host(it.0)).unwrap_or(("docker.io", name));
                let is_official = host == "docker.io" && !path.contains('/') && path != ANY;
                format!(
                    "{}/{}{path}",
                    host.to_lowercase(),
                    if is_official { "library/" } else { "" }
                )
            }
        };
        Self::Package(ecosystem, name)
    }
}

impl WebAddress {
    fn of_source(text: &str) -> Option<Self> {
        if Path::new(text).is_absolute() {
            return Some(Self::of_path(Path::new(text)));
        }
        let mut address = Self::of_url(&as_url(text)?)?;
        if address.scheme == "file" {
            return Some(Self::of_path(&Url::parse(text).ok()?.to_file_path().ok()?));
        }
        let last = address.path.as_mut()?.last_mut();
        last.into_iter().for_each(|name| *name = name.trim_end_matches(".git").to_owned());
        Some(address)
    }

    fn of_path(path: &Path) -> Self {
        let path = slashed(&real_path(path));
        let path = Some(path.split('/').filter(|it| !it.is_empty()).map(str::to_owned).collect());
        Self { scheme: "file".to_owned(), host: String::new(), port: String::new(), path }
    }

    /// `text` may hold references to variables.
    pub fn of_url(text: &str) -> Option<Self> {
        // URL parsers disagree on these.
        let fixed = text.split(['$', '{']).next()?;
        if fixed.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()) {
            return None;
        }
        let (_, below) = fixed.split_once("://")?;
        let is_open = fixed.len() < text.len() && !fixed.contains(['?', '#']);
        if is_open && !below.contains('/') {
            return None;
        }
        let url = Url::parse(fixed)
            .ok()
            .filter(|url| url.scheme() == "file" || !below.starts_with('/'))?;
        // As written, since a client or a server may resolve `..` in another way than `Url` does.
        let names = below.split(['?', '#']).next()?.split('/').skip(1).filter(|it| !it.is_empty());
        let name = |name| {
            let name = percent_decode_str(name).decode_utf8().ok()?;
            let is_odd = name.starts_with("..") || name.contains(['/', '\\', '%']);
            (!is_odd).then(|| name.into_owned())
        };
        let host = url.host_str().unwrap_or_default().to_lowercase();
        let port = url.port().filter(|port| (url.scheme(), *port) != ("ssh", 22));
        // In an ssh address, git decodes these before it looks for the host.
        let is_plain = url.scheme() != "ssh" || !below.split('/').next()?.contains(['%', '#', '?']);
        is_plain.then(|| Self {
            scheme: url.scheme().to_owned(),
            host,
            port: port.map(|port| port.to_string()).unwrap_or_default(),
            path: names.map(name).collect::<Option<_>>().filter(|_| !is_open),
        })
    }

    fn covers(&self, other: &Self) -> bool {
        let has_host = match self.host.strip_prefix(ANY) {
            Some(suffix) => other.host.ends_with(suffix),
            None => self.host == other.host,
        };
        let fit = |own: &[String], names: &[String]| own.iter().zip(names).all(|(a, b)| glob(a, b));
        let has_path = match (self.path.as_deref().unwrap_or_default(), &other.path) {
            ([only], _) if only == ANY => true,
            (_, None) => false,
            ([above @ .., last], Some(names)) if last == ANY => {
                names.len() >= above.len() && fit(above, names)
            }
            (own, Some(names)) => own.len() == names.len() && fit(own, names),
        };
        let has_port = self.port == ANY || self.port == other.port;
        self.scheme == other.scheme && has_host && has_port && has_path
    }

    fn pattern(text: &str, parse: fn(&str) -> Option<Self>) -> Result<Self, &'static str> {
        let has_any_port =
            text.contains("://") && text.split('/').nth(2).is_some_and(|it| it.ends_with(":*"));
        let text = if has_any_port { &text.replacen(":*", "", 1) } else { text };
        if text.contains(['?', '#']) || text.split("//").count() > 2 {
            return Err("has a query, a ref or a subfolder, which a pattern cannot have");
        }
        let address = parse(text).filter(|it| it.path.is_some());
        let address = address.ok_or("is not an address such as \"https://git.example.com/*\"")?;
        if address.host != ANY && address.host.trim_start_matches("*.").contains(ANY) {
            return Err("may have * only as the first name of its host, as in *.example.com");
        }
        Ok(if has_any_port { Self { port: ANY.to_owned(), ..address } } else { address })
    }

    fn source_pattern(text: &str, base: &Path, home: &Path) -> Result<Self, &'static str> {
        let path = Path::new(text);
        match path.strip_prefix("~") {
            Ok(below) => Ok(Self::of_path(&home.join(below))),
            _ if path.is_absolute() || path.starts_with(".") || path.starts_with("..") => {
                Ok(Self::of_path(&base.join(path)))
            }
            _ => Self::pattern(text, Self::of_source),
        }
    }
}

/// git's `[user@]host:path` as a URL.
fn as_url(text: &str) -> Option<String> {
    if text.contains("://") {
        return Some(text.to_owned());
    }
    let (host, path) = text.split_once(':').filter(|(host, _)| !host.contains(['/', '[']))?;
    (!path.contains(['?', '#'])).then(|| format!("ssh://{host}/{path}"))
}

fn glob(pattern: &str, text: &str) -> bool {
    WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}

impl PolicyPattern {
    /// A relative path starts at `base`.
    pub fn of_source(text: &str, base: &Path, home: &Path) -> Result<Self, &'static str> {
        if text.split_once(':').is_some_and(|(kind, _)| kind.parse::<Ecosystem>().is_ok()) {
            return Err("is a package, which belongs in servers.allow");
        }
        Ok(Self(Need::Address(Some(WebAddress::source_pattern(text, base, home)?))))
    }

    pub fn of_server(text: &str, base: &Path, home: &Path) -> Result<Self, &'static str> {
        const KINDS: &str = "must be a URL, or start with npm:, pypi:, oci:, nuget:, go:, index:, \
                             command:, env: or source:";
        let (kind, rest) =
            text.split_once(':').filter(|it| !it.1.trim().is_empty()).ok_or(KINDS)?;
        Ok(Self(match kind {
            _ if rest.starts_with("//") => {
                Need::Address(Some(WebAddress::pattern(text, WebAddress::of_url)?))
            }
            "source" => Need::Origin(Some(WebAddress::source_pattern(rest, base, home)?)),
            "index" => Need::Index(Some(WebAddress::pattern(rest, WebAddress::of_url)?)),
            "env" => Need::Variable(rest.to_uppercase()),
            "command" => {
                let words = shlex::split(&rest.replace('\\', "\\\\")).filter(|it| !it.is_empty());
                Need::Command(words.ok_or("is not a command line")?)
            }
            _ => {
                let ecosystem = kind.parse().map_err(|_| KINDS)?;
                let last = rest.rsplit('/').next().unwrap_or(rest);
                if last.contains(['@', ':', '=', ' ']) {
                    return Err("must be a whole name without a version, such as npm:@acme/*");
                }
                Need::package(ecosystem, rest)
            }
        }))
    }

    pub fn covers(&self, need: &Need) -> bool {
        // A wildcard must not reach out of its folder, or stand for what a variable decides.
        let fits = |own: &str, text: &str| {
            let is_plain = !text.contains("..") && !text.contains(['$', '{', '%']);
            own == text || own == ANY || (is_plain && glob(own, text))
        };
        match (&self.0, need) {
            (Need::Address(Some(own)), Need::Address(Some(other)))
            | (Need::Origin(Some(own)), Need::Origin(Some(other)))
            | (Need::Index(Some(own)), Need::Index(Some(other))) => own.covers(other),
            (Need::Package(Ecosystem::Image, own), Need::Package(Ecosystem::Image, name))
                if let (Some(own), Some(name)) = (own.split_once('/'), name.split_once('/')) =>
            {
                glob(own.0, name.0) && fits(own.1, name.1)
            }
            (Need::Package(kind, own), Need::Package(other, name)) => {
                kind == other && fits(own, name)
            }
            (Need::Command(own), Need::Command(words)) => {
                own.len() <= words.len() && own.iter().zip(words).all(|(own, word)| fits(own, word))
            }
            (Need::Variable(own), Need::Variable(name)) => glob(own, name),
            _ => false,
        }
    }

    /// Whether it allows some command line of `program`.
    pub fn may_start(&self, program: &str) -> bool {
        matches!(&self.0, Need::Command(words) if words.first().is_some_and(|it| glob(it, program)))
    }
}
