//! Reading a repository as git would check it out, and unusual checkouts of it.

use rigger::testing::Want;

use super::{World, fails, file_url, tree};
use crate::support::sandbox::write;

#[test]
fn attributes_give_the_bytes_of_a_checkout_whatever_the_users_config_says() {
    let world = World::new();
    let names =
        ["a.bat", "in/b.bat", "in/deep/c.bat", "raw.bat", "x y.cmd", "in/top.txt", "top.txt"];
    for name in names.iter().chain(&["a.ps1", "b.ps2", "a.sh", "m.win", "l.ini"]) {
        write(world.catalog.join(name), "é\ntwo\n");
    }
    write(world.catalog.join("zero.bat"), "\0\n");
    world.publish("top");
    let rules = "# comment\r\n[attr]dos text eol=crlf\n* text=auto\n*.bat eol=crlf\nraw.bat binary\n\
                 \"x y.cmd\" eol=crlf\n/top.txt eol=crlf\n*.win dos\n*.sh filter=loud\n\
                 *.ps1 text working-tree-encoding=UTF-16LE-BOM eol=crlf\n\
                 *.ps2 working-tree-encoding=UTF-16BE\n*.ini working-tree-encoding=ISO-8859-1\n";
    write(world.catalog.join(".gitattributes"), rules);
    write(world.catalog.join("in/deep/.gitattributes"), "*.bat eol=lf\n");
    world.git("add .gitattributes in/deep/.gitattributes");
    world.git("commit -q -m attributes");
    world.git("clone -q -c core.eol=lf . ../clone");
    let expected = tree(world.open("./clone", Want::Worktree)).files("").unwrap();
    assert_eq!(*expected["in/b.bat"].bytes().unwrap(), *"é\r\ntwo\r\n".as_bytes());

    world.git("config core.autocrlf true");
    world.git("config filter.loud.smudge 'tr a-z A-Z'");
    write(world.catalog.join(".git/info/attributes"), "* eol=crlf\n");
    for source in ["./catalog", &file_url(&world.catalog)] {
        let files = tree(world.open(source, Want::Latest)).files("").unwrap();
        for (name, blob) in &expected {
            assert_eq!(files[name].bytes().unwrap(), blob.bytes().unwrap(), "{name}");
        }
    }
}

#[test]
fn the_hint_for_a_partial_clone_works() {
    let world = World::new();
    world.release("v1.0.0");
    world.publish("head");
    world.git("config uploadpack.allowFilter true");
    world.git(&format!("clone -q --filter=blob:none {} ../clone", file_url(&world.catalog)));
    let read = || tree(world.open("./clone#v1.0.0", Want::Latest)).text("note.txt");
    let hint = fails(read(), &["partial clone"]).hint.unwrap();
    world.git(hint.split('`').nth(1).unwrap().strip_prefix("git ").unwrap());
    assert_eq!(read().unwrap().unwrap(), "v1.0.0");
}

#[test]
fn only_real_edits_are_warned_of_in_a_sparse_checkout_or_with_a_split_index() {
    for setup in [
        "sparse-checkout set in",
        "sparse-checkout set --sparse-index in",
        "update-index --split-index",
    ] {
        let world = World::new();
        write(world.catalog.join("in/a.txt"), "a");
        write(world.catalog.join("out/b.txt"), "b");
        world.publish("top");
        world.git(setup);
        let warnings = || world.open("./catalog", Want::Latest).unwrap().warnings.concat();
        assert_eq!(warnings(), "", "{setup}");
        write(world.catalog.join("in/a.txt"), "edited");
        assert!(warnings().contains("(in/a.txt)"), "{setup}: {}", warnings());
    }
}

#[cfg(unix)]
#[test]
fn another_users_repository_is_read_wherever_git_is_told_to_trust_it() {
    let mut world = World::new();
    write(world.catalog.join("in/note.txt"), "inner");
    world.publish("top");
    if std::os::unix::fs::chown(&world.catalog, Some(54321), None).is_err() {
        eprintln!("skipped: only root can give a folder away");
        return;
    }
    fails(world.open("./catalog", Want::Latest), &["safe.directory"]);
    world.sandbox.set("GIT_CONFIG_COUNT", "1");
    world.sandbox.set("GIT_CONFIG_KEY_0", "safe.directory");
    world.sandbox.set("GIT_CONFIG_VALUE_0", world.catalog.clone());
    write(world.catalog.join("note.txt"), "edited");
    assert_eq!(super::note(world.open("./catalog/in", Want::Latest)), "inner");
    assert!(world.open("./catalog", Want::Latest).unwrap().warnings[0].contains("(note.txt)"));
}
