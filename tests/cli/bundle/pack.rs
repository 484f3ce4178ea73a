//! `pack`.

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{manifest, project};
use crate::support::sandbox::{Sandbox, snapshot, write, write_executable};

const MIB: usize = 1024 * 1024;

fn token() -> String {
    format!("ghp_{}", "q7Lm2ZxR9".repeat(4))
}

fn packed_names(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rigger("bundle pack src").ok();
    sandbox.rigger("bundle unpack src.mcpb out").ok();
    snapshot(&sandbox.project.join("out")).into_keys().collect()
}

#[track_caller]
fn refuses(sandbox: &Sandbox, message: &str) {
    sandbox.rigger("bundle pack src dist/a.mcpb").exits(1).says(message);
    assert!(!sandbox.project.join("dist").exists());
}

#[test]
fn files_of_every_size_come_back_as_they_were() {
    let (sandbox, src) = project();
    let lines: String = (0..500_000).map(|n| format!("line {n}\n")).collect();
    for size in [0, 1, 2 * MIB, 2 * MIB + 1, 5 * MIB] {
        write(src.join(format!("data/größe {size}")), &lines[..size]);
    }
    write_executable(src.join("bin/tool"), "#!/bin/sh");
    packed_names(&sandbox);
    assert!(snapshot(&sandbox.project.join("out")) == snapshot(&src));
}

