//! The operator as a function of host arrays.

use ndarray::{ArrayD, ArrayViewD, Axis, Dimension, IxDyn};
use sim_core::{Backend, Error, Field, Grid, Program, Real, Result, Schedule, Simulation};

use super::{GHOSTS, Operator};
use crate::euler::gas::Gas;
use crate::euler::scheme::{Scheme, Weights, Weno};

/// The arrays that [`compute_flux_derivatives`] reads, on a grid of `d` = 1, 2 or 3 directions.
///
/// `*` stands for one index for each direction, the first direction first, with three ghost points at both ends. Ghosts
/// on edges and corners are not read. Any memory order will do.
pub struct FluxInputs<'a, T> {
    /// `[d + 2, *]`: density, momentum and total energy.
    pub states: ArrayViewD<'a, T>,
    /// `[d + 2, d, *]`: the flux of each variable along each Cartesian axis.
    pub fluxes: ArrayViewD<'a, T>,
    /// `[d, d, *]`: the derivative of each grid index by each Cartesian coordinate.
    pub metrics: ArrayViewD<'a, T>,
    /// `[*]`: one over each point's volume.
    pub metric_jacobians: ArrayViewD<'a, T>,
}

/// The options of [`compute_flux_derivatives`]. They mean what the keys of `[euler]` do, and have the same defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FluxOptions {
    /// The ratio of the specific heats.
    pub gamma: f64,
    /// How WENO weighs its three stencils.
    pub weights: Weights,
    /// Features whose square is below this count as smooth.
    pub epsilon: f64,
    /// The factor on the wave speeds of the splitting.
    pub lf_factor: f64,
}

impl FluxOptions {
    /// The defaults for a gas and a kind of weights.
    pub fn new(gamma: f64, weights: Weights) -> Self {
        Self { gamma, weights, epsilon: weights.default_epsilon(), lf_factor: 1.0 }
    }
}

/// For each variable and grid direction, the WENO5 flux through a point's upper face less that through its lower one.
///
/// The result is `[d + 2, d, n]`, without ghosts, and is computed in the precision of `T`. It fails if the shapes do
/// not agree, a density, pressure or Jacobian is not positive, or a result is not finite.
///
/// ```
/// use ndarray::{Array, array};
/// use sim_core::{Backend, Result};
/// use sim_models::euler::{FluxInputs, FluxOptions, Weights, compute_flux_derivatives};
///
/// /// Gas at rest at a pressure of 1, on a line of 10 points.
/// fn nothing_changes(backend: &dyn Backend) -> Result<()> {
///     let states = Array::from_shape_fn([3, 16], |(v, _)| [1.0, 0.0, 2.5][v]).into_dyn();
///     let fluxes = Array::from_shape_fn([3, 1, 16], |(v, _, _)| [0.0, 1.0, 0.0][v]).into_dyn();
///     let one = array![1.0];
///     let inputs = FluxInputs {
///         states: states.view(),
///         fluxes: fluxes.view(),
///         metrics: one.broadcast(vec![1, 1, 16]).unwrap(),
///         metric_jacobians: one.broadcast(vec![16]).unwrap(),
///     };
///     let derivatives = compute_flux_derivatives(backend, &inputs, FluxOptions::new(1.4, Weights::Js))?;
///     assert_eq!(derivatives, Array::<f64, _>::zeros(vec![3, 1, 10]));
///     Ok(())
/// }
/// ```
pub fn compute_flux_derivatives<T: Real>(
    backend: &dyn Backend,
    inputs: &FluxInputs<T>,
    options: FluxOptions,
) -> Result<ArrayD<T>> {
    let FluxOptions { gamma, weights, epsilon, lf_factor } = options;
    let scheme = Scheme { gas: Gas { gamma }, weno: Weno { weights, epsilon }, lf_factor, is_scaled: false };
    if let Some(objection) = scheme.objections(T::PRECISION).into_iter().flatten().next() {
        return Err(Error::Invalid(objection));
    }
    let cells = inputs.cells()?;
    inputs.check_values(&cells)?;

    let mut program = Program::builder(Grid::with_unit_spacing(&cells)?, T::PRECISION);
    let operator = Operator::new(&mut program, scheme);
    let mut simulation = Simulation::new(backend, program.finish()?, &Schedule::default())?;
    upload(&mut simulation, operator.states, inputs.states.view(), 0)?;
    upload(&mut simulation, operator.fluxes, inputs.fluxes.view(), 0)?;
    upload(&mut simulation, operator.metrics, inputs.metrics.view(), 0)?;
    upload(&mut simulation, operator.jacobians, inputs.metric_jacobians.view(), 0)?;
    simulation.run(&operator.launches)?;
    match simulation.take_fault()? {
        Some(fault) => Err(Error::Invalid(format!("{} at the interior point {:?}", fault.problem, fault.cell))),
        None => download(&mut simulation, operator.derivatives, &cells),
    }
}

