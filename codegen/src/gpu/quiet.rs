//! Quiet cells on a GPU: the survey's kernels, and the lists from which blocks take their tiles.
//!
//! A kernel and its copies for the states of rest cut the grid into the same tiles, and each has a list of those with its
//! verdict. The device makes the lists, and a launch's size does not depend on them, so a step can be replayed.

use std::sync::Arc;

use crossbeam_utils::atomic::AtomicCell;
use sim_core::device::{Argument, Buffer, DeviceInfo, Function, Threads};
use sim_core::program::{BUSY, Rest};
use sim_core::{Device, Kernel, KernelSchedule, Layout, Program, Region, Result};

use super::shape::Shape;
use super::source::AXES;
use crate::print::{Printer, emit};

/// With fewer cells for each compute unit, the further launches cost more than they save.
const LEAST_UNIT_CELLS: usize = 8192;
/// Follows the last entry of a list.
const NO_TILE: usize = u32::MAX as usize;
const MOST_LISTING_THREADS: usize = 512;
/// The blocks for each compute unit among which a copy shares out its tiles. They start quickly if it has none.
const COPY_BLOCKS_PER_UNIT: usize = 48;
/// They follow the other parameters of a function that takes its tiles from a list.
pub(super) const PARAMETERS: &str = ", GLOBAL const u32 *RESTRICT lists, i32 verdict";

/// How the blocks of a launch come by their tiles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tiles {
    /// By their place in the launch.
    All,
    /// Each takes one from the list, if one is left. Busy tiles differ in cost, which the device then evens out.
    Busy,
    /// Each takes several from the list.
    Quiet,
}

impl Tiles {
    /// Defines the first cell of the block's tile. For `Quiet` that opens a loop.
    pub fn locate(self, out: &mut Printer, tile: [usize; 3]) {
        let places = if self == Self::All {
            ["BLOCK_X", "BLOCK_Y + y_blocks_before", "BLOCK_Z + z_blocks_before"]
        } else {
            for (name, cells) in AXES.into_iter().zip(tile) {
                emit!(out, "const u32 tiles_{name} = ({name}1 - {name}0 + {}) / {cells};", cells - 1);
            }
            emit!(out, "const u32 tiles = tiles_x * tiles_y * tiles_z;");
            match self {
                Self::Quiet => emit!(out, "for (u32 entry = BLOCK_X; entry < tiles; entry += BLOCK_COUNT_X) {{"),
                _ => emit!(out, "const u32 entry = BLOCK_X;"),
            }
            emit!(out, "const u32 tile = lists[(i64)verdict * tiles + entry];");
            emit!(out, "if (tile == {NO_TILE}u) return;");
            ["tile % tiles_x", "tile / tiles_x % tiles_y", "tile / tiles_x / tiles_y"]
        };
        for ((name, place), cells) in AXES.into_iter().zip(places).zip(tile) {
            emit!(out, "const i32 block_{name} = {name}0 + (i32)({place}) * {cells};");
        }
    }

    /// The blocks to launch for so many tiles along each axis.
    pub fn blocks(self, tiles: [usize; 3], device: &DeviceInfo) -> [usize; 3] {
        match self {
            Self::All => tiles,
            Self::Busy => [tiles.iter().product(), 1, 1],
            Self::Quiet => [tiles.iter().product::<usize>().min(COPY_BLOCKS_PER_UNIT * device.compute_units), 1, 1],
        }
    }
}

/// The program's boxes, if a kernel is to spare the quiet ones.
pub(super) fn spared<'a>(
    program: &'a Program,
    kernel: Kernel,
    choices: KernelSchedule,
    device: &DeviceInfo,
) -> Option<&'a Rest> {
    program.rest_for(kernel, choices, program.grid().part().len() >= LEAST_UNIT_CELLS * device.compute_units)
}

/// The verdicts, and the kernels that make them. Each thread takes one box.
pub(super) struct Survey {
    boxes: usize,
    own: Box<dyn Buffer>,
    pub verdicts: Box<dyn Buffer>,
    states: Box<dyn Buffer>,
    vicinities: Box<dyn Buffer>,
    functions: Vec<Arc<dyn Function>>,
    /// The states of rest, and busy.
    kinds: usize,
    of_tiles: Box<dyn Buffer>,
    pub lists: Box<dyn Buffer>,
    /// The region and the tile that the lists are known to be for.
    listed: AtomicCell<Option<(Region, [usize; 3])>>,
}

