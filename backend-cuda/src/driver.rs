//! The calls to the CUDA driver. Only functions that CUDA 11.4 already had are used, since cudarc panics at a missing one.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Limit, CUfunction_attribute as Need, CUresult};
use sim_core::device::{Argument, Buffer, DeviceInfo, Function, Language, Mirror, Recording, Registers, Threads};
use sim_core::{Device, Error, Result};

use crate::nvrtc::Compiler;
use crate::unavailable;

const OLDEST_DRIVER: i32 = 11_040;

/// Calls a driver function, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the driver is loaded. Every handle passed is kept alive by its owner below, and every pointer is to a
        // local or to a slice whose length is passed with it.
        let status = unsafe { sys::$function($($argument),*) };
        check(status, stringify!($function))
    }};
}

/// Calls a driver function whose first argument receives its result.
macro_rules! get {
    ($start:expr, $function:ident($($argument:expr),*)) => {{
        let mut value = $start;
        call!($function(&mut value $(, $argument)*)).map(|()| value)
    }};
}

// After the macros, which it uses.
mod mirror;

fn check(status: CUresult, function: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(Error::Device(format!("CUDA reports {status:?} in {function}")))
    }
}

/// How many GPUs the driver sees. It fails at once, with the reason, if there is none.
pub fn device_count() -> Result<usize> {
    // SAFETY: this only tries to load NVIDIA's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable("no NVIDIA driver (libcuda.so.1) was found"));
    }
    let count =
        call!(cuInit(0)).and_then(|()| get!(0, cuDeviceGetCount())).map_err(|error| unavailable(error.to_string()))?;
    match get!(0, cuDriverGetVersion())? {
        ..OLDEST_DRIVER => Err(unavailable("the NVIDIA driver is older than CUDA 11.4")),
        _ if count == 0 => Err(unavailable("the NVIDIA driver sees no GPU")),
        _ => Ok(count as usize),
    }
}

/// Whether there is no driver, or one that works and sees no GPU.
pub(crate) fn has_no_gpu() -> bool {
    // SAFETY: this tries to load NVIDIA's library, and starts it only if that worked.
    let is_absent = unsafe { !sys::is_culib_present() || sys::cuInit(0) == CUresult::CUDA_ERROR_NO_DEVICE };
    is_absent || get!(0, cuDeviceGetCount()).is_ok_and(|count| count == 0)
}

/// A driver handle. The driver lets any thread use any of them.
#[derive(Clone, Copy)]
struct Handle<T>(*mut T);

// SAFETY: see above.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: see above.
unsafe impl<T> Sync for Handle<T> {}

/// The device's primary context, and the stream on which all work but that of mirrors is queued.
struct Context {
    device: sys::CUdevice,
    context: Handle<sys::CUctx_st>,
    stream: Handle<sys::CUstream_st>,
}

thread_local! {
    /// The stream that this thread is recording on. Other threads' work must stay out of the graph.
    static RECORDING: Cell<Option<sys::CUstream>> = const { Cell::new(None) };
}

