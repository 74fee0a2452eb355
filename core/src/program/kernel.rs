//! What one pass over the cells writes and checks.

use super::footprint::{Footprint, Reach};
use super::{AtRest, Inliner, ProgramBuilder, staged_values};
use crate::backend::{Fold, fault_key};
use crate::expr::{Op, Rewriter, Type, fuse_products};
use crate::{Expr, Field, Offset, Table};

/// A handle to one of a program's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(pub(crate) usize);

impl Kernel {
    /// Its position among [the program's kernels](super::Program::kernels).
    pub fn index(self) -> usize {
        self.0
    }
}

/// What a kernel is for. A backend can run the first three kinds alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Part of the time step: it follows the schedule, and is benchmarked and tuned.
    Step,
    /// Set-up, output or a reduction: always inline and exact.
    Auxiliary,
    /// Fills ghosts. It is launched on a single layer, from which it loads and stores at offsets.
    Ghosts {
        /// The axis across that layer.
        axis: usize,
    },
    /// Has no graph, but stands for the backend's [survey](super::Rest) of its fields.
    Survey {
        /// Whether it judges all boxes anew. If not, it may leave the busy ones busy.
        everywhere: bool,
    },
    /// Has no graph, but stands for the backend's own restriction or prolongation.
    Transfer(super::Transfer),
}

/// Where a kernel writes one value.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Store {
    /// One of the kernel's fields.
    pub field: Field,
    /// Which of its values.
    pub component: usize,
    /// Where, from the current cell. It is zero except in a kernel that fills ghosts.
    pub offset: Offset,
}

/// A kernel as backends see it. In each cell it computes all its roots, and then stores, checks and folds them.
///
/// A field that it writes is read, if at all, only where no other cell's store lands, so cells may run in any order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelDefinition {
    /// What reports and schedules call it. It may be a user's text, so keep it out of generated source.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// Where its values go.
    pub stores: Vec<Store>,
    /// What is wrong where each check's mask does not hold.
    pub checks: Vec<String>,
    /// How each of its words combines over the cells, if it is a reduction.
    pub folds: Vec<Fold>,
    /// A value for each store, then a mask for each check, then a `U64` for each fold.
    pub roots: Vec<Expr>,
    /// The ghost layers that it covers besides the interior.
    pub margin: [usize; 3],
    /// What it may do in quiet boxes.
    pub at_rest: AtRest,
    /// Whether it neither changes nor finds anything outside the guard around its stores.
    pub is_sparse: bool,
    /// Where the roots read each field and stage.
    #[doc(hidden)]
    pub footprint: Footprint,
    /// Whether its guards are expected to let hardly any cells through.
    #[doc(hidden)]
    pub has_rare_guards: bool,
    /// Whether it leaves the resting field as it is where that is at rest.
    pub(crate) keeps_rest: bool,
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
            keeps_rest: false,
            is_sparse: false,
            has_rare_guards: false,
        }
    }

    /// The fields that it reads or writes: its arguments.
    pub fn fields(&self) -> impl Iterator<Item = Field> + '_ {
        self.footprint.fields.iter().map(|&(field, _)| field)
    }

    /// The position of a field among the arguments.
    ///
    /// # Panics
    ///
    /// If it is none of them.
    pub fn argument(&self, field: Field) -> usize {
        self.fields().position(|known| known == field).expect("the footprint lists every field of the kernel")
    }

    /// The tables that it looks up.
    pub fn tables(&self) -> &[Table] {
        &self.footprint.tables
    }

    /// Its roots with each [read of a stage](Op::Read) replaced by the stage's own graph, which changes no bits.
    pub fn inlined_roots(&self) -> Vec<Expr> {
        Inliner::everything(&self.roots)
    }

    /// Whether it stores to a field.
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
    /// How many of the stores and of the checks belong to earlier [parts](Self::then).
    sealed: [usize; 2],
    margin: [usize; 3],
    keeps_rest: bool,
    is_sparse: bool,
    has_rare_guards: bool,
}

impl<'a> KernelBuilder<'a> {
    /// The most checks in one kernel.
    pub const MAX_CHECKS: usize = 1 << fault_key::CHECK_BITS;

    pub(super) fn new(program: &'a mut ProgramBuilder, name: &str) -> Self {
        let (stores, checks, sealed, margin, keeps_rest, is_sparse, has_rare_guards) = Default::default();
        let (name, role) = (name.into(), Role::Step);
        Self { program, name, role, stores, checks, sealed, margin, keeps_rest, is_sparse, has_rare_guards }
    }

    /// Writes every component of a field. The kernel may also read that field, but only in the current cell.
    ///
    /// # Panics
    ///
    /// If the number of values is not that of the components.
    pub fn store(self, field: Field, values: &[Expr]) -> Self {
        assert_eq!(values.len(), field.components(), "kernel `{}` needs a value for each component", self.name);
        values
            .iter()
            .enumerate()
            .fold(self, |kernel, (component, &value)| kernel.store_component(field, component, value))
    }

