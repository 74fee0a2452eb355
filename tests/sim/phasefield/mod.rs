//! The model `phasefield`.

mod behaviour;
mod physics;
mod reference;
