//! Where the unknowns live.

use sim_core::{Action, Expr, Field, KernelBuilder, ProgramBuilder, Vector};

/// One value of each unknown in every cell. They may be spread over several fields.
#[derive(Clone)]
pub struct State {
    fields: Vec<Field>,
    /// For each unknown, its field's position and its component.
    slots: Vec<(usize, usize)>,
    names: Vec<String>,
}

impl State {
    /// The components of one field.
    pub fn of(program: &ProgramBuilder, field: Field) -> Self {
        Self::gathered(program, &[field], program.component_names(field))
    }

    /// The components of these fields, in the order of their `names`.
    pub(crate) fn gathered(program: &ProgramBuilder, fields: &[Field], names: &[String]) -> Self {
        let slot = |name: &String| {
            let component = |field| program.component_names(field).iter().position(|own| own == name);
            fields.iter().enumerate().find_map(|(position, &field)| Some((position, component(field)?)))
        };
        let slots = names.iter().map(|name| slot(name).expect("each name is a component's")).collect();
        Self { fields: fields.into(), slots, names: names.into() }
    }

    /// Room for another state, with which this one can be swapped.
    pub(crate) fn twin(&self, program: &mut ProgramBuilder) -> Self {
        Self { fields: self.fields.iter().map(|&field| program.twin(field)).collect(), ..self.clone() }
    }

    /// Each unknown's name, field and component.
    pub(crate) fn unknowns(&self) -> impl Iterator<Item = (&str, Field, usize)> {
        self.names.iter().zip(&self.slots).map(|(name, &(at, component))| (name.as_str(), self.fields[at], component))
    }

    /// The unknowns in the current cell.
    pub fn values(&self) -> Vector {
        self.unknowns().map(|(_, field, component)| field.get(component)).collect()
    }

    /// Has a kernel write a value for each unknown.
    pub fn store<'a>(&self, kernel: KernelBuilder<'a>, values: &[Expr]) -> KernelBuilder<'a> {
        let stores = self.unknowns().zip(values);
        stores.fold(kernel, |kernel, ((_, field, component), &value)| kernel.store_component(field, component, value))
    }

    /// Makes it a fault if one of the `values` is not finite. Its name follows `prefix` in the message.
    pub fn require_finite<'a>(&self, kernel: KernelBuilder<'a>, values: &[Expr], prefix: &str) -> KernelBuilder<'a> {
        self.unknowns().zip(values).fold(kernel, |kernel, ((name, field, component), value)| {
            kernel.require(value.cast(field.get(component).ty()).is_finite(), format!("`{prefix}{name}` is not finite"))
        })
    }

    /// The actions that exchange it with a twin.
    pub(crate) fn swap(&self, other: &Self) -> Vec<Action> {
        self.fields.iter().zip(&other.fields).map(|(&a, &b)| Action::Swap(a, b)).collect()
    }
}
