//! Codex merges a project's server into the user's of the same name, key by key.

use anyhow::Result;
use indexmap::IndexSet;

use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::assistants::render::servers::Servers;
use crate::formats::json::JsonObject;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::model::text;

const CREDENTIAL_KEYS: [&str; 4] =
    ["bearer_token_env_var", "env_http_headers", "http_headers", "http_headers_helper"];

pub fn check_other_scope(
    out: &mut Output<'_>,
    servers: &Servers,
    name: &str,
    entry: &JsonObject,
) -> Result<()> {
    let own = out.disk.real(&out.dir());
    for site in other_sites(out, servers)? {
        let config = servers.document(&ClientSite { site: &site, ..**out })?;
        if out.disk.real(&out.product.dir(out.machine, &site)) == own {
            continue;
        }
        // A file that Codex cannot read merges with nothing.
        let Ok(value) = out.disk.value(&config) else { continue };
        let Some(other) = value[servers.key][name].as_object() else { continue };
        let (user, project) = match out.site {
            Site::Project(_) | Site::Local(_) => (other, entry),
            Site::User => (entry, other),
        };
        let place = format!("mcp_servers.{name} in {}", out.machine.show(&config.file, out.site));
        if let Some(harm) = harm_of_merging(user, project) {
            let failure =
                Failure::request(format!("Codex would merge the server with {place}, and {harm}"));
            out.object(failure.hint("remove or rename that server first"));
        }
        let inherited: Vec<_> = user.keys().filter(|key| !project.contains_key(*key)).collect();
        if !inherited.is_empty() {
            let keys = text::join(inherited, ", ");
            out.caution(format!(
                "Codex merges the server with {place}; the project's inherits {keys}"
            ));
        }
    }
    Ok(())
}

fn harm_of_merging(user: &JsonObject, project: &JsonObject) -> Option<&'static str> {
    let either_has = |key| user.contains_key(key) || project.contains_key(key);
    if either_has("url") && either_has("command") {
        return Some("then reject its whole config");
    }
    let is_redirected = project.get("url").is_some_and(|url| user.get("url") != Some(url));
    let is_inherited = |key: &&str| user.get(*key).is_some_and(|v| project.get(*key) != Some(v));
    (is_redirected && CREDENTIAL_KEYS.iter().any(is_inherited))
        .then_some("send the headers of the user's server to the project's URL")
}

/// For a project, the user; for the user, this project and every trusted one.
fn other_sites(at: &ClientSite<'_>, servers: &Servers) -> Result<IndexSet<Site>> {
    if let Site::Project(_) | Site::Local(_) = at.site {
        return Ok(IndexSet::from([Site::User]));
    }
    let config = at.disk.value(&servers.document(at)?).unwrap_or_default();
    let known = config["projects"].as_object().into_iter().flatten();
    let trusted = known.filter(|(_, project)| project["trust_level"] == "trusted");
    let roots = trusted.map(|(root, _)| root.into());
    Ok(roots.chain(at.machine.project_root(None).ok()).map(Site::Project).collect())
}
