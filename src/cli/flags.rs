//! The flags that several commands share.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValue, TypedValueParser};

use super::plan_view::Detail;
use super::terminal;
use crate::engine::session::{AssistantChoice, Options, Session};
use crate::model::names::{AssistantId, Nature, Scope};
use crate::resolve::answers::Answers;

/// What a bare `--force` stands for.
const EVERY_ENTRY: &str = "*";

/// Offers its words to shell completion, while the type's own parser judges the input.
#[derive(Clone)]
pub struct OneOf<T> {
    words: Vec<&'static str>,
    parse: fn(&str) -> Result<T, String>,
}

pub fn one_of<T: FromStr<Err = String>>(words: impl IntoIterator<Item = &'static str>) -> OneOf<T> {
    OneOf { words: words.into_iter().collect(), parse: T::from_str }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        self.parse.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.words.iter().map(PossibleValue::new)))
    }
}

/// With the names that other installers use.
fn assistant(name: &str) -> Result<AssistantChoice, String> {
    match name {
        "*" => "all",
        "claude-code" => "claude",
        "gemini-cli" => "gemini",
        "github-copilot" => "copilot",
        name => name,
    }
    .parse()
}

/// Where a command acts or looks.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Where")]
pub struct WhereFlags {
    /// user, project or local
    #[arg(long, value_parser = one_of::<Scope>(Scope::words()), hide_possible_values = true)]
    pub scope: Option<Scope>,
    /// A name from `rigger assistants`, or all; may be a list
    #[arg(long, short = 'a', aliases = ["agent", "target"], value_name = "NAME")]
    #[arg(value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = OneOf { parse: assistant, ..one_of(AssistantId::words().chain(["all"])) })]
    pub assistant: Vec<AssistantChoice>,
    /// The project's root; implies --scope project
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Use only what is cached
    #[arg(long)]
    pub offline: bool,
    /// Set by `rigger <nature> <verb>`.
    #[arg(skip)]
    pub nature: Option<Nature>,
    /// Set by `install --ref`.
    #[arg(skip)]
    pub pin: Option<String>,
}

impl WhereFlags {
    pub fn options(&self) -> Options {
        Options {
            scope: self.scope,
            project: self.project.clone(),
            assistants: self.assistant.clone(),
            offline: self.offline,
            nature: self.nature,
            pin: self.pin.clone(),
            ..Options::default()
        }
    }
}

/// The flags of a command that only reports.
#[derive(Debug, Clone, Default, Args)]
pub struct ReadFlags {
    /// Print JSON
    #[arg(long, help_heading = None)]
    pub json: bool,
    // agent-rigger takes these on every command, so scripts pass them here too.
    #[arg(long, short = 'y', aliases = ["force", "summary"], hide = true, action = clap::ArgAction::Count)]
    pub yes: u8,
    #[command(flatten)]
    pub place: WhereFlags,
}

impl ReadFlags {
    pub fn session(&self) -> Result<Session<'static>> {
        self.writing_session(false)
    }

    /// For a command that writes without a plan, and so has `--dry-run` alone.
    pub fn writing_session(&self, dry_run: bool) -> Result<Session<'static>> {
        terminal::session(Options { dry_run, ..self.place.options() }, self.json, Detail::Full)
    }
}

/// The flags of a command that changes what is installed.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Plan")]
pub struct Writing {
    /// Apply the plan without asking
    #[arg(long, short = 'y')]
    pub yes: bool,
    /// Show the plan and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Replace your own or edited content, keeping a backup
    #[arg(long)]
    pub overwrite: bool,
    /// Go ahead despite scan findings, or entries that require this one; with =ID, for that entry only
    #[arg(long, value_name = "ID", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = EVERY_ENTRY, value_parser = NonEmptyStringValueParser::new())]
    pub force: Vec<String>,
    /// Show what changes inside each file
    #[arg(long)]
    pub diff: bool,
    /// List every file and note of a long plan
    #[arg(long)]
    pub verbose: bool,
    /// One line for each entry
    #[arg(long, conflicts_with_all = ["diff", "verbose"])]
    pub summary: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: WhereFlags,
}

impl Writing {
    pub fn session(&self) -> Result<Session<'static>> {
        let Self { yes, dry_run, overwrite, .. } = *self;
        let (force, forced) = (self.force.iter().any(|id| id == EVERY_ENTRY), self.force.clone());
        let detail = match (self.summary, self.diff) {
            (true, _) => Detail::Summary,
            (_, true) => Detail::Diff,
            _ if self.verbose => Detail::Verbose,
            _ => Detail::Full,
        };
        let options = Options { yes, dry_run, overwrite, force, forced, ..self.place.options() };
        terminal::session(options, self.json, detail)
    }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Secrets and settings")]
pub struct InputFlags {
    /// Take the secret REF from the variable VAR
    #[arg(long, value_name = "REF=VAR")]
    secret_env: Vec<String>,
    /// Fetch the secret REF with a command, at each start
    #[arg(long, value_name = "REF=COMMAND")]
    secret_cmd: Vec<String>,
    /// Answer a setting; repeat it for several values
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl InputFlags {
    pub fn answers(&self) -> Result<Answers> {
        Answers::from_flags(&self.secret_env, &self.secret_cmd, &self.set)
    }
}
