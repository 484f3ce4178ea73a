//! The one model of an MCP server. `T` is its text: plain, a template, or a bound template.

use std::convert::Infallible;

use indexmap::IndexMap;
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Server<T> {
    pub transport: Transport<T>,
    /// The shape it was written in; `extras` only make sense to a client of that shape.
    pub shape: ServerShape,
    pub extras: IndexMap<String, Extra<T>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transport<T> {
    Stdio { command: T, args: Vec<T>, env: IndexMap<String, T> },
    Remote { protocol: Protocol, url: T, headers: IndexMap<String, T> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Sse,
    WebSocket,
}

impl Protocol {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Sse => "sse",
            Self::WebSocket => "ws",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerShape {
    /// `command`, `args` and `env`, or `url` and `headers`.
    Claude,
    /// `type` is `local` or `remote`.
    Opencode,
}

impl ServerShape {
    pub fn of(config: &Map<String, Value>) -> Self {
        let is_list = config.get("command").is_some_and(Value::is_array);
        match config.get("type").and_then(Value::as_str) {
            Some("local") if is_list || !config.contains_key("command") => Self::Opencode,
            Some("remote") => Self::Opencode,
            None if is_list => Self::Opencode,
            _ => Self::Claude,
        }
    }
}

/// The value of a key that the model does not name. Its strings may hold references.
#[derive(Debug, Clone, PartialEq)]
pub enum Extra<T> {
    Text(T),
    List(Vec<Extra<T>>),
    Map(IndexMap<String, Extra<T>>),
    Scalar(Value),
}

/// Where in a server a piece of text stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position<'a> {
    Command,
    Argument,
    Env(&'a str),
    Url,
    Header(&'a str),
    Extra(&'a str),
}

impl Position<'_> {
    pub fn describe(self) -> String {
        match self {
            Self::Command => "the command".to_owned(),
            Self::Argument => "an argument".to_owned(),
            Self::Env(name) => format!("env {name}"),
            Self::Url => "the URL".to_owned(),
            Self::Header(name) => format!("header {name}"),
            Self::Extra(key) => format!("\"{key}\""),
        }
    }
}

/// A config that is no server: the key at fault, and what it should hold.
#[derive(Debug, Clone, thiserror::Error)]
#[error("\"{key}\" {expected}")]
pub struct Malformed {
    pub key: &'static str,
    pub expected: &'static str,
}

impl Server<String> {
    /// Reads either shape. A `url` without a `type` is streamable HTTP.
    pub fn from_config(config: &Map<String, Value>) -> Result<Self, Malformed> {
        let shape = ServerShape::of(config);
        let mut rest = config.clone();
        let kind: Option<String> = take(&mut rest, "type", "must be a string")?;
        let protocol = match kind.as_deref() {
            None if rest.contains_key("url") && !rest.contains_key("command") => {
                Some(Protocol::Http)
            }
            None | Some("stdio" | "local") => None,
            Some("http" | "streamable-http" | "remote") => Some(Protocol::Http),
            Some("sse") => Some(Protocol::Sse),
            Some("ws") => Some(Protocol::WebSocket),
            Some(_) => {
                return Err(Malformed {
                    key: "type",
                    expected: "must be stdio, http, sse, ws, local or remote",
                });
            }
        };
        let transport = match protocol {
            Some(protocol) => Transport::Remote {
                protocol,
                url: take(&mut rest, "url", "must be a string")?
                    .ok_or(Malformed { key: "url", expected: "is missing" })?,
                headers: take(&mut rest, "headers", STRING_MAP)?.unwrap_or_default(),
            },
            None => stdio(&mut rest, shape)?,
        };
        Ok(Self {
            transport,
            shape,
            extras: rest.into_iter().map(|(key, value)| (key, Extra::from(value))).collect(),
        })
    }

    /// The entry in the shape of `mcpServers`, which most clients share.
    pub fn to_claude_config(&self) -> Map<String, Value> {
        let mut config = Map::new();
        match &self.transport {
            Transport::Stdio { command, args, env } => {
                config.insert("command".into(), command.as_str().into());
                if !args.is_empty() {
                    config.insert("args".into(), args.clone().into());
                }
                insert_map(&mut config, "env", env);
            }
            Transport::Remote { protocol, url, headers } => {
                config.insert("type".into(), protocol.as_str().into());
                config.insert("url".into(), url.as_str().into());
                insert_map(&mut config, "headers", headers);
            }
        }
        config
    }

    /// The entry in either shape, without its further keys.
    pub fn to_config(&self, shape: ServerShape) -> Map<String, Value> {
        let mut config = self.to_claude_config();
        if let (ServerShape::Opencode, Transport::Stdio { command, args, env }) =
            (shape, &self.transport)
        {
            config = Map::from_iter([("type".to_owned(), "local".into())]);
            config.insert("command".into(), [command].into_iter().chain(args).cloned().collect());
            insert_map(&mut config, "environment", env);
        } else if shape == ServerShape::Opencode {
            config.insert("type".into(), "remote".into());
        }
        config
    }

    pub fn extras_as_json(&self) -> impl Iterator<Item = (String, Value)> {
        self.extras.iter().map(|(key, extra)| (key.clone(), extra.to_json()))
    }
}

/// Adds `map` under `key`, unless it is empty.
pub fn insert_map(config: &mut Map<String, Value>, key: &str, map: &IndexMap<String, String>) {
    if !map.is_empty() {
        config.insert(
            key.into(),
            map.iter().map(|(name, value)| (name.clone(), value.as_str())).collect(),
        );
    }
}

const STRING_MAP: &str = "must map names to strings";

fn take<T: serde::de::DeserializeOwned>(
    config: &mut Map<String, Value>,
    key: &'static str,
    expected: &'static str,
) -> Result<Option<T>, Malformed> {
    config
        .shift_remove(key)
        .map(serde_json::from_value)
        .transpose()
        .map_err(|_| Malformed { key, expected })
}

fn stdio(
    config: &mut Map<String, Value>,
    shape: ServerShape,
) -> Result<Transport<String>, Malformed> {
    let mut words: Vec<String> = match shape {
        ServerShape::Claude => take(config, "command", "must be a string")?.into_iter().collect(),
        ServerShape::Opencode => {
            take(config, "command", "must be a list of strings")?.unwrap_or_default()
        }
    };
    if words.first().is_none_or(|command| command.trim().is_empty()) {
        return Err(Malformed {
            key: "command",
            expected: "is missing; a server needs a command or a url",
        });
    }
    let command = words.remove(0);
    // Either client's keys are read in either shape: the client itself would drop the other's.
    words.extend(
        take::<Vec<String>>(config, "args", "must be a list of strings")?.unwrap_or_default(),
    );
    let mut env: IndexMap<String, String> = take(config, "env", STRING_MAP)?.unwrap_or_default();
    env.extend(
        take::<IndexMap<String, String>>(config, "environment", STRING_MAP)?.unwrap_or_default(),
    );
    Ok(Transport::Stdio { command, args: words, env })
}

impl<T> Server<T> {
    pub fn try_map<U, E>(
        &self,
        mut map: impl FnMut(Position<'_>, &T) -> Result<U, E>,
    ) -> Result<Server<U>, E> {
        let transport = match &self.transport {
            Transport::Stdio { command, args, env } => Transport::Stdio {
                command: map(Position::Command, command)?,
                args: args
                    .iter()
                    .map(|arg| map(Position::Argument, arg))
                    .collect::<Result<_, _>>()?,
                env: map_values(env, |name, value| map(Position::Env(name), value))?,
            },
            Transport::Remote { protocol, url, headers } => Transport::Remote {
                protocol: *protocol,
                url: map(Position::Url, url)?,
                headers: map_values(headers, |name, value| map(Position::Header(name), value))?,
            },
        };
        let extras = map_values(&self.extras, |key, extra| {
            extra.try_map(&mut |text| map(Position::Extra(key), text))
        })?;
        Ok(Server { transport, shape: self.shape, extras })
    }

    pub fn map<U>(&self, mut map: impl FnMut(Position<'_>, &T) -> U) -> Server<U> {
        let Ok(server) = self.try_map::<U, Infallible>(|position, text| Ok(map(position, text)));
        server
    }

    pub fn visit(&self, visit: impl FnMut(Position<'_>, &T)) {
        self.map(visit);
    }
}

fn map_values<T, U, E>(
    values: &IndexMap<String, T>,
    mut map: impl FnMut(&str, &T) -> Result<U, E>,
) -> Result<IndexMap<String, U>, E> {
    values.iter().map(|(key, value)| Ok((key.clone(), map(key, value)?))).collect()
}

impl<T> Extra<T> {
    fn try_map<U, E>(&self, map: &mut dyn FnMut(&T) -> Result<U, E>) -> Result<Extra<U>, E> {
        Ok(match self {
            Self::Text(text) => Extra::Text(map(text)?),
            Self::List(items) => {
                Extra::List(items.iter().map(|item| item.try_map(map)).collect::<Result<_, _>>()?)
            }
            Self::Map(fields) => Extra::Map(map_values(fields, |_, field| field.try_map(map))?),
            Self::Scalar(value) => Extra::Scalar(value.clone()),
        })
    }
}

impl<T: ToString> Extra<T> {
    pub fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => text.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), field.to_json())).collect()
            }
            Self::Scalar(value) => value.clone(),
        }
    }
}

impl From<Value> for Extra<String> {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Map(fields.into_iter().map(|(key, field)| (key, field.into())).collect())
            }
            scalar => Self::Scalar(scalar),
        }
    }
}
