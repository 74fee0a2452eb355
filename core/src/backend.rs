//! The traits that backends implement. Only [`Backend`]'s descriptive methods are meant for users.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::device::Buffer;
#[doc(hidden)]
pub use crate::halo::Parcel;
use crate::{Device, Kernel, KernelSchedule, Layout, Math, Program, Region, Result, Schedule};

/// Something that runs programs: the interpreter, the CPU engine, or a GPU.
pub trait Backend: Send + Sync {
    /// `reference`, `cpu`, `cuda` or `opencl`.
    fn name(&self) -> &'static str;

    /// The processor that it runs on, in words.
    fn device_name(&self) -> String;

    /// The GPU behind it, for kernels written by hand. The CPU backends have none.
    fn device(&self) -> Option<Arc<dyn Device>> {
        None
    }

    /// The bytes that a [`Simulation`](crate::Simulation) of `program` allocates there.
    fn memory_needed(&self, program: &Program, schedule: &Schedule) -> u64 {
        let bytes = |field| program.field_layout(field, self.row_alignment()).bytes(field.components());
        program.fields().map(bytes).sum::<u64>() + self.scratch_needed(program, schedule)
    }

    /// The bytes that stored stages take.
    #[doc(hidden)]
    fn scratch_needed(&self, _program: &Program, _schedule: &Schedule) -> u64 {
        0
    }

    /// Whether fewer passes over this many cells may save enough to be worth compiling both forms of a step.
    #[doc(hidden)]
    fn gains_by_fusion(&self, _cells: usize) -> bool {
        false
    }

    /// The multiple of bytes on which rows start.
    #[doc(hidden)]
    fn row_alignment(&self) -> usize;

    /// Allocates a field of zeros.
    #[doc(hidden)]
    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Storage>>;

    /// Makes every kernel of a program ready to run.
    #[doc(hidden)]
    fn compile(&self, program: &Arc<Program>, schedule: &Schedule) -> Result<Box<dyn Executor>>;

    /// Measures the limits of the roofline.
    #[doc(hidden)]
    fn roofline(&self, _precision: crate::Precision) -> Result<Option<Roofline>> {
        Ok(None)
    }
}

/// The memory of one field. Regions count from the first interior cell and lie within the layout's ghosts;
/// host data is packed, component by component, with x fastest.
#[doc(hidden)]
pub trait Storage: Any + Send + Sync {
    fn read(&self, components: Range<usize>, region: Region, data: &mut [u8]) -> Result<()>;

    fn write(&mut self, components: Range<usize>, region: Region, data: &[u8]) -> Result<()>;

    /// Takes a copy of the values as they are after the queued work, and returns the way to fetch it.
    fn snapshot(&self, components: Range<usize>, region: Region) -> Result<Snapshot>;

    /// Queues a read into a buffer of the backend's device, from the byte `start` on.
    fn pack(&self, _components: Range<usize>, _region: Region, _buffer: &dyn Buffer, _start: usize) -> Result<()> {
        unreachable!("only the storage of a device is packed there")
    }

    /// The reverse of [`Storage::pack`].
    fn unpack(
        &mut self,
        _components: Range<usize>,
        _region: Region,
        _buffer: &dyn Buffer,
        _start: usize,
    ) -> Result<()> {
        unreachable!("only the storage of a device is unpacked there")
    }
}

#[doc(hidden)]
pub type Snapshot = Box<dyn FnOnce(&mut [u8]) -> Result<()> + Send>;

/// How the values of a reduction combine. Both ways are exact, so the order does not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The wrapping sum.
    Add,
    /// The greatest.
    Max,
}

impl Fold {
    /// Combines two values. Zero changes nothing under either fold.
    pub fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Max => a.max(b),
        }
    }
}

/// One kernel on one box. Only this crate makes launches, after checking that every access stays in bounds.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Launch {
    pub kernel: Kernel,
    pub region: Region,
    /// For each of the kernel's fields, the position of its storage.
    pub storages: Vec<usize>,
    /// Where this launch's row begins in [`Batch::words`].
    pub row: usize,
}

/// Launches to run in order, with the values that change between them.
#[doc(hidden)]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    pub launches: Vec<Launch>,
    /// Rows of words, laid out as in [`row`].
    pub words: Vec<u64>,
}

/// The places of the words that a launch reads.
#[doc(hidden)]
pub mod row {
    /// The key of a failure of check 0 in the part's first cell; see [`fault_key`](super::fault_key).
    pub const FAULT_BASE: usize = 0;
    /// Three f64: the global index of the part's first cell.
    pub const ORIGIN: usize = 1;
    /// One f64 for each parameter.
    pub const PARAMS: usize = 4;
}

/// A failed check is known by a key: launch, then global cell, then check. The least key is the first failure.
/// Executors keep the greatest complement of a key, so that zero means none.
#[doc(hidden)]
pub mod fault_key {
    pub const CHECK_BITS: u32 = 12;
    pub const CELL_BITS: u32 = 40;
    pub const LAUNCH_BITS: u32 = 11;
}

/// The compiled kernels of one program. Its caller holds exclusively every storage that a batch writes.
#[doc(hidden)]
pub trait Executor: Send {
    /// Runs or queues a batch.
    fn submit(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<()>;

    /// Runs a batch of one reducing kernel, and returns its folds over the region.
    fn reduce(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<Vec<u64>>;

    /// Waits for the queued work, and takes the complement of the first failed check's key, or zero.
    fn take_fault(&mut self) -> Result<u64>;

    /// Whether a kernel follows the verdicts of the last survey. Only an executor that says so is given surveys.
    fn spares_quiet_cells(&self, _kernel: Kernel) -> bool {
        false
    }

    /// Those verdicts, one for each box, if it makes any.
    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Compiles one kernel again, with other choices.
    fn reschedule(&mut self, _kernel: Kernel, _choices: KernelSchedule, _math: Math) -> Result<()> {
        Ok(())
    }

    /// The choices that the tuner may try for a kernel, one list for each thing that it varies. Placements come first.
    fn candidates(&self, _kernel: Kernel) -> Vec<Vec<KernelSchedule>> {
        Vec::new()
    }

    /// Compiles ahead, in parallel, what [`Executor::reschedule`] is about to be asked for.
    fn prepare(&self, _kernel: Kernel, _choices: &[KernelSchedule], _math: Math) {}

    /// Describes the passes that a kernel runs as: one, and one more for each level of stored stages.
    fn passes(&self, kernel: Kernel) -> Vec<PassReport>;

    /// Runs a batch of one kernel `repeats` times on every cell, quiet or not, and returns the mean seconds of each pass.
    fn time(&mut self, batch: &Batch, storages: &[&dyn Storage], repeats: usize) -> Result<Vec<f64>>;
}

/// What one compiled pass is and does.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct PassReport {
    pub name: String,
    /// The choices in force.
    pub schedule: KernelSchedule,
    pub registers: Option<crate::device::Registers>,
    /// Floating-point operations, of which a fused multiply-add is two, each with the mask of the cells that need them.
    pub operations: Vec<(crate::Expr, usize)>,
    /// Bytes for each cell if each array is read or written once.
    pub bytes: usize,
    /// The generated text and the extension of a file that holds it.
    pub source: Option<(String, &'static str)>,
}

/// The measured limits of a processor.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    /// Bytes read and written each second by a large copy.
    pub bytes_per_second: f64,
    /// Operations each second by fused multiply-adds, each of which is two.
    pub operations_per_second: f64,
}
