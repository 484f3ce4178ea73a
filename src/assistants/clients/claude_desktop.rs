//! Claude Desktop: local servers, for the user. The app expands nothing and has no shell's
//! variables.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;

use crate::assistants::description::*;
use crate::assistants::product;
use crate::mcp::server::Transport;
use crate::model::error::skip;
use crate::sys::machine::Machine;
use crate::sys::platform::{self, SYSTEM_DIRS};

const CONFIG: &str = "claude_desktop_config.json";

/// The app's package families on Windows.
const PACKAGES: [&str; 2] = ["Claude_pzs8sxrjxfjjc", "AnthropicPBC.Claude_fnn82j28hfe8t"];

pub const CLIENT: Client = Client {
    product: Product {
        title: "Claude Desktop",
        programs: &["claude-desktop"],
        user_dir: UserDir::Custom(user_dir),
        project_dir: None,
    },
    // Starting it opens its window.
    version_flag: None,
    before_writing: Some(
        "quit Claude Desktop first: while it runs, it may write its old config back",
    ),
    servers: Some(SERVERS),
    ..Client::NONE
};

const SERVERS: Servers = Servers {
    file: ScopedPath::user(CONFIG),
    format: Format::Json,
    syntax: VarSyntax::None,
    inherits: Inherits::Only(&["HOME", "LOGNAME", "SHELL", "TERM", "USER"]),
    steps: &[Reminder::Always(
        "start Claude Desktop; if it was open, quit it and run `rigger check` first",
    )],
    adjust: find_program,
    install: |servers, out, name, server| match server.transport {
        Transport::Remote { .. } if *out.site == Site::User => {
            skip("Claude Desktop takes a remote server only as a connector, in its settings")
        }
        _ => servers.add(out, name, server),
    },
    start: |servers, entry, env| {
        let startup = servers.expand(entry, env)?;
        env.variables.entry("PATH".to_owned()).or_insert_with(|| SYSTEM_DIRS.join(":"));
        Ok(startup)
    },
    ..Servers::USUAL
};

fn user_dir(machine: &Machine) -> PathBuf {
    let usual = product::apps_dir(machine).join("Claude");
    match machine.folder("LOCALAPPDATA").filter(|_| !platform::IS_UNIX) {
        Some(local) => windows_dir(local, usual),
        None => usual,
    }
}

/// A packaged build reads a data folder of its own, or else a private copy of the usual one. Windows
/// lays that copy over the usual folder file by file, so a new config there would hide the user's.
fn windows_dir(local: &Path, usual: PathBuf) -> PathBuf {
    let own = PACKAGES.map(|family| local.join("Claude-Data").join(family.to_lowercase()));
    let copies = PACKAGES
        .map(|family| local.join("Packages").join(family).join("LocalCache/Roaming/Claude"));
    let mut candidates = own.iter().chain(&copies).chain([&usual]);
    let with_config = candidates.clone().find(|dir| dir.join(CONFIG).is_file());
    with_config.or_else(|| candidates.find(|dir| dir.is_dir())).unwrap_or(&usual).clone()
}

fn find_program(out: &mut Output<'_>, transport: &mut Transport<String>) -> Result<()> {
    if let Transport::Stdio { command, env, .. } = transport {
        let found = Some(&*command)
            .filter(|command| !command.contains(['/', '\\']))
            .and_then(|command| out.machine.program(command));
        if let Some(path) = search_path(out, found.as_deref()) {
            env.entry("PATH".to_owned()).or_insert(path);
        }
        // On Windows an app has the user's PATH, and finds a `.cmd` file only by its bare name.
        if let Some(found) = found.filter(|_| platform::IS_UNIX) {
            *command = found.to_string_lossy().into_owned();
        }
    }
    Ok(())
}

/// The `PATH` to give a server, where the app's own would not do: `npx` looks for `node` beside it,
/// and the launcher for both the server and the password manager.
fn search_path(out: &Output<'_>, program: Option<&Path>) -> Option<String> {
    let mut dirs: IndexSet<PathBuf> = if !out.launches().is_empty() {
        out.machine.search_path().into_iter().collect()
    } else {
        IndexSet::from([program?.parent()?.to_owned()])
    };
    dirs.extend(SYSTEM_DIRS.map(PathBuf::from));
    let is_needed = platform::IS_UNIX && dirs.len() > SYSTEM_DIRS.len();
    env::join_paths(dirs).ok().filter(|_| is_needed)?.into_string().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_the_first_folder_that_holds_the_config_is_the_one_in_use() {
        let local = tempfile::tempdir().unwrap();
        let [usual, copy, own] = [
            "Roaming/Claude",
            "Packages/AnthropicPBC.Claude_fnn82j28hfe8t/LocalCache/Roaming/Claude",
            "Claude-Data/claude_pzs8sxrjxfjjc",
        ]
        .map(|dir| local.path().join(dir));
        let chosen = || windows_dir(local.path(), usual.clone());
        assert_eq!(chosen(), usual);
        std::fs::create_dir_all(&copy).unwrap();
        assert_eq!(chosen(), copy);
        for dir in [&usual, &copy, &own] {
            std::fs::create_dir_all(dir).unwrap();
            std::fs::write(dir.join(CONFIG), "{}").unwrap();
            assert_eq!(chosen(), *dir);
        }
    }
}
