//! `sign`, `verify` and `unsign`.

use std::fs;

use der::pem::LineEnding;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose as Usage, Issuer, KeyPair};

use super::{packed, position};
use crate::support::sandbox::{Sandbox, files_containing, snapshot, write};

type Authority = Issuer<'static, KeyPair>;

/// Writes `NAME.pem` and `NAME.key`.
fn issue(
    sandbox: &Sandbox,
    name: &str,
    issuer: Option<&Authority>,
    adjust: impl Fn(&mut CertificateParams),
) -> Authority {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    adjust(&mut params);
    let certificate = match issuer {
        Some(issuer) => params.signed_by(&key, issuer),
        None => params.self_signed(&key),
    };
    let save = |ending, label, der: &[u8]| {
        let pem = der::pem::encode_string(label, LineEnding::CRLF, der).unwrap();
        write(sandbox.project.join(format!("{name}.{ending}")), format!("\u{feff}{pem}"));
    };
    save("pem", "CERTIFICATE", certificate.unwrap().der());
    save("key", "PRIVATE KEY", &key.serialize_der());
    Issuer::new(params, key)
}

fn authority(params: &mut CertificateParams) {
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
}

fn sign_as(sandbox: &Sandbox, name: &str, rest: &str) {
    sandbox.rigger(&format!("bundle sign src.mcpb -c {name}.pem -k {name}.key {rest}")).ok();
}

#[track_caller]
fn verdict(sandbox: &Sandbox, flags: &str, code: i32, status: &str) -> String {
    let result =
        sandbox.rigger(&format!("bundle verify src.mcpb --json {flags}")).exits(code).json();
    assert_eq!(result["status"], status, "{result}");
    result["reason"].to_string()
}

#[test]
fn self_signing_leaves_no_key_and_unsigning_gives_the_bytes_back() {
    let (sandbox, bundle) = packed();
    let (before, bytes) = (snapshot(&sandbox.root), fs::read(&bundle).unwrap());
    verdict(&sandbox, "", 1, "unsigned");
    sandbox.rigger("bundle sign src.mcpb --self-signed --dry-run").ok();
    sandbox.rigger("bundle unsign src.mcpb").ok().says("is not signed");
    for _ in 0..2 {
        sandbox.rigger("bundle sign src.mcpb --self-signed").ok();
    }
    assert_eq!(memchr::memmem::find_iter(&fs::read(&bundle).unwrap(), "MCPB_SIG_V1").count(), 1);
    assert!(files_containing(&sandbox.root, "PRIVATE KEY").is_empty());
    sandbox.rigger("bundle unsign src.mcpb --dry-run").ok();
    verdict(&sandbox, "", 0, "self-signed");
    verdict(&sandbox, "--strict", 1, "self-signed");
    sandbox.rigger("bundle unpack src.mcpb out --dry-run").ok();
    sandbox.rigger("bundle unsign src.mcpb").ok();
    assert_eq!((snapshot(&sandbox.root), fs::read(&bundle).unwrap()), (before, bytes));
}

#[test]
fn any_change_after_signing_shows() {
    let (sandbox, bundle) = packed();
    sandbox.rigger("bundle sign src.mcpb --self-signed").ok();
    let signed = fs::read(&bundle).unwrap();
    let (block, end) = (position(&signed, b"MCPB_SIG_V1"), signed.len());
    let flipped = |at: usize| [&signed[..at], &[signed[at] ^ 1], &signed[at + 1..]].concat();
    for bytes in [
        flipped(block - 22),
        flipped(block - 2),
        flipped(block - 1),
        flipped(block),
        flipped(block + 11),
        flipped(end - 20),
        signed[..end - 30].to_vec(),
        [&signed, &b"\n"[..]].concat(),
        flipped(10),
    ] {
        write(&bundle, bytes);
        verdict(&sandbox, "", 1, "broken");
    }
    sandbox.rigger("bundle validate src.mcpb").exits(1).says("changed after it was signed");
    sandbox.rigger("bundle unpack src.mcpb out").ok().says("signature is broken");
}

/// The bundle with `more` added to the comment length that stands at `at`.
fn lengthened(bundle: &[u8], at: usize, more: usize) -> Vec<u8> {
    let length = u16::from_le_bytes([bundle[at], bundle[at + 1]]) + u16::try_from(more).unwrap();
    [&bundle[..at], &length.to_le_bytes(), &bundle[at + 2..]].concat()
}

