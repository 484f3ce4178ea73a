//! Writes a server as a client's entry.

use std::path::Path;

use anyhow::Result;

use super::{Inherits, Servers};
use crate::assistants::output::Output;
use crate::assistants::render::variables::{VarSyntax, unusable};
use crate::assistants::render::{effects, entry};
use crate::assistants::startup::{is_switch, is_switched_off};
use crate::assistants::{launcher, relay};
use crate::formats::json::JsonObject;
use crate::mcp::bridge;
use crate::mcp::server::{Position, Server, Transport};
use crate::mcp::template::{Bound, Segment, Template, Variable};
use crate::model::error::{Failure, skip};
use crate::model::names::Site;
use crate::resolve::bind::Binder;
use crate::sys::machine::slashed;
use crate::sys::platform;

impl Servers {
    pub fn map(
        &self,
        out: &mut Output<'_>,
        name: &str,
        server: &Server<Template>,
        binder: &Binder<'_>,
    ) -> Result<()> {
        effects::note_unanswered(out, server, binder);
        let server = binder.server(server)?;
        let mut server = server.map(|position, text| {
            let is_kept = self.syntax == VarSyntax::Editor && is_passed_on(&server, position, text);
            if is_kept { text.clone() } else { self.with_defaults(out, text, binder) }
        });
        if let Some(by_name) = bridge::arguments(&server.transport).filter(|_| out.adapts())
            && let Transport::Stdio { args, .. } = &mut server.transport
        {
            *args = by_name;
        }
        self.filter.apply(out, name, &mut server)?;
        effects::describe(out, &server, binder);
        self.install_bound(out, name, server)?;
        out.steps(self.steps, name);
        Ok(())
    }

    /// Installs the server, behind the launcher if the client cannot start it as it is.
    pub fn install_bound(
        &self,
        out: &mut Output<'_>,
        name: &str,
        mut server: Server<Bound>,
    ) -> Result<()> {
        let (site, mut is_relayed, mut needed) = (out.site, false, Vec::new());
        server.visit(|position, text| {
            if matches!(position, Position::Command | Position::Argument | Position::Env(_)) {
                is_relayed |= !self.can_write(site, position, text);
                needed.extend(text.variables().filter(|it| !it.is_project()).cloned());
            }
        });
        needed.retain(|_| is_relayed);
        if is_relayed {
            relay::pack(&mut server.transport, |name, value| {
                let is_plain = value.as_text().is_some() && needed.iter().all(|it| it.name != name);
                value.fetched().next().is_some()
                    || (is_plain && self.can_write(site, Position::Env(name), value))
            });
        }
        let knows_project = self.syntax == VarSyntax::Editor;
        let mut server =
            launcher::wrap(out, server, knows_project, is_relayed, self.has_templates)?;
        if let Transport::Stdio { env, .. } = &mut server.transport {
            if matches!(self.inherits, Inherits::Only(_)) && self.syntax == VarSyntax::Braced {
                let optional = |name| Variable { name, input: None, fallback: Some(String::new()) };
                needed.extend(launcher::variables(out).into_iter().map(optional));
            }
            // The launcher gets only the variables that the client passes on.
            for variable in needed.into_iter().filter(|it| !self.inherits.has(&it.name)) {
                let fallback = variable.fallback.as_ref().map(|_| String::new());
                let passed = Segment::Variable(Variable { fallback, ..variable.clone() });
                env.entry(variable.name).or_insert(Bound::from_iter([passed]));
            }
        }
        (self.install)(self, out, name, &server)
    }

    /// Whether `text` would reach the server as it is meant.
    fn can_write(&self, site: &Site, position: Position<'_>, text: &Bound) -> bool {
        let fits = |segment: &Segment| match segment {
            Segment::Text(text) => !self.syntax.expands(text) && !(self.misreads)(position, text),
            // The value is unknown, so it is judged by the worst that it could be.
            Segment::Variable(variable) if !variable.is_project() => {
                self.can_refer(site, position) && !(self.misreads)(position, " ")
            }
            _ => true,
        };
        text.segments().iter().all(fits)
            && !(text.segments().is_empty() && (self.misreads)(position, ""))
    }

    /// Writes out the default of each unbound variable, where the client cannot fall back on it.
    fn with_defaults(&self, out: &mut Output<'_>, text: &Bound, binder: &Binder<'_>) -> Bound {
        let settle = |segment: &Segment| match segment {
            Segment::Variable(Variable {
                input: Some(input), fallback: Some(fallback), ..
            }) if !binder.bindings.contains_key(input)
                && !self.syntax.can_fall_back_on(fallback) =>
            {
                out.remark(format!(
                    "{input} is fixed at \"{fallback}\", since nothing is bound to it"
                ));
                Segment::Text(fallback.clone())
            }
            _ => segment.clone(),
        };
        text.segments().iter().map(settle).collect()
    }

    pub fn add(&self, out: &mut Output<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        let document = self.document_for(out, name)?;
        let mut entry = self.encode(out, server)?;
        if self.entry.has_name {
            entry.shift_insert(0, "name".to_owned(), name.into());
        }
        self.check_namesake(out, name, &entry);
        out.value(document.key(&[self.key, name]), entry);
        Ok(())
    }

