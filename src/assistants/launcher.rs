//! `rigger exec`: stands between an assistant and a server whose secret comes from a command,
//! which needs the path of the project, or whose entry the assistant would misread.

use std::path::Path;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

pub use super::output::ConfirmedLaunch;
use super::output::Output;
use super::render::shells::WindowsShell;
use crate::mcp::server::{Extra, Position, Server, Transport};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::model::names::Site;
use crate::model::text;
use crate::sys::machine::real_path;
use crate::sys::own_copy;
use crate::sys::platform;

const ASSISTANT_FLAG: &str = "--assistant";

/// The words of the call are in the form of [`super::relay`].
pub const EXPAND_FLAG: &str = "--expand";

/// The launcher puts the project's root for this, in the command line and the environment.
pub const PROJECT_ROOT: &str = "{project-root}";

/// Where password managers find their settings, their agent and a way to ask. None is a secret:
/// whatever the launcher is given, the server inherits.
const SESSION_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GPG_TTY",
    "OP_ACCOUNT",
    "PASSWORD_STORE_DIR",
    "RIGGER_HOME",
    "SSH_AUTH_SOCK",
    "VAULT_ADDR",
    "WAYLAND_DISPLAY",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
];

/// The inputs of the server in hand that the launcher fills in. It reads those that have no
/// command, as for a teammate who exports the secret, from variables of their names.
pub(super) fn inputs(out: &Output<'_>) -> Vec<String> {
    let assignments = out.launches().iter().flat_map(|launch| &launch.assignments);
    let names = assignments.flat_map(|it| references(it)).map(|it| it.name);
    names.filter(|name| text::is_identifier(name)).map(str::to_owned).collect()
}

/// All that the launcher may need to fetch the secrets of the server in hand.
pub(super) fn variables(out: &Output<'_>) -> IndexSet<String> {
    let session = SESSION_VARIABLES.iter().filter(|_| !out.launches().is_empty());
    inputs(out).into_iter().chain(session.map(|name| (*name).to_owned())).collect()
}

/// Puts a stdio server behind the launcher if one of its variables is fetched by a command, if it
/// names the project and the client cannot, or if it `is_relayed`.
pub(super) fn wrap(
    out: &mut Output<'_>,
    mut server: Server<Bound>,
    has_project_variable: bool,
    is_relayed: bool,
    has_templates: bool,
) -> Result<Server<Bound>> {
    server.try_map(|position, text| match (position, text.fetched().next()) {
        (Position::Env(_) | Position::Header(_), _) | (_, None) => Ok(()),
        (_, Some(input)) => Err(Failure::request(format!(
            "\"{input}\" is used in {}, and a fetched secret goes only into the environment or a header",
            position.describe()
        ))
        .hint(format!("export it, and pass --secret-env {input}=<VAR_NAME>"))),
    })?;
    let mut options = project_options(out, &mut server, has_project_variable, is_relayed)?;
    options.extend(is_relayed.then(|| Bound::text(EXPAND_FLAG)));
    let Transport::Stdio { command, args, env } = &mut server.transport else { return Ok(server) };
    let mut assignments = take_fetched(env)?;
    if assignments.is_empty() && options.is_empty() {
        return Ok(server);
    }
    let mut words: Vec<_> = [command.clone()].into_iter().chain(args.drain(..)).collect();
    if has_templates {
        let pad_text = |segment: &Segment| match segment {
            Segment::Text(text) => Segment::Text(padded(text)),
            _ => segment.clone(),
        };
        assignments = assignments.iter().map(|it| padded(it)).collect();
        words = words.iter().map(|word| word.segments().iter().map(pad_text).collect()).collect();
    }
    let mut call = call(out, "--env", assignments, &words)?.into_iter().map(Bound::text);
    *command = call.next().unwrap_or_default();
    options.push(Bound::text("--"));
    *args = call.chain(options).chain(words).collect();
    Ok(server)
}

