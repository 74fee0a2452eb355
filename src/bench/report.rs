//! What `sim bench` prints.

use std::fmt;

use serde::Serialize;
use sim_core::backend::{PassReport, Roofline};
use sim_core::{Math, Placement};
use sim_store::Layout;

use crate::console::table;
use crate::units;

#[derive(Clone, Copy, Serialize)]
pub(super) struct Timing {
    /// The median of the rounds.
    ms: f64,
    ms_min: f64,
    ms_max: f64,
    /// Million cell updates each second.
    mlups: f64,
    /// Of a whole step that spares quiet cells, the share of the grid in which it does all its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_share: Option<f64>,
}

impl Timing {
    pub fn of(mut seconds: Vec<f64>, cells: usize) -> Self {
        seconds.sort_by(f64::total_cmp);
        let (last, median) = (seconds.len() - 1, (seconds[(seconds.len() - 1) / 2] + seconds[seconds.len() / 2]) / 2.0);
        Self {
            ms: 1e3 * median,
            ms_min: 1e3 * seconds[0],
            ms_max: 1e3 * seconds[last],
            mlups: cells as f64 / median / 1e6,
            busy_share: None,
        }
    }

    fn spread(&self) -> String {
        format!("±{:.1}%", 50.0 * (self.ms_max - self.ms_min) / self.ms)
    }
}

/// One pass of one kernel under one schedule.
#[derive(Serialize)]
pub(super) struct Row {
    name: String,
    kernel: String,
    launches_per_step: usize,
    placement: &'static str,
    math: &'static str,
    ordering: Option<bool>,
    block: Option<[usize; 3]>,
    march: Option<usize>,
    register_cap: Option<usize>,
    #[serde(flatten)]
    timing: Timing,
    registers: Option<usize>,
    spilled_bytes: Option<usize>,
    /// Those that this state needs, after the guards.
    operations_per_cell: f64,
    bytes_per_cell: usize,
    /// The least time that the roofline allows, over the time taken.
    roofline_share: Option<f64>,
    bound: Option<&'static str>,
    #[serde(skip)]
    pub source: Option<(String, &'static str)>,
}

impl Row {
    pub fn new(
        kernel: &str,
        pass: PassReport,
        math: Math,
        timing: Timing,
        operations: f64,
        roofline: Option<Roofline>,
    ) -> Self {
        let limits = roofline
            .map(|limits| (pass.bytes as f64 / limits.bytes_per_second, operations / limits.operations_per_second));
        Self {
            name: pass.name,
            kernel: kernel.into(),
            launches_per_step: 1,
            placement: pass.schedule.placement.map_or("auto", Placement::name),
            math: if math == Math::Fast { "fast" } else { "exact" },
            ordering: pass.schedule.ordering,
            block: pass.schedule.block,
            march: pass.schedule.march,
            register_cap: pass.schedule.registers,
            timing,
            registers: pass.registers.map(|registers| registers.count),
            spilled_bytes: pass.registers.map(|registers| registers.spilled_bytes),
            operations_per_cell: operations,
            bytes_per_cell: pass.bytes,
            roofline_share: limits.map(|(moving, computing)| moving.max(computing) * timing.mlups * 1e6),
            bound: limits.map(|(moving, computing)| if moving > computing { "memory" } else { "arithmetic" }),
            source: pass.source,
        }
    }

    /// Tells the variants of a pass apart.
    pub fn file_stem(&self) -> String {
        let marks = [
            (self.placement == "auto", "_auto"),
            (self.math == "fast", "_fast"),
            (self.ordering == Some(false), "_unordered"),
        ];
        marks.into_iter().filter(|&(applies, _)| applies).fold(self.name.clone(), |stem, (_, mark)| stem + mark)
    }

