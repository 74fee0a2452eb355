//! End-to-end tests of the `sim` command and library. They are modules of one program, which is linked once.

mod support;

mod benchmarking;
mod clusters;
mod commands;
mod diagnostics;
mod docs;
mod earlier_release;
mod equations;
mod euler;
mod extending;
mod flows;
mod fmm;
mod grains;
mod inputs;
mod jobs;
mod keeping;
mod mpi;
mod phasefield;
mod plotting;
mod properties;
mod quiet_cells;
mod readers;
mod resuming;
mod running;
mod scenarios;
mod schedules;
mod schema;
mod shallow_water;
mod single_precision;
mod steady;
mod steering;
mod stopping;
mod sweeping;
mod time_steps;
