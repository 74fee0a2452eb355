//! The keys of an Euler config.

mod state;

use std::path::PathBuf;

use sim_config::{At, Formula, Name, Positive, Result, choice, section};
use sim_core::Precision;

use super::gas::Gas;
use super::scheme::{Hybrid, Scheme, Sensor, Weights, Weno};
use crate::Boundaries;
pub use state::{GasKeys, NoSlipWallKeys, OutflowKeys, SideKind, SlipWallKeys, StateKeys};

section! {
    /// Compressible flow of an ideal gas.
    pub struct Keys {
        /// The cells.
        pub grid: GridKeys = {},
        /// What happens at the ends of each axis.
        pub boundary: At<Boundaries<SideKind>>,
        /// The gas, the scheme and the forces.
        pub euler: (FluxKeys, (SolverKeys, TransportKeys)) = {},
    }
}

section! {
    /// Makes the grid curvilinear.
    pub struct GridKeys {
        /// Where each point of the uniform grid moves to, one expression for each axis. Elsewhere x, y and z mean the
        /// moved point.
        pub map: Option<At<Vec<Formula>>>,
        /// A formatted Plot3D file of one block, or an HDF5 file whose datasets `x`, `y` and `z` hold the corners of
        /// the cells, or their centres with three layers of ghosts or with none.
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
    /// The choice of the flux, the limiter, the bodies and the forces.
    pub struct SolverKeys {
        /// The flux that carries the gas.
        pub flux: FluxKind = "weno",
        /// What tells the hybrid flux where WENO is needed.
        pub shock_sensor: Sensor = "jump",
        /// The relative fourth difference of density or pressure from which the hybrid flux blends WENO in.
        pub shock_threshold: Positive = 1e-3,
        /// Bodies at rest. They are no-slip walls if there is a viscosity, and else slip walls.
        pub bodies: Option<At<Vec<BodyKeys>>>,
        /// Keeps density and pressure positive near a vacuum.
        pub positivity_limiter: bool = false,
        /// The acceleration of gravity, one entry for each axis.
        pub gravity: Option<At<Vec<Formula>>>,
        /// What is added to the rate of change of each conserved variable.
        pub source: SourceKeys = {},
    }
}

choice! {
    /// The flux that carries the gas.
    pub enum FluxKind {
        /// WENO on every face.
        Weno = "weno",
        /// The central flux, and WENO where the sensor asks for it.
        Hybrid = "hybrid",
        /// A flux of the sixth order that preserves kinetic energy. It needs a smooth flow.
        Central = "central",
    }
}

section! {
    /// Temperature, diffusion and tracers.
    pub struct TransportKeys {
        /// The dynamic viscosity, which may depend on `temperature`.
        pub viscosity: Option<Formula>,
        /// The specific gas constant: the temperature is the pressure over this and the density.
        pub gas_constant: Positive = 1,
        /// The Prandtl number, which gives the thermal conductivity.
        pub prandtl: Positive = 0.72,
        /// The Schmidt number, which gives the diffusivity of the tracers.
        pub schmidt: Positive = 1,
        /// The names of passive mass fractions that the gas carries.
        pub tracers: Option<Vec<At<Name>>>,
    }
}

section! {
    /// A body at rest.
    pub struct BodyKeys {
        /// What its force and its heat are called in the diagnostics.
        pub name: At<Name>,
        /// A function of position that is negative inside. It need not be a true distance.
        pub distance: Formula,
        /// Its temperature. Without one it is adiabatic.
        pub temperature: Option<At<Positive>>,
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

impl SolverKeys {
    /// Nothing, if WENO runs on every face.
    pub(super) fn hybrid(&self) -> Option<Hybrid> {
        let sensor = (self.flux == FluxKind::Hybrid).then_some(self.shock_sensor);
        (self.flux != FluxKind::Weno).then_some(Hybrid { sensor, threshold: self.shock_threshold.0 })
    }
}

impl TransportKeys {
    pub(super) fn tracer_names(&self) -> &[At<Name>] {
        self.tracers.as_deref().unwrap_or_default()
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
