//! Thermodynamics of alloys. This crate is shared among the crates of `sim` only, and may change in any release.
