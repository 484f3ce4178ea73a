//! What a copied server leaves for its reader to fill in, and the tokens that a reader filled in.
//! Each becomes a `${NAME}` and an input.

pub(super) mod script;

use std::ops::Range;

use serde_json::Value;

use self::script::Script;
use crate::formats::document::StepRef;
use crate::formats::variables::{self, BRACED};
use crate::mcp::dialect;
use crate::mcp::input::{Input, InputKind, Setting, ValueType};
use crate::mcp::template::{Piece, Template};
use crate::model::{names, text};
use crate::security::credentials::{self, Certainty, ServerField, is_among, urls};
use crate::sys::machine::is_standard_variable;

/// Keys whose text no server is given.
const PROSE: &str = "description _meta name note type";
const OWN_WORDS: &str = "your yourname youruser yourusername yourorg yourcompany yourdomain \
    yoursite yourproject yourtoken yourkey yourapikey yourpassword changeme replaceme placeholder";
const FILLER: &str = "your my here insert replace with me enter add put";
const PATH_MARKS: [&str; 9] = [
    "/.../",
    "path/to/",
    "path_to",
    "path-to-",
    "absolute/path",
    "absolute_path",
    "/full/path",
    "/users/username",
    "/home/username",
];

pub struct Blanks<'a> {
    server: &'a str,
    pub inputs: Vec<Input>,
    /// What each of `inputs` took the place of.
    written: Vec<String>,
}

/// The value in a field: what follows `--flag=`, `NAME=`, `Header:` and a scheme such as `Bearer`.
struct ValueSlot<'a> {
    label: &'a str,
    start: usize,
    /// Whether the label is the name of a variable.
    is_variable: bool,
    is_secret: bool,
    /// A script has many values, and so no label.
    is_script: bool,
}

impl<'a> ValueSlot<'a> {
    fn of(field: &'a ServerField<'_>, is_script: bool) -> Self {
        if is_script {
            return Self { label: "", start: 0, is_variable: false, is_secret: false, is_script };
        }
        let is_variable = matches!(field.steps[..], [StepRef::Key("env" | "environment"), _]);
        let is_word = matches!(field.steps[..], [.., StepRef::Index(_)]);
        let label = if is_word { credentials::as_flag(field.name) } else { field.name };
        let mut slot = Self { label, start: 0, is_variable, is_secret: false, is_script };
        let is_header = is_among("-H --header --headers", label);
        for _ in 0..if is_word { 2 } else { 0 } {
            if let Some((name, value)) =
                field.text[slot.start..].split_once(if is_header { ':' } else { '=' })
                && !name.is_empty()
                && name.chars().all(is_name)
                && (slot.start == 0 || slot.label == "--env")
            {
                (slot.label, slot.start) = (name, field.text.len() - value.trim_start().len());
                slot.is_variable = text::is_identifier(name) && name == name.to_uppercase();
            }
        }
        let bare = credentials::without_scheme(&field.text[slot.start..]);
        let has_scheme = field.text[slot.start..].starts_with("Bearer ");
        slot.is_secret = has_scheme
            || credentials::is_sensitive_name(slot.label)
            || credentials::is_password_abbreviation(slot.label);
        if slot.is_secret {
            slot.start = field.text.len() - bare.len();
        }
        slot
    }

    /// Where in `text` a credential belongs.
    fn secret_spans(&self, text: &str) -> Vec<Range<usize>> {
        match self.is_secret && !text.contains("${") {
            true => std::iter::once(self.start..text.len()).collect(),
            false if self.is_script => {
                let spans = credentials::assignment_spans(text).into_iter();
                spans.map(|it| script::within_word(text, it)).filter(|it| !it.is_empty()).collect()
            }
            false => credentials::assignment_spans(text),
        }
    }
}

impl<'a> Blanks<'a> {
    pub fn new(server: &'a str) -> Self {
        Self { server, inputs: Vec::new(), written: Vec::new() }
    }

    /// `declared` is VS Code's list of inputs.
    pub(super) fn fill(&mut self, config: &mut Value, declared: &Value, is_typed: bool) {
        self.change(config, |blanks, field, slot| {
            let text = variables::replace(&field.text, BRACED, |found| {
                let id = found.inside.strip_prefix("input:");
                id.map_or(found.written.to_owned(), |id| blanks.declared(id, declared, slot))
            });
            Some(dialect::from_editor(&text))
        });
        self.change(config, |blanks, field, slot| blanks.placeholders(field, slot, is_typed));
    }

