//! Builds OpenCL text, through the kernel cache.

use std::ffi::CString;

use ocl::core::{self, Context, Program, ProgramBuildInfo, ProgramInfo, ProgramInfoResult};
use sim_codegen::cache::Entry;
use sim_core::device::{Dialect, Registers};
use sim_core::{Error, Result};

use crate::discovery::Found;
use crate::failure;

pub(crate) struct Built {
    pub program: Program,
    log: String,
}

impl Built {
    pub fn new(context: &Context, found: &Found, text: &str, registers: Option<usize>) -> Result<Self> {
        let text = Dialect::OPENCL.words.to_owned() + text;
        let mut options = vec!["-w".to_owned()];
        options.extend(found.info.exact_f32.then(|| "-cl-fp32-correctly-rounded-divide-sqrt".into()));
        options.extend(found.is_nvidia.then(|| "-cl-nv-verbose".into()));
        options.extend(registers.filter(|_| found.is_nvidia).map(|most| format!("-cl-nv-maxrregcount={most}")));
        let options = options.join(" ");
        let c_string = |text: &str| CString::new(text).map_err(|error| Error::Compile { log: error.to_string() });
        let build = |program: Program| {
            let outcome = core::build_program(&program, Some(&[found.device]), &c_string(&options)?, None, None);
            outcome.map(|()| program).map_err(|error| Error::Compile { log: error.to_string() })
        };

        // An entry is the compiler's log, a zero, and the binary.
        let entry = Entry::new("clbin", &[&text, &options, &found.info.name, &found.info.version]);
        let cached = entry.read().and_then(|content| {
            let (log, binary) = content.split_at(content.iter().position(|&byte| byte == 0)?);
            let program =
                build(core::create_program_with_binary(context, &[found.device], &[&binary[1..]]).ok()?).ok()?;
            Some(Self { program, log: String::from_utf8_lossy(log).into() })
        });
        if let Some(built) = cached {
            return Ok(built);
        }
        let program = build(core::create_program_with_source(context, &[c_string(&text)?]).map_err(failure)?)?;
        let log = core::get_program_build_info(&program, found.device, ProgramBuildInfo::BuildLog)
            .map_err(failure)?
            .to_string()
            .replace('\0', "");
        // PoCL keeps a cache of its own, and would compile every kernel a second time to make a binary.
        if found.info.is_gpu
            && let Ok(ProgramInfoResult::Binaries(binaries)) = core::get_program_info(&program, ProgramInfo::Binaries)
        {
            entry.write(&[log.as_bytes(), &[0], &binaries.concat()].concat());
        }
        Ok(Self { program, log })
    }

    /// What NVIDIA's compiler reports for a kernel.
    pub fn registers(&self, kernel: &str) -> Option<Registers> {
        registers_in_log(&self.log, kernel)
    }
}

fn registers_in_log(log: &str, kernel: &str) -> Option<Registers> {
    let (_, report) = log.split_once(&format!("entry function '{kernel}'"))?;
    let number_before = |words: &str| report.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
    Some(Registers { count: number_before(" registers")?, spilled_bytes: number_before(" bytes stack frame")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_read_from_the_kernels_own_lines() {
        let log = "ptxas info    : Compiling entry function 'k1' for 'sm_90'\n\
                   ptxas         .     0 bytes stack frame, 0 bytes spill stores\nptxas info    : Used 32 registers\n\
                   ptxas info    : Compiling entry function 'k0' for 'sm_90'\n\
                   ptxas         .     24 bytes stack frame, 20 bytes spill stores\nptxas info    : Used 168 registers, used 1 barriers\n";
        assert_eq!(registers_in_log(log, "k0"), Some(Registers { count: 168, spilled_bytes: 24 }));
        assert_eq!(registers_in_log(log, "k2"), None);
    }
}
