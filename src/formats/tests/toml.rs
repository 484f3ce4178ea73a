use super::*;

fn toml(text: &str) -> File {
    File::new(Format::Toml, Some(text))
}

#[test]
fn a_new_file_has_a_section_for_each_table() {
    let mut file = File::new(Format::Toml, None);
    let server = json!({"env": {"A B": "\"\x7f"}, "args": ["x", {"k": 1}]});
    assert_eq!(
        file.splice(&[set("m/a.b", server)]),
        "[m.\"a.b\"]\nargs = [\"x\", { k = 1 }]\n\n[m.\"a.b\".env]\n\"A B\" = \"\\\"\\u007f\"\n"
    );
    assert_eq!(file.splice(&[remove("m/a.b")]), "(no file)");
}

#[test]
fn a_server_goes_with_its_siblings_however_they_are_written() {
    for (before, after) in [
        ("a = 1", "a = 1\n\n[m.x]\nk = 1"),
        ("\u{feff}a = 1\r\n", "\u{feff}a = 1\r\n\r\n[m.x]\r\nk = 1\r\n"),
        ("[m]\n", "[m]\n\n[m.x]\nk = 1\n"),
        ("[m.a]\n# a = 1\n\n# z\n[z]\n", "[m.a]\n# a = 1\n\n[m.x]\nk = 1\n\n# z\n[z]\n"),
        ("m.a.k = 2\n", "m.a.k = 2\n\n[m.x]\nk = 1\n"),
        ("m = {}\n", "m = { x = { k = 1 } }\n"),
        ("m = { a.k = 2 } # why\n", "m = { a.k = 2, x = { k = 1 } } # why\n"),
    ] {
        let mut file = toml(before);
        assert_eq!(file.splice(&[set("m/x", json!({"k": 1}))]), after);
        assert_eq!(file.splice(&[remove("m/x")]), before);
    }
}

#[test]
fn scattered_sections_are_replaced_and_removed_together() {
    let text = "# x\n[m.'x']\nk = '''\n[z]\n'''\n\n[z]\nk = 1\n\n[m.x.env]\nA = 'b'\n\n# end\n";
    let replaced = "# x\n[m.x]\nk = 2\n\n[z]\nk = 1\n\n# end\n";
    assert_eq!(toml(text).splice(&[set("m/x", json!({"k": 2}))]), replaced);
    assert_eq!(toml(text).splice(&[remove("m/x")]), "# x\n\n[z]\nk = 1\n\n# end\n");
}

#[test]
fn a_comment_beside_a_removed_pair_stays() {
    let mut file = toml("[m]\nx.a = 1 # why\ny = 2\nx.b = 3\n");
    assert_eq!(file.splice(&[remove("m/x")]), "[m]\n# why\ny = 2\n");
}

#[test]
fn a_claimed_header_goes_when_empty() {
    let mut file = toml("[m]\n\n[m.x]\nk = 1\n");
    file.scaffold.claim(&["m".into(), "x".into()], &Seed::default());
    assert_eq!(file.splice(&[remove("m/x")]), "(no file)");
}

#[test]
fn refusals_name_the_place_and_quote_nothing() {
    let refusal = |text, edits: &[Edit]| format!("{:#}", toml(text).try_splice(edits).unwrap_err());
    assert_eq!(
        refusal("", &[set("m/x", json!({"k": [null]}))]),
        "cannot write m.x.k: TOML has no null"
    );
    assert_eq!(
        refusal("\n[[m]]", &[set("m/x", json!({}))]),
        "line 2, column 1: m is a list of tables, but must be a table"
    );
    for text in
        ["a = hunter2", "hunter2 = 1\nhunter2 = 2", "hunter2 = 1\n[hunter2.a]", "a = 'hunter2"]
    {
        let message = refusal(text, &[]);
        assert!(message.starts_with("line ") && !message.contains("hunter"), "{message}");
    }
}

#[test]
fn an_edit_that_would_break_the_file_is_refused() {
    // The parser lets the last line reach into the list of tables, which TOML forbids.
    let mut file = toml("[[m.x]]\na.a = 1\n\n[m]\nx.a.b = 1\n");
    let refusal = file.try_splice(&[set("m/x", json!({"k": 1}))]).unwrap_err();
    assert_eq!(refusal.to_string(), "the edit would break the file");
}

#[test]
fn whole_files_read_back_the_same() {
    property(|dice| {
        let value = json!({"a": dice.value(3), "b c": dice.value(3)});
        let text = document::to_toml(value.as_object().unwrap()).unwrap();
        assert_eq!(document::read(Format::Toml, &text).unwrap(), value);
    });
}
