//! The backend that defines what a program means: it interprets the graph, and needs no compiler.

mod levels;
mod range;
mod tape;

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use sim_core::backend::{Batch, Executor, Fold, Launch, PassReport, Storage};
use sim_core::program::Role;
use sim_core::{Backend, Error, Kernel, Layout, Program, Result, Schedule};

use crate::memory::{HostStorage, ROW_ALIGNMENT, Shared};
use tape::{Frame, RUN, Tape};

/// The interpreter. It recomputes every stage, evaluates both sides of every guard, and is always exact.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

impl Backend for Reference {
    fn name(&self) -> &'static str {
        "reference"
    }

    fn device_name(&self) -> String {
        format!("interpreter, {}", crate::host::threads_in_words())
    }

    fn row_alignment(&self) -> usize {
        ROW_ALIGNMENT
    }

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn Storage>> {
        HostStorage::allocate(layout, components)
    }

    fn compile(&self, program: &Arc<Program>, _schedule: &Schedule) -> Result<Box<dyn Executor>> {
        let tape = |(kernel, definition)| Tape::new(definition, &program.kernel_layout(kernel, ROW_ALIGNMENT));
        let (tapes, layouts) = (program.kernels().map(tape).collect(), program.field_layouts(ROW_ALIGNMENT));
        Ok(Box::new(Interpreter { program: program.clone(), layouts, tapes, fault: 0 }))
    }
}

struct Interpreter {
    program: Arc<Program>,
    /// One for each field.
    layouts: Vec<Layout>,
    tapes: Vec<Tape>,
    fault: u64,
}

impl Interpreter {
    /// Runs one launch, and returns its folds.
    fn launch(&mut self, launch: &Launch, words: &[u64], storages: &[Shared]) -> Result<Vec<u64>> {
        let (kernel, tape) = (self.program.kernel(launch.kernel), &self.tapes[launch.kernel.index()]);
        let fields: Vec<_> = launch.storages.iter().map(|&place| storages[place]).collect();
        if let Role::Transfer(transfer) = &kernel.role {
            let both = [0, 1].map(|argument| (fields[argument], self.layouts[launch.storages[argument]]));
            levels::transfer(transfer, both, kernel.footprint.fields[0].0.components(), launch.region);
            return Ok(Vec::new());
        }
        let frame = Frame {
            kernel,
            layout: &self.program.kernel_layout(launch.kernel, ROW_ALIGNMENT),
            grid: self.program.grid(),
            fields: &fields,
            row: &words[launch.row..],
        };
        // The fault's key and the check of ranges are two more maxima, after the kernel's own folds.
        let folds: Vec<_> = kernel.folds.iter().copied().chain([Fold::Max; 2]).collect();
        let nothing = || vec![0; folds.len()];
        let cells = launch.region.len();
        let mut results = (0..cells.div_ceil(RUN))
            .into_par_iter()
            .with_min_len(tape.runs_worth_a_task())
            .fold(
                || (tape.registers(), nothing()),
                |(mut registers, mut results), run| {
                    tape.run(
                        &frame,
                        &launch.region,
                        run * RUN..cells.min((run + 1) * RUN),
                        &mut registers,
                        &mut results,
                    );
                    (registers, results)
                },
            )
            .map(|(_, results)| results)
            .reduce(nothing, |a, b| {
                folds.iter().zip(a.into_iter().zip(b)).map(|(fold, (a, b))| fold.apply(a, b)).collect()
            });
        let is_out_of_range = results.pop() == Some(1);
        self.fault = self.fault.max(results.pop().unwrap_or(0));
        // A run that has failed a check is told so, as on any backend.
        if is_out_of_range && self.fault == 0 {
            return Err(Error::Invalid(format!(
                "kernel `{}` takes a reciprocal or a root of a number outside the range from 1e-290 to 1e300",
                kernel.name
            )));
        }
        Ok(results)
    }
}

impl Executor for Interpreter {
    fn submit(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<()> {
        self.reduce(batch, storages).map(drop)
    }

    fn reduce(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<Vec<u64>> {
        let storages = Shared::all(storages, &self.layouts)?;
        batch.launches.iter().try_fold(Vec::new(), |_, launch| self.launch(launch, &batch.words, &storages))
    }

    fn take_fault(&mut self) -> Result<u64> {
        Ok(std::mem::take(&mut self.fault))
    }

    fn passes(&self, kernel: Kernel) -> Vec<PassReport> {
        vec![sim_codegen::inline_report(&self.program, kernel)]
    }

    fn time(&mut self, batch: &Batch, storages: &[&dyn Storage], repeats: usize) -> Result<Vec<f64>> {
        let (start, fault) = (Instant::now(), self.fault);
        (0..repeats).try_for_each(|_| self.submit(batch, storages))?;
        self.fault = fault;
        Ok(vec![start.elapsed().as_secs_f64() / repeats as f64])
    }
}
