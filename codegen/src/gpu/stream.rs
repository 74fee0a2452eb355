//! The shape and the loop of a sweep, which streams whole lines through rings in shared memory.
//!
//! Along y or z a *bundle* is as many lines, side by side, as the block is wide; along x it is one line. The block lays
//! its bundles end to end, each with the places before it that its stages look back on, and in each step its threads
//! take the next places in turn. A thread adds the newest value of each stage to that stage's ring, and after a barrier
//! computes what this completes. So no value is computed twice.

use std::array::from_fn;

use rustc_hash::FxHashSet;
use sim_core::device::DeviceInfo;
use sim_core::expr::{Op, post_order};
use sim_core::{Expr, KernelSchedule, Offset, Precision, Region, along};

use super::shape::{Form, Shape};
use super::source::{AXES, Writer};
use crate::order::{certainly_needed, frontier};
use crate::plan::{Part, Pass};
use crate::prefetch::{Stream, streams};
use crate::print::{Printer, distance, emit};

/// The lines in a bundle in f64, and the threads, most preferred first. A wider bundle loads longer rows, but needs longer rings.
const BLOCKS: [[usize; 2]; 4] = [[16, 128], [16, 96], [8, 128], [4, 128]];
/// Lines are cut, and bundles handed out singly, until each compute unit has this many blocks.
const BLOCKS_PER_UNIT: usize = 12;
/// In a shorter piece of a line, the places that stages look back on would cost too much.
const SHORTEST_LINE: usize = 64;
const LONGEST_LINE: usize = 4096;
/// With this many steps it matters little that the last one is not full.
const ENOUGH_STEPS: usize = 32;

/// The axis along which a block's bundles follow each other.
fn stacking_axis(axis: usize) -> usize {
    if axis == 1 { 2 } else { 1 }
}

fn width(shape: &Shape) -> usize {
    if shape.axis == 0 { 1 } else { shape.block[0] }
}

pub(super) fn tile(shape: &Shape, bundles: usize) -> [usize; 3] {
    let mut tile = [width(shape), 1, 1];
    (tile[shape.axis], tile[stacking_axis(shape.axis)]) = (shape.march, bundles);
    tile
}

/// The places in a stage's ring: those of one step, and the earlier ones that are still read.
pub(super) fn ring_length(shape: &Shape, part: &Part) -> usize {
    shape.threads() + (part.depth(shape.axis) - 1) * width(shape)
}

/// Fills in the choices that are open for a sweep along `axis`.
pub(super) fn shape(
    pass: &Pass,
    axis: usize,
    cells: Region,
    precision: Precision,
    choices: KernelSchedule,
    device: &DeviceInfo,
) -> Shape {
    let size = cells.size();
    let single = |block| Shape { block, axis, march: size[axis], registers: None, form: Form::Stream { bundles: 1 } };
    let blocks = BLOCKS.map(|[width, threads]| {
        // A row of the bundle has as many bytes in either precision.
        let (width, threads) = (width * 8 / precision.bytes(), threads.min(device.max_threads));
        let width = if axis == 0 { threads } else { width.min(size[0].next_power_of_two()).min(threads) };
        [width, threads / width, 1]
    });
    let fitting =
        blocks.into_iter().find(|&block| single(block).shared_bytes(pass, precision, 0) <= device.max_shared_bytes);
    let shape = single(choices.block.or(fitting).unwrap_or(blocks[blocks.len() - 1]));

    let (places, wanted) = (shape.threads() / width(&shape).max(1), BLOCKS_PER_UNIT * device.compute_units);
    let all_bundles = cells.len().div_ceil(size[axis] * width(&shape).max(1));
    let most_pieces = (size[axis] / SHORTEST_LINE.max(4 * places)).max(1);
    let pieces = wanted.div_ceil(all_bundles).min(most_pieces).max(size[axis].div_ceil(LONGEST_LINE));
    let march = choices.march.unwrap_or(size[axis].div_ceil(pieces));
    let bundles = (ENOUGH_STEPS * places / march.max(1)).min(all_bundles / wanted).clamp(1, size[stacking_axis(axis)]);
    Shape { march, form: Form::Stream { bundles }, ..shape }.capped(choices.registers)
}

