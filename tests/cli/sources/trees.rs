//! A folder and its commit must read alike.

use rigger::testing::{EntryKind, Tree, Want};

use super::{World, fails, tree};
use crate::support::sandbox::write;

/// The catalog on disk, as loose objects, and packed.
fn each_tree(world: &World, check: impl Fn(Tree)) {
    check(Tree::folder(&world.catalog).unwrap());
    world.sandbox.commit(&world.catalog);
    check(tree(world.open("./catalog", Want::Latest)));
    world.git("repack -adq");
    check(tree(world.open("./catalog", Want::Latest)));
}

fn paths(tree: &Tree, dir: &str) -> Vec<String> {
    tree.files(dir).unwrap().into_keys().collect()
}

/// Commits a tree that git itself would not check out: each line of `git mktree` with `{}` for the
/// id of a file, inside the folder `odd`.
fn commit_entries(world: &World, entries: &[u8]) -> Tree {
    let mktree = |input: &[u8]| {
        let path = world.sandbox.root.join("listing");
        write(&path, input);
        let mut command = world.sandbox.command("git");
        command.current_dir(&world.catalog).args(["mktree", "-z"]);
        command.stdin(std::fs::File::open(path).unwrap());
        crate::support::sandbox::Run::of(&mut command).ok().stdout.trim().to_owned()
    };
    let root = mktree(format!("040000 tree {}\todd\0", mktree(entries)).as_bytes());
    let commit = world.git(&format!("commit-tree -m odd {root}"));
    tree(world.open(&format!("./catalog#{commit}"), Want::Latest))
}

#[test]
fn files_and_folders_are_found_by_path() {
    let world = World::new();
    for path in ["b/deep/two.md", "b/one.md", "a.md", "b.md"] {
        write(world.catalog.join(path), path);
    }
    write(world.catalog.join("binary"), [0xff, 0xfe]);
    write(world.catalog.join("b/large"), "x".repeat(300_000));
    write(world.catalog.join("b/empty"), "");
    each_tree(&world, |tree| {
        let names: Vec<_> = tree.list("").unwrap().into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["a.md", "b", "b.md", "binary"]);
        assert_eq!(tree.kind("./b/").unwrap(), Some(EntryKind::Dir));
        assert_eq!(tree.kind("a.md/x").unwrap(), None);
        assert_eq!(tree.list("absent").unwrap(), []);
        assert_eq!(paths(&tree, "b"), ["deep/two.md", "empty", "large", "one.md"]);
        assert_eq!(paths(&tree, "").len(), 7);
        let inner = tree.subtree("b").unwrap();
        assert_eq!(inner.text("deep/two.md").unwrap().unwrap(), "b/deep/two.md");
        assert_eq!(inner.text("large").unwrap().unwrap(), "x".repeat(300_000));
        assert_eq!(inner.text("empty").unwrap().unwrap(), "");
        fails(tree.text("binary"), &["binary", "UTF-8"]);
        for outside in ["../x", "b/../../x", "/a.md"] {
            fails(tree.file(outside), &["outside"]);
        }
        fails(tree.file(".git/config"), &["not safe"]);
    });
}

#[test]
fn a_pointer_to_large_file_storage_is_not_taken_for_the_file() {
    let world = World::new();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    write(world.catalog.join("skill/model.bin"), pointer);
    each_tree(&world, |tree| drop(fails(tree.files("skill"), &["model.bin is a Git LFS pointer"])));
}

#[test]
fn a_submodule_is_an_error_only_where_it_is_needed() {
    let world = World::new();
    let entry = format!("160000 commit {}\tvendor\0", world.publish("x"));
    let tree = commit_entries(&world, entry.as_bytes());
    assert_eq!(tree.list("odd").unwrap(), []);
    fails(tree.files("odd"), &["odd/vendor", "submodule"]);
    fails(tree.file("odd/vendor/SKILL.md"), &["submodule"]);
}

#[test]
fn names_that_could_escape_or_deceive_are_refused() {
    let world = World::new();
    world.publish("x");
    let file = format!("100644 blob {}\t", world.git("rev-parse HEAD:note.txt"));
    let names: [&[u8]; 8] =
        [b"..", b".git", b".GiT", b".git. ", b"GIT~1", b"..\\up", b"a\x1b[2J", b"caf\xe9"];
    for name in names {
        let tree = commit_entries(&world, &[file.as_bytes(), name, b"\0"].concat());
        fails(tree.files("odd"), &["not safe to install"]);
        assert_eq!(tree.list("odd").unwrap(), []);
    }
    let twins = commit_entries(&world, format!("{file}a.md\0{file}A.md\0").as_bytes());
    assert_eq!(twins.files("odd").is_err(), rigger::testing::platform::NAMES_IGNORE_CASE);
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let world = World::new();
    let huge = std::fs::File::create(world.catalog.join("huge")).unwrap();
    huge.set_len(rigger::testing::limits::FILE_BYTES + 1).unwrap();
    each_tree(&world, |tree| drop(fails(tree.text("huge"), &["huge is over the limit"])));
}

