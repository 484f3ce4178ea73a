//! Arguments, prompts, rendering and exit codes.

mod bundle;
mod output;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Failure;

/// How a command that ran to its end turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done = 0,
    /// The command has said what failed.
    Failed = 1,
    Findings = 3,
}

#[derive(Parser)]
#[command(name = "rigger", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check a catalog, plugin, marketplace or MCP config before it ships
    Validate(validate::Args),
    /// Write, pack, inspect and sign MCPB bundles
    Bundle(bundle::Args),
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    match cli.command {
        Command::Validate(args) => validate::run(&args),
        Command::Bundle(args) => bundle::run(&args),
    }
}

pub fn main() -> ExitCode {
    let code = match run(Cli::parse()) {
        Ok(outcome) => outcome as u8,
        Err(error) => {
            let failure = Failure::describe(&error);
            output::failure(&failure);
            failure.kind.exit_code()
        }
    };
    output::flush();
    ExitCode::from(code)
}
