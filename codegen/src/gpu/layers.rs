//! Hoists the values that depend only on the layer and the step into a table, which a small kernel fills first.
//!
//! A CPU computes them outside its inner loops. A GPU thread has no such loop, and no registers to hold them in.
//! Where a block's threads are all in one layer, as much of the table as fits is read from constant memory, which takes
//! no turn in the queue of their other loads.

use sim_core::expr::{Op, Rewriter, post_order};
use sim_core::program::KernelDefinition;
use sim_core::{Expr, Grid, Layout, Math};

use super::source::table_parameters;
use crate::order::{Aim, arrange, frontier};
use crate::plan::Pass;
use crate::print::{Printer, emit, global_index};

/// Fewer operations than this are cheaper to repeat than to load.
const LEAST_OPERATIONS: usize = 12;
/// With fewer cells in a layer the table would rival the fields in size.
const LEAST_LAYER_CELLS: usize = 32;
/// With fewer cells for each compute unit, the extra launch costs more than it saves.
const LEAST_UNIT_CELLS: usize = 1024;
/// What every CUDA and OpenCL device has.
const CONSTANT_BYTES: usize = 64 << 10;
/// With fewer cells for each compute unit, the copy to constant memory costs more than it saves.
const LEAST_CONSTANT_UNIT_CELLS: usize = 32 << 10;

pub(super) struct LayerTable {
    /// The grid's last axis, or y on a line, which then has one layer.
    axis: usize,
    halo: usize,
    pub layers: usize,
    values: Vec<Expr>,
    /// How many pairs of each layer are in constant memory. They have a buffer of their own.
    constant_pairs: usize,
}

impl LayerTable {
    /// The table of a pass and the pass that reads it, if that pays. `is_flat` tells of an axis whether all the
    /// threads of a block have one index along it.
    pub fn hoist(
        pass: &Pass,
        grid: &Grid,
        layout: &Layout,
        compute_units: usize,
        is_flat: impl Fn(usize) -> bool,
    ) -> Option<(Self, Pass)> {
        let (axis, cells) = (grid.dimensions().max(2) - 1, layout.interior());
        let is_hoisted = |node: Expr| {
            let is_same_in_layer = (0..3).all(|other| other == axis || !node.variation().along(other));
            is_same_in_layer && !node.operands().is_empty() && node.ty() == layout.precision().into()
        };
        let values = frontier(&pass.parts.iter().flat_map(|part| part.values.clone()).collect::<Vec<_>>(), &is_hoisted);
        let operations = post_order(&values).iter().filter(|node| !node.operands().is_empty()).count();
        if operations < LEAST_OPERATIONS
            || cells.len() < (LEAST_LAYER_CELLS * cells.size()[axis]).max(LEAST_UNIT_CELLS * compute_units)
        {
            return None;
        }
        let (mut pass, mut rewriter) = (pass.clone(), Rewriter::default());
        for part in &mut pass.parts {
            part.values = rewriter.rewrite(&part.values, |node, operands| {
                match is_hoisted(node).then(|| values.iter().position(|&value| value == node)) {
                    Some(Some(slot)) => Expr::exact(Op::Hoisted(slot), node.ty(), &[]),
                    _ => node.with_operands(operands),
                }
            });
        }
        let (halo, layers) = (layout.halo()[axis], layout.padded().size()[axis]);
        let mut table = Self { axis, halo, layers, values, constant_pairs: 0 };
        if is_flat(axis) && cells.len() >= LEAST_CONSTANT_UNIT_CELLS * compute_units {
            table.constant_pairs = table.pairs().min(CONSTANT_BYTES / (layers * 2 * layout.precision().bytes()));
        }
        Some((table, pass))
    }

    /// Values go in pairs, which a thread loads with one instruction.
    fn pairs(&self) -> usize {
        self.values.len().div_ceil(2)
    }

    /// The pairs of all layers that are in constant memory.
    pub fn constants(&self) -> usize {
        self.layers * self.constant_pairs
    }

    /// The bytes of its part in global memory, and of that in constant memory.
    pub fn bytes(&self, layout: &Layout) -> [usize; 2] {
        [self.layers * self.pairs() - self.constants(), self.constants()]
            .map(|pairs| pairs * 2 * layout.precision().bytes())
    }

    /// Its parameters in a function that reads it.
    pub fn parameters(&self) -> &'static str {
        match self.constant_pairs {
            0 => "GLOBAL const real_pair *RESTRICT table, ",
            _ => "GLOBAL const real_pair *RESTRICT table, CONSTANT const real_pair *RESTRICT near_table, ",
        }
    }

    /// Where the layer of the cell `x, y, z` begins in each part.
    fn starts(&self) -> [String; 2] {
        let layer = format!("({} + {})", ["x", "y", "z"][self.axis], self.halo);
        [format!("(i64){layer} * {}", self.pairs() - self.constant_pairs), format!("{layer} * {}", self.constant_pairs)]
    }

    /// Defines the addresses that [`LayerTable::entry`] uses.
    pub fn point_at_layer(&self, out: &mut Printer) {
        let [far, near] = self.starts();
        emit!(out, "GLOBAL const real_pair *const layer = table + {far};");
        if self.constant_pairs > 0 {
            emit!(out, "CONSTANT const real_pair *const near_layer = CONSTANTS(near_table) + {near};");
        }
    }

    pub fn entry(&self, slot: usize) -> String {
        let (pair, half) = (slot / 2, ["x", "y"][slot % 2]);
        match pair.checked_sub(self.constant_pairs) {
            Some(pair) => format!("layer[{pair}].{half}"),
            None => format!("near_layer[{pair}].{half}"),
        }
    }

    /// The kernel that fills it, from its parameter list on. It takes one thread for each layer.
    pub fn function(&self, kernel: &KernelDefinition) -> String {
        let mut out = Printer::new(false, Math::Exact, &kernel.footprint.tables);
        let (name, tables) = (["x", "y", "z"][self.axis], table_parameters(kernel));
        let (own, [far, near]) = ("GLOBAL real_pair *table, GLOBAL real_pair *near_table", self.starts());
        emit!(out, "({tables}{own}, GLOBAL const u64 *RESTRICT words, i32 row_start) {{");
        emit!(out, "GLOBAL const u64 *const row = words + row_start;");
        emit!(out, "const i32 {name} = (i32)(BLOCK_X * BLOCK_SIZE_X + THREAD_X) - {};", self.halo);
        emit!(out, "if ({name} >= {}) return;", self.layers - self.halo);
        emit!(out, "GLOBAL real_pair *const layer = table + {far}, *const near_layer = near_table + {near};");
        out.statements(&arrange(&self.values, &|_| false, Aim::Plain), &|node| match node.op() {
            Op::Index { axis, offset } => global_index(axis, name, offset),
            op => unreachable!("{op:?} varies within a layer"),
        });
        self.values
            .iter()
            .enumerate()
            .for_each(|(slot, &value)| emit!(out, "{} = {};", self.entry(slot), out.value(value)));
        emit!(out, "}}");
        out.finish()
    }
}