impl<T: Real> FluxInputs<'_, T> {
    /// The interior points of each direction, if all shapes agree.
    fn cells(&self) -> Result<Vec<usize>> {
        let points = self.metric_jacobians.shape();
        let d = points.len();
        if !(1..=3).contains(&d) || points.iter().any(|&count| count <= 2 * GHOSTS) {
            let expected = "one to three axes of at least 7 points, ghosts included";
            return Err(Error::Invalid(format!("`metric_jacobians` needs {expected}, but has the shape {points:?}")));
        }
        let arrays = [
            ("states", self.states.shape(), &[d + 2][..]),
            ("fluxes", self.fluxes.shape(), &[d + 2, d]),
            ("metrics", self.metrics.shape(), &[d, d]),
        ];
        for (name, found, leading) in arrays {
            let expected = [leading, points].concat();
            if found != expected {
                return Err(Error::Invalid(format!("`{name}` needs the shape {expected:?}, but has {found:?}")));
            }
        }
        Ok(points.iter().map(|count| count - 2 * GHOSTS).collect())
    }

    fn check_values(&self, cells: &[usize]) -> Result<()> {
        let states = self.states.lanes(Axis(0)).into_iter();
        for ((point, &jacobian), state) in self.metric_jacobians.indexed_iter().zip(states) {
            let is_ghost = |&axis: &usize| !(GHOSTS..GHOSTS + cells[axis]).contains(&point[axis]);
            let value = |v: usize| -> f64 { state[v].into() };
            let squared_momentum: f64 = (1..=cells.len()).map(|v| value(v).powi(2)).sum();
            let internal_energy = value(cells.len() + 1) - 0.5 * squared_momentum / value(0);
            let quantities = [("density", value(0)), ("pressure", internal_energy), ("Jacobian", jacobian.into())];
            if let Some((name, _)) = quantities.into_iter().find(|&(_, value)| !(value > 0.0 && value.is_finite()))
                && (0..cells.len()).filter(is_ghost).count() <= 1
            {
                return Err(Error::Invalid(format!(
                    "the {name} is not a positive number at the index {:?}",
                    point.slice()
                )));
            }
        }
        Ok(())
    }
}

/// Writes an array with ghosts to the components from `first` on, one for each value of its leading indices.
fn upload<T: Real>(simulation: &mut Simulation, field: Field, array: ArrayViewD<T>, first: usize) -> Result<()> {
    let (grid, halo) = (simulation.grid(), simulation.program().halo());
    if array.ndim() == grid.dimensions() {
        let values: Vec<T> = array.t().iter().copied().collect();
        return simulation.write(field, first, grid.whole().grown(halo), &values);
    }
    let stride: usize = array.shape()[1..array.ndim() - grid.dimensions()].iter().product();
    array.outer_iter().enumerate().try_for_each(|(index, part)| upload(simulation, field, part, first + index * stride))
}

fn download<T: Real>(simulation: &mut Simulation, field: Field, cells: &[usize]) -> Result<ArrayD<T>> {
    let whole = simulation.grid().whole();
    let mut values = vec![T::rounded(0.0); field.components() * whole.len()];
    for (component, part) in values.chunks_mut(whole.len()).enumerate() {
        simulation.read(field, component, whole, part)?;
    }
    // The first direction runs fastest in memory.
    let shape: Vec<usize> = [cells.len() + 2, cells.len()].into_iter().chain(cells.iter().rev().copied()).collect();
    let order: Vec<usize> = (0..2).chain((2..shape.len()).rev()).collect();
    Ok(ArrayD::from_shape_vec(IxDyn(&shape), values).expect("one value was read for each point").permuted_axes(order))
}
