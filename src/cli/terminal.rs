//! The `Dialog` of a person at a terminal, or of a script without one.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use dialoguer::{Confirm, Input as Prompt, MultiSelect};

use super::output::{self, Tone};
use super::plan_view::{Detail, PlanView};
use crate::error::Failure;
use crate::machine::Machine;
use crate::mcp::input::{Binding, Input, InputKind};
use crate::names::{AssistantId, QualifiedId, Site};
use crate::ops::dialog::{Choice, Dialog, Standing};
use crate::ops::transaction::Proposal;
use crate::resolve::answers;
use crate::text;

pub struct Terminal {
    pub json: bool,
    detail: Detail,
    /// The last plan shown. Diffs can be taken only before it is applied.
    shown: Mutex<Option<PlanView>>,
}

impl Terminal {
    pub fn new(json: bool, detail: Detail) -> Self {
        Self { json, detail, shown: Mutex::default() }
    }

    pub fn take_plan(&self) -> Option<PlanView> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn answered<T>(result: dialoguer::Result<T>) -> Result<T> {
    result.map_err(|dialoguer::Error::IO(error)| match error.kind() {
        io::ErrorKind::Interrupted => Failure::interrupted().into(),
        _ => error.into(),
    })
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
        answered(Confirm::new().with_prompt(question).default(false).interact())
    }

    fn ask(
        &self,
        machine: &Machine,
        site: &Site,
        _: &QualifiedId,
        input: &Input,
    ) -> Result<Option<Binding>> {
        loop {
            let typed: String = answered(
                Prompt::new()
                    .with_prompt(text::printable(&input.prompt))
                    .allow_empty(true)
                    .interact_text(),
            )?;
            let binding = match &input.kind {
                _ if typed.is_empty() => {
                    answers::unattended(input, machine).map_err(|failure| failure.message)
                }
                InputKind::Setting(setting) => {
                    answers::values_binding(input, setting, &[typed], machine, site).map(Some)
                }
                _ => answers::variable_binding(&typed).map(Some),
            };
            match binding {
                Ok(binding) => return Ok(binding),
                Err(why) => output::aside(Tone::Bad, "[error]", why),
            }
        }
    }

    fn pick(&self, choices: &[Choice]) -> Result<Vec<usize>> {
        let items = choices.iter().map(|choice| {
            (
                choice.id.to_string(),
                matches!(choice.standing, Standing::Required | Standing::Recommended),
            )
        });
        answered(
            MultiSelect::new().with_prompt("Entries to install").items_checked(items).interact(),
        )
    }

    fn choose_assistants(
        &self,
        offered: &[AssistantId],
        ticked: &[AssistantId],
    ) -> Result<Vec<AssistantId>> {
        let items = offered.iter().map(|assistant| (assistant, ticked.contains(assistant)));
        let chosen =
            answered(MultiSelect::new().with_prompt("Assistants").items_checked(items).interact())?;
        Ok(chosen.into_iter().filter_map(|index| offered.get(index).copied()).collect())
    }
}
