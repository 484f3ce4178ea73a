//! Credentials written into an entry.

use super::{Role, Value, command, variables};
use crate::credentials;
use crate::diagnostic::Diagnostic;
use crate::formats::shape::Place;

/// Whether `text`, under the key or flag `name`, is a credential or assigns one, as
/// `--token=…` and `Authorization: …` do.
pub fn holds_credential(name: &str, text: &str) -> bool {
    let is_credential = |span| credentials::looks_like_credential("secret", &text[span]);
    credentials::looks_like_credential(name, text)
        || credentials::assignment_spans(text).into_iter().any(is_credential)
}

pub fn check(value: &Value, out: &mut Vec<Diagnostic>) {
    if holds_credential(value.name, value.text)
        || value.role == Role::Header && is_suspect_header(value.name, value.text)
    {
        let message = "this looks like a literal credential; whoever can read the file has it";
        let fix = "refer to a variable instead, and revoke the value if the file was shared";
        out.push(value.place.warning("literal-credential", message).fix(fix));
    }
}

/// Checks the entry of a client that has no rules of its own here.
pub fn credentials_in(server: &Place, out: &mut Vec<Diagnostic>) {
    let arguments = server.get("args").map(|args| args.items()).unwrap_or_default();
    let mut values = command::values(server.get("command").into_iter().chain(arguments));
    values.extend(Value::in_map(Role::Variable, server.get("env")));
    for key in ["url", "httpUrl"] {
        values.extend(server.get(key).and_then(|url| Value::of(Role::Url, url)));
    }
    for key in ["headers", "http_headers"] {
        values.extend(Value::in_map(Role::Header, server.get(key)));
    }
    values.iter().for_each(|value| check(value, out));
}

/// The looser test that `claude plugin validate` applies to headers.
fn is_suspect_header(name: &str, text: &str) -> bool {
    const EXEMPT: &str = "{env: {file: example placeholder changeme dummy replace redacted \
                          your_ your- xxx *** < >";
    const NAMES: &str = "authorization token secret password credential apikey api-key api_key";
    let mentions = |text: &str, words: &str| {
        let text = text.to_ascii_lowercase();
        words.split(' ').any(|word| text.contains(word))
    };
    let bare = credentials::without_scheme(text.trim()).trim_start();
    let is_opaque = !bare.contains(' ') && bare.len() >= 20 && entropy(bare) >= 3.0;
    !mentions(text, EXEMPT)
        && variables::references(text).next().is_none()
        && variables::unbraced(text).is_none()
        && (mentions(name, NAMES) && is_opaque || has_token_prefix(text))
}

fn has_token_prefix(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let breaks = text.match_indices(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut starts = breaks.map(|(at, gap)| at + gap.len()).chain([0]);
    starts.any(|start| {
        let word = text.get(start..start + 15);
        word.is_some_and(|word| word.chars().all(is_word) && credentials::starts_like_token(word))
    })
}

/// Shannon entropy, in bits per byte.
fn entropy(text: &str) -> f64 {
    let mut counts = [0u32; 256];
    text.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
    let shares = counts.into_iter().filter(|n| *n > 0).map(|n| f64::from(n) / text.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
