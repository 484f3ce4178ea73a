//! The version of an installed program.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::formats::document::{self, Format};
use crate::sys::machine::{Machine, real_path};
use crate::sys::{blob, process};

const TIMEOUT: Duration = Duration::from_secs(10);

/// May run `program` with `flag`, which can take seconds.
pub fn of(machine: &Machine, program: &Path, flag: &str) -> Option<String> {
    packaged_version(program).or_else(|| printed_version(machine, program, flag))
}

/// What npm installed says its version in a file. Asking such a client takes seconds.
fn packaged_version(program: &Path) -> Option<String> {
    let program = real_path(program);
    let in_package = |folder: &&Path| folder.iter().any(|name| name == "node_modules");
    program.ancestors().skip(1).take_while(in_package).find_map(|folder| {
        let text = blob::read_text(&folder.join("package.json")).ok()??;
        number_in(document::read(Format::Json, &text).ok()?["version"].as_str()?)
    })
}

/// Some clients make their folders even for this, so each is given a home that is thrown away.
fn printed_version(machine: &Machine, program: &Path, flag: &str) -> Option<String> {
    let home = tempfile::tempdir().ok()?;
    let mut command = Command::new(program);
    command.arg(flag).current_dir(home.path());
    command.envs(["HOME", "USERPROFILE"].map(|name| (name, home.path())));
    command.envs(machine.folder_variables.iter().map(|name| (name, home.path())));
    number_in(&process::answer(&mut command, TIMEOUT)?)
}

fn number_in(answer: &str) -> Option<String> {
    let words = answer.split_whitespace().map(|word| word.trim_matches(['v', '.', ',']));
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    numbers.find(|word| word.contains('.')).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_package_below_node_modules_speaks_for_a_program() {
        let dir = tempfile::tempdir().unwrap();
        let package = dir.path().join("node_modules/client");
        std::fs::create_dir_all(package.join("bin")).unwrap();
        std::fs::write(package.join("package.json"), r#"{"version": "1.2.3"}"#).unwrap();
        std::fs::write(dir.path().join("package.json"), r#"{"version": "9.9.9"}"#).unwrap();
        assert_eq!(packaged_version(&package.join("bin/client")).as_deref(), Some("1.2.3"));
        assert_eq!(packaged_version(&dir.path().join("client")), None);
    }
}
