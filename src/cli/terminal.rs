//! The `Dialog` of a person at a terminal, or of a script without one.

use std::io::{self, IsTerminal};
use std::sync::Mutex;

use anyhow::Result;
use foldhash::HashMap;

use super::plan_view::{Detail, PlanView};
use super::prompt::list::{Checkbox, ListItem};
use super::prompt::setting::Asking;
use super::{output, prompt};
use crate::assistants;
use crate::engine::dialog::{Choice, Declined, Dialog, Standing};
use crate::engine::session::{Options, Session};
use crate::engine::transaction::Proposal;
use crate::mcp::input::{Binding, Input, InputKind};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::sys::machine::Machine;
use crate::sys::parallel::locked;

/// The last plan shown. Diffs can be taken only before it is applied.
static SHOWN: Mutex<Option<PlanView>> = Mutex::new(None);

struct Terminal {
    json: bool,
    detail: Detail,
    /// By the secret's name: the last answer, and the entry that it was for.
    secrets: Mutex<HashMap<String, (QualifiedId, Binding)>>,
}

/// A process runs one command, so its terminal is never freed.
pub fn session(options: Options, json: bool, detail: Detail) -> Result<Session<'static>> {
    Session::new(options, Box::leak(Box::new(Terminal { json, detail, secrets: Mutex::default() })))
}

pub fn take_plan() -> Option<PlanView> {
    locked(&SHOWN).take()
}

fn item_of(choice: &Choice) -> ListItem {
    let (mark, badge) = match choice.standing {
        Standing::Required => (Checkbox::Locked, "required"),
        Standing::Recommended => (Checkbox::Ticked, "recommended"),
        Standing::Optional => (Checkbox::Clear, ""),
        Standing::Installed => (Checkbox::Clear, "installed"),
    };
    ListItem {
        // Spelt as its ids start, so that a search for a whole id finds it.
        group: format!("{}/{}", choice.id.catalog, choice.nature),
        keywords: choice.id.to_string(),
        badge,
        mark,
        follows_group: choice.standing != Standing::Installed,
        ..ListItem::new(
            choice.id.name().to_owned(),
            choice.description.as_deref().unwrap_or_default(),
        )
    }
}

impl Dialog for Terminal {
    /// With `--json` no plan is shown, so there is nothing that a person could confirm.
    fn is_interactive(&self) -> bool {
        !self.json && crate::sys::platform::has_keyboard() && io::stderr().is_terminal()
    }

    fn warn(&self, text: &str) {
        output::warning(text);
    }

    fn show(&self, machine: &Machine, proposal: &Proposal) {
        let view = PlanView::of(machine, proposal, self.detail);
        if !self.json {
            view.print(self.detail);
            output::flush();
        }
        *locked(&SHOWN) = Some(view);
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        // Nobody can agree to a plan that was not shown.
        output::delivered()?;
        prompt::confirm(question, false)
    }

    fn ask(
        &self,
        machine: &Machine,
        site: &Site,
        entry: &QualifiedId,
        input: &Input,
    ) -> Result<Option<Binding>> {
        if let InputKind::Setting(setting) = &input.kind {
            return Asking { machine, site, input, setting }.ask(entry);
        }
        let mut secrets = locked(&self.secrets);
        let binding = prompt::secret::ask(machine, entry, input, secrets.get(&input.name))?;
        if let Some(binding) = &binding {
            secrets.insert(input.name.clone(), (entry.clone(), binding.clone()));
        }
        Ok(binding)
    }

    fn pick(&self, choices: &[Choice]) -> Result<Vec<usize>> {
        let mut order: Vec<_> = choices.iter().enumerate().collect();
        order.sort_by_key(|(_, choice)| (&choice.id.catalog, choice.nature));
        prompt::choose("Entries to install", order.into_iter().map(|(at, it)| (at, item_of(it))))
    }

    fn choose_assistants(
        &self,
        offered: &[AssistantId],
        ticked: &[AssistantId],
    ) -> Result<Vec<AssistantId>> {
        let mut options: Vec<_> = offered
            .iter()
            .map(|assistant| (*assistant, assistants::get(*assistant).title()))
            .collect();
        options.sort_by_key(|(assistant, _)| !ticked.contains(assistant));
        let chosen = prompt::select_many("Assistants", &options, ticked)?;
        anyhow::ensure!(!chosen.is_empty(), Declined);
        Ok(chosen)
    }
}
