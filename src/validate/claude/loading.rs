//! The rules that decide whether Claude Code takes a plugin, applied to one that is about to be
//! installed.

use anyhow::Result;
use foldhash::HashMap;

use super::{components, marketplace, plugin};
use crate::catalog::package::ClaudePlugin;
use crate::catalog::plugin::{HOOKS_FILE, MARKETPLACE_FILE, PLUGIN_FILE};
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::{ANY_OBJECT, NodeAt};
use crate::mcp::rules;
use crate::model::diagnostic::Diagnostic;
use crate::validate::document;

pub struct LoadVerdict {
    /// Why Claude Code does not install the plugin.
    pub refusals: Vec<String>,
    /// What it does not load of an installed one.
    pub losses: Vec<String>,
}

/// `plugins` are of one marketplace, each with its name there.
pub fn check(plugins: &[(&str, &ClaudePlugin)]) -> Result<Vec<LoadVerdict>> {
    let Some((_, first)) = plugins.first() else { return Ok(Vec::new()) };
    let text = first.manifest.text()?;
    let root = json::parse(&text, JsonDialect::Strict)?;
    let listed = root.iter().flat_map(|root| NodeAt::new(root, "").items_of("plugins"));
    let listed: HashMap<_, _> = listed.filter_map(|it| Some((it.string("name")?.1, it))).collect();
    plugins.iter().map(|(name, plugin)| verdict(plugin, listed.get(name))).collect()
}

fn verdict(plugin: &ClaudePlugin, listing: Option<&NodeAt>) -> Result<LoadVerdict> {
    let text = |path| plugin.files.as_ref().and_then(|files| files.get(path)).map(|it| it.text());
    let [mut in_listing, mut in_manifest, mut in_hooks] = [const { Vec::new() }; 3];
    if let Some(listing) = listing {
        marketplace::check_entry_fields(listing, plugin::OUTCOME, &mut in_listing);
        check_inline_servers(listing, &mut in_listing);
    }
    if let Some(text) = text(PLUGIN_FILE).transpose()?
        && let Some(root) =
            document::parse(&text, JsonDialect::Strict, plugin::OUTCOME, &mut in_manifest)
        && let manifest = NodeAt::new(&root, "")
        && ANY_OBJECT.check(&manifest, plugin::OUTCOME, &mut in_manifest)
    {
        plugin::check_fields(&manifest, &mut in_manifest);
        check_inline_servers(&manifest, &mut in_manifest);
    }
    if let Some(text) = text(HOOKS_FILE).transpose()? {
        components::parse_hooks(&text, "Claude Code loads none of these hooks", &mut in_hooks);
    }
    let refusals = [errors(MARKETPLACE_FILE, in_listing), errors(PLUGIN_FILE, in_manifest)];
    Ok(LoadVerdict { refusals: refusals.concat(), losses: errors(HOOKS_FILE, in_hooks) })
}

pub(super) fn check_inline_servers(owner: &NodeAt, out: &mut Vec<Diagnostic>) {
    for table in owner.get("mcpServers").iter().flat_map(NodeAt::one_or_many) {
        table.fields().iter().for_each(|server| _ = rules::check_claude_shape(server, out));
    }
}

fn errors(file: &str, diagnostics: Vec<Diagnostic>) -> Vec<String> {
    // Only `claude plugin validate` minds a reserved name.
    let errors = diagnostics.iter().filter(|it| it.is_error() && it.code != "reserved-name");
    errors.map(|error| format!("{file}, at {}: {}", error.path, error.message)).collect()
}
