//! Makes a manifest's launch work in any assistant. None starts a server in its bundle's folder,
//! brings a runtime along, or restores an executable bit.
//!
//! Nothing here depends on what is installed on the machine, so that teammates get the same config.

use super::templates::for_the_author;
use crate::bundle::manifest::{BundleLaunch, BundleManifest, Platform, ServerKind};
use crate::bundle::{below, normal_name, variables};
use crate::catalog::package::{Prerequisites, Runtime};
use crate::model::error::Failure;
use crate::sys::blob::Files;

const ROOT: &str = "${__dirname}";
const SEARCH_PATHS: [&str; 2] = ["PYTHONPATH", "NODE_PATH"];

/// The launch for `here`, and what it needs of the machine. It marks in `files` what is run.
pub fn prepare(
    manifest: &BundleManifest,
    here: Platform,
    files: &mut Files,
) -> Result<(BundleLaunch, Prerequisites), Failure> {
    // A project's lock can be checked on a machine that could not run the server.
    let others = manifest.compatibility.platforms.clone().filter(|listed| !listed.contains(&here));
    let platform = others.iter().flatten().copied().next().unwrap_or(here);
    let server = &manifest.server;
    let mut launch = server.launch_on(platform).clone();
    if launch.command.trim().is_empty() {
        return Err(for_the_author(format!("the bundle has no command for {platform}")));
    }
    let entry_point = variables::bundled_path(&server.entry_point);
    let entry_point = normal_name(entry_point.as_ref().unwrap_or(&server.entry_point)).ok();
    let bundle = Bundle { files, kind: server.kind, entry_point: entry_point.as_deref(), platform };
    let program = bundle.place_command(&mut launch)?;
    bundle.place_arguments(&mut launch)?;
    for name in program.iter().chain(&entry_point) {
        files.entry(name.clone()).and_modify(|blob| blob.executable = true);
    }
    let needs = Prerequisites {
        other_platforms: others,
        runtimes: runtimes(manifest, &launch.command),
        varies_by_platform: (server.platform_launches.values()).any(|own| *own != server.launch),
    };
    Ok((launch, needs))
}

struct Bundle<'a> {
    files: &'a Files,
    kind: ServerKind,
    entry_point: Option<&'a str>,
    platform: Platform,
}

impl Bundle<'_> {
    fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
            || !name.is_empty() && below(self.files, name).next().is_some()
    }

    /// The file that running `name` runs.
    fn program(&self, name: &str) -> Option<String> {
        let with_ending = (self.platform == Platform::Windows).then(|| format!("{name}.exe"));
        with_ending.into_iter().chain([name.to_owned()]).find(|name| self.files.contains_key(name))
    }

    /// Returns the bundle's file that the command names, if it names one.
    fn place_command(&self, launch: &mut BundleLaunch) -> Result<Option<String>, Failure> {
        let command = launch.command.as_str();
        let is_path = command.contains(['/', '\\']);
        let relative = relative(command).filter(|_| is_path || self.kind == ServerKind::Binary);
        let named = anchored(command);
        let Some(name) = named.or(relative.filter(|name| is_path || self.program(name).is_some()))
        else {
            // Many systems have Python under only one of its two names.
            match (command, self.platform) {
                ("python3", Platform::Windows) => launch.command = "python".to_owned(),
                ("python", Platform::MacOs | Platform::Linux) => launch.command += "3",
                _ => {}
            }
            return Ok(None);
        };
        let program = self.program(&name).ok_or_else(|| absent(&name))?;
        launch.command = format!("{ROOT}/{program}");
        Ok(Some(program))
    }

    fn place_arguments(&self, launch: &mut BundleLaunch) -> Result<(), Failure> {
        if launch.command == "uv" {
            run_uv_in_bundle(&mut launch.args);
            return Ok(());
        }
        let is_interpreter = launch.command == "node" || is_python(&launch.command);
        let is_script = |name: &str| self.has(name) || self.has(&format!("{name}.js"));
        let is_entry_point = |name: &str| {
            self.kind != ServerKind::Binary && self.entry_point == Some(name) && self.has(name)
        };
        for (index, word) in launch.args.iter_mut().enumerate() {
            let is_run = is_interpreter && index == 0 && !word.starts_with('-');
            if let Some(name) = relative(word)
                && (is_run || is_entry_point(&name))
            {
                *word = format!("{ROOT}/{name}");
            }
            if let Some(name) = anchored(word).filter(|_| is_run)
                && !(name.is_empty() || is_script(&name))
            {
                return Err(absent(&name));
            }
        }
        for (variable, value) in &mut launch.env {
            if SEARCH_PATHS.contains(&variable.as_str())
                && let Some(name) = relative(value).filter(|name| self.has(name))
            {
                *value = format!("{ROOT}/{name}");
            }
        }
        Ok(())
    }
}

