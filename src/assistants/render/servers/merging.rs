//! A project's server and the user's of the same name, in a client that makes one of the two.

use std::path::PathBuf;

use serde_json::Value;

use super::{Merges, Servers};
use crate::assistants::output::Output;
use crate::assistants::product::ClientSite;
use crate::formats::json::JsonObject;
use crate::mcp::server::{Server, Transport};
use crate::model::error::Failure;
use crate::model::names::Site;

impl Servers {
    /// Objects to an entry that would do harm together with its namesake at the other scope.
    pub(super) fn check_namesake(&self, out: &mut Output<'_>, name: &str, entry: &JsonObject) {
        if self.merges == Merges::Nothing {
            return;
        }
        let other = match out.site {
            Site::User => out.machine.project_root(None).ok().map(Site::Project),
            _ => Some(Site::User),
        };
        let Some(other) = other else { return };
        for (file, _, theirs) in self.entries(&ClientSite { site: &other, ..**out }, Some(name)) {
            let (user, project) =
                if other == Site::User { (&theirs, entry) } else { (entry, &theirs) };
            if let Some(harm) = self.harm(user, project) {
                let file = out.machine.show(&file, out.site);
                let text =
                    format!("{} would merge it with {name} in {file}, and {harm}", out.title());
                out.object(Failure::request(text).hint("remove or rename that server first"));
            }
        }
    }

    /// The harm that the servers in a project's files do, whoever wrote them.
    pub fn harmful_merges(&self, at: &ClientSite<'_>) -> Vec<String> {
        if self.merges == Merges::Nothing || !matches!(at.site, Site::Project(_)) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (file, name, user) in self.entries(&ClientSite { site: &Site::User, ..*at }, None) {
            let projects = self.entries(at, Some(&name));
            let harm = projects.iter().find_map(|(.., project)| self.harm(&user, project));
            found.extend(harm.map(|harm| {
                let (client, file) = (at.title(), at.machine.show(&file, at.site));
                format!("{client} would merge the project's {name} with yours in {file}, and {harm}; remove or rename one")
            }));
        }
        found
    }

    /// The entries in its own files, or only those with this name. A file that cannot be read
    /// merges with nothing.
    fn entries(
        &self,
        at: &ClientSite<'_>,
        only: Option<&str>,
    ) -> Vec<(PathBuf, String, JsonObject)> {
        let mut found = Vec::new();
        for document in self.own_documents(at) {
            let Ok(config) = at.read(&document) else { continue };
            let table = config[self.key].as_object().into_iter().flatten();
            for (name, entry) in table.filter(|(name, _)| only.is_none_or(|it| it == *name)) {
                if let Value::Object(entry) = entry {
                    found.push((document.file.clone(), name.clone(), entry.clone()));
                }
            }
        }
        found
    }

    fn harm(&self, user: &JsonObject, project: &JsonObject) -> Option<String> {
        let is_total = self.merges == Merges::Everything;
        let has_arguments = user.get("args").and_then(|it| it.get(0)).is_some();
        if is_total && has_arguments && project.contains_key("command") {
            return Some("start it with the arguments of both".to_owned());
        }
        let meant = |entry: &JsonObject| {
            let mut entry = entry.clone();
            self.decode(&mut entry);
            Server::from_config(&entry).ok().map(|server| server.transport)
        };
        let (yours, theirs, target) = match (meant(user)?, meant(project)?) {
            (
                Transport::Stdio { command, args, env },
                Transport::Stdio { command: other, args: other_args, env: theirs },
            ) if (&command, &args) != (&other, &other_args) => (env, theirs, "command"),
            (
                Transport::Remote { url, headers, .. },
                Transport::Remote { url: other, headers: theirs, .. },
            ) if is_total && url != other => (headers, theirs, "URL"),
            _ => return None,
        };
        let key = yours.keys().find(|key| !theirs.contains_key(*key))?;
        Some(format!("pass your {key} to the project's {target}"))
    }
}
