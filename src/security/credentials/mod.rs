//! What a credential looks like. Every command uses these rules.

mod masking;
mod names;
mod server;
mod shapes;
mod suspects;
pub mod urls;

use std::ops::Range;

pub use masking::{MASK, assignment_spans, hide, mask, mask_argument, mask_assignments, merged};
pub use names::{
    humps, is_among, is_doubtful_name, is_login_flag, is_password_abbreviation, is_sensitive_name,
    is_sensitive_parameter,
};
pub use server::{ServerField, as_flag, fields, flags, in_server};
pub use shapes::starts_like_token;
pub use suspects::{likely_spans, suspect_spans};

use crate::formats::variables::{self, Openers, Reference};
use crate::model::text::is_hex;

const REFERENCES: Openers = &["${", "{env:", "{file:", "$"];

const SHORTEST_PASSWORD: usize = 4;

/// Words that tell a reader to put their own value there.
const PLACEHOLDER_MARKS: &str = "example placeholder changeme change-me change_me dummy sample \
    replace redacted your xxxxx *** ... < {{";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    /// With its article, such as "a GitHub token".
    pub kind: &'static str,
    pub span: Range<usize>,
}

/// Vendor tokens and private keys, in order, leaving out placeholders.
pub fn find(bytes: &[u8]) -> Vec<Credential> {
    // Documentation is full of expired web tokens, so that shape alone proves nothing.
    let is_real = |found: &Credential| {
        found.kind != shapes::WEB_TOKEN
            && !is_placeholder(&String::from_utf8_lossy(&bytes[found.span.clone()]))
    };
    let mut found: Vec<_> =
        shapes::tokens(bytes).filter(is_real).chain(shapes::private_keys(bytes)).collect();
    found.sort_by_key(|found| found.span.start);
    found
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Such as a plain word where a password belongs. The user may overrule it.
    Possible,
    /// Reason to refuse.
    Certain,
}

/// Whether `text`, under the key, header, flag or query parameter `name`, is a credential or
/// assigns one, as `--token=…` does. References, placeholders and ordinary settings are none.
pub fn judge(name: &str, text: &str) -> Option<Certainty> {
    if text.len() < SHORTEST_PASSWORD {
        return None;
    }
    let is_real_token = |found: Credential| !is_placeholder(&text[found.span]);
    let mut literals = assignment_spans(text);
    if is_sensitive_name(name) || text.starts_with("Bearer ") {
        literals.extend(literal_spans(text, 0..text.len()));
    }
    if shapes::tokens(text.as_bytes()).any(is_real_token)
        || shapes::private_keys(text.as_bytes()).next().is_some()
        || literals.into_iter().any(|span| is_opaque(up_to_quote(&text[span])))
    {
        return Some(Certainty::Certain);
    }
    let mut in_urls = urls::secret_spans(text).into_iter();
    let is_possible = in_urls.any(|it| text[..it.start].ends_with(':') && is_password(&text[it]))
        || named_values(name, text).any(|(name, value)| {
            let literals = || literal_spans(value, 0..value.len()).into_iter();
            names::is_password_name(name) && literals().any(|span| is_password(&value[span]))
                || is_suspect(name, value)
        });
    is_possible.then_some(Certainty::Possible)
}

/// `text` under `name`, and the value of a `NAME=value` or `--flag=value` under its own.
fn named_values<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    [(name, text)].into_iter().chain(text.split_once('=').filter(|_| !text.contains(' ')))
}

fn is_password(word: &str) -> bool {
    word.len() >= SHORTEST_PASSWORD
        && is_literal(word)
        && !is_sensitive_name(word)
        && !["true", "false", "none", "null"].contains(&word)
}

/// A login, or random text under a name that only suggests a credential, such as `session`.
fn is_suspect(name: &str, value: &str) -> bool {
    if value.contains(['$', '`', '{', ' ']) || !value.contains(char::is_alphabetic) {
        return false;
    }
    let is_random = match value.split_once(':') {
        Some((_, password)) if names::is_login_flag(name) => is_opaque(password),
        _ => looks_like_pasted_token(value) && names::suggests_credential(name),
    };
    is_random && is_literal(value)
}

pub fn holds_credential(name: &str, text: &str) -> bool {
    judge(name, text) == Some(Certainty::Certain)
}

/// Whether a command that should look a secret up has one in it. The id of an item or a path may
/// be as random as any token, so randomness counts only where a credential would stand.
pub fn command_holds_credential(command: &str) -> bool {
    let is_path = |word: &str| word.contains(['/', '\\', '$', '%']) && !word.contains(['+', '=']);
    let words = shlex::split(command).unwrap_or_default();
    let printed = match &words[..] {
        [_] if !is_path(command) => &words[..],
        [program, rest @ ..] if ["echo", "printf"].contains(&program.as_str()) => {
            if command.contains(['|', '$', '`']) { &[] } else { rest }
        }
        _ => &[],
    };
    // To a secret manager, `--secret NAME` and an ARN's `secret:NAME` say which one to fetch.
    let names_item = |label: &str| {
        ["--secret", ":secret", "--credential", "--key"].iter().any(|it| label.ends_with(it))
    };
    let in_urls = urls::secret_spans(command);
    let is_given = |span: Range<usize>| {
        let before = &command[..span.start];
        let label = before.trim_end_matches([' ', '"', '\'']);
        // `--password` may be a switch before an item's name, and that name may have a colon.
        let may_be_item = before.ends_with(':') && !in_urls.contains(&span)
            || label.rsplit(' ').next().is_some_and(|word| !as_flag(word).is_empty());
        let value = up_to_quote(&command[span]);
        !names_item(label.trim_end_matches(['=', ':']))
            && is_opaque(value)
            && !value.contains(['$', '`'])
            && (!may_be_item || looks_like_pasted_token(value))
    };
    let is_passed = |word: &ServerField<'_>| {
        named_values(word.name, &word.text)
            .any(|(name, value)| !names_item(name) && is_suspect(name, value))
    };
    shapes::tokens(command.as_bytes()).next().is_some()
        || printed.iter().any(|word| looks_like_pasted_token(word))
        || assignment_spans(command).into_iter().any(is_given)
        || fields(&words.into()).iter().any(is_passed)
}

