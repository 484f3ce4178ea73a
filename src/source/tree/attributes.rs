//! What a commit's own `.gitattributes` ask of a checkout: CRLF line ends, and an encoding.
//!
//! libgit2 would mix in the system, the user's git config and filters, and every teammate must get
//! the same bytes.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::model::text;

pub const FILE: &str = ".gitattributes";
const ENCODING: &str = "working-tree-encoding";

/// The lines of one file, last first.
pub struct AttributeRules(Vec<AttributeRule>);

struct AttributeRule {
    pattern: String,
    matcher: OnceLock<Option<Gitignore>>,
    /// As written: `text`, `-text`, `!text` or `text=auto`.
    attributes: Vec<String>,
}

impl AttributeRules {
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
                    rules.push(AttributeRule { pattern, matcher, attributes });
                }
            }
        }
        rules.reverse();
        Self(rules)
    }
}

impl AttributeRule {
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

/// What a checkout does to one file.
#[derive(PartialEq, Eq, Hash)]
pub struct Conversion {
    crlf: bool,
    /// `text=auto` leaves a file alone that is binary or has a carriage return already.
    is_auto: bool,
    encoding: Option<String>,
}

impl Conversion {
    /// `reaching` holds the rules, nearest first, each with the file's path from its folder.
    pub fn of(reaching: &[(Arc<AttributeRules>, &str)]) -> Self {
        let rules =
            || reaching.iter().flat_map(|(rules, path)| rules.0.iter().map(move |r| (r, *path)));
        let attribute = |name: &str| {
            rules().find_map(|(rule, path)| {
                let word = rule.attributes.iter().find(|word| name_of(word) == name)?;
                rule.matches(path).then_some(word.as_str())
            })
        };
        // Most repositories never ask for CRLF, and then none of their patterns is compiled.
        let crlf = rules().any(|(rule, _)| rule.attributes.iter().any(|word| word == "eol=crlf"))
            && attribute("eol") == Some("eol=crlf")
            && attribute("text") != Some("-text");
        let encoding = attribute(ENCODING).and_then(|word| Some(word.split_once('=')?.1.into()));
        Self { crlf, is_auto: crlf && attribute("text") == Some("text=auto"), encoding }
    }

    pub fn apply<'a>(&self, stored: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(stored);
        if self.crlf && !(self.is_auto && memchr::memchr2(0, b'\r', stored).is_some()) {
            bytes = with_crlf(stored).into();
        }
        let encoded =
            self.encoding.as_ref().and_then(|to| encode(str::from_utf8(&bytes).ok()?, to));
        encoded.map_or(bytes, Cow::Owned)
    }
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
