//! Runs a program on a backend.

mod exchange;
mod fault;
mod fusion;
mod levels;
mod post;
mod probe;
mod queue;
mod quiet;
mod transfer;

use std::sync::Arc;

pub use fault::Fault;
#[doc(hidden)]
pub use probe::Probe;

use crate::backend::{Executor, Fold};
use crate::program::{ReductionDefinition, Role};
use crate::{
    Action, Backend, Error, Fill, Grid, Halo, Kernel, Layout, Param, Program, Reduction, Region, Result, Schedule,
};
use exchange::PendingFill;
use fusion::Form;
use post::Post;
use queue::Queue;
use quiet::Calm;

/// A program, compiled for a backend, with the memory of its fields.
///
/// Work is queued, and is done at the latest when a result is asked for. Regions are in global cell indices. When
/// ranks share the grid, all of them make the same calls, except for reading and writing their own cells.
pub struct Simulation {
    program: Arc<Program>,
    layout: Layout,
    queue: Queue,
    /// The position of each field's storage, which swaps change.
    places: Vec<usize>,
    halo: Option<Box<dyn Halo>>,
    post: Post,
    /// Fills whose messages wait for a kernel to hide behind.
    pending: Vec<PendingFill>,
    /// While writes are forbidden, each storage that has not changed since a fill, with that fill.
    unchanged: Option<Vec<(Fill, usize)>>,
    calm: Calm,
    form: Form,
    fault: Option<Fault>,
    probe: Option<probe::Hook>,
}

impl Simulation {
    /// Compiles a program and allocates its fields, which start as zeros.
    pub fn new(backend: &dyn Backend, program: impl Into<Arc<Program>>, schedule: &Schedule) -> Result<Self> {
        Self::with_halo(backend, program, schedule, None)
    }

