//! VS Code. Its servers have files of their own, in which its Local agent fills in variables. All
//! else is Copilot's.

use super::copilot;
use crate::assistants::description::*;
use crate::assistants::shelf::Shelf;
use crate::resource::Document;

pub const CLIENT: Client = Client {
    product: Product { title: "VS Code", programs: &["code"], ..copilot::CLIENT.product },
    tested: TestedAgainst::Documents,
    found_by: Some("<apps>/Code/User"),
    servers: Some(Servers {
        file: ScopedPath::each("<apps>/Code/User/mcp.json", "./.vscode/mcp.json"),
        key: "servers",
        also_reads: &[
            Foreign::mcp_json(ForeignReading::Twice),
            Foreign {
                file: ScopedPath::user("mcp-config.json"),
                ..Foreign::mcp_json(ForeignReading::Twice)
            },
        ],
        entry: EntryKeys { local_type: Some("stdio"), ..EntryKeys::USUAL },
        extras: &[("cwd", Holds::Text), ("envFile", Holds::Text)],
        syntax: VarSyntax::Editor,
        falls_back_to_sse: true,
        oauth: |oauth| Some(("oauth", json!({ "clientId": oauth["clientId"] }))),
        // The gallery notes where a server came from.
        import: |entry| entry.retain(|key, _| !matches!(key.as_str(), "gallery" | "version")),
        steps: &[Reminder::Always("start {name} in VS Code, and trust it when asked")],
        ..Servers::USUAL
    }),
    permissions: Permissions { unknown_tools: &["mcp__"], ..Permissions::NONE },
    other_shelves: |at| {
        let file = ScopedPath::each("<apps>/Code/User/settings.json", "./.vscode/settings.json");
        let settings = file.get(at.site).map(|it| Document::new(at.path(it), Format::Jsonc));
        (copilot::CLIENT.other_shelves)(at)
            .into_iter()
            .chain(settings.map(Shelf::settings))
            .collect()
    },
    ..copilot::CLIENT
};