    /// Takes out each credential that is at least this certain. Returns where they stood.
    pub fn withhold(&mut self, config: &mut Value, least: Certainty) -> Vec<(String, String)> {
        let (mut places, mut tokens) = (Vec::new(), Vec::new());
        // Variables come first, since theirs are the names that people know.
        for of_variables in [true, false] {
            self.change(config, |blanks, field, slot| {
                let spans =
                    (slot.is_variable == of_variables).then(|| held(field, slot, least))??;
                tokens.extend(spans.iter().map(|span| field.text[span.clone()].to_owned()));
                blanks.take_out(field, slot, spans, &mut places)
            });
        }
        // A plain word, such as the password `postgres`, recurs by chance.
        tokens.retain(|it| it.len() >= 16 || it.len() >= 6 && !it.chars().all(char::is_alphabetic));
        self.change(config, |blanks, field, slot| {
            let references = Vec::from_iter(variables::references(&field.text, BRACED));
            let found = tokens.iter().flat_map(|token| field.text.match_indices(token.as_str()));
            let mut spans = Vec::from_iter(found.map(|(at, token)| at..at + token.len()));
            spans.retain(|span| !references.iter().any(|it| overlap(&it.span, span)));
            blanks.take_out(field, slot, spans, &mut places)
        });
        if !places.is_empty() {
            script::leave_to_shell(config, &self.inputs);
        }
        places
    }

    /// What the input of this name took the place of.
    pub fn replaced(&self, name: &str) -> Option<&str> {
        Some(&self.written[self.inputs.iter().position(|input| input.name == name)?])
    }

    fn take_out(
        &mut self,
        field: &ServerField<'_>,
        slot: &ValueSlot<'_>,
        mut spans: Vec<Range<usize>>,
        places: &mut Vec<(String, String)>,
    ) -> Option<String> {
        let text = &field.text;
        if slot.is_variable && !spans.is_empty() {
            spans = std::iter::once(slot.start..text.len()).collect();
        }
        let secret = |span: Range<usize>| {
            let written = &text[span.clone()];
            let known = self.written.iter().position(|it| it == written && !slot.is_variable);
            let name = match known {
                Some(at) => self.inputs[at].name.clone(),
                None => self.add(secret(&self.name(slot, text, &span, true), true), written),
            };
            if places.iter().all(|(known, _)| *known != name) {
                places.push((name.clone(), field.path()));
            }
            (span, format!("${{{name}}}"))
        };
        text::replaced(text, Vec::from_iter(credentials::merged(spans).into_iter().map(secret)))
    }

    fn change(
        &mut self,
        config: &mut Value,
        mut new_text: impl FnMut(&mut Self, &ServerField<'_>, &ValueSlot<'_>) -> Option<String>,
    ) {
        let written = config.clone();
        let script = Script::of(&written);
        for field in credentials::fields(&written) {
            let is_prose =
                matches!(field.steps[..], [StepRef::Key(key), ..] if is_among(PROSE, key));
            let is_script = script.as_ref().is_some_and(|it| it.field.steps == field.steps);
            if !is_prose
                && let Some(new) = new_text(self, &field, &ValueSlot::of(&field, is_script))
            {
                // A number stays a number.
                if new != field.text {
                    *field.place_in(config) = new.into();
                }
            }
        }
    }

    /// The input's name, which has a number if another blank has that name.
    fn add(&mut self, mut input: Input, written: &str) -> String {
        let plain = input.name.clone();
        for number in 2.. {
            match self.inputs.iter().position(|known| known.name == input.name) {
                Some(at) if self.written[at] == written => return input.name,
                Some(_) => input.name = format!("{plain}_{number}"),
                None => break,
            }
        }
        let name = input.name.clone();
        self.inputs.push(input);
        self.written.push(written.to_owned());
        name
    }

