//! What each option means to a launcher.

use crate::model::effect::Ecosystem::{self, Go, Image, Npm, Nuget, Pypi};

/// What an option is to the launcher.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OptionRole {
    Switch,
    Valued,
    /// It names the package, and the first argument is then a command.
    Package,
    /// It names packages to install beside the first.
    Beside,
    Version,
    /// It chooses among versions, and the lookup takes it under this name.
    Passed(&'static str),
    /// It chooses among versions in a way that no lookup follows.
    Steering,
    /// Nothing is downloaded.
    Offline,
    Unknown,
}

/// The options of each ecosystem's launchers, with spaces between them.
fn options(ecosystem: Ecosystem) -> &'static [(OptionRole, &'static str)] {
    use OptionRole::{Beside, Offline, Package, Passed, Steering, Switch, Valued, Version};
    match ecosystem {
        Npm => &[
            (Package, "-p --package"),
            (Passed("--registry"), "--registry"),
            (Offline, "--no --no-install --offline"),
            (Steering, "--userconfig --globalconfig --before --min-release-age --tag --prefix"),
            (Steering, "-w --workspace -C --dir --cwd"),
            (Valued, "-c --call --cache --loglevel --node-options --script-shell --reporter"),
            (Valued, "--allow-build"),
            (Switch, "-y --yes -q --quiet -s --silent -b --bun --verbose --ignore-scripts"),
            (Switch, "--prefer-online --prefer-offline --legacy-peer-deps --ignore-existing"),
        ],
        Pypi => &[
            (Package, "--from --spec"),
            (Beside, "-w --with"),
            (Passed("--default-index"), "-i --index-url --default-index"),
            (Passed("--index"), "--index --extra-index-url"),
            (Passed("--python-version"), "-p --python"),
            (Passed("--prerelease"), "--prerelease"),
            (Passed("--resolution"), "--resolution"),
            (Passed("--index-strategy"), "--index-strategy"),
            (Passed("--exclude-newer"), "--exclude-newer"),
            (Offline, "--offline --path"),
            (Steering, "-f --find-links -c --constraints --overrides --config-file --pip-args"),
            (Steering, "--with-requirements --with-editable --exclude-newer-package --env-file"),
            (Valued, "--directory --project --cache-dir --color --link-mode --keyring-provider"),
            (Valued, "--python-preference --refresh-package --reinstall-package --extra --group"),
            (Valued, "-P --upgrade-package -b --build-constraints --allow-insecure-host"),
            (Switch, "-q -qq --quiet -v --verbose -n -U --upgrade --refresh --reinstall --frozen"),
            (Switch, "--isolated --native-tls --system-certs --managed-python --compile-bytecode"),
        ],
        Nuget => {
            &[(Version, "--version"), (Valued, "--source --add-source --configfile -v --verbosity")]
        }
        Go => &[(Valued, "-C -tags -ldflags -mod")],
        // Any other option of theirs takes a value.
        Image => &[
            (Offline, "--rootfs"),
            (Switch, "--rm --interactive --tty --init --detach --privileged --read-only --quiet"),
            (Switch, "--publish-all --oom-kill-disable --sig-proxy --disable-content-trust"),
            (Switch, "--use-api-socket --replace --rmi --env-host --http-proxy --tls-verify"),
            (
                Switch,
                "--read-only-tmpfs --passwd --unsetenv-all --debug --tls --tlsverify --remote",
            ),
        ],
    }
}

pub fn role(ecosystem: Ecosystem, flag: &str) -> OptionRole {
    let known = options(ecosystem).iter().find(|(_, all)| all.split(' ').any(|it| it == flag));
    match known {
        Some((role, _)) => *role,
        None if flag.starts_with("--no-") => OptionRole::Switch,
        // As in `-it`, `-ie NAME` or `-eNAME`.
        None if ecosystem == Image && !flag.starts_with("--") => {
            let rest = flag[1..].trim_start_matches(['d', 'i', 't', 'q', 'D', 'P']);
            if rest.len() == 1 { OptionRole::Valued } else { OptionRole::Switch }
        }
        None if ecosystem == Image => OptionRole::Valued,
        None => OptionRole::Unknown,
    }
}

/// Whether an option of a known role cannot bring in other code than the package's.
pub fn is_harmless(ecosystem: Ecosystem, role: OptionRole, flag: &str) -> bool {
    let is_among = |all: &str| all.split(' ').any(|it| it == flag);
    match (ecosystem, role) {
        _ if !flag.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') => false,
        (_, OptionRole::Unknown | OptionRole::Steering) => false,
        (Image, _) => !is_among(
            "--entrypoint --runtime --hooks-dir --conmon --url --connection --host -H --context \
             --config --module --root",
        ),
        (_, OptionRole::Valued) => {
            is_among("--loglevel --reporter --color --link-mode -v --verbosity")
        }
        // Some of uv's take a value.
        _ => !(flag.starts_with("--no-") && flag.ends_with("-package")),
    }
}
