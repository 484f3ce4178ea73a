//! The one-click install links of Cursor, VS Code, LM Studio and Kiro. All that they say is in the link itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;

use super::{SnippetServer, servers_in};
use crate::formats::document::{self, Format};
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::model::error::Failure;

const STARTS: [&str; 6] = [
    "cursor:",
    "lmstudio:",
    "vscode:",
    "vscode-insiders:",
    "https://vscode.dev/redirect",
    "https://insiders.vscode.dev/redirect",
];
/// How the path ends of a page that hands its query to an app, in any language of the site.
const PAGES: [&str; 2] = ["/install-mcp", "/launch/mcp/add"];

pub fn is_link(text: &str) -> bool {
    let is_start = |start| text.strip_prefix(start).is_some_and(|rest| rest.contains(['/', '?']));
    let is_page = |(page, query): (&str, &str)| {
        page.starts_with("https://")
            && PAGES.iter().any(|end| page.ends_with(end))
            && ["name=", "config="].iter().any(|key| query.starts_with(key))
    };
    STARTS.into_iter().any(is_start) || text.split_once('?').is_some_and(is_page)
}

/// The text itself if it is one link, else the links in its Markdown or HTML.
pub fn all_in(text: &str) -> impl Iterator<Item = &str> {
    let is_one = is_link(text.trim()) && !text.trim().contains('\n');
    let is_edge = move |c: char| !is_one && (c.is_whitespace() || "()<>\"".contains(c));
    text.trim().split(is_edge).filter(|word| is_link(word))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn read(link: &str) -> Result<Vec<SnippetServer>, Failure> {
    let link = link.replace("&amp;", "&");
    let link = match link.split_once("/redirect?url=") {
        // The inner link is encoded again, or is not.
        Some((_, inner)) if inner.contains('?') => inner.to_owned(),
        Some((_, inner)) => decoded(inner),
        None => link,
    };
    if let Some((_, name)) = link.split_once(":mcp/by-name/") {
        let hint = format!("rigger mcp add {}", crate::model::text::shell_word(&decoded(name)));
        return Err(Failure::request("the link only names a server of the registry").hint(hint));
    }
    let query = link.split_once('?').map_or("", |(_, query)| query);
    // A `+` is no space here: base64 has it.
    let parameter = |name: &str| {
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(decoded)
    };
    let mut servers = config(&parameter("config").unwrap_or_else(|| decoded(query)))
        .filter(|servers| !servers.is_empty())
        .ok_or_else(|| {
            Failure::request("the link holds no server that can be read")
                .hint("copy the whole link, and put it in single quotes")
        })?;
    if let [server] = &mut servers[..] {
        server.name = parameter("name").unwrap_or_else(|| server.name.clone());
        if let Some(inputs) = parameter("inputs") {
            server.inputs = document::read(Format::Jsonc, &inputs).unwrap_or_default();
        }
    }
    Ok(servers)
}

/// JSON, which may be encoded once more, or base64 of it in either alphabet.
fn config(text: &str) -> Option<Vec<SnippetServer>> {
    let text = match text.trim_start().chars().next()? {
        '{' => text.to_owned(),
        '%' => decoded(text),
        _ => {
            let standard = decoded(text).replace(['-', ' '], "+").replace('_', "/");
            let bytes = STANDARD_NO_PAD.decode(standard.trim_end_matches('=')).ok()?;
            let text = String::from_utf8(bytes).ok()?;
            if text.starts_with('%') { decoded(&text) } else { text }
        }
    };
    let root = json::parse(&text, JsonDialect::Jsonc).ok()??;
    Some(servers_in(&NodeAt::new(&root, "")))
}
