//! One skill, agent, command or rule of a source, whichever format it is written in.

use anyhow::{Context as _, Result, bail};
use serde_json::{Map, Value};

use super::package::{ContextText, Package, Payload};
use super::rule::ContextRule;
use super::survey::SKILL_FILE;
use super::{dialect, join, last_name, parent, unused};
use crate::formats::frontmatter;
use crate::model::names::{self, AssistantId, Nature};
use crate::source::Tree;
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::Digest;

/// The endings that say what a file is, wherever it lies.
const ENDINGS: [(&str, Nature); 5] = [
    (".agent.md", Nature::Agent),
    (".chatmode.md", Nature::Agent),
    (".prompt.md", Nature::Command),
    (".instructions.md", Nature::Context),
    (".mdc", Nature::Context),
];

#[derive(Debug, Clone)]
pub struct SourceItem {
    /// A skill, an agent, a command or a context.
    pub nature: Nature,
    /// The name that its author gave it.
    pub written: String,
    /// The name that it is installed under, which differs after a clash.
    pub name: String,
    /// A skill's folder or the file, from the plugin's folder or the source's top.
    pub path: String,
    pub description: Option<String>,
    pub is_internal: bool,
    pub dialect: PromptDialect,
    /// Where the source has other forms of it, the assistant that this one is for.
    pub only_for: Option<AssistantId>,
    /// The file, or a skill's `SKILL.md`. A TOML agent or command is Markdown here.
    pub text: String,
    /// A TOML command as Markdown whose body is still in Gemini CLI's syntax.
    for_gemini: Option<String>,
}

/// Whose terms an agent or a command is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PromptDialect {
    Claude,
    Any,
    /// Those of the client that gets it.
    Recipient,
}

pub fn nature_by_ending(file: &str) -> Option<Nature> {
    ENDINGS.iter().find(|(ending, _)| file.ends_with(ending)).map(|(_, nature)| *nature)
}

/// `path` without its ending, if a part of this nature can have that ending.
pub fn stem(path: &str, nature: Nature) -> Option<&str> {
    let own = ENDINGS.iter().filter(|(_, of)| *of == nature).map(|(ending, _)| *ending);
    let toml = matches!(nature, Nature::Agent | Nature::Command).then_some(".toml");
    let stem = own.chain([".md"]).chain(toml).find_map(|ending| path.strip_suffix(ending))?;
    (!last_name(stem).starts_with("README")).then_some(stem)
}

impl SourceItem {
    /// `root_name` stands in for the name of the tree's own folder.
    pub fn skill(tree: &Tree, dir: &str, root_name: &str) -> Self {
        // One unreadable skill must not hide the others; installing it gives the error.
        let text = tree.text(&join(dir, SKILL_FILE)).ok().flatten().unwrap_or_default();
        let folder = Some(last_name(dir)).filter(|name| !matches!(*name, "" | ".."));
        Self::new(Nature::Skill, dir, folder.unwrap_or(root_name), text)
    }

    pub fn file(tree: &Tree, nature: Nature, path: &str, name: &str) -> Result<Self> {
        let text = tree.text(path)?.with_context(|| format!("{path} is not a file"))?;
        Self::of_text(nature, path, name, text)
    }

    pub fn of_text(nature: Nature, path: &str, name: &str, mut text: String) -> Result<Self> {
        let mut for_gemini = None;
        if path.ends_with(".toml") {
            for_gemini = dialect::own_gemini_command(&text).filter(|_| nature == Nature::Command);
            text = dialect::from_toml(nature, &text).with_context(|| path.to_owned())?;
        }
        Ok(Self { for_gemini, ..Self::new(nature, path, name, text) })
    }

