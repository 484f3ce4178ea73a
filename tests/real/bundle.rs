//! Bundles, against `mcpb` and `openssl`.

use std::fs;

use serde_json::{Value, json};

use crate::clients;
use crate::support::sandbox::{Run, Sandbox, snapshot, write, write_executable};

fn manifest() -> Value {
    json!({
        "manifest_version": "0.3", "name": "a", "version": "1.0.0", "description": "A server",
        "author": {"name": "Ada"},
        "server": {"type": "node", "entry_point": "index.js",
            "mcp_config": {"command": "node", "args": ["${__dirname}/index.js"]}},
    })
}

fn project() -> Sandbox {
    let sandbox = clients::sandbox();
    write(sandbox.project.join("src/manifest.json"), manifest().to_string());
    write(sandbox.project.join("src/index.js"), "serve()");
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> Run {
    let words = shlex::split(line).unwrap();
    Run::of(sandbox.command(&words[0]).args(&words[1..]))
}

#[test]
fn each_tool_unpacks_what_the_other_packs_and_both_pick_the_same_files() {
    let sandbox = project();
    let src = sandbox.project.join("src");
    write(src.join(".mcpbignore"), "Docs/\n  !keep.log\n!docs/a.md\n/top.txt\n**/fixtures/*.bin\n");
    let names = ".DS_Store .env.local .envrc .gitignore .npmrc .pnp.cjs .yarn/a .babelrc Thumbs.db \
        a.MAP a.d.ts a.ts a.dxt a.mcpb docs/a.md keep.log other.log npm-debug.log.1 top.txt a/top.txt \
        a/fixtures/b.bin a/tsconfig.json node_modules/.bin/a node_modules/.cache/a package-lock.json \
        node_modules/a/node_modules/.bin/b node_modules/a/yarn.lock größe/ü.js";
    names.split(' ').for_each(|name| write(src.join(name), name));
    write(src.join("empty"), "");
    write(src.join("large"), (0..600_000).map(|n| format!("line {n}\n")).collect::<String>());
    write_executable(src.join("bin/tool"), "#!/bin/sh");

    sandbox.rigger("bundle pack src ours.mcpb").ok();
    sandbox.rigger("bundle sign ours.mcpb --self-signed").ok();
    run(&sandbox, "mcpb unpack ours.mcpb ours").ok();
    run(&sandbox, "mcpb pack src theirs.mcpb").ok();
    sandbox.rigger("bundle unpack theirs.mcpb theirs").ok();
    let [ours, theirs] = ["ours", "theirs"].map(|name| snapshot(&sandbox.project.join(name)));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    let source = snapshot(&src);
    assert!(ours == theirs && ours.iter().all(|(name, content)| source[name] == *content));
    assert!(ours.contains_key("large") && !ours.contains_key("docs/a.md"));
}

#[test]
fn both_tools_give_the_same_verdicts() {
    let sandbox = project();
    let option = |default| json!({"k": {"type": "number", "title": "", "description": "", "default": default}});
    let author = |email| json!({"name": "", "email": email});
    for (key, value) in [
        ("manifest_version", json!("0.1")),
        ("manifest_version", json!("0.5")),
        ("dxt_version", json!("0.3")),
        ("dxt_version", json!("0.2")),
        ("name", json!("../A b")),
        ("license", json!(null)),
        ("homepage", json!("mailto:a")),
        ("homepage", json!("")),
        ("author", author("a.b+c@mail.example.com")),
        ("author", author("a..b@example.com")),
        ("author", author("a@example.c0m")),
        ("icon", json!("")),
        ("icon", json!("index.js")),
        ("icon", json!("https://example.com/a.png")),
        ("icons", json!([{"src": "absent.png", "size": "1x1"}])),
        ("icons", json!([{"src": "a", "size": "1X1"}])),
        ("localization", json!({"resources": "${LOCALE}", "default_locale": "en-US"})),
        ("localization", json!({"resources": "${locale}", "default_locale": "en_US"})),
        ("_meta", json!({"a": {"b": null}})),
        ("_meta", json!({"a": []})),
        ("compatibility", json!({"other_client": "1"})),
        ("tools", json!([{"name": "a", "inputSchema": {}}])),
        ("user_config", option(json!(["a"]))),
        ("user_config", option(json!([1]))),
    ] {
        let mut changed = manifest();
        changed[key] = value;
        write(sandbox.project.join("src/manifest.json"), changed.to_string());
        let (ours, theirs) =
            (sandbox.rigger("bundle validate src"), run(&sandbox, "mcpb validate src"));
        assert_eq!(ours.code, theirs.code, "{changed}\n{}{}", ours.output(), theirs.output());
    }
}

#[test]
fn each_tool_accepts_the_manifest_that_the_other_writes() {
    let sandbox = project();
    for version in ["0.1", "0.4"] {
        sandbox.rigger(&format!("bundle init {version} -y --manifest-version {version}")).ok();
        run(&sandbox, &format!("mcpb validate {version}")).ok();
    }
    run(&sandbox, "mcpb init -y").ok();
    sandbox.rigger("bundle validate").ok();
}

/// `src.mcpb`, and `NAME.pem` with `NAME.key` for: `root`; `middle` and the version 1 `plain`, both
/// issued by it; `ada` and the P-384 `curve`, both issued by `middle`; and the self-signed `own`.
fn signers() -> Sandbox {
    let sandbox = project();
    sandbox.rigger("bundle pack src").ok();
    let openssl = |line: String| run(&sandbox, &format!("openssl {line}")).ok();
    let request = |name: &str, key: &str| {
        format!("req -nodes -newkey {key} -keyout {name}.key -utf8 -subj '/O=Größe/CN={name}'")
    };
    let signer = "basicConstraints=CA:FALSE\nextendedKeyUsage=codeSigning";
    for name in ["root", "own"] {
        openssl(format!("{} -x509 -out {name}.pem", request(name, "rsa:2048")));
    }
    for (name, issuer, key, extensions) in [
        ("middle", "root", "rsa:2048", "basicConstraints=CA:TRUE"),
        ("plain", "root", "rsa:2048", ""),
        ("ada", "middle", "rsa:4096", signer),
        ("curve", "middle", "ec -pkeyopt ec_paramgen_curve:P-384", signer),
    ] {
        write(sandbox.project.join("extensions"), extensions);
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
        openssl(format!("{} -out request", request(name, key)));
        openssl(format!(
            "x509 -req -in request -CA {issuer}.pem -CAkey {issuer}.key -CAcreateserial \
             -out {name}.pem {extensions}"
        ));
    }
    sandbox
}

#[track_caller]
fn assert_status(sandbox: &Sandbox, flags: &str, expected: &str) {
    let result = sandbox.rigger(&format!("bundle verify src.mcpb --json {flags}")).json();
    assert_eq!(result["status"], expected, "{result}");
}

#[test]
fn openssl_verifies_what_rigger_signs() {
    let sandbox = signers();
    let at = |name| sandbox.project.join(name);
    let original = fs::read(at("src.mcpb")).unwrap();
    run(&sandbox, "openssl rsa -traditional -in ada.key -out pkcs1.key").ok();
    run(&sandbox, "openssl ec -in curve.key -out sec1.key").ok();
    let trust = "-CAfile root.pem -purpose any";
    for (flags, trust) in [
        ("-c ada.pem -k ada.key -i middle.pem", trust),
        ("-c ada.pem -k pkcs1.key -i middle.pem root.pem", trust),
        ("-c curve.pem -k curve.key -i middle.pem", trust),
        ("-c curve.pem -k sec1.key -i middle.pem", trust),
        ("--self-signed", "-noverify"),
    ] {
        sandbox.rigger(&format!("bundle sign src.mcpb {flags}")).ok();
        let signed = fs::read(at("src.mcpb")).unwrap();
        let (zip, block) = signed.split_at(original.len());
        write(at("zip"), zip);
        write(at("signature"), &block["MCPB_SIG_V1".len() + 4..block.len() - "MCPB_SIG_END".len()]);
        let verify = "openssl cms -verify -binary -inform DER -in signature -content zip -out copy";
        run(&sandbox, &format!("{verify} {trust}")).ok();
    }
    run(&sandbox, "mcpb unsign src.mcpb").ok();
    assert_eq!(fs::read(at("src.mcpb")).unwrap(), fs::read(at("zip")).unwrap());
    sandbox.rigger("bundle unsign src.mcpb").ok();
    assert_eq!(fs::read(at("src.mcpb")).unwrap(), original);

    run(&sandbox, "openssl pkcs8 -topk8 -in ada.key -out locked.key -passout pass:word").ok();
    sandbox.rigger("bundle sign src.mcpb -c ada.pem -k locked.key").exits(1).says("is encrypted");
}

#[test]
fn rigger_verifies_what_mcpb_signs() {
    let sandbox = signers();
    let bundle = sandbox.project.join("src.mcpb");
    let original = fs::read(&bundle).unwrap();
    // Each signing adds a block to those before it.
    for (flags, with_own, with_root) in [
        ("-c own.pem -k own.key", "trusted", "self-signed"),
        ("-c plain.pem -k plain.key", "untrusted", "trusted"),
        ("-c ada.pem -k ada.key -i middle.pem ada.pem", "untrusted", "trusted"),
    ] {
        run(&sandbox, &format!("mcpb sign src.mcpb {flags}")).ok();
        assert_status(&sandbox, "--ca own.pem", with_own);
        assert_status(&sandbox, "--ca root.pem", with_root);
    }
    sandbox.rigger("bundle unpack src.mcpb out").ok().never_says("broken");
    let mut signed = fs::read(&bundle).unwrap();
    sandbox.rigger("bundle unsign src.mcpb").ok();
    assert_eq!(fs::read(&bundle).unwrap(), original);
    signed[50] ^= 1;
    write(&bundle, signed);
    assert_status(&sandbox, "--ca root.pem", "broken");
}

#[test]
fn rigger_verifies_what_openssl_signs_unless_it_is_weak() {
    let sandbox = signers();
    let at = |name| sandbox.project.join(name);
    let zip = fs::read(at("src.mcpb")).unwrap();
    write(at("zip"), &zip);
    for (name, flags, expected) in [
        ("ada", "-md sha512", "trusted"),
        ("curve", "-md sha256", "trusted"),
        ("own", "-keyid", "self-signed"),
        ("ada", "-md sha1", "broken"),
    ] {
        let sign =
            "openssl cms -sign -binary -in zip -outform DER -out signature -certfile middle.pem";
        run(&sandbox, &format!("{sign} -signer {name}.pem -inkey {name}.key {flags}")).ok();
        let der = fs::read(at("signature")).unwrap();
        let length = u32::try_from(der.len()).unwrap().to_le_bytes();
        write(at("src.mcpb"), [&zip, &b"MCPB_SIG_V1"[..], &length, &der, b"MCPB_SIG_END"].concat());
        assert_status(&sandbox, "--ca root.pem", expected);
    }
}
