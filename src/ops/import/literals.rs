//! The literals that a catalog may publish. Whatever is not on these lists is a secret.

use std::ops::Range;

use crate::security::credentials::urls::{parameters, pieces};
use crate::security::credentials::{self, is_among, is_doubtful_name};

/// Stands for a reference while the text around it is judged.
pub const MARK: char = '\u{fffc}';

const SWITCHES: &str = "true false yes no on off 0 1";
const KNOWN_VALUES: &str = "trace debug info warn warning error none auto all default stdio http \
    https sse json text utf-8 utf8 localhost development production staging python3 sqlite3 \
    modelcontextprotocol login";
const KNOWN_SETTINGS: &str = "level log_level loglevel rust_log node_env environment mode format \
    region aws_region aws_default_region zone host hostname db_host pghost model provider transport \
    toolsets github_toolsets tools version lang language locale tz encoding browser theme features \
    node_options accept content-type user-agent sslmode type src source dst target";
/// How the names of large numbers end.
const QUANTITIES: &str = "timeout _ms seconds size bytes limit length tokens interval ttl";
const HEADER_FLAGS: [&str; 3] = ["-H", "--header", "--headers"];
const MOVING_TAGS: &str = "latest next beta canary main master";

/// Whether the value of the variable, header or parameter `name` is plainly no secret.
pub fn is_harmless(name: &str, text: &str) -> bool {
    if text.chars().all(|c| c == MARK) || is_among(SWITCHES, text) {
        return true;
    }
    if is_doubtful_name(name) {
        return is_path(text) && (!text.starts_with('/') || text.contains('.'));
    }
    let is_quantity = QUANTITIES.split(' ').any(|end| name.to_ascii_lowercase().ends_with(end));
    let is_bare_url = url_tail(text).is_some_and(|tail| {
        !text.contains(['@', '?', '#', ';', '&']) && url_secrets(text, tail).is_empty()
    });
    is_number(text)
        || is_quantity && text.bytes().all(|byte| byte.is_ascii_digit())
        || is_path(text)
        || is_bare_url
        || is_among(KNOWN_VALUES, text)
        || is_among(KNOWN_SETTINGS, name) && text.split([',', ' ']).all(is_words)
}

/// The parts of an argument or a URL that must not be written down. It stands after `flag`.
pub fn secret_spans(flag: &str, text: &str) -> Vec<Range<usize>> {
    if is_harmless(flag, text) {
        return Vec::new();
    }
    if has_joined_password(text) {
        return std::iter::once(2..text.len()).collect();
    }
    if is_doubtful_name(flag) || credentials::without_scheme(text) != text {
        return whole(text);
    }
    if let Some((name, value)) = named_value(flag, text) {
        let start = text.len() - credentials::without_scheme(value).len();
        return Vec::from_iter((!is_harmless(name, value)).then_some(start..text.len()));
    }
    let mut spans = credentials::assignment_spans(text);
    if let Some(tail) = url_tail(text) {
        spans.extend(url_secrets(text, tail));
        return credentials::merged(spans);
    }
    let mut rest = text.to_owned();
    for span in spans.iter().rev() {
        rest.replace_range(span.clone(), MARK.encode_utf8(&mut [0; 4]));
    }
    // In a connection string, a password may go on past a space.
    let may_go_on = !spans.is_empty() && text.contains(';') && text.contains(' ');
    if is_plain_line(flag, &rest) && !may_go_on { spans } else { whole(text) }
}

/// A variable or a header is no safer for being passed as an argument.
fn named_value<'a>(flag: &str, text: &'a str) -> Option<(&'a str, &'a str)> {
    let is_header = HEADER_FLAGS.contains(&flag);
    let (name, value) = text.split_once(if is_header { ':' } else { '=' })?;
    let is_one =
        is_header || matches!(flag, "-e" | "--env") || !value.contains([' ', ',', ';', '=']);
    (is_one && is_name(name)).then_some((name, value.trim_start()))
}

/// Whether `text` may be published as the name of a flag, variable or header.
pub fn is_name(text: &str) -> bool {
    text.len() <= 64 && !text.contains(['/', ':']) && is_words(text)
}

/// All of `text` but a leading scheme such as `Bearer`.
pub fn whole(text: &str) -> Vec<Range<usize>> {
    std::iter::once(text.len() - credentials::without_scheme(text).len()..text.len()).collect()
}

