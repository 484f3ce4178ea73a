//! Tokens that their issuers made recognisable, and private keys.

use std::sync::LazyLock;

use memchr::memmem;

use super::Credential;

pub const WEB_TOKEN: &str = "a JSON web token";

/// No token is shorter, which lets the search step over ordinary words unread.
const SHORTEST: usize = 20;
/// The most that is read after a prefix, which keeps the search linear.
const LONGEST_BODY: usize = 512;
/// The base64 of the smallest private key in use (Ed25519).
const SHORTEST_KEY: usize = 64;

#[derive(Clone, Copy)]
enum TokenAlphabet {
    /// At least so many letters and digits.
    Plain(usize),
    /// At least so many letters, digits, `_` and `-`, with a digit or capital among them.
    Dashed(usize),
    /// Exactly so many capitals and digits.
    Capitals(usize),
}

use TokenAlphabet::{Capitals, Dashed, Plain};

const SHAPES: &[(&[&str], TokenAlphabet, &str)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Plain(30), "a GitHub token"),
    (&["github_pat_"], Dashed(30), "a GitHub token"),
    (&["glpat-", "gldt-", "glrt-", "glptt-"], Dashed(20), "a GitLab token"),
    (&["sk-ant-"], Dashed(24), "an Anthropic key"),
    (&["sk-proj-", "sk-svcacct-", "sk-admin-"], Dashed(24), "an OpenAI key"),
    (&["sk-or-v1-"], Plain(32), "an OpenRouter key"),
    (&["sk-"], Plain(32), "an API key"),
    (&["sk_live_", "rk_live_"], Plain(20), "a Stripe key"),
    (&["xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], Dashed(20), "a Slack token"),
    (&["AKIA", "ASIA"], Capitals(16), "an AWS access key"),
    (&["AIzaSy"], Dashed(33), "a Google API key"),
    (&["GOCSPX-"], Dashed(28), "a Google client secret"),
    (&["npm_"], Plain(36), "an npm token"),
    (&["pypi-AgE"], Dashed(50), "a PyPI token"),
    (&["hf_"], Plain(30), "a Hugging Face token"),
    (&["lin_api_"], Plain(40), "a Linear key"),
    (&["ntn_"], Plain(40), "a Notion token"),
    (&["figd_"], Dashed(40), "a Figma token"),
    (&["ATATT3"], Dashed(100), "an Atlassian token"),
    (&["sntrys_", "sntryu_"], Plain(60), "a Sentry token"),
    (&["dop_v1_", "doo_v1_"], Plain(64), "a DigitalOcean token"),
    (&["dckr_pat_"], Dashed(27), "a Docker Hub token"),
    (&["shpat_", "shpss_"], Plain(32), "a Shopify token"),
    (&["sbp_"], Plain(40), "a Supabase token"),
    (&["gsk_"], Plain(48), "a Groq key"),
];

const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        byte += 1;
    }
    table
};

/// For each byte, the set of small or capital letters that follow it at the start of a prefix.
const SECOND_LETTERS: [u32; 256] = {
    let mut table = [0; 256];
    table[b'e' as usize] = letter_bit(b'y');
    let mut row = 0;
    while row < SHAPES.len() {
        let mut column = 0;
        while column < SHAPES[row].0.len() {
            let prefix = SHAPES[row].0[column].as_bytes();
            table[prefix[0] as usize] |= letter_bit(prefix[1]);
            column += 1;
        }
        row += 1;
    }
    table
};

const fn letter_bit(byte: u8) -> u32 {
    1 << (byte & 31)
}

fn is_word(byte: &u8) -> bool {
    IS_WORD[usize::from(*byte)]
}

fn run_len(bytes: &[u8], belongs: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().position(|byte| !belongs(byte)).unwrap_or(bytes.len())
}

impl TokenAlphabet {
    fn measure(self, rest: &[u8]) -> Option<usize> {
        let rest = &rest[..rest.len().min(LONGEST_BODY)];
        let body = match self {
            Dashed(_) => &rest[..run_len(rest, is_word)],
            Plain(_) | Capitals(_) => &rest[..run_len(rest, u8::is_ascii_alphanumeric)],
        };
        let is_loud = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
        let fits = match self {
            Plain(least) => body.len() >= least,
            Dashed(least) => body.len() >= least && body.iter().any(is_loud),
            Capitals(len) => body.len() == len && body.iter().all(is_loud),
        };
        fits.then_some(body.len())
    }
}

