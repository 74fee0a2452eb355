//! Lets the benchmark and the tuner stop at each kernel of a real step, where its inputs are the real ones.

use std::sync::Arc;

use rayon::prelude::*;

use super::Simulation;
use crate::backend::{self, Executor, Request};
use crate::expr::Scope;
use crate::program::Role;
use crate::{Backend, Expr, Kernel, KernelSchedule, Math, Program, Result, Schedule};

pub(super) type Hook = Box<dyn FnMut(&mut Probe<'_>) -> Result<()>>;

/// A simulation that is about to launch a kernel of its time step.
#[doc(hidden)]
pub struct Probe<'a> {
    simulation: &'a mut Simulation,
    kernel: Kernel,
}

impl Probe<'_> {
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    pub fn program(&self) -> &Program {
        self.simulation.program()
    }

    /// The kernel as it is compiled now.
    pub fn compiled(&self) -> &dyn backend::Kernel {
        self.simulation.queue.executor.kernel(self.kernel)
    }

    /// Compiles the kernel again for each of these choices, side by side.
    pub fn compile(&self, choices: &[KernelSchedule], math: Math) -> Vec<Result<Arc<dyn backend::Kernel>>> {
        let (executor, kernel, scope) = (&self.simulation.queue.executor, self.kernel, Scope::current());
        let compile = |&choices| scope.enter(|| Ok(executor.compile(&[Request { kernel, choices, math }])?.remove(0)));
        choices.par_iter().with_max_len(1).map(compile).collect()
    }

    /// Has the kernel run as one of those from now on.
    pub fn swap(&mut self, compiled: Arc<dyn backend::Kernel>) -> Result<()> {
        self.simulation.queue.executor.swap(self.kernel, compiled)
    }

    /// The mean seconds of each of the kernel's passes. A kernel that updates a field in place spoils the state.
    pub fn time(&mut self, repeats: usize) -> Result<Vec<f64>> {
        let storages = self.simulation.storages_of(self.kernel);
        self.simulation.queue.time(self.kernel, storages, repeats)
    }

    /// The share of this rank's cells in which each mask holds. The masks may read what the kernel reads.
    pub fn shares(&mut self, backend: &dyn Backend, masks: &[Expr]) -> Result<Vec<f64>> {
        let counter = Arc::new(self.program().counting(masks)?);
        let (kernel, cells) = (Kernel(0), self.simulation.layout.interior());
        let storages = counter.kernel(kernel).fields().map(|field| self.simulation.places[field.index]).collect();
        let mut executor = Executor::new(backend, counter, &Schedule::default())?;
        let counts = self.simulation.queue.reduce_with(&mut executor, kernel, cells, storages)?;
        Ok(counts.into_iter().map(|count| count as f64 / cells.len() as f64).collect())
    }
}

impl Simulation {
    /// Has `hook` called before each launch of a kernel of the time step, or no longer.
    #[doc(hidden)]
    pub fn set_probe(&mut self, hook: Option<Hook>) {
        self.probe = hook;
    }

    pub(super) fn run_probe(&mut self, kernel: Kernel) -> Result<()> {
        let Some(mut hook) = self.probe.take_if(|_| self.program.kernel(kernel).role == Role::Step) else {
            return Ok(());
        };
        self.complete_fills()?;
        self.queue.submit()?;
        let outcome = hook(&mut Probe { simulation: self, kernel });
        self.probe = Some(hook);
        outcome
    }
}
