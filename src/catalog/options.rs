//! An option that a plugin or a bundle asks its user for, as an input.

use crate::bundle::manifest::{UserOption, default_values};
use crate::mcp::input::{Input, InputKind, Setting};
use crate::mcp::template::Template;

/// A sensitive option is a secret, which has no default. Each format has its own names for
/// folders, so `read_default` makes the template of each default value.
pub fn input<E>(
    name: &str,
    option: &UserOption,
    mut read_default: impl FnMut(&str, &Setting) -> Result<Template, E>,
) -> Result<Input, E> {
    let kind = if option.sensitive {
        InputKind::Secret { prefix: String::new() }
    } else {
        let setting = Setting {
            value_type: option.kind,
            default: None,
            min: option.min,
            max: option.max,
            multiple: option.multiple,
            choices: option.choices.clone(),
        };
        let default = (default_values(&option.default).iter())
            .filter(|value| !value.is_empty())
            .map(|value| read_default(value, &setting))
            .collect::<Result<Vec<_>, E>>()?;
        InputKind::Setting(Setting { default: (!default.is_empty()).then_some(default), ..setting })
    };
    Ok(Input {
        prompt: option.title.clone().unwrap_or_else(|| name.to_owned()),
        help: option.description.clone(),
        required: option.required,
        ..Input::new(name, kind)
    })
}

/// `value` with `${HOME}` for the `~` that a path starts with.
pub fn spell_home(value: &str, setting: &Setting) -> String {
    let is_home = setting.value_type.is_path() && (value == "~" || value.starts_with("~/"));
    if is_home { value.replacen('~', "${HOME}", 1) } else { value.to_owned() }
}
