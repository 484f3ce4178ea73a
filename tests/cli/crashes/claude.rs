//! Runs in which `claude` fails, hangs or outlives rigger.

#[cfg(unix)]
use std::process::Stdio;

use super::Scene;
use crate::support::fake_claude::{self, Fault, When};
use crate::support::sandbox::{Run, read, write};
use crate::support::world::{self, assert_same};

#[test]
fn calls_of_claude_are_all_or_nothing() {
    for verb in ["install", "update", "undo"] {
        Scene::with_claude(verb, "user").survives_every_fault();
    }
    for verb in ["remove", "sync"] {
        Scene::with_claude(verb, "project").survives_every_fault();
    }
}

#[test]
fn a_rollback_through_claude_can_itself_be_killed() {
    let scene = Scene::with_claude("install", "project");
    scene.survives_faults_in_recovery(scene.survives_every_fault(), |_| {});
}

#[test]
fn whichever_call_fails_the_files_get_their_own_bytes_back() {
    for (verb, scope) in [("install", "project"), ("update", "project"), ("remove", "user")] {
        let scene = Scene::with_claude(verb, scope);
        let old = world::picture(&scene.sandbox);
        'calls: for call in 1.. {
            for fault in [Fault::FailBefore, Fault::FailAfter] {
                let so_far = fake_claude::calls(&scene.sandbox).len();
                fake_claude::inject(&scene.sandbox, When::Call(so_far + call), fault);
                let run = scene.sandbox.rigger(&scene.command);
                if run.code == Some(0) {
                    assert!(call > 1);
                    break 'calls;
                }
                run.exits(1).says("planned failure").says("everything was rolled back");
                let when = format!("{fault:?} at call {call} of {verb}");
                assert_same(&old, &world::picture(&scene.sandbox), &when);
            }
        }
    }
}

#[test]
fn a_hanging_call_is_ended_and_rolled_back() {
    for fault in [Fault::HangBefore, Fault::HangAfter] {
        let scene = Scene::with_claude("install", "user");
        let old = scene.picture();
        fake_claude::inject(&scene.sandbox, When::given("add-json"), fault);
        Run::of(scene.sandbox.rigger_command(&scene.command).env("RIGGER_CLAUDE_TIMEOUT", "2"))
            .exits(1)
            .says("gave no answer within 2 s");
        assert_same(&old, &scene.picture(), &format!("{fault:?}"));
    }
}

#[cfg(unix)]
#[test]
fn a_call_that_outlives_a_killed_run_cannot_write_after_the_rollback() {
    for fault in [Fault::HangBefore, Fault::HangAfter] {
        let scene = Scene::with_claude("install", "user");
        let old = scene.picture();
        fake_claude::inject(&scene.sandbox, When::given("add-json"), fault);
        let mut command = scene.sandbox.rigger_command(&scene.command);
        let mut rigger = command.stdout(Stdio::null()).spawn().unwrap();
        let call = fake_claude::wait_until_hanging(&scene.sandbox);
        let marker = world::own_dir(&scene.sandbox).join(format!("journal/calls/{call}"));
        let marker = crate::support::double::eventually("the call is on record", || {
            std::fs::File::open(&marker).ok()
        });
        rigger.kill().and_then(|()| rigger.wait()).unwrap();
        assert!(marker.try_lock().is_err(), "the call ended with rigger");
        scene.recover().says("rolled back an interrupted `install`");
        assert!(marker.try_lock().is_ok(), "the call still runs");
        assert_same(&old, &scene.picture(), &format!("{fault:?}"));
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_rolls_back_and_exits_with_130() {
    use rustix::process::{Pid, Signal, kill_process};
    let scene = Scene::with_claude("install", "user");
    let old = scene.picture();
    fake_claude::inject(&scene.sandbox, When::given("add-json"), Fault::HangAfter);
    let mut command = scene.sandbox.rigger_command(&scene.command);
    let mut rigger = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    fake_claude::wait_until_hanging(&scene.sandbox);
    kill_process(Pid::from_child(&rigger), Signal::INT).unwrap();
    assert_eq!(rigger.wait().unwrap().code(), Some(130));
    assert_same(&old, &scene.picture(), "after the interrupt");
}

#[test]
fn a_users_own_server_is_put_back_without_its_token_in_an_argument_list() {
    let scene = Scene::with_claude("install", "user");
    let (sandbox, token) = (&scene.sandbox, "the-users-literal-token");
    let own = serde_json::json!({ "command": "mine", "env": { "KEY": token } });
    let file = sandbox.home.join(".claude.json");
    write(&file, serde_json::json!({ "mcpServers": { "api": own } }).to_string());
    sandbox.rigger(&format!("{} --overwrite --diff", scene.command)).ok().never_says(token);
    assert!(!read(&file).contains(token));
    sandbox.rigger("undo -y --diff").ok().never_says(token);
    assert!(read(&file).contains(token));
    assert!(fake_claude::calls(sandbox).iter().all(|call| !call.args.concat().contains(token)));
}
