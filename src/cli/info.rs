//! `info`.

use anyhow::Result;
use clap::Args;

use super::flags::Reading;
use super::output::{self, Tone};
use crate::mcp::input::Binding;
use crate::model::names::Nature;
use crate::model::text;
use crate::ops::info::{self, Asked, Declared, Installation};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  rigger info team/mcp:github
  rigger info review --offline --json")]
pub struct InfoArgs {
    /// An entry that a catalog offers, or that is installed
    pub id: String,
    #[command(flatten)]
    pub reading: Reading,
}

pub fn run(args: &InfoArgs) -> Result<()> {
    let info = info::info(&args.reading.session()?, &args.id)?;
    if args.reading.json {
        return output::json(&info);
    }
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
    Ok(())
}

/// A label and its lines; nothing if there are none.
fn field(label: &str, lines: impl IntoIterator<Item = impl ToString>) {
    for (index, line) in lines.into_iter().enumerate() {
        let label = format!("  {:11}", if index == 0 { label } else { "" });
        output::parts(&[(Tone::Quiet, &label), (Tone::Plain, &line.to_string())]);
    }
}

fn print_declared(declared: &Declared) {
    field("version", [&declared.revision]);
    field("targets", [text::join(&declared.targets, ", ")]);
    field("scopes", [text::join(&declared.scopes, ", ")]);
    field("requires", &declared.requires);
    field("members", &declared.members);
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

fn installation(installed: &Installation) -> Vec<String> {
    let binding = |(name, binding): (&String, &Binding)| match binding {
        Binding::Variable(variable) => format!("  {name} from ${variable}"),
        Binding::Command(command) => format!("  {name} from the command: {command}"),
        Binding::Launcher => format!("  {name} from ${name}"),
        Binding::Values(values) => format!("  {name} = {}", values.join(", ")),
    };
    let Installation { assistant, scope, revision, bindings, places } = installed;
    let mut lines = vec![format!("{assistant} · {scope} · {revision}")];
    lines.extend(places.iter().map(|place| format!("  in {place}")));
    lines.extend(bindings.iter().map(binding));
    lines
}
