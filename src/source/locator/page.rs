//! The address of a forge's web page, such as `/owner/repo/tree/main/skills`.

use percent_encoding::percent_decode_str;
use url::Url;

use super::MARKER_FILES;
use crate::model::error::Failure;

/// Query parameters that choose how a page looks, or say where its link was found.
const COSMETIC: [&str; 8] =
    ["tab", "ref_type", "plain", "_a", "anchor", "display", "files", "referrer"];

/// What the address says beyond the repository; empty for nothing.
/// A ref in the path is cut at its first slash.
pub struct Page {
    pub reference: String,
    pub folder: String,
}

impl Page {
    /// Leaves the repository's own address in `url`.
    pub fn take_from(url: &mut Url) -> Result<Self, Failure> {
        let path = url.path().to_owned();
        let names: Vec<_> = path.split('/').skip(1).collect();
        let host = url.host_str().filter(|_| url.scheme().starts_with("http"));
        let (repository, reference, folder) = match host {
            Some(host) => split(host.trim_start_matches("www."), &names),
            None => (path.clone(), String::new(), String::new()),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut page = Self { reference: decode(&reference), folder: decode(&folder) };
        for (name, value) in url.query_pairs() {
            page.read_parameter(&name, &value)?;
        }
        url.set_query(None);
        url.set_path(&repository);
        Ok(page)
    }

    fn read_parameter(&mut self, name: &str, value: &str) -> Result<(), Failure> {
        match (name, value.split_at_checked(2)) {
            _ if COSMETIC.contains(&name) || name.starts_with("utm_") => {}
            ("path", _) if self.folder.is_empty() => self.folder = value.to_owned(),
            // Azure DevOps: a branch, a tag or a commit.
            ("version", Some(("GB" | "GT" | "GC", reference))) if self.reference.is_empty() => {
                self.reference = reference.to_owned();
            }
            // Bitbucket repeats the branch beside the commit in the path.
            ("at", _) if !self.reference.is_empty() => {}
            ("at" | "ref", _) if self.reference.is_empty() => self.reference = value.to_owned(),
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

/// The repository's path, the ref and the folder.
fn split(host: &str, names: &[&str]) -> (String, String, String) {
    if let ["projects", project, "repos", repository, "browse", folder @ ..] = names {
        // Bitbucket Data Center serves git under another path.
        return (format!("/scm/{project}/{repository}.git"), String::new(), folder.join("/"));
    }
    let dash = names.iter().position(|name| *name == "-");
    let is_clone_address =
        names.contains(&"_git") || names.last().is_some_and(|it| it.ends_with(".git"));
    let (repository, rest) = match (dash, names.get(2..).unwrap_or_default()) {
        (_, rest @ [_, ..]) if matches!(host, "github.com" | "bitbucket.org") => {
            (&names[..2], rest)
        }
        (Some(at), _) if at + 1 < names.len() => (&names[..at], &names[at + 1..]),
        // GitHub Enterprise, Gitea and Forgejo, under any host name.
        (
            _,
            rest @ (["tree" | "blob", _, ..]
            | ["src", "branch" | "tag" | "commit", _, ..]
            | ["releases", "tag", _, ..]),
        ) if !is_clone_address => (&names[..2], rest),
        _ => (names, &[][..]),
    };
    let ends_in_marker = |file: &[&str]| {
        MARKER_FILES.iter().any(|it| file.ends_with(&Vec::from_iter(it.split('/'))))
    };
    let (reference, folder): (&[&str], &[&str]) = match rest {
        ["releases", "tag", _, ..] => (&rest[2..], &[]),
        ["tags", _, ..] if dash.is_some() => (&rest[1..], &[]),
        ["src", _, ..] if host == "bitbucket.org" => rest[1..].split_at(1),
        ["src", "branch" | "tag" | "commit", _, ..] => rest[2..].split_at(1),
        ["tree", _, ..] | ["commit", _] => rest[1..].split_at(1),
        ["blob", _, _, ..] if ends_in_marker(&rest[2..]) => rest[1..].split_at(1),
        ["blob", _, _, ..] => rest[1..rest.len() - 1].split_at(1),
        _ => (&[], rest),
    };
    (format!("/{}", repository.join("/")), reference.join("/"), folder.join("/"))
}
