//! A domain that is only part of the grid.

use sim_core::{Action, Boundary, Error, Expr, Field, GhostRule, ProgramBuilder, Reduce, Reduction, Result};
use sim_core::{Simulation, Vector};

use crate::lowering::Conditions;
use crate::stepping::State;

pub(super) const EMPTY: &str = "`domain.inside` holds in no cell";

pub(super) struct Domain {
    /// See [`Conditions::inside`].
    pub field: Field,
    /// Whether the current cell is inside, from its position and the fields with the rate 0.
    condition: Expr,
    is_material: Vec<bool>,
    /// Marks the cells, and clears those outside.
    prepare: [Action; 3],
    any_inside: Reduction,
}

impl Domain {
    pub fn new(
        program: &mut ProgramBuilder,
        conditions: &Conditions,
        condition: Expr,
        state: &State,
        is_material: &[bool],
    ) -> Self {
        let field = conditions.inside.expect("a domain has its field");
        let beyond = GhostRule::new(|ghost| vec![-ghost.mirrored()[0].abs()]);
        let walled = (0..3).filter(|&axis| conditions.fields[0].ends(axis).is_some());
        let boundary = walled.fold(Boundary::periodic(), |all, axis| all.with(axis, beyond.clone(), beyond.clone()));
        let mark = program.kernel("domain").store(field, &[condition.select(1.0, 0.0)]).auxiliary().add();
        let cleared = cleared(&state.values(), conditions.is_inside(), is_material);
        let clear = state.store(program.kernel("clear_outside").auxiliary(), &cleared).add();
        Self {
            field,
            condition,
            is_material: is_material.into(),
            prepare: [Action::Launch(mark), Action::Fill(program.fill(field, &boundary)), Action::Launch(clear)],
            any_inside: program.reduction("domain", &[Reduce::Max(field.get(0))]),
        }
    }

    /// Whether the current cell is inside, if the state has these `values`.
    pub fn holds_with(&self, state: &State, values: &[Expr]) -> Expr {
        let fields = state.values();
        self.condition.substitute(|node| fields.iter().position(|&field| field == node).map(|field| values[field]))
    }

    /// First values that need to be defined only inside.
    pub fn confined(&self, state: &State, values: &[Expr]) -> Vector {
        cleared(values, self.holds_with(state, values), &self.is_material)
    }

    pub fn begin(&self, simulation: &mut Simulation) -> Result<()> {
        simulation.run(&self.prepare)?;
        if simulation.reduce(self.any_inside)?[0] > 0.0 { Ok(()) } else { Err(Error::Invalid(EMPTY.into())) }
    }
}

fn cleared(values: &[Expr], is_inside: Expr, is_material: &[bool]) -> Vector {
    let kept = is_material.iter().map(|&is_material| is_inside | Expr::from(is_material));
    values.iter().zip(kept).map(|(&value, is_kept)| is_kept.select(value, 0.0)).collect()
}
