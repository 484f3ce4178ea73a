//! Times the release binary as a whole process, and prints Markdown tables. `.ci/bench` runs it.

#[path = "../real/clients/mod.rs"]
mod clients;
mod inputs;
mod peers;
mod projects;
mod scaling;
#[path = "../support/mod.rs"]
mod support;
mod timing;

fn main() {
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with("--")).unwrap_or_default();
    peers::print(&filter);
    scaling::print(&filter);
    projects::print(&filter);
    timing::clean_up();
}
