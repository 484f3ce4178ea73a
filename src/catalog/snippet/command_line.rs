//! The arguments of `mcp add` in Claude Code, Codex and Gemini CLI, typed or pasted. No message
//! repeats a value, which may be a token.

use clap::error::ContextKind;
use clap::{Arg, Args, Command, CommandFactory, Parser};
use serde_json::{Map, Value, json};

use super::{Snippet, SnippetServer, shell};
use crate::mcp::{dialect, rules};
use crate::model::error::Failure;
use crate::model::names::Scope;
use crate::model::text;
use crate::security::credentials;

const FORMS: &str = "the forms are: rigger mcp add <name> -- <command> [args], and rigger mcp add --transport http <name> <url>";
/// Of one pasted command.
const MAX_LINES: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "A server of your own")]
pub struct Flags {
    /// A variable for the command; write a secret as 'KEY=${VAR}'
    #[arg(long, short = 'e', value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// A header for the URL; write a secret as 'Name: ${VAR}'
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// stdio, http, sse or ws
    #[arg(long, short = 't', alias = "type", value_name = "KIND")]
    transport: Option<String>,
    /// The address of a streamable HTTP server
    #[arg(long)]
    url: Option<String>,
    /// The variable that holds the URL's bearer token
    #[arg(long, value_name = "VAR")]
    bearer_token_env_var: Option<String>,
    /// The id of a registered OAuth client
    #[arg(long, alias = "oauth-client-id", value_name = "ID")]
    client_id: Option<String>,
    /// A fixed port for the OAuth callback
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
    #[arg(long, hide = true)]
    oauth_resource: Option<String>,
    // Concerns only the login that Codex starts at once.
    #[arg(long, hide = true)]
    oauth_client_registration: Option<String>,
    // These five are Gemini CLI's.
    #[arg(long, hide = true)]
    trust: bool,
    #[arg(long, hide = true)]
    timeout: Option<u64>,
    #[arg(long, hide = true)]
    description: Option<String>,
    #[arg(long, hide = true, value_delimiter = ',')]
    include_tools: Vec<String>,
    #[arg(long, hide = true, value_delimiter = ',')]
    exclude_tools: Vec<String>,
    #[arg(long, hide = true)]
    client_secret: bool,
    #[arg(long, hide = true)]
    oauth_client_secret: Option<String>,
}

impl Flags {
    /// `words` are the name, and then the URL or the command with its arguments.
    pub fn server(&self, words: &[String]) -> Result<SnippetServer, Failure> {
        let misuse = |why: &str| Failure::request(why).hint(FORMS);
        if self.client_secret || self.oauth_client_secret.is_some() {
            return Err(Failure::request("rigger stores no secret, so it takes no client secret")
                .hint("add this server with the assistant's own command, which keeps the secret"));
        }
        let (name, rest) = words.split_first().ok_or_else(|| misuse("the server needs a name"))?;
        let is_remote = match self.transport.as_deref() {
            Some(kind) => kind != "stdio",
            None => self.url.is_some() || rest.first().is_some_and(|word| is_url(word)),
        };
        let mut config = match (&self.url, rest) {
            (None, []) => return Err(misuse("the server needs a command or a URL")),
            (Some(url), []) | (None, [url]) if is_remote => json!({ "url": url }),
            (None, [command, args @ ..]) if !is_remote && !is_url(command) => {
                json!({ "command": command, "args": args })
            }
            _ => return Err(misuse("a server has either a command or one URL")),
        };
        if let Some(kind) = self.transport.as_deref().or(self.url.as_ref().map(|_| "http")) {
            config["type"] = kind.into();
        }
        let mut headers = pairs(&self.header, ':', "--header takes 'Name: value'")?;
        if let Some(variable) = &self.bearer_token_env_var {
            if !text::is_identifier(variable) || credentials::looks_like_pasted_token(variable) {
                let why = "--bearer-token-env-var takes the name of a variable, not its value";
                return Err(Failure::request(why).hint("export the token, and give that name"));
            }
            headers.insert("Authorization".to_owned(), format!("Bearer ${{{variable}}}").into());
        }
        let mut oauth = Map::new();
        oauth.extend(self.client_id.as_ref().map(|id| ("clientId".to_owned(), json!(id))));
        oauth.extend(self.callback_port.map(|port| ("callbackPort".to_owned(), json!(port))));
        let env = pairs(&self.env, '=', "--env takes KEY=value")?;
        if is_remote && !env.is_empty() {
            return Err(Failure::request("a URL is given no variables, so --env reaches nothing")
                .hint("send the value in a header: --header 'Name: ${VAR}'"));
        }
        if !is_remote && (!headers.is_empty() || !oauth.is_empty()) {
            return Err(misuse("headers and OAuth are for a URL, not for a command"));
        }
        for (key, table) in [("env", env), ("headers", headers), ("oauth", oauth)] {
            if !table.is_empty() {
                config[key] = table.into();
            }
        }
        let list = |tools: &[String]| (!tools.is_empty()).then(|| json!(tools));
        for (key, value) in [
            ("oauth_resource", self.oauth_resource.as_deref().map(Value::from)),
            ("trust", self.trust.then_some(true.into())),
            ("timeout", self.timeout.map(Value::from)),
            ("description", self.description.as_deref().map(Value::from)),
            ("includeTools", list(&self.include_tools)),
            ("excludeTools", list(&self.exclude_tools)),
        ] {
            value.into_iter().for_each(|value| config[key] = value);
        }
        Ok(SnippetServer::new(name, config))
    }
}

