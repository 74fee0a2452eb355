//! What CUDA and OpenCL share: everything but the calls to their drivers.

mod compile;
mod executor;
mod fill;
mod generate;
mod layers;
mod levels;
mod march;
mod planner;
mod queue;
mod quiet;
mod roofline;
mod shape;
mod source;
mod storage;
mod stream;

use std::sync::Arc;

pub use generate::Unit;
use sim_core::backend::{Executor, Roofline, Storage};
use sim_core::device::Language;
use sim_core::{Backend, Device, Layout, Precision, Program, Result, Schedule};

/// The size of a memory transaction.
const ROW_ALIGNMENT: usize = 128;
/// With fewer cells for each compute unit, the fields stay in the L2 cache between two kernels.
const LEAST_FUSED_UNIT_CELLS: usize = 8192;

/// What a device puts before every text: the words that [`sim_core::device`] lists.
pub fn prelude(language: Language) -> &'static str {
    match language {
        Language::Cuda => include_str!("../dialects/cuda.h"),
        Language::OpenCl => include_str!("../dialects/opencl.h"),
    }
}

/// The backend that runs programs on a [`Device`].
pub struct Gpu {
    device: Arc<dyn Device>,
    packer: Arc<storage::Packer>,
}

impl Gpu {
    pub fn new(device: Arc<dyn Device>) -> Self {
        Self { packer: Arc::new(storage::Packer::new(device.clone())), device }
    }
}

impl Backend for Gpu {
    fn name(&self) -> &'static str {
        if self.device.info().language == Language::Cuda { "cuda" } else { "opencl" }
    }

    fn device_name(&self) -> String {
        self.device.info().name.clone()
    }

    fn device(&self) -> Option<Arc<dyn Device>> {
        Some(self.device.clone())
    }

    fn scratch_needed(&self, program: &Program, schedule: &Schedule) -> u64 {
        crate::scratch_bytes(program, schedule, &program.layout(ROW_ALIGNMENT))
    }

    fn gains_by_fusion(&self, cells: usize) -> bool {
        self.device.info().is_gpu && cells >= LEAST_FUSED_UNIT_CELLS * self.device.info().compute_units
    }

    fn row_alignment(&self) -> usize {
        ROW_ALIGNMENT
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Storage>> {
        Ok(Box::new(storage::DeviceStorage::new(self.packer.clone(), layout, components)?))
    }

    fn compile(&self, program: &Arc<Program>, schedule: &Schedule) -> Result<Box<dyn Executor>> {
        if program.precision() == Precision::F32 && !self.device.info().exact_f32 {
            tracing::warn!(
                "{} does not round every f32 operation correctly, so its bits may differ from other backends'",
                self.device_name()
            );
        }
        Ok(Box::new(executor::Launcher::new(self.device.clone(), program.clone(), schedule)?))
    }

    fn roofline(&self, precision: Precision) -> Result<Option<Roofline>> {
        roofline::measure(&*self.device, precision).map(Some)
    }
}
