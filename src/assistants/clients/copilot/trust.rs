//! Copilot loads a project's servers and hooks only from a folder that the user trusts.

use crate::assistants::description::Reminder;

pub const TRUST: Reminder =
    Reminder::InProject("trust the folder in Copilot; until then its servers and hooks stay off");
