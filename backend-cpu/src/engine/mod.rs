//! The `cpu` backend: generated vector C for the arithmetic, and Rust for threads, tiles and memory.

mod compile;
mod executor;
mod library;
mod quiet;
mod roofline;
mod team;
mod tiling;

use std::sync::Arc;

use sim_core::backend::{self, Processor, Provider, Roofline};
use sim_core::{Backend, Layout, Precision, Program, Result, Schedule};

use crate::host::{Vectors, processor_name, threads_in_words};
use crate::memory::{HostStorage, ROW_ALIGNMENT};
use library::Compiler;

/// The fields of a smaller grid mostly stay in the L3 cache between two kernels.
const LEAST_FUSED_CELLS: usize = 1 << 21;

/// Offers the `cpu` backend.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuProvider;

impl Provider for CpuProvider {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn description(&self) -> &'static str {
        "Generated SIMD code on all cores. It needs a C compiler"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        Ok(vec![Processor::Cpu])
    }

    fn open(&self, _device: usize) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(Cpu::new()?))
    }
}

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

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        HostStorage::allocate(layout, components)
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        Ok(Box::new(executor::Engine::new(self.compiler.clone(), program.clone())?))
    }

    fn roofline(&self, precision: Precision) -> Result<Option<Roofline>> {
        roofline::measure(&self.compiler, precision).map(Some)
    }
}
