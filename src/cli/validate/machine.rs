//! A report for scripts and for GitHub Actions.

use std::path::Path;

use serde::Serialize;

use super::excerpt::{self, PlacedDiagnostic};
use crate::cli::output;
use crate::sys::machine::slashed;
use crate::validate::report::{FileKind, FileReport, ValidationReport};

/// The shape that `claude plugin validate --json` prints.
#[derive(Serialize)]
struct JsonReport<'a> {
    success: bool,
    strict: bool,
    target: String,
    manifest: JsonFile<'a>,
    contents: Vec<JsonFile<'a>>,
}

#[derive(Serialize)]
struct JsonFile<'a> {
    file: String,
    #[serde(rename = "type")]
    kind: FileKind,
    errors: Vec<JsonIssue<'a>>,
    warnings: Vec<JsonIssue<'a>>,
    notes: [(); 0],
}

#[derive(Serialize)]
struct JsonIssue<'a> {
    path: &'a str,
    message: &'a str,
    code: &'a str,
    line: usize,
    column: usize,
    fix: Option<&'a str>,
}

pub fn json(reports: &[ValidationReport], strict: bool) -> anyhow::Result<()> {
    let shaped = reports.iter().map(|report| JsonReport {
        success: report.passes(strict),
        strict,
        target: absolute(&report.manifest.path),
        manifest: json_file(&report.manifest),
        contents: (report.contents.iter().filter(|file| !file.diagnostics.is_empty()))
            .map(json_file)
            .collect(),
    });
    match shaped.collect::<Vec<_>>().as_slice() {
        [only] => output::json(only),
        several => output::json(&several),
    }
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy().into_owned()
}

fn json_file(file: &FileReport) -> JsonFile<'_> {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for PlacedDiagnostic { diagnostic, line, column } in excerpt::placed(file) {
        let list = if diagnostic.is_error() { &mut errors } else { &mut warnings };
        list.push(JsonIssue {
            path: &diagnostic.path,
            message: &diagnostic.message,
            code: diagnostic.code,
            line,
            column,
            fix: diagnostic.fix.as_deref(),
        });
    }
    JsonFile { file: absolute(&file.path), kind: file.kind, errors, warnings, notes: [] }
}

pub fn annotations(report: &ValidationReport) {
    let here = std::env::current_dir().unwrap_or_default();
    for file in report.files() {
        // GitHub attaches an annotation only to a path as git spells it.
        let path = file.path.strip_prefix(&here).unwrap_or(&file.path);
        let path = escaped(&slashed(path.strip_prefix(".").unwrap_or(path)));
        let path = path.replace(':', "%3A").replace(',', "%2C");
        for PlacedDiagnostic { diagnostic, line, column } in excerpt::placed(file) {
            let level = if diagnostic.is_error() { "error" } else { "warning" };
            let place = format!("file={path},line={line},col={column},title={}", diagnostic.code);
            let message = escaped(&format!("{}: {}", diagnostic.path, diagnostic.message));
            let fix = diagnostic.fix.as_ref().map(|fix| format!("%0A{}", escaped(fix)));
            output::line(format!("::{level} {place}::{message}{}", fix.unwrap_or_default()));
        }
    }
}

/// Line breaks are spelled out first, so text from a file cannot start a workflow command.
fn escaped(text: &str) -> String {
    output::safe(text).replace('%', "%25")
}
