//! Asks where a secret is. People paste the secret itself here, so only what is known to be a
//! name or a command is ever displayed or accepted.

use anyhow::Result;

use super::line::{self, Question};
use crate::cli::output::{self, Tone};
use crate::mcp::input::{Binding, Input};
use crate::model::names::QualifiedId;
use crate::resolve::answers;
use crate::security::credentials;
use crate::sys::machine::Machine;

const COMMAND_MARK: char = '!';
const LEAVE_OUT: &str = "-";
/// Random text of this length is all but sure to hold a digit or a change of case.
const LONGEST_FIRST_WORD: usize = 12;
const LONGEST_WORD: usize = 16;

/// `earlier` is the answer that another entry got for a secret of this name.
pub fn ask(
    machine: &Machine,
    entry: &QualifiedId,
    input: &Input,
    earlier: Option<&(QualifiedId, Binding)>,
) -> Result<Option<Binding>> {
    super::introduce(entry, "secret", input);
    let default = match earlier {
        Some((_, Binding::Variable(name))) => name.clone(),
        Some((_, Binding::Command(command))) => format!("{COMMAND_MARK}{command}"),
        _ => input.name.clone(),
    };
    if let Some((other, _)) = earlier {
        output::aside(Tone::Plain, " ", format!("Enter takes the same answer as for {other}."));
    }
    let variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let known = KnownVariables { names: variables.chain([input.name.clone()]).collect(), machine };
    let or_default = |typed: &str| if typed.is_empty() { &default } else { typed }.to_owned();
    let leave_out = if input.required { "" } else { " · - leaves it out" };
    let question = Question {
        keys: &format!("Tab completes · !command fetches it, as in !gh auth token{leave_out}"),
        conceal: &|typed| known.conceal(typed),
        remark: &|typed| Some(known.remark(&or_default(typed))),
        complete: &|typed| known.starting_with(typed),
        ..Question::new("Variable that holds it", &default)
    };
    question.ask(|typed| match (typed, earlier) {
        (LEAVE_OUT, _) if input.required => Err("this secret is required".to_owned()),
        (LEAVE_OUT, _) => Ok(None),
        ("", Some((_, binding))) => Ok(Some(binding.clone())),
        ("", None) => answers::variable_binding(&default).map(Some),
        _ => known.binding(typed).map(Some),
    })
}

struct KnownVariables<'a> {
    /// The variables that are set, and the secret's own name.
    names: Vec<String>,
    machine: &'a Machine,
}

fn name_in(typed: &str) -> &str {
    typed.trim().strip_prefix('$').unwrap_or(typed.trim())
}

fn is_plainly_a_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.len() <= LONGEST_WORD
            && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    let is_begun =
        name.len() <= LONGEST_FIRST_WORD && name.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_begun || (name.contains('_') && name.split('_').all(is_word)))
        && !credentials::looks_like_pasted_token(name)
}

impl KnownVariables<'_> {
    fn starting_with(&self, typed: &str) -> Vec<String> {
        let names = self.names.iter().filter(|name| name.starts_with(name_in(typed))).cloned();
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn may_show_name(&self, name: &str) -> bool {
        is_plainly_a_name(name) || self.names.iter().any(|known| known.starts_with(name))
    }

    fn may_show_command(&self, command: &str) -> bool {
        let first = command.trim_start().split([' ', '=']).next().unwrap_or_default();
        let is_short_word = first.len() <= LONGEST_FIRST_WORD
            && first.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        let is_path = first.starts_with(['/', '~', '.', '$', '"', '\'']) && !first.contains('+');
        is_short_word
            || is_path
            || is_plainly_a_name(first)
            || self.machine.program(first).is_some()
    }

    fn conceal(&self, typed: &str) -> String {
        match typed.strip_prefix(COMMAND_MARK) {
            Some(command) if self.may_show_command(command) => {
                line::hide_words(typed, credentials::looks_like_pasted_token)
            }
            None if typed == LEAVE_OUT || self.may_show_name(name_in(typed)) => typed.to_owned(),
            _ => line::hidden(typed),
        }
    }

    fn remark(&self, typed: &str) -> (Tone, String) {
        let (tone, remark) = match name_in(typed) {
            _ if self.conceal(typed) != typed => {
                (Tone::Caution, "hidden, since it may be the secret itself")
            }
            _ if typed.starts_with(COMMAND_MARK) => {
                (Tone::Quiet, "a command that prints the secret; it runs at each start")
            }
            LEAVE_OUT => (Tone::Quiet, "the server starts without it"),
            name if self.machine.is_exported(name) => (Tone::Good, "that variable is set"),
            _ => (
                Tone::Caution,
                "that variable is not set; export it before you start the assistant",
            ),
        };
        (tone, remark.to_owned())
    }

    fn binding(&self, typed: &str) -> Result<Binding, String> {
        let name = name_in(typed);
        match typed.strip_prefix(COMMAND_MARK) {
            Some(command) if self.may_show_command(command) => answers::command_binding(command),
            Some(_) => Err("that does not start with a program on PATH".to_owned()),
            None => answers::variable_binding(name).and_then(|binding| {
                // Whatever is accepted is stored, and shown in the plan.
                self.may_show_name(name).then_some(binding).ok_or_else(|| {
                    "that may be the secret itself; name a variable that is set, or one LIKE_THIS"
                        .to_owned()
                })
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_known(test: impl FnOnce(KnownVariables<'_>)) {
        let machine = Machine::bare("/home".into(), "/".into());
        test(KnownVariables { names: vec!["my_pat".to_owned()], machine: &machine });
    }

    #[test]
    fn names_and_commands_show_at_every_key() {
        with_known(|known| {
            for typed in ["my_pat", "$SENTRY_TOKEN_2", "!op read op://team/github/token", "-"] {
                for start in (1..=typed.len()).map(|len| &typed[..len]) {
                    assert_eq!(known.conceal(start), start);
                }
            }
        });
    }

    #[test]
    fn a_typed_token_shows_no_more_than_its_prefix_and_is_refused() {
        let body = "Q7R2M9X4K1Z8T3W6";
        let prefixes = ["ghp_", "AKIA", "ASIA", "hunter", "", "!ghp_", "!echo ghp_", "$sk-"];
        with_known(|known| {
            for token in prefixes.map(|prefix| format!("{prefix}{body}{body}")) {
                for start in (1..=token.len()).map(|len| &token[..len]) {
                    assert!(!known.conceal(start).contains("Q7"), "{start}");
                }
                assert!(!known.binding(&token).unwrap_err().contains("Q7"));
            }
        });
    }

    #[test]
    fn a_password_that_could_be_a_name_is_refused() {
        with_known(|known| {
            assert!(known.binding("correcthorse1").is_err());
            assert!(known.binding("!Correcthorse1").is_err());
            assert_eq!(known.binding("$my_pat"), Ok(Binding::Variable("my_pat".to_owned())));
        });
    }
}
