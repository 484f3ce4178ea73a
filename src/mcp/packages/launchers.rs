//! The one parser of launchers: programs that download a package or image, and run it.

use url::Url;

use super::options::{OptionRole, is_harmless, role};
use super::version::{is_archive, is_digest, is_semver};
use super::{PackageRef, ParsedCommand};
use crate::formats::paths::program;
use crate::mcp::shell::Shell;
use crate::model::effect::Ecosystem::{self, Go, Image, Npm, Nuget, Pypi};
use crate::model::text::{self, is_hex};
use crate::security::credentials::is_among;
use crate::sys::http;

/// Each with the words that start it.
const LAUNCHERS: [(&str, Ecosystem); 20] = [
    ("npx", Npm),
    ("npm exec", Npm),
    ("npm x", Npm),
    ("bunx", Npm),
    ("bun x", Npm),
    ("pnpx", Npm),
    ("pnpm dlx", Npm),
    ("yarn dlx", Npm),
    ("uvx", Pypi),
    ("uv tool run", Pypi),
    ("uv run", Pypi),
    ("pipx run", Pypi),
    ("dnx", Nuget),
    ("dotnet dnx", Nuget),
    ("dotnet tool exec", Nuget),
    ("go run", Go),
    ("docker run", Image),
    ("docker container run", Image),
    ("podman run", Image),
    ("podman container run", Image),
];

/// Programs that start the command which follows their own options.
const WRAPPERS: &str = "sudo doas timeout nice nohup time stdbuf setsid";

/// Whether every shell reads `script` as one command, with words just where it has spaces.
pub fn is_plain_script(script: &str) -> bool {
    script.chars().all(|c| c.is_ascii_alphanumeric() || " @/._-=:,+".contains(c))
}

/// A word of the command line, or a part of one.
#[derive(Clone, Copy)]
struct CommandWord<'a> {
    text: &'a str,
    word: usize,
    start: usize,
}

impl<'a> CommandWord<'a> {
    /// `text` is a slice of this token's.
    fn part(self, text: &'a str) -> Self {
        let offset = text.as_ptr().addr() - self.text.as_ptr().addr();
        Self { text, word: self.word, start: self.start + offset }
    }
}

/// `words` start with the command. `variables` are the names that the server's `env` sets.
pub fn read<'a>(
    words: &[impl AsRef<str>],
    variables: impl IntoIterator<Item = &'a String>,
) -> ParsedCommand {
    let token = |(word, text)| CommandWord { text, word, start: 0 };
    let tokens = Vec::from_iter(words.iter().map(AsRef::as_ref).enumerate().map(token));
    let mut found = ParsedCommand::default();
    in_command(&tokens, variables.into_iter().map(String::as_str).collect(), &mut found);
    found
}

impl ParsedCommand {
    fn suspect(&mut self, is_so: bool, why: impl FnOnce() -> String) {
        if is_so {
            self.doubt.get_or_insert_with(why);
        }
    }

    /// A file that is only named like a launcher or a shell may be anything.
    fn trust_program(&mut self, command: &str) {
        let folder = &command[..command.rfind(['/', '\\']).map_or(0, |at| at + 1)];
        let usual = ["", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
        self.suspect(!usual.contains(&folder), || format!("{command} may be any program"));
    }

    /// For words that a shell gets as they are.
    fn trust_words(&mut self, tokens: &[CommandWord<'_>]) {
        let is_plain = |it: &CommandWord| it.text.split('\\').all(is_plain_script);
        self.suspect(!tokens.iter().all(is_plain), || "a shell reads its arguments".to_owned());
    }
}

fn in_command<'a>(tokens: &[CommandWord<'a>], variables: Vec<&'a str>, found: &mut ParsedCommand) {
    let (known, mut wrapper) = (found.packages.len(), None);
    in_words(tokens, variables, &mut wrapper, found);
    let Some(wrapper) = wrapper else { return };
    found.is_wrapped = true;
    for package in &mut found.packages[known..] {
        package.obstacle = Some(format!("{wrapper} may decide what it gets"));
    }
}

