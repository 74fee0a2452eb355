//! What `sim check` says of a grid model.

use serde_json::json;
use sim_core::Backend;

use super::Needs;
use crate::clock::Span;
use crate::summary::{Plan, Summary};
use crate::units::{bytes, counted, extent, number};
use crate::{Result, Scenario, console};

impl Scenario {
    /// What this part of the grid will need, and whether it fits the memory.
    pub(crate) fn plan(&self, backend: &dyn Backend) -> Result<(Plan, Result<()>)> {
        let layout = self.layout(backend);
        let (needs, parts) = (Needs::of(self, &layout, backend), layout.grid.parts());
        let ranks: usize = parts.iter().product();
        let (memory_bytes, output_bytes) = (needs.fields + needs.buffers, needs.output().map(|bytes| bytes as u64));

        let (timing, axes) = (&self.timing, ..layout.grid.dimensions());
        let object = json!({
            "model": layout.provenance.model,
            "backend": layout.provenance.backend,
            "grid": layout.grid.cells()[axes],
            "cells": layout.grid.whole().len(),
            "precision": layout.precision.to_string(),
            "ranks": ranks,
            "memory_bytes": memory_bytes,
            "dt": self.sections.time.as_ref().and(timing.dt),
            "stable_dt": self.model.stable_step(),
            "steps": timing.step_count(timing.dt).map(|steps| steps as u64),
            "frames": needs.frames.map(|frames| frames as u64),
            "output_bytes": output_bytes,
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
            ["time step", &describe_step(self)],
            ["end", &describe_end(self)],
            ["output", &describe_output(&needs)],
            ["fields", &layout.fields.join(", ")],
            ["diagnostics", &layout.diagnostics.join(", ")],
        ]
        .map(|row| row.map(String::from));
        // The inputs of a grid that is too large are not worth reading.
        let fits = needs.check_memory(self, backend, 1);
        if fits.is_ok() {
            self.survey_first_state()?.tell();
        }
        Ok((Plan { memory_bytes, output_bytes, summary: Summary::new(&object, console::table(&rows))? }, fits))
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

fn describe_end(Scenario { timing, setup, .. }: &Scenario) -> String {
    let end = match (timing.end, timing.step_count(timing.dt)) {
        (Span::Time(f64::INFINITY), _) => return "when time.until holds".into(),
        (Span::Steps(steps), _) => format!("after {}", counted(steps, "step")),
        (Span::Time(end), Some(steps)) => format!("t = {}, after {}", number(end), counted(steps, "step")),
        (Span::Time(end), None) => format!("t = {}", number(end)),
    };
    if setup.until.is_some() { format!("{end}, or sooner when time.until holds") } else { end }
}

fn describe_output(needs: &Needs) -> String {
    match (needs.frames, needs.output(), needs.disk()) {
        (Some(frames), Some(output), Some(disk)) => {
            format!("{} in {}; {} on the disk while it is packed", bytes(output), counted(frames, "frame"), bytes(disk))
        }
        _ => format!("{} for each frame; their number depends on how the run goes", bytes(needs.frame)),
    }
}
