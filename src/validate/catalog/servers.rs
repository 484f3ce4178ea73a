//! An mcp entry: its `config` under the shared rules, its inputs, or its bundle.

use std::path::Path;

use anyhow::Context;
use foldhash::HashSet;

use super::{DeclaredEntry, path_at};
use crate::catalog::Catalog;
use crate::catalog::server::ServerSpec;
use crate::formats::json::{JsonField, Node, NodeKind};
use crate::formats::shape::{NodeAt, did_you_mean};
use crate::formats::variables::{self, PORTABLE};
use crate::mcp::input::InputKind;
use crate::mcp::rules;
use crate::mcp::server::{Server, ServerShape, Transport};
use crate::mcp::template::Template;
use crate::model::diagnostic::Diagnostic;
use crate::resolve::bind::WORKSPACE;
use crate::security::credentials;
use crate::sys::digest;
use crate::sys::machine;
use crate::validate::report::FileReport;
use crate::validate::{bundle, document};

pub fn check_config(declared: &DeclaredEntry, spec: &ServerSpec, out: &mut Vec<Diagnostic>) {
    let config = declared.at("config");
    let node = in_claude_shape(config.node, &spec.server);
    let context = rules::RuleContext { shared: true, plugin: None };
    let mut found = Vec::new();
    rules::claude_server(declared.entry.name(), &node, &config.path, &context, &mut found);
    out.extend(found.into_iter().map(|found| {
        let is_on_value = found.code != "ignored-key" && found.span.len() > 1;
        let path = if is_on_value { path_at(&config, found.span.start) } else { found.path };
        Diagnostic { path, ..found }
    }));
    check_inputs(declared, spec, out);
}

/// A catalog may mix the two clients' spellings. This is the same server as the shared rules know
/// it, with every value still pointing at where it was written.
fn in_claude_shape<'a>(config: &Node<'a>, server: &Server<Template>) -> Node<'a> {
    let at = |span: &std::ops::Range<usize>, key: &'a str, kind| JsonField {
        key: key.into(),
        key_span: span.clone(),
        value: Node { span: span.clone(), kind },
    };
    let kind = match &server.transport {
        Transport::Stdio { .. } => "stdio",
        Transport::Remote { protocol, .. } => protocol.as_str(),
    };
    let mut fields = vec![at(&config.span, "type", NodeKind::String(kind.into()))];
    let mut arguments = Vec::new();
    for field in config.as_object().unwrap_or_default() {
        let mut field = field.clone();
        respell(&mut field.value);
        match (&*field.key, &field.value.kind) {
            ("type" | "enabled", _) | ("oauth", NodeKind::Bool(false)) => continue,
            // Rendering holds these to opencode's own rules.
            ("cwd" | "disabled" | "timeout", _) if server.shape == ServerShape::Opencode => {
                continue;
            }
            // Copilot's list of names, which rendering refuses for Claude Code.
            ("tools", NodeKind::Array(tools)) if tools.iter().all(|it| it.as_str().is_some()) => {
                continue;
            }
            ("environment", _) if kind == "stdio" => field.key = "env".into(),
            ("command", NodeKind::Array(words)) if kind == "stdio" => {
                let Some((program, rest)) = words.split_first() else { continue };
                arguments.splice(..0, rest.iter().cloned());
                field.value = program.clone();
            }
            ("args", NodeKind::Array(words)) if kind == "stdio" => {
                arguments.extend(words.iter().cloned());
                continue;
            }
            _ => {}
        }
        fields.push(field);
    }
    if !arguments.is_empty() {
        fields.push(at(&config.span, "args", NodeKind::Array(arguments)));
    }
    Node { span: config.span.clone(), kind: NodeKind::Object(fields) }
}

fn respell(node: &mut Node) {
    match &mut node.kind {
        NodeKind::String(text) if text.contains('{') => {
            *text = text.replace("{env:", "${").replace(WORKSPACE, "${CLAUDE_PROJECT_DIR}").into();
        }
        NodeKind::Array(items) => items.iter_mut().for_each(respell),
        NodeKind::Object(fields) => fields.iter_mut().for_each(|field| respell(&mut field.value)),
        _ => {}
    }
}

