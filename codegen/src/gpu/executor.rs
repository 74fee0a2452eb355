//! What the kernels of one program share on a device, and the launching of batches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::backend::{self, Batch, Launch, Request};
use sim_core::device::{Argument, Buffer, Recording, Threads};
use sim_core::program::{BUSY, Role};
use sim_core::{Device, Layout, Program, Result, Table};

use super::ROW_ALIGNMENT;
use super::compile::{Compiled, compile};
use super::generate::Printed;
use super::levels::Transfers;
use super::quiet::{Survey, Tiles};
use super::source::FOLD_SLOTS;
use super::storage::DeviceStorage;
use crate::ownership::kernels_of;

/// The most blocks along y and z in one CUDA launch.
const MOST_BLOCKS: usize = 65_535;
/// A batch of fewer launches is not worth recording.
const LEAST_RECORDED: usize = 6;
const MOST_RECORDINGS: usize = 64;

/// Launches and the identities of their storages. The parameters lie in a buffer, so they are no part of it.
type BatchKey = (Vec<Launch>, Vec<u64>);
type Recordings = FxHashMap<BatchKey, Option<Box<dyn Recording>>>;

pub(super) struct Launcher {
    /// A batch is recorded when it comes for the second time. Recordings go before the buffers that they name.
    recordings: Mutex<Recordings>,
    device: Arc<dyn Device>,
    program: Arc<Program>,
    /// That of the finest level, and that of each field.
    layout: Layout,
    layouts: Vec<Layout>,
    kernels: Vec<Arc<Compiled>>,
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
    pub fn new(device: Arc<dyn Device>, program: Arc<Program>) -> Result<Self> {
        let folds = program.kernels().map(|(_, kernel)| kernel.folds.len()).max().unwrap_or(0);
        let words = |count: usize| device.allocate(count * size_of::<u64>());
        let layer_table = [words(0)?, words(0)?];
        let (scratch, fault, results) = (words(0)?, words(1)?, words(1 + folds * FOLD_SLOTS)?);
        let (layout, words) = (program.layout(ROW_ALIGNMENT), words(1 << 13)?);
        let tables: FxHashSet<_> = program.kernels().flat_map(|(_, kernel)| kernel.tables().iter().copied()).collect();
        let tables =
            tables.into_iter().map(|table| Ok((table, device.buffer_of(&table.words())?))).collect::<Result<_>>()?;
        Ok(Self {
            recordings: Mutex::default(),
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
        })
    }

    fn recordings(&self) -> MutexGuard<'_, Recordings> {
        self.recordings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn storages<'a>(&self, batch: &'a Batch<'_>) -> Result<Vec<&'a DeviceStorage>> {
        DeviceStorage::all(&self.program, batch, &self.device, &self.layouts)
    }

    fn make_room(&mut self, kernels: &[Arc<Compiled>]) -> Result<()> {
        let spares = kernels.iter().any(|kernel| kernel.generated.at_rest.is_some());
        if let Some(rest) = self.program.rest().filter(|_| spares && self.survey.is_none()) {
            self.survey = Some(Survey::new(&*self.device, rest, &self.layout)?);
        }
        if let Some(survey) = &mut self.survey {
            let listed =
                kernels.iter().flat_map(|kernel| &kernel.generated.passes).filter(|pass| pass.tiles != Tiles::All);
            let tiles = listed.map(|pass| pass.shape.covering(self.layout.interior()).blocks.iter().product());
            survey.make_room(&*self.device, tiles.max().unwrap_or(0))?;
        }
        let bytes =
            kernels.iter().map(|kernel| kernel.generated.plan.scratch_bytes(&self.layout)).max().unwrap_or(0) as usize;
        if self.scratch.bytes() != bytes {
            self.scratch = self.device.allocate(bytes)?;
        }
        let tables =
            kernels.iter().flat_map(|kernel| kernel.generated.all_printed()).filter_map(|pass| pass.table.as_ref());
        let sizes: Vec<_> = tables.map(|table| table.bytes(&self.layout)).collect();
        for (part, buffer) in self.layer_table.iter_mut().enumerate() {
            *buffer = self.device.allocate(sizes.iter().map(|bytes| bytes[part]).max().unwrap_or(0))?;
        }
        Ok(())
    }