    /// As [`Simulation::new`], with the link to the other ranks that a split grid needs.
    pub fn with_halo(
        backend: &dyn Backend,
        program: impl Into<Arc<Program>>,
        schedule: &Schedule,
        halo: Option<Box<dyn Halo>>,
    ) -> Result<Self> {
        let program: Arc<Program> = program.into();
        if halo.is_none() && program.grid().parts() != [1; 3] {
            return Err(Error::Invalid("a grid that is cut into parts needs a link between its ranks".into()));
        }
        let layout = program.layout(backend.row_alignment());
        let may_fuse = program.may_fuse(schedule, backend.gains_by_fusion(layout.interior().len()));
        let needed = (!may_fuse).then(|| program.unfused()).flatten().map_or_else(|| program.clone(), Arc::new);
        let executor = Executor::new(backend, needed, schedule)?;
        let allocate =
            |field| backend.allocate(program.field_layout(field, backend.row_alignment()), field.components());
        let storages: Vec<_> = program.fields().map(allocate).collect::<Result<_>>()?;
        let places = (0..storages.len()).collect();
        let queue = Queue::new(program.clone(), executor, storages);
        let (pending, unchanged) = Default::default();
        let post = Post::new(backend.device());
        Ok(Self {
            program,
            layout,
            queue,
            places,
            halo,
            post,
            pending,
            unchanged,
            calm: Calm::Unknown,
            form: Form::Proposed { may_fuse, is_forced: schedule.fusion.is_some() },
            fault: None,
            probe: None,
        })
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The grid.
    pub fn grid(&self) -> &Grid {
        self.program.grid()
    }

    /// Gives a parameter a new value, for what is run from now on.
    pub fn set(&mut self, param: Param, value: f64) {
        self.queue.set(param, value);
    }

    /// The present value of a parameter.
    pub fn get(&self, param: Param) -> f64 {
        self.queue.params()[param.0]
    }

    /// Queues actions in order. It queues none if a handle belongs to another program.
    ///
    /// # Panics
    ///
    /// If fields that are not twins are swapped.
    pub fn run(&mut self, actions: &[Action]) -> Result<()> {
        actions.iter().try_for_each(|&action| self.program.check_action(action))?;
        for &action in actions {
            match action {
                Action::Launch(kernel) => self.launch(kernel)?,
                Action::Fill(fill) => self.fill(fill)?,
                Action::Set(param, value) => self.set(param, value),
                Action::Swap(a, b) => {
                    assert_eq!(a.family, b.family, "only twins can be swapped");
                    self.places.swap(a.index, b.index);
                }
            }
        }
        self.queue.submit_if_long()
    }

    /// Queues a kernel on the grid's cells within a region only.
    ///
    /// # Panics
    ///
    /// If the kernel is not [auxiliary](crate::KernelBuilder::auxiliary), or has checks.
    #[doc(hidden)]
    pub fn launch_on(&mut self, kernel: Kernel, region: Region) -> Result<()> {
        self.program.check_action(Action::Launch(kernel))?;
        let (definition, part) = (self.program.kernel(kernel), self.program.grid_swept(kernel).part());
        let is_plain = definition.role == Role::Auxiliary && definition.checks.is_empty();
        assert!(is_plain, "kernel `{}` cannot run on a part of the grid", definition.name);
        self.complete_fills()?;
        self.note_changes(kernel);
        self.prepare_quiet_cells(kernel);
        self.queue.push(kernel, region.intersection(&part).relative_to(part.lower), self.storages_of(kernel));
        self.queue.submit_if_long()
    }

    /// Computes a reduction over the whole grid.
    pub fn reduce(&mut self, reduction: Reduction) -> Result<Vec<f64>> {
        self.reduce_over(reduction, self.grid().whole())
    }

    /// Computes a reduction over the grid's cells within a region. With no such cell a sum is 0 and an extreme NaN.
    pub fn reduce_over(&mut self, reduction: Reduction, region: Region) -> Result<Vec<f64>> {
        let (program, mut results) = (self.program.clone(), Vec::new());
        for group in &program.reductions[reduction.0] {
            results.extend(self.reduce_group(group, region)?);
        }
        Ok(results)
    }

    fn reduce_group(&mut self, definition: &ReductionDefinition, region: Region) -> Result<Vec<f64>> {
        let keys = self.fold(definition.extremes, Fold::Max, region)?;
        let Some(sums) = definition.sums else { return Ok(definition.results(&keys, &[])) };
        for (param, scale) in definition.scales(&keys) {
            self.set(param, scale);
        }
        Ok(definition.results(&keys, &self.fold(sums, Fold::Add, region)?))
    }

    /// Waits for the queued work, and takes the first check that has failed on any rank since the last call.
    pub fn take_fault(&mut self) -> Result<Option<Fault>> {
        self.collect_fault()?;
        Ok(self.fault.take())
    }

    fn launch(&mut self, kernel: Kernel) -> Result<()> {
        if let Role::Transfer(transfer) = self.program.kernel(kernel).role {
            return self.transfer(kernel, transfer);
        }
        self.run_probe(kernel)?;
        self.note_changes(kernel);
        self.prepare_quiet_cells(kernel);
        if !self.program.kernel(kernel).checks.is_empty() {
            if self.queue.is_watching_too_many() {
                self.collect_fault()?;
            }
            self.queue.watch(kernel);
        }
        let storages = self.storages_of(kernel);
        if self.pending.is_empty() {
            self.queue.push(kernel, self.program.region(kernel), storages);
            return Ok(());
        }
        self.launch_during_exchange(kernel, &storages)
    }

    fn storages_of(&self, kernel: Kernel) -> Vec<usize> {
        self.program.kernel(kernel).fields().map(|field| self.places[field.index]).collect()
    }

    fn fold(&mut self, kernel: Kernel, fold: Fold, region: Region) -> Result<Vec<u64>> {
        self.complete_fills_for(kernel)?;
        let grid = self.program.grid_swept(kernel);
        let (part, is_cut) = (grid.part(), grid.parts() != [1; 3]);
        let region = region.intersection(&part).relative_to(part.lower);
        let mut words = self.queue.reduce(kernel, region, self.storages_of(kernel))?;
        if is_cut {
            self.combine(fold, &mut words)?;
        }
        Ok(words)
    }

    /// Replaces each word by its fold over all ranks.
    #[doc(hidden)]
    pub fn combine(&mut self, fold: Fold, words: &mut [u64]) -> Result<()> {
        self.halo.as_mut().map_or(Ok(()), |halo| halo.combine(fold, words))
    }
}
