//! Compiles generated C with the system's compiler, loads it, and calls it.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use sim_codegen::cache::Entry;
use sim_core::{Error, Result};

use crate::host::Vectors;
use crate::memory::{AlignedBytes, Origin};

/// Contraction is off because the graph already says which products fuse.
const FLAGS: &[&str] =
    &["-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fPIC", "-shared", "-w"];

/// These keep gcc from undoing the order of the statements, and from turning trees of masks into chains.
const GCC_FLAGS: &[&str] = &["-fno-tree-ter", "-fno-tree-reassoc"];

#[derive(Clone, Debug)]
pub(super) struct Compiler {
    command: OsString,
    version: String,
    pub vectors: Vectors,
}

impl Compiler {
    /// Finds `SIM_CC`, or else `cc`.
    pub fn find(vectors: Vectors) -> Result<Self> {
        let command = std::env::var_os("SIM_CC").filter(|command| !command.is_empty()).unwrap_or_else(|| "cc".into());
        match Command::new(&command).arg("--version").stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => {
                Ok(Self { command, version: String::from_utf8_lossy(&output.stdout).into(), vectors })
            }
            _ => {
                let reason = format!(
                    "the C compiler `{}` does not run; install gcc or clang, or name one in SIM_CC",
                    command.display()
                );
                Err(Error::Unavailable { backend: "cpu", reason })
            }
        }
    }

    /// Loads the first `count` functions of a text, from the cache if they are there. Those that run seldom
    /// may be compiled `hastily`, which gives the same bits.
    pub fn functions(&self, text: &str, count: usize, hastily: bool) -> Result<Vec<TileFunction>> {
        let flags = [
            FLAGS,
            if hastily { &["-Og"] } else { &[] },
            self.vectors.flags,
            if self.version.contains("Free Software Foundation") { GCC_FLAGS } else { &[] },
        ]
        .concat();
        let entry = Entry::new("so", &[text, &flags.join(" "), &self.version, std::env::consts::ARCH]);
        if let Some(functions) = entry.verified_path().and_then(|path| load(path, count).ok()) {
            return Ok(functions);
        }
        let failed = |error: std::io::Error| Error::Compile {
            log: format!("cannot run `{}` in a temporary folder: {error}", self.command.display()),
        };
        let folder = tempfile::Builder::new().prefix("sim-kernel").tempdir().map_err(failed)?;
        let (source, library) = (folder.path().join("kernel.c"), folder.path().join("kernel.so"));
        std::fs::write(&source, text).map_err(failed)?;
        let mut command = Command::new(&self.command);
        let output = command
            .args(flags)
            .arg(&source)
            .arg("-o")
            .arg(&library)
            .arg("-lm")
            .stdin(Stdio::null())
            .output()
            .map_err(failed)?;
        if !output.status.success() {
            return Err(Error::Compile {
                log: format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)),
            });
        }
        entry.write(&std::fs::read(&library).map_err(failed)?);
        // Either folder may be on a file system that forbids running code.
        load(&library, count).or_else(|error| entry.verified_path().map_or(Err(error), |path| load(path, count)))
    }
}

type Signature = unsafe extern "C" fn(*const Origin, *const u64, *const i64, *mut u8, *mut u64);

/// A generated function, which keeps its library loaded.
#[derive(Clone)]
pub(super) struct TileFunction {
    address: Signature,
    _library: Arc<libloading::Library>,
}

fn load(path: &Path, count: usize) -> Result<Vec<TileFunction>> {
    let failed = |error: libloading::Error| Error::Compile { log: format!("cannot load {}: {error}", path.display()) };
    // SAFETY: the library is generated here, or has the checksum of one that was, and has no initialisers.
    let library = Arc::new(unsafe { libloading::Library::new(path) }.map_err(failed)?);
    let function = |number: usize| {
        // SAFETY: every generated function has this signature.
        let address = *unsafe { library.get::<Signature>(format!("k{number}").as_bytes()) }.map_err(failed)?;
        Ok(TileFunction { address, _library: library.clone() })
    };
    (0..count).map(function).collect()
}

impl TileFunction {
    /// Computes one tile. The arguments are described in [`sim_codegen::cpu`].
    ///
    /// They must be the ones that the function was generated for. The engine sees to that: it checks each storage's
    /// layout and sizes the buffers, and the program has checked that its stencils stay within the halo.
    pub fn call(
        &self,
        arrays: &[Origin],
        row: &[u64],
        corners: &[[i64; 3]; 4],
        buffers: &mut AlignedBytes,
        results: &mut [u64],
    ) {
        // SAFETY: as above. Tiles of one launch write disjoint cells, and read none that another writes.
        unsafe {
            (self.address)(
                arrays.as_ptr(),
                row.as_ptr(),
                corners.as_ptr().cast(),
                buffers.start(),
                results.as_mut_ptr(),
            )
        }
    }
}
