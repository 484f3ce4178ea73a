//! Reads a stream of server-sent events.

use std::io::{BufReader, Read};

use super::link::{self, Incoming, Message};
use super::problem::ProbeProblem;
use crate::model::limits;

#[derive(Default)]
pub struct Event {
    pub name: String,
    pub data: String,
}

pub struct Events<R>(BufReader<R>);

impl<R: Read> Events<R> {
    pub fn new(stream: R) -> Self {
        Self(BufReader::new(stream))
    }

    /// The next event that has data.
    pub fn event(&mut self) -> Result<Event, ProbeProblem> {
        let mut event = Event::default();
        while event.data.len() as u64 <= limits::MCP_MESSAGE_BYTES {
            let line = link::read_line(&mut self.0)?;
            match String::from_utf8_lossy(&line).split_once(':') {
                Some(("event", name)) => event.name = name.trim().to_owned(),
                Some(("data", data)) => event.data.extend([data, "\n"]),
                _ if !line.is_empty() => {}
                _ if event.data.trim().is_empty() => event = Event::default(),
                _ => return Ok(event),
            }
        }
        Err(ProbeProblem::too_large())
    }

    pub fn message(&mut self) -> Incoming {
        loop {
            let event = self.event()?;
            if ["", "message"].contains(&event.name.as_str()) {
                let is_foreign = ProbeProblem::not_mcp("the events are not JSON-RPC");
                return Message::parse(event.data.as_bytes()).ok_or(is_foreign);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_empty_events_and_other_names_are_passed_over() {
        let stream = ": alive\r\n\r\nid: 1\ndata: \n\nevent: tick\ndata: 1\n\n\
                      data:{\"jsonrpc\":\"2.0\",\r\ndata: \"method\":\"a:b\"}\r\n\r\n";
        let mut events = Events::new(stream.as_bytes());
        assert_eq!(events.message().ok().and_then(|sent| sent.method).as_deref(), Some("a:b"));
        assert!(events.message().is_err_and(|it| it.cause.contains("closed")));
    }

    #[test]
    fn an_endless_line_is_cut_off() {
        assert!(
            Events::new(std::io::repeat(b'x')).message().is_err_and(|it| it.cause.contains("MiB"))
        );
    }
}
