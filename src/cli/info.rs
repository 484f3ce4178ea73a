//! `info`.

use anyhow::Result;
use clap::Args;

use super::flags::ReadFlags;
use super::output::{self, Tone};
use crate::mcp::input::Binding;
use crate::model::names::{AssistantId, Nature};
use crate::model::text;
use crate::ops::info::{
    self, Asked, EntryDetails, Info, InfoSubject, InstallationDetails, SourceSummary,
};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger info team/mcp:github
  rigger info owner/repo review
  rigger info review --offline --json")]
pub struct InfoArgs {
    /// An entry that a catalog offers or that is installed; or a source, and perhaps an entry of it
    #[arg(value_name = "ID|SOURCE", required = true, num_args = 1..=2, action = clap::ArgAction::Set)]
    pub arguments: Vec<String>,
    #[command(flatten)]
    pub reading: ReadFlags,
}

pub fn run(args: &InfoArgs) -> Result<()> {
    match info::info(&args.reading.session()?, &args.arguments)? {
        subject if args.reading.json => output::json(&subject)?,
        InfoSubject::Entry(info) => print_entry(&info),
        InfoSubject::Source(summary) => print_source(&summary),
    }
    Ok(())
}

fn print_source(SourceSummary { catalog, source, revision, entries }: &SourceSummary) {
    output::heading(catalog);
    output::line("");
    field("source", [source]);
    field("version", [revision]);
    for (nature, names) in entries {
        field(nature.as_str(), [format!("{}: {}", names.len(), text::some_of(names))]);
    }
    output::line("");
    output::quiet(
        "`rigger ls <source>` lists them all, and `rigger info <source> <id>` shows one.",
    );
}

fn print_entry(info: &Info) {
    output::heading(info.id.to_string());
    let description = info.declared.iter().flat_map(|declared| &declared.description);
    description.flat_map(|text| text.lines()).for_each(|line| output::line(format!("  {line}")));
    output::line("");
    field("source", [&info.source]);
    info.declared.iter().for_each(print_declared);
    field("installed", info.installed.iter().flat_map(installation));
    let is_recorded = !matches!(info.nature, Nature::Pack | Nature::Tool);
    if is_recorded && info.installed.is_empty() {
        field("installed", ["no"]);
    }
}

/// A label and its lines; nothing if there are none.
fn field(label: &str, lines: impl IntoIterator<Item = impl ToString>) {
    for (index, line) in lines.into_iter().enumerate() {
        let label = format!("  {:11}", if index == 0 { label } else { "" });
        output::parts(&[(Tone::Quiet, &label), (Tone::Plain, &line.to_string())]);
    }
}

fn print_declared(declared: &EntryDetails) {
    field("version", [&declared.revision]);
    let is_for_all = declared.targets == AssistantId::ALL;
    field(
        "targets",
        [if is_for_all { "any".to_owned() } else { text::join(&declared.targets, ", ") }],
    );
    field("scopes", [text::join(&declared.scopes, ", ")]);
    field("requires", &declared.requires);
    field("members", &declared.members);
    field("brings", &declared.brings);
    field("inputs", declared.inputs.iter().flat_map(input));
    field("runs", &declared.runs);
}

fn input(Asked { name, kind, required, prompt, help, default }: &Asked) -> Vec<String> {
    let required = if *required { ", required" } else { "" };
    let default = if default.is_empty() {
        String::new()
    } else {
        format!(", default {}", default.join(", "))
    };
    let about = Some(prompt).filter(|prompt| *prompt != name).into_iter().chain(help);
    let about = about.flat_map(|text| text.lines()).map(|line| format!("  {line}"));
    [format!("{name} ({kind}{required}{default})")].into_iter().chain(about).collect()
}

fn installation(installed: &InstallationDetails) -> Vec<String> {
    let binding = |(name, binding): (&String, &Binding)| match binding {
        Binding::Variable(variable) => format!("  {name} from ${variable}"),
        Binding::Command(command) => format!("  {name} from the command: {command}"),
        Binding::Launcher => format!("  {name} from ${name}"),
        Binding::Values(values) => format!("  {name} = {}", values.join(", ")),
    };
    let InstallationDetails { assistant, scope, revision, bindings, places } = installed;
    let mut lines = vec![format!("{assistant} · {scope} · {revision}")];
    lines.extend(places.iter().map(|place| format!("  in {place}")));
    lines.extend(bindings.iter().map(binding));
    lines
}
