//! Claude Code's JSON files, and the `claude` calls that change them.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::registry::{Calls, MARKETPLACES, PLUGINS, PluginRegistry, Stage};
use crate::assistants::document_rules::{DocumentRules, ExistsAfter, Held, Job, ValueOf, reasons};
use crate::assistants::product::Product;
use crate::assistants::shared::mcp_json;
use crate::formats::document::Format;
use crate::model::error::Failure;
use crate::model::names::{Scope, Site};
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Content, Document, QuirksId, Resource};
use crate::sys::machine::{Machine, slashed};

pub const PRODUCT: Product =
    Product::movable("Claude Code", &["claude"], ".claude", "CLAUDE_CONFIG_DIR");

const LOCAL_SETTINGS: &str = "settings.local.json";

pub fn servers(disk: &Disk<'_>, site: &Site) -> Document {
    let machine = disk.machine;
    match site {
        Site::Project(root) => mcp_json::document(root),
        Site::User | Site::Local(_) => {
            let older = PRODUCT.dir(machine, &Site::User).join(".config.json");
            let usual =
                machine.folder("CLAUDE_CONFIG_DIR").unwrap_or(&machine.home).join(".claude.json");
            let file = if disk.exists(&older) { older } else { usual };
            Document { file, format: Format::Json, quirks: Some(QuirksId::ClaudeState) }
        }
    }
}

/// The keys that lead to the site's table of servers. All folders and worktrees of a repository
/// share the local ones.
pub fn server_table(disk: &Disk<'_>, site: &Site) -> Vec<String> {
    let mut keys = vec!["mcpServers".to_owned()];
    if let Site::Local(root) = site {
        keys.splice(..0, ["projects".to_owned(), slashed(disk.checkout(root).main_worktree())]);
    }
    keys
}

pub fn server(disk: &Disk<'_>, site: &Site, name: &str) -> Address {
    let mut path = server_table(disk, site);
    path.push(name.to_owned());
    Address::Key { document: servers(disk, site), path }
}

pub fn has(disk: &Disk<'_>, address: &Address) -> bool {
    let value = address.document().and_then(|document| disk.value(document).ok());
    value.is_some_and(|value| lookup(&value, address.keys()).is_some())
}

/// Strict JSON: Claude Code ignores the whole file, deny rules included, after one comment.
pub fn settings(machine: &Machine, site: &Site) -> Document {
    let name = if site.is_local() { LOCAL_SETTINGS } else { "settings.json" };
    let file = PRODUCT.dir(machine, site).join(name);
    Document { file, format: Format::Json, quirks: Some(QuirksId::ClaudeSettings) }
}

/// The shared settings, and in a project each person's own beside them.
pub fn settings_files(machine: &Machine, site: &Site) -> impl Iterator<Item = Document> + use<> {
    let sites = match site.project() {
        Some(root) => vec![Site::Project(root.to_owned()), Site::Local(root.to_owned())],
        None => vec![Site::User],
    };
    Vec::from_iter(sites.iter().map(|site| settings(machine, site))).into_iter()
}

pub fn delegated(address: Address, value: Value) -> Resource {
    Resource { delegated: true, ..Resource::new(address, Content::Value(value)) }
}

/// `None` without `claude`.
fn job(machine: &Machine, cwd: &Path, calls: Calls) -> Option<Job> {
    let mut env: Vec<_> = machine.ignored.iter().map(|name| (*name, None)).collect();
    // Given as an absolute path, because the call runs in another folder.
    env.push(("CLAUDE_CONFIG_DIR", machine.folder("CLAUDE_CONFIG_DIR").map(Path::to_owned)));
    if machine.sandboxed {
        env.extend(["HOME", "USERPROFILE"].map(|name| (name, Some(machine.home.clone()))));
    }
    Some(Job {
        program: machine.program("claude")?,
        calls: calls.arguments,
        input: String::new(),
        cwd: cwd.to_owned(),
        env,
        stage: calls.stage as u8,
        concurrent: false,
        summary: calls.summary,
    })
}

