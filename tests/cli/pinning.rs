//! Pins, with scripts that stand in for `npm`, `uv` and `docker`.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{
    Run, Sandbox, files_containing, read, read_json, write, write_executable,
};

struct Project(Sandbox);

impl Project {
    fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("RIGGER_LOOKUP_TIMEOUT", "20");
        for tool in ["npm", "uv", "docker", "podman", "skopeo"] {
            let script = format!(
                "#!/bin/sh\necho \"$PWD {tool} $*\" >>\"$HOME/calls\"\n. \"$HOME/{tool}.sh\"\n"
            );
            write_executable(sandbox.bin.join(tool), script);
        }
        let project = Self(sandbox);
        project.publish("1.4.2");
        project.answer("podman", "exit 125");
        project.answer("skopeo", &format!("echo {}", digest()));
        project.answer("docker", &format!("echo '{{\"digest\": \"{}\"}}'", digest()));
        project
    }

    /// With the server `docs`, synced.
    fn running(line: &str) -> Self {
        let project = Self::new();
        project.declare(line);
        project.run("sync -y").ok();
        project
    }

    fn answer(&self, tool: &str, script: &str) {
        write(self.0.home.join(format!("{tool}.sh")), script);
    }

    fn publish(&self, version: &str) {
        self.answer("npm", &format!("echo '{{\"version\": \"{version}\"}}'"));
        self.answer("uv", &format!("echo 'docs=={version}'"));
    }

    fn declare(&self, line: &str) {
        let Value::Object(server) = server(line) else { unreachable!() };
        let keys: String = server.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        let text = format!("assistants = [\"opencode\"]\n\n[servers.docs]\n{keys}");
        write(self.0.project.join("rigger.toml"), text);
    }

    fn run(&self, line: &str) -> Run {
        self.0.rigger(line)
    }

    fn file(&self, name: &str) -> String {
        read(self.0.project.join(name))
    }

    fn installed(&self) -> Value {
        read_json(self.0.project.join("opencode.json"))["mcp"]["docs"]["command"].clone()
    }

    #[track_caller]
    fn assert_runs(&self, line: &str) {
        assert_eq!(self.installed(), json!(shlex::split(line).unwrap()));
    }

    fn calls(&self) -> String {
        std::fs::read_to_string(self.0.home.join("calls")).unwrap_or_default()
    }
}

fn digest() -> String {
    format!("sha256:{}", "ab".repeat(32))
}

fn server(line: &str) -> Value {
    let words = shlex::split(line).unwrap();
    json!({ "command": words[0], "args": words[1..] })
}

/// Each line is a command line, `=>`, and what is expected of it.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().map(|line| line.split_once("=>").unwrap()).map(|(a, b)| (a.trim(), b.trim()))
}

