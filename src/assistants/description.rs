//! The words in which a client is described.

pub use serde_json::json;

pub use super::client::{
    Agents, Client, CommandSupport, Contexts, Hooks, SkillSupport, TestedAgainst,
};
pub use super::output::{Output, Reminder};
pub use super::product::{ClientSite, Product, ScopedPath, UserDir};
pub use super::render::adapter::{Adapter, Entries, HookEntry, OffSwitch};
pub use super::render::contexts::{ContextSlot, Instructions};
pub use super::render::entry::{self, EntryKeys, ProtocolMark, Splits};
pub use super::render::hooks::{ClaudeHooks, HookFile, HookFormat};
pub use super::render::keys::Holds;
pub use super::render::markdown::{CommandFile, defuse, is_braced_word};
pub use super::render::naming::{Naming, Spelling};
pub use super::render::permissions::Permissions;
pub use super::render::rules::{Header, ScopedRules};
pub use super::render::servers::{
    Foreign, ForeignReading, Inherits, Merges, SDK_VARIABLES, Servers, in_env_and_headers,
};
pub use super::render::shells::WindowsShell;
pub use super::render::subagent::{AgentTools, NO_TOOL, ServerTools, Subagent};
pub use super::render::tool_filter::ToolFilter;
pub use super::render::tools::{Equivalents, Tool};
pub use super::render::variables::VarSyntax;
pub use super::shared::skills::SharedSkills;
pub use super::shelf::{Shelf, ShelfContent};
pub use crate::formats::document::Format;
pub use crate::formats::json::JsonObject;
pub use crate::hooks::{ContextAs, Event, HookDialect, ReplyStyle};
pub use crate::mcp::server::Position;
pub use crate::mcp::server::Protocol::{Http, Sse};
pub use crate::model::names::Site;
pub use crate::resource::{Document, QuirksId};
