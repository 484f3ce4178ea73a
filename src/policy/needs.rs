//! What `servers.allow` must allow before a server may be installed.

use serde_json::Value;

use super::pattern::{Need, WebAddress};
use crate::mcp::bridge;
use crate::mcp::packages::{self, PackageRef, ParsedCommand};
use crate::mcp::server::{Server, Transport};
use crate::model::effect::{CommandLine, Effect};
use crate::model::text;

/// Variables that make a program load other code, or a launcher fetch it from elsewhere. A name
/// that ends in `_` is a prefix.
const STEERING: &str = "PATH PATHEXT COMSPEC SHELL HOME USERPROFILE APPDATA XDG_ LD_ DYLD_ ENV \
    BASH_ENV BASH_FUNC_ ZDOTDIR NODE_OPTIONS NODE_PATH NPM_ PNPM_ YARN_ BUN_ COREPACK_ PYTHONPATH \
    PYTHONHOME PYTHONUSERBASE UV_ PIP_ PIPX_ DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG CONTAINER_HOST \
    CONTAINER_CONNECTION CONTAINERS_ GOPROXY GOFLAGS GOENV GOROOT GOTOOLCHAIN NUGET_ \
    DOTNET_STARTUP_HOOKS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS NODE_TLS_REJECT_UNAUTHORIZED \
    NODE_EXTRA_CA_CERTS SSL_CERT_ HTTP_PROXY HTTPS_PROXY ALL_PROXY";

/// Beside a server's own command or URL, some clients would follow these keys instead.
const URL_KEYS: [&str; 4] = ["url", "httpUrl", "serverUrl", "uri"];
const OPAQUE_KEYS: [&str; 5] = ["command", "cmd", "environment", "envs", "envFile"];

/// Each need is with the text that names it.
#[derive(Default)]
pub struct PolicyNeeds {
    /// Allowing the command line makes `contents` and `doubt` moot.
    command: Option<Need>,
    contents: Vec<(Need, String)>,
    variables: Vec<(Need, String)>,
    /// Why `contents` may not be all that runs.
    doubt: Option<String>,
    /// What it leaves to the day that it runs.
    pub unpinned: Vec<String>,
}

impl PolicyNeeds {
    /// `None` if the effect is not a server's.
    pub fn of(effect: &Effect) -> Option<Self> {
        let doubted = |why: String| Self { doubt: Some(why), ..Self::default() };
        let helper = |script: &str| match packages::is_plain_script(script) {
            true => {
                Self::of_command(&Vec::from_iter(script.split_whitespace().map(Into::into)), &[])
            }
            false => doubted("the headersHelper is a shell script".to_owned()),
        };
        Some(match effect {
            Effect::InPart { action, .. } => return Self::of(action),
            Effect::Runs(line) => Self::of_command(&line.words, &line.variables),
            Effect::Connects { url } => Self { contents: vec![of_url(url)], ..Self::default() },
            Effect::RunsHeaderHelper(script) => helper(script),
            Effect::Sets { key, value: Value::String(script) } if key == "headersHelper" => {
                helper(script)
            }
            Effect::Sets { key, value: Value::String(url) } if URL_KEYS.contains(&&**key) => {
                return Self::of(&Effect::Connects { url: url.clone() });
            }
            Effect::Sets { key, .. } if OPAQUE_KEYS.contains(&&**key) => {
                doubted(format!("the key \"{key}\" may decide what runs"))
            }
            Effect::UnknownServer(_) => doubted("a server cannot be read".to_owned()),
            Effect::RunsBundle(what) | Effect::Downloads(what) => {
                doubted(format!("what {what} runs is not known"))
            }
            _ => return None,
        })
    }

