//! Codex's rule files. One mistake in them keeps Codex from starting, so only the part of Starlark
//! that can be checked in full is let through: `prefix_rule` calls with literal arguments.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::assistants::output::{Output, Reminder};
use crate::assistants::render::guardrails::{self, NativeRule, OneOrMany};
use crate::assistants::render::permissions::Permissions;
use crate::guard;
use crate::model::effect::{Decision, Effect, Permission};
use crate::model::{limits, text};
use crate::resource::Address;

pub const TRUST: Reminder =
    Reminder::InProject("trust the folder in Codex; until then it ignores the project's .codex");

pub const PERMISSIONS: Permissions = Permissions {
    nearest: |rule, _| rule.by_prefix().filter(|_| rule.decision > Decision::Allow),
    write,
    read: |sites| guardrails::at_each(sites, |at| guardrails::in_files(at, "rules", "rules", read)),
    no_allow: "what it allows runs outside its sandbox",
    ..Permissions::NONE
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CodexRule {
    /// Each word, or its alternatives.
    pattern: Vec<OneOrMany>,
    #[serde(default = "allow", with = "CodexDecision")]
    decision: Decision,
    justification: Option<String>,
    /// Command lines or their words, which Codex tries when it loads the file.
    #[serde(default, rename = "match")]
    matching: Vec<OneOrMany>,
    #[serde(default)]
    not_match: Vec<OneOrMany>,
}

#[derive(Deserialize)]
#[serde(remote = "Decision", rename_all = "lowercase")]
enum CodexDecision {
    Allow,
    #[serde(rename = "prompt")]
    Ask,
    #[serde(rename = "forbidden")]
    Deny,
}

fn allow() -> Decision {
    Decision::Allow
}

/// Checks a rule file, and shows its rules in the plan.
pub fn describe(out: &mut Output<'_>, text: &str) -> Result<()> {
    let effects = effects(text)?;
    ensure!(!effects.is_empty(), "the file holds no rules");
    effects.into_iter().for_each(|effect| out.effect(effect));
    Ok(())
}

pub fn effects(text: &str) -> Result<Vec<Effect>> {
    let effect =
        |rule: CodexRule| Effect::Permits(rule.decision, Permission::Command(rule.command()));
    Ok(parse(text)?.into_iter().map(effect).collect())
}

fn write(out: &mut Output<'_>, rules: &[guard::Rule]) -> Result<()> {
    let line = |rule: &guard::Rule| {
        let decision = if rule.decision == Decision::Deny { "forbidden" } else { "prompt" };
        format!(
            "prefix_rule(pattern = {}, decision = \"{decision}\")\n",
            Value::from(rule.prefix())
        )
    };
    out.steps(&[TRUST], out.id.name());
    let file = out.path_for("rules/{catalog}-{name}.rules", out.id.name());
    out.text_file(file, &String::from_iter(rules.iter().map(line)))
}

fn read(address: Address, text: &str) -> Result<Vec<NativeRule>> {
    let found = |rule: CodexRule| {
        let mut prefixes = vec![Vec::new()];
        for choices in &rule.pattern {
            let longer = |start: Vec<_>| {
                choices.as_slice().iter().map(move |it| [&start[..], &[it]].concat())
            };
            prefixes = prefixes.into_iter().flat_map(longer).take(limits::GUARD_STEPS).collect();
        }
        let meaning =
            prefixes.iter().map(|it| guard::Rule::for_prefix(rule.decision, it)).collect();
        NativeRule { address: address.clone(), written: rule.command(), meaning, priority: 0 }
    };
    Ok(parse(text)?.into_iter().map(found).collect())
}

fn parse(text: &str) -> Result<Vec<CodexRule>> {
    let (mut parser, mut rules) = (Parser { rest: text }, Vec::new());
    while !parser.skip_blanks().is_empty() {
        let start = text.len() - parser.rest.len();
        let starts_line = start == 0 || text[..start].ends_with('\n');
        let rule = parser.rule().and_then(|rule| {
            ensure!(starts_line, "a rule must start its line");
            rule.check().map(|()| rule)
        });
        rules.push(rule.with_context(|| format!("line {}", text::position(text, start).0))?);
    }
    Ok(rules)
}

impl CodexRule {
    fn command(&self) -> String {
        text::join(self.pattern.iter().map(|word| word.as_slice().join("|")), " ")
    }

    fn check(&self) -> Result<()> {
        let is_filled = |words: &OneOrMany| !words.as_slice().is_empty();
        ensure!(
            !self.pattern.is_empty() && self.pattern.iter().all(is_filled),
            "the pattern, or a list in it, is empty"
        );
        let is_blank = self.justification.as_ref().is_some_and(|text| text.trim().is_empty());
        ensure!(!is_blank, "the justification is empty");
        for (examples, should_match) in [(&self.matching, true), (&self.not_match, false)] {
            for example in examples {
                let words = match example {
                    OneOrMany::One(line) => shlex::split(line).unwrap_or_default(),
                    OneOrMany::Many(words) => words.clone(),
                };
                ensure!(
                    !words.is_empty() && self.matches(&words) == should_match,
                    "the example `{}` does not hold",
                    example.as_slice().join(" ")
                );
            }
        }
        Ok(())
    }

    fn matches(&self, words: &[String]) -> bool {
        words.len() >= self.pattern.len()
            && self.pattern.iter().zip(words).all(|(known, word)| known.as_slice().contains(word))
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\n']);
            self.rest = match (self.rest.strip_prefix("\r\n"), self.rest.strip_prefix('#')) {
                (Some(rest), _) => rest,
                (_, Some(comment)) => comment.trim_start_matches(|c| c != '\n'),
                _ => return self.rest,
            };
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn rule(&mut self) -> Result<CodexRule> {
        ensure!(self.eat("prefix_rule("), "expected prefix_rule(…)");
        let mut arguments = Map::new();
        for (name, value) in self.items(")", Self::argument)? {
            ensure!(arguments.insert(name.to_owned(), value).is_none(), "{name} is given twice");
        }
        Ok(serde_path_to_error::deserialize(Value::Object(arguments))?)
    }

    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            ensure!(self.eat(",") || self.rest.starts_with(close), "expected , or {close}");
        }
        Ok(items)
    }

    fn argument(&mut self) -> Result<(&'a str, Value)> {
        let rest = self.skip_blanks();
        self.rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        let name = &rest[..rest.len() - self.rest.len()];
        ensure!(!name.is_empty() && self.eat("="), "expected name = value; indent with spaces");
        Ok((name, self.value(2)?))
    }

    fn value(&mut self, depth_left: u8) -> Result<Value> {
        if depth_left > 0 && self.eat("[") {
            return self.items("]", |parser| parser.value(depth_left - 1)).map(Value::Array);
        }
        let mut chars = self.skip_blanks().chars();
        let quote =
            chars.next().filter(|c| matches!(c, '"' | '\'')).context("expected a string")?;
        let mut string = String::new();
        loop {
            string.push(match chars.next() {
                Some(c) if c == quote => break,
                None | Some('\n') => bail!("a string is not closed"),
                Some('\\') => match chars.next() {
                    Some(c @ ('\\' | '"' | '\'')) => c,
                    Some('n') => '\n',
                    Some('t') => '\t',
                    _ => bail!("a string holds an unknown escape"),
                },
                Some(c) => c,
            });
        }
        self.rest = chars.as_str();
        Ok(string.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_alternatives_and_examples_are_read() {
        let text = "# a (comment)\r\nprefix_rule(\r\n  pattern = ['git', [\"push\", \"p#\"]], # why\r\n  match = [\"git push -f\"], not_match = [[\"git\"]],\r\n)\r\nprefix_rule(pattern=[\"rm\"], decision=\"prompt\")";
        let rules = parse(text).unwrap();
        assert_eq!(rules[0].pattern[1].as_slice(), ["push", "p#"]);
        assert!(matches!(rules[0].decision, Decision::Allow));
        assert!(matches!(rules[1].decision, Decision::Ask));
    }

    #[test]
    fn what_would_stop_codex_is_refused_with_its_line() {
        for (rule, cause) in [
            ("prefix_rule(pattern=[\"a\"]", "expected , or )"),
            ("prefix_rule(pattern=[])", "empty"),
            ("prefix_rule(pattern=[\"a\"], decision=\"deny\")", "forbidden"),
            ("prefix_rule(pattern=[\"a\"], match=[\"b\"])", "does not hold"),
            ("prefix_rule(pattern=[[[\"a\"]]])", "expected a string"),
            (" prefix_rule(pattern=[\"a\"])", "start its line"),
            ("x = 1", "expected prefix_rule"),
        ] {
            let error = format!("{:#}", parse(&format!("\n{rule}")).err().unwrap());
            assert!(error.starts_with("line 2: ") && error.contains(cause), "{error}");
        }
    }
}
