//! Finds the index of a point on a curvilinear grid: the nearest centre, and from there Newton's iteration on the
//! interpolated position.

use std::array::from_fn;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use sim_core::expr::Type;
use sim_core::{Expr, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::{Pair, Weights};

const MOST_ITERATIONS: usize = 50;
/// A step of less than this many cells ends the iteration.
const CONVERGED: f64 = 1e-6;

/// A point, with its index if it lies within the grid.
type Located = (Vec<f64>, Option<[f64; 3]>);

#[derive(Clone)]
pub(super) struct Locator {
    point: Vec<Param>,
    /// The least squared distance of a centre from the point, and the number of the first cell within `reach` of it.
    nearest: [Reduction; 2],
    reach: Param,
    position: Reduction,
    /// Where each probe was last. The search reads the whole grid, so it is repeated only for one that has moved.
    known: Arc<Mutex<HashMap<usize, Located>>>,
}

impl Locator {
    pub fn new(program: &mut ProgramBuilder, weights: &Weights, position: &[Expr]) -> Self {
        let (point, reach): (Vec<_>, _) = (position.iter().map(|_| program.param()).collect(), program.param());
        let squares = position.iter().zip(&point).map(|(own, &point)| (own.cast(Type::F64) - point).square());
        let (distance, cells) = (squares.sum::<Expr>(), program.grid().cells());
        let number = (0..3).rev().fold(Expr::from(0.0), |number, axis| number * cells[axis] as f64 + Expr::index(axis));
        let nearest = [distance, distance.le(reach).select(number, f64::INFINITY)];
        let sums: Vec<_> = position.iter().map(|&own| weights.sum(own, true.into())).collect();
        Self {
            nearest: nearest.map(|value| program.reduction("probe_search", &[Reduce::Min(value)])),
            position: program.reduction("probe_position", &sums),
            known: Arc::default(),
            point,
            reach,
        }
    }

    /// The index of the probe with this number, which is at `point`, unless that lies outside.
    pub fn index(
        &self,
        simulation: &mut Simulation,
        weights: &Weights,
        probe: usize,
        point: &[f64],
    ) -> Result<Option<[f64; 3]>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.get(&probe).is_none_or(|(last, _)| last != point) {
            known.insert(probe, (point.into(), self.search(simulation, weights, point)?));
        }
        Ok(known[&probe].1)
    }

    fn search(&self, simulation: &mut Simulation, weights: &Weights, point: &[f64]) -> Result<Option<[f64; 3]>> {
        self.point.iter().zip(point).for_each(|(&param, &value)| simulation.set(param, value));
        let least = simulation.reduce(self.nearest[0])?[0];
        if !least.is_finite() {
            return Ok(None);
        }
        // The two kernels may round the distance differently.
        simulation.set(self.reach, least * (1.0 + 1e-9));
        let (grid, number) = (simulation.grid().clone(), simulation.reduce(self.nearest[1])?[0]);
        let (cells, mut index) = (grid.cells(), grid.whole().cell(number as usize).map(|index| index as f64));
        for _ in 0..MOST_ITERATIONS {
            let pairs = from_fn(|axis| Pair::around(index[axis], cells[axis], false));
            let mut position = |pairs| weights.reduce(simulation, self.position, pairs);
            let miss = difference(point, &position(pairs)?);
            let mut tangents: [[f64; 3]; 3] = from_fn(|axis| from_fn(|own| f64::from(u8::from(own == axis))));
            for axis in (0..point.len()).filter(|&axis| cells[axis] > 1) {
                let end = |share| from_fn(|own| if own == axis { Pair { share, ..pairs[own] } } else { pairs[own] });
                tangents[axis] = difference(&position(end(1.0))?, &position(end(0.0))?);
            }
            let step = components(miss, tangents);
            index = from_fn(|axis| index[axis] + step[axis]);
            if !index.iter().all(|index| index.abs() < 1e15) {
                break;
            } else if step.iter().all(|step| step.abs() < CONVERGED) {
                // The interpolated side cuts the corners of a curved one, so half a cell beyond it counts too.
                return Ok((0..3).all(|axis| (-1.0..=cells[axis] as f64).contains(&index[axis])).then_some(index));
            }
        }
        Ok(None)
    }
}

fn difference(a: &[f64], b: &[f64]) -> [f64; 3] {
    from_fn(|axis| a.get(axis).map_or(0.0, |a| a - b[axis]))
}

/// Those of a vector in a basis, by Cramer's rule.
fn components(vector: [f64; 3], basis: [[f64; 3]; 3]) -> [f64; 3] {
    let volume = |[a, b, c]: [[f64; 3]; 3]| -> f64 {
        (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum()
    };
    from_fn(|axis| volume(from_fn(|own| if own == axis { vector } else { basis[own] })) / volume(basis))
}
