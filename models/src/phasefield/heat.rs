//! A temperature that follows from latent heat and cooling: one for the whole grid, or a field that is conducted.

use sim_config::language::Uses;
use sim_config::{At, Config};
use sim_core::expr::{Op, Type};
use sim_core::{Action, Expr, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::Buffers;
use super::alloy::{Alloy, Path};
use super::domain::Domain;
use super::keys::HeatKeys;
use super::scheme::{Fractions, Scheme, Theta};
use super::temperature::{Temperature, liquidus_quantity, lower};
use crate::host::HostFunction;
use crate::{Expressions, Setup};

/// The name of the conducted θ in the output.
pub(super) const SUPERHEAT: &str = "superheat";

/// The share of the Scheil path's latent heat that a run is expected to release at least.
const LEAST_PROGRESS: f64 = 0.8;
/// The extraction is summed over a run in this many parts.
const INTERVALS: u32 = 1000;

/// The checked keys.
#[derive(Clone, Copy)]
pub(super) struct Heat {
    pub capacity: f64,
    pub conductivity: Option<f64>,
    pub reference: f64,
    /// The heat that a step draws from each volume.
    extracted: Expr,
}

impl Heat {
    pub fn new(
        keys: &At<HeatKeys>,
        config: &Config,
        setup: &Setup,
        temperature: &Temperature,
        alloy: &Alloy,
        liquidus: Option<f64>,
    ) -> sim_config::Result<Self> {
        let refuse = |cause: &str, remedy: &str| Err(temperature.place.error(cause).help(remedy));
        if temperature.varies_in_time() {
            return refuse("with `heat`, `temperature` gives only the start", "cool by `heat.extraction` instead");
        }
        if temperature.varies_in_space() && keys.conductivity.is_none() {
            return refuse(
                "with `heat`, the whole grid has one temperature",
                "make it uniform, or give `heat.conductivity`",
            );
        }
        if temperature.span(0.0)?[0] + temperature.reference <= 0.0 {
            let cause = "latent heat is T times an entropy, so `heat` needs a temperature above 0";
            return refuse(cause, "give `at_origin` and `reference` as absolute temperatures");
        }
        if alloy.phases.iter().any(|phase| phase.entropy.at(0.0).is_nan()) {
            return refuse(
                "latent heat needs a melt that is stable at the reference",
                "move `reference` to the liquidus",
            );
        }
        let mut expressions = Expressions::with_quantities(config, setup, &liquidus_quantity(liquidus))?;
        let (time, dt) = (Param::TIME.expr(), Param::DT.expr());
        let extraction = lower(&keys.extraction, Uses::TIME, &mut expressions)?;
        Ok(Self {
            capacity: keys.capacity.0,
            conductivity: keys.conductivity.as_ref().map(|conductivity| conductivity.0),
            reference: temperature.reference,
            extracted: extraction.substitute(|node| (node == time).then(|| time + 0.5 * dt)) * dt,
        })
    }

    /// The least θ to expect up to a time, if the solid lags somewhat behind the Scheil path.
    pub fn coldest(&self, path: &Path, first: f64, end: f64) -> f64 {
        let (extracted, dt) = (HostFunction::new(&[self.extracted]), end / f64::from(INTERVALS));
        let (mut drawn, mut most) = (0.0, 0.0);
        for interval in 0..INTERVALS {
            drawn += extracted
                .evaluate(|input| if input == Op::Param(Param::DT) { dt } else { f64::from(interval) * dt })[0];
            most = drawn.max(most);
        }
        let given = |theta: f64, released: f64| self.capacity * (first - theta) + LEAST_PROGRESS * released;
        let on_path = path.released.iter().find(|&&(theta, released)| given(theta, released) >= most);
        let beyond = (first - (most - LEAST_PROGRESS * path.latent_heat) / self.capacity)
            .min(path.released[path.released.len() - 1].0);
        on_path.map_or(beyond, |&(theta, _)| theta).min(first)
    }

    /// Makes room for the temperature before and after a step.
    pub fn store(&self, program: &mut ProgramBuilder, domain: &Domain) -> Store {
        match self.conductivity {
            None => Store::Numbers([program.param(), program.param()]),
            Some(_) => Store::Field(Buffers::new(program, SUPERHEAT, vec![SUPERHEAT.into()], &domain.heat_boundary)),
        }
    }
}

/// Where θ is held.
#[derive(Clone, Copy)]
pub(super) enum Store {
    Numbers([Param; 2]),
    Field(Buffers),
}

impl Store {
    pub fn theta(self) -> Theta {
        let [now, next] = match self {
            Self::Numbers(params) => params.map(Param::expr),
            Self::Field(Buffers { now, next, .. }) => [now, next].map(|field| field.get(0).cast(Type::F64)),
        };
        Theta::between(now, next)
    }

    pub fn field(self) -> Option<Buffers> {
        if let Self::Field(buffers) = self { Some(buffers) } else { None }
    }
}

/// Changes the temperature between the steps of φ and μ.
pub(super) enum Balance {
    Uniform { theta: f64, params: [Param; 2], capacity: f64, released: Reduction, extracted: HostFunction },
    Conducted { buffers: Buffers, start: Kernel, step: Kernel, rise: Param, warming: Kernel },
}

impl Balance {
    pub fn new(
        heat: &Heat,
        store: Store,
        program: &mut ProgramBuilder,
        scheme: &Scheme,
        next_phi: &Fractions,
        first: &Temperature,
    ) -> Self {
        let released = scheme.latent_heat(next_phi, heat.reference);
        match store {
            Store::Numbers(params) => Self::Uniform {
                theta: first.at_top(),
                params,
                capacity: heat.capacity,
                released: program.reduction("latent_heat", &[Reduce::Sum(released)]),
                extracted: HostFunction::new(&[heat.extracted]),
            },
            Store::Field(buffers) => {
                let gain =
                    released - heat.extracted + scheme.conducted_heat(buffers.now, heat.conductivity.unwrap_or(0.0));
                let next = buffers.now.get(0) + gain * (1.0 / heat.capacity);
                let rise = program.param();
                Self::Conducted {
                    warming: program
                        .kernel("warming")
                        .store(buffers.now, &[buffers.now.get(0) + rise])
                        .auxiliary()
                        .add(),
                    rise,
                    start: program.kernel("initial").store(buffers.now, &[first.in_cell]).auxiliary().add(),
                    step: program.kernel("heat").store_finite(buffers.next, &[next]).add(),
                    buffers,
                }
            }
        }
    }

    /// Sets the first temperature.
    pub fn initialize(&self, simulation: &mut Simulation) -> Result<()> {
        self.publish(simulation);
        if let Self::Conducted { start, .. } = *self { simulation.run(&[Action::Launch(start)]) } else { Ok(()) }
    }

    /// Tells the kernels the grid's one temperature.
    pub fn publish(&self, simulation: &mut Simulation) {
        if let Self::Uniform { theta, params: [now, _], .. } = *self {
            simulation.set(now, theta);
        }
    }

    /// Raises the temperature by the same amount everywhere, between steps.
    pub fn warm(&mut self, simulation: &mut Simulation, by: f64) -> Result<()> {
        match self {
            Self::Conducted { buffers, rise, warming, .. } => {
                simulation.run(&[Action::Set(*rise, by), Action::Launch(*warming), Action::Fill(buffers.fill)])
            }
            Self::Uniform { theta, params: [now, _], .. } => {
                *theta += by;
                simulation.run(&[Action::Set(*now, *theta)])
            }
        }
    }

    /// Finds the temperature at the end of a step whose φ is known, and has `step_mu` use it.
    pub fn step(&mut self, simulation: &mut Simulation, step_mu: &[Action]) -> Result<()> {
        match self {
            Self::Conducted { buffers, step, .. } => {
                simulation.run(&[&[Action::Launch(*step)], step_mu, &buffers.advance()].concat())
            }
            Self::Uniform { theta, params: [now, next], capacity, released, extracted } => {
                let released = simulation.reduce(*released)?[0] / simulation.grid().whole().len() as f64;
                let param = |input| if let Op::Param(param) = input { simulation.get(param) } else { f64::NAN };
                *theta += (released - extracted.evaluate(param)[0]) / *capacity;
                simulation.run(&[&[Action::Set(*next, *theta)], step_mu, &[Action::Set(*now, *theta)]].concat())
            }
        }
    }
}
