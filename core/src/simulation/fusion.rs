//! Chooses between the two forms of a step. Which is the faster depends on the state and on the processor, so now and
//! then a few steps take turns and are timed. All ranks choose alike, since the forms exchange their halos differently.

use std::time::Instant;

use super::Simulation;
use crate::backend::Fold;
use crate::{Action, Result};

/// The steps of a round, of which the first few are timed. A state changes little in as many.
const ROUND: usize = 1000;
/// The best of three for each form, since a step may also hold a survey or the first touch of its memory.
const TIMED_STEPS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// The ranks have yet to agree.
    Proposed {
        may_fuse: bool,
        is_forced: bool,
    },
    Settled {
        is_fused: bool,
    },
    Open(Trials),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Trials {
    steps: usize,
    /// The shortest step of each form in this round, the fused one last.
    nanoseconds: [u64; 2],
}

impl Trials {
    /// Whether the next step is fused, and whether it is timed.
    fn next(&self) -> (bool, bool) {
        match self.steps % ROUND {
            step @ ..TIMED_STEPS => (step % 2 == 1, true),
            _ => (self.nanoseconds[1] < self.nanoseconds[0], false),
        }
    }

    fn record(&mut self, nanoseconds: Option<u64>) {
        let (is_first, best) = (self.steps % ROUND < 2, &mut self.nanoseconds[self.steps % 2]);
        nanoseconds.into_iter().for_each(|taken| *best = if is_first { taken } else { taken.min(*best) });
        self.steps += 1;
    }
}

impl Simulation {
    /// Queues a step: these actions, or their [fused form](crate::ProgramBuilder::fusion) while that is the faster.
    pub fn run_step(&mut self, apart: &[Action]) -> Result<()> {
        let program = self.program.clone();
        let Some(fusion) = program.fusion.as_ref().filter(|fusion| fusion.apart == apart) else {
            return self.run(apart);
        };
        let actions = |is_fused: bool| if is_fused { &fusion.fused[..] } else { apart };
        match self.form {
            Form::Proposed { may_fuse, is_forced } => {
                let is_fused = self.greatest(u64::from(!may_fuse))? == 0;
                self.form =
                    if is_forced || !is_fused { Form::Settled { is_fused } } else { Form::Open(Trials::default()) };
                self.run_step(apart)
            }
            Form::Settled { is_fused } => self.run(actions(is_fused)),
            Form::Open(mut trials) => {
                let (is_fused, is_timed) = trials.next();
                trials.record(if is_timed {
                    Some(self.timed(actions(is_fused))?)
                } else {
                    self.run(actions(is_fused)).map(|()| None)?
                });
                self.form = Form::Open(trials);
                Ok(())
            }
        }
    }

    /// Whether the next step is one of those that are timed.
    #[doc(hidden)]
    pub fn is_trying_forms(&self) -> bool {
        matches!(self.form, Form::Open(trials) if trials.next().1)
    }

    /// Begins a new round of timing.
    #[doc(hidden)]
    pub fn try_forms_again(&mut self) {
        if let Form::Open(trials) = &mut self.form {
            *trials = Trials::default();
        }
    }

    /// The nanoseconds that some actions take on the slowest rank.
    fn timed(&mut self, actions: &[Action]) -> Result<u64> {
        // Looking for a fault waits for the queued work.
        self.collect_fault()?;
        let start = Instant::now();
        self.run(actions)?;
        self.collect_fault()?;
        self.greatest(start.elapsed().as_nanos() as u64)
    }

    fn greatest(&mut self, word: u64) -> Result<u64> {
        let mut words = [word];
        self.combine(Fold::Max, &mut words).map(|()| words[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_takes_the_form_that_is_the_faster_then_despite_a_slow_first_step() {
        let mut trials = Trials::default();
        for (apart, fused) in [(10, 8), (20, 30), (50, 40)] {
            let take = |step: usize| {
                let (is_fused, is_timed) = trials.next();
                trials.record(is_timed.then_some(if is_fused { fused + 100 * u64::from(step < 2) } else { apart }));
                is_fused
            };
            let forms: Vec<_> = (0..ROUND).map(take).collect();
            assert!(forms[TIMED_STEPS..].iter().all(|&is_fused| is_fused == (fused < apart)));
        }
    }
}
