//! The eigenvalues of a small complex matrix, by the shifted QR algorithm.
//!
//! Golub and Van Loan, Matrix Computations, sections 7.4 and 7.5.

use num_complex::Complex64;

/// Entries this small beside their neighbours on the diagonal count as zero.
const NEGLIGIBLE: f64 = 1e-13;
const MOST_SWEEPS: usize = 50;

type Matrix = Vec<Vec<Complex64>>;

/// A unitary mix of two neighbouring rows or columns.
#[derive(Clone, Copy)]
struct Rotation {
    first: usize,
    cosine: Complex64,
    sine: Complex64,
}

impl Rotation {
    /// The one that clears the entry below `matrix[first][column]`, unless that is zero.
    fn clearing(matrix: &Matrix, first: usize, column: usize) -> Option<Self> {
        let (kept, cleared) = (matrix[first][column], matrix[first + 1][column]);
        let length = (kept.norm_sqr() + cleared.norm_sqr()).sqrt();
        (cleared.norm_sqr() > 0.0).then(|| Self { first, cosine: kept / length, sine: cleared / length })
    }

    fn mix_rows(self, matrix: &mut Matrix) {
        let [upper, lower] = matrix.get_disjoint_mut([self.first, self.first + 1]).expect("the rows exist");
        for (a, b) in upper.iter_mut().zip(lower) {
            (*a, *b) = (self.cosine.conj() * *a + self.sine.conj() * *b, self.cosine * *b - self.sine * *a);
        }
    }

    fn unmix_columns(self, matrix: &mut Matrix) {
        for row in matrix {
            let (a, b) = (row[self.first], row[self.first + 1]);
            (row[self.first], row[self.first + 1]) =
                (a * self.cosine + b * self.sine, b * self.cosine.conj() - a * self.sine.conj());
        }
    }
}

pub(super) fn eigenvalues(mut matrix: Matrix) -> Vec<Complex64> {
    balance(&mut matrix);
    for column in 0..matrix.len() {
        for first in (column + 1..matrix.len() - 1).rev() {
            if let Some(rotation) = Rotation::clearing(&matrix, first, column) {
                rotation.mix_rows(&mut matrix);
                rotation.unmix_columns(&mut matrix);
            }
        }
    }
    let mut found = Vec::new();
    while let Some(last) = matrix.len().checked_sub(1) {
        for sweep in 0..if last > 0 { MOST_SWEEPS } else { 0 } {
            let [a, b, c, d] = [(1, 1), (1, 0), (0, 1), (0, 0)].map(|(up, left)| matrix[last - up][last - left]);
            if c.l1_norm() <= NEGLIGIBLE * (a.l1_norm() + d.l1_norm()) {
                break;
            }
            // The corner's eigenvalue that is nearer to its last entry. Now and then another shift breaks a cycle.
            let (half, root) = ((a - d) * 0.5, square_root(((a - d) * 0.5).powi(2) + b * c));
            let nearer = if (half + root).norm_sqr() < (half - root).norm_sqr() { half + root } else { half - root };
            shifted_sweep(
                &mut matrix,
                d + if sweep % 10 == 9 { c.l1_norm() * Complex64::new(0.6, 0.7) } else { nearer },
            );
        }
        found.extend(matrix.pop().map(|row| row[last]));
        matrix.iter_mut().for_each(|row| row.truncate(last));
    }
    found
}

/// The library's own calls `hypot`, whose newest version the C libraries of many clusters lack.
fn square_root(value: Complex64) -> Complex64 {
    Complex64::from_polar(value.norm_sqr().sqrt().sqrt(), 0.5 * value.arg())
}

fn shifted_sweep(matrix: &mut Matrix, shift: Complex64) {
    matrix.iter_mut().enumerate().for_each(|(index, row)| row[index] -= shift);
    let mut rotations = Vec::new();
    for first in 0..matrix.len() - 1 {
        rotations.extend(Rotation::clearing(matrix, first, first).inspect(|rotation| rotation.mix_rows(matrix)));
    }
    rotations.into_iter().for_each(|rotation| rotation.unmix_columns(matrix));
    matrix.iter_mut().enumerate().for_each(|(index, row)| row[index] += shift);
}

/// Rescales the unknowns so that each row is about as large as its column, whatever the fields' units. An unknown
/// that no other depends on, or that depends on no other, is cut loose, which changes no eigenvalue.
fn balance(matrix: &mut Matrix) {
    let size = matrix.len();
    for index in (0..size).cycle().take(4 * size) {
        let others = || (0..size).filter(move |&other| other != index);
        let row: f64 = others().map(|other| matrix[index][other].l1_norm()).sum();
        let column: f64 = others().map(|other| matrix[other][index].l1_norm()).sum();
        let factor = column.sqrt() / row.sqrt();
        let [of_row, of_column] = if factor.is_normal() { [factor, 1.0 / factor] } else { [0.0; 2] };
        for other in others() {
            matrix[index][other] *= of_row;
            matrix[other][index] *= of_column;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cyclic_shift_in_any_units_has_the_roots_of_unity() {
        for size in 1..=7 {
            let unit = |index: usize| 1e3_f64.powi(index as i32);
            let entry = |row, column| if column == (row + 1) % size { unit(row) / unit(column) } else { 0.0 };
            let found =
                eigenvalues((0..size).map(|row| (0..size).map(|column| entry(row, column).into()).collect()).collect());
            for root in (0..size).map(|k| Complex64::cis(std::f64::consts::TAU * k as f64 / size as f64)) {
                assert!(found.iter().any(|value| (value - root).l1_norm() < 1e-9), "{root} is not among {found:?}");
            }
        }
    }
}
