//! What other installers have set up: the `skills` program's locks, and apm's manifest and lock.

mod apm;
mod placed;
mod skills;
mod takeover;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

pub use self::placed::{PlacedFile, PublishedFiles};
pub use self::takeover::take_over;
use crate::assistants::inventory::LeftOut;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Site};
use crate::resource::disk::Disk;
use crate::security::credentials;
use crate::sys::blob;
use crate::sys::machine::Machine;

/// What one of their files asks for.
#[derive(Default)]
pub struct Setup {
    pub dependencies: Vec<Dependency>,
    /// In the shape of `.mcp.json`. They may hold secrets.
    pub servers: Vec<(String, Map<String, Value>)>,
    /// Empty where the file names none.
    pub assistants: Vec<AssistantId>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Default)]
pub struct Dependency {
    /// What the file calls it.
    pub label: String,
    /// As `install` takes it, without a ref.
    pub source: String,
    /// `HEAD` for a repository without a ref: neither tool looks at tags then.
    pub pin: Option<String>,
    pub commit: Option<String>,
    /// Empty for the whole source.
    pub skills: Vec<String>,
    /// The `SKILL.md` of its one skill, in the source.
    pub skill_file: Option<String>,
    /// Narrows the file's.
    pub assistants: Option<Vec<AssistantId>>,
    pub placed: Vec<PlacedFile>,
}

impl Setup {
    fn leave_out(&mut self, what: &str, reason: impl Into<String>) {
        let what = credentials::mask(what).into_owned();
        self.left_out.push(LeftOut { what, reason: reason.into() });
    }
}

pub fn is_file(path: &Path) -> bool {
    [skills::PROJECT_LOCK, skills::USER_LOCK, apm::MANIFEST].iter().any(|it| path.ends_with(it))
        && !path.is_dir()
}

/// Whether `file` lists what a person installed for all their projects.
pub fn is_users(machine: &Machine, file: &Path) -> bool {
    file.ends_with(skills::USER_LOCK) || find(machine, &Site::User).iter().any(|it| it == file)
}

/// Their files at `site`.
pub fn find(machine: &Machine, site: &Site) -> Vec<PathBuf> {
    let mut files = match site.project() {
        Some(root) => vec![root.join(skills::PROJECT_LOCK), root.join(apm::MANIFEST)],
        None => {
            let state = machine.folder("XDG_STATE_HOME").map(|it| it.join("skills"));
            let folders = state.into_iter().chain([machine.home.join(".agents")]);
            let apm = machine.home.join(".apm").join(apm::MANIFEST);
            folders.map(|it| it.join(skills::USER_LOCK)).chain([apm]).collect()
        }
    };
    files.retain(|file| file.is_file());
    files
}

pub fn read(disk: &Disk<'_>, site: &Site, file: &Path) -> Result<Setup> {
    let missing = || Failure::request(format!("{} does not exist", file.display()));
    let text = text_of(disk, site, file)?.ok_or_else(missing)?;
    if file.ends_with(apm::MANIFEST) {
        apm::read(disk, site, file, &text)
    } else {
        skills::read(disk.machine, site, file, &text)
    }
}

fn text_of(disk: &Disk<'_>, site: &Site, file: &Path) -> Result<Option<String>> {
    disk.confine(file, site)?;
    blob::read_saved_text(file)
}

fn invalid(file: &Path, why: impl std::fmt::Display) -> Failure {
    Failure::request(format!("{} is invalid: {why}", file.display()))
        .hint("fix the file, then run the command again")
}

/// Where the paths of installed files start.
fn base<'a>(machine: &'a Machine, site: &'a Site) -> &'a Path {
    site.project().unwrap_or(&machine.home)
}

/// The folder of skills that several assistants read.
pub fn shared_skills(machine: &Machine, site: &Site) -> PathBuf {
    base(machine, site).join(".agents").join("skills")
}

/// A path in `file`, as a source.
fn local_source(file: &Path, path: &str) -> String {
    let path = path.replace('\\', "/");
    match file.parent() {
        Some(dir) if !path.starts_with('~') => dir.join(path).to_string_lossy().into_owned(),
        _ => path,
    }
}

/// Both tools mean GitHub by an address without a host.
fn remote_source(address: &str) -> String {
    let first = address.split('/').next().unwrap_or_default();
    let has_port = first.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let url = match first {
        _ if first.contains(':') && !has_port => address.to_owned(),
        _ if first.contains('.') || has_port => format!("https://{address}"),
        _ => format!("https://github.com/{address}"),
    };
    // One repository is to be one source, however it was spelt.
    match url.strip_suffix(".git") {
        Some(short) if ["//github.com/", "@github.com/"].iter().any(|it| url.contains(it)) => {
            short.to_owned()
        }
        _ => url,
    }
}
