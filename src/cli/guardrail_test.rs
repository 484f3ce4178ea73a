//! `rigger guardrails test`.

use anyhow::Result;
use clap::{ArgGroup, Args, Command};
use serde_json::{Value, json};

use super::flags::ReadFlags;
use super::output::{self, Tone};
use crate::model::effect::Decision;
use crate::ops::guardrail_test::{self, DecidingRule, Enforcer, GuardrailResult};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("call").required(true))]
pub struct TestGuardrailArgs {
    /// A shell line, in quotes
    #[arg(group = "call")]
    command: Option<String>,
    /// Try reading this file
    #[arg(long, value_name = "PATH", group = "call")]
    read: Option<String>,
    /// Try changing this file
    #[arg(long, value_name = "PATH", group = "call")]
    write: Option<String>,
    /// Try fetching this URL
    #[arg(long, value_name = "URL", group = "call")]
    fetch: Option<String>,
    /// Try a server's tool, as mcp__<server>__<tool>
    #[arg(long, value_name = "NAME", group = "call", value_parser = served_tool)]
    tool: Option<String>,
    #[command(flatten)]
    reading: ReadFlags,
}

fn served_tool(typed: &str) -> Result<String, &'static str> {
    let is_whole = typed.strip_prefix("mcp__").is_some_and(|rest| rest.contains("__"));
    is_whole.then(|| typed.to_owned()).ok_or("write mcp__<server>__<tool>")
}

pub fn verb() -> Command {
    TestGuardrailArgs::augment_args(Command::new("test"))
        .about("Show what each assistant would do with a call, without making it")
        .long_about(None)
        .after_help(
            "Examples:\n  rigger guardrails test 'git push --force'\n  rigger guardrails test --read .env",
        )
}

impl TestGuardrailArgs {
    fn call(&self) -> (&str, Value) {
        match (&self.tool, &self.read, &self.write, &self.fetch) {
            (Some(tool), ..) => (tool, json!({})),
            (_, Some(path), ..) => ("Read", json!({ "file_path": path })),
            (_, _, Some(path), _) => ("Write", json!({ "file_path": path })),
            (.., Some(url)) => ("WebFetch", json!({ "url": url })),
            _ => ("Bash", json!({ "command": self.command })),
        }
    }
}

pub fn run(args: &TestGuardrailArgs) -> Result<()> {
    let (tool, input) = args.call();
    let all = guardrail_test::test(&args.reading.session()?, tool, &input)?;
    if args.reading.json {
        return output::json(&json!({ "assistants": all }));
    }
    if all.is_empty() {
        output::line("No assistant was found; name one with --assistant.");
    }
    let width = all.iter().map(|it| it.assistant.as_str().len()).max().unwrap_or_default();
    for GuardrailResult { assistant, decision, cause, notes } in &all {
        let (tone, tag) = match decision {
            Some(Decision::Deny) => (Tone::Bad, "[deny ]"),
            Some(Decision::Ask) => (Tone::Caution, "[ ask ]"),
            Some(Decision::Allow) => (Tone::Good, "[allow]"),
            None => (Tone::Quiet, "[  -  ]"),
        };
        let why = cause.as_ref().map_or_else(|| "no rule".to_owned(), describe);
        output::tagged(tone, tag, format!("{:width$}  {why}", assistant.as_str()));
        notes.iter().for_each(|note| output::tagged(Tone::Quiet, "        note:", note));
    }
    Ok(())
}

fn describe(DecidingRule { rule, by, file, id }: &DecidingRule) -> String {
    let owner = id.as_ref().map(|id| format!("{id}, ")).unwrap_or_default();
    let place = if *by == Enforcer::Hook { "by its hook".to_owned() } else { format!("in {file}") };
    format!("{} ({owner}{place})", rule.as_deref().unwrap_or("cannot be checked"))
}
