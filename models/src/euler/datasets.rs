//! What is derived from the state, for the output and for the config's expressions.

use sim_core::{Action, Expr, Kernel, ProgramBuilder, Result, Simulation, Vector, along};

use super::fluxes::Fluxes;
use super::gas::{length, state_names, vector_names, velocity};
use super::stepping::Steps;
use crate::Dataset;

const SOLID: &str = "solid";

/// A name, and its value in the current cell.
pub(super) type Quantity = (String, Expr);

/// The datasets that any grid may have.
pub(super) fn built_in_names() -> Vec<String> {
    let scalars =
        ["pressure", "temperature", "mach", "viscosity", "divergence", "q_criterion", "density_gradient", SOLID];
    [state_names(3), vector_names("velocity", 3), vector_names("vorticity", 3), scalars.map(String::from).into()]
        .concat()
}

pub(super) struct Quantities {
    /// The state and then the tracers' masses per volume.
    pub state: Vec<Quantity>,
    /// Those that an output has by default.
    pub usual: Vec<Quantity>,
    pub on_request: Vec<Quantity>,
}

impl Quantities {
    pub fn new(fluxes: &Fluxes) -> Self {
        let (Fluxes { fluid, tracers, .. }, state) = (fluxes, fluxes.state.all());
        let (velocity, dimensions) = (velocity(&state), state.len() - 2);
        let named = |names: Vec<String>, values: &[Expr]| names.into_iter().zip(values.to_vec()).collect::<Vec<_>>();
        let one = |name: &str, value: Expr| (name.to_owned(), value);

        let gradients: Vec<Vector> = velocity.iter().map(|&component| gradient(fluxes, component)).collect();
        let axes = || 0..dimensions;
        let spins = vector_names("vorticity", 3).into_iter().enumerate().filter_map(|(axis, name)| {
            let (b, c) = ((axis + 1) % 3, (axis + 2) % 3);
            (b.max(c) < dimensions).then(|| (name, gradients[c][b] - gradients[b][c]))
        });
        let squared = axes().map(|b| axes().map(|c| gradients[b][c] * gradients[c][b]).sum::<Expr>());
        let pointwise = [
            one("temperature", fluid.temperature(&state)),
            one("mach", length(&velocity) / fluid.gas.sound(&state)),
            one("viscosity", fluid.dynamic_viscosity(&state)),
        ];
        let others = [
            one("divergence", axes().map(|axis| gradients[axis][axis]).sum()),
            one("q_criterion", squared.sum::<Expr>() * -0.5),
            one("density_gradient", length(&gradient(fluxes, state[0]))),
            one(SOLID, fluxes.holds_gas().select(0.0, 1.0)),
        ];
        Self {
            state: [named(state_names(dimensions), &state), named(tracers.state_names(), &tracers.densities())]
                .concat(),
            usual: [
                vec![one("pressure", fluid.gas.pressure(&state))],
                named(vector_names("velocity", dimensions), &velocity),
                named(tracers.names.clone(), &(Vector::from(tracers.densities()) / state[0])),
            ]
            .concat(),
            on_request: pointwise.into_iter().chain(spins).chain(others).collect(),
        }
    }

    /// What expressions may use. A definition hides a quantity that is only computed on request.
    pub fn visible(&self, is_defined: impl Fn(&str) -> bool) -> Vec<Quantity> {
        let unhidden = self.on_request.iter().filter(|(name, _)| !is_defined(name));
        self.state.iter().chain(&self.usual).chain(unhidden).cloned().collect()
    }
}

/// Of the sixth order, and beside a body from the differences across the cell's own open faces.
fn gradient(fluxes: &Fluxes, value: Expr) -> Vector {
    let parts = fluxes.directions().into_iter().map(|direction| {
        let axis = direction.axis;
        let at = |cells: i32| value.shifted(along(axis, cells));
        let is_open = |face: i32| fluxes.is_open(axis).shifted(along(axis, face));
        let central: Expr =
            [(3, 1.0), (2, -9.0), (1, 45.0)].into_iter().map(|(n, w)| (at(n) - at(-n)) * (w / 60.0)).sum();
        let sum = is_open(0).select(at(0) - at(-1), 0.0) + is_open(1).select(at(1) - at(0), 0.0);
        let slope = Expr::all((-2..=3).map(is_open)).select(central, sum * (is_open(0) & is_open(1)).select(0.5, 1.0));
        Vector::from(direction.area_or_unit()) * (slope * fluxes.geometry.inverse_volume(axis))
    });
    parts.reduce(|sum, part| sum + part).expect("there is an axis")
}

/// The datasets of a run.
pub(super) struct Datasets {
    pub all: Vec<Dataset>,
    pub unasked: Vec<String>,
    derive: Kernel,
    reads_ghosts: bool,
}

impl Datasets {
    /// The derived ones lie in the two copies of the state that are idle between steps, as far as they fit.
    pub fn new(
        program: &mut ProgramBuilder,
        fluxes: &Fluxes,
        quantities: &Quantities,
        asked: &[String],
        steps: &Steps,
    ) -> Self {
        let is_wanted = |(name, _): &&Quantity| asked.contains(name) || (name == SOLID && fluxes.bodies.is_some());
        let (wanted, unasked): (Vec<_>, Vec<_>) = quantities.on_request.iter().partition(is_wanted);
        let derived: Vec<_> = quantities.usual.iter().chain(wanted.iter().copied()).collect();

        let idle = steps.integrator.scratch().unknowns().chain(steps.integrator.start().unknowns());
        let mut places: Vec<_> = idle.map(|(_, field, component)| (field, component)).collect();
        if let Some(rest @ [_, ..]) = derived.get(places.len()..) {
            let field = program.field("derived", rest.iter().map(|(name, _)| name));
            places.extend((0..rest.len()).map(|component| (field, component)));
        }
        let mut all = Dataset::all_of(fluxes.state, program.component_names(fluxes.state), true);
        all.extend(
            fluxes.tracers.field.iter().flat_map(|&field| Dataset::all_of(field, fluxes.tracers.state_names(), true)),
        );
        let mut kernel = program.kernel("derive").auxiliary();
        for ((name, value), (field, component)) in derived.into_iter().zip(places) {
            kernel = kernel.store_component(field, component, *value);
            all.push(Dataset { name: name.clone(), units: "1".into(), field, component, is_state: false });
        }
        let unasked = unasked.into_iter().map(|(name, _)| name.clone()).collect();
        Self { all, unasked, derive: kernel.add(), reads_ghosts: !wanted.is_empty() }
    }

    pub fn derive(&self, simulation: &mut Simulation, steps: &Steps) -> Result<()> {
        simulation.run(self.reads_ghosts.then_some(steps.fills[0]).as_slice())?;
        simulation.run(&[Action::Launch(self.derive)])
    }
}
