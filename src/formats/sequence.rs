//! A list that inserts in constant time, so that a batch of edits stays linear.

/// An item's id is the count of items added before it, and never changes.
pub(super) struct Sequence<T> {
    /// By id. Only `insert` may add to it.
    pub items: Vec<T>,
    previous: Vec<Option<usize>>,
    last: Option<usize>,
}

impl<T> Sequence<T> {
    pub fn new() -> Self {
        Self { items: Vec::new(), previous: Vec::new(), last: None }
    }

    /// Adds `item` right before the item `before`, or last. Returns its id.
    pub fn insert(&mut self, item: T, before: Option<usize>) -> usize {
        let id = self.items.len();
        let link = before.map_or(&mut self.last, |before| &mut self.previous[before]);
        let previous = link.replace(id);
        self.previous.push(previous);
        self.items.push(item);
        id
    }

    pub fn in_order(&self) -> Vec<&T> {
        let ids = std::iter::successors(self.last, |&id| self.previous[id]);
        let mut items: Vec<_> = ids.map(|id| &self.items[id]).collect();
        items.reverse();
        items
    }
}
