//! The command line of a local server.

use std::path::Path;

use super::variables::PLUGIN_ROOT;
use super::{FieldRole, RuleContext, Value};
use crate::formats::paths;
use crate::formats::paths::program;
use crate::formats::shape::NodeAt;
use crate::mcp::packages;
use crate::mcp::shell::Shell;
use crate::model::diagnostic::Diagnostic;

const INTERPRETERS: [&str; 12] =
    ["node", "bun", "deno", "tsx", "python", "python3", "uv", "ruby", "php", "java", "sh", "bash"];
/// Their arguments name paths somewhere else.
const REMOTE_RUNNERS: [&str; 5] = ["docker", "podman", "ssh", "wsl", "kubectl"];
const SCRIPT_ENDINGS: [&str; 11] =
    [".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".php", ".jar", ".sh", ".bash", ".ps1"];

pub fn values<'a>(words: impl IntoIterator<Item = NodeAt<'a>>) -> Vec<Value<'a>> {
    let mut values: Vec<Value> = Vec::new();
    for (place, text) in words.into_iter().filter_map(NodeAt::with_text) {
        let runs_script = |shell: Shell| {
            let before = Vec::from_iter(values[1..].iter().map(|value| value.text));
            !shell.is_option(text) && shell.takes_script(&before)
        };
        let role = match values.first() {
            None => FieldRole::Command,
            Some(first) if Shell::of(first.text).is_some_and(runs_script) => FieldRole::Script,
            Some(_) => FieldRole::Argument,
        };
        values.push(Value { role, text, place });
    }
    values
}

pub fn blank(command: &NodeAt) -> Diagnostic {
    let message = "the command is blank, so the server cannot start";
    command.warning("unusable-command", message).fix("name the program to run")
}

pub fn check(values: &[Value], context: &RuleContext, out: &mut Vec<Diagnostic>) {
    let Some(command) = values.first().filter(|first| first.role == FieldRole::Command) else {
        return;
    };
    if command.text.trim().is_empty() {
        return out.push(blank(&command.place));
    }
    if is_whole_line(command.text) {
        let message =
            "no shell splits the command, so this looks for a program with spaces in its name";
        let fix = "keep only the program here, and list each argument on its own";
        return out.push(command.place.warning("unusable-command", message).fix(fix));
    }
    let name = program(command.text);
    if let Some(plugin) = context.plugin {
        out.extend(relative_program(command, values).map(|value| {
            let message = "this path is resolved in the user's project, not in the plugin";
            value
                .place
                .warning("relative-path", message)
                .fix(format!("start it with `{PLUGIN_ROOT}/`"))
        }));
        out.extend(values.iter().filter_map(|value| plugin_file(value, plugin.root)));
    }
    if context.shared {
        out.extend(unpinned(values));
        out.extend(values.iter().filter_map(|value| portability(name, value)));
    }
    if command.text.starts_with("~/") {
        let message = "`~` is not expanded, so the program is not found";
        out.push(command.place.warning("unusable-command", message).fix("refer to `HOME` instead"));
    }
}

/// Tells `npx -y server` from `C:\Program Files\node.exe`.
pub fn is_whole_line(command: &str) -> bool {
    let plain = super::variables::expand(command, "/");
    let Some((first, rest)) = plain.trim().split_once(char::is_whitespace) else { return false };
    !first.contains(['/', '\\', '{']) || rest.starts_with("--") || is_script(first)
}

pub fn is_interpreter(command: &str) -> bool {
    INTERPRETERS.contains(&program(command))
}

pub fn is_runner(command: &str) -> bool {
    let runners = ["npx", "npm", "bunx", "pnpx", "pnpm", "yarn", "uvx", "pipx", "dnx", "go", "cmd"];
    runners.contains(&program(command)) || is_container_tool(command)
}

pub fn is_container_tool(command: &str) -> bool {
    ["docker", "podman", "nerdctl"].contains(&program(command))
}

pub fn is_script(path: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '\\', '$', '~', '-', '%', '@']) && !path.contains([':', ' '])
}

/// The command, or an interpreter's script, if only the working folder says where it is.
fn relative_program<'a>(command: &'a Value, values: &'a [Value]) -> Option<&'a Value<'a>> {
    if command.text.contains(['/', '\\']) && is_relative(command.text) {
        return Some(command);
    }
    let mut arguments = values.iter().filter(|value| value.role == FieldRole::Argument);
    let sets_folder = arguments.clone().any(|argument| argument.text.contains(PLUGIN_ROOT));
    let script = arguments.find(|argument| is_script(argument.text))?;
    (is_interpreter(command.text) && !sets_folder && is_relative(script.text)).then_some(script)
}

fn plugin_file(value: &Value, root: Option<&Path>) -> Option<Diagnostic> {
    let (_, after) = value.text.split_once(PLUGIN_ROOT)?;
    let mut path = after.strip_prefix(['/', '\\'])?;
    if value.role == FieldRole::Script {
        path = path.split([' ', '"', '\'', ';', '&', '|']).next()?;
    }
    if paths::escapes(path, 0) {
        let message = "this path leaves the plugin, and only the plugin's folder is installed";
        return Some(
            value.place.warning("escaping-path", message).fix("move the file into the plugin"),
        );
    }
    // Any other path may be one that the server creates.
    let must_exist = value.role == FieldRole::Command || is_script(path);
    let path = path.trim_start_matches(['/', '\\']).replace('\\', "/");
    (must_exist && !path.contains(['$', ':']) && !root?.join(&path).exists()).then(|| {
        let message = format!("the plugin has no `{path}`, so the server cannot start");
        let fix = "correct the path, or commit the file: no build runs at install";
        value.place.warning("missing-program", message).fix(fix)
    })
}

fn unpinned(values: &[Value]) -> Vec<Diagnostic> {
    let is_word = |it: &&Value| {
        matches!(it.role, FieldRole::Command | FieldRole::Argument | FieldRole::Script)
    };
    let words: Vec<_> = values.iter().take_while(is_word).map(|value| value.text).collect();
    let warning = |package: packages::PackageRef| {
        let message = format!("`{}` runs whatever is published next, unreviewed", package.shown());
        values[package.word].place.warning("unpinned-package", message).fix(package.how_to_pin())
    };
    packages::unpinned(&words, []).into_iter().map(warning).collect()
}

fn portability(program: &str, value: &Value) -> Option<Diagnostic> {
    let path = value.text.split_once('=').map_or(value.text, |(_, path)| path).replace('\\', "/");
    let is_elsewhere = REMOTE_RUNNERS.contains(&program) && !path.contains(':');
    let path = path.strip_prefix("C:").unwrap_or(&path);
    let user = path.strip_prefix("/Users/").or(path.strip_prefix("/home/"))?;
    (!is_elsewhere && !user.starts_with(['$', '%']) && !user.starts_with("linuxbrew")).then(|| {
        let message = "this path is in one person's home folder, and other machines lack it";
        value
            .place
            .warning("machine-path", message)
            .fix("build it from a variable, such as `${HOME}`")
    })
}
