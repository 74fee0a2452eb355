//! Newton's method around the linear solves, and what is said when it fails.

use sim_core::{Action, Error, Expr, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector};

use super::floating::Imbalance;
use super::krylov::{BiCgStab, ConjugateGradients, Space};
use super::operator::Operator;
use super::scales::{Goal, Scales, Sizes, weighted_error};
use super::{System, greatest, update};

/// The share of its error that a step of Newton's method may leave in its linear equations.
const FORCING: f64 = 0.01;
const MOST_HALVINGS: i32 = 20;
/// A net source above this share of an equation's greatest size is no rounding.
const NET_SOURCE: f64 = 1e-6;
/// An unknown that is this much of a constant has been held to too loose a tolerance.
const MOSTLY_MEAN: f64 = 0.9;

/// Solves a [`System`]. Nothing but the unknowns carries over from one solve to the next.
pub struct Solver {
    operator: Operator,
    space: Space,
    symmetric: Option<ConjugateGradients>,
    general: Option<BiCgStab>,
    tolerance: f64,
    max_cycles: u64,
    is_constant: bool,
    is_built: bool,
    has_warned: bool,
    /// Of each unknown's error, then of each unknown, of each residual, and of each residual where its matrix is empty.
    sizes: Reduction,
    save: Kernel,
    /// Sets the unknowns to what was saved plus a share of δ, or to zero.
    trial: (Kernel, [Param; 2]),
    clear: Option<Kernel>,
    check: Kernel,
    /// The first cell in which an unknown's error, or its residual where its matrix is empty, has some size.
    locate: (Reduction, [Param; 3]),
}

/// What is known of an iterate.
struct Iterate {
    sizes: Sizes,
    is_finite: bool,
    /// For each unknown, the greatest residual in cells where nothing in its matrix can change that.
    stuck: Vec<f64>,
    imbalances: Vec<Imbalance>,
}

impl Solver {
    /// Adds the fields, levels and kernels.
    ///
    /// # Panics
    ///
    /// If an unknown lacks its residual or matrix, or if a ghost is not linear in the unknowns.
    pub fn new(program: &mut ProgramBuilder, system: System) -> Self {
        let (field, count) = (system.field, system.field.components());
        let lengths = [system.residuals.len(), system.matrices.len(), system.may_float.len()];
        assert!(lengths == [count; 3], "each unknown needs a residual and a matrix");
        let operator = Operator::new(program, &system);
        let (space, multigrid) = (Space::new(program, &operator), &operator.multigrid);
        let may_clip = system.matrices.iter().any(|matrix| matrix.sink != 0.0.into());

        let (residuals, errors) = (multigrid.rhs().all(), multigrid.solution().all());
        let stuck: Vec<_> = (0..count).map(|own| multigrid.is_active(own).select(0.0, residuals[own])).collect();
        let sizes =
            [&errors[..], &field.all(), &residuals, &stuck].concat().into_iter().map(|value| Reduce::Max(value.abs()));
        let [keeps, share, unknown, is_stuck, least] = [(); 5].map(|()| program.param());
        let correction = |own| if operator.is_linear { 0.0.into() } else { space.target.get(own) * share };
        let tried = |own| {
            let saved = operator.direction.get(own);
            keeps.expr().equals(0.0).select(0.0, share.expr().equals(0.0).select(saved, saved + correction(own)))
        };
        let chosen = |others, own: usize| {
            unknown
                .expr()
                .equals(own as f64)
                .select(is_stuck.expr().equals(0.0).select(errors[own], stuck[own]), others)
        };
        let (size, cells) = ((0..count).fold(Expr::from(0.0), chosen).abs(), program.grid().cells());
        let number = (0..3).rev().fold(Expr::from(0.0), |number, axis| number * cells[axis] as f64 + Expr::index(axis));
        let check =
            residuals.iter().zip(&operator.names).fold(program.kernel("check_steady"), |kernel, (value, name)| {
                kernel.require(value.is_finite(), format!("the equation of `{name}` is not finite"))
            });
        Self {
            check: check.auxiliary().add(),
            symmetric: system.is_symmetric.then(|| ConjugateGradients::new(program, &operator, &space)),
            general: (!system.is_symmetric || may_clip).then(|| BiCgStab::new(program, &operator, &space)),
            sizes: program.reduction("sizes", &sizes.collect::<Vec<_>>()),
            save: operator.record_saving(program),
            trial: (update(program, "trial", &[(field, &(0..count).map(tried).collect::<Vector>())]), [keeps, share]),
            clear: (!operator.is_linear).then(|| update(program, "clear", &[(space.target, &vec![0.0.into(); count])])),
            locate: (
                program.reduction("locate", &[Reduce::Min(size.lt(least).select(f64::INFINITY, number))]),
                [unknown, is_stuck, least],
            ),
            tolerance: system.tolerance,
            max_cycles: system.max_cycles,
            is_constant: system.is_constant && !operator.follows_unknowns,
            is_built: false,
            has_warned: false,
            operator,
            space,
        }
    }

