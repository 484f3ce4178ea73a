//! What people and clients add to an entry of rigger's. rigger owns the keys that it wrote, and
//! keeps the others. The rules are the same for every client, since several read one file.

use serde_json::{Value, json};

use super::quirks;
use super::render::tool_filter::{EXCLUDING, KEEPING};
use super::startup::{SWITCHES, is_switch, is_switched_off};
use crate::resource::keys::{KeyTree, Leaf};
use crate::resource::{Address, Fingerprint};
use crate::sys::digest::Digest;

/// Where a client saves "always allow".
const APPROVALS: &[&str] =
    &["approval_mode", "default_tools_approval_mode", "autoApprove", "alwaysAllow"];

/// What starts, and what it is given or sent. Absent and empty mean the same for these.
const LAUNCH: &[&str] = &[
    "type",
    "command",
    "args",
    "cwd",
    "env",
    "environment",
    "env_vars",
    "envFile",
    "url",
    "httpUrl",
    "headers",
    "headersHelper",
    "http_headers",
    "env_http_headers",
    "http_headers_helper",
    "http_headers_helper_env_vars",
    "bearer_token",
    "bearer_token_env_var",
    "oauth",
    "oauth_resource",
    "scopes",
    "auth",
    "authProviderType",
    "targetAudience",
    "targetServiceAccount",
    "tcp",
    "experimental_environment",
    "shell",
    "serverUrl",
    "cmd",
    "envs",
    "env_keys",
    "uri",
    "transport",
    "requestOptions",
    "bearerTokenEnvVar",
    "working_directory",
];

/// Whether a server's tools are trusted, and when a hook runs or can block.
const LIMITS: &[&str] = &["trust", "matcher", "if", "async", "once"];

/// The hash of a claim without keys is tried against subsets of at most this many.
const SEARCHED_LEAVES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyRole {
    /// A client spelt out what it assumes anyway.
    Default,
    Off,
    Approval,
    /// Changes what runs or what is allowed.
    Effective,
    /// A description, a timeout, or a key that no client knows.
    Inert,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AddedKey {
    pub leaf: Leaf,
    pub role: KeyRole,
}

/// A value, taken apart into what rigger wrote and what others added.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    pub own: Value,
    pub added: Vec<AddedKey>,
}

impl AddedKey {
    fn new(leaf: Leaf) -> Self {
        Self { role: role(&leaf.path, &leaf.value), leaf }
    }

    /// Whether a person wrote it, so that it must not be lost.
    fn is_users_work(&self) -> bool {
        matches!(self.role, KeyRole::Effective | KeyRole::Inert)
    }

    fn is_switch(&self) -> bool {
        self.role == KeyRole::Off || SWITCHES.iter().any(|(key, _)| self.leaf.path == [*key])
    }
}

fn role(path: &[impl AsRef<str>], value: &Value) -> KeyRole {
    let path: Vec<_> = path.iter().map(AsRef::as_ref).collect();
    let is_empty = [json!([]), json!({}), Value::Null].contains(value);
    let is_effective = |key| [LAUNCH, LIMITS, KEEPING, EXCLUDING].iter().any(|it| it.contains(key));
    match path.as_slice() {
        [key] if is_switched_off(key, value) => KeyRole::Off,
        [key] if is_switch(key) => KeyRole::Default,
        ["type"] if value == "stdio" || value == "local" => KeyRole::Default,
        ["tools"] if *value == json!(["*"]) => KeyRole::Default,
        ["trust"] if value == false => KeyRole::Default,
        [key] if is_empty && LAUNCH.contains(key) => KeyRole::Default,
        [key] | ["tools", _, key] if APPROVALS.contains(key) => KeyRole::Approval,
        ["hooks", _, key, ..] | [key, ..] if is_effective(key) => KeyRole::Effective,
        _ => KeyRole::Inert,
    }
}

/// The hash of an object, blind to the ways in which clients respell it.
fn digest(value: &Value) -> Digest {
    let respell = |(key, field): (&String, &Value)| {
        let field = match (key.as_str(), field.as_str(), field.as_f64()) {
            ("type", Some("local"), _) => "stdio".into(),
            ("type", Some("streamable-http"), _) => "http".into(),
            (_, _, Some(number)) => number.into(),
            _ => field.clone(),
        };
        (key == "type" || role(&[key], &field) != KeyRole::Default).then(|| (key.clone(), field))
    };
    Digest::of_value(&value.as_object().into_iter().flatten().filter_map(respell).collect())
}

/// What is remembered of `value`, once it is written at `address`.
pub fn fingerprint(address: &Address, value: &Value) -> Fingerprint {
    if !value.is_object() {
        return Fingerprint::Value(Digest::of_value(value));
    }
    let stored = quirks::as_stored(address, value);
    Fingerprint::Object { keys: KeyTree::of(&stored), hash: digest(&stored) }
}

