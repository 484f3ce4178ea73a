//! Asks the user's own tools what a request resolves to, so that their mirrors and credentials apply.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use crate::engine::session::{self, Session};
use crate::mcp::packages::PackageRef;
use crate::model::effect::Ecosystem;
use crate::security::credentials;
use crate::sys::machine::Machine;
use crate::sys::{interrupt, parallel, process, progress};

const TIMEOUT_VARIABLE: &str = "RIGGER_LOOKUP_TIMEOUT";
const DEFAULT_SECONDS: u32 = 30;
const AT_ONCE: usize = 8;
const MAX_REPLY: u64 = 4 << 20;

/// By [`PackageRef::key`], the version, or why there is none.
pub type VersionReplies = HashMap<String, Result<String, String>>;

pub fn all<'a>(
    session: &Session<'_>,
    packages: impl IntoIterator<Item = &'a PackageRef>,
) -> Result<VersionReplies> {
    let packages: HashMap<_, _> = packages.into_iter().map(|it| (it.key(), it)).collect();
    if packages.is_empty() {
        return Ok(VersionReplies::default());
    }
    let seconds = session::variable(TIMEOUT_VARIABLE)?.unwrap_or(DEFAULT_SECONDS);
    let (timeout, is_offline) = (Duration::from_secs(seconds.into()), session.options.offline);
    let (tools, packages) =
        (PackageManagers { machine: &session.machine, timeout }, Vec::from_iter(packages));
    let progress = progress::bar(packages.len() as u64, "Looking up versions");
    let replies = parallel::on_threads(&packages, AT_ONCE, |(key, package)| {
        let reply = match seconds {
            _ if is_offline => Err("--offline allows no lookup".to_owned()),
            0 => Err(format!("{TIMEOUT_VARIABLE} is 0")),
            _ => tools.resolve(package).map_err(|error| format!("{error:#}")),
        };
        progress.inc(1);
        (key.clone(), reply)
    });
    interrupt::check()?;
    Ok(replies.into_iter().collect())
}

struct PackageManagers<'a> {
    machine: &'a Machine,
    timeout: Duration,
}

/// A version as `npm view` prints it.
#[derive(Deserialize)]
struct NpmVersion {
    version: String,
    #[serde(default)]
    deprecated: Value,
    #[serde(rename = "dist-tags.latest")]
    latest: Option<String>,
}

