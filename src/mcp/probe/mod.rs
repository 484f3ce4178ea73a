//! Proves that an MCP server works: starts it or connects to it, shakes hands and lists its tools.

mod client;
mod handshake;
mod link;
mod problem;
mod process;
mod remote;
mod scrub;
mod sse;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::Serialize;

use client::{Budget, ProbeClient};
use problem::ProbeProblem;
use scrub::Scrubber;

use crate::mcp::tools::Definitions;
use crate::model::text;
use crate::sys::parallel;

/// More would slow each other's start, and so distort the times reported.
const SERVERS_AT_ONCE: usize = 8;

/// A server with every reference replaced by its value. It holds secrets, hence no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Stdio {
        command: String,
        args: Vec<String>,
        /// All that the server gets.
        env: Vec<(String, String)>,
        cwd: PathBuf,
    },
    /// Streamable HTTP.
    Http {
        url: String,
        headers: Vec<(String, String)>,
    },
    Sse {
        url: String,
        headers: Vec<(String, String)>,
    },
}

#[derive(Clone)]
pub struct ProbeTarget {
    pub endpoint: Endpoint,
    /// Whether the older transport is tried where streamable HTTP fails.
    pub falls_back_to_sse: bool,
    /// A file of certificates to trust beside the platform's.
    pub extra_roots: Option<PathBuf>,
    /// Values to blank out of everything that the server says.
    pub secrets: Vec<String>,
}

/// The protocol revisions that a server or a client speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Revisions {
    /// Those that open with `initialize`.
    Earlier,
    /// The one that has no handshake.
    Current,
    Both,
}

impl Revisions {
    /// Why a server with these revisions cannot serve a client with `spoken`, if it cannot.
    pub fn mismatch(self, spoken: Self, client: &str) -> Option<Unhealthy> {
        let current = handshake::CURRENT;
        let (cause, hint) = match (self, spoken) {
            (Self::Current, Self::Earlier) => (
                format!(
                    "speaks only protocol revision {current}, which {client} does not use here"
                ),
                "use a release of the server that also speaks an earlier revision",
            ),
            (Self::Earlier, Self::Current) => (
                format!("lacks protocol revision {current}, which {client} is set to require"),
                "set the entry's \"protocol\" to \"auto\"",
            ),
            _ => return None,
        };
        Some(Unhealthy { cause, hint: Some(hint.to_owned()), stderr_tail: Vec::new() })
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Healthy {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The newest protocol revision for which the handshake succeeded.
    pub protocol: String,
    #[serde(skip)]
    pub revisions: Revisions,
    pub tools: Vec<String>,
    #[serde(skip)]
    pub definitions: Definitions,
    /// From the start of the process or connection to the answer to the handshake.
    pub startup_ms: u64,
    /// A breach of the protocol that the assistants put up with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unhealthy {
    pub cause: String,
    pub hint: Option<String>,
    pub stderr_tail: Vec<String>,
}

/// Gives one result per target, in order. `timeout` applies to each on its own. Every process
/// started has ended on return, which setting `interrupted` brings forward.
pub fn probe_all(
    targets: &[ProbeTarget],
    timeout: Duration,
    interrupted: &AtomicBool,
) -> Vec<Result<Healthy, Unhealthy>> {
    parallel::on_threads(targets, SERVERS_AT_ONCE, |target| {
        let probe = |target: &ProbeTarget| {
            probe(target, Budget { started: Instant::now(), timeout, interrupted })
        };
        probe(target).or_else(|failure| match target.endpoint.clone() {
            Endpoint::Http { url, headers } if target.falls_back_to_sse => {
                probe(&ProbeTarget { endpoint: Endpoint::Sse { url, headers }, ..target.clone() })
                    .or(Err(failure))
            }
            _ => Err(failure),
        })
    })
}

fn probe(target: &ProbeTarget, budget: Budget) -> Result<Healthy, Unhealthy> {
    let scrubber = Scrubber::new(&target.secrets);
    let unhealthy = |problem: ProbeProblem, stderr: &str| Unhealthy {
        cause: scrubber.line(&problem.cause),
        hint: problem.hint.map(str::to_owned),
        stderr_tail: scrubber.tail(stderr),
    };
    let mut client =
        ProbeClient::connect(target, budget).map_err(|problem| unhealthy(problem, ""))?;
    let outcome = handshake::examine(&mut client);
    let noise = client.noise.take().map(|noise| scrubber.line(&noise.cause));
    let stderr = client.close();
    let found = outcome.map_err(|problem| {
        let failure = unhealthy(problem, &stderr);
        Unhealthy { cause: text::join([&failure.cause].into_iter().chain(&noise), "; "), ..failure }
    })?;
    let blank = |(name, fields): (&String, &std::collections::BTreeMap<String, String>)| {
        let fields = fields.iter().map(|(key, text)| (key.clone(), scrubber.blank(text)));
        (scrubber.blank(name), fields.collect())
    };
    Ok(Healthy {
        definitions: found.definitions.iter().map(blank).collect(),
        name: found.name.map(|name| scrubber.line(&name)),
        version: found.version.map(|version| scrubber.line(&version)),
        tools: found.tools.iter().map(|tool| scrubber.line(tool)).collect(),
        warning: noise,
        ..found
    })
}
