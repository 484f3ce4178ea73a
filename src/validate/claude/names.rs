//! Names of plugins and marketplaces.

use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

const KEBAB_FIX: &str = "use small letters, digits and single hyphens";
const BRANDS: [&str; 3] = ["claude", "anthropic", "anthropics"];
/// Sources that Claude Code makes up itself.
const BUILT_IN_MARKETPLACES: [&str; 4] = ["inline", "builtin", "skills-dir", "synced"];
/// Anthropic's own. They pass although some look like an imitation, and so do their plugins.
const OFFICIAL_MARKETPLACES: &str = "claude-plugins-official claude-code-plugins \
    claude-code-marketplace anthropic-marketplace anthropic-plugins anthropic-agent-skills \
    agent-skills life-sciences healthcare knowledge-work-plugins claude-for-legal \
    claude-for-financial-services financial-services-plugins first-party-plugins";
/// Anthropic's too, but the plugins in it are other people's.
const COMMUNITY_MARKETPLACE: &str = "claude-plugins-community";

pub fn is_official(marketplace: &NodeAt) -> bool {
    let name = name_of(marketplace).map(|(_, name)| name).unwrap_or_default();
    OFFICIAL_MARKETPLACES.split(' ').any(|official| official.eq_ignore_ascii_case(name))
}

fn words(lowercase: &str) -> Vec<&str> {
    lowercase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn claims_to_be_official(words: &[&str]) -> bool {
    words
        .windows(2)
        .any(|pair| pair.contains(&"official") && pair.iter().any(|w| BRANDS.contains(w)))
}

/// Whether `name` can be one half of `plugin@marketplace`.
fn is_id_part(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn invalid(place: &NodeAt) -> Diagnostic {
    let message = "Claude Code cannot install under a name with these characters";
    place.error("invalid-name", message).fix(KEBAB_FIX)
}

fn reserved(place: &NodeAt) -> Diagnostic {
    let message = "Claude Code reserves this name for Anthropic";
    place.error("reserved-name", message).fix("name it after what it does")
}

fn name_of<'a>(owner: &NodeAt<'a>) -> Option<(NodeAt<'a>, &'a str)> {
    owner.string("name").filter(|(_, name)| !name.is_empty())
}

pub fn check_plugin(manifest: &NodeAt, out: &mut Vec<Diagnostic>) {
    let Some((place, name)) = name_of(manifest) else { return };
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    };
    if name.contains([' ', '\t']) || text::printable(name) != name {
        out.push(invalid(&place));
    } else if !name.split('-').all(is_word) {
        let message = "this name is not kebab-case, which some marketplaces refuse";
        out.push(place.warning("name-style", message).fix(KEBAB_FIX));
    }
    check_brand(&place, name, out);
}

pub fn check_entry(entry: &NodeAt, out: &mut Vec<Diagnostic>) {
    let Some((place, name)) = name_of(entry) else { return };
    if !is_id_part(name) {
        out.push(invalid(&place));
    } else if name.len() > 128 {
        out.push(place.warning("name-style", "Claude Desktop refuses a name this long"));
    }
    check_brand(&place, name, out);
}

fn check_brand(place: &NodeAt, name: &str, out: &mut Vec<Diagnostic>) {
    let lowercase = name.to_lowercase();
    let words = words(&lowercase);
    match words.iter().position(|word| BRANDS.contains(word)) {
        Some(0) => out.push(reserved(place)),
        _ if words.starts_with(&["cc", "plugin"]) || claims_to_be_official(&words) => {
            out.push(reserved(place));
        }
        Some(_) => {
            let warning = place.warning("name-style", "this name reads as one of Anthropic's own");
            out.push(warning.fix("name it after what it does"));
        }
        None => {}
    }
}

pub fn check_marketplace(marketplace: &NodeAt, out: &mut Vec<Diagnostic>) {
    let Some((place, name)) = name_of(marketplace) else { return };
    let lowercase = name.to_lowercase();
    let words = words(&lowercase);
    let imitates = claims_to_be_official(&words)
        || matches!(words[..], ["claude" | "anthropic", "plugins" | "marketplace", ..]);
    if !is_id_part(name) || name.contains("..") {
        out.push(invalid(&place));
    } else if BUILT_IN_MARKETPLACES.contains(&&*lowercase)
        || imitates && !is_official(marketplace) && lowercase != COMMUNITY_MARKETPLACE
    {
        out.push(reserved(&place));
    } else if lowercase == "org" {
        out.push(place.warning("name-style", "Claude Desktop reserves this name"));
    }
}
