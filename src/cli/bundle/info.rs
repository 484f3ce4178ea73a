//! `rigger bundle info`.

use std::path::PathBuf;

use serde_json::json;

use super::{field, signing, size};
use crate::bundle::manifest::{BundleLaunch, Offering, UserOption};
use crate::bundle::signature::Authorities;
use crate::bundle::{Archive, BundleManifest};
use crate::cli::Outcome;
use crate::cli::output;
use crate::model::text;

#[derive(clap::Args)]
#[command(after_help = "Example:
  rigger bundle info weather.mcpb")]
pub struct BundleInfoArgs {
    /// The bundle
    file: PathBuf,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "PATH")]
    ca: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &BundleInfoArgs) -> anyhow::Result<Outcome> {
    let archive = Archive::open(&args.file)?;
    let signature = archive.signature(&Authorities::with_files(&args.ca)?)?;
    // The rest is worth seeing even where the manifest is not usable.
    let manifest = archive.manifest().inspect_err(|error| output::warning(format!("{error:#}")));
    let manifest = manifest.ok().map(BundleManifest::masked);
    if args.json {
        output::json(&json!({
            "path": args.file.to_string_lossy(),
            "size": archive.size(),
            "unpacked_size": archive.unpacked_size(),
            "files": archive.file_count(),
            "manifest": manifest,
            "signature": signature,
        }))?;
        return Ok(Outcome::Done);
    }
    manifest.inspect(show_manifest);
    output::heading(args.file.to_string_lossy());
    field("files", archive.file_count().to_string());
    field("size", format!("{} ({} unpacked)", size(archive.size()), size(archive.unpacked_size())));
    field("signature", signing::status(&signature));
    signature.signer().inspect(|signer| signing::show_signer(signer));
    Ok(Outcome::Done)
}

fn show_manifest(manifest: &BundleManifest) {
    let BundleManifest { server, compatibility, .. } = manifest;
    output::heading(text::join([&manifest.name].into_iter().chain(&manifest.version), " "));
    let platforms = compatibility.platforms.as_ref().map(|listed| text::join(listed, ", "));
    for (label, value) in [
        ("title", &manifest.display_name),
        ("description", &manifest.description),
        ("author", &manifest.author),
        ("license", &manifest.license),
        ("homepage", &manifest.homepage),
        ("format", &manifest.manifest_version),
        ("platforms", &platforms.or(Some("all".into()))),
        ("node", &compatibility.node),
        ("python", &compatibility.python),
    ] {
        value.as_ref().inspect(|value| field(label, value));
    }
    field("server", format!("{}, {}", server.kind, server.entry_point));
    show_launch("runs", &server.launch);
    for (platform, launch) in &server.platform_launches {
        show_launch(&format!("on {platform}"), launch);
    }
    let offering = |it: &Offering| (it.name.clone(), it.description.clone().unwrap_or_default());
    table("Tools", manifest.tools.iter().map(offering).collect());
    table("Prompts", manifest.prompts.iter().map(offering).collect());
    table(
        "Options",
        manifest.options.iter().map(|(key, it)| (key.clone(), describe(it))).collect(),
    );
    output::line("");
}

fn show_launch(label: &str, launch: &BundleLaunch) {
    let words = [&launch.command].into_iter().chain(&launch.args);
    let quoted = |word: &String| match word.is_empty() || word.contains(' ') {
        true => text::shell_word(word).into_owned(),
        false => word.clone(),
    };
    field(label, text::join(words.map(quoted), " "));
    for (name, value) in &launch.env {
        field("", format!("with {name}={value}"));
    }
}

fn table(title: &str, rows: Vec<(String, String)>) {
    let Some(width) = rows.iter().map(|(name, _)| name.chars().count().min(40)).max() else {
        return;
    };
    output::line("");
    output::heading(title);
    for (name, about) in &rows {
        let about = about.lines().next().unwrap_or_default();
        output::line(format!("  {name:<width$}  {about}").trim_end());
    }
}

fn describe(option: &UserOption) -> String {
    let flags = [
        (option.required, "required"),
        (option.sensitive, "secret"),
        (option.multiple, "multiple"),
    ];
    let mut traits = vec![option.kind.to_string()];
    traits.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, word)| word.into()));
    traits.extend(option.min.map(|min| format!("min {min}")));
    traits.extend(option.max.map(|max| format!("max {max}")));
    if !option.default.is_null() {
        traits.push(format!("default {:?}", option.default_text()));
    }
    let about = option.description.as_ref().or(option.title.as_ref());
    format!("({}) {}", traits.join(", "), about.map_or("", String::as_str))
}
