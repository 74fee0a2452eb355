//! The search over one kernel's schedules.

use std::collections::HashMap;
use std::sync::Arc;

use sim_core::backend::{Kernel, PassReport};
use sim_core::{Error, KernelSchedule, Math, Placement, Probe, Result};

/// A timing repeats a kernel for about this long, which drowns the cost of starting it.
const TIMING_SECONDS: f64 = 0.003;
const MOST_REPEATS: f64 = 1000.0;
const TRIALS: usize = 3;
/// A choice replaces the best so far only if it takes less than this share of its time. Closer ones are noise.
const CLEAR_GAIN: f64 = 0.99;
/// A placement that takes more than this many times the best one's time is not worth tuning further.
const CONTENDER: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// One choice at a time, until none helps.
    Descent,
    /// Every combination.
    Exhaustive,
}

/// The passes of the kernel as it is compiled now.
pub(crate) fn passes_of(probe: &Probe<'_>) -> Vec<PassReport> {
    let passes = probe.compiled().passes();
    if passes.is_empty() { vec![sim_codegen::inline_report(probe.program(), probe.kernel())] } else { passes }
}

/// After a warm-up, the seconds of each of the kernel's passes in each of several rounds.
pub(crate) fn seconds_of(probe: &mut Probe<'_>, rounds: usize, round_seconds: f64) -> Result<Vec<Vec<f64>>> {
    probe.time(1)?;
    let once: f64 = probe.time(1)?.iter().sum();
    let repeats = (round_seconds / once).ceil().clamp(1.0, MOST_REPEATS) as usize;
    (0..rounds).map(|_| probe.time(repeats)).collect()
}

pub(crate) struct Search<'a, 'b> {
    probe: &'a mut Probe<'b>,
    forced: KernelSchedule,
    math: Math,
    may_store: bool,
    timed: HashMap<KernelSchedule, f64>,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(probe: &'a mut Probe<'b>, forced: KernelSchedule, math: Math, may_store: bool) -> Self {
        Self { probe, forced, math, may_store, timed: HashMap::new() }
    }

    /// The best of a few timings of a schedule, to which the forced choices are added.
    pub fn seconds(&mut self, choices: KernelSchedule) -> Result<f64> {
        let choices = self.forced.or(choices);
        match self.timed.get(&choices) {
            Some(&seconds) => Ok(seconds),
            None => self.time(choices, self.compile(choices)?),
        }
    }

    fn time(&mut self, choices: KernelSchedule, compiled: Arc<dyn Kernel>) -> Result<f64> {
        self.probe.swap(compiled)?;
        let rounds = seconds_of(self.probe, TRIALS, TIMING_SECONDS)?;
        let seconds = rounds.iter().map(|passes| passes.iter().sum()).fold(f64::INFINITY, f64::min);
        self.timed.insert(choices, seconds);
        Ok(seconds)
    }

    /// Leaves the kernel with the fastest schedule found, and returns that and its seconds.
    pub fn fastest(&mut self, effort: Effort) -> Result<(KernelSchedule, f64)> {
        let lists = self.probe.compiled().candidates();
        self.fastest_among(&lists, effort)
    }

    /// The same without trying other placements, even if the placement is left to the backend.
    pub fn fastest_in_place(&mut self, effort: Effort) -> Result<(KernelSchedule, f64)> {
        let mut lists = self.probe.compiled().candidates();
        lists.iter_mut().take(1).for_each(|placements| *placements = vec![KernelSchedule::default()]);
        self.fastest_among(&lists, effort)
    }

    fn fastest_among(&mut self, lists: &[Vec<KernelSchedule>], effort: Effort) -> Result<(KernelSchedule, f64)> {
        let mut best = (self.forced, self.seconds(self.forced)?);
        if let Some((placements, others)) = lists.split_first() {
            let finalists = match effort {
                Effort::Descent => self.descend_from_each(placements, others)?,
                Effort::Exhaustive => {
                    self.time_all(lists.iter().fold(vec![KernelSchedule::default()], |combined, list| {
                        combined
                            .iter()
                            .flat_map(|earlier| list.iter().chain([earlier]).map(|choice| earlier.or(*choice)))
                            .collect()
                    }))?
                }
            };
            best = finalists.into_iter().fold(best, |best, next| if next.1 < best.1 { next } else { best });
        }
        self.probe.swap(self.compile(best.0)?).map(|()| best)
    }

    /// The other choices depend much on the placement, so each placement that is in the running gets its own descent.
    fn descend_from_each(
        &mut self,
        placements: &[KernelSchedule],
        lists: &[Vec<KernelSchedule>],
    ) -> Result<Vec<(KernelSchedule, f64)>> {
        let mut starts = self.time_all(placements.to_vec())?;
        let fastest = starts.iter().map(|&(_, seconds)| seconds).fold(f64::INFINITY, f64::min);
        let mut sources = Vec::new();
        starts.retain(|&(choices, seconds)| {
            // The backend's own choice is often one of the others.
            let Ok(compiled) = self.compile(choices) else { return false };
            let source: Vec<_> = compiled.passes().into_iter().map(|pass| pass.source).collect();
            let is_new = !sources.contains(&source);
            sources.push(source);
            is_new && seconds < CONTENDER * fastest
        });
        starts.into_iter().map(|start| self.descend(start, lists)).collect()
    }

    fn descend(
        &mut self,
        mut best: (KernelSchedule, f64),
        lists: &[Vec<KernelSchedule>],
    ) -> Result<(KernelSchedule, f64)> {
        let mut lists_without_gain = 0;
        for list in lists.iter().cycle() {
            let timed = self.time_all(list.iter().map(|choice| choice.or(best.0)).collect())?;
            match timed.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).filter(|next| next.1 < CLEAR_GAIN * best.1) {
                Some(next) => (best, lists_without_gain) = (next, 1),
                None => lists_without_gain += 1,
            }
            if lists_without_gain == lists.len() {
                break;
            }
        }
        Ok(best)
    }

    /// Times each schedule that the kernel and the device can launch.
    fn time_all(&mut self, candidates: Vec<KernelSchedule>) -> Result<Vec<(KernelSchedule, f64)>> {
        let mut distinct = Vec::new();
        for choices in candidates.into_iter().map(|choices| self.forced.or(choices)) {
            if !distinct.contains(&choices) && (self.may_store || choices.placement != Some(Placement::Stored)) {
                distinct.push(choices);
            }
        }
        let untimed: Vec<_> = distinct.iter().copied().filter(|choices| !self.timed.contains_key(choices)).collect();
        for (&choices, compiled) in untimed.iter().zip(self.probe.compile(&untimed, self.math)) {
            match compiled.and_then(|compiled| self.time(choices, compiled)) {
                Ok(_) | Err(Error::Schedule { .. } | Error::OutOfMemory { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(distinct.into_iter().filter_map(|choices| Some((choices, *self.timed.get(&choices)?))).collect())
    }

    fn compile(&self, choices: KernelSchedule) -> Result<Arc<dyn Kernel>> {
        self.probe.compile(&[choices], self.math).remove(0)
    }
}