/// Everything with the shape of a token, placeholders included.
pub fn tokens(bytes: &[u8]) -> impl Iterator<Item = Credential> {
    let (mut at, mut word_end) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            if at + SHORTEST > word_end {
                at = next_long_word(bytes, at.max(word_end))?;
                word_end = at + run_len(&bytes[at..], is_word);
            }
            let start = at;
            at += 1;
            if SECOND_LETTERS[usize::from(bytes[start])] & letter_bit(bytes[at]) != 0
                && is_boundary(&bytes[..start])
                && let Some((kind, len)) = token_at(&bytes[start..])
            {
                at = start + len;
                return Some(Credential { kind, span: start..at });
            }
        }
    })
}

/// Reads each window from its end, since the last break in it is where the next one starts.
fn next_long_word(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(gap) = bytes.get(at..at + SHORTEST)?.iter().rposition(|byte| !is_word(byte)) {
        at += gap + 1;
    }
    Some(at)
}

/// Whether a word may start after `before`: not within another, unless that is an escape.
fn is_boundary(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        _ => !before.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

fn token_at(bytes: &[u8]) -> Option<(&'static str, usize)> {
    if bytes.starts_with(b"eyJ") {
        return web_token_len(bytes).map(|len| (WEB_TOKEN, len));
    }
    SHAPES.iter().find_map(|(prefixes, body, kind)| {
        let prefix = prefixes.iter().find(|prefix| bytes.starts_with(prefix.as_bytes()))?;
        Some((*kind, prefix.len() + body.measure(&bytes[prefix.len()..])?))
    })
}

fn web_token_len(bytes: &[u8]) -> Option<usize> {
    let header = run_len(&bytes[..bytes.len().min(4 * LONGEST_BODY)], is_word);
    let rest = bytes[header..].strip_prefix(b".")?;
    let claims = run_len(rest, is_word);
    let signature = run_len(rest[claims..].strip_prefix(b".")?, is_word);
    (claims >= 10 && signature > 0).then_some(header + claims + signature + 2)
}

/// Whether `word` begins as a token does, however short it is.
pub fn starts_like_token(word: &str) -> bool {
    let prefixes = SHAPES.iter().flat_map(|shape| shape.0).chain(&["sk_test_", "AIza", "eyJ"]);
    let mut prefixes = prefixes.filter(|prefix| prefix.bytes().next() == word.bytes().next());
    prefixes.any(|prefix| match (*prefix, word.strip_prefix(prefix)) {
        (_, None | Some("")) => false,
        // Ordinary names begin with these too: `npm_config_token`, `hf_token`, `ASIA_TOKEN`.
        ("npm_" | "hf_", Some(rest)) => {
            !rest.contains('_') && (rest.len() > 12 || !super::is_sensitive_name(rest))
        }
        ("ASIA", Some(_)) => false,
        _ => true,
    })
}

/// The body of each PEM private key, whether its line breaks are real or escaped.
pub fn private_keys(bytes: &[u8]) -> impl Iterator<Item = Credential> {
    static LABEL: LazyLock<memmem::Finder<'_>> =
        LazyLock::new(|| memmem::Finder::new("PRIVATE KEY"));
    LABEL.find_iter(bytes).filter_map(|at| {
        let rest = &bytes[at + b"PRIVATE KEY".len()..];
        let rest = rest.strip_prefix(b" BLOCK").unwrap_or(rest).strip_prefix(b"-----")?;
        let label = &bytes[at.saturating_sub(24)..at];
        memmem::find(label, b"-----BEGIN ")?;
        let start = bytes.len() - rest.len();
        Some(Credential { kind: "a private key", span: start..start + key_body_len(rest)? })
    })
}

pub fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

fn key_body_len(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut end, mut first_line) = (0, 0, None);
    let mut total = 0;
    loop {
        at += match &bytes[at..] {
            [b'\\', b'n' | b'r', ..] => 2,
            [byte, ..] if byte.is_ascii_whitespace() => 1,
            rest @ [byte, ..] if is_base64(byte) => {
                let len = run_len(rest, is_base64);
                first_line.get_or_insert(&rest[..len]);
                (total, end) = (total + len, at + len);
                len
            }
            _ => break,
        };
    }
    // Documentation shortens a key with dots, or puts words in its place.
    let first_line = String::from_utf8_lossy(first_line?);
    let is_real = first_line.len() >= 40 && !super::is_placeholder(first_line.get(..40)?);
    (is_real && total >= SHORTEST_KEY && !bytes[at..].starts_with(b"...")).then_some(end)
}
