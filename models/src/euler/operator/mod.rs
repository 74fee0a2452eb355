//! The differences of the WENO fluxes along each grid direction, from given states, fluxes and metrics.

mod arrays;
mod model;

use sim_core::{Action, Field, ProgramBuilder, Stage};

use super::gas::state_names;
use super::scheme::{Direction, Scheme};
pub use arrays::{FluxInputs, FluxOptions, compute_flux_derivatives};
pub(crate) use model::FluxDerivatives;

/// The ghost layers that the inputs have.
const GHOSTS: usize = 3;

/// The operator's fields, and its kernel for each axis. An array's second index runs fastest among the components.
struct Operator {
    states: Field,
    fluxes: Field,
    metrics: Field,
    jacobians: Field,
    derivatives: Field,
    launches: Vec<Action>,
}

impl Operator {
    fn new(program: &mut ProgramBuilder, scheme: Scheme) -> Self {
        let dimensions = program.grid().dimensions();
        let (variables, axes) = (state_names(dimensions), &["x", "y", "z"][..dimensions]);
        let by_axis = |prefix: &str, names: &[String]| -> Vec<String> {
            names.iter().flat_map(|name| axes.iter().map(move |axis| format!("{prefix}_{name}_{axis}"))).collect()
        };
        let states = program.field("states", variables.clone());
        let fluxes = program.field("fluxes", by_axis("flux", &variables));
        let metrics =
            program.field("metrics", by_axis("metric", &axes.iter().map(|&axis| axis.into()).collect::<Vec<_>>()));
        let jacobians = program.field("metric_jacobians", ["metric_jacobian"]);
        let derivatives = program.field("flux_derivatives", by_axis("flux_derivative", &variables));

        let mut launch = |axis: usize| {
            let volume = 1.0 / jacobians.get(0);
            let area = (0..dimensions).map(|b| metrics.get(axis * dimensions + b) * volume).collect();
            let direction = Direction { axis, state: states, area: Some(area), fluxes: Some(fluxes) };
            let faces = Stage::on_faces(axis, &scheme.face_flux(&direction));
            let sum: sim_core::Expr = (0..variables.len()).map(|v| faces.difference(v)).sum();
            let kernel = program.kernel(&format!("flux_derivatives_{}", axes[axis]));
            let kernel = (0..variables.len()).fold(kernel, |kernel, v| {
                kernel.store_component(derivatives, v * dimensions + axis, faces.difference(v))
            });
            Action::Launch(kernel.require(sum.is_finite(), "a flux derivative is not finite").add())
        };
        let launches = (0..dimensions).map(&mut launch).collect();
        Self { states, fluxes, metrics, jacobians, derivatives, launches }
    }
}
