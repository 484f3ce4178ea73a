//! Files behind a URL. Bundles are cached by their SHA-256.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{Response, StatusCode, header};
use url::Url;

use super::cache::{self, Cache};
use super::{Gone, RemoteAddress, Revision, Want};
use crate::model::error::Failure;
use crate::model::limits;
use crate::security::credentials;
use crate::sys::{digest, http, progress};

const REDIRECTS: usize = 10;
const STALL: Duration = Duration::from_secs(30);

pub fn open(
    cache: &Cache,
    address: &RemoteAddress,
    want: &Want,
) -> anyhow::Result<(Revision, PathBuf)> {
    let Some(revision) = cache.resolve_offline(address, None, want)? else {
        let sha256 = download(cache, address, None)?;
        let (path, revision) = (cached_path(cache, &sha256), Revision::of_archive(sha256));
        cache.remember(address, None, &revision)?;
        return Ok((revision, path));
    };
    let expected = revision.sha256.as_deref().unwrap_or_default().to_ascii_lowercase();
    let path = cached_path(cache, &expected);
    if !hash_file(&path).is_ok_and(|found| found == expected) {
        if !cache.may_fetch(want) {
            return Err(cache.missing(&format!("{address} at {revision}")).into());
        }
        download(cache, address, Some(&expected))?;
    }
    Ok((revision, path))
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    digest::sha256_of_stream(fs_err::File::open(path)?, |_| Ok(()))
}

/// The error for an archive that is not the one that was recorded.
pub fn changed(place: impl std::fmt::Display, expected: &str, found: &str) -> anyhow::Error {
    let failure = Failure::request(format!("{place} has changed since it was recorded"))
        .details([format!("recorded SHA-256: {expected}"), format!("actual SHA-256:   {found}")]);
    Gone::because(failure.hint(
        "if you trust the new content, `rigger update` takes it (in a project, with --scope project)",
    ))
}

fn cached_path(cache: &Cache, sha256: &str) -> PathBuf {
    cache.downloads().join(format!("{sha256}.mcpb"))
}

/// Streams the file into the cache and returns its hash.
fn download(
    cache: &Cache,
    address: &RemoteAddress,
    expected: Option<&str>,
) -> anyhow::Result<String> {
    let context = || format!("cannot download {address}");
    let message = credentials::mask(&format!("Downloading {address}")).into_owned();
    let waiting = progress::spinner(&message);
    let client = Downloader::new(cache, address)?;
    let body = client.get(client.first.clone()).with_context(context)?.1.into_body();
    drop(waiting);
    if body.content_length().is_some_and(|length| length > limits::ARCHIVE_BYTES) {
        let limit = limits::ARCHIVE_BYTES >> 20;
        return Err(Failure::request(format!("{address} is over the limit of {limit} MiB")).into());
    }
    let progress = progress::bytes(body.content_length(), &message);
    let mut file = cache::temporary_file(&cache.downloads())?;
    let reader = body.into_with_config().limit(limits::ARCHIVE_BYTES).reader();
    let found = digest::sha256_of_stream(reader, |chunk| {
        progress.inc(chunk.len() as u64);
        file.write_all(chunk)
    })
    .with_context(context)?;
    if let Some(expected) = expected.filter(|expected| *expected != found) {
        return Err(changed(address, expected, &found));
    }
    file.persist(cached_path(cache, &found))?;
    Ok(found)
}

/// Requests on behalf of one source.
pub struct Downloader<'a> {
    address: &'a RemoteAddress,
    /// The source's own URL.
    pub first: Url,
    agent: ureq::Agent,
    gate: &'a cache::Gate,
}

impl<'a> Downloader<'a> {
    pub fn new(cache: &'a Cache, address: &'a RemoteAddress) -> Result<Self, Failure> {
        let first =
            address.request_url().ok_or_else(|| Failure::request("the address is not a URL"))?;
        Ok(Self { address, first, agent: http::agent(None), gate: &cache.gate })
    }

