//! The `cpu` backend: generated vector C for the arithmetic, and Rust for threads, tiles and memory.

mod executor;
mod library;
mod quiet;
mod roofline;
mod team;
mod tiling;

use std::sync::Arc;

use sim_core::backend::{Executor, Roofline, Storage};
use sim_core::{Backend, Layout, Precision, Program, Result, Schedule};

use crate::host::{Vectors, processor_name, threads_in_words};
use crate::memory::{HostStorage, ROW_ALIGNMENT};
use library::Compiler;

/// The fields of a smaller grid mostly stay in the L3 cache between two kernels.
const LEAST_FUSED_CELLS: usize = 1 << 21;

/// Compiles kernels with the system's C compiler, and runs them on the threads of rayon's current pool.
#[derive(Clone, Debug)]
pub struct Cpu {
    compiler: Compiler,
}

impl Cpu {
    /// The backend with the host's widest vectors. It fails if there is no C compiler.
    pub fn new() -> Result<Self> {
        Self::with_vectors(Vectors::available()[0])
    }

    /// The backend with one of [`Vectors::available`].
    #[doc(hidden)]
    pub fn with_vectors(vectors: Vectors) -> Result<Self> {
        Ok(Self { compiler: Compiler::find(vectors)? })
    }
}

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn device_name(&self) -> String {
        format!("{}, {}, {}", processor_name(), self.compiler.vectors.name, threads_in_words())
    }

    fn scratch_needed(&self, program: &Program, schedule: &Schedule) -> u64 {
        sim_codegen::scratch_bytes(program, schedule, &program.layout(ROW_ALIGNMENT))
    }

    fn gains_by_fusion(&self, cells: usize) -> bool {
        cells >= LEAST_FUSED_CELLS
    }

    fn row_alignment(&self) -> usize {
        ROW_ALIGNMENT
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Storage>> {
        HostStorage::allocate(layout, components)
    }

    fn compile(&self, program: &Arc<Program>, schedule: &Schedule) -> Result<Box<dyn Executor>> {
        Ok(Box::new(executor::Engine::new(self.compiler.clone(), program.clone(), schedule)?))
    }

    fn roofline(&self, precision: Precision) -> Result<Option<Roofline>> {
        roofline::measure(&self.compiler, precision).map(Some)
    }
}
