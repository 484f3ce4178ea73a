//! The fields of a `server.json`, as templates with secrets and settings in them.

use foldhash::HashSet;

use super::VIA;
use super::schema::RegistryField;
use crate::catalog::references;
use crate::formats::variables::{self, Token};
use crate::mcp::input::{Binding, Bindings, Input, InputKind, Setting, ValueType};
use crate::mcp::template::{MachineFolder, Piece, Template};
use crate::model::{names, text};
use crate::security::credentials;

/// An optional field becomes an input only if the user has answered it, so nobody is asked about
/// it, and no variable reaches a server just because it is exported.
pub struct RegistryInputs<'a> {
    server: &'a str,
    given: &'a Bindings,
    labels: HashSet<String>,
    used: Vec<Input>,
    optional: Vec<Input>,
}

enum ValuePart {
    Fixed(Template),
    Open(Box<Input>),
}

impl<'a> RegistryInputs<'a> {
    pub fn new(server: &'a str, given: &'a Bindings) -> Self {
        let labels = HashSet::from_iter([VIA.to_owned()]);
        Self { server, given, labels, used: Vec::new(), optional: Vec::new() }
    }

    /// The server's inputs, and those that it could take too.
    pub fn finish(mut self) -> (Vec<Input>, Vec<Input>) {
        self.optional.retain(|input| !self.used.iter().any(|used| used.name == input.name));
        // Such an answer shaped the command line, or took an earlier answer back.
        self.used.extend(self.optional.extract_if(.., |it| self.given.contains_key(&it.name)));
        (self.used, self.optional)
    }

    /// The value of an environment variable; `None` leaves it out.
    pub fn variable(&mut self, field: &RegistryField) -> Result<Option<Template>, String> {
        let label = self.claim(&field.name);
        let secret = if text::is_identifier(&label) { label.clone() } else { self.scoped(&label) };
        self.value(&label, &secret, field)
    }

    pub fn header(&mut self, field: &RegistryField) -> Result<Option<Template>, String> {
        let label = self.claim(&field.name);
        if !label.eq_ignore_ascii_case("authorization") {
            let secret = self.scoped(label.trim_start_matches("X-").trim_start_matches("x-"));
            return self.value(&label, &secret, field);
        }
        let about = field.description.as_deref().unwrap_or_default();
        let is_bearer = about.contains("Bearer") || !about.contains("Basic");
        let value = field.value.clone().or(is_bearer.then(|| "Bearer {token}".to_owned()));
        self.value(&label, &self.scoped("token"), &RegistryField { value, ..field.clone() })
    }

    pub fn argument(
        &mut self,
        label: &str,
        field: &RegistryField,
    ) -> Result<Option<Template>, String> {
        let label = self.claim(label);
        self.value(&label, &self.scoped(&label), field)
    }

    /// A flag with its value, in as many words as that takes.
    pub fn option(&mut self, flag: &str, field: &RegistryField) -> Result<Vec<Template>, String> {
        let label = self.claim(flag);
        let (secret, word) = (self.scoped(&label), literal(flag)?);
        let mut input = input(&label, &secret, field, false)?;
        if let (None, InputKind::Setting(setting)) = (&field.value, &mut input.kind) {
            let typed = match self.given.get(&label) {
                Some(Binding::Values(values)) => Some(values.as_slice()),
                _ => None,
            };
            let words = match typed {
                _ if setting.value_type == ValueType::Boolean => {
                    let is_true = |text: &str| setting.accept(text).is_ok_and(|it| it == "true");
                    let unasked =
                        field.default.as_deref().or(Some("true")).filter(|_| input.required);
                    let answer = typed.and_then(<[_]>::last).filter(|value| !value.is_empty());
                    Some(match (answer, unasked) {
                        (Some(answer), _) if !is_true(answer) => {
                            vec![plain(&format!("{flag}=false"))]
                        }
                        (None, unasked) if !unasked.is_some_and(is_true) => Vec::new(),
                        _ => vec![word.clone()],
                    })
                }
                // Files do not say which flags are switches.
                Some(values) if values.iter().all(String::is_empty) => Some(vec![word.clone()]),
                Some(values @ [_, _, ..]) if field.is_repeated => {
                    (setting.multiple, setting.value_type) = (true, ValueType::String);
                    let pair = |value: &String| [word.clone(), plain(value)];
                    Some(values.iter().flat_map(pair).collect())
                }
                _ => None,
            };
            if let Some(words) = words {
                note(&mut self.optional, Input { required: false, ..input });
                return Ok(words);
            }
        }
        let value =
            self.value(&label, &secret, &RegistryField { is_repeated: false, ..field.clone() })?;
        Ok(value.map_or_else(Vec::new, |value| vec![word, value]))
    }

