//! The `${...}` variables in a manifest's command, arguments, environment and defaults.

use crate::formats::variables::{BRACED, references};

/// Every variable that is not an option.
pub const BUILT_IN: [&str; 7] =
    ["__dirname", "HOME", "DESKTOP", "DOCUMENTS", "DOWNLOADS", "pathSeparator", "/"];

/// The key in the variable name `user_config.KEY`.
pub fn option_key(name: &str) -> Option<&str> {
    name.strip_prefix("user_config.")
}

/// The path below the bundle's folder that a word such as `${__dirname}/server/main.js` names.
pub fn bundled_path(word: &str) -> Option<String> {
    let rest =
        word.strip_prefix("${__dirname}")?.replace("${/}", "/").replace("${pathSeparator}", "/");
    let path = rest.strip_prefix(['/', '\\'])?;
    references(path, BRACED).next().is_none().then(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fixed_path_below_the_bundle_is_a_bundled_path() {
        assert_eq!(bundled_path("${__dirname}${/}a${pathSeparator}b").as_deref(), Some("a/b"));
        for word in ["a/b", "${__dirname}", "${__dirname}/${user_config.x}", "-f=${__dirname}/a"] {
            assert_eq!(bundled_path(word), None, "{word}");
        }
    }
}