/// Database clients take their password joined to its flag.
fn has_joined_password(word: &str) -> bool {
    word.strip_prefix("-p").is_some_and(|rest| rest.len() > 3 && !is_number(rest))
}

/// One argument, or each word of a script or of JSON.
fn is_plain_line(flag: &str, text: &str) -> bool {
    let text = with_short_folders(text).replace("\":", ": ").replace(['"', '\''], "");
    let mut flag = flag;
    let words = text.split(|c: char| c.is_whitespace() || ";,{}[]".contains(c));
    words.filter(|word| !word.is_empty()).all(|word| {
        let is_label = word.ends_with(':') || word == "Bearer";
        let name = if is_label { word } else { credentials::as_flag(word) };
        let before = std::mem::replace(&mut flag, name);
        word == "Bearer" || is_plain_argument(before, word)
    })
}

fn is_plain_argument(flag: &str, word: &str) -> bool {
    if is_harmless(flag.trim_end_matches(':'), word) {
        return true;
    }
    let is_named = (flag.ends_with(':') || HEADER_FLAGS.contains(&flag)) && !word.ends_with(':');
    if is_named || is_doubtful_name(flag) || has_joined_password(word) || url_tail(word).is_some() {
        return false;
    }
    if let Some((name, value)) = word.split_once('=') {
        let is_flag_value = name.starts_with("--") && secret_spans(name, value).is_empty();
        return is_words(name) && (is_flag_value || is_harmless(name, value.trim_matches('=')));
    }
    let is_login = match word.trim_end_matches(':').split_once(':') {
        Some((name, value)) => {
            credentials::is_login_flag(flag) || is_doubtful_name(name) && !is_harmless(name, value)
        }
        None => matches!(flag, "-p" | "-k") && word.chars().all(char::is_alphabetic),
    };
    !is_login && (is_among("&& || |", word) || is_words(without_version(word)))
}

/// A package or an image without what pins it. After any other `@` stands the host of a login.
fn without_version(word: &str) -> &str {
    let Some((name, pin)) = word.rsplit_once(['@', '#']) else { return word };
    let digest = pin.trim_start_matches("sha256:");
    let is_pin = matches!(digest.len(), 40 | 64) && digest.bytes().all(|b| b.is_ascii_hexdigit())
        || pin.matches('.').count() < 3
            && semver::VersionReq::parse(pin.trim_start_matches('v')).is_ok()
        || is_among(MOVING_TAGS, pin);
    if is_pin { name } else { word }
}

/// A port, a count, a version, a size or an address; a longer run of digits may be a code.
fn is_number(text: &str) -> bool {
    let mut runs = text.trim_start_matches(['-', 'v']).split(['.', ':', 'x']);
    runs.all(|run| (1..=5).contains(&run.len()) && run.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `text` with the home and the project as a shell would name them.
pub fn with_short_folders(text: &str) -> String {
    text.replace("${HOME}", "~").replace(crate::resolve::bind::WORKSPACE, ".")
}

/// `/sunshine` and `scott/tiger.x` may be passwords, and a path with spaces a whole command.
fn is_path(text: &str) -> bool {
    let text = with_short_folders(text).replace('\\', "/");
    let is_rooted = ["~/", "./", "../"].iter().any(|root| text.starts_with(root))
        || is_among("~ . ..", &text)
        || text.get(1..3) == Some(":/")
        || text.strip_prefix('/').is_some_and(|rest| rest.contains('/'));
    is_rooted && !text.contains('+') && is_words(&text)
}

/// Whether `text` is a name as people write them, such as `@scope/some-server` or `node:22`.
fn is_words(text: &str) -> bool {
    let text = text.trim_start_matches(['@', '$']).replace("/@", "/").replace(":@", ":");
    let words: Vec<_> = text.split(|c| "-_./\\:+~*<>()".contains(c) || c == MARK).collect();
    // Nothing around it explains a lone `hunter2`, or sixteen letters in a row.
    let is_lone_code = words.len() == 1
        && (text.len() >= 16 || text.len() > 4 && text.contains(|c: char| c.is_ascii_digit()));
    is_number(&text) || !is_lone_code && words.into_iter().all(is_word)
}

/// Letters, in camel case too; a short number; or small letters around one, as in `neo4j`.
fn is_word(word: &str) -> bool {
    let count = |test: fn(char) -> bool| word.chars().filter(|c| test(*c)).count();
    let (len, digits) = (word.chars().count(), count(char::is_numeric));
    let humps = credentials::humps(word).count();
    let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).count();
    let is_plain = match digits {
        0 => len <= 24 && (humps <= 2 || humps * 4 <= len),
        _ if digits == len => len <= 8,
        _ => digits <= 3 && runs <= 3 && len <= 12 && humps == 1,
    };
    is_plain && count(char::is_alphanumeric) == len
}

/// Where the host ends, if `text` is one URL.
fn url_tail(text: &str) -> Option<usize> {
    let (scheme, rest) = text.split_once("://")?;
    let is_scheme = scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"+:.-".contains(&b));
    let host = rest.find(['/', '?', '#', ';']).unwrap_or(rest.len());
    (is_scheme && !text.contains(char::is_whitespace)).then_some(scheme.len() + 3 + host)
}

