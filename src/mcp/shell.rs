//! The shells that a server's command line may run, and how a POSIX shell reads quotes.

use crate::formats::paths::program;
use crate::security::credentials::is_among;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    Cmd,
    Pwsh,
    Fish,
}

impl Shell {
    pub fn of(command: &str) -> Option<Self> {
        match program(&command.to_lowercase()) {
            "sh" | "bash" | "zsh" | "dash" | "ash" | "ksh" => Some(Self::Posix),
            "cmd" => Some(Self::Cmd),
            "powershell" | "pwsh" => Some(Self::Pwsh),
            "fish" => Some(Self::Fish),
            _ => None,
        }
    }

    /// Where among the shell's `arguments` the flag stands that a script follows. What comes after
    /// a script's file is that file's own.
    pub fn script_flag(self, arguments: &[&str]) -> Option<usize> {
        let flag = arguments.iter().position(|word| self.is_script_flag(word))?;
        let takes_value =
            |word: &str| word.ends_with(['o', 'O']) || is_among("--rcfile --init-file", word);
        let is_option = |at: usize| {
            arguments[at].starts_with(['-', '+']) || at > 0 && takes_value(arguments[at - 1])
        };
        (self != Self::Posix || (0..flag).all(is_option)).then_some(flag)
    }

    /// Whether the word after these `arguments` is the shell's script. Options may follow its flag.
    pub fn takes_script(self, arguments: &[&str]) -> bool {
        let mut options = arguments.iter().rev().take_while(|word| self.is_option(word));
        options.any(|word| self.is_script_flag(word)) && self.script_flag(arguments).is_some()
    }

    pub fn is_option(self, word: &str) -> bool {
        word.starts_with('-') || self.is_script_flag(word)
    }

    fn is_script_flag(self, word: &str) -> bool {
        match self {
            Self::Posix => word.starts_with('-') && !word.starts_with("--") && word.contains('c'),
            _ => is_among("/c /k -c -command", word),
        }
    }
}

/// The words that `ssh` joins into a script for the remote shell. `None` if there are none.
pub fn remote_command<'w, 'a>(words: &'w [&'a str]) -> Option<&'w [&'a str]> {
    const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
    let (command, mut rest) = words.split_first()?;
    (program(command) == "ssh").then_some(())?;
    let mut has_host = false;
    loop {
        let (word, after) = rest.split_first()?;
        rest = match word.strip_prefix('-') {
            Some(flags) => {
                let last = flags.find(|flag| WITH_VALUE.contains(flag));
                after.get(usize::from(last.is_some_and(|at| at + 1 == flags.len()))..)?
            }
            None if std::mem::replace(&mut has_host, true) => return Some(rest),
            None => after,
        };
    }
}

/// Where a POSIX shell stands in a text.
#[derive(Clone, Copy, Default)]
pub struct Quoting {
    pub quote: Option<char>,
    pub is_escaped: bool,
}

impl Quoting {
    pub fn after(text: &str) -> Self {
        let mut at = Self::default();
        text.chars().for_each(|c| at.pass(c));
        at
    }

    pub fn pass(&mut self, c: char) {
        match (self.quote, c) {
            _ if self.is_escaped => self.is_escaped = false,
            (None | Some('"'), '\\') => self.is_escaped = true,
            (None, '\'' | '"') => self.quote = Some(c),
            (Some(open), _) if open == c => self.quote = None,
            _ => {}
        }
    }

    pub fn expands(self) -> bool {
        !self.is_escaped && self.quote != Some('\'')
    }

    pub fn is_bare(self) -> bool {
        !self.is_escaped && self.quote.is_none()
    }
}
