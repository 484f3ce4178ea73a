//! `rigger schema`.

use super::{Outcome, output};
use crate::validate;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rigger schema catalog > catalog.schema.json")]
pub struct Args {
    /// The file to describe
    #[arg(value_enum)]
    file: File,
    // The schema is JSON either way.
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// catalog.json
    Catalog,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    match args.file {
        File::Catalog => output::json(&validate::catalog::json_schema())?,
    }
    Ok(Outcome::Done)
}
