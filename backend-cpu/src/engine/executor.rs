//! The compiled kernels of one program, and the running of batches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use sim_codegen::cpu::{Generated, unit};
use sim_codegen::{choices_for, levels};
use sim_core::backend::{Batch, Executor, Fold, PassReport, Storage};
use sim_core::program::{BUSY, Role};
use sim_core::{Kernel, KernelSchedule, Layout, Math, Program, Region, Result, Schedule};

use super::library::{Compiler, TileFunction};
use super::quiet::Boxes;
use super::team::run_phases;
use super::tiling::Tiling;
use crate::memory::{AlignedBytes, Origin, ROW_ALIGNMENT, Shared};

/// A function of more text than this is compiled alone, beside the others. Smaller ones share a compiler's start-up.
const LARGE_TEXT: usize = 20_000;
/// With more text than this, a kernel that sets up or derives fields takes longer to optimise than to run.
const HUGE_TEXT: usize = 100_000;
/// Roughly the instructions that a transfer takes for a vector of cells.
const TRANSFER_COST: usize = 40;

struct Compiled {
    generated: Generated,
    /// One for each of [`Generated::all_functions`].
    functions: Vec<TileFunction>,
    /// What a transfer reads in place of its launch's words.
    geometry: Option<Vec<u64>>,
}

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
    kernels: Vec<Compiled>,
    boxes: Option<Boxes>,
    scratch: AlignedBytes,
    workers: Vec<Worker>,
}

impl Engine {
    pub fn new(compiler: Compiler, program: Arc<Program>, schedule: &Schedule) -> Result<Self> {
        let (layout, scratch) = (program.layout(ROW_ALIGNMENT), AlignedBytes::zeroed(0)?);
        let (boxes, layouts) = (program.rest().map(Boxes::new), program.field_layouts(ROW_ALIGNMENT));
        let mut engine =
            Self { compiler, program, layout, layouts, kernels: Vec::new(), boxes, scratch, workers: Vec::new() };
        let requests: Vec<_> =
            engine.program.kernels().map(|(kernel, definition)| (kernel, choices_for(definition, schedule))).collect();
        engine.kernels = engine.compile(&requests)?;
        engine.make_room()?;
        Ok(engine)
    }

    fn compile(&self, requests: &[(Kernel, (KernelSchedule, Math))]) -> Result<Vec<Compiled>> {
        let (program, compiler) = (&self.program, &self.compiler);
        let generate = |&(kernel, (choices, math)): &(Kernel, _)| {
            let layout = program.kernel_layout(kernel, ROW_ALIGNMENT);
            let mut generated = Generated::new(program, kernel, &layout, compiler.vectors.bytes, choices, math)?;
            if let Role::Transfer(transfer) = program.kernel(kernel).role {
                let function = &mut generated.functions[0];
                (function.text, function.cost) = (levels::tile_function(transfer.is_restriction), TRANSFER_COST);
            }
            Ok(generated)
        };
        let generated: Vec<_> = requests.par_iter().map(generate).collect::<Result<_>>()?;

        let mut units = BTreeMap::<_, Vec<&str>>::new();
        for (&(kernel, _), generated) in requests.iter().zip(&generated) {
            let runs_seldom =
                program.kernel(kernel).role == Role::Auxiliary && !program.kernel(kernel).stores.is_empty();
            for function in generated.all_functions() {
                let size = function.text.len();
                let key =
                    (function.lanes, runs_seldom && size > HUGE_TEXT, (size > LARGE_TEXT).then_some(&function.text));
                let texts = units.entry(key).or_default();
                if !texts.contains(&&*function.text) {
                    texts.push(&function.text);
                }
            }
        }
        let load = |(&(lanes, hastily, _), texts): (&(_, _, _), &Vec<&str>)| {
            let functions = compiler.functions(&unit(program.precision(), lanes, texts), texts.len(), hastily)?;
            Ok(texts.iter().map(|text| (lanes, text.to_string())).zip(functions).collect::<Vec<_>>())
        };
        let loaded: Vec<_> =
            units.iter().collect::<Vec<_>>().into_par_iter().with_max_len(1).map(load).collect::<Result<_>>()?;
        let loaded: BTreeMap<_, _> = loaded.into_iter().flatten().collect();
        let pair_up = |(generated, &(kernel, _)): (Generated, &(Kernel, _))| {
            let functions = generated
                .all_functions()
                .map(|function| loaded[&(function.lanes, function.text.clone())].clone())
                .collect();
            let geometry = match &program.kernel(kernel).role {
                Role::Transfer(transfer) => Some(levels::geometry(program, kernel, transfer, ROW_ALIGNMENT)),
                _ => None,
            };
            let geometry = geometry.map(|numbers| numbers.into_iter().map(i64::cast_unsigned).collect());
            Compiled { generated, functions, geometry }
        };
        Ok(generated.into_iter().zip(requests).map(pair_up).collect())
    }

