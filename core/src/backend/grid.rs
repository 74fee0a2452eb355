//! A program's cells on a device.

use std::sync::Arc;
use std::time::Instant;

use super::{Batch, Kernel, Request};
use crate::Result;

/// The cells of one program on a device, with every value at their centres (an Arakawa-A grid).
///
/// Work may be queued. It runs in order, and is done at the latest when a result is asked for.
pub trait Grid: Send + Sync {
    /// Compiles a kernel for each request, or [refuses](crate::Error::Unsupported) one that needs what it lacks.
    ///
    /// At the start it is asked for all of the program's. The tuner asks for others later, from several threads.
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn Kernel>>>;

    /// Takes the kernels that batches launch from now on: one of its own for each of the program's, in order.
    fn adopt(&mut self, kernels: &[Arc<dyn Kernel>]) -> Result<()>;

    /// Runs or queues the launches of a batch.
    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()>;

    /// Runs a batch of one launch, and returns each of its kernel's [folds](crate::program::KernelDefinition::folds)
    /// over the launch's cells.
    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>>;

    /// Waits for the queued work, and takes the least [key](Batch::fault_key) of the checks that have failed.
    fn take_fault(&mut self) -> Result<Option<u64>>;

    /// Runs a batch of one launch `repeats` times on every cell, quiet or not, and returns the mean seconds of each of
    /// its [passes](Kernel::passes). Checks that fail meanwhile do not count.
    fn time(&mut self, batch: &mut Batch<'_>, repeats: usize) -> Result<Vec<f64>> {
        let start = Instant::now();
        (0..repeats).try_for_each(|_| self.run(batch))?;
        self.take_fault()?;
        Ok(vec![start.elapsed().as_secs_f64() / repeats as f64])
    }

    /// The verdicts of the last survey, one for each [box](crate::program::Rest), if it
    /// [spares quiet cells](Kernel::spares_quiet_cells).
    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// How the values of a reduction combine. Both ways are exact, so the order does not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The wrapping sum.
    Add,
    /// The greatest.
    Max,
}

impl Fold {
    /// Combines two values. Zero changes nothing under either fold.
    pub fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Max => a.max(b),
        }
    }
}
