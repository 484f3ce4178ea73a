//! `rigger bundle sign`, `verify` and `unsign`.

use std::path::PathBuf;

use serde_json::json;

use super::{WriteArgs, field};
use crate::bundle::signature::{self, Authorities, Signature, Signer, SigningIdentity};
use crate::cli::Outcome;
use crate::cli::output::{self, Tone};
use crate::model::error::Failure;
use crate::sys::interrupt;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle sign weather.mcpb --cert cert.pem --key key.pem --intermediate chain.pem
  rigger bundle sign weather.mcpb --self-signed")]
pub struct SignArgs {
    /// The bundle
    file: PathBuf,
    /// The signer's certificate, as PEM
    #[arg(short, long, value_name = "PATH", default_value = "cert.pem")]
    cert: PathBuf,
    /// The certificate's private key, as PEM: RSA or ECDSA
    #[arg(short, long, value_name = "PATH", default_value = "key.pem")]
    key: PathBuf,
    /// Certificates between the signer's and a root authority
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    intermediate: Vec<PathBuf>,
    /// Sign with a new key that is never stored, ignoring --cert and --key
    #[arg(long)]
    self_signed: bool,
    #[command(flatten)]
    write: WriteArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  rigger bundle verify weather.mcpb
  rigger bundle verify weather.mcpb --ca team-root.pem")]
pub struct VerifyArgs {
    /// The bundle
    file: PathBuf,
    /// Also trust the certificates in this PEM file; implies --strict
    #[arg(long, value_name = "PATH")]
    ca: Vec<PathBuf>,
    /// Fail on a self-signed bundle too
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  rigger bundle unsign weather.mcpb")]
pub struct UnsignArgs {
    /// The bundle
    file: PathBuf,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn sign(args: &SignArgs) -> anyhow::Result<Outcome> {
    let identity = if args.self_signed {
        SigningIdentity::self_signed()?
    } else if args.cert.exists() {
        SigningIdentity::read(&args.cert, &args.key, &args.intermediate)?
    } else {
        let failure = Failure::environment(format!("{} does not exist", args.cert.display()));
        return Err(failure.hint("pass --cert and --key, or --self-signed").into());
    };
    let _deferred = interrupt::defer_once()?;
    let WriteArgs { dry_run, json } = args.write;
    signature::sign(&args.file, &identity, dry_run)?;
    if json {
        let path = args.file.to_string_lossy();
        output::json(&json!({"path": path, "signer": identity.signer(), "dry_run": dry_run}))?;
    } else {
        args.write.announce("Signed", "sign", args.file.display());
        show_signer(&identity.signer());
    }
    Ok(Outcome::Done)
}

pub fn verify(args: &VerifyArgs) -> anyhow::Result<Outcome> {
    let signature = signature::verify(&args.file, &Authorities::with_files(&args.ca)?)?;
    let (outcome, tone, tag) = match signature {
        Signature::Trusted { .. } => (Outcome::Done, Tone::Good, "[ok]"),
        // Anyone can sign anew with a key of their own, which must not satisfy --ca.
        Signature::SelfSigned { .. } if !args.strict && args.ca.is_empty() => {
            (Outcome::Done, Tone::Caution, "[warning]")
        }
        _ => (Outcome::Failed, Tone::Bad, "[failed]"),
    };
    if args.json {
        output::json(&signature)?;
    } else {
        output::tagged(tone, tag, format!("{}: {}", args.file.display(), status(&signature)));
        signature.signer().inspect(|signer| show_signer(signer));
    }
    Ok(outcome)
}

pub fn unsign(args: &UnsignArgs) -> anyhow::Result<Outcome> {
    let _deferred = interrupt::defer_once()?;
    let WriteArgs { dry_run, json } = args.write;
    let was_signed = signature::unsign(&args.file, dry_run)?;
    let path = args.file.to_string_lossy();
    if json {
        output::json(&json!({"path": path, "was_signed": was_signed, "dry_run": dry_run}))?;
    } else if was_signed {
        args.write.announce("Removed", "remove", format!("the signature from {path}"));
    } else {
        output::ok(format!("{path} is not signed"));
    }
    Ok(Outcome::Done)
}

pub fn status(signature: &Signature) -> String {
    match signature {
        Signature::Unsigned => "unsigned".into(),
        Signature::Broken { reason } => format!("tampered with or broken: {reason}"),
        Signature::SelfSigned { .. } => {
            "self-signed: intact, but anyone could have signed it".into()
        }
        Signature::Untrusted { reason, .. } => format!("untrusted: intact, but {reason}"),
        Signature::Trusted { .. } => {
            "trusted: intact, and signed with a trusted certificate".into()
        }
    }
}

pub fn show_signer(signer: &Signer) {
    field("signer", &signer.subject);
    field("issuer", &signer.issuer);
    field("valid", format!("{} to {}", signer.valid_from, signer.valid_to));
    field("fingerprint", &signer.fingerprint);
}
