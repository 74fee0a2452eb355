//! The compiled kernels of one program, and the launching of batches.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::backend::{Batch, Executor, Launch, PassReport, Storage};
use sim_core::device::{Argument, Buffer, Recording, Threads};
use sim_core::program::{BUSY, Role};
use sim_core::{Device, Kernel, KernelSchedule, Layout, Math, Program, Result, Schedule, Table};

use super::ROW_ALIGNMENT;
use super::compile::{Compiled, compile};
use super::generate::Printed;
use super::levels::Transfers;
use super::quiet::{Survey, Tiles};
use super::shape::{candidates, march_axis};
use super::source::FOLD_SLOTS;
use super::storage::DeviceStorage;
use crate::choices::choices_for;

/// The most blocks along y and z in one CUDA launch.
const MOST_BLOCKS: usize = 65_535;
/// A batch of fewer launches is not worth recording.
const LEAST_RECORDED: usize = 6;
const MOST_RECORDINGS: usize = 64;

/// Launches and the identities of their storages. The parameters lie in a buffer, so they are no part of it.
type BatchKey = (Vec<Launch>, Vec<u64>);

pub(super) struct Launcher {
    /// A batch is recorded when it comes for the second time. Recordings go before the buffers that they name.
    recordings: FxHashMap<BatchKey, Option<Box<dyn Recording>>>,
    device: Arc<dyn Device>,
    program: Arc<Program>,
    /// That of the finest level, and that of each field.
    layout: Layout,
    layouts: Vec<Layout>,
    kernels: Vec<Compiled>,
    transfers: Transfers,
    tables: FxHashMap<Table, Box<dyn Buffer>>,
    survey: Option<Survey>,
    scratch: Box<dyn Buffer>,
    /// Its part in global memory, and that which is read from constant memory.
    layer_table: [Box<dyn Buffer>; 2],
    words: Box<dyn Buffer>,
    fault: Box<dyn Buffer>,
    /// Takes the place of `fault` for reductions, whose folds follow that word, and for timing.
    results: Box<dyn Buffer>,
}

impl Launcher {
    pub fn new(device: Arc<dyn Device>, program: Arc<Program>, schedule: &Schedule) -> Result<Self> {
        let folds = program.kernels().map(|(_, kernel)| kernel.folds.len()).max().unwrap_or(0);
        let words = |count: usize| device.allocate(count * size_of::<u64>());
        let layer_table = [words(0)?, words(0)?];
        let (scratch, fault, results) = (words(0)?, words(1)?, words(1 + folds * FOLD_SLOTS)?);
        let (layout, words) = (program.layout(ROW_ALIGNMENT), words(1 << 13)?);
        let tables: FxHashSet<_> = program.kernels().flat_map(|(_, kernel)| kernel.footprint.tables.clone()).collect();
        let tables =
            tables.into_iter().map(|table| Ok((table, device.buffer_of(table.words())?))).collect::<Result<_>>()?;
        let mut launcher = Self {
            recordings: FxHashMap::default(),
            layouts: program.field_layouts(ROW_ALIGNMENT),
            transfers: Transfers::new(&*device, &program)?,
            device,
            program,
            layout,
            kernels: Vec::new(),
            tables,
            survey: None,
            scratch,
            layer_table,
            words,
            fault,
            results,
        };
        let requests: Vec<_> = launcher
            .program
            .kernels()
            .map(|(kernel, definition)| (kernel, choices_for(definition, schedule)))
            .collect();
        launcher.kernels = compile(&*launcher.device, &launcher.program, &requests)?;
        launcher.make_room()?;
        Ok(launcher)
    }

    fn make_room(&mut self) -> Result<()> {
        self.recordings.clear();
        let spares = self.kernels.iter().any(|kernel| kernel.generated.at_rest.is_some());
        if let Some(rest) = self.program.rest().filter(|_| spares && self.survey.is_none()) {
            self.survey = Some(Survey::new(&*self.device, rest, &self.layout)?);
        }
        if let Some(survey) = &mut self.survey {
            let listed =
                self.kernels.iter().flat_map(|kernel| &kernel.generated.passes).filter(|pass| pass.tiles != Tiles::All);
            let tiles = listed.map(|pass| pass.shape.covering(self.layout.interior()).blocks.iter().product());
            survey.make_room(&*self.device, tiles.max().unwrap_or(0))?;
        }
        let bytes =
            self.kernels.iter().map(|kernel| kernel.generated.plan.scratch_bytes(&self.layout)).max().unwrap_or(0)
                as usize;
        if self.scratch.bytes() != bytes {
            self.scratch = self.device.allocate(bytes)?;
        }
        let tables = self
            .kernels
            .iter()
            .flat_map(|kernel| kernel.generated.all_printed())
            .filter_map(|pass| pass.table.as_ref());
        let sizes: Vec<_> = tables.map(|table| table.bytes(&self.layout)).collect();
        for (part, buffer) in self.layer_table.iter_mut().enumerate() {
            *buffer = self.device.allocate(sizes.iter().map(|bytes| bytes[part]).max().unwrap_or(0))?;
        }
        Ok(())
    }

