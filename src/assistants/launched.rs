//! What `rigger exec` needs from a client that withholds its environment from servers.

use super::launcher;
use super::mapper::Mapper;

/// Where password managers find their settings, their agent and a way to ask. None is a secret:
/// whatever the launcher is given, the server inherits.
pub const SESSION_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GPG_TTY",
    "OP_ACCOUNT",
    "PASSWORD_STORE_DIR",
    "RIGGER_HOME",
    "SSH_AUTH_SOCK",
    "VAULT_ADDR",
    "WAYLAND_DISPLAY",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
];

/// Whether the server in hand stands behind the launcher.
pub fn is_launched(to: &Mapper<'_>) -> bool {
    to.out.launches.len() > to.earlier_launches
}

/// The inputs of the server in hand that the launcher fills in. It reads those that have no
/// command, as for a teammate who exports the secret, from variables of their names.
pub fn inputs(to: &Mapper<'_>) -> Vec<String> {
    let launches = to.out.launches.iter().skip(to.earlier_launches);
    let assignments = launches.flat_map(|launch| &launch.assignments);
    let names = assignments.flat_map(|it| launcher::references(it)).map(|it| it.name);
    names.filter(|name| crate::model::text::is_identifier(name)).map(str::to_owned).collect()
}
