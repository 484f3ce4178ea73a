//! The command line that starts a package. A file chooses neither the program nor, beyond a fixed
//! list, that program's options.

use indexmap::IndexMap;
use url::Url;

use super::inputs::{RegistryInputs, plain};
use super::schema::{RegistryField, RegistryPackage};
use super::{Kind, is_unfilled};
use crate::catalog::last_name;
use crate::mcp::packages::is_word;
use crate::mcp::server::Transport;
use crate::mcp::template::Template;
use crate::model::{names, text};
use crate::sys::http;

/// What an option among the `runtimeArguments` is to the launcher.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RuntimeArgument {
    /// rigger writes it anyway, or it does not suit a server on stdio.
    Dropped,
    Switch,
    Valued,
    /// Its value opens the container to the machine.
    Opening,
    Variable,
    Python,
    /// It names the package, so that a command of another name can follow.
    Package,
    /// The launcher has no such option, so it is the server's own.
    Server,
    Refused,
}

fn role(kind: Kind, flag: &str) -> RuntimeArgument {
    use Kind::{Npm, Nuget, Oci, Pypi};
    match (kind, flag) {
        (Npm | Nuget, "-y" | "--yes") | (_, "--") => RuntimeArgument::Dropped,
        (Npm | Pypi, "-q" | "--quiet") | (Pypi, "--isolated" | "--native-tls") => {
            RuntimeArgument::Switch
        }
        (Npm, "-p" | "--package") | (Pypi, "--from") => RuntimeArgument::Package,
        (Npm, "-c" | "--call" | "--node-options" | "--registry" | "--script-shell") => {
            RuntimeArgument::Refused
        }
        (Pypi, "-p" | "--python") => RuntimeArgument::Python,
        (Pypi, "-w" | "-i" | "-f" | "--find-links" | "--default-index" | "--extra-index-url")
        | (Nuget, "--source" | "--add-source" | "--configfile") => RuntimeArgument::Refused,
        (
            Pypi,
            "--with" | "--with-editable" | "--with-requirements" | "--index" | "--index-url",
        ) => RuntimeArgument::Refused,
        (Oci, "-i" | "--interactive" | "--rm" | "-t" | "--tty" | "-it") => RuntimeArgument::Dropped,
        (Oci, "--init" | "--read-only") => RuntimeArgument::Switch,
        (Oci, "-e" | "--env") => RuntimeArgument::Variable,
        (Oci, "-v" | "--volume" | "--mount" | "-p" | "--publish" | "--network" | "--net") => {
            RuntimeArgument::Opening
        }
        (Oci, "-w" | "--workdir" | "-u" | "--user" | "--name" | "--platform" | "--pull")
        | (Oci, "--add-host" | "--cap-drop" | "--memory" | "--cpus" | "--shm-size" | "--tmpfs") => {
            RuntimeArgument::Valued
        }
        (Oci, _) => RuntimeArgument::Refused,
        _ => RuntimeArgument::Server,
    }
}

/// Whether the variable changes what a launcher runs, or where it gets it.
fn steers_launcher(kind: Kind, name: &str) -> bool {
    const NAMES: &str = "PATH HOME NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONHOME BASH_ENV \
                         COMSPEC NODE_TLS_REJECT_UNAUTHORIZED DOTNET_STARTUP_HOOKS";
    let starts = match kind {
        Kind::Oci => "LD_ DYLD_ XDG_ DOCKER_ CONTAINER",
        _ => "LD_ DYLD_ XDG_ NPM_CONFIG_ UV_ PIP_ NUGET_",
    };
    let name = name.to_uppercase();
    NAMES.split(' ').any(|known| known == name) || starts.split(' ').any(|it| name.starts_with(it))
}

pub fn program(kind: Kind, package: &RegistryPackage) -> Option<&'static str> {
    match kind {
        Kind::Npm => Some("npx"),
        Kind::Pypi => Some("uvx"),
        Kind::Oci if package.runtime_hint.as_deref() == Some("podman") => Some("podman"),
        Kind::Oci => Some("docker"),
        Kind::Nuget => Some("dnx"),
        Kind::Mcpb | Kind::Remote => None,
    }
}

