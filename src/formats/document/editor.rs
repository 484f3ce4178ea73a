//! Applies a tree of changes to bracketed values: all of JSON, TOML's inline tables, and
//! YAML's flow style.

use anyhow::{Context, bail, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::changes::{Changes, StepRef, dotted};
use super::container::{self, Brackets, Container};
use super::style::{Style, Syntax};
use super::{Scaffold, SyntaxError, gap};
use crate::formats::json::Node;
use crate::formats::scaffold::Was;

/// The strings that can stand for an object with one key.
const SHORTHANDS: [&str; 3] = ["allow", "ask", "deny"];

pub(super) struct DocumentEditor<'a> {
    pub source: &'a str,
    scalar_key: Option<&'a str>,
    /// Of the value being edited.
    pub path: Vec<StepRef<'a>>,
    /// Where dotted TOML keys start. Each is a member named after its first part.
    pub dotted: HashSet<usize>,
    /// What is still standing after the batch.
    pub scaffold: Scaffold,
}

/// The ids of the members with each key; more than one where a key is repeated.
type Ids<'k> = HashMap<&'k str, Vec<usize>>;

impl<'a> DocumentEditor<'a> {
    pub fn new(source: &'a str, scalar_key: Option<&'a str>) -> Self {
        Self {
            source,
            scalar_key,
            path: Vec::new(),
            dotted: HashSet::default(),
            scaffold: Scaffold::default(),
        }
    }

    /// The new text of `node`, which is made if missing. `None` means that it is to go.
    pub fn rewrite(
        &mut self,
        node: Option<&Node>,
        changes: &Changes<'a>,
        was: Option<&Was>,
        style: &Style<'a>,
    ) -> anyhow::Result<Option<String>> {
        let mut ids = Ids::default();
        let (mut container, was) = match node {
            None => {
                let brackets =
                    if changes.inserts.is_empty() { Brackets::Object } else { Brackets::List };
                (Container::new(brackets, style), Some(Was::Absent))
            }
            Some(node) => match self.open(node, changes, was, style, &mut ids)? {
                Some(opened) => opened,
                None => return Ok(Some(self.source[node.span.clone()].to_owned())),
            },
        };
        match container.brackets {
            Brackets::Object => self.edit_object(&mut container, node, changes, ids)?,
            Brackets::List => self.edit_list(&mut container, node, changes)?,
        }
        Ok(self.settle(&container, was))
    }

    /// `node` ready for editing, and what it was at first. `None` if there is nothing to do.
    fn open(
        &self,
        node: &Node,
        changes: &Changes,
        was: Option<&Was>,
        style: &Style<'a>,
        ids: &mut Ids<'a>,
    ) -> anyhow::Result<Option<(Container<'a>, Option<Was>)>> {
        let text = &self.source[node.span.clone()];
        let shorthand = self.scalar_key.zip(node.as_str().filter(|s| SHORTHANDS.contains(s)));
        if changes.needs_list() && node.as_array().is_none() {
            return Err(self.wrong_type(node.span.start, node.type_name(), "a list"));
        }
        if changes.needs_object() && node.as_object().is_none() {
            let Some((key, value)) = shorthand else {
                return Err(self.wrong_type(node.span.start, node.type_name(), "an object"));
            };
            let mut container = Container::new(Brackets::Object, style);
            ids.insert(key, vec![container.insert(Some(key), text.to_owned(), None)]);
            return Ok(Some((
                container,
                Some(Was::Scalar { key: key.into(), value: value.into() }),
            )));
        }
        let Some(container) = Container::parse(self.source, node, style) else { return Ok(None) };
        let inside = &text[1..text.len() - 1];
        if changes.adds && inside.trim().is_empty() && StepRef::lasting_path(&self.path).is_some() {
            let has_tables = changes.inserts.iter().any(|(value, _)| value.is_object());
            let is_long = gap::has_break(inside) || has_tables && style.syntax == Syntax::Toml;
            let style = Style { multiline: style.multiline || is_long, ..style.clone() };
            let was = was.cloned().unwrap_or_else(|| Was::Empty(inside.to_owned()));
            return Ok(Some((Container::new(container.brackets, &style), Some(was))));
        }
        Ok(Some((container, was.cloned())))
    }