impl PackageManagers<'_> {
    fn resolve(&self, package: &PackageRef) -> Result<String> {
        let version = match package.ecosystem {
            Ecosystem::Npm => self.npm(package)?,
            Ecosystem::Pypi => self.pypi(package)?,
            _ => self.image(package)?,
        };
        version.filter(|it| package.accepts(it)).context("the reply names no version of it")
    }

    /// Chooses as npm does: the latest if the range has it, else the highest that is not deprecated.
    fn npm(&self, package: &PackageRef) -> Result<Option<String>> {
        let request = package.request();
        // `view` ignores a cooling-off period, and npx would refuse a version that is too new.
        let limits = self.ask("npm", &["config", "get", "before", "min-release-age"], &[], &[])?;
        let mut limits = limits.lines().filter_map(|line| line.split_once('='));
        if limits.any(|(_, value)| !["null", "undefined", "0"].contains(&value.trim())) {
            let options = ["pack", "--dry-run", "--json", "--ignore-scripts"];
            let reply = self.ask("npm", &options, &package.options, &["--", &request])?;
            let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
            let packed = reply.get(0).unwrap_or(&reply[&package.name]);
            return Ok(packed["version"].as_str().map(str::to_owned));
        }
        let fields = ["--", &request, "name", "version", "deprecated", "dist-tags.latest"];
        let options = ["view", "--json", "--no-update-notifier", "--fetch-retries=0"];
        let reply = self.ask("npm", &options, &package.options, &fields)?;
        let all = serde_json::from_str::<Vec<NpmVersion>>(&reply)
            .or_else(|_| serde_json::from_str(&reply).map(|one| vec![one]));
        let best = all.unwrap_or_default().into_iter().max_by_key(|it| {
            let is_deprecated = it.deprecated.as_str().is_some_and(|why| !why.is_empty());
            let is_latest = it.latest.as_ref() == Some(&it.version);
            (!is_deprecated, is_latest, semver::Version::parse(&it.version).ok())
        });
        Ok(best.map(|it| it.version))
    }

    /// Without `--no-build`, uv would run a source distribution's code to learn its metadata.
    fn pypi(&self, package: &PackageRef) -> Result<Option<String>> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("requirements.in");
        fs_err::write(&file, package.request())?;
        let options = "pip compile --no-deps --no-build --no-python-downloads --no-header \
                       --no-annotate --no-progress --color=never --refresh";
        let options: Vec<_> = options.split(' ').collect();
        let reply = self.ask("uv", &options, &package.options, &["--", &file.to_string_lossy()])?;
        let mut pins = reply.lines().filter(|line| !line.starts_with(['-', '#', ' ']));
        let pin = pins.find_map(|line| line.split_once("==")?.1.split([' ', ';']).next());
        Ok(pin.map(str::to_owned))
    }

    /// The digest of the index, which serves every platform.
    fn image(&self, package: &PackageRef) -> Result<Option<String>> {
        let image = package.request();
        let inspect = ["image", "inspect", "--format={{json .RepoDigests}}", "--", &image];
        // A registry's image of the same name would be somebody else's.
        if self.ask(package.launcher, &inspect, &[], &[]).is_ok_and(|it| it.trim() == "[]") {
            bail!("the image was built on this machine");
        }
        if package.launcher == "podman" {
            if !image.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':'])) {
                bail!("podman may take the name from several registries; write it with its host");
            }
            let options = ["inspect", "--no-tags", "--format={{.Digest}}", "--"];
            let reply = self.ask("skopeo", &options, &[], &[&format!("docker://{image}")])?;
            return Ok(Some(reply.trim().to_owned()));
        }
        let options = ["buildx", "imagetools", "inspect", "--format={{json .Manifest}}", "--"];
        let reply = self.ask("docker", &options, &[], &[&image])?;
        let manifest: Value = serde_json::from_str(&reply).unwrap_or_default();
        Ok(manifest["digest"].as_str().map(str::to_owned))
    }

    fn ask(&self, tool: &str, fixed: &[&str], options: &[String], rest: &[&str]) -> Result<String> {
        let Self { machine, timeout } = *self;
        let program = machine.program(tool).with_context(|| format!("`{tool}` is not on PATH"))?;
        let mut command = Command::new(program);
        // The tools read config in the working folder and above it, and the top has no project's.
        command.current_dir(machine.home.ancestors().last().unwrap_or(Path::new("/")));
        command.args(fixed).args(options).args(rest);
        machine.ignored.iter().for_each(|name| _ = command.env_remove(name));
        if machine.sandboxed {
            command.envs(["HOME", "USERPROFILE"].map(|name| (name, &machine.home)));
        }
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = process::run(&mut command, timeout).with_context(|| tool.to_owned())?;
        if stdout.metadata()?.len() > MAX_REPLY {
            bail!("{tool}: the reply is larger than {} MiB", MAX_REPLY >> 20);
        }
        let reply = process::read_back(stdout, MAX_REPLY)?;
        if !status.success() {
            let json: Value = serde_json::from_str(&reply).unwrap_or_default();
            let stderr = process::read_back(stderr, MAX_REPLY)?;
            let why = json["error"]["summary"].as_str().unwrap_or(&stderr);
            bail!("{tool} failed: {}", summary(why));
        }
        Ok(reply)
    }
}

/// The start of a tool's message, on one line. It may quote a mirror's address with its password.
fn summary(message: &str) -> String {
    let lines = message.lines().filter(|line| !line.starts_with("warning:"));
    let words = lines.flat_map(str::split_whitespace).take(40);
    credentials::mask(&crate::model::text::join(words, " ")).chars().take(400).collect()
}
