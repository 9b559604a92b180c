//! An HTTP server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// In lower case.
    pub headers: Vec<String>,
    pub body: String,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut stream = BufReader::new(stream);
        let mut head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let path = head.next()?.split(' ').nth(1)?.to_owned();
        let headers: Vec<_> = head.map(|line| line.to_lowercase()).collect();
        let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        Some(Self { path, headers, body: std::io::read_to_string(stream.take(length.unwrap_or(0))).ok()? })
    }
}

pub struct Reply(String);

impl Reply {
    pub fn ok(body: &str) -> Self {
        Self::raw(&format!("200 OK\r\nContent-Length: {}", body.len()), body)
    }

    pub fn not_found() -> Self {
        Self::raw("404 Not Found\r\nContent-Length: 0", "")
    }

    /// The head is the status and the headers.
    pub fn raw(head: &str, body: &str) -> Self {
        Self(format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}"))
    }
}

impl Server {
    /// It answers each path until the test ends.
    pub fn start(answer: impl Fn(&str) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = Request::read(&stream) else { continue };
                requests.lock().unwrap().push(request.clone());
                _ = stream.write_all(answer(&request.path).0.as_bytes());
            }
        });
        server
    }

    /// What it has been asked for.
    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.path).collect()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
