use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn parse_in(text: &str, base: &Path) -> anyhow::Result<Locator> {
    Locator::parse(text, base, &base.join("home"))
}

fn parse(text: &str) -> anyhow::Result<Locator> {
    parse_in(text, &std::env::temp_dir().join("no such folder"))
}

#[test]
fn sources_are_told_from_entry_ids() {
    let sources = r"https://h/r git@h:r work:team/catalog work:catalog.git . .. ./a ../a /a ~ ~/a
        C:\a C:/a .\a \\host\share github.com/o/r o/r o/r#v1 o/r/dir a.git a.mcpb a.dxt .mcp.json";
    for source in sources.split_whitespace() {
        assert!(Locator::is_source(source), "{source}");
    }
    for id in ["", "x", "skill:x", "team/skill:x", "skill:x.json", "team/mcp:a.b"] {
        assert!(!Locator::is_source(id), "{id}");
    }
}

#[test]
fn remote_forms_give_a_location_a_pin_and_a_prefix() {
    // Typed, location (`=` for the same), pin (`-` for none), prefix.
    let table = "
        o/My_Repo https://github.com/o/My_Repo - gh-my-repo
        o/r/a/b#^1.2 https://github.com/o/r//a/b ^1.2 gh-r-b
        o/r//a/#feature/x https://github.com/o/r//a feature/x gh-r-a
        github.com/o/r.git https://github.com/o/r.git - gh-r
        https://github.com/o/r/?tab=readme https://github.com/o/r - gh-r
        https://github.com/o/r/tree/main/a/b https://github.com/o/r//a/b main gh-r-b
        https://github.com/o/r/blob/v1/a/SKILL.md https://github.com/o/r//a v1 gh-r-a
        gitlab.com/g/sub/r/-/tree/dev/a https://gitlab.com/g/sub/r//a dev glab-r-a
        https://git.acme.io/t/r.git//a = - acme-r-a
        github.com/o/r/blob/v1/a/.claude-plugin/plugin.json https://github.com/o/r//a v1 gh-r-a
        o/r/commit/abc1234 https://github.com/o/r abc1234 gh-r
        o/r/releases/tag/ui/v1 https://github.com/o/r ui/v1 gh-r
        o/r/src/a https://github.com/o/r//src/a - gh-r-a
        gitlab.com/g/r/-/tags/v1?ref_type=tags https://gitlab.com/g/r v1 glab-r
        gitlab.com/g/sub/src/r https://gitlab.com/g/sub/src/r - glab-r
        bitbucket.org/o/r/src/main/a/ https://bitbucket.org/o/r//a main bitbucket-r-a
        https://acme.io/projects/P/repos/r/browse/a?at=v1 https://acme.io/scm/P/r.git//a v1 acme-r-a
        https://git.acme.io/o/r/tree/main/a https://git.acme.io/o/r//a main acme-r-a
        https://git.acme.io/o/r/tree/x.git = - acme-x
        https://codeberg.org/o/r/src/tag/v1/a https://codeberg.org/o/r//a v1 codeberg-r-a
        https://o@dev.azure.com/o/p/_git/r?path=/a/b&version=GBx/y&_a=contents https://dev.azure.com/o/p/_git/r//a/b x/y azure-r-b
        https://acme.io/r.git?ref=v1 https://acme.io/r.git v1 acme-r
        git@github.com:o/r.git = - gh-r
        work:team/catalog#v1 work:team/catalog v1 work-catalog
        work:/srv/catalog.git//a = - work-catalog-a
        ssh://git@host:2222/t/r.git = - host-r
        file:///srv/my%20catalog//a = - local-my-catalog-a
        http://127.0.0.1:8080/r = - 127-0-0-1-r
        https://github.com/o/r/releases/download/v1/Tool.mcpb = - gh-tool
        https://acme.io/a.dxt?from=https://b//c = - acme-a";
    for row in table.trim().lines() {
        let [typed, location, pin, prefix] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let locator = parse(typed).unwrap();
        assert_eq!(locator.location(), if location == "=" { typed } else { location });
        assert_eq!(locator.pin.as_deref().unwrap_or("-"), pin, "{typed}");
        assert_eq!(locator.prefix(), prefix);
        assert!(locator.unstored().is_none(), "{typed}");
        assert_eq!(parse(&locator.location()).unwrap(), Locator { pin: None, ..locator });
    }
}

