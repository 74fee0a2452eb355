//! Compiles CUDA text to machine code, through the kernel cache.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use sim_codegen::cache::Entry;
use sim_core::device::Dialect;
use sim_core::{Error, Result};

/// Contraction is off because the graph already says which products fuse.
const OPTIONS: [&str; 5] = ["--fmad=false", "--disable-warnings", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"];

/// A machine may have several releases, of which not every one suits its GPU and its driver.
const LIBRARIES: [&str; 4] = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"];
/// The oldest compute capability that NVRTC 13 compiles for.
const OLDEST_FOR_13: i32 = 75;

type Handle = *mut c_void;

/// Calls a function of a library by its name and the types of its arguments, and fails unless it returns 0.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: these are the types in NVRTC's manual. Every pointer is to a local, to a buffer of the size that
        // NVRTC has asked for, or is a program that has not been destroyed.
        let status = unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($function).as_bytes());
            function.map(|function| function($($argument),*))
        };
        match status {
            Ok(0) => Ok(()),
            Ok(status) => Err(format!("{} failed with the status {status}", stringify!($function))),
            Err(error) => Err(error.to_string()),
        }
    }};
}

/// One release of NVRTC.
pub(crate) struct Compiler {
    library: Library,
    major: i32,
    capabilities: Vec<c_int>,
    pub version: String,
}

impl Compiler {
    /// The first release that knows this compute capability, and whose code a driver of this major version loads.
    pub fn load(capability: i32, driver: i32) -> Result<&'static Self> {
        static LOADED: [OnceLock<Option<Compiler>>; LIBRARIES.len()] = [const { OnceLock::new() }; LIBRARIES.len()];
        let found =
            || LOADED.iter().zip(LIBRARIES).filter_map(|(slot, name)| slot.get_or_init(|| Self::open(name)).as_ref());
        if let Some(compiler) = found().find(|found| found.major <= driver && found.capabilities.contains(&capability))
        {
            return Ok(compiler);
        }
        let problem = match found().next() {
            None => "NVRTC (libnvrtc.so.12 or .13) was not found".into(),
            Some(first) if first.major > driver => {
                format!("{} is newer than the driver's CUDA {driver}", first.version)
            }
            Some(first) => format!("{} cannot compile for this GPU (sm_{capability})", first.version),
        };
        let package = match driver {
            ..=11 => "nvidia-cuda-nvrtc-cu11",
            13.. if capability >= OLDEST_FOR_13 => "nvidia-cuda-nvrtc",
            _ => "nvidia-cuda-nvrtc-cu12",
        };
        Err(crate::unavailable(format!(
            "{problem}; put the lib folder of `pip install {package}`, or of that CUDA toolkit, on LD_LIBRARY_PATH"
        )))
    }

    fn open(name: &str) -> Option<Self> {
        // SAFETY: this loads NVIDIA's library, which is never unloaded.
        let library = unsafe { Library::new(name) }.ok()?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        call!(library, nvrtcVersion(&mut major => *mut c_int, &mut minor => *mut c_int)).ok()?;
        call!(library, nvrtcGetNumSupportedArchs(&mut count => *mut c_int)).ok()?;
        let mut capabilities = vec![0; count as usize];
        call!(library, nvrtcGetSupportedArchs(capabilities.as_mut_ptr() => *mut c_int)).ok()?;
        Some(Self { library, major, capabilities, version: format!("NVRTC {major}.{minor}") })
    }

    /// A cubin for a compute capability such as 90.
    pub fn machine_code(&self, text: &str, capability: i32, registers: Option<usize>) -> Result<Vec<u8>> {
        let text = Dialect::CUDA.words.to_owned() + text;
        let mut options: Vec<_> = OPTIONS.map(String::from).into();
        options.push(format!("--gpu-architecture=sm_{capability}"));
        options.extend(registers.map(|most| format!("--maxrregcount={most}")));
        let compile = || self.compile(&text, &options).map_err(|log| Error::Compile { log });
        Entry::new("cubin", &[&text, &options.join(" "), &self.version]).get_or_build(compile)
    }

    fn compile(&self, text: &str, options: &[String]) -> Result<Vec<u8>, String> {
        type Texts = *const *const c_char;
        let terminated = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (text, options) =
            (terminated(text)?, options.iter().map(|option| terminated(option)).collect::<Result<Vec<_>, _>>()?);
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (library, mut program, mut size) = (&self.library, null_mut(), 0);
        call!(library, nvrtcCreateProgram(
            &mut program => *mut Handle, text.as_ptr() => *const c_char, null() => *const c_char,
            0 => c_int, null() => Texts, null() => Texts
        ))?;
        let code = call!(library, nvrtcCompileProgram(program => Handle, options.len() as c_int => c_int, options.as_ptr() => Texts));
        let code = code.and_then(|()| {
            call!(library, nvrtcGetCUBINSize(program => Handle, &mut size => *mut usize))?;
            let mut code = vec![0; size];
            call!(library, nvrtcGetCUBIN(program => Handle, code.as_mut_ptr() => *mut u8)).map(|()| code)
        });
        let code = code.or_else(|error| {
            call!(library, nvrtcGetProgramLogSize(program => Handle, &mut size => *mut usize))?;
            let mut log = vec![0; size];
            call!(library, nvrtcGetProgramLog(program => Handle, log.as_mut_ptr() => *mut u8))?;
            Err(format!("{error}\n{}", String::from_utf8_lossy(&log).trim_end_matches('\0')))
        });
        _ = call!(library, nvrtcDestroyProgram(&mut program => *mut Handle));
        code
    }
}