    /// Sizes the scratch field and each thread's buffers for the present kernels.
    fn make_room(&mut self) -> Result<()> {
        let bytes = self.kernels.iter().map(|kernel| kernel.generated.scratch_bytes(&self.layout)).max().unwrap_or(0);
        if self.scratch.len() as u64 != bytes {
            self.scratch = AlignedBytes::zeroed(bytes)?;
        }
        let functions = self.kernels.iter().flat_map(|kernel| &kernel.generated.functions);
        let buffer_bytes = functions.map(|function| function.buffer_bytes).max().unwrap_or(0);
        let words = 1 + self.program.kernels().map(|(_, kernel)| kernel.folds.len()).max().unwrap_or(0);
        let fault = self.take_fault()?;
        let worker = |_| {
            let mut results = vec![0; words + 2 * ROW_ALIGNMENT / size_of::<u64>()];
            results[0] = fault;
            Ok(Worker { buffers: AlignedBytes::zeroed(buffer_bytes as u64)?, results })
        };
        self.workers = (0..rayon::current_num_threads()).map(worker).collect::<Result<_>>()?;
        Ok(())
    }

    /// Runs those passes of each launch that `passes` lists by number, on every cell, or else all of them where needed.
    fn run(&mut self, batch: &Batch, storages: &[&dyn Storage], passes: Option<&[usize]>) -> Result<()> {
        let storages = Shared::all(storages, &self.layouts)?;
        let origins: Vec<_> =
            storages.iter().zip(&self.layouts).map(|(storage, layout)| storage.origin(layout)).collect();
        let scratch = (self.scratch.len() > 0).then(|| Origin::of(&self.scratch, &self.layout));
        let mut phases = Vec::new();
        for launch in &batch.launches {
            let definition = self.program.kernel(launch.kernel);
            if let (Role::Survey { everywhere }, Some(boxes)) = (definition.role, &self.boxes) {
                let fields = launch.storages.iter().map(|&place| storages[place]).collect();
                phases.extend([Phase::Look { boxes, fields, everywhere }, Phase::Judge { boxes, everywhere }]);
                continue;
            }
            let Compiled { generated, functions, geometry } = &self.kernels[launch.kernel.index()];
            let count = generated.functions.len();
            for pass in passes.map_or_else(|| (0..count).collect(), <[usize]>::to_vec) {
                let (function, tables) = (&generated.functions[pass], definition.footprint.tables.iter().copied());
                let fields = launch.storages.iter().map(|&place| origins[place]);
                let spares = generated.at_rest.is_some() && passes.is_none() && pass + 1 == count;
                phases.push(Phase::Sweep(Sweep {
                    function: &functions[pass],
                    at_rest: self.boxes.as_ref().filter(|_| spares).map(|boxes| (boxes, &functions[count..])),
                    tiling: Tiling::new(function.reach.around(launch.region), function, self.workers.len()),
                    cells: launch.region,
                    arrays: tables.map(Origin::of_table).chain(fields).chain(scratch).collect(),
                    row: geometry.as_deref().unwrap_or(&batch.words[launch.row..]),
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

impl Executor for Engine {
    fn submit(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<()> {
        self.run(batch, storages, None)
    }

    fn reduce(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<Vec<u64>> {
        self.run(batch, storages, None)?;
        let folds = self.program.kernel(batch.launches[0].kernel).folds.clone();
        Ok((1..).zip(folds).map(|(word, fold)| self.take_result(word, fold)).collect())
    }

    fn take_fault(&mut self) -> Result<u64> {
        Ok(self.take_result(0, Fold::Max))
    }

    fn spares_quiet_cells(&self, kernel: Kernel) -> bool {
        self.kernels[kernel.index()].generated.at_rest.is_some()
    }

    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        let is_used = self.kernels.iter().any(|kernel| kernel.generated.at_rest.is_some());
        Ok(self.boxes.as_ref().filter(|_| is_used).map(Boxes::verdicts))
    }

    fn reschedule(&mut self, kernel: Kernel, choices: KernelSchedule, math: Math) -> Result<()> {
        self.kernels[kernel.index()] = self.compile(&[(kernel, (choices, math))])?.remove(0);
        self.make_room()
    }

    fn candidates(&self, _kernel: Kernel) -> Vec<Vec<KernelSchedule>> {
        sim_codegen::cpu::candidates(&self.layout)
    }

    fn prepare(&self, kernel: Kernel, choices: &[KernelSchedule], math: Math) {
        // This only fills the cache. What fails here fails again, and is reported, when it is asked for.
        choices.par_iter().for_each(|&choices| _ = self.compile(&[(kernel, (choices, math))]));
    }

    fn passes(&self, kernel: Kernel) -> Vec<PassReport> {
        self.kernels[kernel.index()].generated.reports(&self.program, kernel)
    }

    fn time(&mut self, batch: &Batch, storages: &[&dyn Storage], repeats: usize) -> Result<Vec<f64>> {
        let (fault, passes) =
            (self.take_fault()?, self.kernels[batch.launches[0].kernel.index()].generated.functions.len());
        let time = |pass: usize| {
            let start = Instant::now();
            self.run(batch, storages, Some(&vec![pass; repeats]))?;
            Ok(start.elapsed().as_secs_f64() / repeats as f64)
        };
        let seconds = (0..passes).map(time).collect();
        self.take_fault()?;
        self.workers[0].results[0] = fault;
        seconds
    }
}
