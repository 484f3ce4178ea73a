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

use client::{Budget, Client};
use problem::Problem;
use scrub::Scrubber;

use crate::parallel;

/// More would slow each other's start, and so distort the times reported.
const SERVERS_AT_ONCE: usize = 8;

/// A server with every reference replaced by its value. It holds secrets, hence no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Stdio {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
        /// Whether `env` adds to this process's environment, or is all there is.
        inherit_env: bool,
        cwd: Option<PathBuf>,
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
pub struct Target {
    pub endpoint: Endpoint,
    /// Values to blank out of everything that the server says.
    pub secrets: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Healthy {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The newest protocol revision for which the handshake succeeded.
    pub protocol: String,
    pub tools: Vec<String>,
    /// From the start of the process or connection to the answer to the handshake.
    pub startup_ms: u64,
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
    targets: &[Target],
    timeout: Duration,
    interrupted: &AtomicBool,
) -> Vec<Result<Healthy, Unhealthy>> {
    parallel::on_threads(targets, SERVERS_AT_ONCE, |target| {
        probe(target, Budget { started: Instant::now(), timeout, interrupted })
    })
}

fn probe(target: &Target, budget: Budget) -> Result<Healthy, Unhealthy> {
    let scrubber = Scrubber::new(&target.secrets);
    let unhealthy = |problem: Problem, stderr: &str| {
        let (cause, hint) = problem.explain(&target.endpoint, &scrubber);
        Unhealthy { cause, hint: hint.map(str::to_owned), stderr_tail: scrubber.tail(stderr) }
    };
    let mut client =
        Client::connect(&target.endpoint, budget).map_err(|problem| unhealthy(problem, ""))?;
    let outcome = handshake::examine(&mut client);
    let stderr = client.close();
    let found = outcome.map_err(|problem| unhealthy(problem, &stderr))?;
    Ok(Healthy {
        name: found.name.map(|name| scrubber.line(&name)),
        version: found.version.map(|version| scrubber.line(&version)),
        tools: found.tools.iter().map(|tool| scrubber.line(tool)).collect(),
        ..found
    })
}
