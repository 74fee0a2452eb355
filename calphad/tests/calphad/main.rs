//! The crate against reference data, closed forms and damaged files.

mod reference;
mod support;
