//! The direct sum, with targets in the lanes and one source after another.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::geometry::{load_points, offsets_to};
use super::operators::Operators;
use super::series::Series;
use super::simd::{Lanes, Task, add_to_rows};

/// A box with more targets than this is shared among the threads.
const TARGETS_PER_TASK: usize = 128;

/// Positions and weights of some sources.
type Group<'a> = (&'a [[f64; 3]], &'a [f64]);

/// Adds the kernel of each source, times its weight, to each target. Pairs at distance zero add nothing.
pub(super) fn add<S: Series>(operators: &Operators<S>, groups: &[Group], targets: &[[f64; 3]], results: &mut [f64]) {
    let tasks = targets.par_chunks(TARGETS_PER_TASK).zip(results.par_chunks_mut(operators.width() * TARGETS_PER_TASK));
    tasks.filter(|_| !operators.stop.is_set()).for_each(|(targets, results)| {
        if operators.gradient {
            operators.simd.run(Direct::<S, true> { groups, targets, results, series: PhantomData });
        } else {
            operators.simd.run(Direct::<S, false> { groups, targets, results, series: PhantomData });
        }
    });
}

struct Direct<'a, S, const GRADIENT: bool> {
    groups: &'a [Group<'a>],
    targets: &'a [[f64; 3]],
    results: &'a mut [f64],
    series: PhantomData<S>,
}

impl<S: Series, const GRADIENT: bool> Task for Direct<'_, S, GRADIENT> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let width = if GRADIENT { 1 + S::DIMENSIONS } else { 1 };
        for (targets, rows) in self.targets.chunks(V::WIDTH).zip(self.results.chunks_mut(width * V::WIDTH)) {
            let target = load_points::<V>(targets);
            let mut sums = [V::zero(); 4];
            for &(sources, weights) in self.groups {
                for (&source, &weight) in sources.iter().zip(weights) {
                    let (offsets, square) = offsets_to(source, target, S::DIMENSIONS);
                    if GRADIENT {
                        add_pair::<S, V>(&mut sums, V::splat(weight), S::kernel_and_slope::<V, false>(square), offsets);
                    } else {
                        sums[0] = square.if_positive(S::kernel(square)).mul_add(V::splat(weight), sums[0]);
                    }
                }
            }
            add_to_rows(&{ sums }[..width], rows);
        }
    }
}

/// Adds one source's potential and gradient. The `offsets` point to the source.
#[inline(always)]
pub(super) fn add_pair<S: Series, V: Lanes>(sums: &mut [V; 4], weight: V, [kernel, slope]: [V; 2], offsets: [V; 3]) {
    sums[0] = weight.mul_add(kernel, sums[0]);
    for axis in 0..S::DIMENSIONS {
        sums[1 + axis] = (weight * slope).mul_add(offsets[axis], sums[1 + axis]);
    }
}