/// Leaves the project's path in `server` to the launcher, and gives the options that say so. There
/// are none if the server does not name the project, or the client fills it in.
fn project_options(
    out: &Output<'_>,
    server: &mut Server<Bound>,
    has_project_variable: bool,
    is_relayed: bool,
) -> Result<Vec<Bound>> {
    let (mut place, mut fetches, mut has_marker) = (None, false, false);
    let is_marked = |it: &Segment| matches!(it, Segment::Text(text) if text.contains(PROJECT_ROOT));
    server.visit(|position, text| {
        place = place.take().or_else(|| text.names_project().then(|| position.describe()));
        fetches |= text.fetched().next().is_some();
        has_marker |= text.segments().iter().any(is_marked);
    });
    let (Some(place), client) = (place, out.title()) else { return Ok(Vec::new()) };
    let is_local = matches!(server.transport, Transport::Stdio { .. });
    if out.product.project_dir.is_none() {
        return skip(format!("{place} is a path in the project, and {client} has no project"));
    }
    let opened_in = match (has_project_variable, is_local) {
        // A word that the client fills in could not be held to the confirmed call.
        (true, true) if fetches || is_relayed => {
            Bound::from_iter([Segment::Variable(Variable::project())])
        }
        (true, _) => return Ok(Vec::new()),
        // The client starts a server in the folder that was opened, which may lie below the root.
        (false, true) => Bound::text("."),
        (false, false) => {
            return skip(format!(
                "{place} names the project's folder, which {client} cannot fill in"
            ));
        }
    };
    if has_marker {
        return skip(format!(
            "the server holds \"{PROJECT_ROOT}\", which the launcher would expand"
        ));
    }
    let mark = |segment: &Segment| match segment {
        Segment::Variable(variable) if variable.is_project() => Segment::Text(PROJECT_ROOT.into()),
        _ => segment.clone(),
    };
    *server = server.map(|_, text| text.segments().iter().map(mark).collect());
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
    out: &mut Output<'_>,
    headers: &mut IndexMap<String, Bound>,
) -> Result<Option<String>> {
    let assignments = take_fetched(headers)?;
    if assignments.is_empty() {
        return Ok(None);
    }
    let words = call(out, "--header", assignments, &[])?;
    Ok(Some(WindowsShell::Cmd.line(out, &words)))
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
        Segment::Fetched(input) => Ok(placeholder(input, None)),
        Segment::Variable(Variable { fallback: Some(text), .. }) if text.contains('}') => {
            skip("a default beside a fetched secret holds \"}\"")
        }
        Segment::Variable(Variable { name, input, fallback }) => {
            Ok(placeholder(input.as_ref().unwrap_or(name), fallback.as_deref()))
        }
    };
    value.segments().iter().map(spell).collect()
}

#[derive(Clone, Copy)]
pub struct LauncherVariable<'a> {
    pub name: &'a str,
    pub fallback: Option<&'a str>,
}

pub(super) fn placeholder(name: &str, fallback: Option<&str>) -> String {
    ["{{", name, fallback.map_or("", |_| ":-"), fallback.unwrap_or_default(), "}}"].concat()
}

/// The text before the first `{{NAME}}` or `{{NAME:-default}}`, that reference, and the rest.
fn split(template: &str) -> Option<(&str, LauncherVariable<'_>, &str)> {
    let (before, _) = template.split_once("{{")?;
    // Of `{{{`, the first brace is text.
    let braces = template[before.len()..].bytes().take_while(|byte| *byte == b'{').count();
    let (before, opened) = template.split_at(before.len() + braces - 2);
    let (inner, after) = opened.strip_prefix("{{")?.split_once("}}")?;
    let plain = (inner.trim_matches(' '), None);
    let (name, fallback) = inner.split_once(":-").map_or(plain, |it| (it.0, Some(it.1)));
    Some((before, LauncherVariable { name, fallback }, after))
}

/// `template` with each `{{NAME}}` as `{{ NAME }}`, which means the same to the launcher.
pub(super) fn padded(template: &str) -> String {
    let spell = |LauncherVariable { name, fallback }: LauncherVariable<'_>| match fallback {
        Some(_) => Ok(placeholder(name, fallback)),
        None => Ok(placeholder(&format!(" {name} "), None)),
    };
    fill(template, spell).unwrap_or_default()
}