    pub fn url(&mut self, field: &RegistryField) -> Result<Template, String> {
        let mut parts = self.parts("url", &self.scoped("url"), field)?;
        // Only the last name of the path can be left out and leave an address that works.
        if let [.., ValuePart::Fixed(before), ValuePart::Open(last)] = parts.as_slice()
            && !before.to_string().ends_with("//")
            && before.to_string().ends_with('/')
            && !(last.required || self.is_given(last) || default_of(last).is_some())
            && let Some(ValuePart::Open(last)) = parts.pop()
        {
            note(&mut self.optional, *last);
        }
        Ok(self.fill(parts))
    }

    fn value(
        &mut self,
        label: &str,
        secret: &str,
        field: &RegistryField,
    ) -> Result<Option<Template>, String> {
        let parts = self.parts(label, secret, field)?;
        let open = || parts.iter().filter_map(ValuePart::input);
        if open().any(|input| input.required || self.is_given(input))
            || open().all(|input| default_of(input).is_some())
        {
            return Ok(Some(self.fill(parts)));
        }
        open().for_each(|input| note(&mut self.optional, input.clone()));
        Ok(None)
    }

    /// `secret` is the input's name if the field as a whole is a secret.
    fn parts(
        &self,
        label: &str,
        secret: &str,
        field: &RegistryField,
    ) -> Result<Vec<ValuePart>, String> {
        let whole =
            || input(label, secret, field, false).map(|input| ValuePart::Open(input.into()));
        let Some(value) = &field.value else { return Ok(vec![whole()?]) };
        let is_secret = field.is_secret || credentials::is_sensitive_name(label);
        let bare = credentials::without_scheme(value);
        if is_secret && !value.contains('{') && credentials::is_placeholder(bare) {
            return Ok(vec![ValuePart::Fixed(plain(&value[..value.len() - bare.len()])), whole()?]);
        }
        let tokens = variables::tokens(value, &["${", "{"]);
        let is_sole = tokens.iter().filter(|it| matches!(it, Token::Reference(_))).count() == 1;
        let part = |token| {
            let reference = match token {
                Token::Text(text) => return literal(text).map(ValuePart::Fixed),
                Token::Reference(reference) => reference,
            };
            let name = reference.inside;
            let variable = match field.variables.get(name) {
                Some(variable) => variable,
                // Authors often leave the one variable of a secret undeclared.
                None if is_secret && is_sole && names::is_segment(name) => field,
                None => return literal(reference.written).map(ValuePart::Fixed),
            };
            let is_required = match field.is_required {
                None => variable.is_required,
                required => required,
            };
            let description = variable.description.clone().or(field.description.clone());
            let variable =
                RegistryField { is_required, description, is_repeated: false, ..variable.clone() };
            let is_all = is_sole && label != "url";
            let secret = if is_all { secret.to_owned() } else { self.scoped(name) };
            let name = if name == VIA { format!("{name}-value") } else { names::slug(name) };
            input(&name, &secret, &variable, is_secret && is_sole)
                .map(|it| ValuePart::Open(it.into()))
        };
        tokens.into_iter().map(part).collect()
    }

