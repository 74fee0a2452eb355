//! Fills ghosts, and hides the messages between ranks behind the interior of the next kernel.
//!
//! A part swaps faces with its neighbours, and edges and corners too where kernels read them.

use std::array::from_fn;

use super::Simulation;
use super::post::Trade;
use super::queue::Queue;
use crate::program::FillDefinition;
use crate::{Field, Fill, Kernel, Offset, Program, Region, Result, along};

/// Tags stay below 32,768 with this many fills in one exchange.
const MOST_PENDING: usize = 1024;
/// On a CPU the ends of a row cost three times as much apart from it. Shorter rows than this wait for all ghosts.
const LEAST_SLICED_ROW: usize = 1024;
/// A border along x is made of whole vectors, or whole warps.
const VECTOR_CELLS: usize = 16;
const WARP_CELLS: usize = 32;

/// A fill that has done its local part and still needs its messages.
pub(super) struct PendingFill {
    fill: Fill,
    place: usize,
    /// The storages that it reads on any rank, its own included.
    inputs: Vec<usize>,
    /// The arguments of the fill's kernels and the parameters, as they were when it was asked for.
    storages: Vec<Vec<usize>>,
    params: Vec<f64>,
}

/// The 27 directions, numbered so that opposite ones add up to 26.
fn direction(number: usize) -> Offset {
    Region::of_size([3; 3]).cell(number).map(|index| index as i32 - 1)
}

/// The interior cells that go in a direction, or the ghosts that come from it.
fn slab(cells: [usize; 3], width: [usize; 3], direction: Offset, ghosts: bool) -> Region {
    (0..3).fold(Region::of_size(cells), |region, axis| {
        let (cells, width) = (cells[axis] as i64, width[axis] as i64);
        let start = match (direction[axis], ghosts) {
            (0, _) => return region,
            (-1, false) => 0,
            (-1, true) => -width,
            (_, false) => cells - width,
            (_, true) => cells,
        };
        region.with_range(axis, start..start + width)
    })
}

/// `outer` without `inner`, as boxes that are as long in x as they can be.
fn shell(mut outer: Region, inner: Region) -> Vec<Region> {
    if inner.is_empty() {
        return vec![outer];
    }
    let mut boxes = Vec::new();
    for axis in (0..3).rev() {
        boxes.push(outer.with_range(axis, outer.lower[axis]..inner.lower[axis]));
        boxes.push(outer.with_range(axis, inner.upper[axis]..outer.upper[axis]));
        outer = outer.with_range(axis, inner.lower[axis]..inner.upper[axis]);
    }
    boxes
}

/// The lines of a ghost kernel that run through ghosts which other ranks send.
fn beyond_cuts(program: &Program, fill: &FillDefinition, kernel: Kernel) -> Vec<Region> {
    let (lines, grid) = (program.region(kernel), program.grid_swept(kernel));
    let mut own = lines;
    for axis in (0..3).filter(|&axis| lines.lower[axis] < 0) {
        if grid.neighbour(along(axis, -1), fill.periodic).is_some() {
            own.lower[axis] = 0;
        }
        if grid.neighbour(along(axis, 1), fill.periodic).is_some() {
            own.upper[axis] = grid.part().size()[axis] as i64;
        }
    }
    shell(lines, own)
}

impl Simulation {
    /// Makes or ends a promise that all ranks keep: none writes to a field from the host. A field that no kernel has
    /// changed is then not sent again. Without it no rank can know that, since each may write its own cells.
    #[doc(hidden)]
    pub fn forbid_writes(&mut self, is_forbidden: bool) {
        self.unchanged = (is_forbidden && self.grid().parts() != [1; 3]).then(Vec::new);
    }

    pub(super) fn fill(&mut self, fill: Fill) -> Result<()> {
        let program = self.program.clone();
        let definition = &program.fills[fill.0];
        let place = self.places[definition.field.index];
        let storages: Vec<_> = definition.kernels.iter().map(|&kernel| self.storages_of(kernel)).collect();
        // Messages are packed when they leave, so this fill can take the place of the same one that still waits.
        let earlier = self.pending.extract_if(.., |other| (other.fill, other.place) == (fill, place)).count();
        let is_sent = earlier == 0 && self.unchanged.iter().flatten().any(|&known| known == (fill, place));
        // All ranks must exchange at the same call, so this may not depend on which sides this one has.
        let inputs: Vec<_> = definition.inputs.iter().map(|field| self.places[field.index]).chain([place]).collect();
        if self.pending.len() == MOST_PENDING || self.pending.iter().any(|other| inputs.contains(&other.place)) {
            self.complete_fills()?;
        }
        for (&kernel, storages) in definition.kernels.iter().zip(&storages) {
            self.queue.push(kernel, program.region(kernel), storages.clone());
        }
        let parts = program.grid_of(program.level_of(definition.field)).parts();
        if !is_sent && (0..3).any(|axis| parts[axis] > 1 && definition.width[axis] > 0) {
            self.pending.push(PendingFill { fill, place, inputs, storages, params: self.queue.params().to_vec() });
            if let Some(unchanged) = &mut self.unchanged {
                unchanged.retain(|&(_, known)| known != place);
                unchanged.push((fill, place));
            }
        }
        Ok(())
    }

    pub(super) fn complete_fills(&mut self) -> Result<()> {
        if self.pending.is_empty() { Ok(()) } else { self.exchange(|_| ()) }
    }

    /// Completes the fills if a kernel reads what they wait for.
    pub(super) fn complete_fills_for(&mut self, kernel: Kernel) -> Result<()> {
        if self.depth_in_messages(kernel) == [0; 3] { Ok(()) } else { self.complete_fills() }
    }

