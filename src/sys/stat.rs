//! Tells that files are unchanged without reading them, as git's index does.

use std::fmt::Write;
use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::digest::Digest;

/// Of what is at each path. `None` if something changed too shortly before `since`, or after it:
/// a second change within the clock's tick would then not show.
pub fn signature(paths: &[PathBuf], since: SystemTime) -> Option<Digest> {
    let mut text = String::new();
    for path in paths {
        let Ok(mut metadata) = std::fs::symlink_metadata(path) else {
            text.push('-');
            continue;
        };
        if metadata.is_symlink() {
            write!(text, "{:?}", std::fs::read_link(path).ok()?).ok()?;
            metadata = std::fs::metadata(path).unwrap_or(metadata);
        }
        let changed = changed_at(&metadata)?;
        let tick = if changed.subsec_nanos() == 0 { 2000 } else { 20 };
        if SystemTime::UNIX_EPOCH + changed + Duration::from_millis(tick) > since {
            return None;
        }
        write!(text, "{} {},", metadata.len(), changed.as_nanos()).ok()?;
    }
    Some(Digest::of(text))
}

/// Unlike the modification time, no program can set this one back.
#[cfg(unix)]
fn changed_at(metadata: &Metadata) -> Option<Duration> {
    use std::os::unix::fs::MetadataExt;
    Some(Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn changed_at(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}