#[test]
fn the_zip_comment_covers_the_signature_and_comes_back_on_unsigning() {
    let (sandbox, bundle) = packed();
    let plain = fs::read(&bundle).unwrap();
    let at = plain.len() - 2;
    for comment in [&b""[..], b"built by hand"] {
        let original = [&lengthened(&plain, at, comment.len()), comment].concat();
        write(&bundle, &original);
        for _ in 0..3 {
            sandbox.rigger("bundle sign src.mcpb --self-signed").ok();
            let signed = fs::read(&bundle).unwrap();
            let zip = rawzip::ZipArchive::from_slice(&signed).unwrap();
            assert_eq!(zip.end_offset(), signed.len() as u64);
            verdict(&sandbox, "", 0, "self-signed");
        }
        let signed = fs::read(&bundle).unwrap();
        for bytes in [&signed[..], &signed[..signed.len() - 30], &signed[..original.len()]] {
            write(&bundle, bytes);
            sandbox.rigger("bundle unsign src.mcpb").ok();
            assert_eq!(fs::read(&bundle).unwrap(), original);
        }
    }
    let full = [lengthened(&plain, at, 65_500), vec![b'x'; 65_500]].concat();
    write(&bundle, &full);
    sandbox.rigger("bundle sign src.mcpb --self-signed").exits(1).complains("exceed 64 KiB");
    assert_eq!(fs::read(&bundle).unwrap(), full);
}

#[test]
fn a_signature_from_before_the_comment_covered_it_holds() {
    let (sandbox, bundle) = packed();
    // As rigger 0.1.0 signed it.
    let sample = include_bytes!("../stored/signed-0.1.mcpb");
    let block = position(sample, b"MCPB_SIG_V1");
    let covered = |more| lengthened(sample, block - 2, sample.len() - block + more);
    for mut bytes in [sample.to_vec(), covered(0)] {
        write(&bundle, &bytes);
        verdict(&sandbox, "", 0, "self-signed");
        sandbox.rigger("install ./src.mcpb --dry-run --force --assistant opencode").ok();
        sandbox.rigger("bundle unsign src.mcpb").ok();
        assert_eq!(fs::read(&bundle).unwrap(), sample[..block]);
        bytes[10] ^= 1;
        write(&bundle, bytes);
        verdict(&sandbox, "", 1, "broken");
    }
    for bytes in [covered(1), lengthened(sample, block - 2, 1)] {
        write(&bundle, bytes);
        verdict(&sandbox, "", 1, "broken");
    }
}

#[test]
fn a_chain_is_trusted_through_the_system_roots_or_a_named_file() {
    let (mut sandbox, _) = packed();
    let root = issue(&sandbox, "root", None, authority);
    let middle = issue(&sandbox, "middle", Some(&root), authority);
    issue(&sandbox, "ada", Some(&middle), |it| it.extended_key_usages = vec![Usage::CodeSigning]);
    sign_as(&sandbox, "ada", "");
    verdict(&sandbox, "--ca root.pem", 1, "untrusted");
    sign_as(&sandbox, "ada", "-i middle.pem ada.pem");
    verdict(&sandbox, "", 1, "untrusted");
    verdict(&sandbox, "--ca root.pem", 0, "trusted");
    sandbox.rigger("bundle info src.mcpb --ca root.pem").ok().says("CN=ada").says("CN=middle");

    let roots = sandbox.home.join("roots.pem");
    write(&roots, &fs::read(sandbox.project.join("root.pem")).unwrap()[3..]);
    sandbox.set("SSL_CERT_FILE", roots);
    verdict(&sandbox, "", 0, "trusted");
}

#[test]
fn lookalikes_and_web_certificates_are_not_trusted() {
    let (sandbox, _) = packed();
    issue(&sandbox, "ada", Some(&issue(&sandbox, "root", None, authority)), |_| ());
    let root = issue(&sandbox, "root", None, authority);
    sign_as(&sandbox, "ada", "");
    verdict(&sandbox, "--ca root.pem", 1, "untrusted");

    issue(&sandbox, "web", Some(&root), |it| it.extended_key_usages = vec![Usage::ServerAuth]);
    sign_as(&sandbox, "web", "");
    assert!(verdict(&sandbox, "--ca root.pem", 1, "untrusted").contains("code signing"));

    issue(&sandbox, "own", None, authority);
    sign_as(&sandbox, "own", "");
    verdict(&sandbox, "--ca root.pem", 1, "self-signed");
    verdict(&sandbox, "--ca own.pem", 0, "trusted");
}

#[test]
fn an_unusable_key_or_certificate_leaves_the_bundle_alone() {
    let (sandbox, _) = packed();
    issue(&sandbox, "ada", None, |_| ());
    issue(&sandbox, "old", None, |it| it.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let before = snapshot(&sandbox.project);
    for (flags, message) in [
        ("", "--self-signed"),
        ("-c ada.pem -k old.key", "does not belong to"),
        ("-c old.pem -k old.key", "valid only from"),
        ("-c ada.key -k ada.key", "no PEM certificate"),
        ("-c ada.pem -k ada.pem", "no PEM private key"),
    ] {
        sandbox.rigger(&format!("bundle sign src.mcpb {flags}")).exits(1).says(message);
    }
    assert_eq!(snapshot(&sandbox.project), before);
}

#[cfg(unix)]
#[test]
fn signing_keeps_the_mode_and_a_link_to_the_bundle() {
    use std::os::unix::fs::PermissionsExt;
    let (sandbox, bundle) = packed();
    fs::set_permissions(&bundle, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("src.mcpb", sandbox.project.join("latest.mcpb")).unwrap();
    sandbox.rigger("bundle sign latest.mcpb --self-signed").ok();
    verdict(&sandbox, "", 0, "self-signed");
    assert_eq!(bundle.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
