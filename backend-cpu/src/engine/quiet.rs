//! Surveys the boxes, and cuts a tile into its busy and its quiet parts.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use sim_core::program::{BUSY, Rest, Vicinity};
use sim_core::{Layout, Region};

use crate::memory::Shared;

/// A quiet stretch of fewer boxes than this between busy ones saves less than a broken row costs.
const SHORTEST_STRETCH: usize = 4;
/// A row of boxes is run whole unless at least this share of it is quiet.
const LEAST_QUIET_SHARE: f64 = 0.25;
/// The most cells in a row of a box.
const LONGEST_ROW: usize = 32;

/// The phases of a batch order all accesses, so the atomics need no ordering of their own.
pub(super) struct Boxes {
    rest: Rest,
    /// The state that each box holds, whatever lies around it.
    own: Vec<AtomicU8>,
    verdicts: Vec<AtomicU8>,
}

impl Boxes {
    pub fn new(rest: &Rest) -> Self {
        let all_busy = || (0..rest.counts().iter().product()).map(|_| AtomicU8::new(BUSY)).collect();
        Self { rest: rest.clone(), own: all_busy(), verdicts: all_busy() }
    }

    pub fn verdicts(&self) -> Vec<u8> {
        self.verdicts.iter().map(|verdict| verdict.load(Relaxed)).collect()
    }

    /// The number of tasks in each half of a survey. Each is a layer of boxes along the last axis that has several.
    pub fn tasks(&self) -> usize {
        self.rest.counts().into_iter().skip(1).rfind(|&count| count > 1).unwrap_or(1)
    }

    fn layer(&self, number: usize) -> impl Iterator<Item = (usize, [usize; 3])> {
        let (length, [nx, ny, _]) = (self.own.len() / self.tasks(), self.rest.counts());
        (number * length..(number + 1) * length)
            .map(move |index| (index, [index % nx, index / nx % ny, index / nx / ny]))
    }

    /// Whether a test holds for the `bytes` of all boxes in the vicinity of one.
    fn all_near(&self, place: [usize; 3], bytes: &[AtomicU8], holds: impl Fn(u8) -> bool) -> bool {
        let counts @ [nx, ny, _] = self.rest.counts();
        let near = |axis: usize| {
            let Vicinity { first, count, .. } = self.rest.vicinities[axis][place[axis]];
            let wrapped = move |index: usize| index.checked_sub(counts[axis]).unwrap_or(index);
            (first as usize..(first + count) as usize).map(wrapped)
        };
        near(2).all(|k| near(1).all(|j| near(0).all(|i| holds(bytes[(k * ny + j) * nx + i].load(Relaxed)))))
    }

    /// The first half of a survey. A box that was quiet is still at rest, and only its neighbours can end that.
    pub fn look(&self, layer: usize, everywhere: bool, fields: &[Shared], layout: &Layout) {
        let borders_on_quiet = |&(index, place): &(usize, _)| {
            self.verdicts[index].load(Relaxed) == BUSY
                && self.own[index].load(Relaxed) != BUSY
                && !self.all_near(place, &self.verdicts, |verdict| verdict == BUSY)
        };
        for (index, place) in self.layer(layer).filter(|entry| everywhere || borders_on_quiet(entry)) {
            let lower = place.map(|index| index as i64);
            let cells = self
                .rest
                .cells_of(Region { lower, upper: lower.map(|index| index + 1) })
                .intersection(&layout.interior());
            let holds = |state: &Vec<u64>| fields.iter().all(|&field| is_uniform(field, layout, cells, state));
            self.own[index]
                .store(self.rest.states.iter().position(holds).map_or(BUSY, |state| state as u8 + 1), Relaxed);
        }
    }

    /// The second half. Unless it looked `everywhere`, a busy box stays busy.
    pub fn judge(&self, layer: usize, everywhere: bool) {
        for (index, place) in
            self.layer(layer).filter(|&(index, _)| everywhere || self.verdicts[index].load(Relaxed) != BUSY)
        {
            let own = self.own[index].load(Relaxed);
            let calm = (0..3).fold(u32::MAX, |calm, axis| calm & self.rest.vicinities[axis][place[axis]].calm);
            let is_quiet =
                own != BUSY && calm >> (own - 1) & 1 == 1 && self.all_near(place, &self.own, |state| state == own);
            self.verdicts[index].store(if is_quiet { own } else { BUSY }, Relaxed);
        }
    }

    /// Calls `run` with parts that make up a tile, as few as it easily can, each with its verdict.
    pub fn cut(&self, tile: Region, mut run: impl FnMut(Region, u8)) {
        let (boxes, [nx, ny, _]) = (self.rest.boxes_of(tile), self.rest.counts());
        let [width, height, _] = boxes.size();
        let mut verdicts = Vec::with_capacity(boxes.len());
        for z in boxes.lower[2]..boxes.upper[2] {
            for y in boxes.lower[1]..boxes.upper[1] {
                let row = &self.verdicts[(z as usize * ny + y as usize) * nx + boxes.lower[0] as usize..][..width];
                let start = verdicts.len();
                verdicts.extend(row.iter().map(|verdict| verdict.load(Relaxed)));
                coarsen(&mut verdicts[start..]);
            }
        }
        for (planes, plane) in stretches(&verdicts, width * height) {
            for (rows, row) in stretches(plane, width) {
                for (columns, verdict) in stretches(row, 1) {
                    let ranges = [columns, rows.clone(), planes.clone()];
                    let lower = std::array::from_fn(|axis| boxes.lower[axis] + ranges[axis].start as i64);
                    let upper = std::array::from_fn(|axis| boxes.lower[axis] + ranges[axis].end as i64);
                    run(self.rest.cells_of(Region { lower, upper }).intersection(&tile), verdict[0]);
                }
            }
        }
    }
}

fn is_uniform(field: Shared, layout: &Layout, cells: Region, state: &[u64]) -> bool {
    let mut row = [0; LONGEST_ROW];
    let (row, [_, ny, nz], [_, pitch, plane]) = (&mut row[..cells.size()[0]], cells.size(), layout.strides());
    state.iter().enumerate().all(|(component, &bits)| {
        let first = layout.index(component, cells.lower);
        (0..nz).all(|z| {
            (0..ny).all(|y| {
                field.load(first + y * pitch + z * plane, row);
                row.iter().fold(0, |differences, word| differences | (word ^ bits)) == 0
            })
        })
    })
}

/// Calls those quiet boxes of a row busy that are not worth telling apart. The full kernel is right everywhere.
fn coarsen(row: &mut [u8]) {
    let (length, mut start) = (row.len(), 0);
    for stretch in row.chunk_by_mut(|a, b| a == b) {
        if stretch.len() < SHORTEST_STRETCH && start > 0 && start + stretch.len() < length {
            stretch.fill(BUSY);
        }
        start += stretch.len();
    }
    if (row.iter().filter(|&&verdict| verdict != BUSY).count() as f64) < LEAST_QUIET_SHARE * length as f64 {
        row.fill(BUSY);
    }
}

/// The runs of equal chunks: their positions, and one of them.
fn stretches(verdicts: &[u8], chunk: usize) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let (mut chunks, mut start) = (verdicts.chunks_exact(chunk).peekable(), 0);
    std::iter::from_fn(move || {
        let (first, mut end) = (chunks.next()?, start + 1);
        while chunks.next_if_eq(&first).is_some() {
            end += 1;
        }
        Some((std::mem::replace(&mut start, end)..end, first))
    })
}
