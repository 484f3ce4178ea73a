//! One function for each command: it opens the sources, decides the desired state, and hands it
//! to the planner. Whatever needs a person goes through a `Dialog`.

mod candidates;
pub mod catalogs;
pub mod check;
pub mod clean;
mod co_owners;
pub mod config;
pub mod dialog;
pub mod doctor;
pub mod exec;
pub mod import;
pub mod info;
pub mod init;
pub mod install;
pub mod list;
mod new_files;
pub mod opening;
pub mod remove;
pub mod roots;
mod runtimes;
mod scanners;
mod screening;
pub mod server_test;
pub mod session;
pub mod skeleton;
pub mod survey;
pub mod sync;
mod takeover;
mod team;
pub mod tools;
pub mod transaction;
pub mod undo;
pub mod update;
