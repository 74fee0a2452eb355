//! The iteration around the linear solves: Newton's, and Picard's where that makes no headway.

use sim_core::{ProgramBuilder, Result, Simulation};

use super::System;
use super::iterate::{Iterate, Unknowns};
use super::krylov::Krylov;
use super::operator::Operator;
use super::scales::{Goal, Scales, Sizes, weighted};

/// The share of its error that a step may leave in its linear equations, if R is nonlinear.
const FORCING: f64 = 0.01;
const MOST_HALVINGS: i32 = 20;
/// Far from the solution, the derivative of a varying coefficient can make A too hard for any number of cycles.
const MOST_NEWTON_CYCLES: u64 = 100;
/// Picard's steps go on until the error is this share of that at which Newton's failed.
const PICARD_SHARE: f64 = 0.1;
/// The factor by which one of them may raise the error, as while a front of high conductivity advances.
const PICARD_GROWTH: f64 = 2.0;
/// The share of its first error that one linear solve can reach before rounding misleads it.
const DEEPEST_SHARE: f64 = 1e-12;

/// Why there is no solution.
pub(super) enum Failure {
    OutOfCycles(Scales),
    NoStep(Scales),
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Newton,
    /// Solves with B in the place of A.
    Picard,
    /// Newton's, to an error that no contrast can hide. The estimate cannot judge such a step.
    Thorough,
}

pub(super) struct Newton {
    pub operator: Operator,
    pub unknowns: Unknowns,
    pub tolerance: f64,
    krylov: Krylov,
}

impl Newton {
    pub fn new(program: &mut ProgramBuilder, system: &System) -> Self {
        let operator = Operator::new(program, system);
        let (unknowns, krylov) = (Unknowns::new(program, &operator), Krylov::new(program, system, &operator));
        Self { operator, unknowns, tolerance: system.tolerance, krylov }
    }

    pub fn measure(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        self.unknowns.measure(simulation, &mut self.operator)
    }

    /// Goes on from an iterate that has just been measured.
    pub fn iterate(&mut self, simulation: &mut Simulation, mut now: Iterate) -> Result<Result<Iterate, Failure>> {
        let (mut scales, mut is_confirmed) = (Scales::new(self.tolerance, &now.sizes), false);
        // Where Newton's method last failed, for as long as Picard's stands in.
        let mut setback: Option<Sizes> = None;
        loop {
            scales.note(&now.sizes);
            let depth = self.operator.survey.safe_error(self.tolerance).filter(|_| !is_confirmed);
            let is_done = |scales: &Scales| scales.are_within(depth.unwrap_or(self.tolerance), &now.sizes);
            if !is_done(&scales) && self.operator.has_cycles_left() {
                self.krylov.start(simulation, &mut self.operator, &mut scales)?;
            }
            if is_done(&scales) {
                return Ok(Ok(now));
            } else if !self.operator.has_cycles_left() {
                return Ok(Err(Failure::OutOfCycles(scales)));
            }

            let weights = scales.weights(&now.sizes);
            let before = weighted(&now.sizes.errors, &weights);
            setback = setback.filter(|setback| before > PICARD_SHARE * weighted(&setback.errors, &weights));
            let (method, enough) = match depth {
                Some(depth) if self.operator.is_linear || scales.are_met(&now.sizes) => {
                    (Method::Thorough, depth.max(DEEPEST_SHARE * before))
                }
                _ if setback.is_some() => (Method::Picard, FORCING * before),
                _ => (Method::Newton, if self.operator.is_linear { 0.0 } else { FORCING * before }),
            };
            let goal = Goal { scales: &scales, weights: &weights, enough, is_thorough: method == Method::Thorough };
            let reached = self.solve_linear(simulation, method, &goal)?;
            let is_sure = method == Method::Newton && self.operator.is_linear && self.krylov.is_exact(&self.operator);
            if is_sure && scales.are_met(&reached) && !scales.has_shrunk(&reached) {
                self.unknowns.add_correction(simulation)?;
                return Ok(Ok(Iterate { sizes: reached, ..now }));
            }
            // What a step leaves is at most about its square.
            is_confirmed = depth.is_some_and(|depth| weighted(&reached.errors, &weights) <= depth)
                && weighted(&self.unknowns.correction(simulation)?, &weights).powi(2) <= self.tolerance;

            now = match self.step(simulation, method, &weights, before)? {
                Some(next) => next,
                None if !self.operator.has_cycles_left() => return Ok(Err(Failure::OutOfCycles(scales))),
                None if method == Method::Newton && self.operator.allows_picard() => {
                    (setback, is_confirmed) = (Some(now.sizes), false);
                    self.measure(simulation)?
                }
                None => return Ok(Err(Failure::NoStep(scales))),
            };
            if scales.has_shrunk(&now.sizes) {
                now = self.try_zero(simulation)?;
                (scales, is_confirmed, setback) = (Scales::new(self.tolerance, &now.sizes), false, None);
            }
        }
    }