    /// The URL that answered, and the body.
    pub fn bytes(&self, url: Url, limit: u64) -> anyhow::Result<(Url, Vec<u8>)> {
        let (url, response) = self.get(url)?;
        let mut bytes = Vec::new();
        let size = response.into_body().into_reader().take(limit + 1).read_to_end(&mut bytes)?;
        anyhow::ensure!(size as u64 <= limit, "the file is over the limit of {} MiB", limit >> 20);
        Ok((url, bytes))
    }

    /// Follows redirects here, so that every hop is checked and the login stays with its own host.
    fn get(&self, mut url: Url) -> Result<(Url, Response<ureq::Body>), Failure> {
        let Self { address, first, agent, gate } = self;
        for _ in 0..=REDIRECTS {
            gate(url.as_str().split('?').next().unwrap_or_default())?;
            check_transport(&url, first)?;
            let mut config = agent.get(url.as_str()).config();
            if http::is_loopback(&url) {
                // Through a proxy it would cross the network, to reach the wrong machine.
                config = config.proxy(None);
            }
            let mut request = config.max_redirects(0).timeout_per_read(Some(STALL)).build();
            if let Some(login) = address.login().filter(|_| url.origin() == first.origin()) {
                let pair =
                    format!("{}:{}", login.user, login.password.as_deref().unwrap_or_default());
                let value = format!("Basic {}", BASE64_STANDARD.encode(pair));
                request = request.header(header::AUTHORIZATION, value);
            }
            let response = request.call().map_err(no_answer)?;
            let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
            match (response.status(), location.and_then(|to| url.join(to).ok())) {
                (StatusCode::OK, _) => return Ok((url, response)),
                (status, Some(next)) if status.is_redirection() => url = next,
                (status, _) => return Err(refused(status)),
            }
        }
        Err(Failure::environment(format!("the server redirects more than {REDIRECTS} times")))
    }
}

/// What is downloaded will run or be obeyed, so nobody on the way may be able to change it.
fn check_transport(url: &Url, first: &Url) -> Result<(), Failure> {
    match (url.scheme(), first.scheme()) {
        ("https", _) => Ok(()),
        ("http", "http") if http::is_loopback(url) => Ok(()),
        (scheme, _) => {
            let host = url.host_str().unwrap_or_default();
            Err(Failure::request(format!("{scheme}://{host} is not encrypted"))
                .hint("use an https:// address, or download the file and install it by its path"))
        }
    }
}

fn no_answer(error: ureq::Error) -> Failure {
    // This is the one error that quotes the URL, whose query may be secret.
    let cause = match error {
        ureq::Error::BadUri(_) => "the address is not valid".to_owned(),
        other => other.to_string(),
    };
    let hint = if cause.contains("certificate") {
        "if a private authority signed it, add that authority to the system's trusted ones; \
         on Linux, SSL_CERT_FILE can name its PEM file"
    } else {
        "check the address, your network and HTTPS_PROXY"
    };
    Failure::environment(cause).hint(hint)
}

fn refused(status: StatusCode) -> Failure {
    Failure::environment(format!("the server answered {status}")).hint(match status.as_u16() {
        401 | 403 | 404 => {
            "check the address; if the file is private, download it and install it by its path"
        }
        _ => "try again later",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only_and_never_a_downgrade() {
        let allowed = |url: &str, first: &str| {
            check_transport(&url.parse().unwrap(), &first.parse().unwrap()).is_ok()
        };
        for url in ["https://a.test", "http://localhost", "http://127.0.0.1:1", "http://[::1]"] {
            assert!(allowed(url, url), "{url}");
        }
        assert!(!allowed("http://a.test", "http://a.test"));
        assert!(!allowed("http://localhost.a.test", "http://localhost"));
        assert!(!allowed("http://localhost", "https://a.test"));
    }
}
