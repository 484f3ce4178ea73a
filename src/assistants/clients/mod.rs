//! One description for each client, and code for what is peculiar to it.

pub mod claude;
mod claude_desktop;
mod codex;
mod copilot;
mod cursor;
mod gemini;
pub mod opencode;

use super::client::Client;
use crate::model::names::AssistantId;

pub fn get(id: AssistantId) -> &'static Client {
    match id {
        AssistantId::Claude => &claude::CLIENT,
        AssistantId::Opencode => &opencode::CLIENT,
        AssistantId::Codex => &codex::CLIENT,
        AssistantId::Gemini => &gemini::CLIENT,
        AssistantId::Copilot => &copilot::CLIENT,
        AssistantId::Cursor => &cursor::CLIENT,
        AssistantId::ClaudeDesktop => &claude_desktop::CLIENT,
        AssistantId::Unknown(_) => &Client::NONE,
    }
}
