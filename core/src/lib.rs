//! Grids, fields, expressions, stages and the traits that backends implement.
//!
//! A model computes with [`Expr`] values, which records a graph. It gathers the graph into the [`Stage`]s and
//! [`Kernel`]s of a [`Program`]. A [`Simulation`] runs that program on a [`Backend`], and every backend gives the
//! same bits.

pub mod array;
pub mod backend;
pub mod device;
mod error;
pub mod expr;
mod grid;
mod halo;
mod layout;
mod listing;
mod precision;
pub mod program;
pub mod random;
mod schedule;
mod simulation;
mod timer;
mod vector;

pub use backend::Backend;
pub use device::Device;
pub use error::{Error, Result};
pub use expr::{Expr, Param, Table, when};
pub use grid::{Grid, Offset, Region, Side, along};
pub use halo::{Halo, Message};
pub use layout::Layout;
#[doc(hidden)]
pub use listing::Listing;
pub use precision::{Precision, Real};
#[doc(hidden)]
pub use program::Level;
pub use program::{
    Action, Boundary, Field, Fill, Ghost, GhostRule, Kernel, KernelBuilder, Program, ProgramBuilder, Reduce, Reduction,
    Stage,
};
pub use schedule::{KernelSchedule, Math, Placement, Schedule};
#[doc(hidden)]
pub use simulation::Probe;
pub use simulation::{Fault, Simulation};
pub use timer::Timer;
pub use vector::Vector;
