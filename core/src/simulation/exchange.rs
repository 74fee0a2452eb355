//! Fills ghosts, and hides the messages between ranks behind the interior of the next kernel.
//!
//! A part swaps faces with its neighbours, and edges and corners too where kernels read them.

use std::array::from_fn;

use super::Simulation;
use super::queue::Queue;
use crate::program::FillDefinition;
use crate::{Fill, Kernel, Message, Offset, Program, Region, Result};

/// Tags stay below 32,768 with this many fills in one exchange.
const MOST_PENDING: usize = 1024;
/// On a CPU the ends of a row cost three times as much apart from it. Shorter rows than this wait for their ghosts.
const LEAST_SLICED_ROW: usize = 1024;

/// A fill that has done its local part and still needs its messages.
pub(super) struct PendingFill {
    fill: Fill,
    place: usize,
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

/// The lines of a ghost kernel that lie beyond the part along an axis that is cut.
fn beyond_cuts(program: &Program, kernel: Kernel) -> Vec<Region> {
    let (lines, grid) = (program.region(kernel), program.grid());
    let cut = (0..3).filter(|&axis| grid.parts()[axis] > 1 && lines.lower[axis] < 0);
    shell(lines, cut.fold(lines, |own, axis| own.with_range(axis, 0..grid.part().size()[axis] as i64)))
}

impl Simulation {
    pub(super) fn fill(&mut self, fill: Fill) -> Result<()> {
        let program = self.program.clone();
        let definition = &program.fills[fill.0];
        let place = self.places[definition.field.index];
        let storages: Vec<_> = definition.kernels.iter().map(|&kernel| self.storages_of(kernel)).collect();
        // All ranks must exchange at the same call, so this may not depend on which sides this one has.
        let inputs = definition.inputs.iter().map(|field| &self.places[field.index]);
        if self.pending.len() == MOST_PENDING || self.awaits_messages(inputs.chain([&place])) {
            self.complete_fills()?;
        }
        for (&kernel, storages) in definition.kernels.iter().zip(&storages) {
            self.queue.push(kernel, program.region(kernel), storages.clone());
        }
        if (0..3).any(|axis| self.grid().parts()[axis] > 1 && definition.width[axis] > 0) {
            self.pending.push(PendingFill { fill, place, storages, params: self.queue.params().to_vec() });
        }
        Ok(())
    }

    pub(super) fn complete_fills(&mut self) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        if pending.is_empty() { Ok(()) } else { self.exchange(&mut pending, |_| true, |_| Ok(())) }
    }

    pub(super) fn launch_during_exchange(&mut self, kernel: Kernel, storages: &[usize]) -> Result<()> {
        let program = self.program.clone();
        let (definition, whole) = (program.kernel(kernel), program.region(kernel));
        let written =
            definition.fields().zip(storages).filter(|(field, _)| definition.writes(*field)).map(|(_, place)| place);
        let read_by_fills = |place: &usize| {
            self.pending
                .iter()
                .any(|fill| fill.place == *place || fill.storages.iter().flatten().any(|read| read == place))
        };
        let mut inner = self.clear_of_messages(kernel);
        let (cells, parts) = (self.grid().cells(), self.grid().parts());
        let keeps_rows_whole = self.is_on_cpu && parts[0] > 1 && cells[0] / parts[0] < LEAST_SLICED_ROW;
        if written.into_iter().any(read_by_fills) {
            inner = Region::of_size([0; 3]);
        } else if keeps_rows_whole {
            inner = inner.with_range(0, whole.lower[0]..whole.upper[0]);
        }
        let goes_first = |direction: Offset| keeps_rows_whole && direction[1..] == [0, 0];
        let mut pending = std::mem::take(&mut self.pending);
        if keeps_rows_whole {
            self.exchange(&mut pending, goes_first, |_| Ok(()))?;
        }
        let meanwhile = |queue: &mut Queue| {
            queue.push(kernel, inner, storages.to_vec());
            queue.submit()
        };
        self.exchange(&mut pending, |direction| !goes_first(direction), meanwhile)?;
        for border in shell(whole, inner) {
            self.queue.push(kernel, border, storages.to_vec());
        }
        Ok(())
    }