#[test]
fn every_unpinned_launcher_is_marked_by_validate_and_in_the_plan() {
    let table = format!(
        "npx -y docs => docs
         npx -y @acme/docs@next --port 1 => @acme/docs@next
         npx docs@1.2 => docs@1.2
         npx --loglevel error -p a -p b@1.0.0 --package=c@^2 serve => a c@^2
         npm --silent exec --yes -- docs@latest => docs@latest
         npm exec serve --package docs => docs
         bunx --bun docs => docs
         pnpm --package=docs dlx serve => docs
         yarn dlx -q docs => docs
         cmd /c npx.cmd -y docs => docs
         cmd.exe /d /C 'npx -y docs' => docs
         bash -c 'cd app && A=1 npx \"docs\"' => docs
         npx github:acme/docs => github:acme/docs
         uvx -p 3.12 docs => docs
         uvx --from 'docs[all]>=1' --with 'a[x,y]>=1,<2,b==1.0' serve => docs[all]>=1 a[x,y]>=1,<2
         uvx --from git+https://example.com/docs serve => git+https://example.com/docs
         uv tool run docs@latest => docs@latest
         uv run --with docs server.py => docs
         pipx run --spec docs serve => docs
         dnx Acme.Docs --yes => Acme.Docs
         go run example.com/docs@latest => example.com/docs@latest
         docker run -i --rm -e KEY -v a:/b --network host acme/docs serve => acme/docs
         podman run -ie KEY localhost:5000/docs:1.2 => localhost:5000/docs:1.2
         npx -y @acme/docs@1.2.3 other@latest =>
         npx --no-install docs =>
         npx ./docs.tgz =>
         npm run docs =>
         uvx docs@1.2 =>
         uvx --from docs==1.2 serve =>
         uvx --from git+https://example.com/docs@{} serve =>
         uv run server.py =>
         dnx Acme.Docs --version 1.0.0 =>
         docker run --pull=never docs =>
         docker run -it docs:1@{} =>",
        "a1".repeat(20),
        digest()
    );
    let project = Project::new();
    for (line, expected) in cases(&table) {
        let file = json!({ "mcpServers": { "docs": server(line) } });
        write(project.0.root.join("source/.mcp.json"), file.to_string());
        let checked = project.run("validate ../source --json").stdout;
        let plan = project.run("install ../source --assistant opencode --dry-run").ok().output();
        let expected: Vec<_> = expected.split_whitespace().collect();
        assert_eq!(
            checked.matches("unpinned-package").count(),
            expected.len(),
            "{line}\n{checked}"
        );
        assert_eq!(plan.matches("unpinned: ").count(), expected.len(), "{line}\n{plan}");
        for package in expected {
            assert!(checked.contains(&format!("`{package}` runs")), "{line}\n{checked}");
            assert!(plan.contains(&format!("unpinned: {package} runs")), "{line}\n{plan}");
        }
    }
    assert_eq!(project.calls(), "");
}

#[test]
fn each_launcher_gets_the_version_in_its_own_spelling() {
    let table = "npx -y docs docs => npx -y docs@1.4.2 docs
         npx @acme/docs@^1.2 => npx @acme/docs@1.4.2
         npx -p a --package=b@next serve => npx -p a@1.4.2 --package=b@1.4.2 serve
         cmd /c npx -y docs@latest => cmd /c npx -y docs@1.4.2
         sh -c 'npx -p a -p b serve' => sh -c 'npx -p a@1.4.2 -p b@1.4.2 serve'
         uvx docs[all]@latest => uvx docs[all]@1.4.2
         uvx --from 'docs>=1,<2' --with b serve => uvx --from docs==1.4.2 --with b serve
         pipx run docs~=1.3 => pipx run docs==1.4.2
         docker run -i -e A docs:1 serve => docker run -i -e A docs:1@DIGEST serve
         podman run example.com/docs => podman run example.com/docs@DIGEST
         podman run docs => podman run docs
         uvx docs<1.4 => uvx docs<1.4
         npx --userconfig ./rc docs => npx --userconfig ./rc docs
         uvx --index corp=https://example.com docs => uvx --index corp=https://example.com docs";
    let project = Project::new();
    for (line, pinned) in cases(table) {
        project.declare(line);
        project.run("sync -y").ok();
        project.assert_runs(&pinned.replace("DIGEST", &digest()));
        project.run("sync --check").ok();
    }
    let calls = project.calls();
    assert!(calls.lines().all(|call| call.starts_with("/ ")), "{calls}");
    assert!(!calls.contains("./rc") && !calls.contains("corp"), "{calls}");
}

#[test]
fn a_teammate_gets_the_locked_version_without_a_lookup() {
    let project = Project::running("npx -y docs@^1");
    assert!(project.file("rigger.toml").contains("\"docs@^1\""));
    assert!(project.file("rigger.lock").contains("pins.\"npm:docs@^1\" = \"1.4.2\""));
    for is_config_in_git in [true, false] {
        let clone = Project::new();
        clone.publish("1.9.0");
        let files = ["rigger.toml", "rigger.lock", "opencode.json"];
        for name in &files[..2 + usize::from(is_config_in_git)] {
            write(clone.0.project.join(name), project.file(name));
        }
        clone.run("sync --locked -y").ok().never_says("unpinned");
        clone.run("sync --check").ok();
        assert_eq!(files.map(|name| clone.file(name)), files.map(|name| project.file(name)));
        assert_eq!(clone.calls(), "");
    }
}

