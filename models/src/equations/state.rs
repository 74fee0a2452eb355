//! Where the unknowns live.

use sim_core::{Action, Boundary, Expr, Field, GhostRule, KernelBuilder, ProgramBuilder, Side};

use crate::lowering::{Wall, Walls};

/// One value of each unknown in every cell.
///
/// Unknowns that wrap around on the same axes, which is nearly always all of them, are components of one field and
/// have their ghosts filled together.
#[derive(Clone)]
pub(super) struct State {
    fields: Vec<Field>,
    /// For each unknown, its field's position and its component.
    slots: Vec<(usize, usize)>,
    names: Vec<String>,
}

impl State {
    /// The state, and the actions that fill its ghosts.
    pub fn new(program: &mut ProgramBuilder, names: &[String], walls: &[Walls]) -> (Self, Vec<Action>) {
        let walled = |unknown: usize| walls[unknown].0.map(|ends| ends.is_some());
        let mut unknowns: Vec<usize> = (0..names.len()).collect();
        unknowns.sort_by_key(|&unknown| walled(unknown));
        let mut state = Self { fields: Vec::new(), slots: vec![(0, 0); names.len()], names: names.to_vec() };
        let mut fills = Vec::new();
        for (position, group) in unknowns.chunk_by(|&a, &b| walled(a) == walled(b)).enumerate() {
            let field = program.field(&format!("state{position}"), group.iter().map(|&unknown| &names[unknown]));
            let boundary = boundary(group.iter().map(|&unknown| &walls[unknown]), program.grid().spacing());
            fills.push(Action::Fill(program.fill(field, &boundary)));
            state.fields.push(field);
            for (component, &unknown) in group.iter().enumerate() {
                state.slots[unknown] = (position, component);
            }
        }
        (state, fills)
    }

    /// Room for another state, with which this one can be swapped.
    pub fn twin(&self, program: &mut ProgramBuilder) -> Self {
        Self { fields: self.fields.iter().map(|&field| program.twin(field)).collect(), ..self.clone() }
    }

    /// Each unknown's name, field and component.
    pub fn unknowns(&self) -> impl Iterator<Item = (&str, Field, usize)> {
        self.names.iter().zip(&self.slots).map(|(name, &(at, component))| (name.as_str(), self.fields[at], component))
    }

    pub fn values(&self) -> Vec<Expr> {
        self.unknowns().map(|(_, field, component)| field.get(component)).collect()
    }

    pub fn store<'a>(&self, kernel: KernelBuilder<'a>, values: &[Expr]) -> KernelBuilder<'a> {
        let stores = self.unknowns().zip(values);
        stores.fold(kernel, |kernel, ((_, field, component), &value)| kernel.store_component(field, component, value))
    }

    /// Stores `values`, and makes one that is not finite a fault. `what` turns an unknown's name into its subject.
    pub fn store_finite<'a>(
        &self,
        kernel: KernelBuilder<'a>,
        values: &[Expr],
        what: fn(&str) -> String,
    ) -> KernelBuilder<'a> {
        self.unknowns().zip(values).fold(self.store(kernel, values), |kernel, ((name, field, component), value)| {
            kernel.require(value.cast(field.get(component).ty()).is_finite(), format!("{} is not finite", what(name)))
        })
    }

    pub fn swap(&self, other: &Self) -> Vec<Action> {
        self.fields.iter().zip(&other.fields).map(|(&a, &b)| Action::Swap(a, b)).collect()
    }
}

fn boundary<'a>(components: impl Iterator<Item = &'a Walls> + Clone, spacing: [f64; 3]) -> Boundary {
    (0..3).fold(Boundary::periodic(), |boundary, axis| {
        let ends: Option<Vec<[Wall; 2]>> = components.clone().map(|walls| walls.ends(axis).copied()).collect();
        let Some(ends) = ends else { return boundary };
        let [lower, upper] = Side::BOTH.map(|side| {
            let walls: Vec<Wall> = ends.iter().map(|ends| ends[side as usize]).collect();
            GhostRule::new(move |ghost| {
                let mirrored = walls.iter().zip(ghost.mirrored());
                mirrored.map(|(wall, mirrored)| wall.ghost(mirrored, ghost.layer, spacing[axis])).collect()
            })
        });
        boundary.with(axis, lower, upper)
    })
}