pub fn needs_claude(task: &str) -> Failure {
    Failure::environment(format!("`claude` is not on PATH, and only it can {task}"))
        .hint("install Claude Code (npm install -g @anthropic-ai/claude-code), or choose another --assistant")
}

/// A record made under another `CLAUDE_CONFIG_DIR` is out of this `claude`'s reach.
fn check_in_use(disk: &Disk<'_>, file: &Path, in_use: &Document) -> Result<()> {
    if disk.real(file) == disk.real(&in_use.file) {
        return Ok(());
    }
    let failure = Failure::request(format!(
        "this was installed in {}, but `claude` now uses {}",
        file.display(),
        in_use.file.display()
    ));
    Err(failure.hint("set CLAUDE_CONFIG_DIR as it was then, and remove the entry first").into())
}

pub enum ClaudeServers {
    User,
    Project,
}

impl DocumentRules for ClaudeServers {
    /// What `claude mcp add-json` keeps of an entry.
    fn normalise(&self, value: &Value) -> Value {
        let Some(config) = value.as_object() else { return value.clone() };
        let kept: &[&str] = if config.contains_key("command") {
            &["command", "args", "env", "timeout", "alwaysLoad"]
        } else {
            &["type", "url", "headers", "headersHelper", "timeout", "alwaysLoad", "oauth"]
        };
        let is_empty = |value: &Value| {
            value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|map| map.is_empty())
        };
        let tidy = |(key, value): (&String, &Value)| {
            let mut value = value.clone();
            match (key.as_str(), &mut value) {
                ("type", Value::String(kind)) if kind == "streamable-http" => {
                    *kind = "http".to_owned()
                }
                ("oauth", Value::Object(oauth)) => oauth.retain(|key, _| {
                    ["clientId", "callbackPort", "scopes"].contains(&key.as_str())
                }),
                _ => {}
            }
            (kept.contains(&key.as_str()) && !is_empty(&value)).then(|| (key.clone(), value))
        };
        config.iter().filter_map(tidy).collect()
    }

    fn is_off_limits(&self) -> bool {
        matches!(self, Self::User)
    }

    fn conceal(&self, mut job: Job) -> Job {
        if let Some([_, verb, _, json, ..]) = job.calls.last_mut().map(Vec::as_mut_slice)
            && verb == "add-json"
        {
            job.input = std::mem::replace(json, "-".to_owned());
        }
        job
    }

    fn delegate(
        &self,
        disk: &Disk<'_>,
        address: &Address,
        is_present: bool,
        after: Option<&Value>,
        _: &ExistsAfter<'_>,
    ) -> Result<Option<Job>> {
        let (machine, file) = (disk.machine, address.file());
        let [table @ .., _, name] = address.keys() else { return Ok(None) };
        let (scope, cwd) = match (self, file.parent()) {
            // Where `.mcp.json` is a link, `claude` refuses to write; the file it leads to is edited.
            (Self::Project, Some(root)) if file.ends_with(".mcp.json") => {
                (Scope::Project.as_str(), root)
            }
            (Self::Project, _) => return Ok(None),
            (Self::User, _) => {
                check_in_use(disk, file, &servers(disk, &Site::User))?;
                match table {
                    [_, project] => (Scope::Local.as_str(), Path::new(project)),
                    _ => (Scope::User.as_str(), machine.home.as_path()),
                }
            }
        };
        // `claude` reaches a project's servers only from within. Once the folder is gone, or is part
        // of another repository, no session loads them either.
        if !table.is_empty() && (!cwd.exists() || disk.checkout(cwd).main_worktree() != cwd) {
            return Ok(None);
        }
        let json = after.map(Value::to_string);
        let mut calls = Vec::new();
        if is_present {
            calls.push(vec!["mcp", "remove", name, "-s", scope]);
        }
        if let Some(json) = &json {
            calls.push(vec!["mcp", "add-json", name, json, "-s", scope]);
        }
        let verb = if after.is_some() { "registered" } else { "removed" };
        let summary = format!("claude {verb} the server {name} ({scope} scope)");
        match (self, job(machine, cwd, Calls::new(Stage::Server, &calls, summary))) {
            // Only the user's file is locked while `claude` rewrites it.
            (Self::User, Some(job)) => Ok(Some(Job { concurrent: true, ..job })),
            (Self::User, None) => {
                Err(needs_claude(&format!("change its {scope}-scope servers")).into())
            }
            (Self::Project, job) => Ok(job),
        }
    }
}

