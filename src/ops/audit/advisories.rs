//! Asks OSV about the packages that launchers download. It learns their names and versions.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{AuditFinding, AuditReport, Rule, Unchecked, indexes};
use crate::engine::inventory::{Inventory, masked};
use crate::engine::session::Session;
use crate::mcp::packages;
use crate::model::effect::Ecosystem;
use crate::model::{limits, text};
use crate::resource::disk::Disk;
use crate::sys::http;

const VARIABLE: &str = "RIGGER_OSV_URL";
const USUAL: &str = "https://api.osv.dev";
const TIMEOUT: Duration = Duration::from_secs(30);
const BATCH: usize = 1000;
/// How the id of a malicious release starts.
const MALICIOUS: &str = "MAL-";

#[derive(PartialEq, Eq, Hash)]
struct Query {
    ecosystem: &'static str,
    name: String,
    version: Option<String>,
}

#[derive(Deserialize)]
struct AdvisoryReply {
    results: Vec<AdvisoryPage>,
}

#[derive(Deserialize)]
struct AdvisoryPage {
    #[serde(default)]
    vulns: Vec<Advisory>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Advisory {
    id: String,
}

pub fn check(session: &Session<'_>, inventory: &Inventory, out: &mut AuditReport) {
    let disk = Disk::new(&session.machine);
    let passed_on = indexes::passed_on(&disk, inventory);
    let (mut queries, mut skipped) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    for (index, item) in inventory.items.iter().enumerate().filter(|(_, it)| it.is_on) {
        let hides = |words: &Vec<_>| packages::read(words, []).hides_packages;
        if item.server.is_some() && item.packages().is_empty() && item.commands().iter().any(hides)
        {
            let reason = "the command line does not say what it downloads".to_owned();
            skipped.entry(reason).or_default().push(format!("the server {}", item.shown_name()));
        }
        for package in item.packages() {
            let ecosystem = match package.ecosystem {
                _ if package.plain_name().is_none() => None,
                Ecosystem::Npm => Some("npm"),
                Ecosystem::Pypi => Some("PyPI"),
                Ecosystem::Nuget => Some("NuGet"),
                Ecosystem::Go => Some("Go"),
                Ecosystem::Image => None,
            };
            let reason = match (ecosystem, package.plain_name()) {
                _ if session.options.offline => "--offline asks nobody".to_owned(),
                (Some(ecosystem), Some(name)) => {
                    match indexes::private_by(session, &disk, &passed_on, item, &package) {
                        Some(cause) => {
                            format!("not disclosed, since {cause} may name a private index")
                        }
                        None => {
                            let version = package.version().map(str::to_owned);
                            let query = Query { ecosystem, name: name.to_owned(), version };
                            queries.entry(query).or_default().push((index, item));
                            continue;
                        }
                    }
                }
                _ => "OSV knows no images or repositories".to_owned(),
            };
            skipped.entry(reason).or_default().push(masked("", &package.written));
        }
    }
    let what = |mut names: Vec<String>| {
        names.sort();
        names.dedup();
        format!("advisories for {}", text::some_of(&names))
    };
    out.unchecked
        .extend(skipped.into_iter().map(|(why, names)| Unchecked::left_out(what(names), &why)));
    let answers = match ask(&Vec::from_iter(queries.keys())) {
        Ok(answers) => answers,
        Err(error) => {
            let names = queries.into_keys().map(|query| query.name).collect();
            return out.unchecked.push(Unchecked::failed(what(names), &format!("{error:#}")));
        }
    };
    for ((Query { name, version, .. }, items), mut ids) in queries.into_iter().zip(answers) {
        // Without a version the answer is about every release, and most flaws have been fixed.
        ids.retain(|id| version.is_some() || id.starts_with(MALICIOUS));
        ids.sort_by_key(|id| !id.starts_with(MALICIOUS));
        let Some(first) = ids.first() else { continue };
        let (listed, page) =
            (text::some_of(&ids), format!("https://osv.dev/vulnerability/{first}"));
        let (message, fix) = match version {
            Some(version) if first.starts_with(MALICIOUS) => (
                format!("{name} {version} is malicious: {listed}"),
                format!("remove it, and revoke every secret that it could read; see {page}"),
            ),
            Some(version) => (
                format!("{name} {version} has known flaws: {listed}"),
                format!("move to a fixed version; see {page}"),
            ),
            None => (
                format!("{name} is not pinned, and has had a malicious release: {listed}"),
                format!("pin a version that is not affected, or remove it; see {page}"),
            ),
        };
        out.findings.extend(items.into_iter().map(|item| AuditFinding {
            advisories: ids.clone(),
            ..AuditFinding::on(Rule::Advisory, item, message.clone(), &fix)
        }));
    }
}

/// The ids of the advisories for each query.
fn ask(queries: &[&Query]) -> Result<Vec<Vec<String>>> {
    let mut ids = vec![Vec::new(); queries.len()];
    let mut open = Vec::from_iter((0..queries.len()).map(|index| (index, None::<String>)));
    for _ in 0..limits::REGISTRY_PAGES {
        if open.is_empty() {
            return Ok(ids);
        }
        let batch = Vec::from_iter(open.drain(..open.len().min(BATCH)));
        let spell = |(index, token): &(usize, Option<String>)| {
            let Query { ecosystem, name, version } = queries[*index];
            let mut query = json!({ "package": { "name": name, "ecosystem": ecosystem } });
            for (key, value) in [("version", version), ("page_token", token)] {
                value.iter().for_each(|value| query[key] = value.as_str().into());
            }
            query
        };
        let AdvisoryReply { results } =
            post(&json!({ "queries": Vec::from_iter(batch.iter().map(spell)) }))?;
        ensure!(results.len() == batch.len(), "OSV did not answer for each package");
        for ((index, _), page) in batch.into_iter().zip(results) {
            let found = Vec::from_iter(page.vulns.into_iter().map(|it| it.id));
            ensure!(found.iter().all(|id| packages::is_word(id, ":")), "OSV sent a malformed id");
            ids[index].extend(found);
            open.extend(
                page.next_page_token.filter(|it| !it.is_empty()).map(|it| (index, Some(it))),
            );
        }
    }
    anyhow::bail!("OSV's answer has over {} pages", limits::REGISTRY_PAGES)
}

fn post(body: &Value) -> Result<AdvisoryReply> {
    let base = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).unwrap_or(USUAL.into());
    let url = format!("{}/v1/querybatch", base.to_string_lossy().trim_end_matches('/'));
    let url = Url::parse(&url).ok().filter(http::is_private_channel);
    let url = url.with_context(|| format!("{VARIABLE} must be an https:// URL"))?;
    let mut request = http::agent(Some(TIMEOUT)).post(url.as_str()).config().max_redirects(0);
    if http::is_loopback(&url) {
        request = request.proxy(None);
    }
    let request = request.build().content_type("application/json");
    let response = request.send(body.to_string()).context("OSV cannot be reached")?;
    ensure!(response.status() == 200, "OSV answered {}", response.status());
    let body = response.into_body().into_with_config().limit(limits::REGISTRY_REPLY_BYTES);
    let bytes = body.read_to_vec().context("OSV's answer cannot be read")?;
    serde_json::from_slice(&bytes).ok().context("OSV's answer is not the JSON of its API")
}
