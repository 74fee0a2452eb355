//! The text of one pass: what is the same whether its threads march or stream.

use sim_core::expr::Op;
use sim_core::program::KernelDefinition;
use sim_core::{Expr, Grid, Layout, Math, Offset};

use super::layers::LayerTable;
use super::quiet::{self, Tiles};
use super::shape::{Form, Shape};
use crate::order::{Aim, Known, arrange};
use crate::plan::{Pass, Plan};
use crate::print::{self, Printer, distance, emit, global_index};

/// Threads add their folds into this many words for each, so that few of them meet at one address.
pub(super) const FOLD_SLOTS: usize = 128;

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];
pub(super) const CAPITALS: [&str; 3] = ["X", "Y", "Z"];

/// The parameters with which each of a kernel's functions begins.
pub(super) fn table_parameters(kernel: &KernelDefinition) -> String {
    (0..kernel.footprint.tables.len()).map(|number| format!("GLOBAL const f64 *RESTRICT t{number}, ")).collect()
}

pub(super) struct Writer<'a> {
    pub grid: &'a Grid,
    pub layout: &'a Layout,
    pub kernel: &'a KernelDefinition,
    pub plan: &'a Plan,
    pub pass: &'a Pass,
    pub table: Option<&'a LayerTable>,
    pub tiles: Tiles,
    pub shape: Shape,
    pub ordering: bool,
    pub spare_layers: usize,
}

impl Writer<'_> {
    pub(super) fn arrays(&self) -> usize {
        self.kernel.fields().count() + usize::from(self.plan.has_scratch())
    }

    /// The text from the parameter list on.
    pub fn function(&self, math: Math) -> String {
        let mut out = Printer::new(false, math, &self.kernel.footprint.tables);
        let table = self.table.map_or("", LayerTable::parameters);
        let written = self
            .kernel
            .fields()
            .map(|field| self.kernel.writes(field) && !self.pass.stores_stages())
            .chain([self.pass.stores_stages()]);
        let arrays = (0..self.arrays())
            .zip(written)
            .map(|(n, written)| format!("GLOBAL {}real *RESTRICT a{n}, ", if written { "" } else { "const " }));
        emit!(
            out,
            "({}{}{table}GLOBAL const u64 *RESTRICT words, GLOBAL u64 *results, i32 row_start,",
            table_parameters(self.kernel),
            arrays.collect::<String>()
        );
        let last = if self.tiles == Tiles::All { "" } else { quiet::PARAMETERS };
        emit!(
            out,
            "    i32 x0, i32 y0, i32 z0, i32 x1, i32 y1, i32 z1, i32 y_blocks_before, i32 z_blocks_before{last}) {{"
        );
        for (number, part) in self.pass.tiles().iter().enumerate().filter(|(_, part)| !self.shape.is_in_registers(part))
        {
            emit!(out, "SHARED real shared{number}[{}];", self.shape.shared_values(part, self.spare_layers));
        }
        self.declare_queues(&mut out);
        emit!(out, "GLOBAL const u64 *const row = words + row_start;");
        self.tiles.locate(&mut out, self.shape.tile());
        match self.shape.form {
            Form::Stream { bundles } => self.stream(&mut out, bundles),
            Form::March | Form::Queue => self.march(&mut out),
        }
        (0..1 + usize::from(self.tiles == Tiles::Quiet)).for_each(|_| emit!(out, "}}"));
        out.finish()
    }

    /// Starts on the values of the cell `x, y, z`, which lies at `i`.
    pub(super) fn enter_cell(&self, out: &mut Printer) {
        self.table.iter().for_each(|table| table.point_at_layer(out));
        out.exchange_names(Default::default());
    }

    /// Computes some of the values of a part there, but for those that are `known`, and returns their names.
    pub(super) fn compute(&self, out: &mut Printer, part: usize, values: &[Expr], known: Known<'_>) -> Vec<String> {
        let statements = arrange(values, known, Aim::LivenessAndLatency.if_ordered(self.ordering));
        out.statements(&statements, &|node| self.leaf(node, part));
        values.iter().map(|&value| out.value(value)).collect()
    }

    /// The position in a field of the cell whose indices have this prefix.
    pub(super) fn index(&self, prefix: &str) -> String {
        let [_, row, plane] = self.layout.strides();
        format!("{} + {prefix}x + (i64){prefix}y * {row} + (i64){prefix}z * {plane}", self.layout.index(0, [0; 3]))
    }

    pub(super) fn element(&self, argument: usize, component: usize, offset: Offset) -> String {
        format!("(a{argument} + i)[{}]", distance(self.layout, component, offset))
    }

    fn leaf(&self, node: Expr, reader: usize) -> String {
        match node.op() {
            Op::Index { axis, offset } => global_index(axis, AXES[axis], offset),
            Op::Load { field, component, offset } => self.element(self.kernel.argument(field), component, offset),
            Op::Read { stage, component, offset } => match self.pass.tile(stage) {
                Some((number, part)) => match self.shape.form {
                    Form::Stream { .. } => self.streamed(number, part.slot(component), offset, reader),
                    Form::March | Form::Queue => self.tiled(number, part.slot(component), offset, reader),
                },
                None => self.element(self.arrays() - 1, self.plan.scratch_component(stage, component), offset),
            },
            Op::Hoisted(slot) => self.table.expect("only a table hoists values").entry(slot),
            op => unreachable!("{op:?} is no leaf"),
        }
    }

    pub(super) fn results(&self, out: &mut Printer, roots: &[String]) {
        let [values, masks, words] = self.kernel.split(roots);
        for (store, value) in self.kernel.stores.iter().zip(values) {
            emit!(out, "{} = {value};", self.element(self.kernel.argument(store.field), store.component, store.offset));
        }
        for (number, (&fold, word)) in self.kernel.folds.iter().zip(words).enumerate() {
            emit!(out, "fold{number} = {}_u64(fold{number}, {word});", print::fold_name(fold));
        }
        if !masks.is_empty() {
            let first_failed: String = masks.iter().map(|mask| format!(" check += held = held && {mask};")).collect();
            emit!(out, "if (!({})) {{", masks.join(" & "));
            emit!(out, "u64 check = 0; bool held = true;{first_failed}");
            emit!(out, "report(results, {} + check);", print::fault_key(self.grid));
            emit!(out, "}}");
        }
    }
}
