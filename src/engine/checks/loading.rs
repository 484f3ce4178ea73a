//! Refuses a plugin that Claude Code would refuse, before anything is written.

use anyhow::Result;
use indexmap::IndexMap;

use crate::catalog::package::Payload;
use crate::engine::candidates::Candidate;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::text;
use crate::validate::claude::loading::{self, LoadVerdict};

pub fn check(session: &Session<'_>, candidates: &[&Candidate], triage: &mut Triage) -> Result<()> {
    // A marketplace's file is long, so its plugins are judged together.
    let mut marketplaces: IndexMap<_, (Vec<_>, Vec<_>)> = IndexMap::new();
    for Candidate { spec, package, .. } in candidates {
        for part in &package.parts {
            if let Payload::ClaudePlugin(plugin) = &part.payload {
                let version = (&plugin.marketplace, &spec.source.revision.commit);
                let (keys, plugins) = marketplaces.entry(version).or_default();
                keys.push(&spec.key);
                plugins.push((part.name.as_str(), plugin));
            }
        }
    }
    let mut faults = Vec::new();
    for (keys, plugins) in marketplaces.into_values() {
        for (key, LoadVerdict { refusals, losses }) in
            keys.into_iter().zip(loading::check(&plugins)?)
        {
            session.warn_once(losses.iter().map(|loss| format!("{}: {loss}", key.id)).collect());
            faults.extend((!refusals.is_empty()).then(|| (key, refusals.join("; "))));
        }
    }
    triage.faults(
        faults,
        |_, refusals| format!("Claude Code refuses the plugin: {refusals}"),
        |faults| {
            let ids: Vec<_> = faults.iter().map(|(key, _)| &key.id).collect();
            Failure::environment(format!("Claude Code refuses {}", text::some_of(&ids)))
                .details(faults.iter().map(|(key, refusals)| format!("{}: {refusals}", key.id)))
                .hint("tell the plugin's author; `rigger validate` on the source shows the lines")
        },
    )
}