fn in_words<'a>(
    mut tokens: &[CommandWord<'a>],
    mut variables: Vec<&'a str>,
    wrapper: &mut Option<&'a str>,
    found: &mut ParsedCommand,
) {
    while let [first, rest @ ..] = tokens {
        match (first.text.split_once('='), &*program(first.text).to_lowercase()) {
            (Some((name, _)), _) if text::is_identifier(name) => {
                variables.push(name);
                found.assigned.push(name.to_owned());
            }
            (_, name @ ("env" | "exec" | "call" | "wsl")) => {
                found.trust_program(first.text);
                found.trust_words(if name == "wsl" { rest } else { &[] });
            }
            (_, name) if let Some(shell) = Shell::of(name) => {
                let Some(flag) = shell.script_flag(&Vec::from_iter(rest.iter().map(|it| it.text)))
                else {
                    break;
                };
                found.trust_program(first.text);
                let is_mild = |it: &CommandWord| {
                    ["/d", "/s", "-l", "-e", "-noprofile"].contains(&&*it.text.to_lowercase())
                };
                found.suspect(!rest[..flag].iter().all(is_mild), || format!("{name} has options"));
                match &rest[flag + 1..] {
                    [script, more @ ..]
                        if more.is_empty() || matches!(shell, Shell::Posix | Shell::Fish) =>
                    {
                        return in_script(*script, &variables, found);
                    }
                    command => tokens = command,
                }
                found.trust_words(tokens);
                continue;
            }
            (_, name) => {
                let read =
                    |launcher| LauncherOptions::read(launcher, name, rest, &variables, found);
                if LAUNCHERS.into_iter().find_map(read).is_some() {
                    found.trust_program(first.text);
                } else if let Some(inner) = wrapped(first.text, rest) {
                    (tokens, *wrapper) = (inner, Some(first.text));
                    continue;
                }
                return;
            }
        }
        tokens = rest;
    }
}

/// The launcher or shell that `command` starts, as in `op run -- npx …` or `sudo npx …`.
fn wrapped<'t, 'a>(command: &str, rest: &'t [CommandWord<'a>]) -> Option<&'t [CommandWord<'a>]> {
    let starts = |it: &CommandWord| {
        let is_it = |(words, _): &(&str, _)| words.split(' ').next() == Some(program(it.text));
        LAUNCHERS.iter().any(is_it) || Shell::of(it.text).is_some()
    };
    // A dash starts the options of `env` or `exec`.
    let start = match command.starts_with('-') || is_among(WRAPPERS, program(command)) {
        true => rest.iter().position(starts)?,
        false => rest.windows(2).position(|it| it[0].text == "--" && starts(&it[1]))? + 1,
    };
    Some(&rest[start..])
}

fn in_script<'a>(script: CommandWord<'a>, variables: &[&'a str], found: &mut ParsedCommand) {
    found.suspect(!is_plain_script(script.text), || "the command is a shell script".to_owned());
    found.hides_packages |= script.text.contains(['(', '`']);
    let before = found.packages.len();
    let commands: Vec<_> = script.text.split(['&', '|', ';', '\n']).collect();
    for command in &commands {
        let word = |word: &'a str| script.part(word.trim_matches(['"', '\'']));
        let tokens: Vec<_> = command.split_whitespace().map(word).collect();
        in_command(&tokens, variables.to_vec(), found);
    }
    for package in found.packages[before..].iter_mut().filter(|_| commands.len() > 1) {
        package.obstacle = Some("the script's other commands may decide what it gets".to_owned());
    }
}

/// What a launcher's options say.
#[derive(Default)]
struct LauncherOptions<'a> {
    named: Vec<CommandWord<'a>>,
    beside: Vec<CommandWord<'a>>,
    version: Option<&'a str>,
    passed: Vec<String>,
    obstacle: Option<String>,
    is_offline: bool,
    /// An option that is not harmless.
    doubted: Option<&'a str>,
}

