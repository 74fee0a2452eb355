//! The crate against reference data, closed forms and damaged files.

mod damage;
mod equilibria;
mod freezing;
mod reader;
mod reference;
mod support;
mod tables;
