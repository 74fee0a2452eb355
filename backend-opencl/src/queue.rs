//! Memory, launches and events on one in-order queue.
#![allow(unsafe_code)]

mod mirror;

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use ocl::core::{
    self, ArgVal, CommandQueue, Context, Event, KernelWorkGroupInfo, KernelWorkGroupInfoResult, Mem, ProfilingInfo,
};
use sim_core::device::{Argument, Buffer, DeviceInfo, Function, Mirror, Registers, Threads};
use sim_core::{Device, Error, Result};

use crate::discovery::{Found, devices};
use crate::program::Built;
use crate::{failure, unavailable};

const NO_WAIT: Option<Event> = None;
const NO_EVENT: Option<&mut Event> = None;

/// The 32-bit registers that the threads of a block share on an NVIDIA GPU.
const NVIDIA_REGISTER_FILE: usize = 1 << 16;

struct Memory {
    memory: Mem,
    bytes: usize,
}

impl Buffer for Memory {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

struct EntryPoint {
    /// A kernel holds its arguments, so setting them and launching must not interleave.
    kernel: Mutex<core::Kernel>,
    max_threads: usize,
    registers: Option<Registers>,
}

impl Function for EntryPoint {
    fn max_threads(&self) -> usize {
        self.max_threads
    }

    fn registers(&self) -> Option<Registers> {
        self.registers
    }
}

/// An OpenCL device with f64 and 64-bit atomics.
pub struct OpenCl {
    found: &'static Found,
    context: Context,
    queue: CommandQueue,
    /// While work is being timed, the events of its launches.
    events: Mutex<Option<Vec<Event>>>,
}

impl OpenCl {
    /// Opens the device with this number. GPUs come first.
    pub fn open(number: usize) -> Result<Self> {
        let all = devices()?;
        let found = all.get(number).ok_or_else(|| {
            unavailable(format!("there is no device {number}; the numbers go from 0 to {}", all.len() - 1))
        })?;
        let properties = core::ContextProperties::new().platform(found.platform);
        let context = core::create_context(Some(&properties), &[found.device], None, None).map_err(failure)?;
        let queue =
            core::create_command_queue(&context, found.device, Some(core::QUEUE_PROFILING_ENABLE)).map_err(failure)?;
        Ok(Self { found, context, queue, events: Mutex::default() })
    }

    fn max_threads(&self, kernel: &core::Kernel, registers: Option<Registers>) -> Result<usize> {
        // NVIDIA's driver answers 256 for every kernel, so there the limit comes from the registers. It does not tell
        // them for a kernel from its own cache, and then refuses too large a block at the launch.
        if self.found.is_nvidia {
            let count = registers.map_or(1, |registers| registers.count.max(1));
            return Ok((NVIDIA_REGISTER_FILE / count.next_multiple_of(8) / 128 * 128).min(self.found.info.max_threads));
        }
        match core::get_kernel_work_group_info(kernel, self.found.device, KernelWorkGroupInfo::WorkGroupSize)
            .map_err(failure)?
        {
            KernelWorkGroupInfoResult::WorkGroupSize(size) => Ok(size),
            _ => Ok(self.found.info.max_threads),
        }
    }

