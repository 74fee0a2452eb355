//! Expansions of `-log |x - y|` in powers of a complex number.
//! Greengard & Rokhlin, J. Comput. Phys. 73 (1987) 325.
//!
//! The regular terms are `z^k`. The irregular ones are `-log |z|` and `conj(z^-k) / k`.

use super::series::{
    Complex, Matrix, ROWS, Series, Shift, Side, Translation, add_scaled, conjugate, factorials, product, scaled,
};
use super::simd::Lanes;

pub(super) struct Circular {
    /// For each [`Shift`], the translation by a unit step along the real axis, apart from signs and powers of two.
    shifts: [Matrix; 3],
    reciprocals: Vec<f64>,
}

impl Series for Circular {
    const DIMENSIONS: usize = 2;
    const KERNEL_FACTOR: f64 = 0.5 * std::f64::consts::FRAC_1_PI;

    fn new(max_order: usize) -> Self {
        let factorial = factorials(2 * max_order);
        let binomial = |n: usize, k: usize| if k <= n { factorial[n] / (factorial[k] * factorial[n - k]) } else { 0.0 };
        let entry = |shift, n: usize, k: usize| match shift {
            Shift::Coarsen => binomial(n, k),
            Shift::Refine => binomial(k, n),
            Shift::Convert if n + k == 0 => 0.0,
            Shift::Convert => binomial(n + k, k) / (n + k) as f64,
        };
        Self {
            shifts: Shift::ALL.map(|shift| Matrix::new(max_order + 1, |n, k| entry(shift, n, k))),
            reciprocals: (1..=max_order + 1).map(|k| 1.0 / k as f64).collect(),
        }
    }

    fn terms(order: usize) -> usize {
        order + 1
    }

    #[inline(always)]
    fn kernel<V: Lanes>(square: V) -> V {
        V::splat(-0.5) * square.ln()
    }

    #[inline(always)]
    fn kernel_and_slope<V: Lanes, const ROUGH: bool>(square: V) -> [V; 2] {
        [square.if_positive(Self::kernel(square)), square.if_positive(V::splat(1.0) / square)]
    }

    /// The expansion is the real part of an analytic function `f`, so its gradient is `(Re f', -Im f')`.
    fn differentiate(&self, side: Side, order: usize, terms: &[Complex<f64>], [x, y, _]: [&mut [Complex<f64>]; 3]) {
        for (k, &[real, imaginary]) in terms[..=order].iter().enumerate() {
            let (to, factor) = match side {
                Side::Inside => (k.saturating_sub(1), k as f64),
                Side::Outside => (k + 1, -((k + 1) as f64)),
            };
            add_scaled(&mut x[to], [real, imaginary], factor);
            add_scaled(&mut y[to], [imaginary, -real], factor.abs());
        }
    }

    fn irregular_size(degree: usize, _half_width: f64) -> f64 {
        std::f64::consts::FRAC_1_SQRT_2 / degree.max(1) as f64
    }

    #[inline(always)]
    fn regular<V: Lanes>(&self, order: usize, [x, y, _]: [V; 3], weight: V, terms: &mut [Complex<V>]) {
        let mut power = [weight, V::zero()];
        for term in &mut terms[..=order] {
            *term = power;
            power = product(power, [x, y]);
        }
    }

    #[inline(always)]
    fn irregular<V: Lanes>(
        &self,
        order: usize,
        [x, y, _]: [V; 3],
        half_width: f64,
        weight: V,
        terms: &mut [Complex<V>],
    ) {
        let square = x.mul_add(x, y * y);
        terms[0] = [weight * Self::kernel(square * V::splat(half_width * half_width)), V::zero()];
        let image = scaled([x, y], V::splat(1.0) / square);
        let mut power = [weight, V::zero()];
        for (term, &reciprocal) in terms[1..=order].iter_mut().zip(&self.reciprocals) {
            power = product(power, image);
            *term = scaled(power, V::splat(reciprocal));
        }
    }

    fn buffer_len(order: usize) -> usize {
        Self::terms(order).next_multiple_of(ROWS)
    }

    /// Each translation multiplies term `k` by `inner^k`, applies a real matrix, and multiplies term `n` by `outer^n`.
    #[inline(always)]
    fn translate<V: Lanes>(&self, translation: Translation<V>, terms: &mut [Complex<V>], scratch: &mut [Complex<V>]) {
        let Translation { shift, from_order, to_order, offset: [x, y, _], half_width } = translation;
        let square = x.mul_add(x, y * y);
        let inverse = scaled([x, -y], V::splat(1.0) / square);
        let (inner, outer) = match shift {
            Shift::Coarsen => (scaled(inverse, V::splat(-1.0)), scaled([x, y], V::splat(-0.5))),
            Shift::Convert => (inverse, scaled(inverse, V::splat(-1.0))),
            Shift::Refine => (scaled([x, -y], V::splat(0.5)), conjugate(inverse)),
        };

        let charge = terms[0][0];
        let input = &mut scratch[..=from_order];
        let mut power = [V::splat(1.0), V::zero()];
        for (scaled_term, &term) in input.iter_mut().zip(&*terms) {
            *scaled_term = product(term, power);
            power = product(power, inner);
        }
        let mut power = [V::splat(1.0), V::zero()];
        for (band, outputs) in terms[..Self::buffer_len(to_order)].as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
            let sums = self.shifts[shift as usize].band_times(band, input);
            for row in 0..ROWS {
                let term = product(sums[row], power);
                outputs[row] = if shift == Shift::Convert { conjugate(term) } else { term };
                power = product(power, outer);
            }
        }
        if shift == Shift::Convert {
            terms[0][0] = charge.mul_add(Self::kernel(square * V::splat(half_width * half_width)), terms[0][0]);
        }
    }
}
