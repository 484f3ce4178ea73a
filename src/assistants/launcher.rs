//! `rigger exec`: stands between an assistant and a server whose secret comes from a command, or
//! which needs the path of the project.

use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::ProjectFolder;
use super::mapper::Mapper;
use crate::mcp::server::{Extra, Position, Server, Transport};
use crate::mcp::template::{Bound, Reference, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::sys::machine::real_path;
use crate::sys::platform::HOME_VARIABLE;

const ASSISTANT_FLAG: &str = "--assistant";

/// The launcher puts the project's root for this, in the command line and the environment.
pub const PROJECT_ROOT: &str = "{project-root}";

/// A launcher call that the user has confirmed. `rigger exec` fetches secrets for no other, so an
/// edited config cannot send them to another program.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The `NAME=template` pairs.
    pub assignments: Vec<String>,
    /// The server's command line, empty for a header helper; `None` is a word that the assistant
    /// fills in from a variable.
    pub words: Vec<Option<String>>,
}

impl Launch {
    pub fn allows(&self, assignments: &[String], words: &[String]) -> bool {
        self.assignments == assignments
            && self.words.len() == words.len()
            && self
                .words
                .iter()
                .zip(words)
                .all(|(known, word)| known.as_ref().is_none_or(|known| known == word))
    }
}

/// Puts a stdio server behind the launcher if one of its variables is fetched by a command, or if it
/// names the project and the client cannot.
pub(super) fn wrap(to: &mut Mapper<'_>, mut server: Server<Bound>) -> Result<Server<Bound>> {
    server.try_map(|position, text| match (position, text.fetched().next()) {
        (Position::Env(_) | Position::Header(_), _) | (_, None) => Ok(()),
        (_, Some(input)) => Err(Failure::request(format!(
            "\"{input}\" is used in {}, and a fetched secret goes only into the environment or a header",
            position.describe()
        ))
        .hint(format!("export it, and pass --secret-env {input}=<VAR_NAME>"))),
    })?;
    let mut options = project_options(to, &mut server)?;
    let Transport::Stdio { command, args, env } = &mut server.transport else { return Ok(server) };
    let assignments = take_fetched(env)?;
    if assignments.is_empty() && options.is_empty() {
        return Ok(server);
    }
    let words: Vec<_> = [command.clone()].into_iter().chain(args.drain(..)).collect();
    let mut call = call(to, "--env", assignments, &words)?.into_iter().map(Bound::text);
    *command = call.next().unwrap_or_default();
    options.push(Bound::text("--"));
    *args = call.chain(options).chain(words).collect();
    Ok(server)
}

/// Leaves the project's path in `server` to the launcher, and gives the options that say so. There
/// are none if the server does not name the project, or the client fills it in.
fn project_options(to: &Mapper<'_>, server: &mut Server<Bound>) -> Result<Vec<Bound>> {
    let (mut place, mut fetches, mut has_marker) = (None, false, false);
    let is_marked = |it: &Segment| matches!(it, Segment::Text(text) if text.contains(PROJECT_ROOT));
    server.visit(|position, text| {
        place = place.take().or_else(|| text.names_project().then(|| position.describe()));
        fetches |= text.fetched().next().is_some();
        has_marker |= text.segments().iter().any(is_marked);
    });
    let (Some(place), client) = (place, to.assistant.title()) else { return Ok(Vec::new()) };
    let is_local = matches!(server.transport, Transport::Stdio { .. });
    let opened_in = match to.assistant.project_folder() {
        // A word that the client fills in could not be held to the confirmed call.
        ProjectFolder::Variable if fetches && is_local => {
            Bound::from_iter([Segment::Variable(Variable::project())])
        }
        ProjectFolder::Variable => return Ok(Vec::new()),
        ProjectFolder::WorkingFolder if is_local => Bound::text("."),
        ProjectFolder::WorkingFolder => {
            return skip(format!(
                "{place} names the project's folder, which {client} cannot fill in"
            ));
        }
        ProjectFolder::Absent => {
            return skip(format!("{place} is a path in the project, and {client} has no project"));
        }
    };
    if has_marker {
        return skip(format!("its text holds \"{PROJECT_ROOT}\", which the launcher would expand"));
    }
    let mark = |segment: &Segment| match segment {
        Segment::Variable(variable) if variable.is_project() => Segment::Text(PROJECT_ROOT.into()),
        _ => segment.clone(),
    };
    *server = server.try_map(|_, text| anyhow::Ok(text.segments().iter().map(mark).collect()))?;
    let mut options = vec![Bound::text("--opened-in"), opened_in];
    // The client would look for that folder before the launcher has filled it in.
    if let Some(Extra::Text(cwd)) = server.extras.get("cwd")
        && cwd.segments().iter().any(is_marked)
    {
        options.extend([Bound::text("--cwd"), cwd.clone()]);
        server.extras.shift_remove("cwd");
    }
    Ok(options)
}

/// Takes the fetched headers out of `headers`, and gives the command line that prints them as JSON.
pub(super) fn header_helper(
    to: &mut Mapper<'_>,
    headers: &mut IndexMap<String, Bound>,
) -> Result<Option<Vec<String>>> {
    let assignments = take_fetched(headers)?;
    if assignments.is_empty() {
        return Ok(None);
    }
    call(to, "--header", assignments, &[]).map(Some)
}

