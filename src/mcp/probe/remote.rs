//! The two HTTP transports: streamable HTTP, and the older SSE.

use std::path::Path;
use std::sync::mpsc::SyncSender;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ureq::Body;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, header};
use url::Url;

use super::handshake::CURRENT;
use super::link::{Incoming, Message, Outgoing, Wire};
use super::problem::ProbeProblem;
use super::sse::Events;
use crate::model::limits;
use crate::sys::http;

const SESSION: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";
const REDIRECTS: usize = 5;
/// How long the request that ends a session may delay the report.
pub const CLOSING_TIME: Duration = Duration::from_millis(500);

pub struct HttpPeer {
    agent: ureq::Agent,
    url: Url,
    /// The configured ones, which may be credentials.
    headers: HeaderMap,
    session: Option<HeaderValue>,
    /// The revision that the session was opened for.
    revision: Option<&'static str>,
}

impl HttpPeer {
    pub fn new(
        url: &str,
        headers: &[(String, String)],
        extra_roots: Option<&Path>,
        timeout: Duration,
    ) -> Result<Self, ProbeProblem> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let header = |(name, value): &(String, String)| {
            let parsed = HeaderName::try_from(name).ok().zip(value.trim().parse().ok());
            parsed.ok_or_else(|| {
                ProbeProblem::new(format!(
                    "the header {name} holds a character that HTTP does not allow"
                ))
                .hint("look for a line break in its value")
            })
        };
        // Later than the client's own deadline, this only ends abandoned threads.
        let timeout = timeout.checked_add(CLOSING_TIME);
        Ok(Self {
            url: url.ok_or(ProbeProblem::new("the URL is not a valid http or https address"))?,
            headers: headers.iter().map(header).collect::<Result<_, _>>()?,
            agent: match extra_roots {
                Some(file) => http::agent_with_roots(file, timeout),
                None => http::agent(timeout),
            },
            session: None,
            revision: None,
        })
    }

    /// Starts the thread that sends.
    pub fn start(self, is_sse: bool, wire: Wire) -> JoinHandle<()> {
        thread::spawn(move || {
            if let Err(problem) = if is_sse { self.sse(&wire) } else { self.streamable(&wire) } {
                let _ = wire.received.send(Err(problem));
            }
        })
    }

    fn streamable(mut self, wire: &Wire) -> Result<(), ProbeProblem> {
        for outgoing in &wire.to_send {
            if let Err(problem) = self.exchange(&outgoing, &wire.received) {
                let _ = wire.received.send(Err(problem));
            }
        }
        if self.session.is_some() {
            self.call(Method::DELETE, self.session_headers(), "")?;
        }
        Ok(())
    }

    fn sse(mut self, wire: &Wire) -> Result<(), ProbeProblem> {
        let accept =
            HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(EVENT_STREAM))]);
        let response = self.call(Method::GET, accept, "")?;
        if !is_event_stream(&response) {
            return Err(unexpected_content(&response));
        }
        let mut events = Events::new(response.into_body().into_reader());
        let first = events.event()?;
        let address = self.url.join(first.data.trim()).ok().filter(|_| first.name == "endpoint");
        let address =
            address.ok_or(ProbeProblem::not_mcp("the stream names no address for messages"))?;
        if address.origin() != self.url.origin() {
            return Err(sent_elsewhere(&address));
        }
        self.url = address;
        forward(events, wire.received.clone(), |_| false);
        wire.to_send.iter().try_for_each(|outgoing| self.post(&outgoing).map(drop))
    }

    fn exchange(
        &mut self,
        outgoing: &Outgoing,
        received: &SyncSender<Incoming>,
    ) -> Result<(), ProbeProblem> {
        let response = self.post(outgoing)?;
        match outgoing.request_method() {
            None => return Ok(()),
            Some("initialize") => self.session = response.headers().get(SESSION).cloned(),
            Some(_) => {}
        }
        if is_event_stream(&response) {
            let events = Events::new(response.into_body().into_reader());
            forward(events, received.clone(), |message| message.method.is_none());
        } else {
            let unexpected = unexpected_content(&response);
            let _ = received.send(Message::parse(&read_body(response)?).ok_or(unexpected));
        }
        Ok(())
    }

    fn post(&mut self, outgoing: &Outgoing) -> Result<Response<Body>, ProbeProblem> {
        let mut headers = HeaderMap::new();
        if outgoing.revision == Some(CURRENT) {
            headers.insert("mcp-protocol-version", HeaderValue::from_static(CURRENT));
            if let Some(method) = outgoing.request_method().and_then(|name| name.parse().ok()) {
                headers.insert("mcp-method", method);
            }
        } else {
            self.revision = outgoing.revision;
            headers = self.session_headers();
        }
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        self.call(Method::POST, headers, &outgoing.body.to_string())
    }

    fn session_headers(&self) -> HeaderMap {
        let revision = self.revision.map(HeaderValue::from_static);
        [(SESSION, self.session.clone()), ("mcp-protocol-version", revision)]
            .into_iter()
            .filter_map(|(name, value)| Some((HeaderName::from_static(name), value?)))
            .collect()
    }

    /// Follows redirects itself, since a client library forwards headers that it does not know to
    /// be credentials.
    fn call(
        &mut self,
        method: Method,
        own: HeaderMap,
        body: &str,
    ) -> Result<Response<Body>, ProbeProblem> {
        let mut headers = self.headers.clone();
        headers.extend(own);
        for _ in 0..=REDIRECTS {
            let response = self.send(&method, &headers, body)?;
            let Some(next) = self.redirection(&response) else { return self.accepted(response) };
            let keeps_method =
                method == Method::GET || [307, 308].contains(&response.status().as_u16());
            let is_private = !self.headers.is_empty() || self.session.is_some();
            if !keeps_method || is_private && next.origin() != self.url.origin() {
                return Err(sent_elsewhere(&next));
            }
            self.url = next;
        }
        Err(ureq::Error::TooManyRedirects.into())
    }

    fn redirection(&self, response: &Response<Body>) -> Option<Url> {
        let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
        self.url.join(location).ok().filter(|_| response.status().is_redirection())
    }

    fn send(
        &self,
        method: &Method,
        headers: &HeaderMap,
        body: &str,
    ) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::builder().method(method).uri(self.url.as_str()).body(())?;
        request.headers_mut().clone_from(headers);
        let proxy = self.agent.config().proxy().filter(|_| !http::is_loopback(&self.url)).cloned();
        let request = self.agent.configure_request(request).max_redirects(0).proxy(proxy).build();
        if body.is_empty() {
            self.agent.run(request)
        } else {
            self.agent.run(request.map(|()| body))
        }
    }

    fn accepted(&self, response: Response<Body>) -> Result<Response<Body>, ProbeProblem> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let error = read_body(response).ok().and_then(|body| Message::parse(&body)?.error);
        Err(ProbeProblem::of_status(
            status,
            error.map(|error| error.message),
            !self.headers.is_empty(),
        ))
    }
}

