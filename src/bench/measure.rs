//! The timing of kernels and of whole steps.

use std::sync::Arc;
use std::time::Instant;

use sim_core::backend::Roofline;
use sim_core::{Backend, Error, Expr, KernelSchedule, Math, Placement, Probe, Result, Schedule};

use super::report::{Guard, KernelReport, Row, Timing};
use crate::Case;
use crate::tuning::{Effort, Search, passes_of, seconds_of};

const KERNEL_ROUND_SECONDS: f64 = 0.02;
const STEP_ROUND_SECONDS: f64 = 0.05;
/// Steps in a round are a multiple of this, if they can be, so that work done every few steps is counted fairly.
const STEP_MULTIPLE: u64 = 10;
/// More steps in a round would let the state move away from the one that is asked for.
const MOST_STEPS: u64 = 200;

pub(super) struct Bench {
    pub backend: Arc<dyn Backend>,
    pub roofline: Option<Roofline>,
    pub rounds: usize,
    pub forced: Schedule,
    pub variants: bool,
    /// How hard to tune each variant.
    pub effort: Option<Effort>,
    pub may_store: bool,
}

impl Bench {
    pub fn kernel(&self, probe: &mut Probe<'_>) -> Result<KernelReport> {
        let (labels, masks): (Vec<_>, Vec<_>) =
            sim_codegen::guards(probe.program().kernel(probe.kernel())).into_iter().unzip();
        let kernel = probe.program().kernel(probe.kernel()).name.clone();
        let shares = labels.into_iter().zip(self.shares(probe, &masks)?);
        let guards = shares.map(|(guard, share)| Guard { kernel: kernel.clone(), guard, share }).collect();
        let rows = self.rows(probe, self.forced.math)?;
        let variants = if self.variants { self.variants(probe, self.forced.kernel(&kernel))? } else { Vec::new() };
        Ok(KernelReport { rows, variants, guards })
    }

    fn variants(&self, probe: &mut Probe<'_>, forced: KernelSchedule) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let placements = Placement::ALL
            .map(Some)
            .into_iter()
            .chain([None])
            .filter(|&placement| self.may_store || placement != Some(Placement::Stored));
        let with = |placement, ordering| {
            let mut choices = forced;
            (choices.placement, choices.ordering) = (placement, Some(ordering));
            choices
        };
        let variants: Vec<_> =
            placements.flat_map(|placement| [true, false].map(|ordering| with(placement, ordering))).collect();
        for math in [Math::Exact, Math::Fast] {
            let mut seen = Vec::new();
            for (&choices, compiled) in variants.iter().zip(probe.compile(&variants, math)) {
                match compiled.and_then(|compiled| probe.swap(compiled)) {
                    Err(error @ (Error::Schedule { .. } | Error::OutOfMemory { .. })) => {
                        tracing::warn!("a variant is left out: {error}");
                        continue;
                    }
                    outcome => outcome?,
                }
                // A placement may turn out to be another: the backend's own choice, or tiling where nothing is shared.
                let actual = passes_of(probe)[0].schedule;
                let kind = (actual.placement, actual.ordering, actual.streaming, actual.queue);
                if seen.contains(&kind) {
                    continue;
                }
                seen.push(kind);
                if let Some(effort) = self.effort {
                    Search::new(probe, choices, math, self.may_store).fastest_in_place(effort)?;
                }
                rows.extend(self.rows(probe, math)?);
            }
        }
        Ok(rows)
    }

    /// Times the passes of the kernel as it is scheduled now.
    fn rows(&self, probe: &mut Probe<'_>, math: Math) -> Result<Vec<Row>> {
        let (kernel, cells) = (probe.kernel(), probe.program().grid().part().len());
        let (name, rounds) =
            (probe.program().kernel(kernel).name.clone(), seconds_of(probe, self.rounds, KERNEL_ROUND_SECONDS)?);
        let (mut rows, passes) = (Vec::new(), passes_of(probe));
        if rounds.iter().any(|seconds| seconds.len() != passes.len()) {
            return Err(Error::Device(format!("the backend does not time each pass that it lists for `{name}`")));
        }
        for (number, pass) in passes.into_iter().enumerate() {
            let (masks, counts): (Vec<_>, Vec<_>) = pass.operations.iter().copied().unzip();
            let operations =
                self.shares(probe, &masks)?.iter().zip(counts).map(|(share, count)| share * count as f64).sum();
            let timing = Timing::of(rounds.iter().map(|passes| passes[number]).collect(), cells);
            rows.push(Row::new(&name, pass, math, timing, operations, self.roofline));
        }
        Ok(rows)
    }

    fn shares(&self, probe: &mut Probe<'_>, masks: &[Expr]) -> Result<Vec<f64>> {
        match masks.iter().map(|mask| mask.constant_bits().map(|holds| holds as f64)).collect() {
            Some(known) => Ok(known),
            None => probe.shares(&*self.backend, masks),
        }
    }
}

fn seconds_per_step(case: &mut Case, steps: u64) -> crate::Result<f64> {
    let start = Instant::now();
    case.advance(steps)?;
    Ok(start.elapsed().as_secs_f64() / steps as f64)
}

/// Goes on until a step that has two forms has chosen one.
pub(super) fn settle_form(case: &mut Case) -> crate::Result<()> {
    while case.simulation().is_trying_forms() {
        case.advance(1)?;
    }
    Ok(())
}

/// Times real steps by the wall clock, with their halo fills, reductions and launches.
pub(super) fn whole_step(case: &mut Case, rounds: usize) -> crate::Result<Timing> {
    case.advance(1)?;
    settle_form(case)?;
    let wanted = (STEP_ROUND_SECONDS / seconds_per_step(case, 2)?).clamp(1.0, MOST_STEPS as f64) as u64;
    let steps = if wanted > 1 { wanted.next_multiple_of(STEP_MULTIPLE) } else { 1 };
    // Twice, since a GPU records a batch of launches when it first recurs.
    case.advance(steps)?;
    case.advance(steps)?;
    let seconds = (0..rounds).map(|_| seconds_per_step(case, steps)).collect::<crate::Result<_>>()?;
    let mut timing = Timing::of(seconds, case.simulation().grid().part().len());
    timing.busy_share = case.simulation().busy_share()?;
    Ok(timing)
}

/// The method of the flux-derivative benchmark: two calls to warm up, and the mean of ten with one wait at their end.
pub(super) fn operator_rounds(case: &mut Case) -> crate::Result<Timing> {
    case.advance(2)?;
    Ok(Timing::of(vec![seconds_per_step(case, 10)?], case.simulation().grid().part().len()))
}
