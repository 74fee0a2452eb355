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
    /// What goes with each frame in `run.h5`: diagnostics, and the index of its chunks.
    series: f64,
}

/// What HDF5 adds to the values, as measured: to a file, to the first rank's description of a snapshot, to each dataset
/// or name in them, and to each frame of a field in `run.h5`.
const FILE_BYTES: f64 = 3000.0;
const DESCRIPTION_BYTES: f64 = 14_000.0;
const DATASET_BYTES: f64 = 500.0;
const CHUNK_BYTES: f64 = 64.0;
/// A file takes whole blocks of the disk.
const BLOCK_BYTES: f64 = 4096.0;
/// Beside the frames there are up to this many checkpoints, or as many bytes in the index and the saved state.
const SPARE_SNAPSHOTS: f64 = 3.0;
const PREVIEW_BYTES: f64 = 1e5;

impl Needs {
    pub fn of(scenario: &Scenario, layout: &Layout, backend: &dyn Backend) -> Self {
        let value = layout.precision.bytes() as u64;
        let stored =
            (layout.state.len() + layout.fields.iter().filter(|name| !layout.state.contains(name)).count()) as u64;
        let (snapshot, whole) = (stored * value * layout.grid.part().len() as u64, layout.grid.whole().len() as f64);
        let frames = scenario.timing.frame_count(scenario.timing.dt);
        let ranks = layout.grid.parts().iter().product::<usize>() as f64;
        let each_file = FILE_BYTES + DATASET_BYTES * stored as f64 + BLOCK_BYTES / 2.0;
        let description =
            DESCRIPTION_BYTES + layout.provenance.config.len() as f64 + DATASET_BYTES * layout.diagnostics.len() as f64;
        let rows = scenario.timing.row_count(scenario.timing.dt);
        let rows_per_frame = rows.zip(frames).map_or(1.0, |(rows, frames)| rows / frames);
        let series = 8.0 * (layout.diagnostics.len() + 2) as f64 * rows_per_frame;
        Self {
            fields: backend.memory_needed(&scenario.program(), &scenario.schedule),
            buffers: snapshot * queue_length(snapshot).min(frames.map_or(u64::MAX, |frames| frames as u64)),
            snapshot,
            frames,
            frame: (layout.fields.len() as u64 * value) as f64 * whole,
            unpacked_frame: (stored * value) as f64 * whole + ranks * each_file + description + series,
            series: series + CHUNK_BYTES * layout.fields.len() as f64,
        }
    }

    /// The fields in `run.h5`, before any compression.
    pub fn output(&self) -> Option<f64> {
        self.frames.map(|frames| frames * self.frame)
    }

    /// The most that the folder holds: `run.h5` beside the frames that it is packed from.
    pub fn disk(&self) -> Option<f64> {
        let fixed = SPARE_SNAPSHOTS * self.unpacked_frame + PREVIEW_BYTES;
        self.frames.map(|frames| frames * (self.frame + self.series + self.unpacked_frame) + fixed)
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
        let program = scenario.program();
        let widest = program.fields().map(|field| field.components()).max().unwrap_or(0);
        let largest = program.layout(backend.row_alignment()).bytes(widest);
        let at_once = format!("one allocation on {} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)", backend.device_name());
        let allocation = (largest, backend.device().and_then(|device| device.largest_buffer()), at_once);
        for (needed, available, place) in demands.into_iter().chain([allocation]) {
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