    /// `name` counts unless the frontmatter has one.
    fn new(nature: Nature, path: &str, name: &str, text: String) -> Self {
        let fields = frontmatter::parse(&text).fields;
        let field = |key| fields.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty());
        // In Copilot's files, `name` is a title.
        let names_itself =
            matches!(nature, Nature::Skill | Nature::Agent) && nature_by_ending(path).is_none();
        // Claude Code calls a skill by its folder, which may have a name that is easier to type.
        let counts = |own: &&str| {
            nature == Nature::Agent || own.contains(|c: char| c.is_ascii_alphanumeric())
        };
        let declared = field("name").filter(|_| names_itself).filter(counts);
        let name = names::slug(declared.unwrap_or(name));
        let internal = fields.get("metadata").map(|metadata| &metadata["internal"]);
        Self {
            nature,
            written: name.clone(),
            name,
            path: path.to_owned(),
            description: field("description").map(str::to_owned),
            is_internal: internal.is_some_and(|mark| mark == true || mark == "true"),
            dialect: PromptDialect::Any,
            only_for: None,
            text,
            for_gemini: None,
        }
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.nature, self.name)
    }

    pub fn is_codex_agent(&self) -> bool {
        self.nature == Nature::Agent && self.path.ends_with(".toml")
    }

    /// Copilot and Codex take their own agents as they are, and Gemini CLI and opencode their commands.
    pub fn address_to(&mut self, assistant: Option<AssistantId>) {
        if let Some(text) = self.for_gemini.take_if(|_| assistant == Some(AssistantId::Gemini)) {
            (self.text, self.dialect) = (text, PromptDialect::Recipient);
        }
        if self.is_codex_agent() {
            self.dialect = PromptDialect::Any;
        }
        let is_own = match assistant {
            Some(AssistantId::Copilot) => self.path.ends_with(".agent.md"),
            Some(AssistantId::Codex) => self.is_codex_agent(),
            Some(AssistantId::Opencode) => {
                self.nature == Nature::Command
                    && self.path.starts_with(".opencode/")
                    && self.path.ends_with(".md")
            }
            _ => false,
        };
        if is_own && self.dialect == PromptDialect::Any {
            self.dialect = PromptDialect::Recipient;
        }
    }

    /// A rule that becomes a skill must not take the place of a skill of that name.
    pub fn part_name(&self) -> String {
        if self.is_on_demand() { format!("{:.59}-rule", self.name) } else { self.name.clone() }
    }

    /// Cursor and Copilot load a rule without paths only when the model or the user asks for it.
    fn is_on_demand(&self) -> bool {
        let is_unbound = |rule: ContextRule<'_>| !rule.is_always && rule.paths.is_empty();
        nature_by_ending(&self.path) == Some(Nature::Context)
            && is_unbound(ContextRule::parse(&self.text))
    }

    /// Equal for two items that install the same. Text that reaches outside its own files means
    /// something else in each `home`.
    pub fn fingerprint(&self, root: &Tree, home: &str) -> Digest {
        let own = || Files::from([(String::new(), Blob::from_text(&self.text))]);
        let files = (self.nature == Nature::Skill).then(|| root.files(&self.path).ok());
        let mut lines = String::new();
        for (path, blob) in files.flatten().unwrap_or_else(own) {
            let is_markdown = path.is_empty() || path.ends_with(".md");
            let is_tied = is_markdown && blob.text().is_ok_and(|text| reaches_out(&text));
            let digest = Digest::of_blob(&blob).map(|it| it.to_string()).unwrap_or_default();
            lines.extend([path.as_str(), " ", &digest, if is_tied { home } else { "" }, "\n"]);
        }
        Digest::of(lines)
    }

    /// The content under its final name. `root` is the folder that its path starts in, and `place`
    /// names that folder for the scan.
    pub fn payload(
        &self,
        root: Option<&Tree>,
        place: &str,
        package: &mut Package,
    ) -> Result<Payload> {
        let (home, place, mut text) = (place, resolved(place, &self.path), self.text.clone());
        if self.nature == Nature::Skill {
            let Some(root) = root else { bail!("{place} is not a folder") };
            let mut files = unused::files(root, &self.path, package)?;
            package.note_read(&place, &files);
            package.follow_links(&self.name, &files, root, home, &self.path);
            if self.name != self.written {
                files.insert(SKILL_FILE.to_owned(), Blob::from_text(&named(&text, &self.name)));
            }
            return Ok(Payload::Skill(files));
        }
        // The source's own copy is shared by all assistants, and so is its hash.
        let stored = root.and_then(|root| root.file(&self.path).ok()?);
        let stored = stored.filter(|blob| blob.bytes().is_ok_and(|it| *it == *text.as_bytes()));
        package.read.insert(place, stored.unwrap_or_else(|| Blob::from_text(&text)));
        if self.dialect != PromptDialect::Claude && self.nature != Nature::Context {
            let (translated, dropped) = dialect::translate(self);
            text = translated.unwrap_or(text);
            let remark = |key| {
                (
                    self.name.clone(),
                    format!("left out: the field \"{key}\", which does not carry over"),
                )
            };
            package.remarks.extend(dropped.iter().map(remark));
        }
        let is_own = self.dialect == PromptDialect::Recipient;
        // In Copilot's files, `name` is a title, which only Copilot may keep.
        let is_titled = !is_own && nature_by_ending(&self.path).is_some();
        if self.nature == Nature::Agent && (self.name != self.written || is_titled) {
            text = named(&text, &self.name);
        }
        Ok(match self.nature {
            Nature::Agent if is_own => Payload::OwnAgent(text),
            Nature::Agent => Payload::Agent(text),
            Nature::Command if is_own => Payload::OwnCommand(text),
            Nature::Command => Payload::Command(text),
            _ => self.rule(package),
        })
    }

    /// A rule that its client loads only on demand is what the others call a skill.
    fn rule(&self, package: &mut Package) -> Payload {
        let rule = ContextRule::parse(&self.text);
        if !self.is_on_demand() {
            return Payload::Context(ContextText {
                id: Some(self.id()),
                text: if rule.paths.is_empty() { rule.body } else { &self.text }.to_owned(),
                readers: self.only_for.map_or_else(|| AssistantId::ALL.to_vec(), |only| vec![only]),
                uniform: self.only_for.is_none(),
                is_one_of_many: false,
            });
        }
        let name = self.part_name();
        let mut fields = Map::from_iter([("name".to_owned(), Value::from(name.as_str()))]);
        let description =
            self.description.clone().unwrap_or_else(|| format!("The {} rule", self.name));
        fields.insert("description".to_owned(), description.into());
        if self.description.is_none() {
            fields.insert("disable-model-invocation".to_owned(), true.into());
        }
        let remark = "applies only on demand, so it becomes a skill whose name ends in -rule";
        package.remarks.push((name, remark.to_owned()));
        let skill = Blob::from_text(&frontmatter::render(&fields, rule.body));
        Payload::Skill(Files::from([(SKILL_FILE.to_owned(), skill)]))
    }
}

/// Whether `text` names its plugin's folders or options, or a file outside its own folder.
pub fn reaches_out(text: &str) -> bool {
    ["CLAUDE_PLUGIN_", "${user_config.", "../"].iter().any(|mark| text.contains(mark))
}

fn named(text: &str, name: &str) -> String {
    let rejoined = frontmatter::with_description_rejoined(text);
    let mut markdown = frontmatter::parse(rejoined.as_deref().unwrap_or(text));
    markdown.fields.shift_insert(0, "name".to_owned(), name.into());
    frontmatter::render(&markdown.fields, markdown.body)
}

/// `path`, which may begin with `../`, from the top of the source.
pub fn resolved(dir: &str, path: &str) -> String {
    match path.strip_prefix("../").or((path == "..").then_some("")) {
        Some(rest) => resolved(parent(dir), rest),
        None => join(dir, path),
    }
}
