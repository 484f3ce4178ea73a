//! The URL and headers of a remote server.

use url::{Host, Url};

use super::{Value, variables};
use crate::formats::variables::Reference;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// A transport's plain and encrypted scheme.
type Schemes = [&'static str; 2];
pub const HTTP: Schemes = ["http", "https"];
pub const WS: Schemes = ["ws", "wss"];

/// Whether `url` leaves the machine unencrypted. Loopback is as narrow as Claude Code has it.
pub fn is_cleartext(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address == std::net::Ipv4Addr::LOCALHOST,
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    matches!(url.scheme(), "http" | "ws") && !is_loopback
}

pub fn check_claude(value: &Value, schemes: Schemes, out: &mut Vec<Diagnostic>) {
    let references: Vec<_> = variables::references(value.text).collect();
    if references.is_empty() {
        return check_literal(value, schemes, out);
    }
    let is_open = |reference: &Reference| reference.fallback.is_none_or(str::is_empty);
    if references.first().is_some_and(|first| first.span.start == 0 && is_open(first)) {
        return;
    }
    // An unknown part may be a suffix, which can be empty, or a host or port, which cannot.
    let filled = ["", "1"].map(|unknown| variables::expand(value.text, unknown));
    match filled.iter().find_map(|url| Url::parse(url).ok()) {
        Some(url) => check_scheme(value, &url, schemes, out),
        None if references.iter().any(is_open) => {}
        None => {
            let message = "with its defaults this is not an absolute URL, so it cannot connect";
            out.push(value.place.warning("unusable-url", message).fix(start_with(schemes)));
        }
    }
}

pub fn check_opencode(value: &Value, out: &mut Vec<Diagnostic>) {
    // Up to the first reference, the text may already settle the scheme and the host.
    match value.text.split_once('{') {
        None => check_literal(value, HTTP, out),
        Some((known, _)) if known.matches('/').count() >= 3 => {
            Url::parse(known).iter().for_each(|url| check_scheme(value, url, HTTP, out));
        }
        Some(_) => {}
    }
}

fn start_with([_, secure]: Schemes) -> String {
    format!("write it as `{secure}://host/path`")
}

fn check_literal(value: &Value, schemes: Schemes, out: &mut Vec<Diagnostic>) {
    match Url::parse(value.text) {
        Ok(url) => check_scheme(value, &url, schemes, out),
        Err(_) if text::without_bom(value.text).trim().is_empty() => {}
        Err(cause) => {
            let message = format!("not an absolute URL ({cause}); the server never connects");
            out.push(value.place.error("invalid-url", message).fix(start_with(schemes)));
        }
    }
}

fn check_scheme(value: &Value, url: &Url, schemes: Schemes, out: &mut Vec<Diagnostic>) {
    let [plain, secure] = schemes;
    if !schemes.contains(&url.scheme()) {
        let message = format!("this transport connects only to {secure}:// and {plain}:// URLs");
        out.push(value.place.warning("unusable-url", message).fix(start_with(schemes)));
    } else if is_cleartext(url) {
        let message = "requests to this host, headers included, cross the network unencrypted";
        out.push(value.place.warning("cleartext-url", message).fix(format!("use {secure}://")));
    }
}

pub fn check_header(header: &Value, out: &mut Vec<Diagnostic>) {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let is_name = !header.place.key.is_empty() && header.place.key.chars().all(is_token);
    if !is_name && !header.place.key.contains("{env:") {
        let message = "HTTP does not allow this header name, so every request fails";
        let fix = "use letters, digits and `-`, with no space or colon";
        out.push(header.place.key_warning("invalid-header", message).fix(fix));
    }
    if header.text.trim().contains(['\r', '\n', '\0']) {
        let message = "a header cannot hold a line break, so every request fails";
        out.push(header.place.warning("invalid-header", message).fix("put the value on one line"));
    }
}
