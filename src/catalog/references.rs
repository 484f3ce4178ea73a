//! What `${…}` means in `.mcp.json` files and plugins, which declare none of their variables.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::Value;

use super::options;
use super::server::with_home;
use super::snippet::blanks::variable_name;
use crate::bundle::manifest::UserOption;
use crate::formats::json::Node;
use crate::formats::variables::{self, PORTABLE, Reference, Token};
use crate::mcp::input::{Input, InputKind};
use crate::mcp::rules;
use crate::mcp::server::{Position, Server, Transport};
use crate::mcp::template::{MachineFolder, Piece, Template};
use crate::model::text;
use crate::security::credentials;

pub const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";
pub const PLUGIN_DATA: &str = "CLAUDE_PLUGIN_DATA";
pub const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
/// What other programs call the folder that a server came in. No shell exports them.
const FOREIGN_ROOTS: [&str; 4] = ["__dirname", "extensionPath", "pluginRoot", "PLUGIN_ROOT"];

pub type UserOptions = IndexMap<String, UserOption>;

/// Reads servers, and gathers the inputs that they turn out to need. An `Err` is the reason why
/// one cannot be used.
#[derive(Default)]
pub struct References<'a> {
    /// `None` outside a plugin.
    options: Option<&'a UserOptions>,
    inputs: IndexMap<String, Input>,
}

impl<'a> References<'a> {
    pub fn of_plugin(options: &'a UserOptions) -> Self {
        Self { options: Some(options), ..Self::default() }
    }

    pub fn declaring(inputs: Vec<Input>) -> Self {
        Self { options: None, inputs: inputs.into_iter().map(|it| (it.name.clone(), it)).collect() }
    }

    pub fn into_inputs(self) -> Vec<Input> {
        self.inputs.into_values().collect()
    }

    pub fn server(&mut self, name: &str, config: &Value) -> Result<Server<Template>, String> {
        let mut written = loadable(name, config)?;
        fill_blanks(name, &mut written);
        let known = self.inputs.len();
        let mut flag = String::new();
        let server = written.try_map(|position, text| {
            let label = match position {
                Position::Env(key) | Position::Header(key) => key,
                Position::Argument if !text.starts_with('-') => &flag,
                _ => "",
            };
            let template = self
                .template(label, text)
                .map_err(|reason| format!("{} {reason}", position.describe()))?;
            flag = credentials::as_flag(text).to_owned();
            if matches!(position, Position::Command | Position::Url) {
                self.require_start_of(&template);
            }
            Ok(template)
        });
        server.inspect_err(|_| self.inputs.truncate(known))
    }

    /// `label` is the key or flag that `text` stands under.
    pub fn template(&mut self, label: &str, text: &str) -> Result<Template, String> {
        let mut places = secret_places(text).into_iter();
        let is_secret_label = credentials::is_sensitive_name(label);
        Template::parse(text, |reference| {
            let is_secret_place = places.next().unwrap_or_default() || is_secret_label;
            self.piece(reference, is_secret_place)
        })
    }

    /// A command or an address cannot begin with a setting that is left empty.
    fn require_start_of(&mut self, template: &Template) {
        if let Some(Piece::Input(name)) = template.0.first()
            && let Some(input) = self.inputs.get_mut(name)
        {
            input.required |= matches!(input.kind, InputKind::Setting(_));
        }
    }

    fn piece(&mut self, reference: Reference<'_>, is_secret_place: bool) -> Result<Piece, String> {
        let Reference { name, fallback, .. } = reference;
        if fallback.is_some_and(|fallback| fallback.contains("${")) {
            return Err(format!("has a reference inside the default of {name}"));
        }
        if let Some(key) = name.strip_prefix("user_config.") {
            return self.option(key);
        }
        let name = name.strip_prefix("env:").unwrap_or(name);
        match (folder(name), self.options, fallback) {
            (Some(MachineFolder::Root | MachineFolder::Data), None, Some(fallback)) => {
                Ok(Piece::Text(fallback.to_owned()))
            }
            (Some(MachineFolder::Root | MachineFolder::Data), None, None) => {
                Err(format!("uses ${{{name}}}, which only a plugin has: install its folder"))
            }
            (Some(folder), ..) => Ok(Piece::Folder(folder)),
            _ if !text::is_identifier(name)
                || name.starts_with("CLAUDE_PLUGIN_")
                || FOREIGN_ROOTS.contains(&name) =>
            {
                Err(unknown(name))
            }
            _ => Ok(self.variable(name, fallback, is_secret_place)),
        }
    }

