//! The two backends that run on the host's processor: the reference interpreter and the SIMD engine.

mod host;
mod memory;
mod reference;

pub use reference::Reference;
