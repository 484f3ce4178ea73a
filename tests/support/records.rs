//! What tests and the stand-in programs tell each other, as files of JSON lines.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The folder of the `claude` stand-in's files, beside the folder that holds the program.
pub const CLAUDE_FOLDER: &str = "claude-double";
pub const CALLS: &str = "calls";
pub const FAULTS: &str = "faults";
/// Holds the process id of a hanging call, which goes on once the file is gone.
pub const HANGING: &str = "hanging";

/// One start of a stand-in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    /// What `claude` read, when an argument was `-`.
    pub stdin: Option<String>,
    pub pid: u32,
    /// The process that an MCP server started and left running.
    pub grandchild: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum When {
    /// The Nth call since the stand-in was installed, counting from one.
    Call(usize),
    /// Every call that has all of these arguments.
    Arguments(Vec<String>),
}

/// What goes wrong, before or after the call has done its work.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    FailBefore,
    FailAfter,
    HangBefore,
    HangAfter,
}

/// Returns how many records the file then holds.
pub fn append(path: &Path, record: &impl Serialize) -> usize {
    let mut file = OpenOptions::new().create(true).read(true).append(true).open(path).unwrap();
    file.lock().unwrap();
    let before = text_of(&file).lines().count();
    file.write_all((serde_json::to_string(record).unwrap() + "\n").as_bytes()).unwrap();
    before + 1
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let Ok(file) = File::open(path) else { return Vec::new() };
    file.lock_shared().unwrap();
    text_of(&file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text_of(mut file: &File) -> String {
    let mut text = String::new();
    file.read_to_string(&mut text).unwrap();
    text
}
