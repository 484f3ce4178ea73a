//! An X.509 certificate, kept with the exact bytes that its issuer signed.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use der::Decode;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_cert::TbsCertificate;
use x509_cert::time::Time;

use crate::model::{limits, text};
use crate::sys::digest;

#[derive(Debug, Clone)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub parsed: x509_cert::Certificate,
}

/// What a certificate says about its holder.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Signer {
    pub subject: String,
    pub issuer: String,
    /// RFC 3339, in UTC.
    pub valid_from: String,
    pub valid_to: String,
    /// The SHA-256 of the certificate, in hexadecimal.
    pub fingerprint: String,
}

impl Certificate {
    pub fn parse(der: CertificateDer<'static>) -> der::Result<Self> {
        Ok(Self { parsed: x509_cert::Certificate::from_der(&der)?, der })
    }

    /// Every certificate in a PEM file; at least one.
    pub fn read_all(path: &Path) -> anyhow::Result<Vec<Self>> {
        let pem = read_pem(path)?;
        let all = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| Ok(Self::parse(der?)?));
        let all: Vec<_> = (all.collect::<anyhow::Result<_>>())
            .with_context(|| format!("{} holds a damaged certificate", path.display()))?;
        ensure!(!all.is_empty(), "{} holds no PEM certificate", path.display());
        Ok(all)
    }

    pub fn fields(&self) -> &TbsCertificate {
        &self.parsed.tbs_certificate
    }

    pub fn is_current(&self) -> bool {
        let validity = self.fields().validity;
        let period = validity.not_before.to_system_time()..=validity.not_after.to_system_time();
        period.contains(&std::time::SystemTime::now())
    }

    pub fn signer(&self) -> Signer {
        let fields = self.fields();
        let shown = |time: Time| time.to_date_time().to_string();
        Signer {
            subject: fields.subject.to_string(),
            issuer: fields.issuer.to_string(),
            valid_from: shown(fields.validity.not_before),
            valid_to: shown(fields.validity.not_after),
            fingerprint: digest::sha256(&self.der),
        }
    }
}

pub fn read_pem(path: &Path) -> anyhow::Result<String> {
    // A pipe is welcome here, so that a key need never be a file.
    let mut pem = String::new();
    let mut reader = fs_err::File::open(path)?.take(limits::FILE_BYTES);
    reader
        .read_to_string(&mut pem)
        .with_context(|| format!("{} is not a PEM file", path.display()))?;
    Ok(text::without_bom(&pem).to_owned())
}
