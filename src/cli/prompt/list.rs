//! A list to choose from: what is ticked, searched for and in view. `list_view` draws it.

use console::Key;

use super::editor::LineEditor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checkbox {
    Clear,
    Ticked,
    /// Ticked for good.
    Locked,
}

#[derive(Debug, Clone)]
pub struct ListItem {
    /// Neighbours with the same group stand under one heading; empty for none.
    pub group: String,
    pub label: String,
    pub about: String,
    /// More text that a search finds it by.
    pub keywords: String,
    /// A word such as `required`.
    pub badge: &'static str,
    pub mark: Checkbox,
    /// Whether it goes along when a group, or all, are toggled.
    pub follows_group: bool,
}

impl ListItem {
    pub fn new(label: String, about: &str) -> Self {
        let about = crate::model::text::join(about.split_whitespace(), " ");
        Self {
            group: String::new(),
            label,
            about,
            keywords: String::new(),
            badge: "",
            mark: Checkbox::Clear,
            follows_group: true,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ListLine {
    /// The matching items of one group.
    Heading(Vec<usize>),
    Item(usize),
}

pub struct List {
    pub items: Vec<ListItem>,
    pub search: LineEditor,
    /// Only what matches the search.
    pub lines: Vec<ListLine>,
    pub cursor: usize,
    /// Enter was just pressed with nothing ticked.
    pub is_warned: bool,
    top: usize,
    height: usize,
    /// For each item, what a search looks in.
    haystacks: Vec<String>,
}

impl List {
    pub fn new(items: Vec<ListItem>) -> Self {
        let haystack = |item: &ListItem| {
            format!("{}\n{}\n{}\n{}", item.keywords, item.label, item.about, item.badge)
                .to_lowercase()
        };
        let mut list = Self {
            haystacks: items.iter().map(haystack).collect(),
            items,
            search: LineEditor::default(),
            lines: Vec::new(),
            cursor: 0,
            is_warned: false,
            top: 0,
            height: 1,
        };
        list.filter();
        list
    }

    /// The indices of the chosen items, once the choice is made; none if it is given up.
    pub fn press(&mut self, key: &Key) -> Option<Vec<usize>> {
        let was_warned = std::mem::take(&mut self.is_warned);
        match key {
            Key::Enter if was_warned || self.ticked().next().is_some() => {
                return Some(self.ticked().collect());
            }
            Key::Enter => self.is_warned = true,
            Key::Escape if self.search.text().is_empty() => return Some(Vec::new()),
            Key::Escape => {
                self.search = LineEditor::default();
                self.filter();
            }
            Key::ArrowUp if self.cursor == 0 => self.go_to(usize::MAX),
            Key::ArrowUp => self.go_to(self.cursor - 1),
            Key::ArrowDown => self.go_to((self.cursor + 1) % self.lines.len().max(1)),
            Key::PageUp => self.go_to(self.cursor.saturating_sub(self.height)),
            Key::PageDown => self.go_to(self.cursor + self.height),
            Key::Home => self.go_to(0),
            Key::End => self.go_to(usize::MAX),
            Key::ArrowLeft => self.go_to_heading((0..self.cursor).rev()),
            Key::ArrowRight => self.go_to_heading(self.cursor + 1..self.lines.len()),
            Key::Char(' ') => match self.lines.get(self.cursor).cloned() {
                Some(ListLine::Item(index)) => self.toggle(&[index]),
                Some(ListLine::Heading(members)) => self.toggle_together(members),
                None => {}
            },
            Key::Tab => self.toggle_together(self.matches().collect()),
            Key::Char(_) | Key::Backspace => {
                self.search.press(key);
                self.filter();
            }
            _ => {}
        }
        None
    }

    pub fn ticked(&self) -> impl Iterator<Item = usize> {
        (0..self.items.len()).filter(|index| self.items[*index].mark != Checkbox::Clear)
    }

    pub fn matches(&self) -> impl Iterator<Item = usize> {
        self.lines.iter().filter_map(ListLine::item)
    }

    pub fn current(&self) -> Option<usize> {
        self.lines.get(self.cursor)?.item()
    }

    /// Scrolls as little as keeps the cursor among `height` lines, and gives those.
    pub fn in_view(&mut self, height: usize) -> std::ops::Range<usize> {
        self.height = height.max(1);
        let lowest = (self.cursor + 1).saturating_sub(self.height);
        self.top =
            self.top.min(self.lines.len().saturating_sub(self.height)).clamp(lowest, self.cursor);
        self.top..self.lines.len().min(self.top + self.height)
    }

    fn go_to(&mut self, line: usize) {
        self.cursor = line.min(self.lines.len().saturating_sub(1));
    }

    fn go_to_heading(&mut self, mut lines: impl Iterator<Item = usize>) {
        self.cursor = lines.find(|line| self.lines[*line].item().is_none()).unwrap_or(self.cursor);
    }

    fn toggle_together(&mut self, mut indices: Vec<usize>) {
        if indices.iter().any(|index| self.items[*index].follows_group) {
            indices.retain(|index| self.items[*index].follows_group);
        }
        self.toggle(&indices);
    }

    /// Ticks them all, unless they all are.
    fn toggle(&mut self, indices: &[usize]) {
        let any_clear = indices.iter().any(|index| self.items[*index].mark == Checkbox::Clear);
        for index in indices {
            let mark = &mut self.items[*index].mark;
            if *mark != Checkbox::Locked {
                *mark = if any_clear { Checkbox::Ticked } else { Checkbox::Clear };
            }
        }
    }

    fn filter(&mut self) {
        let search = self.search.text().to_lowercase();
        let matching: Vec<_> = (0..self.items.len())
            .filter(|index| self.haystacks[*index].contains(&search))
            .collect();
        self.lines.clear();
        for members in matching.chunk_by(|a, b| self.items[*a].group == self.items[*b].group) {
            if !self.items[members[0]].group.is_empty() {
                self.lines.push(ListLine::Heading(members.to_vec()));
            }
            self.lines.extend(members.iter().copied().map(ListLine::Item));
        }
        self.top = 0;
        // Space ticks the item under the cursor, so that is the one whose name was typed.
        let rank = |index: usize| {
            let label = self.items[index].label.to_lowercase();
            (label.rsplit([':', '/']).next() != Some(&search), !label.contains(&search))
        };
        let items =
            self.lines.iter().enumerate().filter_map(|(at, line)| Some((rank(line.item()?), at)));
        self.cursor = items.min().map_or(0, |(_, at)| at);
    }
}

impl ListLine {
    fn item(&self) -> Option<usize> {
        match self {
            Self::Item(index) => Some(*index),
            Self::Heading(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_goes_to_the_name_that_was_typed() {
        let items = [("skill:docx", "Not for PDF"), ("skill:pdf-forms", ""), ("skill:pdf", "")];
        let mut list = List::new(items.map(|(id, about)| ListItem::new(id.into(), about)).into());
        let mut press = |c| list.press(&Key::Char(c)).is_none().then(|| list.current()).flatten();
        assert_eq!(['p', 'd', 'f'].map(&mut press), [Some(1), Some(1), Some(2)]);
    }

    fn sample() -> List {
        let item = |group: &str, label: &str, about, mark| ListItem {
            group: group.to_owned(),
            mark,
            ..ListItem::new(label.to_owned(), about)
        };
        List::new(vec![
            item("servers", "github", "Pull Requests", Checkbox::Locked),
            item("servers", "jira", "Tickets", Checkbox::Clear),
            item("skills", "review", "Reads pull requests", Checkbox::Clear),
            item("skills", "commit", "", Checkbox::Ticked),
            ListItem { follows_group: false, ..item("skills", "present", "", Checkbox::Clear) },
        ])
    }

    fn after(mut list: List, typed: &str) -> Option<Vec<usize>> {
        let key = |c| match c {
            '↑' => Key::ArrowUp,
            '↓' => Key::ArrowDown,
            '→' => Key::ArrowRight,
            '⎋' => Key::Escape,
            '\t' => Key::Tab,
            '\n' => Key::Enter,
            c => Key::Char(c),
        };
        typed.chars().find_map(|c| list.press(&key(c)))
    }

    #[test]
    fn space_toggles_all_but_locked_items() {
        assert_eq!(after(sample(), " ↓ \n"), Some(vec![0, 1, 3]));
    }

    #[test]
    fn a_heading_toggles_its_group_except_what_stands_apart() {
        assert_eq!(after(sample(), "→ \n"), Some(vec![0, 2, 3]));
        assert_eq!(after(sample(), "→  \n"), Some(vec![0]));
        assert_eq!(after(sample(), "↑↑ \n"), Some(vec![0, 3, 4]));
    }

    #[test]
    fn a_search_reads_descriptions_in_any_case_and_keeps_hidden_ticks() {
        assert_eq!(after(sample(), "pULL\t\n"), Some(vec![0, 2, 3]));
        assert_eq!(after(sample(), "jir ⎋rev \n"), Some(vec![0, 1, 2, 3]));
    }

    #[test]
    fn keys_do_nothing_where_nothing_matches() {
        assert_eq!(after(sample(), "zzz↑↓→ \t\n"), Some(vec![0, 3]));
    }

    #[test]
    fn choosing_nothing_takes_escape_or_a_second_enter() {
        let list = || List::new(vec![ListItem::new("only".to_owned(), "")]);
        assert_eq!(after(list(), "\n"), None);
        assert_eq!(after(list(), "\n\n"), Some(vec![]));
        assert_eq!(after(sample(), "⎋"), Some(vec![]));
    }

    #[test]
    fn the_cursor_stays_in_view_at_any_height() {
        let mut list = List::new((0..500).map(|n| ListItem::new(n.to_string(), "")).collect());
        let keys =
            [Key::PageDown, Key::End, Key::ArrowDown, Key::ArrowUp, Key::PageUp, Key::Char('4')];
        for height in [0, 1, 20, 600] {
            for key in keys.iter().chain(&[Key::End, Key::Backspace]) {
                list.press(key);
                let view = list.in_view(height);
                assert!(view.contains(&list.cursor), "{key:?} at {height}");
                assert_eq!(view.len(), height.clamp(1, list.lines.len()));
            }
        }
    }
}