    /// The cycles of all solves so far. One for each unknown counts as one.
    pub fn cycles(&self) -> u64 {
        self.operator.cycles
    }

    /// Makes the next solve take in the matrices anew, although they are constant.
    pub fn forget(&mut self) {
        self.is_built = false;
    }

    /// Replaces the unknowns by the solution, and fills their ghosts. Those of the other fields must be filled.
    ///
    /// It fails if it finds no solution. An equation that is not finite to begin with is a [`Fault`](sim_core::Fault)
    /// instead, so that a step which has led there can be retried.
    pub fn solve(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.operator.last_cycle = self.operator.cycles.saturating_add(self.max_cycles);
        if !(self.is_built && self.is_constant) {
            self.operator.rebuild(simulation, true)?;
            self.is_built = true;
        }
        let first = self.measure(simulation)?;
        if !first.is_finite {
            return simulation.run(&[Action::Launch(self.check)]);
        }
        let sizes: Vec<_> = first.imbalances.iter().map(|imbalance| imbalance.size).collect();
        let last = self.iterate(simulation, first)?;
        if let Some(floating) = self.operator.afloat() {
            let means = floating.centre(simulation)?;
            if greatest(means) > MOSTLY_MEAN * greatest(last.sizes.values) {
                let centred = self.measure(simulation)?;
                self.iterate(simulation, centred)?;
                self.operator.afloat().map(|floating| floating.centre(simulation)).transpose()?;
            }
            self.warn_of_net_sources(simulation, &last.imbalances, &sizes)?;
        }
        simulation.run(&[self.operator.fill])
    }

    fn measure(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        let imbalances = self.operator.evaluate(simulation)?;
        self.operator.cycle(simulation)?;
        let (reduced, count) = (simulation.reduce(self.sizes)?, self.operator.names.len());
        let is_finite = reduced[2 * count..].iter().all(|size| size.is_finite());
        Ok(Iterate { sizes: Sizes::of(&reduced, count), is_finite, stuck: reduced[3 * count..].into(), imbalances })
    }

    fn iterate(&mut self, simulation: &mut Simulation, mut now: Iterate) -> Result<Iterate> {
        let mut scales = Scales::new(self.tolerance, &now.sizes);
        loop {
            scales.note(&now.sizes);
            let general = self.general.as_ref().filter(|_| self.symmetric.is_none() || self.operator.is_clipped);
            if let Some(general) = general.filter(|_| !scales.are_met(&now.sizes) && self.operator.has_cycles_left())
                && let Some(induced) = general.start(simulation, &mut self.operator)?
            {
                scales.set_induced(induced);
            }
            if scales.are_met(&now.sizes) {
                break;
            } else if !self.operator.has_cycles_left() {
                return Err(self.failure(simulation, &scales)?);
            }

            let weights = scales.weights(&now.sizes);
            let before = weighted_error(&now.sizes, &weights);
            let goal = Goal {
                scales: &scales,
                weights: &weights,
                enough: if self.operator.is_linear { 0.0 } else { FORCING * before },
            };
            self.space.set_weights(simulation, &weights);
            simulation.run(self.clear.map(Action::Launch).as_slice())?;
            if let Some(general) = general {
                general.solve(simulation, &mut self.operator, &self.space, &goal)?;
            } else if let Some(symmetric) = &self.symmetric {
                let sizes = symmetric.solve(simulation, &mut self.operator, &self.space, &goal)?;
                if self.operator.is_linear && scales.are_met(&sizes) && !scales.has_shrunk(&sizes) {
                    now.sizes = sizes;
                    break;
                }
            }

            let is_better = |sizes: &Sizes| weighted_error(sizes, &weights) < before;
            let Some(next) = self.step(simulation, is_better)? else { return Err(self.failure(simulation, &scales)?) };
            now = next;
            if scales.has_shrunk(&now.sizes) {
                now = self.try_zero(simulation)?;
                scales = Scales::new(self.tolerance, &now.sizes);
            }
        }
        match now.stuck.iter().position(|&residual| residual > 0.0) {
            Some(own) => Err(self.dead_cell(simulation, own)?),
            None => Ok(now),
        }
    }

    /// The first iterate along δ, δ/2 and so on that is better, if there is one. Linear equations have δ added already.
    fn step(&mut self, simulation: &mut Simulation, is_better: impl Fn(&Sizes) -> bool) -> Result<Option<Iterate>> {
        if self.operator.is_linear {
            return Ok(Some(self.measure(simulation)?).filter(|next| is_better(&next.sizes)));
        }
        simulation.run(&[Action::Launch(self.save)])?;
        for halvings in 0..=MOST_HALVINGS {
            self.set_unknowns(simulation, Some(0.5_f64.powi(halvings)))?;
            let next = self.measure(simulation)?;
            if next.is_finite && is_better(&next.sizes) {
                return if self.operator.follows_unknowns {
                    self.measure_anew(simulation).map(Some)
                } else {
                    Ok(Some(next))
                };
            } else if !self.operator.has_cycles_left() {
                break;
            }
        }
        self.set_unknowns(simulation, Some(0.0)).map(|()| None)
    }

