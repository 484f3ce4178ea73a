//! The `${...}` variables in a manifest's command, arguments, environment and defaults.

/// Every variable that is not an option.
pub const BUILT_IN: [(&str, Variable); 7] = [
    ("__dirname", Variable::BundleDir),
    ("HOME", Variable::Home),
    ("DESKTOP", Variable::Desktop),
    ("DOCUMENTS", Variable::Documents),
    ("DOWNLOADS", Variable::Downloads),
    ("pathSeparator", Variable::PathSeparator),
    ("/", Variable::PathSeparator),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variable<'a> {
    BundleDir,
    Home,
    Desktop,
    Documents,
    Downloads,
    PathSeparator,
    /// `${user_config.KEY}`, by its key.
    Option(&'a str),
    Unknown(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    Variable(Variable<'a>),
}

impl<'a> Variable<'a> {
    fn named(name: &'a str) -> Self {
        match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, variable)) => *variable,
            None => name.strip_prefix("user_config.").map_or(Self::Unknown(name), Self::Option),
        }
    }
}

/// Splits `text` at its variables. A `${` that is never closed is text.
pub fn parts(text: &str) -> Vec<Part<'_>> {
    let (mut parts, mut at) = (Vec::new(), 0);
    for (span, name) in crate::model::text::enclosed(text, "${") {
        parts.extend([Part::Text(&text[at..span.start]), Part::Variable(Variable::named(name))]);
        at = span.end;
    }
    parts.push(Part::Text(&text[at..]));
    parts.retain(|part| *part != Part::Text(""));
    parts
}

/// The path below the bundle's folder that a word such as `${__dirname}/server/main.js` names.
pub fn bundled_path(word: &str) -> Option<String> {
    let parts = parts(word);
    let [Part::Variable(Variable::BundleDir), rest @ ..] = parts.as_slice() else { return None };
    let pieces = rest.iter().map(|part| match part {
        Part::Text(text) => Some(*text),
        Part::Variable(Variable::PathSeparator) => Some("/"),
        Part::Variable(_) => None,
    });
    Some(pieces.collect::<Option<String>>()?.strip_prefix(['/', '\\'])?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_at_its_variables() {
        let expected = [
            Part::Variable(Variable::Home),
            Part::Text("/$x="),
            Part::Variable(Variable::Option("a.b")),
            Part::Variable(Variable::Unknown("PATH")),
            Part::Text("${open"),
        ];
        assert_eq!(parts("${HOME}/$x=${user_config.a.b}${PATH}${open"), expected);
    }

    #[test]
    fn only_a_fixed_path_below_the_bundle_is_a_bundled_path() {
        assert_eq!(bundled_path("${__dirname}${/}a${pathSeparator}b").as_deref(), Some("a/b"));
        for word in ["a/b", "${__dirname}", "${__dirname}/${user_config.x}", "-f=${__dirname}/a"] {
            assert_eq!(bundled_path(word), None, "{word}");
        }
    }
}
