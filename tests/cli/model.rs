//! Random sequences of commands and edits, checked against what a user may expect after each.
//!
//! `RIGGER_MODEL_SEEDS=100..600` runs other seeds than the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rigger::testing::{Address, AssistantId, Machine, Record, load_state};
use serde_json::{Value, json};

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, files_containing, read, write};
use crate::support::world::{self, ENTRIES, Picture, USER_FILES, assert_same};

const EMPTY: &str = "empty folder";
/// The user may make this folder, and an agent in it that has an entry's name.
const AGENTS: &str = "my app/.claude/agents";
const STEPS: usize = 30;
const CANARY: &str = "canary-7f3a9c51e2";
/// In a file that rigger installed, the sign of an edit.
const TAMPERED: &str = "tampered";
/// What is added to a server's entry: a person's variable, a setting, and what clients save there.
/// `claude` keeps only the first two.
const ADDED_KEYS: [&[&str]; 4] = [&["env", "MINE"], &["timeout"], &["enabled"], &["tools"]];

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).cloned()
    }
}

struct Model {
    sandbox: Sandbox,
    catalog: TestCatalog,
    version: usize,
    dice: Dice,
    /// What the machine would hold had rigger never run.
    pristine: Picture,
    /// Files that the user made or edited where rigger installs, with a text that each must keep.
    work: BTreeMap<PathBuf, String>,
    /// The texts of the files that the user made.
    made: BTreeSet<String>,
    made_agents: bool,
    has_edited_manifest: bool,
    is_behind_manifest: bool,
    /// The machine before each command since the user's last edit.
    past: Vec<Picture>,
    story: String,
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.story);
        }
    }
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("TOKEN", CANARY);
        fake_claude::install(&sandbox);
        if !seed.is_multiple_of(3) {
            world::move_in(&sandbox);
        }
        if seed % 4 != 3 {
            sandbox.commit(&sandbox.project);
        }
        let mut catalog = TestCatalog::new(&sandbox, "team");
        world::publish(&mut catalog, 1);
        catalog.register(&sandbox, "team");
        Self {
            pristine: world::picture(&sandbox),
            sandbox,
            catalog,
            version: 1,
            dice: Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
            work: BTreeMap::new(),
            made: BTreeSet::new(),
            made_agents: false,
            has_edited_manifest: false,
            is_behind_manifest: false,
            past: Vec::new(),
            story: format!("seed {seed}\n"),
        }
    }

    fn step(&mut self, number: usize) {
        let scope = ["user", "project", "local"][self.dice.below(3)];
        let ids: BTreeSet<_> = (0..3).filter_map(|_| self.dice.pick(ENTRIES)).collect();
        let ids = Vec::from_iter(ids).join(" ");
        let assistant = self.dice.pick(AssistantId::ALL).unwrap();
        let record = self.dice.pick(&self.records()).map(|record| {
            let only = [String::new(), format!("--assistant {}", record.assistant)];
            format!("{} --scope {} {}", record.id, record.site.scope(), only[number % 2])
        });
        match self.dice.below(22) {
            0..3 => {
                _ = self.command(&format!(
                    "install {ids} --scope {scope} --assistant claude,{assistant}"
                ))
            }
            3 => {
                _ = self.command(&format!(
                    "install {} --scope {scope} --assistant {assistant}",
                    self.catalog.path()
                ))
            }
            4 => {
                _ = self.command(&format!(
                    "install team/{} --scope {scope} --assistant {assistant}",
                    ENTRIES[number % 5]
                ))
            }
            5 | 6 => {
                self.version += 1;
                world::publish(&mut self.catalog, self.version);
                self.command(&format!("update --scope {scope}"));
            }
            7 | 8 => _ = self.command(&format!("remove {}", record.as_deref().unwrap_or("--all"))),
            9 => _ = self.command(&format!("sync --scope {scope}")),
            18 | 19 => {
                let (verb, id) =
                    (["disable", "enable"][number % 2], self.dice.pick(ENTRIES).unwrap());
                self.command(&format!("{verb} {id} --scope {scope}"));
            }
            20 | 21 => self.edit_manifest(scope),
            10 | 11 => _ = self.command("undo"),
            12 => self.edit_shared_file(number),
            13 | 14 => self.add_to_server(),
            _ => self.edit_installed_file(number),
        }
        self.check_tells_the_truth();
        self.git_sees_the_teams_files_and_no_personal_one();
    }

    /// Deletes a line or adds one, and syncs. If that is refused, the edit is taken back.
    fn edit_manifest(&mut self, scope: &str) {
        let file = match scope {
            "user" => world::own_dir(&self.sandbox).join("rigger.toml"),
            "project" => self.sandbox.project.join("rigger.toml"),
            _ => self.sandbox.project.join("rigger.local.toml"),
        };
        let Ok(text) = fs::read_to_string(&file) else { return };
        let key = format!("\"team/{}\"", self.dice.pick(ENTRIES).unwrap());
        let others = text.split_inclusive('\n').filter(|line| !line.starts_with(&key));
        let edited = match text.lines().filter(|line| line.starts_with("\"team/")).count() {
            _ if !text.contains(&key) => format!("{text}{key} = {{ assistants = [\"claude\"] }}\n"),
            2.. => others.collect(),
            _ => return,
        };
        self.story += &format!("{} becomes:\n{edited}", file.display());
        write(&file, &edited);
        if self.command(&format!("sync --scope {scope}")) {
            self.has_edited_manifest = true;
        } else {
            write(&file, text);
        }
        self.past.clear();
    }

    /// Where the manifest asks for something else than the lock has.
    fn disagreements(&self, scope: &str) -> Vec<String> {
        let run = self.rigger(&format!("sync --check --offline --json --scope {scope}"));
        let report = run.json();
        let lines = report["conflicts"].as_array().into_iter().flatten().filter_map(Value::as_str);
        lines.filter(|line| line.contains(" ask")).map(str::to_owned).collect()
    }

    fn git_sees_the_teams_files_and_no_personal_one(&self) {
        let Sandbox { project, .. } = &self.sandbox;
        if !project.join(".git").exists() {
            return;
        }
        let seen = self.sandbox.git(project, "ls-files --cached --others --exclude-standard");
        let seen: BTreeSet<_> = seen.lines().map(|name| project.join(name)).collect();
        for record in self.records() {
            let claimed = record.claims.iter().map(|claim| claim.address.file().to_owned());
            for file in claimed.chain(files_of(&record)).filter(|file| file.is_file()) {
                if file.starts_with(project) && !file.ends_with("info/exclude") {
                    assert_eq!(seen.contains(&file), !record.site.is_local(), "{file:?}");
                }
            }
        }
    }

    fn rigger(&self, line: &str) -> Run {
        self.sandbox.rigger(line).never_says(CANARY).never_says("panicked")
    }

    fn command(&mut self, line: &str) -> bool {
        // A personal entry follows the team's line only at its own next sync.
        let is_personal = line.contains("--scope local") && !line.starts_with("sync");
        let behind_team = if is_personal { self.disagreements("local") } else { Vec::new() };
        let overwrites = self.dice.below(3) == 0;
        let line =
            format!("{line} -y --json --diff{}", if overwrites { " --overwrite" } else { "" });
        let before = world::picture(&self.sandbox);
        let added = self.added_keys();
        let run = self.rigger(&line);
        self.story += &format!("rigger {line} => {:?}\n{}", run.code, run.stderr);
        let (after, result) = (world::picture(&self.sandbox), run.json());
        assert!(result["error"].is_null() || run.code == Some(2), "{}", run.output());
        if result["outcome"] != "applied" {
            assert_same(&before, &after, "nothing was applied");
        } else if !line.starts_with("undo") {
            self.past.push(before);
        } else if let Some(mut earlier) = self.past.pop() {
            // A folder of rigger's that the user had emptied may go.
            earlier.retain(|name, text| text != EMPTY || after.contains_key(name));
            assert_same(&earlier, &after, "undone");
        }
        self.users_work_is_intact(overwrites);
        for (address, key, value) in added {
            let may_go = entry_at(&address).is_null() || (overwrites && key == ADDED_KEYS[0]);
            assert!(may_go || key_at(&address, key) == value, "{key:?} of {address:?} is lost");
        }
        // Undoing a sync leaves the hand edit that led to it.
        self.is_behind_manifest |= self.has_edited_manifest && line.starts_with("undo");
        let is_settled = run.code == Some(0) && !line.starts_with("undo");
        if let Some(scope) =
            result["scope"].as_str().filter(|_| is_settled && !self.is_behind_manifest)
        {
            let mut found = self.disagreements(scope);
            found.retain(|it| !behind_team.contains(it));
            assert!(found.is_empty(), "{found:?}");
        }
        run.code == Some(0)
    }

    fn add_to_server(&mut self) {
        let servers: Vec<_> = self.records().iter().flat_map(servers_of).collect();
        let Some(address) = self.dice.pick(&servers) else { return };
        let choice = self.dice.below(if address.file().ends_with(".claude.json") { 2 } else { 4 });
        let value = [json!("1"), json!(5), json!(false), json!(["*"])][choice].clone();
        self.story += &format!("{address:?} gains {:?}\n", ADDED_KEYS[choice]);
        let format = address.document().unwrap().format;
        world::set_key_as(format, address.file(), &path_to(&address, ADDED_KEYS[choice]), value);
        self.past.clear();
    }

    fn added_keys(&self) -> Vec<(Address, &'static [&'static str], Value)> {
        let mut found = Vec::new();
        for address in self.records().iter().flat_map(servers_of) {
            found.extend(ADDED_KEYS.map(|key| (address.clone(), key, key_at(&address, key))));
        }
        found.retain(|(_, _, value)| !value.is_null());
        found
    }

    fn users_work_is_intact(&mut self, overwrites: bool) {
        let history = world::own_dir(&self.sandbox).join("history");
        self.work.retain(|path, text| {
            let is_intact = fs::read_to_string(path).is_ok_and(|found| found.contains(&*text));
            let is_saved = || overwrites && !files_containing(&history, text).is_empty();
            assert!(is_intact || is_saved(), "{} is lost", path.display());
            is_intact
        });
        for (name, _) in USER_FILES.iter().filter(|(name, _)| self.pristine.contains_key(*name)) {
            let found = read(self.sandbox.root.join(name));
            let mut rest = found.chars();
            let is_within = self.pristine[*name].chars().all(|c| rest.any(|other| other == c));
            assert!(is_within, "{name} has lost some of {:?}: {found:?}", self.pristine[*name]);
        }
    }

    fn edit_shared_file(&mut self, number: usize) {
        let (name, _) = self.dice.pick(USER_FILES).unwrap();
        let Some(pristine) = self.pristine.get_mut(name) else { return };
        let edit = |text: &str| text.replacen("mine", &format!("mine{number}"), 1);
        *pristine = edit(pristine);
        let path = self.sandbox.root.join(name);
        write(&path, edit(&read(&path)));
        self.story += &format!("edit {name}\n");
        self.past.clear();
    }

    fn edit_installed_file(&mut self, number: usize) {
        let mut files: Vec<_> = self.records().iter().flat_map(files_of).collect();
        files.retain(|file| file.exists() && !file.ends_with("marketplace.json"));
        let Some(file) = self.dice.pick(&files) else { return };
        let own = format!("the user's file {number}.");
        let sign = format!("{TAMPERED} {number}.");
        let (path, text) = match self.dice.below(5) {
            // `claude` refuses to install a plugin whose manifest is no longer JSON.
            0 if file.ends_with("plugin.json") => return,
            0 => (file.clone(), Some(format!("{}\n{sign}", read(&file)))),
            // No version changes this line, so an update merges the edit.
            4 if read(&file).contains("About ") => {
                (file.clone(), Some(read(&file).replacen("About ", &format!("About {sign}"), 1)))
            }
            1 => (file, None),
            2 => (file.with_file_name(format!("own-{number}.txt")), Some(own.clone())),
            _ => (self.sandbox.root.join(AGENTS).join("helper.md"), Some(own.clone())),
        };
        if text.as_ref() == Some(&own) && (path.exists() || self.is_claimed(&path)) {
            return;
        }
        self.story += &format!("{} becomes {text:?}\n", path.display());
        self.made.insert(own);
        self.past.clear();
        match text {
            Some(text) => {
                self.made_agents |= !path.parent().unwrap().exists();
                write(&path, &text);
                self.work.insert(path, if text.contains(&sign) { sign } else { text });
            }
            None => {
                fs::remove_file(&path).unwrap();
                self.work.remove(&path);
            }
        }
    }

    fn is_claimed(&self, path: &Path) -> bool {
        self.records().iter().flat_map(files_of).any(|file| file == path)
    }

    fn records(&self) -> Vec<Record> {
        let machine = Machine::bare(self.sandbox.home.clone(), self.sandbox.project.clone());
        let mut state = load_state(&machine).unwrap();
        state.open_if(&machine, |_| true).unwrap();
        state.records.values().map(|record| (**record).clone()).collect()
    }

    fn check_tells_the_truth(&self) {
        let is_sound = |file: &PathBuf| {
            fs::read_to_string(file)
                .is_ok_and(|text| !text.contains(TAMPERED) && !self.made.contains(&text))
        };
        let verdict = |record: &Record| {
            let key = format!("{} {} {}", record.id, record.assistant, record.site.scope());
            let runs_as_installed = |server: &Address| key_at(server, ADDED_KEYS[0]).is_null();
            let is_intact = files_of(record).iter().all(is_sound)
                && servers_of(record).iter().all(runs_as_installed);
            (key, is_intact)
        };
        let expected: BTreeMap<_, _> = self.records().iter().map(verdict).collect();
        let run = self.rigger("check --json");
        let told = |entry: &serde_json::Value| {
            let key = ["id", "assistant", "scope"].map(|key| entry[key].as_str().unwrap());
            (key.join(" "), entry["status"] == "ok")
        };
        let result = run.json();
        let entries = result["entries"].as_array().unwrap_or_else(|| panic!("{}", run.output()));
        assert_eq!(expected, entries.iter().map(told).collect(), "{}", run.output());
        run.exits(if expected.values().all(|is_ok| *is_ok) { 0 } else { 3 });
    }

    fn finish(&mut self) {
        for scope in ["local", "project", "user"] {
            self.rigger(&format!("remove --all --scope {scope} -y --overwrite")).ok();
            self.users_work_is_intact(true);
        }
        let mut found = world::picture(&self.sandbox);
        found
            .retain(|name, text| !(self.made.contains(text) || self.made_agents && name == AGENTS));
        assert_same(&self.pristine, &found, "after removing everything");
        let calls = fake_claude::calls(&self.sandbox);
        assert!(calls.iter().all(|call| !call.args.concat().contains(CANARY)));
    }
}

