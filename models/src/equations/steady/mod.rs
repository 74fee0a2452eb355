//! The table `[steady]`: fields that are solved for, a group at a time.

mod structure;
mod system;

use sim_config::language::{Scope, Uses};
use sim_config::{Config, Mistakes};
use sim_core::{Action, Boundary, Field, Kernel, Precision, ProgramBuilder, Result, Simulation};

use super::keys::{Every, Keys};
use super::problem::Problem;
use super::state;
use crate::lowering::Conditions;
use crate::solver::Solver;
use crate::{Expressions, Setup, Totals};
use system::Assembler;
pub(super) use system::Equation;

/// Equations that depend on each other, with the field that holds their unknowns.
pub(super) struct Group {
    equations: Vec<Equation>,
    pub field: Field,
    boundary: Boundary,
    pub fill: Action,
}

/// Sorts the steady equations into groups, in the order in which they are solved, and gives each its field.
pub(super) fn allocate(program: &mut ProgramBuilder, problem: &Problem) -> sim_config::Result<Vec<Group>> {
    let Problem { steady, scope, conditions, names, .. } = problem;
    let reads = |equation: &Equation| {
        let fields = structure::fields_in(scope.graph(), equation.terms(conditions));
        steady.iter().map(|other| fields.contains(&other.field)).collect()
    };
    Mistakes::collect(structure::groups(steady.iter().map(reads).collect()).into_iter().map(|members| {
        let equations: Vec<_> = members.into_iter().map(|member| steady[member].clone()).collect();
        let walled = |equation: &Equation| conditions.fields[equation.field].sides.map(|ends| ends.is_some());
        if let Some(odd) = equations.iter().find(|equation| walled(equation) != walled(&equations[0])) {
            return Err(odd.formula.error("steady fields that depend on each other must be periodic on the same axes"));
        }
        let unknowns: Vec<_> = equations.iter().map(|equation| equation.field).collect();
        let field = program.field("steady", unknowns.iter().map(|&unknown| &names[unknown]));
        let boundary = state::boundary(&unknowns, conditions, program.grid());
        Ok(Group { fill: Action::Fill(program.fill(field, &boundary)), equations, field, boundary })
    }))
}

/// Refuses what no steady equation may have.
pub(super) fn check(config: &Config, setup: &Setup, keys: &Keys, problem: &Problem) -> sim_config::Result<()> {
    let (scope, conditions): (&Scope, &Conditions) = (&problem.scope, &problem.conditions);
    if problem.steady.is_empty() {
        return Ok(());
    } else if setup.precision == Precision::F32 {
        let error = config.error_at("precision", "steady equations are solved only in f64");
        return Err(error.help("remove `precision`"));
    } else if keys.solver.tolerance.0 >= 1.0 {
        return Err(keys
            .solver
            .tolerance
            .error("`solver.tolerance` is relative to the solution, so it must be below 1"));
    }
    let is_random =
        |equation: &&Equation| equation.terms(conditions).any(|term| scope.graph().uses(term).any(Uses::RANDOM));
    Mistakes::refuse(problem.steady.iter().filter(is_random).map(|equation| {
        let error = equation.formula.error("a steady equation cannot draw random numbers");
        error.help("draw them in [initial], for a field with the rate 0 in [equations]")
    }))
}

/// The solvers of all groups.
#[derive(Default)]
pub(super) struct Steady {
    /// Each with the reductions that its equations read.
    solvers: Vec<(Totals, Solver)>,
    pub is_in_every_stage: bool,
    /// If steps may be undone, the kernel that copies the fields, and the swaps that bring the copies back.
    backup: Option<(Kernel, Vec<Action>)>,
}

impl Steady {
    pub fn new(
        program: &mut ProgramBuilder,
        keys: &Keys,
        problem: &Problem,
        expressions: &Expressions,
        groups: &[Group],
        may_undo: bool,
    ) -> sim_config::Result<Self> {
        let Problem { conditions, names, is_material, .. } = problem;
        let solvers = Mistakes::collect(groups.iter().map(|Group { equations, field, boundary, .. }| {
            let (mut expressions, mut totals) = (expressions.clone(), Totals::default());
            totals.add(program, "totals", &mut expressions, &equations.iter().map(|own| own.term).collect::<Vec<_>>());
            let assembler = Assembler { expressions, conditions, names, is_material, equations };
            let mut system = assembler.system(*field, boundary.clone())?;
            (system.tolerance, system.max_cycles) = (keys.solver.tolerance.0, keys.solver.max_cycles.get());
            Ok((totals, Solver::new(program, system)))
        }))?;
        let backup = (may_undo && !groups.is_empty()).then(|| {
            let pairs: Vec<_> = groups.iter().map(|group| (group.field, program.twin(group.field))).collect();
            let copy =
                pairs.iter().fold(program.kernel("keep_steady"), |kernel, &(own, twin)| kernel.store(twin, &own.all()));
            (copy.auxiliary().add(), pairs.into_iter().map(|(own, twin)| Action::Swap(own, twin)).collect())
        });
        let is_in_every_stage = !groups.is_empty() && keys.solver.every == Every::Stage;
        Ok(Self { solvers, is_in_every_stage, backup })
    }

    /// The cycles so far, if there is anything to solve.
    pub fn cycles(&self) -> Option<u64> {
        self.solvers.iter().map(|(_, solver)| solver.cycles()).reduce(|sum, cycles| sum + cycles)
    }

    pub fn is_empty(&self) -> bool {
        self.solvers.is_empty()
    }

    /// Solves every group. All ghosts must be filled, and stay so.
    pub fn solve(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.solvers
            .iter_mut()
            .try_for_each(|(totals, solver)| totals.update(simulation).and_then(|()| solver.solve(simulation)))
    }

    /// Tells the solvers that even the fields with the rate 0 may have changed.
    pub fn forget(&mut self) {
        self.solvers.iter_mut().for_each(|(_, solver)| solver.forget());
    }

    /// Remembers the fields before a step.
    pub fn keep(&self, simulation: &mut Simulation) -> Result<()> {
        self.backup.iter().try_for_each(|(copy, _)| simulation.run(&[Action::Launch(*copy)]))
    }

    pub fn undo(&self, simulation: &mut Simulation) -> Result<()> {
        self.backup.iter().try_for_each(|(_, swaps)| simulation.run(swaps))
    }
}

/// The equations of those groups that have only one. In the others, a side of one field is meant to stop another's flux.
pub(super) fn lone_equations(groups: &[Group]) -> impl Iterator<Item = &Equation> {
    groups.iter().filter(|group| group.equations.len() == 1).flat_map(|group| &group.equations)
}