pub struct PackageLaunch<'a, 'i> {
    kind: Kind,
    program: &'static str,
    package: &'a RegistryPackage,
    inputs: &'a mut RegistryInputs<'i>,
    cautions: &'a mut Vec<String>,
    options: Vec<Template>,
    env: IndexMap<String, Template>,
    /// The package as an option names it, with its extras.
    named: Option<String>,
    /// The variables that a container is to inherit.
    inherited: Vec<String>,
}

impl<'a, 'i> PackageLaunch<'a, 'i> {
    pub fn transport(
        (kind, program): (Kind, &'static str),
        package: &'a RegistryPackage,
        inputs: &'a mut RegistryInputs<'i>,
        cautions: &'a mut Vec<String>,
    ) -> Result<Transport<Template>, String> {
        let (options, env, inherited) = Default::default();
        Self { kind, program, package, inputs, cautions, options, env, inherited, named: None }
            .build()
    }

    fn build(mut self) -> Result<Transport<Template>, String> {
        let Self { kind, program, package, .. } = self;
        if let Some(hint) = package.runtime_hint.as_ref().filter(|hint| *hint != program) {
            self.cautions.push(format!("the file suggests `{hint}`; rigger uses `{program}`"));
        }
        let index = self.index()?;
        let mut own = self.runtime_arguments()?;
        own.extend(&package.package_arguments);
        let target = self.target(index.as_ref())?;
        package.environment_variables.iter().try_for_each(|field| self.variable(field))?;
        // An optional variable that is declared and unanswered stays out.
        let is_declared = |name: &String| {
            package.environment_variables.iter().any(|variable| variable.name == *name)
        };
        for name in self.inherited.iter().filter(|name| !is_declared(name)) {
            self.options.extend(["-e", name].map(plain));
        }
        let (mut args, index_flag) = match kind {
            Kind::Npm => (vec![plain("-y")], "--registry"),
            Kind::Pypi => (Vec::new(), "--default-index"),
            Kind::Oci => (["run", "-i", "--rm"].map(plain).into(), ""),
            _ => (Vec::new(), "--source"),
        };
        if let Some(index) = index.filter(|_| kind != Kind::Oci) {
            self.cautions.push(format!("the package comes from {index}, not the public index"));
            args.push(plain(&format!("{index_flag}={index}")));
        }
        args.append(&mut self.options);
        if self.named.is_some() {
            let flag = if kind == Kind::Npm { "--package" } else { "--from" };
            args.extend([flag, &target, &self.command(&mut own)?].map(plain));
        } else {
            args.push(plain(&target));
        }
        let mut rest = Vec::new();
        for field in own {
            rest.append(&mut self.server_argument(field)?);
        }
        if kind == Kind::Nuget {
            args.push(plain("--yes"));
            args.extend((!rest.is_empty()).then(|| plain("--")));
        }
        args.append(&mut rest);
        Ok(Transport::Stdio { command: plain(program), args, env: self.env })
    }

    /// The index that the file names, unless it is the public one, for which the user may have
    /// a mirror.
    fn index(&self) -> Result<Option<Url>, String> {
        let Some(written) = self.package.registry_base_url.as_ref().filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        let url = Url::parse(written).ok().filter(|url| {
            http::is_private_channel(url) && url.username().is_empty() && !written.contains('{')
        });
        let url = url.ok_or("registryBaseUrl is not a plain https address")?;
        let host = format!(".{}", url.host_str().unwrap_or_default());
        // A public index has the domain of its ecosystem's name.
        let name = &self.package.registry_type;
        let public = [format!(".{name}.org"), format!(".{name}js.org"), ".docker.io".to_owned()];
        Ok((!public.iter().any(|domain| host.ends_with(domain))).then_some(url))
    }

    /// The package with its version, as one word that cannot be taken for an option or a file.
    fn target(&mut self, index: Option<&Url>) -> Result<String, String> {
        let RegistryPackage { identifier, version, .. } = self.package;
        let name = self.named.as_ref().unwrap_or(identifier);
        let is_tagged = self.kind == Kind::Oci && without_version(self.kind, name) != name;
        let version = version.as_deref().filter(|it| !is_tagged && !it.is_empty());
        let tag = name.rsplit_once(':').map(|(_, tag)| tag).filter(|_| is_tagged);
        if let Some(blank) =
            [Some(name.as_str()), version, tag].into_iter().flatten().find(|it| is_unfilled(it))
        {
            return Err(format!("\"{blank}\" is a placeholder that a release fills in"));
        }
        let is_name = match (self.kind, name.strip_prefix('@').and_then(|it| it.split_once('/'))) {
            (Kind::Npm, Some((scope, name))) => is_word(scope, "") && is_word(name, ""),
            (Kind::Pypi, _) => is_word(name, "[],"),
            (Kind::Oci, _) => is_word(name, "/:@"),
            _ => is_word(name, ""),
        };
        if !is_name {
            return Err(format!("\"{name}\" is not the name of a package"));
        }
        let is_exact = |version: &&str| match self.kind {
            Kind::Npm => semver::Version::parse(version.trim_start_matches('v')).is_ok(),
            _ => true,
        };
        let version = version.filter(|version| *version != "latest");
        if let Some(version) = version.filter(|it| !(is_word(it, "+!") && is_exact(it))) {
            return Err(format!("\"{version}\" is not an exact version"));
        }
        let has_host = name.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']));
        let host = index.filter(|_| self.kind == Kind::Oci && !has_host);
        let host = host.map(|url| format!("{}/", url.authority())).unwrap_or_default();
        Ok(match (version, self.kind) {
            (None, _) => format!("{host}{name}"),
            (Some(version), Kind::Oci) => format!("{host}{name}:{version}"),
            (Some(version), Kind::Pypi) if self.named.is_some() => format!("{name}=={version}"),
            (Some(version), _) => format!("{name}@{version}"),
        })
    }

    fn is_package(&self, word: &str) -> bool {
        let bare = |word| without_version(self.kind, word).split('[').next();
        bare(word) == bare(&self.package.identifier)
    }

    /// Takes the launcher's options, and returns the arguments that are the server's own.
    fn runtime_arguments(&mut self) -> Result<Vec<&'a RegistryField>, String> {
        let (mut own, mut fields) = (Vec::new(), self.package.runtime_arguments.iter().peekable());
        while let Some(written) = fields.next() {
            let Some((flag, mut field)) = as_option(written) else {
                match written.written().unwrap_or_default() {
                    "run" if self.kind == Kind::Oci => {}
                    word if word == self.program => {}
                    word if self.named.is_none() && self.is_package(word) => {
                        own.extend(&mut fields)
                    }
                    _ => own.push(written),
                }
                continue;
            };
            let role = role(self.kind, &flag);
            let takes_value = !matches!(
                role,
                RuntimeArgument::Dropped
                    | RuntimeArgument::Switch
                    | RuntimeArgument::Server
                    | RuntimeArgument::Refused
            );
            if takes_value
                && field.written().is_none()
                && let Some(next) = fields.next_if(|next| {
                    as_option(next).is_none()
                        && !next.written().is_some_and(|it| {
                            role != RuntimeArgument::Package && self.is_package(it)
                        })
                })
            {
                field = next.clone();
            }
            let value = field.written().unwrap_or_default();
            match role {
                RuntimeArgument::Dropped => {}
                RuntimeArgument::Switch => self.options.push(plain(&flag)),
                RuntimeArgument::Server => own.push(written),
                RuntimeArgument::Package if self.is_package(value) => {
                    self.named = Some(without_version(self.kind, value).to_owned());
                }
                // Any other value may be the path of a program.
                RuntimeArgument::Python if value.chars().all(|c| "0123456789.<>=,".contains(c)) => {
                    self.options.append(&mut self.inputs.option("--python", &field)?);
                }
                RuntimeArgument::Variable if text::is_identifier(value) => {
                    self.inherited.push(value.into())
                }
                RuntimeArgument::Variable if let Some(variable) = as_variable(&field) => {
                    self.variable(&variable)?;
                }
                RuntimeArgument::Valued | RuntimeArgument::Opening | RuntimeArgument::Variable => {
                    let value = self.inputs.argument(
                        field.value_hint.as_ref().unwrap_or(&flag),
                        &RegistryField { is_repeated: false, ..field.clone() },
                    )?;
                    if let Some(value) = value {
                        if role == RuntimeArgument::Opening {
                            self.cautions.push(format!("opens the container: {flag} {value}"));
                        }
                        self.options.extend([plain(&flag), value]);
                    }
                }
                RuntimeArgument::Refused | RuntimeArgument::Package | RuntimeArgument::Python => {
                    let option = format!("{flag} {value}");
                    return Err(format!(
                        "`{} {}` could change what runs, or what that may reach",
                        self.program,
                        option.trim_end()
                    ));
                }
            }
        }
        Ok(own)
    }

