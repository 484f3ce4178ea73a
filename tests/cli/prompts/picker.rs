//! The picker.

use super::*;

const PICKER: &str = "Entries to install";
const INSTALL: &str = "install --assistant opencode";

fn with_standings(catalog: &mut TestCatalog) {
    catalog.meta =
        json!({ "name": "t", "required": ["skill:base"], "recommended": ["agent:helper"] });
    catalog.skill("base", "").agent("helper", "").skill("extra", "").skill("other", "");
}

#[test]
fn required_entries_are_locked_recommended_ticked_and_installed_marked() {
    let (sandbox, mut catalog) = team();
    with_standings(&mut catalog);
    sandbox.rigger("install other --assistant opencode --yes").ok();
    let terminal = Terminal::start(&sandbox, INSTALL).sees("2 of 4 ticked").sees("team/skill");
    let terminal = terminal.sees("[x] base    (required)").sees("[ ] other   (installed)");
    let terminal = terminal.answers("[x] helper  (recommended)", " helper \r");
    terminal.answers("Apply this", YES).end().ok();
    assert_eq!(installed(&sandbox), ["team/skill:base", "team/skill:other"]);
}

#[test]
fn a_search_narrows_500_entries_in_any_terminal() {
    let (sandbox, mut catalog) = team();
    catalog.server("s", json!({ "command": "sh" }));
    let model = catalog.entries.remove(0);
    catalog.entries.extend((0..500).map(|n| {
        let mut entry = model.clone();
        entry["id"] = format!("mcp:s{n}").into();
        entry["description"] =
            format!("\u{1b}[2J{}", if n % 200 == 7 { "Tickets" } else { "" }).into();
        entry
    }));
    catalog.save();
    for (rows, columns) in [(24, 80), (3, 20)] {
        let terminal = Terminal::sized(&sandbox, &format!("{INSTALL} --dry-run"), rows, columns);
        let terminal = terminal.drawn().types("\x1b[F").sees("> ").sees("s499").drawn();
        let run = terminal.types("tick\t\r").end().ok().says("s7, s207, s407").says("3 changes");
        let run = run.never_says("\x1b[2J");
        for frame in run.stdout.split("\x1b[?25l").skip(1) {
            let (frame, _) = frame.split_once("\x1b[?25h").unwrap();
            assert!(frame.lines().count() <= rows.into(), "{frame}");
        }
    }
}

#[test]
fn a_resource_verb_offers_only_its_nature() {
    let (sandbox, mut catalog) = team();
    with_standings(&mut catalog);
    let terminal = Terminal::start(&sandbox, "agents add --assistant opencode");
    terminal.answers("1 of 1 ticked", ESCAPE).end().ok().says("[aborted]").never_says("base");
}

#[test]
fn adding_a_catalog_offers_its_entries() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    with_standings(&mut catalog);
    let line = format!("catalog add team {} --assistant opencode", catalog.path());
    let terminal = Terminal::start(&sandbox, &line).sees("added").answers(PICKER, ENTER);
    terminal.answers("Apply this", YES).end().ok();
    assert_eq!(installed(&sandbox), ["team/agent:helper", "team/skill:base"]);
}
