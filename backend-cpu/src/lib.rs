//! The two backends that run on the host's processor: the reference interpreter and the SIMD engine.

mod engine;
mod host;
mod memory;
mod reference;

pub use engine::{Cpu, CpuProvider};
#[doc(hidden)]
pub use host::Vectors;
pub use reference::{Reference, ReferenceProvider};
