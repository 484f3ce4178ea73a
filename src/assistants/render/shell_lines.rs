//! The commands that Claude Code runs before it sends a prompt, and replaces with their output:
//! ``!`git status` `` and a code block that opens with `` ```! ``.

use std::ops::Range;

use crate::assistants::output::Output;

use crate::model::effect::Effect;
use crate::model::text;

pub struct ShellLine<'a> {
    pub span: Range<usize>,
    pub command: &'a str,
    /// Whether an ordinary code block holds it, where it may be an example.
    is_quoted: bool,
}

impl ShellLine<'_> {
    /// For a client that cannot run it: the model is asked to, under its usual permissions.
    pub fn as_instruction(&self) -> String {
        match self.command.contains(['\n', '`']) {
            true => {
                format!("Run this first, and use its output here:\n```sh\n{}\n```", self.command)
            }
            false => format!("(run `{}` first, and use its output here)", self.command),
        }
    }

    pub fn show_in_plan(&self, out: &mut Output<'_>) {
        out.effect(Effect::RunsScript(self.command.to_owned()));
    }
}

pub fn find(text: &str) -> Vec<ShellLine<'_>> {
    let (mut found, mut is_quoted) = (Vec::<ShellLine<'_>>::new(), false);
    if !text.contains("!`") && !text.contains("```!") {
        return found;
    }
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if found.last().is_some_and(|last| last.span.end > start) {
            continue;
        }
        if let Some(fence) = line.trim_start().strip_prefix("```") {
            let at = end - fence.len();
            match text[at..].strip_prefix('!').and_then(|rest| rest.split_once("```")) {
                Some((block, _)) => {
                    let span = at - 3..at + 1 + block.len() + 3;
                    found.push(ShellLine { span, command: block.trim(), is_quoted });
                }
                None => is_quoted = !is_quoted,
            }
            continue;
        }
        // Every second piece is a code span, and the last one has no closing backtick.
        let (pieces, mut at) = (line.split('`').collect::<Vec<_>>(), start);
        for pair in pieces[..pieces.len() - 1].chunks_exact(2) {
            let (opening, command) = (at + pair[0].len(), pair[1].trim());
            let before = pair[0].strip_suffix('!');
            let stands_alone =
                |it: &str| it.ends_with(char::is_whitespace) || it.is_empty() && at == start;
            let is_shell = before.is_some_and(stands_alone) && !command.is_empty();
            at = opening + pair[1].len() + 2;
            found.extend(is_shell.then(|| ShellLine { span: opening - 1..at, command, is_quoted }));
        }
    }
    found
}

/// `text` with each shell line as `shell` spells it, and the rest as `prose` does.
pub fn rewrite(
    text: &str,
    mut shell: impl FnMut(&ShellLine<'_>) -> String,
    prose: impl Fn(&str) -> String,
) -> String {
    let (mut new, mut at) = (String::new(), 0);
    for line in find(text) {
        new.extend([prose(&text[at..line.span.start]), shell(&line)]);
        at = line.span.end;
    }
    new + &prose(&text[at..])
}

/// For a client that runs none. `None` if the text has none; a skill keeps its examples.
pub fn as_instructions(out: &mut Output<'_>, text: &str, is_skill: bool) -> Option<String> {
    let mut found = find(text);
    found.retain(|line| !(is_skill && line.is_quoted));
    if found.is_empty() || !out.adapts() {
        return None;
    }
    out.remark(format!("{} runs no !`…` line itself, so its model is asked to", out.title()));
    text::replaced(text, found.iter().map(|line| (line.span.clone(), line.as_instruction())))
}
