use serde_json::{Value, json};

use super::property;
use crate::formats::frontmatter::{parse, render};

fn fields(header: &str) -> Value {
    parse(&format!("---\n{header}\n---\n")).fields.into()
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let page = parse("\u{feff}--- \r\nname: a\r\ntext: |\r\n  b\r\n  c\r\n---\r\nBody\r\n");
    assert_eq!(Value::from(page.fields), json!({"name": "a", "text": "b\nc\n"}));
    assert_eq!((page.body, page.has_frontmatter), ("Body\r\n", true));
    assert!(page.strict_error.is_none());
}

#[test]
fn a_header_needs_both_of_its_rules() {
    for text in ["# Title\n---\na: b\n---\n", "---\na: b\n", "---", ""] {
        let page = parse(text);
        assert_eq!((page.body, page.has_frontmatter), (text, false));
    }
    assert!(parse("---\n---").has_frontmatter);
}

#[test]
fn only_exact_spellings_are_numbers_or_booleans() {
    assert_eq!(
        fields("l: [no, 1.10, 007, 1e3, '1', 0.3, -2, true, ~]\n1: x"),
        json!({"l": ["no", "1.10", "007", "1e3", "1", 0.3, -2, true, null], "1": "x"})
    );
}

#[test]
fn aliases_are_expanded_within_a_limit() {
    assert_eq!(fields("a: &a {x: 1, y: 1}\nb:\n  <<: *a\n  y: 2")["b"], json!({"x": 1, "y": 2}));
    let levels = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1));
    let text = format!("---\nk0: &k0 x\n{}---\n", levels.collect::<String>());
    assert_eq!(parse(&text).strict_error.unwrap().message, "aliases expand beyond the limit");
}

#[test]
fn plausible_headers_are_read_line_by_line() {
    let header = "name: é\ndescription: Use when: x\n  and y\nargument-hint: [a] [b]\n# why\n\
                  tools: [Read, Grep]\nglobs:\n  - *.ts\nmeta:\n  on: true\n  note: a: b\n\
                  quote: 'it's'";
    let expected = json!({
        "name": "é", "description": "Use when: x and y", "argument-hint": "[a] [b]",
        "tools": ["Read", "Grep"], "globs": ["*.ts"], "meta": {"on": true, "note": "a: b"},
        "quote": "it's",
    });
    assert_eq!(fields(header), expected);
    assert_eq!(parse(&format!("---\n{header}\n---\n")).strict_error.unwrap().line, 3);
}

#[test]
fn rendering_quotes_only_what_needs_it() {
    let value =
        json!({"a": "Plain, really", "on": "no", "m": {"*": [{"x": "1", "y": []}, "b: c"]}});
    assert_eq!(
        render(value.as_object().unwrap(), "Body\n"),
        "---\na: Plain, really\n\"on\": \"no\"\nm:\n  \"*\":\n    - x: \"1\"\n      \"y\": []\n    \
         - \"b: c\"\n---\nBody\n"
    );
}

#[test]
fn rendered_headers_read_back_the_same() {
    property(|dice| {
        let start = dice.pick(&["plain words", "no", "1.10", "---", "a: b", "<<", ""]);
        let value = json!({dice.mutated(start): dice.value(3), "text": dice.mutated(start)});
        let text = render(value.as_object().unwrap(), "---\n");
        let page = parse(&text);
        assert!(page.strict_error.is_none(), "{text}");
        assert_eq!((&Value::from(page.fields), page.body), (&value, "---\n"));
        let header = &text[4..text.len() - 8];
        assert_eq!(serde_saphyr::from_str::<Value>(header).unwrap(), value, "{text}");
    });
}

#[test]
fn damage_to_one_field_spares_the_body() {
    property(|dice| {
        let header = "a: &x [1, {b: 'c'}]\nd:\n  - e: *x\n    f: >\n      g\n  - \"h\"\n<<: {i: j}";
        let text = format!("---\n{}\n---\nBody", dice.mutated(header));
        let page = parse(&text);
        assert!(page.has_frontmatter && page.body.ends_with("Body"));
    });
}