    fn declared(&mut self, id: &str, declared: &Value, slot: &ValueSlot<'_>) -> String {
        let own = declared.as_array().into_iter().flatten().find(|input| input["id"] == id);
        let own = own.unwrap_or(&Value::Null);
        let name = Some(variable_name(id)).filter(|name| !is_standard_variable(name));
        let name = name.unwrap_or_else(|| self.own_name(id));
        let default = own["default"].as_str().filter(|it| credentials::judge(id, it).is_none());
        let mut input = secret(&name, default != Some(""));
        if own["password"] != true && !slot.is_secret && !credentials::is_sensitive_name(id) {
            let options = own["options"].as_array().into_iter().flatten();
            let choices = options.filter_map(|it| it.as_str().or(it["value"].as_str()));
            let as_template = |value: &str| vec![Template(vec![Piece::Text(value.to_owned())])];
            input.kind = InputKind::Setting(Setting {
                default: default.filter(|it| !it.is_empty()).map(as_template),
                choices: choices.map(str::to_owned).collect(),
                ..Setting::default()
            });
        }
        input.prompt = own["description"].as_str().unwrap_or(id).to_owned();
        self.reference(input, id)
    }

    fn reference(&mut self, input: Input, written: &str) -> String {
        let is_optional = !input.required && matches!(input.kind, InputKind::Secret { .. });
        format!("${{{}{}}}", self.add(input, written), if is_optional { ":-" } else { "" })
    }

    fn placeholders(
        &mut self,
        field: &ServerField<'_>,
        slot: &ValueSlot<'_>,
        is_typed: bool,
    ) -> Option<String> {
        let text = field.text.as_str();
        let (whole, value) = (slot.start..text.len(), &text[slot.start..]);
        let is_table =
            matches!(field.steps[..], [StepRef::Key("env" | "environment" | "headers"), _]);
        if let Some(name) = value.strip_prefix('$').filter(|name| text::is_identifier(name))
            && (slot.is_secret || is_table && name == name.to_uppercase())
        {
            return Some(format!("{}${{{name}}}", &text[..slot.start]));
        }
        if value.is_empty() && slot.is_secret && slot.is_variable {
            let input = secret(&self.name(slot, text, &whole, true), false);
            return Some(text.to_owned() + &self.reference(input, ""));
        }
        let (paths, mut secrets) = (paths(text, slot, is_typed), slot.secret_spans(text));
        secrets.retain(|span| !paths.iter().any(|path| overlap(path, span)));
        let stand_ins = secrets.iter().filter(|span| is_stand_in(&text[(*span).clone()]));
        let mut spans =
            Vec::from_iter(stand_ins.cloned().chain(paths.clone()).chain(marks(text, is_typed)));
        if !is_typed && slot.is_variable && only_names(slot.label, value) {
            spans.push(whole.clone());
        }
        let references = Vec::from_iter(variables::references(text, BRACED).map(|it| it.span));
        spans.retain(|span| {
            span.start >= slot.start && !references.iter().any(|it| overlap(it, span))
        });
        // If a database's password is made up, so is the rest of its address.
        let is_login = |span: &Range<usize>| {
            value.contains("://") && !value.contains(' ') && text[span.end..].starts_with('@')
        };
        let has_login = spans.iter().any(is_login) && references.is_empty();
        let is_mail_address = value.contains('@') && !value.contains(['/', ' ', '$']);
        let is_one_phrase = is_mail_address || value.to_lowercase().starts_with("your ");
        if has_login || !spans.is_empty() && is_one_phrase {
            spans = vec![whole.clone()];
        }
        let blank = |span: Range<usize>| {
            let (written, is_path) = (&text[span.clone()], paths.contains(&span));
            let is_secret = has_login
                || secrets.iter().any(|it| overlap(it, &span))
                || !is_path && credentials::is_sensitive_name(written)
                || holds_token(written);
            let name = match is_path && (slot.label.len() <= 2 || span != whole) {
                true => self.own_name("path"),
                false => self.name(slot, text, &span, is_secret),
            };
            let mut input = secret(&name, true);
            input.prompt = field.path();
            if !is_secret {
                let value_type = if is_path { ValueType::File } else { ValueType::String };
                input.kind = InputKind::Setting(Setting { value_type, ..Setting::default() });
                input.prompt = format!("in place of {}", credentials::mask(written));
                // Such as a second folder, after the one that the server needs.
                let is_further = is_path && slot.label.is_empty() && span == whole;
                let is_last =
                    matches!(field.steps[..], [StepRef::Key("args"), StepRef::Index(at)] if at > 2);
                input.required =
                    !(is_further && is_last && self.inputs.iter().any(|it| it.name == name));
            }
            (span, self.reference(input, written))
        };
        text::replaced(text, Vec::from_iter(credentials::merged(spans).into_iter().map(blank)))
    }

