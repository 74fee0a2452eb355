//! Newton's method for a local minimum of G − μ·c over the site fractions.

use super::Surface;
use crate::R;
use crate::matrix::{Matrix, add_scaled, distance, dot, least_by, scaled};

/// No site fraction falls below this, so that products of a few stay in range.
const LEAST_FRACTION: f64 = 1e-60;
const LEAST_OCCUPANCY: f64 = 0.1;
const MAX_ITERATIONS: usize = 200;

/// A phase at a local minimum.
#[derive(Clone, Debug)]
pub struct State {
    pub y: Vec<f64>,
    pub c: Vec<f64>,
    /// G − μ·c.
    pub psi: f64,
    /// ∂c/∂μ.
    pub chi: Matrix,
}

/// G − μ·c near some site fractions, as a function of all but the largest on each sublattice.
struct Expansion {
    /// Each variable's site fraction, and the one that makes up for it.
    variables: Vec<(usize, usize)>,
    psi: f64,
    /// What rounding may add to `psi`.
    noise: f64,
    c: Vec<f64>,
    gradient: Vec<f64>,
    hessian: Matrix,
    /// ∂c/∂z.
    jacobian: Matrix,
}

impl Surface<'_> {
    fn expand(&self, y: &[f64], mu: &[f64]) -> Expansion {
        let phase = self.phase;
        let mut variables = Vec::with_capacity(y.len());
        for span in &phase.sublattices {
            let largest = least_by(span.clone(), |&i| -y[i]).unwrap_or(span.start);
            variables.extend(span.clone().filter(|&i| i != largest).map(|i| (i, largest)));
        }
        let energy = self.formula_energy(y, phase.mixing(y), true);
        let (atoms, c) = (dot(&phase.atoms, y), phase.composition(y));
        let (gibbs, count) = (energy.value / atoms, variables.len());
        let along = |values: &[f64], v: usize| (values[variables[v].0] - values[variables[v].1]) / atoms;
        let growth: Vec<f64> = (0..count).map(|v| along(&phase.atoms, v)).collect();
        let jacobian = Matrix::from_fn(c.len(), count, |k, v| along(phase.solute_atoms.row(k), v) - c[k] * growth[v]);
        let work = |v: usize| (0..c.len()).map(|k| mu[k] * jacobian[(k, v)]).sum::<f64>();
        let gradient: Vec<f64> = (0..count).map(|v| along(&energy.gradient, v) - gibbs * growth[v] - work(v)).collect();
        let hessian = Matrix::from_fn(count, count, |u, v| {
            let (i, largest) = variables[u];
            let curvature = along(energy.hessian.row(i), v) - along(energy.hessian.row(largest), v);
            curvature - gradient[u] * growth[v] - gradient[v] * growth[u]
        });
        let noise = 1e-13 * (gibbs.abs() + dot(mu, &c).abs() + 1e5);
        Expansion { variables, psi: gibbs - dot(mu, &c), noise, c, gradient, hessian, jacobian }
    }

    /// The μ at which `y` is closest to being stationary. It is so exactly if the composition fixes `y`.
    pub fn tangent(&self, y: &[f64], solutes: usize) -> Option<Vec<f64>> {
        let Expansion { variables, gradient, jacobian, .. } = self.expand(y, &vec![0.0; solutes]);
        let count = variables.len();
        let weights = Matrix::from_fn(count, count, |u, v| f64::from(u == v) * y[variables[u].0]);
        Some(weights.transformed(&jacobian).cholesky()?.solve(&jacobian.times(&weights.times(&gradient))))
    }

    /// The minimum that lies downhill from `start`.
    pub fn minimum(&self, start: &[f64], mu: &[f64]) -> Option<State> {
        self.descend(start, mu, &[])
    }

    /// The same, but None as soon as it is clear that it is one of `known`.
    pub(super) fn descend(&self, start: &[f64], mu: &[f64], known: &[State]) -> Option<State> {
        let mut y = start.to_vec();
        let mut here = self.expand(&y, mu);
        let mut previous = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            if !here.psi.is_finite() || known.iter().any(|state| distance(&state.y, &y) < 1e-3) {
                return None;
            }
            let step = match here.hessian.cholesky() {
                Some(factor) => {
                    let step = scaled(&factor.solve(&here.gradient), -1.0);
                    let moves =
                        here.variables.iter().zip(&step).filter(|&(&(i, _), &d)| y[i] > LEAST_FRACTION || d > 0.0);
                    let change = moves.fold(0.0, |largest, (&(i, _), d)| (d / y[i]).abs().max(largest));
                    // Near a critical point rounding stops the steps from shrinking further.
                    if change < 1e-13 || (change < 1e-7 && change > 0.5 * previous) {
                        return Some(State {
                            chi: factor.inverse_between(&here.jacobian),
                            y,
                            c: here.c,
                            psi: here.psi,
                        });
                    }
                    previous = change;
                    step
                }
                None => self.step_without_convexity(&y, &here),
            };
            (y, here) = std::iter::successors(Some(1.0), |share| Some(share * 0.5)).take(40).find_map(|share| {
                let trial = moved(&y, &here.variables, &step, share)?;
                let there = (self.phase.occupancy(&trial) >= LEAST_OCCUPANCY).then(|| self.expand(&trial, mu))?;
                (there.psi <= here.psi + here.noise).then_some((trial, there))
            })?;
        }
        None
    }

    /// Newton's step with the absolute values of the curvatures. It also leaves a saddle, where the gradient is 0.
    fn step_without_convexity(&self, y: &[f64], here: &Expansion) -> Vec<f64> {
        let count = here.variables.len();
        let scales: Vec<f64> = here.variables.iter().map(|&(i, _)| (y[i] / (R * self.temperature)).sqrt()).collect();
        let (curvatures, directions) =
            Matrix::from_fn(count, count, |u, v| here.hessian[(u, v)] * scales[u] * scales[v]).eigen();
        let gradient: Vec<f64> = here.gradient.iter().zip(&scales).map(|(g, scale)| g * scale).collect();
        let least_escape = 0.05 * (R * self.temperature).sqrt();
        let mut step = vec![0.0; count];
        for (k, curvature) in curvatures.into_iter().enumerate() {
            let length = -dot(directions.row(k), &gradient) / curvature.abs().max(1e-6);
            let length = if curvature < 0.0 { length.abs().max(least_escape).copysign(length) } else { length };
            add_scaled(&mut step, length, directions.row(k));
        }
        step.iter().zip(&scales).map(|(step, scale)| step * scale).collect()
    }
}

/// The site fractions after a share of a step, or None if that nearly uses up the largest of a sublattice.
///
/// Small fractions move along their logarithms, in which ideal mixing is linear. So they cross decades in one step.
fn moved(y: &[f64], variables: &[(usize, usize)], step: &[f64], share: f64) -> Option<Vec<f64>> {
    let mut trial = y.to_vec();
    for (&(i, _), step) in variables.iter().zip(step) {
        let change = share * step;
        let geometric = y[i] * libm::exp((change / y[i]).max(-30.0));
        trial[i] = if change < 0.0 { geometric.max(LEAST_FRACTION) } else { geometric.min((y[i] + change).max(1e-2)) };
    }
    variables.iter().for_each(|&(_, largest)| trial[largest] = 1.0);
    variables.iter().for_each(|&(i, largest)| trial[largest] -= trial[i]);
    variables.iter().all(|&(_, largest)| trial[largest] >= 0.1 * y[largest]).then_some(trial)
}
