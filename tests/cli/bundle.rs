//! `rigger bundle`.

mod manifests;
mod pack;
mod signing;
mod unpack;

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::sandbox::{Sandbox, write};

fn manifest() -> Value {
    json!({
        "manifest_version": "0.3",
        "name": "weather",
        "version": "1.2.3",
        "description": "Forecasts",
        "author": {"name": "Ada"},
        "server": {
            "type": "node",
            "entry_point": "server/index.js",
            "mcp_config": {"command": "node", "args": ["${__dirname}/server/index.js"]},
        },
    })
}

/// A sandbox whose folder `src` is ready to pack.
fn project() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    let src = sandbox.project.join("src");
    write(src.join("manifest.json"), manifest().to_string());
    write(src.join("server/index.js"), "serve()");
    (sandbox, src)
}

/// A sandbox that holds `src.mcpb`.
fn packed() -> (Sandbox, PathBuf) {
    let (sandbox, _) = project();
    sandbox.rigger("bundle pack src").ok();
    let bundle = sandbox.project.join("src.mcpb");
    (sandbox, bundle)
}

/// An uncompressed zip with names exactly as given. Mode 0 gives an entry as Windows writes it.
pub fn zip(entries: &[(&str, u32, &str)]) -> Vec<u8> {
    let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, mode, content) in entries {
        let file = zip.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes()));
        let file = if *mode == 0 { file } else { file.unix_permissions(*mode) };
        let (mut entry, _) = file.start().unwrap();
        entry.write_all(content.as_bytes()).unwrap();
        let crc = crc32fast::hash(content.as_bytes());
        entry.finish(rawzip::DataDescriptorOutput::new(crc, content.len() as u64)).unwrap();
    }
    zip.finish().unwrap()
}

fn position(bytes: &[u8], text: &[u8]) -> usize {
    memchr::memmem::find(bytes, text).unwrap()
}
