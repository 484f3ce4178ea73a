//! How a client keeps servers. One description writes an entry, reads it back, and starts it.

use anyhow::Result;
use serde_json::{Map, Value};

use super::keys::Key;
use super::variables::{VarSyntax, unusable};
use crate::assistants::inventory::Inventory;
use crate::assistants::launcher;
use crate::assistants::output::{Output, Step};
use crate::assistants::product::ClientSite;
use crate::assistants::startup::{self, Environment, Startup, is_switched_off};
use crate::formats::document::Format;
use crate::formats::json::{self, Dialect, Node};
use crate::mcp::dialect;
use crate::mcp::input::Binding;
use crate::mcp::packages;
use crate::mcp::probe::Revisions;
use crate::mcp::server::{Position, Protocol, Server, Shape, Transport};
use crate::mcp::template::{Bound, Segment, Template, Variable};
use crate::model::diagnostic::Diagnostic;
use crate::model::effect::Effect;
use crate::model::error::{Failure, skip};
use crate::model::names::Site;
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::resource::Document;
use crate::security::credentials;

const OPEN_IN_ROOT: Step =
    Step::InProject("open the assistant in the project's root: the server has a relative path");

pub type Entry = Map<String, Value>;

pub struct Servers {
    /// The file in the client's folder; `None` if there is none, or if only code can find it.
    pub user_file: Option<&'static str>,
    pub project_file: Option<&'static str>,
    pub format: Format,
    /// The key of the table of servers.
    pub key: &'static str,
    /// Other programs' files that it reads, from the project's root, with their key and syntax.
    pub also_reads: &'static [(&'static str, &'static str, VarSyntax)],
    pub shape: Shape,
    /// The `type` of a local server, if it has one.
    pub local_type: Option<&'static str>,
    /// The protocols that it speaks, each with its `type`, if it has one.
    pub remote_types: &'static [(Protocol, Option<&'static str>)],
    /// The further keys that carry over from a catalog.
    pub extras: &'static [Key],
    pub syntax: VarSyntax,
    pub inherits: Inherits,
    /// Whether the older transport is tried where streamable HTTP fails.
    pub falls_back_to_sse: bool,
    pub revisions: Revisions,
    /// Whether its own commands write the values of variables over their references.
    pub spells_out_secrets: bool,
    pub steps: &'static [Step],
    /// Why a variable of this name would not arrive here.
    pub withholds: fn(Position<'_>, &str) -> Option<&'static str>,
    /// Why a variable with this value would arrive changed.
    pub garbles: fn(Position<'_>, &str) -> Option<&'static str>,
    /// What carries over of a key that `extras` does not take.
    pub other_extra: fn(Shape, &str, Value) -> Option<Value>,
    /// Its own key and value for an `oauth` that has a `clientId`, if they are not Claude Code's.
    pub oauth: fn(&Value) -> Option<(&'static str, Value)>,
    /// Changes a server once its references are written.
    pub adjust: fn(&mut Output<'_>, &mut Transport<String>) -> Result<()>,
    /// Turns its own keys into a catalog's.
    pub import: fn(&mut Entry),
    pub install: fn(&Self, &mut Output<'_>, &str, &Server<Bound>) -> Result<()>,
    pub start: fn(&Self, &Entry, &mut Environment<'_>) -> Result<Startup>,
}

/// Which of the client's variables a local server gets.
#[derive(Clone, Copy)]
pub enum Inherits {
    All,
    AllButSecrets,
    Only(&'static [&'static str]),
}

impl Servers {
    /// What most clients do. A description says how its own differs.
    pub const USUAL: Self = Self {
        user_file: None,
        project_file: None,
        format: Format::Jsonc,
        key: "mcpServers",
        also_reads: &[],
        shape: Shape::Claude,
        local_type: None,
        remote_types: &[(Protocol::Http, Some("http")), (Protocol::Sse, Some("sse"))],
        extras: &[],
        syntax: VarSyntax::Braced,
        inherits: Inherits::All,
        falls_back_to_sse: false,
        revisions: Revisions::Both,
        spells_out_secrets: false,
        steps: &[],
        withholds: |_, _| None,
        garbles: |_, _| None,
        other_extra: |_, _, _| None,
        oauth: |_| None,
        adjust: |_, _| Ok(()),
        import: |_| {},
        install: Self::add,
        start: Self::expand,
    };

    pub fn document(&self, at: &ClientSite<'_>) -> Result<Document> {
        match if *at.site == Site::User { self.user_file } else { self.project_file } {
            Some(file) => Ok(Document::new(at.path(file), self.format)),
            None => skip(format!("{} has no {} scope", at.title(), at.site.scope())),
        }
    }

    /// Each file that the client reads, its key, and its syntax if it is another program's.
    pub fn files(&self, at: &ClientSite<'_>) -> Vec<(Document, &'static str, Option<VarSyntax>)> {
        let mut files = Vec::from_iter(self.document(at).map(|own| (own, self.key, None)));
        if let Site::Project(root) | Site::Local(root) = at.site {
            for (file, key, syntax) in self.also_reads {
                files.push((Document::new(root.join(file), Format::Jsonc), key, Some(*syntax)));
            }
        }
        files
    }

    pub fn map(
        &self,
        out: &mut Output<'_>,
        name: &str,
        server: &Server<Template>,
        binder: &Binder<'_>,
    ) -> Result<()> {
        note_unanswered(out, server, binder);
        let server = binder.server(server)?;
        let server = server.map(|position, text| {
            let is_kept = self.syntax == VarSyntax::Editor && is_passed_on(&server, position, text);
            if is_kept { text.clone() } else { self.with_defaults(out, text, binder) }
        });
        describe(out, &server, binder);
        let server = launcher::wrap(out, server, self.syntax == VarSyntax::Editor)?;
        (self.install)(self, out, name, &server)?;
        out.steps(self.steps, name);
        Ok(())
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
        let document = self.document(out)?;
        let entry = self.encode(out, server)?;
        out.value(document.key(&[self.key, name]), entry);
        Ok(())
    }

    pub fn encode(&self, out: &mut Output<'_>, server: &Server<Bound>) -> Result<Entry> {
        let client = out.title();
        let kind = match server.transport {
            Transport::Stdio { .. } => self.local_type,
            Transport::Remote { protocol, .. } => {
                match self.remote_types.iter().find(|(known, _)| *known == protocol) {
                    Some((_, kind)) => *kind,
                    None if protocol == Protocol::WebSocket => {
                        return skip(format!("{client} has no WebSocket transport"));
                    }
                    None => {
                        return skip(format!("{client} has no {} transport", protocol.as_str()));
                    }
                }
            }
        };
        let mut server = server.try_map(|position, text| {
            text.variables().try_for_each(|it| self.check_variable(out, position, it))?;
            self.syntax.write(client, position, text)
        })?;
        (self.adjust)(out, &mut server.transport)?;
        let mut entry = Entry::from_iter(kind.map(|kind| ("type".to_owned(), kind.into())));
        entry.extend(server.to_config(self.shape).into_iter().filter(|(key, _)| key != "type"));
        self.carry_extras(out, &server, &mut entry)?;
        Ok(entry)
    }

    fn check_variable(
        &self,
        out: &mut Output<'_>,
        position: Position<'_>,
        variable: &Variable,
    ) -> Result<(), Failure> {
        let name = &variable.name;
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

    /// Copies the extra keys that the client takes, and lists the rest as left out.
    pub fn carry_extras(
        &self,
        out: &mut Output<'_>,
        server: &Server<String>,
        entry: &mut Entry,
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
            match if fits { Some(value) } else { (self.other_extra)(server.shape, &key, value) } {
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
                None if matches!(key.as_str(), "enabled" | "disabled") => {}
                None => out.remark(format!("left out: \"{key}\" does not carry over to {client}")),
            }
        }
        Ok(())
    }

    pub fn list(&self, found: &mut Inventory<'_>) -> Result<()> {
        for (document, key, foreign) in self.files(found) {
            found.servers(&document, key, &|entry| match foreign {
                Some(syntax) => respell(entry, syntax),
                None => self.decode(entry),
            })?;
        }
        Ok(())
    }

    /// Turns an entry of the client's own into a catalog's `config`.
    pub fn decode(&self, entry: &mut Entry) {
        respell(entry, self.syntax);
        (self.import)(entry);
    }

    /// What the client makes of `entry`, as far as the description tells.
    pub fn expand(&self, entry: &Entry, env: &mut Environment<'_>) -> Result<Startup> {
        if entry.iter().any(|(key, value)| is_switched_off(key, value)) {
            return skip("the server is switched off");
        }
        let server = Server::from_config(entry)?
            .map(|position, text| self.syntax.expand(env, position, text));
        match self.inherits {
            Inherits::All => {}
            Inherits::AllButSecrets => {
                env.variables.retain(|name, _| !credentials::is_sensitive_name(name));
            }
            Inherits::Only(names) => env.keep_only(names),
        }
        let has_cwd = self.extras.iter().any(|(key, _)| *key == "cwd");
        Ok(Startup {
            cwd: startup::extra(&server, "cwd").filter(|_| has_cwd),
            server,
            header_helper: None,
            falls_back_to_sse: self.falls_back_to_sse,
            revisions: self.revisions,
            roots_variable: "NODE_EXTRA_CA_CERTS",
        })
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

fn respell(entry: &mut Entry, syntax: VarSyntax) {
    for value in entry.values_mut() {
        dialect::rewrite(value, &mut |text| syntax.in_catalog_terms(text));
    }
}

fn note_unanswered(out: &mut Output<'_>, server: &Server<Template>, binder: &Binder<'_>) {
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

/// Tells the plan what will run, and which variable goes to it.
fn describe(out: &mut Output<'_>, server: &Server<Bound>, binder: &Binder<'_>) {
    let mut flag = String::new();
    let word = |word: &Bound| {
        let Some(text) = word.as_text() else { return word.to_string() };
        let shown = credentials::mask_argument(&flag, text);
        flag = credentials::as_flag(text).to_owned();
        text::shell_word(&shown).into_owned()
    };
    match &server.transport {
        Transport::Stdio { command, args, env } => {
            out.effect(Effect::Runs([command].into_iter().chain(args).map(word).collect()));
            let words: Vec<_> = [command].into_iter().chain(args).map(Bound::to_string).collect();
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
                out.steps(&[Step::EXPORT], &variable.name);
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

/// The OAuth keys that Claude Code and opencode share, with the scope under the name `scope_key`.
pub fn shared_oauth(oauth: Value, scope_key: &str) -> Option<Value> {
    let Value::Object(oauth) = oauth else { return None };
    let shared = oauth.into_iter().filter_map(|(key, value)| match key.as_str() {
        "clientId" | "callbackPort" => Some((key, value)),
        "scope" | "scopes" => Some((scope_key.to_owned(), value)),
        _ => None,
    });
    Some(shared.collect())
}

/// The scopes of an `oauth` in either shape, as a list.
pub fn oauth_scopes(oauth: &Value) -> Option<Value> {
    Some(oauth["scopes"].as_str().or(oauth["scope"].as_str())?.split_whitespace().collect())
}

/// Holds the finished entry to the client's rules: one bad entry can disable a whole config.
pub fn enforce(
    out: &mut Output<'_>,
    config: &Value,
    rules: impl Fn(&Node<'_>, &mut Vec<Diagnostic>),
) -> Result<()> {
    let text = config.to_string();
    let mut found = Vec::new();
    if let Some(node) = json::parse(&text, Dialect::Strict)? {
        rules(&node, &mut found);
    }
    if let Some(error) = found.iter().find(|diagnostic| diagnostic.is_error()) {
        let failure = Failure::environment(format!(
            "{} would not load it: {}: {}",
            out.title(),
            error.path,
            error.message
        ));
        return Err(Failure { hint: error.fix.clone(), ..failure }.into());
    }
    for warning in found.iter().filter(|warning| SHOWN_IN_PLANS.contains(&warning.code)) {
        out.caution(&warning.message);
    }
    Ok(())
}

/// The warnings that concern the person who installs; the others are for the author.
const SHOWN_IN_PLANS: &[&str] = &["cleartext-url"];
