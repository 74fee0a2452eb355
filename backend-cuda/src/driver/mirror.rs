//! Page-locked host memory, and a second stream that copies to and from it while kernels run.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use cudarc::driver::sys;
use sim_core::device::{Buffer, Mirror};
use sim_core::{Device, Error, Result};

use super::{Cuda, Owned, check, new_stream};

pub(super) struct Pinned {
    /// Declared first: dropping it waits for the copies, which use the memory below.
    copies: Owned<sys::CUstream>,
    event: Owned<sys::CUevent>,
    host: Owned<*mut c_void>,
    buffer: Box<dyn Buffer>,
    address: sys::CUdeviceptr,
}

impl Pinned {
    pub fn new(device: &Cuda, bytes: usize) -> Result<Self> {
        let buffer = device.allocate(bytes)?;
        let host = get!(null_mut(), cuMemHostAlloc(bytes.max(1), 0))
            .map_err(|_| Error::OutOfMemory { bytes: bytes as u64, device: "the host's page-locked memory".into() })?;
        let host = device.own(host, |host| call!(cuMemFreeHost(host)));
        // SAFETY: this many bytes were just allocated.
        unsafe { host.value.cast::<u8>().write_bytes(0, bytes) };
        let event = get!(null_mut(), cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        let event = device.own(event, |event| call!(cuEventDestroy_v2(event)));
        let end = |stream| call!(cuStreamSynchronize(stream)).and(call!(cuStreamDestroy_v2(stream)));
        Ok(Self { copies: device.own(new_stream()?, end), event, host, address: device.address(&*buffer, 0)?, buffer })
    }

    /// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
    fn order(&self, earlier: sys::CUstream, later: sys::CUstream) -> Result<()> {
        call!(cuEventRecord(self.event.value, earlier))?;
        call!(cuStreamWaitEvent(later, self.event.value, 0))
    }

    /// Where a range begins on the host and on the device.
    fn ends(&self, range: &Range<usize>) -> (*mut c_void, sys::CUdeviceptr) {
        assert!(range.start <= range.end && range.end <= self.buffer.bytes(), "a copy leaves its mirror");
        (self.host.value.wrapping_byte_add(range.start), self.address + range.start as u64)
    }
}

impl Mirror for Pinned {
    fn buffer(&self) -> &dyn Buffer {
        &*self.buffer
    }

    fn start_download(&mut self, range: Range<usize>) -> Result<()> {
        let (kernels, (host, device)) = (self.copies.context.enter()?, self.ends(&range));
        self.order(kernels, self.copies.value)?;
        call!(cuMemcpyDtoHAsync_v2(host, device, range.len(), self.copies.value))
    }

    fn host(&mut self) -> Result<&mut [u8]> {
        self.copies.context.enter()?;
        call!(cuStreamSynchronize(self.copies.value))?;
        // SAFETY: the bytes are initialised, no copy is under way, and none can start while they are borrowed.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host.value.cast(), self.buffer.bytes()) })
    }

    fn start_upload(&mut self, range: Range<usize>) -> Result<()> {
        let (kernels, (host, device)) = (self.copies.context.enter()?, self.ends(&range));
        call!(cuMemcpyHtoDAsync_v2(device, host, range.len(), self.copies.value))?;
        self.order(self.copies.value, kernels)
    }
}
