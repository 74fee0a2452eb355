//! Simulations from a TOML file, on CPU, CUDA and OpenCL, with the same bits on each.

mod backend;

pub use backend::{BackendChoice, DeviceChoice};
