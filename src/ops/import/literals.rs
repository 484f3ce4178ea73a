//! Tells a harmless literal from one that may be a secret. Whatever is in doubt is a secret.

use std::ops::Range;
use std::path::Path;

use crate::credentials;
use crate::mcp::rules;

/// Beyond the shared rules' names, which aim at precision, these are reason enough for doubt.
const DOUBTFUL_NAMES: [&str; 14] = [
    "pw", "pin", "key", "keys", "tokens", "secrets", "cred", "creds", "dsn", "salt", "sig",
    "session", "license", "webhook",
];
const MOVING_TAGS: [&str; 6] = ["latest", "next", "beta", "canary", "main", "master"];
const NUMBERED_PROGRAMS: [&str; 3] = ["python3", "sqlite3", "neo4j"];

pub fn is_sensitive(name: &str) -> bool {
    // Elsewhere `AUTH_HEADER` may name a header; here it may as well hold one.
    let lower = name.to_ascii_lowercase();
    let stem =
        lower.trim_end_matches("header").trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let last = stem.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let is_a_count =
        ["max", "min", "num"].iter().any(|word| stem.trim_start_matches('-').starts_with(word));
    [name, stem].into_iter().any(credentials::is_sensitive_parameter)
        || DOUBTFUL_NAMES.contains(&last) && !(is_a_count && last == "tokens")
        || ["pass", "pwd"].iter().any(|ending| last.ends_with(ending))
}

