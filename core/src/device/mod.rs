//! Direct access to a GPU, for work that does not fit stages. A [`Device`] is also all that a new GPU has to implement.
//!
//! One kernel text serves CUDA and OpenCL. It is C, with these words defined for it:
//!
//! | word | meaning |
//! |---|---|
//! | `KERNEL`, `FUNCTION` | begin an entry point (`KERNEL void name(…)`) and a helper |
//! | `GLOBAL`, `SHARED` | qualify a pointer to device memory, and an array that a block shares |
//! | `i32`, `u32`, `i64`, `u64` | integers |
//! | `THREAD_X`, `BLOCK_X`, `BLOCK_SIZE_X`, `BLOCK_COUNT_X` | a thread's place, as `u32`; also with `_Y` and `_Z` |
//! | `BARRIER()` | waits for the block's threads |
//! | `ATOMIC_ADD(p, v)`, `ATOMIC_MAX(p, v)` | on a `GLOBAL u64 *` |
//! | `KEEP(x)` | hides the value of a `u32` variable from the optimiser |
//!
//! Products are never fused unless the text calls `fma`. Work runs in the order in which it is queued.

mod dialect;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use dialect::Dialect;

use crate::Result;

/// The language that a device compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// CUDA C.
    Cuda,
    /// OpenCL C.
    OpenCl,
}

/// What a device is, and its limits.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The name that its maker gives it.
    pub name: String,
    /// The language that it compiles, or the nearer one if it has [a dialect](Device::dialect) of its own.
    pub language: Language,
    /// Its architecture and the versions of its driver and compiler.
    pub version: String,
    /// False for an OpenCL device that is the host's processor.
    pub is_gpu: bool,
    /// Bytes of memory.
    pub memory: u64,
    /// Multiprocessors or cores.
    pub compute_units: usize,
    /// The most threads in a block.
    pub max_threads: usize,
    /// The most threads along each axis of a block.
    pub max_block: [usize; 3],
    /// The most bytes of `SHARED` arrays in a kernel.
    pub max_shared_bytes: usize,
    /// Whether f32 division and square root are correctly rounded and subnormals are kept.
    pub exact_f32: bool,
}

/// Device memory, freed on drop.
pub trait Buffer: Any + Send + Sync {
    /// Its size.
    fn bytes(&self) -> usize;
}

/// A compiled entry point.
pub trait Function: Any + Send + Sync {
    /// The most threads in a block that it can be launched with.
    fn max_threads(&self) -> usize;

    /// Its use of registers, if the device tells.
    fn registers(&self) -> Option<Registers>;
}

/// What one thread of a kernel needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// 32-bit registers.
    pub count: usize,
    /// Bytes that did not fit them.
    pub spilled_bytes: usize,
}

/// One argument of an entry point.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// A `GLOBAL` pointer.
    Buffer(&'a dyn Buffer),
    /// An `i32`.
    I32(i32),
    /// A `u32`.
    U32(u32),
    /// An `i64`.
    I64(i64),
    /// A `u64`.
    U64(u64),
    /// A `double`.
    F64(f64),
}

/// How many threads to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Threads {
    /// Blocks along each axis.
    pub blocks: [usize; 3],
    /// Threads along each axis of a block.
    pub block: [usize; 3],
}

impl Threads {
    /// At least `count` threads along x, in blocks of `block`.
    pub fn covering(count: usize, block: usize) -> Self {
        Self { blocks: [count.div_ceil(block).max(1), 1, 1], block: [block, 1, 1] }
    }
}

/// Launches that were recorded once and can be queued again cheaply.
pub trait Recording: Send {
    /// Queues them, with the arguments that they had.
    fn replay(&self) -> Result<()>;
}

/// A buffer, and as many bytes of host memory that the device copies to and from while it runs kernels.
///
/// Copies run in the order in which they are started.
pub trait Mirror {
    /// The device's side.
    fn buffer(&self) -> &dyn Buffer;

    /// Copies to the host after the work queued so far. Later work does not wait for this.
    fn start_download(&mut self, range: Range<usize>) -> Result<()>;

    /// Waits for the copies, but for no other work, and lends the host's bytes.
    fn host(&mut self) -> Result<&mut [u8]>;

    /// Copies to the device without waiting for the work queued so far. Later work waits for this.
    fn start_upload(&mut self, range: Range<usize>) -> Result<()>;
}

/// A GPU, or any other OpenCL device.
pub trait Device: Send + Sync {
    /// What it is.
    fn info(&self) -> &DeviceInfo;

    /// What makes kernels compile on it. By default that follows from its language.
    fn dialect(&self) -> Dialect {
        match self.info().language {
            Language::Cuda => Dialect::CUDA,
            Language::OpenCl => Dialect::OPENCL,
        }
    }

    /// Bytes of memory that are free now, or all of them if the device does not tell.
    fn free_memory(&self) -> u64;

    /// The most bytes in one buffer, if that is less than the memory.
    fn largest_buffer(&self) -> Option<u64> {
        None
    }

    /// Allocates zeroed memory.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// Copies `data` to the start of `buffer`, after the work queued so far.
    fn upload(&self, buffer: &dyn Buffer, data: &[u8]) -> Result<()>;

    /// Waits for the queued work, and fills `data` from the start of `buffer`.
    fn download(&self, buffer: &dyn Buffer, data: &mut [u8]) -> Result<()>;

    /// Compiles a text, or takes it from the kernel cache, and returns the named entry points.
    fn compile(&self, text: &str, entry_points: &[&str]) -> Result<Vec<Arc<dyn Function>>> {
        self.compile_capped(text, entry_points, None)
    }

    /// As [`Device::compile`], with a limit on each thread's registers where the compiler takes one.
    ///
    /// An implementation puts its dialect's [words](Dialect::words) before the text, and turns off the fusing of products.
    fn compile_capped(
        &self,
        text: &str,
        entry_points: &[&str],
        registers: Option<usize>,
    ) -> Result<Vec<Arc<dyn Function>>>;

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// As in C, the text must stay within its buffers and match the arguments' types. Nothing checks either, and on a
    /// device that is the host's processor a mistake corrupts the process.
    fn launch(&self, function: &dyn Function, threads: Threads, arguments: &[Argument<'_>]) -> Result<()>;

    /// Waits for the queued work.
    fn synchronize(&self) -> Result<()>;

    /// The seconds that the launches of `work` take, by the device's own clock.
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<f64>;

    /// Queues a copy from a buffer to the constant memory of a function's text, if arguments cannot point there.
    fn load_constants(&self, _function: &dyn Function, _buffer: &dyn Buffer) -> Result<()> {
        Ok(())
    }

    /// Records the launches of `work` without running them. A device that cannot returns `None`.
    fn record(&self, _work: &mut dyn FnMut() -> Result<()>) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    /// Allocates a mirror. A device that cannot copy while it computes returns `None`.
    fn mirror(&self, _bytes: usize) -> Result<Option<Box<dyn Mirror>>> {
        Ok(None)
    }
}

impl dyn Device + '_ {
    /// Allocates a buffer that holds a copy of `values`.
    pub fn buffer_of<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Box<dyn Buffer>> {
        let buffer = self.allocate(size_of_val(values))?;
        self.upload(&*buffer, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    /// Downloads a whole buffer.
    pub fn values_of<T: bytemuck::Pod>(&self, buffer: &dyn Buffer) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.bytes() / size_of::<T>()];
        self.download(buffer, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}
