//! The direct sum, with targets in the lanes and one source after another.

use std::marker::PhantomData;

use super::geometry::load_points;
use super::series::Series;
use super::simd::{Lanes, Supported, Task};

/// Positions and weights of some sources.
type Group<'a> = (&'a [[f64; 3]], &'a [f64]);

/// Adds the kernel of each source, times its weight, to each target. Pairs at distance zero add nothing.
pub(super) fn add<'a, S: Series>(
    simd: Supported,
    groups: impl Iterator<Item = Group<'a>>,
    targets: &[[f64; 3]],
    potentials: &mut [f64],
) {
    simd.run(Direct::<S> { groups: &groups.collect::<Vec<_>>(), targets, potentials, series: PhantomData });
}

struct Direct<'a, S> {
    groups: &'a [Group<'a>],
    targets: &'a [[f64; 3]],
    potentials: &'a mut [f64],
    series: PhantomData<S>,
}

impl<S: Series> Task for Direct<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        for (targets, potentials) in self.targets.chunks(V::WIDTH).zip(self.potentials.chunks_mut(V::WIDTH)) {
            let target = load_points::<V>(targets);
            let mut potential = V::zero();
            for &(sources, weights) in self.groups {
                for (source, &weight) in sources.iter().zip(weights) {
                    let offset = target[0] - V::splat(source[0]);
                    let mut square = offset * offset;
                    for axis in 1..S::DIMENSIONS {
                        let offset = target[axis] - V::splat(source[axis]);
                        square = offset.mul_add(offset, square);
                    }
                    potential = square.if_positive(S::kernel(square)).mul_add(V::splat(weight), potential);
                }
            }
            potential.add_to(potentials);
        }
    }
}
