//! The error of a step, which `time.tolerance` holds to a given size and `time.cfl` to a rough one.

use std::collections::BTreeMap;

use sim_config::{At, Either, Mistakes};
use sim_core::expr::Type;
use sim_core::{Action, Expr, Kernel, Precision, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector};

use super::keys::MethodKey;
use super::problem::Problem;
use crate::setup::Tolerance;
use crate::stepping::{Integrator, Method, State};

/// The share of a field's greatest size that its error may reach in a step of `time.cfl`.
const ROUGH_TOLERANCE: f64 = 0.01;
/// A field that stays below this many absolute tolerances is hardly held to the relative one.
const SMALL_FIELD: f64 = 100.0;

pub(super) struct Accuracy {
    /// For each field the greatest error, size and change of a step. With a tolerance the error is relative to that.
    measures: Reduction,
    /// Fills the ghosts, and puts the state's rates into the integrator's scratch.
    evaluate_rates: Vec<Action>,
    is_stabilized: bool,
    control: Option<ErrorControl>,
    pub evaluations: u64,
}

struct ErrorControl {
    /// The fastest change, in tolerances per time.
    speed: Reduction,
    fields: Vec<Watched>,
}

struct Watched {
    name: String,
    absolute_tolerance: f64,
    /// The greatest size in the steps that have changed it: those that stay, and the last.
    peak: f64,
    last_peak: f64,
}

/// The relative tolerance, and the absolute one of each field.
pub(super) struct Tolerances(f64, Vec<f64>);

impl Tolerances {
    pub fn new(
        keys: &Tolerance,
        problem: &Problem,
        method: &At<MethodKey>,
        precision: Precision,
    ) -> sim_config::Result<Self> {
        let (relative, names) = (keys.relative.0, &problem.names[..problem.rates.len()]);
        // Below this, rounding swamps the estimate.
        let least = if precision == Precision::F32 { 1e-6 } else { 1e-14 };
        if !matches!(method.value, MethodKey::Rk3 | MethodKey::Stabilized) {
            let cause = format!("`time.tolerance` needs the method `rk3` or `stabilized`, not `{}`", method.name());
            return Err(method.error(cause));
        } else if problem.is_random() {
            let cause = "`time.tolerance` cannot tell random numbers in a rate from an error";
            return Err(keys.relative.error(cause).help("give time.dt or time.cfl"));
        } else if !(least..1.0).contains(&relative) {
            return Err(keys
                .relative
                .error(format!("in {precision}, `time.tolerance` must be from {least:e} to below 1")));
        }
        let absolute = match &keys.absolute {
            None => vec![relative; names.len()],
            Some(Either::Left(all)) => vec![all.0; names.len()],
            Some(Either::Right(table)) => {
                Mistakes::refuse(table.0.iter().filter(|(name, _)| !names.contains(name)).map(|(name, _)| {
                    name.error(format!("`{}` is not a field of [equations]", name.value)).suggest(name, names)
                }))?;
                names.iter().map(|name| table.get(name).map_or(relative, |own| own.0)).collect()
            }
        };
        Ok(Self(relative, absolute))
    }

    /// The error that is allowed in fields of these sizes.
    fn allowed(&self, sizes: &Vector) -> Vector {
        sizes.iter().zip(&self.1).map(|(&size, &absolute)| absolute + self.0 * size).collect()
    }
}

