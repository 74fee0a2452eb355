//! Graph passes, schedules and source generation for the compiled backends. All but [`Gpu`] is internal to `sim`.
//!
//! A kernel goes through three passes, none of which changes a bit of its results:
//!
//! 1. `plan` decides where each stage lives, and inlines the rest. For a GPU, `sweeps` may first cut it by axis.
//! 2. `order` turns each graph into statements, with a block for each side of a guard.
//! 3. `print` writes those as C, inside the loops of `cpu` or `gpu`.

#[doc(hidden)]
pub mod cache;
mod choices;
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
pub mod levels;
mod order;
#[doc(hidden)]
pub mod ownership;
mod plan;
mod prefetch;
mod print;
mod sweeps;
mod work;

#[doc(hidden)]
pub use choices::scratch_bytes;
#[doc(inline)]
pub use gpu::Gpu;
#[doc(hidden)]
pub use work::{guards, inline_report};
