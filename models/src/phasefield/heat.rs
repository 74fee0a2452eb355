//! A temperature that follows from latent heat and cooling: one for the whole grid, or a field that is conducted.

use sim_config::At;
use sim_core::expr::Type;
use sim_core::{Action, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::Buffers;
use super::alloy::{Alloy, Path};
use super::domain::Domain;
use super::extraction::Extraction;
use super::formulas::Formulas;
use super::keys::HeatKeys;
use super::scheme::{Fractions, Scheme, Theta};
use super::temperature::Temperature;
use crate::{Expressions, Totals};

/// The name of the conducted θ in the output.
pub(super) const SUPERHEAT: &str = "superheat";

/// The share of the Scheil path's latent heat that a run is expected to release at least.
const LEAST_PROGRESS: f64 = 0.8;
/// The extraction is summed over a run in this many parts.
const INTERVALS: u32 = 1000;

/// The checked keys.
pub(super) struct Heat {
    pub capacity: f64,
    pub conductivity: Option<f64>,
    pub reference: f64,
    extraction: Extraction,
}

/// What to expect of a run.
pub(super) struct Outlook {
    /// The least θ.
    pub coldest: f64,
    /// The greatest rate at which the extraction makes the temperature relax.
    pub relaxation: f64,
}

impl Heat {
    pub fn new(
        keys: &At<HeatKeys>,
        formulas: Formulas,
        temperature: &Temperature,
        alloy: &Alloy,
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
        Ok(Self {
            capacity: keys.capacity.0,
            conductivity: keys.conductivity.as_ref().map(|conductivity| conductivity.0),
            reference: temperature.reference,
            extraction: Extraction::new(&keys.extraction, formulas, alloy, temperature)?,
        })
    }

    /// Cools a box from the θ `first` up to a time.
    pub fn outlook(&self, path: Option<&Path>, first: f64, end: f64) -> Outlook {
        let cooled = |drawn: f64| {
            let without_freezing = first - drawn / self.capacity;
            path.map_or(without_freezing, |path| self.on_path(path, first, drawn).max(without_freezing))
        };
        let (dt, mut drawn, mut most, mut relaxation) = (end / f64::from(INTERVALS), 0.0, 0.0, 0.0);
        for interval in 0..INTERVALS {
            let time = (f64::from(interval) + 0.5) * dt;
            let [loss, slope] = self.extraction.at(interval, time, cooled(drawn) + self.reference);
            // Implicitly, since an interval may be far longer than the time to relax.
            drawn += loss * dt / (1.0 + slope * dt / self.capacity);
            (most, relaxation) = (drawn.max(most), (slope / self.capacity).max(relaxation));
        }
        Outlook { coldest: path.map_or(cooled(most), |path| self.on_path(path, first, most)), relaxation }
    }

    /// θ once some heat is drawn, if the solid lags somewhat behind the Scheil path.
    fn on_path(&self, path: &Path, first: f64, drawn: f64) -> f64 {
        let given = |theta: f64, released: f64| self.capacity * (first - theta) + LEAST_PROGRESS * released;
        let on_path = path.released.iter().find(|&&(theta, released)| given(theta, released) >= drawn);
        let beyond = (first - (drawn - LEAST_PROGRESS * path.latent_heat) / self.capacity)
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
    Uniform { totals: Totals, theta: f64, params: [Param; 2], capacity: f64, gain: Reduction },
    Conducted { totals: Totals, buffers: Buffers, start: Kernel, step: Kernel, rise: Param, warming: Kernel },
}

impl Balance {
    /// `expressions` knows the state before a step.
    pub fn new(
        heat: &Heat,
        store: Store,
        program: &mut ProgramBuilder,
        (scheme, next_phi): (&Scheme, &Fractions),
        first: &Temperature,
        mut expressions: Expressions,
    ) -> sim_config::Result<Self> {
        let (time, dt, mut totals) = (Param::TIME.expr(), Param::DT.expr(), Totals::default());
        let extraction = expressions.source(&heat.extraction.formula, program, &mut totals)?.cast(Type::F64);
        let extracted = extraction.substitute(|node| (node == time).then(|| time + 0.5 * dt)) * dt;
        let gain = scheme.latent_heat(next_phi, heat.reference) - extracted;
        Ok(match store {
            Store::Numbers(params) => Self::Uniform {
                totals,
                theta: first.at_top(),
                params,
                capacity: heat.capacity,
                gain: program.reduction("latent_heat", &[Reduce::Sum(gain)]),
            },
            Store::Field(buffers) => {
                let gain = gain + scheme.conducted_heat(buffers.now, heat.conductivity.unwrap_or(0.0));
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
                    totals,
                }
            }
        })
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
        let (Self::Uniform { totals, .. } | Self::Conducted { totals, .. }) = self;
        totals.update(simulation)?;
        match self {
            Self::Conducted { buffers, step, .. } => {
                simulation.run(&[&[Action::Launch(*step)], step_mu, &buffers.advance()].concat())
            }
            Self::Uniform { theta, params: [now, next], capacity, gain, .. } => {
                *theta += simulation.reduce(*gain)?[0] / simulation.grid().whole().len() as f64 / *capacity;
                simulation.run(&[&[Action::Set(*next, *theta)], step_mu, &[Action::Set(*now, *theta)]].concat())
            }
        }
    }
}
