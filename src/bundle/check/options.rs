//! The options of `user_config`, and the variables that refer to them.

use std::collections::{HashMap, HashSet};

use super::launch;
use crate::bundle::manifest::OptionKind;
use crate::bundle::variables::{self, BUILT_IN, Part, Variable};
use crate::formats::json::{Kind, Node};
use crate::formats::shape::{Place, did_you_mean};
use crate::model::diagnostic::Diagnostic;

/// Looking for a near miss costs time for every option, so it stops at this many.
const SUGGESTED_OPTIONS: usize = 100;

pub fn check(root: &Place, found: &mut Vec<Diagnostic>) {
    let options = root.fields_of("user_config");
    let by_key = options.iter().map(|option| (option.key, option)).collect();
    let mut uses = Uses { options: &options, by_key, used: HashSet::new(), found };
    let configs = launch::configs(root);
    for config in &configs {
        config.items_of("args").iter().for_each(|arg| uses.word(arg, true));
        let words = config.fields_of("env").into_iter().chain(config.get("command"));
        words.for_each(|word| uses.word(&word, false));
    }
    for default in options.iter().filter_map(|option| option.get("default")) {
        uses.word(&default, false);
        default.dotted_items().iter().for_each(|item| uses.word(item, false));
    }
    let used = uses.used;
    for option in &options {
        if !configs.is_empty() && !used.contains(option.key) {
            let fix = format!("pass ${{user_config.{}}} in `args` or `env`", option.key);
            let message = "the user is asked for this, but the server never receives it";
            found.push(option.key_warning("bundle-unused-option", message).fix(fix));
        }
        declaration(option, found);
    }
}

struct Uses<'a, 'f> {
    options: &'a [Place<'a>],
    by_key: HashMap<&'a str, &'a Place<'a>>,
    used: HashSet<&'a str>,
    found: &'f mut Vec<Diagnostic>,
}

impl<'a> Uses<'a, '_> {
    fn word(&mut self, at: &Place<'a>, is_argument: bool) {
        let parts = variables::parts(at.node.as_str().unwrap_or_default());
        for part in &parts {
            match *part {
                Part::Variable(Variable::Option(key)) => {
                    self.option(at, key, is_argument && parts.len() == 1);
                }
                Part::Variable(Variable::Unknown(name)) => self.unknown(at, name),
                _ => {}
            }
        }
    }

    fn option(&mut self, at: &Place, key: &'a str, is_whole_argument: bool) {
        self.used.insert(key);
        match self.by_key.get(key) {
            None => {
                let keys = self.options.iter().take(SUGGESTED_OPTIONS).map(|option| option.key);
                let fix = did_you_mean(key, keys).unwrap_or("declare it in `user_config`".into());
                let message = format!("there is no option `{key}`, so the server gets no value");
                self.found.push(at.warning("bundle-undeclared-option", message).fix(fix));
            }
            Some(option) if option.is_on("multiple") && !is_whole_argument => {
                let message =
                    format!("`{key}` is a list, which `mcpb` hosts leave unexpanded here");
                let warning = at.warning("bundle-list-in-text", message);
                self.found.push(warning.fix("make the variable a whole item of `args`"));
            }
            Some(_) => {}
        }
    }

    fn unknown(&mut self, at: &Place, name: &str) {
        let known = BUILT_IN.map(|(name, _)| name);
        let fix = if self.by_key.contains_key(name) {
            format!("write ${{user_config.{name}}}")
        } else {
            did_you_mean(name, known).unwrap_or(format!("use an option, or {}", known.join(", ")))
        };
        let message = format!("`${{{name}}}` is not a variable that hosts expand");
        self.found.push(at.warning("bundle-unknown-variable", message).fix(fix));
    }
}

fn declaration(option: &Place, found: &mut Vec<Diagnostic>) {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if option.key.is_empty() || !option.key.chars().all(is_plain) {
        let warning = option.key_warning("bundle-name", "this key is unsafe in a variable");
        found.push(warning.fix("use letters, digits and underscores"));
    }
    let Some(kind) = option.string("type").and_then(|(_, word)| OptionKind::named(word)) else {
        return;
    };
    let idle = |key: &&str| match kind {
        OptionKind::Number => option.is_on(key),
        OptionKind::Boolean => option.is_on(key) || ["min", "max"].contains(key),
        _ => ["min", "max"].contains(key),
    };
    let settings = ["multiple", "sensitive", "min", "max"].into_iter().filter(idle);
    for at in settings.filter_map(|key| option.get(key)) {
        let message = format!("`{}` does not apply to a {kind} option", at.key);
        found.push(at.key_warning("bundle-option-setting", message));
    }
    let [min, max] = ["min", "max"].map(|key| option.node.get(key).and_then(Node::as_f64));
    let range = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
    if let Some(at) = option.get("min").filter(|_| range.is_empty()) {
        found.push(at.warning("bundle-option-setting", "`min` is above `max`, so no value fits"));
    }
    let Some(default) = option.get("default") else { return };
    if !fits(&default.node.kind, kind, option.is_on("multiple")) {
        let message = format!("the default of this {kind} option is {}", default.node.type_name());
        found.push(default.warning("bundle-default", message));
    } else if !range.is_empty() && default.node.as_f64().is_some_and(|it| !range.contains(&it)) {
        found.push(default.warning("bundle-default", "the default is outside `min` and `max`"));
    }
}

fn fits(default: &Kind, kind: OptionKind, is_multiple: bool) -> bool {
    match default {
        Kind::Number(_) => kind == OptionKind::Number,
        Kind::Bool(_) => kind == OptionKind::Boolean,
        Kind::String(_) => !matches!(kind, OptionKind::Number | OptionKind::Boolean),
        Kind::Array(_) => is_multiple,
        // The schema reports these.
        Kind::Null | Kind::Object(_) => true,
    }
}
