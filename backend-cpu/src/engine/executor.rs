//! What the kernels of one program share, and the running of batches.

use std::sync::Arc;
use std::time::Instant;

use sim_codegen::ownership::kernels_of;
use sim_core::backend::{self, Batch, Fold, Request};
use sim_core::program::{BUSY, Role};
use sim_core::{Layout, Program, Region, Result};

use super::compile::{Compiled, compile};
use super::library::{Compiler, TileFunction};
use super::quiet::Boxes;
use super::team::run_phases;
use super::tiling::Tiling;
use crate::memory::{AlignedBytes, Origin, ROW_ALIGNMENT, Shared};

/// What one thread owns. It fills whole cache lines, which no other thread touches.
#[repr(align(128))]
struct Worker {
    buffers: AlignedBytes,
    /// The complement of the first fault's key, and then the folds.
    results: Vec<u64>,
}

/// One pass of one launch.
struct Sweep<'a> {
    function: &'a TileFunction,
    /// If it spares quiet boxes, what runs in those of each state.
    at_rest: Option<(&'a Boxes, &'a [TileFunction])>,
    tiling: Tiling,
    cells: Region,
    arrays: Vec<Origin>,
    row: &'a [u64],
}

impl Sweep<'_> {
    fn run(&self, worker: &mut Worker, task: usize) {
        let mut call = |function: &TileFunction, tile: Region| {
            let corners = [tile.lower, tile.upper, self.cells.lower, self.cells.upper];
            function.call(&self.arrays, self.row, &corners, &mut worker.buffers, &mut worker.results);
        };
        let Some((boxes, copies)) = self.at_rest else { return call(self.function, self.tiling.tile(task)) };
        boxes.cut(self.tiling.tile(task), |part, verdict| match verdict {
            BUSY => call(self.function, part),
            _ => copies.get(usize::from(verdict) - 1).into_iter().for_each(|copy| call(copy, part)),
        });
    }
}