#[test]
fn sync_resolves_only_a_request_that_changed() {
    let project = Project::running("npx -y docs@^1");
    project.publish("2.0.0");
    project.declare("npx -y docs@^1 --verbose");
    project.run("sync -y").ok();
    project.assert_runs("npx -y docs@1.4.2 --verbose");

    project.declare("npx -y docs@^2");
    project.run("sync --check").exits(3).says("servers/mcp:docs");
    project.run("sync --locked -y").exits(2).says("out of date");
    assert_eq!(project.calls().matches("npm view").count(), 1);
    project.run("sync -y").ok();
    project.assert_runs("npx -y docs@2.0.0");

    write(project.0.project.join("rigger.toml"), project.file("rigger.toml") + "pin = false\n");
    project.run("sync -y").ok().says("unpinned: docs@^2");
    project.assert_runs("npx -y docs@^2");
    assert!(!project.file("rigger.lock").contains("pins"));
}

#[test]
fn a_locked_result_must_be_a_version_of_the_request() {
    for (line, results) in [
        ("npx docs@^1", &["npm:other@1.0.0", "2.0.0", "1.5.0+a.tgz", "latest", "1.4.2 --x"][..]),
        ("uvx docs<2", &["1x", "2.0", "1.0+a.whl", "https://example.com/a"]),
    ] {
        let project = Project::running(line);
        let (lock, installed) = (project.file("rigger.lock"), project.installed());
        for result in results {
            write(project.0.project.join("rigger.lock"), lock.replace("1.4.2", result));
            project.run("sync -y").exits(2).says("which is not a version of docs");
            assert_eq!(project.installed(), installed);
        }
        project.run("update servers/mcp:docs --scope project -y").ok();
        assert_eq!((project.file("rigger.lock"), project.installed()), (lock, installed));
    }
}

#[test]
fn update_moves_the_pin_and_other_commands_keep_it() {
    let project = Project::running("npx -y docs");
    project.run("outdated").ok().says("up-to-date");
    project.publish("1.5.0");
    for command in ["disable docs", "enable docs", "install servers/mcp:docs --assistant codex"] {
        project.run(&format!("{command} -y")).ok();
    }
    project.assert_runs("npx -y docs@1.4.2");
    assert!(project.file(".codex/config.toml").contains("docs@1.4.2"));
    let config = project.file("opencode.json");
    write(project.0.project.join("opencode.json"), config.replace("1.4.2", "0.1.0"));
    project.run("check --diff").exits(3).says("docs@1.4.2");
    write(project.0.project.join("opencode.json"), config);

    let outdated = project.run("outdated --json").ok().json()["outdated"].clone();
    let [entry] = &outdated.as_array().unwrap()[..] else { panic!("{outdated}") };
    assert_eq!(entry["package"], "docs");
    assert_eq!([&entry["installed"]["version"], &entry["wanted"]["version"]], ["1.4.2", "1.5.0"]);
    let (manifest, lock) = (project.file("rigger.toml"), project.file("rigger.lock"));
    project.run("update -y").ok().says("docs@1.5.0");
    project.assert_runs("npx -y docs@1.5.0");
    assert_eq!(project.file("rigger.toml"), manifest);
    project.run("sync --check").ok();
    project.run("undo -y").ok();
    project.assert_runs("npx -y docs@1.4.2");
    assert_eq!(project.file("rigger.lock"), lock);
}

#[test]
fn of_two_branches_pins_the_newer_stays() {
    let project = Project::running("npx docs");
    let (sandbox, root) = (&project.0, &project.0.project);
    sandbox.commit(root);
    for (checkout, version) in [("checkout -qb side", "1.10.0"), ("checkout -q main", "1.9.0")] {
        sandbox.git(root, checkout);
        project.publish(version);
        project.run("update -y").ok();
        sandbox.commit(root);
    }
    let merge = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "merge", "side"];
    Run::of(sandbox.command("git").args(merge)).exits(1);
    project.run("sync -y").ok();
    project.assert_runs("npx docs@1.10.0");
}

