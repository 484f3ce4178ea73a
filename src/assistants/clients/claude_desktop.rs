//! Claude Desktop: local servers, for the user. It expands nothing and has no shell's variables.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::Inventory;
use crate::assistants::mapper::Mapper;
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::startup::{self, Environment, Startup};
use crate::assistants::{Assistant, ProjectFolder, launched};
use crate::formats::document::Format;
use crate::mcp::server::{Position, Server, Transport};
use crate::mcp::template::{Bound, Variable};
use crate::model::error::{Failure, skip};
use crate::resource::Document;
use crate::sys::machine::Machine;
use crate::sys::platform;

/// The `PATH` that a desktop app can count on.
const SYSTEM_DIRS: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

const CONFIG: &str = "claude_desktop_config.json";

/// Its package families on Windows.
const PACKAGES: [&str; 2] = ["Claude_pzs8sxrjxfjjc", "AnthropicPBC.Claude_fnn82j28hfe8t"];

pub struct ClaudeDesktop;

impl ClaudeDesktop {
    fn config(&self, machine: &Machine) -> Document {
        Document::new(self.user_dir(machine).join(CONFIG), Format::Json)
    }
}

impl Assistant for ClaudeDesktop {
    fn title(&self) -> &'static str {
        "Claude Desktop"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["claude-desktop"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        let moved = platform::app_settings_variable().and_then(|name| machine.folder(name));
        let usual = (moved.map(Path::to_owned))
            .unwrap_or_else(|| platform::app_settings_dir(&machine.home))
            .join("Claude");
        match machine.folder("LOCALAPPDATA").filter(|_| !platform::IS_UNIX) {
            Some(local) => windows_dir(local, usual),
            None => usual,
        }
    }

    fn project_folder(&self) -> ProjectFolder {
        ProjectFolder::Absent
    }

    fn before_writing(&self) -> Option<&'static str> {
        Some("quit Claude Desktop first: while it runs, it may write its old config back")
    }

    fn can_fall_back_on(&self, _: &str) -> bool {
        false
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        env.keep_only(&["HOME", "LOGNAME", "SHELL", "TERM", "USER"]);
        env.variables.entry("PATH".to_owned()).or_insert_with(|| SYSTEM_DIRS.join(":"));
        Ok(startup::parse(entry)?.into())
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        if found.site.project().is_some() {
            return Ok(());
        }
        found.servers(&self.config(found.machine), &["mcpServers"], |_| {})
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        vec![ConfigFile::with_mcp_servers(self.config(to.machine))]
    }

    /// Starting it opens its window.
    fn version_flag(&self) -> Option<&'static str> {
        None
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        if to.site.project().is_some() {
            return skip("Claude Desktop has no project scope");
        }
        if matches!(server.transport, Transport::Remote { .. }) {
            return skip(
                "Claude Desktop takes a remote server only as a connector, in its settings",
            );
        }
        let mut server = Spelling { reference: &reference, reserved: &[] }.server(to, server)?;
        if let Transport::Stdio { command, env, .. } = &mut server.transport {
            let found = Some(&*command)
                .filter(|command| !command.contains(['/', '\\']))
                .and_then(|command| to.machine.program(command));
            if let Some(path) = search_path(to, found.as_deref()) {
                env.entry("PATH".to_owned()).or_insert(path);
            }
            // On Windows an app has the user's PATH, and finds a `.cmd` file only by its bare name.
            if let Some(found) = found.filter(|_| platform::IS_UNIX) {
                *command = found.to_string_lossy().into_owned();
            }
        }
        let mut config = server.to_claude_config();
        servers::carry_extras(to, &server, &mut config, |_, _| None)?;
        to.value(self.config(to.machine).key(&["mcpServers", name]), config);
        to.next_step("start Claude Desktop; if it was open, quit it and run `rigger check` first");
        Ok(())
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

fn reference(_: Position<'_>, variable: &Variable) -> Result<String> {
    let Variable { name, input, .. } = variable;
    let input = input.as_deref().unwrap_or(name);
    let failure = Failure::request(format!(
        "{name} cannot supply \"{input}\": Claude Desktop passes no variable to a server"
    ));
    Err(failure.hint(format!("pass --secret-cmd {input}='<a command that prints it>'")).into())
}

/// The `PATH` to give a server, where the app's own would not do: `npx` looks for `node` beside it,
/// and the launcher for both the server and the password manager.
fn search_path(to: &Mapper<'_>, program: Option<&Path>) -> Option<String> {
    let mut dirs: IndexSet<PathBuf> = if launched::is_launched(to) {
        env::split_paths(&env::var_os("PATH")?).filter(|dir| dir.is_absolute()).collect()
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
