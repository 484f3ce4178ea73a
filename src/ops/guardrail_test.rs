//! `guardrails test`: what each assistant's rules and guards say about a call. Nothing is run.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::assistants::render::permissions;
use crate::assistants::{self, ClientSite};
use crate::engine::session::Session;
use crate::engine::{installed, inventory, team};
use crate::guard::{BaseFolders, Guard, GuardedCall};
use crate::model::effect::Decision;
use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::model::text;
use crate::plan::audit;
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::record::Record;

#[derive(Debug, Serialize)]
pub struct GuardrailResult {
    pub assistant: AssistantId,
    /// `None` if no rule is about the call, which leaves it to the assistant's own mode.
    pub decision: Option<Decision>,
    #[serde(flatten)]
    pub cause: Option<DecidingRule>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct DecidingRule {
    /// `None` if the guard cannot understand the call.
    pub rule: Option<String>,
    pub by: Enforcer,
    pub file: String,
    /// `None` for a rule of the user's own.
    pub id: Option<QualifiedId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcer {
    Native,
    Hook,
}

struct Trial<'a> {
    disk: &'a Disk<'a>,
    project: &'a Site,
    tool: &'a str,
    call: Result<GuardedCall>,
}

/// `tool` and `input` are in Claude Code's terms.
pub fn test(session: &Session<'_>, tool: &str, input: &Value) -> Result<Vec<GuardrailResult>> {
    let (state, _) = team::reported_state(session)?;
    let sites = inventory::sites(session);
    let mut records = installed::all(session, &state, &sites);
    records.retain(|record| record.nature == Nature::Guardrail && !record.disabled);
    let assistants = session.flagged_assistants()?.unwrap_or_else(|| {
        let has_any =
            |id| state.records.values().any(|it| it.assistant == id && sites.contains(&it.site));
        let is_here =
            |id: &AssistantId| assistants::is_detected(&session.machine, *id) || has_any(*id);
        AssistantId::ALL.iter().copied().filter(is_here).collect()
    });
    let (machine, root) = (&session.machine, session.root.clone());
    let cwd = if machine.cwd.starts_with(&root) { machine.cwd.clone() } else { root.clone() };
    let call =
        GuardedCall::new(&[tool], input, &BaseFolders { cwd, root, home: machine.home.clone() });
    let trial = Trial { disk: &session.disk(), project: &session.project(), tool, call };
    let test = |assistant| {
        let records: Vec<_> =
            records.iter().copied().filter(|it| it.assistant == assistant).collect();
        let mut tested =
            GuardrailResult { assistant, decision: None, cause: None, notes: Vec::new() };
        trial.native(&mut tested, &sites, &records);
        trial.hooks(&mut tested, &records)?;
        Ok(tested)
    };
    assistants.into_iter().map(test).collect()
}

impl GuardrailResult {
    fn add(&mut self, decision: Decision, cause: DecidingRule) {
        if Some(decision) > self.decision {
            (self.decision, self.cause) = (Some(decision), Some(cause));
        }
    }
}

impl Trial<'_> {
    fn native(&self, tested: &mut GuardrailResult, sites: &[Site], records: &[&Record]) {
        let client = assistants::get(tested.assistant);
        let at = |site| ClientSite::new(self.disk, site, &client.product);
        let own = &client.permissions;
        let (found, call) = match ((own.read)(&Vec::from_iter(sites.iter().map(at))), &self.call) {
            (Ok(found), _) if found.is_empty() => return,
            (Ok(found), Ok(call)) => (found, call),
            (Err(error), _) => {
                return tested
                    .notes
                    .push(format!("the assistant's rules cannot be read: {error:#}"));
            }
            (_, Err(_)) => {
                return tested.notes.push("the assistant's own rules were not tried".to_owned());
            }
        };
        let (rules, owners): (Vec<_>, Vec<_>) =
            found.iter().flat_map(|it| it.meaning.iter().map(move |rule| (rule, it))).unzip();
        if let Some(at) = call.decided_by(&rules, own.sees, own.is_last_match) {
            let address = &owners[at].address;
            let holds = |record: &&&Record| record.claims.iter().any(|it| it.address == *address);
            let cause = DecidingRule {
                rule: Some(owners[at].written.clone()),
                by: Enforcer::Native,
                file: self.disk.machine.show(address.file(), self.project),
                id: records.iter().find(holds).map(|record| record.id.clone()),
            };
            tested.add(rules[at].decision, cause);
        }
        let unread = found.iter().filter(|it| it.meaning.is_empty()).map(|it| &it.written);
        let unread = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(unread));
        if !unread.is_empty() && tested.decision != Some(Decision::Deny) {
            tested.notes.push(format!("not tried: {}", text::some_of(&unread)));
        }
    }

    fn hooks(&self, tested: &mut GuardrailResult, records: &[&Record]) -> Result<()> {
        let client = assistants::get(tested.assistant);
        let Some(adapter) = &client.adapter else { return Ok(()) };
        let dialect = &adapter.dialect;
        for (record, faults) in records.iter().zip(audit::audit(self.disk, records)?) {
            let at = ClientSite::new(self.disk, &record.site, &client.product);
            let file = permissions::guard_file(&at, adapter, record.assistant, &record.id);
            let address = Address::Path(file.clone());
            if record.claims.iter().all(|claim| claim.address != address) {
                continue;
            }
            if faults.iter().any(|fault| fault.address.file() != self.disk.real(&file)) {
                let id = &record.id;
                tested.notes.push(format!(
                    "{id} is damaged, so its hook is not counted; see `rigger check`"
                ));
                continue;
            }
            let is_unknown = |start: &&str| self.tool.starts_with(start);
            if !dialect.sees(self.tool) || client.permissions.unknown_tools.iter().any(is_unknown) {
                let note = format!("no hook is known to see {}, apart from the shell", self.tool);
                tested.notes.push(note);
                continue;
            }
            let (decision, rule) = match (Guard::load(&file), &self.call) {
                (Ok(guard), _) if !guard.concerns(self.tool) => continue,
                (Ok(guard), Ok(call)) => {
                    let Some(verdict) = guard.check(call) else { continue };
                    let cannot_ask =
                        verdict.rule.decision == Decision::Ask && !dialect.asks(self.tool);
                    tested.notes.extend(
                        cannot_ask.then(|| "the rule asks, which it cannot do here".to_owned()),
                    );
                    let decision = if cannot_ask { Decision::Deny } else { verdict.rule.decision };
                    (decision, Some(verdict.rule.to_string()))
                }
                (guard, call) => {
                    tested.notes.extend(
                        guard.as_ref().err().or(call.as_ref().err()).map(|it| format!("{it:#}")),
                    );
                    (Decision::Deny, None)
                }
            };
            let file = self.disk.machine.show(&file, self.project);
            tested.add(
                decision,
                DecidingRule { rule, by: Enforcer::Hook, file, id: Some(record.id.clone()) },
            );
        }
        tested.notes.dedup();
        Ok(())
    }
}