    fn upload_words(&mut self, batch: &Batch) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(&batch.words);
        if self.words.bytes() < bytes.len() {
            self.recordings.clear();
            self.words = self.device.allocate(2 * bytes.len())?;
        }
        self.device.upload(&*self.words, bytes)
    }

    fn launch_all(&self, batch: &Batch, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        let mut launches = &batch.launches[..];
        self.survey.iter().for_each(Survey::forget_lists);
        while let Some(launch) = launches.first() {
            let joined = self.launch_fill(launches, storages)?;
            if joined.is_none() {
                self.launch_kernel(launch, storages, results)?;
            }
            launches = &launches[joined.unwrap_or(1)..];
        }
        Ok(())
    }

    /// If `launches` begins with a whole fill, runs that as one launch, and returns how many it stands for.
    fn launch_fill(&self, launches: &[Launch], storages: &[&DeviceStorage]) -> Result<Option<usize>> {
        let Compiled { generated, functions } = &self.kernels[launches[0].kernel.index()];
        let Some(fill) = &generated.fill else { return Ok(None) };
        let Some(places) = fill.storages(&self.program, launches) else { return Ok(None) };
        let tables = fill.tables().iter().map(|table| &*self.tables[table]);
        let buffers = tables.chain(places.iter().map(|&place| &*storages[place].buffer)).chain([&*self.words]);
        fill.launch(&*self.device, &*functions[0][1], buffers, launches[0].row).map(|()| Some(fill.len()))
    }

    fn launch_kernel(&self, launch: &Launch, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        if let (Role::Survey { everywhere }, Some(survey)) = (self.program.kernel(launch.kernel).role, &self.survey) {
            return survey.launch(
                &*self.device,
                launch.storages.iter().map(|&place| &*storages[place].buffer),
                everywhere,
            );
        }
        if let Role::Transfer(transfer) = &self.program.kernel(launch.kernel).role {
            let fields = [0, 1].map(|argument| &*storages[launch.storages[argument]].buffer);
            return self.transfers.launch(&*self.device, &self.program, (launch, transfer), fields);
        }
        self.list_tiles(launch, false)?;
        (0..self.kernels[launch.kernel.index()].functions.len())
            .try_for_each(|number| self.launch(launch, number, storages, results))
    }

    fn list_tiles(&self, launch: &Launch, all_are_busy: bool) -> Result<()> {
        let listed =
            self.kernels[launch.kernel.index()].generated.passes.last().filter(|pass| pass.tiles != Tiles::All);
        let list =
            |(survey, pass): (&Survey, &Printed)| survey.list(&*self.device, launch.region, &pass.shape, all_are_busy);
        self.survey.as_ref().zip(listed).map_or(Ok(()), list)
    }

    /// Launches one of a kernel's passes or copies.
    fn launch(&self, launch: &Launch, number: usize, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        let Compiled { generated, functions } = &self.kernels[launch.kernel.index()];
        let (last, printed) = (generated.passes.len() - 1, generated.all_printed().nth(number));
        let region = generated.plan.passes[number.min(last)].region(launch.region);
        let (Printed { shape, tiles, table, .. }, functions) =
            (printed.expect("each has its functions"), &functions[number]);
        // The last pass is for the busy tiles, and the copies that follow it are for each state in turn.
        let verdict = Argument::I32(i32::from(BUSY) + number.saturating_sub(last) as i32);
        let survey = self.survey.iter().filter(|_| *tiles != Tiles::All);
        let list: Vec<_> = survey.flat_map(|survey| [Argument::Buffer(&*survey.lists), verdict]).collect();
        let tables = self.program.kernel(launch.kernel).footprint.tables.iter().map(|table| &*self.tables[table]);
        let ([far, near], has_constants) =
            (&self.layer_table, table.as_ref().is_some_and(|table| table.constants() > 0));
        if let Some(table) = table {
            let buffers = tables.clone().chain([&**far, &**near, &*self.words]).map(Argument::Buffer);
            let arguments: Vec<_> = buffers.chain([Argument::I32(launch.row as i32)]).collect();
            self.device.launch(&*functions[1], Threads::covering(table.layers, 32), &arguments)?;
        }
        if has_constants {
            self.device.load_constants(&*functions[0], &**near)?;
        }
        let Threads { blocks, block } = shape.covering(region);
        let blocks = tiles.blocks(blocks, self.device.info());
        let arrays = launch
            .storages
            .iter()
            .map(|&place| &*storages[place].buffer)
            .chain((generated.plan.has_scratch() && number <= last).then_some(&*self.scratch))
            .chain(table.as_ref().map(|_| &**far))
            .chain(has_constants.then_some(&**near));
        let mut arguments: Vec<_> = tables.chain(arrays).chain([&*self.words, results]).map(Argument::Buffer).collect();
        arguments.extend(
            [launch.row as i64]
                .iter()
                .chain(&region.lower)
                .chain(&region.upper)
                .map(|&number| Argument::I32(number as i32)),
        );
        for y in (0..blocks[1]).step_by(MOST_BLOCKS) {
            for z in (0..blocks[2]).step_by(MOST_BLOCKS) {
                let blocks = [blocks[0], MOST_BLOCKS.min(blocks[1] - y), MOST_BLOCKS.min(blocks[2] - z)];
                let arguments = [&arguments[..], &[Argument::I32(y as i32), Argument::I32(z as i32)], &list].concat();
                self.device.launch(&*functions[0], Threads { blocks, block }, &arguments)?;
            }
        }
        Ok(())
    }
}

