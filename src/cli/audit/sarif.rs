//! The audit as SARIF 2.1.0, which code-scanning tools read.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::{level, sentence};
use crate::ops::audit::{Audit, AuditFinding, Rule, Unchecked};

const ROOT: &str = "%SRCROOT%";

pub fn log(root: &Path, audit: &Audit) -> Value {
    let base = Url::from_directory_path(root).ok();
    let rule = |rule: &Rule| {
        json!({
            "id": rule,
            "shortDescription": { "text": rule.summary() },
            "defaultConfiguration": { "level": level(rule.severity()) },
        })
    };
    let result = |finding: &AuditFinding| {
        let uri = Url::from_file_path(&finding.file).map(String::from).unwrap_or_default();
        let artifact = match base.as_ref().and_then(|base| uri.strip_prefix(base.as_str())) {
            Some(relative) => json!({ "uri": relative, "uriBaseId": ROOT }),
            None => json!({ "uri": uri }),
        };
        let region = json!({ "startLine": finding.line.unwrap_or(1) });
        json!({
            "ruleId": finding.rule,
            "level": level(finding.rule.severity()),
            "message": { "text": plain(&format!("{}. Fix: {}", sentence(audit, finding), finding.fix)) },
            "locations": [{ "physicalLocation": { "artifactLocation": artifact, "region": region } }],
        })
    };
    let notification = |Unchecked { what, reason, has_failed }: &Unchecked| {
        let text = plain(&format!("unchecked: {what}: {reason}"));
        json!({ "level": if *has_failed { "error" } else { "warning" }, "message": { "text": text } })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "rigger",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(Rule::ALL.iter().map(rule)),
            } },
            "originalUriBaseIds": Value::from_iter(base.iter().map(|it| (ROOT, json!({ "uri": it.as_str() })))),
            "invocations": [{
                "executionSuccessful": audit.unchecked.iter().all(|it| !it.has_failed),
                "toolExecutionNotifications": Vec::from_iter(audit.unchecked.iter().map(notification)),
            }],
            "results": Vec::from_iter(audit.findings.iter().map(result)),
        }],
    })
}

/// SARIF reads `[text](target)` in a message as a link.
fn plain(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}
