//! What restriction and prolongation mean, cell by cell.

use std::array::from_fn;

use sim_core::expr::{Op, apply};
use sim_core::program::Transfer;
use sim_core::{Layout, Region};

use crate::memory::Shared;

/// Runs a transfer between a fine and a coarse field on the cells of the one that it writes.
pub(super) fn transfer(transfer: &Transfer, [fine, coarse]: [(Shared, Layout); 2], components: usize, cells: Region) {
    let Transfer { is_restriction, halvings, first_child, end, .. } = *transfer;
    let add = |a: u64, b: u64| apply(Op::Add, fine.1.precision().into(), [a, b, 0]);
    for (component, cell) in (0..components).flat_map(|own| (0..cells.len()).map(move |n| (own, cells.cell(n)))) {
        let load = |(field, layout): &(Shared, Layout), cell: [i64; 3]| {
            let mut word = [0];
            field.load(layout.index(component, cell), &mut word);
            word[0]
        };
        let ((field, layout), value) = if is_restriction {
            let children = |axis: usize| {
                let first = (cell[axis] << halvings[axis]) + first_child[axis];
                first..end[axis].min(first + 1 + halvings[axis])
            };
            let row = |y, z| children(0).map(|x| load(&fine, [x, y, z])).reduce(add);
            let plane = |z| children(1).filter_map(|y| row(y, z)).reduce(add);
            (&coarse, children(2).filter_map(plane).reduce(add).expect("a cell has a child"))
        } else {
            let parent = from_fn(|axis| (cell[axis] - first_child[axis]) >> halvings[axis]);
            (&fine, add(load(&fine, cell), load(&coarse, parent)))
        };
        field.store(layout.index(component, cell), &[value]);
    }
}
