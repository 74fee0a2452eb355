//! An equilibrium from nothing: the simplex method on the lower convex hull of the Gibbs energies.
//!
//! Each round adds the phases' minima at the slope of the facet under the composition, so the hull gets finer just
//! where it matters. Newton's method then finishes.

use super::{Member, Mixture, gibbs};
use crate::error::{ErrorKind, Result};
use crate::matrix::{Matrix, dot, least_by};
use crate::system::Isotherm;

/// The energy of the made-up pure elements that the method starts from, in J/mol.
const PROHIBITIVE: f64 = 1e8;
const MAX_ROUNDS: usize = 300;
const MAX_PIVOTS: usize = 500;

#[derive(Clone)]
struct Point {
    /// The phase and its site fractions, unless the point is made up.
    origin: Option<(usize, Vec<f64>)>,
    c: Vec<f64>,
    gibbs: f64,
}

pub fn equilibrate(isotherm: &Isotherm, c: &[f64]) -> Result<Mixture> {
    let pure = |element: usize| (1..=c.len()).map(|k| f64::from(k == element)).collect();
    let mut facet: Vec<Point> = (0..=c.len()).map(|k| Point { origin: None, c: pure(k), gibbs: PROHIBITIVE }).collect();
    let mut points = Vec::new();
    for (phase, surface) in isotherm.surfaces.iter().enumerate() {
        points.extend(surface.samples().map(|(y, c, gibbs)| Point {
            origin: Some((phase, y.to_vec())),
            c: c.to_vec(),
            gibbs,
        }));
    }
    let mut tolerance = 10.0;
    for _ in 0..MAX_ROUNDS {
        let Some((mu, psi, amounts)) = lowest_facet(&mut facet, &points, c) else { break };
        let mut gap = 0.0_f64;
        for Member { phase, state, .. } in isotherm.minima(&mu) {
            gap = gap.max(psi - state.psi);
            points.push(Point { gibbs: gibbs(&state, &mu), origin: Some((phase, state.y)), c: state.c });
        }
        if gap > tolerance {
            continue;
        }
        let used = || facet.iter().zip(&amounts).filter(|(_, amount)| **amount > 1e-14);
        if used().all(|(point, _)| point.origin.is_some()) {
            let member = |(point, &amount): (&Point, &f64)| {
                let (phase, y) = point.origin.as_ref()?;
                isotherm.member(*phase, y, amount, &mu)
            };
            let members = used().filter_map(member).collect();
            if let Some(mixture) = isotherm.settle(c, Mixture { mu, members }) {
                return Ok(mixture);
            }
        } else if gap < 1e-6 {
            let cause = format!("no mixture of these phases has the composition {}", isotherm.system.describe(c));
            return Err(isotherm.system.error(ErrorKind::Composition, cause));
        }
        if gap < 1e-9 {
            break;
        }
        tolerance = gap / 10.0;
    }
    Err(isotherm.no_convergence("equilibrium", c))
}

/// Pivots until no point lies below the facet over `c`. Gives its slope μ, its ψ and the amounts of its corners.
fn lowest_facet(facet: &mut [Point], points: &[Point], c: &[f64]) -> Option<(Vec<f64>, f64, Vec<f64>)> {
    for pivot in 0..=MAX_PIVOTS {
        let corners = corner_matrix(&facet.iter().map(|point| &point.c[..]).collect::<Vec<_>>());
        let amounts = corners.solve(&[c, &[1.0]].concat())?;
        let mut mu = corners.transposed().solve(&facet.iter().map(|point| point.gibbs).collect::<Vec<_>>())?;
        let psi = mu.pop()?;
        let height = |point: &Point| point.gibbs - dot(&mu, &point.c) - psi;
        let lowest = least_by(points.iter().filter(|point| point.gibbs.is_finite()), |point| height(point))?;
        let noise = facet.iter().map(|point| 2.0 * height(point).abs()).fold(1e-10, f64::max);
        if height(lowest) >= -noise || pivot == MAX_PIVOTS {
            return Some((mu, psi, amounts));
        }
        let corners: Vec<_> = facet.iter().zip(amounts).map(|(point, amount)| (&point.c[..], amount)).collect();
        facet[first_used_up(&corners, &lowest.c)?] = lowest.clone();
    }
    None
}

/// Maps the corners' amounts to the mean composition and the total amount.
fn corner_matrix(corners: &[&[f64]]) -> Matrix {
    Matrix::from_fn(corners.len(), corners.len(), |k, a| corners[a].get(k).copied().unwrap_or(1.0))
}

/// Which corner of a full simplex, each given with its amount, runs out first as a phase of composition `c` grows.
pub fn first_used_up(corners: &[(&[f64], f64)], c: &[f64]) -> Option<usize> {
    let rates =
        corner_matrix(&corners.iter().map(|corner| corner.0).collect::<Vec<_>>()).solve(&[c, &[1.0]].concat())?;
    least_by((0..corners.len()).filter(|&a| rates[a] > 1e-11), |&a| corners[a].1.max(0.0) / rates[a])
}