fn new_stream() -> Result<sys::CUstream> {
    get!(null_mut(), cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
}

impl Context {
    /// Makes the context this thread's, and gives the stream.
    fn enter(&self) -> Result<sys::CUstream> {
        call!(cuCtxSetCurrent(self.context.0)).map(|()| self.stream.0)
    }

    fn synchronize(&self) -> Result<()> {
        let stream = self.enter()?;
        call!(cuStreamSynchronize(stream))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        _ = self.synchronize().and_then(|()| call!(cuStreamDestroy_v2(self.stream.0)));
        _ = call!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}

/// Something that the driver holds for us. It is released once the work that may use it is done.
struct Owned<T: Copy> {
    context: Arc<Context>,
    value: T,
    release: fn(T) -> Result<()>,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        _ = self.context.synchronize().and_then(|()| (self.release)(self.value));
    }
}

struct Memory {
    address: Owned<sys::CUdeviceptr>,
    bytes: usize,
}

impl Buffer for Memory {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

struct EntryPoint {
    function: Handle<sys::CUfunc_st>,
    module: Arc<Owned<Handle<sys::CUmod_st>>>,
    max_threads: usize,
    registers: Registers,
}

impl Function for EntryPoint {
    fn max_threads(&self) -> usize {
        self.max_threads
    }

    fn registers(&self) -> Option<Registers> {
        Some(self.registers)
    }
}

struct Graph(Owned<Handle<sys::CUgraphExec_st>>);

impl Recording for Graph {
    fn replay(&self) -> Result<()> {
        let stream = self.0.context.enter()?;
        call!(cuGraphLaunch(self.0.value.0, stream))
    }
}

/// An NVIDIA GPU.
pub struct Cuda {
    context: Arc<Context>,
    compiler: &'static Compiler,
    capability: i32,
    info: DeviceInfo,
}

impl Cuda {
    /// Opens the GPU with this number.
    pub fn open(number: usize) -> Result<Self> {
        let count = device_count()?;
        if number >= count {
            return Err(unavailable(format!("there is no device {number}; the numbers go from 0 to {}", count - 1)));
        }
        let device = get!(0, cuDeviceGet(number as i32))?;
        let limit = |limit| get!(0, cuDeviceGetAttribute(limit, device)).map(|value| value as usize);
        let capability = 10 * limit(Limit::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + limit(Limit::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        let driver = get!(0, cuDriverGetVersion())?;
        let compiler = Compiler::load(capability as i32, driver / 1000)?;
        let info = DeviceInfo {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            language: Language::Cuda,
            version: format!("sm_{capability}, CUDA {}.{}, {}", driver / 1000, driver % 1000 / 10, compiler.version),
            is_gpu: true,
            memory: get!(0, cuDeviceTotalMem_v2(device))? as u64,
            compute_units: limit(Limit::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_threads: limit(Limit::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_block: [
                limit(Limit::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                limit(Limit::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                limit(Limit::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_shared_bytes: limit(Limit::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
            exact_f32: true,
        };
        let context = get!(null_mut(), cuDevicePrimaryCtxRetain(device))?;
        call!(cuCtxSetCurrent(context))?;
        let context = Arc::new(Context { device, context: Handle(context), stream: Handle(new_stream()?) });
        Ok(Self { context, compiler, capability: capability as i32, info })
    }

    fn own<T: Copy>(&self, value: T, release: fn(T) -> Result<()>) -> Owned<T> {
        Owned { context: self.context.clone(), value, release }
    }

    /// The address of a buffer that is this device's and has room for `bytes`.
    fn address(&self, buffer: &dyn Buffer, bytes: usize) -> Result<sys::CUdeviceptr> {
        match (buffer as &dyn Any).downcast_ref::<Memory>() {
            Some(memory) if Arc::ptr_eq(&memory.address.context, &self.context) && bytes <= memory.bytes => {
                Ok(memory.address.value)
            }
            _ => Err(Error::Invalid("a buffer is too small, or belongs to another device".into())),
        }
    }

    fn entry_point<'a>(&self, function: &'a dyn Function) -> Result<&'a EntryPoint> {
        let entry = (function as &dyn Any).downcast_ref::<EntryPoint>();
        let entry = entry.filter(|entry| Arc::ptr_eq(&entry.module.context, &self.context));
        entry.ok_or_else(|| Error::Invalid("a kernel was compiled for another device".into()))
    }

    fn mark(&self) -> Result<Owned<sys::CUevent>> {
        let stream = self.context.enter()?;
        let event = self.own(get!(null_mut(), cuEventCreate(0))?, |event| call!(cuEventDestroy_v2(event)));
        call!(cuEventRecord(event.value, stream)).map(|()| event)
    }
}

impl Device for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn free_memory(&self) -> u64 {
        let mut total = 0;
        self.context
            .enter()
            .and_then(|_| get!(0, cuMemGetInfo_v2(&mut total)))
            .map_or(self.info.memory, |free| free as u64)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        let stream = self.context.enter()?;
        let address = get!(0, cuMemAlloc_v2(bytes.max(1)))
            .map_err(|_| Error::OutOfMemory { bytes: bytes as u64, device: self.info.name.clone() })?;
        let memory = Memory { address: self.own(address, |address| call!(cuMemFree_v2(address))), bytes };
        call!(cuMemsetD8Async(address, 0, bytes, stream))?;
        Ok(Box::new(memory))
    }

    fn upload(&self, buffer: &dyn Buffer, data: &[u8]) -> Result<()> {
        // Pageable memory has been staged by the time this returns, so `data` need not outlive the call.
        let (stream, address) = (self.context.enter()?, self.address(buffer, data.len())?);
        call!(cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), data.len(), stream))
    }

    fn download(&self, buffer: &dyn Buffer, data: &mut [u8]) -> Result<()> {
        let (stream, address) = (self.context.enter()?, self.address(buffer, data.len())?);
        call!(cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, data.len(), stream))?;
        self.synchronize()
    }

    fn compile_capped(
        &self,
        text: &str,
        entry_points: &[&str],
        registers: Option<usize>,
    ) -> Result<Vec<Arc<dyn Function>>> {
        let code = self.compiler.machine_code(text, self.capability, registers)?;
        self.context.enter()?;
        let module = Handle(get!(null_mut(), cuModuleLoadData(code.as_ptr().cast()))?);
        let module = Arc::new(self.own(module, |module| call!(cuModuleUnload(module.0))));
        let find = |name: &&str| {
            let missing = || Error::Compile { log: format!("the text has no kernel `{name}`") };
            let symbol = CString::new(*name).map_err(|_| missing())?;
            let function =
                get!(null_mut(), cuModuleGetFunction(module.value.0, symbol.as_ptr())).map_err(|_| missing())?;
            let need = |need| get!(0, cuFuncGetAttribute(need, function)).map(|value| value as usize);
            let registers = Registers {
                count: need(Need::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                spilled_bytes: need(Need::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            };
            let max_threads = need(Need::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            Ok(Arc::new(EntryPoint { function: Handle(function), module: module.clone(), max_threads, registers })
                as Arc<dyn Function>)
        };
        entry_points.iter().map(find).collect()
    }

    fn launch(&self, function: &dyn Function, threads: Threads, arguments: &[Argument<'_>]) -> Result<()> {
        let entry = self.entry_point(function)?;
        // The driver reads as many bytes of each word as the parameter has, and CUDA's hosts are little-endian.
        let word = |argument: &Argument<'_>| match *argument {
            Argument::Buffer(buffer) => self.address(buffer, 0),
            Argument::I32(value) => Ok(value.cast_unsigned().into()),
            Argument::U32(value) => Ok(value.into()),
            Argument::I64(value) => Ok(value.cast_unsigned()),
            Argument::U64(value) => Ok(value),
            Argument::F64(value) => Ok(value.to_bits()),
        };
        let mut words = arguments.iter().map(word).collect::<Result<Vec<u64>>>()?;
        let mut pointers: Vec<*mut c_void> = words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        // A count beyond 32 bits becomes one that the driver refuses.
        let [[gx, gy, gz], [bx, by, bz]] =
            [threads.blocks, threads.block].map(|counts| counts.map(|count| count.try_into().unwrap_or(u32::MAX)));
        let stream = RECORDING.get().map_or_else(|| self.context.enter(), Ok)?;
        call!(cuLaunchKernel(entry.function.0, gx, gy, gz, bx, by, bz, 0, stream, pointers.as_mut_ptr(), null_mut()))
    }

    fn load_constants(&self, function: &dyn Function, buffer: &dyn Buffer) -> Result<()> {
        let (module, mut bytes) = (self.entry_point(function)?.module.value.0, 0);
        let stream = RECORDING.get().map_or_else(|| self.context.enter(), Ok)?;
        let array = get!(0, cuModuleGetGlobal_v2(&mut bytes, module, c"constants".as_ptr()))?;
        let source = self.address(buffer, bytes)?;
        call!(cuMemcpyDtoDAsync_v2(array, source, bytes, stream))
    }

    fn synchronize(&self) -> Result<()> {
        self.context.synchronize()
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
        let start = self.mark()?;
        work()?;
        let end = self.mark()?;
        self.synchronize()?;
        type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;
        let mut milliseconds = 0.0;
        // SAFETY: this is the function's signature, and both events are complete. cudarc would call a newer one.
        let status = unsafe {
            sys::culib()
                .get::<Elapsed>(b"cuEventElapsedTime")
                .map(|elapsed| elapsed(&mut milliseconds, start.value, end.value))
        };
        check(status.unwrap_or(CUresult::CUDA_ERROR_NOT_FOUND), "cuEventElapsedTime")
            .map(|()| f64::from(milliseconds) / 1e3)
    }

    fn mirror(&self, bytes: usize) -> Result<Option<Box<dyn Mirror>>> {
        Ok(Some(Box::new(mirror::Pinned::new(self, bytes)?)))
    }

    fn record(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Option<Box<dyn Recording>>> {
        self.context.enter()?;
        let stream = new_stream()?;
        let graph = call!(cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED))
            .and_then(|()| {
                RECORDING.set(Some(stream));
                let outcome = work();
                RECORDING.set(None);
                let mut graph = null_mut();
                call!(cuStreamEndCapture(stream, &mut graph))?;
                let executable = outcome.and_then(|()| get!(null_mut(), cuGraphInstantiateWithFlags(graph, 0)));
                call!(cuGraphDestroy(graph)).and(executable)
            });
        call!(cuStreamDestroy_v2(stream))?;
        Ok(Some(Box::new(Graph(self.own(Handle(graph?), |graph| call!(cuGraphExecDestroy(graph.0)))))))
    }
}
