//! Lets tests fail or kill a run at any write. Release builds hold none of this.
//!
//! `RIGGER_FAULT=<what>:<n>` acts at the nth write point: `kill` ends the process on the spot,
//! `denied` fails that write, and `full` fails it and every later one. `pause` names the point on
//! standard error, and waits until standard input is closed. Writes that run side by side have no
//! fixed numbers, so a point's name may stand for `<n>`.

use std::io;

#[cfg(not(debug_assertions))]
pub fn point(_name: &str) -> io::Result<()> {
    Ok(())
}

#[cfg(debug_assertions)]
pub fn point(name: &str) -> io::Result<()> {
    use std::sync::atomic::{AtomicUsize, Ordering};

    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let Ok(fault) = std::env::var("RIGGER_FAULT") else { return Ok(()) };
    let (what, at) = fault.split_once(':').unwrap_or_default();
    let order = (PASSED.fetch_add(1, Ordering::SeqCst) + 1).cmp(&at.parse().unwrap_or(usize::MAX));
    let order = if at == name { std::cmp::Ordering::Equal } else { order };
    let injected = |kind| Err(io::Error::new(kind, format!("injected fault at {name}")));
    match what {
        "kill" if order.is_ge() => {
            // Wine waits for ever on a process that ends while it starts a thread.
            if !crate::sys::platform::IS_UNIX {
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            std::process::exit(137)
        }
        "denied" if order.is_eq() => injected(io::ErrorKind::PermissionDenied),
        "full" if order.is_ge() => injected(io::ErrorKind::StorageFull),
        "pause" if order.is_eq() => {
            eprintln!("paused at {name}");
            io::read_to_string(io::stdin()).map(drop)
        }
        _ => Ok(()),
    }
}