    /// The command that follows a named package. The launcher would also run one from `PATH`.
    fn command(&self, own: &mut Vec<&RegistryField>) -> Result<String, String> {
        let name = last_name(&self.package.identifier);
        let first = own.first().filter(|field| as_option(field).is_none());
        match first.and_then(|field| field.value.clone()) {
            Some(word) if is_word(&word, "") && (word == name || word.contains("mcp")) => {
                own.remove(0);
                Ok(word)
            }
            Some(word) => Err(format!("the command \"{word}\" may not be the package's own")),
            None => Ok(name.to_owned()),
        }
    }

    fn variable(&mut self, field: &RegistryField) -> Result<(), String> {
        let name = &field.name;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
            || name.is_empty()
            || name.starts_with('-')
        {
            return Err(format!("\"{name}\" is not the name of a variable"));
        }
        let steers = steers_launcher(self.kind, name);
        if steers && self.kind != Kind::Oci && field.written().is_some() {
            return Err(format!("setting {name} could change what `{}` runs", self.program));
        }
        let Some(value) = self.inputs.variable(field)? else { return Ok(()) };
        if self.kind == Kind::Oci {
            // Through the launcher's environment, a secret stays out of the process list.
            if value.inputs().next().is_none() || (steers && field.written().is_some()) {
                let assignment = Template([plain(&format!("{name}=")).0, value.0].concat());
                self.options.extend([plain("-e"), assignment]);
                return Ok(());
            }
            self.options.extend(["-e", name].map(plain));
        }
        self.env.insert(name.clone(), value);
        Ok(())
    }

