//! Expansions of `1 / |x - y|` in solid harmonics.
//!
//! Term `(n, m)` with `0 <= m <= n` is the Schmidt semi-normalised harmonic `s^n P_n^m(cos theta) e^(i m phi)`, so
//! rotations are orthogonal and the same for both kinds of expansion. The irregular terms are the regular ones at
//! the image `x / s^2`, divided by `s`.
//!
//! A translation turns its offset onto the z axis, shifts along it and turns back, in O(p^3) steps. Each turn is
//! two rotations about z, which only change phases, and two exchanges of x and z, whose matrix is always the same
//! (Dehnen, Comput. Astrophys. Cosmol. 1 (2014) 1). So the lanes share every matrix, whatever their offsets.

use super::exchange::Exchange;
use super::series::{
    Complex, Matrix, ROWS, Series, Shift, Side, Translation, add_scaled, conjugate, factorials, product, scaled,
};
use super::simd::Lanes;

pub(super) struct Spherical {
    /// For each term, the factors of the two terms of lower degree in its recurrence.
    recurrence: Vec<[f64; 2]>,
    /// For each [`Side`] and each term, the factors of [`ladder`].
    ladders: [Vec<[f64; 3]>; 2],
    exchange: Exchange,
    /// For each [`Shift`] and each `m`, the translation by a unit step along z between the degrees from `m` up.
    shifts: [Vec<Matrix>; 3],
}

/// The position of term `(n, 0)`.
fn first_of_degree(n: usize) -> usize {
    n * (n + 1) / 2
}

fn recurrence(n: usize, m: usize) -> [f64; 2] {
    let (n, m) = (n as f64, m as f64);
    if n == m {
        return [if m <= 1.0 { 1.0 } else { (1.0 - 0.5 / m).sqrt() }, 0.0];
    }
    let norm = (n * n - m * m).sqrt();
    [(2.0 * n - 1.0) / norm, -((n - 1.0) * (n - 1.0) - m * m).sqrt() / norm]
}

/// Differentiating term `(n, m)` gives terms of degree `n - 1` inside and `n + 1` outside. These are the factors of
/// order `m - 1` in `(d/dx - i d/dy) / 2`, of order `m` in `d/dz`, and of order `m + 1` in `(d/dx + i d/dy) / 2`.
fn ladder(side: Side, n: usize, m: usize) -> [f64; 3] {
    let (sum, difference) = ((n + m) as f64, (n - m) as f64);
    let (squares, sign) = match side {
        Side::Inside => ([sum * (sum - 1.0), sum * difference, difference * (difference - 1.0)], 1.0),
        Side::Outside => {
            let (sum, difference) = (sum + 1.0, difference + 1.0);
            ([difference * (difference + 1.0), sum * difference, sum * (sum + 1.0)], -1.0)
        }
    };
    // Order 0 lacks the others' factor of sqrt(2), and its order -1 mirrors order 1.
    let doubled_at = |order| if m == order { 2.0 } else { 1.0 };
    let lower = if m == 0 { 0.0 } else { 0.5 * (squares[0] * doubled_at(1)).sqrt() };
    [lower, sign * squares[1].sqrt(), -0.5 * (squares[2] * doubled_at(0)).sqrt()]
}

/// What term `(k, m)` adds to term `(n, m)`, apart from powers of the distance.
fn shift_entry(shift: Shift, m: usize, n: usize, k: usize, factorial: &[f64]) -> f64 {
    let norm = |degree: usize| (factorial[degree + m] * factorial[degree - m]).sqrt();
    match shift {
        Shift::Coarsen if k <= n => norm(n) / (norm(k) * factorial[n - k]),
        Shift::Refine if k >= n => norm(k) / (norm(n) * factorial[k - n]),
        Shift::Convert => (-1f64).powi((n + m) as i32) * factorial[n + k] / (norm(n) * norm(k)),
        _ => 0.0,
    }
}

impl Series for Spherical {
    const DIMENSIONS: usize = 3;
    const KERNEL_FACTOR: f64 = 0.25 * std::f64::consts::FRAC_1_PI;

