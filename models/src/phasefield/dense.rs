//! Small symmetric matrices of plain numbers, for what is worked out before a run.

/// A matrix, row by row.
pub(super) type Matrix<T = f64> = Vec<Vec<T>>;

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Gauss-Jordan elimination, whose pivots are all positive exactly if the matrix is positive definite.
pub(super) fn solve_definite(matrix: &Matrix, right: &[f64]) -> Option<Vec<f64>> {
    let size = right.len();
    let mut rows: Matrix = matrix.iter().zip(right).map(|(row, &value)| [&row[..], &[value]].concat()).collect();
    for k in 0..size {
        let pivot = rows[k].clone();
        // A pivot that is only the rounding error of a singular matrix does not count.
        if pivot[k] <= 1e-12 * matrix[k][k].abs() {
            return None;
        }
        for (_, row) in rows.iter_mut().enumerate().filter(|&(i, _)| i != k) {
            let factor = row[k] / pivot[k];
            row.iter_mut().zip(&pivot).for_each(|(value, above)| *value -= factor * above);
        }
    }
    Some(rows.iter().enumerate().map(|(k, row)| row[size] / row[k]).collect())
}
