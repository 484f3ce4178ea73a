//! The bundles that a plugin ships, as servers of the translated plugin.

use std::path::Path;

use anyhow::Result;

use super::manifest::Plugin;
use crate::bundle::Archive;
use crate::catalog::mcp_file::UniqueNames;
use crate::catalog::package::{Package, Payload};
use crate::catalog::{bundle, join};
use crate::mcp::input::InputKind;
use crate::mcp::template::{MachineFolder, Piece, Template};
use crate::sys::blob::Files;

/// Adds the server of the bundle at `path`. Its files go to a folder of their own among those shipped.
pub fn add(
    plugin: &Plugin<'_>,
    path: &str,
    names: &mut UniqueNames,
    package: &mut Package,
) -> Result<()> {
    if path.contains("://") {
        package.left_out.push(format!(
            "a bundle to download, for which the plugin gives no hash; `rigger install {path}` \
             installs and locks it"
        ));
        return Ok(());
    }
    let Some(blob) = plugin.file(path)? else { return Ok(()) };
    let place = join(plugin.place, path);
    let archive = Archive::from_file(blob.to_file()?, Path::new(&place))?;
    let name = names.claim(&archive.manifest()?.name);
    let bundle = bundle::read(archive, &name, &place)?;
    if bundle.needs.other_platforms.is_some() {
        package.left_out.push(format!("server {name}: its bundle is not made for this platform"));
    } else {
        merge(bundle, &format!(".bundles/{name}"), package);
    }
    Ok(())
}

fn merge(bundle: Package, folder: &str, package: &mut Package) {
    for part in bundle.parts {
        if let Payload::Server(server) = part.payload {
            let server = server.map(|_, text| moved(text, folder));
            package.add(&part.name, Payload::Server(Box::new(server)));
        }
    }
    for mut input in bundle.inputs {
        if let InputKind::Setting(setting) = &mut input.kind {
            setting.default.iter_mut().flatten().for_each(|value| *value = moved(value, folder));
        }
        if package.inputs.iter().all(|known| known.name != input.name) {
            package.inputs.push(input);
        }
    }
    let files =
        bundle.shipped.into_iter().flatten().map(|(path, blob)| (join(folder, &path), blob));
    package.shipped.get_or_insert_with(Files::new).extend(files);
    package.read.extend(bundle.read);
    package.left_out.extend(bundle.left_out);
    package.needs.runtimes.extend(bundle.needs.runtimes);
    package.needs.varies_by_platform |= bundle.needs.varies_by_platform;
}

/// `template` for files that lie in `folder` below the root.
fn moved(template: &Template, folder: &str) -> Template {
    let mut pieces = Vec::new();
    for piece in &template.0 {
        pieces.push(piece.clone());
        if *piece == Piece::Folder(MachineFolder::Root) {
            pieces.push(Piece::Text(format!("/{folder}")));
        }
    }
    Template(pieces)
}
