//! What every client's description must keep: a server comes back as it went in.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::output::{Mapped, Output};
use super::product::ClientSite;
use super::relay;
use super::startup::Environment;
use crate::formats::json::JsonObject;
use crate::mcp::server::{Protocol, Server, ServerShape, Transport};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::or_skip;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::Content;
use crate::resource::disk::Disk;
use crate::sys::machine::Machine;

/// The one variable, with a value that looks like a reference in no syntax.
const VARIABLE: (&str, &str) = ("RIGGER_TEST_INPUT", "a value");

fn server(is_remote: bool, texts: [&Bound; 2]) -> Server<Bound> {
    let values = IndexMap::from([(VARIABLE.0.to_owned(), texts[0].clone())]);
    let transport = if is_remote {
        let url = Bound::text("https://a.example/mcp");
        Transport::Remote { protocol: Protocol::Http, url, headers: values }
    } else {
        let (command, args) = (Bound::text("/opt/server"), vec![texts[1].clone()]);
        Transport::Stdio { command, args, env: values }
    };
    Server { transport, shape: ServerShape::Claude, extras: IndexMap::new() }
}

fn text() -> impl Strategy<Value = Bound> {
    let name = VARIABLE.0.to_owned();
    let variable = Variable { input: Some(name.clone()), name, fallback: None };
    let text = r#"([a-z /=é"'}:-]|\$[A-Z1{]|\{env:){1,4}"#.prop_map(Segment::Text);
    let segment = prop_oneof![2 => text, 1 => Just(Segment::Variable(variable))];
    prop::collection::vec(segment, 1..3).prop_map(Bound::from_iter)
}

/// `None` if the client refuses the server.
fn encode(
    disk: &Disk<'_>,
    site: &Site,
    assistant: AssistantId,
    server: &Server<Bound>,
) -> Option<JsonObject> {
    let client = super::get(assistant);
    let mut out = Output {
        at: ClientSite::new(disk, site, &client.product),
        id: &QualifiedId::new("team", "mcp:s"),
        assistant,
        mapped: Mapped::default(),
        limit: &Default::default(),
        earlier_launches: 0,
        has_namesake: false,
        may_adapt: true,
        has_adapted: false,
    };
    let servers = client.servers.as_ref()?;
    or_skip(servers.install_bound(&mut out, "s", server.clone())).ok()?.ok()?;
    let [resource] = out.mapped.resources.as_slice() else { return None };
    let Content::Value(entry) = &resource.content else { return None };
    entry.as_object().cloned()
}

/// Whether the client takes the server. If so, it must start it as meant, and `import` must read it.
fn round_trip(assistant: AssistantId, server: &Server<Bound>) -> bool {
    let machine = Machine::bare("/nowhere/home".into(), "/nowhere/project".into());
    let disk = Disk::new(&machine);
    let Some(servers) = &super::get(assistant).servers else { return true };
    let site = match (servers.file.user, servers.file.project) {
        (None, Some(_)) => Site::Project(machine.cwd.clone()),
        _ => Site::User,
    };
    let Some(mut entry) = encode(&disk, &site, assistant, server) else { return false };
    let mut env = Environment {
        disk: &disk,
        site: &site,
        keys: &[],
        variables: BTreeMap::from([(VARIABLE.0.to_owned(), VARIABLE.1.to_owned())]),
        bound: Default::default(),
        used: Default::default(),
        missing: Default::default(),
        blank: Default::default(),
    };
    let mut started = (servers.start)(servers, &entry, &mut env).unwrap().server.transport;
    // The launcher sees the entry's variables, and those that the client passes on.
    let given = match &started {
        Transport::Stdio { env: own, .. } => own.get(VARIABLE.0).or(env.variables.get(VARIABLE.0)),
        Transport::Remote { .. } => None,
    };
    started = relay::unwrap(&started, |_| Ok(given.unwrap().clone())).unwrap_or(started.clone());
    if let Transport::Stdio { env: own, .. } = &mut started {
        own.shift_remove("PATH");
        own.entry(VARIABLE.0.to_owned()).or_insert_with(|| env.variables[VARIABLE.0].clone());
    }
    let spelt = |reference: &str| {
        let spell = |segment: &Segment| match segment {
            Segment::Text(text) => text.clone(),
            _ => reference.to_owned(),
        };
        let spell = |text: &Bound| text.segments().iter().map(spell).collect::<String>();
        server.try_map(|_, text| anyhow::Ok(spell(text))).unwrap().transport
    };
    // The end-to-end tests run the scripts.
    if entry.get("command").is_none_or(|command| command != "sh") {
        assert_eq!(started, spelt(VARIABLE.1), "{assistant}: {entry:?}");
    }

    // A catalog has no way to spell text that looks like a reference.
    if !format!("{:?}", spelt("")).contains('$') && !format!("{server:?}").contains("{env:") {
        servers.decode(&mut entry);
        let imported = Server::from_config(&entry).unwrap();
        let imported = imported.try_map(|_, text| anyhow::Ok(text.replace("{env:", "${")));
        let mut imported = imported.unwrap().transport;
        if let Transport::Stdio { env, .. } = &mut imported {
            env.shift_remove("PATH");
        }
        assert_eq!(imported, spelt(&format!("${{{}}}", VARIABLE.0)), "{assistant}");
    }
    true
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_server_starts_and_imports_as_it_was_installed(remote: bool, a in text(), b in text()) {
        let plain = Bound::text("a b");
        for &assistant in AssistantId::ALL {
            assert!(round_trip(assistant, &server(false, [&plain; 2])), "{assistant}");
            round_trip(assistant, &server(remote, [&a, &b]));
        }
    }
}
