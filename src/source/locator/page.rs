//! The address of a forge's web page or raw file, such as `/owner/repo/tree/main/skills`.

use url::Url;

use crate::model::error::Failure;
use crate::model::text;
use crate::source::address::decode;

/// Query parameters that choose how a page looks or a file is sent, or say where a link was found.
const COSMETIC: &str = "tab ref_type plain _a anchor display files referrer raw inline download \
                        line lineEnd lineStartColumn lineEndColumn lineStyle api-version $format \
                        resolveLfs versionDescriptor.versionType versionDescriptor.versionOptions";
/// Hosts on which a repository's path has two names, so that any others lie inside it.
const FLAT_FORGES: [&str; 3] = ["github.com", "bitbucket.org", "codeberg.org"];
pub const GITHUB_RAW: &str = "raw.githubusercontent.com";
pub const AZURE: &str = "dev.azure.com";

/// What the address says beyond the repository; empty for nothing.
/// A ref in the path is cut at its first slash.
pub struct WebPage {
    pub reference: String,
    /// Of a folder or a file.
    pub path: String,
}

impl WebPage {
    /// Leaves the repository's own address in `url`.
    pub fn take_from(url: &mut Url) -> Result<Self, Failure> {
        let path = url.path().to_owned();
        let mut names: Vec<_> = path.split('/').skip(1).collect();
        if url.host_str() == Some(GITHUB_RAW) && names.len() > 2 {
            names.insert(2, "blob");
            let _ = url.set_host(Some("github.com"));
        }
        let host = url.host_str().filter(|_| url.scheme().starts_with("http"));
        let (repository, reference, inner) = match host {
            Some(host) => split(host.trim_start_matches("www."), &names),
            None => (path.clone(), String::new(), String::new()),
        };
        let mut page = Self { reference: decode(&reference), path: decode(&inner) };
        for (name, value) in url.query_pairs() {
            page.read_parameter(&name, &value)?;
        }
        url.set_query(None);
        url.set_path(&repository);
        Ok(page)
    }

    fn read_parameter(&mut self, name: &str, value: &str) -> Result<(), Failure> {
        // Azure DevOps writes `a.b` as `a[b]` too.
        let name = &*name.replace('[', ".").replace(']', "");
        match (name, value.split_at_checked(2)) {
            _ if COSMETIC.split(' ').any(|it| it == name) || name.starts_with("utm_") => {}
            ("path", _) if self.path.is_empty() => self.path = value.to_owned(),
            // Azure DevOps: a branch, a tag or a commit.
            ("version", Some(("GB" | "GT" | "GC", reference))) if self.reference.is_empty() => {
                self.reference = reference.to_owned();
            }
            ("at" | "ref" | "versionDescriptor.version", _) if self.reference.is_empty() => {
                self.reference = value.to_owned();
            }
            // Bitbucket repeats the branch of the commit or ref in the path.
            ("at", _) if text::is_hex(&self.reference, self.reference.len()) => {}
            ("at", _) if value.split('/').any(|name| name == self.reference) => {}
            // The query is not repeated: it may hold a token.
            _ => {
                return Err(Failure::request(
                    "the URL has a query that rigger does not understand",
                )
                .hint("leave it out, and write <repository>//<subfolder>#<ref>"));
            }
        }
        Ok(())
    }
}

/// Whether `fragment` only scrolls the page at `address` to some lines.
pub fn is_anchor(address: &str, fragment: &str) -> bool {
    let lines = fragment.strip_prefix("lines-").or_else(|| fragment.strip_prefix('L'));
    let is_lines = lines.is_some_and(|lines| {
        lines.starts_with(|c: char| c.is_ascii_digit())
            && lines.chars().all(|c| c.is_ascii_digit() || "LC-:,".contains(c))
    });
    let is_file = ["/blob/", "/src/"].iter().any(|page| address.contains(page));
    is_lines && is_file
}

/// Turns the page of a file into the address of its bytes.
pub fn make_raw(url: &mut Url) {
    let page = if url.host_str() == Some("github.com") { "/blob/" } else { "/-/blob/" };
    url.set_path(&url.path().replacen(page, &page.replace("blob", "raw"), 1));
}

/// The repository's path, the ref and the path inside.
fn split(host: &str, names: &[&str]) -> (String, String, String) {
    if let Some((repository, inner)) = split_without_ref(host, names) {
        return (repository, String::new(), inner.join("/"));
    }
    let dash = names.iter().position(|name| *name == "-");
    let is_clone_address = names.last().is_some_and(|it| it.ends_with(".git"));
    let (repository, rest) = match (dash, names.get(2..).unwrap_or_default()) {
        (_, rest @ [_, ..]) if FLAT_FORGES.contains(&host) => (&names[..2], rest),
        (Some(at), _) if at + 1 < names.len() => (&names[..at], &names[at + 1..]),
        // GitHub Enterprise, Gitea and Forgejo, under any host name.
        (
            _,
            rest @ (["tree" | "blob", _, ..]
            | ["raw", _, _, ..]
            | ["src" | "media", "branch" | "tag" | "commit", _, ..]
            | ["releases", "tag", _, ..]),
        ) if !is_clone_address => (&names[..2], rest),
        _ => (names, &[][..]),
    };
    let is_bitbucket = host == "bitbucket.org";
    let (reference, inner): (&[&str], &[&str]) = match rest {
        ["releases", "tag", _, ..] => (&rest[2..], &[]),
        ["tags", _, ..] if dash.is_some() => (&rest[1..], &[]),
        ["branch" | "commits", _, ..] if is_bitbucket => (&rest[1..], &[]),
        ["src" | "raw", _, ..] if is_bitbucket => rest[1..].split_at(1),
        ["tree" | "blob" | "raw", "refs", "heads" | "tags", _, ..] => rest[1..].split_at(3),
        ["src" | "raw" | "media", "branch" | "tag" | "commit", _, ..] => rest[2..].split_at(1),
        ["tree" | "blob", _, ..] | ["raw", _, _, ..] | ["commit", _] => rest[1..].split_at(1),
        _ => (&[], rest),
    };
    (format!("/{}", repository.join("/")), reference.join("/"), inner.join("/"))
}

/// The repository's path and the path inside, on the forges that keep the ref in the query.
fn split_without_ref<'a>(host: &str, names: &'a [&'a str]) -> Option<(String, &'a [&'a str])> {
    let marker = names.iter().position(|name| matches!(*name, "_git" | "_apis"));
    let (project, rest) = names.split_at(match marker {
        Some(at) => at,
        None if host == AZURE && names.len() > 2 => 2,
        None => 0,
    });
    let azure = |name: &str| format!("/{}", [project, &["_git", name]].concat().join("/"));
    Some(match rest {
        // Bitbucket Data Center serves git under another path.
        [kind @ ("projects" | "users"), owner, "repos", name, "browse" | "raw", inner @ ..] => {
            let mark = if *kind == "users" { "~" } else { "" };
            (format!("/scm/{mark}{owner}/{name}.git"), inner)
        }
        ["_apis", "git", "repositories", name, "items"] => (azure(name), &[]),
        ["_git", "_full" | "_optimized", _] => (format!("/{}", names.join("/")), &[]),
        ["_git", name, inner @ ..] => (azure(name), inner),
        [name, inner @ ..] if marker.is_none() && !project.is_empty() => (azure(name), inner),
        _ => return None,
    })
}
