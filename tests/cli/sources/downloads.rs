use std::path::PathBuf;

use rigger::testing::{FailureKind, Snapshot, SourceContent, Want};

use super::{World, fails};
use crate::support::git_server::GitServer;
use crate::support::sandbox::{files_containing, read, write};

/// The SHA-256 of `abc`.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[track_caller]
fn path(opened: anyhow::Result<Snapshot>) -> PathBuf {
    match opened.unwrap().content {
        SourceContent::File(path) => path,
        SourceContent::Tree(tree) => panic!("{tree:?} is not a file"),
    }
}

fn with_bundle() -> World {
    let world = World::new();
    write(world.site.join("tool.mcpb"), "abc");
    world
}

#[test]
fn a_download_is_cached_by_its_hash() {
    let world = with_bundle();
    let server = GitServer::start(&world.site);
    let url = server.url("tool.mcpb");
    fails(world.open_offline(&url, Want::Latest), &["not in the cache"]);
    let revision = world.open(&url, Want::Latest).unwrap().revision;
    assert_eq!(revision.sha256.as_deref(), Some(ABC));

    write(world.site.join("tool.mcpb"), "changed");
    assert_eq!(read(path(world.open_offline(&url, Want::Latest))), "abc");
    assert_eq!(read(path(world.open(&url, Want::Latest))), "changed");
    assert_eq!(read(path(world.open(&url, Want::Exact(revision)))), "abc");
    assert_eq!(server.take_requests().len(), 2);
}

#[test]
fn a_recorded_hash_is_verified_in_the_cache_and_on_the_wire() {
    let world = with_bundle();
    let server = GitServer::start(&world.site);
    let url = server.url("tool.mcpb");
    let snapshot = world.open(&url, Want::Latest).unwrap();
    let exact = Want::Exact(snapshot.revision.clone());
    let cached = path(Ok(snapshot));
    write(&cached, "damaged");
    assert_eq!(read(path(world.open(&url, exact.clone()))), "abc");

    std::fs::remove_file(cached).unwrap();
    write(world.site.join("tool.mcpb"), "swapped");
    assert_eq!(
        fails(world.open(&url, exact.clone()), &["has changed", ABC]).kind,
        FailureKind::Request
    );
    assert!(files_containing(&world.cache(), "swapped").is_empty());
    fails(world.open("./tool.mcpb", exact), &["has changed"]);
}

#[test]
fn only_local_bundles_have_a_hash() {
    let world = with_bundle();
    write(world.site.join(".mcp.json"), "{}");
    let hash = |source| world.open(source, Want::Latest).unwrap().revision.sha256;
    assert_eq!((hash("tool.mcpb").as_deref(), hash(".mcp.json")), (Some(ABC), None));
}

#[test]
fn credentials_go_to_their_own_server_and_nowhere_else() {
    let world = with_bundle();
    let server = GitServer::with_login(&world.site, "ada", "open esame");
    let secret = |url: String| url.replace("://", "://ada:open%20esame@") + "?v=1&token=esame";
    assert_eq!(read(path(world.open(&secret(server.url("tool.mcpb")), Want::Latest))), "abc");
    assert_eq!(server.take_requests(), ["GET /tool.mcpb?v=1&token=esame"]);
    assert!(files_containing(&world.sandbox.root, "esame").is_empty());

    let front = GitServer::start(&world.site);
    let elsewhere = server.url("tool.mcpb");
    front.before_each(move |_| Some(elsewhere.clone()));
    let failure = fails(world.open(&secret(front.url("tool.mcpb")), Want::Latest), &["401"]);
    assert!(!format!("{failure:?}").contains("esame"));
}

#[test]
fn a_code_in_the_query_is_sent_but_is_no_part_of_the_location() {
    let world = with_bundle();
    let server = GitServer::start(&world.site);
    let url = server.url("tool.mcpb") + "?code=hunter22";
    assert_eq!(read(path(world.open(&url, Want::Latest))), "abc");
    assert_eq!(server.take_requests(), ["GET /tool.mcpb?code=hunter22"]);
    assert_eq!(world.locator(&url).location(), server.url("tool.mcpb"));
}

#[test]
fn redirects_are_followed_but_not_for_ever() {
    let world = with_bundle();
    let server = GitServer::start(&world.site);
    server.before_each(|target| match target {
        "/latest.mcpb" => Some("/tool.mcpb".to_owned()),
        "/loop.mcpb" => Some(target.to_owned()),
        _ => None,
    });
    assert_eq!(read(path(world.open(&server.url("latest.mcpb"), Want::Latest))), "abc");
    fails(world.open(&server.url("loop.mcpb"), Want::Latest), &["redirects more than"]);
    fails(world.open(&server.url("absent.mcpb"), Want::Latest), &["absent.mcpb", "404"]);
}
