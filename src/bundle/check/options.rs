//! The options of `user_config`, and the variables that refer to them.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::launch;
use crate::bundle::variables::{BUILT_IN, option_key};
use crate::formats::json::{Node, NodeKind};
use crate::formats::shape::{NodeAt, did_you_mean};
use crate::formats::variables::{BRACED, references};
use crate::model::diagnostic::Diagnostic;
use crate::model::names::ValueType;

/// Looking for a near miss costs time for every option, so it stops at this many.
const SUGGESTED_OPTIONS: usize = 100;

pub fn check(root: &NodeAt, found: &mut Vec<Diagnostic>) {
    let options: IndexMap<_, _> =
        root.fields_of("user_config").into_iter().map(|it| (it.key, it)).collect();
    let configs = launch::configs(root);
    // Each text that may hold variables, and whether it is an argument.
    let mut words = Vec::new();
    for config in &configs {
        words.extend(config.items_of("args").into_iter().map(|word| (word, true)));
        let others = config.fields_of("env").into_iter().chain(config.get("command"));
        words.extend(others.map(|word| (word, false)));
    }
    for default in options.values().filter_map(|option| option.get("default")) {
        words.extend(default.dotted_items().into_iter().chain([default]).map(|word| (word, false)));
    }
    let mut used = HashSet::default();
    for (at, is_argument) in &words {
        let text = at.node.as_str().unwrap_or_default();
        for variable in references(text, BRACED) {
            used.extend(option_key(variable.inside));
            found.extend(check_use(
                at,
                variable.inside,
                *is_argument && variable.written == text,
                &options,
            ));
        }
    }
    for option in options.values() {
        if !configs.is_empty() && !used.contains(option.key) {
            let fix = format!("pass ${{user_config.{}}} in `args` or `env`", option.key);
            let message = "the user is asked for this, but the server never receives it";
            found.push(option.key_warning("bundle-unused-option", message).fix(fix));
        }
        declaration(option, found);
    }
}

fn check_use(
    at: &NodeAt,
    name: &str,
    is_whole_argument: bool,
    options: &IndexMap<&str, NodeAt>,
) -> Option<Diagnostic> {
    if BUILT_IN.contains(&name) {
        return None;
    }
    let Some(key) = option_key(name) else {
        let fix = if options.contains_key(name) {
            format!("write ${{user_config.{name}}}")
        } else {
            did_you_mean(name, BUILT_IN)
                .unwrap_or(format!("use an option, or {}", BUILT_IN.join(", ")))
        };
        let message = format!("`${{{name}}}` is not a variable that hosts expand");
        return Some(at.warning("bundle-unknown-variable", message).fix(fix));
    };
    let Some(option) = options.get(key) else {
        let keys = options.keys().take(SUGGESTED_OPTIONS).copied();
        let fix = did_you_mean(key, keys).unwrap_or("declare it in `user_config`".into());
        let message = format!("there is no option `{key}`, so the server gets no value");
        return Some(at.warning("bundle-undeclared-option", message).fix(fix));
    };
    (option.is_on("multiple") && !is_whole_argument).then(|| {
        let message = format!("`{key}` is a list, which `mcpb` hosts leave unexpanded here");
        at.warning("bundle-list-in-text", message).fix("make the variable a whole item of `args`")
    })
}

fn declaration(option: &NodeAt, found: &mut Vec<Diagnostic>) {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if option.key.is_empty() || !option.key.chars().all(is_plain) {
        let warning = option.key_warning("bundle-name", "this key is unsafe in a variable");
        found.push(warning.fix("use letters, digits and underscores"));
    }
    let Some(kind) = option.string("type").and_then(|(_, word)| word.parse::<ValueType>().ok())
    else {
        return;
    };
    let idle = |key: &&str| match kind {
        ValueType::Number => option.is_on(key),
        ValueType::Boolean => option.is_on(key) || ["min", "max"].contains(key),
        _ => ["min", "max"].contains(key),
    };
    let settings = ["multiple", "sensitive", "min", "max"].into_iter().filter(idle);
    for at in settings.filter_map(|key| option.get(key)) {
        let message = format!("`{}` does not apply to a {kind} option", at.key);
        found.push(at.key_warning("bundle-option-setting", message));
    }
    check_default(option, ["bundle-option-setting", "bundle-default", "bundle-default"], found);
}

/// Whether an option's bounds and default agree, in a bundle or a plugin. Each format has its own
/// codes for an empty range, a default of another type, and one outside the range.
pub fn check_default(option: &NodeAt, codes: [&'static str; 3], found: &mut Vec<Diagnostic>) {
    let [empty_range, wrong_type, out_of_range] = codes;
    let [min, max] = ["min", "max"].map(|key| option.node.get(key).and_then(Node::as_f64));
    let range = min.unwrap_or(f64::MIN)..=max.unwrap_or(f64::MAX);
    if let Some(at) = option.get("min").filter(|_| range.is_empty()) {
        found.push(at.warning(empty_range, "`min` is above `max`, so no value fits"));
    }
    let Some((default, (_, kind))) = option.get("default").zip(option.string("type")) else {
        return;
    };
    let fits = match default.node.kind {
        NodeKind::Number(_) => kind == "number",
        NodeKind::Bool(_) => kind == "boolean",
        NodeKind::String(_) => !matches!(kind, "number" | "boolean"),
        NodeKind::Array(_) => option.is_on("multiple"),
        // The schema reports these.
        NodeKind::Null | NodeKind::Object(_) => true,
    };
    if !fits {
        let message = format!("the default is {}, unlike the option", default.node.type_name());
        found.push(default.warning(wrong_type, message).fix("make the default agree with `type`"));
    } else if !range.is_empty() && default.node.as_f64().is_some_and(|it| !range.contains(&it)) {
        found.push(default.warning(out_of_range, "the default is outside `min` and `max`"));
    }
}
