use super::{Dice, property};
use crate::formats::blocks::{self, BlockEdit};
use crate::formats::scaffold::Scaffold;

fn put(id: &str, body: &str) -> BlockEdit {
    BlockEdit { id: id.into(), body: Some(body.into()), before: None }
}

fn take(id: &str) -> BlockEdit {
    BlockEdit { id: id.into(), body: None, before: None }
}

fn block(id: &str, body: &str) -> String {
    format!("<!-- BEGIN rigger:{id} -->\n{body}<!-- END rigger:{id} -->")
}

fn run(text: Option<String>, batches: &[&[BlockEdit]], scaffold: &mut Scaffold) -> Option<String> {
    batches
        .iter()
        .fold(text, |text, batch| blocks::splice(text.as_deref(), batch, scaffold).unwrap())
}

fn layout(dice: &mut Dice) -> String {
    let old = block("old", "```\n") + "\n";
    let pieces =
        ["text", "\n", "\n", "\n", " ", "```", "```sh\n", "~~~\n", "- ```\n", "<!-- x -->"];
    let text =
        dice.text(&pieces, 8) + dice.pick(&["", "", &format!("\n{old}")]) + &dice.text(&pieces, 5);
    dice.saved(&text)
}

fn assert_round_trip(dice: &mut Dice, original: Option<String>) {
    let Ok(mut model) = blocks::read(original.as_deref().unwrap_or_default()) else { return };
    let ids = dice.shuffled(vec!["a", "b/c:d", blocks::LEGACY]);
    let mut edits = Vec::new();
    for id in &ids[..=dice.below(3)] {
        let body = dice.text(&["x", "\n", "\r\n", "\r", "```", "~~~", "\u{feff}"], 6);
        let before = dice.pick(&["none", "old", "a"]);
        let index = model.get_index_of(before).unwrap_or(model.len());
        model.shift_insert(index, (*id).to_owned(), blocks::normalise(&body));
        edits.push(BlockEdit { before: Some(before.into()), ..put(id, &body) });
    }
    let mut scaffold = Scaffold::default();
    let text = run(original.clone(), &dice.batches(&edits), &mut scaffold);
    // A stray CR is kept apart from the next line by a CRLF, whichever block comes first.
    if !text.as_deref().unwrap().contains("\r\r\n") {
        assert_eq!(text, run(original.clone(), &[&edits], &mut Scaffold::default()));
    }
    assert_eq!(blocks::read(text.as_deref().unwrap()).unwrap().as_slice(), model.as_slice());
    let removals = dice.shuffled(edits.iter().map(|edit| take(&edit.id)).collect());
    assert_eq!(run(text.clone(), &dice.batches(&removals), &mut scaffold), original, "{text:?}");
    assert!(scaffold.is_empty());
}

#[test]
fn blocks_read_back_and_leave_no_trace() {
    property(|dice| {
        let text = Some(layout(dice)).filter(|_| !dice.one_in(10));
        assert_round_trip(dice, text);
    });
}

#[test]
fn damaged_files_are_refused_or_restored() {
    property(|dice| {
        let text = layout(dice);
        let text = dice.mutated(&text);
        assert_round_trip(dice, Some(text));
    });
}

#[test]
fn text_around_a_block_survives_update_and_removal() {
    let scaffold = &mut Scaffold::default();
    let text = run(Some("# Rules".into()), &[&[put("a", "one")]], scaffold).unwrap();
    assert_eq!(text, format!("# Rules\n\n{}\n", block("a", "one\n")));
    let text = run(Some(text + "mine\n"), &[&[put("a", "two")]], scaffold).unwrap();
    assert_eq!(text, format!("# Rules\n\n{}\nmine\n", block("a", "two\n")));
    assert_eq!(run(Some(text), &[&[take("a")]], scaffold).unwrap(), "# Rules\n\nmine\n");
}

#[test]
fn a_file_without_a_final_line_end_gets_none() {
    let old = block("old", "");
    for original in [format!("{old}\ntext"), old, "a\nb\r".into(), "a\r".into()] {
        let batches: [&[_]; 2] = [&[put("a", "x")], &[take("a")]];
        assert_eq!(run(Some(original.clone()), &batches, &mut Scaffold::default()), Some(original));
    }
}

#[test]
fn a_claimed_file_goes_with_its_last_block() {
    let mut scaffold = Scaffold::default();
    scaffold.claim(&[], &Default::default());
    assert_eq!(run(Some(block("a", "x\n") + "\n"), &[&[take("a")]], &mut scaffold), None);
}

#[test]
fn the_block_of_agent_rigger_is_found() {
    let text =
        "<!-- BEGIN agent-rigger (managed — do not edit) -->\r\n@x\r\n<!-- END agent-rigger -->";
    assert_eq!(blocks::read(text).unwrap()[blocks::LEGACY], "@x\n");
}

#[test]
fn markers_in_code_are_text() {
    let a = block("a", "```sh\nx\n```\n");
    let begin = a.lines().next().unwrap();
    for text in [format!("````\n{a}\n````"), format!("~~~\n{begin}\n~~~"), format!("    {begin}")] {
        assert!(blocks::read(&text).unwrap().is_empty(), "{text}");
    }
}

#[test]
fn a_fence_left_open_hides_no_block() {
    let a = block("a", "```\n");
    for text in [format!("```\n{a}"), format!("```\n{a}\n```sh\nx\n```"), format!("{a}\n```")] {
        assert_eq!(blocks::read(&text).unwrap()["a"], "```\n", "{text}");
    }
}

#[test]
fn broken_markers_are_refused_with_their_line() {
    let refusal = |text: String| blocks::read(&text).unwrap_err().to_string();
    let a = block("a", "");
    assert_eq!(refusal(format!("{a}\n{a}")), "line 3, column 1: block a appears twice");
    assert_eq!(
        refusal(block("b", &format!("{a}\n"))),
        "line 1, column 1: block b has no END marker before the next marker"
    );
    assert_eq!(refusal(a.replace("BEGIN", "")), "line 2, column 1: block a has no BEGIN marker");
    assert_eq!(blocks::check_body(&format!("```\r\n{a}\n```")).unwrap_err().line, 2);
    for edit in [put("b", &a), put("b -->\nx", "")] {
        assert!(blocks::splice(None, &[edit], &mut Scaffold::default()).is_err());
    }
}
