//! Sources and ids as people type them, in rigger's spelling or in another installer's.

use anyhow::Result;
use foldhash::HashSet;
use serde_json::json;

use super::catalogs::CatalogRef;
use super::session::Session;
use crate::assistants;
use crate::catalog::Catalog;
use crate::catalog::entry::Entry;
use crate::catalog::plugin::MARKETPLACE_FILE;
use crate::formats::json::{self, JsonDialect};
use crate::formats::paths;
use crate::model::error::{Failure, FailureKind};
use crate::model::names::Nature;
use crate::model::text;
use crate::source::{EntryKind, Locator, SourceContent, SourcePlace, Tree, Want, spelling};
use crate::store::manifest::{Manifest, Source};

/// A source, and the entries of it that its spelling names: none for all.
#[derive(Debug, Clone)]
pub struct Typed {
    pub locator: Locator,
    pub entries: Vec<String>,
}

/// A command line's sources, and its ids with those that the sources name.
#[derive(Debug, Default)]
pub struct SourcesAndIds {
    pub sources: Vec<Locator>,
    pub ids: Vec<String>,
}

impl SourcesAndIds {
    /// `as_source` gives the text of an argument that is a source.
    pub fn read(
        session: &Session<'_>,
        arguments: &[String],
        as_source: impl Fn(&str, bool) -> Option<String>,
    ) -> Result<Self> {
        let (mut sources, mut ids) = (Vec::<Typed>::new(), Vec::new());
        let mut inner_paths = Vec::new();
        session.look_ahead(arguments.iter().map(String::as_str));
        for argument in arguments {
            let (name, version) = argument.split_once('@').unwrap_or((argument, ""));
            // The version may have a slash, and `user@host:path` has none.
            let is_versioned = !(sources.is_empty() || version.is_empty() || version.contains(':'));
            let source = as_source(argument, sources.is_empty())
                .filter(|_| !is_versioned || Locator::is_source(name));
            // `gh skill install` takes a repository, then a name or a path, with `@version`.
            match (sources.len().checked_sub(1), source) {
                (Some(last), None) => {
                    if !session.is_marketplace(&sources[last].locator, version) {
                        sources[last].pin_to(version)?;
                    }
                    ids.push(name.to_owned());
                }
                (Some(last), Some(_)) if session.has_path(&sources[last].locator, name) => {
                    sources[last].pin_to(version)?;
                    inner_paths.push((last, name));
                }
                (_, Some(source)) => sources.push(session.typed_source(&source)?),
                // Claude Code writes `plugin@marketplace`.
                (None, None) if session.config.catalog(version).is_some() => {
                    ids.push(format!("{version}/{name}"));
                }
                (None, None) => ids.push(argument.clone()),
            }
        }
        for (index, path) in inner_paths {
            let entries = session.entries_at(&sources[index].locator, path);
            let absent = || Failure::request(format!("no entry of the source lies at {path}"));
            let hint = format!("to read a folder as a source, write <source>//{path}");
            sources[index].entries.extend(entries.ok_or_else(|| absent().hint(hint))?);
        }
        let is_whole = |typed: &&Typed| typed.entries.is_empty();
        if let Some(whole) = sources.iter().find(is_whole)
            && ids.is_empty()
            && !sources.iter().all(|typed| is_whole(&typed))
        {
            let location = whole.locator.location();
            let message = format!("{location} is named whole, beside entries of another source");
            return Err(Failure::request(message)
                .hint("install it in a command of its own")
                .into());
        }
        for Typed { locator, entries } in &sources {
            ids.extend(entries.iter().map(|entry| format!("{}/{entry}", locator.prefix())));
        }
        Ok(Self { sources: sources.into_iter().map(|typed| typed.locator).collect(), ids })
    }
}

impl Typed {
    fn whole(locator: Locator) -> Self {
        Self { locator, entries: Vec::new() }
    }