#[test]
fn a_failed_lookup_installs_as_given_and_never_drops_a_pin() {
    for (script, why) in [
        ("echo 'no https://ann:hunter2pass@example.com/' >&2; exit 1", "npm failed: no https"),
        ("echo '{\"version\": \"../x\"}'", "the reply names no version"),
        ("head -c 5000000 /dev/zero", "larger than 4 MiB"),
        ("sleep 60", "no answer within 2 s"),
    ] {
        let mut project = Project::new();
        if script.starts_with("sleep") {
            project.0.set("RIGGER_LOOKUP_TIMEOUT", "2");
        }
        project.answer("npm", script);
        project.declare("npx docs");
        project.run("sync -y").ok().says("installed as given").says(why).never_says("hunter2");
        project.assert_runs("npx docs");
        let calls = project.calls();
        project.run("sync -y").ok();
        project.run("sync --check").ok();
        assert_eq!(project.calls(), calls);

        project.publish("1.4.2");
        project.run("update -y").ok();
        project.answer("npm", script);
        project.run("update -y").exits(1).says("docs stays at 1.4.2");
        project.assert_runs("npx docs@1.4.2");
    }
}

#[test]
fn what_is_not_the_registrys_is_left_as_given() {
    let project = Project::new();
    write(project.0.project.join("package.json"), r#"{"devDependencies": {"docs": "1"}}"#);
    project.declare("npx docs");
    project.run("sync -y").ok().says("the project has its own copy");
    project.declare("uvx docs");
    project.run("sync -y --offline").ok().says("--offline allows no lookup");
    assert_eq!(project.calls(), "");
    project.answer("docker", "echo '[]'");
    project.declare("docker run docs");
    project.run("sync -y").ok().says("built on this machine");
    project.assert_runs("docker run docs");
}

#[test]
fn a_catalogs_server_is_pinned_only_on_request() {
    let project = Project::new();
    let mut catalog = TestCatalog::at(&project.0.project.join("team"));
    catalog.server("docs", server("npx -y docs@latest"));
    catalog.entry("pack:all", json!({ "members": ["mcp:docs"] }));
    let install = "install ./team pack:all --assistant opencode --scope project -y";
    project.run(install).ok().says("unpinned: docs@latest");
    project.assert_runs("npx -y docs@latest");
    assert_eq!(project.calls(), "");

    project.run(&format!("{install} --pin")).ok().never_says("unpinned");
    project.assert_runs("npx -y docs@1.4.2");
    assert!(project.file("rigger.toml").contains("pack:all\" = { pin = true }"));
    project.run("sync --check").ok();
    project.publish("1.5.0");
    project.run("update mcp:docs -y").ok();
    project.assert_runs("npx -y docs@1.5.0");

    let manifest = project.file("rigger.toml");
    write(project.0.project.join("rigger.toml"), manifest.replace("true", "\"v1\""));
    project.run("sync -y").exits(2).says("did you mean `ref`?");
    write(project.0.project.join("rigger.toml"), manifest.replace("pin = true", ""));
    project.run("sync --check").exits(3);
    project.run("sync -y").ok();
    project.assert_runs("npx -y docs@latest");
}

#[test]
fn a_plugins_server_is_pinned_in_claude_codes_copy_too() {
    let project = Project::new();
    fake_claude::install(&project.0);
    let plugin = project.0.root.join("kit");
    write(plugin.join(".claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    let file = json!({ "mcpServers": { "docs": server("npx -y docs@latest") } });
    write(plugin.join(".mcp.json"), file.to_string());
    let install = "install ../kit --assistant claude,opencode -y";
    project.run(&format!("{install} --dry-run")).ok().says("unpinned: docs@latest");
    project.run(&format!("{install} --pin")).ok().says("docs@1.4.2").never_says("docs@latest");
    let pinned = files_containing(&project.0.home, "docs@1.4.2");
    for name in [".mcp.json", "opencode.json"] {
        assert!(pinned.iter().any(|path| path.ends_with(name)), "{pinned:?}");
    }
    project.run("check").ok();
}
