//! Tells a harmless literal from one that may be a secret. Whatever is in doubt is a secret.

use std::ops::Range;
use std::path::Path;

use crate::credentials;
use crate::mcp::rules;

/// Beyond the shared rules' names, which aim at precision, these are reason enough for doubt.
const DOUBTFUL_NAMES: [&str; 16] = [
    "pw", "pwd", "pass", "pin", "key", "keys", "tokens", "secrets", "cred", "creds", "dsn", "salt",
    "sig", "session", "license", "webhook",
];
const NUMBERED_PROGRAMS: [&str; 3] = ["python3", "sqlite3", "neo4j"];

pub fn is_sensitive(name: &str) -> bool {
    let last = name.rsplit(|c: char| !c.is_ascii_alphabetic()).find(|word| !word.is_empty());
    credentials::is_sensitive_parameter(name)
        || DOUBTFUL_NAMES
            .iter()
            .any(|word| last.is_some_and(|last| last.eq_ignore_ascii_case(word)))
}

/// The parts of `text` that must not be written down. It stands under the key or flag `name`.
pub fn secret_spans(name: &str, text: &str) -> Vec<Range<usize>> {
    let after_scheme = text.len() - credentials::without_scheme(text).len();
    let whole = || Vec::from([after_scheme..text.len()]);
    let says_nothing = matches!(&*text[after_scheme..].to_lowercase(), "" | "true" | "false");
    if says_nothing
        || is_path(text) && (!is_sensitive(name) || Path::new(text).exists() || is_key_file(text))
    {
        return Vec::new();
    }
    if is_sensitive(name) || after_scheme > 0 && !text[after_scheme..].contains(' ') {
        return whole();
    }
    let mut spans = credentials::assignment_spans(text);
    let mut judged = Vec::new();
    if let Some(url) = Address::of(text) {
        spans.extend(url.doubtful_parts());
        judged.push(0..text.len());
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    let mut rest = text.to_owned();
    for span in if judged.is_empty() { &spans } else { &judged }.iter().rev() {
        rest.replace_range(span.clone(), " ");
    }
    let is_sound = is_plain(&rest)
        && !is_lone_code(text)
        && (!spans.is_empty() || !rules::holds_credential(name, text));
    if is_sound { spans } else { whole() }
}

/// Base64 may start with a slash too, so a path must read like one or exist.
fn is_path(text: &str) -> bool {
    let is_rooted = ["/", "~/", "./", "../", "${HOME}"].iter().any(|root| text.starts_with(root));
    let path = Path::new(text);
    path.is_absolute() && path.exists()
        || is_rooted && is_plain(text) && credentials::assignment_spans(text).is_empty()
}

fn is_key_file(path: &str) -> bool {
    !path.starts_with('/') || path.matches('/').count() > 1 && path.contains('.')
}

/// One unbroken run such as `hunter2`, which no context explains.
fn is_lone_code(text: &str) -> bool {
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let has_letter = text.contains(|c: char| c.is_ascii_alphabetic());
    text.chars().all(|c| c.is_ascii_alphanumeric())
        && (has_digit && has_letter && text.len() > 4 || text.len() >= 16)
        && !NUMBERED_PROGRAMS.contains(&text)
}

/// Whether `text` is made of words, small numbers, versions and pinned digests.
fn is_plain(text: &str) -> bool {
    let is_digest = |pin: &str| {
        let digits = pin.trim_start_matches("sha256:");
        matches!(digits.len(), 40 | 64) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let text =
        text.rsplit_once('@').filter(|(_, pin)| is_digest(pin)).map_or(text, |(name, _)| name);
    !text.contains(['!', '#', '^', '%']) && text.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

fn is_word(word: &str) -> bool {
    let bytes = word.as_bytes();
    let runs = |is_joined: fn(&u8, &u8) -> bool| bytes.chunk_by(is_joined).collect::<Vec<_>>();
    let by_kind = runs(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let by_case = runs(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
    let is_sayable = |run: &&[u8]| {
        let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
        run.len() <= 24 && (run.len() <= 8 || run.split(is_vowel).all(|gap| gap.len() <= 5))
    };
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let has_few_digits = match by_kind.len() {
        0 | 1 => digits <= 8,
        2 => digits <= 4,
        count => count == 3 && digits <= 2 && word.len() <= 6,
    };
    let has_few_humps = by_case.len() <= 2 || by_case.len() * 4 <= word.len();
    !word.is_ascii() || has_few_digits && has_few_humps && by_case.iter().all(is_sayable)
}

/// A text that is one URL, by the offsets of its parts.
struct Address<'a> {
    text: &'a str,
    authority: usize,
    path: usize,
    query: usize,
}

impl<'a> Address<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let (scheme, _) = text.split_once("://")?;
        let is_scheme = scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"+:.-".contains(&b));
        if !is_scheme || text.contains(char::is_whitespace) {
            return None;
        }
        let authority = scheme.len() + 3;
        let next =
            |from: usize, ends: &[char]| text[from..].find(ends).map_or(text.len(), |at| from + at);
        let path = next(authority, &['/', '?', '#', ';']);
        Some(Self { text, authority, path, query: next(path, &['?', '#', ';']) })
    }

    /// Many hosted servers carry their key as a step of the path, or under any name in the query.
    fn doubtful_parts(&self) -> Vec<Range<usize>> {
        let user = self.text[self.authority..self.path].rsplit_once('@').map(|(userinfo, _)| {
            self.authority..self.authority + userinfo.find(':').unwrap_or(userinfo.len())
        });
        let is_odd = |span: &Range<usize>| !is_plain(&self.text[span.clone()]);
        let mut steps = self.pieces(self.path..self.query, &['/']).filter(|span| {
            is_odd(span)
                || span.len() >= 16
                    && is_lone_code(&self.text[span.clone()])
                    && !self.is_on_a_forge()
        });
        let first = steps.next();
        let in_path = first.map(|first| first.start..steps.last().unwrap_or(first).end);
        let in_query =
            self.pieces(self.query..self.text.len(), &['?', '&', '#', ';']).filter_map(|span| {
                let (name, value) = self.text[span.clone()]
                    .split_once('=')
                    .unwrap_or(("", &self.text[span.clone()]));
                let is_secret = is_sensitive(name) || !is_plain(value) || is_lone_code(value);
                (is_secret && !value.is_empty()).then(|| span.end - value.len()..span.end)
            });
        user.filter(is_odd).into_iter().chain(in_path).chain(in_query).collect()
    }

    /// There, a long word in the path is the name of an owner or a repository.
    fn is_on_a_forge(&self) -> bool {
        self.text.starts_with("git") || self.text[..self.path].ends_with("github.com")
    }

    fn pieces(&self, span: Range<usize>, ends: &'a [char]) -> impl Iterator<Item = Range<usize>> {
        self.text[span.clone()].split(ends).scan(span.start, |at, piece| {
            let start = std::mem::replace(at, *at + piece.len() + 1);
            Some(start..start + piece.len())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(name: &str, text: &str) -> String {
        let mut masked = text.to_owned();
        secret_spans(name, text).into_iter().rev().for_each(|span| masked.replace_range(span, "*"));
        masked
    }

    #[test]
    fn ordinary_values_stay() {
        let digest = format!("ghcr.io/acme/server@sha256:{}", "3f".repeat(32));
        for (name, text) in [
            ("-y", "@modelcontextprotocol/server-postgres@2025.4.1"),
            ("--from", "git+https://github.com/modelcontextprotocol/servers"),
            ("", &digest),
            ("", "python3"),
            ("AWS_REGION", "eu-west-1"),
            ("PORT", "8080"),
            ("USE_AUTH", "true"),
            ("TOOLSETS", "repos,issues,pull_requests"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "${HOME}/keys/service.json"),
            ("DATABASE_URL", "postgresql://app@localhost:5432/shop?sslmode=require"),
            ("", "https://d3k2j9x7.cloudfront.net/api/v1/mcp?transport=sse"),
        ] {
            assert_eq!(masked(name, text), text);
        }
    }

    #[test]
    fn credentials_and_whatever_is_in_doubt_go() {
        let random = "q7Lm2ZxR9".repeat(2);
        for (name, text, expected) in [
            ("PASSWORD", "sunshine", "*"),
            ("DB_PW", "1234", "*"),
            ("ANYTHING", "hunter2", "*"),
            ("ANYTHING", "p@ss!word", "*"),
            ("ANYTHING", "abcdefghijklmnop", "*"),
            ("ANYTHING", "/RANDOM/abc+RANDOM=", "*"),
            ("ANYTHING", "550e8400-e29b-41d4-a716-446655440000", "*"),
            ("X-Custom", "Bearer sunshine", "Bearer *"),
            ("", "postgresql://app:sunshine@db/shop", "postgresql://app:*@db/shop"),
            ("", "https://RANDOM@host.example/1", "https://*@host.example/1"),
            ("", "https://host.example/s/RANDOM/a/RANDOM/mcp", "https://host.example/s/*/mcp"),
            (
                "",
                "https://host.example/?a=b&key=sun&x=RANDOM",
                "https://host.example/?a=b&key=*&x=*",
            ),
            ("-c", "API_KEY=sunshine exec server", "API_KEY=* exec server"),
            ("--config", r#"{"apiKey":"sunshine"}"#, r#"{"apiKey":"*"}"#),
            ("--config", r#"{"other":"RANDOM"}"#, "*"),
        ] {
            assert_eq!(masked(name, &text.replace("RANDOM", &random)), expected, "{text}");
        }
    }
}
