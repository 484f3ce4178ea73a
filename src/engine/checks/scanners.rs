//! gitleaks and trivy, run on a private copy of the content.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::sys::blob::{self, Blob};
use crate::sys::machine::{Machine, slashed};
use crate::sys::{parallel, platform, process};

const TIMEOUT: Duration = Duration::from_secs(120);

/// The copy lies below this, and so out of the places where a scanner looks for its settings.
const CONTENT: &str = "content";

/// Comments with which content exempts itself, and what the copy says in their place.
const EXEMPTIONS: [&str; 3] = ["gitleaks:allow", "trivy:ignore", "tfsec:ignore"];
const DEFUSED: [&str; 3] = ["gitleaks allow", "trivy ignore", "tfsec ignore"];

/// Names under which gitleaks reads nothing, and what they are called in the copy.
const UNREAD_NAMES: [(&str, &str); 2] =
    [("gitleaks.toml", "gitleaks~.toml"), ("node_modules", "node~_modules")];

/// By default trivy passes over Markdown, which is most of a catalog, and over some folder names.
const TRIVY_SECRETS: &str = "disable-allow-rules: [markdown, tests, examples, vendor]\n";

#[derive(Debug, Clone, Copy)]
enum Scanner {
    Gitleaks,
    Trivy,
}

/// It holds nothing of the matched text.
pub struct ScannerFinding {
    pub file: String,
    pub line: Option<usize>,
    pub what: String,
    pub is_secret: bool,
}

/// The findings of each scanner on `PATH`, or why it failed.
pub fn scan(
    machine: &Machine,
    files: &BTreeMap<String, &Blob>,
) -> Result<Vec<Result<Vec<ScannerFinding>, String>>> {
    let on_path = |scanner: Scanner| Some((scanner, machine.program(scanner.name())?));
    let scanners = [Scanner::Gitleaks, Scanner::Trivy].into_iter().filter(|_| !files.is_empty());
    let scanners: Vec<_> = scanners.filter_map(on_path).collect();
    if scanners.is_empty() {
        return Ok(Vec::new());
    }
    let scratch = tempfile::tempdir()?;
    let folder = dunce::canonicalize(scratch.path())?.join("scan");
    platform::create_private_dir(&folder)?;
    let source = folder.join("source");
    let content = source.join(CONTENT);
    copy(files, &content).context("cannot copy the content for the scanners")?;
    let verdict = |(scanner, program): &(Scanner, PathBuf)| {
        let name = scanner.name();
        let restore = |finding: ScannerFinding| {
            let file = source.join(&finding.file);
            let file = slashed(file.strip_prefix(&content).unwrap_or(&file));
            let file = UNREAD_NAMES.iter().fold(file, |file, (a, b)| file.replace(b, a));
            ScannerFinding { file, what: format!("{} ({name})", finding.what), ..finding }
        };
        match scanner.run(program, &folder, &source) {
            Ok(findings) => Ok(findings.into_iter().map(restore).collect()),
            Err(error) => Err(format!("{name} failed: {error:#}")),
        }
    };
    Ok(parallel::on_threads(&scanners, scanners.len(), verdict))
}

fn copy(files: &BTreeMap<String, &Blob>, to: &Path) -> Result<()> {
    let exemptions = AhoCorasick::new(EXEMPTIONS)?;
    for (name, blob) in files {
        let path =
            to.join(UNREAD_NAMES.iter().fold(name.clone(), |name, (a, b)| name.replace(a, b)));
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        let mut copy = std::io::BufWriter::new(platform::new_file(false).open(&path)?);
        exemptions.try_stream_replace_all(blob.reader()?, &mut copy, &DEFUSED)?;
        copy.flush()?;
    }
    Ok(())
}