/// In `-H 'Authorization: …' URL`, the header's value ends with the shell's quote.
fn up_to_quote(value: &str) -> &str {
    value.split_once("' ").map_or(value, |(quoted, _)| quoted)
}

/// Whether `word`, typed where the name of a variable belongs, is really a token.
pub fn looks_like_pasted_token(word: &str) -> bool {
    let is_snake_case =
        || word.contains('_') && (word == word.to_uppercase() || word == word.to_lowercase());
    shapes::tokens(word.as_bytes()).next().is_some()
        || starts_like_token(word)
        || word.split('_').any(is_random)
        || word.len() >= 16 && !is_snake_case() && is_random(&word.replace(['-', '_'], ""))
}

fn is_random(word: &str) -> bool {
    is_long_hex(word) || changes_kind_often(word)
}

fn is_long_hex(word: &str) -> bool {
    word.len() >= 20 && is_hex(word, word.len())
}

/// Names change between capitals, small letters and digits once a word; random text far more.
fn changes_kind_often(word: &str) -> bool {
    let changes = word.as_bytes().windows(2).filter(|pair| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    });
    word.len() >= 16 && changes.count() * 4 > word.len()
}

/// Whether `value` tells the reader to put their own there.
pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_padding = |tail: &[u8]| tail.iter().all(|byte| *byte == tail[0]);
    PLACEHOLDER_MARKS.split(' ').any(|mark| lower.contains(mark))
        || lower.as_bytes().last_chunk::<12>().is_some_and(|tail| is_padding(tail))
        || counts_up(&lower)
}

/// Half the alphabet with digits between, as in `a1b2c3…`, which people type and chance does not.
fn counts_up(lower: &str) -> bool {
    let steps = |three: &[u8]| three[1].is_ascii_digit() && three[2].wrapping_sub(three[0]) == 1;
    lower.as_bytes().windows(25).any(|run| run.windows(3).step_by(2).all(steps))
}

/// Whether `value` stands for itself, and is no path, address, variable name or placeholder.
fn is_literal(value: &str) -> bool {
    // Base64 may start with a slash too.
    let below_root = value.trim_start_matches(['/', '~', '.', '%', '\\']);
    let is_rooted = below_root != value && !value.contains('+');
    let is_location = is_rooted && !below_root.split(['/', '\\']).next().is_some_and(is_random)
        || value.contains("://")
        || value.contains(":\\")
        || [".json", ".pem", ".key", ".txt"].iter().any(|ending| value.ends_with(ending));
    let is_variable = value.contains('_') && !value.contains(|c: char| c.is_ascii_lowercase());
    !is_location && !is_variable && !is_placeholder(value)
}

/// Whether a literal is unlike any word, number or sentence.
fn is_opaque(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && value.len() >= 7
        || has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && value.len() >= 16
        || !has(u8::is_ascii_punctuation) && value.len() >= 20;
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphabetic());
    let is_sentence = value.contains(' ') && value.split(' ').any(is_word);
    is_mixed && !is_sentence && is_literal(value)
}

/// The parts of `text[span]` that are neither a scheme such as `Bearer` nor a reference. The
/// default in `${NAME:-default}` is a literal.
fn literal_spans(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let start = span.start + scheme_len(&text[span.clone()]);
    let (mut spans, mut from) = (Vec::new(), start);
    // A password may hold a `$` too, so a bare name counts only in capitals.
    let is_reference = |found: &Reference<'_>| {
        found.written.ends_with('}')
            || found.name.starts_with(char::is_uppercase)
                && !found.name.contains(char::is_lowercase)
    };
    for found in variables::references(&text[start..span.end], REFERENCES).filter(is_reference) {
        spans.push(from..start + found.span.start);
        from = start + found.span.end;
        if let Some((_, default)) =
            found.inside.rsplit_once(":-").filter(|it| !it.1.starts_with("${"))
        {
            spans.push(from - 1 - without_scheme(default).len()..from - 1);
        }
    }
    spans.push(from..span.end);
    spans.retain(|span| text[span.clone()].contains(char::is_alphanumeric));
    spans
}

/// A header value without its leading `Bearer`, `Basic`, `Token` or `Bot`.
pub fn without_scheme(value: &str) -> &str {
    &value[scheme_len(value)..]
}

fn scheme_len(value: &str) -> usize {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token", "bot"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(0, |(word, _)| word.len() + 1)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn end_of(text: &str, start: usize, is_end: impl Fn(char) -> bool) -> usize {
    text[start..].find(is_end).map_or(text.len(), |len| start + len)
}

#[cfg(test)]
mod tests;
