//! The error of a result, estimated from the direct sum at a sample of the targets.

use std::ops::Range;

use super::operators::Operators;
use super::reference::Reference;
use super::series::Series;
use super::suspicion;
use crate::driver::Run;

/// How many targets are drawn.
const SAMPLES: usize = 128;

/// The same for a tree without a far field, whose only errors are those of rounding.
const SAMPLES_OF_DIRECT_SUM: usize = 32;

/// This share of the draws is spread evenly, for errors that nothing announces.
const EVEN_SHARE: f64 = 0.25;

/// How far the potentials or the gradients are off, in the l2 norm over all targets and relative to their own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accuracy {
    /// The whole error. It is 1 if that is as large as the result.
    pub error: f64,
    /// The part of it that the direct sum has too, from rounding.
    pub rounding: f64,
}

impl Accuracy {
    /// Whether the quantity is zero at every target, as far as double precision can tell.
    pub fn vanishes(self) -> bool {
        self.rounding > 0.1
    }
}

/// The accuracy of the potentials and perhaps of the gradients, and the number of targets that it rests on.
pub(super) fn estimate<S: Series>(run: &Run<Operators<S>>, reference: Reference) -> (Vec<Accuracy>, usize) {
    let (width, targets) = (run.results.width, run.expansion.geometry.all_targets());
    let quantities = &[0..1, 1..width][..width.min(2)];
    let samples = if run.lists.tree().levels() > 2 { SAMPLES } else { SAMPLES_OF_DIRECT_SUM };
    let drawn = if targets.len() <= SAMPLES {
        (0..targets.len()).map(|target| (target, 1.0)).collect()
    } else {
        draw(&chances(&suspicion::of_targets(run), quantities.len()), samples)
    };
    let exact = reference.at::<S>(&drawn.iter().map(|&(target, _)| targets[target]).collect::<Vec<_>>());

    let rows = || run.results.values.chunks_exact(width);
    let accuracy = |(quantity, columns): (usize, &Range<usize>)| {
        let samples = || drawn.iter().zip(&exact).map(|(&(target, count), exact)| (target, count.sqrt(), exact));
        let rounding = norm(samples().map(|(_, weight, exact)| weight * exact.rounding[quantity]));
        let differences = samples().flat_map(|(target, weight, exact)| {
            columns
                .clone()
                .map(move |column| weight * (run.results.values[width * target + column] - exact.values[column]))
        });
        let error = norm(differences.chain([rounding]));
        let size = norm(rows().flat_map(|row| &row[columns.clone()]).copied()).max(error);
        let relative = |part: f64| if part == 0.0 { 0.0 } else { part / size };
        Accuracy { error: relative(error), rounding: relative(rounding) }
    };
    (quantities.iter().enumerate().map(accuracy).collect(), drawn.len())
}

/// Each target's chance in one draw, up to a common factor. `suspicions` has two numbers for each.
fn chances(suspicions: &[f64], quantities: usize) -> Vec<f64> {
    let rows = suspicions.as_chunks::<2>().0;
    let mut chances = vec![EVEN_SHARE / rows.len() as f64; rows.len()];
    for quantity in 0..quantities {
        let factor = (1.0 - EVEN_SHARE) / quantities as f64 / rows.iter().map(|row| row[quantity]).sum::<f64>();
        if factor.is_normal() {
            chances.iter_mut().zip(rows).for_each(|(chance, row)| *chance += factor * row[quantity]);
        }
    }
    chances
}

/// One draw from each of `count` equally likely runs of targets. Each gives its target, and how many it stands for.
fn draw(chances: &[f64], count: usize) -> Vec<(usize, f64)> {
    // Places within the runs step by the golden ratio, which no lattice of targets keeps time with.
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let run = chances.iter().sum::<f64>() / count as f64;
    let (mut target, mut passed) = (0, 0.0);
    let from_run = |index: usize| {
        let place = run * (index as f64 + (GOLDEN * (index + 1) as f64).fract());
        while target + 1 < chances.len() && passed + chances[target] <= place {
            (target, passed) = (target + 1, passed + chances[target]);
        }
        (target, run / chances[target])
    };
    (0..count).map(from_run).collect()
}

/// The l2 norm, without overflow. Calling `hypot` would make the binary need glibc 2.35.
pub(super) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = values.clone().fold(f64::MIN_POSITIVE, |scale, value| scale.max(value.abs()));
    scale * values.map(|value| (value * (1.0 / scale)).powi(2)).sum::<f64>().sqrt()
}
