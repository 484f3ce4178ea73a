//! What `.ci/fuzz` feeds: each reader of outside input, with what must hold of whatever it accepts.

use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::assistants::{self, mapper::Mapping};
use crate::bundle::signature::Authorities;
use crate::bundle::{Archive, Existing, check};
use crate::catalog::Catalog;
use crate::catalog::entry::{EntryBody, McpSource};
use crate::catalog::snippet::Snippet;
use crate::formats::document::{self, Edit, Format, Scaffold, Seed, Step};
use crate::formats::{blocks, merge, repeats};
use crate::guard::{self, Guard};
use crate::hooks::{Event, HookDialect};
use crate::mcp::input::{Binding, InputKind};
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::policy::Policies;
use crate::resource::disk::Disk;
use crate::source::{Locator, Snapshot, SourceContent, Sources, Tree};
use crate::store::lockfile::Lock;
use crate::store::manifest::Manifest;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::Machine;

/// `None` where the input is refused.
type Accepted = Option<()>;

/// Whether the target of this name accepts the input. It panics at a fault.
pub fn run(target: &str, input: &[u8]) -> bool {
    let read: fn(&str) -> Accepted = match target {
        "archive" => return archive(input).is_some(),
        "bundle" => bundle,
        "config" => config,
        "conflict" => conflict,
        "guardrail" => guardrail,
        "hook" => hook,
        "lock" => lock,
        "manifest" => manifest,
        "policy" => policy,
        "snippet" => snippet,
        "source" => source,
        _ => panic!("{target} is no fuzz target"),
    };
    str::from_utf8(input).ok().and_then(read).is_some()
}

fn machine() -> Machine {
    Machine::bare("/nowhere/home".into(), "/nowhere/project".into())
}

fn file_with(bytes: &[u8], ending: &str) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::with_suffix(ending).unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn manifest(text: &str) -> Accepted {
    let path = Path::new("/nowhere/rigger.toml");
    let former = Manifest::parse(path, text).ok()?;
    let mut edited = former.clone();
    let first = former.lines.keys().next();
    edited.remove_lines(|pattern| Some(pattern) == first);
    edited.assistants.insert(AssistantId::Cursor);
    if let Ok(Some(written)) = edited.text_after(&former) {
        let again = Manifest::parse(path, &written).unwrap();
        assert_eq!((again.lines, again.servers), (edited.lines, edited.servers), "{written}");
    }
    Some(())
}

fn lock(text: &str) -> Accepted {
    let path = Path::new("/nowhere/rigger.lock");
    let written = Lock::parse(path, text).ok()?.render();
    // A lock of version 1 may name what only the migration settles.
    if !text.contains("version = 1") {
        assert_eq!(Lock::parse(path, &written).unwrap().render(), written);
    }
    Some(())
}

fn conflict(text: &str) -> Accepted {
    let _ = (blocks::read(text), blocks::without_repeats(text), repeats::out_of_toml(text));
    merge::Sides::of(text, &blocks::conflicts(text), None);
    let hunks = merge::hunks(text);
    merge::places(text, &hunks);
    let merge::Sides { base, ours, theirs } = merge::Sides::of(text, &hunks, None);
    let _ = (merge::union([&base, &ours, &theirs]), merge::three_way(&base, &ours, &theirs));
    let sides = [&base, &ours, &theirs];
    if let [Ok(base), Ok(ours), Ok(theirs)] = sides.map(|it| Manifest::parse(Path::new("m"), it)) {
        let _ = Manifest::merge([&base, &ours, &theirs]);
    }
    if let [Ok(base), Ok(ours), Ok(theirs)] = sides.map(|it| Lock::parse(Path::new("l"), it)) {
        Lock::merge([&base, &ours, &theirs], |_, _, _| None).0.render();
    }
    (!hunks.is_empty()).then_some(())
}

/// Adding a server changes nothing else, and removing it gives back every byte.
fn config(text: &str) -> Accepted {
    let round_trip = |format| {
        let mut expected = document::read(format, text).ok()?;
        expected.pointer("/servers/added").is_none().then_some(())?;
        let path = Vec::from(["servers", "added"].map(|key| Step::Key(key.to_owned())));
        let value = json!({ "name": "added", "args": ["a b"], "env": { "A": "${B}" } });
        let mut scaffold = Scaffold::default();
        let mut splice = |text: &str, edit| {
            document::splice(format, Some(text), &[edit], &Seed::default(), &mut scaffold)
        };
        let set = Edit::Set { path: path.clone(), value: value.clone(), before: None };
        let added = splice(text, set).ok()?.unwrap();
        expected["servers"]["added"] = value;
        assert_eq!(document::read(format, &added).unwrap(), expected, "{format:?}: {added}");
        let removed = splice(&added, Edit::Remove { path }).unwrap();
        assert_eq!(removed.as_deref(), Some(text), "{format:?}");
        Some(())
    };
    let formats = [Format::Jsonc, Format::Toml, Format::Yaml, Format::NamedToml, Format::NamedYaml];
    formats.into_iter().filter_map(round_trip).fold(None, |_, ()| Some(()))
}

