//! The inventory as a CycloneDX 1.6 bill of materials, with the advisories that affect it.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::status;
use crate::cli::inventory::InventoryRow;
use crate::engine::inventory::{Kind, masked};
use crate::mcp::packages::PackageRef;
use crate::model::effect::Ecosystem;
use crate::model::text;
use crate::ops::audit::Audit;
use crate::sys::machine::Machine;

fn property(name: &str, value: impl ToString) -> Value {
    json!({ "name": format!("rigger:{name}"), "value": value.to_string() })
}

fn reference(index: usize) -> String {
    format!("item-{index}")
}

pub fn bom(machine: &Machine, audit: &Audit) -> Value {
    let (mut components, mut services, mut dependencies) = (Vec::new(), Vec::new(), Vec::new());
    let (mut packages, mut affected) = (IndexMap::new(), IndexMap::<_, IndexSet<_>>::new());
    let (mut findings, mut of_audit) =
        (IndexMap::<_, Vec<_>>::new(), vec![property("status", status(audit))]);
    for finding in &audit.findings {
        let said = format!("{}: {}", finding.rule, finding.message);
        let Some(index) = finding.item else {
            let file = machine.show(&finding.file, &finding.site);
            of_audit.push(property("finding", format!("{said} ({file})")));
            continue;
        };
        findings.entry(index).or_default().push(property("finding", said));
        for id in &finding.advisories {
            affected.entry(id).or_default().insert(reference(index));
        }
    }
    for (index, item) in audit.inventory.items.iter().enumerate() {
        let row = InventoryRow::of(machine, item);
        let facts = [
            ("kind", Some(row.kind.to_string())),
            ("scope", Some(row.scope.to_string())),
            ("standing", Some(row.standing.to_string())),
            ("enabled", Some(row.enabled.to_string())),
            ("assistants", Some(text::join(row.assistants, ","))),
            ("file", Some(row.file)),
            ("id", row.id.map(ToString::to_string)),
            ("partOf", row.plugin),
            ("source", row.source),
            ("command", row.command),
            ("url", row.url.clone()),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some(property(name, value?)));
        let properties =
            Vec::from_iter(facts.chain(findings.swap_remove(&index).unwrap_or_default()));
        let mut entry =
            json!({ "bom-ref": reference(index), "name": row.name, "properties": properties });
        row.version.into_iter().for_each(|version| entry["version"] = version.into());
        if let Some(url) = row.url.filter(|_| item.kind == Kind::Server) {
            // One with a variable in it is no URL yet.
            let is_plain =
                |it: &url::Url| !url.contains(['{', '}', '|', '^', '[']) && it.has_host();
            let endpoint = url::Url::parse(&url).ok().filter(is_plain).map(String::from);
            entry["endpoints"] = Value::from_iter(endpoint);
            services.push(entry);
            continue;
        }
        let is_code = matches!(item.kind, Kind::Server | Kind::Hook | Kind::Plugin);
        entry["type"] = if is_code { "application" } else { "data" }.into();
        components.push(entry);
        let own = IndexMap::<_, _>::from_iter(item.packages().iter().map(package));
        if !own.is_empty() {
            dependencies
                .push(json!({ "ref": reference(index), "dependsOn": Vec::from_iter(own.keys()) }));
        }
        packages.extend(own);
    }
    components.extend(packages.into_values());
    of_audit.extend(
        audit
            .unchecked
            .iter()
            .map(|it| property("unchecked", format!("{}: {}", it.what, it.reason))),
    );
    let vulnerability = |(id, items): (&String, IndexSet<String>)| {
        json!({
            "id": id,
            "source": { "name": "OSV", "url": format!("https://osv.dev/vulnerability/{id}") },
            "affects": Vec::from_iter(items.iter().map(|item| json!({ "ref": item }))),
        })
    };
    let tool =
        json!({ "type": "application", "name": "rigger", "version": env!("CARGO_PKG_VERSION") });
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": { "tools": { "components": [tool] }, "properties": of_audit },
        "components": components,
        "services": services,
        "dependencies": dependencies,
        "vulnerabilities": Vec::from_iter(affected.into_iter().map(vulnerability)),
    })
}

/// Its reference and its component.
fn package(package: &PackageRef) -> (String, Value) {
    let is_image = package.ecosystem == Ecosystem::Image;
    let name = package.plain_name().map_or_else(|| masked("", &package.written), str::to_owned);
    let mut entry = json!({ "type": if is_image { "container" } else { "library" }, "name": name });
    let version = package.version().map(|version| format!("@{}", version.replace('+', "%2B")));
    package.version().into_iter().for_each(|version| entry["version"] = version.into());
    let path = match package.ecosystem {
        Ecosystem::Npm => format!("npm/{}", name.replace('@', "%40")),
        Ecosystem::Pypi => format!("pypi/{}", name.to_lowercase().replace('_', "-")),
        Ecosystem::Nuget => format!("nuget/{name}"),
        Ecosystem::Go => format!("golang/{name}"),
        Ecosystem::Image => format!("docker/{name}"),
    };
    let id = format!("pkg:{path}{}", version.unwrap_or_default());
    if package.plain_name().is_some() && !is_image {
        entry["purl"] = id.as_str().into();
    }
    entry["bom-ref"] = id.as_str().into();
    (id, entry)
}
