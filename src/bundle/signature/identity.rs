//! Who signs: a private key, its certificate, and the certificates that lead to an authority.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use der::oid::db::rfc5912 as oid;
use der::{Any, Decode};
use rustls::SignatureScheme::{ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, RSA_PKCS1_SHA256};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

use super::algorithm::Hash;
use super::certificate::{self, Certificate, Signer};
use crate::model::error::Failure;
use crate::model::text;

pub struct SigningIdentity {
    key: KeyPair,
    pub(super) certificate: Certificate,
    pub(super) intermediates: Vec<Certificate>,
}

struct KeyPair {
    private: Box<dyn rustls::sign::Signer>,
    public: SubjectPublicKeyInfoOwned,
}

impl SigningIdentity {
    /// All are PEM files. The key picks its own certificate, so each file may hold a whole chain.
    pub fn read(certificate: &Path, key: &Path, intermediates: &[PathBuf]) -> anyhow::Result<Self> {
        let mut chain = Certificate::read_all(certificate)?;
        let pair = KeyPair::read(key)?;
        let is_own = |it: &Certificate| {
            it.fields().subject_public_key_info.subject_public_key == pair.public.subject_public_key
        };
        let position = chain.iter().position(is_own).ok_or_else(|| {
            anyhow!("the key in {} does not belong to {}", key.display(), certificate.display())
        })?;
        let own = chain.remove(position);
        let Signer { valid_from, valid_to, .. } = own.signer();
        ensure!(
            own.is_current(),
            "{} is valid only from {valid_from} to {valid_to}",
            certificate.display()
        );
        for path in intermediates {
            chain.extend(Certificate::read_all(path)?);
        }
        let mut seen = foldhash::HashSet::from_iter([own.der.to_vec()]);
        chain.retain(|certificate| seen.insert(certificate.der.to_vec()));
        Ok(Self { key: pair, certificate: own, intermediates: chain })
    }

    /// A new key that exists only in memory, and so can never leak.
    pub fn self_signed() -> anyhow::Result<Self> {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let year = i32::from(der::DateTime::from_system_time(std::time::SystemTime::now())?.year());
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name = rcgen::DistinguishedName::new();
        params.distinguished_name.push(rcgen::DnType::CommonName, "Self-signed bundle");
        params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::CodeSigning];
        params.not_before = rcgen::date_time_ymd(year, 1, 1);
        params.not_after = rcgen::date_time_ymd(year + 10, 12, 31);
        let certificate = Certificate::parse(params.self_signed(&pair)?.der().clone())?;
        let key = KeyPair::parse(&PrivateKeyDer::Pkcs8(pair.serialize_der().into()));
        let key = key.ok_or_else(|| anyhow!("cannot create a key"))?;
        Ok(Self { key, certificate, intermediates: Vec::new() })
    }

    pub fn signer(&self) -> Signer {
        self.certificate.signer()
    }

    pub(super) fn hash(&self) -> Hash {
        if self.key.private.scheme() == ECDSA_NISTP384_SHA384 { Hash::SHA384 } else { Hash::SHA256 }
    }

    pub(super) fn scheme(&self) -> AlgorithmIdentifierOwned {
        let (oid, parameters) = match self.key.private.scheme() {
            ECDSA_NISTP256_SHA256 => (oid::ECDSA_WITH_SHA_256, None),
            ECDSA_NISTP384_SHA384 => (oid::ECDSA_WITH_SHA_384, None),
            _ => (oid::RSA_ENCRYPTION, Some(Any::null())),
        };
        AlgorithmIdentifierOwned { oid, parameters }
    }

    pub(super) fn sign(&self, message: &[u8]) -> anyhow::Result<Vec<u8>> {
        self.key.private.sign(message).map_err(|_| anyhow!("the key cannot sign"))
    }
}

impl KeyPair {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let pem = certificate::read_pem(path)?;
        let refuse = |why: &str| Failure::environment(format!("{} {why}", path.display()));
        if pem.contains("BEGIN ENCRYPTED") || pem.contains("4,ENCRYPTED") {
            let path = path.to_string_lossy();
            let hint = format!("decrypt it: --key <(openssl pkey -in {})", text::shell_word(&path));
            return Err(refuse("is encrypted").hint(hint).into());
        }
        // The parser's own errors may quote a line of the key.
        let der = PrivateKeyDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| refuse("holds no PEM private key"))?;
        Ok(Self::parse(&der).ok_or_else(|| {
            refuse("holds a kind of key that cannot sign a bundle")
                .hint("use RSA of 2048, 3072 or 4096 bits, or ECDSA on P-256 or P-384")
        })?)
    }

    fn parse(der: &PrivateKeyDer) -> Option<Self> {
        let key = rustls::crypto::ring::sign::any_supported_type(der).ok()?;
        let schemes = [RSA_PKCS1_SHA256, ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384];
        let public = SubjectPublicKeyInfoOwned::from_der(&key.public_key()?).ok()?;
        Some(Self { private: key.choose_scheme(&schemes)?, public })
    }
}
