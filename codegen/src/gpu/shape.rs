//! How a pass is spread over blocks and threads.
//!
//! Each thread marches over consecutive cells of one axis. A tiled stage that is read only along that axis stays in
//! the thread's registers. Any other is computed by the whole block into shared memory. A sweep is spread
//! otherwise: see `stream`.

use std::array::from_fn;

use sim_core::device::{DeviceInfo, Threads};
use sim_core::program::{KernelDefinition, Reach, Role};
use sim_core::{Expr, KernelSchedule, Precision, Region};

use super::stream;
use crate::plan::{Candidate, Part, Pass, guard_around};

/// The 32-bit registers that the threads of a block share, on every NVIDIA GPU.
const REGISTER_FILE: usize = 1 << 16;
const REGISTER_RANGE: std::ops::RangeInclusive<usize> = 24..=255;
const LONGEST_MARCH: usize = 1 << 16;
/// Threads for each compute unit below which marching would leave it short of work.
const THREADS_TO_FILL_A_UNIT: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub block: [usize; 3],
    /// The axis along which threads march, y or z, or along which lines stream.
    pub axis: usize,
    /// The cells that a thread takes in turn, or those of a line.
    pub march: usize,
    pub registers: Option<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    March,
    /// A march in which the guards around stages fill queues.
    Queue,
    /// The block takes this many bundles of lines, end to end.
    Stream {
        bundles: usize,
    },
}

/// The last axis along which a stage is shared, or else the grid's last. Never x, along which threads lie.
pub(super) fn march_axis(kernel: &KernelDefinition, dimensions: usize) -> usize {
    let is_shared_along = |&axis: &usize| kernel.footprint.stages.values().any(|reach| reach.spread()[axis] > 0);
    [2, 1].into_iter().find(is_shared_along).unwrap_or(dimensions.max(2) - 1)
}

fn stays_in_thread(reach: Reach, axis: usize) -> bool {
    (0..3).all(|other| other == axis || reach.spread()[other] == 0)
}

/// Registers cost occupancy. Shared memory costs barriers too, at which cells that skipped a guard wait for the rest.
pub(super) fn tiling_pays(stage: &Candidate, axis: usize) -> bool {
    if stays_in_thread(stage.reach, axis) {
        stage.saving() > 4 * stage.components * stage.offsets
    } else {
        stage.unguarded_cost * (stage.offsets - 1) > 150
    }
}

impl Shape {
    /// Fills in the choices that are open.
    pub fn new(
        kernel: &KernelDefinition,
        pass: &Pass,
        cells: Region,
        axis: usize,
        choices: KernelSchedule,
        device: &DeviceInfo,
    ) -> Self {
        let has_queue =
            choices.queue == Some(true) && pass.tiles().iter().any(|part| guard_around(&part.values).is_some());
        let size = pass.region(cells).size();
        let block = choices.block.unwrap_or_else(|| default_block(pass, size, axis, device));
        let longest = match kernel.role {
            Role::Ghosts { .. } => 1,
            _ if !kernel.folds.is_empty() => 64,
            // Each march starts with the layers that its tiled stages look back on.
            _ if pass.tiles().iter().any(|part| part.reach.spread()[axis] > 1) => 32,
            _ if pass.cost(crate::work::cost) > 100 => 16,
            _ => 4,
        };
        let affordable = (cells.len() / (device.compute_units * THREADS_TO_FILL_A_UNIT)).clamp(1, longest);
        // Equal marches, rather than some long ones and a short one.
        let march = choices.march.unwrap_or_else(|| {
            size[axis].div_ceil(size[axis].div_ceil(affordable * block[axis].max(1)) * block[axis].max(1))
        });
        let form = if has_queue { Form::Queue } else { Form::March };
        Self { block, axis, march, registers: None, form }.capped(choices.registers)
    }

    /// This shape, with a cap on registers if one is `chosen` or its block needs one.
    pub fn capped(self, chosen: Option<usize>) -> Self {
        let fitting = REGISTER_FILE / self.threads().max(1).next_multiple_of(128) / 8 * 8;
        Self { registers: chosen.or((fitting < *REGISTER_RANGE.end()).then_some(fitting)), ..self }
    }

    pub fn threads(&self) -> usize {
        self.block.iter().product()
    }

    /// The axis that is neither x nor that of the march.
    pub fn cross_axis(&self) -> usize {
        3 - self.axis
    }

    /// The cells that a block covers.
    pub fn tile(&self) -> [usize; 3] {
        match self.form {
            Form::Stream { bundles } => stream::tile(self, bundles),
            _ => from_fn(|axis| self.block[axis] * if axis == self.axis { self.march } else { 1 }),
        }
    }

    pub fn covering(&self, region: Region) -> Threads {
        Threads { blocks: from_fn(|axis| region.size()[axis].div_ceil(self.tile()[axis])), block: self.block }
    }

    pub fn is_in_registers(&self, part: &Part) -> bool {
        self.form == Form::March && stays_in_thread(part.reach, self.axis)
    }

    /// The condition of a tiled stage's guard, if the places that it lets through are queued.
    pub fn queued_guard(&self, part: &Part) -> Option<Expr> {
        guard_around(&part.values).filter(|_| self.form == Form::Queue && part.stage.is_some())
    }

