//! The one decision of the planner: what to do at an address, given three views of it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::observe::{Observed, Observer, has_folder};
use crate::assistants::added_keys::{self, KeyRole};
use crate::assistants::quirks;
use crate::resource::{Address, Content, Fingerprint};
use crate::sys::machine::slashed;

#[derive(Debug, Clone)]
pub struct Wanted {
    pub content: Content,
    pub fingerprint: Fingerprint,
}

impl Wanted {
    fn is_met_by(&self, found: &Observed) -> bool {
        match self.content {
            // What is put back gets its modes back too.
            Content::Saved(_) => found.fingerprint == self.fingerprint,
            _ => found.is(&self.fingerprint),
        }
    }

    /// Whether it is a folder that has nothing in the place of `extra`, and no file on the way.
    fn has_room_for(&self, extra: &Path) -> bool {
        self.fingerprint.files().is_some_and(|files| {
            extra.ancestors().all(|place| !files.contains_key(&slashed(place)))
                && !has_folder(files, &slashed(extra))
        })
    }
}

#[derive(Debug, Clone)]
pub struct Change {
    /// With its links resolved.
    pub address: Address,
    pub before: Option<Observed>,
    pub after: Option<Wanted>,
    /// What the user added to a folder; it moves into the replacement.
    pub keep: Vec<PathBuf>,
    pub delegated: bool,
    /// It replaces something of the user's, as `--overwrite` allows.
    pub overwrites: bool,
    /// It puts back something of the user's, which may hold a secret.
    pub restores: bool,
}

#[derive(Debug)]
pub enum Verdict {
    /// It is as wanted already.
    Settled,
    Change(Box<Change>),
    /// The user's work is in the way. The change is what `--overwrite` would do.
    Blocked(Box<Change>),
}

