//! One description for each client, and code for what is peculiar to it.

pub mod claude;
pub mod claude_desktop;
pub mod codex;
pub mod copilot;
pub mod cursor;
pub mod gemini;
pub mod opencode;
pub mod unknown;
