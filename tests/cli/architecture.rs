//! The import rules of `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::sandbox::read;

type Module = Vec<String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each module with a file of its own, and its code without tests and comments.
fn sources() -> BTreeMap<Module, String> {
    let mut sources = BTreeMap::new();
    let src = root().join("src");
    for entry in walkdir::WalkDir::new(&src).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&src).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        let module: Module = names.filter(|name| name != "mod").collect();
        if entry.file_type().is_file() && !module.iter().any(|name| name == "tests") {
            let text = read(entry.path());
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code: Vec<_> = code.lines().filter(|line| !line.trim().starts_with("//")).collect();
            sources.insert(module, code.join("\n"));
        }
    }
    sources
}

/// The other modules that each one names.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let named_by = |module: &Module, code: &str| {
        let mut named = BTreeSet::new();
        for path in paths(code) {
            let mut full = module.clone();
            for name in path.split("::") {
                match name {
                    "crate" => full.clear(),
                    "super" => drop(full.pop()),
                    "self" => {}
                    name => full.push(name.to_owned()),
                }
            }
            while !full.is_empty() && !sources.contains_key(&full) {
                full.pop();
            }
            named.insert(full);
        }
        named.retain(|other| other != module && !other.is_empty());
        named
    };
    sources.iter().map(|(module, source)| (module.clone(), named_by(module, source))).collect()
}

/// Every path in `code`, with the groups of a `use` spelt out.
fn paths(code: &str) -> Vec<String> {
    let (mut found, mut groups, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for c in code.chars() {
        if c.is_alphanumeric() || c == '_' || c == ':' {
            path.push(c);
        } else if c == '{' && path.ends_with("::") {
            groups.push(std::mem::take(&mut path));
        } else {
            if path.contains("::") || !(groups.is_empty() || path.is_empty()) {
                found.push(groups.concat() + &path);
            }
            path.clear();
            if c == '}' {
                groups.pop();
            }
        }
    }
    found
}

/// The imports for which `describe` gives a line.
fn breaches(describe: impl Fn(&Module, &Module) -> Option<String>) -> Vec<String> {
    let imports = imports();
    let pairs = imports.iter().flat_map(|(from, named)| named.iter().map(move |to| (from, to)));
    Vec::from_iter(pairs.filter_map(|(from, to)| describe(from, to)).collect::<BTreeSet<_>>())
}

#[test]
fn a_module_imports_only_what_stands_above_it() {
    let page = read(root().join("docs/architecture.md"));
    let table = page.lines().skip_while(|line| !line.starts_with("| Module")).skip(2);
    let rows = table.take_while(|line| line.starts_with('|'));
    let order: Vec<_> = rows.map(|row| row.split('`').nth(1).unwrap()).collect();
    let rank = |module: &Module| match order.iter().position(|name| *name == module[0]) {
        None if ["lib", "main", "testing"].contains(&module[0].as_str()) => usize::MAX,
        rank => rank.unwrap_or_else(|| panic!("{} is not in the table", module[0])),
    };
    let upward = |from: &Module, to: &Module| {
        (rank(from) < rank(to)).then(|| format!("{} -> {}", from.join("::"), to[0]))
    };
    assert_eq!(breaches(upward), [] as [&str; 0]);
}

#[test]
fn no_command_imports_another() {
    let sideways = |from: &Module, to: &Module| match (from.as_slice(), to.as_slice()) {
        ([a, from, ..], [b, to, ..]) if a == "ops" && b == "ops" && from != to => {
            Some(format!("{from} -> {to}"))
        }
        _ => None,
    };
    assert_eq!(breaches(sideways), [""; 0]);
}

#[test]
fn the_files_of_assistants_form_no_cycle() {
    let mut left = imports();
    left.retain(|module, _| module[0] == "assistants");
    // A file that imports none of the rest, or that none of them imports, is in no cycle.
    while let Some(free) = left.keys().find(|module| {
        left[*module].iter().all(|other| !left.contains_key(other))
            || left.values().all(|named| !named.contains(*module))
    }) {
        left.remove(&free.clone());
    }
    let names: Vec<_> = left.keys().map(|module| module.join("::")).collect();
    assert!(names.is_empty(), "{names:#?}");
}

#[test]
fn no_two_types_share_a_name() {
    let mut homes: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, code) in sources() {
        for line in code.lines() {
            let mut words = line
                .split([' ', '<', '(', ';', ':'])
                .skip_while(|it| ["pub", "crate)", "super)"].contains(it));
            if let (Some("struct" | "enum" | "trait" | "type"), Some(name)) =
                (words.next(), words.next())
            {
                homes.entry(name.to_owned()).or_default().insert(module.join("::"));
            }
        }
    }
    assert!(homes.contains_key("Address"));
    homes.retain(|_, modules| modules.len() > 1);
    assert!(homes.is_empty(), "{homes:#?}");
}
