//! Instructions whose frontmatter limits them to some files, in any client's spelling.

use serde_json::Value;

use crate::formats::frontmatter;

/// Claude Code's key, Cursor's and Copilot's.
const PATH_KEYS: [&str; 3] = ["paths", "globs", "applyTo"];

pub struct ContextRule<'a> {
    /// Empty if it is not limited.
    pub paths: Vec<String>,
    pub is_always: bool,
    /// Text between two lines of `---` is a header only if it has a key.
    pub has_header: bool,
    pub body: &'a str,
}

impl<'a> ContextRule<'a> {
    pub fn parse(text: &'a str) -> Self {
        let markdown = frontmatter::parse(text);
        let is_always = markdown.fields.get("alwaysApply") == Some(&Value::Bool(true));
        let written = PATH_KEYS.iter().filter_map(|key| markdown.fields.get(*key));
        let paths = written.filter(|_| !is_always).flat_map(globs).collect();
        Self { paths, is_always, has_header: !markdown.fields.is_empty(), body: markdown.body }
    }
}

/// A list, or text with commas outside its braces.
fn globs(value: &Value) -> Vec<String> {
    let Some(text) = value.as_str() else {
        return value.as_array().into_iter().flatten().flat_map(globs).collect();
    };
    // In a header that is not valid YAML, a list arrives as text.
    let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let mut depth = 0_i32;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c.is_control() || (c == ',' && depth <= 0)
    };
    let globs = list.unwrap_or(text).split(is_separator);
    let globs = globs.map(|glob| glob.trim_matches([' ', '"', '\'']));
    globs.filter(|glob| !glob.is_empty()).map(str::to_owned).collect()
}
