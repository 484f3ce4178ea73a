//! Agents and commands in the places that a description names, put in Claude Code's terms.

use serde_json::Value;

use super::{Component, ImportSearch};
use crate::assistants::product::ScopedPath;
use crate::formats::frontmatter;

impl ImportSearch<'_> {
    /// `respell` changes the frontmatter.
    pub fn agents(&mut self, file: ScopedPath, respell: impl Fn(&mut super::JsonObject)) {
        for (name, origin, text) in self.named_by(file) {
            let mut agent = frontmatter::parse(&text);
            if !agent.fields.get("description").is_some_and(Value::is_string) {
                self.leave_out(origin, "without a description, it is no agent");
                continue;
            }
            let written = agent.fields.clone();
            respell(&mut agent.fields);
            let is_same = agent.fields == written;
            let changed = (!is_same).then(|| frontmatter::render(&agent.fields, agent.body));
            self.add(&name, origin, Component::Agent(changed.unwrap_or(text)));
        }
    }

    /// `arguments` is the client's word for `$ARGUMENTS`.
    pub fn commands(&mut self, file: ScopedPath, arguments: Option<&str>) {
        for (name, origin, text) in self.named_by(file) {
            let text = arguments.into_iter().fold(text, |it, word| it.replace(word, "$ARGUMENTS"));
            self.add(&name, origin, Component::Command(text));
        }
    }

    /// The files whose paths fit a pattern with `/{name}`.
    fn named_by(&mut self, file: ScopedPath) -> Vec<(String, String, String)> {
        let Some((dir, ending)) = file.get(self.site).and_then(|it| it.split_once("/{name}"))
        else {
            return Vec::new();
        };
        let dir = self.path(dir);
        if self.takes(&dir) { self.texts(&dir, ending) } else { Vec::new() }
    }
}