    /// Takes note that the next fills of the fields that a kernel writes have something to send.
    pub(super) fn note_changes(&mut self, kernel: Kernel) {
        if let Some(mut unchanged) = self.unchanged.take() {
            unchanged.retain(|&(_, place)| !self.written_by(kernel).any(|written| written == place));
            self.unchanged = Some(unchanged);
        }
    }

    pub(super) fn launch_during_exchange(&mut self, kernel: Kernel, storages: &[usize]) -> Result<()> {
        let (whole, depth, is_on_cpu) =
            (self.program.region(kernel), self.depth_in_messages(kernel), self.post.is_on_cpu());
        let spoils_fills =
            self.written_by(kernel).any(|place| self.pending.iter().any(|fill| fill.inputs.contains(&place)));
        let grid = self.program.grid_swept(kernel);
        let has_short_rows = grid.cells()[0] / grid.parts()[0] < LEAST_SLICED_ROW;
        let inner = if spoils_fills || (is_on_cpu && depth[0] > 0 && has_short_rows) {
            Region::of_size([0; 3])
        } else {
            self.clear_of_messages(grid.part().size(), whole, depth)
        };
        let interior = |queue: &mut Queue| queue.push(kernel, inner, storages.to_vec());
        // At each exchange the quicker ranks wait for the slower, which on CPUs costs more than the messages do.
        if is_on_cpu && inner == whole {
            interior(&mut self.queue);
            return Ok(());
        }
        self.exchange(interior)?;
        for border in shell(whole, inner) {
            self.queue.push(kernel, border, storages.to_vec());
        }
        Ok(())
    }

    fn written_by(&self, kernel: Kernel) -> impl Iterator<Item = usize> {
        self.program.kernel(kernel).stores.iter().map(|store| self.places[store.field.index])
    }

    /// How many layers of the ghosts that are yet to come a kernel reads, along each axis.
    fn depth_in_messages(&self, kernel: Kernel) -> [usize; 3] {
        let kernel = self.program.kernel(kernel);
        let is_awaited = |field: &Field| self.pending.iter().any(|fill| fill.place == self.places[field.index]);
        let awaited = kernel.footprint.fields.iter().filter(|(field, _)| is_awaited(field));
        from_fn(|axis| {
            let depth = awaited.clone().map(|(_, reach)| reach.width()[axis] + kernel.margin[axis]).max();
            depth.filter(|_| self.grid().parts()[axis] > 1).unwrap_or(0)
        })
    }

    /// The cells of a kernel that read none of those layers.
    fn clear_of_messages(&self, cells: [usize; 3], whole: Region, depth: [usize; 3]) -> Region {
        (0..3).filter(|&axis| depth[axis] > 0).fold(whole, |region, axis| {
            // Tiled stages overlap at the edges of each box, which makes thin borders dear.
            let border = depth[axis].max((cells[axis] / 4).min(16));
            let lanes = if self.post.is_on_cpu() { VECTOR_CELLS } else { WARP_CELLS };
            let border = if axis == 0 { border.next_multiple_of(lanes) } else { border } as i64;
            region.with_range(axis, border..cells[axis] as i64 - border)
        })
    }

    /// The direction's number and the rank of each neighbour that a fill has messages for.
    fn neighbours(&self, fill: &FillDefinition) -> Vec<(usize, usize)> {
        let grid = self.program.grid_of(self.program.level_of(fill.field));
        let wanted = |number: &usize| {
            let axes: Vec<_> = (0..3).filter(|&axis| direction(*number)[axis] != 0).collect();
            axes.iter().all(|&axis| fill.width[axis] > 0) && (axes.len() == 1 || (axes.len() > 1 && fill.corners))
        };
        (0..27)
            .filter(wanted)
            .filter_map(|number| Some((number, grid.neighbour(direction(number), fill.periodic)?)))
            .collect()
    }

    /// Swaps the messages of all pending fills, behind the work that `meanwhile` queues.
    fn exchange(&mut self, meanwhile: impl FnOnce(&mut Queue)) -> Result<()> {
        let program = self.program.clone();
        let (mut pending, mut trades) = (std::mem::take(&mut self.pending), Vec::new());
        for (position, fill) in pending.iter().enumerate() {
            let definition = &program.fills[fill.fill.0];
            let cells = program.grid_of(program.level_of(definition.field)).part().size();
            let components = 0..definition.field.components();
            for (number, rank) in self.neighbours(definition) {
                let [sent, received] = from_fn(|ghosts| slab(cells, definition.width, direction(number), ghosts == 1));
                let tag = |number: usize| (position * 27 + number) as u16;
                trades.push(Trade {
                    rank,
                    place: fill.place,
                    components: components.clone(),
                    bytes: sent.len() * components.len() * program.precision().bytes(),
                    sent: (tag(number), sent),
                    received: (tag(26 - number), received),
                });
            }
        }
        let halo = self.halo.as_mut().expect("a split grid has a link");
        self.post.deliver(&trades, &mut self.queue, &mut **halo, meanwhile)?;

        // Where a boundary meets a neighbour's ghosts, the boundary's rule needs what has only now arrived.
        for fill in &mut pending {
            let definition = &program.fills[fill.fill.0];
            self.queue.with_params(&mut fill.params, |queue| {
                for (&kernel, storages) in definition.kernels.iter().zip(&fill.storages) {
                    for region in beyond_cuts(&program, definition, kernel) {
                        queue.push(kernel, region, storages.clone());
                    }
                }
            });
        }
        Ok(())
    }
}
