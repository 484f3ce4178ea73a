//! The hashes and signature schemes that are accepted: SHA-2 with RSA PKCS#1 v1.5 or ECDSA.

use der::oid::ObjectIdentifier;
use der::oid::db::rfc5912 as oid;
use ring::digest;
use ring::signature::{self as scheme, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    /// From the identifier of the hash, or of a signature scheme that uses it.
    pub fn named(name: ObjectIdentifier) -> Option<Self> {
        match name {
            oid::ID_SHA_256 | oid::SHA_256_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_256 => {
                Some(Self::Sha256)
            }
            oid::ID_SHA_384 | oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => {
                Some(Self::Sha384)
            }
            oid::ID_SHA_512 | oid::SHA_512_WITH_RSA_ENCRYPTION => Some(Self::Sha512),
            _ => None,
        }
    }

    pub fn oid(self) -> ObjectIdentifier {
        match self {
            Self::Sha256 => oid::ID_SHA_256,
            Self::Sha384 => oid::ID_SHA_384,
            Self::Sha512 => oid::ID_SHA_512,
        }
    }

    pub fn algorithm(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        }
    }
}

/// Whether the holder of `key` signed `message`; `None` where the key is of another kind.
pub fn is_signed(
    key: &SubjectPublicKeyInfoOwned,
    hash: Hash,
    message: &[u8],
    signature: &[u8],
) -> Option<bool> {
    let curve = key.algorithm.parameters.as_ref().and_then(|curve| curve.decode_as().ok());
    let scheme: &dyn VerificationAlgorithm = match (curve.unwrap_or(key.algorithm.oid), hash) {
        (oid::RSA_ENCRYPTION, Hash::Sha256) => &scheme::RSA_PKCS1_2048_8192_SHA256,
        (oid::RSA_ENCRYPTION, Hash::Sha384) => &scheme::RSA_PKCS1_2048_8192_SHA384,
        (oid::RSA_ENCRYPTION, Hash::Sha512) => &scheme::RSA_PKCS1_2048_8192_SHA512,
        (oid::SECP_256_R_1, Hash::Sha256) => &scheme::ECDSA_P256_SHA256_ASN1,
        (oid::SECP_256_R_1, Hash::Sha384) => &scheme::ECDSA_P256_SHA384_ASN1,
        (oid::SECP_384_R_1, Hash::Sha256) => &scheme::ECDSA_P384_SHA256_ASN1,
        (oid::SECP_384_R_1, Hash::Sha384) => &scheme::ECDSA_P384_SHA384_ASN1,
        _ => return None,
    };
    // An RSA signature is as long as its key.
    if key.algorithm.oid == oid::RSA_ENCRYPTION && signature.len() * 8 < 2048 {
        return None;
    }
    let key = UnparsedPublicKey::new(scheme, key.subject_public_key.raw_bytes());
    Some(key.verify(message, signature).is_ok())
}
