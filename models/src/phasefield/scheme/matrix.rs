//! Small symmetric positive-definite systems.

use sim_core::Expr;

use crate::phasefield::alloy::Matrix;

/// `addend + matrix · vector`.
pub(super) fn multiply_add(matrix: &Matrix<Expr>, vector: &[Expr], addend: &[Expr]) -> Vec<Expr> {
    let row_sum = |(row, &start): (&Vec<Expr>, &Expr)| row.iter().zip(vector).fold(start, |sum, (&a, &x)| sum + a * x);
    matrix.iter().zip(addend).map(row_sum).collect()
}

/// The matrix of a function of row and column. It is only asked for the upper triangle.
pub(super) fn symmetric(size: usize, entry: impl Fn(usize, usize) -> Expr) -> Matrix<Expr> {
    (0..size).map(|i| (0..size).map(|j| entry(i.min(j), i.max(j))).collect()).collect()
}

/// The solution of `scale · matrix · x = right`. Up to two unknowns take one division, and more take one each.
pub(super) fn solve(matrix: &Matrix<Expr>, scale: Expr, right: &[Expr]) -> Vec<Expr> {
    match *right {
        [only] => vec![only * (scale * matrix[0][0]).recip_in_range()],
        [first, second] => {
            let (a, b, d) = (matrix[0][0], matrix[0][1], matrix[1][1]);
            let inverse = (scale * (a * d - b * b)).recip_in_range();
            vec![(d * first - b * second) * inverse, (a * second - b * first) * inverse]
        }
        _ => {
            // Eliminating the last unknown leaves a system of the same kind, so no pivoting is needed.
            let last = right.len() - 1;
            let inverse = matrix[last][last].recip_in_range();
            let factors: Vec<Expr> = (0..last).map(|i| matrix[i][last] * inverse).collect();
            let reduced = symmetric(last, |i, j| matrix[i][j] - factors[i] * matrix[j][last]);
            let reduced_right: Vec<Expr> = (0..last).map(|i| right[i] - factors[i] * right[last]).collect();
            let mut solution = solve(&reduced, scale, &reduced_right);
            solution.push(right[last] * inverse * scale.recip_in_range() - Expr::dot(&factors, &solution));
            solution
        }
    }
}

pub(super) fn inverse(matrix: &Matrix<Expr>) -> Matrix<Expr> {
    let size = matrix.len();
    let unit = |column: usize| (0..size).map(|row| f64::from(row == column).into()).collect::<Vec<_>>();
    let columns: Matrix<Expr> = (0..size).map(|column| solve(matrix, 1.0.into(), &unit(column))).collect();
    symmetric(size, |i, j| columns[j][i])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solutions_satisfy_their_systems() {
        for size in 1..=8 {
            let matrix = symmetric(size, |i, j| (f64::from(i == j) + 1.0 / (1 + i + j) as f64).into());
            let right: Vec<Expr> = (0..size).map(|i| (i as f64 - 2.5).into()).collect();
            let solution = solve(&matrix, (-1.0).into(), &right);
            for residual in multiply_add(&matrix, &solution, &right) {
                assert!(residual.as_constant().is_some_and(|value| value.abs() < 1e-14), "{size} unknowns");
            }
        }
    }
}
