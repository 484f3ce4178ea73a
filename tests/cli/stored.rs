//! Files as released versions wrote them. They must open whole for ever, so never edit a sample:
//! a new format version gets a new one.

// These name paths as Unix does.
#[cfg(unix)]
mod first_release;
mod later_release;
#[cfg(unix)]
mod projects;

use rigger::testing::{AssistantId, Config, Consent, Lock, Machine, QualifiedId, Site, load_state};

use crate::support::sandbox::{Sandbox, read, read_json, write};

fn machine_with(sandbox: &Sandbox, name: &str, text: &str) -> Machine {
    let machine = Machine::bare(sandbox.home.clone(), sandbox.project.clone());
    write(machine.own_dir().join(name), text);
    machine
}

#[test]
fn state_version_2_loses_nothing_when_it_is_written_again() {
    let (sandbox, sample) = (Sandbox::new(), include_str!("stored/state-2.json"));
    let home = sandbox.home.to_str().unwrap();
    let here = sample.replace("/home/you", &home.replace('\\', "\\\\"));
    let machine = machine_with(&sandbox, "state.json", &here);
    let stored: serde_json::Value = serde_json::from_str(&here).unwrap();
    load_state(&machine).unwrap().save(&machine).unwrap();
    assert_eq!(
        read_json(machine.own_dir().join("state.json"))["projects"][0]["root"],
        format!("{home}/app")
    );
    let mut state = load_state(&machine).unwrap();
    state.open_if(&machine, |_| true).unwrap();
    let state = serde_json::to_value(state).unwrap();
    for key in ["serial", "records", "scaffolds", "folders"] {
        assert_eq!(state[key], stored[key]);
    }
    assert_eq!((&state["version"], state.get("grants")), (&3.into(), None));
}

#[test]
fn unknown_keys_are_carried_through_changes_and_a_newer_version_is_refused() {
    let sandbox = Sandbox::new();
    let mut catalog = crate::support::catalog::TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "One");
    sandbox.rigger(&format!("install {} --assistant claude -y", catalog.path())).ok();
    let machine = machine_with(&sandbox, "config.json", r#"{"later": 1}"#);
    let [state, consent, config, log] =
        ["state.json", "consent.json", "config.json", "history/00000001/log.jsonl"]
            .map(|name| machine.own_dir().join(name));
    let mut stored = read_json(&state);
    let places = [
        "",
        "/records/0",
        "/records/0/claims/0",
        "/records/0/source",
        "/records/0/source/revision",
    ];
    places.iter().for_each(|at| stored.pointer_mut(at).unwrap()["later"] = (*at).into());
    write(&state, stored.to_string());
    write(
        &log,
        read(&log)
            .replace("\"serial\"", "\"later\":1,\"serial\"")
            .replace("\"changes\"", "\"later\":1,\"changes\""),
    );
    catalog.skill("review", "Two");
    for line in
        ["update -y", "remove --all -y", "undo -y", "undo -y", "config set defaultScope user"]
    {
        sandbox.rigger(line).ok();
        let stored = read_json(&state);
        for at in places.iter().take(if line.starts_with("remove") { 1 } else { places.len() }) {
            assert_eq!(stored.pointer(at).unwrap()["later"], *at, "{line}");
        }
    }
    sandbox.rigger("undo -y").ok();
    assert_eq!(read_json(config)["later"], 1);

    let id = QualifiedId::new("team", "tool:git");
    let sample = include_str!("stored/consent-1.json").replace('{', "{\"later\": 1,");
    write(&consent, &sample);
    let mut granted = Consent::load(&machine);
    granted.grant(&id, "another", None);
    granted.save(&machine).unwrap();
    assert_eq!(read(&consent).matches("later").count(), 2);
    write(&consent, sample.replace("\"version\": 1", "\"version\": 2"));
    assert!(!Consent::load(&machine).covers(&id, "git --version"));
    assert!(Consent::load(&machine).save(&machine).unwrap_err().to_string().contains("newer"));
}

#[test]
fn lock_version_1_loses_nothing_when_it_is_written_again() {
    let sample = include_str!("stored/rigger-1.lock");
    let parse = |text: &str| Lock::parse("rigger.lock".as_ref(), text).unwrap();
    let written = parse(sample).render();
    assert!(written.contains("version = 2\n") && !parse(sample).entries.is_empty());
    assert_eq!(parse(&written).entries, parse(sample).entries);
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