fn pair(word: &str, mark: char) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            && !credentials::looks_like_pasted_token(name)
    };
    let (name, value) = word.split_once(mark).filter(|_| !is_url(word))?;
    is_name(name.trim()).then(|| (name.trim(), if mark == ':' { value.trim() } else { value }))
}

fn pairs(words: &[String], mark: char, form: &str) -> Result<Map<String, Value>, Failure> {
    let entry = |word: &String| {
        let (name, value) = pair(word, mark).or_else(|| pair(word, '='))?;
        Some((name.to_owned(), value.into()))
    };
    let hint = "for a secret, export it and write ${VAR} as the value, in single quotes";
    words.iter().map(entry).collect::<Option<_>>().ok_or_else(|| Failure::request(form).hint(hint))
}

pub fn is_url(word: &str) -> bool {
    ["http://", "https://", "ws://", "wss://"].iter().any(|scheme| word.starts_with(scheme))
}

pub fn is_launcher(word: &str) -> bool {
    rules::is_interpreter(word) || rules::is_runner(word)
}

/// Many servers have such flags too, so after a command they are the command's.
const COMMON_FLAGS: [&str; 5] =
    ["--trust", "--timeout", "--description", "--include-tools", "--exclude-tools"];

/// The flag of `known` that `words` start with, as clap takes it, and how many words that is.
fn own_flag(known: &Command, words: &[String]) -> Option<(Vec<String>, usize)> {
    let word = words.first()?;
    let is_it = |arg: &&Arg| match word.strip_prefix("--") {
        Some(long) => {
            let mut names = arg.get_all_aliases().into_iter().flatten().chain(arg.get_long());
            names.any(|name| Some(name) == long.split('=').next())
        }
        None => arg.get_short().is_some_and(|short| *word == format!("-{short}")),
    };
    let arg = known.get_arguments().find(is_it)?;
    if !arg.get_action().takes_values() || arg.is_require_equals_set() || word.contains('=') {
        return Some((vec![word.clone()], 1));
    }
    // Claude Code takes several values after one of these.
    let is_more = |next: &&String| match arg.get_long() {
        Some("env") => pair(next, '=').is_some(),
        Some("header") => pair(next, ':').is_some() && next.contains(": "),
        _ => false,
    };
    let values = [words.get(1)?].into_iter().chain(words[2..].iter().take_while(is_more));
    let flags: Vec<_> = values.flat_map(|value| [word.clone(), value.clone()]).collect();
    let len = 1 + flags.len() / 2;
    Some((flags, len))
}

/// `words` as clap can read them. Without a `--`, the flags after a command are the command's, but
/// for those of `known` that end the line: in `npx -y pkg --dry-run`, `-y` confirms nothing.
pub fn arrange(known: &Command, words: &[String], is_command: fn(&str) -> bool) -> Vec<String> {
    let end = words.iter().position(|word| word == "--");
    let (mut arranged, mut rest, mut operands) = (Vec::new(), words, 0);
    while let Some(word) = rest.first().filter(|word| *word != "--") {
        if let Some((flags, len)) = own_flag(known, rest) {
            arranged.extend(flags);
            rest = &rest[len..];
            continue;
        }
        operands += usize::from(!word.starts_with('-'));
        if operands == 2 && end.is_none() && is_command(word) {
            let (command, flags) = split_own_flags(known, rest);
            if command.iter().any(|word| word.starts_with('-')) {
                return [&arranged, &flags, &["--".to_owned()][..], command].concat();
            }
        }
        arranged.push(word.clone());
        rest = &rest[1..];
    }
    [&arranged, rest].concat()
}

