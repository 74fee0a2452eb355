//! Thermodynamics of alloys: TDB databases, Gibbs energies, equilibria, the Scheil path, and the tables in temperature
//! that a phase-field model needs. `docs/calphad.md` has the syntax and the mathematics.
//!
//! This crate is shared among the crates of `sim` only, and may change in any release.
//!
//! Units are SI, and energies are in J per mole of atoms. A composition lists the mole fractions of the solutes.
//! Results have the same bits on every machine.
//!
//! ```
//! use sim_calphad::{Database, Freezing, System, shipped};
//!
//! let database = Database::parse(shipped("al-zn").unwrap().as_bytes(), "al-zn")?;
//! let system = System::new(&database, "Al", &["Zn"], &["LIQUID", "FCC_A1"])?;
//! let freezing = Freezing::new(&system, 0, &[0.1], 800.0)?;
//! assert!((freezing.liquidus().temperature - 896.78).abs() < 0.01);
//! let table = freezing.table(800.0, 900.0)?;
//! assert!(table.fit_error < 0.1);
//! # Ok::<(), sim_calphad::Error>(())
//! ```
#![doc(hidden)]

mod diagram;
mod energy;
mod equilibrium;
mod error;
mod freezing;
mod matrix;
mod system;
mod tdb;

pub use diagram::TieLine;
pub use equilibrium::{Equilibrium, PhaseAmount};
pub use error::{Error, ErrorKind, Result};
pub use freezing::{Freezing, Front, Liquidus, PhaseRow, Row, ScheilPoint, Table};
pub use matrix::common_modes;
pub use system::System;
pub use tdb::{Database, Element, PhaseSummary};

/// The gas constant in J/(mol K), as databases round it.
const R: f64 = 8.3145;

/// The names of the databases that [`shipped`] knows.
pub const SHIPPED: [&str; 2] = ["al-zn", "pb-sn"];

/// The text of a database that is built in. Case is ignored.
pub fn shipped(name: &str) -> Option<&'static str> {
    let texts = [include_str!("../databases/al-zn.tdb"), include_str!("../databases/pb-sn.tdb")];
    SHIPPED.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|index| texts[index])
}