    /// The most entries in a stage's queue, which has a section for each of the block's marches.
    pub fn queue_length(&self, part: &Part) -> usize {
        self.queued_guard(part).map_or(0, |_| self.block[self.axis] * self.extent(part).iter().product::<usize>())
    }

    /// The places along x and along the cross axis at which a block needs a stage.
    pub fn extent(&self, part: &Part) -> [usize; 2] {
        [0, self.cross_axis()].map(|axis| self.block[axis] + part.reach.spread()[axis])
    }

    /// The values in the shared array of a stage, whose ring has `spare` more layers than it must.
    pub fn shared_values(&self, part: &Part, spare: usize) -> usize {
        if let Form::Stream { .. } = self.form {
            return stream::ring_length(self, part) * part.values.len();
        }
        self.block[self.axis]
            * (part.depth(self.axis) + spare)
            * part.values.len()
            * self.extent(part).iter().product::<usize>()
    }

    pub fn shared_bytes(&self, pass: &Pass, precision: Precision, spare: usize) -> usize {
        let shared = pass.tiles().iter().filter(|part| !self.is_in_registers(part));
        // A queue's entries have four bytes, and so have its two counts for each section.
        let queue =
            |part| self.queued_guard(part).map_or(0, |_| 4 * (self.queue_length(part) + 2 * self.block[self.axis]));
        shared.map(|part| self.shared_values(part, spare) * precision.bytes() + queue(part).next_multiple_of(8)).sum()
    }

    /// Why the device cannot launch this shape, if it cannot.
    pub fn objection(&self, pass: &Pass, precision: Precision, device: &DeviceInfo) -> Option<String> {
        let Self { block, march, .. } = *self;
        let (name, most) = (&device.name, device.max_block);
        if (0..3).any(|axis| !(1..=most[axis]).contains(&block[axis])) {
            return Some(format!(
                "a block of {block:?} threads must lie between [1, 1, 1] and the {most:?} that {name} allows"
            ));
        }
        let shared = self.shared_bytes(pass, precision, 0);
        if self.threads() > device.max_threads {
            Some(format!(
                "a block of {block:?} has {} threads, and {name} allows {}",
                self.threads(),
                device.max_threads
            ))
        } else if !(1..=LONGEST_MARCH).contains(&march) {
            Some(format!("a thread can march over 1 to {LONGEST_MARCH} cells, not {march}"))
        } else if self.registers.is_some_and(|registers| !REGISTER_RANGE.contains(&registers)) {
            Some(format!("a cap on registers must lie between {} and {}", REGISTER_RANGE.start(), REGISTER_RANGE.end()))
        } else if shared > device.max_shared_bytes {
            Some(format!(
                "a block of {block:?} needs {shared} bytes of shared memory for its tiled stages, and {name} has {}",
                device.max_shared_bytes
            ))
        } else {
            None
        }
    }
}

/// A warp along x, so that loads coalesce, and then as square as the region and the stages' sharing make useful.
fn default_block(pass: &Pass, size: [usize; 3], axis: usize, device: &DeviceInfo) -> [usize; 3] {
    let (cross, threads) = (3 - axis, device.max_threads.min(128));
    let is_shared_along = |axis: usize| pass.tiles().iter().any(|part| part.reach.spread()[axis] > 0);
    let is_wide = size[cross] == 1 || (is_shared_along(0) && !is_shared_along(cross));
    let mut block = [1; 3];
    for (axis, most) in [(0, if is_wide { threads } else { 32 }), (cross, threads), (axis, threads), (0, threads)] {
        let room = threads / block.iter().product::<usize>() * block[axis];
        block[axis] = size[axis].next_power_of_two().min(most).min(room).min(device.max_block[axis]);
    }
    block
}

/// What the tuner varies on a GPU, one list at a time.
pub(super) fn candidates(axis: usize, dimensions: usize) -> Vec<Vec<KernelSchedule>> {
    use crate::choices::{common_candidates, varying};
    let widths = [
        [32, 2],
        [32, 4],
        [32, 8],
        [64, 1],
        [64, 2],
        [64, 4],
        [128, 1],
        [128, 2],
        [256, 1],
        [16, 8],
        [16, 16],
        [32, 16],
    ];
    let across = if dimensions == 3 { 3 - axis } else { 1 };
    let blocks = widths.into_iter().filter(|width| dimensions > 1 || width[1] == 1);
    let blocks = blocks.map(|[x, other]| {
        from_fn(|axis| {
            if axis == 0 {
                x
            } else if axis == across {
                other
            } else {
                1
            }
        })
    });
    let mut lists = common_candidates();
    lists[0].extend(varying([true, false], |choices| &mut choices.streaming));
    lists[0].extend(varying([true, false], |choices| &mut choices.queue));
    lists.push(varying([40, 48, 56, 64, 72, 80, 96, 128, 168, 255], |choices| &mut choices.registers));
    lists.push(varying(blocks, |choices| &mut choices.block));
    lists.push(varying([1, 2, 4, 8, 16, 32, 64], |choices| &mut choices.march));
    lists
}