fn split_own_flags<'w>(known: &Command, words: &'w [String]) -> (&'w [String], Vec<String>) {
    let (mut at, mut end, mut own) = (0, 0, Vec::new());
    while at < words.len() {
        let is_common = words[at].split('=').next().is_some_and(|it| COMMON_FLAGS.contains(&it));
        if let Some((flags, len)) = own_flag(known, &words[at..]).filter(|_| !is_common) {
            own.extend(flags);
            at += len;
        } else {
            own.clear();
            at += 1;
            end = at;
        }
    }
    (&words[..end], own)
}

/// What follows `mcp add` in a pasted line.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct PastedCommand {
    #[command(flatten)]
    flags: Flags,
    #[arg(long, short = 's')]
    scope: Option<Scope>,
    words: Vec<String>,
    #[arg(last = true)]
    command: Vec<String>,
}

/// Each `… mcp add`, `… mcp add-json` and `code --add-mcp` line of `text`.
pub(super) fn all_in(text: &str) -> Vec<Result<Snippet, Failure>> {
    let text = text.replace("\\\n", " ").replace(" `\n", " ");
    let (mut found, mut lines) = (Vec::new(), text.lines());
    while let Some(line) = lines.next() {
        let verbs = [" mcp add-json ", " mcp add ", " --add-mcp "];
        let split = |verb| line.split_once(verb).map(|(before, rest)| (before, verb, rest));
        let Some((before, verb, rest)) = verbs.into_iter().find_map(split) else { continue };
        if before.trim_start().starts_with(['#', '/']) {
            continue;
        }
        let is_inline = before.matches('`').count() % 2 == 1;
        let mut rest = rest.split(|c| is_inline && c == '`').next().unwrap_or_default().to_owned();
        // A quoted JSON argument goes on over several lines.
        for _ in 0..MAX_LINES {
            if shlex::split(&rest).is_some() {
                break;
            }
            rest.extend(lines.next().into_iter().flat_map(|line| ["\n", line]));
        }
        found.push(pasted(verb.trim(), &rest));
    }
    found
}

fn pasted(verb: &str, line: &str) -> Result<Snippet, Failure> {
    let words = arrange(&PastedCommand::command(), &shell::words(line)?, |word| !is_url(word));
    let PastedCommand { flags, scope, mut words, command } = PastedCommand::try_parse_from(words)
        .map_err(|error| {
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        let flag = flag.unwrap_or_default();
        let flag = flag.split(['=', ' ']).next().unwrap_or_default();
        Failure::request(format!("the pasted command has a flag that cannot be used: {flag}"))
            .hint("`rigger mcp add --help` lists the flags")
    })?;
    words.extend(command);
    let snippet = match (verb, &words[..]) {
        ("mcp add", _) => {
            // The shell would have filled these in, but not in a script that it hands on.
            for at in 1..words.len() {
                if words[at - 1] != "-c" {
                    words[at] = dialect::from_shell(&words[at]);
                }
            }
            let mut server = flags.server(&words)?;
            for key in ["env", "headers"] {
                if let Some(table) = server.config.get_mut(key) {
                    dialect::rewrite(table, &mut dialect::from_shell);
                }
            }
            Snippet::of(vec![server])
        }
        // PowerShell triples the quotes.
        ("--add-mcp", [json]) => Snippet::read(&json.replace("\"\"\"", "\""))?,
        _ => of_json(&words)?,
    };
    Ok(Snippet { scope, ..snippet })
}

/// The arguments of `add-json`.
pub fn of_json(words: &[String]) -> Result<Snippet, Failure> {
    let [name, json] = words else {
        return Err(Failure::request("add-json takes a name and the server's JSON")
            .hint("put the JSON in single quotes, or pass - to read it from stdin"));
    };
    let mut snippet = Snippet::read(json)?;
    snippet.rename(name).map(|()| snippet)
}