/// The parts of `text` that must not be written down. It stands under the key or flag `name`.
pub fn secret_spans(name: &str, text: &str) -> Vec<Range<usize>> {
    let after_scheme = text.len() - credentials::without_scheme(text).len();
    let says_nothing = matches!(&*text[after_scheme..].to_lowercase(), "" | "true" | "false");
    if says_nothing
        || is_path(text) && (!is_sensitive(name) || Path::new(text).exists() || is_key_file(text))
    {
        return Vec::new();
    }
    // Database clients take their password joined to its flag.
    if text.strip_prefix("-p").is_some_and(|rest| {
        rest.len() > 3 && !rest.bytes().all(|b| b.is_ascii_digit() || b == b':')
    }) {
        return std::iter::once(2..text.len()).collect();
    }
    if is_sensitive(name) || after_scheme > 0 && !text[after_scheme..].contains(' ') {
        return whole(text);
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
    // In a connection string, a password may go on past a space.
    let may_go_on = !spans.is_empty() && text.contains(';') && text.contains(' ');
    let is_sound = !may_go_on
        && is_plain(&rest)
        && !hints_at_login(name, &rest)
        && !is_lone_code(text)
        && (!spans.is_empty() || !rules::holds_credential(name, text));
    if is_sound { spans } else { whole(text) }
}

/// All of `text` but a leading scheme such as `Bearer`.
pub fn whole(text: &str) -> Vec<Range<usize>> {
    std::iter::once(text.len() - credentials::without_scheme(text).len()..text.len()).collect()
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
        && !is_size(text)
}

/// `1280x720`.
fn is_size(text: &str) -> bool {
    text.split_once('x').is_some_and(|(a, b)| a.parse::<u16>().is_ok() && b.parse::<u16>().is_ok())
}

/// Whether `text` may hold a password in a form that the shared rules do not know, as a connection
/// string does with `Pwd=…` or `user:…@host`.
fn hints_at_login(name: &str, text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let assigns_one = text.match_indices(['=', ':']).any(|(at, _)| {
        let name = text[..at].rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        is_sensitive(name) && text[at + 1..].starts_with(char::is_alphanumeric)
    });
    let is_package = ["npm:", "jsr:"].iter().any(|scheme| text.starts_with(scheme));
    let has_userinfo = text.split_whitespace().any(|word| {
        let Some((userinfo, host)) = word.split_once('@') else { return false };
        // Oracle writes `user/password@host`, and a package `owner/name@version`.
        let is_version = host.starts_with(|c: char| c.is_ascii_digit() || "v^~".contains(c))
            && !host.contains([':', '/'])
            && host.matches('.').count() < 3;
        let is_oracle =
            userinfo.matches('/').count() == 1 && !is_version && !MOVING_TAGS.contains(&host);
        (userinfo.contains(':') || is_oracle)
            && !userinfo.contains("://")
            && !host.starts_with("sha256:")
    });
    // An image is `name:tag` as well, but a tag has no capitals, and a variable seldom holds one.
    let is_pair = text.split_once(':').is_some_and(|(user, password)| {
        let is_name = |word: &str| !word.is_empty() && word.chars().all(is_in_name);
        let is_variable = !name.is_empty() && !name.starts_with('-') && name == name.to_uppercase();
        is_name(user)
            && is_name(password)
            && password.contains(char::is_alphabetic)
            && (password.contains(char::is_uppercase)
                || is_variable && !name.contains("IMAGE") && !name.contains("MODEL"))
    });
    let is_login =
        matches!(name, "-u" | "--user") && text.contains(':') && text.contains(char::is_alphabetic);
    let follows_short_flag = matches!(name, "-p" | "-k") && text.chars().all(char::is_alphabetic);
    assigns_one || has_userinfo && !is_package || is_pair || is_login || follows_short_flag
}

/// Whether `text` is made of words, small numbers, versions and pinned digests.
fn is_plain(text: &str) -> bool {
    let is_pin = |pin: &str| {
        let digits = pin.trim_start_matches("sha256:");
        matches!(digits.len(), 40 | 64) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
            || pin
                .strip_prefix('^')
                .is_some_and(|version| semver::VersionReq::parse(version).is_ok())
    };
    let text = text.rsplit_once('@').filter(|(_, pin)| is_pin(pin)).map_or(text, |(name, _)| name);
    let has_symbol_in_word = text
        .as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_alphanumeric() && b"$*&".contains(&pair[1]));
    let is_git_ref = text.starts_with("git") && text.contains('/');
    !text.contains(|c| "!^%".contains(c) || c == '#' && !is_git_ref)
        && !has_symbol_in_word
        && text.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

fn is_word(word: &str) -> bool {
    if !word.is_ascii() {
        return word.chars().all(char::is_alphabetic);
    }
    let bytes = word.as_bytes();
    let runs = |is_joined: fn(&u8, &u8) -> bool| bytes.chunk_by(is_joined).collect::<Vec<_>>();
    let by_kind = runs(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let by_case = runs(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let has_few_digits = match by_kind[..] {
        [] | [_] => digits <= 8,
        [_, _] => digits <= 4,
        [_, _, _] => digits <= 2 && word.len() <= 6 || is_size(word),
        _ => false,
    };
    let has_few_humps = by_case.len() <= 2 || by_case.len() * 4 <= word.len();
    has_few_digits && has_few_humps && by_case.iter().all(|run| is_sayable(run, by_case.len() == 1))
}

/// One word, or one hump of a word in camel case.
fn is_sayable(run: &[u8], is_alone: bool) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_abbreviation = !run.iter().any(u8::is_ascii_lowercase);
    let longest_gap = run.split(is_vowel).map(<[u8]>::len).max().unwrap_or_default();
    match is_alone {
        true => {
            (capitals <= 2 || is_abbreviation)
                && run.len() <= 24
                && (run.len() <= 8 || longest_gap <= 5)
        }
        false if is_abbreviation => matches!(run.len(), 2..=4),
        false => {
            capitals <= 1
                && run.len() <= 16
                && longest_gap <= 4
                && (longest_gap < run.len() || run.len() <= 3)
        }
    }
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
        // No server is sent a fragment, so a `#` is more likely part of a key.
        let has_stray_mark = self.text.contains('#') && !self.is_on_a_forge();
        let around_mark = has_stray_mark.then_some(self.path + 1..self.text.len());
        let odd_user = user.filter(is_odd).into_iter();
        odd_user.chain(in_path).chain(in_query).chain(around_mark).collect()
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
            ("-p", "8080"),
            ("--user", "1000:1000"),
            ("--viewport", "1280x720"),
            ("", "npm:server@^1.2"),
            ("", "github:acme/server#main"),
            ("", "getUserProfile,baseURL,OAuth"),
            ("AWS_REGION", "eu-west-1"),
            ("PORT", "8080"),
            ("MAX_TOKENS", "4000"),
            ("-y", "acme/server@latest"),
            ("", "node:alpine"),
            ("HOST", "localhost:8080"),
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
            ("CONNECTION", "scott/Tiger2024@orcl:1521/x", "*"),
            ("", "scott/tiger@orcl", "*"),
            ("BASIC", "bob:sunshine", "*"),
            ("", "bob:Tiger2024", "*"),
            ("-uroot", "-psunshine", "-p*"),
            ("SMTPPASS", "sunshine", "*"),
            ("AUTH_HEADER", "sunshine", "*"),
            ("-p", "sunshine", "*"),
            ("--user", "admin:sunshine", "*"),
            ("ANYTHING", "Server=db;Uid=app;Pwd=sunshine;", "*"),
            ("ANYTHING", "root:sunshine@tcp(db:3306)/shop", "*"),
            ("ANYTHING", "uipVQceSgtqd", "*"),
            ("ANYTHING", "sun$hine", "*"),
            ("--db", "Server=db;Password=sun shine;", "*"),
            ("", "https://host.example/sun#shine/mcp", "https://host.example/*"),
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