#[cfg(unix)]
mod with_links {
    use super::*;
    use crate::support::sandbox::write_executable;

    fn link(world: &World, path: &str, target: impl AsRef<std::path::Path>) {
        let path = world.catalog.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
    }

    #[test]
    fn links_inside_the_source_become_their_content() {
        let world = World::new();
        write_executable(world.catalog.join("shared/bin/run.sh"), "run");
        write(world.catalog.join("shared/guide.md"), "guide");
        link(&world, "skill/bin", "../shared/bin");
        // `..` after a link starts from where the link leads.
        link(&world, "skill/guide.md", "bin/../guide.md");
        each_tree(&world, |tree| {
            let skill = tree.subtree("skill").unwrap();
            let files = skill.files("").unwrap();
            let found: Vec<_> = files.iter().map(|(p, f)| (p.as_str(), f.executable)).collect();
            assert_eq!(found, [("bin/run.sh", true), ("guide.md", false)]);
            assert_eq!(files["guide.md"].text().unwrap(), "guide");
            assert_eq!(skill.list("").unwrap()[0], ("bin".to_owned(), EntryKind::Dir));
        });
    }

    #[test]
    fn an_absolute_link_works_inside_a_folder() {
        let world = World::new();
        write(world.catalog.join("guide.md"), "guide");
        link(&world, "skill/guide.md", world.catalog.join("guide.md"));
        assert_eq!(paths(&Tree::folder(&world.catalog).unwrap(), "skill"), ["guide.md"]);
    }

    #[test]
    fn links_that_lead_outside_nowhere_or_round_are_refused() {
        let world = World::new();
        write(world.site.join("private"), "private");
        link(&world, "relative/link", "../../private");
        link(&world, "absolute/link", world.site.join("private"));
        link(&world, "history/link", "../.git/config");
        link(&world, "dangling/link", "absent");
        link(&world, "itself/link", "link");
        link(&world, "parent/link", ".");
        each_tree(&world, |tree| {
            for (dir, problem) in [
                ("relative", "outside"),
                ("absolute", "outside"),
                ("history", "not safe"),
                ("dangling", "link to nothing"),
                ("itself", "back to itself"),
            ] {
                fails(tree.files(dir), &[&format!("{dir}/link"), problem]);
                assert_eq!(tree.list(dir).unwrap(), []);
            }
            fails(tree.file("relative/link"), &["outside"]);
            fails(tree.files("parent"), &["back to itself"]);
        });
    }

    #[test]
    fn links_that_multiply_are_refused() {
        let world = World::new();
        for level in 0..30 {
            for name in ["a", "b"] {
                link(&world, &format!("{level}/{name}"), format!("../{}", level + 1));
            }
        }
        write(world.catalog.join("30/file"), "x");
        each_tree(&world, |tree| drop(fails(tree.files("0"), &["1000 links to folders"])));
    }
}

#[test]
fn content_past_what_memory_holds_is_read_whole() {
    let world = World::new();
    let content = |mark: u8| [vec![mark; 17 << 20], b"\r\nend".to_vec()].concat();
    for mark in *b"abc" {
        write(world.catalog.join(char::from(mark).to_string()), content(mark));
    }
    write(world.catalog.join("crlf"), [vec![b'c'; 17 << 20], b"\nend".to_vec()].concat());
    write(world.catalog.join(".gitattributes"), "crlf eol=crlf\n");
    world.publish("small");
    let files = tree(world.open("./catalog", Want::Latest)).files("").unwrap();
    let is_in_memory =
        |name: &str| matches!(files[name].bytes().unwrap(), std::borrow::Cow::Borrowed(_));
    assert!(!is_in_memory("crlf") && *files["crlf"].bytes().unwrap() == *content(b'c'));
    assert_eq!(["a", "b", "c", "note.txt"].map(is_in_memory), [true, false, false, true]);
    for mark in *b"cab" {
        let blob = &files[&char::from(mark).to_string()];
        assert!(*blob.bytes().unwrap() == *content(mark));
        // That would change the name of the folder that it is stored in.
        assert!(!blob.is_archived());
    }
}
