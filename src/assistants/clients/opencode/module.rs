//! Which version of opencode loads a plugin module, judged by its text, since it must not be run.
//!
//! Version 1 calls every exported function, or the `server` of an object that is exported by
//! default. Version 2 needs such an object, with a `setup` or an `effect`.

use super::version::OpencodeVersion;

/// The version that does not load the module, and why. `None` also if the text does not tell.
pub fn refused_by(code: &str) -> Option<(OpencodeVersion, &'static str)> {
    let tokens = tokens(code);
    let has_member = |name: &str| {
        tokens.windows(2).any(|pair| pair[0] == name && [":", "(", ",", "}"].contains(&pair[1]))
    };
    if !may_export_object(&tokens) {
        let why = "opencode 2 loads only a plugin whose default export has an `id` and a `setup`";
        return Some((OpencodeVersion::Two, why));
    }
    match (has_member("server"), has_member("setup") || has_member("effect")) {
        (true, false) => {
            Some((OpencodeVersion::Two, "opencode 2 loads no plugin that lacks a `setup`"))
        }
        (false, true) => {
            Some((OpencodeVersion::One, "opencode 1 loads no plugin that lacks a `server`"))
        }
        _ => None,
    }
}

fn may_export_object(tokens: &[&str]) -> bool {
    let from =
        |words: [&str; 2]| Some(&tokens[tokens.windows(2).position(|it| it == words)? + 2..]);
    let Some(exported) = from(["export", "default"]) else {
        return from(["as", "default"])
            .or(from(["{", "default"]).filter(|rest| rest.first() != Some(&":")))
            .or(from(["module", "."]))
            .is_some();
    };
    let name = exported.first().copied().unwrap_or_default();
    let assigned = from(["const", name]).and_then(|rest| rest.splitn(2, |it| *it == "=").nth(1));
    let is_function = matches!(assigned.unwrap_or(exported), ["async" | "function" | "(", ..]);
    !is_function && from(["function", name]).is_none()
}

/// Words and single marks, without comments and strings.
fn tokens(code: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let (mut rest, mut tokens) = (code, Vec::new());
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(match first {
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        });
        let line = after.lines().next().unwrap_or_default();
        let skipped = match first {
            '/' if after.starts_with('/') => Some(line.len()),
            // Only at the start of a word: a regular expression or a template may hold a glob.
            '/' if after.starts_with('*')
                && !code[..code.len() - rest.len()].ends_with(|c: char| c.is_ascii_graphic()) =>
            {
                after.find("*/").map(|end| end + 2)
            }
            '"' | '\'' | '`' => line.find(first).map(|end| end + 1),
            _ => None,
        };
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push(token);
        }
        rest = &after[skipped.unwrap_or(0)..];
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_judged_by_its_default_export() {
        let (one, two) = (Some(OpencodeVersion::One), Some(OpencodeVersion::Two));
        for (code, refuser) in [
            ("export const A = async () => ({});", two),
            ("// export default { id, setup }\nexport function a() { setup(); }", two),
            ("/* export default {\n setup() {} } */ export const a = () => 'export default';", two),
            ("export default async () => { setup(); return { id: 1 }; };", two),
            ("export const A: Plugin = async ({ $ }) => setup($);\r\nexport default A;", two),
            ("async function a() { setup(); }\nexport default a;", two),
            ("export default { id: 'a', server: async () => ({}) };", two),
            ("export default { id: 'a', setup(ctx) { log('the server, again'); } };", one),
            ("const a = Plugin.define({ id: 'a', effect: run });\nexport default a;", one),
            ("\u{feff}export default { id: 'a', server, setup };", None),
            ("const glob = /a\\/*/;\nexport default { id: 'a', server, setup }; /* end */", None),
            ("export { default } from '#libs/a/plugin.js';", None),
            ("export default makePlugin();", None),
        ] {
            assert_eq!(refused_by(code).map(|(version, _)| version), refuser, "{code}");
        }
    }
}
