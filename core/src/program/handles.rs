//! Keeping one program's handles out of another.
//!
//! Generated code finds a field's storage, and a parameter's word, by its index alone. So a handle must equal the
//! program's own at that index. One from another program that does is harmless: it describes the same memory.

use super::{Action, KernelDefinition, Level, Program, Role, staged_values};
use crate::expr::{Op, post_order};
use crate::{Error, Field, Param, Result};

fn require(is_own: bool, handle: impl FnOnce() -> String) -> Result<()> {
    if is_own { Ok(()) } else { Err(Error::Invalid(format!("{} belongs to another program", handle()))) }
}

impl Program {
    pub(super) fn has_field(&self, field: Field) -> bool {
        self.fields.get(field.index).is_some_and(|own| own.field == field)
    }

    fn has_param(&self, param: Param) -> bool {
        param.0 < self.params
    }

    pub(crate) fn check_field(&self, field: Field) -> Result<()> {
        require(self.has_field(field), || "the field".into())
    }

    pub(super) fn check_kernel(&self, kernel: &KernelDefinition) -> Result<()> {
        require(kernel.fields().all(|field| self.has_field(field)), || format!("a field of kernel `{}`", kernel.name))?;
        let level = self.level_swept(kernel);
        let is_mixed = kernel.fields().any(|field| self.level_of(field) != level);
        if is_mixed && !matches!(kernel.role, Role::Transfer(_)) {
            return Err(Error::Invalid(format!("kernel `{}` has fields of several levels", kernel.name)));
        } else if level != Level::FINEST && (kernel.role == Role::Step || !kernel.checks.is_empty()) {
            return Err(Error::Invalid(format!(
                "on a coarse level, kernel `{}` must be auxiliary and have no checks",
                kernel.name
            )));
        }
        let values = [kernel.roots.clone(), staged_values(&kernel.roots)].concat();
        let is_foreign = |op| matches!(op, Op::Param(param) if !self.has_param(param));
        let is_own = !post_order(&values).into_iter().any(|node| is_foreign(node.op()));
        require(is_own, || format!("a parameter of kernel `{}`", kernel.name))
    }

    pub(crate) fn check_action(&self, action: Action) -> Result<()> {
        let is_own = match action {
            Action::Launch(kernel) => kernel.0 < self.kernels.len(),
            Action::Fill(fill) => fill.0 < self.fills.len(),
            Action::Set(param, _) => self.has_param(param),
            Action::Swap(a, b) => self.has_field(a) && self.has_field(b),
        };
        require(is_own, || format!("{action:?}"))
    }
}
