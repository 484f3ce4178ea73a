//! A registry's server as a table of `[servers]`. The table holds all that `sync` needs: settings
//! are written out, and secrets are references.

use anyhow::Result;
use serde_json::{Value, json};

use super::ways;
use crate::bundle::manifest::default_values;
use crate::catalog::package::{Package, Payload};
use crate::catalog::server::ServerSpec;
use crate::catalog::server_json::{Runnable, ServerJson, VIA};
use crate::engine::session::Session;
use crate::formats::json::JsonObject;
use crate::formats::merge;
use crate::formats::variables::{self, BRACED};
use crate::mcp::input::{Binding, Bindings, InputKind};
use crate::mcp::template::{Bound, MachineFolder};
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::resolve::answers::{self, Answers};
use crate::resolve::bind::{Binder, WORKSPACE};
use crate::security::credentials;
use crate::store::lockfile::portable_binding;
use crate::store::manifest::Provenance;
use crate::sys::machine::is_standard_variable;

/// A table, and what went into it.
#[derive(Clone)]
pub struct Made {
    pub table: JsonObject,
    pub via: String,
    /// Those that are written into the table.
    pub settings: Bindings,
    /// The answers for the secrets that are new.
    pub secrets: Bindings,
    pub remarks: Vec<String>,
    pub cautions: Vec<String>,
}

/// The answers that made `table`. A secret's own answer is its line's, so here it only counts as given.
pub fn answers_in(table: &JsonObject, from: &Provenance) -> Bindings {
    let mut given = Bindings::new();
    for field in credentials::fields(&table.clone().into()) {
        let names = variables::references(&field.text, BRACED).map(|it| it.name.to_owned());
        let names = names.filter(|name| !is_standard_variable(name));
        given.extend(names.map(|name| (name.clone(), Binding::Variable(name))));
    }
    let settings = from.settings.iter().map(|(name, value)| (name.clone(), default_values(value)));
    let all = settings.chain([(VIA.to_owned(), vec![from.via.clone()])]);
    given.extend(all.map(|(name, values)| (name, Binding::Values(values))));
    given
}

pub struct Maker<'a> {
    pub session: &'a Session<'a>,
    pub site: &'a Site,
    pub id: QualifiedId,
}

impl Maker<'_> {
    /// Each input is answered from the flags, else as before, else by asking.
    pub fn make(&self, file: &ServerJson, former: &Bindings, flags: &Answers) -> Result<Made> {
        let Self { session, site, id } = self;
        let mut given = former.clone();
        given.extend(flags.to_bindings());
        let way = ways::choose(session, id, file, &given)?;
        let mapped = file.map(way, &given)?;
        let mut made = Made {
            remarks: ways::remarks(file, way, &mapped),
            cautions: mapped.cautions,
            via: way.label.clone(),
            table: JsonObject::new(),
            settings: Bindings::new(),
            secrets: Bindings::new(),
        };
        let spec = match mapped.runnable {
            Runnable::Server(spec) => *spec,
            Runnable::Bundle { url, sha256 } => {
                made.table = bundle(&url, &sha256);
                return Ok(made);
            }
        };
        let mut package = Package { inputs: spec.inputs.clone(), ..Package::default() };
        package.add(id.name(), Payload::Server(Box::new(spec.server.clone())));
        for input in &spec.inputs {
            let (name, is_setting) = (&input.name, matches!(input.kind, InputKind::Setting(_)));
            let known = former.get(name).filter(|binding| answers::still_fits(input, binding));
            let answer = match (flags.for_input(input, &session.machine, site)?, known) {
                (None, Some(_)) if !is_setting => None,
                (None, Some(known)) => Some(known.clone()),
                (None, None) => session.answer((site, id), input, true, true)??,
                (answer, _) => answer,
            };
            let Some(answer) = answer else { continue };
            answers::check_landing(&package, input, &answer)?;
            match answer {
                _ if !is_setting => made.secrets.insert(name.clone(), answer),
                Binding::Values(_) => made
                    .settings
                    .insert(name.clone(), portable_binding(&answer, &session.machine, site)),
                Binding::Variable(variable) => {
                    let reference = Binding::Values(vec![format!("${{{variable}}}")]);
                    made.settings.insert(name.clone(), reference)
                }
                Binding::Command(_) | Binding::Launcher => {
                    let why = format!("\"{name}\" is a setting, which no command can fetch");
                    let hint = format!("export it, and pass --secret-env {name}=<VAR_NAME>");
                    return Err(Failure::request(why).hint(hint).into());
                }
            };
        }
        made.table = self.written(&spec, &made.settings)?;
        Ok(made)
    }

    /// What `file` gave with these answers, before anyone edited it.
    pub fn remake(
        &self,
        file: &ServerJson,
        from: &Provenance,
        given: &Bindings,
    ) -> Result<JsonObject> {
        let mut settings = given.clone();
        settings.retain(|name, _| from.settings.contains_key(name));
        match file.map(file.way(&from.via)?, given)?.runnable {
            Runnable::Server(spec) => self.written(&spec, &settings),
            Runnable::Bundle { url, sha256 } => Ok(bundle(&url, &sha256)),
        }
    }

    fn written(&self, spec: &ServerSpec, settings: &Bindings) -> Result<JsonObject> {
        let folder = &|folder| {
            Bound::text(if folder == MachineFolder::Home { "${HOME}" } else { WORKSPACE })
        };
        let is_anchored = *self.site != Site::User;
        let binder = Binder { inputs: &spec.inputs, bindings: settings, folder, is_anchored };
        Ok(binder.server(&spec.server)?.map(|_, text| text.to_string()).to_claude_config())
    }
}

fn bundle(url: &str, sha256: &str) -> JsonObject {
    JsonObject::from_iter([("bundle".to_owned(), json!(url)), ("sha256".to_owned(), json!(sha256))])
}

/// `new` with what the user has changed in `own` since `base`. An `Err` is a key that both changed.
pub fn merged(base: &JsonObject, own: &JsonObject, new: &JsonObject) -> Result<JsonObject, String> {
    let mut table = JsonObject::new();
    for key in own.keys().chain(new.keys()) {
        let value = match [base, own, new].map(|table| table.get(key)) {
            sides if let Some(chosen) = merge::choose(sides) => chosen.cloned(),
            [base, Some(Value::Object(own)), Some(Value::Object(new))] => {
                let base = base.and_then(Value::as_object).cloned().unwrap_or_default();
                Some(merged(&base, own, new).map_err(|inner| format!("{key}.{inner}"))?.into())
            }
            _ => return Err(key.clone()),
        };
        table.extend(value.map(|value| (key.clone(), value)));
    }
    Ok(table)
}
