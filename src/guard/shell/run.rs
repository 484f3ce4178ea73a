//! The steps of one command, once its words are known.

use std::mem;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::{ScriptWalk, VALUES};
use crate::guard::programs::{self, Use};
use crate::guard::{Activity, Reach, paths};
use crate::hooks::patch_header;
use crate::model::{limits, text};

impl ScriptWalk<'_> {
    pub(super) fn run(
        &mut self,
        words: &[String],
        as_written: Option<&str>,
        reach: Reach,
    ) -> Result<()> {
        let Some((program, args)) = words.split_first().filter(|(it, _)| !it.is_empty()) else {
            return Ok(());
        };
        let reach = self.reach.max(reach);
        let spelt =
            |program| text::join([program].into_iter().chain(args.iter().map(String::as_str)), " ");
        let mut spellings = Vec::from_iter(as_written.map(|it| (it.to_owned(), reach)));
        spellings.push((spelt(program), reach.max(Reach::Wrapped)));
        spellings.push((
            spelt(&crate::formats::paths::program(program).to_lowercase()),
            reach.max(Reach::Wrapped),
        ));
        self.steps.push(Activity::Run(spellings));
        let inside = programs::reach(program);
        for used in programs::uses(program, args) {
            match used {
                Use::Runs(words) => self.nested(inside, |walk| walk.run(&words, None, inside))?,
                Use::RunsOnInput(mut words) => {
                    let input = mem::take(&mut self.input);
                    self.nested(inside, |walk| walk.run(&words, None, inside))?;
                    if !input.is_empty() {
                        words.extend(
                            input.iter().flat_map(|it| it.split_whitespace()).map(String::from),
                        );
                        self.nested(Reach::Hidden, |walk| walk.run(&words, None, inside))?;
                    }
                }
                Use::RunsScript(script) => self.script(&script, Reach::Hidden)?,
                Use::RunsInput => {
                    for script in mem::take(&mut self.input) {
                        self.script(&script, Reach::Hidden)?;
                    }
                }
                Use::Prints(text) => self.printed.push(text),
                Use::PrintsInput => self.printed.append(&mut self.input),
                Use::Patches => {
                    let input = mem::take(&mut self.input);
                    let lines = args.iter().chain(&input).flat_map(|patch| patch.lines());
                    for (_, file) in lines.filter_map(patch_header) {
                        self.file(file, Activity::Write, inside)?;
                    }
                }
                Use::Enters(None) => {
                    mem::swap(&mut self.folders, &mut self.former_folders);
                    self.folders.insert(self.place.cwd.clone());
                }
                Use::Enters(Some(dir)) => {
                    let entered = self.paths(dir);
                    self.former_folders.clone_from(&self.folders);
                    if entered.iter().all(|it| it.is_dir()) {
                        self.folders.clear();
                    }
                    self.folders.extend(entered);
                    ensure!(self.folders.len() <= VALUES, "the command does too much to check");
                }
                Use::Reads(file) => self.file(file, Activity::Read, inside)?,
                Use::Writes(file) => self.file(&file, Activity::Write, inside)?,
                Use::Fetches(url) => self.steps.extend(Activity::fetch(url, Reach::Hidden)),
            }
        }
        Ok(())
    }

    fn paths(&self, written: &str) -> IndexSet<PathBuf> {
        self.folders.iter().map(|cwd| paths::absolute(written, cwd, &self.place.home)).collect()
    }

    pub(super) fn file(
        &mut self,
        written: &str,
        step: fn(PathBuf, Reach) -> Activity,
        reach: Reach,
    ) -> Result<()> {
        if !["/dev/null", programs::STDIN, "/dev/stdout", "/dev/stderr"].contains(&written) {
            let reach = if written.contains(['*', '?', '[']) {
                Reach::Hidden
            } else {
                self.reach.max(reach)
            };
            for path in self.paths(written) {
                self.steps.extend(paths::expand(path)?.into_iter().map(|path| step(path, reach)));
                ensure!(
                    self.steps.len() < limits::GUARD_STEPS,
                    "the command does too much to check"
                );
            }
        }
        Ok(())
    }
}
