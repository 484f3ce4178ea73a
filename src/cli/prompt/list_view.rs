//! Draws a list, and runs it until the choice is made.

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};

use super::line;
use super::list::{Checkbox, List, ListItem, ListLine};
use super::screen::{self, Screen, ScreenRow};
use crate::cli::output::Tone;
use crate::model::text;
use crate::security::credentials;

/// Longer labels push their own row out of line, and not every row.
const WIDEST_LABEL: usize = 32;
/// In a lower terminal, every row goes to the list.
const ROWS_FOR_HELP: usize = 8;

/// The values of the chosen items.
pub fn choose<T: Clone>(
    question: &str,
    options: impl Iterator<Item = (T, ListItem)>,
) -> Result<Vec<T>> {
    let (values, items): (Vec<_>, _) = options.unzip();
    let mut list = List::new(items);
    let mut screen = Screen::open()?;
    let chosen = loop {
        if screen.is_due() {
            let (rows, caret) = frame(question, &mut list, screen.rows(), screen.columns());
            screen.draw(&rows, Some(caret));
        }
        if let Some(chosen) = list.press(&screen.key()?) {
            break chosen;
        }
    };
    let labels: Vec<_> = chosen.iter().map(|index| &list.items[*index].label).collect();
    screen.close(question, &if labels.is_empty() { "none".into() } else { text::some_of(&labels) });
    Ok(chosen.into_iter().map(|index| values[index].clone()).collect())
}

/// The rows, and the caret's column in the first.
fn frame(
    question: &str,
    list: &mut List,
    height: usize,
    columns: usize,
) -> (Vec<ScreenRow>, usize) {
    let footer = if height >= ROWS_FOR_HELP { footer(list) } else { Vec::new() };
    // One row stays for what was printed before.
    let room = height.saturating_sub(footer.len() + 1 + usize::from(!footer.is_empty()));
    let view = list.in_view(room);

    let mut first = screen::label(question);
    if screen::width(&first) * 2 > columns {
        first.truncate(1);
    }
    first
        .push((Tone::Plain, line::hide_words(&list.search.text(), credentials::starts_like_token)));
    let caret = screen::width(&first);
    first.push((Tone::Quiet, tally(list, &view)));

    let widths = list.items.iter().map(|item| measure_text_width(&item.label));
    let width = widths.filter(|width| *width <= WIDEST_LABEL).max().unwrap_or_default();
    let mut rows = vec![first];
    rows.extend(view.map(|at| row(list, at, width)));
    if list.lines.is_empty() {
        rows.push(screen::quiet("nothing matches; Esc clears the search"));
    }
    rows.extend(footer);
    (rows, caret)
}

fn tally(list: &List, view: &std::ops::Range<usize>) -> String {
    let is_searching = !list.search.text().is_empty();
    let facts = [
        (!is_searching).then(|| "type to search".to_owned()),
        is_searching.then(|| format!("  {} matching", list.matches().count())),
        Some(format!("{} of {} ticked", list.ticked().count(), list.items.len())),
        (view.start > 0).then(|| format!("↑ {}", view.start)),
        (view.end < list.lines.len()).then(|| format!("↓ {}", list.lines.len() - view.end)),
    ];
    text::join(facts.iter().flatten(), " · ")
}

fn footer(list: &List) -> Vec<ScreenRow> {
    let has_groups = list.items.iter().any(|item| !item.group.is_empty());
    let keys = if has_groups {
        "↑↓ move · ←→ group · Space ticks · Tab ticks all · Enter goes on · Esc leaves"
    } else {
        "↑↓ move · Space ticks · Tab ticks all · Enter goes on · Esc leaves"
    };
    let current = list.current().map(|index| &list.items[index]);
    // A long list scrolls its headings away, and cuts its descriptions short.
    let detail = current.map_or_else(
        || "Space ticks the whole group".to_owned(),
        |item| text::join([&item.group, &item.about].iter().filter(|it| !it.is_empty()), ": "),
    );
    let detail = if list.lines.is_empty() { String::new() } else { format!("  {detail}") };
    let mut rows = Vec::from_iter(has_groups.then(|| vec![(Tone::Plain, detail)]));
    rows.push(if list.is_warned {
        vec![(
            Tone::Caution,
            "  Nothing is ticked: Space ticks, and another Enter leaves".to_owned(),
        )]
    } else {
        screen::quiet(keys)
    });
    rows
}

fn row(list: &List, at: usize, width: usize) -> ScreenRow {
    let is_current = at == list.cursor;
    let mut row = vec![(Tone::Good, if is_current { "> " } else { "  " }.to_owned())];
    match &list.lines[at] {
        ListLine::Heading(members) => {
            let items: Vec<_> = members.iter().map(|index| &list.items[*index]).collect();
            let ticked = items.iter().filter(|item| item.mark != Checkbox::Clear).count();
            row.extend(items.first().map(|item| (Tone::Heading, item.group.clone())));
            row.push((Tone::Quiet, format!("  {ticked}/{}", items.len())));
        }
        ListLine::Item(index) => {
            let ListItem { group, label, about, badge, mark, .. } = &list.items[*index];
            let indent = if group.is_empty() { "" } else { "  " };
            row.push(match mark {
                Checkbox::Clear => (Tone::Plain, format!("{indent}[ ] ")),
                Checkbox::Ticked => (Tone::Good, format!("{indent}[x] ")),
                Checkbox::Locked => (Tone::Quiet, format!("{indent}[x] ")),
            });
            let tone = if is_current { Tone::Heading } else { Tone::Plain };
            row.push((tone, format!("{}  ", pad_str(label, width, Alignment::Left, None))));
            if !badge.is_empty() {
                row.push((Tone::Caution, format!("({badge}) ")));
            }
            row.push((Tone::Quiet, about.clone()));
        }
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_fits_the_terminal_and_shows_the_cursor() {
        let item = |n| ListItem {
            group: format!("group {}", n / 50),
            ..ListItem::new(format!("item {n}"), "")
        };
        let mut list = List::new((0..500).map(item).collect());
        list.press(&console::Key::End);
        for height in [2, 3, 7, 8, 24] {
            let (rows, _) = frame("Entries", &mut list, height, 20);
            assert!(rows.len() <= height, "{} rows in {height}", rows.len());
            let current = rows.iter().find(|row| row[0].1 == "> ").unwrap();
            assert!(current.iter().any(|(_, text)| text.contains("item 499")));
        }
    }
}
