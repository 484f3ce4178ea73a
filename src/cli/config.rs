//! `config get`, `set` and `ls`.

use anyhow::Result;
use clap::{Arg, Args, Subcommand};
use serde_json::{Value, json};

use super::flags::{ReadFlags, one_of};
use super::output::{self, Tone};
use crate::engine::config_file;
use crate::model::text;
use crate::ops::config::{self, Key, Preference};

#[derive(Debug, Subcommand)]
#[command(after_help = "\
Keys:
  defaultScope      user, project or local
  authMethod        https, ssh or provider-cli
  assistants        names with commas between them
  registry          the URL of a private MCP registry
  registryTokenEnv  the variable that holds its token

Example:
  rigger config set assistants claude,opencode")]
pub enum ConfigCommand {
    /// Print the value of one key
    Get(GetArgs),
    /// Change one key; an empty value takes it out
    Set(SetArgs),
    /// List every key, with where its value comes from
    #[command(alias = "list")]
    Ls(ListConfigArgs),
}

#[derive(Debug, Args)]
#[command(mut_args = without_sources, after_help = "\
Example:
  rigger config get assistants")]
pub struct GetArgs {
    /// defaultScope, authMethod, assistants, registry or registryTokenEnv
    #[arg(value_parser = one_of::<Key>(Key::words()), hide_possible_values = true)]
    key: Key,
    #[command(flatten)]
    reading: ReadFlags,
}

#[derive(Debug, Args)]
#[command(mut_args = without_sources, after_help = "\
Examples:
  rigger config set assistants claude,opencode
  rigger config set defaultScope project --scope project")]
pub struct SetArgs {
    /// defaultScope, authMethod, assistants, registry or registryTokenEnv
    #[arg(value_parser = one_of::<Key>(Key::words()), hide_possible_values = true)]
    key: Key,
    /// `rigger config --help` says what each key takes
    value: String,
    /// Write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

#[derive(Debug, Args)]
#[command(mut_args = without_sources, after_help = "\
Example:
  rigger config ls --scope user")]
pub struct ListConfigArgs {
    #[command(flatten)]
    reading: ReadFlags,
}

/// Hides the common flags that mean nothing to a config.
fn without_sources(flag: Arg) -> Arg {
    if matches!(flag.get_id().as_str(), "assistant" | "offline") { flag.hide(true) } else { flag }
}

pub fn run(command: &ConfigCommand) -> Result<()> {
    match command {
        ConfigCommand::Get(args) => get(args),
        ConfigCommand::Set(args) => set(args),
        ConfigCommand::Ls(args) => list(&args.reading),
    }
}

/// A value as `config set` takes it.
fn spelt(value: &Value) -> String {
    match value {
        Value::Array(values) => text::join(values.iter().map(spelt), ","),
        _ => value.as_str().unwrap_or_default().to_owned(),
    }
}

fn get(args: &GetArgs) -> Result<()> {
    let preference = config::get(&args.reading.session()?, args.key)?;
    if args.reading.json {
        return output::json(&preference);
    }
    output::line(spelt(&preference.value));
    Ok(())
}

fn list(reading: &ReadFlags) -> Result<()> {
    let session = reading.session()?;
    let all = Key::ALL.iter().map(|key| config::get(&session, *key)).collect::<Result<Vec<_>>>()?;
    if reading.json {
        return output::json(&json!({ "config": all }));
    }
    for Preference { key, value, scope } in &all {
        let value = match (key, value) {
            (Key::Assistants, Value::Null) => "those detected".to_owned(),
            (_, Value::Null) => "none".to_owned(),
            _ => spelt(value),
        };
        output::parts(&[
            (Tone::Heading, &format!("{key:18}")),
            (Tone::Plain, &value),
            (Tone::Quiet, &format!("  ({})", scope.map_or("default", |scope| scope.as_str()))),
        ]);
    }
    Ok(())
}

fn set(args: &SetArgs) -> Result<()> {
    let (key, dry_run) = (args.key, args.dry_run);
    let session = args.reading.writing_session(dry_run)?;
    let value = key.parse_value(&args.value)?;
    let path = config::set(&session, key, &value)?;
    if args.reading.json {
        return output::json(
            &json!({ "key": key, "value": value, "config": path, "dryRun": dry_run }),
        );
    }
    let verb = if dry_run { "would set" } else { "set" };
    let value = if value.is_null() { "the default".to_owned() } else { spelt(&value) };
    let file = session.machine.show(&path, &config_file::site(&session));
    output::ok(format!("{verb} {key} to {value} in {file}"));
    Ok(())
}
