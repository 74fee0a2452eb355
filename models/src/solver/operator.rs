//! A system's residual R, its derivative A = −R′ and the cycle M, as kernels.

use sim_core::expr::Tangent;
use sim_core::program::Footprint;
use sim_core::{
    Action, Error, Expr, Field, Kernel, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation, Vector,
};

use super::floating::{Floating, Imbalance};
use super::{Matrix, Multigrid, System, update};

/// A conductance this small beside one of the other sign is rounding.
const NEGLIGIBLE: f64 = 1e-12;

pub(super) struct Operator {
    pub names: Vec<String>,
    pub field: Field,
    /// What the derivative is applied to.
    pub direction: Field,
    pub multigrid: Multigrid,
    pub floating: Option<Floating>,
    pub is_linear: bool,
    /// Whether the matrices depend on the unknowns.
    pub follows_unknowns: bool,
    /// Whether they have left out a sink or a side for its sign.
    pub is_clipped: bool,
    pub fill: Action,
    pub cycles: u64,
    /// The count at which the present solve gives up.
    pub last_cycle: u64,
    may_float: Vec<bool>,
    signs: Vec<Param>,
    /// For each unknown, the greatest face, the greatest sink or side, and the same with the other sign.
    survey: Reduction,
    residual: Kernel,
    tangent: [Action; 2],
}

impl Operator {
    pub fn new(program: &mut ProgramBuilder, system: &System) -> Self {
        let (field, names) = (system.field, program.component_names(system.field).to_vec());
        let (name, direction) = (names.join("_"), program.field("direction", &names));
        let signs: Vec<_> = names.iter().map(|_| program.param()).collect();
        let matrices: Vec<_> =
            system.matrices.iter().map(|matrix| mapped(matrix, finite_or_zero, finite_or_zero)).collect();
        let positive = |(matrix, &sign): (&Matrix, &Param)| {
            let clipped = |entry: Expr| if entry == 0.0.into() { entry } else { (entry * sign).max(0.0) };
            mapped(matrix, Expr::abs, clipped)
        };
        let positives: Vec<_> = matrices.iter().zip(&signs).map(positive).collect();
        let multigrid = Multigrid::new(program, &name, &positives, system.boundary.periodic_axes());

        let extremes = |matrix: &Matrix| {
            let others: Vec<_> = matrix.entries().skip(matrix.faces.len()).collect();
            let most = |entries: &[Expr], sign: f64| {
                Reduce::Max(entries.iter().fold(Expr::from(0.0), |most, &entry| (entry * sign).max(most)))
            };
            [most(&matrix.faces, 1.0), most(&others, 1.0), most(&matrix.faces, -1.0), most(&others, -1.0)]
        };
        let weighted = |values: &[Expr], factor: f64| -> Vector {
            let weight = |sign: &Param| sign.expr() * factor * system.volume;
            values
                .iter()
                .zip(&signs)
                .map(|(&value, sign)| system.volume.gt(0.0).select(value * weight(sign), 0.0))
                .collect()
        };
        let Tangent { values: slopes, is_linear } = Tangent::of(&system.residuals, field, direction);
        let residual =
            program.kernel(&format!("residual_{name}")).store(multigrid.rhs(), &weighted(&system.residuals, 1.0)).add();
        let tangent =
            program.kernel(&format!("tangent_{name}")).store(multigrid.scratch(), &weighted(&slopes, -1.0)).add();
        let entries: Vec<_> = matrices.iter().flat_map(Matrix::entries).collect();
        Self {
            follows_unknowns: Footprint::of(&entries).fields.iter().any(|&(read, _)| read == field),
            floating: system.may_float.contains(&true).then(|| Floating::new(program, system, &multigrid)),
            survey: program.reduction("signs", &matrices.iter().flat_map(extremes).collect::<Vec<_>>()),
            tangent: [Action::Fill(program.fill(direction, &system.boundary.of_changes())), Action::Launch(tangent)],
            fill: Action::Fill(program.fill(field, &system.boundary)),
            may_float: system.may_float.clone(),
            is_clipped: false,
            cycles: 0,
            last_cycle: 0,
            names,
            field,
            direction,
            multigrid,
            is_linear,
            signs,
            residual,
        }
    }