/// A server's snippet or link, or the address of a source.
fn snippet(text: &str) -> Accepted {
    let Machine { home, cwd, .. } = machine();
    let is_address = text.len() < 1024 && Locator::parse(text, &cwd, &home).is_ok();
    let servers = Snippet::read(text).map(|it| it.servers).unwrap_or_default();
    let usable = servers.iter().filter_map(|it| it.normal().ok()).map(|it| it.config());
    (usable.count() > 0 || is_address).then_some(())
}

/// After a line `--> path` comes that file's text.
fn files(text: &str) -> Files {
    let file = |part: &str| {
        let (path, text) = part.split_once('\n')?;
        let path = crate::bundle::normal_name(path).ok().filter(|it| !it.is_empty())?;
        Some((path, Blob::from_text(text)))
    };
    text.split("--> ").filter_map(file).collect()
}

/// Catalogs, plugins of each format, loose parts and `server.json`.
fn source(text: &str) -> Accepted {
    install(SourceContent::Tree(Tree::of_files(files(text), String::new())), text.len())
}

fn bundle(text: &str) -> Accepted {
    let mut zip = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, blob) in files(text) {
        let (mut entry, config) = zip.new_file(name.as_str()).start().ok()?;
        let mut content = config.wrap(&mut entry);
        blob.write_to(&mut content).ok()?;
        let (_, descriptor) = content.finish().ok()?;
        entry.finish(descriptor).ok()?;
    }
    archive(&zip.finish().ok()?)
}

fn archive(bytes: &[u8]) -> Accepted {
    let file = file_with(bytes, ".mcpb");
    let archive = Archive::open(file.path()).ok()?;
    let _ = archive.signature(&Authorities::default());
    let _ = archive.rehearse_unpack(Path::new("/nowhere/unpacked"), Existing::Refuse);
    check::manifest(&archive.manifest_text().ok()?, &archive);
    install(SourceContent::File(file.path().to_owned()), bytes.len())
}

/// Maps each entry for Claude Code and for one more assistant, which `choice` picks.
fn install(content: SourceContent, choice: usize) -> Accepted {
    let machine = machine();
    let locator = Locator::parse("/nowhere/source", &machine.cwd, &machine.home).ok()?;
    let snapshot = Snapshot { locator, revision: Default::default(), content, warnings: vec![] };
    let catalog = Catalog::read("source", snapshot).ok()?;
    let (disk, sources) = (Disk::new(&machine), Sources::new(machine.cache_dir(), true, false));
    let other = AssistantId::ALL[choice % AssistantId::ALL.len()];
    let mut outcome = None;
    for entry in catalog.entries.values() {
        for (assistant, site) in
            [(AssistantId::Claude, Site::User), (other, Site::Project(machine.cwd.clone()))]
        {
            let package = match &entry.body {
                EntryBody::Mcp(McpSource::Published(file)) if !file.ways.is_empty() => {
                    let way = &file.ways[choice % file.ways.len()];
                    let mapped = file.map(way, &Default::default()).ok()?;
                    catalog.mapped_package(entry, mapped, &sources)
                }
                _ => catalog.package(entry, assistants::recipient(assistant), &sources),
            };
            let Ok(package) = &package else { continue };
            let answers = package.inputs.iter().map(|input| {
                let answer = match input.kind {
                    InputKind::Setting(_) => Binding::Values(vec!["value".to_owned()]),
                    _ => Binding::Variable("TOKEN".to_owned()),
                };
                (input.name.clone(), answer)
            });
            let (id, bindings) = (&catalog.qualify(entry), &answers.collect());
            let mapping = Mapping { disk: &disk, site: &site, id, assistant, package, bindings };
            outcome = mapping.map().ok().map(drop).or(outcome);
        }
    }
    outcome
}

fn hook(text: &str) -> Accepted {
    let payload = HookDialect::receive(text.as_bytes()).ok()?;
    assistants::borrower_of_claude_hooks(&payload);
    let mut outcome = None;
    for dialect in AssistantId::ALL.iter().filter_map(|id| assistants::get(*id).hook_dialect()) {
        (dialect.is_repeated)(&payload);
        for event in [Event::PreToolUse, Event::PostToolUse, Event::UserPromptSubmit] {
            let occasion = dialect.read(event, payload.clone(), Path::new("/nowhere/project"));
            outcome = occasion.ok().filter(|it| !it.calls.is_empty()).map(drop).or(outcome);
        }
    }
    outcome
}

/// The first line is a rule, and the rest a shell line.
fn guardrail(text: &str) -> Accepted {
    let (rule, line) = text::without_bom(text).split_once('\n')?;
    let rules = [rule.trim(), "Read(./.env)", "Bash(git push --force *)"];
    let guard = Guard::parse(&json!({ "deny": rules, "ask": [] }).to_string()).ok()?;
    let Machine { home, cwd, .. } = machine();
    let place = guard::BaseFolders { cwd: cwd.clone(), root: cwd, home };
    guard
        .check(&guard::GuardedCall::new(&["Bash"], &json!({ "command": line }), &place).ok()?)
        .map(drop)
}

/// Each comment is also an address to judge.
fn policy(text: &str) -> Accepted {
    let (file, mut policies) = (file_with(text.as_bytes(), ".toml"), Policies::default());
    policies.add(&machine(), file.path()).ok()?;
    for address in text.lines().filter_map(|line| line.strip_prefix("# ")) {
        policies.of_source(address);
    }
    Some(())
}
