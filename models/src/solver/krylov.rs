//! Solves A δ = R by conjugate gradients or by BiCGStab, with the cycle as the preconditioner.
//!
//! Saad, Iterative Methods for Sparse Linear Systems, 2nd edition, algorithms 9.1 and 7.7. Both start from R and M R in
//! the cycle's fields, and stop early on a zero divisor or when the cycles run out.

use sim_core::{Action, Expr, Field, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector};

use super::operator::Operator;
use super::scales::{Goal, Sizes};
use super::update;

/// What both methods share.
pub(super) struct Space {
    /// What they add δ to: the unknowns themselves if the equations are linear.
    pub target: Field,
    /// The unknowns with δ.
    result: Vector,
    weights: Vec<Param>,
    alpha: Param,
    beta: Param,
    omega: Param,
}

impl Space {
    pub fn new(program: &mut ProgramBuilder, operator: &Operator) -> Self {
        let (field, [alpha, beta, omega]) = (operator.field, [(); 3].map(|()| program.param()));
        let target = if operator.is_linear { field } else { program.field("correction", &operator.names) };
        let result = if operator.is_linear { all(field) } else { all(field) + target.all() };
        Self { target, result, weights: operator.names.iter().map(|_| program.param()).collect(), alpha, beta, omega }
    }

    pub fn set_weights(&self, simulation: &mut Simulation, weights: &[f64]) {
        self.weights.iter().zip(weights).for_each(|(&param, &weight)| simulation.set(param, weight));
    }

    fn weighted(&self, field: Field) -> Vector {
        field.all().into_iter().zip(&self.weights).map(|(value, &weight)| value * weight).collect()
    }

    /// The items that [`Sizes::of`] reads, and then one sum.
    fn progress(&self, errors: Field, summed: Expr) -> Vec<Reduce> {
        let sizes = errors.all().into_iter().chain(self.result.clone()).map(|value| Reduce::Max(value.abs()));
        sizes.chain([Reduce::Sum(summed)]).collect()
    }

    /// `start` plus β times the `rest`, which is left from an earlier solve when β is 0.
    fn renewed(&self, start: Field, rest: Vector) -> Vector {
        all(start).with(&rest, |start, rest| self.beta.expr().equals(0.0).select(start, start + rest * self.beta))
    }
}

fn all(field: Field) -> Vector {
    field.all().into()
}

fn measured(simulation: &mut Simulation, progress: Reduction) -> Result<(Sizes, f64)> {
    let reduced = simulation.reduce(progress)?;
    Ok((Sizes::of(&reduced, reduced.len() / 2), reduced[reduced.len() - 1]))
}

fn launch_with(simulation: &mut Simulation, kernel: Kernel, param: Param, value: f64) -> Result<()> {
    simulation.run(&[Action::Set(param, value), Action::Launch(kernel)])
}

pub(super) struct ConjugateGradients {
    turn: Kernel,
    curvature: Reduction,
    advance: Kernel,
    progress: Reduction,
}

impl ConjugateGradients {
    pub fn new(program: &mut ProgramBuilder, operator: &Operator, space: &Space) -> Self {
        let (multigrid, direction) = (&operator.multigrid, operator.direction);
        let (residual, estimate, image) = (multigrid.rhs(), multigrid.solution(), multigrid.scratch());
        // One weight for all keeps the products within range, and the derivative symmetric.
        let product = |a: Field, b: Field| (all(a) * space.weights[0]).dot(&b.all());
        let moved = all(space.target) + all(direction) * space.alpha;
        Self {
            turn: update(program, "turn", &[(direction, &space.renewed(estimate, all(direction)))]),
            curvature: program.reduction("curvature", &[Reduce::Sum(product(direction, image))]),
            advance: update(
                program,
                "advance",
                &[(space.target, &moved), (residual, &(all(residual) - all(image) * space.alpha))],
            ),
            progress: program.reduction("progress", &space.progress(estimate, product(estimate, residual))),
        }
    }

    /// Returns the last sizes.
    pub fn solve(
        &self,
        simulation: &mut Simulation,
        operator: &mut Operator,
        space: &Space,
        goal: &Goal,
    ) -> Result<Sizes> {
        let ((mut sizes, mut rho), mut beta) = (measured(simulation, self.progress)?, 0.0);
        while operator.has_cycles_left() {
            launch_with(simulation, self.turn, space.beta, beta)?;
            operator.apply(simulation)?;
            let alpha = rho / simulation.reduce(self.curvature)?[0];
            if !alpha.is_normal() {
                break;
            }
            launch_with(simulation, self.advance, space.alpha, alpha)?;
            operator.cycle(simulation)?;
            let earlier = rho;
            (sizes, rho) = measured(simulation, self.progress)?;
            beta = rho / earlier;
            if goal.is_reached(&sizes) {
                break;
            }
        }
        Ok(sizes)
    }
}

