//! Installed bundles, in the real assistants.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::clients::{self, claude, opencode};
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{Sandbox, files_containing, read_json, write};

const EVERYTHING: &str = "@modelcontextprotocol/server-everything";

fn pack(sandbox: &Sandbox, name: &str, server: Value, rest: Value) {
    let mut manifest = json!({"manifest_version": "0.3", "name": name, "version": "1.0.0",
        "description": "A server", "author": {"name": "Ada"}, "server": server});
    manifest.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    write(sandbox.root.join("src/manifest.json"), manifest.to_string());
    sandbox.rigger("bundle pack ../src server.mcpb").ok();
}

/// A package and all that it needs, found as Node finds them.
fn gather(package: PathBuf, found: &mut BTreeSet<PathBuf>) {
    let manifest = read_json(package.join("package.json"));
    if !found.insert(package.clone()) {
        return;
    }
    let lists = ["dependencies", "peerDependencies"].map(|list| manifest[list].as_object());
    for name in lists.into_iter().flatten().flat_map(|list| list.keys()) {
        let mut places = package.ancestors().map(|above| above.join("node_modules").join(name));
        places.find(|place| place.is_dir()).into_iter().for_each(|place| gather(place, found));
    }
}

fn copy_everything(to: &Path) {
    let (modules, mut packages) = (clients::node_modules(), BTreeSet::new());
    gather(modules.join(EVERYTHING), &mut packages);
    let files = packages.iter().flat_map(walkdir::WalkDir::new).map(Result::unwrap);
    for file in files.filter(|entry| entry.file_type().is_file()) {
        write(to.join(file.path().strip_prefix(&modules).unwrap()), fs::read(file.path()).unwrap());
    }
}

#[test]
fn a_node_bundle_of_the_reference_server_connects() {
    let sandbox = clients::sandbox();
    copy_everything(&sandbox.root.join("src/node_modules"));
    let entry = format!("node_modules/{EVERYTHING}/dist/index.js");
    let config = json!({"command": "node", "args": [format!("${{__dirname}}/{entry}"), "stdio"]});
    let server = json!({"type": "node", "entry_point": entry, "mcp_config": config});
    pack(&sandbox, "everything", server, json!({"compatibility": {"runtimes": {"node": ">=18"}}}));
    let install = "install ./server.mcpb --assistant claude,opencode --yes --test";
    sandbox.rigger(install).ok().says("mcp-servers/everything").says("2 passed");
    claude::servers(&sandbox).assert_connected(&["everything"]);
    opencode::servers(&sandbox).assert_connected(&["everything"]);
    sandbox.rigger("check").ok();
}

#[test]
fn a_binary_bundle_gets_every_type_of_option_at_either_scope() {
    for scope in ["user", "project"] {
        let mut sandbox = clients::sandbox();
        let double = StdioServer::new(&sandbox, "--report KEY --report LEVEL --report NAME");
        write(sandbox.root.join("src/server"), fs::read(&double.command).unwrap());
        let options = ["count", "loud", "file", "folders"];
        let mut args = double.args.clone();
        args.extend(options.map(|key| format!("${{user_config.{key}}}")));
        let env = json!({"KEY": "${user_config.key}", "LEVEL": "${user_config.level}",
            "NAME": "${user_config.name}"});
        let config = json!({"command": "${__dirname}/server", "args": args, "env": env});
        let mut options = json!({
            "name": {"type": "string", "required": true},
            "level": {"type": "string"},
            "key": {"type": "string", "sensitive": true, "required": true},
            "count": {"type": "number", "min": 1, "max": 9},
            "loud": {"type": "boolean", "default": true},
            "file": {"type": "file", "default": "${DOCUMENTS}/notes.txt"},
            "folders": {"type": "directory", "multiple": true},
        });
        for option in options.as_object_mut().unwrap().values_mut() {
            (option["title"], option["description"]) = ("Title".into(), "About".into());
        }
        let server = json!({"type": "binary", "entry_point": "server", "mcp_config": config});
        pack(&sandbox, "options", server, json!({"user_config": options}));
        sandbox.set("MY_KEY", "open-sesame");
        let answers = "--secret-env key=MY_KEY --set 'name=Ada L' --set count=3 \
            --set folders=/a --set folders=~/b";
        let install = "install ./server.mcpb --assistant claude,opencode --yes";
        sandbox.rigger(&format!("{install} --scope {scope} {answers}")).ok();
        assert!(files_containing(&sandbox.root, "open-sesame").is_empty());

        let in_home = |path| sandbox.home.join(path).display().to_string();
        let expected = ["3", "true", &in_home("Documents/notes.txt"), "/a", &in_home("b")];
        for servers in [claude::servers, opencode::servers] {
            let before = double.starts().len();
            servers(&sandbox).assert_connected(&["options"]);
            let start = &double.starts()[before];
            assert_eq!(start.args[start.args.len() - expected.len()..], expected);
            assert_eq!(json!(start.env), json!({"KEY": "open-sesame", "NAME": "Ada L"}));
        }
    }
}
