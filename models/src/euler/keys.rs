//! The keys of an Euler config.

use std::path::PathBuf;

use sim_config::{At, Formula, Positive, Result, section, tagged};
use sim_core::Precision;

use super::gas::Gas;
use super::scheme::{Scheme, Weights, Weno};
use crate::Boundaries;

section! {
    /// Compressible, inviscid flow of an ideal gas.
    pub struct Keys {
        /// The cells.
        pub grid: GridKeys = {},
        /// What happens at the ends of each axis.
        pub boundary: At<Boundaries<SideKind>>,
        /// The gas, the scheme and the forces.
        pub euler: (FluxKeys, SolverKeys) = {},
    }
}

section! {
    /// Makes the grid curvilinear.
    pub struct GridKeys {
        /// Where each point of the uniform grid moves to, one expression for each axis. Elsewhere x, y and z mean the
        /// moved point.
        pub map: Option<At<Vec<Formula>>>,
        /// An HDF5 file whose datasets `x`, `y` and `z` hold the centres of the cells, with three layers of ghosts or
        /// with none.
        pub file: Option<At<PathBuf>>,
    }
    at_most_one(map | file)
}

section! {
    /// The gas and the flux.
    pub struct FluxKeys {
        /// The ratio of the specific heats.
        pub gamma: At<f64> = 1.4,
        /// How WENO weighs its three stencils.
        pub weights: Weights = "js",
        /// Features whose square is below this count as smooth. Unless it is given, it is 1e-6 for `js` and 1e-8 for
        /// `z`, and a gas whose density or pressure is far from 1 is measured in its own units.
        pub epsilon: Option<At<Positive>>,
        /// The factor on the wave speeds of the Lax-Friedrichs splitting. Above 1 it adds dissipation.
        pub lf_factor: At<Positive> = 1,
    }
}

section! {
    /// The limiter and the forces.
    pub struct SolverKeys {
        /// Keeps density and pressure positive near a vacuum.
        pub positivity_limiter: bool = false,
        /// The acceleration of gravity, one entry for each axis.
        pub gravity: Option<At<Vec<Formula>>>,
        /// What is added to the rate of change of each conserved variable.
        pub source: SourceKeys = {},
    }
}

section! {
    /// Rates per volume, which may depend on position, time and the datasets of the output.
    pub struct SourceKeys {
        /// The source of mass.
        pub density: Option<Formula>,
        /// The force along x.
        pub momentum_x: Option<Formula>,
        /// The force along y.
        pub momentum_y: Option<Formula>,
        /// The force along z.
        pub momentum_z: Option<Formula>,
        /// The source of total energy, which must include the work of those forces.
        pub energy: Option<Formula>,
    }
}

section! {
    /// A state of the gas. It is at rest along any axis that is not given.
    pub struct StateKeys {
        /// The mass per volume.
        pub density: Formula,
        /// The velocity along x.
        pub velocity_x: Option<Formula>,
        /// The velocity along y.
        pub velocity_y: Option<Formula>,
        /// The velocity along z.
        pub velocity_z: Option<Formula>,
        /// The momentum per volume along x.
        pub momentum_x: Option<Formula>,
        /// The momentum per volume along y.
        pub momentum_y: Option<Formula>,
        /// The momentum per volume along z.
        pub momentum_z: Option<Formula>,
        /// The pressure.
        pub pressure: Option<Formula>,
        /// The internal and kinetic energy per volume.
        pub energy: Option<Formula>,
    }
    one_of(pressure | energy)
    at_most_one(velocity_x velocity_y velocity_z | momentum_x momentum_y momentum_z)
}

tagged! {
    /// A side of the grid.
    pub enum SideKind by "kind" {
        /// Waves leave. Where the section changes, the gas beyond stays as it was at the start.
        Outflow = "outflow",
        /// A wall without friction.
        SlipWall = "slip_wall",
        /// A given state, evaluated at each ghost cell.
        Inflow(StateKeys) = "inflow",
    }
}

impl FluxKeys {
    pub(super) fn scheme(&self, precision: Precision) -> Result<Scheme> {
        let epsilon = self.epsilon.as_ref().map_or(self.weights.default_epsilon(), |epsilon| epsilon.0);
        let scheme = Scheme {
            gas: Gas { gamma: self.gamma.value },
            weno: Weno { weights: self.weights, epsilon },
            lf_factor: self.lf_factor.0,
            is_scaled: false,
        };
        let places =
            [&self.gamma.place, self.epsilon.as_ref().map_or(&self.gamma.place, |at| &at.place), &self.lf_factor.place];
        match places.into_iter().zip(scheme.objections(precision)).find_map(|(place, cause)| Some(place.error(cause?)))
        {
            Some(error) => Err(error),
            None => Ok(scheme),
        }
    }
}

impl Scheme {
    /// What is wrong, if anything, with γ, ε and κ.
    pub(super) fn objections(&self, precision: Precision) -> [Option<String>; 3] {
        let refuse = |name: &str, value: f64, is_valid: bool, expected: String| {
            (!(is_valid && value.is_finite())).then(|| format!("`{name}` must be {expected}, but is {value:?}"))
        };
        let (gamma, epsilon, least) = (self.gas.gamma, self.weno.epsilon, Weno::least_epsilon(precision));
        [
            refuse("gamma", gamma, gamma > 1.0, "above 1".into()),
            refuse("epsilon", epsilon, epsilon >= least, format!("at least {least:e} in {precision}")),
            refuse(
                "lf_factor",
                self.lf_factor,
                self.lf_factor >= 1.0,
                "at least 1 for the splitting to be upwind".into(),
            ),
        ]
    }
}
