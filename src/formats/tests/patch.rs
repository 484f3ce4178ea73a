use super::property;
use crate::formats::patch::Patch;

#[test]
fn a_stored_patch_gives_back_the_exact_text() {
    property(|dice| {
        let pieces = ["a", "é", "è", "token", " ", "\r\n", "\": \"", "{", "\u{feff}"];
        let from = dice.text(&pieces, 60);
        let to = if dice.one_in(3) { dice.text(&pieces, 60) } else { dice.mutated(&from) };
        let stored = serde_json::to_string(&Patch::between(&from, &to)).unwrap();
        let patch: Patch = serde_json::from_str(&stored).unwrap();
        assert_eq!(patch.apply(&from), Some(to));
        assert_eq!(patch.apply(&(from + "x")), None);
    });
}

#[test]
fn text_that_both_sides_hold_is_not_stored() {
    let from = r#"{"a":1,"key":"hunter2","pin":"4711","z":2}"#;
    for to in [
        r#"{"a":3,"key":"hunter2","pin":"4711","z":4}"#,
        "{\n  \"z\": 2,\n  \"pin\": \"4711\",\n  \"key\": \"hunter2\"\n}",
    ] {
        let patch = Patch::between(from, to);
        let stored = serde_json::to_value(&patch).unwrap()["pieces"].to_string();
        assert!(!stored.contains("hunter") && !stored.contains("4711"), "{stored}");
        assert_eq!(patch.apply(from).unwrap(), to);
    }
}
