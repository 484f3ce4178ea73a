//! `unpack`.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rigger::testing::{Archive, Authorities};

use super::{packed, position, zip};
use crate::support::sandbox::{Sandbox, read, snapshot, write};

const LINK: u32 = 0o120_777;

#[track_caller]
fn refuses(bytes: Vec<u8>, message: &str) {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("a.mcpb"), bytes);
    let before = snapshot(&sandbox.root);
    for rest in ["", "new/folder", "--dry-run"] {
        sandbox.rigger(&format!("bundle unpack a.mcpb {rest}")).exits(1).says(message);
        assert_eq!(snapshot(&sandbox.root), before);
    }
}

/// Overwrites a field of the first central directory record.
fn with_field(mut bytes: Vec<u8>, offset: usize, value: &[u8]) -> Vec<u8> {
    let start = position(&bytes, b"PK\x01\x02") + offset;
    bytes[start..start + value.len()].copy_from_slice(value);
    bytes
}

#[test]
fn zips_from_other_tools_are_accepted() {
    let sandbox = Sandbox::new();
    let marks = "MCPB_SIG_V1\x01\0\0\0xMCPB_SIG_END";
    let entries =
        [("./", 0, ""), ("empty/", 0, ""), (r"lib\", 0, ""), (r"lib\a", 0, "a"), ("./b", 0, marks)];
    write(sandbox.project.join("a.dxt"), zip(&entries));
    assert_eq!(sandbox.rigger("bundle unpack a.dxt out --json").ok().json()["files"], 2);
    let found = snapshot(&sandbox.project.join("out"));
    let found: Vec<_> = found.iter().map(|(name, content)| (&**name, &**content)).collect();
    assert_eq!(found, [("b", marks), ("empty", "empty folder"), ("lib/a", "a")]);
}

#[test]
fn paths_that_leave_the_folder_are_refused() {
    for name in ["../x", r"a\..\..\x", "/x", r"C:\x"] {
        refuses(zip(&[("first", 0, ""), (name, 0, "")]), "leads outside the bundle");
    }
    refuses(zip(&[("first", 0, ""), ("link", LINK, "../x")]), "may lead outside");
    refuses(zip(&[("link", LINK, "."), ("link/x", 0, "")]), "both a file and a folder");
}

#[test]
fn ambiguous_and_unsupported_entries_are_refused() {
    refuses(zip(&[("a", 0, "1"), ("./a", 0, "2")]), "two entries named `a`");
    refuses(with_field(zip(&[("a", 0, "1")]), 8, &[1]), "encrypted");
    refuses(with_field(zip(&[("a", 0, "1")]), 10, &[12]), "bundles use deflate");
}

#[test]
fn false_and_excessive_sizes_are_refused() {
    let two = || zip(&[("a", 0, "1234"), ("b", 0, "1234")]);
    refuses(with_field(two(), 24, &[2]), "a: damaged");
    refuses(with_field(two(), 24, &[9]), "a: damaged");
    refuses(with_field(two(), 20, &[90]), "overlaps");
    refuses(with_field(two(), 24, &[0xfe, 0xff, 0xff, 0xff]), "limit of 4096 MiB");
}

#[test]
fn zip64_is_read_up_to_the_limit_on_entries() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..=rigger::testing::limits::TREE_FILES).map(|n| n.to_string()).collect();
    let entries: Vec<_> = names.iter().map(|name| (name.as_str(), 0, "")).collect();
    write(sandbox.project.join("a.mcpb"), zip(&entries[..70_000]));
    assert_eq!(sandbox.rigger("bundle info a.mcpb --json").ok().json()["files"], 70_000);
    write(sandbox.project.join("a.mcpb"), zip(&entries));
    sandbox.rigger("bundle unpack a.mcpb").exits(1).says("limit of 200000");
}

#[test]
fn a_changed_file_is_overwritten_only_on_request() {
    let (sandbox, _) = packed();
    let out = sandbox.project.join("out");
    write(out.join("server/mine"), "mine");
    sandbox.rigger("bundle unpack src.mcpb out").ok();
    sandbox.rigger("bundle unpack src.mcpb out").ok();
    write(out.join("server/index.js"), "edited!");
    let before = snapshot(&out);
    sandbox.rigger("bundle unpack src.mcpb out").exits(1).says("server/index.js");
    sandbox.rigger("bundle unpack src.mcpb out --overwrite --dry-run").ok().says("Would unpack");
    assert_eq!(snapshot(&out), before);
    sandbox.rigger("bundle unpack src.mcpb out --overwrite").ok();
    assert_eq!(snapshot(&out).len(), 3);
    assert_eq!(
        [read(out.join("server/index.js")), read(out.join("server/mine"))],
        ["serve()", "mine"]
    );
}

#[cfg(unix)]
#[test]
fn nothing_is_written_through_a_link_in_the_destination() {
    let (sandbox, _) = packed();
    let link =
        |target, name| std::os::unix::fs::symlink(target, sandbox.project.join(name)).unwrap();
    write(sandbox.home.join("mine"), "mine");
    link(sandbox.home.clone(), "server");
    link(sandbox.home.join("mine"), "manifest.json");
    let before = snapshot(&sandbox.home);
    sandbox.rigger("bundle unpack src.mcpb --overwrite").exits(1).says("in the way");
    fs::remove_file(sandbox.project.join("server")).unwrap();
    sandbox.rigger("bundle unpack src.mcpb --overwrite").ok();
    assert_eq!(snapshot(&sandbox.home), before);
}

#[cfg(unix)]
#[test]
fn links_and_executable_bits_are_restored() {
    let sandbox = Sandbox::new();
    let (path, out) = (sandbox.project.join("a.mcpb"), sandbox.project.join("out"));
    write(
        &path,
        zip(&[("a", 0o104_755, "a"), ("b", 0, "b"), ("bin/a", LINK, "../a"), ("c", 0, "c")]),
    );
    Archive::open(&path).unwrap().unpack(&out, rigger::testing::Existing::Refuse).unwrap();
    let found: Vec<_> = snapshot(&out).into_values().collect();
    assert_eq!(found, ["executable: a", "b", "link to ../a", "c"]);
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&out.join("a").metadata().unwrap()) & 0o7000,
        0
    );
}

#[test]
fn damage_never_panics_and_a_changed_zip_never_verifies() {
    let (sandbox, bundle) = packed();
    let zip_size = fs::read(&bundle).unwrap().len();
    sandbox.rigger("bundle sign src.mcpb --self-signed").ok();
    let signed = fs::read(&bundle).unwrap();
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(200)
    };
    proptest!(config, |(at in any::<prop::sample::Index>(), flip in 1..=255u8)| {
        let (mut bytes, at) = (signed.clone(), at.index(signed.len()));
        bytes[at] ^= flip;
        write(&bundle, bytes);
        if let Ok(archive) = Archive::open(&bundle) {
            let _ = (archive.manifest(), archive.check_content());
            let signature = archive.signature(&Authorities::default()).unwrap();
            prop_assert!(at >= zip_size || signature.signer().is_none());
        }
    });
}
