//! `rigger <nature> <verb>`: the usual commands, narrowed to one nature.

use anyhow::Result;
use clap::{ArgMatches, Command, FromArgMatches, Subcommand};

use super::flags::WhereFlags;
use super::{
    Outcome, change, check, guardrail_test, hook, info, list, server_line, server_test, tools,
};
use crate::model::error::Failure;
use crate::model::names::Nature;

#[derive(Debug, Subcommand)]
enum Verb {
    /// List them
    #[command(alias = "list")]
    Ls(list::ListArgs),
    /// Install them
    #[command(alias = "install")]
    Add(change::InstallArgs),
    #[command(skip)]
    AddServer(Box<server_line::AddServerArgs>),
    /// Add a server from its JSON
    AddJson(change::InstallArgs),
    /// Show one of them
    Info(info::InfoArgs),
    /// See whether they are still intact
    Check(check::CheckArgs),
    /// Take them out again
    #[command(aliases = ["uninstall", "rm"])]
    Remove(change::RemoveArgs),
    /// Move them to their newest versions
    Update(change::UpdateArgs),
    /// Start them as their assistants would, and list their tools
    Test(server_test::TestServerArgs),
    #[command(skip)]
    TestGuardrails(guardrail_test::TestGuardrailArgs),
    /// Run a script written for Claude Code as any assistant's hook; assistants call this
    Run(hook::RunArgs),
}

fn has_verb(nature: Nature, verb: &str) -> bool {
    match verb {
        "check" => nature != Nature::Pack,
        "test" => matches!(nature, Nature::Mcp | Nature::Guardrail),
        "add-json" => nature == Nature::Mcp,
        "run" => nature == Nature::Hook,
        _ => true,
    }
}

/// Whether the verb is one of the usual commands, with the same flags.
pub fn is_shared(verb: &str) -> bool {
    has_verb(Nature::Skill, verb)
}

pub struct NatureArgs {
    nature: Nature,
    verb: Verb,
}

pub fn run(NatureArgs { nature, mut verb }: NatureArgs) -> Result<Outcome> {
    let narrow = |ids: &[String], place: &mut WhereFlags| {
        place.nature = Some(nature);
        ids.iter().try_for_each(|id| check_nature(nature, id))
    };
    match &mut verb {
        Verb::Ls(args) => {
            narrow(&[], &mut args.reading.place)?;
            list::list(args)
        }
        Verb::Add(args) => {
            narrow(&args.arguments, &mut args.writing.place)?;
            change::install(args)
        }
        Verb::AddServer(args) => {
            narrow(args.ids(), &mut WhereFlags::default())?;
            args.install.writing.place.nature = Some(nature);
            server_line::add(args)
        }
        Verb::AddJson(args) => server_line::add_json(args),
        Verb::Info(args) => {
            narrow(&args.arguments, &mut args.reading.place)?;
            info::run(args).map(|()| Outcome::Done)
        }
        Verb::Check(args) => {
            narrow(&args.ids, &mut args.reading.place)?;
            if nature == Nature::Tool { tools::check(args) } else { check::check(args) }
        }
        Verb::Remove(args) => {
            narrow(&args.ids, &mut args.writing.place)?;
            change::remove(args)
        }
        Verb::Update(args) => {
            narrow(&args.ids, &mut args.writing.place)?;
            change::update(args)
        }
        // Not narrowed, since a plugin brings servers too.
        Verb::Test(args) => server_test::run(args),
        Verb::TestGuardrails(args) => guardrail_test::run(args).map(|()| Outcome::Done),
        Verb::Run(args) => std::process::exit(hook::run(args).into()),
    }
}

/// Refuses an id that spells out another nature, before any source is fetched.
fn check_nature(nature: Nature, typed: &str) -> Result<(), Failure> {
    let entry = typed.split_once('/').map_or(typed, |(_, entry)| entry);
    match entry.split_once(':').and_then(|(prefix, _)| prefix.parse::<Nature>().ok()) {
        Some(other) if other != nature => {
            Err(Failure::request(format!("\"{typed}\" has the nature {other}, not {nature}"))
                .hint(format!("write `rigger {other}` in place of `rigger {nature}`")))
        }
        _ => Ok(()),
    }
}

/// clap wants names that last for ever.
fn plural(nature: Nature) -> &'static str {
    format!("{nature}s").leak()
}

/// Runs only for the nature that was typed, which keeps the others out of every start-up.
fn with_verbs(command: Command) -> Command {
    let Ok(nature) = command.get_name().parse::<Nature>() else { return command };
    let all = Verb::augment_subcommands(Command::new("verbs"));
    let verbs = all.get_subcommands().filter(|verb| has_verb(nature, verb.get_name()));
    command
        .about(format!("List, install and remove {nature} entries"))
        .after_help(format!("Example:\n  rigger {} ls", plural(nature)))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(verbs.cloned().map(|verb| reworded(nature, verb)))
}

fn reworded(nature: Nature, verb: Command) -> Command {
    let arguments = match verb.get_name() {
        "add" if nature == Nature::Mcp => return server_line::add_verb(),
        "test" if nature == Nature::Guardrail => return guardrail_test::verb(),
        "add-json" => return server_line::add_json_verb(verb),
        "ls" => "--installed",
        "add" | "info" | "remove" => "team/<name>",
        "check" | "update" => "--scope project",
        _ => return verb,
    };
    let example = format!("Example:\n  rigger {nature} {} {arguments}", verb.get_name());
    match (nature, verb.get_name()) {
        (Nature::Tool, "check") => verb.about("Run the checks that you have agreed to"),
        _ => verb,
    }
    .after_help(example)
}

/// Shows the natures that `--help` leaves out, for what is generated from the tree.
pub fn revealed(root: Command) -> Command {
    root.mut_subcommands(|command| match command.get_name().parse() {
        Ok(nature) => command.hide(false).alias(None).visible_alias(plural(nature)),
        Err(_) => command,
    })
}

impl Subcommand for NatureArgs {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(Nature::ALL.iter().map(|nature| {
            Command::new(nature.as_str()).alias(plural(*nature)).hide(true).defer(with_verbs)
        }))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        name.parse::<Nature>().is_ok()
    }
}

impl FromArgMatches for NatureArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (nature, matches) = matches
            .subcommand()
            .and_then(|(name, matches)| Some((name.parse().ok()?, matches)))
            .ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))?;
        let verb = match matches.subcommand() {
            Some(("add", own)) if nature == Nature::Mcp => {
                Verb::AddServer(Box::new(server_line::AddServerArgs::from_arg_matches(own)?))
            }
            Some(("test", own)) if nature == Nature::Guardrail => {
                Verb::TestGuardrails(guardrail_test::TestGuardrailArgs::from_arg_matches(own)?)
            }
            _ => Verb::from_arg_matches(matches)?,
        };
        Ok(Self { nature, verb })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
