//! Host memory that the driver has allocated, and so may lock, and a second queue that copies to and from it.

use std::ops::Range;

use ocl::core::{self, CommandQueue, Event, Mem, MemMap};
use sim_core::device::{Buffer, Mirror};
use sim_core::{Device, Error, Result};

use super::{NO_EVENT, NO_WAIT, OpenCl, memory};
use crate::failure;

pub(super) struct Mapped {
    kernels: CommandQueue,
    copies: CommandQueue,
    buffer: Box<dyn Buffer>,
    /// It stays mapped, and no command names it.
    pages: Mem,
    host: MemMap<u8>,
}

impl Mapped {
    pub fn new(device: &OpenCl, bytes: usize) -> Result<Self> {
        let out_of_memory =
            |_| Error::OutOfMemory { bytes: bytes as u64, device: "the host's page-locked memory".into() };
        let (buffer, kernels) = (device.allocate(bytes)?, device.queue.clone());
        let copies = core::create_command_queue(&device.context, device.found.device, None).map_err(failure)?;
        let (flags, access) = (core::MEM_READ_WRITE | core::MEM_ALLOC_HOST_PTR, core::MAP_READ | core::MAP_WRITE);
        // SAFETY: no host memory is given. The mapping blocks, and is of the whole buffer, which is then initialised.
        unsafe {
            let pages = core::create_buffer::<_, u8>(&device.context, flags, bytes, None).map_err(out_of_memory)?;
            let mut host: MemMap<u8> =
                core::enqueue_map_buffer(&copies, &pages, true, access, 0, bytes, NO_WAIT, NO_EVENT)
                    .map_err(out_of_memory)?;
            host.as_mut_ptr().write_bytes(0, bytes);
            Ok(Self { kernels, copies, buffer, pages, host })
        }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        _ = core::enqueue_unmap_mem_object(&self.copies, &self.pages, &self.host, NO_WAIT, NO_EVENT);
        _ = core::finish(&self.copies);
    }
}

/// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
fn order(earlier: &CommandQueue, later: &CommandQueue) -> Result<()> {
    let mut event = Event::null();
    core::enqueue_marker_with_wait_list(earlier, NO_WAIT, Some(&mut event), None).map_err(failure)?;
    core::flush(earlier).map_err(failure)?;
    core::enqueue_barrier_with_wait_list(later, Some(&event), NO_EVENT, None).map_err(failure)
}

impl Mirror for Mapped {
    fn buffer(&self) -> &dyn Buffer {
        &*self.buffer
    }

    fn start_download(&mut self, range: Range<usize>) -> Result<()> {
        order(&self.kernels, &self.copies)?;
        let (buffer, start) = (memory(&*self.buffer, range.end)?, range.start);
        // SAFETY: the mapping is as long as the buffer. It is lent and unmapped only after the copies are done.
        unsafe {
            let host = &mut self.host.as_slice_mut(range.end)[range];
            core::enqueue_read_buffer(&self.copies, buffer, false, start, host, NO_WAIT, NO_EVENT).map_err(failure)?;
        }
        core::flush(&self.copies).map_err(failure)
    }

    fn host(&mut self) -> Result<&mut [u8]> {
        // A driver may hold kernels back until it is told to start them.
        core::flush(&self.kernels).and_then(|()| core::finish(&self.copies)).map_err(failure)?;
        // SAFETY: the bytes are initialised, no copy is under way, and none can start while they are borrowed.
        Ok(unsafe { self.host.as_slice_mut(self.buffer.bytes()) })
    }

    fn start_upload(&mut self, range: Range<usize>) -> Result<()> {
        let (buffer, start) = (memory(&*self.buffer, range.end)?, range.start);
        // SAFETY: as for a download.
        unsafe {
            let host = &self.host.as_slice(range.end)[range];
            core::enqueue_write_buffer(&self.copies, buffer, false, start, host, NO_WAIT, NO_EVENT).map_err(failure)?;
        }
        order(&self.copies, &self.kernels)
    }
}