    fn measure_anew(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        self.operator.rebuild(simulation, false)?;
        self.measure(simulation)
    }

    /// Keeps zero if that is the solution, which no iteration would reach.
    fn try_zero(&mut self, simulation: &mut Simulation) -> Result<Iterate> {
        simulation.run(&[Action::Launch(self.save)])?;
        self.set_unknowns(simulation, None)?;
        let zero = self.measure(simulation)?;
        if zero.sizes.errors.iter().chain(&zero.stuck).all(|&size| size == 0.0) {
            return Ok(zero);
        }
        self.set_unknowns(simulation, Some(0.0))?;
        self.measure(simulation)
    }

    /// Sets them to the saved ones plus a share of δ, or to zero.
    fn set_unknowns(&self, simulation: &mut Simulation, share: Option<f64>) -> Result<()> {
        let (kernel, [keeps, of_correction]) = self.trial;
        simulation.set(keeps, f64::from(u8::from(share.is_some())));
        simulation.run(&[Action::Set(of_correction, share.unwrap_or(0.0)), Action::Launch(kernel)])
    }

    /// `first_sizes` are those of the equations when the solve began.
    fn warn_of_net_sources(
        &mut self,
        simulation: &mut Simulation,
        last: &[Imbalance],
        first_sizes: &[f64],
    ) -> Result<()> {
        let is_net = |own: usize, size: f64| last[own].mean.abs() > NET_SOURCE * size.max(first_sizes[own]);
        if self.has_warned || !(0..last.len()).any(|own| is_net(own, 0.0)) {
            return Ok(());
        }
        // Near the solution an equation is small, and only its value at zero shows the size of its terms.
        simulation.run(&[Action::Launch(self.save)])?;
        self.set_unknowns(simulation, None)?;
        let at_zero = self.operator.evaluate(simulation)?;
        if let Some(own) = (0..last.len()).find(|&own| is_net(own, at_zero[own].size)) {
            self.has_warned = true;
            let (name, mean) = (&self.operator.names[own], last[own].mean);
            tracing::warn!(
                "nothing fixes the level of `{name}`, and its equation has a net source; its mean of {mean:.3e} is \
                 removed\n  help: balance the sources and inflows, or give `{name}` a `value` on some side"
            );
        }
        self.set_unknowns(simulation, Some(0.0))
    }

    fn cell(&self, simulation: &mut Simulation, own: usize, is_stuck: bool, size: f64) -> Result<Vec<i64>> {
        let (reduction, params) = self.locate;
        let values = [own as f64, f64::from(u8::from(is_stuck)), if size.is_nan() { f64::INFINITY } else { size }];
        params.into_iter().zip(values).for_each(|(param, value)| simulation.set(param, value));
        let (number, grid) = (simulation.reduce(reduction)?[0], simulation.grid());
        Ok(grid.whole().cell((number as usize).min(grid.whole().len() - 1))[..grid.dimensions()].into())
    }

    fn failure(&mut self, simulation: &mut Simulation, scales: &Scales) -> Result<Error> {
        let (taken, is_exhausted) = (self.max_cycles, !self.operator.has_cycles_left());
        let Iterate { sizes, .. } = self.measure(simulation)?;
        let relative = |own: &usize| scales.relative_error(*own, &sizes).abs();
        let own = (0..sizes.errors.len()).max_by(|a, b| relative(a).total_cmp(&relative(b))).unwrap_or(0);
        let (name, cell) = (&self.operator.names[own], self.cell(simulation, own, false, sizes.errors[own])?);
        let (cause, remedy) = match is_exhausted {
            true => (format!("has not converged in {taken} cycles"), "raise solver.max_cycles"),
            false => ("has found no step that lowers its error".into(), "give a nearer first guess in [initial]"),
        };
        Ok(Error::Invalid(format!(
            "at t = {}, the solve for `{name}` {cause}: the error is {:.1e} in cell {cell:?}, and `{name}` reaches {:.1e}\n  \
             help: check that the equation has a solution; else {remedy}, or raise solver.tolerance from {:e}",
            simulation.get(Param::TIME),
            sizes.errors[own],
            sizes.values[own],
            self.tolerance
        )))
    }

    fn dead_cell(&mut self, simulation: &mut Simulation, own: usize) -> Result<Error> {
        let residual = self.measure(simulation)?.stuck[own];
        let (name, cell) = (&self.operator.names[own], self.cell(simulation, own, true, residual)?);
        Ok(Error::Invalid(format!(
            "at t = {}, the equation of `{name}` is off by {residual:.1e} in cell {cell:?}, where `{name}` does not \
             diffuse\n  help: remove the source there, or give a first guess in [initial] for which the coefficient of \
             the gradient is not 0",
            simulation.get(Param::TIME)
        )))
    }
}