    fn awaits_messages<'a>(&self, mut places: impl Iterator<Item = &'a usize>) -> bool {
        places.any(|&place| self.pending.iter().any(|fill| fill.place == place))
    }

    /// The cells of a kernel that read no ghost along an axis that is cut.
    fn clear_of_messages(&self, kernel: Kernel) -> Region {
        let (cells, width) = (self.grid().part().size(), self.program.kernel(kernel).footprint.reach().width());
        let cut = (0..3).filter(|&axis| self.grid().parts()[axis] > 1 && self.program.halo()[axis] > 0);
        cut.fold(self.program.region(kernel), |region, axis| {
            // Tiled stages overlap at the edges of each box, which makes thin borders dear. Along x they are whole vectors.
            let border = if width[axis] == 0 { 0 } else { width[axis].max((cells[axis] / 4).min(16)) };
            let border = if axis == 0 { border.next_multiple_of(16) } else { border } as i64;
            region.with_range(axis, border..cells[axis] as i64 - border)
        })
    }

    /// The direction's number and the rank of each neighbour that a fill has messages for.
    fn neighbours(&self, fill: &FillDefinition) -> Vec<(usize, usize)> {
        let wanted = |number: &usize| {
            let axes: Vec<_> = (0..3).filter(|&axis| direction(*number)[axis] != 0).collect();
            axes.iter().all(|&axis| fill.width[axis] > 0) && (axes.len() == 1 || (axes.len() > 1 && fill.corners))
        };
        (0..27)
            .filter(wanted)
            .filter_map(|number| Some((number, self.grid().neighbour(direction(number), fill.periodic)?)))
            .collect()
    }

    /// Swaps the messages of those directions that are `chosen`.
    fn exchange(
        &mut self,
        pending: &mut [PendingFill],
        chosen: impl Fn(Offset) -> bool,
        meanwhile: impl FnOnce(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        let (program, cells) = (self.program.clone(), self.grid().part().size());
        let (mut outgoing, mut incoming, mut destinations) = (Vec::new(), Vec::new(), Vec::new());
        let mut spares = std::mem::take(&mut self.spare_messages);
        for (position, fill) in pending.iter().enumerate() {
            let definition = &program.fills[fill.fill.0];
            let components = 0..definition.field.components();
            for (number, rank) in
                self.neighbours(definition).into_iter().filter(|&(number, _)| chosen(direction(number)))
            {
                let [sent, received] = from_fn(|ghosts| slab(cells, definition.width, direction(number), ghosts == 1));
                let length = sent.len() * components.len() * program.precision().bytes();
                let mut message = |number: usize| {
                    let spare = spares.iter().position(|bytes| bytes.len() == length);
                    let bytes = spare.map_or_else(|| vec![0; length], |place| spares.swap_remove(place));
                    Message { rank, tag: (position * 27 + number) as u16, bytes }
                };
                let mut packed = message(number);
                self.queue.storage(fill.place)?.read(components.clone(), sent, &mut packed.bytes)?;
                outgoing.push(packed);
                incoming.push(message(26 - number));
                destinations.push((fill.place, components.clone(), received));
            }
        }

        let (mut meanwhile, mut outcome) = (Some(meanwhile), Ok(()));
        let halo = self.halo.as_mut().expect("a split grid has a link");
        halo.exchange(&outgoing, &mut incoming, &mut || {
            outcome = meanwhile.take().map_or(Ok(()), |work| work(&mut self.queue))
        })?;
        outcome?;

        for (message, (place, components, region)) in incoming.iter().zip(destinations) {
            self.queue.storage(place)?.write(components, region, &message.bytes)?;
        }
        spares.extend(outgoing.into_iter().chain(incoming).map(|message| message.bytes));
        self.spare_messages = spares;
        // Where a boundary meets a neighbour's ghosts, the boundary's rule needs what has only now arrived.
        for fill in pending.iter_mut().filter(|fill| program.fills[fill.fill.0].corners) {
            self.queue.with_params(&mut fill.params, |queue| {
                for (&kernel, storages) in program.fills[fill.fill.0].kernels.iter().zip(&fill.storages) {
                    for region in beyond_cuts(&program, kernel) {
                        queue.push(kernel, region, storages.clone());
                    }
                }
            });
        }
        Ok(())
    }
}
