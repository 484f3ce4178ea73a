//! A throwaway machine: a home, a project, a folder of programs, and nothing inherited.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// The benchmark names a release binary, so that it need not be optimized itself.
pub const RIGGER: &str = match option_env!("RIGGER_BINARY") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_rigger"),
};

pub struct Sandbox {
    _dir: tempfile::TempDir,
    pub root: PathBuf,
    /// Both `HOME` and `RIGGER_HOME`.
    pub home: PathBuf,
    /// The working folder of every command.
    pub project: PathBuf,
    /// First on `PATH`.
    pub bin: PathBuf,
    pub env: BTreeMap<String, OsString>,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(dir.path()).unwrap();
        // The spaces keep every test honest about quoting.
        let [home, project, bin] = ["my home", "my app", "bin"].map(|name| root.join(name));
        for folder in [&home, &project, &bin] {
            fs::create_dir(folder).unwrap();
        }
        let git = which::which("git").ok().and_then(|git| Some(git.parent()?.to_owned()));
        let system = match std::env::var_os("SystemRoot") {
            Some(windows) => vec![Path::new(&windows).join("System32")],
            None => vec!["/usr/bin".into(), "/bin".into()],
        };
        let path = [bin.clone()].into_iter().chain(git).chain(system);
        let mut env = BTreeMap::from([
            ("PATH".to_owned(), std::env::join_paths(path).unwrap()),
            ("HOME".to_owned(), home.clone().into()),
            ("RIGGER_HOME".to_owned(), home.clone().into()),
            // No address, so that no test can reach the public registry or OSV by default.
            ("RIGGER_REGISTRY".to_owned(), "none".into()),
            ("RIGGER_OSV_URL".to_owned(), "none".into()),
            // Nor can the machine's own npm, uv or docker be asked for a version.
            ("RIGGER_LOOKUP_TIMEOUT".to_owned(), "0".into()),
            ("NO_COLOR".to_owned(), "1".into()),
            ("GIT_CONFIG_NOSYSTEM".to_owned(), "1".into()),
        ]);
        if cfg!(windows) {
            let inherit = |name: &str| Some((name.to_owned(), std::env::var_os(name)?));
            env.extend(
                ["SystemRoot", "ComSpec", "PATHEXT", "TEMP"].into_iter().filter_map(inherit),
            );
            env.insert("HOME".to_owned(), home.to_str().unwrap().replace('\\', "/").into());
            env.insert("USERPROFILE".to_owned(), home.clone().into());
        }
        Self { _dir: dir, root, home, project, bin, env }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Any program, run in the project with only the sandbox's environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// `rigger` with `line` split as a shell would.
    pub fn rigger_command(&self, line: &str) -> Command {
        let mut command = self.command(RIGGER);
        command.args(words(line));
        command
    }

    pub fn rigger(&self, line: &str) -> Run {
        Run::of(&mut self.rigger_command(line))
    }

    /// Puts `program` on the sandbox's `PATH`.
    pub fn provide(&self, name: &str, program: impl AsRef<Path>) {
        #[cfg(unix)]
        std::os::unix::fs::symlink(program, self.bin.join(name)).unwrap();
        #[cfg(windows)]
        fs::copy(program, self.bin.join(name).with_extension("exe")).unwrap();
    }

    pub fn git(&self, dir: &Path, line: &str) -> String {
        need_git();
        let mut command = self.command("git");
        command.current_dir(dir).args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
        ]);
        command.args(["-c", "init.defaultBranch=main"]).args(words(line));
        Run::of(&mut command).ok().stdout.trim().to_owned()
    }

    /// Commits everything in `dir`, making it a repository first, and returns the commit.
    pub fn commit(&self, dir: &Path) -> String {
        for step in ["init -q", "add -A", "commit -q --allow-empty -m change"] {
            self.git(dir, step);
        }
        self.git(dir, "rev-parse HEAD")
    }
}

/// `line` split as a shell would, except that on Windows a backslash is a part of a path.
fn words(line: &str) -> Vec<String> {
    let line = if cfg!(windows) { line.replace('\\', "\0") } else { line.to_owned() };
    shlex::split(&line).unwrap().iter().map(|word| word.replace('\0', "\\")).collect()
}

/// `.ci/windows` knows the tests that it leaves out by this message.
pub fn need_git() {
    which::which(format!("git{}", std::env::consts::EXE_SUFFIX)).expect("this test needs git");
}

/// A finished process, with chainable assertions that show its whole output on failure.
#[derive(Debug, Clone)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Results: `text` is on stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is missing from stdout:\n{self:#?}");
        self
    }

    /// Diagnostics: `text` is on stderr.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is missing from stderr:\n{self:#?}");
        self
    }

    /// Searches both streams; `prints` and `complains` each search one.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "{text:?} is missing from:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "{text:?} is in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }
}

/// Writes a file and the folders above it.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn write_executable(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    write(&path, content);
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    fs_err::read_to_string(path).unwrap()
}

#[track_caller]
pub fn read_json(path: impl AsRef<Path>) -> Value {
    let text = read(path);
    rigger::testing::json::parse(&text, rigger::testing::json::JsonDialect::Jsonc)
        .unwrap()
        .unwrap()
        .to_value()
}

/// Every file, link and empty folder below `dir` with its content, except `.git` and rigger's own
/// folders.
pub fn snapshot(dir: &Path) -> BTreeMap<String, String> {
    let is_own = |entry: &walkdir::DirEntry| {
        [".git", "agent-rigger"].iter().any(|name| entry.file_name() == *name)
    };
    let mut found = BTreeMap::new();
    for entry in
        walkdir::WalkDir::new(dir).min_depth(1).into_iter().filter_entry(|entry| !is_own(entry))
    {
        let entry = entry.unwrap();
        let content = if entry.path_is_symlink() {
            format!("link to {}", fs::read_link(entry.path()).unwrap().display())
        } else if entry.file_type().is_file() {
            let mark =
                if rigger::testing::platform::is_executable(&fs::metadata(entry.path()).unwrap()) {
                    "executable: "
                } else {
                    ""
                };
            format!("{mark}{}", String::from_utf8_lossy(&fs::read(entry.path()).unwrap()))
        } else if fs::read_dir(entry.path()).unwrap().next().is_none() {
            "empty folder".to_owned()
        } else {
            continue;
        };
        found.insert(
            entry.path().strip_prefix(dir).unwrap().to_string_lossy().replace('\\', "/"),
            content,
        );
    }
    found
}

/// The files below `dir`, rigger's own included, that hold `text`.
pub fn files_containing(dir: &Path, text: &str) -> Vec<PathBuf> {
    let holds = |path: &Path| {
        fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    };
    let files = walkdir::WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).filter(|path| holds(path)).collect()
}
