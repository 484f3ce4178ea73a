//! The one HTTP client configuration.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client that trusts the platform's certificates and follows the proxy variables, `NO_PROXY`
/// included. `timeout` bounds a whole call, body and all. An error status is a normal response.
pub fn agent(timeout: Option<Duration>) -> ureq::Agent {
    trusting(RootCerts::PlatformVerifier, timeout)
}

/// The same, trusting the certificates in a PEM file too. Like Node, it passes over a bad file.
pub fn agent_with_roots(file: &Path, timeout: Option<Duration>) -> ureq::Agent {
    let added = rustls_native_certs::load_certs_from_paths(Some(file), None).certs;
    let roots = rustls_native_certs::load_native_certs().certs.into_iter().chain(added);
    trusting(roots.map(|der| Certificate::from_der(&der).to_owned()).into(), timeout)
}

fn trusting(roots: RootCerts, timeout: Option<Duration>) -> ureq::Agent {
    #[allow(deprecated, reason = "the alternative, aws-lc, is a long C build")]
    let ciphers = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(roots)
        .unversioned_rustls_crypto_provider(Arc::new(ciphers))
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("rigger/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(timeout)
        .build()
        .new_agent()
}

/// Whether nobody on the way can read or change what is sent.
pub fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