    fn option(&mut self, key: &str) -> Result<Piece, String> {
        let declared = self.options.and_then(|options| options.get(key));
        let option = declared
            .filter(|_| text::is_identifier(key))
            .ok_or_else(|| format!("uses the option \"{key}\", which is not declared"))?;
        if !self.inputs.contains_key(key) {
            let input = options::input(key, option, |value, setting| {
                if value.contains("${") { folders_in(value) } else { Ok(with_home(value, setting)) }
            })?;
            self.inputs.insert(key.to_owned(), input);
        }
        Ok(Piece::Input(key.to_owned()))
    }

    fn variable(&mut self, name: &str, fallback: Option<&str>, is_secret_place: bool) -> Piece {
        let is_secret = is_secret_place || credentials::is_sensitive_name(name);
        let default = fallback.filter(|fallback| !fallback.is_empty());
        let new = if is_secret && default.is_none() {
            let kind = InputKind::Secret { prefix: String::new() };
            Input { required: fallback.is_none(), ..Input::new(name, kind) }
        } else {
            Input::new(name, InputKind::Ambient { fallback: fallback.map(str::to_owned) })
        };
        let known = self.inputs.entry(name.to_owned()).or_insert_with(|| new.clone());
        if known.kind == (InputKind::Ambient { fallback: None }) {
            *known = new;
        } else if known.kind == new.kind {
            known.required |= new.required;
        } else if let Some(default) = default.filter(|_| !known.required) {
            // An input has one default, so a second one is written out.
            return Piece::Text(default.to_owned());
        }
        Piece::Input(name.to_owned())
    }
}

pub fn folder(name: &str) -> Option<MachineFolder> {
    match name {
        PLUGIN_ROOT => Some(MachineFolder::Root),
        PLUGIN_DATA => Some(MachineFolder::Data),
        PROJECT_DIR | "workspaceFolder" => Some(MachineFolder::Project),
        "HOME" | "userHome" => Some(MachineFolder::Home),
        _ => None,
    }
}

/// An option's default, which may name folders and nothing else.
fn folders_in(default: &str) -> Result<Template, String> {
    Template::parse(default, |Reference { name, .. }| {
        folder(name).map(Piece::Folder).ok_or_else(|| unknown(name))
    })
}

fn unknown(name: &str) -> String {
    format!("uses ${{{name}}}, which nothing would fill in")
}

/// The server as it is written, if a client would load it.
pub fn loadable(name: &str, config: &Value) -> Result<Server<String>, String> {
    let config = config.as_object().ok_or("the entry is not an object")?;
    let mut server = Server::from_config(config).map_err(|malformed| malformed.to_string())?;
    if matches!(&server.transport, Transport::Remote { url, .. } if url.trim().is_empty()) {
        return Err("the URL is empty; the author leaves it for you to configure".to_owned());
    }
    server.extras.retain(|key, _| !matches!(key.as_str(), "description" | "_meta"));
    let node = Node::of(&server.to_claude_config().into());
    let context =
        rules::RuleContext { shared: false, plugin: Some(rules::PluginContext::default()) };
    let mut found = Vec::new();
    rules::claude_loading(name, &node, "", &context, &mut found);
    match found.into_iter().find(|diagnostic| diagnostic.is_error()) {
        Some(error) => Err(format!("{}: {}", error.path, error.message)),
        None => Ok(server),
    }
}

