//! The `Dialog` of a person at a terminal, or of a script without one.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::plan_view::{Detail, PlanView};
use super::prompt::list::{Item, List, Mark};
use super::prompt::setting::Asking;
use super::{output, prompt};
use crate::assistants;
use crate::engine::dialog::{Choice, Declined, Dialog, Standing};
use crate::engine::transaction::Proposal;
use crate::mcp::input::{Binding, Input, InputKind};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::sys::machine::Machine;

pub struct Terminal {
    pub json: bool,
    detail: Detail,
    /// The last plan shown. Diffs can be taken only before it is applied.
    shown: Mutex<Option<PlanView>>,
    /// By the secret's name: the last answer, and the entry that it was for.
    secrets: Mutex<HashMap<String, (QualifiedId, Binding)>>,
}

impl Terminal {
    pub fn new(json: bool, detail: Detail) -> Self {
        Self { json, detail, shown: Mutex::default(), secrets: Mutex::default() }
    }

    pub fn take_plan(&self) -> Option<PlanView> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn item_of(choice: &Choice) -> Item {
    let (mark, badge) = match choice.standing {
        Standing::Required => (Mark::Locked, "required"),
        Standing::Recommended => (Mark::Ticked, "recommended"),
        Standing::Optional => (Mark::Clear, ""),
        Standing::Installed => (Mark::Clear, "installed"),
    };
    Item {
        // Spelt as its ids start, so that a search for a whole id finds it.
        group: format!("{}/{}", choice.id.catalog, choice.nature),
        keywords: choice.id.to_string(),
        badge,
        mark,
        follows_group: choice.standing != Standing::Installed,
        ..Item::new(choice.id.name().to_owned(), choice.description.as_deref().unwrap_or_default())
    }
}

impl Dialog for Terminal {
    /// With `--json` no plan is shown, so there is nothing that a person could confirm.
    fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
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
        *self.shown.lock().unwrap_or_else(PoisonError::into_inner) = Some(view);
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
        let mut secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let binding = prompt::secret::ask(machine, entry, input, secrets.get(&input.name))?;
        secrets.extend(binding.clone().map(|it| (input.name.clone(), (entry.clone(), it))));
        Ok(binding)
    }

    fn pick(&self, choices: &[Choice]) -> Result<Vec<usize>> {
        let mut order: Vec<_> = choices.iter().enumerate().collect();
        order.sort_by_key(|(_, choice)| (&choice.id.catalog, choice.nature));
        let items = order.iter().map(|(_, choice)| item_of(choice)).collect();
        let chosen = prompt::choose("Entries to install", List::new(items))?;
        Ok(chosen.into_iter().filter_map(|at| Some(order.get(at)?.0)).collect())
    }

    fn choose_assistants(
        &self,
        offered: &[AssistantId],
        ticked: &[AssistantId],
    ) -> Result<Vec<AssistantId>> {
        let item = |assistant: &AssistantId| Item {
            mark: if ticked.contains(assistant) { Mark::Ticked } else { Mark::Clear },
            ..Item::new(assistant.to_string(), assistants::get(*assistant).title())
        };
        let chosen = prompt::choose("Assistants", List::new(offered.iter().map(item).collect()))?;
        anyhow::ensure!(!chosen.is_empty(), Declined);
        Ok(chosen.into_iter().filter_map(|index| offered.get(index).copied()).collect())
    }
}