fn sent_elsewhere(url: &Url) -> ProbeProblem {
    let origin = url.origin().ascii_serialization();
    ProbeProblem::new(format!("redirects to {origin}, and nothing was sent there"))
        .hint("if the server has moved, give its new URL; a login page means it needs a login")
}

fn read_body(response: Response<Body>) -> Result<Vec<u8>, ureq::Error> {
    response.into_body().into_with_config().limit(limits::MCP_MESSAGE_BYTES).read_to_vec()
}

fn is_event_stream(response: &Response<Body>) -> bool {
    response.body().mime_type().is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM))
}

fn unexpected_content(response: &Response<Body>) -> ProbeProblem {
    match response.body().mime_type() {
        Some("text/html") => ProbeProblem::not_mcp("the answer is a web page"),
        Some(kind) => ProbeProblem::not_mcp(&format!("the answer is other content ({kind})")),
        None => ProbeProblem::not_mcp("the answer holds no message"),
    }
}

/// Passes messages on from a thread of their own, so that a ping can be answered meanwhile.
fn forward(
    mut events: Events<ureq::BodyReader<'static>>,
    received: SyncSender<Incoming>,
    is_last: fn(&Message) -> bool,
) {
    thread::spawn(move || {
        loop {
            let incoming = events.message();
            let goes_on = incoming.as_ref().is_ok_and(|message| !is_last(message));
            if received.send(incoming).is_err() || !goes_on {
                break;
            }
        }
    });
}