impl<'a> LauncherOptions<'a> {
    /// `None` if the command is not this launcher.
    fn read(
        (launcher, ecosystem): (&'static str, Ecosystem),
        program: &str,
        mut tokens: &[CommandWord<'a>],
        variables: &[&str],
        found: &mut ParsedCommand,
    ) -> Option<()> {
        let (mut launch, mut words) = (Self::default(), launcher.split(' '));
        let program = words.next().filter(|name| *name == program)?;
        for subcommand in words {
            let (first, rest) = launch.take_options(ecosystem, tokens).split_first()?;
            tokens = (first.text == subcommand).then_some(rest)?;
        }
        let positional = launch.take_options(ecosystem, tokens);
        let (first, rest) = match positional {
            [first, rest @ ..] => (Some(*first), rest),
            [] => (None, &[][..]),
        };
        // These two take their own options after the package as well.
        if program == "npm" || ecosystem == Nuget {
            let has_ended = tokens[..tokens.len() - rest.len()].iter().any(|it| it.text == "--");
            let own = if has_ended { &[] } else { rest };
            launch.take_options(ecosystem, own);
            let mut own = own.iter().map(|it| it.text).take_while(|text| *text != "--");
            let is_known =
                |it: &str| role(ecosystem, it) == OptionRole::Switch || it == "--version";
            launch.doubted = launch.doubted.or(own.find(|it| it.starts_with('-') && !is_known(it)));
        }
        if let Some(name) = variables.iter().find(|name| steers(ecosystem, name)) {
            launch.obstacle = Some(format!("{name} decides what it gets"));
        }
        let is_positional = launch.named.is_empty() && launcher != "uv run";
        let joiner =
            if ecosystem == Pypi && (!is_positional || program == "pipx") { "==" } else { "@" };
        launch.named.extend(first.filter(|_| is_positional));
        let package = |token: &CommandWord| launch.package(program, ecosystem, *token, joiner);
        let obstacle = Some("the version must suit the package that it is installed with".into());
        let beside = launch.beside.iter().filter_map(package);
        let beside = beside.map(|it| PackageRef { obstacle: obstacle.clone(), ..it });
        let all = launch.named.iter().filter_map(package).chain(beside);
        found.packages.extend(all.filter(|_| !launch.is_offline));

        let option = launch.doubted.unwrap_or_default();
        found.suspect(launch.doubted.is_some(), || format!("{option} may decide it"));
        found.suspect(launcher == "uv run", || "uv runs the project around it".to_owned());
        for token in launch.named.iter().chain(&launch.beside).filter(|_| !launch.is_offline) {
            let read = package(token);
            found.hides_packages |= read.is_none() && !token.text.starts_with(['.', '/']);
            let is_named = read.is_some() && split(ecosystem, token.text).is_some();
            found.suspect(!is_named, || format!("{} is no package of an index", token.text));
            let has_host = token.text.split_once('/').is_some_and(|it| it.0.contains(['.', ':']));
            found.suspect(program == "podman" && !has_host, || "the image has no host".to_owned());
        }
        let arguments = if is_positional { rest } else { positional };
        found.arguments = arguments.iter().map(|token| token.text.to_owned()).collect();
        found.runs_arguments = !is_positional;
        Some(())
    }

    /// Returns the tokens from the first that is no option.
    fn take_options<'t>(
        &mut self,
        ecosystem: Ecosystem,
        mut tokens: &'t [CommandWord<'a>],
    ) -> &'t [CommandWord<'a>] {
        while let [token, rest @ ..] = tokens
            && token.text.starts_with('-')
        {
            tokens = rest;
            let (flag, mut value) = match token.text.split_once('=') {
                Some((flag, value)) => (flag, Some(token.part(value))),
                None if token.text == "--" => break,
                None => (token.text, None),
            };
            let role = role(ecosystem, flag);
            if value.is_none()
                && !matches!(role, OptionRole::Switch | OptionRole::Offline | OptionRole::Unknown)
            {
                value = tokens.split_off_first().copied();
            }
            let text = value.map_or("", |value| value.text);
            let is_passed = !matches!(role, OptionRole::Passed(name) if !is_passable(name, text));
            if !is_passed || !is_harmless(ecosystem, role, flag) {
                self.doubted.get_or_insert(flag);
            }
            match role {
                OptionRole::Offline => self.is_offline = true,
                OptionRole::Valued if (flag, text) == ("--pull", "never") => self.is_offline = true,
                OptionRole::Switch | OptionRole::Valued => {}
                OptionRole::Package => self.named.extend(value),
                OptionRole::Beside => self.beside.extend(value.into_iter().flat_map(requirements)),
                OptionRole::Version => self.version = Some(text),
                OptionRole::Passed(name) if is_passable(name, text) => {
                    self.passed.push(format!("{name}={text}"));
                }
                OptionRole::Unknown if value.is_some() && !flag.contains("registry") => {}
                OptionRole::Passed(_) | OptionRole::Steering | OptionRole::Unknown => {
                    self.obstacle = Some(format!("{flag} may decide what it gets"));
                }
            }
        }
        tokens
    }

    /// `None` for a path, a download's URL, or a word that a variable decides.
    fn package(
        &self,
        launcher: &'static str,
        ecosystem: Ecosystem,
        CommandWord { text, word, start }: CommandWord<'_>,
        joiner: &'static str,
    ) -> Option<PackageRef> {
        let mut obstacle = self.obstacle.clone();
        let (name, wanted, is_pinned) = match split(ecosystem, text) {
            _ if text.contains(['$', '%', '{']) => return None,
            Some((name, wanted)) => {
                let wanted = self.version.map_or(wanted, str::to_owned);
                let is_pinned = is_exact(ecosystem, &wanted);
                (name, wanted, is_pinned)
            }
            None if is_repository(ecosystem, text) => {
                obstacle = Some("the package is a repository; name a commit".to_owned());
                (text, String::new(), text.split(['@', '#']).any(|part| is_hex(part, 40)))
            }
            None => return None,
        };
        if matches!(ecosystem, Nuget | Go) {
            obstacle = Some(format!("rigger looks up no {ecosystem} package; name a version"));
        }
        Some(PackageRef {
            ecosystem,
            launcher,
            name: name.to_owned(),
            wanted,
            is_pinned,
            options: self.passed.clone(),
            obstacle,
            word,
            span: start..start + text.len(),
            written: text.to_owned(),
            joiner,
        })
    }
}