    fn of_command(words: &[String], variables: &[String]) -> Self {
        let ParsedCommand {
            packages,
            mut arguments,
            runs_arguments,
            is_wrapped,
            assigned,
            doubt,
            hides_packages,
        } = packages::read(words, variables);
        let mut contents: Vec<_> = packages.iter().flat_map(of_package).collect();
        let is_own = |program: &String| {
            let names =
                packages.iter().filter_map(|it| it.name.split('[').next()?.rsplit('/').next());
            Vec::from_iter(names).contains(&program.as_str())
        };
        // `npx -p @acme/x bash` runs any bash.
        let program = match arguments.first() {
            _ if packages.is_empty() || is_wrapped => words,
            Some(program) if runs_arguments && !is_own(program) => &arguments,
            _ => &[],
        };
        contents.extend(program.first().map(|name| {
            (Need::Command(program.to_vec()), format!("command:{}", text::shell_word(name)))
        }));
        if packages.iter().any(|package| package.name == bridge::PACKAGE) {
            arguments.retain(|word| !(runs_arguments && word == bridge::PACKAGE));
            contents.push(of_url(arguments.first().map_or("a missing URL", String::as_str)));
        }
        let names = variables.iter().chain(&assigned).map(|name| name.to_uppercase());
        let steers = |name: &String| {
            let is = |it: &str| it == name || (it.ends_with('_') && name.starts_with(it));
            STEERING.split_whitespace().any(is)
        };
        let variable = |name: String| (Need::Variable(name.clone()), format!("env:{name}"));
        let unpinned = packages.iter().filter(|package| !package.is_pinned);
        let unpinned = unpinned.map(|package| format!("{} has no exact version", package.shown()));
        let hidden =
            hides_packages.then(|| "the version of what it runs cannot be told".to_owned());
        Self {
            command: Some(Need::Command(words.to_vec())),
            contents,
            variables: names.filter(steers).map(variable).collect(),
            doubt: doubt.map(|why| format!("what its command runs cannot be told: {why}")),
            unpinned: unpinned.chain(hidden).collect(),
        }
    }

    /// Why the server is not allowed, if it is not.
    pub fn unmet(&self, is_allowed: impl Fn(&Need) -> bool) -> Option<String> {
        let is_judged = !self.command.as_ref().is_some_and(&is_allowed);
        let needs = self.contents.iter().filter(|_| is_judged).chain(&self.variables);
        let lacking: Vec<_> = needs.filter(|it| !is_allowed(&it.0)).map(|it| &it.1).collect();
        let verb = if lacking.len() == 1 { "is" } else { "are" };
        let lacking = (!lacking.is_empty())
            .then(|| format!("{} {verb} not allowed", text::join(lacking, ", ")));
        self.doubt.clone().filter(|_| is_judged).or(lacking)
    }
}

fn of_url(url: &str) -> (Need, String) {
    (Need::Address(WebAddress::of_url(url)), url.split('?').next().unwrap_or(url).to_owned())
}

/// The package, and each index that its launcher is told to use.
pub fn of_package(PackageRef { ecosystem, name, options, .. }: &PackageRef) -> Vec<(Need, String)> {
    let values = options.iter().filter_map(|it| Some(it.split_once('=')?.1));
    let index = |url| (Need::Index(WebAddress::of_url(url)), format!("index:{url}"));
    let own = (Need::package(*ecosystem, name), format!("{ecosystem}:{name}"));
    [own].into_iter().chain(values.filter(|it| it.contains("://")).map(index)).collect()
}

/// What a plan would say of a server that a config has.
pub fn effects_of(server: &Server<String>) -> Vec<Effect> {
    let main = match &server.transport {
        Transport::Stdio { command, args, env } => Effect::Runs(CommandLine {
            shown: Vec::new(),
            words: [command].into_iter().chain(args).cloned().collect(),
            variables: env.keys().cloned().collect(),
        }),
        Transport::Remote { url, .. } => Effect::Connects { url: url.clone() },
    };
    let extras = server.extras_as_json().map(|(key, value)| Effect::Sets { key, value });
    [main].into_iter().chain(extras).collect()
}