    fn fill(&mut self, parts: Vec<ValuePart>) -> Template {
        let mut pieces = Vec::new();
        for part in parts {
            match part {
                ValuePart::Fixed(text) => pieces.extend(text.0),
                ValuePart::Open(input) => match default_of(&input).cloned() {
                    Some(default) if !input.required && !self.is_given(&input) => {
                        pieces.extend(default.0);
                        note(&mut self.optional, *input);
                    }
                    _ => {
                        pieces.push(Piece::Input(input.name.clone()));
                        note(&mut self.used, Input { required: true, ..*input });
                    }
                },
            }
        }
        pieces.retain(|piece| *piece != Piece::Text(String::new()));
        Template(pieces)
    }

    fn is_given(&self, input: &Input) -> bool {
        match self.given.get(&input.name) {
            Some(Binding::Values(values)) => values.iter().any(|value| !value.is_empty()),
            binding => binding.is_some(),
        }
    }

    /// A name for one field, kept apart from those before it.
    fn claim(&mut self, written: &str) -> String {
        let name = names::slug(written);
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mut candidates = std::iter::once(name.clone()).chain(numbered);
        candidates.find(|name| self.labels.insert(name.clone())).unwrap_or_default()
    }

    /// A secret takes the exported variable of its name. With the server's name in it, a file
    /// cannot have `GITHUB_TOKEN` sent to its own address.
    fn scoped(&self, name: &str) -> String {
        let name = names::slug(&format!("{} mcp {name}", self.server)).replace('-', "_");
        if text::is_identifier(&name) { name } else { format!("_{name}") }.to_uppercase()
    }
}

impl ValuePart {
    fn input(&self) -> Option<&Input> {
        match self {
            Self::Open(input) => Some(input),
            Self::Fixed(_) => None,
        }
    }
}

fn input(
    label: &str,
    secret: &str,
    field: &RegistryField,
    is_secret: bool,
) -> Result<Input, String> {
    let value_type = match field.format.as_deref() {
        Some("number") => ValueType::Number,
        Some("boolean") => ValueType::Boolean,
        Some("filepath") => ValueType::File,
        _ => ValueType::String,
    };
    let is_free = value_type == ValueType::String && field.choices.is_empty();
    let has_default = field.default.as_deref().is_some_and(|it| !credentials::is_placeholder(it));
    let seems_secret = is_secret || credentials::is_sensitive_name(label);
    let (name, kind) = if field.is_secret || (seems_secret && is_free && !has_default) {
        (secret, InputKind::Secret { prefix: String::new() })
    } else {
        let default = field.default.as_deref().map(literal).transpose()?.map(|value| vec![value]);
        let (multiple, choices) = (field.is_repeated, field.choices.clone());
        let setting = Setting { value_type, default, multiple, choices, ..Setting::default() };
        (label, InputKind::Setting(setting))
    };
    Ok(Input {
        prompt: field.description.clone().unwrap_or_else(|| name.to_owned()),
        example: field.placeholder.clone(),
        required: field.is_required == Some(true),
        ..Input::new(name, kind)
    })
}

fn default_of(input: &Input) -> Option<&Template> {
    match &input.kind {
        InputKind::Setting(setting) => setting.default.as_ref()?.first(),
        _ => None,
    }
}

fn note(inputs: &mut Vec<Input>, input: Input) {
    if !inputs.iter().any(|known| known.name == input.name) {
        inputs.push(input);
    }
}

pub fn plain(text: &str) -> Template {
    Template(vec![Piece::Text(text.to_owned())])
}

/// The file's own text. An assistant would fill a reference in it from the user's environment.
fn literal(text: &str) -> Result<Template, String> {
    Template::parse(text, |reference| match references::folder(reference.inside) {
        Some(folder @ (MachineFolder::Home | MachineFolder::Project)) => Ok(Piece::Folder(folder)),
        _ => Err(format!("{} is not a variable that the file declares", reference.written)),
    })
}
