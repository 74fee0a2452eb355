//! Linear algebra for a few dozen unknowns. Entries span many decades in dilute alloys, so nothing has an absolute
//! threshold.

use std::ops::{Index, IndexMut};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub fn scaled(a: &[f64], factor: f64) -> Vec<f64> {
    a.iter().map(|a| a * factor).collect()
}

pub fn add_scaled(sum: &mut [f64], factor: f64, a: &[f64]) {
    sum.iter_mut().zip(a).for_each(|(sum, a)| *sum += factor * a);
}

pub fn largest_magnitude(a: &[f64]) -> f64 {
    a.iter().fold(0.0, |largest, a| a.abs().max(largest))
}

/// The largest difference between two entries.
pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |largest, (a, b)| (a - b).abs().max(largest))
}

/// The first item with the least key.
pub fn least_by<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().map(|item| (key(&item), item)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}

#[derive(Clone, Debug)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    entries: Vec<f64>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.entries[i * self.columns + j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.entries[i * self.columns + j]
    }
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, entries: vec![0.0; rows * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut entries = Vec::with_capacity(rows * columns);
        (0..rows).for_each(|i| entries.extend((0..columns).map(|j| entry(i, j))));
        Self { rows, columns, entries }
    }

    pub fn from_rows(rows: &[Vec<f64>]) -> Self {
        Self::from_fn(rows.len(), rows.len(), |i, j| rows[i][j])
    }

    pub fn to_rows(&self) -> Vec<Vec<f64>> {
        (0..self.rows).map(|i| self.row(i).to_vec()).collect()
    }

    pub fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.columns..(i + 1) * self.columns]
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.rows).map(|i| dot(self.row(i), vector)).collect()
    }

    /// x·Ax.
    pub fn quadratic(&self, x: &[f64]) -> f64 {
        (0..self.rows).map(|i| x[i] * dot(self.row(i), x)).sum()
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.entries, factor, &other.entries);
    }

    /// B A Bᵀ of a symmetric A, itself symmetric to the bit.
    pub fn transformed(&self, b: &Self) -> Self {
        let half = Self::from_fn(b.rows, self.rows, |i, j| dot(b.row(i), self.row(j)));
        Self::from_fn(b.rows, b.rows, |i, j| dot(half.row(i.max(j)), b.row(i.min(j))))
    }

    /// Gaussian elimination, with pivots chosen relative to their rows. None if the matrix is singular.
    pub fn solve(&self, right: &[f64]) -> Option<Vec<f64>> {
        let n = self.rows;
        let (mut a, mut x) = (self.clone(), right.to_vec());
        let mut sizes: Vec<f64> = (0..n).map(|i| largest_magnitude(a.row(i))).collect();
        for k in 0..n {
            let pivot = least_by(k..n, |&i| -a[(i, k)].abs() / sizes[i])?;
            (0..n).for_each(|j| a.entries.swap(k * n + j, pivot * n + j));
            x.swap(k, pivot);
            sizes.swap(k, pivot);
            for i in k + 1..n {
                let factor = a[(i, k)] / a[(k, k)];
                (k..n).for_each(|j| a[(i, j)] -= factor * a[(k, j)]);
                x[i] -= factor * x[k];
            }
        }
        for k in (0..n).rev() {
            x[k] = (x[k] - dot(&a.row(k)[k + 1..], &x[k + 1..])) / a[(k, k)];
        }
        x.iter().all(|x| x.is_finite()).then_some(x)
    }

    /// None unless the matrix is positive definite.
    pub fn cholesky(&self) -> Option<Cholesky> {
        let mut lower = Self::zeros(self.rows, self.rows);
        for i in 0..self.rows {
            for j in 0..=i {
                let rest = self[(i, j)] - dot(&lower.row(i)[..j], &lower.row(j)[..j]);
                if i == j && !(rest > 0.0 && rest.is_finite()) {
                    return None;
                }
                lower[(i, j)] = if i == j { rest.sqrt() } else { rest / lower[(j, j)] };
            }
        }
        Some(Cholesky { lower })
    }

    /// The eigenvalues of a symmetric matrix, and its eigenvectors as rows, by Jacobi's rotations.
    pub fn eigen(&self) -> (Vec<f64>, Self) {
        let n = self.rows;
        let mut a = self.clone();
        let mut vectors = Self::from_fn(n, n, |i, j| f64::from(i == j));
        for _sweep in 0..50 {
            let mut rotated = false;
            for (p, q) in (0..n).flat_map(|q| (0..q).map(move |p| (p, q))) {
                if a[(p, q)].abs() > 1e-15 * (a[(p, p)].abs() + a[(q, q)].abs()) {
                    let cot = (a[(q, q)] - a[(p, p)]) / (2.0 * a[(p, q)]);
                    let tan = cot.signum() / (cot.abs() + (cot * cot + 1.0).sqrt());
                    let cos = 1.0 / (tan * tan + 1.0).sqrt();
                    let rotate = |m: &mut Self, first, second| {
                        (m[first], m[second]) =
                            (cos * (m[first] - tan * m[second]), cos * (m[second] + tan * m[first]));
                    };
                    (0..n).for_each(|k| rotate(&mut a, (k, p), (k, q)));
                    (0..n).for_each(|k| rotate(&mut a, (p, k), (q, k)));
                    (0..n).for_each(|k| rotate(&mut vectors, (p, k), (q, k)));
                    (a[(p, q)], a[(q, p)], rotated) = (0.0, 0.0, true);
                }
            }
            if !rotated {
                break;
            }
        }
        ((0..n).map(|i| a[(i, i)]).collect(), vectors)
    }
}

