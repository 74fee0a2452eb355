//! Simulations from a TOML file, on CPU, CUDA and OpenCL, with the same bits on each.
//!
//! A [`Job`] is a checked config of any model, which runs into a folder as `sim run` does. A [`Scenario`] is one of a
//! grid model. Started on a backend from [`BackendChoice`], it becomes a [`Case`], which takes steps and hands out
//! fields. An [`App`] is the whole command line, for a program that adds models or backends of its own.

mod app;
mod backend;
mod bench;
mod case;
mod cli;
mod clock;
mod commands;
mod console;
mod error;
pub mod fmm;
mod folder;
mod inputs;
mod job;
mod plot;
mod providers;
mod ranks;
mod run;
mod scenario;
mod schedule;
mod sections;
mod summary;
mod system;
mod tuning;
mod units;

pub use app::{App, main};
pub use backend::{BackendChoice, DeviceChoice};
pub use case::{Case, Goal, Value};
pub use error::{Error, Result};
pub use folder::Earlier;
pub use job::{Job, Report, RunOptions};
pub use run::{Observer, Progress};
pub use scenario::Scenario;
#[doc(inline)]
pub use sim_codegen::Gpu;
pub use sim_core::Fault;
pub use summary::Plan;
pub use {
    sim_config as config, sim_conformance as conformance, sim_core as core, sim_models as models, sim_store as store,
};