/// Whether the variable tells the launcher where packages come from.
pub fn steers(ecosystem: Ecosystem, variable: &str) -> bool {
    let marks = match ecosystem {
        Npm => "CONFIG_REGISTRY :REGISTRY USERCONFIG CONFIG_TAG CONFIG_BEFORE NPM_REGISTRY",
        Pypi => {
            "UV_INDEX UV_DEFAULT_INDEX _INDEX_URL FIND_LINKS UV_CONFIG UV_EXCLUDE UV_CONSTRAINT"
        }
        _ => return false,
    };
    marks.split(' ').any(|mark| variable.to_uppercase().contains(mark))
}

/// The lookup runs before anyone has agreed to the plan. So a value names no file and no program,
/// and an index has no name, by which uv would pick a credential for it.
fn is_passable(option: &str, value: &str) -> bool {
    match option {
        "--registry" | "--default-index" | "--index" => {
            let is_plain = |url: Url| {
                http::is_private_channel(&url)
                    && url.username().is_empty()
                    && url.password().is_none()
            };
            is_word(value, ":/~@") && Url::parse(value).is_ok_and(is_plain)
        }
        "--python-version" => value.split('.').all(|number| number.parse::<u8>().is_ok()),
        _ => is_word(value, ":+"),
    }
}

/// Whether no launcher could take `word` for an option or a file.
pub fn is_word(word: &str, also: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric()) && has_only(word, also)
}

fn has_only(text: &str, also: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c);
    text.chars().all(is_allowed) && !is_archive(text)
}

/// The parts of `a[x,y]>=1,<2,b`.
fn requirements(list: CommandWord<'_>) -> Vec<CommandWord<'_>> {
    let (mut parts, mut start, mut in_extras) = (Vec::new(), 0, false);
    for (at, mark) in list.text.match_indices(['[', ']', ',']) {
        in_extras = mark == "[" || (in_extras && mark == ",");
        let starts_name = list.text[at + 1..].trim_start().starts_with(char::is_alphabetic);
        if mark == "," && !in_extras && starts_name {
            parts.push(list.part(list.text[start..at].trim()));
            start = at + 1;
        }
    }
    parts.push(list.part(list.text[start..].trim()));
    parts
}

/// The name and what is wanted of it, if `text` names a package of an index.
fn split(ecosystem: Ecosystem, text: &str) -> Option<(&str, String)> {
    let (name, wanted) = match ecosystem {
        Pypi => text.split_at(text.find(|c| "@=<>!~ ".contains(c)).unwrap_or(text.len())),
        _ => text.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((text, "")),
    };
    let is_name = match (ecosystem, name.strip_prefix('@').and_then(|it| it.split_once('/'))) {
        (Npm, Some((scope, name))) => is_word(scope, "") && is_word(name, ""),
        (Npm | Nuget, _) => is_word(name, ""),
        (Pypi, _) => is_word(name, "[],") && !name.ends_with(".py"),
        (Go, _) => is_word(name, "/") && !wanted.is_empty(),
        (Image, _) => is_word(name, "/:") && !is_hex(name, 64) && !is_digest(name),
    };
    let wanted = match (ecosystem, wanted.trim().strip_prefix('@').map(str::trim)) {
        (Pypi, Some("latest")) => String::new(),
        (Pypi, Some(version)) => format!("=={version}"),
        (Pypi, None) => wanted.replace(' ', ""),
        _ => wanted.to_owned(),
    };
    let also = if ecosystem == Image { ":" } else { "^~<>=!*|,+ []()" };
    (is_name && has_only(&wanted, also) && !wanted.starts_with('.')).then_some((name, wanted))
}

fn is_exact(ecosystem: Ecosystem, wanted: &str) -> bool {
    match ecosystem {
        Npm => is_semver(wanted),
        Go => is_semver(wanted) || is_hex(wanted, 40),
        Pypi => wanted.starts_with("==") && !wanted.contains(['*', ',']),
        Nuget => wanted.starts_with(|c: char| c.is_ascii_digit()) && !wanted.contains('*'),
        Image => is_digest(wanted),
    }
}

fn is_repository(ecosystem: Ecosystem, text: &str) -> bool {
    let path = text.split('#').next().unwrap_or(text);
    let is_short = path.split_once('/').is_some_and(|(a, b)| is_word(a, "") && is_word(b, ""));
    ["git+", "git://", "github:", "gitlab:", "bitbucket:"].iter().any(|it| text.contains(it))
        || (text.starts_with("https://") && !is_archive(path) && !path.ends_with(".py"))
        || (ecosystem == Npm && is_short)
}