pub struct Settings;

impl DocumentRules for Settings {
    fn is_switch(&self, keys: &[String]) -> bool {
        matches!(keys, [section, _] if section == PLUGINS)
    }

    fn can_be_overridden(&self) -> bool {
        true
    }

    fn overridden(
        &self,
        _: &Disk<'_>,
        document: &Document,
        value_of: &ValueOf<'_>,
        held: &[Held<'_>],
    ) -> Result<Vec<(usize, String)>> {
        let settings = &*value_of(document)?;
        let ignored = why_ignored(settings);
        Ok(reasons(held, |held| match (&ignored, held.address.keys()) {
            (Some(why), _) => Some(format!("Claude Code ignores the whole file, because {why}")),
            (None, [key, ..]) if key == "hooks" && settings["disableAllHooks"] == true => {
                Some("\"disableAllHooks\" switches every hook off".to_owned())
            }
            _ => None,
        }))
    }

    fn delegate(
        &self,
        disk: &Disk<'_>,
        address: &Address,
        _: bool,
        after: Option<&Value>,
        exists_after: &ExistsAfter<'_>,
    ) -> Result<Option<Job>> {
        let (machine, file) = (disk.machine, address.file());
        let [section, name] = address.keys() else { return Ok(None) };
        let is_users = disk.real(file) == disk.real(&settings(machine, &Site::User).file);
        let project = file.ancestors().nth(2).filter(|_| !is_users);
        let scope = if file.ends_with(LOCAL_SETTINGS) { Scope::Local } else { Scope::Project };
        let site = project.map_or(Site::User, |root| Site::new(scope, root));
        let registry =
            PluginRegistry { disk, dir: PRODUCT.dir(machine, &Site::User).join("plugins") };
        let calls = match section.as_str() {
            MARKETPLACES if is_users => registry.marketplace(name, after),
            PLUGINS => registry.plugin(name, &site, after, exists_after),
            _ => None,
        };
        Ok(calls.and_then(|calls| job(machine, project.unwrap_or(&machine.home), calls)))
    }
}

/// The mistakes after which Claude Code drops a settings file without a word.
pub fn why_ignored(settings: &Value) -> Option<String> {
    type Check = (&'static [&'static str], fn(&Value) -> bool, &'static str);
    let checks: [Check; 8] = [
        (&["model"], Value::is_string, "a string"),
        (&["env"], Value::is_object, "an object"),
        (&["permissions"], Value::is_object, "an object"),
        (&["permissions", "allow"], Value::is_array, "a list"),
        (&["permissions", "ask"], Value::is_array, "a list"),
        (&["permissions", "deny"], Value::is_array, "a list"),
        (&["disableAllHooks"], Value::is_boolean, "true or false"),
        (&["enabledPlugins"], Value::is_object, "an object"),
    ];
    let mistyped = checks
        .iter()
        .find(|(keys, is_right, _)| lookup(settings, keys).is_some_and(|value| !is_right(value)));
    if let Some((keys, _, expected)) = mistyped {
        return Some(format!("\"{}\" is not {expected}", keys.join(".")));
    }
    let groups = settings["hooks"]["PreToolUse"].as_array()?;
    let mut handlers = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    handlers
        .any(|handler| handler["type"] == "command" && !handler["command"].is_string())
        .then(|| "a PreToolUse hook has no \"command\"".to_owned())
}
