//! Records commands, their two streams and the files that they change, without what varies.

use std::path::Path;

use serde_json::Value;

use crate::support::sandbox::{Run, Sandbox, snapshot};
use crate::support::world::{self, Picture};

pub struct Transcript<'a> {
    sandbox: &'a Sandbox,
    text: String,
    /// The files as the transcript last showed them.
    shown: Picture,
}

impl<'a> Transcript<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, text: String::new(), shown: picture(sandbox) }
    }

    pub fn note(&mut self, text: &str) {
        self.text += &format!("# {text}\n\n");
    }

    pub fn run(&mut self, line: &str) -> Run {
        let run = self.sandbox.rigger(line);
        self.text += &format!("$ rigger {line}\nexit {}\n", run.code.unwrap());
        let is_json = line.ends_with("--json") && !run.stdout.is_empty();
        self.section("stdout", &if is_json { outline(&run.json()) } else { run.stdout.clone() });
        self.section("stderr", &run.stderr);
        self.text += "\n";
        run
    }

    /// Runs a command that changes nothing, for text and for JSON.
    pub fn both(&mut self, line: &str) {
        self.run(line);
        self.run(&format!("{line} --json"));
    }

    /// Shows every file that has changed since the last time.
    pub fn files(&mut self) {
        let now = picture(self.sandbox);
        let before = std::mem::replace(&mut self.shown, now.clone());
        self.text += "$ changed files\n";
        for name in before.keys().filter(|name| !now.contains_key(*name)) {
            self.text += &format!("deleted: {name}\n");
        }
        for (name, content) in now.iter().filter(|(name, now)| before.get(*name) != Some(now)) {
            self.text += &format!("file: {name}\n");
            self.indented(content);
        }
        self.text += "\n";
    }

    fn section(&mut self, title: &str, content: &str) {
        if !content.is_empty() {
            self.text += &format!("{title}:\n");
            self.indented(content);
        }
    }

    /// Line ends and a byte order mark are spelt out, so that no checkout or editor changes them.
    fn indented(&mut self, content: &str) {
        for line in content.replace('\r', "<CR>").replace('\u{feff}', "<BOM>").split_inclusive('\n')
        {
            let line =
                line.strip_suffix('\n').map_or(format!("{line}<no line end>"), str::to_owned);
            self.text +=
                &if line.is_empty() { "  |\n".to_owned() } else { format!("  | {line}\n") };
        }
    }

    #[track_caller]
    pub fn matches(self, name: &str) {
        let mut text =
            without_times(&self.text.replace(self.sandbox.root.to_str().unwrap(), "<root>"));
        let tags = "tag --format='%(objectname) <commit of %(refname:short)>'";
        for line in self.sandbox.git(&self.sandbox.root.join("team"), tags).lines() {
            let (commit, placeholder) = line.split_once(' ').unwrap();
            text = text.replace(commit, placeholder).replace(&commit[..7], placeholder);
        }
        // The folder for a project's personal scripts is named by a hash of its path.
        if let Some((_, rest)) = text.split_once("agent-rigger/local/") {
            text = text.replace(&rest[..12], "<project>");
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/snapshots/expected");
        let expected = snapbox::Data::read_from(&folder.join(format!("{name}.txt")), None);
        snapbox::assert_data_eq!(text, expected.raw());
    }
}

fn picture(sandbox: &Sandbox) -> Picture {
    let mut all = world::picture(sandbox);
    all.retain(|name, _| !name.starts_with("my home/.cache/"));
    let imported = sandbox.root.join("imported");
    if imported.exists() {
        all.extend(
            snapshot(&imported).into_iter().map(|(name, it)| (format!("imported/{name}"), it)),
        );
    }
    all
}

/// JSON with its keys in order, on a line for each key and for each item of a list below one.
fn outline(value: &Value) -> String {
    let items = |value: &Value| match value.as_array().filter(|items| !items.is_empty()) {
        Some(items) => items.iter().map(|item| format!("\n  - {item}")).collect(),
        None => format!(" {value}"),
    };
    match value.as_object() {
        Some(fields) => fields.iter().map(|(key, it)| format!("{key}:{}\n", items(it))).collect(),
        None => format!("list:{}\n", items(value)),
    }
}

fn without_times(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || "\",()".contains(c));
    let times = words.filter(|word| word.parse::<jiff::Timestamp>().is_ok());
    times.fold(text.to_owned(), |text, time| text.replace(time, "<time>"))
}
