//! `rigger.toml`: what the commands write into it, and what `sync` and `update` make of it.

mod converge;
mod editing;
mod layers;
mod machines;
mod switching;
mod urls;

use std::path::PathBuf;

use serde_json::json;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Run, Sandbox, read, write};

/// A project, and a released catalog that is registered as `team`.
struct Project {
    sandbox: Sandbox,
    catalog: TestCatalog,
}

impl Project {
    fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("TOKEN", "a-secret-value");
        let mut catalog = TestCatalog::at(&sandbox.home.join("catalog"));
        for name in ["a", "b", "c"] {
            catalog.skill(name, "One");
        }
        catalog.secret_server("api");
        catalog.server("db", json!({ "command": "db", "args": ["${host}"] }));
        catalog.with(json!({ "settings": [{ "ref": "host", "default": "localhost" }] }));
        catalog.entry("pack:base", json!({ "members": ["skill:a", "skill:b"] }));
        catalog.release(&sandbox, "v1.0.0");
        catalog.register(&sandbox, "team");
        Self { sandbox, catalog }
    }

    /// With these lines of `[entries]`, synced.
    fn declaring(lines: &str) -> Self {
        let project = Self::new();
        project.declare(lines);
        project.run("sync -y").ok();
        project
    }

    fn declare(&self, lines: &str) {
        let top = "assistants = [\"opencode\"]\n\n[sources]\nteam = { url = \"~/catalog\" }\n";
        write(self.path("rigger.toml"), format!("{top}\n[entries]\n{lines}"));
    }

    fn run(&self, line: &str) -> Run {
        self.sandbox.rigger(line)
    }

    /// Runs a command that must succeed, and leave manifest, lock and files in agreement.
    #[track_caller]
    fn change(&self, line: &str) -> Run {
        let run = self.run(&format!("{line} -y")).ok();
        self.run("sync --check").ok();
        run
    }

    fn release(&self, tag: &str) {
        self.catalog.release(&self.sandbox, tag);
    }

    fn path(&self, file: &str) -> PathBuf {
        self.sandbox.project.join(file)
    }

    fn text(&self, file: &str) -> String {
        read(self.path(file))
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.text(file);
        assert!(text.contains(from), "{text}");
        write(self.path(file), text.replace(from, to));
    }

    fn entries(&self) -> String {
        self.text("rigger.toml").split_once("[entries]\n").unwrap().1.to_owned()
    }

    fn skill(&self, name: &str) -> String {
        self.text(&format!(".opencode/skills/{name}/SKILL.md"))
    }

    /// The names of opencode's skills.
    fn skills(&self) -> String {
        let folder = std::fs::read_dir(self.path(".opencode/skills")).into_iter().flatten();
        let mut names: Vec<_> =
            folder.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    }
}