fn check_inputs(declared: &DeclaredEntry, spec: &ServerSpec, out: &mut Vec<Diagnostic>) {
    let mut used = HashSet::default();
    spec.server.visit(|_, template| used.extend(template.inputs().map(str::to_owned)));
    let mut unused = Vec::new();
    let config = declared.at("config").node.to_value();
    let fields = credentials::fields(&config);
    for input in ["secrets", "settings"].into_iter().flat_map(|key| declared.place.items_of(key)) {
        let Some((place, name)) = input.string("ref") else { continue };
        if !used.contains(name) {
            let message = format!("`config` never refers to `{name}`, so the server never gets it");
            let fix = format!("write `${{{name}}}` where it belongs, or remove it");
            out.push(place.warning("unused-input", message).fix(fix));
            unused.push(name);
        }
        check_default(name, &input, &fields, out);
    }
    for input in &spec.inputs {
        let InputKind::Ambient { fallback } = &input.kind else { continue };
        let name = &input.name;
        let meant = did_you_mean(name, unused.iter().copied());
        if meant.is_some() || fallback.is_none() && !machine::is_standard_variable(name) {
            let config = declared.at("config");
            let message = format!("`{name}` is not declared, so nobody is asked for it");
            let warning =
                mention(&config, name).unwrap_or(config).warning("undeclared-input", message);
            let general = || "declare it under `secrets` or `settings`".to_owned();
            out.push(warning.fix(meant.unwrap_or_else(general)));
        }
    }
}

fn check_default(
    name: &str,
    input: &NodeAt,
    fields: &[credentials::ServerField],
    out: &mut Vec<Diagnostic>,
) {
    let reference = format!("${{{name}}}");
    let values = input.get("default").map(|default| default.one_or_many()).unwrap_or_default();
    for (place, text) in values.into_iter().filter_map(NodeAt::with_text) {
        let mut uses = fields.iter().filter(|field| field.text.contains(&reference));
        let is_credential = |name, text: &str| credentials::judge(name, text).is_some();
        if is_credential(name, text)
            || uses.any(|field| is_credential(field.name, &field.text.replace(&reference, text)))
        {
            let message = "this looks like a literal credential; whoever can read the file has it";
            let fix = "declare it under `secrets`, and revoke the value if the file was shared";
            out.push(place.warning("literal-credential", message).fix(fix));
        }
    }
}

/// The first string below `place` that refers to `name`.
fn mention<'a>(place: &NodeAt<'a>, name: &str) -> Option<NodeAt<'a>> {
    let Some(text) = place.node.as_str() else {
        let mut inside = place.fields().into_iter().chain(place.dotted_items());
        return inside.find_map(|inner| mention(&inner, name));
    };
    variables::references(text, PORTABLE).any(|found| found.name == name).then(|| place.clone())
}

/// A bundle in the catalog is validated in full. One behind a URL is not fetched.
pub fn check_bundle(
    declared: &DeclaredEntry,
    location: &str,
    catalog: &Catalog,
    root: &Path,
    out: &mut Vec<Diagnostic>,
) -> Vec<FileReport> {
    if location.contains("://") {
        out.extend(check_url(location, &declared.at("bundle")));
        return Vec::new();
    }
    let mut check = || {
        let file = catalog.tree()?.file(location)?;
        let file = file.with_context(|| format!("{location} is missing from the catalog"))?;
        let actual = digest::sha256_of_stream(file.reader()?, |_| Ok(()))?;
        if let Some((place, _)) =
            declared.place.string("sha256").filter(|(_, hash)| !hash.eq_ignore_ascii_case(&actual))
        {
            let error = place.error("bundle-hash", "the file has another SHA-256");
            out.push(error.fix(format!("if the file is the right one, write `{actual}`")));
        }
        bundle::check_packed(&document::below(root, location))
    };
    check().unwrap_or_else(|error| {
        let error = declared.at("bundle").error("entry-files", format!("{error:#}"));
        out.push(error.fix("name a file that `rigger bundle pack` made, from the catalog's root"));
        Vec::new()
    })
}

fn check_url(location: &str, place: &NodeAt) -> Option<Diagnostic> {
    let url = url::Url::parse(location).ok();
    let found = match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        None => place.error("invalid-url", "a bundle cannot be downloaded from this address"),
        Some(_) if credentials::holds_credential("", location) => {
            place.warning("literal-credential", "this address holds a credential")
        }
        Some(url) if rules::is_cleartext(&url) => {
            place.warning("cleartext-url", "the download crosses the network unencrypted")
        }
        Some(_) => return None,
    };
    Some(found.fix("write it as `https://host/path.mcpb`"))
}
