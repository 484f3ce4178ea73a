use super::*;

fn jsonc(text: &str) -> File {
    File::new(Format::Jsonc, Some(text))
}

fn opencode(text: Option<&str>) -> File {
    let seed = Seed {
        keys: vec![("$schema".into(), json!("s"))],
        scalar_key: Some("*".into()),
        ..Seed::default()
    };
    File { seed, ..File::new(Format::Jsonc, text) }
}

#[test]
fn additions_follow_the_layout_of_the_file() {
    for (before, after) in [
        ("{}", "{\n  \"m\": {\n    \"x\": [\n      1\n    ]\n  }\n}"),
        (r#"{"a":1}"#, r#"{"a":1,"m":{"x":[1]}}"#),
        (r#"{ "a": 1 }"#, r#"{ "a": 1, "m": { "x": [1] } }"#),
        (r#"{"m": { }}"#, r#"{"m": {"x": [1]}}"#),
        (
            "{\r\n\t\"m\": {},\r\n}",
            "{\r\n\t\"m\": {\r\n\t\t\"x\": [\r\n\t\t\t1,\r\n\t\t],\r\n\t},\r\n}",
        ),
        (
            "{\"m\": {\n    \"a\": 1 // why\n}}\n",
            "{\"m\": {\n    \"a\": 1, // why\n    \"x\": [\n        1\n    ]\n}}\n",
        ),
        ("// why", "// why\n{\n  \"m\": {\n    \"x\": [\n      1\n    ]\n  }\n}\n"),
    ] {
        let mut file = jsonc(before);
        assert_eq!(file.splice(&[set("m/x", json!([1]))]), after);
        assert_eq!(file.splice(&[remove("m/x")]), before);
    }
}

#[test]
fn a_new_file_starts_with_its_seed_and_goes_with_its_last_entry() {
    let mut file = opencode(None);
    let text = file.splice(&[set("m/x", json!(1))]);
    assert_eq!(text, "{\n  \"$schema\": \"s\",\n  \"m\": {\n    \"x\": 1\n  }\n}\n");
    let marks = json!([{"path": [], "was": "absent"}, {"path": ["m"], "was": "absent"}]);
    assert_eq!(json!(file.scaffold), json!({"marks": marks, "seed": {"$schema": "s"}}));
    file.seed = Seed::default();
    assert_eq!(file.splice(&[remove("m/x")]), "(no file)");
    assert!(file.scaffold.is_empty());
}

#[test]
fn additions_with_one_anchor_keep_their_order_even_if_it_goes() {
    let mut file = jsonc(r#"{"a": 1, "l": [1, 2]}"#);
    let edits = [
        remove("a"),
        set_before("x", json!(1), "a"),
        set_before("y", json!(2), "a"),
        set_before("w", json!(0), "x"),
        insert("l", json!(8), Some(1)),
        remove("l/1"),
        insert("l", json!(9), Some(1)),
    ];
    assert_eq!(file.splice(&edits), r#"{"w": 0, "x": 1, "y": 2, "l": [1, 8, 9]}"#);
}

#[test]
fn an_addition_goes_above_the_comment_of_its_anchor() {
    let mut file = jsonc("{\n  // why\n  \"a\": 1\n}");
    let text = file.splice(&[set_before("x", json!(2), "a")]);
    assert_eq!(text, "{\n  \"x\": 2,\n  // why\n  \"a\": 1\n}");
}

#[test]
fn removing_and_setting_a_key_moves_it() {
    let mut file = jsonc(r#"{"a": 1, "b": 2}"#);
    assert_eq!(file.splice(&[set_before("b", json!(2), "a"), remove("b")]), r#"{"b": 2, "a": 1}"#);
}

#[test]
fn setting_an_equal_value_changes_nothing_unless_the_order_differs() {
    let text = r#"{"a": {"x": 1, /* why */ "y": 2}}"#;
    assert_eq!(jsonc(text).splice(&[set("a", json!({"x": 1, "y": 2}))]), text);
    assert_eq!(
        jsonc(text).splice(&[set("a", json!({"y": 2, "x": 1}))]),
        r#"{"a": {"y": 2, "x": 1}}"#
    );
}

#[test]
fn a_comment_on_our_line_keeps_its_container_and_file() {
    let mut file = File::new(Format::Jsonc, None);
    file.splice(&[set("m/x", json!(1))]);
    file.replace("1", "1 // why");
    assert_eq!(file.splice(&[remove("m/x")]), "{\n  \"m\": {\n    // why\n  }\n}\n");
    file.replace("// why", "");
    assert_eq!(file.splice(&[]), "(no file)");
}

#[test]
fn no_edits_tidy_up_after_another_program() {
    let mut file = File::new(Format::Json, Some(r#"{"mcpServers":{}}"#));
    assert_eq!(file.splice(&[]), r#"{"mcpServers":{}}"#);
    file.scaffold.claim(&["mcpServers".into(), "x".into()], &Seed::default());
    assert_eq!(file.splice(&[]), "(no file)");
}

#[test]
fn a_claim_does_not_override_what_is_known() {
    let mut file = opencode(Some("{ }"));
    file.splice(&[set("m/x", json!(1))]);
    file.scaffold.claim(&["m".into(), "x".into()], &file.seed);
    assert_eq!(file.splice(&[remove("m/x")]), "{ }");
}

#[test]
fn a_shorthand_is_widened_and_narrowed_again() {
    let mut file = opencode(Some(r#"{"permission": "allow"}"#));
    let text = file.splice(&[set("permission/bash/rm *", json!("deny"))]);
    assert_eq!(text, r#"{"permission": {"*": "allow", "bash": {"rm *": "deny"}}}"#);
    assert_eq!(file.splice(&[remove("permission/bash/rm *")]), r#"{"permission": "allow"}"#);
}

#[test]
fn a_repeated_key_never_comes_back() {
    let text = r#"{"m": {"a": 1}, "m": {"x": 1, "x": 2}}"#;
    assert_eq!(jsonc(text).splice(&[set("m/x", json!(3))]), text.replace('2', "3"));
    let mut file = jsonc(text);
    file.scaffold.claim(&["m".into(), "x".into()], &Seed::default());
    assert_eq!(file.splice(&[remove("m/x")]), r#"{"m": {"a": 1}, "m": {}}"#);
}

#[test]
fn members_inside_lists_can_be_edited() {
    let mut file = jsonc(r#"{"l": [{"hooks": []}]}"#);
    assert_eq!(file.splice(&[insert("l/0/hooks", json!(1), None)]), r#"{"l": [{"hooks": [1]}]}"#);
    assert_eq!(file.splice(&[remove("l/0/hooks/0")]), r#"{"l": [{"hooks": []}]}"#);
}

#[test]
fn refusals_name_the_place_and_quote_nothing() {
    let refusal =
        |text, edits: &[Edit]| format!("{:#}", jsonc(text).try_splice(edits).unwrap_err());
    assert_eq!(
        refusal("{\n \"m\": \"ask\"}", &[set("m/x", json!(1))]),
        "line 2, column 7: m is a string, but must be an object"
    );
    assert_eq!(
        refusal("[1]", &[]),
        "line 1, column 1: the document is a list, but must be an object"
    );
    assert_eq!(refusal("{}", &[set("l/0", json!(1))]), "l[0] is missing");
    assert_eq!(
        refusal("{}", &[set("m", json!({})), set("m/x", json!(1))]),
        "m is both set and added to in one batch"
    );
    assert!(!refusal("{\"a\": hunter2}", &[]).contains("hunter"));
}