impl Verdict {
    /// The change, whether or not something is in its way.
    pub fn forced(self) -> Option<Change> {
        match self {
            Self::Settled => None,
            Self::Change(change) | Self::Blocked(change) => Some(*change),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Manner {
    /// The client's own command makes the change, where it can.
    pub delegated: bool,
    /// An added key that changes what runs counts as an edit, which `--overwrite` takes out.
    pub is_strict: bool,
    /// Whatever is at the path is rigger's, though no claim says so: the lock, or a leftover.
    pub owns_path: bool,
}

/// `ours` is what rigger last put at the address, if it owns it.
pub fn decide(
    observer: &Observer<'_>,
    address: &Address,
    ours: &[&Fingerprint],
    wanted: Option<Wanted>,
    Manner { delegated, is_strict, owns_path }: Manner,
) -> Result<Verdict> {
    let known: Vec<_> =
        ours.iter().copied().chain(wanted.as_ref().map(|wanted| &wanted.fingerprint)).collect();
    let before = observer.observe(address, &known)?;
    if let Some(Observed { value: Some(value), fingerprint, .. }) = &before {
        // What the former version wrote is not the user's, even if the new one lacks it.
        let as_ours = (!ours.contains(&fingerprint))
            .then(|| Observed::of_value(address, value.clone(), ours));
        let before = as_ours.filter(|found| found.split.is_some()).or(before);
        let change = Change { delegated, ..Change::new(address.clone(), before, wanted) };
        return Ok(decide_value(change, !ours.is_empty(), is_strict));
    }
    let (is_free, mut keep) = match (&before, &wanted) {
        (None, None) => return Ok(Verdict::Settled),
        (Some(found), Some(wanted)) if wanted.is_met_by(found) => {
            return Ok(Verdict::Settled);
        }
        (Some(_), _) if owns_path => (true, Vec::new()),
        (Some(found), None) if holds_only_extras(found) => return Ok(Verdict::Settled),
        (None, Some(_)) => (true, Vec::new()),
        // A folder that holds none of the wanted files is no conflict; what it does hold stays.
        (Some(found), Some(wanted)) if ours.is_empty() => {
            let is_free = found.fingerprint.files().is_some_and(|files| files.is_empty())
                && wanted.fingerprint.files().is_some();
            (is_free, if is_free { found.extras.clone() } else { Vec::new() })
        }
        (Some(found), _) => (found.is_accounted_for(&known), found.extras.clone()),
    };
    let after = match wanted {
        None if !keep.is_empty() => Some(Wanted {
            content: Content::Tree(Default::default()),
            fingerprint: Fingerprint::Tree(Default::default()),
        }),
        wanted => wanted,
    };
    let extras = keep.len();
    keep.retain(|extra| after.as_ref().is_some_and(|after| after.has_room_for(extra)));
    let is_free = is_free && keep.len() == extras;
    let change = Change::new(address.clone(), before, after);
    let change = Box::new(Change { keep, delegated, overwrites: !is_free, ..change });
    Ok(if is_free { Verdict::Change(change) } else { Verdict::Blocked(change) })
}

/// Decides `change`, which replaces a value, and merges into it the keys that others added.
fn decide_value(mut change: Change, is_ours: bool, is_strict: bool) -> Verdict {
    let Some(Observed { value: Some(found), split, .. }) = &change.before else {
        return Verdict::Change(Box::new(change));
    };
    if change.value_after() == Some(found) {
        return Verdict::Settled;
    }
    // An entry of the user's is adopted only if it works as the wanted one would.
    let split = split
        .as_ref()
        .filter(|split| is_ours || !(split.has(KeyRole::Effective) || split.has(KeyRole::Off)));
    let Some(split) = split else {
        return Verdict::Blocked(Box::new(Change { overwrites: true, ..change }));
    };
    if let Some(Wanted { content: Content::Value(wanted), .. }) = &mut change.after {
        *wanted = split.merge(&change.address, wanted, is_strict);
        if split.missing_from(wanted).is_empty()
            && added_keys::mean_the_same(&change.address, found, wanted)
        {
            return Verdict::Settled;
        }
    }
    change.overwrites = !change.lost_keys().is_empty();
    // Whoever removes an entry means all of it; the added keys go to the backup.
    if change.overwrites && change.after.is_some() {
        Verdict::Blocked(Box::new(change))
    } else {
        Verdict::Change(Box::new(change))
    }
}

fn holds_only_extras(found: &Observed) -> bool {
    found.fingerprint.files().is_some_and(|files| files.is_empty()) && !found.extras.is_empty()
}

impl Change {
    fn new(address: Address, before: Option<Observed>, after: Option<Wanted>) -> Self {
        let keep = Vec::new();
        Self { address, before, after, keep, delegated: false, overwrites: false, restores: false }
    }

    /// The keys that a person added to the value, and that will not be there afterwards.
    pub fn lost_keys(&self) -> Vec<String> {
        let after = quirks::as_stored(&self.address, self.value_after().unwrap_or(&Value::Null));
        let split = self.before.as_ref().and_then(|found| found.split.as_ref());
        split.map(|split| split.missing_from(&after)).unwrap_or_default()
    }

    /// The files of a folder, or the keys of a value, in which the user's work stands in the way.
    pub fn edited_parts(&self, ours: &[&Fingerprint]) -> Vec<String> {
        let files = self.before.iter().flat_map(|found| found.edited_files(ours));
        files.map(str::to_owned).chain(self.lost_keys()).collect()
    }

    /// The installed files that are missing from a folder, and that it gets again.
    pub fn deleted_files(&self, ours: &[&Fingerprint]) -> Vec<String> {
        let found = self.before.as_ref().and_then(|found| found.fingerprint.files());
        let wanted = self.after.as_ref().and_then(|after| after.fingerprint.files());
        let Some((found, wanted)) = found.zip(wanted) else { return Vec::new() };
        let was_there =
            |name: &String| ours.iter().filter_map(|it| it.files()).any(|it| it.contains_key(name));
        wanted
            .keys()
            .filter(|name| !found.contains_key(*name) && was_there(name))
            .cloned()
            .collect()
    }

    /// Whether the value holds more than rigger's keys and the client's defaults.
    pub fn has_added_keys(&self) -> bool {
        let split = self.before.as_ref().and_then(|found| found.split.as_ref());
        split.is_some_and(|split| split.added.iter().any(|added| added.role != KeyRole::Default))
    }

    /// What the history needs in order to reverse it. Added keys may hold a secret, so they are
    /// copied only if they leave the file, as they do between two calls of a client.
    pub fn displaced(&self) -> (Option<Fingerprint>, Option<Value>) {
        let Some(found) = &self.before else { return (None, None) };
        let leaves_the_file =
            self.after.is_none() || self.overwrites || quirks::is_off_limits(&self.address);
        match (&found.value, &found.split) {
            (Some(whole), Some(_)) if leaves_the_file && self.has_added_keys() => {
                (Some(added_keys::fingerprint(&self.address, whole)), Some(whole.clone()))
            }
            (Some(_), Some(split)) => (Some(found.fingerprint.clone()), Some(split.own.clone())),
            (value, _) => (Some(found.fingerprint.clone()), value.clone()),
        }
    }

    /// Whether nothing of rigger's is left at the address afterwards.
    pub fn is_removal(&self) -> bool {
        self.after
            .as_ref()
            .is_none_or(|after| after.fingerprint.files().is_some_and(|files| files.is_empty()))
    }

    pub fn value_after(&self) -> Option<&Value> {
        match &self.after.as_ref()?.content {
            Content::Value(value) => Some(value),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::document::Format;
    use crate::plan::observe::of_content;
    use crate::resource::Document;
    use crate::resource::disk::Disk;
    use crate::sys::blob::{Blob, Files};
    use crate::sys::machine::Machine;

    #[derive(Debug, Clone, Copy)]
    enum Kind {
        File,
        Folder,
        Server,
    }

    fn content(kind: Kind, text: &str) -> Content {
        match kind {
            Kind::File => Content::File(Blob::from_text(text)),
            Kind::Folder => {
                Content::Tree(Files::from([("a".to_owned(), Blob::from_text(text))]).into())
            }
            Kind::Server => Content::Value(json!({ "command": text })),
        }
    }

    /// Each version is a word, or `-` for none. `+name` on disk is an added file or key.
    fn verdict(kind: Kind, [on_disk, ours, wanted]: [&str; 3], manner: Manner) -> &'static str {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("it");
        let (text, added) = on_disk.split_once('+').map_or((on_disk, None), |(a, b)| (a, Some(b)));
        match kind {
            _ if text == "-" => {}
            Kind::File => fs_err::write(&path, text).unwrap(),
            Kind::Folder => {
                fs_err::create_dir(&path).unwrap();
                for name in added.into_iter().chain(["a"]) {
                    fs_err::write(path.join(name), text).unwrap();
                }
            }
            Kind::Server => {
                let mut server = json!({ "command": text });
                added.inspect(|key| server[key] = "mine".into());
                fs_err::write(&path, json!({ "mcpServers": { "s": server } }).to_string()).unwrap();
            }
        }
        let address = match kind {
            Kind::Server => Address::Key {
                document: Document::new(path, Format::Json),
                path: vec!["mcpServers".to_owned(), "s".to_owned()],
            },
            _ => Address::Path(path),
        };
        let version = |text: &str| {
            let content = content(kind, text);
            let fingerprint = of_content(&address, &content).unwrap();
            (text != "-").then_some(Wanted { content, fingerprint })
        };
        let ours = version(ours).map(|ours| ours.fingerprint);
        let machine = Machine::bare(dir.path().into(), dir.path().into());
        let (disk, ours) = (Disk::new(&machine), Vec::from_iter(&ours));
        match decide(&Observer::new(&disk), &address, &ours, version(wanted), manner).unwrap() {
            Verdict::Settled => "settled",
            Verdict::Blocked(_) => "blocked",
            Verdict::Change(change) if change.overwrites => "backs up",
            Verdict::Change(change) if !change.keep.is_empty() || change.has_added_keys() => {
                "keeps"
            }
            Verdict::Change(change) if change.is_removal() => "removes",
            Verdict::Change(change) if change.before.is_some() => "replaces",
            Verdict::Change(_) => "creates",
        }
    }

    #[test]
    fn every_kind_of_resource_follows_the_same_table() {
        // On disk, what rigger put there, and what is wanted.
        for (views, expected) in [
            (["-", "-", "new"], "creates"),
            (["-", "old", "new"], "creates"),
            (["-", "old", "-"], "settled"),
            (["new", "-", "new"], "settled"),
            (["new", "old", "new"], "settled"),
            (["old", "old", "new"], "replaces"),
            (["old", "old", "-"], "removes"),
            (["mine", "-", "new"], "blocked"),
            (["mine", "old", "new"], "blocked"),
            (["mine", "old", "old"], "blocked"),
            (["mine", "old", "-"], "blocked"),
        ] {
            for kind in [Kind::File, Kind::Folder, Kind::Server] {
                assert_eq!(verdict(kind, views, Manner::default()), expected, "{kind:?} {views:?}");
            }
        }
    }

    #[test]
    fn what_the_user_added_is_kept_or_backed_up() {
        let usual = Manner::default();
        let (strict, owning) =
            (Manner { is_strict: true, ..usual }, Manner { owns_path: true, ..usual });
        for (kind, views, manner, expected) in [
            (Kind::Folder, ["old+notes", "old", "old"], usual, "settled"),
            (Kind::Folder, ["old+notes", "old", "new"], usual, "keeps"),
            (Kind::Folder, ["old+notes", "old", "-"], usual, "keeps"),
            (Kind::Server, ["old+cwd", "old", "old"], usual, "settled"),
            (Kind::Server, ["old+cwd", "old", "new"], usual, "keeps"),
            (Kind::Server, ["old+cwd", "old", "-"], usual, "backs up"),
            (Kind::Server, ["new+cwd", "-", "new"], usual, "blocked"),
            (Kind::Server, ["old+cwd", "old", "old"], strict, "blocked"),
            (Kind::Server, ["old+note", "old", "new"], strict, "keeps"),
            (Kind::File, ["mine", "-", "new"], owning, "replaces"),
            (Kind::Folder, ["mine+notes", "-", "-"], owning, "removes"),
        ] {
            assert_eq!(verdict(kind, views, manner), expected, "{kind:?} {views:?} {manner:?}");
        }
    }
}
