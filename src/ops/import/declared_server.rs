//! A server of `apm.yml` as a table of `[servers]`, with a variable in place of each secret.

use anyhow::Result;
use serde_json::Value;

use super::inputs::Variables;
use super::server::{self, ImportContext};
use crate::formats::json::JsonObject;
use crate::formats::variables::{self, PORTABLE};
use crate::model::text;
use crate::security::credentials;

/// The table, and the variables that it needs.
pub fn clean(
    name: &str,
    config: &JsonObject,
    context: ImportContext<'_>,
    variables: &mut Variables,
) -> Result<(JsonObject, Vec<String>)> {
    let written = map_text(&config.clone().into(), with_plain_references);
    let cleaned = server::clean(name, &object(&written), context, variables)?;
    let written = written.to_string();
    // A catalog declares its inputs apart; a manifest has them in the text.
    let inline = |text: &str| {
        variables::replace(text, PORTABLE, |reference| {
            let name = reference.name;
            let secret = cleaned.secrets.iter().find(|it| it.name == name);
            match (secret, cleaned.settings.iter().find(|it| it.name == name)) {
                (Some(secret), _) if secret.required => format!("{}${{{name}}}", secret.prefix),
                (Some(secret), _) => format!("{}${{{name}:-}}", secret.prefix),
                (_, Some(setting)) if written.contains(&format!("${{{name}:-")) => {
                    format!("${{{name}:-{}}}", setting.default)
                }
                (_, Some(setting)) => setting.default.clone(),
                _ => reference.written.to_owned(),
            }
        })
    };
    let table = object(&map_text(&cleaned.config().into(), inline));
    Ok((table, cleaned.secrets.iter().map(|secret| secret.name.clone()).collect()))
}

fn object(value: &Value) -> JsonObject {
    value.as_object().cloned().unwrap_or_default()
}

/// In YAML a port or a switch needs no quotes, so what stands in `args` or `env` becomes text.
fn map_text(server: &Value, map: impl Fn(&str) -> String) -> Value {
    let mut mapped = server.clone();
    if let Some(Value::Object(env)) = mapped.get_mut("env") {
        env.values_mut().filter(|it| it.is_boolean()).for_each(|it| *it = it.to_string().into());
    }
    for field in credentials::fields(server) {
        let place = field.place_in(&mut mapped);
        if place.is_string()
            || ["args", "env", "headers"].iter().any(|it| field.path().starts_with(it))
        {
            *place = map(&field.text).into();
        }
    }
    mapped
}

/// apm also takes `${env:X}`, `${input:x}`, `${{ secrets.X }}` and `<X>`.
fn with_plain_references(text: &str) -> String {
    let mut text = text.to_owned();
    for (open, close) in [("${{", "}}"), ("${env:", "}"), ("${input:", "}"), ("<", ">")] {
        let mut pieces = text.split(open);
        let first = pieces.next().unwrap_or_default().to_owned();
        text = pieces.fold(first, |done, piece| {
            let (inner, rest) = piece.split_once(close).unwrap_or_default();
            let name = match open {
                "${{" => inner.trim().rsplit('.').next().unwrap_or_default().to_owned(),
                "${input:" => inner.replace(['-', '.'], "_").to_uppercase(),
                _ => inner.to_owned(),
            };
            if text::is_identifier(&name) && (open != "<" || name == name.to_uppercase()) {
                format!("{done}${{{name}}}{rest}")
            } else {
                format!("{done}{open}{piece}")
            }
        });
    }
    text
}
