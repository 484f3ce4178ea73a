//! Progress lines on stderr, drawn only on a terminal and only for work that lasts.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::text;

/// Work that ends sooner shows nothing, so that quick commands do not flicker.
const DELAY: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_millis(100);

static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A progress line that threads can share. Dropping it clears the line.
#[must_use = "the line disappears when this is dropped"]
pub struct Progress(Option<ProgressLine>);

struct ProgressLine {
    bar: ProgressBar,
    stop: Sender<()>,
    painter: JoinHandle<()>,
}

pub fn spinner(message: impl AsRef<str>) -> Progress {
    Progress::start(None, "{spinner} {wide_msg}", message.as_ref())
}

/// Counts items up to `total`.
pub fn bar(total: u64, message: impl AsRef<str>) -> Progress {
    Progress::start(Some(total), "{bar:24} {pos}/{len} {wide_msg}", message.as_ref())
}

/// Counts bytes, up to `total` where that is known.
pub fn bytes(total: Option<u64>, message: impl AsRef<str>) -> Progress {
    let template = match total {
        Some(_) => "{bar:24} {bytes}/{total_bytes} {wide_msg}",
        None => "{spinner} {bytes} {wide_msg}",
    };
    Progress::start(total, template, message.as_ref())
}

/// Clears every line while `work` uses the terminal. Calls run one at a time, and `work` must not
/// use a [`Progress`].
pub fn suspend<T>(work: impl FnOnce() -> T) -> T {
    LINES.suspend(work)
}

/// Says why a run stands still, on a terminal or not.
pub fn announce(message: &str) {
    let _ = suspend(|| writeln!(io::stderr(), "[warning] {}", text::printable(message)));
}

impl Progress {
    fn start(total: Option<u64>, template: &str, message: &str) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(text::printable(message).into_owned());
        let (stop, stopped) = mpsc::channel();
        let painted = bar.clone();
        let painter = thread::Builder::new().spawn(move || {
            let lasts = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if lasts(DELAY) {
                let bar = LINES.add(painted);
                bar.tick();
                while lasts(TICK) {
                    bar.tick();
                }
                bar.finish_and_clear();
                LINES.remove(&bar);
            }
        });
        Self(painter.ok().map(|painter| ProgressLine { bar, stop, painter }))
    }

    pub fn inc(&self, amount: u64) {
        if let Some(line) = &self.0 {
            line.bar.inc(amount);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(ProgressLine { stop, painter, .. }) = self.0.take() {
            drop(stop);
            let _ = painter.join();
        }
    }
}