fn servers_of(record: &Record) -> Vec<Address> {
    let addresses = record.claims.iter().map(|claim| claim.address.clone());
    addresses.filter(|address| address.keys().last().is_some_and(|name| name == "api")).collect()
}

fn path_to<'a>(address: &'a Address, key: &[&'a str]) -> Vec<&'a str> {
    address.keys().iter().map(String::as_str).chain(key.iter().copied()).collect()
}

fn key_at(address: &Address, key: &[&str]) -> Value {
    world::value_as(address.document().unwrap().format, address.file(), &path_to(address, key))
}

fn entry_at(address: &Address) -> Value {
    key_at(address, &[])
}

fn files_of(record: &Record) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for claim in &record.claims {
        match (&claim.address, claim.fingerprint.files()) {
            (Address::Path(dir), Some(names)) => {
                files.extend(names.keys().map(|name| dir.join(name)))
            }
            (Address::Path(file), None) => files.push(file.clone()),
            _ => {}
        }
    }
    files
}

#[test]
fn random_commands_and_edits_lose_nothing_and_leave_nothing() {
    let seeds = std::env::var("RIGGER_MODEL_SEEDS").unwrap_or_else(|_| "0..5".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let play = |seed| {
        let mut model = Model::new(seed);
        for number in 0..STEPS {
            model.step(number);
            for dir in [&model.sandbox.home, &model.sandbox.project] {
                assert_eq!(files_containing(dir, CANARY), [] as [PathBuf; 0]);
            }
        }
        model.finish();
    };
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let failed: Vec<u64> =
        seeds.filter(|seed| std::panic::catch_unwind(|| play(*seed)).is_err()).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}
