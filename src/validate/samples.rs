//! Tells what will run from an entry's tests, examples, documents and unused code, where people
//! publish made-up or public keys.

use std::sync::OnceLock;

use foldhash::HashSet;

use super::named;
use crate::catalog::plugin::PLUGIN_FILE;
use crate::catalog::{item, last_name};
use crate::security::credentials::is_among;
use crate::sys::blob::{Blob, Files};
use crate::sys::memo::Memo;

const FOLDERS: &str = "test tests __tests__ testdata fixture fixtures __fixtures__ __mocks__ evals \
                       example examples sample samples doc docs";
/// Between dots in a file's name, as in `mask.test.js` and `.env.example`.
const MARKS: &str = "test spec example sample";
const DOCUMENT_ENDINGS: &str = "md mdx rst adoc";
/// Markdown in these is a prompt.
const PROMPT_FOLDERS: &str = "agents commands prompts rules instructions output-styles";
const PROMPT_FILES: &str = "SKILL.md AGENTS.md CLAUDE.md GEMINI.md";
/// An assistant or a prompt may start what is in these without naming the plugin's folder.
const CODE_FOLDERS: &str = "skills hooks bin scripts workflows monitors";
/// How the names of the files end that say what a plugin loads or starts.
const MANIFESTS: &str = "plugin.json marketplace.json extension.json mcp.json hooks.json lsp.json \
                         monitors.json apm.yml";

/// Judges the files that were read for one entry. Each search of them is made once, if at all.
pub struct Samples<'a> {
    read: &'a Files,
    /// The entry's own folder. Those above it say nothing of it.
    top: &'a str,
    /// A lone file is the entry itself.
    is_alone: bool,
    named: OnceLock<HashSet<&'a str>>,
    unused_folders: Memo<String, bool>,
}

impl<'a> Samples<'a> {
    pub fn among(read: &'a Files) -> Self {
        let own = || read.keys().filter(|path| !path.ends_with("marketplace.json"));
        let first = own().next().map_or("", String::as_str);
        let mut tops = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let top = tops.find(|top| own().all(|path| path.starts_with(top))).unwrap_or_default();
        let is_alone = own().nth(1).is_none();
        Self { read, top, is_alone, named: OnceLock::new(), unused_folders: Memo::default() }
    }

    pub fn contains(&self, path: &str) -> bool {
        let Some(inner) = path.strip_prefix(self.top).filter(|_| !self.is_alone) else {
            return false;
        };
        let is_unused_code = || {
            inner.split_once('/').is_some_and(|(folder, _)| {
                !is_in_skill(self.read, path)
                    && self.unused_folders.get(folder.to_owned(), || self.is_unused(folder))
            })
        };
        (has_sample_name(inner) || is_unused_code())
            && !self.named.get_or_init(|| named_files(self.read, self.top)).contains(path)
    }

    /// A plugin that is a whole repository brings the source of a program that it gets elsewhere.
    fn is_unused(&self, folder: &str) -> bool {
        let ways_in =
            ["PLUGIN_ROOT", "extensionPath", &format!("./{folder}/"), &format!("./{folder}\"")];
        let leads_in = |(path, blob): (&String, &Blob)| {
            let is_reader = is_config(path) || path.ends_with(".md");
            let Some(text) = is_reader.then(|| blob.text().ok()).flatten() else { return false };
            // Other tools' configs name source files too, but start nothing.
            let starts_it = text.contains("\"command\"") && text.contains(&format!("\"{folder}/"));
            is_config(path) && starts_it
                || !path.strip_prefix(self.top).is_some_and(has_sample_name)
                    && ways_in.iter().any(|word| text.contains(word))
        };
        let is_among_parts = folder.starts_with('.')
            || is_among(CODE_FOLDERS, folder)
            || is_among(PROMPT_FOLDERS, folder);
        self.read.contains_key(&format!("{}{PLUGIN_FILE}", self.top))
            && !is_among_parts
            && !self.read.iter().any(leads_in)
    }
}

/// A part, a manifest, a hook or a script that they start may name any file, wherever it lies.
fn named_files<'a>(read: &'a Files, top: &str) -> HashSet<&'a str> {
    let is_plugin = read.contains_key(&format!("{top}{PLUGIN_FILE}"));
    let is_start = |path: &&str| {
        let (inner, file) = (path.strip_prefix(top).unwrap_or(path), last_name(path));
        // Claude Code does not load a plugin's own `CLAUDE.md`.
        let is_prompt = file == "SKILL.md"
            || !is_plugin && is_among(PROMPT_FILES, file)
            || item::nature_by_ending(file).is_some()
            || !file.ends_with(".json") && inner.split('/').any(|it| is_among(PROMPT_FOLDERS, it));
        let is_manifest =
            inner == "settings.json" || MANIFESTS.split(' ').any(|ending| file.ends_with(ending));
        (is_prompt || is_manifest) && !has_sample_name(inner)
    };
    // A folder of commands may have any name. A skill's pages count only once the skill names them.
    let is_loaded = |path: &str, rest: &str| {
        !has_sample_name(rest)
            || rest.ends_with(".md") && !rest.ends_with("README.md") && !is_in_skill(read, path)
    };
    let starts =
        read.keys().map(String::as_str).filter(|path| is_start(path) || is_program(top, path));
    named::reached(read, top, starts, is_loaded)
}

/// A plugin's `bin` is on the shell's PATH.
fn is_program(top: &str, path: &str) -> bool {
    path.strip_prefix(top).and_then(|inner| inner.strip_prefix("bin/")) == Some(last_name(path))
}

fn is_in_skill(read: &Files, path: &str) -> bool {
    let is_skill = |(at, _)| read.contains_key(&format!("{}/SKILL.md", &path[..at]));
    read.contains_key("SKILL.md") || path.match_indices('/').any(is_skill)
}

/// Whether an assistant may read it; those of a compiler or a package manager start nothing.
fn is_config(path: &str) -> bool {
    let name = last_name(path);
    name.ends_with(".json") && !name.starts_with("package") && !name.starts_with("tsconfig")
}

fn has_sample_name(path: &str) -> bool {
    let mut names = path.split('/');
    let file = names.next_back().unwrap_or_default();
    let (stem, ending) = file.rsplit_once('.').unwrap_or((file, ""));
    let is_document = is_among(DOCUMENT_ENDINGS, ending);
    while let Some(folder) = names.next() {
        if folder == "skills" {
            // A skill may be called `docs` or `test`.
            names.next();
        } else if is_document && is_among(PROMPT_FOLDERS, folder) {
            return false;
        } else if is_among(FOLDERS, folder) {
            return true;
        }
    }
    (is_document && !is_among(PROMPT_FILES, file) && item::nature_by_ending(file).is_none())
        || file.split('.').skip(1).any(|word| is_among(MARKS, word))
        || stem.starts_with("test_")
        || stem.ends_with("_test")
}
