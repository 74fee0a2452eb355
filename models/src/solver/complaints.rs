//! What is said of a solve that has failed, and where in the grid it has.

use sim_core::{Action, Error, Expr, Fault, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::newton::{Failure, Newton};
use super::operator::Operator;

pub(super) struct Complaints {
    check: Kernel,
    /// The first cell in which an unknown's error, or its residual where its matrix is empty, has some size.
    locate: (Reduction, [Param; 3]),
}

impl Complaints {
    pub fn new(program: &mut ProgramBuilder, operator: &Operator) -> Self {
        let (errors, stuck) = (operator.multigrid.solution().all(), operator.multigrid.stuck());
        let [unknown, is_stuck, least] = [(); 3].map(|()| program.param());
        let chosen = |others, own: usize| {
            let of_own = is_stuck.expr().equals(0.0).select(errors[own], stuck[own]);
            unknown.expr().equals(own as f64).select(of_own, others)
        };
        let (size, cells) = ((0..errors.len()).fold(Expr::from(0.0), chosen).abs(), program.grid().cells());
        let number = (0..3).rev().fold(Expr::from(0.0), |number, axis| number * cells[axis] as f64 + Expr::index(axis));
        let locate = program.reduction("locate", &[Reduce::Min(size.lt(least).select(f64::INFINITY, number))]);
        let residuals = operator.multigrid.rhs().all().into_iter().zip(&operator.names);
        let check = residuals.fold(program.kernel("check_steady"), |kernel, (value, name)| {
            kernel.require(value.is_finite(), format!("the equation of `{name}` is not finite"))
        });
        Self { check: check.auxiliary().add(), locate: (locate, [unknown, is_stuck, least]) }
    }

    /// Leaves a fault in the first cell whose residual, as just measured, is not finite.
    pub fn not_finite(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[Action::Launch(self.check)])
    }

    pub fn failure(
        &self,
        simulation: &mut Simulation,
        newton: &mut Newton,
        failure: &Failure,
        max_cycles: u64,
    ) -> Result<Error> {
        let (sizes, tolerance) = (newton.measure(simulation)?.sizes, newton.tolerance);
        let (scales, cause, remedy) = match failure {
            Failure::OutOfCycles(scales) => {
                (scales, format!("has not converged in {max_cycles} cycles"), "raise solver.max_cycles, or ")
            }
            Failure::NoStep(scales) => (scales, "has found no step that lowers its error".into(), ""),
        };
        let relative = |own: &usize| scales.relative_error(*own, &sizes).abs();
        let own = (0..sizes.errors.len()).max_by(|a, b| relative(a).total_cmp(&relative(b))).unwrap_or(0);
        let (name, cell) = (&newton.operator.names[own], self.cell(simulation, own, false, sizes.errors[own])?);
        let guess = if newton.operator.is_linear { "" } else { "give a nearer first guess in [initial], or " };
        let survey = &newton.operator.survey;
        let last_resort = match survey.safe_error(tolerance) {
            Some(_) => format!(
                "lower the contrast of {:.0e} in the coefficients, by which the true error may be greater",
                survey.contrast().0
            ),
            None => format!("raise solver.tolerance from {tolerance:e}"),
        };
        let details = format!(
            ": the error is {:.1e} in cell {cell:?}, and `{name}` reaches {:.1e}\n  \
             help: check that the equation has a solution; else {guess}{remedy}{last_resort}",
            sizes.errors[own], sizes.values[own],
        );
        Ok(fault(simulation, format!("the solve for `{name}` {cause}"), cell, &details))
    }

    /// Of an unknown that has a residual where its matrix is empty.
    pub fn dead_cell(&self, simulation: &mut Simulation, newton: &mut Newton, own: usize) -> Result<Error> {
        let residual = newton.measure(simulation)?.stuck[own];
        let (name, cell) = (&newton.operator.names[own], self.cell(simulation, own, true, residual)?);
        let details = format!(
            " in cell {cell:?}, where `{name}` does not diffuse\n  help: remove the source there, or give a first guess \
             in [initial] for which the coefficient of the gradient is not 0"
        );
        Ok(fault(simulation, format!("the equation of `{name}` is off by {residual:.1e}"), cell, &details))
    }

    fn cell(&self, simulation: &mut Simulation, own: usize, is_stuck: bool, size: f64) -> Result<Vec<usize>> {
        let (reduction, params) = self.locate;
        let values = [own as f64, f64::from(u8::from(is_stuck)), if size.is_nan() { f64::INFINITY } else { size }];
        params.into_iter().zip(values).for_each(|(param, value)| simulation.set(param, value));
        let (number, grid) = (simulation.reduce(reduction)?[0], simulation.grid());
        let cell = grid.whole().cell((number as usize).min(grid.whole().len() - 1));
        Ok(cell[..grid.dimensions()].iter().map(|&index| index as usize).collect())
    }
}

/// Refuses a coefficient whose other sign exceeds a share of its greatest size.
pub(super) fn require_one_sign(simulation: &Simulation, operator: &Operator, share: f64) -> Result<()> {
    let Some(own) = operator.survey.0.iter().position(|findings| findings.opposition > share) else { return Ok(()) };
    let guess = if operator.faces_follow_unknowns { "; check the first guess in [initial]" } else { "" };
    let problem = format!(
        "the coefficient of the gradient in the equation of `{}` is positive in some cells and negative in others",
        operator.names[own]
    );
    let help = format!("\n  help: a steady equation must diffuse its field the same way everywhere{guess}");
    Err(fault(simulation, problem, Vec::new(), &help))
}

/// A failure at the present step and time. Its message goes on from the `problem` with the `details`.
fn fault(simulation: &Simulation, problem: String, cell: Vec<usize>, details: &str) -> Error {
    let (step, time) = (simulation.get(Param::STEP) as u64, simulation.get(Param::TIME));
    let message = format!("at t = {time}, {problem}{details}");
    Error::Fault { fault: Box::new(Fault::new(problem, cell, step, time)), message }
}
