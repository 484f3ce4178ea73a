//! Whether `server` can start: its command, its entry point and its platform overrides.

use super::contents::{BundleContents, FilePresence};
use crate::bundle::manifest::{Platform, ServerKind};
use crate::bundle::{entry, variables};
use crate::formats::document::StepRef;
use crate::formats::shape::{NodeAt, did_you_mean};
use crate::model::diagnostic::Diagnostic;
use crate::security::credentials::{self, Certainty, ServerField};

const INTERPRETERS: [&str; 3] = ["node", "python", "python3"];

/// `mcp_config`, then each of its overrides.
pub fn configs<'a>(root: &NodeAt<'a>) -> Vec<NodeAt<'a>> {
    let Some(base) = root.find(&["server", "mcp_config"]) else { return Vec::new() };
    [vec![base.clone()], base.fields_of("platform_overrides")].concat()
}

pub fn check(root: &NodeAt, contents: &dyn BundleContents, found: &mut Vec<Diagnostic>) {
    let Some(server) = root.get("server") else { return };
    let kind = server.string("type").and_then(|(_, word)| word.parse().ok());
    let files = Programs { kind, contents, entry_point: server.string("entry_point") };
    let configs = configs(root);
    let mut programs = Vec::new();
    for config in &configs {
        programs.extend(files.programs(config));
        found.extend(files.relative_program(config));
        found.extend(literal_secrets(config));
    }
    let entry_point = files.entry_point_name();
    // One missing file is one problem, however many places name it.
    if !programs.iter().any(|(name, _)| name.is_some() && *name == entry_point) {
        found.extend(files.unused_entry_point());
    }
    found.extend(programs.into_iter().map(|(_, problem)| problem));
    if let Some((at, "uv")) = server.string("type")
        && let Some(complaint) = contents.presence("pyproject.toml").complaint()
    {
        let message = format!("uv finds the dependencies in pyproject.toml, which {complaint}");
        found.push(at.warning("bundle-missing-file", message));
    }
    if let [base, overrides @ ..] = configs.as_slice() {
        found.extend(empty_command(root, base));
        let base_env = base.fields_of("env");
        found.extend(overrides.iter().filter_map(|at| platform_override(&base_env, at)));
    }
}

struct Programs<'a> {
    kind: Option<ServerKind>,
    entry_point: Option<(NodeAt<'a>, &'a str)>,
    contents: &'a dyn BundleContents,
}

impl Programs<'_> {
    fn entry_point_name(&self) -> Option<String> {
        entry::normal_name(self.entry_point.as_ref()?.1).ok()
    }

    fn presence(&self, path: &str) -> FilePresence {
        // Windows adds the one ending, and Node the other.
        let ending = match self.kind {
            Some(ServerKind::Node) => ".js",
            _ => ".exe",
        };
        match self.contents.presence(path) {
            FilePresence::Missing => self.contents.presence(&format!("{path}{ending}")),
            presence => presence,
        }
    }

    /// The files that `config` runs and the bundle lacks. Other arguments may name files to come.
    fn programs(&self, config: &NodeAt) -> Vec<(Option<String>, Diagnostic)> {
        let command = config.string("command");
        let is_script = command.as_ref().is_some_and(|(_, word)| INTERPRETERS.contains(word));
        let entry_point = self.entry_point_name().filter(|_| self.entry_point_is_file());
        let args = config.items_of("args").into_iter().filter_map(NodeAt::with_text);
        let run_args = args.enumerate().filter_map(|(index, (at, word))| {
            let bundled = variables::bundled_path(word);
            let is_first = is_script && index == 0 && bundled.is_some();
            let path = bundled.unwrap_or_else(|| word.to_owned());
            let is_entry = entry_point.is_some() && entry::normal_name(&path).ok() == entry_point;
            (is_first || is_entry).then_some((at, path))
        });
        let run_command = command.and_then(|(at, word)| Some((at, variables::bundled_path(word)?)));
        let absent = |(at, path): (NodeAt, String)| {
            let complaint = self.presence(&path).complaint()?;
            let message = format!("the server cannot start: `{path}` {complaint}");
            let problem = at.warning("bundle-no-program", message);
            Some((
                entry::normal_name(&path).ok(),
                problem.fix("build the server, or correct the path"),
            ))
        };
        run_command.into_iter().chain(run_args).filter_map(absent).collect()
    }

    /// `uv run` also takes the name of a script that `pyproject.toml` declares.
    fn entry_point_is_file(&self) -> bool {
        let is_path = |(_, path): &(NodeAt, &str)| path.contains(['/', '.']);
        self.kind != Some(ServerKind::Uv) || self.entry_point.as_ref().is_some_and(is_path)
    }

    fn unused_entry_point(&self) -> Option<Diagnostic> {
        let (at, path) = self.entry_point.as_ref().filter(|_| self.entry_point_is_file())?;
        let message = match path.trim() {
            "" => "the entry point is empty".to_owned(),
            _ => format!("the entry point `{path}` {}", self.presence(path).complaint()?),
        };
        Some(at.warning("bundle-missing-file", message))
    }

    /// Hosts do not start the server in the bundle's folder.
    fn relative_program(&self, config: &NodeAt) -> Option<Diagnostic> {
        let (mut at, mut word) = config.string("command")?;
        if INTERPRETERS.contains(&word) {
            (at, word) = config.items_of("args").into_iter().next()?.with_text()?;
        } else if !word.contains('/') {
            return None;
        }
        let name = entry::normal_name(word).ok()?;
        (self.contents.presence(&name) == FilePresence::Present).then(|| {
            let message = "a relative path is looked up in the host's folder, not the bundle's";
            at.warning("bundle-relative-path", message).fix(format!("write ${{__dirname}}/{name}"))
        })
    }
}