fn take_fetched(values: &mut IndexMap<String, Bound>) -> Result<Vec<String>> {
    let fetched = values.extract_if(.., |_, value| value.fetched().next().is_some());
    fetched.map(|(name, value)| Ok(format!("{name}={}", template(&value)?))).collect()
}

fn template(value: &Bound) -> Result<String> {
    let spell = |segment: &Segment| match segment {
        Segment::Text(text) if text.contains("{{") => {
            skip("text beside a fetched secret holds \"{{\"")
        }
        Segment::Text(text) => Ok(text.clone()),
        Segment::Fetched(input) => Ok(format!("{{{{{input}}}}}")),
        Segment::Variable(Variable { name, input, fallback }) => match fallback {
            Some(fallback) if fallback.contains('}') => {
                skip("a default beside a fetched secret holds \"}\"")
            }
            Some(fallback) => Ok(format!("{{{{{}:-{fallback}}}}}", input.as_ref().unwrap_or(name))),
            None => Ok(format!("{{{{{}}}}}", input.as_ref().unwrap_or(name))),
        },
    };
    value.segments().iter().map(spell).collect()
}

/// The text before the first `{{NAME}}` or `{{NAME:-default}}`, that reference, and the rest.
fn split(template: &str) -> Option<(&str, Reference<'_>, &str)> {
    let (before, _) = template.split_once("{{")?;
    // Of `{{{`, the first brace is text.
    let braces = template[before.len()..].bytes().take_while(|byte| *byte == b'{').count();
    let (before, opened) = template.split_at(before.len() + braces - 2);
    let (inner, after) = opened.strip_prefix("{{")?.split_once("}}")?;
    let (name, fallback) = inner.split_once(":-").map_or((inner, None), |it| (it.0, Some(it.1)));
    Some((before, Reference { name, fallback }, after))
}

pub fn references(template: &str) -> impl Iterator<Item = Reference<'_>> {
    std::iter::successors(split(template), |(.., after)| split(after)).map(|(_, found, _)| found)
}

/// Fills each reference of a launcher template, in one pass.
pub fn fill(
    template: &str,
    mut value_of: impl FnMut(Reference<'_>) -> Result<String>,
) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, reference, after)) = split(rest) {
        filled = filled + before + &value_of(reference)?;
        rest = after;
    }
    Ok(filled + rest)
}

/// Takes out of a launcher's arguments the one thing that differs between assistants.
pub fn forget_assistant(args: &mut Vec<String>) {
    if matches!(args.as_slice(), [verb, _, flag, _, ..] if verb == "exec" && flag == ASSISTANT_FLAG)
    {
        args.drain(2..4);
    }
}

/// A word as the launcher will get it. The home is known, since the list is personal; were it left
/// open, a project's config could put any program in place of one in the store.
fn expected(word: &Bound, home: &Path) -> Option<String> {
    let known = |segment: &Segment| match segment {
        Segment::Text(text) => Some(text.clone()),
        Segment::Variable(Variable { input: None, name, .. }) if name == HOME_VARIABLE => {
            Some(home.to_string_lossy().into_owned())
        }
        _ => None,
    };
    word.segments().iter().map(known).collect()
}

fn call(
    to: &mut Mapper<'_>,
    flag: &str,
    assignments: Vec<String>,
    words: &[Bound],
) -> Result<Vec<String>> {
    let mut call = vec![program(to)?, "exec".to_owned(), to.id.to_string()];
    if to.site.project().is_some() {
        call.extend(["--scope", "project"].map(str::to_owned));
    } else {
        // Each may have a command of its own. In a project, several can share one file.
        call.extend([ASSISTANT_FLAG.to_owned(), to.assistant_id.to_string()]);
        let home = ["--home".to_owned(), to.machine.home.to_string_lossy().into_owned()];
        call.extend(home.into_iter().filter(|_| to.machine.sandboxed));
    }
    call.extend(assignments.iter().flat_map(|assignment| [flag.to_owned(), assignment.clone()]));
    if !assignments.is_empty() {
        let words = words.iter().map(|word| expected(word, &to.machine.home)).collect();
        to.out.launches.push(Launch { assignments, words });
    }
    Ok(call)
}

/// A project names rigger portably. A user's config holds its path, for desktop apps have no `PATH`
/// to speak of; the one on `PATH` is preferred, since package managers keep it across upgrades.
fn program(to: &mut Mapper<'_>) -> Result<String> {
    let on_path = to.machine.program("rigger");
    if to.site.project().is_some() {
        if on_path.is_none() {
            to.next_step("put `rigger` on PATH: the assistant starts the server through it");
        }
        return Ok("rigger".to_owned());
    }
    let running = std::env::current_exe().context("the path of rigger itself is unknown")?;
    let path = on_path.filter(|path| real_path(path) == real_path(&running)).unwrap_or(running);
    Ok(path.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_filled_in_one_pass_and_its_other_braces_stay() {
        let value = |it: Reference<'_>| Ok(it.fallback.map_or("{{B}}".into(), str::to_owned));
        let template = "Bearer {{A}} {{{A}}} {{C:-c}} {{open";
        assert_eq!(fill(template, value).unwrap(), "Bearer {{B}} {{{B}}} c {{open");
        assert_eq!(Vec::from_iter(references(template).map(|it| it.name)), ["A", "A", "C"]);
    }
}
