//! Keeps files and rules that hold a secret out of the catalog.

use aho_corasick::AhoCorasick;
use anyhow::Result;
use serde_json::Value;

use crate::assistants::inventory::{Component, Importable, LeftOut};
use crate::formats::frontmatter;
use crate::security::{credentials, scan};
use crate::sys::blob::Blob;

pub struct SecretFilter<'a> {
    /// The credentials of the imported servers.
    known: AhoCorasick,
    left_out: &'a mut Vec<LeftOut>,
}

impl<'a> SecretFilter<'a> {
    pub fn new(known: &[String], left_out: &'a mut Vec<LeftOut>) -> Result<Self> {
        Ok(Self { known: AhoCorasick::new(known)?, left_out })
    }

    /// Takes out of `item` what must not be published; false if nothing usable remains.
    pub fn passes(&mut self, item: &mut Importable) -> bool {
        let origin = item.origin.as_str();
        match &mut item.component {
            Component::Server(_) => true,
            Component::Skill(files) => {
                files.retain(|name, blob| {
                    let fault = is_environment_file(name)
                        .then(|| "such a file is where secrets are kept".to_owned())
                        .or_else(|| self.fault(blob));
                    let what = if name == "SKILL.md" {
                        origin.to_owned()
                    } else {
                        format!("{origin}/{name}")
                    };
                    self.keeps(what, fault)
                });
                files.contains_key("SKILL.md")
            }
            Component::Agent(text) | Component::Command(text) => {
                let header = &text[..text.len() - frontmatter::parse(text).body.len()];
                let in_header = || {
                    credentials::holds_credential("", header)
                        .then(|| "the frontmatter holds a credential".to_owned())
                };
                self.keeps(origin.to_owned(), self.fault(&Blob::from_text(text)).or_else(in_header))
            }
            Component::DenyRules { content, .. } => self.prune(origin, content),
        }
    }

    fn keeps(&mut self, what: String, fault: Option<String>) -> bool {
        let is_clean = fault.is_none();
        self.left_out.extend(fault.map(|reason| LeftOut { what, reason }));
        is_clean
    }

    fn fault(&self, blob: &Blob) -> Option<String> {
        let check = || {
            if let Some(finding) = scan::stream(blob.reader()?)?.first() {
                return Ok(Some(format!("line {} holds {}", finding.line, finding.kind)));
            }
            let has_known = self.known.patterns_len() > 0
                && self.known.try_stream_find_iter(blob.reader()?)?.next().transpose()?.is_some();
            anyhow::Ok(
                has_known.then(|| "the file holds a secret of one of the servers".to_owned()),
            )
        };
        check().unwrap_or_else(|error| Some(format!("{error:#}")))
    }

    /// Drops single rules, whether they are members of a list or keys; false if none remains.
    fn prune(&mut self, origin: &str, rules: &mut Value) -> bool {
        match rules {
            Value::Array(items) => items.retain_mut(|item| self.prune(origin, item)),
            Value::Object(fields) => {
                fields
                    .retain(|key, field| self.keeps_rule(origin, key) && self.prune(origin, field));
            }
            rule => return rule.as_str().is_none_or(|rule| self.keeps_rule(origin, rule)),
        }
        rules.as_array().is_some_and(|it| !it.is_empty())
            || rules.as_object().is_some_and(|it| !it.is_empty())
    }

    fn keeps_rule(&mut self, origin: &str, rule: &str) -> bool {
        let is_faulty =
            self.fault(&Blob::from_text(rule)).is_some() || credentials::holds_credential("", rule);
        let reason = || "the rule holds a credential or hidden text".to_owned();
        self.keeps(format!("one rule of {origin}"), is_faulty.then(reason))
    }
}

fn is_environment_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_template = [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end));
    (name.ends_with(".env") || name.starts_with(".env.") || name == ".netrc") && !is_template
}