    /// Writes one component of a field.
    ///
    /// # Panics
    ///
    /// If the field has no such component.
    pub fn store_component(mut self, field: Field, component: usize, value: Expr) -> Self {
        let value = value.cast(field.get(component).ty());
        self.stores.push((Store { field, component, offset: [0; 3] }, value));
        self
    }

    /// Writes a field, and makes a value that is not finite a [`Fault`](crate::Fault) that names its component.
    ///
    /// # Panics
    ///
    /// As [`KernelBuilder::store`] and [`KernelBuilder::require`] do.
    pub fn store_finite(self, field: Field, values: &[Expr]) -> Self {
        let names = self.program.component_names(field).to_vec();
        names.iter().zip(values).fold(self.store(field, values), |kernel, (name, value)| {
            kernel.require(value.cast(field.precision).is_finite(), format!("`{name}` is not finite"))
        })
    }

    /// Makes it a [`Fault`](crate::Fault), described by `problem`, if the mask does not hold in some cell.
    ///
    /// # Panics
    ///
    /// If `holds` is no mask, or the kernel has [`Self::MAX_CHECKS`] already.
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
    /// writes that state to the field or its twins, whatever its other inputs are. If it writes nothing else, its checks
    /// must hold there too.
    ///
    /// Backends then skip that work. `reference` never does, so equal bits with that backend prove the claim.
    pub fn keeps_rest(mut self) -> Self {
        self.keeps_rest = true;
        self
    }

    /// Claims that all it stores are the results of one guard, on whose other side are the values that the cells hold
    /// already, and that those pass its checks. Backends then touch no cell outside the guard.
    pub fn sparse(mut self) -> Self {
        self.is_sparse = true;
        self
    }

    /// Says whether its guards are expected to let hardly any cells through. Backends then suit its default schedule to
    /// the work outside them. No result depends on it.
    #[doc(hidden)]
    pub fn rare_guards(mut self, are_rare: bool) -> Self {
        self.has_rare_guards = are_rare;
        self
    }

    /// Ends a part of the kernel. What is added next sees the values stored so far, with the same bits as a kernel of
    /// its own would, but in the same pass over the cells. It may read them only in the current cell, and not in a stage.
    ///
    /// # Panics
    ///
    /// If a stage reads what an earlier part writes.
    pub fn then(mut self) -> Self {
        let (stores, checks) = (self.stores.split_off(self.sealed[0]), self.checks.split_off(self.sealed[1]));
        let roots: Vec<_> =
            stores.iter().map(|(_, value)| *value).chain(checks.iter().map(|(_, mask)| *mask)).collect();
        let roots = Rewriter::default().rewrite(&fuse_products(&roots), |node, operands| {
            let earlier = self.stores.iter().find(|(store, _)| store.field.get(store.component) == node);
            earlier.map_or_else(|| node.with_operands(operands), |&(_, value)| value)
        });
        let in_stages = Footprint::of(&staged_values(&roots));
        let is_stale = |(field, _): &(Field, Reach)| self.stores.iter().any(|(store, _)| store.field == *field);
        assert!(
            !in_stages.fields.iter().any(is_stale),
            "a stage of kernel `{}` reads what an earlier part writes",
            self.name
        );
        let (values, masks) = roots.split_at(stores.len());
        let place = |store: &Store| (store.field, store.component);
        self.stores.retain(|(earlier, _)| stores.iter().all(|(store, _)| place(store) != place(earlier)));
        self.stores.extend(stores.into_iter().zip(values).map(|((store, _), &value)| (store, value)));
        self.checks.extend(checks.into_iter().zip(masks).map(|((problem, _), &mask)| (problem, mask)));
        Self { sealed: [self.stores.len(), self.checks.len()], ..self }
    }

    /// Adds the kernel to the program.
    ///
    /// # Panics
    ///
    /// If it reads neighbours in a field that it writes, has both checks and a margin, or is not as sparse as it claims.
    pub fn add(self) -> Kernel {
        let Self { program, name, role, stores, checks, margin, keeps_rest, is_sparse, has_rare_guards, .. } =
            self.then();
        let (stores, values): (Vec<_>, Vec<_>) = stores.into_iter().unzip();
        let (checks, masks): (Vec<_>, Vec<_>) = checks.into_iter().unzip();
        let is_kept = |(store, value): (&Store, &Expr)| {
            let held = store.field.get(store.component);
            *value == held || matches!(value.op(), Op::When(_)) && value.operands()[2] == held
        };
        assert!(!is_sparse || stores.iter().zip(&values).all(is_kept), "kernel `{name}` is not sparse");
        let kernel = KernelDefinition::new(&name, role, stores, [values, masks].concat());
        let kernel = KernelDefinition { checks, margin, keeps_rest, is_sparse, has_rare_guards, ..kernel };
        let races =
            kernel.footprint.fields.iter().any(|&(field, reach)| kernel.writes(field) && reach.width() != [0; 3]);
        assert!(!races, "kernel `{}` reads neighbours in a field that it writes", kernel.name);
        assert!(
            kernel.checks.is_empty() || kernel.margin == [0; 3],
            "kernel `{}` cannot check ghost cells",
            kernel.name
        );
        program.add_kernel(kernel)
    }
}
