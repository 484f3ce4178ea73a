//! Puts the user's answers into a server: references for secrets, values for settings.

use anyhow::Result;

use crate::catalog::references;
use crate::catalog::server::with_home;
use crate::mcp::input::{Binding, Bindings, Input, InputKind, Setting, ValueType};
use crate::mcp::server::Server;
use crate::mcp::server::Transport::{Remote, Stdio};
use crate::mcp::template::{Bound, MachineFolder, Piece, Segment, Template, Variable};
use crate::model::error::Failure;

/// The project's root in a setting's value.
pub const WORKSPACE: &str = "${workspaceFolder}";

pub struct Binder<'a> {
    pub inputs: &'a [Input],
    pub bindings: &'a Bindings,
    /// How this site spells each folder.
    pub folder: &'a dyn Fn(MachineFolder) -> Bound,
    /// Whether paths in the project start from its root. If not, they stay relative.
    pub is_anchored: bool,
}

impl Binder<'_> {
    pub fn server(&self, server: &Server<Template>) -> Result<Server<Bound>> {
        let mut bound = server.try_map(|_, template| self.text(template))?;
        let is_set = |template| !self.is_unset_setting(template);
        match (&server.transport, &mut bound.transport) {
            (Stdio { args, env, .. }, Stdio { args: bound_args, env: bound_env, .. }) => {
                *bound_args = self.arguments(args)?;
                bound_env.retain(|name, _| is_set(&env[name]));
            }
            (Remote { headers, .. }, Remote { headers: bound, .. }) => {
                bound.retain(|name, _| {
                    is_set(&headers[name]) && self.missing_secret(&headers[name]).is_none()
                });
            }
            _ => {}
        }
        Ok(bound)
    }

    /// A setting that is a whole argument gives one argument for each of its values.
    fn arguments(&self, templates: &[Template]) -> Result<Vec<Bound>> {
        let mut arguments: Vec<Bound> = Vec::new();
        for template in templates {
            let Some((input, setting)) = self.sole_setting(template) else {
                arguments.push(self.text(template)?);
                continue;
            };
            let values = self.values(input, setting);
            let follows_flag = arguments
                .last()
                .and_then(Bound::as_text)
                .is_some_and(|last| last.starts_with("--") && !last.contains('='));
            // Dropping it would make the flag swallow the next argument.
            if values.is_empty() && follows_flag && !setting.multiple {
                arguments.push(Bound::default());
            }
            for value in &values {
                arguments.push(self.text(value)?);
            }
        }
        Ok(arguments)
    }

    pub fn text(&self, template: &Template) -> Result<Bound> {
        let mut segments = Vec::new();
        for piece in &template.0 {
            match piece {
                Piece::Text(text) => segments.push(Segment::Text(text.clone())),
                Piece::Folder(MachineFolder::Project) if !self.is_anchored => {
                    segments.push(Segment::Text(".".to_owned()))
                }
                Piece::Folder(folder) => {
                    segments.extend_from_slice((self.folder)(*folder).segments())
                }
                Piece::Input(name) => {
                    let input = self.input(name).ok_or_else(|| {
                        Failure::environment(format!("\"{name}\" is not declared"))
                    })?;
                    self.push_input(input, &mut segments)?;
                }
            }
        }
        Ok(segments.into_iter().collect())
    }

    fn push_input(&self, input: &Input, segments: &mut Vec<Segment>) -> Result<()> {
        let fallback = match &input.kind {
            InputKind::Setting(_) if self.is_given_as_secret(input) => None,
            InputKind::Setting(setting) => {
                for (index, value) in self.values(input, setting).iter().enumerate() {
                    if index > 0 {
                        segments.push(Segment::Text(",".to_owned()));
                    }
                    segments.extend_from_slice(self.text(value)?.segments());
                }
                return Ok(());
            }
            InputKind::Secret { prefix } => {
                segments.push(Segment::Text(prefix.clone()));
                (!input.required).then(String::new)
            }
            // A catalog may name the project without declaring it.
            InputKind::Ambient { .. }
                if self.is_anchored
                    && references::folder(&input.name) == Some(MachineFolder::Project)
                    && !self.bindings.contains_key(&input.name) =>
            {
                segments.extend_from_slice((self.folder)(MachineFolder::Project).segments());
                return Ok(());
            }
            InputKind::Ambient { fallback } => fallback.clone(),
        };
        let variable = |name: &str| {
            Segment::Variable(Variable {
                name: name.to_owned(),
                input: Some(input.name.clone()),
                fallback,
            })
        };
        segments.push(match self.bindings.get(&input.name) {
            Some(Binding::Variable(name)) => variable(name),
            Some(Binding::Command(_) | Binding::Launcher) => Segment::Fetched(input.name.clone()),
            Some(Binding::Values(values)) => Segment::Text(values.join(",")),
            // No variable can have the name of an option such as `api-key`.
            None if !crate::model::text::is_identifier(&input.name) => Segment::Text(String::new()),
            None => variable(&input.name),
        });
        Ok(())
    }

    fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }

    fn values(&self, input: &Input, setting: &Setting) -> Vec<Template> {
        let mut values = match self.bindings.get(&input.name) {
            Some(Binding::Values(values)) => {
                values.iter().map(|value| with_home(value, setting)).collect()
            }
            _ => setting.default.clone().unwrap_or_default(),
        };
        if self.is_anchored {
            values.iter_mut().for_each(|value| anchor(value, setting.value_type));
        }
        values
    }

    fn is_given_as_secret(&self, input: &Input) -> bool {
        self.bindings.get(&input.name).is_some_and(|it| !matches!(it, Binding::Values(_)))
    }

    fn sole_setting(&self, template: &Template) -> Option<(&Input, &Setting)> {
        let input = self.input(template.sole_input()?)?;
        match &input.kind {
            InputKind::Setting(setting) if !self.is_given_as_secret(input) => {
                Some((input, setting))
            }
            _ => None,
        }
    }

    pub fn is_unset_setting(&self, template: &Template) -> bool {
        self.sole_setting(template)
            .is_some_and(|(input, setting)| self.values(input, setting).is_empty())
    }

    /// The optional secret that `template` needs and the user has not given. A header then stays
    /// out: servers refuse a bare `Bearer ` where they accept no header at all.
    pub fn missing_secret<'t>(&self, template: &'t Template) -> Option<&'t str> {
        let is_optional_secret =
            |input: &Input| matches!(input.kind, InputKind::Secret { .. }) && !input.required;
        template.inputs().find(|name| {
            !self.bindings.contains_key(*name) && self.input(name).is_some_and(is_optional_secret)
        })
    }
}

/// Makes [`WORKSPACE`] and a relative path start at the project's root. A file's bare name may be
/// that of a program on `PATH`, or a word such as `auto`, so it stays.
fn anchor(value: &mut Template, value_type: ValueType) {
    let split = |piece: Piece| match piece {
        Piece::Text(text) if text.contains(WORKSPACE) => {
            let pair =
                |text: &str| [Piece::Folder(MachineFolder::Project), Piece::Text(text.to_owned())];
            text.split(WORKSPACE).flat_map(pair).skip(1).collect()
        }
        _ => vec![piece],
    };
    value.0 = value.0.drain(..).flat_map(split).collect();
    let Some(Piece::Text(path)) = value.0.first_mut() else { return };
    let is_relative = !path.starts_with(['/', '\\', '~', '$', '%']) && !path.contains(':');
    let is_path = match value_type {
        ValueType::Directory => !path.is_empty(),
        ValueType::File => path.contains('/'),
        _ => false,
    };
    if is_path && is_relative {
        *path = match path.strip_prefix("./") {
            _ if path == "." => String::new(),
            below => format!("/{}", below.unwrap_or(path)),
        };
        value.0.insert(0, Piece::Folder(MachineFolder::Project));
    }
}
