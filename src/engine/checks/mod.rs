//! What a transaction checks before it writes: content, runtimes and required programs.

pub mod runtimes;
pub mod scan;
pub mod scanners;
pub mod tools;