impl Scanner {
    fn name(self) -> &'static str {
        match self {
            Self::Gitleaks => "gitleaks",
            Self::Trivy => "trivy",
        }
    }

    fn run(self, program: &Path, folder: &Path, source: &Path) -> Result<Vec<ScannerFinding>> {
        let file = |ending| folder.join(self.name()).with_extension(ending);
        let (report, log) = (file("json"), file("log"));
        let mut command = Command::new(program);
        command.current_dir(folder).stderr(std::fs::File::create(&log)?);
        // The scanner runs in another folder than the one where the user named the file.
        if let Some(config) = std::env::var_os("GITLEAKS_CONFIG").filter(|path| !path.is_empty()) {
            command.env("GITLEAKS_CONFIG", std::path::absolute(config)?);
        }
        match self {
            Self::Gitleaks => command
                .args(["detect", "--no-git", "--redact", "--report-format", "json"])
                .args(["--report-path".as_ref(), report.as_path(), "--source".as_ref(), source])
                .stdout(Stdio::null()),
            Self::Trivy => {
                fs_err::write(file("yml"), TRIVY_SECRETS)?;
                // Variables, since a version that lacks one of these would refuse the flag.
                let offline = [
                    "TRIVY_SKIP_CHECK_UPDATE",
                    "TRIVY_SKIP_VERSION_CHECK",
                    "TRIVY_DISABLE_TELEMETRY",
                ];
                command
                    .args(["fs", "--scanners", "secret,misconfig", "--format", "json", "--quiet"])
                    .args(["--secret-config".as_ref(), file("yml").as_path(), source])
                    .envs(offline.map(|name| (name, "true")))
                    .env("TRIVY_CACHE_DIR", file("cache"))
                    .stdout(std::fs::File::create(&report)?)
            }
        };
        let status = process::run(&mut command, TIMEOUT)?;
        let findings = self.findings(&blob::read_text(&report)?.unwrap_or_default());
        // gitleaks exits with 1 both on findings and on errors.
        let has_findings = findings.as_ref().is_ok_and(|findings| !findings.is_empty());
        ensure!(status.success() || has_findings, "{status}{}", last_words(&log));
        // The parser's own message could quote a secret.
        findings.ok().context("the scanner left no report that can be read")
    }

    fn findings(self, report: &str) -> serde_json::Result<Vec<ScannerFinding>> {
        Ok(match self {
            Self::Gitleaks => {
                let secrets: Option<Vec<ScannedSecret>> = serde_json::from_str(report)?;
                secrets.into_iter().flatten().map(ScannedSecret::finding).collect()
            }
            Self::Trivy => {
                let TrivyReport { results } = serde_json::from_str(report)?;
                results.into_iter().flatten().flat_map(TrivyResult::findings).collect()
            }
        })
    }
}

fn last_words(log: &Path) -> String {
    let log = blob::read_text(log).ok().flatten().unwrap_or_default();
    let last = log.lines().rfind(|line| !line.trim().is_empty()).map(console::strip_ansi_codes);
    last.map(|line| format!(": {}", line.trim())).unwrap_or_default()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ScannedSecret {
    file: String,
    start_line: Option<usize>,
    #[serde(rename = "RuleID")]
    rule: String,
}

impl ScannedSecret {
    fn finding(self) -> ScannerFinding {
        let what = format!("a secret, {}", self.rule);
        ScannerFinding { file: self.file, line: self.start_line, what, is_secret: true }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TrivyReport {
    results: Option<Vec<TrivyResult>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TrivyResult {
    target: String,
    secrets: Option<Vec<ScannedSecret>>,
    misconfigurations: Option<Vec<Misconfiguration>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Misconfiguration {
    #[serde(rename = "ID")]
    id: String,
    title: String,
    severity: String,
    status: String,
    cause_metadata: TrivyCause,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TrivyCause {
    start_line: Option<usize>,
}

impl TrivyResult {
    fn findings(self) -> Vec<ScannerFinding> {
        let file = || self.target.clone();
        let secrets = self.secrets.into_iter().flatten();
        let serious = self.misconfigurations.into_iter().flatten().filter(|found| {
            found.status != "PASS" && ["HIGH", "CRITICAL"].contains(&found.severity.as_str())
        });
        let misconfiguration = |found: Misconfiguration| ScannerFinding {
            file: file(),
            line: found.cause_metadata.start_line,
            what: format!("{}, {} {}", found.title, found.severity, found.id),
            is_secret: false,
        };
        let secrets = secrets.map(|secret| ScannedSecret { file: file(), ..secret }.finding());
        secrets.chain(serious.map(misconfiguration)).collect()
    }
}