    fn upload_words(&mut self, batch: &Batch<'_>) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(batch.words());
        if self.words.bytes() < bytes.len() {
            self.recordings().clear();
            self.words = self.device.allocate(2 * bytes.len())?;
        }
        self.device.upload(&*self.words, bytes)
    }

    fn launch_all(&self, batch: &Batch<'_>, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        let mut launches = batch.launches();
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
        let Compiled { generated, functions, .. } = &*self.kernels[launches[0].kernel().index()];
        let Some(fill) = &generated.fill else { return Ok(None) };
        let Some(places) = fill.storages(&self.program, launches) else { return Ok(None) };
        let tables = fill.tables().iter().map(|table| &*self.tables[table]);
        let buffers = tables.chain(places.iter().map(|&place| &*storages[place].buffer)).chain([&*self.words]);
        fill.launch(&*self.device, &*functions[0][1], buffers, launches[0].row()).map(|()| Some(fill.len()))
    }

    fn launch_kernel(&self, launch: &Launch, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        if let (Role::Survey { everywhere }, Some(survey)) = (self.program.kernel(launch.kernel()).role, &self.survey) {
            return survey.launch(
                &*self.device,
                launch.places().iter().map(|&place| &*storages[place].buffer),
                everywhere,
            );
        }
        if let Role::Transfer(transfer) = &self.program.kernel(launch.kernel()).role {
            let fields = [0, 1].map(|argument| &*storages[launch.places()[argument]].buffer);
            return self.transfers.launch(&*self.device, &self.program, (launch, transfer), fields);
        }
        self.list_tiles(launch, false)?;
        (0..self.kernels[launch.kernel().index()].functions.len())
            .try_for_each(|number| self.launch(launch, number, storages, results))
    }

    fn list_tiles(&self, launch: &Launch, all_are_busy: bool) -> Result<()> {
        let listed =
            self.kernels[launch.kernel().index()].generated.passes.last().filter(|pass| pass.tiles != Tiles::All);
        let list = |(survey, pass): (&Survey, &Printed)| {
            survey.list(&*self.device, launch.region(), &pass.shape, all_are_busy)
        };
        self.survey.as_ref().zip(listed).map_or(Ok(()), list)
    }

