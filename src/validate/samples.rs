//! Tells an entry's tests, examples and documents from what will run. People publish made-up keys
//! in those.

use crate::sys::blob::Files;

const FOLDERS: &str = "test tests __tests__ testdata fixture fixtures __fixtures__ __mocks__ evals \
                       example examples sample samples doc docs";
/// Between dots in a file's name, as in `mask.test.js` and `.env.example`.
const MARKS: &str = "test spec example sample";
const DOCUMENT_ENDINGS: &str = "md mdx rst adoc";
/// Markdown in these is a prompt.
const PROMPT_FOLDERS: &str = "agents commands prompts rules instructions output-styles";
const PROMPT_FILES: &str = "SKILL.md AGENTS.md CLAUDE.md GEMINI.md";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// `path` is among the files that were `read` for an entry.
pub fn is_sample(read: &Files, path: &str) -> bool {
    // The folders above an entry say nothing of it, and a lone file is the entry itself.
    let own = || read.keys().filter(|path| !path.ends_with("marketplace.json"));
    let mut tops = path.rmatch_indices('/').map(|(at, _)| &path[..=at]);
    let top = tops.find(|top| own().all(|path| path.starts_with(top))).unwrap_or_default();
    let looks_like_one = |path: &str| path.strip_prefix(top).is_some_and(has_sample_name);
    if own().count() < 2 || !looks_like_one(path) {
        return false;
    }
    // A manifest, a hook or a server may start any file, wherever it lies.
    let name = file_name(path);
    !read.iter().any(|(other, blob)| {
        other.ends_with(".json")
            && !file_name(other).starts_with("package")
            && !looks_like_one(other)
            && blob.text().is_ok_and(|text| text.contains(name))
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_sample_name(path: &str) -> bool {
    let mut names = path.split('/');
    let file = names.next_back().unwrap_or_default();
    let (stem, ending) = file.rsplit_once('.').unwrap_or((file, ""));
    let is_document = is_among(ending, DOCUMENT_ENDINGS);
    while let Some(folder) = names.next() {
        if folder == "skills" {
            // A skill may be called `docs` or `test`.
            names.next();
        } else if is_document && is_among(folder, PROMPT_FOLDERS) {
            return false;
        } else if is_among(folder, FOLDERS) {
            return true;
        }
    }
    (is_document && !is_among(file, PROMPT_FILES))
        || file.split('.').skip(1).any(|word| is_among(word, MARKS))
        || stem.starts_with("test_")
        || stem.ends_with("_test")
}
