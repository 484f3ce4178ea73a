//! The version ranges of `compatibility`, which authors write in npm's or Python's notation.

use semver::{Version, VersionReq};

/// Alternatives, each of which is a list of conditions that must all hold.
#[derive(Debug, Clone)]
pub struct VersionRange(Vec<Vec<Condition>>);

#[derive(Debug, Clone)]
struct Condition {
    versions: VersionReq,
    is_negated: bool,
}

impl VersionRange {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(conditions).collect::<Option<_>>().map(Self)
    }

    pub fn allows(&self, version: &Version) -> bool {
        let holds = |it: &Condition| it.versions.matches(version) != it.is_negated;
        self.0.iter().any(|conditions| conditions.iter().all(holds))
    }
}

fn conditions(text: &str) -> Option<Vec<Condition>> {
    if let Some((low, high)) = text.split_once(" - ") {
        return Some(vec![condition(">=", low.trim())?, condition("<=", high.trim())?]);
    }
    let mut words = text.split([',', ' ', '\t']).filter(|word| !word.is_empty());
    let mut found = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        let operator = word.strip_suffix(version)?;
        found.push(condition(operator, if version.is_empty() { words.next()? } else { version })?);
    }
    Some(found)
}

fn condition(operator: &str, version: &str) -> Option<Condition> {
    let version = version.trim_start_matches('v');
    let semver_operator = match operator {
        "" if ["*", "x"].contains(&version) => "",
        "" | "==" | "!=" => "=",
        // Python's "compatible release" lets the last number given grow.
        "~=" if version.matches('.').count() == 1 => "^",
        "~=" => "~",
        other => other,
    };
    let versions = VersionReq::parse(&format!("{semver_operator}{version}")).ok()?;
    Some(Condition { versions, is_negated: operator == "!=" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_notations_are_understood() {
        for (range, inside, outside) in [
            (">=3.8,<4.0", "3.12.1", "4.0.0"),
            (">=3.10.0 <4", "3.10.0", "3.9.9"),
            (">= 22", "22.1.0", "20.0.0"),
            ("^18 || ^20", "20.3.0", "19.0.0"),
            ("18.x", "18.2.0", "19.0.0"),
            ("18.2", "18.2.5", "18.3.0"),
            ("v16 - 18", "18.9.0", "19.0.0"),
            ("~=3.10", "3.13.0", "4.0.0"),
            ("~=3.10.2", "3.10.9", "3.11.0"),
            (">=3.9, !=3.11.*", "3.12.0", "3.11.4"),
        ] {
            let parsed = VersionRange::parse(range).expect(range);
            let allows = |version| parsed.allows(&Version::parse(version).unwrap());
            assert_eq!((allows(inside), allows(outside)), (true, false), "{range}");
        }
    }

    #[test]
    fn prose_is_not_a_range() {
        for range in ["latest", "18+", ">=", "=>3", "3.8 or later"] {
            assert!(VersionRange::parse(range).is_none(), "{range}");
        }
    }
}
