//! Many skills name their own files by the path that those have in the author's assistant, such as
//! `.claude/skills/<name>/run.py`. Such a path follows the skill to where it is installed.

use std::ops::Range;
use std::path::Path;

use memchr::memmem;

use crate::assistants::output::Output;
use crate::catalog::package;
use crate::model::text;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;

const SKILLS: &str = "/skills/";
const HOMES: [&str; 3] = ["~/", "$HOME/", "${HOME}/"];
const PROJECTS: [&str; 3] = ["./", "$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/"];

/// A skill's folder, as a page spells it or as it is.
#[derive(PartialEq)]
struct SkillPath<'a> {
    is_in_home: bool,
    /// From the home, or from the project's root.
    path: &'a str,
}

/// For the skill that is installed in `dir`.
pub fn relocate(out: &mut Output<'_>, files: &mut Files, dir: &Path) {
    let may_hold_one = |(path, blob): (&String, &Blob)| {
        path.ends_with(".md")
            && blob.bytes().is_ok_and(|bytes| memmem::find(&bytes, SKILLS.as_bytes()).is_some())
    };
    let top = out.site.project().unwrap_or(&out.machine.home);
    let Some(path) = dir.strip_prefix(top).ok().filter(|_| files.iter().any(may_hold_one)) else {
        return;
    };
    let (path, original) = (slashed(path), files.clone());
    let own = SkillPath { is_in_home: out.site.project().is_none(), path: &path };
    let names = [out.id.name(), path.rsplit('/').next().unwrap_or_default()];
    let mut is_moved = false;
    package::edit_pages(files, |_, page| {
        let moved =
            own.in_place_of(page, &written(page, names, &original)).filter(|_| out.adapts());
        is_moved |= moved.is_some();
        moved
    });
    if is_moved {
        out.remark(format!("the skill's paths to its own files now lead to {}", own.spelt("", "")));
    }
}

fn is_path(c: char) -> bool {
    c.is_alphanumeric() || "._-/~${}".contains(c)
}

/// Each folder in `page` that is an assistant's, has one of `names`, and leads on to one of `files`.
fn written<'p>(
    page: &'p str,
    names: [&str; 2],
    files: &Files,
) -> Vec<(Range<usize>, SkillPath<'p>)> {
    let folder = |(at, _): (usize, &str)| {
        let rest = page[at + SKILLS.len()..].split(|c| !is_path(c)).next()?;
        let (name, file) = rest.trim_end_matches('.').split_once('/')?;
        let span = page[..at].trim_end_matches(is_path).len()..at + SKILLS.len() + name.len();
        let text = &page[span.clone()];
        let below = |tops: [&str; 3]| tops.iter().find_map(|top| text.strip_prefix(top));
        let (is_in_home, path) =
            (below(HOMES).is_some(), below(HOMES).or(below(PROJECTS)).unwrap_or(text));
        let is_assistants = path.starts_with('.') && !path.starts_with("..");
        (is_assistants && names.contains(&name) && files.contains_key(file))
            .then_some((span, SkillPath { is_in_home, path }))
    };
    page.match_indices(SKILLS).filter_map(folder).collect()
}

impl SkillPath<'_> {
    fn in_place_of(&self, page: &str, written: &[(Range<usize>, Self)]) -> Option<String> {
        // A page that has the right path lists the others as alternatives.
        let is_known = written.iter().any(|(_, path)| path == self);
        if is_known || !self.path.chars().all(is_path) {
            return None;
        }
        // In the user's own settings, a relative path would run a file of any project that is opened.
        let is_safe =
            |path: &Self| self.is_in_home || !path.is_in_home || !page.contains("settings.json");
        let strays = written.iter().filter(|(_, path)| is_safe(path));
        let spelt = |span: &Range<usize>| self.spelt(&page[..span.start], &page[span.clone()]);
        text::replaced(page, strays.map(|(span, _)| (span.clone(), spelt(span))))
    }

    /// In place of `written`, after the text `before`. A shell expands no `~` in quotes.
    fn spelt(&self, before: &str, written: &str) -> String {
        let (tops, usual) = match self.is_in_home {
            true if before.ends_with('"') => (HOMES, "$HOME/"),
            true => (HOMES, "~/"),
            false => (PROJECTS, ""),
        };
        [tops.into_iter().find(|top| written.starts_with(top)).unwrap_or(usual), self.path].concat()
    }
}
