//! The files and folders that a manifest points to.

use std::path::Path;

use crate::assistants::render::scripts;
use crate::catalog::plugin::{HOOKS_FILE, declared};
use crate::formats::json::Node;
use crate::formats::paths;
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::validate::document;
use crate::validate::report::{FileKind, FileReport};

const KEYS: &str =
    "commands agents skills outputStyles themes workflows monitors hooks lspServers mcpServers";

/// Checks the paths in `owner`, a manifest or its `experimental` object.
pub fn check_paths(root: &Path, owner: &NodeAt, out: &mut Vec<Diagnostic>) {
    for component in KEYS.split(' ').filter_map(|key| owner.get(key)) {
        let mut paths = component.one_or_many();
        if component.key == "commands" {
            paths.extend(component.fields().iter().filter_map(|command| command.get("source")));
        }
        for (place, path) in paths.into_iter().filter_map(NodeAt::with_text) {
            out.extend(check_path(root, component.key, &place, path));
        }
    }
}

fn check_path(root: &Path, component: &str, place: &NodeAt, path: &str) -> Option<Diagnostic> {
    if paths::climbs(path) {
        return Some(climbing(place));
    }
    if !path.starts_with("./") {
        // A URL, or a path that the schema has refused.
        return None;
    }
    let Ok(metadata) = document::below(root, path).metadata() else {
        let error =
            place.error("missing-path", "there is no such file or folder, so nothing loads");
        return Some(error.fix("paths start at the plugin's root, above `.claude-plugin`"));
    };
    let ignored = |ending| {
        let message = format!("Claude Code ignores a file here unless it ends in `{ending}`");
        (!path.ends_with(ending)).then(|| place.warning("wrong-path-kind", message))
    };
    match (component, metadata.is_dir()) {
        ("skills", false) => Some(
            (place.error("wrong-path-kind", "a skill is a folder, and this is a file"))
                .fix("name the folder that holds SKILL.md"),
        ),
        ("mcpServers", true) => {
            Some(place.error("wrong-path-kind", "this is a folder, not a file"))
        }
        ("commands" | "outputStyles", false) => ignored(".md"),
        ("workflows", false) => ignored(".js"),
        _ => None,
    }
}

pub fn climbing(place: &NodeAt) -> Diagnostic {
    let error = place.error("escaping-path", "Claude Code refuses a path with `..`");
    error.fix("paths start at the folder that holds `.claude-plugin`, and stay inside it")
}

/// A hooks file that does not parse takes the whole plugin down, servers included.
pub fn check_hooks(root: &Path, manifest: Option<&NodeAt>) -> Vec<FileReport> {
    const OUTCOME: &str = "the whole plugin fails to load";
    let named = manifest.and_then(|manifest| manifest.get("hooks")).map(|h| h.one_or_many());
    let named = named.iter().flatten().filter_map(|hooks| hooks.node.as_str()?.strip_prefix("./"));
    let paths: indexmap::IndexSet<_> = named.chain([HOOKS_FILE]).collect();
    let check = |path| {
        let mut file = document::open_below(root, path, FileKind::Hooks)?;
        let out = &mut file.diagnostics;
        if let Some(hooks) = parse_hooks(&file.text, OUTCOME, out) {
            check_hook_scripts(root, &NodeAt::new(&hooks, ""), out);
        }
        Some(file)
    };
    paths.into_iter().filter(|path| !paths::climbs(path)).filter_map(check).collect()
}

pub fn parse_hooks<'a>(
    text: &'a str,
    outcome: &str,
    out: &mut Vec<Diagnostic>,
) -> Option<Node<'a>> {
    let root = document::parse_without_bom(text, outcome, out)?;
    let hooks = NodeAt::new(&root, "");
    if hooks.get("hooks").or(hooks.get("modules")).is_none() {
        let error = hooks.error("missing-key", format!("`hooks` is missing; {outcome}"));
        out.push(error.fix(r#"wrap the events in {"hooks": …}"#));
    }
    Some(root)
}

/// A hook that cannot start lets the action that it guards go through.
fn check_hook_scripts(root: &Path, file: &NodeAt, out: &mut Vec<Diagnostic>) {
    for (place, command) in
        declared::hooks(file).iter().filter_map(|(.., hook)| hook.string("command"))
    {
        let exists = |path: &str| document::below(root, path).exists();
        for script in scripts::missing("${CLAUDE_PLUGIN_ROOT}", command, exists) {
            let message = format!("the plugin has no `{script}`, so the hook cannot start");
            let warning = place.warning("missing-program", message);
            out.push(warning.fix("correct the path, or commit the file"));
        }
    }
}