    fn edit_object<'k>(
        &mut self,
        container: &mut Container<'a>,
        node: Option<&'k Node>,
        changes: &Changes<'a>,
        mut ids: Ids<'k>,
    ) -> anyhow::Result<()>
    where
        'a: 'k,
    {
        let fields = node.and_then(Node::as_object).unwrap_or_default();
        for (id, field) in fields.iter().enumerate() {
            ids.entry(&field.key).or_default().push(id);
        }
        for (name, child) in &changes.children {
            self.path.push(*name);
            let Some(key) = name.key() else { bail!("{} is missing", self.place()) };
            let own = ids.get(key).map(Vec::as_slice).unwrap_or_default();
            let last = own.last().and_then(|&id| fields.get(id));
            let is_dotted = last.is_some_and(|field| self.dotted.contains(&field.key_span.start));
            let goes = child.remove || (is_dotted && child.set.is_some());
            if goes {
                own.iter().for_each(|&id| container.remove(id));
            }
            if is_dotted && !goes {
                let path = self.place();
                ensure!(!child.edited, "{path} has dotted keys in braces; give it its own table");
            } else if let Some(&id) = own.last().filter(|_| !goes) {
                // Taking away a repeated key would bring the earlier one back into force.
                let was = child.was.filter(|was| own.len() == 1 || **was != Was::Absent);
                self.edit_member(container, id, last.map(|field| &field.value), child, was)?;
            } else if let Some(text) = self.create(child, &container.style(None))? {
                // A repeated key has the place of its first appearance.
                let before = child.before.and_then(|before| ids.get(before)?.first().copied());
                ids.insert(key, vec![container.insert(Some(key), text, before)]);
            }
            self.path.pop();
        }
        Ok(())
    }

    fn edit_list(
        &mut self,
        container: &mut Container<'a>,
        node: Option<&Node>,
        changes: &Changes<'a>,
    ) -> anyhow::Result<()> {
        let items = node.and_then(Node::as_array).unwrap_or_default();
        for (name, child) in &changes.children {
            self.path.push(*name);
            match *name {
                StepRef::Index(id) if id < items.len() && child.remove && !child.writes() => {
                    container.remove(id)
                }
                StepRef::Index(id) if id < items.len() => {
                    self.edit_member(container, id, items.get(id), child, None)?;
                }
                _ if child.writes() => bail!("{} is missing", self.place()),
                _ => {}
            }
            self.path.pop();
        }
        for (value, before) in &changes.inserts {
            let text = self.render(value, &container.style(None))?;
            container.insert(None, text, before.filter(|&index| index < items.len()));
        }
        Ok(())
    }

    fn edit_member(
        &mut self,
        container: &mut Container<'a>,
        id: usize,
        node: Option<&Node>,
        changes: &Changes<'a>,
        was: Option<&Was>,
    ) -> anyhow::Result<()> {
        let style = container.style(Some(id));
        let text = match changes.set {
            Some(value) if node.is_some_and(|node| is_same(&node.to_value(), value)) => {
                return Ok(());
            }
            Some(value) => Some(self.render(value, &style)?),
            None if node.is_none() && !changes.adds => return Ok(()),
            None if node.is_none() => bail!("{} is not an object", self.place()),
            None => self.rewrite(node, changes, was, &style)?,
        };
        match text {
            Some(text) => container.replace(id, text),
            None => container.remove(id),
        }
        Ok(())
    }

    /// The text of a value that does not exist yet, if `changes` call for one.
    pub fn create(
        &mut self,
        changes: &Changes<'a>,
        style: &Style<'a>,
    ) -> anyhow::Result<Option<String>> {
        match changes.set {
            Some(value) => self.render(value, style).map(Some),
            None if changes.adds => self.rewrite(None, changes, None, style),
            None => Ok(None),
        }
    }

    /// Puts a container that is at rest back to what it `was`; otherwise remembers that.
    fn settle(&mut self, container: &Container, was: Option<Was>) -> Option<String> {
        let Some(was) = was else { return Some(container.render()) };
        let remaining: Vec<_> = container.remaining().take(2).collect();
        let spells = |text, word: &str| serde_json::from_str(text).is_ok_and(|s: String| s == word);
        match (&was, remaining.as_slice()) {
            _ if container.has_comments() => {}
            (Was::Absent | Was::Scalar { .. }, []) => return None,
            (Was::Empty(inside), []) => return Some(container.brackets.around(inside)),
            (Was::Scalar { key, value }, [(k, v)]) if spells(k, key) && spells(v, value) => {
                return Some((*v).to_owned());
            }
            _ => {}
        }
        self.remember(was);
        Some(container.render())
    }

    pub fn remember(&mut self, was: Was) {
        if let Some(path) = StepRef::lasting_path(&self.path) {
            self.scaffold.record(path, was);
        }
    }

    pub fn render(&self, value: &Value, style: &Style) -> anyhow::Result<String> {
        container::render(value, style).with_context(|| format!("cannot write {}", self.place()))
    }

    /// The value being edited, as messages name it.
    pub fn place(&self) -> String {
        if self.path.is_empty() { "the document".to_owned() } else { dotted(&self.path) }
    }

    pub fn wrong_type(&self, offset: usize, found: &str, needed: &str) -> anyhow::Error {
        let message = format!("{} is {found}, but must be {needed}", self.place());
        SyntaxError::at(self.source, offset, message).into()
    }
}

/// Equal, and in the same order, which permission rules depend on.
pub(super) fn is_same(existing: &Value, value: &Value) -> bool {
    existing == value && serde_json::to_vec(existing).ok() == serde_json::to_vec(value).ok()
}
