//! The backend that defines what a program means: it interprets the graph, and needs no compiler.

mod levels;
mod range;
mod tape;

use std::sync::Arc;

use rayon::prelude::*;
use sim_codegen::ownership::{Source, kernels_of};
use sim_core::backend::{self, Batch, Fold, Launch, Processor, Provider, Request};
use sim_core::program::Role;
use sim_core::{Backend, Error, Layout, Program, Result};

use crate::memory::{HostStorage, ROW_ALIGNMENT, Shared};
use tape::{Frame, RUN, Tape};

/// Offers the `reference` backend.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceProvider;

impl Provider for ReferenceProvider {
    fn name(&self) -> &'static str {
        "reference"
    }

    fn description(&self) -> &'static str {
        "The interpreter that defines every result"
    }

    fn devices(&self) -> Result<Vec<Processor>> {
        Ok(vec![Processor::Cpu])
    }

    fn open(&self, _device: usize) -> Result<Arc<dyn Backend>> {
        Ok(Arc::new(Reference))
    }
}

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

    fn allocate(&self, layout: Layout, components: usize) -> Result<Box<dyn backend::Field>> {
        HostStorage::allocate(layout, components)
    }

    fn grid(&self, program: &Arc<Program>) -> Result<Box<dyn backend::Grid>> {
        let layouts = program.field_layouts(ROW_ALIGNMENT);
        Ok(Box::new(Interpreter { program: program.clone(), layouts, tapes: Vec::new(), fault: 0 }))
    }
}

struct Interpreter {
    program: Arc<Program>,
    /// One for each field.
    layouts: Vec<Layout>,
    tapes: Vec<Arc<Tape>>,
    /// The complement of the first fault's key, or zero.
    fault: u64,
}

impl Interpreter {
    /// Runs one launch, and returns its folds.
    fn launch(&mut self, launch: &Launch, batch: &Batch<'_>, storages: &[Shared]) -> Result<Vec<u64>> {
        let (kernel, tape) = (self.program.kernel(launch.kernel()), &self.tapes[launch.kernel().index()]);
        let fields: Vec<_> = launch.places().iter().map(|&place| storages[place]).collect();
        if let Role::Transfer(transfer) = &kernel.role {
            let both = [0, 1].map(|argument| (fields[argument], self.layouts[launch.places()[argument]]));
            levels::transfer(transfer, both, kernel.footprint.fields[0].0.components(), launch.region());
            return Ok(Vec::new());
        }
        let frame = Frame {
            kernel,
            layout: &self.program.kernel_layout(launch.kernel(), ROW_ALIGNMENT),
            fields: &fields,
            batch,
            launch,
        };
        // The fault's key and the check of ranges are two more maxima, after the kernel's own folds.
        let folds: Vec<_> = kernel.folds.iter().copied().chain([Fold::Max; 2]).collect();
        let nothing = || vec![0; folds.len()];
        let cells = launch.region().len();
        let mut results = (0..cells.div_ceil(RUN))
            .into_par_iter()
            .with_min_len(tape.runs_worth_a_task())
            .fold(
                || (tape.registers(), nothing()),
                |(mut registers, mut results), run| {
                    tape.run(
                        &frame,
                        &launch.region(),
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

impl backend::Grid for Interpreter {
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn backend::Kernel>>> {
        let tape = |&Request { kernel, .. }: &Request| {
            let layout = self.program.kernel_layout(kernel, ROW_ALIGNMENT);
            Arc::new(Tape::new(Source { program: self.program.clone(), kernel }, &layout)) as _
        };
        Ok(requests.iter().map(tape).collect())
    }

    fn adopt(&mut self, kernels: &[Arc<dyn backend::Kernel>]) -> Result<()> {
        kernels_of(&self.program, kernels, |own: &Tape| &own.source).map(|tapes| self.tapes = tapes)
    }

    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.reduce(batch).map(drop)
    }

    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>> {
        let storages = Shared::all(&self.program, batch, &self.layouts)?;
        batch.launches().iter().try_fold(Vec::new(), |_, launch| self.launch(launch, batch, &storages))
    }

    fn take_fault(&mut self) -> Result<Option<u64>> {
        let complement = std::mem::take(&mut self.fault);
        Ok((complement != 0).then_some(!complement))
    }
}
