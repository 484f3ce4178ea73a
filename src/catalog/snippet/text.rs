//! Finds servers in pasted text. No message quotes the text, which may hold a token.

use foldhash::HashSet;

use super::{Snippet, SnippetServer, TARGETS, command_line, link, servers_in};
use crate::formats::document;
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::mcp::rules;
use crate::model::error::Failure;
use crate::model::{limits, names, text};

impl Snippet {
    /// Of several servers with one name, the first counts: a README repeats it for each client.
    pub fn read(pasted: &str) -> Result<Self, Failure> {
        if pasted.len() > limits::SNIPPET_BYTES {
            let why = format!("the snippet is over the limit of {} bytes", limits::SNIPPET_BYTES);
            return Err(Failure::request(why).hint("copy only the server's own block"));
        }
        let pasted = text::without_bom(pasted).replace("\r\n", "\n").replace('\u{a0}', " ");
        let mut found = match json(&pasted) {
            Ok(servers) if !servers.is_empty() => return Ok(Self::of(servers)),
            _ => Vec::from_iter(blocks(&pasted).iter().flat_map(|block| in_block(block))),
        };
        if found.is_empty() {
            found.extend(link::all_in(&pasted).map(|link| link::read(link).map(Self::of)));
        }
        if !found.iter().any(Result::is_ok) {
            return found.into_iter().next().unwrap_or_else(|| Err(nothing(&pasted)));
        }
        let (mut all, mut seen, mut repeated) = (Self::default(), HashSet::default(), 0);
        for part in found {
            match part {
                Ok(Self { mut servers, scope, .. }) => {
                    let count = servers.len();
                    let key = |it: &SnippetServer| names::slug(&it.name).to_lowercase();
                    servers.retain(|it| !seen.contains(&key(it)));
                    seen.extend(servers.iter().map(key));
                    repeated += count - servers.len();
                    all.scope = all.scope.or(scope.filter(|_| !servers.is_empty()));
                    all.servers.append(&mut servers);
                }
                Err(failure) => all.warnings.push(format!("left out: {failure}")),
            }
        }
        all.warnings.extend((repeated > 0).then(|| {
            let later = text::count(repeated, "later form");
            format!("left out: {later} of the same server; to use one, paste it alone")
        }));
        Ok(all)
    }
}

fn nothing(pasted: &str) -> Failure {
    let words = Vec::from_iter(pasted.split_whitespace().filter(|it| !it.starts_with(['`', '$'])));
    let is_installer = |pair: &[&str]| matches!(pair, ["marketplace" | "skills", "add"]);
    let hint = match words[..] {
        _ if words.windows(2).any(is_installer) => {
            "the line installs a repository, and so does `rigger install <owner>/<name>`"
        }
        [word] if command_line::is_url(word) => "for a URL, run `rigger mcp add <name> <url>`",
        [word, ..] if command_line::is_launcher(word) || rules::is_container_tool(word) => {
            "for a command line, run `rigger mcp add <name> -- <command>`"
        }
        _ => {
            "copy a JSON or TOML block with a `command` or `url`, a `claude mcp add` line, or an install link"
        }
    };
    Failure::request("the snippet holds no MCP server").hint(hint)
}

/// The text in each Markdown fence and around them. A selection may start or end inside a fence.
fn blocks(pasted: &str) -> Vec<String> {
    let (mut blocks, mut is_quoted) = (vec![String::new()], false);
    for line in pasted.lines() {
        let bare = line.trim_start_matches([' ', '\t', '>']);
        if bare.starts_with("```") || bare.starts_with("~~~") {
            is_quoted = line.trim_start().starts_with('>');
            // A fence may open and close on one line.
            let inline = bare.trim_matches(['`', ' ']).trim_start_matches("json");
            blocks.extend([inline.to_owned(), String::new()]);
        } else if let Some(block) = blocks.last_mut() {
            block.extend([if is_quoted { bare } else { line }, "\n"]);
        }
    }
    blocks
}

fn in_block(block: &str) -> Vec<Result<Snippet, Failure>> {
    let lines = command_line::all_in(block);
    if !lines.is_empty() {
        return lines;
    }
    let has_key =
        |mark: &dyn Fn(&str) -> String| TARGETS.iter().any(|it| block.contains(&mark(it)));
    let is_toml = |line: &str| line.trim_start().replacen("[[", "[", 1).starts_with("[mcp_servers");
    let servers = if block.lines().any(is_toml) {
        let before = block.split("[mcp_servers").next().unwrap_or_default();
        let start = before.trim_end_matches('[').len();
        let root = document::toml_tree(&block[start..]);
        root.map(|root| servers_in(&NodeAt::new(&root, ""))).map_err(|it| invalid("TOML", &it))
    } else if has_key(&|key| format!("\"{key}\"")) {
        json(&without_prose(block)).map_err(|it| invalid("JSON", &it))
    } else {
        Ok(Vec::new())
    };
    let is_empty = servers.as_ref().is_ok_and(Vec::is_empty);
    Vec::from_iter((!is_empty).then(|| servers.map(Snippet::of)))
}

fn invalid(format: &str, error: &json::SyntaxError) -> Failure {
    Failure::request(format!("the snippet is not valid {format}: {error}"))
        .hint("copy the whole block, with each bracket that it opens")
}

/// With or without the outer braces.
fn json(text: &str) -> Result<Vec<SnippetServer>, json::SyntaxError> {
    let is_member = |line: &str| line.starts_with('"');
    let first = text.lines().map(str::trim).find(|it| it.starts_with(['"', '{', '[']));
    let text = if first.is_some_and(is_member) { &format!("{{{text}\n}}") } else { text };
    let root = json::parse(text, JsonDialect::Jsonc)?;
    let mut servers = root.map(|root| servers_in(&NodeAt::new(&root, ""))).unwrap_or_default();
    // Such as `"other-server": {}`, which stands for those that the reader has.
    servers.retain(|it| it.config.as_object().is_some_and(|config| !config.is_empty()));
    Ok(servers)
}

/// Empties the lines around the JSON, and those that stand for "and so on". Line numbers stay.
fn without_prose(block: &str) -> String {
    let lines: Vec<_> = block.lines().collect();
    let opens = |line: &&str| line.trim_start().starts_with(['{', '"']) || line.trim() == "[";
    let closes = |line: &&str| line.trim_start().starts_with(['{', '"', '}', ']']);
    let json =
        lines.iter().position(opens).unwrap_or(0)..=lines.iter().rposition(closes).unwrap_or(0);
    let kept = |(at, line): (usize, &&str)| {
        let is_aside = ["...", "…", "#"].iter().any(|mark| line.trim_start().starts_with(mark));
        match line.trim_end().strip_suffix("},").filter(|_| at == *json.end()) {
            _ if is_aside || !json.contains(&at) => String::new(),
            Some(last) => format!("{last}}}"),
            None => (*line).to_owned(),
        }
    };
    text::join(lines.iter().enumerate().map(kept), "\n")
}
