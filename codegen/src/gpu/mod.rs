//! What all GPUs share: everything but the calls to their drivers.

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
use sim_core::backend::{self, Roofline};
use sim_core::{Backend, Device, Layout, Precision, Program, Result, Schedule};

/// The size of a memory transaction.
const ROW_ALIGNMENT: usize = 128;
/// With fewer cells for each compute unit, the fields stay in the L2 cache between two kernels.
const LEAST_FUSED_UNIT_CELLS: usize = 8192;

/// The backend that runs programs on any [`Device`], with all the code generation that CUDA and OpenCL have.
pub struct Gpu {
    name: &'static str,
    device: Arc<dyn Device>,
    packer: Arc<storage::Packer>,
}

impl Gpu {
    /// The backend on a device. `name` is that of its [`Provider`](backend::Provider).
    pub fn new(name: &'static str, device: Arc<dyn Device>) -> Self {
        Self { name, packer: Arc::new(storage::Packer::new(device.clone())), device }
    }
}

impl Backend for Gpu {
    fn name(&self) -> &'static str {
        self.name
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

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        Ok(Box::new(storage::DeviceStorage::new(self.packer.clone(), layout, components)?))
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        if program.precision() == Precision::F32 && !self.device.info().exact_f32 {
            tracing::warn!(
                "{} does not round every f32 operation correctly, so its bits may differ from other backends'",
                self.device_name()
            );
        }
        Ok(Box::new(executor::Launcher::new(self.device.clone(), program.clone())?))
    }

    fn roofline(&self, precision: Precision) -> Result<Option<Roofline>> {
        roofline::measure(&*self.device, precision).map(Some)
    }
}
