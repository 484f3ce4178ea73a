//! The PKCS#7 `SignedData` inside a signature block (RFC 5652).

use anyhow::{Context, bail, ensure};
use cms::cert::IssuerAndSerialNumber;
use cms::content_info::{CmsVersion, ContentInfo};
use cms::signed_data::{EncapsulatedContentInfo, SignerIdentifier, SignerInfo};
use der::asn1::{OctetString, SetOfVec};
use der::oid::ObjectIdentifier;
use der::oid::db::rfc5911 as oid;
use der::{Any, Decode, Encode, Sequence, Tag, Tagged};
use x509_cert::attr::Attribute;
use x509_cert::ext::pkix::SubjectKeyIdentifier;
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::time::Time;

use super::algorithm::{self, Hash};
use super::certificate::Certificate;
use super::identity::SigningIdentity;

/// The `cms` crate's own type sorts every set, as DER asks. `mcpb` needs the signer's certificate
/// first, and signs its attributes unsorted, so here they keep their order and their bytes.
#[derive(Sequence)]
struct SignedData {
    version: CmsVersion,
    digest_algorithms: SetOfVec<AlgorithmIdentifierOwned>,
    content: EncapsulatedContentInfo,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    certificates: Option<Vec<Any>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    revocations: Option<Vec<Any>>,
    signers: SetOfVec<Any>,
}

/// A statement about a digest, whose signature has been verified.
pub struct Envelope {
    pub hash: Hash,
    pub digest: Vec<u8>,
    pub signer: Certificate,
    pub others: Vec<Certificate>,
}

impl Envelope {
    pub fn open(der: &[u8]) -> anyhow::Result<Self> {
        let (data, mut others) = decode(der).context("the signature cannot be read")?;
        let [raw] = data.signers.as_slice() else { bail!("the signature must have one signer") };
        let info: SignerInfo = raw.decode_as().context("the signer cannot be read")?;
        let position = find_signer(&info.sid, &others);
        let signer = others.remove(position.context("the signer's certificate is missing")?);

        let unsupported = "the signature uses a weak or unsupported algorithm";
        let hash = Hash::named(info.digest_alg.oid).context(unsupported)?;
        let key = &signer.fields().subject_public_key_info;
        let message = signed_attributes(raw)?;
        let is_signed = algorithm::is_signed(key, hash, &message, info.signature.as_bytes());
        ensure!(is_signed.context(unsupported)?, "the signature does not match its certificate");

        let content_type: ObjectIdentifier = attribute(&info, oid::ID_CONTENT_TYPE)?.decode_as()?;
        ensure!(content_type == oid::ID_DATA, "the signature is for another kind of content");
        let digest: OctetString = attribute(&info, oid::ID_MESSAGE_DIGEST)?.decode_as()?;
        Ok(Self { hash, digest: digest.into_bytes(), signer, others })
    }
}

fn decode(der: &[u8]) -> anyhow::Result<(SignedData, Vec<Certificate>)> {
    let outer = ContentInfo::from_der(der)?;
    ensure!(outer.content_type == oid::ID_SIGNED_DATA, "the content is not signed data");
    let data: SignedData = outer.content.decode_as()?;
    let certificate = |raw: &Any| Certificate::parse(raw.to_der()?.into());
    let certificates =
        data.certificates.iter().flatten().map(certificate).collect::<Result<_, _>>()?;
    Ok((data, certificates))
}

fn find_signer(identifier: &SignerIdentifier, certificates: &[Certificate]) -> Option<usize> {
    let all = || certificates.iter().map(Certificate::fields);
    match identifier {
        // `mcpb` garbles an issuer's name that is not ASCII, so the serial number alone may have to
        // do. The signature decides whether the certificate is the right one.
        SignerIdentifier::IssuerAndSerialNumber(IssuerAndSerialNumber {
            issuer,
            serial_number,
        }) => (all().position(|it| it.serial_number == *serial_number && it.issuer == *issuer))
            .or_else(|| all().position(|it| it.serial_number == *serial_number)),
        SignerIdentifier::SubjectKeyIdentifier(wanted) => all().position(
            |it| matches!(it.get::<SubjectKeyIdentifier>(), Ok(Some((_, key))) if key == *wanted),
        ),
    }
}

/// The bytes that were signed: the attributes as they stand in the file, tagged as a set.
fn signed_attributes(signer: &Any) -> anyhow::Result<Vec<u8>> {
    let fields: Vec<Any> = signer.decode_as()?;
    let field = fields.get(3).filter(|field| field.tag().is_context_specific());
    let field = field.context("the signature has no signed attributes")?;
    Ok(Any::new(Tag::Set, field.value())?.to_der()?)
}

fn attribute(info: &SignerInfo, name: ObjectIdentifier) -> anyhow::Result<&Any> {
    let mut all = info.signed_attrs.iter().flat_map(SetOfVec::iter);
    let value = all.find(|attribute| attribute.oid == name).and_then(|it| it.values.get(0));
    value.with_context(|| format!("the signature lacks the attribute {name}"))
}

/// Signs the statement that the content has this `digest`.
pub fn seal(identity: &SigningIdentity, digest: &[u8]) -> anyhow::Result<Vec<u8>> {
    let attribute = |oid, value: der::Result<Any>| {
        der::Result::Ok(Attribute { oid, values: [value?].try_into()? })
    };
    let now = Time::try_from(std::time::SystemTime::now())?.to_der()?;
    let attributes = SetOfVec::try_from([
        attribute(oid::ID_CONTENT_TYPE, Any::encode_from(&oid::ID_DATA))?,
        attribute(oid::ID_MESSAGE_DIGEST, Any::new(Tag::OctetString, digest))?,
        attribute(oid::ID_SIGNING_TIME, Any::from_der(&now))?,
    ])?;
    let hash = AlgorithmIdentifierOwned { oid: identity.hash().oid, parameters: None };
    let fields = identity.certificate.fields();
    let signer = SignerInfo {
        version: CmsVersion::V1,
        sid: SignerIdentifier::IssuerAndSerialNumber(IssuerAndSerialNumber {
            issuer: fields.issuer.clone(),
            serial_number: fields.serial_number.clone(),
        }),
        digest_alg: hash.clone(),
        signature_algorithm: identity.scheme(),
        signature: OctetString::new(identity.sign(&attributes.to_der()?)?)?,
        signed_attrs: Some(attributes),
        unsigned_attrs: None,
    };
    let chain = std::iter::once(&identity.certificate).chain(&identity.intermediates);
    let data = SignedData {
        version: CmsVersion::V1,
        digest_algorithms: [hash].try_into()?,
        content: EncapsulatedContentInfo { econtent_type: oid::ID_DATA, econtent: None },
        certificates: Some(chain.map(|it| Any::from_der(&it.der)).collect::<Result<_, _>>()?),
        revocations: None,
        signers: [Any::encode_from(&signer)?].try_into()?,
    };
    let content = Any::encode_from(&data)?;
    Ok(ContentInfo { content_type: oid::ID_SIGNED_DATA, content }.to_der()?)
}
