//! The servers of a plugin that is not Claude Code's, put in Claude Code's terms.

use serde_json::Value;

use crate::catalog::references::PLUGIN_ROOT;
use crate::formats::variables;
use crate::mcp::dialect::{self, rewrite};

/// What other clients call a plugin's folders.
const SPELLINGS: [(&str, &str); 9] = [
    ("${extensionPath}", "${CLAUDE_PLUGIN_ROOT}"),
    ("${PLUGIN_ROOT}", "${CLAUDE_PLUGIN_ROOT}"),
    ("${CURSOR_PLUGIN_ROOT}", "${CLAUDE_PLUGIN_ROOT}"),
    ("${COPILOT_PLUGIN_ROOT}", "${CLAUDE_PLUGIN_ROOT}"),
    ("${PLUGIN_DATA}", "${CLAUDE_PLUGIN_DATA}"),
    ("${COPILOT_PLUGIN_DATA}", "${CLAUDE_PLUGIN_DATA}"),
    ("${workspacePath}", "${CLAUDE_PROJECT_DIR}"),
    ("${pathSeparator}", "/"),
    ("${/}", "/"),
];

pub fn respelt(text: &str) -> String {
    SPELLINGS.iter().fold(text.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours))
}

/// `is_file` says whether the plugin has a file at a path.
pub fn adapt(server: &mut Value, is_file: impl Fn(&str) -> bool) {
    rewrite(server, &mut respelt);
    let Some(config) = server.as_object_mut() else { return };
    dialect::from_gemini(config);
    dialect::from_codex(config);
    if let Some(note) = config.shift_remove("note") {
        config.insert("description".to_owned(), note);
    }
    // Few clients take a working folder, so the plugin's own files are named in full.
    let root = format!("${{{PLUGIN_ROOT}}}");
    let cwd = config.get("cwd").and_then(Value::as_str);
    let starts_in_root = cwd.is_some_and(|cwd| [".", &root].contains(&cwd.trim_end_matches('/')));
    if starts_in_root {
        config.insert("cwd".to_owned(), root.as_str().into());
    }
    for (key, value) in config.iter_mut().filter(|it| it.0 == "command" || it.0 == "args") {
        rewrite(value, &mut |word| {
            let is_path = word.starts_with("./") || starts_in_root && key == "args";
            match is_path && is_file(word) {
                true => format!("{root}/{}", word.trim_start_matches("./")),
                false => word.to_owned(),
            }
        });
    }
}

/// The file of the plugin that the server starts, as its command or as its first argument.
pub fn own_program(server: &Value) -> Option<&str> {
    let mut words = [&server["command"], &server["args"][0]].into_iter().filter_map(Value::as_str);
    words
        .find_map(|word| word.strip_prefix("${CLAUDE_PLUGIN_ROOT}/"))
        .filter(|it| !it.contains('$'))
}

/// Gemini CLI also fills in `$NAME`. The variables in `optional` get an empty default.
pub fn brace_variables(server: &mut Value, optional: &[&str]) {
    rewrite(server, &mut |text| {
        variables::replace(text, &["${", "$"], |reference| {
            let default = if optional.contains(&reference.inside) { ":-" } else { "" };
            format!("${{{}{default}}}", reference.inside)
        })
    });
}
