//! A sandbox with the real programs on `PATH`.

use std::path::PathBuf;

use crate::support::sandbox::Sandbox;

const OFFLINE: [(&str, &str); 8] = [
    ("DISABLE_AUTOUPDATER", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ("npm_config_offline", "true"),
    ("DO_NOT_TRACK", "1"),
];

/// The `node_modules` folder that holds the clients.
pub fn node_modules() -> PathBuf {
    let prefix = std::env::var_os("RIGGER_TEST_CLIENTS").expect(
        "set RIGGER_TEST_CLIENTS to the npm prefix that holds the clients, as .ci/run does",
    );
    PathBuf::from(prefix).join("node_modules")
}

pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let node = which::which("node").expect("the clients need node");
    let mut path: Vec<PathBuf> = std::env::split_paths(&sandbox.env["PATH"]).collect();
    path.splice(1..1, [node_modules().join(".bin"), node.parent().unwrap().to_owned()]);
    sandbox.set("PATH", std::env::join_paths(path).unwrap());
    for (name, value) in OFFLINE {
        sandbox.set(name, value);
    }
    sandbox
}