#[test]
fn paths_become_absolute_and_win_over_shorthand() {
    let dir = tempfile::tempdir().unwrap();
    let base = dir.path().join("My App");
    for folder in ["o/r", "c#/x"] {
        std::fs::create_dir_all(base.join(folder)).unwrap();
    }
    for (typed, path, pin, prefix) in [
        (".", "", None, "local-my-app"),
        ("o/r/", "o/r", None, "local-r"),
        ("./o/../o/r#v1", "o/r", Some("v1"), "local-r"),
        ("~/team.git", "home/team.git", None, "local-team"),
        ("c#/x", "c#/x", None, "local-x"),
        ("c#/x#v1", "c#/x", Some("v1"), "local-x"),
        ("dist/a.b.mcpb", "dist/a.b.mcpb", None, "local-a-b"),
        (".mcp.json", ".mcp.json", None, "local-my-app"),
        ("./目录", "目录", None, "local"),
    ] {
        let locator = parse_in(typed, &base).unwrap();
        assert_eq!(locator.place, SourcePlace::Path(base.join(path)), "{typed}");
        assert_eq!((locator.pin.as_deref(), locator.prefix().as_str()), (pin, prefix));
    }
}

#[test]
fn credentials_are_left_out_of_everything_that_is_shown() {
    for (typed, location) in [
        ("https://ada:hidden@h.io/r.git#v1", "https://h.io/r.git"),
        ("https://hidden@h.io/r", "https://h.io/r"),
        ("ssh://git:hidden@h.io/r", "ssh://git@h.io/r"),
        ("https://h.io/a.mcpb?v=1&private_token=hidden", "https://h.io/a.mcpb?v=1"),
    ] {
        let locator = parse(typed).unwrap();
        assert!(locator.unstored().is_some_and(|warning| !warning.contains("hidden")));
        assert_eq!(locator.location(), location);
        assert_eq!(locator.place, parse(location).unwrap().place);
        assert!(!format!("{locator:?}").contains("hidden"));
    }
}

#[test]
fn options_transports_and_escapes_are_refused_without_repeating_a_password() {
    let table = r"--upload-pack=x ext::sh fd::3 git://h/r ftp://h/r ssh://-oProxyCommand=x/r
        git@-oProxyCommand=x:r work:-x o/r//../x o/r//a\..\..\x https://h/a.mcpb#v1 #v1
        ada:hidden@h.io/r.git https://ada:hidden/x@h.io/r https://ada:hidden#x@h.io/r
        ada:hidden#x@h.io/r https://ada:12/hidden@h.io/r https://h/r?key=hidden
        https://h/o/r/tree/main?ref=v1 https://h/r?path=../x";
    for typed in table.split_whitespace().chain(["", "a\nb"]) {
        let failure = Failure::describe(&parse(typed).expect_err(typed));
        assert_eq!(failure.kind, crate::model::error::FailureKind::Request, "{typed}");
        assert!(!format!("{failure:?}").contains("hidden"), "{failure:?}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_location_parses_back_to_the_same_place(
        text in r"(https://h/|file:///|ssh://h/|work:|o/|github\.com/o/|\./)(a|é|/|//|\.|#|\?|%23|%2F|@|:| |tree|\.git|\.mcpb){0,6}"
    ) {
        // A path with `#` in it reads back only if it exists.
        let is_absent = |l: &Locator| matches!(l.place, SourcePlace::Path(_)) && l.location().contains('#');
        if let Some(locator) = parse(&text).ok().filter(|locator| !is_absent(locator)) {
            prop_assert!(!locator.prefix().is_empty());
            let again = parse(&locator.location()).unwrap();
            prop_assert_eq!((again.place, again.subdir), (locator.place, locator.subdir));
        }
    }
}
