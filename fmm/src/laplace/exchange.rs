//! What becomes of the solid harmonics of one degree when x and z change places.
//!
//! Real parts stay real and imaginary parts imaginary. By symmetry the real part of order `m` receives only from
//! orders with the parity of `n + m`, and the imaginary part only from the others, so half of each matrix is zero.

use super::series::{Complex, ROWS, conjugate, product};
use super::simd::Lanes;

/// For [`ROWS`] orders, the factors of the real and the imaginary part that they take from one pair of orders.
type Block = [[f64; 2]; ROWS];

pub(super) struct Exchange {
    /// For each degree, band after band of blocks.
    degrees: Vec<Vec<Block>>,
}

impl Exchange {
    pub(super) fn new(max_order: usize) -> Self {
        let mut wigner = vec![vec![1.0]];
        let mut degrees = Vec::new();
        for n in 0..=max_order {
            let block = |first: usize, pair: usize| std::array::from_fn(|row| entries(&wigner, n, first + row, pair));
            let band = |first| (0..=n / 2).map(move |pair| block(first, pair));
            degrees.push((0..=n).step_by(ROWS).flat_map(band).collect());
            wigner = half_step(&half_step(&wigner));
        }
        Self { degrees }
    }

    /// Rotates the terms of degree `n` about the x axis: exchanges, multiplies by `phases` or, `BACK`, by their
    /// conjugates, and exchanges again. Both buffers have room for a whole last band, and hold finite numbers.
    #[inline(always)]
    pub(super) fn tilt<V: Lanes, const BACK: bool>(
        &self,
        n: usize,
        phases: &[Complex<V>],
        terms: &mut [Complex<V>],
        scratch: &mut [Complex<V>],
    ) {
        self.apply(n, terms, scratch);
        for (term, &phase) in scratch[..=n].iter_mut().zip(phases) {
            *term = product(*term, if BACK { conjugate(phase) } else { phase });
        }
        self.apply(n, scratch, terms);
    }

    #[inline(always)]
    fn apply<V: Lanes>(&self, n: usize, input: &[Complex<V>], output: &mut [Complex<V>]) {
        let pairs = &input.as_chunks::<2>().0[..=n / 2];
        let bands = &mut output.as_chunks_mut::<ROWS>().0[..=n / ROWS];
        for (band, outputs) in bands.iter_mut().enumerate() {
            let mut sums = [[V::zero(); 2]; ROWS];
            for (block, pair) in self.degrees[n][band * pairs.len()..].iter().zip(pairs) {
                let (same, other) = (pair[n % 2], pair[1 - n % 2]);
                let sources = [[same[0], other[1]], [other[0], same[1]]];
                for row in 0..ROWS {
                    for part in 0..2 {
                        sums[row][part] = V::splat(block[row][part]).mul_add(sources[row % 2][part], sums[row][part]);
                    }
                }
            }
            *outputs = sums;
        }
    }
}

/// What order `m` of degree `n` takes from orders `2 pair` and `2 pair + 1`, given Wigner's matrix of a quarter turn.
fn entries(wigner: &[Vec<f64>], n: usize, m: usize, pair: usize) -> [f64; 2] {
    let sign = |exponent: usize| if exponent.is_multiple_of(2) { 1.0 } else { -1.0 };
    let norm = |order: usize| if order == 0 { std::f64::consts::FRAC_1_SQRT_2 } else { 1.0 };
    [0, 1].map(|part| {
        let k = 2 * pair + (n + m + part) % 2;
        if m > n || k > n {
            return 0.0;
        }
        // Order -k is order k conjugated, times (-1)^k. Mirroring x after the turn gives the leading sign.
        let folded = wigner[n + m][n + k] + sign(k + part) * wigner[n + m][n - k];
        sign(m + part) * norm(m) * norm(k) * folded
    })
}

/// Wigner's d matrix of a quarter turn, for the next half-integer degree. Risbo, J. Geodesy 70 (1996) 383.
fn half_step(last: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let size = last.len();
    let at = |i: usize, k: usize| last.get(i).and_then(|row| row.get(k)).copied().unwrap_or(0.0);
    let root = |a: usize, b: usize| ((a * b) as f64).sqrt();
    let entry = |i: usize, k: usize| {
        let (above, left) = (i.wrapping_sub(1), k.wrapping_sub(1));
        let sum = root(size - i, size - k) * at(i, k) + root(i, k) * at(above, left) + root(size - i, k) * at(i, left)
            - root(i, size - k) * at(above, k);
        std::f64::consts::FRAC_1_SQRT_2 * sum / size as f64
    };
    (0..=size).map(|i| (0..=size).map(|k| entry(i, k)).collect()).collect()
}