    /// A name is made of a blank's own words only if those cannot be a secret.
    fn name(
        &self,
        slot: &ValueSlot<'_>,
        text: &str,
        span: &Range<usize>,
        is_private: bool,
    ) -> String {
        let is_whole = *span == (slot.start..text.len());
        if is_whole && slot.is_variable && !is_standard_variable(slot.label) {
            return variable_name(slot.label);
        }
        let words = words(&text[span.clone()]).filter(|word| !is_among(FILLER, word));
        let own = text::join(words.take(4), "_");
        let mut before = text[..span.start].rsplit(|c| !is_name(c)).take(8);
        let assigned = text[..span.start].trim_end_matches(['"', '\'']).strip_suffix('=');
        if let Some(name) = assigned.and_then(|it| it.rsplit([' ', ';']).next())
            && slot.is_script
            && text::is_identifier(name)
            && name == name.to_uppercase()
            && !is_standard_variable(name)
        {
            return name.to_owned();
        }
        match before.find(|word| credentials::is_sensitive_parameter(word) && *word != "Bearer") {
            _ if is_whole && slot.label.len() > 2 => self.own_name(slot.label),
            _ if !is_private && !own.is_empty() => self.own_name(&own),
            Some(label) => self.own_name(label),
            None if is_private => self.own_name("secret"),
            None => self.own_name("value"),
        }
    }

    fn own_name(&self, word: &str) -> String {
        variable_name(&format!("{} {word}", self.server))
    }
}

/// The name of a variable that is made of these words.
pub fn variable_name(words: &str) -> String {
    let name = names::former(&names::slug(words)).replace('-', "_").to_uppercase();
    if text::is_identifier(&name) { name } else { format!("MCP_{name}") }
}

fn secret(name: &str, required: bool) -> Input {
    Input { required, ..Input::new(name, InputKind::Secret { prefix: String::new() }) }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(credentials::humps)
}

/// Where a credential belongs, its own name stands for one too, as in `--key API_KEY`.
fn is_stand_in(value: &str) -> bool {
    let is_named = value.chars().all(|c| c.is_ascii_alphabetic() || "_- ".contains(c))
        && credentials::is_doubtful_name(value);
    let is_crossed_out = words(value).last().is_some_and(|it| is_among("xxx xxxx", it));
    let is_file = value.starts_with(['/', '~', '.']) && value.contains('/');
    (credentials::is_placeholder(value) || is_named || is_crossed_out || value.contains('…'))
        && !is_file
}

/// Whether `value` only says what belongs in the variable `name`: `PROJECT_ID`, `[project-id]`, `...`.
fn only_names(name: &str, value: &str) -> bool {
    let is_capitals = value.contains('_') && !value.contains(char::is_lowercase);
    let inner = value.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let said = inner.or(is_capitals.then_some(value)).filter(|it| it.chars().all(is_name));
    let is_own = |said: String| said.starts_with("PATH_TO_") || name.ends_with(&said);
    matches!(value, "..." | "…") || said.map(variable_name).is_some_and(is_own)
}

/// Text under a secret's name that is no switch, path or reference.
fn is_plain_word(value: &str) -> bool {
    value.len() >= 8 && !value.contains(['$', '/', '\\', ' ']) && !value.ends_with(".json")
}

/// The credentials in `field` that are at least this certain.
fn held(
    field: &ServerField<'_>,
    slot: &ValueSlot<'_>,
    least: Certainty,
) -> Option<Vec<Range<usize>>> {
    let text = &field.text;
    let is_literal = slot.is_secret && is_plain_word(&text[slot.start..]);
    let judged = field.certainty().or(is_literal.then_some(Certainty::Possible));
    let mut spans = if judged >= Some(least) { slot.secret_spans(text) } else { Vec::new() };
    let is_variable_name = field.steps.first() == Some(&StepRef::Key("env_http_headers"));
    if least == Certainty::Possible && !is_variable_name {
        let label = if slot.is_script { "" } else { field.name };
        let suspects = credentials::suspect_spans(label, text).into_iter();
        let suspects = suspects.filter(|it| !spans.iter().any(|known| overlap(known, it)));
        spans.extend(Vec::from_iter(suspects));
    }
    if spans.is_empty() && judged >= Some(least) {
        spans.push(slot.start..text.len());
    }
    Some(spans).filter(|spans| !spans.is_empty())
}

