//! The direct sums of potential and gradient among sources that are also the targets. Each distance is found once,
//! and serves both of its particles.
//!
//! Leaves are cut into tiles. Pairs of tiles are summed in rounds, in each of which a tile has at most one partner.
//! The rounds follow from the lists alone, so the order of every sum is the same on any number of threads.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::direct::add_pair;
use super::geometry::offsets_to;
use super::operators::Operators;
use super::series::Series;
use super::simd::{Lanes, MAX_LANES, Task};
use crate::slices::disjoint_parts;
use crate::{Lists, Stop};

/// The most particles of a tile, which then stays in the first-level cache.
const TILE: usize = 384;

/// Expansions up to this order give fewer than seven digits, so the near field needs no more than eight.
const ROUGH_UP_TO_ORDER: usize = 10;

/// Particles by column. Spare places repeat the last position and have no weight.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block {
    positions: [[f64; MAX_LANES]; 3],
    weights: [f64; MAX_LANES],
    sums: [[f64; MAX_LANES]; 4],
    len: usize,
}

impl Block {
    fn new(positions: &[[f64; 3]], weights: &[f64]) -> Self {
        let column = |axis| std::array::from_fn(|lane| positions[lane.min(positions.len() - 1)][axis]);
        Self {
            positions: [column(0), column(1), column(2)],
            weights: std::array::from_fn(|lane| weights.get(lane).copied().unwrap_or(0.0)),
            sums: [[0.0; MAX_LANES]; 4],
            len: weights.len(),
        }
    }

    /// From a vector of its particles to a point: the offsets, and [`Series::kernel_and_slope`].
    #[inline(always)]
    fn towards<S: Series, V: Lanes, const ROUGH: bool>(&self, lane: usize, point: [f64; 3]) -> ([V; 3], [V; 2]) {
        let [x, y, z] = &self.positions;
        let (offsets, square) =
            offsets_to(point, [V::load(&x[lane..]), V::load(&y[lane..]), V::load(&z[lane..])], S::DIMENSIONS);
        (offsets, S::kernel_and_slope::<V, ROUGH>(square))
    }

    /// Adds a visitor's field to a vector of its particles, and theirs to what the visitor has `received`.
    #[inline(always)]
    fn exchange<S: Series, V: Lanes>(
        &mut self,
        lane: usize,
        (offsets, radial): ([V; 3], [V; 2]),
        weight: f64,
        received: &mut [V; 4],
    ) {
        add_pair::<S, V>(received, V::load(&self.weights[lane..]), radial, offsets);
        let mut sums = [V::zero(); 4];
        for (sum, column) in sums[..=S::DIMENSIONS].iter_mut().zip(&self.sums) {
            *sum = V::load(&column[lane..]);
        }
        add_pair::<S, V>(&mut sums, V::splat(weight), radial, offsets);
        for (sum, column) in sums[..=S::DIMENSIONS].iter().zip(&mut self.sums) {
            sum.store(&mut column[lane..]);
        }
    }
}

/// Adds the direct sums to the `results`, which have a row for each particle in tree order.
pub(super) fn add<S: Series>(operators: &Operators<S>, lists: &Lists, weights: &[f64], results: &mut [f64]) {
    let (tiles, pairs) = tiles_and_pairs(lists);
    let blocks = |tile: &Range<usize>| {
        let positions = operators.geometry.sources[tile.clone()].chunks(MAX_LANES);
        positions
            .zip(weights[tile.clone()].chunks(MAX_LANES))
            .map(|(positions, weights)| Block::new(positions, weights))
    };
    let is_rough = lists.tree().levels() > 2 && operators.orders.highest() <= ROUGH_UP_TO_ORDER;
    let meet = |hosts: &mut [Block], visitors: &mut [Block]| {
        if is_rough {
            operators.simd.run(Meeting::<S, true> { hosts, visitors, series: PhantomData });
        } else {
            operators.simd.run(Meeting::<S, false> { hosts, visitors, series: PhantomData });
        }
    };
    let start = |tile: &Range<usize>| {
        let mut blocks: Vec<_> = blocks(tile).collect();
        for index in (0..blocks.len()).take_while(|_| !operators.stop.is_set()) {
            let (earlier, rest) = blocks.split_at_mut(index);
            // Within a block every pair comes up twice, so one side's sums go to a copy.
            for hosts in [&mut [rest[0]], earlier] {
                meet(hosts, &mut rest[..1]);
            }
        }
        Mutex::new(blocks)
    };
    let blocks: Vec<_> = tiles.par_iter().map(start).collect();
    // No lock is ever contended: they only show the compiler that a round's tiles are distinct.
    let lock = |tile: u32| blocks[tile as usize].lock().unwrap_or_else(PoisonError::into_inner);
    in_rounds(pairs, tiles.len(), operators.stop, |[one, other]| {
        let (one, other) = (&mut lock(one)[..], &mut lock(other)[..]);
        if one.len() >= other.len() { meet(one, other) } else { meet(other, one) }
    });

    let width = operators.width();
    let rows = disjoint_parts(results, tiles.iter().map(|tile| width * tile.start..width * tile.end));
    rows.into_par_iter().enumerate().for_each(|(tile, rows)| {
        let blocks = lock(tile as u32);
        for (index, row) in rows.chunks_mut(width).enumerate() {
            row.iter_mut()
                .zip(&blocks[index / MAX_LANES].sums)
                .for_each(|(sum, column)| *sum += column[index % MAX_LANES]);
        }
    });
}

