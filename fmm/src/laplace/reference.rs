//! The direct sum over all sources, with compensated additions and an estimate of its own rounding error.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::direct::add_pair;
use super::geometry::{load_points, offsets_to};
use super::series::Series;
use super::simd::{Lanes, MAX_LANES, Supported, Task, add_to_rows};
use crate::Stop;

/// So many terms are added plainly, which loses about as much as computing them does.
const RUN: usize = 8;

/// The field at one target.
#[derive(Clone, Copy)]
pub(super) struct Exact {
    /// The potential and the gradient.
    pub(super) values: [f64; 4],
    /// The typical rounding error of the potential and of the gradient.
    pub(super) rounding: [f64; 2],
}

/// Sources, and how to sum them.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub(super) sources: &'a [[f64; 3]],
    pub(super) weights: &'a [f64],
    /// A typical distance, with which the squares of gradients stay in range.
    pub(super) length: f64,
    pub(super) gradient: bool,
    pub(super) simd: Supported,
    pub(super) stop: Stop<'a>,
}

impl Reference<'_> {
    pub(super) fn at<S: Series>(self, targets: &[[f64; 3]]) -> Vec<Exact> {
        let mut rows = vec![[0.0; 6]; targets.len()];
        targets.par_chunks(MAX_LANES).zip(rows.par_chunks_mut(MAX_LANES)).for_each(|(targets, rows)| {
            if self.gradient {
                self.simd.run(Sum::<S, true> { reference: self, targets, rows, series: PhantomData });
            } else {
                self.simd.run(Sum::<S, false> { reference: self, targets, rows, series: PhantomData });
            }
        });
        let exact = |[potential, x, y, z, potential_squares, gradient_squares]: [f64; 6]| {
            // Squares overflow only where one source all but coincides with the target, and is the whole sum.
            let size = |size: f64, sum: f64| f64::EPSILON * if size.is_finite() { size } else { sum };
            let rounding = [
                size(potential_squares.sqrt(), potential.abs()),
                size(gradient_squares.sqrt() / self.length, x.abs() + y.abs() + z.abs()),
            ];
            Exact { values: [potential, x, y, z], rounding }
        };
        rows.into_iter().map(exact).collect()
    }
}

struct Sum<'a, S, const GRADIENT: bool> {
    reference: Reference<'a>,
    targets: &'a [[f64; 3]],
    /// The potential, the gradient, and for each of the two the sum of its terms' squares.
    rows: &'a mut [[f64; 6]],
    series: PhantomData<S>,
}

impl<S: Series, const GRADIENT: bool> Task for Sum<'_, S, GRADIENT> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Reference { sources, weights, length, stop, .. } = self.reference;
        for (targets, rows) in self.targets.chunks(V::WIDTH).zip(self.rows.chunks_mut(V::WIDTH)) {
            let target = load_points::<V>(targets);
            let (mut totals, mut lost, mut squares) = ([V::zero(); 4], [V::zero(); 4], [V::zero(); 2]);
            for (sources, weights) in sources.chunks(RUN).zip(weights.chunks(RUN)).take_while(|_| !stop.is_set()) {
                // Kahan's summation: each run starts from what the last addition lost.
                let mut sums = lost;
                for (&source, &weight) in sources.iter().zip(weights) {
                    let (offsets, square) = offsets_to(source, target, S::DIMENSIONS);
                    let (weight, [kernel, slope]) = (V::splat(weight), S::kernel_and_slope::<V, false>(square));
                    squares[0] = (weight * kernel).mul_add(weight * kernel, squares[0]);
                    if S::DIMENSIONS == 2 {
                        // A logarithm near zero keeps the error of its argument.
                        squares[0] = squares[0] + square.if_positive(weight * weight);
                    }
                    if GRADIENT {
                        add_pair::<S, V>(&mut sums, weight, [kernel, slope], offsets);
                        let scaled = weight * slope * V::splat(length);
                        squares[1] = (scaled * square).mul_add(scaled, squares[1]);
                    } else {
                        sums[0] = weight.mul_add(kernel, sums[0]);
                    }
                }
                for index in 0..if GRADIENT { 1 + S::DIMENSIONS } else { 1 } {
                    let total = totals[index] + sums[index];
                    (totals[index], lost[index]) = (total, sums[index] - (total - totals[index]));
                }
            }
            add_to_rows(&[totals[0], totals[1], totals[2], totals[3], squares[0], squares[1]], rows.as_flattened_mut());
        }
    }
}