/// An empty command does no harm where every supported platform overrides it.
fn empty_command(root: &NodeAt, config: &NodeAt) -> Option<Diagnostic> {
    let (at, _) = config.string("command").filter(|(_, command)| command.trim().is_empty())?;
    let listed = root.get("compatibility").map(|all| all.items_of("platforms")).unwrap_or_default();
    let mut platforms: Vec<_> = listed.iter().filter_map(|item| item.node.as_str()).collect();
    if platforms.is_empty() {
        platforms.extend(Platform::WORDS);
    }
    let is_overridden = |platform| {
        let command = config.find(&["platform_overrides", platform, "command"]);
        command.and_then(NodeAt::with_text).is_some_and(|(_, command)| !command.is_empty())
    };
    (!platforms.into_iter().all(is_overridden))
        .then(|| at.warning("bundle-no-command", "the server cannot start: the command is empty"))
}

fn platform_override(base_env: &[NodeAt], at: &NodeAt) -> Option<Diagnostic> {
    if !Platform::WORDS.contains(&at.key) {
        let choices = format!("use one of {}", Platform::WORDS.join(", "));
        let fix = did_you_mean(at.key, Platform::WORDS.to_vec()).unwrap_or(choices);
        let message = "not a platform, so this is never applied";
        return Some(at.key_warning("bundle-override", message).fix(fix));
    }
    let env = at.get("env")?;
    let kept: foldhash::HashSet<_> = env.fields().iter().map(|it| it.key).collect();
    let lost = base_env.iter().find(|variable| !kept.contains(variable.key))?;
    let message = format!("this replaces the whole of `env`, so {} is not set here", lost.key);
    Some(env.key_warning("bundle-override", message).fix("repeat every variable"))
}

fn literal_secrets(config: &NodeAt) -> Vec<Diagnostic> {
    let mut launch = config.node.to_value();
    // Each override is checked as a config of its own.
    if let Some(fields) = launch.as_object_mut() {
        fields.shift_remove("platform_overrides");
    }
    let warning = |field: &ServerField| {
        let place = field.steps.iter().try_fold(config.clone(), |at, step| match *step {
            StepRef::Key(key) => at.get(key),
            StepRef::Index(index) => at.dotted_items().into_iter().nth(index),
        });
        (place.as_ref().unwrap_or(config))
            .warning("bundle-secret", "this looks like a credential, and anyone can read a bundle")
            .fix("ask for it with a `sensitive` option in `user_config`")
    };
    credentials::in_server(&launch, Certainty::Possible).iter().map(warning).collect()
}
