//! Shell syntax: the words of a pasted line, and an answer that goes into a script.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::blanks;
use crate::mcp::shell::{Quoting, Shell, remote_command};
use crate::model::error::Failure;
use crate::model::text;

const HERE: &str = "${workspaceFolder}";

/// The words of the first command in `line`. `<your key>` stays one word, and each `$(command)`,
/// which is never run, becomes a placeholder.
pub(super) fn words(line: &str) -> Result<Vec<String>, Failure> {
    let unclosed = || Failure::request("the pasted command has a quote that is never closed");
    let blanks: HashMap<_, _> = blanks::bracketed(line).map(|it| (it.start, it.len())).collect();
    let (mut kept, mut rest) = (String::new(), line);
    let (mut at, mut commands) = (Quoting::default(), IndexSet::new());
    while let Some(c) = rest.chars().next() {
        let starts_word = kept.is_empty() || kept.ends_with(char::is_whitespace);
        let ends_command = ";|".contains(c) || rest.starts_with("&&") || c == '&' && starts_word;
        if let Some(len) = blanks.get(&(line.len() - rest.len())) {
            kept += &rest[..*len].replace(' ', "-");
            (rest, at.is_escaped) = (&rest[*len..], false);
        } else if at.expands() && (c == '`' || rest.starts_with("$(")) {
            let (command, after) = substitution(rest).ok_or_else(unclosed)?;
            kept += &match command.trim() {
                "pwd" => HERE.to_owned(),
                command => match commands.insert_full(command).0 {
                    0 => "<value>".to_owned(),
                    earlier => format!("<value-{}>", earlier + 1),
                },
            };
            rest = after;
        } else if let Some(after) = after_pwd(rest).filter(|_| at.expands()) {
            kept += HERE;
            rest = after;
        } else if at.is_bare() && c == '#' && starts_word {
            break;
        } else if at.is_bare() && ends_command {
            if rest.contains(" mcp add") || rest.contains(" --add-mcp") {
                let failure = Failure::request("the pasted line adds servers in several commands");
                return Err(failure.hint("put each command on its own line"));
            }
            break;
        } else if at.is_bare() && "<>".contains(c) {
            rest = after_silencer(rest).ok_or_else(|| {
                Failure::request(format!("the pasted command has a redirection, `{c}`"))
                    .hint("take it out, or put the word in quotes if the server is to get it")
            })?;
            if kept.ends_with(" 1") || kept.ends_with(" 2") {
                kept.pop();
            }
        } else {
            at.pass(c);
            kept.push(c);
            rest = &rest[c.len_utf8()..];
        }
    }
    shlex::split(&kept).ok_or_else(unclosed)
}

/// The command in the backticks or `$(…)` that `text` starts with, and what follows.
fn substitution(text: &str) -> Option<(&str, &str)> {
    let Some(inner) = text.strip_prefix("$(") else { return text[1..].split_once('`') };
    let (mut at, mut depth) = (Quoting::default(), 1);
    let (end, _) = inner.char_indices().find(|(_, c)| {
        if at.is_bare() {
            depth += i32::from(*c == '(') - i32::from(*c == ')');
        }
        at.pass(*c);
        depth == 0
    })?;
    Some((&inner[..end], &inner[end + 1..]))
}

fn after_pwd(text: &str) -> Option<&str> {
    let ends_name = |after: &&str| !after.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    text.strip_prefix("${PWD}").or_else(|| text.strip_prefix("$PWD").filter(ends_name))
}

/// Any other `>` may be a part of a word that lacks its quotes, as in `pkg>=1`.
fn after_silencer(text: &str) -> Option<&str> {
    let target = text.strip_prefix('>')?.trim_start_matches(['>', ' ']);
    ["/dev/null", "&1", "&2"].iter().find_map(|it| target.strip_prefix(it))
}

/// `word` with `value` for each `reference`, so that a shell among the words `before` takes it as
/// text. `None` if no quoting is known to hold there. This is for the scripts that no variable
/// reaches; `script::leave_to_shell` has taken the reference out of the others.
pub fn fill(before: &[&str], word: &str, reference: &str, value: &str) -> Option<String> {
    let has_shell = |shell| before.iter().any(|it| Shell::of(it) == Some(shell));
    // A folder that rigger itself put first is no part of the answer.
    let typed = value.strip_prefix(HERE).unwrap_or(value);
    if !word.contains(reference) {
        return Some(word.to_owned());
    }
    let words = [before, &[word]].concat();
    let remote = remote_command(&words);
    let is_script_of = |shell: Shell| {
        let starts = |at: &usize| Shell::of(before[*at]) == Some(shell);
        (0..before.len()).filter(starts).any(|at| shell.takes_script(&before[at + 1..]))
    };
    if !is_script_of(Shell::Posix) && remote.is_none() {
        let is_parsed = has_shell(Shell::Pwsh) || is_script_of(Shell::Fish);
        let is_unsafe = (is_parsed || has_shell(Shell::Cmd))
            && typed.contains(|c| "&|<>^%\"\n".contains(c))
            || is_parsed && typed.contains(|c| " ;$`'(){}#,".contains(c));
        return (!is_unsafe).then(|| word.replace(reference, value));
    }
    // The remote shell has its own home.
    let (home, value) = match value.strip_prefix("~/") {
        Some(below) if remote.is_some() => ("~/", below.to_owned()),
        Some(below) => ("", format!("${{HOME}}/{below}")),
        None => ("", value.to_owned()),
    };
    let typed = typed.strip_prefix(home).unwrap_or(typed);
    let is_plain = text::shell_word(typed) == typed || value.is_empty();
    let script = remote.map_or(word.to_owned(), |words| words.join(" "));
    // A second shell would take the quotes off.
    let is_shell = |word: &str| Shell::of(word).is_some() || word == "ssh";
    let is_nested = ["$(", "`", "<<"].iter().any(|mark| script.contains(mark))
        || remote.is_some() && script.split([' ', ';', '&', '|', '\'', '"']).any(is_shell);
    // An assistant fills in `${NAME}` before the shell sees the quotes.
    if !is_plain && (is_nested || typed.contains("${")) {
        return None;
    }
    let (mut filled, mut at) =
        (String::new(), Quoting::after(&script[..script.len() - word.len()]));
    for piece in word.split_inclusive(reference) {
        let Some(piece) = piece.strip_suffix(reference) else { return Some(filled + piece) };
        piece.chars().for_each(|c| at.pass(c));
        filled.extend([piece, home]);
        filled += &match at.quote {
            _ if at.is_escaped => return None,
            _ if is_plain && typed == value => value.clone(),
            Some(quote) => format!("{quote}{}{quote}", text::shell_word(&value)),
            None => text::shell_word(&value).into_owned(),
        };
    }
    Some(filled)
}
