//! One line of text, and what each key does to it.

use console::Key;

const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

#[derive(Debug, Default)]
pub struct LineEditor {
    /// The text on either side of the caret.
    before: String,
    after: String,
}

impl LineEditor {
    pub fn holding(text: &str) -> Self {
        Self { before: text.to_owned(), after: String::new() }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// In characters.
    pub fn caret(&self) -> usize {
        self.before.chars().count()
    }

    pub fn press(&mut self, key: &Key) {
        match key {
            Key::Char(CTRL_U) => self.before.clear(),
            Key::Char(CTRL_W) => {
                let words = self.before.trim_end_matches([' ', '/']);
                self.before.truncate(words.rfind([' ', '/']).map_or(0, |at| at + 1));
            }
            Key::Char(c) if !c.is_control() => self.before.push(*c),
            Key::Backspace => _ = self.before.pop(),
            Key::Del if !self.after.is_empty() => _ = self.after.remove(0),
            Key::ArrowLeft => self.before.pop().into_iter().for_each(|c| self.after.insert(0, c)),
            Key::ArrowRight if !self.after.is_empty() => self.before.push(self.after.remove(0)),
            Key::Home => *self = Self { before: String::new(), after: self.text() },
            Key::End => *self = Self::holding(&self.text()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_at_the_caret() {
        let mut editor = LineEditor::holding("aéc");
        for key in [Key::ArrowLeft, Key::Backspace, Key::Char('ß'), Key::Home, Key::Del, Key::End]
        {
            editor.press(&key);
        }
        assert_eq!((editor.text().as_str(), editor.caret()), ("ßc", 2));
    }

    #[test]
    fn a_word_or_the_whole_line_can_be_erased() {
        let mut editor = LineEditor::holding("~/src/app/");
        editor.press(&Key::Char(CTRL_W));
        assert_eq!(editor.text(), "~/src/");
        for key in [Key::Char(CTRL_U), Key::Backspace, Key::Del, Key::ArrowLeft, Key::ArrowRight] {
            editor.press(&key);
        }
        assert_eq!(editor.text(), "");
    }
}
