//! Solves A δ = R by conjugate gradients or by BiCGStab, with the cycle as the preconditioner.
//!
//! Saad, Iterative Methods for Sparse Linear Systems, 2nd edition, algorithms 9.1 and 7.7. Both start from R and M R in
//! the cycle's fields, and stop early on a zero divisor or when the cycles run out.

use sim_core::{Action, Expr, Field, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector};

use super::operator::Operator;
use super::scales::{Goal, Scales, Sizes};
use super::{System, greatest_sizes, update};

/// The methods that a system may need.
pub(super) struct Krylov {
    space: Space,
    clear: Kernel,
    symmetric: Option<ConjugateGradients>,
    general: Option<BiCgStab>,
}

impl Krylov {
    pub fn new(program: &mut ProgramBuilder, system: &System, operator: &Operator) -> Self {
        let may_clip = system.matrices.iter().any(|matrix| matrix.sink != 0.0.into());
        let (space, zeros) = (Space::new(program, operator), vec![0.0.into(); operator.names.len()]);
        Self {
            clear: update(program, "clear", &[(operator.correction, &zeros)]),
            symmetric: system.is_symmetric.then(|| ConjugateGradients::new(program, operator, &space)),
            general: (!system.is_symmetric || may_clip).then(|| BiCgStab::new(program, operator, &space)),
            space,
        }
    }

    /// BiCGStab, if the present matrices need it.
    fn general(&self, operator: &Operator) -> Option<&BiCgStab> {
        let is_clipped = operator.survey.0.iter().any(|findings| findings.is_clipped);
        self.general.as_ref().filter(|_| self.symmetric.is_none() || is_clipped)
    }

    /// Whether the error that a solve reports is that of its result. That of BiCGStab may drift from it.
    pub fn is_exact(&self, operator: &Operator) -> bool {
        self.general(operator).is_none()
    }

    /// Takes in M R, which must have just been measured.
    pub fn start(&self, simulation: &mut Simulation, operator: &mut Operator, scales: &mut Scales) -> Result<()> {
        self.general(operator).map_or(Ok(()), |general| general.start(simulation, operator, scales))
    }

    /// Leaves δ in the operator's correction, and returns the sizes that adding it would give.
    pub fn solve(&self, simulation: &mut Simulation, operator: &mut Operator, goal: &Goal) -> Result<Sizes> {
        self.space.weights.iter().zip(goal.weights).for_each(|(&param, &weight)| simulation.set(param, weight));
        simulation.run(&[Action::Launch(self.clear)])?;
        match (self.general(operator), &self.symmetric) {
            (Some(general), _) => general.solve(simulation, operator, &self.space, goal),
            (None, Some(symmetric)) => symmetric.solve(simulation, operator, &self.space, goal),
            (None, None) => unreachable!("a system that is not symmetric has BiCGStab"),
        }
    }
}

/// What both methods share.
struct Space {
    /// The unknowns with δ.
    result: Vector,
    weights: Vec<Param>,
    alpha: Param,
    beta: Param,
    omega: Param,
}

impl Space {
    fn new(program: &mut ProgramBuilder, operator: &Operator) -> Self {
        let [alpha, beta, omega] = [(); 3].map(|()| program.param());
        let weights = operator.names.iter().map(|_| program.param()).collect();
        Self { result: all(operator.field) + operator.correction.all(), weights, alpha, beta, omega }
    }

    fn weighted(&self, field: Field) -> Vector {
        field.all().into_iter().zip(&self.weights).map(|(value, &weight)| value * weight).collect()
    }

    /// The items that [`Sizes::of`] reads, and then one sum.
    fn progress(&self, errors: Field, summed: Expr) -> Vec<Reduce> {
        [greatest_sizes(errors.all()), greatest_sizes(self.result.clone()), vec![Reduce::Sum(summed)]].concat()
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

struct ConjugateGradients {
    turn: Kernel,
    curvature: Reduction,
    advance: Kernel,
    progress: Reduction,
}

impl ConjugateGradients {
    fn new(program: &mut ProgramBuilder, operator: &Operator, space: &Space) -> Self {
        let (multigrid, direction) = (&operator.multigrid, operator.direction);
        let (residual, estimate, image) = (multigrid.rhs(), multigrid.solution(), multigrid.scratch());
        // One weight for all keeps the products within range, and the derivative symmetric.
        let product = |a: Field, b: Field| (all(a) * space.weights[0]).dot(&b.all());
        let moved = all(operator.correction) + all(direction) * space.alpha;
        Self {
            turn: update(program, "turn", &[(direction, &space.renewed(estimate, all(direction)))]),
            curvature: program.reduction("curvature", &[Reduce::Sum(product(direction, image))]),
            advance: update(
                program,
                "advance",
                &[(operator.correction, &moved), (residual, &(all(residual) - all(image) * space.alpha))],
            ),
            progress: program.reduction("progress", &space.progress(estimate, product(estimate, residual))),
        }
    }

    fn solve(&self, simulation: &mut Simulation, operator: &mut Operator, space: &Space, goal: &Goal) -> Result<Sizes> {
        let ((mut sizes, mut rho), mut beta) = (measured(simulation, self.progress)?, 0.0);
        while operator.has_cycles_left() {
            launch_with(simulation, self.turn, space.beta, beta)?;
            operator.apply(simulation)?;
            let alpha = rho / simulation.reduce(self.curvature)?[0];
            if !alpha.is_normal() {
                break;
            }
            launch_with(simulation, self.advance, space.alpha, alpha)?;
            if goal.is_thorough {
                // The mean that rounding has left is all that would remain of so small a residual.
                operator.balance(simulation)?;
            }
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

struct BiCgStab {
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
    fn new(program: &mut ProgramBuilder, operator: &Operator, space: &Space) -> Self {
        let (direction, latest, target) = (operator.direction, operator.multigrid.solution(), operator.correction);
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
            (scattered, program.reduction("probe", &greatest_sizes(latest.all())))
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

    /// Takes M R. For several unknowns it finds how much of each a rough change of all, by their sizes, causes.
    fn start(&self, simulation: &mut Simulation, operator: &mut Operator, scales: &mut Scales) -> Result<()> {
        simulation.run(&[Action::Launch(self.start)])?;
        let Some((scatter, sizes)) = self.probe else { return Ok(()) };
        simulation.run(&[Action::Launch(scatter)])?;
        operator.apply_and_cycle(simulation)?;
        simulation.reduce(sizes).map(|induced| scales.set_induced(induced))
    }

    fn solve(&self, simulation: &mut Simulation, operator: &mut Operator, space: &Space, goal: &Goal) -> Result<Sizes> {
        let ((mut sizes, mut rho), mut beta) = (measured(simulation, self.progress)?, 0.0_f64);
        let exchange = [Action::Swap(operator.direction, self.residual)];
        while operator.has_cycles_left() && beta.is_finite() {
            launch_with(simulation, self.turn, space.beta, beta)?;
            operator.apply_and_cycle(simulation)?;
            let alpha = rho / simulation.reduce(self.products)?[0];
            if !alpha.is_normal() {
                break;
            }
            launch_with(simulation, self.halves[0], space.alpha, alpha)?;
            sizes = measured(simulation, self.progress)?.0;
            if goal.is_reached(&sizes) || !operator.has_cycles_left() {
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
            let earlier = rho;
            (sizes, rho) = measured(simulation, self.progress)?;
            if goal.is_reached(&sizes) {
                break;
            }
            beta = rho / earlier * (alpha / omega);
        }
        Ok(sizes)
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
