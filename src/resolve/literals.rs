//! Credentials that would be written into a server. A value is judged where it lands.

use crate::catalog::package::{Package, Payload};
use crate::mcp::input::{Input, InputKind};
use crate::mcp::template::{Piece, Template};
use crate::model::text;
use crate::security::credentials::{self, Certainty, ServerField};

/// The fields of the package's servers that hold a credential. `given` is an input's name and a
/// value for it; the other inputs have their defaults.
pub fn credential_paths(package: &Package, given: Option<(&str, &str)>) -> Vec<String> {
    let spell = |piece: &Piece| match (piece, given) {
        (Piece::Input(name), Some((input, value))) if name == input => value.to_owned(),
        (Piece::Input(name), _) => {
            package.inputs.iter().filter(|input| input.name == *name).map(with_default).collect()
        }
        _ => Template(vec![piece.clone()]).to_string(),
    };
    let mut paths = Vec::new();
    for part in &package.parts {
        let Payload::Server(server) = &part.payload else { continue };
        let server = server.map(|_, text| text.0.iter().map(spell).collect());
        let config = server.to_claude_config().into_iter().chain(server.extras_as_json()).collect();
        paths.extend(
            credentials::in_server(&config, Certainty::Possible).iter().map(ServerField::path),
        );
    }
    paths
}

/// The reference with all that is written out beside it.
fn with_default(Input { name, kind, .. }: &Input) -> String {
    let (prefix, default) = match kind {
        InputKind::Secret { prefix } => (prefix.as_str(), String::new()),
        InputKind::Setting(setting) => ("", text::join(setting.default.iter().flatten(), ",")),
        InputKind::Ambient { fallback } => ("", fallback.clone().unwrap_or_default()),
    };
    format!("{prefix}${{{name}:-{default}}}")
}