pub(super) struct BiCgStab {
    /// The preconditioned residual.
    residual: Field,
    start: Kernel,
    turn: Kernel,
    halves: [Kernel; 2],
    /// Of the cycle's result with the shadow residual, with the residual and with itself.
    products: Reduction,
    progress: Reduction,
    /// Only for several unknowns: scatters their sizes over the direction, and measures the cycle's result.
    probe: Option<(Kernel, Reduction)>,
}

impl BiCgStab {
    pub fn new(program: &mut ProgramBuilder, operator: &Operator, space: &Space) -> Self {
        let (direction, latest, target) = (operator.direction, operator.multigrid.solution(), space.target);
        let (residual, image) = (program.twin(direction), program.field("image", &operator.names));
        // A shadow residual that is a formula takes no memory.
        let shadow: Vector = (0..direction.components()).map(|own| scatter(program, own)).collect();
        let (weighted, of_latest) = (space.weighted(residual), space.weighted(latest));
        let products = [&shadow, &weighted, &of_latest].map(|other| Reduce::Sum(of_latest.dot(other)));
        let turned = space.renewed(residual, all(direction) - all(image) * space.omega);
        let moved = |along: Field, by: Param| all(target) + all(along) * by;
        let lowered = |by: Param| all(residual) - all(latest) * by;
        let first_half =
            [(target, &moved(direction, space.alpha)[..]), (residual, &lowered(space.alpha)), (image, &all(latest))];
        let second_half = [(target, &moved(residual, space.omega)[..]), (residual, &lowered(space.omega))];
        let probe = (direction.components() > 1).then(|| {
            let reach = all(operator.field).with(&residual.all(), |value, error| value.abs() + error.abs());
            let scattered = update(program, "probe", &[(direction, &reach.with(&shadow, |size, share| size * share))]);
            let sizes: Vec<_> = latest.all().into_iter().map(|value| Reduce::Max(value.abs())).collect();
            (scattered, program.reduction("probe", &sizes))
        });
        Self {
            start: update(program, "start", &[(residual, &all(latest))]),
            turn: update(program, "turn", &[(direction, &turned)]),
            halves: [update(program, "first_half", &first_half), update(program, "second_half", &second_half)],
            products: program.reduction("products", &products),
            progress: program.reduction("progress", &space.progress(residual, weighted.dot(&shadow))),
            residual,
            probe,
        }
    }

    /// Takes M R. For several unknowns it returns how much of each a rough change of all, by their sizes, causes.
    pub fn start(&self, simulation: &mut Simulation, operator: &mut Operator) -> Result<Option<Vec<f64>>> {
        simulation.run(&[Action::Launch(self.start)])?;
        let Some((scatter, sizes)) = self.probe else { return Ok(None) };
        simulation.run(&[Action::Launch(scatter)])?;
        operator.apply_and_cycle(simulation)?;
        simulation.reduce(sizes).map(Some)
    }

    pub fn solve(
        &self,
        simulation: &mut Simulation,
        operator: &mut Operator,
        space: &Space,
        goal: &Goal,
    ) -> Result<()> {
        let (mut rho, mut beta) = (measured(simulation, self.progress)?.1, 0.0_f64);
        let exchange = [Action::Swap(operator.direction, self.residual)];
        while operator.has_cycles_left() && beta.is_finite() {
            launch_with(simulation, self.turn, space.beta, beta)?;
            operator.apply_and_cycle(simulation)?;
            let alpha = rho / simulation.reduce(self.products)?[0];
            if !alpha.is_normal() {
                break;
            }
            launch_with(simulation, self.halves[0], space.alpha, alpha)?;
            if goal.is_reached(&measured(simulation, self.progress)?.0) || !operator.has_cycles_left() {
                break;
            }

            simulation.run(&exchange)?;
            operator.apply_and_cycle(simulation)?;
            simulation.run(&exchange)?;
            let products = simulation.reduce(self.products)?;
            let omega = products[1] / products[2];
            if !omega.is_normal() {
                break;
            }
            launch_with(simulation, self.halves[1], space.omega, omega)?;
            let (sizes, next) = measured(simulation, self.progress)?;
            if goal.is_reached(&sizes) {
                break;
            }
            (beta, rho) = (next / rho * (alpha / omega), next);
        }
        Ok(())
    }
}

/// A number from -1 to 1 that follows no pattern from cell to cell, or from one unknown to the next.
fn scatter(program: &ProgramBuilder, unknown: usize) -> Expr {
    const STEPS: [f64; 3] = [0.819_172_513_396_164_5, 0.671_043_606_703_789_3, 0.549_700_477_901_970_3];
    let fraction = |value: Expr| value - value.floor();
    let axes = 0..program.grid().dimensions();
    let phase =
        fraction(axes.fold(Expr::from(0.37 * (unknown + 1) as f64), |sum, axis| sum + Expr::index(axis) * STEPS[axis]));
    fraction(phase.square() * 1e5) * 2.0 - 1.0
}
