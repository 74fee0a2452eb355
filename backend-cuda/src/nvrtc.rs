//! Compiles CUDA text to machine code, through the kernel cache.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::LazyLock;

use cudarc::nvrtc::{result, sys};
use sim_codegen::cache::Entry;
use sim_codegen::gpu::prelude;
use sim_core::device::Language;
use sim_core::{Error, Result};

/// Contraction is off because the graph already says which products fuse.
const OPTIONS: [&str; 5] = ["--fmad=false", "--disable-warnings", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"];

/// Proof that NVRTC is there. Without it, cudarc would panic at the first call.
pub(crate) struct Compiler {
    pub version: String,
}

impl Compiler {
    pub fn load() -> Result<Self> {
        static VERSION: LazyLock<Option<String>> = LazyLock::new(|| {
            let (mut major, mut minor) = (0, 0);
            // SAFETY: this loads NVIDIA's library, and asks for its version only if that worked.
            let found =
                unsafe { sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok() };
            found.then(|| format!("NVRTC {major}.{minor}"))
        });
        let missing =
            "NVRTC (libnvrtc.so.12 or .13) was not found; put the CUDA toolkit's lib folder on LD_LIBRARY_PATH";
        Ok(Self { version: VERSION.clone().ok_or_else(|| crate::unavailable(missing))? })
    }

    /// A cubin for a compute capability such as 90.
    pub fn machine_code(&self, text: &str, capability: i32, registers: Option<usize>) -> Result<Vec<u8>> {
        let text = prelude(Language::Cuda).to_owned() + text;
        let mut options: Vec<_> = OPTIONS.map(String::from).into();
        options.push(format!("--gpu-architecture=sm_{capability}"));
        options.extend(registers.map(|most| format!("--maxrregcount={most}")));
        Entry::new("cubin", &[&text, &options.join(" "), &self.version]).get_or_build(|| compile(&text, &options))
    }
}

fn compile(text: &str, options: &[String]) -> Result<Vec<u8>> {
    let failed = |error: &dyn std::fmt::Display| Error::Compile { log: error.to_string() };
    let text = CString::new(text).map_err(|error| failed(&error))?;
    let program = result::create_program(&text, None).map_err(|error| failed(&error))?;
    // SAFETY: the program lives until the end of this block, and each buffer has the size that NVRTC asks for.
    unsafe {
        let code = result::compile_program(program, options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
        });
        let code = code.map_err(|error| {
            let log =
                result::get_program_log(program).unwrap_or_default().into_iter().map(|byte| byte.to_ne_bytes()[0]);
            failed(&format!(
                "{error}\n{}",
                String::from_utf8_lossy(&log.take_while(|&byte| byte != 0).collect::<Vec<_>>())
            ))
        });
        _ = result::destroy_program(program);
        code
    }
}
