//! Servers as people copy them: a README's snippet, a command line, an install link, a file.

pub mod blanks;
pub mod command_line;
mod link;
pub mod normal;
pub mod shell;
mod text;

use std::ops::Range;

use serde_json::Value;

pub use self::link::is_link;
use crate::formats::shape::NodeAt;
use crate::model::error::Failure;
use crate::model::names::{self, Scope};

/// How the keys end under which clients keep their servers.
const TABLES: [&str; 3] = ["servers", "Servers", "mcp"];
/// A server has one of these.
const TARGETS: [&str; 4] = ["command", "url", "httpUrl", "serverUrl"];

#[derive(Debug, Clone, Default)]
pub struct Snippet {
    pub servers: Vec<SnippetServer>,
    /// What a pasted command line asks for.
    pub scope: Option<Scope>,
    pub warnings: Vec<String>,
}

/// A server in any client's shape.
#[derive(Debug, Clone)]
pub struct SnippetServer {
    pub name: String,
    /// Whether rigger made the name up.
    pub is_derived: bool,
    pub config: Value,
    /// VS Code's list of questions.
    pub inputs: Value,
    /// In the JSON that it was read from.
    pub span: Range<usize>,
    /// Whether it came in rigger's own arguments, where ordinary words are meant as they stand.
    pub is_typed: bool,
}

impl SnippetServer {
    pub fn new(name: &str, config: Value) -> Self {
        let (name, inputs) = (name.to_owned(), Value::Null);
        Self { name, is_derived: false, config, inputs, span: 0..0, is_typed: false }
    }
}

impl Snippet {
    /// Gives its one server this name.
    pub fn rename(&mut self, name: &str) -> Result<(), Failure> {
        let [server] = &mut self.servers[..] else {
            let why = format!("one name cannot serve {} servers", self.servers.len());
            return Err(Failure::request(why).hint("`rigger install -` adds them all"));
        };
        name.clone_into(&mut server.name);
        server.is_derived = false;
        Ok(())
    }

    /// As the user's own words.
    pub fn typed(mut self) -> Self {
        self.servers.iter_mut().for_each(|server| server.is_typed = true);
        self
    }

    fn of(servers: Vec<SnippetServer>) -> Self {
        Self { servers, ..Self::default() }
    }
}

fn is_server(at: &NodeAt<'_>) -> bool {
    // A table may have a server that is called `url`.
    let is_value = |it: NodeAt<'_>| it.node.as_object().is_none() || it.get("path").is_some();
    // An example of a tool's call may have a `url` too.
    let is_call = ["arguments", "params"].contains(&at.key);
    !is_call && TARGETS.iter().filter_map(|key| at.get(key)).any(is_value)
        || at.get("transport").is_some_and(|it| is_server(&it))
}

/// The servers of a document, wherever its client keeps them.
pub fn servers_in(root: &NodeAt<'_>) -> Vec<SnippetServer> {
    fn table<'a>(at: &NodeAt<'a>) -> Option<Vec<(NodeAt<'a>, NodeAt<'a>)>> {
        let members = |it: &NodeAt<'a>| [it.fields(), it.items()].concat();
        let is_table = |it: &&NodeAt<'a>| {
            TABLES.iter().any(|end| it.key.ends_with(end))
                && !is_server(it)
                && members(it).iter().any(is_server)
        };
        let inner = at.fields();
        match at.get("mcpServers").iter().chain(&inner).find(is_table) {
            Some(table) => Some(members(table).into_iter().map(|it| (at.clone(), it)).collect()),
            None => inner.iter().filter(|it| !is_server(it)).find_map(table),
        }
    }
    let at_top = || match [root.fields(), root.items()].concat() {
        _ if is_server(root) => vec![root.clone()],
        members if members.iter().any(is_server) => {
            members.into_iter().filter(|it| it.node.as_object().is_some()).collect()
        }
        _ => Vec::new(),
    };
    let found =
        table(root).unwrap_or_else(|| at_top().into_iter().map(|it| (root.clone(), it)).collect());
    let written = |(owner, at): (NodeAt<'_>, NodeAt<'_>)| {
        let mut config = at.node.to_value();
        let own = config.as_object_mut().and_then(|it| it.shift_remove("inputs"));
        let shared = owner.get("inputs").or(root.get("inputs")).map(|it| it.node.to_value());
        // A link may have the server under `config`, beside its name.
        let is_keyed = !at.key.is_empty() && (at.key != "config" || owner.string("name").is_none());
        let named = at.string("name").or(owner.string("name")).map(|(_, name)| name);
        let name = if is_keyed { Some(at.key) } else { named };
        SnippetServer {
            name: name.map_or_else(|| derived_name(&config), str::to_owned),
            is_derived: name.is_none(),
            inputs: own.or(shared).unwrap_or_default(),
            span: at.node.span.clone(),
            config,
            is_typed: false,
        }
    };
    found.into_iter().filter(|(_, it)| it.key != "$schema").map(written).collect()
}

/// For a server without a name: that of its host, package, image or program.
fn derived_name(config: &Value) -> String {
    const COMMON: &str = "mcp server api www run index main dist build src io ghcr js py";
    let url = TARGETS[1..].iter().find_map(|key| url::Url::parse(config[key].as_str()?).ok());
    let words = [&config["command"], &config["args"]].map(|it| match it {
        Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
        word => Vec::from_iter(word.as_str().into_iter().flat_map(str::split_whitespace)),
    });
    let words = words.concat();
    let is_operand = |pair: &&[&str]| {
        let takes_value = ["-e", "--env", "-v", "-p", "--mount", "--name", "--network", "--from"];
        !pair[1].starts_with('-') && pair[1] != "run" && !takes_value.contains(&pair[0])
    };
    let is_launched = words.first().is_some_and(|program| command_line::is_launcher(program));
    let operand = words.windows(2).find(is_operand).filter(|_| is_launched).map(|pair| pair[1]);
    let parts: Vec<_> = match url.as_ref().and_then(url::Url::domain) {
        Some(host) => host.rsplit('.').skip(usize::from(host.contains('.'))).collect(),
        None => operand.or(words.first().copied()).unwrap_or_default().rsplit('/').collect(),
    };
    let own_words = |part: &str| {
        let part = part.trim_start_matches('@').split(['@', ':', '=']).next()?;
        let words = part.split(['-', '_', '.']).filter(|it| !COMMON.split(' ').any(|c| c == *it));
        Some(crate::model::text::join(words, "-")).filter(|name| !name.is_empty())
    };
    names::slug(&parts.into_iter().find_map(own_words).unwrap_or_else(|| "server".to_owned()))
}
