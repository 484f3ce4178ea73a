//! Credentials, proxies and ssh.

use rigger::testing::Want;

use super::{World, fails, note};
use crate::support::git_server::{GitServer, Proxy};
use crate::support::sandbox::{files_containing, write};

const PASSWORD: &str = "open $esame/#1";
const ENCODED: &str = "open%20%24esame%2F%231";

fn private() -> (World, GitServer) {
    let world = World::new();
    world.publish("private");
    let server = GitServer::with_login(&world.site, "ada", PASSWORD);
    (world, server)
}

fn with_login(server: &GitServer, login: &str) -> String {
    server.url("catalog").replace("://", &format!("://{login}@"))
}

#[test]
fn a_password_in_a_url_reaches_no_file_and_no_argument_list() {
    let (mut world, server) = private();
    write(world.sandbox.home.join(".gitconfig"), "[credential]\nhelper = store\n");
    // git logs the arguments of every program that it starts.
    let trace = world.sandbox.root.join("trace");
    world.sandbox.set("GIT_TRACE2", &trace);
    let snapshot = world.open(&with_login(&server, &format!("ada:{ENCODED}")), Want::Latest);
    assert!(!format!("{snapshot:?}").contains("esame"));
    assert_eq!(note(snapshot), "private");
    assert_eq!(files_containing(&world.sandbox.root, "git-remote-http"), [trace]);
    assert!(files_containing(&world.sandbox.root, "esame").is_empty());
    assert_eq!(note(world.open_offline(&server.url("catalog"), Want::Latest)), "private");
}

#[test]
fn rejected_credentials_fail_at_once_and_say_what_was_tried() {
    let (world, server) = private();
    let failure = fails(
        world.open(&with_login(&server, "ada:wrong-esame"), Want::Latest),
        &["authentication failed", "tried: the credentials in the URL"],
    );
    assert!(!format!("{failure:?}").contains("esame"));
    assert!(server.take_requests().len() <= 3);
    let failure = fails(
        world.open(&server.url("catalog"), Want::Latest),
        &["authentication failed", "tried: git's credential helpers"],
    );
    assert!(!format!("{failure:?}").contains("askpass"), "{failure:?}");
}

#[test]
fn a_name_alone_is_a_token_or_an_account() {
    let (world, server) = private();
    let by_token = GitServer::with_login(&world.site, "some-token", "");
    assert_eq!(note(world.open(&with_login(&by_token, "some-token"), Want::Latest)), "private");

    write(world.sandbox.home.join(".gitconfig"), "[credential]\nhelper = store\n");
    let stored = server.url("").replace("://", &format!("://ada:{ENCODED}@"));
    let other = server.url("").replace("://", "://bob:other@");
    write(world.sandbox.home.join(".git-credentials"), format!("{other}\n{stored}\n"));
    assert_eq!(note(world.open(&with_login(&server, "ada"), Want::Latest)), "private");
    // git erases a stored password that the server refuses.
    assert!(!files_containing(&world.sandbox.home, "bob:other").is_empty());

    let warning = world.locator(&with_login(&server, "ada")).unstored().unwrap();
    let advice = warning.split('`').nth(1).unwrap().replace("<name>", "ada");
    write(world.sandbox.home.join(".git-credentials"), format!("{other}\n{stored}\n"));
    world.git(advice.strip_prefix("git ").unwrap());
    assert_eq!(note(world.open(&server.url("catalog"), Want::Latest)), "private");
}

#[test]
fn a_redirect_does_not_take_the_password_to_another_server() {
    let (world, server) = private();
    let front = GitServer::start(&world.site);
    let elsewhere = server.url("");
    front.before_each(move |target| Some(format!("{elsewhere}{}", &target[1..])));
    let source = with_login(&front, &format!("ada:{ENCODED}"));
    fails(world.open(&source, Want::Latest), &["authentication failed"]);
}

#[test]
fn fetches_go_through_the_proxy_unless_the_host_is_exempt() {
    let mut world = World::new();
    world.publish("head");
    let server = GitServer::start(&world.site);
    let (proxy, url) = (Proxy::to(&server), server.url("catalog"));
    world.sandbox.set("http_proxy", proxy.url());
    assert_eq!(note(world.open(&url, Want::Latest)), "head");
    assert_eq!(proxy.take_requests().len(), server.take_requests().len());

    world.sandbox.env.remove("http_proxy");
    write(world.sandbox.home.join(".gitconfig"), format!("[http]\nproxy = {}\n", proxy.url()));
    world.open(&url, Want::Latest).unwrap();
    assert!(proxy.take_requests()[0].starts_with(&format!("GET {url}/info/refs")));

    world.sandbox.set("NO_PROXY", "127.0.0.1");
    world.open(&url, Want::Latest).unwrap();
    assert_eq!(proxy.take_requests(), [""; 0]);
}

