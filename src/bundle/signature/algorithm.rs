//! The hashes and signature schemes that are accepted: SHA-2 with RSA PKCS#1 v1.5 or ECDSA.

use der::oid::ObjectIdentifier;
use der::oid::db::rfc5912 as oid;
use ring::digest;
use ring::signature::{self as scheme, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hash {
    pub oid: ObjectIdentifier,
    pub algorithm: &'static digest::Algorithm,
}

impl Hash {
    pub const SHA256: Self = Self { oid: oid::ID_SHA_256, algorithm: &digest::SHA256 };
    pub const SHA384: Self = Self { oid: oid::ID_SHA_384, algorithm: &digest::SHA384 };
    const SHA512: Self = Self { oid: oid::ID_SHA_512, algorithm: &digest::SHA512 };

    /// From the identifier of the hash, or of a signature scheme that uses it.
    pub fn named(name: ObjectIdentifier) -> Option<Self> {
        Some(match name {
            oid::ID_SHA_256 | oid::SHA_256_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_256 => {
                Self::SHA256
            }
            oid::ID_SHA_384 | oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => {
                Self::SHA384
            }
            oid::ID_SHA_512 | oid::SHA_512_WITH_RSA_ENCRYPTION => Self::SHA512,
            _ => return None,
        })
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
    let scheme: &dyn VerificationAlgorithm = match (curve.unwrap_or(key.algorithm.oid), hash.oid) {
        (oid::RSA_ENCRYPTION, oid::ID_SHA_256) => &scheme::RSA_PKCS1_2048_8192_SHA256,
        (oid::RSA_ENCRYPTION, oid::ID_SHA_384) => &scheme::RSA_PKCS1_2048_8192_SHA384,
        (oid::RSA_ENCRYPTION, oid::ID_SHA_512) => &scheme::RSA_PKCS1_2048_8192_SHA512,
        (oid::SECP_256_R_1, oid::ID_SHA_256) => &scheme::ECDSA_P256_SHA256_ASN1,
        (oid::SECP_256_R_1, oid::ID_SHA_384) => &scheme::ECDSA_P256_SHA384_ASN1,
        (oid::SECP_384_R_1, oid::ID_SHA_256) => &scheme::ECDSA_P384_SHA256_ASN1,
        (oid::SECP_384_R_1, oid::ID_SHA_384) => &scheme::ECDSA_P384_SHA384_ASN1,
        _ => return None,
    };
    // An RSA signature is as long as its key.
    if key.algorithm.oid == oid::RSA_ENCRYPTION && signature.len() * 8 < 2048 {
        return None;
    }
    let key = UnparsedPublicKey::new(scheme, key.subject_public_key.raw_bytes());
    Some(key.verify(message, signature).is_ok())
}
