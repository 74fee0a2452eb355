//! Runs a list of dependent phases on rayon's threads, without putting them to sleep in between.
//!
//! A step of a small grid takes tens of microseconds, about as long as waking a thread. So the threads are forked
//! once for a whole batch, and spin between its phases. A phase ends when its tasks are done, not when every thread
//! has arrived, so a thread that the system has paused holds nobody up unless it is in the middle of a task.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Spins before a waiting thread offers its core to others.
const PATIENCE: usize = 1000;

/// A counter on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// Calls `run(worker, phase, task)` for `tasks[phase]` tasks of each phase, one phase after the other.
///
/// Each worker starts on the same share of every phase, so that it finds its cells in its own cache, and then helps
/// the others.
pub(super) fn run_phases<W: Send>(workers: &mut [W], tasks: &[usize], run: impl Fn(&mut W, usize, usize) + Sync) {
    let count = workers.len().min(tasks.iter().copied().max().unwrap_or(0));
    let Some((first, others)) = workers[..count].split_first_mut() else { return };
    if others.is_empty() {
        return tasks
            .iter()
            .enumerate()
            .for_each(|(phase, &tasks)| (0..tasks).for_each(|task| run(first, phase, task)));
    }
    let counters = |length: usize| std::iter::repeat_with(Counter::default).take(length).collect::<Vec<_>>();
    let (taken, done) = (counters(tasks.len() * count), counters(tasks.len()));
    let work = |number: usize, worker: &mut W| {
        for (phase, &tasks) in tasks.iter().enumerate() {
            let mut finished = 0;
            // A lone task stays with the first worker, whose cache it last used.
            for owner in (number..count).chain(0..number).filter(|_| tasks > 1 || number == 0) {
                let (start, end) = ((owner * tasks).div_ceil(count), ((owner + 1) * tasks).div_ceil(count));
                let taken = &taken[phase * count + owner].0;
                while start + taken.load(Ordering::Relaxed) < end {
                    let task = start + taken.fetch_add(1, Ordering::Relaxed);
                    if task < end {
                        run(worker, phase, task);
                        finished += 1;
                    }
                }
            }
            if finished > 0 {
                done[phase].0.fetch_add(finished, Ordering::Release);
            }
            wait_until(|| done[phase].0.load(Ordering::Acquire) == tasks);
        }
    };
    rayon::in_place_scope(|scope| {
        for (number, worker) in (1..).zip(others) {
            let work = &work;
            scope.spawn(move |_| work(number, worker));
        }
        work(0, first);
    });
}

fn wait_until(condition: impl Fn() -> bool) {
    let mut spins = 0;
    while !condition() {
        spins += 1;
        if spins < PATIENCE { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_and_after_all_of_the_phase_before() {
        let tasks = [7, 1, 0, 40, 3, 2];
        let (clock, mut workers) = (AtomicUsize::new(0), vec![Vec::new(); 5]);
        run_phases(&mut workers, &tasks, |log, phase, task| {
            log.push((clock.fetch_add(1, Ordering::SeqCst), phase, task))
        });
        let mut log = workers.concat();
        log.sort();
        assert!(log.is_sorted_by_key(|&(_, phase, _)| phase));
        log.sort_by_key(|&(_, phase, task)| (phase, task));
        let expected = tasks.iter().enumerate().flat_map(|(phase, &tasks)| (0..tasks).map(move |task| (phase, task)));
        assert!(log.into_iter().map(|(_, phase, task)| (phase, task)).eq(expected));
    }
}