impl Survey {
    pub fn new(device: &dyn Device, rest: &Rest, layout: &Layout) -> Result<Self> {
        let boxes = rest.counts().iter().product();
        let vicinities: Vec<u32> =
            rest.vicinities.iter().flatten().flat_map(|near| [near.first, near.count, near.calm]).collect();
        Ok(Self {
            boxes,
            own: device.allocate(boxes)?,
            verdicts: device.allocate(boxes)?,
            states: device.buffer_of(&rest.states.concat())?,
            vicinities: device.buffer_of(&vicinities)?,
            functions: device.compile(&text(rest, layout), &["look", "judge", "judge_tiles", "list_tiles"])?,
            kinds: rest.states.len() + 1,
            of_tiles: device.allocate(0)?,
            lists: device.allocate(0)?,
            listed: AtomicCell::default(),
        })
    }

    pub fn make_room(&mut self, device: &dyn Device, tiles: usize) -> Result<()> {
        (self.of_tiles, self.lists) =
            (device.allocate(tiles)?, device.allocate(self.kinds * tiles * size_of::<u32>())?);
        Ok(())
    }

    /// The next kernel then makes its lists anew. A batch may be replayed after any other, so it must begin with this.
    pub fn forget_lists(&self) {
        self.listed.store(None);
    }

    /// Lists the tiles of a region by their verdicts, or all as busy, unless the lists are for those tiles already.
    pub fn list(&self, device: &dyn Device, region: Region, shape: &Shape, all_are_busy: bool) -> Result<()> {
        let (tile, counts) = (shape.tile(), shape.covering(region).blocks);
        if self.listed.swap(Some((region, tile))) == Some((region, tile)) {
            return Ok(());
        }
        let (judge, list, tiles) = (&*self.functions[2], &*self.functions[3], counts.iter().product());
        let numbers = [region.lower, region.upper, tile.map(|cells| cells as i64), counts.map(|count| count as i64)];
        let numbers =
            [i64::from(all_are_busy)].into_iter().chain(numbers.concat()).map(|number| Argument::I32(number as i32));
        let arguments: Vec<_> =
            [&*self.verdicts, &*self.of_tiles].map(Argument::Buffer).into_iter().chain(numbers).collect();
        device.launch(judge, Threads::covering(tiles, judge.max_threads().min(128)), &arguments)?;
        let threads =
            Threads { blocks: [self.kinds, 1, 1], block: [list.max_threads().min(MOST_LISTING_THREADS), 1, 1] };
        device.launch(
            list,
            threads,
            &[Argument::Buffer(&*self.of_tiles), Argument::Buffer(&*self.lists), Argument::I32(tiles as i32)],
        )
    }

    pub fn launch<'a>(
        &'a self,
        device: &dyn Device,
        fields: impl Iterator<Item = &'a dyn Buffer>,
        everywhere: bool,
    ) -> Result<()> {
        let threads = |function: &dyn Function| Threads::covering(self.boxes, function.max_threads().min(128));
        let buffers =
            fields.chain([&*self.states, &*self.vicinities, &*self.own, &*self.verdicts]).map(Argument::Buffer);
        let arguments: Vec<_> = buffers.chain([Argument::I32(everywhere.into())]).collect();
        let (look, judge) = (&*self.functions[0], &*self.functions[1]);
        self.forget_lists();
        device.launch(look, threads(look), &arguments)?;
        device.launch(judge, threads(judge), &arguments[arguments.len() - 4..])
    }
}

fn text(rest: &Rest, layout: &Layout) -> String {
    let each_field = |text: &dyn Fn(usize) -> String| (0..rest.fields.len()).map(text).collect::<String>();
    let triples = [
        ("BOXES", rest.counts()),
        ("SIZE", rest.size),
        ("CELLS", layout.interior().size()),
        ("STRIDE", layout.strides()),
    ];
    let by_axis = triples.into_iter().flat_map(|(name, values)| {
        ["X", "Y", "Z"].into_iter().zip(values).map(move |(axis, value)| (format!("{name}_{axis}"), value))
    });
    let others = [
        ("FIRST", layout.index(0, [0; 3])),
        ("COMPONENT_STRIDE", layout.component_stride()),
        ("COMPONENTS", rest.fields[0].components()),
        ("STATES", rest.states.len()),
        ("BUSY", BUSY.into()),
        ("NO_TILE", NO_TILE),
        ("MOST_LISTING_THREADS", MOST_LISTING_THREADS),
    ];
    let numbers = by_axis.chain(others.map(|(name, value)| (name.into(), value)));
    format!(
        "{}typedef u{} word;\n#define FIELDS {}\n#define DIFFERENCES(i, bits) (0{})\n{}",
        numbers.map(|(name, value)| format!("#define {name} ((i64){value})\n")).collect::<String>(),
        8 * layout.precision().bytes(),
        each_field(&|n| format!("GLOBAL const word *field{n}, ")),
        each_field(&|n| format!(" | (field{n}[i] ^ (bits))")),
        include_str!("survey.c"),
    )
}
