//! A batch of edits as a tree, so that each container is visited once.

use anyhow::ensure;
use indexmap::IndexMap;
use serde_json::Value;

use super::{Edit, Scaffold, Step};
use crate::formats::scaffold::Was;
use crate::model::limits;

/// A borrowed [`Step`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StepRef<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> StepRef<'a> {
    pub fn key(self) -> Option<&'a str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Index(_) => None,
        }
    }

    /// The keys of `path`, unless it leads through a list, where places shift.
    pub fn lasting_path(path: &[Self]) -> Option<Vec<String>> {
        path.iter().map(|name| name.key().map(str::to_owned)).collect()
    }
}

impl<'a> From<&'a Step> for StepRef<'a> {
    fn from(step: &'a Step) -> Self {
        match step {
            Step::Key(key) => Self::Key(key),
            Step::Index(index) => Self::Index(*index),
        }
    }
}

/// Such as `hooks.Stop[0]`.
pub fn dotted(path: &[StepRef]) -> String {
    let steps = path.iter().map(|name| match name {
        StepRef::Key(key) => format!(".{key}"),
        StepRef::Index(index) => format!("[{index}]"),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}

/// What happens to one value, and to those inside it.
#[derive(Default)]
pub(super) struct Changes<'a> {
    pub remove: bool,
    pub set: Option<&'a Value>,
    pub before: Option<&'a str>,
    pub inserts: Vec<(&'a Value, Option<usize>)>,
    /// Additions come first, in batch order.
    pub children: IndexMap<StepRef<'a>, Changes<'a>>,
    /// Whether anything is set or inserted inside this value.
    pub adds: bool,
    /// False where only the scaffold leads here.
    pub edited: bool,
    pub was: Option<&'a Was>,
}

impl<'a> Changes<'a> {
    /// `seeds` go first, unless the edits add nothing.
    pub fn gather(
        seeds: &'a [(String, Value)],
        edits: &'a [Edit],
        scaffold: &'a Scaffold,
    ) -> anyhow::Result<Self> {
        let mut root = Self::default();
        if edits.iter().any(|edit| !matches!(edit, Edit::Remove { .. })) {
            for (key, value) in seeds {
                root.children.entry(StepRef::Key(key)).or_default().set = Some(value);
            }
        }
        for edit in edits {
            match edit {
                Edit::Set { path, value, before } => {
                    let changes = root.reach(path, true)?;
                    (changes.set, changes.before) =
                        (Some(value), before.as_deref().or(changes.before));
                }
                Edit::Place { path, before } => root.reach(path, false)?.before = before.as_deref(),
                Edit::Insert { list, value, before } => {
                    let changes = root.reach(list, true)?;
                    changes.inserts.push((value, *before));
                    changes.adds = true;
                }
                Edit::Remove { .. } => {}
            }
        }
        for edit in edits {
            if let Edit::Remove { path } = edit {
                root.reach(path, false)?.remove = true;
            }
        }
        for (path, was) in scaffold.marks().filter(|(path, _)| path.len() <= limits::NESTING) {
            let mut at = &mut root;
            for key in path {
                at = at.children.entry(StepRef::Key(key)).or_default();
            }
            at.was = Some(was);
        }
        root.check(&mut Vec::new())?;
        Ok(root)
    }

    fn reach(&mut self, path: &'a [Step], adds: bool) -> anyhow::Result<&mut Self> {
        let limit = limits::NESTING;
        ensure!((1..=limit).contains(&path.len()), "an edit needs a path of 1 to {limit} steps");
        let mut at = self;
        for step in path {
            at.adds |= adds;
            at = at.children.entry(step.into()).or_default();
            at.edited = true;
        }
        Ok(at)
    }

    fn check(&self, path: &mut Vec<StepRef<'a>>) -> anyhow::Result<()> {
        let overlaps = self.set.is_some() && self.adds;
        ensure!(!overlaps, "{} is both set and added to in one batch", dotted(path));
        for (name, child) in &self.children {
            path.push(*name);
            child.check(path)?;
            path.pop();
        }
        Ok(())
    }

    /// Whether this value is set, or added to.
    pub fn writes(&self) -> bool {
        self.adds || self.set.is_some()
    }

    /// Whether the edits need an object here.
    pub fn needs_object(&self) -> bool {
        self.children.iter().any(|(name, child)| child.edited && name.key().is_some())
    }

    pub fn needs_list(&self) -> bool {
        !self.inserts.is_empty() || self.children.keys().any(|name| name.key().is_none())
    }
}
