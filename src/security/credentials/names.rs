//! Names under which people keep credentials.

/// A word that ends in one of these is sensitive: `PGPASSWORD`, `authtoken`.
const ENDINGS: &str = "token secret password passwd passphrase apikey accesskey secretkey \
                       privatekey authorization credential credentials cookie";
const WORDS: &str = "pat jwt bearer mnemonic sessdata";
/// Sensitive only side by side.
const PAIRS: [[&str; 2]; 7] = [
    ["api", "hash"],
    ["backup", "phrase"],
    ["recovery", "phrase"],
    ["seed", "phrase"],
    ["session", "string"],
    ["string", "session"],
    ["wallet", "seed"],
];
/// Sensitive only at the end of a name.
const LAST_WORDS: &str = "auth pass cookies";
/// A name that ends in one of these describes a credential and does not hold it.
const DESCRIPTIONS: &str = "file path dir directory url uri endpoint host port name names id ids \
    type kind mode method scheme header prefix env var vars variable ref refs command cmd helper \
    provider source store storage limit count budget length size ttl timeout expiry expires \
    seconds ms enabled disabled required scope scopes server domain stdin user username address";
/// A name that starts with one of these is a switch or a quantity.
const SWITCHES: &str = "max min num no use is has enable disable skip require allow";
/// Keys that unlock nothing.
const PLAIN_KEYS: &str = "public pub publishable primary foreign sort partition cache project \
    space issue idempotency row object routing group host hot config default";
/// Last words that are no proof, but reason enough not to publish a value.
const DOUBTFUL: &str = "pw pin key keys tokens secrets cred creds dsn salt sig signature session \
    license webhook code passcode pincode otp seed login";

/// `list` has a space between its words. Case does not matter.
pub fn is_among(list: &str, word: &str) -> bool {
    listed(list).any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// On words this short, splitting bytes is several times as fast as splitting text.
fn listed(list: &str) -> impl Iterator<Item = &[u8]> {
    list.as_bytes().split(|byte| *byte == b' ')
}

fn has_sensitive_ending(word: &str) -> bool {
    listed(ENDINGS).any(|ending| {
        let start = word.len().checked_sub(ending.len());
        start.is_some_and(|start| word.as_bytes()[start..].eq_ignore_ascii_case(ending))
    })
}

/// The words of `snake_case`, `kebab-case` and `camelCase`, without digits.
fn words(name: &str) -> Vec<&str> {
    name.split(|c: char| !c.is_ascii_alphabetic()).flat_map(humps).collect()
}

/// Splits `word` before each capital that follows a small letter.
pub fn humps(word: &str) -> impl Iterator<Item = &str> {
    let is_hump = |a: &u8, b: &u8| a.is_ascii_lowercase() && b.is_ascii_uppercase();
    word.as_bytes()
        .chunk_by(move |a, b| !is_hump(a, b))
        .filter_map(|hump| str::from_utf8(hump).ok())
}

/// Whether a variable, key, header or flag of this name is expected to hold a credential.
pub fn is_sensitive_name(name: &str) -> bool {
    are_sensitive(&words(name))
}

fn are_sensitive(words: &[&str]) -> bool {
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    has_credential_word(words) && !is_among(DESCRIPTIONS, last) && !is_among(SWITCHES, first)
}

pub fn mentions_credential(name: &str) -> bool {
    has_credential_word(&words(name))
}

fn has_credential_word(words: &[&str]) -> bool {
    let is_unlocking =
        |pair: &[&str]| is_among("key pwd", pair[1]) && !is_among(PLAIN_KEYS, pair[0]);
    let is_pair = |pair: &[&str]| {
        PAIRS.iter().any(|it| it.iter().zip(pair).all(|(a, b)| a.eq_ignore_ascii_case(b)))
    };
    words.iter().any(|word| has_sensitive_ending(word) || is_among(WORDS, word))
        || words.windows(2).any(|pair| is_unlocking(pair) || is_pair(pair))
        || words.last().is_some_and(|last| is_among(LAST_WORDS, last))
}

/// Under such a name even plain words are a credential.
pub fn is_password_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    "password passwd phrase pass pwd mnemonic seed".split(' ').any(|it| lower.ends_with(it))
        && is_sensitive_name(name)
}

/// Such as `DB_PW`.
pub fn is_password_abbreviation(name: &str) -> bool {
    let words = words(name);
    words.last().is_some_and(|last| is_among("pw passcode", last)) && !is_among(SWITCHES, words[0])
}

/// Whether a value of this name is a secret when in doubt: `DB_PW`, `PIN_2`, `AUTH_HEADER`.
pub fn is_doubtful_name(name: &str) -> bool {
    let mut words = words(name);
    words.pop_if(|last| is_among("header number value", last));
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    let lower = last.to_ascii_lowercase();
    are_sensitive(&words)
        || is_among(DOUBTFUL, last) && !words.iter().any(|word| is_among("max min num", word))
        || (lower.ends_with("pass") || lower.ends_with("pwd")) && !is_among(SWITCHES, first)
}

/// Whether random text under this name is likely a credential.
pub fn suggests_credential(name: &str) -> bool {
    is_doubtful_name(name) && !words(name).iter().any(|word| is_among(PLAIN_KEYS, word))
}

/// Whether the name is that of a fact about a credential, such as `clientId`.
pub fn is_description(name: &str) -> bool {
    words(name).last().is_some_and(|last| is_among(DESCRIPTIONS, last))
}

/// A flag that takes `user:password`.
pub fn is_login_flag(name: &str) -> bool {
    is_among("-u --user --proxy-user", name)
}

/// In a URL's query, a few bare words carry credentials too.
pub fn is_sensitive_parameter(name: &str) -> bool {
    is_among("key sig signature x-amz-signature pwd", name) || is_sensitive_name(name)
}
