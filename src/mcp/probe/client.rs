//! Requests and their answers, within a time budget.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::link::{self, Connection, Message, Outgoing, RpcError};
use super::problem::{ProbeProblem, ProblemKind};
use super::process::Process;
use super::remote::{self, HttpPeer};
use super::{Endpoint, ProbeTarget};

/// How often a wait looks at the clock, the interrupt flag and the process.
const TICK: Duration = Duration::from_millis(25);
/// The time for a process's last output to arrive after it has exited.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub started: Instant,
    pub timeout: Duration,
    pub interrupted: &'a AtomicBool,
}

impl Budget<'_> {
    fn check(self, endpoint: &Endpoint) -> Result<(), ProbeProblem> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(ProbeProblem::of(ProblemKind::Decisive, "interrupted"));
        }
        if self.started.elapsed() < self.timeout {
            return Ok(());
        }
        let late = ProbeProblem::new(format!(
            "timed out: no answer within {} s",
            self.timeout.as_secs_f32()
        ));
        Err(match endpoint {
            Endpoint::Stdio { .. } => {
                late.hint("a first start may be downloading the server; allow it more time")
            }
            _ => late,
        })
    }
}

enum Peer {
    Process(Process),
    Remote(JoinHandle<()>),
}

pub struct ProbeClient<'a> {
    pub target: &'a ProbeTarget,
    /// The first line on stdout that was no protocol message.
    pub noise: Option<ProbeProblem>,
    pub connected: Instant,
    pub revision: Option<&'static str>,
    budget: Budget<'a>,
    link: Connection,
    peer: Peer,
    last_id: u64,
}

impl<'a> ProbeClient<'a> {
    pub fn connect(target: &'a ProbeTarget, budget: Budget<'a>) -> Result<Self, ProbeProblem> {
        budget.check(&target.endpoint)?;
        let connected = Instant::now();
        let (link, wire) = link::pair();
        let remote = |url, headers| {
            HttpPeer::new(url, headers, target.extra_roots.as_deref(), budget.timeout)
        };
        let peer = match &target.endpoint {
            Endpoint::Stdio { command, args, env, cwd } => {
                Peer::Process(Process::start(command, args, env, cwd, wire)?)
            }
            Endpoint::Http { url, headers } => {
                Peer::Remote(remote(url, headers)?.start(false, wire))
            }
            Endpoint::Sse { url, headers } => Peer::Remote(remote(url, headers)?.start(true, wire)),
        };
        Ok(Self { target, noise: None, connected, revision: None, budget, link, peer, last_id: 0 })
    }

    pub fn reconnect(&mut self) -> Result<(), ProbeProblem> {
        let fresh = Self::connect(self.target, self.budget)?;
        std::mem::replace(self, fresh).close();
        Ok(())
    }

    /// Ends the process or the session, and returns the end of what it wrote to stderr.
    pub fn close(self) -> String {
        drop(self.link);
        match self.peer {
            Peer::Process(process) => process.stop(),
            Peer::Remote(worker) => {
                link::wait_until(remote::CLOSING_TIME, || worker.is_finished());
                String::new()
            }
        }
    }

    pub fn notify(&self, method: &str) {
        self.send(json!({"jsonrpc": "2.0", "method": method}));
    }

    /// Waits for the answer until the budget is spent, or for `patience` if that is shorter.
    pub fn request<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        params: Value,
        patience: Option<Duration>,
    ) -> Result<T, ProbeProblem> {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        let budget = patience
            .filter(|patience| self.budget.started.elapsed() + *patience < self.budget.timeout)
            .map_or(self.budget, |timeout| Budget {
                started: Instant::now(),
                timeout,
                ..self.budget
            });
        let answer = self.answer(budget)?;
        if let Some(RpcError { message, code }) = answer.error {
            return Err(ProbeProblem::of(
                ProblemKind::Refusal,
                format!("refused {method}: {message} (error {code})"),
            ));
        }
        serde_json::from_value(answer.result.unwrap_or_default()).map_err(|error| {
            ProbeProblem::new(format!("the server's answer to {method} is not valid: {error}"))
        })
    }

    fn send(&self, body: Value) {
        // A server that has gone, or does not read, shows as a missing answer.
        let _ = self.link.outbox.try_send(Outgoing { body, revision: self.revision });
    }

    fn answer(&mut self, budget: Budget) -> Result<Message, ProbeProblem> {
        loop {
            let message = self.receive(budget)?;
            match (message.method.as_deref(), &message.id) {
                (Some("ping"), Some(id)) => {
                    self.send(json!({"jsonrpc": "2.0", "id": id, "result": {}}))
                }
                (Some(_), Some(id)) => {
                    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                    self.send(json!({"jsonrpc": "2.0", "id": id, "error": error}));
                }
                (None, Some(id)) if *id == self.last_id => return Ok(message),
                // A server that could not read a request does not know its id.
                (None, None) if message.error.is_some() => return Ok(message),
                _ => {}
            }
        }
    }

    fn receive(&mut self, budget: Budget) -> Result<Message, ProbeProblem> {
        loop {
            budget.check(&self.target.endpoint)?;
            // A grandchild can keep the pipe open after the server has died.
            let has_exited = self.exit_status(Duration::ZERO).is_some();
            match self.link.inbox.recv_timeout(if has_exited { LAST_OUTPUT } else { TICK }) {
                Err(RecvTimeoutError::Timeout) if !has_exited => {}
                Err(_) | Ok(Err(ProbeProblem { kind: ProblemKind::Closed, .. })) => {
                    let status =
                        self.exit_status(LAST_OUTPUT * 4).ok_or_else(ProbeProblem::closed)?;
                    return Err(ProbeProblem::of(
                        ProblemKind::Exited,
                        format!("exited before it answered ({status})"),
                    ));
                }
                Ok(Err(noise)) if noise.kind == ProblemKind::Noise => {
                    _ = self.noise.get_or_insert(noise)
                }
                Ok(incoming) => return incoming,
            }
        }
    }

    fn exit_status(&mut self, wait: Duration) -> Option<std::process::ExitStatus> {
        match &mut self.peer {
            Peer::Process(process) => process.exit_status(wait),
            Peer::Remote(_) => None,
        }
    }
}
