//! Ranges of versions, as npm, Cargo and Python spell them. A bare `1.2` is `1.2.x`, and a bare
//! `1.2.3` only itself.

use semver::{Version, VersionReq};

#[derive(Debug, Clone)]
pub struct VersionRange(Vec<Alternative>);

#[derive(Debug, Clone, Default)]
struct Alternative {
    allowed: VersionReq,
    excluded: Vec<VersionReq>,
}

impl VersionRange {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(Alternative::parse).collect::<Option<_>>().map(Self)
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|Alternative { allowed, excluded }| {
            allowed.matches(version) && !excluded.iter().any(|it| it.matches(version))
        })
    }
}

impl Alternative {
    fn parse(text: &str) -> Option<Self> {
        let text = text
            .split_once(" - ")
            .map_or(text.to_owned(), |(low, high)| format!(">={low} <={high}"));
        let mut words = text.split([',', ' ', '\t']).filter(|word| !word.is_empty());
        let mut found = Self::default();
        while let Some(word) = words.next() {
            let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            let operator = word.strip_suffix(version)?;
            let condition =
                condition(operator, if version.is_empty() { words.next()? } else { version })?;
            if operator == "!=" {
                found.excluded.push(condition);
            } else {
                found.allowed.comparators.extend(condition.comparators);
            }
        }
        Some(found)
    }
}

fn condition(operator: &str, version: &str) -> Option<VersionReq> {
    let version = version.trim_start_matches('v');
    let operator = match operator {
        "" if ["*", "x"].contains(&version) => "",
        "" | "==" | "!=" => "=",
        // Python's "compatible release" lets the last number given grow.
        "~=" if version.matches('.').count() == 1 => "^",
        "~=" => "~",
        other => other,
    };
    VersionReq::parse(&format!("{operator}{version}")).ok()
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
            (">=2.0.0-rc.1 <3", "2.0.0-rc.2", "2.1.0-rc.1"),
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