/// The name in the bundle of a `word` that starts at its folder.
fn anchored(word: &str) -> Option<String> {
    variables::bundled_path(word).map(|path| normal_name(&path).unwrap_or(path))
}

/// The name in the bundle that `word` would mean, if the server were started in its folder.
fn relative(word: &str) -> Option<String> {
    normal_name(word).ok().filter(|_| !word.is_empty() && !word.contains("${"))
}

fn absent(name: &str) -> Failure {
    for_the_author(format!("the server cannot start: `{name}` is not in the bundle"))
}

/// uv finds `pyproject.toml` from the working folder.
fn run_uv_in_bundle(args: &mut Vec<String>) {
    let is_place = |word: &str| ["--directory", "--project"].contains(&word);
    match args.iter().position(|word| is_place(word.split('=').next().unwrap_or_default())) {
        Some(at) if is_place(&args[at]) => {
            if let Some(folder) = args.get_mut(at + 1)
                && let Some(name) = relative(folder)
            {
                *folder = format!("{ROOT}/{name}");
            }
        }
        Some(_) => {}
        None => {
            args.splice(..0, ["--directory", ROOT].map(str::to_owned));
        }
    }
}

fn is_python(command: &str) -> bool {
    let version = command.strip_prefix("python");
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// Only Node and Python get a range, since asking for a version runs the program. uv fetches the
/// Python that it needs.
fn runtimes(manifest: &BundleManifest, command: &str) -> Vec<Runtime> {
    if command.contains(['/', '\\']) || command.contains("${") {
        return Vec::new();
    }
    let ranges = &manifest.compatibility;
    let node = Runtime { program: "node".to_owned(), versions: ranges.node.clone() };
    let versions = ranges.python.clone().filter(|_| is_python(command));
    let own = Runtime { program: command.to_owned(), versions };
    match command {
        "node" => vec![node],
        "npx" | "npm" => vec![own, node],
        _ => vec![own],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::sys::blob::Blob;

    /// The command line, then the files that were made executable.
    fn prepared(kind: &str, config: Value, platform: Platform) -> Result<String, Failure> {
        let server = json!({"type": kind, "entry_point": "./srv/main", "mcp_config": config});
        let manifest = BundleManifest::parse(&json!({"name": "a", "server": server}).to_string());
        let names = ["srv/main", "srv/main.exe", "tool", "index.js"];
        let mut files = names.map(|name| (name.to_owned(), Blob::from_text(""))).into();
        let (launch, _) = prepare(&manifest.unwrap(), platform, &mut files)?;
        let marked = files.iter().filter(|(_, blob)| blob.executable).map(|(name, _)| name);
        let words = [&launch.command].into_iter().chain(&launch.args);
        let line = crate::model::text::join(words, " ").replace(ROOT, "@");
        Ok(format!("{line}; {}", crate::model::text::join(marked, " ")))
    }

    #[test]
    fn what_is_relative_to_the_bundle_is_anchored_in_it() {
        for (kind, command, args, expected) in [
            ("binary", "srv/main", "srv/main", "@/srv/main srv/main; srv/main"),
            ("binary", "tool", "-v", "@/tool -v; srv/main tool"),
            ("binary", "docker", "run", "docker run; srv/main"),
            ("node", "tool", "index.js", "tool index.js; srv/main"),
            ("node", "node", "./index tool", "node @/index tool; srv/main"),
            ("node", "node", "--trace srv/main", "node --trace @/srv/main; srv/main"),
            ("python", "python", "-m srv", "python3 -m srv; srv/main"),
            ("uv", "uv", "run srv/main", "uv --directory @ run srv/main; srv/main"),
            ("uv", "uv", "run --project . a", "uv run --project @/ a; srv/main"),
        ] {
            let config = json!({"command": command, "args": Vec::from_iter(args.split(' '))});
            assert_eq!(prepared(kind, config, Platform::Linux).unwrap(), expected);
        }
    }

    #[test]
    fn windows_gets_its_exe_and_its_override() {
        let config = json!({"command": "${__dirname}${/}srv${/}main", "args": ["a"],
            "platform_overrides": {"win32": {"args": ["w"]}}});
        let on = |platform| prepared("binary", config.clone(), platform).unwrap();
        assert_eq!(on(Platform::Windows), "@/srv/main.exe w; srv/main srv/main.exe");
        assert_eq!(on(Platform::MacOs), "@/srv/main a; srv/main");
    }

    #[test]
    fn a_program_or_script_that_the_bundle_lacks_is_refused() {
        for config in [
            json!({"command": "${__dirname}/gone"}),
            json!({"command": "./gone"}),
            json!({"command": "node", "args": ["${__dirname}/gone"]}),
            json!({"command": "node", "args": ["gone"]}),
        ] {
            let failure = prepared("node", config, Platform::Linux).unwrap_err();
            assert!(failure.message.contains("`gone` is not in the bundle"), "{failure}");
        }
    }
}
