use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use rigger::testing::{FailureKind, Revision, Want};

use super::{World, fails, file_url, note};
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Run, write};

fn served() -> (World, GitServer, String) {
    let world = World::new();
    let server = GitServer::start(&world.site);
    server.drop_filters();
    let url = server.url("catalog");
    (world, server, url)
}

/// Each git process that talks to a server starts by asking for its refs.
fn conversations(server: &GitServer) -> usize {
    server.take_requests().iter().filter(|request| request.contains("/info/refs")).count()
}

fn exact(commit: &str) -> Want {
    Want::Exact(Revision { commit: Some(commit.to_owned()), ..Revision::default() })
}

#[test]
fn the_highest_stable_tag_wins_and_head_stands_in_for_none() {
    let (world, _server, url) = served();
    world.release("v3.0.0-rc.1");
    world.publish("head");
    assert_eq!(note(world.open(&url, Want::Latest)), "head");
    let commit = world.release("1.10.0");
    world.release("v1.9.0");
    let snapshot = world.open(&url, Want::Released).unwrap();
    assert_eq!(snapshot.revision.version.as_deref(), Some("1.10.0"));
    assert_eq!(snapshot.revision.commit, Some(commit));
    assert_eq!(note(Ok(snapshot)), "1.10.0");
}

#[test]
fn a_pin_is_a_tag_a_branch_a_commit_or_a_range() {
    let (world, _server, url) = served();
    let (full, short) = (world.publish("full"), world.publish("short"));
    for tag in ["v1.0.0", "v1.4.0", "v2.0.0", "v2.1.0-beta.1"] {
        world.release(tag);
    }
    world.publish("head");
    for (pin, expected) in [
        ("v1.0.0", "v1.0.0"),
        ("main", "head"),
        ("^1", "v1.4.0"),
        (">=2", "v2.0.0"),
        ("v2.1.0-beta.1", "v2.1.0-beta.1"),
        (&full, "full"),
        (&short[..10], "short"),
    ] {
        let source = format!("{url}#{pin}");
        assert_eq!(note(world.open(&source, Want::Latest)), expected, "{pin}");
        assert_eq!(note(world.open_offline(&source, Want::Latest)), expected, "{pin}");
    }
    let failure = fails(world.open(&format!("{url}#^3"), Want::Latest), &["v2.0.0, v1.4.0"]);
    assert_eq!(failure.kind, FailureKind::Request);
    fails(world.open(&format!("{url}#abcdef123"), Want::Latest), &["matches \"abcdef123\""]);
}

#[test]
fn a_page_may_name_a_ref_with_slashes() {
    let (world, server, _) = served();
    world.release("v1.0.0");
    write(world.catalog.join("in/note.txt"), "inner");
    world.publish("top");
    world.git("branch v1/a/b");
    world.git("tag ui/v2");
    for (rest, pin, expected) in [("v1/a/b/in", "v1/a/b", "inner"), ("ui/v2", "ui/v2", "top")] {
        let snapshot = world.open(&server.url(&format!("catalog/-/tree/{rest}")), Want::Latest);
        assert_eq!(snapshot.as_ref().unwrap().locator.pin.as_deref(), Some(pin));
        assert_eq!(note(snapshot), expected);
    }
}

