//! `rigger mcp test`, and `install --test`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::flags::ReadFlags;
use super::output::{self, Tone};
use super::plan_view::Detail;
use super::result_view::{self, ResultView};
use super::{list, terminal};
use crate::engine::session::{Options, Session};
use crate::engine::transaction::{Ending, Report};
use crate::mcp::probe::{Healthy, Unhealthy};
use crate::mcp::tools::{ToolDifference, quoted};
use crate::model::text;
use crate::ops::server_test::pins::{self, Pin};
use crate::ops::server_test::{self, ServerResult, ServerVerdict};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger mcp test
  rigger mcp test --pin
  rigger mcp test github --assistant claude --timeout 120")]
pub struct TestServerArgs {
    /// Installed ids, or <catalog>/*; with none, every installed server
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Also the servers that rigger did not install, after asking; --yes agrees
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// How long each server, and each secret's command, may take [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Record each tool's name, description and schema in the lock; a later change fails the test
    #[arg(long)]
    pin: bool,
    #[command(flatten)]
    pub reading: ReadFlags,
}

fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds, above 0 and up to a day")
}

pub fn run(args: &TestServerArgs) -> Result<Outcome> {
    let (mut session, timeout) = (args.reading.session()?, args.timeout.unwrap_or(TIMEOUT));
    session.options.yes = args.reading.yes > 0;
    if args.pin {
        session.policies.are_in_force()?;
    }
    let mut tested = match args.all {
        true => server_test::test_all(&session, timeout)?,
        false => server_test::test(&session, &args.ids, timeout)?,
    };
    if args.pin {
        // The flag is the consent, and the report below says more than a plan would.
        let options = Options { yes: true, ..session.options.clone() };
        pins::pin(&terminal::session(options, true, Detail::Summary)?, &mut tested)?;
    }
    let outcome = Outcome::of(failures(&tested) > 0, false);
    if args.reading.json {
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
    servers: &'a [ServerResult],
}

/// Shows the result of an install, and then of testing its servers. JSON stays one document.
pub fn after_install(session: &Session<'_>, report: &Report, json: bool) -> Result<Outcome> {
    if !json {
        let shown = result_view::show(report, json)?;
        if matches!(report.ending, Ending::DryRun | Ending::Declined) {
            return Ok(shown);
        }
        output::line("");
        output::heading("--- Test ---");
        output::flush();
    }
    let tested = server_test::test_installed(session, report, TIMEOUT)?;
    if json {
        output::json(&TestedResult { result: ResultView::of(report), servers: &tested })?;
    } else {
        print(&tested);
    }
    Ok(Outcome::of(failures(&tested) > 0, false))
}

fn failures(tested: &[ServerResult]) -> usize {
    tested.iter().filter(|tested| tested.has_failed()).count()
}

fn print(all: &[ServerResult]) {
    if all.is_empty() {
        return output::line("There is no server to test.");
    }
    let mut shown = foldhash::HashSet::default();
    for fold in list::folded(all, outcome) {
        let tested @ ServerResult { id, scope, server, verdict, .. } = fold[0];
        let assistant = list::assistants(fold.iter().map(|it| it.assistant));
        let who = match id {
            Some(id) if server == id.name() => format!("{id} ({assistant}, {scope})"),
            Some(id) => format!("{id} {server} ({assistant}, {scope})"),
            None => format!("{server} ({assistant}, {scope}, unmanaged)"),
        };
        match verdict {
            ServerVerdict::Ok(healthy) => {
                let (tone, tag, pin) = match &tested.pin {
                    None => (Tone::Good, "[ ok ]", ""),
                    Some(Pin { renewed: true, .. }) => (Tone::Good, "[ ok ]", "; pinned"),
                    Some(_) if tested.has_failed() => {
                        (Tone::Bad, "[fail]", "; its tools are not as pinned")
                    }
                    Some(_) => (Tone::Good, "[ ok ]", "; as pinned"),
                };
                output::tagged(tone, tag, format!("{who}: {}{pin}", summary(healthy)));
                let changes = tested.pin.iter().flat_map(|pin| &pin.changes);
                // Each assistant that shares the server would repeat them.
                if shown.insert(serde_json::json!([id, server, scope, tested.pin]).to_string()) {
                    changes.for_each(print_change);
                    if let Some(id) = id.as_ref().filter(|_| tested.has_failed()) {
                        let hint = format!(
                            "if you trust them, run `rigger mcp test {id} --scope {scope} --pin`"
                        );
                        output::tagged(Tone::Heading, "       hint:", hint);
                    }
                }
                if let Some(warning) = &healthy.warning {
                    output::tagged(Tone::Heading, "       warning:", warning);
                }
            }
            ServerVerdict::Skipped { reason } => {
                output::tagged(Tone::Quiet, "[skip]", format!("{who}: {reason}"));
            }
            ServerVerdict::Failed(Unhealthy { cause, hint, stderr_tail }) => {
                output::tagged(Tone::Bad, "[fail]", format!("{who}: {cause}"));
                stderr_tail.iter().for_each(|line| output::tagged(Tone::Quiet, "       |", line));
                hint.iter().for_each(|hint| output::tagged(Tone::Heading, "       hint:", hint));
            }
        }
    }
    let passed = all
        .iter()
        .filter(|tested| matches!(tested.verdict, ServerVerdict::Ok(_)) && !tested.has_failed())
        .count();
    output::line(format!("{passed} passed, {} failed.", failures(all)));
}

/// All that is shown of a test but its assistant and its time.
fn outcome(ServerResult { id, scope, server, verdict, pin, .. }: &ServerResult) -> String {
    let mut verdict = verdict.clone();
    if let ServerVerdict::Ok(healthy) = &mut verdict {
        (healthy.startup_ms, healthy.protocol) = Default::default();
    }
    serde_json::json!([id, scope, server, verdict, pin]).to_string()
}

fn print_change(ToolDifference { tool, change, fields }: &ToolDifference) {
    output::line(format!("       {change}: {}", quoted(tool)));
    for field in fields {
        for (tone, sign, text) in
            [(Tone::Bad, "         -", &field.before), (Tone::Good, "         +", &field.after)]
        {
            text.iter().for_each(|text| {
                output::tagged(tone, sign, format!("{}: {}", field.name, quoted(text)))
            });
        }
    }
}

fn summary(Healthy { name, version, tools, startup_ms, .. }: &Healthy) -> String {
    let identity = text::join(name.iter().chain(version), " ");
    let parts = [identity, text::count(tools.len(), "tool"), format!("started in {startup_ms} ms")];
    text::join(parts.iter().filter(|part| !part.is_empty()), ", ")
}