/// What all threads finish before they go on.
enum Phase<'a> {
    Sweep(Sweep<'a>),
    Look { boxes: &'a Boxes, fields: Vec<Shared>, everywhere: bool },
    Judge { boxes: &'a Boxes, everywhere: bool },
}

pub(super) struct Engine {
    compiler: Compiler,
    program: Arc<Program>,
    /// That of the finest level, and that of each field.
    layout: Layout,
    layouts: Vec<Layout>,
    kernels: Vec<Arc<Compiled>>,
    boxes: Option<Boxes>,
    scratch: AlignedBytes,
    workers: Vec<Worker>,
}

impl Engine {
    pub fn new(compiler: Compiler, program: Arc<Program>) -> Result<Self> {
        let (layout, scratch) = (program.layout(ROW_ALIGNMENT), AlignedBytes::zeroed(0)?);
        let (boxes, layouts) = (program.rest().map(Boxes::new), program.field_layouts(ROW_ALIGNMENT));
        Ok(Self { compiler, program, layout, layouts, kernels: Vec::new(), boxes, scratch, workers: Vec::new() })
    }

    /// Sizes the scratch field and each thread's buffers.
    fn make_room(&mut self, kernels: &[Arc<Compiled>]) -> Result<()> {
        let bytes = kernels.iter().map(|kernel| kernel.generated.scratch_bytes(&self.layout)).max().unwrap_or(0);
        if self.scratch.len() as u64 != bytes {
            self.scratch = AlignedBytes::zeroed(bytes)?;
        }
        let functions = kernels.iter().flat_map(|kernel| &kernel.generated.functions);
        let buffer_bytes = functions.map(|function| function.buffer_bytes).max().unwrap_or(0);
        let words = 1 + self.program.kernels().map(|(_, kernel)| kernel.folds.len()).max().unwrap_or(0);
        let fault = self.workers.iter().map(|worker| worker.results[0]).max().unwrap_or(0);
        let worker = |_| {
            let mut results = vec![0; words + 2 * ROW_ALIGNMENT / size_of::<u64>()];
            results[0] = fault;
            Ok(Worker { buffers: AlignedBytes::zeroed(buffer_bytes as u64)?, results })
        };
        self.workers = (0..rayon::current_num_threads()).map(worker).collect::<Result<_>>()?;
        Ok(())
    }

    /// Runs those passes of each launch that `passes` lists by number, on every cell, or else all of them where needed.
    fn run_passes(&mut self, batch: &mut Batch<'_>, passes: Option<&[usize]>) -> Result<()> {
        let storages = Shared::all(&self.program, batch, &self.layouts)?;
        let origins: Vec<_> =
            storages.iter().zip(&self.layouts).map(|(storage, layout)| storage.origin(layout)).collect();
        let scratch = (self.scratch.len() > 0).then(|| Origin::of(&self.scratch, &self.layout));
        let mut phases = Vec::new();
        for launch in batch.launches() {
            let definition = self.program.kernel(launch.kernel());
            if let (Role::Survey { everywhere }, Some(boxes)) = (definition.role, &self.boxes) {
                let fields = launch.places().iter().map(|&place| storages[place]).collect();
                phases.extend([Phase::Look { boxes, fields, everywhere }, Phase::Judge { boxes, everywhere }]);
                continue;
            }
            let Compiled { generated, functions, tables, geometry, .. } = &*self.kernels[launch.kernel().index()];
            let count = generated.functions.len();
            for pass in passes.map_or_else(|| (0..count).collect(), <[usize]>::to_vec) {
                let (function, tables) =
                    (&generated.functions[pass], tables.iter().map(|words| Origin::of_table(words)));
                let fields = launch.places().iter().map(|&place| origins[place]);
                let spares = generated.at_rest.is_some() && passes.is_none() && pass + 1 == count;
                phases.push(Phase::Sweep(Sweep {
                    function: &functions[pass],
                    at_rest: self.boxes.as_ref().filter(|_| spares).map(|boxes| (boxes, &functions[count..])),
                    tiling: Tiling::new(function.reach.around(launch.region()), function, self.workers.len()),
                    cells: launch.region(),
                    arrays: tables.chain(fields).chain(scratch).collect(),
                    row: geometry.as_deref().unwrap_or(&batch.words()[launch.row()..]),
                }));
            }
        }
        let tasks = phases.iter().map(|phase| match phase {
            Phase::Sweep(sweep) => sweep.tiling.len(),
            Phase::Look { boxes, .. } | Phase::Judge { boxes, .. } => boxes.tasks(),
        });
        let layout = &self.layout;
        run_phases(&mut self.workers, &tasks.collect::<Vec<_>>(), |worker, phase, task| match &phases[phase] {
            Phase::Sweep(sweep) => sweep.run(worker, task),
            Phase::Look { boxes, fields, everywhere } => boxes.look(task, *everywhere, fields, layout),
            Phase::Judge { boxes, everywhere } => boxes.judge(task, *everywhere),
        });
        Ok(())
    }

    fn take_result(&mut self, word: usize, fold: Fold) -> u64 {
        self.workers.iter_mut().fold(0, |all, worker| fold.apply(all, std::mem::take(&mut worker.results[word])))
    }
}

impl backend::Grid for Engine {
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn backend::Kernel>>> {
        Ok(compile(&self.compiler, &self.program, requests)?.into_iter().map(|own| Arc::new(own) as _).collect())
    }

    fn adopt(&mut self, kernels: &[Arc<dyn backend::Kernel>]) -> Result<()> {
        let kernels = kernels_of(&self.program, kernels, |own: &Compiled| &own.source)?;
        // Until there is room, nothing can be launched.
        self.kernels.clear();
        self.make_room(&kernels).map(|()| self.kernels = kernels)
    }

    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.run_passes(batch, None)
    }

    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>> {
        self.run_passes(batch, None)?;
        let folds = self.program.kernel(batch.launches()[0].kernel()).folds.clone();
        Ok((1..).zip(folds).map(|(word, fold)| self.take_result(word, fold)).collect())
    }

    fn take_fault(&mut self) -> Result<Option<u64>> {
        let complement = self.take_result(0, Fold::Max);
        Ok((complement != 0).then_some(!complement))
    }

    fn time(&mut self, batch: &mut Batch<'_>, repeats: usize) -> Result<Vec<f64>> {
        let passes = self.kernels[batch.launches()[0].kernel().index()].generated.functions.len();
        let time = |pass: usize| {
            let start = Instant::now();
            self.run_passes(batch, Some(&vec![pass; repeats]))?;
            Ok(start.elapsed().as_secs_f64() / repeats as f64)
        };
        (0..passes).map(time).collect()
    }

    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        let is_used = self.kernels.iter().any(|kernel| kernel.generated.at_rest.is_some());
        Ok(self.boxes.as_ref().filter(|_| is_used).map(Boxes::verdicts))
    }
}