    /// Launches one of a kernel's passes or copies.
    fn launch(&self, launch: &Launch, number: usize, storages: &[&DeviceStorage], results: &dyn Buffer) -> Result<()> {
        let Compiled { generated, functions, .. } = &*self.kernels[launch.kernel().index()];
        let (last, printed) = (generated.passes.len() - 1, generated.all_printed().nth(number));
        let region = generated.plan.passes[number.min(last)].region(launch.region());
        let (Printed { shape, tiles, table, .. }, functions) =
            (printed.expect("each has its functions"), &functions[number]);
        // The last pass is for the busy tiles, and the copies that follow it are for each state in turn.
        let verdict = Argument::I32(i32::from(BUSY) + number.saturating_sub(last) as i32);
        let survey = self.survey.iter().filter(|_| *tiles != Tiles::All);
        let list: Vec<_> = survey.flat_map(|survey| [Argument::Buffer(&*survey.lists), verdict]).collect();
        let tables = self.program.kernel(launch.kernel()).tables().iter().map(|table| &*self.tables[table]);
        let ([far, near], has_constants) =
            (&self.layer_table, table.as_ref().is_some_and(|table| table.constants() > 0));
        if let Some(table) = table {
            let buffers = tables.clone().chain([&**far, &**near, &*self.words]).map(Argument::Buffer);
            let arguments: Vec<_> = buffers.chain([Argument::I32(launch.row() as i32)]).collect();
            self.device.launch(&*functions[1], Threads::covering(table.layers, 32), &arguments)?;
        }
        if has_constants {
            self.device.load_constants(&*functions[0], &**near)?;
        }
        let Threads { blocks, block } = shape.covering(region);
        let blocks = tiles.blocks(blocks, self.device.info());
        let arrays = launch
            .places()
            .iter()
            .map(|&place| &*storages[place].buffer)
            .chain((generated.plan.has_scratch() && number <= last).then_some(&*self.scratch))
            .chain(table.as_ref().map(|_| &**far))
            .chain(has_constants.then_some(&**near));
        let mut arguments: Vec<_> = tables.chain(arrays).chain([&*self.words, results]).map(Argument::Buffer).collect();
        arguments.extend(
            [launch.row() as i64]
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

impl backend::Grid for Launcher {
    fn compile(&self, requests: &[Request]) -> Result<Vec<Arc<dyn backend::Kernel>>> {
        Ok(compile(&*self.device, &self.program, requests)?.into_iter().map(|own| Arc::new(own) as _).collect())
    }

    fn adopt(&mut self, kernels: &[Arc<dyn backend::Kernel>]) -> Result<()> {
        let kernels = kernels_of(&self.program, kernels, |own: &Compiled| &own.source)?;
        self.recordings().clear();
        // Until there is room, nothing can be launched. Queued work may still need the earlier functions.
        let _earlier = std::mem::take(&mut self.kernels);
        self.device.synchronize()?;
        self.make_room(&kernels).map(|()| self.kernels = kernels)
    }

    fn run(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let storages = self.storages(batch)?;
        self.upload_words(batch)?;
        let launch_all = &mut || self.launch_all(batch, &storages, &*self.fault);
        if batch.launches().len() < LEAST_RECORDED {
            return launch_all();
        }
        let key = (batch.launches().to_vec(), storages.iter().map(|storage| storage.identity).collect());
        let mut recordings = self.recordings();
        let recording = match recordings.remove(&key) {
            Some(None) => self.device.record(launch_all)?,
            seen => seen.flatten(),
        };
        recording.as_ref().map_or_else(launch_all, |recording| recording.replay())?;
        if recordings.len() >= MOST_RECORDINGS {
            recordings.clear();
        }
        recordings.insert(key, recording);
        Ok(())
    }

    fn reduce(&mut self, batch: &mut Batch<'_>) -> Result<Vec<u64>> {
        let storages = self.storages(batch)?;
        self.upload_words(batch)?;
        let folds = &self.program.kernel(batch.launches()[0].kernel()).folds;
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

    /// The device keeps the greatest complement of a key, so that zero means none.
    fn take_fault(&mut self) -> Result<Option<u64>> {
        let complement = self.device.values_of::<u64>(&*self.fault)?[0];
        if complement == 0 {
            return Ok(None);
        }
        self.device.upload(&*self.fault, &[0; size_of::<u64>()]).map(|()| Some(!complement))
    }

    fn time(&mut self, batch: &mut Batch<'_>, repeats: usize) -> Result<Vec<f64>> {
        let storages = self.storages(batch)?;
        self.upload_words(batch)?;
        let launch = &batch.launches()[0];
        self.survey.iter().for_each(Survey::forget_lists);
        self.list_tiles(launch, true)?;
        let time = |pass: usize| {
            self.device
                .time(&mut || (0..repeats).try_for_each(|_| self.launch(launch, pass, &storages, &*self.results)))
        };
        (0..self.kernels[launch.kernel().index()].generated.passes.len())
            .map(|pass| Ok(time(pass)? / repeats as f64))
            .collect()
    }

    fn verdicts(&mut self) -> Result<Option<Vec<u8>>> {
        self.survey.as_ref().map(|survey| self.device.values_of(&*survey.verdicts)).transpose()
    }
}