    /// Takes in the present matrices. An iterate on its way may give them mixed signs, but the first must not.
    pub fn rebuild(&mut self, simulation: &mut Simulation, is_first: bool) -> Result<()> {
        simulation.run(&[self.fill])?;
        let (extremes, mut floats) = (simulation.reduce(self.survey)?, self.may_float.clone());
        self.is_clipped = false;
        for (own, &[faces, others, opposite_faces, opposite_others]) in extremes.as_chunks().0.iter().enumerate() {
            if is_first && faces.min(opposite_faces) > NEGLIGIBLE * faces.max(opposite_faces) {
                return Err(Error::Invalid(format!(
                    "at t = {}, the coefficient of the gradient in the equation of `{}` is positive in some cells and \
                     negative in others\n  help: a steady equation must diffuse its field the same way everywhere",
                    simulation.get(Param::TIME),
                    self.names[own]
                )));
            }
            let is_negative = if faces == opposite_faces { opposite_others > others } else { opposite_faces > faces };
            simulation.set(self.signs[own], if is_negative { -1.0 } else { 1.0 });
            self.is_clipped |= if is_negative { others } else { opposite_others } > 0.0;
            floats[own] &= others == 0.0 && opposite_others == 0.0;
        }
        simulation.run(self.multigrid.rebuild())?;
        self.floating.iter_mut().try_for_each(|floating| floating.choose(simulation, &floats))
    }

    /// The means of the unknowns that float, if any does now.
    pub fn afloat(&self) -> Option<&Floating> {
        self.floating.as_ref().filter(|floating| floating.is_any())
    }

    /// Puts R into the cycle's right-hand side.
    pub fn evaluate(&self, simulation: &mut Simulation) -> Result<Vec<Imbalance>> {
        simulation.run(&[self.fill, Action::Launch(self.residual)])?;
        let imbalances = self.afloat().map_or(Ok(Vec::new()), |floating| floating.balance(simulation))?;
        let sign = |own: usize| simulation.get(self.signs[own]);
        Ok(imbalances
            .iter()
            .enumerate()
            .map(|(own, &found)| Imbalance { mean: found.mean * sign(own), ..found })
            .collect())
    }

    /// Puts A times the direction into the cycle's scratch.
    pub fn apply(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&self.tangent)
    }

    pub fn cycle(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.cycles += 1;
        simulation.run(self.multigrid.cycle())
    }

    /// Puts M A times the direction into the cycle's solution.
    pub fn apply_and_cycle(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.apply(simulation)?;
        simulation.run(&[Action::Swap(self.multigrid.rhs(), self.multigrid.scratch())])?;
        self.afloat().map(|floating| floating.balance(simulation)).transpose()?;
        self.cycle(simulation)
    }

    pub fn has_cycles_left(&self) -> bool {
        self.cycles < self.last_cycle
    }

    /// A kernel that copies the unknowns into the direction, which is free between linear solves.
    pub fn record_saving(&self, program: &mut ProgramBuilder) -> Kernel {
        update(program, "save", &[(self.direction, &self.field.all())])
    }
}

fn mapped(matrix: &Matrix, face: impl Fn(Expr) -> Expr, other: impl Fn(Expr) -> Expr) -> Matrix {
    let (faces, sides) = (matrix.faces.iter().copied().map(face), matrix.sides.iter().copied().map(&other));
    Matrix::new(faces.collect(), sides.collect(), other(matrix.sink))
}

/// A singular slope, as of sqrt(u) at 0, would spread through the whole cycle.
fn finite_or_zero(entry: Expr) -> Expr {
    if entry.variation().reads_memory() { entry.is_finite().select(entry, 0.0) } else { entry }
}
