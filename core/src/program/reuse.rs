//! What lets a running program serve a model that was recorded again, or lend its fields to another program.

use super::{KernelDefinition, Planned, Program, ProgramBuilder};
use crate::{Boundary, Field, Param};

impl Program {
    /// Every parameter, the built-in ones included.
    #[doc(hidden)]
    pub fn params(&self) -> impl Iterator<Item = Param> + use<> {
        (0..self.params).map(Param)
    }

    /// Whether both have the same fields and kernels, so that the handles of one serve for the other.
    #[doc(hidden)]
    pub fn is_like(&self, other: &Self) -> bool {
        let are_alike = |(a, b): (&KernelDefinition, &KernelDefinition)| {
            (a.role, &a.roots, &a.checks) == (b.role, &b.roots, &b.checks) && a.fields().eq(b.fields())
        };
        let counts = |program: &Self| [program.params, program.kernels.len(), program.fills.len()];
        counts(self) == counts(other)
            && self.fields().eq(other.fields())
            && self.kernels.iter().zip(&other.kernels).all(are_alike)
    }

    /// The axes on which a field's ghosts wrap around, if they are filled.
    #[doc(hidden)]
    pub fn periodic_axes(&self, field: Field) -> Option<[bool; 3]> {
        self.fills.iter().find(|fill| fill.field == field).map(|fill| fill.periodic)
    }

    /// Starts a program with the same fields and parameters, and no kernels.
    #[doc(hidden)]
    pub fn beside(&self) -> ProgramBuilder {
        let mut builder = Self::builder(self.grid().clone(), self.precision);
        (builder.program.levels, builder.program.params) = (self.levels.clone(), self.params);
        builder.program.fields = self.fields.clone();
        builder
    }

    /// Takes the components from the fields that no kernel touches, so that they need no memory.
    #[doc(hidden)]
    pub fn without_idle_fields(mut self) -> Self {
        for definition in &mut self.fields {
            if !self.kernels.iter().flat_map(KernelDefinition::fields).any(|field| field == definition.field) {
                definition.field.components = 0;
            }
        }
        self
    }
}

impl ProgramBuilder {
    /// The fields that have been given fills, each with its conditions.
    #[doc(hidden)]
    pub fn boundaries(&self) -> impl Iterator<Item = (Field, &Boundary)> {
        self.fills.iter().filter_map(|fill| match fill {
            Planned::Ghosts(field, boundary) => Some((*field, boundary)),
            Planned::Messages(_) => None,
        })
    }

    /// Whether a kernel so far touches a field.
    #[doc(hidden)]
    pub fn uses(&self, field: Field) -> bool {
        self.program.kernels.iter().flat_map(KernelDefinition::fields).any(|used| used == field)
    }
}
