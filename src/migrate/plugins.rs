//! Claude Code's plugins. Version 1 records only a name, so the rest is read from the settings.

use serde_json::Value;

use super::claims::{Claimer, value_claim};
use crate::assistants::clients::claude::documents;
use crate::assistants::clients::claude::registry::{self, MARKETPLACES, PLUGINS};
use crate::model::names::{Nature, QualifiedId, Site};
use crate::store::record::Claim;

/// `source` is the location of the plugin's catalog, where that is known.
pub fn claims(claimer: &Claimer<'_>, id: &QualifiedId, source: &str) -> Vec<Claim> {
    let document = documents::settings(claimer.disk.machine, &Site::User);
    let settings = claimer.disk.value(&document).unwrap_or_default();
    let keys = settings[PLUGINS].as_object().into_iter().flat_map(|plugins| plugins.keys());
    let plugins: Vec<_> = keys.filter_map(|key| key.split_once('@')).collect();
    let offering: Vec<_> = plugins.iter().filter(|(name, _)| *name == id.name()).collect();
    let mut from_source =
        offering.iter().filter(|(_, market)| is_at(&settings[MARKETPLACES][market], source));
    let found = from_source.next().or(offering.first().filter(|_| offering.len() == 1));
    let market = found.map_or(id.catalog.as_str(), |(_, market)| market);

    let delegated = |keys: [&str; 2], value: &Value| Claim {
        delegated: true,
        ..value_claim(document.key(&keys), value)
    };
    let is_recorded = |name: &str| {
        let mut all = claimer.artifacts.iter();
        all.any(|artifact| artifact.nature == Nature::Plugin && artifact.id.0.name() == name)
    };
    // Removing a marketplace uninstalls its plugins, those that the user added included.
    let is_shared = plugins.iter().any(|(name, other)| *other == market && !is_recorded(name));
    let marketplace = settings[MARKETPLACES]
        .get(market)
        .filter(|_| found.is_some())
        .map(|entry| Claim { preexisting: is_shared, ..delegated([MARKETPLACES, market], entry) });
    let plugin = delegated([PLUGINS, &format!("{}@{market}", id.name())], &true.into());
    marketplace.into_iter().chain([plugin]).collect()
}

fn is_at(marketplace: &Value, source: &str) -> bool {
    let bare = |location: &str| location.trim_end_matches('/').trim_end_matches(".git").to_owned();
    registry::marketplace_location(marketplace)
        .is_some_and(|location| bare(source).ends_with(&bare(location)))
}
