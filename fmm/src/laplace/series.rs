//! What the expansions in two and three dimensions have in common.
//!
//! For `|y| < |x|` the kernel is `G(x - y) = sum_k regular_k(y) . irregular_k(x)`, where the dot multiplies real
//! and imaginary parts separately. So a multipole expansion sums the regular terms of its sources and is evaluated
//! against irregular ones, and a local expansion is the other way round. Positions are in units of the box's half
//! width, which keeps every power near 1 however deep the box lies. Each lane of a vector is a problem of its own.

use super::simd::Lanes;

/// Real and imaginary part.
pub(super) type Complex<V> = [V; 2];

#[inline(always)]
pub(super) fn product<V: Lanes>([a, b]: Complex<V>, [c, d]: Complex<V>) -> Complex<V> {
    [a.mul_add(c, -(b * d)), a.mul_add(d, b * c)]
}

#[inline(always)]
pub(super) fn scaled<V: Lanes>([real, imaginary]: Complex<V>, factor: V) -> Complex<V> {
    [real * factor, imaginary * factor]
}

#[inline(always)]
pub(super) fn conjugate<V: Lanes>([real, imaginary]: Complex<V>) -> Complex<V> {
    [real, -imaginary]
}

#[inline(always)]
pub(super) fn add_scaled(sum: &mut Complex<f64>, term: Complex<f64>, factor: f64) {
    *sum = [sum[0] + factor * term[0], sum[1] + factor * term[1]];
}

#[inline(always)]
pub(super) fn zeros<V: Lanes>(count: usize) -> Vec<Complex<V>> {
    vec![[V::zero(); 2]; count]
}

/// Whether particles lie inside the box of an expansion, where its regular terms apply, or far outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Inside,
    Outside,
}

/// The three translations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift {
    /// Multipole, from a child to its parent.
    Coarsen,
    /// Multipole to local, within a level.
    Convert,
    /// Local, from a parent to its child.
    Refine,
}

impl Shift {
    pub(super) const ALL: [Self; 3] = [Self::Coarsen, Self::Convert, Self::Refine];
}

/// One translation in each lane.
#[derive(Clone, Copy)]
pub(super) struct Translation<V> {
    pub(super) shift: Shift,
    pub(super) from_order: usize,
    pub(super) to_order: usize,
    /// From the old centre to the new, in half widths of the smaller box.
    pub(super) offset: [V; 3],
    /// The half width of the boxes, for [`Shift::Convert`].
    pub(super) half_width: f64,
}

pub(super) trait Series: Sync {
    const DIMENSIONS: usize;

    /// What the sums over [`Series::kernel`] are multiplied by.
    const KERNEL_FACTOR: f64;

    /// Prepares for expansions up to this order, and for their derivatives.
    fn new(max_order: usize) -> Self;

    /// The number of terms up to an order. Those of a lower order come first.
    fn terms(order: usize) -> usize;

    /// The kernel, for squared distances that are normal positive numbers.
    fn kernel<V: Lanes>(square: V) -> V;

    /// The kernel `G(r)` and its slope `-G'(r) / r`, for a squared distance. Both are zero at distance zero.
    /// If `ROUGH`, eight digits suffice.
    fn kernel_and_slope<V: Lanes, const ROUGH: bool>(square: V) -> [V; 2];

    /// Adds to `derivatives`, for each axis, the expansion of the derivative by the position in half widths.
    /// `side` is where the expansion holds: inside they are one order shorter, and outside one longer.
    /// Either way they have room for the longer.
    fn differentiate(&self, side: Side, order: usize, terms: &[Complex<f64>], derivatives: [&mut [Complex<f64>]; 3]);

    /// The root mean square of an irregular term of this `degree`, one half width from the centre of its box.
    fn irregular_size(degree: usize, half_width: f64) -> f64;

    /// Sets `terms` to `weight` times the regular terms at a position.
    fn regular<V: Lanes>(&self, order: usize, position: [V; 3], weight: V, terms: &mut [Complex<V>]);

    /// Sets `terms` to `weight` times the irregular terms at a position.
    fn irregular<V: Lanes>(&self, order: usize, position: [V; 3], half_width: f64, weight: V, terms: &mut [Complex<V>]);

    /// How long both buffers of [`Series::translate`] must be, when neither order is above this.
    fn buffer_len(order: usize) -> usize;

    /// Translates the expansion at the start of `terms` in place.
    fn translate<V: Lanes>(&self, translation: Translation<V>, terms: &mut [Complex<V>], scratch: &mut [Complex<V>]);
}

/// How many rows of a matrix are summed at once. Their real and imaginary parts keep both multipliers busy.
pub(super) const ROWS: usize = 4;

/// A real square matrix, stored in bands of [`ROWS`] rows, each column after column.
pub(super) struct Matrix {
    size: usize,
    bands: Vec<[f64; ROWS]>,
}

impl Matrix {
    pub(super) fn new(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let padded = |row: usize, column| if row < size { entry(row, column) } else { 0.0 };
        let band = |first: usize| (0..size).map(move |column| std::array::from_fn(|row| padded(first + row, column)));
        Self { size, bands: (0..size).step_by(ROWS).flat_map(band).collect() }
    }

    /// The rows of one band, times as many columns as `vector` is long.
    #[inline(always)]
    pub(super) fn band_times<V: Lanes>(&self, band: usize, vector: &[Complex<V>]) -> [Complex<V>; ROWS] {
        let mut sums = [[V::zero(); 2]; ROWS];
        for (column, &[real, imaginary]) in self.bands[band * self.size..].iter().zip(vector) {
            for row in 0..ROWS {
                let entry = V::splat(column[row]);
                sums[row] = [entry.mul_add(real, sums[row][0]), entry.mul_add(imaginary, sums[row][1])];
            }
        }
        sums
    }
}

/// `0!` to `last!`.
pub(super) fn factorials(last: usize) -> Vec<f64> {
    (0..=last)
        .scan(1.0, |factorial, n| {
            *factorial *= n.max(1) as f64;
            Some(*factorial)
        })
        .collect()
}
