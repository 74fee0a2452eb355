//! Runs a program whose fields are arrays that its caller brings.

use std::sync::Arc;

use crate::backend::{Access, Executor, Launches};
use crate::{Backend, Kernel, Param, Program, Result, Schedule};

pub(super) struct Runner {
    executor: Executor,
    params: Vec<f64>,
}

impl Runner {
    pub fn new(backend: &dyn Backend, program: Program) -> Result<Self> {
        let params = vec![0.0; program.params];
        Ok(Self { executor: Executor::new(backend, Arc::new(program), &Schedule::default())?, params })
    }

    pub fn program(&self) -> &Program {
        self.executor.program()
    }

    pub fn set(&mut self, param: Param, value: f64) {
        self.params[param.0] = value;
    }

    pub fn run(&mut self, kernels: &[Kernel], fields: Vec<Access<'_>>) -> Result<()> {
        self.executor.run(&self.launches(kernels), fields)
    }

    pub fn reduce(&mut self, kernel: Kernel, fields: Vec<Access<'_>>) -> Result<Vec<u64>> {
        self.executor.reduce(&self.launches(&[kernel]), fields)
    }

    fn launches(&self, kernels: &[Kernel]) -> Launches {
        let (program, mut launches) = (self.program(), Launches::default());
        let row = launches.push_row(program, [0; 3], 0, &self.params);
        for &kernel in kernels {
            let places = program.kernel(kernel).fields().map(|field| field.index).collect();
            launches.push(kernel, program.region(kernel), places, row);
        }
        launches
    }
}