/// The particles of each tile, in tree order, and each pair of tiles that is summed directly.
fn tiles_and_pairs(lists: &Lists) -> (Vec<Range<usize>>, Vec<[u32; 2]>) {
    let tree = lists.tree();
    let mut leaves = tree.depth_first();
    leaves.retain(|&id| tree.node(id).has_sources());
    let (mut tiles, mut tiles_of_box) = (Vec::new(), vec![0..0; tree.nodes().len()]);
    for &id in &leaves {
        let (own, first) = (tree.node(id).sources(), tiles.len() as u32);
        let size = own.len().div_ceil(own.len().div_ceil(TILE)).next_multiple_of(MAX_LANES);
        tiles.extend(own.clone().step_by(size).map(|start| start..own.end.min(start + size)));
        tiles_of_box[id as usize] = first..tiles.len() as u32;
    }
    let mut pairs = Vec::new();
    for &id in &leaves {
        for tile in tiles_of_box[id as usize].clone() {
            let partners = lists.direct(id).iter().flat_map(|&other| tiles_of_box[other as usize].clone());
            pairs.extend(partners.filter(|&partner| partner > tile).map(|partner| [tile, partner]));
        }
    }
    (tiles, pairs)
}

/// Each round takes, in parallel, the first waiting pairs that share no tile.
fn in_rounds(mut waiting: Vec<[u32; 2]>, tiles: usize, stop: Stop, work: impl Fn([u32; 2]) + Sync) {
    let mut last_round = vec![0; tiles];
    for round in 1u32.. {
        let is_free = |pair: &mut [u32; 2]| {
            let is_free = pair.iter().all(|&tile| last_round[tile as usize] < round);
            if is_free {
                pair.iter().for_each(|&tile| last_round[tile as usize] = round);
            }
            is_free
        };
        let pairs: Vec<_> = waiting.extract_if(.., is_free).collect();
        if pairs.is_empty() || stop.is_set() {
            return;
        }
        pairs.into_par_iter().filter(|_| !stop.is_set()).for_each(&work);
    }
}

/// Every pair of a host, which has a lane, and a visitor, which is spread over all lanes.
struct Meeting<'a, S, const ROUGH: bool> {
    hosts: &'a mut [Block],
    visitors: &'a mut [Block],
    series: PhantomData<S>,
}

impl<S: Series, const ROUGH: bool> Task for Meeting<'_, S, ROUGH> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Some(last) = (self.hosts.len() * MAX_LANES / V::WIDTH).checked_sub(1) else { return };
        let place = |vector: usize| (vector / (MAX_LANES / V::WIDTH), vector % (MAX_LANES / V::WIDTH) * V::WIDTH);
        for block in self.visitors {
            for visitor in 0..block.len {
                let (point, weight) =
                    (block.positions.each_ref().map(|column| column[visitor]), block.weights[visitor]);
                let mut received = [V::zero(); 4];
                // Each distance is found a turn early, so that nothing waits for its inverse root.
                let mut next = self.hosts[0].towards::<S, V, ROUGH>(0, point);
                for vector in 0..last {
                    let ((host, lane), (next_host, next_lane), present) = (place(vector), place(vector + 1), next);
                    next = self.hosts[next_host].towards::<S, V, ROUGH>(next_lane, point);
                    self.hosts[host].exchange::<S, V>(lane, present, weight, &mut received);
                }
                self.hosts[place(last).0].exchange::<S, V>(place(last).1, next, weight, &mut received);
                block.sums[0][visitor] += received[0].sum();
                // The offsets pointed away from the hosts.
                for (sums, received) in block.sums[1..=S::DIMENSIONS].iter_mut().zip(&received[1..]) {
                    sums[visitor] -= received.sum();
                }
            }
        }
    }
}