    fn events(&self) -> std::sync::MutexGuard<'_, Option<Vec<Event>>> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A buffer that has room for `bytes`. OpenCL itself refuses one from another context.
fn memory(buffer: &dyn Buffer, bytes: usize) -> Result<&Mem> {
    let memory = (buffer as &dyn Any).downcast_ref::<Memory>().filter(|memory| bytes <= memory.bytes);
    Ok(&memory.ok_or_else(|| Error::Invalid("a buffer is too small, or belongs to another device".into()))?.memory)
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // PoCL's threads crash if the process ends while they still compile or run.
        _ = self.synchronize();
    }
}

impl Device for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.found.info
    }

    fn free_memory(&self) -> u64 {
        self.found.info.memory
    }

    /// NVIDIA's driver states a quarter of the memory, and grants more.
    fn largest_buffer(&self) -> Option<u64> {
        (!self.found.is_nvidia).then_some(self.found.largest_buffer)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        let out_of_memory = |_| Error::OutOfMemory { bytes: bytes as u64, device: self.found.info.name.clone() };
        let words = bytes.div_ceil(size_of::<u64>()).max(1);
        // SAFETY: no host memory is given.
        let memory = unsafe { core::create_buffer::<_, u64>(&self.context, core::MEM_READ_WRITE, words, None) }
            .map_err(out_of_memory)?;
        core::enqueue_fill_buffer(&self.queue, &memory, 0u64, 0, words, NO_WAIT, NO_EVENT, None)
            .map_err(out_of_memory)?;
        Ok(Box::new(Memory { memory, bytes }))
    }

    fn upload(&self, buffer: &dyn Buffer, data: &[u8]) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        // SAFETY: the call blocks, so `data` outlives the copy.
        unsafe {
            core::enqueue_write_buffer(&self.queue, memory(buffer, data.len())?, true, 0, data, NO_WAIT, NO_EVENT)
        }
        .map_err(failure)
    }

    fn download(&self, buffer: &dyn Buffer, data: &mut [u8]) -> Result<()> {
        if data.is_empty() {
            return self.synchronize();
        }
        // SAFETY: the call blocks, so `data` outlives the copy.
        unsafe { core::enqueue_read_buffer(&self.queue, memory(buffer, data.len())?, true, 0, data, NO_WAIT, NO_EVENT) }
            .map_err(failure)
    }

    fn compile_capped(
        &self,
        text: &str,
        entry_points: &[&str],
        registers: Option<usize>,
    ) -> Result<Vec<Arc<dyn Function>>> {
        let built = Built::new(&self.context, self.found, text, registers)?;
        let find = |name: &&str| {
            let kernel = core::create_kernel(&built.program, name)
                .map_err(|_| Error::Compile { log: format!("the text has no kernel `{name}`") })?;
            let registers = built.registers(name);
            Ok(Arc::new(EntryPoint {
                max_threads: self.max_threads(&kernel, registers)?,
                kernel: Mutex::new(kernel),
                registers,
            }) as Arc<dyn Function>)
        };
        entry_points.iter().map(find).collect()
    }

    fn launch(&self, function: &dyn Function, threads: Threads, arguments: &[Argument<'_>]) -> Result<()> {
        let entry = (function as &dyn Any)
            .downcast_ref::<EntryPoint>()
            .ok_or_else(|| Error::Invalid("a kernel was compiled for another device".into()))?;
        let kernel = entry.kernel.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, argument) in (0..).zip(arguments) {
            let value = match argument {
                Argument::Buffer(buffer) => ArgVal::mem(memory(*buffer, 0)?),
                Argument::I32(value) => ArgVal::scalar(value),
                Argument::U32(value) => ArgVal::scalar(value),
                Argument::I64(value) => ArgVal::scalar(value),
                Argument::U64(value) => ArgVal::scalar(value),
                Argument::F64(value) => ArgVal::scalar(value),
            };
            core::set_kernel_arg(&kernel, index, value).map_err(failure)?;
        }
        let all = std::array::from_fn(|axis| threads.blocks[axis] * threads.block[axis]);
        let mut events = self.events();
        let event = events.as_mut().map(|events| events.push_mut(Event::null()));
        // SAFETY: every argument is set, and the text's author answers for its accesses, as `Device::launch` says.
        unsafe { core::enqueue_kernel(&self.queue, &kernel, 3, None, &all, Some(threads.block), NO_WAIT, event) }
            .map_err(failure)
    }

    fn synchronize(&self) -> Result<()> {
        core::finish(&self.queue).map_err(failure)
    }

    fn mirror(&self, bytes: usize) -> Result<Option<Box<dyn Mirror>>> {
        Ok(Some(Box::new(mirror::Mapped::new(self, bytes)?)))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        *self.events() = Some(Vec::new());
        let outcome = work().and_then(|()| self.synchronize());
        let events = self.events().take().unwrap_or_default();
        outcome?;
        let (Some(first), Some(last)) = (events.first(), events.last()) else { return Ok(0.0) };
        let clock =
            |event, moment| core::get_event_profiling_info(event, moment).and_then(|info| info.time()).map_err(failure);
        Ok(clock(last, ProfilingInfo::End)?.saturating_sub(clock(first, ProfilingInfo::Start)?) as f64 / 1e9)
    }
}