#[test]
fn the_same_files_give_the_same_bytes() {
    let (mut sandbox, src) = project();
    let fill = |folder: &Path, numbers: Vec<usize>| {
        numbers.iter().for_each(|n| write(folder.join(format!("d{}/{n}", n % 7)), "x".repeat(*n)));
    };
    let copy = sandbox.project.join("copy");
    fill(&src, (0..1100).collect());
    fill(&copy, (0..1100).rev().collect());
    for name in ["server/index.js", "manifest.json"] {
        write(copy.join(name), fs::read(src.join(name)).unwrap());
        let file = fs::File::options().write(true).open(copy.join(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let report = sandbox.rigger("bundle pack src --json").ok().json();
    sandbox.set("RAYON_NUM_THREADS", "7");
    sandbox.set("TZ", "Asia/Tokyo");
    sandbox.rigger("bundle pack copy").ok();
    let bytes = fs::read(sandbox.project.join("src.mcpb")).unwrap();
    assert!(bytes == fs::read(sandbox.project.join("copy.mcpb")).unwrap());
    assert_eq!(report["sha256"], hex::encode(Sha256::digest(&bytes)));
    assert_eq!((&report["size"], &report["files"]), (&json!(bytes.len()), &json!(1102)));
}

#[test]
fn default_exclusions_and_the_ignore_file_apply() {
    let (sandbox, src) = project();
    write(src.join(".mcpbignore"), "\u{feff}Tests/\r\n  !keep.log  \r\n# note\r\n!tests/a.js\r\n");
    let left_out =
        [".env.local", ".git/HEAD", "a/B.LOG", "a.d.ts", "node_modules/.bin/a", "tests/a.js"];
    for name in left_out.into_iter().chain(["keep.log", "lib/tests"]) {
        write(src.join(name), "");
    }
    assert_eq!(
        packed_names(&sandbox),
        ["keep.log", "lib/tests", "manifest.json", "server/index.js"]
    );
}

#[test]
fn a_folder_of_code_is_packed_whatever_its_name_ends_in() {
    let (sandbox, src) = project();
    write(src.join(".mcpbignore"), "old.map\n");
    let names = "Iterator.map console.log a.d.ts a.tsbuildinfo a.mcpb tsconfig.json yarn.lock \
        package-lock.json npm-debug.logger Thumbs.db .environments";
    let mut kept: Vec<_> = names.split(' ').map(|it| format!("node_modules/a/{it}/a.js")).collect();
    kept.extend(["node_modules/array.map/a.js", "server/world.map/a.js"].map(String::from));
    let left_out = ".envs/prod old.map/a.js lib/.envs/prod lib/a.dist-info/a.log \
        node_modules/a/.env node_modules/a/.git/HEAD node_modules/array.map/a.js.map";
    for name in left_out.split(' ').chain(kept.iter().map(String::as_str)) {
        write(src.join(name), "");
    }
    #[cfg(unix)]
    {
        write(src.join("own/.envs/prod"), "");
        std::os::unix::fs::symlink("../own", src.join("node_modules/own")).unwrap();
    }
    kept.extend(["manifest.json", "server/index.js"].map(String::from));
    kept.sort();
    assert_eq!(packed_names(&sandbox), kept);
}

#[test]
fn the_output_is_never_packed_and_replaces_only_a_bundle() {
    let (sandbox, src) = project();
    let pack =
        || sandbox.rigger("bundle pack src src/out.zip --json").ok().json()["sha256"].clone();
    assert_eq!(pack(), pack());
    let before = snapshot(&src);
    for output in ["src/manifest.json", "src/server"] {
        sandbox.rigger(&format!("bundle pack src {output}")).exits(1).says("is no bundle");
    }
    assert_eq!(snapshot(&src), before);
}

#[test]
fn a_dry_run_lists_the_files_and_writes_nothing() {
    let (sandbox, _) = project();
    let before = snapshot(&sandbox.project);
    let dry = sandbox.rigger("bundle pack src new/a.mcpb --dry-run").ok().says("server/index.js");
    assert_eq!(snapshot(&sandbox.project), before);
    dry.says(sandbox.rigger("bundle pack src --json").json()["sha256"].as_str().unwrap());
}

#[test]
fn a_bundle_that_cannot_run_is_refused() {
    let (sandbox, src) = project();
    for (ignored, message) in [("server", "is left out by"), ("*.json", "would be left out")] {
        write(src.join(".mcpbignore"), ignored);
        refuses(&sandbox, message);
    }
    fs::remove_file(src.join(".mcpbignore")).unwrap();
    for (key, value, message) in [
        ("args", json!(["${__dirname}/absent.js"]), "`absent.js` does not exist"),
        ("args", json!(["${__dirname}/../src/server/index.js"]), "outside the bundle"),
        ("env", json!({"A": "${user_config.key}"}), "no option `key`"),
        ("cwd", json!("."), "`cwd` is not allowed here"),
    ] {
        let mut broken = manifest();
        broken["server"]["mcp_config"][key] = value;
        write(src.join("manifest.json"), broken.to_string());
        refuses(&sandbox, message);
    }
    fs::remove_file(src.join("manifest.json")).unwrap();
    refuses(&sandbox, "rigger bundle init");
}

#[test]
fn a_credential_stops_the_pack_unless_forced() {
    let (sandbox, src) = project();
    write(src.join("config.js"), format!("\n\nconst token = '{}'", token()));
    refuses(&sandbox, "config.js:3: a GitHub token");
    sandbox.rigger("bundle pack src --force").ok().says("config.js:3").never_says(&token());
}

#[test]
fn a_credential_is_found_wherever_it_lies_in_a_large_file() {
    let (sandbox, src) = project();
    write(src.join("big"), format!("{}{}\n{}", "\n".repeat(2 * MIB - 10), token(), token()));
    let found = sandbox.rigger("bundle pack src --force --json").ok().json();
    let lines: Vec<_> =
        found["credentials"].as_array().unwrap().iter().map(|it| &it["line"]).collect();
    assert_eq!(lines, [2 * MIB - 9, 2 * MIB - 8]);
}

#[test]
fn credentials_in_dependencies_are_only_reported() {
    let (sandbox, src) = project();
    write(src.join("node_modules/a/test/key.js"), token());
    write(src.join("server/lib/b/key.py"), token());
    write(src.join("server/lib/b-1.0.dist-info/METADATA"), "");
    sandbox.rigger("bundle pack src").ok().says("key.js:1").says("key.py:1");
}

#[cfg(unix)]
mod on_unix {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_only_inside_the_folder() {
        let (sandbox, src) = project();
        write(sandbox.project.join("private"), "");
        for (target, message) in
            [("../private", "out of the folder"), ("absent", "to nothing"), (".", "that it is in")]
        {
            symlink(target, src.join("link")).unwrap();
            refuses(&sandbox, message);
            fs::remove_file(src.join("link")).unwrap();
        }
        symlink("server", src.join("link")).unwrap();
        symlink("../private", src.join(".env")).unwrap();
        assert_eq!(packed_names(&sandbox), ["link/index.js", "manifest.json", "server/index.js"]);
    }

    #[test]
    fn a_linked_workspace_package_is_the_authors_own() {
        let (sandbox, src) = project();
        write(src.join("packages/a/key.js"), token());
        write(src.join(".mcpbignore"), "/packages");
        fs::create_dir(src.join("node_modules")).unwrap();
        symlink("../packages/a", src.join("node_modules/a")).unwrap();
        refuses(&sandbox, "node_modules/a/key.js:1");
    }

    #[test]
    fn a_name_that_would_unpack_differently_is_refused() {
        let (sandbox, src) = project();
        write(src.join(r"a\b"), "");
        refuses(&sandbox, "a bundle cannot hold");
    }

    #[test]
    fn a_binary_is_executable_whatever_its_mode_was() {
        let (sandbox, src) = project();
        let mut binary = manifest();
        binary["server"] = json!({
            "type": "binary", "entry_point": "./tool", "mcp_config": {"command": "${__dirname}/tool"},
        });
        write(src.join("manifest.json"), binary.to_string());
        write(src.join("tool"), "code");
        packed_names(&sandbox);
        assert_eq!(snapshot(&sandbox.project.join("out"))["tool"], "executable: code");
    }
}