    fn table(rows: &[Row]) -> String {
        let header = [
            "kernel",
            "calls",
            "placement",
            "math",
            "ordering",
            "block",
            "march",
            "ms",
            "spread",
            "MLUP/s",
            "registers",
            "spilled",
            "flop/cell",
            "B/cell",
            "roofline",
        ];
        let known = |number: Option<usize>| number.map_or("-".into(), |number| number.to_string());
        let line = |row: &Row| {
            [
                row.name.clone(),
                row.launches_per_step.to_string(),
                row.placement.into(),
                row.math.into(),
                row.ordering.map_or("-", |ordering| if ordering { "on" } else { "off" }).into(),
                row.block.map_or("-".into(), |block| units::extent(&block)),
                known(row.march),
                significant(row.timing.ms),
                row.timing.spread(),
                significant(row.timing.mlups),
                known(row.registers),
                known(row.spilled_bytes),
                format!("{:.0}", row.operations_per_cell),
                row.bytes_per_cell.to_string(),
                row.roofline_share
                    .zip(row.bound)
                    .map_or("-".into(), |(share, bound)| format!("{:.0}% of {bound}", 100.0 * share)),
            ]
        };
        table(&[header.map(String::from)].into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>())
    }
}

/// At least four digits, and no exponent.
fn significant(value: f64) -> String {
    format!("{value:.*}", (3.0 - value.log10().floor()).clamp(0.0, 9.0) as usize)
}

#[derive(Serialize)]
pub(super) struct Guard {
    pub kernel: String,
    pub guard: String,
    /// The share of all cells that it lets through to its expensive side.
    pub share: f64,
}

pub(super) struct KernelReport {
    pub rows: Vec<Row>,
    pub variants: Vec<Row>,
    pub guards: Vec<Guard>,
}

#[derive(Serialize)]
struct Limits {
    gigabytes_per_second: f64,
    gigaflops: f64,
}

/// The figures of a model whose step is one call of an operator.
#[derive(Serialize)]
struct Operator {
    million_rhs_per_second: f64,
    output_bytes: usize,
}

#[derive(Serialize)]
pub(super) struct Report {
    model: String,
    backend: String,
    device: String,
    precision: String,
    grid: Vec<usize>,
    cells: usize,
    after_steps: u64,
    roofline: Option<Limits>,
    kernels: Vec<Row>,
    step: Timing,
    guards: Vec<Guard>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variants: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<Operator>,
}

impl Report {
    /// Each kernel comes with its launches in a step. An operator has `operator_outputs` numbers for each cell.
    pub fn new(
        layout: &Layout,
        after_steps: u64,
        roofline: Option<Roofline>,
        measured: Vec<(KernelReport, usize)>,
        step: Timing,
        operator_outputs: Option<usize>,
    ) -> Self {
        let (mut kernels, mut variants, mut guards) = (Vec::new(), Vec::new(), Vec::new());
        for (kernel, launches_per_step) in measured {
            kernels.extend(kernel.rows.into_iter().map(|row| Row { launches_per_step, ..row }));
            variants.extend(kernel.variants.into_iter().map(|row| Row { launches_per_step, ..row }));
            guards.extend(kernel.guards);
        }
        let (Layout { provenance, grid, precision, .. }, cells) = (layout, layout.grid.whole().len());
        Self {
            model: provenance.model.clone(),
            backend: provenance.backend.clone(),
            device: provenance.device.clone(),
            precision: precision.to_string(),
            grid: grid.cells()[..grid.dimensions()].to_vec(),
            cells,
            after_steps,
            roofline: roofline.map(|limits| Limits {
                gigabytes_per_second: limits.bytes_per_second / 1e9,
                gigaflops: limits.operations_per_second / 1e9,
            }),
            kernels,
            step,
            guards,
            variants,
            operator: operator_outputs.map(|outputs| Operator {
                million_rhs_per_second: outputs as f64 * step.mlups,
                output_bytes: outputs * cells * precision.bytes(),
            }),
        }
    }

    /// The variants, which include the schedule in force, or else that alone.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        if self.variants.is_empty() { self.kernels.iter() } else { self.variants.iter() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, backend, device, precision, step, .. } = self;
        let (grid, after) = (units::extent(&self.grid), units::counted(self.after_steps, "step"));
        writeln!(f, "{model}, {grid} cells in {precision}, after {after}, on {backend} ({device})")?;
        if let Some(limits) = &self.roofline {
            writeln!(
                f,
                "roofline: a copy moves {:.1} GB/s, and fused multiply-adds reach {:.1} GFLOP/s",
                limits.gigabytes_per_second, limits.gigaflops
            )?;
        }
        writeln!(f, "\n{}\n", Row::table(&self.kernels))?;
        match &self.operator {
            None => write!(
                f,
                "whole step: {} ms {}, {} MLUP/s{}",
                significant(step.ms),
                step.spread(),
                significant(step.mlups),
                step.busy_share.map_or(String::new(), |share| format!(", with {:.1}% of the grid busy", 100.0 * share))
            )?,
            Some(operator) => {
                let (rate, output) =
                    (significant(operator.million_rhs_per_second), units::bytes(operator.output_bytes as f64));
                write!(
                    f,
                    "{rate} M RHSs/s in {precision}: a round takes {} ms and writes {output}",
                    significant(step.ms)
                )?;
            }
        }
        if !self.guards.is_empty() {
            let line =
                |guard: &Guard| [guard.kernel.clone(), guard.guard.clone(), format!("{:.1}%", 100.0 * guard.share)];
            let header = ["kernel", "guard", "cells let through"].map(String::from);
            write!(f, "\n\n{}", table(&[header].into_iter().chain(self.guards.iter().map(line)).collect::<Vec<_>>()))?;
        }
        if !self.variants.is_empty() {
            write!(f, "\n\nvariants:\n{}", Row::table(&self.variants))?;
        }
        Ok(())
    }
}
