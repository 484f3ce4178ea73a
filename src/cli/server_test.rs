//! `rigger mcp test`, and `install --test`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::flags::Reading;
use super::output::{self, Tone};
use super::result_view::{self, ResultView};
use super::terminal::Terminal;
use crate::engine::session::Session;
use crate::engine::transaction::{Ending, Report};
use crate::mcp::probe::{Healthy, Unhealthy};
use crate::model::text;
use crate::ops::server_test::{self, Tested, Verdict};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger mcp test
  rigger mcp test github --assistant claude --timeout 120")]
pub struct TestArgs {
    /// Installed ids, or <catalog>/*; with none, every installed server
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// How long each server, and each secret's command, may take [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    pub reading: Reading,
}

fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds, above 0 and up to a day")
}

pub fn run(args: &TestArgs) -> Result<Outcome> {
    let terminal = args.reading.terminal();
    let session = Session::new(args.reading.place.options(), &terminal)?;
    let tested = server_test::test(&session, &args.ids, args.timeout.unwrap_or(TIMEOUT))?;
    let outcome = outcome(&tested);
    if terminal.json {
        output::json(&serde_json::json!({ "ok": outcome == Outcome::Done, "servers": tested }))?;
    } else {
        print(&tested);
    }
    Ok(outcome)
}

#[derive(Serialize)]
struct TestedResult<'a> {
    #[serde(flatten)]
    result: Option<ResultView<'a>>,
    servers: &'a [Tested],
}

/// Shows the result of an install, and then of testing its servers. JSON stays one document.
pub fn after_install(
    terminal: &Terminal,
    session: &Session<'_>,
    report: &Report,
) -> Result<Outcome> {
    if !terminal.json {
        let shown = result_view::show(terminal, report)?;
        if matches!(report.ending, Ending::DryRun | Ending::Declined) {
            return Ok(shown);
        }
        output::line("");
        output::parts(&[(Tone::Heading, "--- Test ---")]);
        output::flush();
    }
    let tested = server_test::test_installed(session, report, TIMEOUT)?;
    if terminal.json {
        output::json(&TestedResult { result: ResultView::of(terminal, report), servers: &tested })?;
    } else {
        print(&tested);
    }
    Ok(outcome(&tested))
}

fn is_failure(tested: &&Tested) -> bool {
    matches!(tested.verdict, Verdict::Failed(_))
}

fn outcome(tested: &[Tested]) -> Outcome {
    if tested.iter().any(|it| is_failure(&it)) { Outcome::Findings } else { Outcome::Done }
}

fn print(all: &[Tested]) {
    for tested in all {
        let Tested { id, assistant, scope, server, verdict, .. } = tested;
        let part = if server == id.name() { String::new() } else { format!(" {server}") };
        let who = format!("{id}{part} ({assistant}, {scope})");
        match verdict {
            Verdict::Ok(healthy) => {
                output::tagged(Tone::Good, "[ ok ]", format!("{who}: {}", summary(healthy)));
                healthy
                    .warning
                    .iter()
                    .for_each(|it| output::tagged(Tone::Heading, "       warning:", it));
            }
            Verdict::Skipped { reason } => {
                output::tagged(Tone::Quiet, "[skip]", format!("{who}: {reason}"));
            }
            Verdict::Failed(Unhealthy { cause, hint, stderr_tail }) => {
                output::tagged(Tone::Bad, "[fail]", format!("{who}: {cause}"));
                stderr_tail.iter().for_each(|line| output::tagged(Tone::Quiet, "       |", line));
                hint.iter().for_each(|hint| output::tagged(Tone::Heading, "       hint:", hint));
            }
        }
    }
    let passed = all.iter().filter(|tested| matches!(tested.verdict, Verdict::Ok(_))).count();
    match all.iter().filter(is_failure).count() {
        _ if all.is_empty() => output::line("There is no server to test."),
        failed => output::line(format!("{passed} passed, {failed} failed.")),
    }
}

fn summary(Healthy { name, version, tools, startup_ms, .. }: &Healthy) -> String {
    let identity = text::join(name.iter().chain(version), " ");
    let parts = [identity, text::count(tools.len(), "tool"), format!("started in {startup_ms} ms")];
    text::join(parts.iter().filter(|part| !part.is_empty()), ", ")
}