    fn pin_to(&mut self, version: &str) -> Result<(), Failure> {
        match &self.locator.pin {
            _ if version.is_empty() => {}
            Some(pin) if pin != version => {
                let message = format!("one source cannot be read at both {pin} and {version}");
                return Err(Failure::request(message).hint("use a command for each version"));
            }
            _ => self.locator.pin = Some(version.to_owned()),
        }
        Ok(())
    }
}

impl Session<'_> {
    /// A source as it was typed, where only a whole one will do.
    pub fn locator(&self, text: &str) -> Result<Locator> {
        let Typed { locator, entries } = self.typed_source(text)?;
        if !entries.is_empty() {
            let (location, entries) = (locator.location(), entries.join(", "));
            self.dialog.warn(&format!("the source is all of {location}, not only {entries}"));
        }
        Ok(locator)
    }

    /// Starts on all the web addresses among `texts` at once, before each goes to `typed_source`.
    pub(super) fn look_ahead<'t>(&self, texts: impl Iterator<Item = &'t str>) {
        let parse = |text| Locator::parse(text, &self.machine.cwd, &self.machine.home).ok();
        // Any other spelling may turn out to mean something else than an address.
        let plain = texts.filter(|text| text.contains("://") && !text.contains('@'));
        self.sources.look_ahead(&Vec::from_iter(plain.filter_map(parse)));
    }

    /// Asks the source wherever the text alone can mean several things.
    pub fn typed_source(&self, text: &str) -> Result<Typed> {
        let parse = |text: &str| Locator::parse(text, &self.machine.cwd, &self.machine.home);
        let is_local = self.machine.cwd.join(text.split('#').next().unwrap_or_default()).exists();
        let text = &if is_local { text.to_owned() } else { spelling::expand(text) };
        let literal = parse(text)?;
        literal.unstored().iter().for_each(|warning| self.dialog.warn(warning));
        if let Some((page, heading)) = text.split_once('#')
            && (page.contains("?tab=") || heading == "readme")
            && let Err(error) = self.sources.open(&literal, &Want::Latest)
            && Failure::describe(&error).kind == FailureKind::Request
        {
            self.dialog
                .warn(&format!("#{heading} is no ref, and is taken for a heading of the page"));
            return Ok(self.narrowed(&parse(page)?));
        }
        let may_have_suffix = match &literal.place {
            SourcePlace::Path(path) => !path.exists() || literal.pin.is_some(),
            SourcePlace::Git(address) => {
                !(text.ends_with(".git") && address.as_str().ends_with(".git"))
            }
            _ => false,
        };
        let Some((head, suffix)) = spelling::split_suffix(text).filter(|_| may_have_suffix) else {
            let mut typed = self.narrowed(&literal);
            // A manifest means its own plugin, whatever a marketplace beside it lists.
            if text.split('#').next().is_some_and(|path| path.ends_with("plugin.json")) {
                typed.entries.extend(self.peek(&typed.locator).and_then(|it| it.own_plugin()));
            }
            return Ok(typed);
        };
        let head = parse(&head)?;
        // A tag or a folder may have `@` in its name.
        if head.place == literal.place || text.starts_with("file:") {
            let typed = self.narrowed(&literal);
            if self.sources.open(&typed.locator, &Want::Latest).is_ok() {
                return Ok(typed);
            }
        }
        Ok(self.with_suffix(self.narrowed(&head), suffix))
    }

    /// Refuses a manifest's `url` that means something else than `read` once the source is asked.
    /// Its lock would never match, and a locked source must need no network.
    pub(super) fn check_spelling(
        &self,
        manifest: &Manifest,
        source: &Source,
        read: &Locator,
    ) -> Result<()> {
        let is_on_disk = matches!(&read.place, SourcePlace::Path(path) if path.exists());
        let typed = (!is_on_disk).then(|| self.typed_source(&source.url).ok()).flatten();
        let Some(Typed { locator, entries }) = typed else { return Ok(()) };
        let (url, pin) = (locator.location(), source.pin.clone().or(locator.pin));
        let is_same = url == read.location() && pin == read.pin && entries.is_empty();
        if is_same || matches!(locator.place, SourcePlace::Path(_)) {
            return Ok(());
        }
        let file = manifest.text.as_deref().unwrap_or_default();
        let offset = ['"', '\'']
            .iter()
            .find_map(|quote| file.find(&format!("{quote}{}{quote}", source.url)));
        let line = offset.map(|at| format!(", line {}", text::position(file, at).0));
        let (path, line) = (manifest.path.display(), line.unwrap_or_default());
        let message =
            format!("{path}{line}: only the command line takes the spelling \"{}\"", source.url);
        let mut hint = format!("write url = {}", json!(url));
        hint.extend(pin.map(|pin| format!(", ref = {}", json!(pin))));
        if !entries.is_empty() {
            hint += &format!(", and name {} in [entries]", entries.join(", "));
        }
        Err(Failure::request(message).hint(hint).into())
    }

    /// Some installers mean a skill by `@suffix`, and others a ref.
    fn with_suffix(&self, mut typed: Typed, suffix: &str) -> Typed {
        let (catalog, skill) = (self.peek(&typed.locator), format!("skill:{suffix}"));
        let mut entries = catalog.iter().flat_map(|catalog| catalog.entries.values());
        if typed.locator.pin.is_none() && !entries.any(|entry| answers_to(entry, suffix)) {
            let pinned = Locator { pin: Some(suffix.to_owned()), ..typed.locator.clone() };
            if self.sources.open(&pinned, &Want::Latest).is_ok() {
                return Typed { locator: pinned, ..typed };
            }
        }
        let is_skill = catalog.is_some_and(|catalog| catalog.entries.contains_key(&skill));
        typed.entries.push(if is_skill { skill } else { suffix.to_owned() });
        typed
    }

    /// A site's address becomes its index, and a file's the entries that the file belongs to.
    fn narrowed(&self, locator: &Locator) -> Typed {
        let locator = self.sources.settle(locator);
        if let Some(index) = self.sources.find_index(&locator) {
            if !index.location().starts_with(&locator.location()) {
                let (asked, found) = (locator.location(), index.location());
                self.dialog.warn(&format!("{asked} has no index of skills; reading {found}"));
            }
            return Typed::whole(index);
        }
        let Some((folder, file)) = self.split_file(&locator) else { return Typed::whole(locator) };
        let start = Some((folder.clone(), file.clone()));
        let mut folders = std::iter::successors(start, |(folder, path)| {
            let (above, name) = folder.split_last()?;
            Some((above, format!("{name}/{path}")))
        });
        let holder = |(locator, path): (Locator, String)| {
            Some(Typed { entries: self.entries_at(&locator, &path)?, locator })
        };
        folders.find_map(holder).unwrap_or_else(|| {
            self.dialog.warn(&format!("{file} is no entry of its own; reading its whole folder"));
            Typed::whole(folder)
        })
    }

    /// The folder and the name of the file that `locator` points to inside its source.
    fn split_file(&self, locator: &Locator) -> Option<(Locator, String)> {
        let (folder, name) = locator.split_last().filter(|(_, name)| name.contains('.'))?;
        (self.kind_in(&folder, &name) == Some(EntryKind::File)).then_some((folder, name))
    }

    /// Whether `path` is in the source, and not on this machine or a source of its own.
    fn has_path(&self, source: &Locator, path: &str) -> bool {
        !path.starts_with(['/', '~'])
            && !path.contains(':')
            && !paths::climbs(path)
            && !self.machine.cwd.join(path).exists()
            && self.kind_in(source, path).is_some()
    }

    /// Whether Claude Code knows the source by `name`, as in `plugin@name`.
    fn is_marketplace(&self, source: &Locator, name: &str) -> bool {
        let is_named = || {
            let text = self.tree_of(source)?.text(MARKETPLACE_FILE).ok()??;
            Some(json::parse(&text, JsonDialect::Jsonc).ok()??.get("name")?.as_str()? == name)
        };
        !name.is_empty() && is_named() == Some(true)
    }

    fn kind_in(&self, source: &Locator, path: &str) -> Option<EntryKind> {
        self.tree_of(source)?.kind(path).ok()?
    }

    fn tree_of(&self, source: &Locator) -> Option<Tree> {
        match self.sources.open(source, &Want::Latest).ok()?.content {
            SourceContent::Tree(tree) => Some(tree),
            SourceContent::File(_) => None,
        }
    }

    /// The entries that are made of the file at `path`, or of files below it.
    fn entries_at(&self, source: &Locator, path: &str) -> Option<Vec<String>> {
        let (catalog, path) = (self.peek(source)?, text::join(paths::names(path), "/"));
        let is_at = |file: &String| std::path::Path::new(file).starts_with(&path);
        let mut seen = HashSet::default();
        let mut lies_there = |entry: &&Entry| match entry.nature() {
            Nature::Mcp => catalog.manifest.as_ref().is_some_and(|file| file.path == path),
            // Reading a plugin may fetch another repository.
            Nature::Plugin => false,
            _ => entry.assistants().take(1).any(|assistant| {
                let package =
                    catalog.package(entry, assistants::recipient(assistant), &self.sources);
                let files = Vec::from_iter(package.into_iter().flat_map(|it| it.read.into_keys()));
                // The same files may go by two ids.
                files.iter().any(is_at) && seen.insert(files)
            }),
        };
        // Reading an entry fetches its files, so those that only link there are a last resort.
        let is_near = |entry: &&Entry| {
            let mut places = entry.assistants().take(1).flat_map(|it| catalog.places(entry, it));
            entry.nature() == Nature::Mcp
                || places.any(|it| is_at(&it) || std::path::Path::new(&path).starts_with(it))
        };
        let (near, far): (Vec<_>, Vec<_>) = catalog.entries.values().partition(is_near);
        let mut found = [near, far].into_iter().map(|entries| {
            Vec::from_iter(entries.into_iter().filter(&mut lies_there).map(|it| it.id.clone()))
        });
        found.find(|ids| !ids.is_empty())
    }

    /// Errors and warnings are left to the opening that counts.
    pub(super) fn peek(&self, locator: &Locator) -> Option<Catalog> {
        Catalog::read(&locator.prefix(), self.sources.open(locator, &Want::Latest).ok()?).ok()
    }

    /// Adds to `error` that `wanted` was not read at its default branch, and how to get that if it
    /// has the `missing` ids. With none missing, the source itself could not be read.
    pub fn explain_version(
        &self,
        wanted: &CatalogRef,
        missing: &[&str],
        error: anyhow::Error,
    ) -> anyhow::Error {
        let CatalogRef { locator, want, .. } = wanted;
        let follows_tags = matches!(
            (want, &locator.place),
            (Want::Latest | Want::Released, SourcePlace::Git(_))
                | (Want::Released, SourcePlace::Path(_))
        );
        let read = match &locator.pin {
            Some(pin) if !missing.is_empty() => Some(pin.clone()),
            None if follows_tags => (self.sources.newest(locator).ok())
                .and_then(|newest| Some(format!("the newest tag, {}", newest.version?))),
            _ => None,
        };
        let Some(read) = read else { return error };
        let head = self.peek(&Locator { pin: Some("HEAD".to_owned()), ..locator.clone() });
        let has_all = |head: Catalog| {
            missing.iter().all(|id| head.entries.values().any(|entry| answers_to(entry, id)))
        };
        let (failure, location) = (Failure::describe(&error), locator.location());
        let was_read = format!("{location} was read at {read}");
        match head.map(has_all) {
            Some(true) => {
                let source = format!("{location}#HEAD");
                let words = [source.as_str()].into_iter().chain(missing.iter().copied());
                let words = text::join(words.map(text::shell_word), " ");
                let hint =
                    format!("the default branch has what is missing: rigger install {words}");
                failure.details([was_read]).hint(hint).into()
            }
            None if self.options.offline && !missing.is_empty() => {
                failure.details([was_read]).into()
            }
            _ => error,
        }
    }
}

fn answers_to(entry: &Entry, typed: &str) -> bool {
    entry.id == typed || entry.name() == typed
}