/// Where a credential belongs, `<your token>` and `$TOKEN` ask for one, and become references.
fn fill_blanks(server_name: &str, server: &mut Server<String>) {
    let (values, owner) = match &mut server.transport {
        Transport::Stdio { env, .. } => (env, None),
        Transport::Remote { headers, .. } => (headers, Some(server_name)),
    };
    for (key, value) in values.iter_mut().filter(|(key, _)| credentials::is_sensitive_name(key)) {
        let bare = credentials::without_scheme(value);
        let name = match bare.strip_prefix('$').filter(|name| text::is_identifier(name)) {
            Some(name) => name.to_owned(),
            None if bare.contains("${") || !credentials::is_placeholder(bare) => continue,
            None => {
                variable_name(&owner.map_or_else(|| key.clone(), |owner| format!("{owner} {key}")))
            }
        };
        *value = format!("{}${{{name}}}", &value[..value.len() - bare.len()]);
    }
}

/// For each reference in `text`, whether a credential belongs there, as in `--token=${T}`.
fn secret_places(text: &str) -> Vec<bool> {
    let (mut filled, mut places) = (String::new(), Vec::new());
    for token in variables::tokens(text, PORTABLE) {
        match token {
            Token::Text(text) => filled.push_str(text),
            _ => {
                places.push(filled.len());
                filled.push_str("value");
            }
        }
    }
    let spans: Vec<Range<usize>> = credentials::assignment_spans(&filled);
    let is_assigned = |at: &usize| {
        spans.get(spans.partition_point(|span| span.end <= *at)).is_some_and(|s| s.contains(at))
    };
    places.iter().map(is_assigned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kinds(config: &Value) -> Vec<String> {
        let mut references = References::default();
        references.server("my api", config).unwrap();
        let describe = |input: Input| match input.kind {
            InputKind::Secret { .. } if input.required => format!("{} secret", input.name),
            InputKind::Secret { .. } => format!("{} optional", input.name),
            InputKind::Ambient { fallback } => format!("{} {fallback:?}", input.name),
            InputKind::Setting(_) => format!("{} setting", input.name),
        };
        references.into_inputs().into_iter().map(describe).collect()
    }

    #[test]
    fn a_variable_is_a_secret_by_its_name_or_its_place() {
        let local = json!({
            "command": "run",
            "args": ["--api-key", "${A}", "${B}", "--token=${C}", "pg://${D}:${E}@db/x"],
            "env": { "PASSWORD": "${F}", "X": "${MY_TOKEN:-}", "LEVEL": "${G:-info}" },
        });
        let expected =
            "A secret,B None,C secret,D None,E secret,F secret,MY_TOKEN optional,G Some(\"info\")";
        assert_eq!(kinds(&local).join(","), expected);
        let remote = json!({
            "url": "https://a.test/${P}?key=${K}",
            "headers": { "Authorization": "Bearer ${T}" },
        });
        assert_eq!(kinds(&remote), ["P None", "K secret", "T secret"]);
    }

    #[test]
    fn a_blank_for_a_credential_becomes_a_secret() {
        let env = json!({ "API_KEY": "<your key>", "DB_PASSWORD": "$PW", "NAME": "example" });
        assert_eq!(
            kinds(&json!({ "command": "run", "env": env })),
            ["API_KEY secret", "PW secret"]
        );
        let headers = json!({ "Authorization": "Bearer YOUR_TOKEN" });
        let remote = json!({ "url": "https://a.test", "headers": headers });
        assert_eq!(kinds(&remote), ["MY_API_AUTHORIZATION secret"]);
    }

    #[test]
    fn each_mention_keeps_its_own_default() {
        let mut references = References::default();
        let template = references.template("", "${A:-x} ${A:-y}").unwrap();
        assert_eq!(template.0.last(), Some(&Piece::Text("y".to_owned())));
    }

    #[test]
    fn a_server_that_cannot_be_used_leaves_no_input_behind() {
        for argument in ["${input:key}", "${__dirname}", "${A:-${B}}", "${user_config.k}", "${}"] {
            let mut references = References::default();
            let config = json!({ "command": "run", "args": ["${TOKEN}", argument] });
            assert!(references.server("s", &config).is_err(), "{argument}");
            assert_eq!(references.into_inputs(), []);
        }
    }
}
