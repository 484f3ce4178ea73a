//! Copilot's own permission rules.

use crate::assistants::description::*;
use crate::assistants::render::guardrails::NativeRule;
use crate::guard::RuleTarget;
use crate::model::effect::Decision;

const DENIED_URLS: &str = "deniedUrls";

/// Its only rules in a file are the URLs that the user's settings deny.
pub const PERMISSIONS: Permissions = Permissions {
    nearest: |rule, at| {
        let RuleTarget::Domain(host) = &rule.target else { return None };
        let is_known_form = !host.strip_prefix("*.").unwrap_or(host).contains('*');
        (is_known_form && rule.decision == Decision::Deny && *at.site == Site::User)
            .then(|| rule.clone())
    },
    write: |out, rules| {
        let settings = Document::new(out.path("settings.json"), Format::Jsonc);
        for rule in rules {
            let RuleTarget::Domain(host) = &rule.target else { continue };
            for url in [format!("https://{host}"), format!("http://{host}")] {
                out.value(settings.member(&[DENIED_URLS], &url), url);
            }
        }
        Ok(())
    },
    read: |sites| {
        let Some(at) = sites.iter().find(|at| *at.site == Site::User) else {
            return Ok(Vec::new());
        };
        let settings = Document::new(at.path("settings.json"), Format::Jsonc);
        let found = |url: &str| {
            let host = url.split_once("://").map_or(url, |(_, host)| host);
            let (address, meaning) =
                (settings.member(&[DENIED_URLS], url), format!("WebFetch(domain:{host})"));
            NativeRule::new(address, url, Decision::Deny, &[meaning])
        };
        let value = at.read(&settings)?;
        let urls = value[DENIED_URLS].as_array().into_iter().flatten();
        Ok(urls.filter_map(|url| url.as_str()).map(found).collect())
    },
    ..Permissions::NONE
};
