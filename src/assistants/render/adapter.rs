//! The entries that call `rigger hook run`, which serves every client with one script.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::shells::{self, WindowsShell, posix_line};
use super::{hooks, scripts};
use crate::assistants::launcher;
use crate::assistants::output::{Output, Reminder};
use crate::assistants::product::{ClientSite, ScopedPath};
use crate::catalog::entry::HookSpec;
use crate::catalog::package::{Hook, PluginHook};
use crate::catalog::references::{PLUGIN_DATA, PLUGIN_ROOT, PROJECT_DIR};
use crate::formats::document::Format;
use crate::hooks::script::ToolMatcher;
use crate::hooks::{Event, HookDialect};
use crate::mcp::template::{MachineFolder, Segment};
use crate::model::effect::{Effect, Note};
use crate::model::error::{Failure, or_skip, skip};
use crate::model::names::{AssistantId, Site};
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::resource::Document;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;
use crate::sys::platform;

/// In seconds.
pub const USUAL_TIMEOUT: u32 = 60;
/// A client lets a call through when its hook runs out of time, so the adapter gives up first.
const GRACE: u32 = 5;
const TOOLS: &[&str] = &["Bash", "Read", "Write", "Edit", "Grep", "Glob", "WebFetch"];

/// How a client is made to call the adapter.
pub struct Adapter {
    pub dialect: HookDialect,
    pub entries: Entries,
    /// Whether a hook that cannot start blocks the call. If not, the entry ends in `|| exit 2`.
    pub fails_closed: bool,
    pub on_windows: WindowsShell,
    /// The client that the entries name, where it shares another's file.
    pub shared_with: Option<AssistantId>,
    /// If it also runs the hooks in Claude Code's settings: whether this payload is its own.
    pub is_caller: fn(&Value) -> bool,
    /// A file in its folder that makes it ignore these entries.
    pub hidden_by: Option<&'static str>,
    pub off_switch: Option<OffSwitch>,
    pub steps: &'static [Reminder],
}

