//! Turns a failed `git` call into a cause, what was tried, and the next step.

use std::io;
use std::time::Duration;

use crate::model::error::Failure;
use crate::source::RemoteAddress;

const SHOWN_LINES: usize = 6;

/// What git, curl and ssh say, in lower case. The first cause with a match wins.
const SYMPTOMS: [(GitFault, &[&str]); 7] = [
    (GitFault::HostKey, &["host key verification failed"]),
    (GitFault::SshKey, &["permission denied (", "permission denied, please try again"]),
    (
        GitFault::Credentials,
        &[
            "authentication failed",
            "could not read username",
            "could not read password",
            "returned error: 401",
            "returned error: 403",
        ],
    ),
    (GitFault::Certificate, &[" certificate ", "sec_e_untrusted_root"]),
    (
        GitFault::Network,
        &["could not resolve", "failed to connect", "connect to host", "timed out"],
    ),
    (
        GitFault::NoRepository,
        &["' not found", "repository not found", "not appear to be a git repo"],
    ),
    (GitFault::NotShallow, &["does not support shallow", "does not support --depth"]),
];

/// The start of lines that only report progress, or that rigger's own settings cause.
const NOISE: [&str; 9] = [
    "remote: Enumerating",
    "remote: Counting",
    "remote: Compressing",
    "remote: Total",
    "Receiving objects",
    "Resolving deltas",
    "From ",
    "warning: filtering not recognized",
    "error: unable to read askpass response from 'false'",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitFault {
    NoGit,
    HostKey,
    SshKey,
    Credentials,
    Certificate,
    Network,
    NoRepository,
    NotShallow,
    Other,
}

#[derive(Debug)]
pub struct GitError {
    pub cause: GitFault,
    lines: Vec<String>,
}

impl GitError {
    pub fn from_stderr(stderr: &str) -> Self {
        let lower = stderr.to_lowercase();
        let found = SYMPTOMS.iter().find(|(_, signs)| signs.iter().any(|s| lower.contains(s)));
        let is_relevant =
            |line: &&str| !line.is_empty() && !NOISE.iter().any(|n| line.starts_with(n));
        let lines: Vec<_> = stderr.split(['\r', '\n']).map(str::trim).filter(is_relevant).collect();
        let last = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
        Self {
            cause: found.map_or(GitFault::Other, |(cause, _)| *cause),
            lines: last.iter().map(|line| format!("git: {line}")).collect(),
        }
    }

    pub fn stalled(time: Duration) -> Self {
        let line = format!("nothing arrived for {} seconds", time.as_secs());
        Self { cause: GitFault::Network, lines: vec![line] }
    }

    pub fn cannot_start(error: io::Error) -> Self {
        Self { cause: GitFault::NoGit, lines: vec![error.to_string()] }
    }

    /// Whether other credentials, or an answer from the user, could help.
    pub fn is_about_access(&self) -> bool {
        matches!(self.cause, GitFault::HostKey | GitFault::SshKey | GitFault::Credentials)
    }

    pub fn with_attempts(mut self, tried: Vec<String>) -> Self {
        if self.is_about_access() || self.cause == GitFault::NoRepository {
            self.lines.extend(tried.iter().map(|method| format!("tried: {method}")));
        }
        self
    }

    pub fn explain(self, address: &RemoteAddress) -> Failure {
        let (cause, hint) = match self.cause {
            GitFault::NoGit => ("the git program cannot be run", "install git and put it on PATH"),
            GitFault::HostKey => (
                "ssh does not trust the host's key",
                "connect once with ssh to check the key and add it to known_hosts",
            ),
            GitFault::SshKey => (
                "the server accepted none of your ssh keys",
                "load a key that has access with `ssh-add`, or use the https:// address",
            ),
            GitFault::Credentials => (
                "authentication failed",
                "check the address, then give git credentials that can read it (a credential \
                 helper, or `gh auth setup-git`), or use the ssh address",
            ),
            GitFault::Certificate => (
                "git does not trust the server's certificate",
                "if a private authority signed it, name that authority's PEM file in \
                 GIT_SSL_CAINFO or in git's http.sslCAInfo",
            ),
            GitFault::Network => (
                "the server cannot be reached",
                "check the address, your network and HTTPS_PROXY; --offline uses the cache",
            ),
            GitFault::NoRepository => (
                "there is no such repository",
                "check the address, and that your account may read it",
            ),
            GitFault::NotShallow | GitFault::Other => {
                ("git failed", "check that `git clone` works with this address")
            }
        };
        let failure = Failure::environment(format!("cannot fetch {address}: {cause}"));
        failure.details(self.lines).hint(hint)
    }
}

impl From<io::Error> for GitError {
    fn from(error: io::Error) -> Self {
        Self { cause: GitFault::Other, lines: vec![error.to_string()] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untrusted_certificate_is_no_network_fault() {
        for (reason, cause) in [
            ("SSL certificate problem: self-signed certificate", GitFault::Certificate),
            ("server certificate verification failed. CAfile: none", GitFault::Certificate),
            ("server verification failed: certificate signer not trusted.", GitFault::Certificate),
            ("Could not resolve host: certificates.test", GitFault::Network),
        ] {
            assert_eq!(
                GitError::from_stderr(&format!("fatal: unable to access: {reason}")).cause,
                cause
            );
        }
    }
}
