//! The phase diagram of a binary, from the lower convex hull of the Gibbs energies at each temperature.

use crate::equilibrium::gibbs;
use crate::error::{ErrorKind, Result};
use crate::system::{Isotherm, System};

/// A shorter edge within one phase is taken as part of its curve, not as a miscibility gap.
const NARROWEST_GAP: f64 = 0.015;
/// How far a phase may lie below a tie line, in J/mol.
const TOLERANCE: f64 = 1e-6;
/// Nearer than this to a pure element, the hull only shows which phase was sampled closest to it.
const EDGE: f64 = 1e-6;
const MAX_ROUNDS: usize = 60;

/// Two phases of a binary in equilibrium.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TieLine {
    /// In K.
    pub temperature: f64,
    /// Their indices, which are equal across a miscibility gap.
    pub phases: [usize; 2],
    /// Their mole fractions of the solute, the lesser first.
    pub compositions: [f64; 2],
}

#[derive(Clone, Copy)]
struct Point {
    phase: usize,
    c: f64,
    gibbs: f64,
    /// The composition at the other end of the edge to the right, once nothing was found below that edge.
    confirmed_to: Option<f64>,
}

impl System {
    /// All tie lines at each temperature, in order of composition.
    pub fn phase_diagram(&self, temperatures: &[f64]) -> Result<Vec<TieLine>> {
        if self.solutes() != 1 {
            return Err(self.error(ErrorKind::Selection, "only a binary has its phase diagram drawn"));
        }
        let mut lines = Vec::new();
        for &temperature in temperatures {
            lines.extend(tie_lines(&self.at(temperature)?));
        }
        Ok(lines)
    }
}

fn tie_lines(isotherm: &Isotherm) -> Vec<TieLine> {
    let mut points = Vec::new();
    for (phase, surface) in isotherm.surfaces.iter().enumerate() {
        points.extend(
            surface.samples().filter(|(y, ..)| surface.phase.as_disordered(y).is_none()).map(|(_, c, gibbs)| Point {
                phase,
                c: c[0],
                gibbs,
                confirmed_to: None,
            }),
        );
    }
    let spans_gap = |left: &Point, right: &Point| {
        let inside = right.c > EDGE && left.c < 1.0 - EDGE;
        inside && (left.phase != right.phase || right.c - left.c > NARROWEST_GAP)
    };
    let mut hull = lower_hull(points);
    for _ in 0..MAX_ROUNDS {
        let mut lower = Vec::new();
        for i in 1..hull.len() {
            let (left, right) = (hull[i - 1], hull[i]);
            if !spans_gap(&left, &right) || left.confirmed_to == Some(right.c) {
                continue;
            }
            let mu = [(right.gibbs - left.gibbs) / (right.c - left.c)];
            let (psi, before) = (left.gibbs - mu[0] * left.c, lower.len());
            lower.extend(isotherm.minima(&mu).filter(|found| found.state.psi < psi - TOLERANCE).map(|found| Point {
                phase: found.phase,
                c: found.state.c[0],
                gibbs: gibbs(&found.state, &mu),
                confirmed_to: None,
            }));
            hull[i - 1].confirmed_to = (lower.len() == before).then_some(right.c);
        }
        if lower.is_empty() {
            break;
        }
        hull = lower_hull([hull, lower].concat());
    }
    let line = |edge: &[Point]| TieLine {
        temperature: isotherm.temperature,
        phases: [edge[0].phase, edge[1].phase],
        compositions: [edge[0].c, edge[1].c],
    };
    hull.windows(2).filter(|edge| spans_gap(&edge[0], &edge[1])).map(line).collect()
}

/// Andrew's monotone chain.
fn lower_hull(mut points: Vec<Point>) -> Vec<Point> {
    points.retain(|point| point.gibbs.is_finite());
    points.sort_by(|a, b| a.c.total_cmp(&b.c).then(a.gibbs.total_cmp(&b.gibbs)));
    points.dedup_by_key(|point| point.c);
    let mut hull: Vec<Point> = Vec::new();
    for point in points {
        while let [.., a, b] = hull[..]
            && (b.gibbs - a.gibbs) * (point.c - a.c) >= (point.gibbs - a.gibbs) * (b.c - a.c)
        {
            hull.pop();
        }
        hull.push(point);
    }
    hull
}
