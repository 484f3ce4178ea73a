//! The rules about what an item runs, connects to and allows.

use url::Url;

use super::{AuditFinding, AuditReport, Rule};
use crate::engine::inventory::{InventoryItem, Kind, Standing, masked};
use crate::formats::variables::{self, BRACED};
use crate::mcp::rules;
use crate::model::effect::{Decision, Ecosystem, Effect, Permission};
use crate::security::credentials::{self, Certainty, is_among};
use crate::security::scan::{self, FindingKind};

pub const REVOKE: &str = "refer to a variable instead, and revoke the value if the file was shared";
pub const REVEAL: &str = "read it in an editor that shows such characters, and take them out";
pub const VENDOR: &str = "install the program beforehand, at a version that you have checked";

/// What clients call the tool that runs a command.
const SHELL_TOOLS: &str = "Bash Shell PowerShell run_shell_command ShellTool Exec";
/// These start whatever program is named after them.
const STARTERS: &str = "sudo env xargs npx bunx uvx";

pub fn judge((index, item): (usize, &InventoryItem), out: &mut AuditReport) {
    let mut report = |rule, message: String, fix: &str| {
        out.findings.push(AuditFinding::on(rule, (index, item), message, fix));
    };
    // A prompt's and a plugin's own files are scanned whole.
    if item.prompt.is_none() {
        literals(item, &mut report);
    }
    if !item.is_on {
        return;
    }
    for words in item.commands() {
        let line =
            if let ["sh", "-c", script] = words[..] { script.into() } else { words.join(" ") };
        let script = words.iter().skip(1).filter(|word| word.contains(' '));
        if script.copied().chain([&*line]).any(rules::downloads_and_runs) {
            report(
                Rule::Download,
                "a command downloads code and runs it unseen".to_owned(),
                VENDOR,
            );
        }
        for (option, what) in rules::container_hazards(&line) {
            let message = format!("`{}` gives the container {what}", masked("", &option));
            report(
                Rule::Container,
                message,
                "drop the option, or mount only the folder that it needs",
            );
        }
    }
    // A bridge such as mcp-remote has the server's URL as an argument.
    let bridged = item.commands().into_iter().flatten().filter(|_| item.kind == Kind::Server);
    // A proxy's address is commonly http://, and what passes through it is encrypted all the same.
    let bridged = bridged.flat_map(str::split_whitespace);
    let bridged = bridged.filter(|word| !word.to_lowercase().contains("proxy="));
    let bridged = bridged.flat_map(|word| word.split(['=', '"', '\'']));
    let is_address = |word: &&str| word.starts_with("http://") || word.starts_with("ws://");
    for url in item.url().into_iter().chain(bridged.filter(is_address)) {
        // A host that is a variable may well be this machine.
        let filled =
            variables::replace(url, BRACED, |it| it.fallback.unwrap_or("localhost").to_owned());
        if let Some(url) = Url::parse(&filled).ok().filter(is_on_the_network) {
            let host = url.host_str().unwrap_or_default();
            let message = format!("requests to {host}, headers included, are not encrypted");
            report(Rule::Cleartext, message, "use https://");
        }
    }
    // In a hook or a prompt, `npx tool` mostly starts one of the project's own dependencies.
    let is_download = |it: &crate::mcp::packages::PackageRef| {
        matches!(item.kind, Kind::Server | Kind::Plugin)
            || it.ecosystem != Ecosystem::Npm
            || !it.wanted.is_empty()
    };
    for package in item.packages().into_iter().filter(|it| !it.is_pinned && is_download(it)) {
        let message = format!("`{}` runs whatever is published next", masked("", &package.written));
        report(Rule::Unpinned, message, package.how_to_pin());
    }
    if item.kind == Kind::AllowRule && item.actions().any(allows_any_command) {
        let fix = "allow single commands, such as the one that runs the tests";
        report(Rule::Blanket, "any command may run without asking".to_owned(), fix);
    }
}

/// The machine's own addresses, and the name by which a container reaches it, stay on it.
fn is_on_the_network(url: &Url) -> bool {
    rules::is_cleartext(url)
        && !crate::sys::http::is_loopback(url)
        && !is_among("0.0.0.0 host.docker.internal", url.host_str().unwrap_or_default())
}

fn literals(item: &InventoryItem, report: &mut impl FnMut(Rule, String, &str)) {
    let can_be_adopted = item.standing == Standing::Unmanaged && item.plugin.is_none();
    let fix = match item.kind {
        Kind::Server if can_be_adopted => format!(
            "`rigger adopt {}` makes it a reference; revoke the value if the file was shared",
            crate::model::text::shell_word(&item.shown_name())
        ),
        _ => REVOKE.to_owned(),
    };
    let mut texts = vec![item.name.clone()];
    for field in credentials::fields(&item.written) {
        // A hook's command is a script, which has rules of its own.
        let counts = item.kind == Kind::Server || field.steps.len() > 1;
        let is_likely = || !credentials::likely_spans(field.name, &field.text).is_empty();
        if counts && (field.certainty() >= Some(Certainty::Possible) || is_likely()) {
            let message = format!("{} holds a literal credential", masked("", &field.path()));
            report(Rule::Credential, message, &fix);
        }
        texts.push(field.text);
    }
    let rule = (item.kind == Kind::AllowRule).then_some(item.name.as_str());
    let scripts = item.actions().filter_map(|action| match action {
        Effect::RunsScript(line) | Effect::Posts { url: line } => Some(line.as_str()),
        _ => None,
    });
    let holds_one = |line| {
        credentials::command_holds_credential(line)
            || !credentials::likely_spans("", line).is_empty()
    };
    if scripts.chain(rule).any(holds_one) {
        report(Rule::Credential, "the entry holds a literal credential".to_owned(), &fix);
    }
    // JSON can spell these as escapes, which a scan of the file does not see.
    for found in
        texts.iter().filter(|it| !it.is_ascii()).flat_map(|it| scan::content(it.as_bytes()))
    {
        if let FindingKind::HiddenText(_) = found.kind {
            report(Rule::HiddenText, format!("the entry holds {}", found.kind), REVEAL);
        }
    }
}

fn allows_any_command(effect: &Effect) -> bool {
    let Effect::Permits(Decision::Allow, permission) = effect else { return false };
    let (tool, pattern, is_prefix) = match permission {
        Permission::Native(rule) => {
            let call = rule.strip_suffix(')').and_then(|it| it.split_once('('));
            let (tool, pattern) = call.unwrap_or((rule, "*"));
            // Only Claude Code's rules name a whole command unless they end in `*`.
            (tool, pattern, tool != "Bash")
        }
        Permission::Tool { tool, pattern } => (&**tool, &**pattern, false),
        Permission::Command(words) => ("Shell", &**words, true),
    };
    let fixed = pattern.trim_end_matches(['*', ':', ' ', '.']);
    let is_open = is_prefix || pattern.ends_with('*');
    let starts_any = match Vec::from_iter(fixed.split(' '))[..] {
        [""] => true,
        [command] | [command, "-c" | "-lc" | "-e" | "-y"] => {
            is_open && (rules::runs_any_code(command) || is_among(STARTERS, command))
        }
        ["uv", "run"] | ["npm" | "pnpm", "exec"] => is_open,
        _ => false,
    };
    (tool == "*" || is_among(SHELL_TOOLS, tool)) && starts_any
}