impl Accuracy {
    /// `None` if the method has no estimate of its error.
    pub fn new(
        program: &mut ProgramBuilder,
        (method, integrator): (Method, &Integrator),
        (state, fills): (&State, &[Action]),
        rates: &[Expr],
        tolerances: Option<Tolerances>,
    ) -> Option<Self> {
        let size = |values: Vector| values.map(|value| value.abs().cast(Type::F64));
        let (mut errors, now, start) = (size(integrator.error()?), state.values(), integrator.start().values());
        let sizes = size(now.clone()).with(&size(start.clone()), Expr::max);
        let is_stabilized = method == Method::Stabilized;
        let kernel =
            (is_stabilized || tolerances.is_some()).then(|| record_rates(program, integrator, rates, is_stabilized));
        let control = tolerances.map(|tolerances| {
            errors = errors.with(&tolerances.allowed(&sizes), |error, allowed| error / allowed);
            let speeds =
                size(integrator.scratch().values()).with(&tolerances.allowed(&size(now.clone())), |a, b| a / b);
            let watched = |((name, ..), absolute_tolerance): ((&str, _, _), f64)| Watched {
                name: name.into(),
                absolute_tolerance,
                peak: 0.0,
                last_peak: 0.0,
            };
            ErrorControl {
                speed: program.reduction("first_step", &speeds.into_iter().map(Reduce::Max).collect::<Vec<_>>()),
                fields: state.unknowns().zip(tolerances.1).map(watched).collect(),
            }
        });
        let changes = size(now - start);
        let measures =
            (0..errors.len()).flat_map(|field| [errors[field], sizes[field], changes[field]].map(Reduce::Max));
        Some(Self {
            measures: program.reduction("error", &measures.collect::<Vec<_>>()),
            evaluate_rates: fills.iter().copied().chain(kernel.map(Action::Launch)).collect(),
            is_stabilized,
            control,
            evaluations: 0,
        })
    }

    pub fn meets_tolerance(&self) -> bool {
        self.control.is_some()
    }

    /// The error of the last step over the greatest that is allowed, or NaN.
    pub fn error(&mut self, simulation: &mut Simulation) -> Result<f64> {
        if self.is_stabilized {
            self.evaluate_rates(simulation)?;
        }
        let measures = simulation.reduce(self.measures)?;
        let (measures, _) = measures.as_chunks::<3>();
        let Some(control) = &mut self.control else {
            return Ok(greatest(
                measures.iter().filter(|m| m[0] != 0.0).map(|[error, size, _]| error / (ROUGH_TOLERANCE * size)),
            ));
        };
        for (field, &[_, size, change]) in control.fields.iter_mut().zip(measures) {
            field.last_peak = if change > 0.0 { size } else { 0.0 };
        }
        Ok(greatest(measures.iter().map(|&[error, ..]| error)))
    }

    /// The fastest change in the present state, in tolerances per time.
    pub fn speed(&mut self, simulation: &mut Simulation) -> Result<f64> {
        let Some(speed) = self.control.as_ref().map(|control| control.speed) else { return Ok(0.0) };
        self.evaluate_rates(simulation)?;
        Ok(greatest(simulation.reduce(speed)?.into_iter()))
    }

    pub fn accept(&mut self) {
        self.watched_mut().for_each(|field| field.peak = field.peak.max(field.last_peak));
    }

    pub fn doubts(&self) -> Vec<String> {
        let small =
            self.watched().filter(|field| field.peak > 0.0 && field.peak <= SMALL_FIELD * field.absolute_tolerance);
        let doubt = |Watched { name, absolute_tolerance, peak, .. }: &Watched| {
            format!(
                "`{name}` never exceeded {peak:.1e}, so its absolute tolerance of {absolute_tolerance:e} did not keep it \
                 accurate\n  help: lower time.absolute_tolerance, for all fields or as in {{ {name} = {:.0e} }}",
                peak * 1e-4
            )
        };
        small.map(doubt).collect()
    }

    pub fn saved(&self) -> BTreeMap<String, f64> {
        self.watched().enumerate().map(|(index, field)| (format!("peak_{index}"), field.peak)).collect()
    }

    pub fn restore(&mut self, numbers: &BTreeMap<String, f64>) {
        for (index, field) in self.watched_mut().enumerate() {
            field.peak = numbers.get(&format!("peak_{index}")).copied().unwrap_or(0.0);
        }
    }

    fn evaluate_rates(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.evaluations += 1;
        simulation.run(&self.evaluate_rates)
    }

    fn watched(&self) -> impl Iterator<Item = &Watched> {
        self.control.iter().flat_map(|control| &control.fields)
    }

    fn watched_mut(&mut self) -> impl Iterator<Item = &mut Watched> {
        self.control.iter_mut().flat_map(|control| &mut control.fields)
    }
}

fn record_rates(program: &mut ProgramBuilder, integrator: &Integrator, rates: &[Expr], is_in_step: bool) -> Kernel {
    let kernel = integrator.scratch().store(program.kernel("rates"), rates);
    if is_in_step { kernel.add() } else { kernel.auxiliary().add() }
}

/// The greatest of some sizes, or NaN if one is.
fn greatest(sizes: impl Iterator<Item = f64>) -> f64 {
    sizes.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
