//! Cubic anisotropy of an interface's energy.
//!
//! Nestler, Garcke & Stinner, Phys. Rev. E 71 (2005) 041609.

use sim_core::{Expr, when};

use super::any_nonzero;
use crate::phasefield::dense::Matrix;

/// η_q, which keeps the direction of `q` defined where it vanishes.
const LEAST_SQUARED_LENGTH: f64 = 1e-30;

pub(super) struct Anisotropy {
    /// δ
    pub strength: Expr,
    /// Its columns are the crystal's axes, of which there may be more than the grid has.
    pub rotation: Matrix<Expr>,
}

/// `q = φ_a ∇φ_b - φ_b ∇φ_a` of one pair, times a known length.
pub(super) struct PairGradient {
    q: Vec<Expr>,
    scale: f64,
}

impl PairGradient {
    /// `scale` is the product of the factors by which `phi` and `gradients` exceed the true values.
    pub fn new(phi: [Expr; 2], gradients: [&[Expr]; 2], scale: f64) -> Self {
        let q = gradients[0].iter().zip(gradients[1]).map(|(&a, &b)| phi[0] * b - phi[1] * a).collect();
        Self { q, scale }
    }

    /// The products of `∂(A²|q|²/2)/∂q`, scaled as `q` is, with each of `directions`. With `and_square` there follows
    /// A², or 1 where `q` vanishes.
    pub fn response(&self, anisotropy: &Anisotropy, directions: &[&[Expr]], and_square: bool) -> Vec<Expr> {
        let (rotation, delta) = (&anisotropy.rotation, anisotropy.strength);
        let (axes, crystal_axes) = (0..self.q.len(), 0..rotation[0].len());
        let in_crystal: Vec<Expr> =
            crystal_axes.clone().map(|i| axes.clone().map(|j| self.q[j] * rotation[j][i]).sum()).collect();
        let squares: Vec<Expr> = in_crystal.iter().map(|q| q.square()).collect();
        // On a grid of nanometres the scaled floor would leave the range of f32.
        let floor = (LEAST_SQUARED_LENGTH * self.scale * self.scale).max(1e-36);
        let inverse = (squares.iter().copied().sum::<Expr>() + floor).recip_in_range();
        let shares: Vec<Expr> = squares.iter().map(|&square| square * inverse).collect();
        let quartic = Expr::dot(&shares, &shares);

        let strength = quartic * (4.0 * delta) + (1.0 - 3.0 * delta);
        let common = quartic * (-12.0 * delta) + (1.0 - 3.0 * delta);
        let bent: Vec<Expr> =
            crystal_axes.clone().map(|i| in_crystal[i] * (shares[i] * (16.0 * delta) + common)).collect();
        let on_grid: Vec<Expr> = axes.map(|i| Expr::dot(&bent, &rotation[i])).collect();
        let products = directions.iter().map(|direction| (strength * Expr::dot(&on_grid, direction), Expr::from(0.0)));
        let (results, at_zero): (Vec<_>, Vec<Expr>) =
            products.chain(and_square.then(|| (strength.square(), 1.0.into()))).unzip();
        when(any_nonzero(self.q.clone()), &results, &at_zero)
    }
}
