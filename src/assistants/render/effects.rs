//! What the plan says of a server: what will run, and which variable goes to it.

use crate::assistants::output::{Output, Reminder};
use crate::mcp::input::Binding;
use crate::mcp::packages;
use crate::mcp::server::{Position, Server, Transport};
use crate::mcp::template::{Bound, Template};
use crate::model::effect::{CommandLine, Effect};
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::security::credentials;

const OPEN_IN_ROOT: Reminder =
    Reminder::InProject("open the assistant in the project's root: the server has a relative path");

pub fn note_unanswered(out: &mut Output<'_>, server: &Server<Template>, binder: &Binder<'_>) {
    server.visit(|position, template| {
        if let (Position::Header(header), Some(secret)) =
            (position, binder.missing_secret(template))
        {
            out.remark(format!(
                "left out: header {header}; --secret-env {secret}=<VAR_NAME> adds it"
            ));
        }
        if let (Position::Env(_) | Position::Header(_), Some(setting)) =
            (position, template.sole_input().filter(|_| binder.is_unset_setting(template)))
        {
            out.remark(format!(
                "left out: {}; --set {setting}=<value> adds it",
                position.describe()
            ));
        }
    });
}

pub fn describe(out: &mut Output<'_>, server: &Server<Bound>, binder: &Binder<'_>) {
    let mut flag = String::new();
    let word = |word: &Bound| {
        let Some(text) = word.as_text() else { return word.to_string() };
        let shown = credentials::mask_argument(&flag, text);
        flag = credentials::as_flag(text).to_owned();
        text::shell_word(&shown).into_owned()
    };
    match &server.transport {
        Transport::Stdio { command, args, env } => {
            let shown = [command].into_iter().chain(args).map(word).collect();
            let words: Vec<_> = [command].into_iter().chain(args).map(Bound::to_string).collect();
            let variables = env.keys().cloned().collect();
            out.effect(Effect::Runs(CommandLine { shown, words: words.clone(), variables }));
            packages::unpinned(&words, []).iter().for_each(|package| out.effect(package.effect()));
            for (name, value) in env {
                let value = credentials::mask_argument(name, &value.to_string()).to_string();
                out.effect(Effect::PassesVariable { name: name.clone(), value });
            }
            if let Some(program) =
                command.as_text().filter(|program| !program.contains(['/', '\\']))
                && out.machine.program(program).is_none()
            {
                out.next_step(format!("install `{program}`, which is not on PATH"));
            }
        }
        Transport::Remote { url, headers, .. } => {
            out.effect(Effect::Connects { url: url.to_string() });
            for (name, value) in headers {
                out.effect(Effect::SendsHeader { name: name.clone(), value: value.to_string() });
            }
        }
    }
    for (key, extra) in &server.extras {
        out.effect(Effect::Sets { key: key.clone(), value: extra.to_json() });
    }
    server.visit(|_, text| {
        // Clients start a server in the folder that they were opened in.
        let is_relative =
            |path: &str| path == "." || path.starts_with("./") || path.contains("=./");
        if text.as_text().is_some_and(is_relative) {
            out.steps(&[OPEN_IN_ROOT], "");
        }
        for variable in text.variables().filter(|variable| variable.input.is_some()) {
            let is_expected = variable.fallback.is_none()
                || variable.input.as_ref().is_some_and(|input| binder.bindings.contains_key(input));
            if is_expected && !out.machine.is_exported(&variable.name) {
                out.steps(&[Reminder::EXPORT], &variable.name);
            }
        }
        for input in text.fetched() {
            match binder.bindings.get(input) {
                Some(Binding::Command(command)) => out
                    .effect(Effect::Fetches { input: input.to_owned(), command: command.clone() }),
                _ if out.machine.is_exported(input) => {}
                _ => out.next_step(format!(
                    "export {input}, or bind it with `rigger sync --secret-cmd {input}=<command>`"
                )),
            }
        }
    });
}
