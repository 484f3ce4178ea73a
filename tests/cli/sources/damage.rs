//! A cache that was damaged, and fetches that never ended.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Mutex, mpsc};

use rigger::testing::Want;

use super::{World, fails, file_url, note};
use crate::support::catalog::TestCatalog;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Sandbox, write};

fn cached_files(world: &World, part: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(world.cache()).into_iter().flatten();
    let files = all.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let is_meant = |path: &PathBuf| path.to_string_lossy().replace('\\', "/").contains(part);
    let files: Vec<_> = files.filter(is_meant).collect();
    assert!(!files.is_empty(), "{part}");
    files
}

fn damage(world: &World, part: &str, how: fn(&mut Vec<u8>)) {
    for path in cached_files(world, part) {
        let mut bytes = fs::read(&path).unwrap();
        how(&mut bytes);
        fs::remove_file(&path).unwrap();
        write(&path, bytes);
    }
}

const DAMAGE: [fn(&mut Vec<u8>); 3] = [
    Vec::clear,
    |bytes| bytes.truncate(bytes.len() / 2),
    // In a pack, this is in the last blob.
    |bytes| bytes.iter_mut().rev().skip(26).take(1).for_each(|byte| *byte ^= 1),
];

#[test]
fn a_damaged_mirror_is_fetched_again() {
    let world = World::new();
    world.release("v1.0.0");
    let url = file_url(&world.catalog);
    let revision = world.open(&url, Want::Latest).unwrap().revision;
    for part in [".pack", ".idx", "/refs/kept/", "/HEAD", "/checksums"] {
        for how in DAMAGE {
            damage(&world, part, how);
            assert_eq!(note(world.open(&url, Want::Exact(revision.clone()))), "v1.0.0", "{part}");
        }
    }
    damage(&world, "/refs/kept/", Vec::clear);
    world.release("v1.1.0");
    assert_eq!(note(world.open(&url, Want::Latest)), "v1.1.0");
    assert_eq!(note(world.open_offline(&url, Want::Exact(revision))), "v1.0.0");
    damage(&world, ".pack", Vec::clear);
    fails(world.open_offline(&url, Want::Latest), &["without --offline"]);
    assert_eq!(note(world.open(&url, Want::Latest)), "v1.1.0");
}

#[test]
fn a_mirror_without_checksums_is_read_and_replaced_if_it_is_unreadable() {
    let world = World::new();
    world.release("v1.0.0");
    let url = file_url(&world.catalog);
    world.open(&url, Want::Latest).unwrap();
    fs::remove_file(&cached_files(&world, "/checksums")[0]).unwrap();
    assert_eq!(note(world.open_offline(&url, Want::Latest)), "v1.0.0");
    damage(&world, ".pack", Vec::clear);
    assert_eq!(note(world.open(&url, Want::Latest)), "v1.0.0");
}

#[test]
fn a_damaged_download_is_fetched_again() {
    let world = World::new();
    let content = "a bundle's bytes ".repeat(4);
    write(world.site.join("a.mcpb"), &content);
    let server = GitServer::start(&world.site);
    let revision = world.open(&server.url("a.mcpb"), Want::Latest).unwrap().revision;
    for how in DAMAGE {
        damage(&world, ".mcpb", how);
        world.open(&server.url("a.mcpb"), Want::Exact(revision.clone())).unwrap();
        assert_eq!(fs::read_to_string(&cached_files(&world, ".mcpb")[0]).unwrap(), content);
    }
}

#[test]
fn a_wait_is_announced_and_ends_with_the_other_run_though_its_git_lives_on() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.root.join("site/team"));
    catalog.skill("review", "Text").release(&sandbox, "v1.0.0");
    let server = GitServer::start(&sandbox.root.join("site"));
    let ((stalled, has_stalled), (_release, held)) = (mpsc::channel(), mpsc::channel::<()>());
    // The second conversation is the first run's fetch.
    let (listings, held) = (Mutex::new(0), Mutex::new(held));
    server.before_each(move |target| {
        let mut count = listings.lock().unwrap();
        *count += usize::from(target.contains("/info/refs"));
        if *count == 2 {
            drop(count);
            stalled.send(()).unwrap();
            let _ = held.lock().unwrap().recv();
        }
        None
    });
    let line = format!("install {} --assistant opencode -y", server.url("team/.git"));
    let start = || {
        sandbox.rigger_command(&line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let mut first = start();
    has_stalled.recv().unwrap();
    let mut second = start();
    let (mut said, mut stderr) = (String::new(), second.stderr.take().unwrap());
    std::io::BufRead::read_line(&mut std::io::BufReader::new(&mut stderr), &mut said).unwrap();
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(second.wait().unwrap().success());
    assert!(said.contains("another rigger is fetching") && said.contains("team/.git"), "{said}");
}
