//! `completions` and `man`, both generated from the command line's own definition.

use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, output, resource};
use crate::model::names::Nature;

/// What a man page's body leaves of 80 columns.
const HELP_WIDTH: usize = 71;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  source <(rigger completions bash)
  rigger completions fish > ~/.config/fish/completions/rigger.fish")]
pub struct CompletionsArgs {
    /// The shell to write a script for
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut whole_tree(), "rigger", &mut script);
    output::verbatim(&String::from_utf8(script)?);
    Ok(())
}

/// Without `help`, which would repeat the tree below itself.
pub fn whole_tree() -> Command {
    resource::revealed(Cli::command()).disable_help_subcommand(true)
}

pub fn man() -> Result<()> {
    let mut root = whole_tree().term_width(HELP_WIDTH);
    root.build();
    let (man, mut page) = (Man::new(root.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut commands = Roff::new();
    commands.control("SH", ["COMMANDS"]);
    describe_subcommands(&root, &mut commands);
    commands.to_writer(&mut page)?;
    output::verbatim(&String::from_utf8(page)?);
    Ok(())
}

fn describe_subcommands(parent: &Command, page: &mut Roff) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        page.control("SS", command.get_bin_name()).control("nf", []);
        for line in command.clone().render_help().to_string().lines() {
            page.text([roman(line)]);
        }
        page.control("fi", []);
        // The verbs that every nature has take the flags of the commands above.
        let mut command = command.clone();
        if command.get_name().parse::<Nature>().is_ok() {
            command = command.mut_subcommands(|verb| {
                let is_shared = resource::is_shared(verb.get_name());
                verb.hide(is_shared)
            });
        }
        describe_subcommands(&command, page);
    }
}
