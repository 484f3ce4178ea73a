//! A local server's command line and variables, in a form that no client or shell changes. The
//! launcher turns it back, and so does what the client cannot.
//!
//! The words are those that `env` takes: `NAME=value` pairs, then the command. Text is
//! percent-encoded, and `{{NAME}}` or `{{NAME:-default}}` is a variable.

use anyhow::Result;
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::launcher::{self, EXPAND_FLAG, LauncherVariable};
use crate::mcp::server::Transport;
use crate::mcp::template::{Bound, Segment, Variable};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b'/')
    .remove(b':')
    .remove(b'@')
    .remove(b'+');

/// An empty word would not get through a shell.
const EMPTY: &str = "%00";

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
}

fn template(text: &Bound) -> impl Iterator<Item = Segment> {
    let spell = |segment: &Segment| match segment {
        Segment::Text(text) => Segment::Text(encode(text)),
        Segment::Variable(variable @ Variable { name, fallback, .. }) if !variable.is_project() => {
            Segment::Text(launcher::placeholder(name, fallback.as_deref().map(encode).as_deref()))
        }
        _ => segment.clone(),
    };
    let empty = text.segments().is_empty().then(|| Segment::Text(EMPTY.to_owned()));
    text.segments().iter().map(spell).chain(empty)
}

/// Rewrites the command line, with each variable of `env` that `stays` does not keep in front of it.
pub fn pack(transport: &mut Transport<Bound>, stays: impl Fn(&str, &Bound) -> bool) {
    let Transport::Stdio { command, args, env } = transport else { return };
    let assign = |(name, value): (String, Bound)| {
        let name = Segment::Text(format!("{}=", encode(&name)));
        Bound::from_iter([name].into_iter().chain(template(&value)))
    };
    let line = [&*command].into_iter().chain(&*args).map(|word| template(word).collect());
    let mut words = Vec::from_iter(env.extract_if(.., |name, it| !stays(name, it)).map(assign));
    words.extend(line);
    *command = words.remove(0);
    *args = words;
}

/// The variables and the command line that `words` stand for.
pub fn unpack(
    words: &[String],
    mut value_of: impl FnMut(LauncherVariable<'_>) -> Result<String>,
) -> Result<(IndexMap<String, String>, Vec<String>)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().replace('\0', "");
    let mut fill = |word: &str| {
        let filled = launcher::fill(word, |LauncherVariable { name, fallback }| {
            let fallback = fallback.map(decode);
            Ok(encode(&value_of(LauncherVariable { name, fallback: fallback.as_deref() })?))
        });
        filled.map(|filled| decode(&filled))
    };
    let pairs = Vec::from_iter(words.iter().map_while(|word| word.split_once('=')));
    let line = words[pairs.len()..].iter().map(|word| fill(word)).collect::<Result<_>>()?;
    let env = pairs.into_iter().map(|(name, value)| Ok((decode(name), fill(value)?)));
    Ok((env.collect::<Result<_>>()?, line))
}

/// The server that a launcher call with such words starts.
pub fn unwrap(
    transport: &Transport<String>,
    value_of: impl FnMut(LauncherVariable<'_>) -> Result<String>,
) -> Option<Transport<String>> {
    let Transport::Stdio { args, env, .. } = transport else { return None };
    let (options, words) = args.split_at(args.iter().position(|word| word == "--")?);
    if options.first()? != "exec" || !options.iter().any(|word| word == EXPAND_FLAG) {
        return None;
    }
    let (own, line) = unpack(&words[1..], value_of).ok()?;
    let (command, args) = line.split_first()?;
    let env = env.clone().into_iter().chain(own).collect();
    Some(Transport::Stdio { command: command.clone(), args: args.to_vec(), env })
}