/// Many hosted servers carry their key as the user, as a step of the path, or in the query.
fn url_secrets(url: &str, tail: usize) -> Vec<Range<usize>> {
    // There, a long word in the path is the name of an owner or a repository.
    let is_on_a_forge = url.starts_with("git") || url[..tail].ends_with("github.com");
    let query = url[tail..].find(['?', '#', ';']).map_or(url.len(), |at| tail + at);
    let mut steps = pieces(url, tail..query, &['/']).filter(|span| match &url[span.clone()] {
        step if is_on_a_forge => !is_words(&format!("/{}", without_version(step))),
        step => !is_words(step) && !is_among(KNOWN_VALUES, step),
    });
    // Base64 may have a slash in it, so all from the first odd step to the last is one secret.
    let first = steps.next();
    let mut spans = Vec::from_iter(first.map(|it| it.start..steps.last().unwrap_or(it).end));
    let start = url.find("://").unwrap_or_default() + 3;
    if let Some(at) = url[..tail].rfind('@') {
        let user = pieces(url, start..at, &[':']).next();
        spans.extend(user.filter(|user| !is_words(&url[user.clone()])));
    }
    // A webhook may have its key in the name of its host.
    let labels = pieces(url, start..tail, &['.', ':', '@']);
    spans.extend(labels.filter(|label| credentials::looks_like_pasted_token(&url[label.clone()])));
    for (name, value) in parameters(url, tail..url.len()) {
        if !is_words(&format!("/{name}")) {
            spans.push(value.start - name.len() - 1..value.end);
        } else if !is_harmless(name, &url[value.clone()]) {
            spans.push(value);
        }
    }
    // No server is sent a fragment, so a `#` is more likely part of a key.
    if url.contains('#') && !is_on_a_forge {
        spans.push(tail + 1..url.len());
    }
    spans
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
            ("", "-Xmx512m"),
            ("", "https://host.example/modelcontextprotocol/docs?features=docs,db"),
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
            ("DB_PW", "sun/shine.day", "*"),
            ("CONNECTION", "scott/Tiger2024@orcl:1521/x", "*"),
            ("", "scott/tiger@orcl", "*"),
            ("", "bob:Tiger2024", "*"),
            ("-uroot", "-psunshine", "-p*"),
            ("SMTPPASS", "sunshine", "*"),
            ("AUTH_HEADER", "sunshine", "*"),
            ("-p", "sunshine", "*"),
            ("--user", "admin:sunshine", "*"),
            ("ANYTHING", "Server=db;Uid=app;Pwd=sunshine;", "*"),
            ("ANYTHING", "root:sunshine@tcp(db:3306)/shop", "*"),
            ("ANYTHING", "uiPvQceSgTqd", "*"),
            ("-c", "server --pin 4711", "*"),
            ("--config", r#"{"pin": 4711}"#, "*"),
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
            ("", "https://RANDOM.hooks.example", "https://*.hooks.example"),
            ("", "https://RANDOM@host.example/1", "https://*@host.example/1"),
            ("", "https://host.example/s/RANDOM/a/RANDOM/mcp", "https://host.example/s/*/mcp"),
            (
                "",
                "https://host.example/?v=2&key=sun&x=RANDOM",
                "https://host.example/?v=2&key=*&x=*",
            ),
            ("-c", "API_KEY=sunshine exec server", "API_KEY=* exec server"),
            ("--config", r#"{"apiKey":"sunshine"}"#, r#"{"apiKey":"*"}"#),
            ("--config", r#"{"other":"RANDOM"}"#, "*"),
        ] {
            assert_eq!(masked(name, &text.replace("RANDOM", &random)), expected, "{text}");
        }
    }
}
