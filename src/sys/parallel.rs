//! Spreads work over threads. Results are always in the order of the items.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{panic, thread};

use rayon::prelude::*;

/// Maps on the shared pool from `threshold` items on; below that, starting the pool costs more
/// than it saves. Collecting into a `Result` stops at a failure.
pub fn map<'a, T: Sync, U: Send, C: FromIterator<U> + FromParallelIterator<U>>(
    items: &'a [T],
    threshold: usize,
    work: impl Fn(&'a T) -> U + Sync + Send,
) -> C {
    if items.len() < threshold {
        items.iter().map(work).collect()
    } else {
        items.par_iter().map(work).collect()
    }
}

/// Maps at most `at_once` items at a time, on this thread and on new ones. This is for work that
/// waits, on a program, the network or a lock, and so must stay off the shared pool.
pub fn on_threads<'a, T: Sync, U: Send>(
    items: &'a [T],
    at_once: usize,
    work: impl Fn(&'a T) -> U + Sync,
) -> Vec<U> {
    let Ok(results) = try_on_threads(items, at_once, |item| Ok::<_, Infallible>(work(item)));
    results
}

/// As [`on_threads`], but no item is started after a failure. Those under way are waited for.
pub fn try_on_threads<'a, T: Sync, U: Send, E: Send>(
    items: &'a [T],
    at_once: usize,
    work: impl Fn(&'a T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let next = AtomicUsize::new(0);
    let take_one = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let result = work(items.get(index)?);
        Some((index, result.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))))
    };
    let take_all = || std::iter::from_fn(take_one).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..at_once.min(items.len())).map(|_| scope.spawn(take_all)).collect();
        let mut results = take_all();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A panic in another thread ends the run anyway, so poisoning is passed over.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_the_order_of_the_items() {
        let items: Vec<_> = (0..500).collect();
        for bound in [0, 4, 1000] {
            assert_eq!(map::<_, _, Vec<_>>(&items, bound, |item| *item), items);
            assert_eq!(on_threads(&items, bound, |item| *item), items);
        }
    }

    #[test]
    fn items_that_wait_for_each_other_all_finish() {
        let barrier = Barrier::new(3);
        let leaders = on_threads(&[(); 3], 3, |()| barrier.wait().is_leader());
        assert_eq!(leaders.iter().filter(|leads| **leads).count(), 1);
    }

    #[test]
    fn nothing_is_started_after_a_failure() {
        let started = AtomicUsize::new(0);
        let outcome = try_on_threads(&[Ok(()), Err("second"), Err("third")], 1, |item| {
            started.fetch_add(1, Ordering::Relaxed);
            *item
        });
        assert_eq!((outcome, started.into_inner()), (Err("second"), 2));
    }
}