/// A reader may leave the brackets around the token that they fill in.
fn holds_token(blank: &str) -> bool {
    let mut runs = blank.split(|c| !is_name(c));
    runs.any(|run| run.len() >= 16 && credentials::looks_like_pasted_token(run))
}

/// `<name>` and `{{name}}`; and `{name}` or `[NAME]`, where that cannot be part of a program.
pub(super) fn bracketed(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(['<', '{', '[']).filter_map(move |(start, open)| {
        let rest = &text[start..];
        let depth = if rest[1..].starts_with(open) { 2 } else { 1 };
        let close = [("<", ">"), ("{", "}"), ("[", "]")].iter().find(|it| it.0 == open)?.1;
        let is_inner = |c: char| is_name(c) || open == "<" && " ./:,@|()".contains(c);
        let len = rest[depth..].chars().take(80).take_while(|c| is_inner(*c)).count();
        let (inner, after) = rest[depth..].split_at(len);
        let is_blank = match (open, depth) {
            ("<", _) | ("{", 2) => true,
            ("{", _) if text.starts_with("http") => true,
            _ => words(inner).any(|word| is_among(OWN_WORDS, word)),
        };
        let is_words =
            inner.starts_with(|c: char| c.is_ascii_alphabetic()) && !inner.ends_with(' ');
        let is_own = !text[..start].ends_with(['$', '?']) && !text[..start].ends_with(open);
        // `Bob <bob@acme.io>` is how a sender is written.
        let is_sender =
            text[..start].strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_alphabetic))
                && inner.contains('@')
                && !credentials::is_placeholder(inner);
        (is_blank && !is_sender && is_words && is_own && after.starts_with(&close.repeat(depth)))
            .then_some(start..start + len + 2 * depth)
    })
}

/// What reads as a placeholder in any place. In typed text, only `YOUR_NAME` and `<name>` do.
fn marks(text: &str, is_typed: bool) -> Vec<Range<usize>> {
    let is_mark = |span: &Range<usize>| {
        let all = Vec::from_iter(words(&text[span.clone()]));
        let has = |list| all.iter().any(|word| is_among(list, word));
        let is_crossed_out =
            |word: &&str| word.len() >= 4 && word.chars().all(|c| "xX".contains(c));
        has(OWN_WORDS)
            || has("replace change") && has("me with")
            || all.len() > 1 && all.last().is_some_and(|last| is_among("here", last))
            || all.iter().any(is_crossed_out)
    };
    let runs = text.split(|c| !is_name(c)).filter(|run| !run.is_empty() && !run.starts_with('-'));
    let span = |run: &str| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        start..start + run.len()
    };
    let runs = runs.filter(|run| !is_typed || !run.contains(char::is_lowercase));
    let bracketed = bracketed(text).filter(|it| !is_typed || text[it.start..].starts_with('<'));
    runs.map(span).filter(is_mark).chain(bracketed).collect()
}

/// The paths in `text` that are made up, each whole.
fn paths(text: &str, slot: &ValueSlot<'_>, is_typed: bool) -> Vec<Range<usize>> {
    let whole = |mut span: Range<usize>| {
        if text[span.clone()].starts_with("//") {
            // What follows is a host, unless it is the path of a `file:` URL.
            span.start += text[span.clone()].starts_with("///").then_some(2)?;
        }
        let path = text[span.clone()].to_lowercase().replace('\\', "/");
        let is_rooted = path.starts_with(['/', '~']) || path.starts_with("./");
        let is_made_up = PATH_MARKS.iter().any(|mark| path.contains(mark))
            || is_rooted && !marks(&text[span.clone()], is_typed).is_empty();
        let drive =
            text[..span.start].strip_suffix(':').and_then(|it| it.rsplit(|c| !is_name(c)).next());
        span.start -= if drive.is_some_and(|it| it.len() == 1) { 2 } else { 0 };
        (is_made_up && path.contains('/')).then_some(span)
    };
    let edges: &[char] = match text.contains('<') {
        _ if slot.is_script => &[',', '=', ':', ' ', ';', '"', '\'', '\n'],
        true => &[',', '=', ':'],
        false => &[',', '=', ':', ' '],
    };
    urls::pieces(text, 0..text.len(), edges).filter_map(whole).collect()
}
