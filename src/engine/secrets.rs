//! Runs the commands that fetch secrets, for the launcher and for `mcp test`.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};

use crate::assistants::launcher::{self, ConfirmedLaunch, LauncherVariable};
use crate::mcp::input::{Binding, Bindings};
use crate::model::error::Failure;
use crate::model::{limits, text};
use crate::sys::digest::Digest;
use crate::sys::platform;

/// The shell's exit code for a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// The secrets that `launches` fetch, each with its command.
pub fn commands<'b>(
    bindings: &'b Bindings,
    launches: &[ConfirmedLaunch],
) -> BTreeSet<(&'b str, &'b str)> {
    let assignments = launches.iter().flat_map(|launch| &launch.assignments);
    let command = |reference: LauncherVariable<'_>| match bindings.get_key_value(reference.name)? {
        (name, Binding::Command(command)) => Some((name.as_str(), command.as_str())),
        _ => None,
    };
    assignments.flat_map(|it| launcher::references(it)).filter_map(command).collect()
}

/// `mcp test` runs a command itself, to know what to mask, and passes the output on in this.
pub fn handover_variable(command: &str) -> String {
    format!("RIGGER_FETCHED_{}", Digest::of(command).short().to_uppercase())
}

/// The variable that the launcher reads for `name`.
pub fn variable_for(bindings: &Bindings, name: &str) -> String {
    match bindings.get(name) {
        Some(Binding::Command(command)) => handover_variable(command),
        Some(Binding::Variable(variable)) => variable.clone(),
        _ => name.to_owned(),
    }
}

/// The launcher's input is the assistant's messages, and its stderr goes to the assistant's logs,
/// where a traced script would leave the secret. The command gets neither.
pub fn shell(script: &str) -> Command {
    let mut command = platform::shell(script);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

/// How a command ended, and what it wrote. It may be a secret, hence no `Debug`.
#[derive(Clone)]
pub struct Printed {
    pub status: ExitStatus,
    pub bytes: Vec<u8>,
}

/// Reads one byte past the limit, and closes the pipe on a command that has more.
pub fn read_output(stdout: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stdout
        .map(|pipe| pipe.take(limits::SECRET_BYTES as u64 + 1).read_to_end(&mut bytes))
        .transpose()?;
    Ok(bytes)
}

pub fn secret(name: &str, printed: io::Result<Printed>) -> Result<String, Failure> {
    output_text(printed).map_err(|why| {
        Failure::environment(format!("the command for {name} {why}"))
            .hint("run it in a terminal to see why; --secret-cmd binds another")
    })
}

/// The output without its last line break, or what went wrong. That never quotes the output.
pub fn output_text(printed: io::Result<Printed>) -> Result<String, String> {
    let Printed { status, bytes } = printed.map_err(|error| format!("did not finish: {error}"))?;
    match (status.code(), String::from_utf8(bytes)) {
        (_, Ok(text)) if text.len() > limits::SECRET_BYTES => {
            Err(format!("printed more than {} KiB", limits::SECRET_BYTES >> 10))
        }
        (Some(NOT_FOUND), _) => Err("names a program that is not on the assistant's PATH".into()),
        _ if !status.success() => Err(format!("failed ({status})")),
        (_, Ok(text)) if text.trim().is_empty() => Err("printed nothing".to_owned()),
        (_, Ok(text)) if !text.contains('\0') => {
            Ok(text::without_bom(&text).trim_end_matches(['\r', '\n']).to_owned())
        }
        _ => Err("printed something that is not text".to_owned()),
    }
}