    pub fn encode(&self, out: &mut Output<'_>, server: &Server<Bound>) -> Result<JsonObject> {
        let mark = self.entry.mark(out.title(), server)?;
        let mut server = server.clone();
        let bearer =
            self.bearer_key.and_then(|key| entry::take_token(&mut server, key, self.header_keys));
        let mut server = server.try_map(|position, text| self.write(out, position, text))?;
        (self.adjust)(out, &mut server.transport)?;
        let mut entry = self.entry.write(mark, &server);
        for (key, value) in bearer.into_iter().flatten() {
            entry::put(&mut entry, key, value.into());
        }
        self.carry_extras(out, &server, &mut entry)?;
        (self.finish)(&mut entry);
        Ok(entry)
    }

    fn write(&self, out: &mut Output<'_>, position: Position<'_>, text: &Bound) -> Result<String> {
        let (client, place) = (out.title(), || position.describe());
        let input = text.variables().map(|it| it.input.as_deref().unwrap_or(&it.name));
        if let Some(input) = input.chain(text.fetched()).next()
            && !self.can_refer(out.site, position)
        {
            let other_scope = self.can_refer(&Site::User, position) && *out.site != Site::User;
            return skip(match position {
                Position::Env(_) => format!(
                    "{client} passes no variable to a server; pass --secret-cmd {input}='<a command that prints it>'"
                ),
                _ if other_scope => {
                    format!(
                        "in a project, {client} cannot fill in {input} in {}; user scope would work",
                        place()
                    )
                }
                _ if self.header_keys.is_some() => format!(
                    "{client} cannot fill in {input} in {}; one exported variable at the end of one header would work",
                    place()
                ),
                _ if self.bearer_key.is_some() => format!(
                    "{client} cannot fill in {input} in {}; an exported variable in \"Authorization: Bearer\" would work",
                    place()
                ),
                _ => format!(
                    "{client} {} fill in {input} in {}; a server that signs in by OAuth, or a local one, would work",
                    if self.syntax == VarSyntax::Unknown {
                        "cannot be relied on to"
                    } else {
                        "cannot"
                    },
                    place()
                ),
            });
        }
        text.variables().try_for_each(|it| self.check_variable(out, position, it))?;
        let written = self.syntax.write(client, position, text)?;
        if !self.can_write(out.site, position, text) {
            return skip(format!("{client} would run or split the text of {}", place()));
        }
        Ok(written)
    }

    fn check_variable(
        &self,
        out: &mut Output<'_>,
        position: Position<'_>,
        variable: &Variable,
    ) -> Result<(), Failure> {
        let name = &variable.name;
        if name == "HOME" && self.syntax != VarSyntax::Editor && !platform::IS_UNIX {
            self.check_home(out, position);
            return Ok(());
        }
        if let Some(why) = (self.withholds)(position, name) {
            return Err(unusable(variable, why, |input| {
                format!(
                    "export the value under another name, and pass --secret-env {input}=MCP_{name}"
                )
            }));
        }
        if let Some(why) =
            std::env::var(name).ok().and_then(|value| (self.garbles)(position, &value))
        {
            out.object(unusable(variable, why, |input| {
                format!("export a value without such characters, or install it with --secret-cmd {input}='printenv {name}'")
            }));
        }
        Ok(())
    }

    /// Windows does not set the variable by which a project's files name the home.
    fn check_home(&self, out: &mut Output<'_>, position: Position<'_>) {
        let (value, home) = (std::env::var("HOME").unwrap_or_default(), &out.machine.home);
        let step = format!("run `setx HOME \"{}\"`, and open a new terminal", slashed(home));
        if let Some(why) = (self.garbles)(position, &value) {
            out.object(Failure::environment(format!("HOME cannot be used: {why}")).hint(step));
        } else if Path::new(&value) != home {
            out.caution("HOME is not your home folder, so the server cannot find its files");
            out.next_step(step);
        }
    }

    /// Copies the extra keys that the client takes, and lists the rest as left out.
    pub fn carry_extras(
        &self,
        out: &mut Output<'_>,
        server: &Server<String>,
        entry: &mut JsonObject,
    ) -> Result<()> {
        let client = out.title();
        for (key, value) in server.extras_as_json() {
            if key == "oauth"
                && value["clientId"].is_string()
                && let Some((key, value)) = (self.oauth)(&value)
            {
                entry.entry(key).or_insert(value);
                continue;
            }
            let is_off = is_switched_off(&key, &value);
            let fits = self.extras.iter().any(|it| it.0 == key && it.1.check(&value).is_ok());
            match if fits || self.filter.has_key(&key) {
                Some(value)
            } else {
                (self.other_extra)(server.shape, &key, value)
            } {
                Some(value) => entry.extend([(key, value)]),
                None if is_off => {
                    return skip(format!(
                        "the server is declared switched off, which does not carry over to {client}"
                    ));
                }
                None if key == "headersHelper" => {
                    return skip(format!(
                        "the server signs in through a headersHelper, which {client} lacks"
                    ));
                }
                None if is_switch(&key) => {}
                None => out.remark(format!("left out: \"{key}\" does not carry over to {client}")),
            }
        }
        Ok(())
    }
}

/// Whether this is the variable of `docker run -e NAME`, which an empty default would cut off.
fn is_passed_on(server: &Server<Bound>, position: Position<'_>, text: &Bound) -> bool {
    let (Position::Env(name), Transport::Stdio { args, .. }) = (position, &server.transport) else {
        return false;
    };
    let names_it = |word: &Bound| word.to_string().trim_start_matches("--env=") == name;
    let is_own = |it: &Variable| it.name == name && it.fallback.as_deref() == Some("");
    text.variables().any(is_own) && args.iter().any(names_it)
}
