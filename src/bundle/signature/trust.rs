//! Whether anyone vouches for a signer.

use std::path::PathBuf;

use der::oid::ObjectIdentifier;
use der::oid::db::rfc5280::ID_KP_CODE_SIGNING;
use der::{Any, Decode, Encode};
use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, Error, KeyUsage};

use super::Signature;
use super::algorithm::{self, Hash};
use super::certificate::Certificate;

static CODE_SIGNING: ObjectIdentifier = ID_KP_CODE_SIGNING;
const NOT_CURRENT: &str = "a certificate has expired or is not valid yet";

/// The system's root certificates, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace, and any others.
#[derive(Debug, Default)]
pub struct Authorities {
    added: Vec<CertificateDer<'static>>,
}

impl Authorities {
    /// Adds the certificates in these PEM files.
    pub fn with_files(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut added = Vec::new();
        for path in paths {
            added.extend(Certificate::read_all(path)?.into_iter().map(|it| it.der));
        }
        Ok(Self { added })
    }

    /// Judged by today's date, since the time in a signature is only the signer's word.
    pub(super) fn judge(&self, certificate: &Certificate, others: &[Certificate]) -> Signature {
        let mut roots = rustls_native_certs::load_native_certs().certs;
        roots.extend(self.added.iter().cloned());
        let (signer, fields) = (certificate.signer(), certificate.fields());
        let verdict = if roots.contains(&certificate.der) {
            current(certificate)
        } else if fields.subject == fields.issuer {
            return Signature::SelfSigned { signer };
        } else if fields.version == x509_cert::Version::V1 {
            issued_by_root(certificate, &roots)
        } else {
            chain(certificate, others, &roots).map_err(explain)
        };
        match verdict {
            Ok(()) => Signature::Trusted { signer },
            Err(reason) => Signature::Untrusted { signer, reason },
        }
    }
}

fn current(certificate: &Certificate) -> Result<(), String> {
    if certificate.is_current() { Ok(()) } else { Err(NOT_CURRENT.into()) }
}

fn chain(own: &Certificate, others: &[Certificate], roots: &[CertificateDer]) -> Result<(), Error> {
    let anchors: Vec<_> = roots.iter().flat_map(webpki::anchor_from_trusted_cert).collect();
    let intermediates: Vec<_> = others.iter().map(|other| other.der.clone()).collect();
    // A web server's certificate is easy to get, and must not pass for a publisher's.
    let usage = KeyUsage::required_if_present(CODE_SIGNING.as_bytes());
    let (algorithms, now) = (webpki::ALL_VERIFICATION_ALGS, UnixTime::now());
    let own = EndEntityCert::try_from(&own.der)?;
    own.verify_for_usage(algorithms, &anchors, &intermediates, now, usage, None, None).map(drop)
}

fn explain(error: Error) -> String {
    match error {
        Error::UnknownIssuer => "the signer's issuer is not a trusted authority".into(),
        Error::CertExpired { .. } | Error::CertNotValidYet { .. } => NOT_CURRENT.into(),
        Error::RequiredEkuNotFoundContext(_) => {
            "the signer's certificate is not for code signing".into()
        }
        Error::CaUsedAsEndEntity => {
            "the signer's certificate is an authority's, not a signer's".into()
        }
        other => format!("the signer's certificate chain is not valid ({other})"),
    }
}

/// `openssl x509 -req` issues version 1 certificates, which webpki does not read. They have no
/// extensions, so where a root without constraints issued one, its signature is all there is to check.
fn issued_by_root(own: &Certificate, roots: &[CertificateDer]) -> Result<(), String> {
    let issued = |root: &CertificateDer| {
        let is_unconstrained =
            webpki::anchor_from_trusted_cert(root).ok()?.name_constraints.is_none();
        let root = x509_cert::Certificate::from_der(root).ok()?.tbs_certificate;
        if !is_unconstrained || root.subject != own.fields().issuer {
            return None;
        }
        let signed = Vec::<Any>::from_der(&own.der).ok()?.first()?.to_der().ok()?;
        let hash = Hash::named(own.parsed.signature_algorithm.oid)?;
        let signature = own.parsed.signature.raw_bytes();
        algorithm::is_signed(&root.subject_public_key_info, hash, &signed, signature)
    };
    if !roots.iter().any(|root| issued(root) == Some(true)) {
        return Err(
            "the signer's version 1 certificate does not come straight from a trusted authority"
                .into(),
        );
    }
    current(own)
}
