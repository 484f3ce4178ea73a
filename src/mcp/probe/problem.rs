//! Why a server failed, and how to say so.

use std::io::ErrorKind;

use ureq::http::StatusCode;

use crate::model::limits;

const CHECK_URL: &str = "check the URL, and whether the transport is http or sse";

/// The cause may hold secrets until it is scrubbed, hence no `Debug`.
pub struct ProbeProblem {
    pub kind: ProblemKind,
    pub cause: String,
    pub hint: Option<&'static str>,
}

/// What the conversation with the server tells apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProblemKind {
    /// A line on stdout that is no protocol message.
    Noise,
    Closed,
    Exited,
    /// The server read the request and turned it down, so another might succeed.
    Refusal,
    /// Says more than a refusal that came before.
    Decisive,
    Other,
}

impl ProbeProblem {
    pub fn new(cause: impl Into<String>) -> Self {
        Self::of(ProblemKind::Other, cause)
    }

    pub fn of(kind: ProblemKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), hint: None }
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub fn closed() -> Self {
        Self::of(ProblemKind::Closed, "closed the connection before it answered")
    }

    pub fn too_large() -> Self {
        Self::new(format!("sent a message of over {} MiB", limits::MCP_MESSAGE_BYTES >> 20))
    }

    pub fn not_mcp(why: &str) -> Self {
        Self::new(format!("not an MCP endpoint: {why}")).hint(CHECK_URL)
    }

    pub fn of_status(status: StatusCode, message: Option<String>, sent_headers: bool) -> Self {
        let (status, detail) = (status.as_u16(), message.map(|message| format!(": {message}")));
        let (cause, hint) = match status {
            401 if sent_headers => (
                "the credentials were rejected, or a login is needed",
                Some("check that the token is current and meant for this server"),
            ),
            401 => ("login needed", Some("log in to it from your assistant, or give it a token")),
            403 => (
                "access denied",
                Some("check that the token or account has the needed permissions"),
            ),
            404 | 405 | 406 | 415 => ("not an MCP endpoint", Some(CHECK_URL)),
            500.. => ("the server failed", None),
            _ => ("the server refused the request", None),
        };
        let kind =
            if matches!(status, 400 | 404) { ProblemKind::Refusal } else { ProblemKind::Other };
        Self { kind, cause: format!("{cause} (HTTP {status}){}", detail.unwrap_or_default()), hint }
    }
}

impl From<ureq::Error> for ProbeProblem {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
                Self::new("connection refused").hint("check that the server is running, and its port")
            }
            ureq::Error::HostNotFound => Self::new("host not found").hint("check the URL and the network"),
            ureq::Error::Timeout(_) => Self::new("timed out while connecting").hint("check the network"),
            ureq::Error::BodyExceedsLimit(_) => Self::too_large(),
            // These would quote the URL.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => Self::new("the URL is not valid"),
            error if error.to_string().contains("UnknownIssuer") => {
                Self::new("the server's certificate is from an authority that is not trusted").hint(
                    "for a private authority, name its PEM file in NODE_EXTRA_CA_CERTS, or for Codex in CODEX_CA_CERTIFICATE",
                )
            }
            ureq::Error::Io(error) => Self::new(format!("cannot connect: {error}")),
            error => Self::new(format!("cannot connect: {error}")),
        }
    }
}
