//! `sim check`.

use serde_json::json;

use super::{BackendArgs, ConfigArgs, Context};
use crate::clock::Span;
use crate::fmm::{self, Fmm};
use crate::ranks::{Launch, split};
use crate::run::Needs;
use crate::units::{bytes, counted, extent, number};
use crate::{Result, Scenario, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    backend: BackendArgs,
    /// Plan for a grid cut into these parts, as in 2x2x1
    #[arg(long, value_name = "XxYxZ", value_parser = split::parse)]
    ranks: Option<[usize; 3]>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        self.backend.start_threads(context.ranks)?;
        let config = self.config.load()?;
        if fmm::is_chosen(&config, context.registry)? {
            return Fmm::new(config)?.without_slips()?.check(context, &self.backend);
        }
        let scenario = Scenario::new(config, context.registry)?.without_slips()?;
        let (program, ranks) = (
            scenario.program(),
            self.ranks.map_or(Launch::of_this_process()?.and_then(|launch| launch.count).unwrap_or(1), |parts| {
                parts.iter().product()
            }),
        );
        let parts = split::choose(program.grid(), program.halo(), ranks, self.ranks)?;
        // The last part is never smaller than another.
        let scenario = scenario.split(context.registry, parts, ranks - 1)?;
        let backend = self.backend.open(context.ranks)?;
        let layout = scenario.layout(&*backend);
        let needs = Needs::of(&scenario, &layout, &*backend);

        let (timing, axes) = (scenario.timing, ..layout.grid.dimensions());
        let object = json!({
            "model": layout.provenance.model,
            "backend": layout.provenance.backend,
            "grid": layout.grid.cells()[axes],
            "cells": layout.grid.whole().len(),
            "precision": layout.precision.to_string(),
            "ranks": ranks,
            "memory_bytes": needs.fields + needs.buffers,
            "dt": scenario.sections.time.as_ref().and(timing.dt),
            "stable_dt": scenario.model.stable_step(),
            "steps": timing.step_count(timing.dt).map(|steps| steps as u64),
            "frames": needs.frames.map(|frames| frames as u64),
            "output_bytes": needs.output().map(|bytes| bytes as u64),
            "disk_bytes": needs.disk().map(|bytes| bytes as u64),
            "fields": layout.fields,
            "diagnostics": layout.diagnostics,
        });
        let each = if ranks > 1 { format!(" for each of {} ranks", extent(&parts[axes])) } else { String::new() };
        let rows = [
            ["model", &layout.provenance.model],
            ["grid", &format!("{} cells in {}", extent(&layout.grid.cells()[axes]), layout.precision)],
            ["backend", &format!("{} ({})", layout.provenance.backend, layout.provenance.device)],
            [
                "memory",
                &format!(
                    "{} of fields and {} of output buffers{each}",
                    bytes(needs.fields as f64),
                    bytes(needs.buffers as f64)
                ),
            ],
            ["time step", &describe_step(&scenario)],
            ["end", &describe_end(&scenario)],
            ["output", &describe_output(&needs)],
            ["fields", &layout.fields.join(", ")],
            ["diagnostics", &layout.diagnostics.join(", ")],
        ]
        .map(|row| row.map(String::from));
        // The inputs of a grid that is too large are not worth reading.
        let fits = needs.check_memory(&scenario, &*backend, 1);
        if fits.is_ok() {
            scenario.survey_first_state()?.tell();
        }
        context.print(&object, console::table(&rows))?;
        fits
    }
}

fn describe_step(scenario: &Scenario) -> String {
    let Some(time) = &scenario.sections.time else { return "none".into() };
    let chosen = match (scenario.timing.dt, &time.tolerance) {
        (Some(dt), _) => format!("dt = {}", number(dt)),
        (None, Some(tolerance)) => format!("adapts to tolerance = {}", number(tolerance.0)),
        (None, None) => format!("adapts to cfl = {}", number(time.cfl.as_ref().map_or(0.0, |cfl| cfl.0))),
    };
    let remark = || scenario.model.stability_remark().unwrap_or_else(|| "the stable dt depends on the state".into());
    match scenario.model.stable_step() {
        Some(stable) => format!("{chosen}; stable up to dt = {}", number(stable)),
        None => format!("{chosen}; {}", remark()),
    }
}

fn describe_end(Scenario { timing, .. }: &Scenario) -> String {
    match (timing.end, timing.step_count(timing.dt)) {
        (Span::Steps(steps), _) => format!("after {}", counted(steps, "step")),
        (Span::Time(end), Some(steps)) => format!("t = {}, after {}", number(end), counted(steps, "step")),
        (Span::Time(end), None) => format!("t = {}", number(end)),
    }
}

fn describe_output(needs: &Needs) -> String {
    match (needs.frames, needs.output(), needs.disk()) {
        (Some(frames), Some(output), Some(disk)) => {
            format!("{} in {}; {} on the disk while it is packed", bytes(output), counted(frames, "frame"), bytes(disk))
        }
        _ => format!("{} for each frame; their number depends on the steps' length", bytes(needs.frame)),
    }
}
