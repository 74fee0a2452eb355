//! Where truncating the series may have left the largest errors.
//!
//! At high orders a few targets hold nearly all the error: those in a corner of their box, and those that face a box
//! with a charge in its corner. An even sample would miss them. The first terms that were dropped are about as large
//! as the last that were kept, and those tell where they are.

use std::ops::Range;

use rayon::prelude::*;

use super::geometry::load_points;
use super::operators::{Operators, dot};
use super::series::{Series, Side, zeros};
use super::simd::{Lanes, Task, add_to_rows};
use crate::driver::{Expansions, Results, Run};
use crate::{BoxId, List};

/// The last degrees that count. Symmetric charges lack up to three in a row.
const TAIL: usize = 4;

/// How many boxes of each list 2 are followed to the targets.
const SUSPECTS: usize = 8;

/// No source of a local expansion is nearer to its centre, in half widths.
const NEAREST: f64 = 3.0;

/// For each target in tree order, numbers that are about proportional to the squared error of its potential and of
/// its gradient.
pub(super) fn of_targets<S: Series>(run: &Run<Operators<S>>) -> Vec<f64> {
    let (operators, tree) = (run.expansion, run.lists.tree());
    let boxes = (0..tree.nodes().len() as BoxId).into_par_iter();
    let tails: Vec<_> = boxes.clone().map(|id| multipole_tail(operators, id, run.multipoles.get(id))).collect();
    let suspects: Vec<_> = boxes.map(|id| worst_of(operators, id, run.lists.get(id, List::List2), &tails)).collect();

    let mut results = Results::zeros(tree, 2);
    results.each_box(operators.stop, |id, rows| {
        let ancestors = std::iter::successors(Some(id), |&id| Some(tree.node(id).parent));
        let locals: Vec<_> = ancestors.take_while(|&id| tree.node(id).level() >= 2).collect();
        let listed = locals.iter().flat_map(|&id| &suspects[id as usize]).chain(run.lists.get(id, List::List3));
        let multipoles: Vec<_> = listed.map(|&id| (id, tails[id as usize])).collect();
        operators.simd.run(Tails {
            operators,
            id,
            multipoles: &multipoles,
            locals: &locals,
            of_locals: &run.locals,
            rows,
        });
    });
    results.values
}

/// Where the numbers of each of the last degrees of an expansion lie, from the highest down.
fn last_degrees<S: Series>(order: usize) -> impl Iterator<Item = Range<usize>> {
    (0..=order).rev().take(TAIL).map(|degree| 2 * degree.checked_sub(1).map_or(0, S::terms)..2 * S::terms(degree))
}

/// The mean square of the last terms of a multipole expansion, one half width from its centre.
fn multipole_tail<S: Series>(operators: &Operators<S>, id: BoxId, expansion: &[f64]) -> f64 {
    let order = operators.order(id);
    let size = S::irregular_size(order, operators.half_width(id));
    last_degrees::<S>(order).flat_map(|degree| &expansion[degree]).map(|term| (term * size).powi(2)).sum()
}

/// The boxes of a list 2 whose tails are largest at the nearest point of the box.
fn worst_of<S: Series>(operators: &Operators<S>, id: BoxId, list: &[BoxId], tails: &[f64]) -> Vec<BoxId> {
    let tree = operators.geometry.tree;
    let at_nearest = |&source: &BoxId| {
        let offset = operators.geometry.offset(tree.node(source), tree.node(id));
        let square: f64 = offset.iter().map(|along| (along.abs() - 1.0).max(0.0).powi(2)).sum();
        (tails[source as usize] / square.powi(operators.order(id) as i32 + 1), source)
    };
    let mut sizes: Vec<_> = list.iter().map(at_nearest).collect();
    if sizes.len() > SUSPECTS {
        sizes.select_nth_unstable_by(SUSPECTS, |one, other| other.0.total_cmp(&one.0));
    }
    sizes.iter().take(SUSPECTS).map(|&(_, source)| source).collect()
}

/// Adds the squared tails of some expansions at the targets of a box.
struct Tails<'a, S> {
    operators: &'a Operators<'a, S>,
    id: BoxId,
    /// Each with its [`multipole_tail`].
    multipoles: &'a [(BoxId, f64)],
    locals: &'a [BoxId],
    of_locals: &'a Expansions,
    rows: &'a mut [f64],
}

impl<S: Series> Tails<'_, S> {
    /// The squared distance from the centre of a box, in its half widths.
    #[inline(always)]
    fn square<V: Lanes>(&self, id: BoxId, position: [V; 3]) -> V {
        let [x, y, z] = self.operators.geometry.relative(id, position);
        x.mul_add(x, y.mul_add(y, z * z))
    }

    /// The gradient of an error is the larger, the smaller the box that it comes from.
    #[inline(always)]
    fn add<V: Lanes>(&self, id: BoxId, error: V, sums: &mut [V; 2]) {
        let steepness = self.operators.half_width(0) / self.operators.half_width(id);
        *sums = [sums[0] + error, error.mul_add(V::splat(steepness * steepness), sums[1])];
    }
}

impl<S: Series> Task for Tails<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { operators, .. } = self;
        let mut terms = zeros::<V>(S::terms(operators.orders.highest()));
        for (vector, targets) in operators.geometry.targets(self.id).chunks(V::WIDTH).enumerate() {
            let (position, mut sums) = (load_points::<V>(targets), [V::zero(); 2]);
            for &(id, tail) in self.multipoles {
                let decay = (V::splat(1.0) / self.square(id, position)).power(operators.order(id) + S::DIMENSIONS - 2);
                self.add(id, V::splat(tail) * decay, &mut sums);
            }
            // A local tail can be huge in directions in which the box has no corner, so its norm would mislead.
            for &id in self.locals {
                let (order, expansion) = (operators.order(id), self.of_locals.get(id));
                operators.fill_terms(id, Side::Inside, order, position, V::splat(1.0), &mut terms);
                let (ratio, mut decay) = (self.square(id, position) * V::splat(NEAREST.powi(-2)), V::splat(1.0));
                for degree in last_degrees::<S>(order) {
                    let term = dot(&expansion[degree.clone()], &terms.as_flattened()[degree]);
                    decay = decay * ratio;
                    self.add(id, term * term * decay, &mut sums);
                }
            }
            add_to_rows(&sums, &mut self.rows[2 * V::WIDTH * vector..]);
        }
    }
}
