//! The keys of a server's entry: from the catalogs' spelling to a client's own, and back.

use anyhow::Result;
use serde_json::{Value, json};

use crate::formats::json::JsonObject;
use crate::mcp::server::{Protocol, Server, ServerShape, Transport};
use crate::mcp::template::{Bound, Segment};
use crate::model::error::skip;
use crate::model::text;

#[derive(Clone, Copy)]
pub struct EntryKeys {
    pub shape: ServerShape,
    /// The `type` of a local server, if it has one.
    pub local_type: Option<&'static str>,
    /// The protocols that the client speaks. The first mark of each is the one that is written.
    pub remotes: &'static [(Protocol, ProtocolMark)],
    /// A catalog's key, and the client's. A `.` leads into a table.
    pub renamed: &'static [(&'static str, &'static str)],
    /// Whether the entry repeats the server's name, under `name`.
    pub has_name: bool,
    pub splits: Splits,
}

/// What the client takes apart as a shell would. Those words are quoted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Splits {
    Nothing,
    Command,
    CommandAndArguments,
}

/// What tells the client a remote server's protocol.
#[derive(Clone, Copy)]
pub enum ProtocolMark {
    Type(&'static str),
    /// The key that holds the URL; the entry has no `type`.
    Url(&'static str),
}

impl EntryKeys {
    pub const USUAL: Self = Self {
        shape: ServerShape::Claude,
        local_type: None,
        remotes: &[
            (Protocol::Http, ProtocolMark::Type("http")),
            (Protocol::Sse, ProtocolMark::Type("sse")),
        ],
        renamed: &[],
        has_name: false,
        splits: Splits::Nothing,
    };

    /// A `url` alone, which is streamable HTTP.
    pub const UNTYPED: Self =
        Self { remotes: &[(Protocol::Http, ProtocolMark::Url("url"))], ..Self::USUAL };

    /// A `Skip` if the client does not speak the server's protocol.
    pub fn mark<T>(&self, client: &str, server: &Server<T>) -> Result<Option<ProtocolMark>> {
        let Transport::Remote { protocol, .. } = server.transport else {
            return Ok(self.local_type.map(ProtocolMark::Type));
        };
        match self.remotes.iter().find(|(known, _)| *known == protocol) {
            Some((_, mark)) => Ok(Some(*mark)),
            None if protocol == Protocol::WebSocket => {
                skip(format!("{client} has no WebSocket transport"))
            }
            None => skip(format!("{client} has no {} transport", protocol.as_str())),
        }
    }

    /// The entry without its further keys, and without its name.
    pub fn write(&self, mark: Option<ProtocolMark>, server: &Server<String>) -> JsonObject {
        let mut common = server.to_config(self.shape);
        common.shift_remove("type");
        self.splits.words(&mut common).for_each(|word| *word = quoted(word));
        if let Some(ProtocolMark::Type(kind)) = mark {
            common.shift_insert(0, "type".to_owned(), kind.into());
        }
        let mut entry = JsonObject::new();
        for (key, value) in common {
            let own = match mark {
                Some(ProtocolMark::Url(own)) if key == "url" => Some(own),
                _ => self.renamed.iter().find(|(ours, _)| *ours == key).map(|(_, own)| *own),
            };
            put(&mut entry, own.unwrap_or(&key), value);
        }
        entry
    }

    /// Gives the client's own entry a catalog's keys.
    pub fn read(&self, entry: &mut JsonObject) {
        if self.has_name {
            entry.shift_remove("name");
        }
        self.splits.apply(entry);
        for (ours, own) in self.renamed {
            if let Some(value) = take(entry, own) {
                put(entry, ours, value);
            }
        }
        let is_marked = |(_, mark): &&(Protocol, ProtocolMark)| match (*mark, entry.get("type")) {
            (ProtocolMark::Type(own), kind) => {
                self.shape == ServerShape::Claude && kind.is_some_and(|it| it == own)
            }
            (ProtocolMark::Url(own), kind) => kind.is_none() && entry.contains_key(own),
        };
        let Some(&(protocol, mark)) = self.remotes.iter().find(is_marked) else { return };
        if let ProtocolMark::Url(own) = mark
            && own != "url"
            && let Some(url) = entry.shift_remove(own)
        {
            entry.insert("url".to_owned(), url);
        }
        if protocol != Protocol::Http || entry.contains_key("type") {
            entry.insert("type".to_owned(), protocol.as_str().into());
        }
    }
}

impl Splits {
    fn words(self, entry: &mut JsonObject) -> impl Iterator<Item = &mut String> {
        let values = entry.iter_mut().flat_map(move |(key, value)| match (key.as_str(), value) {
            ("command", word) if self != Self::Nothing => std::slice::from_mut(word),
            ("args", Value::Array(words)) if self == Self::CommandAndArguments => &mut words[..],
            _ => &mut [],
        });
        values.filter_map(|value| if let Value::String(word) = value { Some(word) } else { None })
    }

    /// Gives the entry the words that its server gets.
    fn apply(self, entry: &mut JsonObject) {
        let split = |word: &Value, is_split: bool| {
            let text = word.as_str().filter(|it| is_split && it.contains([' ', '"', '\'']));
            let words = text.and_then(shlex::split).filter(|words| !words.is_empty());
            words.map_or_else(|| vec![word.clone()], |it| it.into_iter().map(Value::from).collect())
        };
        let Some(command) = entry.get("command").filter(|_| self != Self::Nothing) else { return };
        let mut words = command.as_array().cloned().unwrap_or_else(|| split(command, true));
        let args = entry.get("args").and_then(Value::as_array).into_iter().flatten();
        words.extend(args.flat_map(|word| split(word, self == Self::CommandAndArguments)));
        let Some((command, args)) = words.split_first() else { return };
        entry.insert("command".to_owned(), command.clone());
        if !args.is_empty() {
            entry.insert("args".to_owned(), args.into());
        }
    }
}

/// Takes out the one header whose variable the client fills in, and gives the keys that stand for
/// it. The arguments are those of a description's `Servers`.
pub fn take_token(
    server: &mut Server<Bound>,
    bearer_key: &'static str,
    header_keys: Option<[&'static str; 2]>,
) -> Option<Vec<(&'static str, String)>> {
    let Transport::Remote { headers, .. } = &mut server.transport else { return None };
    let (at, keys) = headers.iter().enumerate().find_map(|(at, (header, value))| {
        let prefix = match value.segments() {
            [Segment::Text(prefix), _] => prefix,
            _ => "",
        };
        let mut keys = vec![(bearer_key, value.sole_variable(prefix)?.name.clone())];
        if !header.eq_ignore_ascii_case("authorization") || prefix != "Bearer " {
            let [header_key, format_key] = header_keys.filter(|_| !prefix.contains(['{', '}']))?;
            keys.extend([(header_key, header.clone()), (format_key, format!("{prefix}{{token}}"))]);
        }
        Some((at, keys))
    })?;
    headers.shift_remove_index(at);
    Some(keys)
}

/// Whether no shell makes anything else of this word.
pub fn is_plain(word: &str) -> bool {
    let is_safe = |c: char| c.is_alphanumeric() || "_-./:@+=%,{}".contains(c);
    !word.is_empty() && word.chars().all(is_safe) && !(word.contains('{') && word.contains(','))
}

/// In double quotes where they do, since Windows knows no others.
fn quoted(word: &str) -> String {
    if is_plain(word) {
        word.to_owned()
    } else if word.contains(['"', '$', '`']) || word.contains("\\\\") || word.ends_with('\\') {
        text::shell_word(word).into_owned()
    } else {
        format!("\"{word}\"")
    }
}

/// Sets the value at a dotted path, unless something other than a table is in the way.
pub fn put(entry: &mut JsonObject, path: &str, value: Value) {
    match path.split_once('.') {
        None => _ = entry.insert(path.to_owned(), value),
        Some((key, rest)) => {
            if let Value::Object(table) = entry.entry(key).or_insert(json!({})) {
                put(table, rest, value);
            }
        }
    }
}

/// Removes the value at a dotted path, and the table that held nothing else.
pub fn take(entry: &mut JsonObject, path: &str) -> Option<Value> {
    let Some((key, rest)) = path.split_once('.') else { return entry.shift_remove(path) };
    let table = entry.get_mut(key)?.as_object_mut()?;
    let value = take(table, rest)?;
    if table.is_empty() {
        entry.shift_remove(key);
    }
    Some(value)
}

/// For a client that rejects a `command` without `args`.
pub fn with_args(entry: &mut JsonObject) {
    if entry.contains_key("command") {
        entry.entry("args").or_insert(json!([]));
    }
}
