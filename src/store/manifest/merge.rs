//! Merges the manifests of two branches, key by key and with both sides' comments.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::Hash;

use indexmap::IndexMap;

use super::{Manifest, ManifestLine};
use crate::formats::merge::{self, by_key, by_member, choose};

impl Manifest {
    /// The text with both sides' changes, or the keys that they changed in different ways.
    pub fn merge(sides @ [base, ours, theirs]: [&Self; 3]) -> Result<String, BTreeSet<String>> {
        let (mut contested, mut their_lines) = (BTreeSet::new(), theirs.lines.clone());
        let assistants = choose(sides.map(|it| &it.assistants)).unwrap_or_else(|| {
            // Each side started the file, with the assistants of its first install.
            for line in their_lines.values_mut() {
                line.assistants.get_or_insert_with(|| theirs.assistants.clone());
            }
            contested.extend((!base.assistants.is_empty()).then(|| "assistants".to_owned()));
            &ours.assistants
        });
        let merged = Self {
            assistants: assistants.clone(),
            sources: table(sides.map(|it| &it.sources), |_| None, &mut contested),
            lines: table([&base.lines, &ours.lines, &their_lines], line, &mut contested),
            servers: table(sides.map(|it| &it.servers), |_| None, &mut contested),
            ..Self::empty(&ours.path)
        };
        if !contested.is_empty() {
            return Err(contested);
        }
        // Once all three say the same, they differ only in comments and layout.
        let [base, ours, theirs] = sides.map(|side| merged.text_after(side).ok().flatten());
        let [base, ours, theirs] = [base, ours, theirs].map(Option::unwrap_or_default);
        let side_by_side = || merge::union(sides.map(|it| it.text.as_deref().unwrap_or_default()));
        let says_it = |text: &String| {
            Self::parse(&merged.path, text).is_ok_and(|it| it.to_value() == merged.to_value())
        };
        let text =
            merge::three_way(&base, &ours, &theirs).filter(|it| it.is_empty() || says_it(it));
        text.or_else(|| side_by_side().filter(says_it)).ok_or_else(|| ["a comment".into()].into())
    }
}

/// Each side may have taken other members out of one pack.
fn line(sides: [&ManifestLine; 3]) -> Option<ManifestLine> {
    let rest = choose(sides.map(|it| ManifestLine { except: Vec::new(), ..it.clone() }))?;
    Some(ManifestLine { except: by_member(sides.map(|it| &it.except)), ..rest })
}

/// `settle` gets the values of a key that both sides changed.
fn table<K: Clone + Display + Eq + Hash, V: Clone + PartialEq>(
    sides: [&IndexMap<K, V>; 3],
    settle: fn([&V; 3]) -> Option<V>,
    contested: &mut BTreeSet<String>,
) -> IndexMap<K, V> {
    by_key(sides, |key, base, ours, theirs| {
        let merged = base.zip(ours).zip(theirs).and_then(|((a, b), c)| settle([a, b, c]));
        contested.extend(merged.is_none().then(|| key.to_string()));
        merged
    })
}
