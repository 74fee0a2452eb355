//! Hoists the values that depend only on the layer and the step into a table, which a small kernel fills first.
//!
//! A CPU computes them outside its inner loops. A GPU thread has no such loop, and no registers to hold them in.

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

pub(super) struct LayerTable {
    /// The grid's last axis, or y on a line, which then has one layer.
    axis: usize,
    halo: usize,
    pub layers: usize,
    values: Vec<Expr>,
}

impl LayerTable {
    /// The table of a pass and the pass that reads it, if that pays.
    pub fn hoist(pass: &Pass, grid: &Grid, layout: &Layout, compute_units: usize) -> Option<(Self, Pass)> {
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
        Some((Self { axis, halo: layout.halo()[axis], layers: layout.padded().size()[axis], values }, pass))
    }

    /// Values go in pairs, which a thread loads with one instruction.
    fn pairs(&self) -> usize {
        self.values.len().div_ceil(2)
    }

    pub fn bytes(&self, layout: &Layout) -> usize {
        self.layers * self.pairs() * 2 * layout.precision().bytes()
    }

    /// The address of the layer of the cell `x, y, z`.
    pub fn layer(&self) -> String {
        format!("table + (i64)({} + {}) * {}", ["x", "y", "z"][self.axis], self.halo, self.pairs())
    }

    /// One of the values at the address `layer`.
    pub fn entry(slot: usize) -> String {
        format!("layer[{}].{}", slot / 2, ["x", "y"][slot % 2])
    }

    /// The kernel that fills it, from its parameter list on. It takes one thread for each layer.
    pub fn function(&self, kernel: &KernelDefinition) -> String {
        let mut out = Printer::new(false, Math::Exact, &kernel.footprint.tables);
        let (name, tables) = (["x", "y", "z"][self.axis], table_parameters(kernel));
        emit!(out, "({tables}GLOBAL real_pair *RESTRICT table, GLOBAL const u64 *RESTRICT words, i32 row_start) {{");
        emit!(out, "GLOBAL const u64 *const row = words + row_start;");
        emit!(out, "const i32 {name} = (i32)(BLOCK_X * BLOCK_SIZE_X + THREAD_X) - {};", self.halo);
        emit!(out, "if ({name} >= {}) return;", self.layers - self.halo);
        emit!(out, "GLOBAL real_pair *const layer = {};", self.layer());
        out.statements(&arrange(&self.values, &|_| false, Aim::Plain), &|node| match node.op() {
            Op::Index { axis, offset } => global_index(axis, name, offset),
            op => unreachable!("{op:?} varies within a layer"),
        });
        self.values
            .iter()
            .enumerate()
            .for_each(|(slot, &value)| emit!(out, "{} = {};", Self::entry(slot), out.value(value)));
        emit!(out, "}}");
        out.finish()
    }
}