/// Takes `value` apart, if what `claim` remembers is still in it.
pub fn split(address: &Address, value: &Value, claim: &Fingerprint) -> Option<Split> {
    match claim {
        Fingerprint::Object { keys, hash } if value.is_object() => {
            let (mut own, mut others) = keys.split(value);
            if digest(&own) != *hash {
                // A switch is the user's to flip, even where the catalog set it.
                let (key, off) = SWITCHES.into_iter().find(|(key, _)| keys.contains(key))?;
                let position = if own[key] == off { off } else { !off };
                others.push(Leaf { path: vec![key.to_owned()], value: position.into() });
                own[key] = (!position).into();
                if digest(&own) != *hash {
                    return None;
                }
            }
            Some(Split { own, added: others.into_iter().map(AddedKey::new).collect() })
        }
        Fingerprint::Value(_) if value.is_object() => split_by_search(address, value, claim),
        Fingerprint::Value(_) if fingerprint(address, value) == *claim => {
            Some(Split { own: value.clone(), added: Vec::new() })
        }
        _ if value == false && quirks::is_switch(address) => {
            let leaf = Leaf { path: Vec::new(), value: false.into() };
            let split =
                Split { own: true.into(), added: vec![AddedKey { leaf, role: KeyRole::Off }] };
            (fingerprint(address, &split.own) == *claim).then_some(split)
        }
        _ => None,
    }
}

/// The hash that agent-rigger's entries and those of state version 2 have, without their keys.
pub fn keyless_fingerprint(address: &Address, value: &Value) -> Fingerprint {
    Fingerprint::Value(Digest::of_value(&quirks::normalised(address, value)))
}

/// Finds the keys of a keyless claim: the largest part of `value` that has its hash.
fn split_by_search(address: &Address, value: &Value, claim: &Fingerprint) -> Option<Split> {
    let (_, leaves) = KeyTree::default().split(value);
    let part = |left_out: usize| {
        let mut part = json!({});
        for (age, leaf) in leaves.iter().rev().enumerate() {
            if age >= SEARCHED_LEAVES || left_out & (1 << age) == 0 {
                *leaf.place_in(&mut part)? = leaf.value.clone();
            }
        }
        (keyless_fingerprint(address, &part) == *claim).then_some(part)
    };
    let part = (0..1 << leaves.len().min(SEARCHED_LEAVES)).find_map(part)?;
    let (own, others) = KeyTree::of(&quirks::normalised(address, &part)).split(value);
    Some(Split { own, added: others.into_iter().map(AddedKey::new).collect() })
}

impl Split {
    pub fn has(&self, role: KeyRole) -> bool {
        self.added.iter().any(|added| added.role == role)
    }

    pub fn names(&self, role: KeyRole) -> Vec<String> {
        self.added
            .iter()
            .filter(|added| added.role == role)
            .map(|added| added.leaf.name())
            .collect()
    }

    /// `wanted` with the added keys in it. One stays out where `wanted` has another value or
    /// another transport, and with `drops_effective` one that changes what runs does.
    pub fn merge(&self, address: &Address, wanted: &Value, drops_effective: bool) -> Value {
        let is_local = |entry: &Value| entry.get("command").or(entry.get("cmd")).is_some();
        let changes_transport = is_local(&self.own) != is_local(wanted);
        let mut merged = wanted.clone();
        for added in &self.added {
            let fits = match added.role {
                KeyRole::Effective => !changes_transport && !drops_effective,
                // A client that writes the entry itself fills in its own defaults.
                KeyRole::Default => !changes_transport && !quirks::is_off_limits(address),
                _ => true,
            };
            if fits
                && let Some(place) = added.leaf.place_in(&mut merged)
                && (place.is_null() || added.is_switch())
            {
                *place = added.leaf.value.clone();
            }
        }
        merged
    }

    /// The names of the keys that a person added and that `value` lacks.
    pub fn missing_from(&self, value: &Value) -> Vec<String> {
        let by_hand = self.added.iter().filter(|added| added.is_users_work());
        by_hand.filter(|added| !added.leaf.is_in(value)).map(|added| added.leaf.name()).collect()
    }
}

/// The keys of `value` that the client's own command would drop, apart from its defaults.
pub fn dropped_by_client(address: &Address, value: &Value) -> Vec<Leaf> {
    let (_, mut dropped) = KeyTree::of(&quirks::normalised(address, value)).split(value);
    dropped.retain(|leaf| role(&leaf.path, &leaf.value) != KeyRole::Default);
    dropped
}

/// Whether the client takes the two values at `address` for the same.
pub fn mean_the_same(address: &Address, found: &Value, wanted: &Value) -> bool {
    found == wanted
        || (found.is_object()
            && wanted.is_object()
            && digest(&quirks::as_stored(address, found))
                == digest(&quirks::as_stored(address, wanted)))
}