impl Executor for Launcher {
    fn submit(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<()> {
        let storages = DeviceStorage::all(storages, &self.device, &self.layouts)?;
        self.upload_words(batch)?;
        if batch.launches.len() < LEAST_RECORDED {
            return self.launch_all(batch, &storages, &*self.fault);
        }
        let key = (batch.launches.clone(), storages.iter().map(|storage| storage.identity).collect());
        let recording = match self.recordings.remove(&key) {
            Some(None) => self.device.record(&mut || self.launch_all(batch, &storages, &*self.fault))?,
            seen => seen.flatten(),
        };
        match &recording {
            Some(recording) => recording.replay()?,
            None => self.launch_all(batch, &storages, &*self.fault)?,
        }
        if self.recordings.len() >= MOST_RECORDINGS {
            self.recordings.clear();
        }
        self.recordings.insert(key, recording);
        Ok(())
    }

    fn reduce(&mut self, batch: &Batch, storages: &[&dyn Storage]) -> Result<Vec<u64>> {
        let storages = DeviceStorage::all(storages, &self.device, &self.layouts)?;
        self.upload_words(batch)?;
        let folds = &self.program.kernel(batch.launches[0].kernel).folds;
        let mut slots = vec![0u64; 1 + folds.len() * FOLD_SLOTS];
        self.device.upload(&*self.results, bytemuck::cast_slice(&slots))?;
        self.launch_all(batch, &storages, &*self.results)?;
        self.device.download(&*self.results, bytemuck::cast_slice_mut(&mut slots))?;
        Ok(folds
            .iter()
            .zip(slots[1..].chunks(FOLD_SLOTS))
            .map(|(fold, slots)| slots.iter().fold(0, |all, &slot| fold.apply(all, slot)))
            .collect())
    }

    fn take_fault(&mut self) -> Result<u64> {
        let complement = self.device.values_of::<u64>(&*self.fault)?[0];
        if complement != 0 {
            self.device.upload(&*self.fault, &[0; size_of::<u64>()])?;
        }
        Ok(complement)
    }

    fn spares_quiet_cells(&self, kernel: Kernel) -> bool {
        self.kernels[kernel.index()].generated.at_rest.is_some()
    }

    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        self.survey.as_ref().map(|survey| self.device.values_of(&*survey.verdicts)).transpose()
    }

    fn reschedule(&mut self, kernel: Kernel, choices: KernelSchedule, math: Math) -> Result<()> {
        let compiled = compile(&*self.device, &self.program, &[(kernel, (choices, math))])?.remove(0);
        let earlier = std::mem::replace(&mut self.kernels[kernel.index()], compiled);
        self.make_room().inspect_err(|_| self.kernels[kernel.index()] = earlier)
    }

    fn candidates(&self, kernel: Kernel) -> Vec<Vec<KernelSchedule>> {
        let dimensions = self.program.grid().dimensions();
        candidates(march_axis(self.program.kernel(kernel), dimensions), dimensions)
    }

    fn prepare(&self, kernel: Kernel, choices: &[KernelSchedule], math: Math) {
        // This only fills the cache. What fails here fails again, and is reported, when it is asked for.
        let (device, program) = (&*self.device, &*self.program);
        choices
            .par_iter()
            .with_max_len(1)
            .for_each(|&choices| _ = compile(device, program, &[(kernel, (choices, math))]));
    }

    fn passes(&self, kernel: Kernel) -> Vec<PassReport> {
        let Compiled { generated, functions } = &self.kernels[kernel.index()];
        let report = |pass: usize| generated.report(&self.program, kernel, pass, self.device.info().language);
        functions[..generated.passes.len()]
            .iter()
            .enumerate()
            .map(|(pass, function)| PassReport { registers: function[0].registers(), ..report(pass) })
            .collect()
    }

    fn time(&mut self, batch: &Batch, storages: &[&dyn Storage], repeats: usize) -> Result<Vec<f64>> {
        let storages = DeviceStorage::all(storages, &self.device, &self.layouts)?;
        self.upload_words(batch)?;
        let launch = &batch.launches[0];
        self.survey.iter().for_each(Survey::forget_lists);
        self.list_tiles(launch, true)?;
        let time = |pass: usize| {
            self.device
                .time(&mut || (0..repeats).try_for_each(|_| self.launch(launch, pass, &storages, &*self.results)))
        };
        (0..self.kernels[launch.kernel.index()].generated.passes.len())
            .map(|pass| Ok(time(pass)? / repeats as f64))
            .collect()
    }
}
