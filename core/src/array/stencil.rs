//! Kernels on device arrays.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{DeviceArray, x_first};
use crate::backend::{Batch, Executor, Launch, Storage, row};
use crate::{Boundary, Error, Expr, Field, GhostRule, Kernel, Program, ProgramBuilder, Real, Result, Schedule};

/// A compiled program whose fields are arrays that its caller brings.
pub(super) struct Runner {
    executor: Box<dyn Executor>,
    batch: Batch,
}

impl Runner {
    fn new<T, const N: usize>(like: &DeviceArray<T, N>, program: Program, kernels: &[Kernel]) -> Result<Self> {
        let launch = |&kernel: &Kernel| {
            let storages = program.kernel(kernel).fields().map(|field| field.index).collect();
            Launch { kernel, region: program.region(kernel), storages, row: 0 }
        };
        let batch =
            Batch { launches: kernels.iter().map(launch).collect(), words: vec![0; row::PARAMS + program.params] };
        Ok(Self { executor: like.backend.compile(&Arc::new(program), &Schedule::default())?, batch })
    }
}

/// One input of a stencil, seen from the cell that is being computed.
#[derive(Clone, Copy, Debug)]
pub struct Neighbours<const N: usize>(Field);

impl<const N: usize> Neighbours<N> {
    /// The value `offset` cells away, in ndarray's order of axes.
    pub fn at(self, offset: [i32; N]) -> Expr {
        self.0.at(0, x_first(offset, 0))
    }
}

/// A formula that gives each interior cell of some arrays from the cells around it in others.
pub struct Stencil<T, const N: usize> {
    runner: Runner,
    counts: [usize; 2],
    element: PhantomData<T>,
}

impl<T: Real, const N: usize> Stencil<T, N> {
    /// Compiles a formula for arrays with the backend, shape and halo of `like`.
    pub fn new<const INPUTS: usize, const OUTPUTS: usize>(
        like: &DeviceArray<T, N>,
        formula: impl FnOnce([Neighbours<N>; INPUTS]) -> [Expr; OUTPUTS],
    ) -> Result<Self> {
        let mut program = like.program();
        let values = formula(std::array::from_fn(|_| Neighbours(program.field("input", ["input"]))));
        let outputs = values.map(|_| program.field("output", ["output"]));
        let kernel = outputs
            .into_iter()
            .zip(values)
            .fold(program.kernel("stencil"), |kernel, (field, value)| kernel.store(field, &[value]))
            .add();
        let program = program.finish()?;
        if program.halo() != like.layout.halo() {
            let needed: Vec<_> = program.halo().into_iter().take(N).rev().collect();
            return Err(Error::Invalid(format!(
                "the stencil needs a halo of {needed:?}, but the array has {:?}",
                like.halo
            )));
        }
        Ok(Self { runner: Runner::new(like, program, &[kernel])?, counts: [INPUTS, OUTPUTS], element: PhantomData })
    }

    /// Queues the stencil. It reads the inputs' halos, and leaves the outputs' as they are.
    pub fn apply<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a DeviceArray<T, N>>,
        outputs: impl IntoIterator<Item = &'a mut DeviceArray<T, N>>,
    ) -> Result<()> {
        let mut storages: Vec<&dyn Storage> = inputs.into_iter().map(|array| &*array.storage).collect();
        let inputs = storages.len();
        storages.extend(outputs.into_iter().map(|array| &*array.storage));
        let counts = [inputs, storages.len() - inputs];
        if counts != self.counts {
            return Err(Error::Invalid(format!(
                "the stencil takes {:?} inputs and outputs, not {counts:?}",
                self.counts
            )));
        }
        self.runner.executor.submit(&self.runner.batch, &storages)
    }
}

/// What [`DeviceArray::fill_halo`] puts in the halo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edge {
    /// The cells at the other end.
    Periodic,
    /// The mirror image of the interior, so that nothing flows across.
    Mirrored,
    /// The nearest interior cell.
    Nearest,
}

impl<T: Real, const N: usize> DeviceArray<T, N> {
    /// Fills the whole halo, corners included, on the device.
    pub fn fill_halo(&mut self, edge: Edge) -> Result<()> {
        let runner = match self.fill.take() {
            Some((compiled_for, runner)) if compiled_for == edge => runner,
            _ => self.compile_fill(edge)?,
        };
        let (_, runner) = self.fill.insert((edge, runner));
        runner.executor.submit(&runner.batch, &[&*self.storage])
    }

    fn compile_fill(&self, edge: Edge) -> Result<Runner> {
        let mut program = self.program();
        let field = program.field("array", ["array"]);
        let boundary = match edge {
            Edge::Periodic => Boundary::periodic(),
            Edge::Mirrored => Boundary::everywhere(GhostRule::mirrored()),
            Edge::Nearest => Boundary::everywhere(GhostRule::nearest()),
        };
        let kernels = program.fill_kernels(field, &boundary, self.layout.halo(), true);
        Runner::new(self, program.finish()?, &kernels)
    }

    fn program(&self) -> ProgramBuilder {
        let mut program = Program::builder(self.grid.clone(), T::PRECISION);
        program.reserve_halo(self.layout.halo());
        program
    }
}