#[cfg(unix)]
mod with_stand_ins {
    use rigger::testing::AuthMethod;

    use super::*;
    use crate::support::sandbox::{read, write_executable};

    /// Writes an ssh that logs its arguments and runs the remote command in the site.
    fn stand_in_ssh(world: &World, name: &str) {
        let script = format!(
            "#!/bin/sh\necho \"$*\" >> \"$HOME/ssh.log\"\nfor last; do :; done\n\
             cd '{}' && exec sh -c \"git ${{last#git-}}\"\n",
            world.site.display()
        );
        write_executable(world.sandbox.bin.join(name), script);
    }

    fn take_log(world: &World) -> String {
        let path = world.sandbox.home.join("ssh.log");
        let log = read(&path);
        std::fs::remove_file(path).unwrap();
        log
    }

    #[test]
    fn an_ssh_alias_uses_the_users_own_command_in_batch_mode() {
        let mut world = World::new();
        world.publish("head");
        stand_in_ssh(&world, "ssh");
        assert_eq!(note(world.open("work:catalog/.git", Want::Latest)), "head");
        let log = take_log(&world);
        assert!(log.starts_with("-o BatchMode=yes") && log.contains(" work git-"), "{log}");

        write(world.sandbox.home.join(".gitconfig"), "[core]\nsshCommand = ssh -i configured\n");
        world.open("work:catalog/.git", Want::Latest).unwrap();
        assert!(take_log(&world).starts_with("-i configured -o BatchMode=yes"));

        stand_in_ssh(&world, "wrapper");
        world.sandbox.set("GIT_SSH_COMMAND", "wrapper --own");
        world.open("work:catalog/.git", Want::Latest).unwrap();
        let log = take_log(&world);
        assert!(log.starts_with("--own") && !log.contains("BatchMode"), "{log}");
    }

    #[test]
    fn a_refused_key_is_tried_again_with_prompts_only_on_a_terminal() {
        let world = World::new();
        let script = "#!/bin/sh\necho \"$*\" >> \"$HOME/ssh.log\"\n\
                      echo 'git@work: Permission denied (publickey).' >&2\nexit 255\n";
        write_executable(world.sandbox.bin.join("ssh"), script);
        let source = "work:team/catalog";
        fails(world.open(source, Want::Latest), &["tried: your ssh keys and agent", "ssh-add"]);
        assert_eq!(take_log(&world).lines().count(), 1);

        let sources = rigger::testing::Sources::new(world.cache(), false, true);
        let opened =
            sources.with_env(&world.sandbox.env).open(&world.locator(source), &Want::Latest);
        fails(opened, &["tried: asking on the terminal"]);
        let batch: Vec<_> = take_log(&world).lines().map(|l| l.contains("BatchMode")).collect();
        assert_eq!(batch, [true, false]);
    }

    #[test]
    fn the_ssh_method_fetches_an_https_address_over_ssh() {
        let world = World::new();
        world.publish("head");
        stand_in_ssh(&world, "ssh");
        let server = GitServer::start(&world.site);
        let locator = world.locator(&server.url("catalog").replace("http:", "https:"));
        let opened = world.sources(false).with_auth(AuthMethod::Ssh).open(&locator, &Want::Latest);
        assert_eq!(note(opened), "head");
        assert!(take_log(&world).contains("git@127.0.0.1 git-upload-pack 'catalog'"));
    }

    #[test]
    fn the_provider_method_asks_the_forges_program() {
        let (world, server) = private();
        let script = format!(
            "#!/bin/sh\n[ \"$*\" = 'auth git-credential get' ] || exit 0\n\
             echo username=ada\necho 'password={PASSWORD}'\n"
        );
        write_executable(world.sandbox.bin.join("gh"), script);
        write_executable(world.sandbox.bin.join("glab"), "#!/bin/sh\n");
        let sources = world.sources(false).with_auth(AuthMethod::ProviderCli);
        let opened = sources.open(&world.locator(&server.url("catalog")), &Want::Latest);
        assert_eq!(note(opened), "private");
    }
}
