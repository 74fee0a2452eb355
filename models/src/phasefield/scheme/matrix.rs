//! Small symmetric positive-definite systems.

use sim_core::Expr;

use crate::phasefield::dense::Matrix;

/// `addend + matrix · vector`.
pub(super) fn multiply_add(matrix: &Matrix<Expr>, vector: &[Expr], addend: &[Expr]) -> Vec<Expr> {
    let row_sum = |(row, &start): (&Vec<Expr>, &Expr)| row.iter().zip(vector).fold(start, |sum, (&a, &x)| sum + a * x);
    matrix.iter().zip(addend).map(row_sum).collect()
}

/// The matrix of a function of row and column. It is only asked for the upper triangle.
pub(super) fn symmetric(size: usize, entry: impl Fn(usize, usize) -> Expr) -> Matrix<Expr> {
    (0..size).map(|i| (0..size).map(|j| entry(i.min(j), i.max(j))).collect()).collect()
}

/// A way to find the solution of `scale · matrix · x = right`.
pub(super) type Solver = fn(&Matrix<Expr>, Expr, &[Expr]) -> Vec<Expr>;

/// Up to two unknowns take one division, by a determinant, and more take one each.
pub(super) fn solve(matrix: &Matrix<Expr>, scale: Expr, right: &[Expr]) -> Vec<Expr> {
    let [first, second] = *right else { return eliminate_last(matrix, scale, right, solve) };
    let (a, b, d) = (matrix[0][0], matrix[0][1], matrix[1][1]);
    let inverse = (scale * (a * d - b * b)).recip_in_range();
    vec![(d * first - b * second) * inverse, (a * second - b * first) * inverse]
}

/// Forms no determinant, which for dilute solutes in SI units would leave the range of f32.
pub(super) fn eliminate(matrix: &Matrix<Expr>, scale: Expr, right: &[Expr]) -> Vec<Expr> {
    eliminate_last(matrix, scale, right, eliminate)
}

/// Eliminating the last unknown leaves a system of the same kind for the `rest`, so no pivoting is needed.
fn eliminate_last(matrix: &Matrix<Expr>, scale: Expr, right: &[Expr], rest: Solver) -> Vec<Expr> {
    let last = right.len() - 1;
    if last == 0 {
        return vec![right[0] * (scale * matrix[0][0]).recip_in_range()];
    }
    let inverse = matrix[last][last].recip_in_range();
    let factors: Vec<Expr> = (0..last).map(|i| matrix[i][last] * inverse).collect();
    let reduced = symmetric(last, |i, j| matrix[i][j] - factors[i] * matrix[j][last]);
    let reduced_right: Vec<Expr> = (0..last).map(|i| right[i] - factors[i] * right[last]).collect();
    let mut solution = rest(&reduced, scale, &reduced_right);
    solution.push(right[last] * inverse * scale.recip_in_range() - Expr::dot(&factors, &solution));
    solution
}

pub(super) fn inverse(matrix: &Matrix<Expr>, solve: Solver) -> Matrix<Expr> {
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
        for (size, solve) in (1..=8).flat_map(|size| [(size, solve as Solver), (size, eliminate)]) {
            let matrix = symmetric(size, |i, j| (f64::from(i == j) + 1.0 / (1 + i + j) as f64).into());
            let right: Vec<Expr> = (0..size).map(|i| (i as f64 - 2.5).into()).collect();
            let solution = solve(&matrix, (-1.0).into(), &right);
            for residual in multiply_add(&matrix, &solution, &right) {
                assert!(residual.as_constant().is_some_and(|value| value.abs() < 1e-14), "{size} unknowns");
            }
        }
    }
}
