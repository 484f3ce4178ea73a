//! The JSON Schema of `catalog.json`.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::catalog::schema::{CatalogFile, HOOK_EVENTS};

/// The types' own schema, with the rules that tie one key to another. It is draft 7, which every
/// editor knows, and it refuses nothing that `install` accepts.
pub fn json_schema() -> Value {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<CatalogFile>().to_value();
    schema["title"] = "rigger catalog".into();
    schema["properties"]["$schema"] = json!({ "type": "string" });
    schema["definitions"]["Entry"]["allOf"] = entry_rules();
    schema
}

fn entry_rules() -> Value {
    let is = |key: &str, word: &str| json!({ "properties": { key: { "const": word } }, "required": [key] });
    let filled = json!({ "type": "array", "minItems": 1 });
    let references = json!({
        "additionalProperties": { "type": "string", "pattern": r"^\$\{[A-Za-z_][A-Za-z0-9_]*\}$" },
    });
    let sections = json!({ "env": references, "environment": references, "headers": references });
    json!([
        {
            "if": is("kind", "pack"),
            "then": { "required": ["members"], "properties": { "members": filled } },
            "else": { "required": ["nature"], "not": is("nature", "pack") },
        },
        {
            "if": is("nature", "lib"),
            "then": { "properties": { "targets": { "type": "null" } } },
            "else": {
                "required": ["targets", "scopes"],
                "properties": { "targets": filled, "scopes": filled },
            },
        },
        {
            "if": is("nature", "hook"),
            "then": { "properties": { "event": { "enum": HOOK_EVENTS } } },
        },
        {
            "if": is("nature", "mcp"),
            "then": {
                "not": { "required": ["config", "bundle"] },
                "properties": { "config": { "properties": sections } },
            },
        },
    ])
}