#[test]
fn an_update_fetches_only_what_is_new() {
    let (world, _server, url) = served();
    let noise: String = (0..2000).map(|n| rigger::testing::sha256(n.to_string())).collect();
    write(world.catalog.join("large.txt"), noise);
    let fetch = |text| {
        world.publish(text);
        assert_eq!(note(world.open(&url, Want::Latest)), text);
        let files = walkdir::WalkDir::new(world.cache()).into_iter().flatten();
        files.map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let first = fetch("one");
    assert!(fetch("two") - first < 10_000);
}

#[test]
fn a_cached_source_costs_one_listing_and_a_recorded_one_nothing() {
    let (world, server, url) = served();
    world.release("v1.0.0");
    let revision = world.open(&url, Want::Latest).unwrap().revision;
    assert_eq!(conversations(&server), 2);
    world.open(&url, Want::Latest).unwrap();
    assert_eq!(conversations(&server), 1);
    world.release("v1.1.0");
    assert_eq!(note(world.open(&url, Want::Exact(revision))), "v1.0.0");
    assert_eq!(note(world.open(&url, Want::Cached)), "v1.0.0");
    assert_eq!(conversations(&server), 0);

    let newest = world.sources(false).newest(&world.locator(&format!("{url}#~1.0"))).unwrap();
    assert_eq!(newest.to_string(), "v1.1.0");
    assert_eq!(conversations(&server), 1);
    fails(world.open_offline(&url, Want::Exact(newest)), &["at v1.1.0 is not in the cache"]);
}

#[test]
fn offline_never_asks_the_server() {
    let (world, server, url) = served();
    world.publish("head");
    fails(world.open_offline(&url, Want::Latest), &["not in the cache", "--offline"]);
    fails(world.open(&url, Want::Cached), &["not in the cache"]);
    assert_eq!(server.take_requests(), [""; 0]);
}

#[test]
fn a_moved_tag_is_followed_and_its_old_commit_stays_readable() {
    let (world, _server, url) = served();
    world.release("v1.0.0");
    let before = world.open(&url, Want::Latest).unwrap().revision;
    world.publish("moved");
    world.git("tag -f v1.0.0");
    assert_eq!(note(world.open(&url, Want::Latest)), "moved");
    assert_eq!(note(world.open_offline(&url, Want::Exact(before.clone()))), "v1.0.0");
    fs::remove_dir_all(world.cache()).unwrap();
    assert_eq!(note(world.open(&url, Want::Exact(before))), "v1.0.0");
    fails(world.open(&url, exact(&"a".repeat(40))), &["has no commit aaaa"]);
}

#[test]
fn a_ref_that_moves_between_listing_and_fetch_is_not_followed() {
    let (world, _server, url) = with_moving_tag();
    assert_eq!(note(world.open(&url, Want::Latest)), "advertised");

    // This protocol hands out only what has a name.
    let (world, _server, url) = with_moving_tag();
    write(world.sandbox.home.join(".gitconfig"), "[protocol]\nversion = 0\n");
    let first = world.git("rev-parse v1.0.0");
    let failure = fails(world.open(&url, Want::Latest), &["changed while", &first]);
    assert_eq!(failure.kind, FailureKind::Request);
    fails(world.open_offline(&url, Want::Latest), &["not in the cache"]);
}

fn with_moving_tag() -> (World, GitServer, String) {
    let (world, server, url) = served();
    world.publish("advertised");
    world.git("tag v1.0.0");
    let second = world.publish("swapped");
    let (tag, listings) = (world.catalog.join(".git/refs/tags/v1.0.0"), AtomicUsize::new(0));
    server.before_each(move |target| {
        if target.contains("/info/refs") && listings.fetch_add(1, Ordering::SeqCst) == 1 {
            write(&tag, format!("{second}\n"));
        }
        None
    });
    (world, server, url)
}

#[test]
fn servers_without_shallow_or_unnamed_fetches_work() {
    let (world, server, url) = served();
    let old = world.publish("old");
    world.publish("head");
    write(world.sandbox.home.join(".gitconfig"), "[protocol]\nversion = 0\n");
    assert_eq!(note(world.open(&url, Want::Latest)), "head");
    assert_eq!(note(world.open(&url, exact(&old))), "old");
    world.git("update-server-info");
    assert_eq!(note(world.open(&server.url("catalog/.git"), Want::Latest)), "head");
}

#[test]
fn a_file_url_is_fetched_and_updated() {
    let world = World::new();
    world.git("init -q --object-format=sha256");
    write(world.catalog.join("inner/note.txt"), "inner");
    world.publish("one");
    let url = file_url(&world.catalog);
    assert_eq!(note(world.open(&url, Want::Latest)), "one");
    world.publish("two");
    assert_eq!(note(world.open(&url, Want::Latest)), "two");
    assert_eq!(note(world.open(&format!("{url}//inner"), Want::Latest)), "inner");
}

#[test]
fn sources_open_together_and_fail_alone() {
    let (world, server, url) = served();
    write(world.catalog.join("inner/note.txt"), "inner");
    world.publish("top");
    let requests = [format!("{url}//inner"), server.url("mistyped"), url]
        .map(|source| (world.locator(&source), Want::Latest));
    let [inner, mistyped, top] = world.sources(false).open_all(&requests).try_into().unwrap();
    assert_eq!((note(inner), note(top)), ("inner".into(), "top".into()));
    fails(mistyped, &["mistyped: there is no such repository"]);
    assert_eq!(conversations(&server), 3);
}

#[test]
fn parallel_runs_share_one_cache() {
    let (world, _server, url) = served();
    let tags = ["v1.0.0", "v2.0.0", "v3.0.0"].map(|tag| (tag, world.release(tag)));
    std::thread::scope(|scope| {
        for (tag, _) in tags.iter().chain(&tags) {
            let (world, source) = (&world, format!("{url}#{tag}"));
            scope.spawn(move || assert_eq!(note(world.open(&source, Want::Latest)), *tag));
        }
    });
}

#[test]
fn what_a_killed_fetch_leaves_is_cleared() {
    let (world, _server, url) = served();
    world.publish("one");
    world.open(&url, Want::Latest).unwrap();
    let entries = fs::read_dir(world.cache().join("git")).unwrap();
    let mirror = entries.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    for debris in ["tmp_1/shallow.lock", "objects/pack/tmp_pack_1"] {
        write(mirror.join(debris), "");
    }
    world.publish("two");
    assert_eq!(note(world.open(&url, Want::Latest)), "two");
    assert!(!mirror.join("objects/pack/tmp_pack_1").exists() && !mirror.join("tmp_1").exists());
    fs::remove_file(mirror.join("HEAD")).unwrap();
    assert_eq!(note(world.open(&url, Want::Latest)), "two");
}

#[test]
fn the_variables_of_a_git_hook_do_not_redirect_the_fetch() {
    let (mut world, _server, url) = served();
    world.publish("head");
    world.sandbox.git(&world.sandbox.project, "init -q");
    let other = world.sandbox.project.join(".git");
    world.sandbox.set("GIT_DIR", &other);
    world.sandbox.set("GIT_OBJECT_DIRECTORY", other.join("objects"));
    assert_eq!(note(world.open(&url, Want::Latest)), "head");
    Run::of(world.sandbox.command("git").args(["count-objects", "-v"])).says("in-pack: 0");
}

#[test]
fn an_empty_repository_and_a_missing_git_are_explained() {
    let (mut world, _server, url) = served();
    world.git("init -q");
    fails(world.open(&url, Want::Latest), &["is an empty repository"]);
    world.sandbox.set("PATH", world.sandbox.bin.clone());
    if rigger::testing::platform::IS_UNIX {
        fails(world.open(&url, Want::Latest), &["install git"]);
    }
}
