//! Files as released versions wrote them. They must open whole for ever, so never edit a sample:
//! a new format version gets a new one.

mod later_release;

use rigger::machine::Machine;
use rigger::names::{AssistantId, QualifiedId, Site};
use rigger::store::config::Config;
use rigger::store::consent::Consent;
use rigger::store::lockfile::Lock;
use rigger::store::state::State;

use crate::support::sandbox::{Sandbox, read_json, write};

fn machine_with(sandbox: &Sandbox, name: &str, text: &str) -> Machine {
    let machine = Machine::bare(sandbox.home.clone(), sandbox.project.clone());
    write(machine.own_dir().join(name), text);
    machine
}

#[test]
fn state_version_2_loses_nothing_when_it_is_written_again() {
    let (sandbox, sample) = (Sandbox::new(), include_str!("stored/state-2.json"));
    let machine = machine_with(&sandbox, "state.json", sample);
    State::load(&machine).unwrap().save(&machine).unwrap();
    let stored: serde_json::Value = serde_json::from_str(sample).unwrap();
    assert_eq!(read_json(machine.own_dir().join("state.json")), stored);
}

#[test]
fn lock_version_1_loses_nothing_when_it_is_written_again() {
    let sample = include_str!("stored/rigger-1.lock");
    assert_eq!(Lock::parse("rigger.lock".as_ref(), sample).unwrap().render().unwrap(), sample);
}

#[test]
fn config_and_consent_keep_their_meaning() {
    let sandbox = Sandbox::new();
    machine_with(&sandbox, "consent.json", include_str!("stored/consent-1.json"));
    let machine = machine_with(&sandbox, "config.json", include_str!("stored/config.json"));
    let config = Config::load(&machine, &Site::User).unwrap();
    assert_eq!(config.catalog("team").unwrap().pin.as_deref(), Some("^1"));
    assert_eq!(config.assistants.unwrap(), [AssistantId::Claude, AssistantId::Opencode]);
    assert!(Consent::load(&machine).covers(&QualifiedId::new("team", "tool:git"), "git --version"));
}
