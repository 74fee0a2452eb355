//! What one pass over the cells writes and checks.

use super::footprint::{Footprint, Reach};
use super::{AtRest, ProgramBuilder};
use crate::backend::{Fold, fault_key};
use crate::expr::{Type, fuse_products};
use crate::{Expr, Field, Offset};

/// A handle to one of a program's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(pub(crate) usize);

impl Kernel {
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.0
    }
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Part of the time step: it follows the schedule, and is benchmarked and tuned.
    Step,
    /// Set-up, output or a reduction: always inline and exact.
    Auxiliary,
    /// Fills the ghosts of one axis. It is launched on a single layer of that axis.
    Ghosts { axis: usize },
    /// Computes nothing, but stands for the backend's survey of the boxes that were busy, or of all.
    Survey { everywhere: bool },
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub field: Field,
    pub component: usize,
    pub offset: Offset,
}

/// A kernel as backends see it.
///
/// A field that it writes is read, if at all, only where no other cell's store lands.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct KernelDefinition {
    pub name: String,
    pub role: Role,
    pub stores: Vec<Store>,
    /// What is wrong where each check's mask does not hold.
    pub checks: Vec<String>,
    pub folds: Vec<Fold>,
    /// A value for each store, then a mask for each check, then a `U64` for each fold.
    pub roots: Vec<Expr>,
    /// The ghost layers that it covers besides the interior.
    pub margin: [usize; 3],
    /// Its fields are the kernel's arguments, in this order.
    pub footprint: Footprint,
    pub at_rest: AtRest,
}

impl KernelDefinition {
    pub(super) fn new(name: &str, role: Role, stores: Vec<Store>, roots: Vec<Expr>) -> Self {
        let mut footprint = Footprint::of(&roots);
        for store in &stores {
            footprint.add_field(store.field, Reach::CENTRE.shifted(store.offset));
        }
        Self {
            name: name.into(),
            role,
            stores,
            checks: Vec::new(),
            folds: Vec::new(),
            roots,
            margin: [0; 3],
            footprint,
            at_rest: AtRest::Runs,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> + '_ {
        self.footprint.fields.iter().map(|&(field, _)| field)
    }

    /// The position of a field among the arguments.
    pub fn argument(&self, field: Field) -> usize {
        self.fields().position(|known| known == field).expect("the footprint lists every field of the kernel")
    }

    pub fn writes(&self, field: Field) -> bool {
        self.stores.iter().any(|store| store.field == field)
    }

    /// Divides a list like `roots` into the stores' values, the checks' masks and the folds' words.
    pub fn split<'a, T>(&self, roots: &'a [T]) -> [&'a [T]; 3] {
        let (values, rest) = roots.split_at(self.stores.len());
        let (masks, words) = rest.split_at(self.checks.len());
        [values, masks, words]
    }
}

/// Gathers what a kernel writes and checks. Start one with [`ProgramBuilder::kernel`].
#[must_use = "a kernel joins the program when `add` is called"]
pub struct KernelBuilder<'a> {
    program: &'a mut ProgramBuilder,
    name: String,
    role: Role,
    stores: Vec<(Store, Expr)>,
    checks: Vec<(String, Expr)>,
    margin: [usize; 3],
    at_rest: AtRest,
}

impl<'a> KernelBuilder<'a> {
    /// The most checks in one kernel.
    pub const MAX_CHECKS: usize = 1 << fault_key::CHECK_BITS;

    pub(super) fn new(program: &'a mut ProgramBuilder, name: &str) -> Self {
        let (stores, checks, margin, at_rest) = Default::default();
        Self { program, name: name.into(), role: Role::Step, stores, checks, margin, at_rest }
    }

    /// Writes every component of a field. The kernel may also read that field, but only in the current cell.
    pub fn store(self, field: Field, values: &[Expr]) -> Self {
        assert_eq!(values.len(), field.components(), "kernel `{}` needs a value for each component", self.name);
        values
            .iter()
            .enumerate()
            .fold(self, |kernel, (component, &value)| kernel.store_component(field, component, value))
    }

    /// Writes one component of a field.
    pub fn store_component(mut self, field: Field, component: usize, value: Expr) -> Self {
        let value = value.cast(field.get(component).ty());
        self.stores.push((Store { field, component, offset: [0; 3] }, value));
        self
    }

    /// Writes a field, and makes a value that is not finite a [`Fault`](crate::Fault) that names its component.
    pub fn store_finite(self, field: Field, values: &[Expr]) -> Self {
        let names = self.program.component_names(field).to_vec();
        names.iter().zip(values).fold(self.store(field, values), |kernel, (name, value)| {
            kernel.require(value.cast(field.precision).is_finite(), format!("`{name}` is not finite"))
        })
    }

    /// Makes it a [`Fault`](crate::Fault), described by `problem`, if the mask does not hold in some cell.
    pub fn require(mut self, holds: Expr, problem: impl Into<String>) -> Self {
        assert!(
            holds.ty() == Type::Mask && self.checks.len() < Self::MAX_CHECKS,
            "kernel `{}` has a bad check",
            self.name
        );
        self.checks.push((problem.into(), holds));
        self
    }

    /// Also runs on this many layers of ghost cells, on each axis that the grid has.
    pub fn margin(mut self, layers: usize) -> Self {
        self.margin = std::array::from_fn(|axis| if axis < self.program.grid().dimensions() { layers } else { 0 });
        self
    }

    /// Marks a kernel that is not part of the time step. It is always exact, and is neither tuned nor benchmarked.
    pub fn auxiliary(mut self) -> Self {
        self.role = Role::Auxiliary;
        self
    }

    /// Claims that where all it reads of the [resting field](ProgramBuilder::rest_states) is in one state of rest, it
    /// writes that state and its checks hold, whatever its other inputs are. It may write only that field or its twins.
    ///
    /// Backends then skip it there. `reference` never does, so equal bits with that backend prove the claim.
    pub fn keeps_rest(mut self) -> Self {
        self.at_rest = AtRest::Skipped;
        self
    }

    /// Adds the kernel to the program.
    pub fn add(self) -> Kernel {
        let (stores, values): (Vec<_>, Vec<_>) = self.stores.into_iter().unzip();
        let (checks, masks): (Vec<_>, Vec<_>) = self.checks.into_iter().unzip();
        let mut kernel = KernelDefinition::new(&self.name, self.role, stores, fuse_products(&[values, masks].concat()));
        (kernel.checks, kernel.margin, kernel.at_rest) = (checks, self.margin, self.at_rest);
        let races =
            kernel.footprint.fields.iter().any(|&(field, reach)| kernel.writes(field) && reach.width() != [0; 3]);
        assert!(!races, "kernel `{}` reads neighbours in a field that it writes", kernel.name);
        assert!(
            kernel.checks.is_empty() || kernel.margin == [0; 3],
            "kernel `{}` cannot check ghost cells",
            kernel.name
        );
        self.program.add_kernel(kernel)
    }
}
