//! A small recording HTTP server on the loopback interface, on which the mocks are built.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub url: String,
    /// By lowercase name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_lowercase()).map(String::as_str)
    }

    pub fn path(&self) -> &str {
        self.url.split('?').next().unwrap()
    }

    /// `null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok);
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        };
        let headers: BTreeMap<_, _> = lines.map_while(header).collect();
        let length = headers.get("content-length").map_or(Some(0), |n| n.parse().ok())?;
        let body = std::io::read_to_string(reader.take(length)).ok()?;
        Some(Self { method: words.next()?, url: words.next()?, headers, body })
    }
}

/// The answer to one request. Its body ends when the last holder drops it.
pub struct Responder(TcpStream);

impl Responder {
    pub fn send(mut self, status: u16, headers: &[(&str, &str)], body: &str) {
        let length = body.len().to_string();
        self.head(status, &[headers, &[("Content-Length", &length)]].concat());
        self.write(body);
    }

    pub fn bytes(mut self, body: &[u8]) {
        self.head(200, &[("Content-Length", &body.len().to_string())]);
        let _ = self.0.write_all(body);
    }

    pub fn json(self, status: u16, body: &Value) {
        self.send(status, &[("Content-Type", "application/json")], &body.to_string());
    }

    /// Starts a stream of server-sent events.
    pub fn events(mut self, headers: &[(&str, &str)]) -> Self {
        self.head(200, &[headers, &[("Content-Type", "text/event-stream")]].concat());
        self
    }

    pub fn event(&mut self, name: &str, data: impl std::fmt::Display) {
        self.write(&format!("event: {name}\ndata: {data}\n\n"));
    }

    pub fn write(&mut self, text: &str) {
        // A client may hang up as soon as it has what it wants.
        let _ = self.0.write_all(text.as_bytes());
    }

    /// Says nothing more until the client gives up.
    pub fn stall(mut self) {
        let _ = self.0.read(&mut [0]);
    }

    fn head(&mut self, status: u16, headers: &[(&str, &str)]) {
        let headers: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        self.write(&format!("HTTP/1.1 {status} Status\r\nConnection: close\r\n{headers}\r\n"));
    }
}

pub struct HttpServer {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

impl HttpServer {
    pub fn start(handle: impl Fn(&Request, Responder) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { address, requests: Arc::default(), stopped: Arc::default() };
        let (requests, stopped) = (server.requests.clone(), server.stopped.clone());
        let serve = Arc::new(move |stream: TcpStream| {
            if let Some(request) = Request::read(&stream) {
                requests.lock().unwrap().push(request.clone());
                handle(&request, Responder(stream));
            }
        });
        std::thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for stream in streams.take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        server
    }

    /// `path` starts with a slash, or is empty.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}
