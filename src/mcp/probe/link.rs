//! What every transport offers: a queue of messages each way, served by threads of its own, so
//! that a server which stalls never blocks the deadline or an interrupt.

use std::io::{BufRead, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

use super::problem::ProbeProblem;
use crate::model::limits;

const QUEUE_LENGTH: usize = 16;

/// A JSON-RPC request, notification or response from the server.
#[derive(Deserialize)]
pub struct Message {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub result: Option<Value>,
    pub error: Option<RpcError>,
}

#[derive(Deserialize)]
pub struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
}

impl Message {
    /// `None` for anything else, JSON log lines included.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let value: Value = serde_json::from_slice(bytes).ok()?;
        value.get("jsonrpc")?;
        serde_json::from_value(value).ok()
    }
}

pub struct Outgoing {
    pub body: Value,
    /// The revision in force; there is none until `initialize` is answered.
    pub revision: Option<&'static str>,
}

impl Outgoing {
    /// The method, if this message expects an answer.
    pub fn request_method(&self) -> Option<&str> {
        self.body.get("id").and(self.body.get("method")?.as_str())
    }
}

pub type Incoming = Result<Message, ProbeProblem>;

/// The client's end.
pub struct Connection {
    pub outbox: SyncSender<Outgoing>,
    pub inbox: Receiver<Incoming>,
}

/// The transport's end.
pub struct Wire {
    pub to_send: Receiver<Outgoing>,
    pub received: SyncSender<Incoming>,
}

pub fn pair() -> (Connection, Wire) {
    let (outbox, to_send) = sync_channel(QUEUE_LENGTH);
    let (received, inbox) = sync_channel(QUEUE_LENGTH);
    (Connection { outbox, inbox }, Wire { to_send, received })
}

/// One line without its ending. The end of the input is [`ProbeProblem::closed`].
pub fn read_line(reader: &mut impl BufRead) -> Result<Vec<u8>, ProbeProblem> {
    let mut line = Vec::new();
    match reader.take(limits::MCP_MESSAGE_BYTES).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => Err(ProbeProblem::closed()),
        Ok(length) if length as u64 == limits::MCP_MESSAGE_BYTES => Err(ProbeProblem::too_large()),
        Ok(_) => {
            line.pop_if(|last| *last == b'\n');
            line.pop_if(|last| *last == b'\r');
            Ok(line)
        }
    }
}

/// Whether `is_done` came true within `limit`.
pub fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() >= limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
