//! Where Claude Code keeps its files, and how it rewrites them.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Outcome;

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn home() -> PathBuf {
    variable("HOME").or_else(|| variable("USERPROFILE")).expect("no home folder is set")
}

pub fn config_dir() -> PathBuf {
    variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home().join(".claude"))
}

pub fn cwd() -> PathBuf {
    std::env::current_dir().unwrap()
}

pub fn project_root() -> PathBuf {
    cwd().ancestors().find(|dir| dir.join(".git").exists()).map_or_else(cwd, Path::to_owned)
}

pub fn user_config() -> PathBuf {
    let older = config_dir().join(".config.json");
    if older.exists() {
        return older;
    }
    variable("CLAUDE_CONFIG_DIR").unwrap_or_else(home).join(".claude.json")
}

/// An absent file reads as an empty object, and so does an empty one, except the user's config.
pub fn read(path: &Path) -> Outcome<Value> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(json!({})),
        Ok(text) if text.is_empty() && path != user_config() => return Ok(json!({})),
        other => other.map_err(|error| format!("{}: {error}", path.display()))?,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| format!("{} is not valid JSON", path.display()))
}

/// Rewrites the whole file with two-space indentation, through a link if it is one.
pub fn edit(path: &Path, change: impl FnOnce(&mut Value) -> Outcome<()>) -> Outcome<()> {
    let mut document = read(path)?;
    change(&mut document)?;
    let is_settings = path.file_name().unwrap().to_string_lossy().starts_with("settings");
    let text = format!("{document:#}{}", if is_settings { "\n" } else { "" });
    replace(path, &text).map_err(|error| format!("{}: {error}", path.display()))
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap();
    fs::create_dir_all(folder)?;
    if path != user_config() {
        // A new file gets the usual mode; the user's config keeps the private one of a temporary.
        fs::OpenOptions::new().create(true).append(true).open(&target)?;
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(metadata) = fs::metadata(&target) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(&target)?;
    Ok(())
}

/// Edits the user's config under its lock, a folder beside it.
pub fn edit_user_config(change: impl FnOnce(&mut Value) -> Outcome<()>) -> Outcome<()> {
    let path = user_config();
    let lock = path.with_added_extension("lock");
    fs::create_dir_all(path.parent().unwrap()).map_err(|error| error.to_string())?;
    let started = Instant::now();
    while let Err(error) = fs::create_dir(&lock) {
        if error.kind() != ErrorKind::AlreadyExists || started.elapsed().as_secs() >= 15 {
            return Err(format!("cannot lock {}: {error}", path.display()));
        }
        let age = fs::metadata(&lock).ok().and_then(|lock| lock.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age.as_secs() >= 10) {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let outcome = edit(&path, change);
    fs::remove_dir(&lock).unwrap();
    outcome
}

pub fn remove_key(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(key)
}
