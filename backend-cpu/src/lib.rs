//! The two backends that run on the host's processor: the reference interpreter and the SIMD engine.

mod engine;
mod host;
mod memory;
mod reference;

pub use engine::Cpu;
pub use reference::Reference;
#[doc(hidden)]
pub use {engine::CpuProvider, host::Vectors, reference::ReferenceProvider};