    fn new(max_order: usize) -> Self {
        let factorial = factorials(2 * max_order);
        let matrix = |shift, m| Matrix::new(max_order + 1 - m, |n, k| shift_entry(shift, m, n + m, k + m, &factorial));
        let terms = |order| (0..=order).flat_map(|n| (0..=n).map(move |m| (n, m)));
        Self {
            recurrence: terms(max_order + 1).map(|(n, m)| recurrence(n, m)).collect(),
            ladders: [Side::Inside, Side::Outside]
                .map(|side| terms(max_order).map(|(n, m)| ladder(side, n, m)).collect()),
            exchange: Exchange::new(max_order),
            shifts: Shift::ALL.map(|shift| (0..=max_order).map(|m| matrix(shift, m)).collect()),
        }
    }

    fn terms(order: usize) -> usize {
        first_of_degree(order + 1)
    }

    #[inline(always)]
    fn kernel<V: Lanes>(square: V) -> V {
        square.inverse_sqrt()
    }

    #[inline(always)]
    fn kernel_and_slope<V: Lanes, const ROUGH: bool>(square: V) -> [V; 2] {
        let inverse = square.if_positive(if ROUGH { square.rough_inverse_sqrt() } else { square.inverse_sqrt() });
        [inverse, inverse * inverse * inverse]
    }

    fn differentiate(&self, side: Side, order: usize, terms: &[Complex<f64>], [x, y, z]: [&mut [Complex<f64>]; 3]) {
        for n in usize::from(side == Side::Inside)..=order {
            let from = first_of_degree(n);
            let to = first_of_degree(if side == Side::Inside { n - 1 } else { n + 1 });
            let row = terms[from..][..=n].iter().zip(&self.ladders[side as usize][from..]);
            // Orders beyond the degree have the factor 0, so it does no harm that they reach into the next degree.
            for (m, (&[real, imaginary], &[lower, same, higher])) in row.enumerate() {
                let term = [real, if m == 0 { 0.0 } else { imaginary }];
                let turned = [-term[1], term[0]];
                let below = to + m.saturating_sub(1);
                add_scaled(&mut x[below], term, lower);
                add_scaled(&mut y[below], turned, -lower);
                add_scaled(&mut z[to + m], term, same);
                add_scaled(&mut x[to + m + 1], term, higher);
                add_scaled(&mut y[to + m + 1], turned, higher);
            }
        }
    }

    fn irregular_size(degree: usize, half_width: f64) -> f64 {
        1.0 / (((2 * degree + 1) as f64).sqrt() * half_width)
    }

    #[inline(always)]
    fn regular<V: Lanes>(&self, order: usize, [x, y, z]: [V; 3], weight: V, terms: &mut [Complex<V>]) {
        let square = x.mul_add(x, y.mul_add(y, z * z));
        terms[0] = [weight, V::zero()];
        for n in 1..=order {
            let (lower, row) = terms[..Self::terms(n)].split_at_mut(first_of_degree(n));
            let (lowest, last) = lower.split_at(first_of_degree(n - 1));
            let before_last = &lowest[lowest.len() - (n - 1)..];
            let factors = &self.recurrence[first_of_degree(n)..][..=n];
            for (((term, &[near, far]), last), before_last) in row.iter_mut().zip(factors).zip(last).zip(before_last) {
                let (near, far) = (V::splat(near) * z, V::splat(far) * square);
                *term = [near.mul_add(last[0], far * before_last[0]), near.mul_add(last[1], far * before_last[1])];
            }
            row[n - 1] = scaled(last[n - 1], V::splat(factors[n - 1][0]) * z);
            row[n] = product(last[n - 1], scaled([x, y], V::splat(factors[n][0])));
        }
    }

    #[inline(always)]
    fn irregular<V: Lanes>(
        &self,
        order: usize,
        [x, y, z]: [V; 3],
        half_width: f64,
        weight: V,
        terms: &mut [Complex<V>],
    ) {
        let inverse = x.mul_add(x, y.mul_add(y, z * z)).inverse_sqrt();
        let shrink = inverse * inverse;
        self.regular(order, [x * shrink, y * shrink, z * shrink], weight * inverse * V::splat(1.0 / half_width), terms);
    }

