//! `rigger exec`: the launcher that assistants' configs name.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::flags::one_of;
use super::output;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Scope};
use crate::ops::exec::{self, LauncherCall};

#[derive(Debug, Args)]
#[command(after_help = "\
`rigger install` writes these calls into your assistants' configs, for --secret-cmd and for what an
assistant cannot fill in itself. Only a call that you have confirmed in a plan runs a secret's command.

Example:
  rigger exec team/mcp:github --env 'GITHUB_TOKEN={{TOKEN}}' -- github-mcp-server stdio")]
pub struct ExecArgs {
    /// The installed entry
    #[arg(value_parser = |id: &str| QualifiedId::try_from(id.to_owned()))]
    id: QualifiedId,
    /// user, or project or local for the one around the working folder
    #[arg(long, default_value = "user", hide_possible_values = true)]
    #[arg(value_parser = one_of::<Scope>(Scope::words()))]
    scope: Scope,
    /// The assistant that it was installed for
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = one_of::<AssistantId>(AssistantId::words()))]
    assistant: Option<AssistantId>,
    /// The RIGGER_HOME that it was installed under
    #[arg(long, value_name = "DIR", conflicts_with = "scope")]
    home: Option<PathBuf>,
    /// Where the assistant was opened; {project-root} then stands for the project around it
    #[arg(long, value_name = "DIR", requires = "words")]
    opened_in: Option<PathBuf>,
    /// Start the server in this folder
    #[arg(long, value_name = "DIR", requires = "opened_in")]
    cwd: Option<String>,
    /// COMMAND is percent-encoded, may start with NAME=value words, and {{NAME}} is a variable
    #[arg(long, requires = "words")]
    expand: bool,
    /// Give the server this variable; {{REF}} stands for a secret
    #[arg(long, value_name = "NAME=TEMPLATE", requires = "words", allow_hyphen_values = true)]
    env: Vec<String>,
    /// Print this header in a JSON map, and start nothing
    #[arg(long, value_name = "NAME=TEMPLATE", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["env", "words"], required_unless_present_any = ["env", "opened_in", "expand"])]
    header: Vec<String>,
    /// The server's command line
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
}

pub fn run(args: &ExecArgs) -> Result<()> {
    let call = LauncherCall {
        id: &args.id,
        scope: args.scope,
        assistant: args.assistant,
        home: args.home.as_deref(),
        opened_in: args.opened_in.as_deref(),
        cwd: args.cwd.as_deref(),
        expands: args.expand,
        assignments: if args.words.is_empty() { &args.header } else { &args.env },
        words: &args.words,
    };
    if !args.words.is_empty() {
        std::process::exit(exec::become_server(&call)?.into());
    }
    let mut headers = serde_json::Map::new();
    for (name, value) in exec::values(&call)? {
        if value.contains(['\r', '\n']) {
            let failure =
                Failure::environment(format!("the header {name} would hold a line break"));
            return Err(failure.hint("make the command print the secret alone").into());
        }
        headers.insert(name, value.into());
    }
    // The one place where a secret is meant to be printed, so it is not masked.
    output::verbatim(&format!("{}\n", serde_json::Value::from(headers)));
    Ok(())
}
