//! Text that names a part as Claude Code does, `plugin:name`.

use std::ops::Range;

use crate::formats::frontmatter;
use crate::model::names::{self, Nature};

/// A skill, agent or command that another one refers to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MentionTarget {
    pub nature: Nature,
    /// The name that it is installed under.
    pub name: String,
    /// The `name` in its frontmatter, which some clients go by.
    pub declared: Option<String>,
}

impl MentionTarget {
    pub fn new(nature: Nature, name: &str, text: &str) -> Self {
        let fields = frontmatter::parse(text).fields;
        let declared = fields.get("name").and_then(|name| Some(name.as_str()?.to_owned()));
        Self { nature, name: name.to_owned(), declared }
    }

    /// The frontmatter follows a new name.
    pub fn rename(&mut self, name: &str) {
        if self.name != name {
            (self.name, self.declared) = (name.to_owned(), None);
        }
    }
}

pub struct Mention<'a> {
    pub span: Range<usize>,
    pub plugin: &'a str,
    /// A command in a subfolder has colons of its own.
    name: &'a str,
}

impl Mention<'_> {
    /// The plugin, and the name that its author's spelling of the part comes to.
    pub fn key(&self) -> (String, String) {
        (self.plugin.to_owned(), names::slug(self.name))
    }
}

/// Everything that is spelt like a mention.
pub fn find(text: &str) -> impl Iterator<Item = Mention<'_>> {
    let is_plugin = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let mut end = 0;
    memchr::memchr_iter(b':', text.as_bytes()).filter_map(move |colon| {
        let rest = text[colon + 1..].strip_prefix(':').unwrap_or(&text[colon + 1..]);
        let is_ascii = rest.starts_with(|c: char| c.is_ascii());
        // Chinese and Japanese text goes on without a space.
        let is_name =
            |c: char| "-_:".contains(c) || names::is_word(c) && !(is_ascii && c >= '\u{2e80}');
        if colon < end || !rest.starts_with(names::is_word) {
            return None;
        }
        let name = rest.split(|c| !is_name(c)).next()?.trim_end_matches([':', '-', '_']);
        end = text.len() - rest.len() + name.len();
        let before = text[..colon].trim_end_matches(is_plugin);
        // An image, a host or a path, as in `team/kit:latest`.
        let is_in_word =
            before.strip_suffix(['/', '.', '@']).is_some_and(|it| it.ends_with(is_plugin));
        let plugin = text[before.len()..colon].trim_start_matches(['-', '_']);
        let plugin =
            plugin.strip_prefix("agent-").filter(|_| before.ends_with('@')).unwrap_or(plugin);
        (!plugin.is_empty() && !is_in_word).then(|| Mention {
            span: colon - plugin.len()..end,
            plugin,
            name,
        })
    })
}
