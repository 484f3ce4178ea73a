//! A server's `tools` and `excludeTools`, as each client enforces them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use crate::assistants::output::Output;
use crate::mcp::server::{Extra, Server};
use crate::mcp::template::Bound;
use crate::mcp::tools::Limit;
use crate::model::error::{Failure, skip};

/// Each client's spelling is read, so that a pasted or imported entry keeps its limit.
pub const KEEPING: &[&str] =
    &["tools", "includeTools", "enabled_tools", "enabledTools", "available_tools"];
pub const EXCLUDING: &[&str] = &["excludeTools", "disabled_tools", "disabledTools"];

/// How a client limits a server's tools.
#[derive(Clone, Copy)]
pub enum ToolFilter {
    None,
    /// The keys of an entry that list the tools to keep, and those to exclude.
    Keys(&'static str, &'static str),
    KeepKey(&'static str),
    ExcludeKey(&'static str),
    Custom(fn(&mut Output<'_>, &str, &FilterList, &mut Server<Bound>) -> Result<()>),
}

/// A limit in its simplest form. Neither list is empty.
pub enum FilterList {
    Only(BTreeSet<String>),
    AllBut(BTreeSet<String>),
}

impl FilterList {
    pub fn put(&self, server: &mut Server<Bound>, keep_key: &str, exclude_key: &str) {
        let (key, names) = match self {
            Self::Only(names) => (keep_key, names),
            Self::AllBut(names) => (exclude_key, names),
        };
        server.extras.insert(key.to_owned(), Extra::Scalar(json!(names)));
    }
}

/// A name as the clients that join it to the server's spell it.
pub fn joinable(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl ToolFilter {
    pub fn has_key(self, key: &str) -> bool {
        match self {
            Self::Keys(keep, exclude) => key == keep || key == exclude,
            Self::KeepKey(own) | Self::ExcludeKey(own) => key == own,
            Self::None | Self::Custom(_) => false,
        }
    }

    /// Puts the server's limit in the client's terms, or skips the server.
    pub fn apply(self, out: &mut Output<'_>, name: &str, server: &mut Server<Bound>) -> Result<()> {
        let mut limited = server.clone();
        let Limit { kept, excluded } = take(&mut limited)?.and(out.limit);
        let mut names = kept.iter().flatten().chain(&excluded);
        if let Some(name) = names.find(|it| it.is_empty() || it.contains(['*', '?', '$', '{', '(']))
        {
            let why = format!("\"{name}\" is not the name of a tool");
            return Err(Failure::request(why)
                .hint("list whole names, with no pattern or variable")
                .into());
        }
        let tools = match kept.map(|kept| &kept - &excluded) {
            None if excluded.is_empty() => return Ok(()),
            None => FilterList::AllBut(excluded),
            // To some clients, an empty list means all.
            Some(kept) if kept.is_empty() => return skip("`tools` leaves the server no tool"),
            Some(kept) => FilterList::Only(kept),
        };
        if !out.adapts() {
            // The first release's form is for recognising, and must not be installed again.
            out.object(Failure::request("the server's limit on its tools would be lost"));
            return Ok(());
        }
        *server = limited;
        let client = out.title();
        match (self, &tools) {
            (Self::Keys(keep, exclude), _) => tools.put(server, keep, exclude),
            (Self::KeepKey(key), FilterList::Only(_))
            | (Self::ExcludeKey(key), FilterList::AllBut(_)) => {
                tools.put(server, key, key);
            }
            (Self::Custom(enforce), _) => enforce(out, name, &tools, server)?,
            (Self::KeepKey(_), _) => {
                return skip(format!(
                    "{client} cannot exclude a tool; a list of `tools` would work"
                ));
            }
            (Self::ExcludeKey(_), _) => {
                return skip(format!(
                    "{client} cannot keep only some tools; `excludeTools` would work"
                ));
            }
            (Self::None, _) => return skip(format!("{client} cannot limit a server's tools")),
        }
        Ok(())
    }
}

/// Takes the lists of tools out of the server's keys.
fn take(server: &mut Server<Bound>) -> Result<Limit, Failure> {
    let mut limit = Limit::default();
    for &key in KEEPING.iter().chain(EXCLUDING) {
        let Some(value) = server.extras.get(key).map(Extra::to_json) else { continue };
        // Codex and Claude Code keep their settings for single tools under `tools`.
        let is_settings = key == "tools" && (value.is_object() || value[0].is_object());
        if is_settings || (KEEPING.contains(&key) && value == json!(["*"])) || value == Value::Null
        {
            continue;
        }
        let names = serde_json::from_value(value)
            .map_err(|_| Failure::request(format!("\"{key}\" must be a list of tools' names")))?;
        limit = limit.and(&match KEEPING.contains(&key) {
            true => Limit { kept: Some(names), ..Limit::default() },
            false => Limit { kept: None, excluded: names },
        });
        server.extras.shift_remove(key);
    }
    Ok(limit)
}
