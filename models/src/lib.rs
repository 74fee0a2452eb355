//! The grid models: phase field, Euler, shallow water and typed-in equations.

mod model;

pub use model::{Dataset, Model};
