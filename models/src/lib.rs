//! The grid models: phase field, Euler, shallow water and typed-in equations.
//!
//! A model implements [`Physics`], which builds it from a config, and [`Model`], which the driver runs. [`Setup`],
//! [`Expressions`], [`Sides`] and [`Diagnostics`] read the parts of a config that all models share.

// Lets `shallow_water` name this crate as any other crate would.
extern crate self as sim_models;

mod boundary;
mod defined;
mod diagnostics;
mod equations;
pub mod euler;
mod expressions;
mod host;
mod initial;
mod lowering;
mod model;
mod parameters;
mod phasefield;
mod probe;
mod query;
mod registry;
mod setup;
mod shallow_water;
mod single_precision;
pub mod solver;
pub mod stepping;
mod totals;

pub use boundary::{Boundaries, Sides};
pub use defined::DefinedFields;
pub use diagnostics::Diagnostics;
pub use expressions::{Expressions, vector_components};
#[doc(hidden)]
pub use initial::InitialArray;
pub use initial::InitialFile;
pub use model::{Dataset, Model};
pub use parameters::Parameters;
#[doc(hidden)]
pub use phasefield::{AlloyStudy, RealAlloy, orientation_color, read_database};
#[doc(hidden)]
pub use query::Query;
pub use registry::{Physics, Registry};
#[doc(hidden)]
pub use registry::{Plan, Registration, chosen_model};
#[doc(hidden)]
pub use setup::Tolerance;
pub use setup::{DataFiles, Setup};
pub use totals::Totals;
