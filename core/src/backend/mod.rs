//! The traits that backends implement. The built-in backends use nothing else to plug in.
//!
//! | trait | is |
//! |---|---|
//! | [`Provider`] | a name, a list of devices, and the way to open one |
//! | [`Backend`] | one device, which allocates fields and sets up grids |
//! | [`Field`] | the memory of one field |
//! | [`Grid`] | a program's cells on that device: it compiles kernels, runs batches of them, and reduces |
//! | [`Kernel`] | one compiled kernel |
//! | [`Halo`] | the messages between ranks |
//!
//! The structs [`Field`](crate::Field), [`Grid`](crate::Grid) and [`Kernel`](crate::Kernel) describe what these execute.
//! A backend reads a kernel as a [`KernelDefinition`](crate::program::KernelDefinition), a graph of
//! [`Op`](crate::expr::Op)s. Ghost cells and reductions are ordinary kernels, so it needs no code for either.
//!
//! A GPU that compiles C needs only a [`Device`], which `sim::Gpu` turns into a backend.

mod batch;
mod executor;
mod grid;
mod kernel;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use batch::{Access, Launches};
pub use batch::{Batch, Launch, fault_key, row};
pub(crate) use executor::Executor;
pub use grid::{Fold, Grid};
pub use kernel::{Kernel, PassReport, Request, downcast_kernels};

use crate::device::Buffer;
pub use crate::halo::Halo;
#[doc(hidden)]
pub use crate::halo::Parcel;
use crate::{Device, Error, Layout, Precision, Program, Region, Result, Schedule};

/// A kind of backend, which `--backend` names and `sim devices` lists.
pub trait Provider: Send + Sync {
    /// Lower-case letters, digits, `-` and `_`. Its backends give the same [name](Backend::name).
    fn name(&self) -> &'static str;

    /// A line for `--help`.
    fn description(&self) -> &'static str;

    /// Its devices on this machine, GPUs first, or [why it has none](Error::Unavailable).
    fn devices(&self) -> Result<Vec<Processor>>;

    /// The backend on the device at this position in that list.
    fn open(&self, device: usize) -> Result<Arc<dyn Backend>>;

    /// Whether the machine seems to have hardware for it. If so and it lists no devices, `auto` warns.
    fn has_hardware(&self) -> bool {
        false
    }
}

/// What kind of device a [`Provider`] lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// The host's own.
    Cpu,
    /// An accelerator. `--backend auto` prefers it, and the ranks of a node share out those that there are.
    Gpu,
}

/// Something that runs programs: the interpreter, the CPU engine, a GPU, or one of your own.
pub trait Backend: Send + Sync {
    /// What `--backend` calls it, such as `cpu` or `cuda`.
    fn name(&self) -> &'static str;

    /// The processor that it runs on, in words.
    fn device_name(&self) -> String;

    /// Allocates a field of zeros, ghosts included.
    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Field>>;

    /// Sets up what the kernels of a program share. Its fields are allocated apart, and come with each batch.
    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn Grid>>;

    /// The GPU behind it, for kernels written by hand. The CPU backends have none.
    fn device(&self) -> Option<Arc<dyn Device>> {
        None
    }

    /// The multiple of bytes on which the rows of its [`Layout`]s start. By default rows are not padded.
    fn row_alignment(&self) -> usize {
        1
    }

    /// The bytes that a [`Simulation`](crate::Simulation) of `program` allocates there.
    fn memory_needed(&self, program: &Program, schedule: &Schedule) -> u64 {
        let bytes = |field| program.field_layout(field, self.row_alignment()).bytes(field.components());
        program.fields().map(bytes).sum::<u64>() + self.scratch_needed(program, schedule)
    }

    /// The part of that which is not fields, such as stored stages.
    fn scratch_needed(&self, _program: &Program, _schedule: &Schedule) -> u64 {
        0
    }

    /// Whether fewer passes over this many cells may save enough to be worth compiling both
    /// [forms of a step](crate::ProgramBuilder::fusion).
    fn gains_by_fusion(&self, _cells: usize) -> bool {
        false
    }

    /// Measures the limits with which `sim bench` compares its kernels.
    fn roofline(&self, _precision: Precision) -> Result<Option<Roofline>> {
        Ok(None)
    }
}

/// The memory of one field.
///
/// A region counts from the first interior cell, is not empty, and lies within the layout's ghosts. The host's `data`
/// holds its values in the layout's precision, component by component, with x fastest. Each call comes after the work
/// that is queued.
pub trait Field: Any + Send + Sync {
    /// Copies a box of values to the host.
    fn read(&self, components: Range<usize>, region: Region, data: &mut [u8]) -> Result<()>;

    /// Copies a box of values from the host.
    fn write(&mut self, components: Range<usize>, region: Region, data: &[u8]) -> Result<()>;

    /// Starts a read that later changes do not affect, and returns the way to finish it, if that saves waiting.
    fn snapshot(&self, _components: Range<usize>, _region: Region) -> Result<Option<Snapshot>> {
        Ok(None)
    }

    /// Queues a read into a buffer, from the byte `start` on. Only a backend whose [device](Backend::device) has
    /// [mirrors](Device::mirror) is asked to.
    fn pack(&self, _components: Range<usize>, _region: Region, _buffer: &dyn Buffer, _start: usize) -> Result<()> {
        Err(cannot_pack())
    }

    /// The reverse of [`Field::pack`].
    fn unpack(
        &mut self,
        _components: Range<usize>,
        _region: Region,
        _buffer: &dyn Buffer,
        _start: usize,
    ) -> Result<()> {
        Err(cannot_pack())
    }
}

fn cannot_pack() -> Error {
    Error::Invalid("the backend's device has mirrors, so its fields need `pack` and `unpack`".into())
}

/// Waits for the values of [`Field::snapshot`], and copies them to the host.
pub type Snapshot = Box<dyn FnOnce(&mut [u8]) -> Result<()> + Send>;

/// The measured limits of a processor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Roofline {
    /// Bytes read and written each second by a large copy.
    pub bytes_per_second: f64,
    /// Operations each second by fused multiply-adds, each of which is two.
    pub operations_per_second: f64,
}

impl Roofline {
    /// These two limits.
    pub fn new(bytes_per_second: f64, operations_per_second: f64) -> Self {
        Self { bytes_per_second, operations_per_second }
    }
}