    fn solve_linear(&mut self, simulation: &mut Simulation, method: Method, goal: &Goal) -> Result<Sizes> {
        let (last_cycle, operator) = (self.operator.last_cycle, &mut self.operator);
        if method == Method::Newton && operator.faces_follow_unknowns && operator.allows_picard() {
            operator.last_cycle = last_cycle.min(operator.cycles + MOST_NEWTON_CYCLES);
        }
        operator.is_frozen = method == Method::Picard;
        let reached = self.krylov.solve(simulation, operator, goal);
        (operator.last_cycle, operator.is_frozen) = (last_cycle, false);
        reached
    }

    /// Moves along δ, if that is an improvement on the weighted error `before`.
    fn step(
        &mut self,
        simulation: &mut Simulation,
        method: Method,
        weights: &[f64],
        before: f64,
    ) -> Result<Option<Iterate>> {
        let bound = match method {
            Method::Newton => before,
            Method::Picard => PICARD_GROWTH * before,
            Method::Thorough => f64::INFINITY,
        };
        let is_better = |next: &Iterate| next.is_finite && weighted(&next.sizes.errors, weights) < bound;
        if self.operator.is_linear {
            self.unknowns.add_correction(simulation)?;
            return Ok(Some(self.measure(simulation)?).filter(is_better));
        }
        self.unknowns.save(simulation)?;
        for halvings in 0..=MOST_HALVINGS {
            self.unknowns.move_by(simulation, 0.5_f64.powi(halvings))?;
            // Newton's step is judged by the matrices from which it started, and Picard's by those where it ends.
            let keeps_matrices = method == Method::Newton;
            let next = if keeps_matrices { self.measure(simulation)? } else { self.measure_anew(simulation)? };
            if is_better(&next) {
                if !(keeps_matrices && self.operator.follows_unknowns) {
                    return Ok(Some(next));
                }
                // A step that shrinks the coefficient looks good to the old matrices, however wrong it is.
                let next = self.measure_anew(simulation)?;
                if is_better(&next) || !(self.operator.faces_follow_unknowns && self.operator.allows_picard()) {
                    return Ok(Some(next));
                }
                break;
            } else if !self.operator.has_cycles_left() {
                break;
            }
        }
        self.unknowns.restore(simulation)?;
        self.operator.follow(simulation).map(|()| None)
    }

    fn measure_anew(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        self.operator.follow(simulation)?;
        self.measure(simulation)
    }

    /// Keeps zero if that is the solution, which no iteration would reach.
    fn try_zero(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        self.unknowns.set_aside(simulation)?;
        let zero = self.measure(simulation)?;
        if zero.sizes.errors.iter().chain(&zero.stuck).all(|&size| size == 0.0) {
            return Ok(zero);
        }
        self.unknowns.restore(simulation)?;
        self.measure(simulation)
    }
}
