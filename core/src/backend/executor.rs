//! This crate's side of a [`Grid`]: it keeps the compiled kernels, and checks what a backend answers.

use std::sync::Arc;

use super::{Access, Backend, Grid, Kernel, Launches, Request};
use crate::{Error, Program, Result, Schedule};

/// A program, compiled for a backend.
pub(crate) struct Executor {
    backend: &'static str,
    program: Arc<Program>,
    grid: Box<dyn Grid>,
    kernels: Vec<Arc<dyn Kernel>>,
    /// A fault that was taken before a timing, which would have lost it.
    earlier_fault: Option<u64>,
}

impl Executor {
    pub fn new(backend: &dyn Backend, program: Arc<Program>, schedule: &Schedule) -> Result<Self> {
        let (grid, requests) = (backend.grid(&program)?, Request::all(&program, schedule));
        let mut executor = Self { backend: backend.name(), program, grid, kernels: Vec::new(), earlier_fault: None };
        executor.kernels = executor.compile(&requests)?;
        executor.grid.adopt(&executor.kernels)?;
        Ok(executor)
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn kernel(&self, kernel: crate::Kernel) -> &dyn Kernel {
        &*self.kernels[kernel.0]
    }

    pub fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn Kernel>>> {
        self.counted(self.grid.compile(requests)?, requests.len(), "kernels")
    }

    /// Has launches run another compilation of a kernel, unless there is no room for that one.
    pub fn swap(&mut self, kernel: crate::Kernel, compiled: Arc<dyn Kernel>) -> Result<()> {
        let earlier = std::mem::replace(&mut self.kernels[kernel.0], compiled);
        self.grid.adopt(&self.kernels).or_else(|error| {
            self.kernels[kernel.0] = earlier;
            self.grid.adopt(&self.kernels).and(Err(error))
        })
    }

    pub fn run(&mut self, launches: &Launches, fields: Vec<Access<'_>>) -> Result<()> {
        self.grid.run(&mut launches.batch(&self.program, fields))
    }

    pub fn reduce(&mut self, launches: &Launches, fields: Vec<Access<'_>>) -> Result<Vec<u64>> {
        let mut batch = launches.batch(&self.program, fields);
        let (words, kernel) = (self.grid.reduce(&mut batch)?, batch.launches()[0].kernel());
        self.counted(words, self.program.kernel(kernel).folds.len(), "results of a reduction")
    }

    pub fn time(&mut self, launches: &Launches, fields: Vec<Access<'_>>, repeats: usize) -> Result<Vec<f64>> {
        self.earlier_fault = self.take_fault()?;
        let seconds = self.grid.time(&mut launches.batch(&self.program, fields), repeats)?;
        self.grid.take_fault()?;
        Ok(seconds)
    }

    pub fn take_fault(&mut self) -> Result<Option<u64>> {
        Ok(self.grid.take_fault()?.into_iter().chain(self.earlier_fault.take()).min())
    }

    pub fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        self.grid.verdicts()
    }

    fn counted<T>(&self, items: Vec<T>, wanted: usize, what: &str) -> Result<Vec<T>> {
        if items.len() == wanted {
            return Ok(items);
        }
        Err(Error::Device(format!("the {} backend gave {} {what}, not {wanted}", self.backend, items.len())))
    }
}