impl Writer<'_> {
    pub(super) fn stream(&self, out: &mut Printer, bundles: usize) {
        let (Shape { axis, block, march, .. }, tiles) = (self.shape, self.pass.tiles());
        let (threads, width, levels) = (self.shape.threads(), width(&self.shape), self.levels_of_stages());
        let (places, stack) = (threads / width, AXES[stacking_axis(axis)]);
        let warm_up = tiles.iter().map(|part| part.reach.spread()[axis]).max().unwrap_or(0);
        emit!(out, "const u32 thread = THREAD_X + {} * (THREAD_Y + {} * THREAD_Z);", block[0], block[1]);
        emit!(out, "const i32 length = min({march}, {0}1 - block_{0}), span = length + {warm_up};", AXES[axis]);
        emit!(out, "const i32 bundles = min({bundles}, {stack}1 - block_{stack}), lane = (i32)(thread % {width});");
        emit!(out, "i32 place = (i32)(thread / {width}) - {warm_up}, bundle = 0;");
        emit!(out, "while (place >= length) place -= span, bundle++;");
        (0..tiles.len()).for_each(|number| emit!(out, "u32 head{number} = thread;"));
        emit!(out, "NOT_UNROLLED");
        emit!(out, "for (i32 left = bundles * span; left > 0; left -= {places}) {{");
        emit!(out, "const bool inside = bundle < bundles && block_x + lane < x1;");
        for (number, level) in levels.iter().enumerate() {
            // Stages that are needed at the same places share their loads.
            for group in level.chunk_by(|&a, &b| tiles[a].reach == tiles[b].reach) {
                self.advance_rings(out, group);
            }
            if number == 0 {
                self.prefetch_next(out, places);
            }
            if number + 1 < levels.len() {
                emit!(out, "BARRIER();");
            }
        }
        self.finish_cell(out);
        let mut read_last = self.pass.parts[tiles.len()].reads().filter_map(|(stage, ..)| self.pass.tile(stage));
        if read_last.any(|(input, _)| levels[0].contains(&input)) {
            emit!(out, "BARRIER();");
        }
        for (number, part) in tiles.iter().enumerate() {
            let length = ring_length(&self.shape, part);
            emit!(out, "head{number} = AGED(head{number}, {}, {length});", length - threads);
        }
        emit!(out, "for (place += {places}; place >= length; place -= span) bundle++;");
        emit!(out, "}}");
    }

    /// The tiled stages in groups, each of which reads only those before it.
    fn levels_of_stages(&self) -> Vec<Vec<usize>> {
        let (mut levels, mut level_of) = (Vec::<Vec<usize>>::new(), Vec::new());
        for (number, part) in self.pass.tiles().iter().enumerate() {
            let inputs = part.reads().filter_map(|(stage, ..)| self.pass.tile(stage));
            level_of.push(inputs.map(|(input, _)| level_of[input] + 1).max().unwrap_or(0));
            levels.resize(levels.len().max(level_of[number] + 1), Vec::new());
            levels[level_of[number]].push(number);
        }
        levels
    }

    /// Defines the cell that lies `lead` beyond a place of a bundle.
    fn locate(&self, out: &mut Printer, [place, bundle]: [&str; 2], lead: i32) {
        let mut within = ["lane".to_owned(), "0".into(), "0".into()];
        (within[self.shape.axis], within[stacking_axis(self.shape.axis)]) =
            (format!("{place} + {lead}"), bundle.into());
        let [x, y, z] = from_fn(|axis| format!("{0} = block_{0} + {1}", AXES[axis], within[axis]));
        emit!(out, "const i32 {x}, {y}, {z};");
        emit!(out, "const i64 i = {};", self.index(""));
    }

    /// Opens a block in the cell of this thread's place at which a part is computed, if it is needed there.
    fn enter_part(&self, out: &mut Printer, number: usize) {
        let (reach, axis) = (self.pass.parts[number].reach, self.shape.axis);
        emit!(out, "if (inside && place >= -{}) {{", reach.spread()[axis]);
        self.locate(out, ["place", "bundle"], reach.most[axis]);
        self.enter_cell(out);
    }

    fn advance_rings(&self, out: &mut Printer, group: &[usize]) {
        self.enter_part(out, group[0]);
        let all: Vec<_> = group.iter().flat_map(|&number| self.pass.parts[number].values.clone()).collect();
        let slots =
            group.iter().flat_map(|&number| (0..self.pass.parts[number].values.len()).map(move |slot| (number, slot)));
        for ((number, slot), value) in slots.zip(self.compute(out, group[0], &all, &|_| false)) {
            emit!(out, "{} = {value};", self.streamed(number, slot, [0; 3], number));
        }
        emit!(out, "}}");
    }

    /// Asks for what this thread will load in the next step.
    fn prefetch_next(&self, out: &mut Printer, places: usize) {
        emit!(out, "i32 next_place = place + {places}, next_bundle = bundle;");
        emit!(out, "while (next_place >= length) next_place -= span, next_bundle++;");
        emit!(out, "if (inside && next_bundle < bundles) {{");
        self.locate(out, ["next_place", "next_bundle"], 0);
        for Stream { argument, component, offsets, .. } in streams(self.kernel, self.pass) {
            let front = offsets.iter().map(|offset| offset[self.shape.axis]).max().unwrap_or(0);
            emit!(
                out,
                "PREFETCH(a{argument} + i + {});",
                distance(self.layout, component, along(self.shape.axis, front))
            );
        }
        emit!(out, "}}");
    }

    /// The last barrier, and the cell. What it needs of memory is loaded first, so that both waits overlap.
    fn finish_cell(&self, out: &mut Printer) {
        let number = self.pass.tiles().len();
        let (roots, mut late) = (&self.pass.parts[number].values, FxHashSet::default());
        for node in post_order(roots) {
            if matches!(node.op(), Op::Read { .. }) || node.operands().iter().any(|operand| late.contains(operand)) {
                late.insert(node);
            }
        }
        let (certain, real) = (certainly_needed(roots, &|_| false), self.layout.precision().into());
        let mut early = frontier(roots, &|node| !late.contains(&node));
        early.retain(|node| node.ty() == real && node.variation().reads_memory() && certain.contains(node));
        let name = |slot: usize| format!("early{slot}");
        (0..early.len()).for_each(|slot| emit!(out, "real {} = 0;", name(slot)));
        self.enter_part(out, number);
        for (slot, value) in self.compute(out, number, &early, &|_| false).iter().enumerate() {
            emit!(out, "{} = {value};", name(slot));
        }
        emit!(out, "}}");
        emit!(out, "BARRIER();");
        self.enter_part(out, number);
        out.exchange_names(early.iter().enumerate().map(|(slot, &node)| (node, name(slot))).collect());
        let values = self.compute(out, number, roots, &|node: Expr| early.contains(&node));
        self.results(out, &values);
        emit!(out, "}}");
    }

    /// One value of a stage at an offset from the cell of the part `reader`.
    pub(super) fn streamed(&self, number: usize, slot: usize, offset: Offset, reader: usize) -> String {
        let (part, axis) = (&self.pass.parts[number], self.shape.axis);
        let age = (part.reach.most[axis] - self.pass.lead(reader)[axis] - offset[axis]) as usize;
        let length = ring_length(&self.shape, part);
        format!("(shared{number} + AGED(head{number}, {}, {length}))[{}]", age * width(&self.shape), slot * length)
    }
}
