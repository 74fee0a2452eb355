//! Cuts a launch into tiles for the threads.

use std::array::from_fn;

use sim_codegen::cpu::Function;
use sim_core::Region;

/// Tiles for each thread, so that one that finishes early finds some left.
const TILES_PER_THREAD: usize = 4;
/// A tile of less work than this (cells times instructions for a vector of them) takes under a microsecond.
const LEAST_WORK: usize = 30_000;
/// Tiles start on a multiple of this many cells along x, which keeps vectors aligned.
const ROW_STEP: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Tiling {
    region: Region,
    counts: [usize; 3],
    row_length: usize,
}

impl Tiling {
    pub fn new(region: Region, function: &Function, threads: usize) -> Self {
        let size = region.size();
        let mut counts: [usize; 3] = from_fn(|axis| size[axis].div_ceil(function.tile[axis]).max(1));
        // A row of a few cells costs about as much as a whole vector, and then some.
        let work = (size[0].max(ROW_STEP) * size[1] * size[2]).saturating_mul(function.cost);
        let wanted = if threads == 1 || function.tile_is_forced {
            1
        } else {
            (work / LEAST_WORK).min(TILES_PER_THREAD * threads)
        };
        let wanted = if wanted > threads { wanted / threads * threads } else { wanted };
        while counts.iter().product::<usize>() < wanted {
            let [x, y, z] = from_fn(|axis| size[axis] / counts[axis]);
            // Work often varies along the last axis, so y is cut first. Rows are cut only when nothing else is left.
            let axis = match () {
                () if y > 1 && 2 * y > z => 1,
                () if z > 1 => 2,
                () if x >= 4 * ROW_STEP => 0,
                () => break,
            };
            counts[axis] = (2 * counts[axis]).min(size[axis]);
        }
        let row_length = size[0].div_ceil(counts[0]).next_multiple_of(ROW_STEP).clamp(1, function.tile[0]);
        counts[0] = size[0].div_ceil(row_length);
        Self { region, counts, row_length }
    }

    pub fn len(&self) -> usize {
        self.counts.iter().product()
    }

    /// Tiles are numbered along z first, so that a thread's share holds its part of every layer.
    pub fn tile(&self, number: usize) -> Region {
        let [nx, _, nz] = self.counts;
        let (place, size) = ([number / nz % nx, number / nz / nx, number % nz], self.region.size());
        let cut = |axis: usize, index: usize| {
            let cells =
                if axis == 0 { (index * self.row_length).min(size[0]) } else { index * size[axis] / self.counts[axis] };
            self.region.lower[axis] + cells as i64
        };
        Region { lower: from_fn(|axis| cut(axis, place[axis])), upper: from_fn(|axis| cut(axis, place[axis] + 1)) }
    }
}
