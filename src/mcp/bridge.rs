//! `mcp-remote`, which gives a client without HTTP a remote server.

use indexmap::IndexMap;

use super::rules;
use super::server::Transport;
use super::template::{Bound, Segment};
use crate::formats::paths::program;

/// It only connects to the URL that is its first argument.
pub const PACKAGE: &str = "mcp-remote";

/// The arguments, with `${NAME}` as text where a header has the value of the server's own variable.
/// The bridge fills that in itself, so the token is in no argument list. `None` if nothing changes.
pub fn arguments(transport: &Transport<Bound>) -> Option<Vec<Bound>> {
    let Transport::Stdio { command, args, env } = transport else { return None };
    let is_bridge = |word: &str| program(word).split('@').next() == Some(PACKAGE);
    [command].into_iter().chain(args).filter_map(Bound::as_text).find(|word| is_bridge(word))?;
    // A container gets only the variables that its command line names.
    command.as_text().filter(|command| !rules::is_container_tool(command))?;
    let mut new = args.clone();
    for (flag, header) in args.iter().zip(&mut new[1.min(args.len())..]) {
        if flag.as_text() == Some("--header")
            && let Some(by_name) = by_name(header, env)
        {
            *header = by_name;
        }
    }
    (new != *args).then_some(new)
}

fn by_name(header: &Bound, env: &IndexMap<String, Bound>) -> Option<Bound> {
    let [Segment::Text(start), secret] = header.segments() else { return None };
    env.iter().find_map(|(name, value)| {
        let start = match value.segments() {
            [own] if own == secret => start,
            [Segment::Text(scheme), own] if own == secret => start.strip_suffix(scheme)?,
            _ => return None,
        };
        Some(Bound::text(format!("{start}${{{name}}}")))
    })
}
