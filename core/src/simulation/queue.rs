//! Gathers launches into batches, so that a backend can keep its threads busy or replay a graph.

use std::sync::Arc;

use crate::backend::{Access, Executor, Field, Launches, fault_key};
use crate::{Kernel, Param, Program, Region, Result};

/// Enough launches that starting a batch costs little beside them.
const BATCH_LAUNCHES: usize = 128;

/// A launch of a kernel that has checks.
#[derive(Clone, Copy)]
pub(super) struct Watched {
    pub kernel: Kernel,
    pub step: u64,
    pub time: f64,
}

pub(super) struct Queue {
    program: Arc<Program>,
    pub executor: Executor,
    storages: Vec<Box<dyn Field>>,
    batch: Launches,
    params: Vec<f64>,
    /// Where the batch holds the present parameters, if it does, and the first cell of the part that they go with.
    row: Option<(usize, [i64; 3])>,
    /// The launches that a fault's key can name.
    watched: Vec<Watched>,
}

impl Queue {
    pub fn new(program: Arc<Program>, executor: Executor, storages: Vec<Box<dyn Field>>) -> Self {
        let params = vec![0.0; program.params];
        Self { program, executor, storages, batch: Launches::default(), params, row: None, watched: Vec::new() }
    }

    pub fn params(&self) -> &[f64] {
        &self.params
    }

    pub fn set(&mut self, param: Param, value: f64) {
        self.params[param.0] = value;
        self.row = None;
    }

    /// Runs `work` with other parameters in force.
    pub fn with_params(&mut self, params: &mut Vec<f64>, work: impl FnOnce(&mut Self)) {
        std::mem::swap(&mut self.params, params);
        self.row = None;
        work(self);
        std::mem::swap(&mut self.params, params);
        self.row = None;
    }

    /// Gives the launches that follow a number of their own in fault keys.
    pub fn watch(&mut self, kernel: Kernel) {
        self.watched.push(Watched {
            kernel,
            step: self.params[Param::STEP.0] as u64,
            time: self.params[Param::TIME.0],
        });
        self.row = None;
    }

    pub fn is_watching_too_many(&self) -> bool {
        self.watched.len() == 1 << fault_key::LAUNCH_BITS
    }

    /// The complement of this rank's first fault key or zero, and the launches that it may refer to.
    pub fn take_fault(&mut self) -> Result<(u64, Vec<Watched>)> {
        self.submit()?;
        Ok((self.executor.take_fault()?.map_or(0, |key| !key), std::mem::take(&mut self.watched)))
    }

    pub fn push(&mut self, kernel: Kernel, region: Region, storages: Vec<usize>) {
        if region.is_empty() {
            return;
        }
        let origin = self.program.grid_swept(kernel).part().lower;
        let row = self.row.filter(|&(_, known)| known == origin).map_or_else(|| self.push_row(origin), |(row, _)| row);
        self.row = Some((row, origin));
        self.batch.push(kernel, region, storages, row);
    }

    fn push_row(&mut self, origin: [i64; 3]) -> usize {
        self.batch.push_row(&self.program, origin, self.watched.len().saturating_sub(1) as u64, &self.params)
    }

    pub fn submit_if_long(&mut self) -> Result<()> {
        if self.batch.len() >= BATCH_LAUNCHES { self.submit() } else { Ok(()) }
    }

    pub fn submit(&mut self) -> Result<()> {
        if self.batch.len() == 0 { Ok(()) } else { self.hand_over(Executor::run) }
    }

    pub fn reduce(&mut self, kernel: Kernel, region: Region, storages: Vec<usize>) -> Result<Vec<u64>> {
        self.submit()?;
        let folds = self.program.kernel(kernel).folds.len();
        if region.is_empty() || folds == 0 {
            return Ok(vec![0; folds]);
        }
        self.push(kernel, region, storages);
        self.hand_over(Executor::reduce)
    }

    pub fn time(&mut self, kernel: Kernel, storages: Vec<usize>, repeats: usize) -> Result<Vec<f64>> {
        self.submit()?;
        self.push(kernel, self.program.region(kernel), storages);
        self.hand_over(|executor, batch, storages| executor.time(batch, storages, repeats))
    }

    /// Runs the reducing kernel of another program's executor on these storages, with the present parameters.
    pub fn reduce_with(
        &mut self,
        executor: &mut Executor,
        kernel: Kernel,
        region: Region,
        storages: Vec<usize>,
    ) -> Result<Vec<u64>> {
        self.submit()?;
        self.push(kernel, region, storages);
        self.hand_over(|_, batch, storages| executor.reduce(batch, storages))
    }

    /// A storage, with all the queued work ahead of whatever is done to it next.
    pub fn storage(&mut self, place: usize) -> Result<&mut dyn Field> {
        self.submit()?;
        Ok(&mut *self.storages[place])
    }

    fn hand_over<T>(&mut self, work: impl FnOnce(&mut Executor, &Launches, Vec<Access<'_>>) -> Result<T>) -> Result<T> {
        let storages = self.storages.iter_mut().map(|storage| Access::Exclusive(&mut **storage)).collect();
        let result = work(&mut self.executor, &self.batch, storages);
        self.batch.clear();
        self.row = None;
        result
    }
}
