//! A system's residual R, its derivative A = −R′ and the cycle M, as kernels.

use sim_core::expr::Tangent;
use sim_core::program::Footprint;
use sim_core::{Action, Expr, Field, Kernel, Param, ProgramBuilder, Reduction, Result, Simulation, Vector};

use super::floating::{Floating, Imbalance};
use super::packing::Packing;
use super::survey::Survey;
use super::{Matrix, Multigrid, System, update};

pub(super) struct Operator {
    pub names: Vec<String>,
    pub field: Field,
    /// What the derivative is applied to.
    pub direction: Field,
    /// δ
    pub correction: Field,
    pub multigrid: Multigrid,
    /// Of the present matrices.
    pub survey: Survey,
    pub is_linear: bool,
    /// Whether the matrices depend on the unknowns, and whether their faces do.
    pub follows_unknowns: bool,
    pub faces_follow_unknowns: bool,
    /// Whether the matrices stand in for the derivative.
    pub is_frozen: bool,
    pub fill: Action,
    pub cycles: u64,
    /// The count at which the present solve gives up.
    pub last_cycle: u64,
    floating: Option<Floating>,
    may_float: Vec<bool>,
    signs: Vec<Param>,
    extremes: Reduction,
    residual: Kernel,
    fill_direction: Action,
    tangent: Kernel,
    frozen: Option<Kernel>,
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
        let periodic = system.boundary.periodic_axes();
        let multigrid = Multigrid::with_packing(program, &name, &positives, periodic, Packing::tight);

        let extremes: Vec<_> =
            matrices.iter().flat_map(|matrix| Survey::items(matrix, program.grid(), system.volume)).collect();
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
        let reads_unknowns = |entries: Vec<Expr>| Footprint::of(&entries).fields.iter().any(|&(read, _)| read == field);
        let frozen = (!is_linear).then(|| multigrid.product(direction));
        Self {
            follows_unknowns: reads_unknowns(matrices.iter().flat_map(Matrix::entries).collect()),
            faces_follow_unknowns: reads_unknowns(matrices.iter().flat_map(|matrix| matrix.faces.clone()).collect()),
            floating: system.may_float.contains(&true).then(|| Floating::new(program, system, &multigrid)),
            extremes: program.reduction("survey", &extremes),
            frozen: frozen.map(|product| update(program, "frozen", &[(multigrid.scratch(), &product)])),
            fill_direction: Action::Fill(program.fill(direction, &system.boundary.of_changes())),
            fill: Action::Fill(program.fill(field, &system.boundary)),
            correction: program.field("correction", &names),
            may_float: system.may_float.clone(),
            survey: Survey::default(),
            is_frozen: false,
            cycles: 0,
            last_cycle: 0,
            names,
            field,
            direction,
            multigrid,
            is_linear,
            signs,
            residual,
            tangent,
        }
    }

    /// Takes in the present matrices.
    pub fn rebuild(&mut self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&[self.fill])?;
        self.survey = Survey::of(&simulation.reduce(self.extremes)?);
        self.signs.iter().zip(&self.survey.0).for_each(|(&sign, findings)| simulation.set(sign, findings.sign));
        simulation.run(self.multigrid.rebuild())?;
        let floats: Vec<_> = (0..self.names.len()).map(|own| self.floats(own)).collect();
        self.floating.iter_mut().try_for_each(|floating| floating.choose(simulation, &floats))
    }

    /// The same, if only the unknowns have changed.
    pub fn follow(&mut self, simulation: &mut Simulation) -> Result<()> {
        if self.follows_unknowns { self.rebuild(simulation) } else { Ok(()) }
    }

    fn floats(&self, own: usize) -> bool {
        self.may_float[own] && !self.survey.0[own].is_held && !self.survey.0[own].is_clipped
    }

    /// Whether B δ = R differs from Newton's equations, and has a solution.
    pub fn allows_picard(&self) -> bool {
        !self.is_linear && (0..self.names.len()).all(|own| self.survey.0[own].is_held || self.floats(own))
    }

    /// The means of the unknowns that float, if any does now.
    pub fn afloat(&self) -> Option<&Floating> {
        self.floating.as_ref().filter(|floating| floating.is_any())
    }

    /// Puts R into the cycle's right-hand side.
    pub fn evaluate(&self, simulation: &mut Simulation) -> Result<Vec<Imbalance>> {
        simulation.run(&[self.fill, Action::Launch(self.residual)])?;
        let imbalances = self.balance(simulation)?;
        let sign = |own: usize| simulation.get(self.signs[own]);
        Ok(imbalances
            .iter()
            .enumerate()
            .map(|(own, &found)| Imbalance { mean: found.mean * sign(own), ..found })
            .collect())
    }

    /// Puts A times the direction into the cycle's scratch.
    pub fn apply(&self, simulation: &mut Simulation) -> Result<()> {
        let kernel = self.frozen.filter(|_| self.is_frozen).unwrap_or(self.tangent);
        simulation.run(&[self.fill_direction, Action::Launch(kernel)])
    }

    /// Removes the means of the unknowns that float from the cycle's right-hand side.
    pub fn balance(&self, simulation: &mut Simulation) -> Result<Vec<Imbalance>> {
        self.afloat().map_or(Ok(Vec::new()), |floating| floating.balance(simulation))
    }

    pub fn cycle(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.cycles += 1;
        simulation.run(self.multigrid.cycle())
    }

    /// Puts M A times the direction into the cycle's solution.
    pub fn apply_and_cycle(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.apply(simulation)?;
        simulation.run(&[Action::Swap(self.multigrid.rhs(), self.multigrid.scratch())])?;
        self.balance(simulation)?;
        self.cycle(simulation)
    }

    pub fn has_cycles_left(&self) -> bool {
        self.cycles < self.last_cycle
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
