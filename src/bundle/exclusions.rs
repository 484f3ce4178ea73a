//! What stays out of a bundle: the format's default exclusions, then `.mcpbignore`.

use std::path::Path;

use anyhow::Context;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::dependency::is_dependency_folder;
use super::entry;
use crate::model::text;
use crate::sys::blob;

pub const IGNORE_FILE: &str = ".mcpbignore";

const DEFAULTS: [&str; 4] = [
    // Left by the system, by git and by earlier runs.
    ".DS_Store Thumbs.db .git .gitignore .mcpbignore *.mcpb *.log .env*",
    // Package managers.
    ".npm .npmrc .yarn .yarnrc .pnp.* package-lock.json yarn.lock node_modules/.bin \
     node_modules/.cache npm-debug.log* yarn-debug.log* yarn-error.log*",
    // Settings of development tools.
    ".babelrc .editorconfig .eslintignore .eslintrc .nycrc .prettierignore .prettierrc",
    // Needed only to compile or debug.
    "*.d.ts *.map *.tsbuildinfo tsconfig.json",
];

pub struct Exclusions(Gitignore);

impl Exclusions {
    pub fn of(root: &Path) -> anyhow::Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(true)?;
        for pattern in DEFAULTS.iter().flat_map(|group| group.split(' ')) {
            builder.add_line(None, pattern)?;
        }
        let path = root.join(IGNORE_FILE);
        let own = blob::read_text(&path)?.unwrap_or_default();
        for (index, line) in text::without_bom(&own).lines().enumerate() {
            let place = || format!("{}, line {}", path.display(), index + 1);
            builder.add_line(Some(path.clone()), line.trim()).with_context(place)?;
        }
        Ok(Self(builder.build()?))
    }

    /// Whether a pattern names this very path, relative to the root. `in_dependency` is false
    /// below a link to a package of the author's own.
    pub fn names(&self, path: &str, is_folder: bool, in_dependency: bool) -> bool {
        let Match::Ignore(pattern) = self.0.matched(path, is_folder) else { return false };
        if !is_folder || pattern.from().is_some() {
            return true;
        }
        // The defaults are meant for files and for tools' hidden folders. A folder such as
        // `array.prototype.map` is code, and so is a published package's `.environments`.
        let is_published =
            in_dependency && path.split('/').any(|name| is_dependency_folder(name.as_ref()));
        let is_hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        is_hidden && !(is_published && pattern.original() == ".env*")
    }

    /// Whether the path is left out, itself or with a folder above it.
    pub fn covers(&self, path: &str, is_folder: bool) -> bool {
        self.names(path, is_folder, true)
            || entry::parents(path).any(|folder| self.names(folder, true, true))
    }
}
