//! What a commit's own `.gitattributes` ask of a checkout: CRLF line ends, and an encoding.
//!
//! libgit2 would mix in the system, the user's git config and filters, and every teammate must get
//! the same bytes.

use std::io;
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::model::text;
use crate::sys::blob::Blob;

pub const FILE: &str = ".gitattributes";
const ENCODING: &str = "working-tree-encoding";

/// The lines of one file, last first.
pub struct Rules(Vec<Rule>);

struct Rule {
    pattern: String,
    matcher: OnceLock<Option<Gitignore>>,
    /// As written: `text`, `-text`, `!text` or `text=auto`.
    attributes: Vec<String>,
}

impl Rules {
    pub fn parse(source: &str) -> Self {
        let (mut rules, mut macros) = (Vec::new(), vec![("binary", vec!["-text".to_owned()])]);
        for line in text::without_bom(source).lines().map(str::trim) {
            let quoted = line.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            let Some((pattern, rest)) = quoted.or_else(|| line.split_once([' ', '\t'])) else {
                continue;
            };
            let expand = |word: &str| match macros.iter().rfind(|(name, _)| *name == word) {
                Some((_, attributes)) => attributes.clone(),
                None => vec![word.to_owned()],
            };
            let words: Vec<_> = rest.split_whitespace().rev().flat_map(expand).collect();
            let last = |name: &&str| words.iter().find(|word| name_of(word) == *name).cloned();
            let attributes = ["text", "eol", ENCODING].iter().filter_map(last).collect();
            match pattern.strip_prefix("[attr]") {
                Some(name) => macros.push((name, attributes)),
                None if pattern.starts_with(['#', '!']) => {}
                None => {
                    let (pattern, matcher) = (pattern.to_owned(), OnceLock::new());
                    rules.push(Rule { pattern, matcher, attributes });
                }
            }
        }
        rules.reverse();
        Self(rules)
    }
}

impl Rule {
    fn matches(&self, path: &str) -> bool {
        let build = || GitignoreBuilder::new(".").add_line(None, &self.pattern).ok()?.build().ok();
        self.matcher
            .get_or_init(build)
            .as_ref()
            .is_some_and(|it| it.matched(path, false).is_ignore())
    }
}

fn name_of(word: &str) -> &str {
    word.trim_start_matches(['-', '!']).split('=').next().unwrap_or_default()
}

/// `reaching` holds the rules, nearest first, each with the file's path from its folder.
pub fn checked_out(blob: Blob, reaching: &[(Arc<Rules>, &str)]) -> io::Result<Blob> {
    let rules =
        || reaching.iter().flat_map(|(rules, path)| rules.0.iter().map(move |r| (r, *path)));
    let attribute = |name: &str| {
        rules().find_map(|(rule, path)| {
            let word = rule.attributes.iter().find(|word| name_of(word) == name)?;
            rule.matches(path).then_some(word.as_str())
        })
    };
    // Most repositories never ask for CRLF, and then none of their patterns is compiled.
    let is_crlf = rules().any(|(rule, _)| rule.attributes.iter().any(|word| word == "eol=crlf"))
        && attribute("eol") == Some("eol=crlf");
    let encoding = attribute(ENCODING).and_then(|word| word.split_once('=')).map(|(_, name)| name);
    if !is_crlf && encoding.is_none() {
        return Ok(blob);
    }
    let mut bytes = blob.bytes()?.into_owned();
    let is_text = match attribute("text") {
        Some("-text") => false,
        Some("text=auto") => memchr::memchr2(0, b'\r', &bytes).is_none(),
        _ => true,
    };
    if is_crlf && is_text {
        bytes = with_crlf(&bytes);
    }
    let encoded = encoding.and_then(|name| encode(str::from_utf8(&bytes).ok()?, name));
    Ok(Blob::new(encoded.unwrap_or(bytes), blob.executable))
}

fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if byte == b'\n' && converted.last() != Some(&b'\r') {
            converted.push(b'\r');
        }
        converted.push(byte);
    }
    converted
}

/// `None` leaves the file as it is stored. Plain `UTF-16` is Windows's: little-endian.
fn encode(text: &str, name: &str) -> Option<Vec<u8>> {
    let name = name.to_ascii_uppercase();
    let Some(form) = name.strip_prefix("UTF").map(|form| form.replace('-', "")) else {
        let (bytes, _, is_lossy) = encoding_rs::Encoding::for_label(name.as_bytes())?.encode(text);
        return (!is_lossy).then(|| bytes.into_owned());
    };
    let (bits, order) = form.split_at_checked(2).filter(|_| !text.is_empty())?;
    let mark = if order.is_empty() || order.ends_with("BOM") { "\u{feff}" } else { "" };
    let text = [mark, text].concat();
    Some(match (bits, order.starts_with("BE")) {
        ("16", false) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ("16", true) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ("32", false) => text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
        ("32", true) => text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect(),
        _ => return None,
    })
}