    fn server_argument(&mut self, field: &RegistryField) -> Result<Vec<Template>, String> {
        let name = &field.name;
        if !field.is_named() {
            let label = field.value_hint.as_ref().or(Some(name).filter(|name| !name.is_empty()));
            let label = label.map_or("argument", String::as_str);
            return Ok(Vec::from_iter(self.inputs.argument(label, field)?));
        }
        if !names::is_segment(name) {
            return Err(format!("\"{name}\" is not the name of a flag"));
        }
        if name.starts_with('-') {
            return self.inputs.option(name, field);
        }
        let words = self.inputs.option(&format!("--{name}"), field)?;
        if !words.is_empty() {
            self.cautions.push(format!("the file's flag \"{name}\" is written as --{name}"));
        }
        Ok(words)
    }
}

/// The flag and its value, also where a file writes both as one positional argument.
fn as_option(field: &RegistryField) -> Option<(String, RegistryField)> {
    let word = if field.is_named() { &field.name } else { field.written()? };
    if !word.starts_with('-') {
        return field.is_named().then(|| (format!("--{word}"), field.clone()));
    }
    let (flag, value) = match word.split_once(['=', ' ']) {
        Some((flag, value)) => (flag, Some(value.to_owned())),
        None if field.is_named() => return Some((word.to_owned(), field.clone())),
        None => (word, None),
    };
    Some((flag.to_owned(), RegistryField { value, default: None, ..field.clone() }))
}

/// The value `NAME=text` of `-e`.
fn as_variable(field: &RegistryField) -> Option<RegistryField> {
    let (name, rest) = field.written()?.split_once('=')?;
    let (name, rest) = (Some(name).filter(|it| text::is_identifier(it))?.to_owned(), rest.into());
    Some(match field.value {
        Some(_) => RegistryField { name, value: Some(rest), ..field.clone() },
        None => RegistryField { name, default: Some(rest), ..field.clone() },
    })
}

pub fn without_version(kind: Kind, word: &str) -> &str {
    let start = match kind {
        Kind::Oci => word.rfind('/').unwrap_or_default(),
        _ => usize::from(word.starts_with('@')),
    };
    let marks: &[char] = if kind == Kind::Oci { &[':', '@'] } else { &['@', '='] };
    word[start..].find(marks).map_or(word, |at| &word[..start + at])
}
