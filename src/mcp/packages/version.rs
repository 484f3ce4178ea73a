//! What counts as an exact version in each ecosystem, and whether one is within a request.

use std::cmp::Ordering;

use semver::Version;

use crate::formats::range::VersionRange;
use crate::model::text::is_hex;

/// Launchers take a word with such an ending for a file in the working folder.
pub fn is_archive(word: &str) -> bool {
    [".tgz", ".tar", ".gz", ".zip", ".whl"].iter().any(|end| word.to_lowercase().ends_with(end))
}

pub fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hash| is_hex(hash, 64))
}

pub fn is_semver(text: &str) -> bool {
    Version::parse(text.trim_start_matches(['=', 'v'])).is_ok()
}

/// A tag, such as `next`, may point at any version.
pub fn is_npm_result(wanted: &str, version: &str) -> bool {
    let is_within = |exact: Version| VersionRange::parse(wanted).is_none_or(|it| it.allows(&exact));
    !is_archive(version) && Version::parse(version).is_ok_and(is_within)
}

/// The numbers of a version in the normal form of PEP 440, such as `1!2.0rc1.post2.dev3+cpu`.
fn python_release(version: &str) -> Option<Vec<u64>> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (mut rest, local) = version.split_once('+').unwrap_or((version, "0"));
    let is_label =
        |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric());
    if !local.split('.').all(is_label) || is_archive(version) {
        return None;
    }
    for marks in [&[".dev"][..], &[".post"], &["a", "b", "rc"]] {
        let mut splits = marks.iter().filter_map(|mark| rest.rsplit_once(mark));
        rest = splits.find(|(_, number)| is_number(number)).map_or(rest, |(before, _)| before);
    }
    let epoch = rest.split_once('!').filter(|(epoch, _)| is_number(epoch));
    let numbers = epoch.map_or(rest, |(_, release)| release).split('.');
    numbers.map(|number| number.parse().ok().filter(|_| is_number(number))).collect()
}

/// Only the numbers are compared, so a pre-release of a bound passes.
pub fn is_python_result(wanted: &str, version: &str) -> bool {
    let Some(release) = python_release(version) else { return false };
    let is_final = |text: &str| !text.contains(|c: char| c.is_ascii_alphabetic());
    wanted.split(',').all(|clause| {
        let (operator, text) = clause.split_at(clause.find(char::is_alphanumeric).unwrap_or(0));
        let Some(bound) = python_release(text.trim_end_matches(".*")) else { return true };
        let order = |length: usize| {
            let padded =
                |it: &[u64]| Vec::from_iter((0..length).map(|at| *it.get(at).unwrap_or(&0)));
            padded(&release).cmp(&padded(&bound))
        };
        let is_prefix = text.ends_with(".*");
        let whole = order(if is_prefix { bound.len() } else { bound.len().max(release.len()) });
        let is_undecided = whole.is_eq() && !is_prefix && !(is_final(text) && is_final(version));
        is_undecided
            || match operator {
                "~=" => whole.is_ge() && order(bound.len() - 1).is_eq(),
                "!=" => whole.is_ne(),
                _ => operator.contains(match whole {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                }),
            }
    })
}
