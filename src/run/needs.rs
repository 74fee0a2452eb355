//! The memory and disk space that a run will take, known before it takes any.

use sim_core::Backend;
use sim_store::Layout;

use super::writer::queue_length;
use crate::{Error, Result, Scenario, system, units};

pub(crate) struct Needs {
    /// One rank's fields, in the backend's memory.
    pub fields: u64,
    /// One rank's frames on their way to the disk.
    pub buffers: u64,
    /// One rank's part of one frame.
    pub snapshot: u64,
    /// Unknown if the length of the steps is.
    pub frames: Option<f64>,
    /// What one frame takes in `run.h5`.
    pub frame: f64,
    /// What one frame takes on the disk until it is packed.
    unpacked_frame: f64,
}

impl Needs {
    pub fn of(scenario: &Scenario, layout: &Layout, backend: &dyn Backend) -> Self {
        let value = layout.precision.bytes() as u64;
        let stored =
            (layout.state.len() + layout.fields.iter().filter(|name| !layout.state.contains(name)).count()) as u64;
        let (snapshot, whole) = (stored * value * layout.grid.part().len() as u64, layout.grid.whole().len() as f64);
        let frames = scenario.timing.frame_count(scenario.timing.dt);
        Self {
            fields: backend.memory_needed(&scenario.program(), &scenario.schedule),
            buffers: snapshot * queue_length(snapshot).min(frames.map_or(u64::MAX, |frames| frames as u64)),
            snapshot,
            frames,
            frame: (layout.fields.len() as u64 * value) as f64 * whole,
            unpacked_frame: (stored * value) as f64 * whole,
        }
    }

    /// The fields in `run.h5`, before any compression.
    pub fn output(&self) -> Option<f64> {
        self.frames.map(|frames| frames * self.frame)
    }

    /// The most that the folder holds: `run.h5` beside the frames that it is packed from.
    pub fn disk(&self) -> Option<f64> {
        self.frames.map(|frames| frames * (self.frame + self.unpacked_frame))
    }

    /// Refuses a run that cannot fit when `neighbours` ranks, this one included, share the machine.
    pub fn check_memory(&self, scenario: &Scenario, backend: &dyn Backend, neighbours: usize) -> Result<()> {
        let gpu = backend.device().map(|device| device.info().clone()).filter(|device| device.is_gpu);
        let on_host = self.buffers + if gpu.is_some() { 0 } else { self.fields };
        let demands = [
            (self.fields, gpu.map(|gpu| gpu.memory), backend.device_name()),
            (on_host.saturating_mul(neighbours as u64), system::available_memory(), "this machine".into()),
            (on_host, system::available_address_space(), "this process's limit (ulimit -v)".into()),
        ];
        for (needed, available, place) in demands {
            if let Some(available) = available.filter(|&available| needed > available) {
                let [needed, available] = [needed, available].map(|bytes| units::bytes(bytes as f64));
                let cause = format!("this grid needs {needed} of memory, but {place} has {available} available");
                let remedy = "use fewer cells or precision = \"f32\", or spread it over more machines with mpirun";
                return Err(Error::Config(scenario.config.error_at("grid.cells", cause).help(remedy)));
            }
        }
        Ok(())
    }
}