/// A setting that switches all of a client's hooks off when it is `false`.
pub struct OffSwitch {
    /// In the client's folder.
    pub file: &'static str,
    pub format: Format,
    pub keys: [&'static str; 2],
}

pub enum Entries {
    /// Claude Code's groups, under `hooks` in a file that the user shares.
    Groups(ScopedPath, Format),
    /// Likewise, with timeouts in milliseconds.
    GroupsInMillis(ScopedPath, Format),
    /// Gets a name that is unique in the catalog.
    Custom(fn(&mut Output<'_>, &str, &[HookEntry]) -> Result<()>),
}

/// One call of the adapter. It has no matcher: the adapter applies that to Claude Code's names.
pub struct HookEntry {
    pub event: Event,
    /// The client's name for the event.
    pub trigger: &'static str,
    pub words: Vec<String>,
    /// The words for a shell.
    pub command: String,
    /// The same for PowerShell, where a client has a key for that.
    pub powershell: String,
    /// In seconds.
    pub timeout: u64,
}

impl HookEntry {
    /// In Claude Code's shape.
    pub fn group(&self, per_second: u64) -> Value {
        group(None, &self.command, Some(self.timeout * per_second))
    }

    pub fn add_group(&self, out: &mut Output<'_>, document: &Document, per_second: u64) {
        out.value(document.member(&["hooks", self.trigger], &self.command), self.group(per_second));
    }
}

/// A member of an event's list in Claude Code's shape, with one command.
pub fn group(matcher: Option<&str>, command: &str, timeout: Option<u64>) -> Value {
    let mut handler = json!({ "type": "command", "command": command });
    if let Some(timeout) = timeout {
        handler["timeout"] = timeout.into();
    }
    let matcher = matcher.map(|matcher| ("matcher", matcher.into()));
    matcher.into_iter().chain([("hooks", json!([handler]))]).collect()
}

/// The table of events, for a file that holds only these entries.
pub fn by_trigger(entries: &[HookEntry], member: fn(&HookEntry) -> Value) -> Value {
    let mut lists = IndexMap::<_, Vec<_>>::new();
    entries.iter().for_each(|entry| lists.entry(entry.trigger).or_default().push(member(entry)));
    lists.into_iter().collect()
}

impl Adapter {
    pub const USUAL: Self = Self {
        dialect: HookDialect::USUAL,
        entries: Entries::Groups(ScopedPath::both("settings.json"), Format::Jsonc),
        fails_closed: false,
        on_windows: WindowsShell::Cmd,
        shared_with: None,
        is_caller: |_| false,
        hidden_by: None,
        off_switch: None,
        steps: &[],
    };

    pub fn document(&self, at: &ClientSite<'_>) -> Option<Document> {
        match self.entries {
            Entries::Groups(file, format) | Entries::GroupsInMillis(file, format) => {
                Some(Document::new(at.path(file.get(at.site)?), format))
            }
            Entries::Custom(_) => None,
        }
    }

    /// A script of `common/hooks`.
    pub fn install(&self, out: &mut Output<'_>, hook: &Hook) -> Result<()> {
        if hook.spec.event.is_none() {
            bail!("common/hooks/{} needs an \"event\" in its entry", hook.main);
        }
        check_matcher(&hook.spec)?;
        let event = self.review(out, &hook.spec)?;
        let folder = scripts::install(out, "common-hooks", hook);
        let script = spelt(out, &folder.join(&hook.main));
        let outcome = if event.is_gate() { "what it checks is blocked" } else { "does nothing" };
        let interpreter = scripts::interpreter_for(out, &hook.main, &hook.files, outcome)?;
        let words = Vec::from_iter(interpreter.split(' ').chain([script.as_str()]));
        let action = Effect::RunsScript(posix_line(&words));
        out.effect(Effect::hook(event.as_str(), hook.spec.matcher.as_deref(), action));
        let entries =
            self.entries(out, event, &self.options(&hook.spec, &words), seconds(&hook.spec))?;
        self.write(out, out.id.name(), &entries)
    }

    /// Each command gets a script, so that no client's own expansion of variables reaches it.
    pub fn install_plugin(
        &self,
        out: &mut Output<'_>,
        hooks: &[PluginHook],
        binder: &Binder<'_>,
    ) -> Result<()> {
        let folder = scripts::folder(out, &format!("{}-plugin-hooks", self.caller(out)));
        let (mut files, mut entries, mut losses) = (Files::new(), Vec::new(), Vec::new());
        for (index, hook @ PluginHook { spec, command, .. }) in hooks.iter().enumerate() {
            let event = match or_skip(self.review(out, spec))? {
                Ok(event) => event,
                Err(reason) => {
                    losses.push(reason.0);
                    continue;
                }
            };
            let name = format!("{}-{event}.sh", index + 1);
            let script = spelt(out, &folder.join(&name));
            files.insert(name, Blob::from_text(&plugin_script(hook, binder)));
            let action = Effect::RunsScript(command.clone());
            out.effect(Effect::hook(event.as_str(), spec.matcher.as_deref(), action));
            let options = self.options(spec, &["bash", &script]);
            entries.extend(self.entries(out, event, &options, seconds(spec))?);
        }
        if entries.is_empty() {
            losses.dedup();
            return skip(losses.join("; "));
        }
        losses.into_iter().for_each(|reason| out.note(Note::LeftOut(reason)));
        out.tree(folder, files);
        self.write(out, &format!("plugin.{}", out.id.name()), &entries)
    }

    /// Has each tool call checked against the rules in the file `rules`.
    pub fn install_guard(&self, out: &mut Output<'_>, rules: &Path) -> Result<()> {
        let (event, options) = (Event::PreToolUse, ["--guard".into(), spelt(out, rules)]);
        let entries = self.entries(out, event, &options, USUAL_TIMEOUT)?;
        let action = Effect::RunsScript("rigger hook run --guard".to_owned());
        out.effect(Effect::hook(event.as_str(), None, action));
        self.write(out, &format!("guardrail.{}", out.id.name()), &entries)
    }

    /// Gives the hook's event, and tells the plan what the client cannot do for it.
    fn review(&self, out: &mut Output<'_>, spec: &HookSpec) -> Result<Event> {
        let (dialect, client) = (&self.dialect, out.title());
        let written = spec.event.as_deref().unwrap_or_default();
        let Some(event) = written.parse().ok().filter(|it| !dialect.names(*it).is_empty()) else {
            return skip(format!("{client} is not known to have a hook on {written}"));
        };
        let matcher =
            ToolMatcher::new(spec.matcher.as_deref()).or_else(|it| skip(format!("{it}")))?;
        let tools = TOOLS.iter().filter(|tool| event.is_about_tool() && matcher.matches(tool));
        let (seen, unseen): (Vec<&str>, Vec<&str>) = tools.partition(|tool| dialect.sees(tool));
        if !unseen.is_empty() {
            let gap = format!("a hook in {client} does not see {}", unseen.join(", "));
            if matches!(&matcher, ToolMatcher::Names(names) if names.len() == unseen.len()) {
                return skip(gap);
            }
            out.caution(gap);
        }
        let can_ask = seen.iter().all(|tool| dialect.asks(tool)) && dialect.asks("mcp__");
        if event == Event::PreToolUse && !can_ask {
            out.remark(format!("where the hook asks and {client} cannot, the call is refused"));
        }
        let gives_context =
            matches!(event, Event::SessionStart | Event::UserPromptSubmit | Event::PostToolUse);
        if gives_context && !dialect.context.contains(&event) {
            out.caution(format!("on {event}, {client} takes no text for the model from a hook"));
        }
        Ok(event)
    }

    fn options(&self, spec: &HookSpec, words: &[&str]) -> Vec<String> {
        let spell = |matcher: &String| match ToolMatcher::new(Some(matcher)) {
            // To `cmd` a `|` is a pipe, even between single quotes.
            Ok(ToolMatcher::Names(names)) if self.on_windows == WindowsShell::Cmd => {
                names.join(",")
            }
            _ => matcher.clone(),
        };
        let matcher = spec.matcher.iter().filter(|it| !it.is_empty());
        let matcher = matcher.flat_map(|it| ["--matcher".to_owned(), spell(it)]);
        let timeout = spec.timeout.iter().flat_map(|it| ["--timeout".to_owned(), it.to_string()]);
        matcher.chain(timeout).chain(["--"].iter().chain(words).map(|&it| it.to_owned())).collect()
    }

    fn caller(&self, out: &Output<'_>) -> AssistantId {
        self.shared_with.unwrap_or(out.assistant)
    }

    fn entries(
        &self,
        out: &mut Output<'_>,
        event: Event,
        options: &[String],
        timeout: u32,
    ) -> Result<Vec<HookEntry>> {
        let program = launcher::program(out, "the assistant runs its hooks through it")?;
        let program = slashed(Path::new(&program));
        let caller = self.caller(out);
        let call = [&program, "hook", "run", "--for", caller.as_str(), "--event", event.as_str()];
        let words = Vec::from_iter(call.map(str::to_owned).into_iter().chain(options.to_vec()));
        let mut command = self.on_windows.line(out, &words);
        let mut powershell = shells::powershell_line(&words);
        if event.is_gate() && !self.fails_closed {
            command.push_str(" || exit 2");
            powershell.push_str("; if (-not $?) { exit 2 }");
        }
        if self.on_windows == WindowsShell::PowerShell && WindowsShell::is_in_use(out) {
            command.clone_from(&powershell);
        }
        if let Site::Project(_) = out.site {
            let otherwise = if event.is_gate() { "blocks what it checks" } else { "does not run" };
            out.remark(format!("teammates need `rigger` on PATH; without it the hook {otherwise}"));
        }
        let timeout = u64::from(timeout) + u64::from(GRACE);
        let entry = |trigger| HookEntry {
            event,
            trigger,
            words: words.clone(),
            command: command.clone(),
            powershell: powershell.clone(),
            timeout,
        };
        Ok(self.dialect.names(event).into_iter().map(entry).collect())
    }

    fn write(&self, out: &mut Output<'_>, name: &str, entries: &[HookEntry]) -> Result<()> {
        out.steps(self.steps, "");
        if let Some(file) = self.hidden_by.map(|it| out.path(it)).filter(|it| out.disk.exists(it)) {
            let (file, client) = (out.machine.show(&file, out.site), out.title());
            let failure = Failure::request(format!("{file} would hide the hook from {client}"));
            out.object(failure.hint("move its hooks to the \"hooks\" key of settings.json"));
        }
        let (file, format, per_second) = match self.entries {
            Entries::Custom(write) => return write(out, name, entries),
            Entries::Groups(file, format) => (file, format, 1),
            Entries::GroupsInMillis(file, format) => (file, format, 1000),
        };
        let document = Document::new(out.path(file.require(out, "hooks")?), format);
        entries.iter().for_each(|entry| entry.add_group(out, &document, per_second));
        Ok(())
    }
}

/// Refuses a matcher that is spelt as a permission rule or a program, and so would never fire.
fn check_matcher(spec: &HookSpec) -> Result<()> {
    let event = spec.event.as_deref().and_then(|event| event.parse().ok());
    let matcher = ToolMatcher::new(spec.matcher.as_deref())?;
    let written = spec.matcher.as_deref().filter(|_| event.is_some_and(Event::is_about_tool));
    for name in written.into_iter().flat_map(|it| it.split(['|', ','])).map(str::trim) {
        let start = name.split('(').next().unwrap_or(name);
        let tool = TOOLS.iter().find(|tool| tool.eq_ignore_ascii_case(start));
        if let Some(tool) = tool.filter(|tool| !matcher.matches(tool)) {
            bail!(
                "the matcher \"{name}\" names no tool; write {tool}, and judge the call in the script"
            );
        }
        let is_server = name.strip_prefix("mcp__").is_some_and(|it| !it.contains("__"));
        if is_server && matches!(matcher, ToolMatcher::Names(_)) {
            bail!("the matcher \"{name}\" names no tool; write {name}__.*");
        }
    }
    Ok(())
}

fn seconds(spec: &HookSpec) -> u32 {
    spec.timeout.map_or(USUAL_TIMEOUT, Into::into)
}

/// A project's file is named from its root, which the adapter finds.
fn spelt(out: &Output<'_>, path: &Path) -> String {
    slashed(out.site.team().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path))
}

fn plugin_script(hook: &PluginHook, binder: &Binder<'_>) -> String {
    let mut script = "# Written by rigger, from the plugin's hooks.\n".to_owned();
    let folders = [(PLUGIN_DATA, MachineFolder::Data), (PLUGIN_ROOT, MachineFolder::Root)];
    for (name, folder) in folders.into_iter().take(1 + usize::from(hook.needs_root())) {
        let word = |segment: &Segment| match segment {
            Segment::Text(text) => text::shell_word(text).into_owned(),
            _ => "\"$HOME\"".to_owned(),
        };
        let path = text::join((binder.folder)(folder).segments().iter().map(word), "");
        let _ = writeln!(script, "export {name}={path}");
    }
    // Claude Code fills these in whatever quotes they stand in.
    let fill = |command: String, name| {
        hooks::fill(&command, &format!("${{{name}}}"), &format!("\"${name}\""))
    };
    let command =
        [PLUGIN_ROOT, PLUGIN_DATA, PROJECT_DIR].into_iter().fold(hook.command.clone(), fill);
    let command =
        if hook.is_async { format!("(\n{command}\n) <&0 >/dev/null 2>&1 &") } else { command };
    if hook.needs_root() {
        let missing = "echo 'the plugin is missing; `rigger sync` installs it' >&2; exit 127";
        let _ = writeln!(script, "[ -d \"${PLUGIN_ROOT}\" ] || {{ {missing}; }}");
    }
    format!("{script}{command}\n")
}

/// Copilot and Cursor run the hooks in Claude Code's settings, and give them their own arguments
/// for any tool but the shell. This puts the adapter before `command` for those two alone.
pub fn for_borrowers(out: &mut Output<'_>, spec: &HookSpec, command: String) -> Result<String> {
    if !is_misread_by_borrowers(spec) || !out.adapts() {
        return Ok(command);
    }
    let program = text::shell_word(&launcher::own_path(out)?).into_owned();
    let event = spec.event.as_deref().unwrap_or_default();
    let timeout = spec.timeout.map(|it| format!(" --timeout {it}")).unwrap_or_default();
    Ok(format!(
        "[ \"$COPILOT_PROJECT_DIR$CURSOR_PROJECT_DIR\" ] && command -v {program} >/dev/null && \
         set -- {program} hook run --event {event}{timeout} --; \"$@\" {command}"
    ))
}

/// Tells the plan what [`for_borrowers`] needs, and what it cannot fix.
pub fn review_borrowed(out: &mut Output<'_>, spec: &HookSpec) {
    let client = out.title();
    if !platform::IS_UNIX {
        out.caution(format!("{client} may give it to PowerShell, where it guards nothing; a hook in common/hooks works"));
    }
    if is_misread_by_borrowers(spec) && out.site.team().is_some() {
        out.remark(format!("teammates need `rigger` on PATH, or it gets {client}'s own arguments"));
    }
    if spec.matcher.as_ref().is_some_and(|matcher| matcher.contains("mcp__")) {
        out.caution(format!("{client} never matches `mcp__…` there; a hook in common/hooks works"));
    }
}

fn is_misread_by_borrowers(spec: &HookSpec) -> bool {
    let event = spec.event.as_deref().and_then(|event| event.parse().ok());
    event.is_some_and(Event::is_about_tool) && spec.matcher.as_deref() != Some("Bash")
}

/// The programs that a hook's command needs, if it calls the adapter.
pub fn programs(command: &str) -> Option<Vec<String>> {
    let command = command.trim_start_matches("& ");
    if let Some((_, own)) = command.split_once(" --; \"$@\" ") {
        return Some(shlex::split(own)?.into_iter().take(1).collect());
    }
    let words = shlex::split(command)
        .filter(|words| words.get(1..3).is_some_and(|it| it == ["hook", "run"]))?;
    let interpreter = words.iter().skip_while(|word| *word != "--").nth(1);
    Some(words.first().into_iter().chain(interpreter).cloned().collect())
}

/// The adapter calls in a file that rigger wrote whole, where each stands on a line of its own.
pub fn calls_in(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter_map(|line| {
        let line = line.trim().trim_end_matches(',');
        let fields: Value = serde_json::from_str(&format!("{{{line}}}")).ok()?;
        let words = fields["words"].as_array().map(|words| words.iter().filter_map(Value::as_str));
        let words = words.map(|words| posix_line(&Vec::from_iter(words)));
        words.or(fields["command"].as_str().map(str::to_owned))
    })
}
