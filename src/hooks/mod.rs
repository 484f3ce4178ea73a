//! Hooks in Claude Code's terms, and the dialects in which other clients say the same.

mod call;
mod dialect;
pub mod script;

pub use self::call::{ToolCall, patch_header};
pub use self::dialect::{ContextAs, HookDialect, Occasion, Reply, ReplyStyle};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::names::words;

words! {
    /// The events of Claude Code that other clients have too.
    Event, "event" {
        SessionStart = "SessionStart",
        UserPromptSubmit = "UserPromptSubmit",
        PreToolUse = "PreToolUse",
        PostToolUse = "PostToolUse",
        PostToolUseFailure = "PostToolUseFailure",
        Stop = "Stop",
        SubagentStart = "SubagentStart",
        SubagentStop = "SubagentStop",
        PreCompact = "PreCompact",
        Notification = "Notification",
        SessionEnd = "SessionEnd",
    }
}

impl Event {
    /// Where Claude Code gives a hook's text to the model.
    pub const WITH_CONTEXT: &[Self] = &[
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::SubagentStart,
    ];

    /// Whether something waits for the hook's consent, so that a hook which fails must block it.
    /// A block at `Stop` means "keep working", which a broken hook would say for ever.
    pub fn is_gate(self) -> bool {
        matches!(self, Self::PreToolUse | Self::UserPromptSubmit)
    }

    pub fn is_about_tool(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure)
    }

    /// The field of the payload that a matcher is tested against. Without one it always matches.
    pub fn subject(self) -> Option<&'static str> {
        match self {
            Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure => Some("tool_name"),
            Self::SessionStart => Some("source"),
            Self::SubagentStart | Self::SubagentStop => Some("agent_type"),
            Self::PreCompact => Some("trigger"),
            Self::Notification => Some("notification_type"),
            Self::SessionEnd => Some("reason"),
            Self::UserPromptSubmit | Self::Stop => None,
        }
    }
}

/// What a hook says, each with its text. There is no "allow": no hook widens access.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Pass,
    Context(String),
    Ask(String),
    Deny(String),
}

impl Decision {
    /// The stricter of the two. Texts for the model add up.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Context(one), Self::Context(two)) if one != two => {
                Self::Context(format!("{one}\n{two}"))
            }
            (it @ Self::Deny(_), _) | (_, it @ Self::Deny(_)) => it,
            (it @ Self::Ask(_), _) | (_, it @ Self::Ask(_)) => it,
            (it @ Self::Context(_), _) | (Self::Pass, it) => it,
        }
    }
}