/// In the basis where `unit` = L Lᵀ is the identity and the symmetric `other` is diagonal: each eigenvalue, with the
/// component of L⁻¹ `vector`. None unless `unit` is positive definite.
pub fn common_modes(unit: &[Vec<f64>], other: &[Vec<f64>], vector: &[f64]) -> Option<Vec<(f64, f64)>> {
    let unit = Matrix::from_rows(unit).cholesky()?;
    let (values, vectors) = unit.relative_eigen(&Matrix::from_rows(other));
    Some(values.into_iter().zip(vectors.times(&unit.whitened(vector))).collect())
}

/// A positive definite matrix A, as L Lᵀ.
#[derive(Clone, Debug)]
pub struct Cholesky {
    lower: Matrix,
}

impl Cholesky {
    /// L⁻¹ x.
    fn whitened(&self, x: &[f64]) -> Vec<f64> {
        let mut x = x.to_vec();
        for i in 0..x.len() {
            x[i] = (x[i] - dot(&self.lower.row(i)[..i], &x[..i])) / self.lower[(i, i)];
        }
        x
    }

    /// A⁻¹ x.
    pub fn solve(&self, x: &[f64]) -> Vec<f64> {
        let mut x = self.whitened(x);
        for i in (0..x.len()).rev() {
            x[i] = (x[i] - (i + 1..x.len()).map(|j| self.lower[(j, i)] * x[j]).sum::<f64>()) / self.lower[(i, i)];
        }
        x
    }

    /// C A⁻¹ Cᵀ.
    pub fn inverse_between(&self, c: &Matrix) -> Matrix {
        let rows: Vec<_> = (0..c.rows).map(|i| self.whitened(c.row(i))).collect();
        Matrix::from_fn(c.rows, c.rows, |i, j| dot(&rows[i], &rows[j]))
    }

    /// The eigenvalues and eigenvectors of L⁻¹ `other` L⁻ᵀ.
    fn relative_eigen(&self, other: &Matrix) -> (Vec<f64>, Matrix) {
        let n = other.rows;
        let half: Vec<_> = (0..n).map(|i| self.whitened(other.row(i))).collect();
        let half = Matrix::from_rows(&half).transposed();
        let relative: Vec<_> = (0..n).map(|i| self.whitened(half.row(i))).collect();
        Matrix::from_rows(&relative).eigen()
    }

    /// `other` with its eigenvalues relative to A raised to at least `floor`.
    pub fn floored(&self, other: &Matrix, floor: f64) -> Matrix {
        let (n, (values, vectors)) = (other.rows, self.relative_eigen(other));
        let mut raised = other.clone();
        for (k, value) in values.into_iter().enumerate().filter(|&(_, value)| value < floor) {
            let direction = self.lower.times(vectors.row(k));
            raised.add_scaled(floor - value, &Matrix::from_fn(n, n, |i, j| direction[i] * direction[j]));
        }
        raised
    }
}