pub fn references(template: &str) -> impl Iterator<Item = LauncherVariable<'_>> {
    std::iter::successors(split(template), |(.., after)| split(after)).map(|(_, found, _)| found)
}

/// Fills each reference of a launcher template, in one pass.
pub fn fill(
    template: &str,
    mut value_of: impl FnMut(LauncherVariable<'_>) -> Result<String>,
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
        Segment::Variable(Variable { input: None, name, .. }) if platform::names_home(name) => {
            Some(home.to_string_lossy().into_owned())
        }
        _ => None,
    };
    word.segments().iter().map(known).collect()
}

fn call(
    out: &mut Output<'_>,
    flag: &str,
    assignments: Vec<String>,
    words: &[Bound],
) -> Result<Vec<String>> {
    let mut call = vec![
        program(out, "the assistant starts the server through it")?,
        "exec".to_owned(),
        out.id.to_string(),
    ];
    if *out.site != Site::User {
        call.extend(["--scope", out.site.scope().as_str()].map(str::to_owned));
    }
    if out.site.team().is_none() {
        // Each may have a command of its own. For a team, several can share one file.
        call.extend([ASSISTANT_FLAG.to_owned(), out.assistant.to_string()]);
        if out.machine.sandboxed && *out.site == Site::User {
            call.extend(["--home".to_owned(), out.machine.home.to_string_lossy().into_owned()]);
        }
    }
    call.extend(assignments.iter().flat_map(|assignment| [flag.to_owned(), assignment.clone()]));
    if !assignments.is_empty() {
        let words = words.iter().map(|word| expected(word, &out.machine.home)).collect();
        out.mapped.launches.push(ConfirmedLaunch { assignments, words });
    }
    Ok(call)
}

/// A project names rigger portably. A personal config holds its path, for desktop apps have no `PATH`
/// to speak of; the one on `PATH` is preferred, since package managers keep it across upgrades.
pub(super) fn own_path(out: &mut Output<'_>) -> Result<String> {
    if let Site::Project(_) = out.site {
        return Ok("rigger".to_owned());
    }
    let (running, copy) = (own_copy::running()?, own_copy::path(out.machine));
    let path = if out.machine.package.is_some() || running == real_path(&copy) {
        let marker = own_copy::marker(out.machine);
        if !out.mapped.resources.iter().any(|it| it.address.file() == marker) {
            out.text_file(marker, own_copy::MARKER_TEXT)?;
        }
        out.remark(format!("keeps a copy of rigger as {}", out.machine.show(&copy, &Site::User)));
        copy
    } else {
        out.machine.program("rigger").filter(|path| real_path(path) == running).unwrap_or(running)
    };
    Ok(path.to_string_lossy().into_owned())
}

/// [`own_path`], with the step that it may call for.
pub(super) fn program(out: &mut Output<'_>, purpose: &str) -> Result<String> {
    if out.site.team().is_some() && out.machine.program("rigger").is_none() {
        if out.machine.package.is_some() {
            let message = format!("`rigger` is on PATH for this run only, but {purpose}");
            out.object(Failure::request(message).hint(
                "install rigger's package with `npm install --global` or `uv tool install`; \
                 an entry that is only for you works with --scope local",
            ));
        }
        out.next_step(format!("put `rigger` on PATH: {purpose}"));
    }
    own_path(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_filled_in_one_pass_and_its_other_braces_stay() {
        let value =
            |it: LauncherVariable<'_>| Ok(it.fallback.map_or("{{B}}".into(), str::to_owned));
        let template = "Bearer {{A}} {{{A}}} {{C:-c}} {{open";
        assert_eq!(fill(template, value).unwrap(), "Bearer {{B}} {{{B}}} c {{open");
        assert_eq!(Vec::from_iter(references(template).map(|it| it.name)), ["A", "A", "C"]);
    }
}