    fn buffer_len(order: usize) -> usize {
        Self::terms(order).max(7 * (order + 1 + ROWS))
    }

    #[inline(always)]
    fn translate<V: Lanes>(&self, translation: Translation<V>, terms: &mut [Complex<V>], scratch: &mut [Complex<V>]) {
        let Translation { shift, from_order, to_order, offset: [x, y, z], half_width } = translation;
        let level_square = x.mul_add(x, y * y);
        let square = z.mul_add(z, level_square);
        let (inverse, level_inverse) = (square.inverse_sqrt(), level_square.if_positive(level_square.inverse_sqrt()));
        let one = V::splat(1.0);
        // The first rotation takes the offset into the y-z plane; an offset along z is there already.
        let azimuth = [y.mul_add(level_inverse, one - level_square.if_positive(one)), x * level_inverse];
        let polar = scaled([z, -(level_square * level_inverse)], inverse);
        let (inner, outer, gain) = match shift {
            Shift::Coarsen => (-inverse, V::splat(-0.5) * square * inverse, one),
            Shift::Convert => (inverse, inverse, inverse * V::splat(1.0 / half_width)),
            Shift::Refine => (V::splat(0.5) * square * inverse, inverse, one),
        };

        let order = from_order.max(to_order);
        let (azimuths, scratch) = scratch.split_at_mut(order + 1);
        let (polars, scratch) = scratch.split_at_mut(order + 1);
        fill_powers(azimuth, azimuths);
        fill_powers(polar, polars);
        let (first, second) = scratch.split_at_mut(order + 1 + ROWS);

        let mut power = one;
        for n in 0..=from_order {
            let row = &mut terms[first_of_degree(n)..][..=n];
            for ((turned, &term), &phase) in first.iter_mut().zip(&*row).zip(&*azimuths) {
                *turned = scaled(product(term, phase), power);
            }
            self.exchange.tilt::<V, false>(n, polars, first, second);
            copy(first, row);
            power = power * inner;
        }
        self.shift_along_z(translation, terms, first);
        let mut power = gain;
        for n in 0..=to_order {
            let row = &mut terms[first_of_degree(n)..][..=n];
            copy(row, first);
            self.exchange.tilt::<V, true>(n, polars, first, second);
            for ((term, &turned), &phase) in row.iter_mut().zip(&*first).zip(&*azimuths) {
                *term = scaled(product(turned, conjugate(phase)), power);
            }
            power = power * outer;
        }
    }
}

impl Spherical {
    /// Terms of different `m` do not mix here.
    #[inline(always)]
    fn shift_along_z<V: Lanes>(
        &self,
        translation: Translation<V>,
        terms: &mut [Complex<V>],
        column: &mut [Complex<V>],
    ) {
        let Translation { shift, from_order, to_order, .. } = translation;
        for (m, matrix) in self.shifts[shift as usize][..=to_order].iter().enumerate() {
            let column = &mut column[..(from_order + 1).saturating_sub(m)];
            for (k, term) in column.iter_mut().enumerate() {
                *term = terms[first_of_degree(k + m) + m];
            }
            for band in 0..=(to_order - m) / ROWS {
                let sums = matrix.band_times(band, column);
                for (row, sum) in sums.into_iter().enumerate() {
                    let n = m + band * ROWS + row;
                    if n <= to_order {
                        terms[first_of_degree(n) + m] = sum;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn copy<V: Lanes>(from: &[Complex<V>], to: &mut [Complex<V>]) {
    let len = from.len().min(to.len());
    to[..len].copy_from_slice(&from[..len]);
}

#[inline(always)]
fn fill_powers<V: Lanes>(base: Complex<V>, powers: &mut [Complex<V>]) {
    let mut power = [V::splat(1.0), V::zero()];
    for slot in powers {
        *slot = power;
        power = product(power, base);
    }
}
