//! Why a server failed, and how to say so.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use ureq::http::StatusCode;

use super::Endpoint;
use super::scrub::Scrubber;
use crate::model::limits;

/// Its text may hold secrets until [`Problem::explain`] has scrubbed it, hence no `Debug`.
pub enum Problem {
    NotFound(String),
    NotExecutable(String),
    NoFolder(PathBuf),
    CannotStart {
        program: String,
        error: io::Error,
    },
    Exited(ExitStatus),
    /// A line on stdout that is no protocol message.
    Noise(String),
    BadUrl,
    BadHeader(String),
    Network(ureq::Error),
    Status {
        status: StatusCode,
        message: Option<String>,
    },
    /// The origin that the server named.
    SentElsewhere(String),
    NotMcp(String),
    Closed,
    Refused {
        method: &'static str,
        message: String,
        code: i64,
    },
    Malformed {
        method: &'static str,
        detail: String,
    },
    UnknownRevision(String),
    TooLarge,
    EndlessTools,
    TimedOut(Duration),
    Interrupted,
}

/// The cause and a hint.
type Explanation = (String, Option<&'static str>);

const CHECK_URL: Option<&str> = Some("check the URL, and whether the transport is http or sse");

impl Problem {
    /// Whether the server read the request and turned it down, so that another might succeed.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Status { status, .. } => [400, 404].contains(&status.as_u16()),
            other => matches!(other, Self::Refused { .. }),
        }
    }

    pub fn explain(&self, endpoint: &Endpoint, scrubber: &Scrubber) -> Explanation {
        let shown = |text: &str| scrubber.line(text);
        match self {
            Self::NotFound(program) => (
                format!("command not found: {}", shown(program)),
                Some("install it, or add its folder to PATH"),
            ),
            Self::NotExecutable(program) => {
                (format!("{} is not executable", shown(program)), Some("check its permissions"))
            }
            Self::NoFolder(path) => {
                (format!("the working folder {} is missing", shown(&path.to_string_lossy())), None)
            }
            Self::CannotStart { program, error } if error.kind() == ErrorKind::NotFound => (
                format!("the interpreter of {} was not found", shown(program)),
                Some("check the script's #! line, and that its lines do not end in CRLF"),
            ),
            Self::CannotStart { program, error } => {
                (format!("cannot start {}: {error}", shown(program)), None)
            }
            Self::Exited(status) => (format!("exited before it answered ({status})"), None),
            Self::Noise(line) => (format!("noise on stdout: {}", shown(line)), None),
            Self::BadUrl => ("the URL is not a valid http or https address".into(), None),
            Self::BadHeader(name) => (
                format!("the header {} holds a character that HTTP does not allow", shown(name)),
                Some("look for a line break in its value"),
            ),
            Self::Network(error) => explain_network(error, scrubber),
            Self::Status { status, message } => {
                let (cause, hint) = explain_status(*status, endpoint);
                let detail = message.as_deref().map(|message| format!(": {}", shown(message)));
                (format!("{cause} (HTTP {}){}", status.as_u16(), detail.unwrap_or_default()), hint)
            }
            Self::SentElsewhere(origin) => (
                format!("redirects to {}, and nothing was sent there", shown(origin)),
                Some(
                    "if the server has moved, give its new URL; a login page means it needs a login",
                ),
            ),
            Self::NotMcp(why) => (format!("not an MCP endpoint: {}", shown(why)), CHECK_URL),
            Self::Closed => ("closed the connection before it answered".into(), None),
            Self::Refused { method, message, code } => {
                (format!("refused {method}: {} (error {code})", shown(message)), None)
            }
            Self::Malformed { method, detail } => {
                (format!("its answer to {method} is not valid: {}", shown(detail)), None)
            }
            Self::UnknownRevision(revisions) => (
                format!("speaks an unknown protocol revision: {}", shown(revisions)),
                Some("a newer rigger may know it"),
            ),
            Self::TooLarge => {
                (format!("sent a message of over {} MiB", limits::MCP_MESSAGE_BYTES >> 20), None)
            }
            Self::EndlessTools => ("its list of tools never ends".into(), None),
            Self::TimedOut(limit) => (
                format!("timed out: no answer within {} s", limit.as_secs_f32()),
                matches!(endpoint, Endpoint::Stdio { .. })
                    .then_some("a first start may be downloading the server; allow it more time"),
            ),
            Self::Interrupted => ("interrupted".into(), None),
        }
    }
}

fn explain_status(status: StatusCode, endpoint: &Endpoint) -> (&'static str, Option<&'static str>) {
    let sent_headers = matches!(
        endpoint,
        Endpoint::Http { headers, .. } | Endpoint::Sse { headers, .. } if !headers.is_empty()
    );
    match status.as_u16() {
        401 if sent_headers => (
            "the credentials were rejected, or a login is needed",
            Some("check that the token is current and meant for this server"),
        ),
        401 => ("login needed", Some("log in to it from your assistant, or give it a token")),
        403 => {
            ("access denied", Some("check that the token or account has the needed permissions"))
        }
        404 | 405 | 406 | 415 => ("not an MCP endpoint", CHECK_URL),
        500.. => ("the server failed", None),
        _ => ("the server refused the request", None),
    }
}

fn explain_network(error: &ureq::Error, scrubber: &Scrubber) -> Explanation {
    match error {
        ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
            ("connection refused".into(), Some("check that the server is running, and its port"))
        }
        ureq::Error::HostNotFound => {
            ("host not found".into(), Some("check the URL and the network"))
        }
        ureq::Error::Timeout(_) => ("timed out while connecting".into(), Some("check the network")),
        // These would quote the URL.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => ("the URL is not valid".into(), None),
        error if error.to_string().contains("UnknownIssuer") => (
            "its certificate is from an authority that is not trusted".into(),
            Some(
                "for a private authority, name its PEM file in NODE_EXTRA_CA_CERTS, or for Codex in CODEX_CA_CERTIFICATE",
            ),
        ),
        ureq::Error::Io(error) => {
            (format!("cannot connect: {}", scrubber.line(&error.to_string())), None)
        }
        error => (format!("cannot connect: {}", scrubber.line(&error.to_string())), None),
    }
}
