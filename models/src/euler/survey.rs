//! Looks at a sample of the cells on the host, so that `sim check` finds most mistakes and can estimate the step.

use sim_config::Result;
use sim_core::expr::Op;
use sim_core::{Grid, Region};

use super::fluid::{Fluid, NEGATIVE_VISCOSITY};
use super::gas::{Gas, admissibility, velocity};
use super::geometry::Geometry;
use super::state::GivenState;
use crate::host::HostFunction;

/// Up to 4,096 evenly spread cells, the corners among them.
pub(super) fn sample(grid: &Grid) -> impl Iterator<Item = [i64; 3]> + use<> {
    let (cells, most) = (grid.cells(), [4096, 64, 16][grid.dimensions() - 1]);
    let taken = cells.map(|count| count.min(most));
    let spread = move |axis: usize, index: i64| index * (cells[axis] as i64 - 1) / (taken[axis] as i64 - 1).max(1);
    (0..taken.iter().product())
        .map(move |index| std::array::from_fn(|axis| spread(axis, Region::of_size(taken).cell(index)[axis])))
}

/// A cell's index as messages show it.
pub(super) fn shown(cell: [i64; 3], grid: &Grid) -> Vec<usize> {
    cell[..grid.dimensions()].iter().map(|&index| index as usize).collect()
}

/// The values of a function of the index alone.
pub(super) fn evaluate_in(function: &HostFunction, cell: [i64; 3]) -> Vec<f64> {
    function.evaluate(|input| match input {
        Op::Index { axis, offset } => (cell[axis] + i64::from(offset)) as f64,
        _ => unreachable!("{input:?} has no value before the run"),
    })
}

fn needs_fields(state: &GivenState) -> bool {
    state.values.iter().any(|value| value.variation().reads_memory())
}

/// Refuses a state that is not admissible in the sample.
pub(super) fn check_admissible(state: &GivenState, grid: &Grid) -> Result<()> {
    let flags = state.parameters.on_host(&admissibility(&state.values).map(|holds| holds.select(1.0, 0.0)));
    for cell in sample(grid).step_by(state.thinning).filter(|_| !needs_fields(state)) {
        if let Some(quantity) = evaluate_in(&flags, cell).into_iter().position(|holds| holds == 0.0) {
            return Err(state.refusal(quantity, &shown(cell, grid)));
        }
    }
    Ok(())
}

/// Refuses a viscosity that is negative in the sample.
pub(super) fn check_viscosity(state: &GivenState, fluid: &Fluid, grid: &Grid) -> Result<()> {
    let Some(viscosity) = fluid.viscosity.as_ref().filter(|_| !needs_fields(state)) else { return Ok(()) };
    let function =
        state.parameters.on_host(&[fluid.dynamic_viscosity(&state.values), fluid.temperature(&state.values)]);
    let mut values = sample(grid).step_by(state.thinning).map(|cell| (cell, evaluate_in(&function, cell)));
    let Some((cell, values)) = values.find(|(_, values)| !(0.0..).contains(&values[0])) else { return Ok(()) };
    Err(viscosity
        .place
        .error(format!("at the start, {NEGATIVE_VISCOSITY} in cell {:?}", shown(cell, grid)))
        .note(format!("it is {:?} at the temperature {:?}", values[0], values[1])))
}

/// The greatest density and pressure in the sample, if that needs no file. They decide which kernels are recorded, so
/// they must not depend on a parameter either.
pub(super) fn peaks(state: &GivenState, gas: Gas, grid: &Grid) -> Option<[f64; 2]> {
    let is_known = !needs_fields(state) && !state.parameters.occur_in(&state.values);
    let function = is_known.then(|| HostFunction::new(&[state.values[0], gas.pressure(&state.values)]))?;
    let values = sample(grid).map(|cell| evaluate_in(&function, cell));
    Some(values.fold([0.0_f64; 2], |peaks, values| [peaks[0].max(values[0]), peaks[1].max(values[1])]))
}

/// The step with a CFL number of 1 in the sample, if that needs no file.
pub(super) fn stable_step(state: &GivenState, fluid: &Fluid, geometry: &Geometry) -> Option<f64> {
    if needs_fields(state) {
        return None;
    }
    let scalars = [fluid.gas.sound(&state.values), fluid.diffusive_rate(&state.values)];
    let speeds = state.parameters.on_host(&[&scalars, &velocity(&state.values)[..]].concat());
    let mut rates = [0.0_f64; 3];
    for cell in sample(geometry.grid()).step_by(state.thinning) {
        let (gradients, speeds) = (geometry.index_gradients(cell)?, evaluate_in(&speeds, cell));
        for (rate, gradient) in rates.iter_mut().zip(gradients) {
            let across: f64 = gradient.iter().zip(&speeds[2..]).map(|(g, u)| g * u).sum();
            let squared = gradient.iter().map(|g| g * g).sum::<f64>();
            *rate = rate.max(across.abs() + speeds[0] * squared.sqrt() + speeds[1] * squared);
        }
    }
    Some(1.0 / rates.iter().sum::<f64>())
}
