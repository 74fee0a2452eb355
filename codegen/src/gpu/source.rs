//! The text of one pass.
//!
//! At each step of its march a thread advances every tiled stage by one layer, as far ahead as its readers need, and
//! then computes its own cell.

use sim_core::backend::Fold;
use sim_core::expr::Op;
use sim_core::program::{KernelDefinition, Rest};
use sim_core::{Expr, Grid, Layout, Math, Offset, along};

use super::layers::LayerTable;
use super::quiet;
use super::shape::Shape;
use crate::order::{Aim, arrange};
use crate::plan::{Part, Pass, Plan};
use crate::prefetch::{Stream, outer_guard, streams};
use crate::print::{self, Printer, distance, emit, global_index};

/// Threads add their folds into this many words for each, so that few of them meet at one address.
pub(super) const FOLD_SLOTS: usize = 128;

/// Shared memory up to which rings get a spare layer. It saves a barrier, but is taken from the cache.
const ROOMY_SHARED_BYTES: usize = 24 << 10;

const AXES: [&str; 3] = ["x", "y", "z"];
const CAPITALS: [&str; 3] = ["X", "Y", "Z"];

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
    /// The boxes, if its blocks test their verdicts.
    pub rest: Option<&'a Rest>,
    pub shape: Shape,
    pub ordering: bool,
    pub spare_layers: usize,
}

impl Writer<'_> {
    fn is_shared(&self, number: usize) -> bool {
        self.pass.tiles().get(number).is_some_and(|part| !self.shape.is_in_registers(part))
    }

    /// The writer with a spare layer in its rings, if that saves a barrier and there is room.
    pub fn with_spare_layers(self) -> Self {
        let has_room = self.shape.shared_bytes(self.pass, self.layout.precision(), 1) <= ROOMY_SHARED_BYTES;
        Self { spare_layers: usize::from(self.shape.march > 1 && has_room && self.steps_overlap()), ..self }
    }

    fn arrays(&self) -> usize {
        self.kernel.fields().count() + usize::from(self.plan.has_scratch())
    }

    /// The text from the parameter list on.
    pub fn function(&self, math: Math) -> String {
        let mut out = Printer::new(false, math, &self.kernel.footprint.tables);
        let table = if self.table.is_some() { "GLOBAL const real_pair *RESTRICT table, " } else { "" };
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
        let last = if self.rest.is_some() { quiet::PARAMETERS } else { "" };
        emit!(
            out,
            "    i32 x0, i32 y0, i32 z0, i32 x1, i32 y1, i32 z1, i32 y_blocks_before, i32 z_blocks_before{last}) {{"
        );
        self.declarations(&mut out);
        self.rest.iter().for_each(|rest| quiet::leave_unless_wanted(&mut out, rest, self.shape.tile()));

        let (march, levels) = (self.shape.march, self.levels());
        let has_barriers = levels.len() > 1;
        let warm_up = self.pass.tiles().iter().map(|part| part.reach.spread()[self.shape.axis]).max().unwrap_or(0);
        if !has_barriers {
            emit!(out, "if (!inside) return;");
        }
        // With barriers every thread of the block must take the same number of steps.
        emit!(out, "NOT_UNROLLED");
        emit!(
            out,
            "for (i32 step = -{warm_up}; step < {}; step++) {{",
            if has_barriers || march == 1 { march.to_string() } else { "steps".into() }
        );
        let (axis, strides) = (self.shape.axis, self.layout.strides());
        emit!(out, "const i64 own = first + (i64)step * {};", strides[axis]);
        self.prefetch(&mut out);
        for (level, parts) in levels.iter().enumerate() {
            if level > 0 {
                emit!(out, "BARRIER();");
            }
            parts.iter().for_each(|&number| {
                if self.is_shared(number) {
                    self.shared_part(&mut out, number)
                } else {
                    self.private_part(&mut out, number)
                }
            });
        }
        if self.steps_overlap() && self.spare_layers == 0 && march + warm_up > 1 {
            emit!(out, "BARRIER();");
        }
        emit!(out, "}}");
        for (number, fold) in self.kernel.folds.iter().enumerate() {
            let slot =
                format!("{} + (u32)(thread_x + 37 * thread_y + 59 * thread_z) % {FOLD_SLOTS}", 1 + number * FOLD_SLOTS);
            emit!(out, "ATOMIC_{}(results + {slot}, fold{number});", if *fold == Fold::Add { "ADD" } else { "MAX" });
        }
        emit!(out, "}}");
        out.finish()
    }

    fn declarations(&self, out: &mut Printer) {
        let Shape { axis, march, block, .. } = self.shape;
        for (number, part) in self.pass.tiles().iter().enumerate() {
            if self.is_shared(number) {
                emit!(out, "SHARED real shared{number}[{}];", self.shape.shared_values(part, self.spare_layers));
            } else {
                for (slot, age) in
                    (0..part.values.len()).flat_map(|slot| (0..part.depth(axis)).map(move |age| (slot, age)))
                {
                    emit!(out, "real ring{number}_{slot}_{age} = 0;");
                }
            }
        }
        emit!(out, "GLOBAL const u64 *const row = words + row_start;");
        for (n, (name, capital)) in AXES.into_iter().zip(CAPITALS).enumerate() {
            let before = if n == 0 { String::new() } else { format!(" + {name}_blocks_before") };
            let thread = if block[n] == 1 {
                String::new()
            } else {
                format!(" + (i32)THREAD_{capital} * {}", if n == axis { march } else { 1 })
            };
            emit!(
                out,
                "const i32 block_{name} = {name}0 + ((i32)BLOCK_{capital}{before}) * {}, thread_{name} = block_{name}{thread};",
                self.shape.tile()[n]
            );
        }
        emit!(out, "const i64 first = {};", self.index("thread_"));
        emit!(out, "const bool inside = thread_x < x1 && thread_y < y1 && thread_z < z1;");
        emit!(out, "const i32 steps = min({march}, {0}1 - thread_{0});", AXES[axis]);
        outer_guard(self.pass).iter().for_each(|_| emit!(out, "bool was_busy = false;"));
        (0..self.kernel.folds.len()).for_each(|fold| emit!(out, "u64 fold{fold} = 0;"));
    }

    /// The parts in groups, with a barrier between one group and the next.
    fn levels(&self) -> Vec<Vec<usize>> {
        let (mut levels, mut level_of) = (Vec::<Vec<usize>>::new(), Vec::new());
        for (number, part) in self.pass.parts.iter().enumerate() {
            let inputs = part.reads().filter_map(|(stage, ..)| self.pass.tile(stage));
            level_of
                .push(inputs.map(|(input, _)| level_of[input] + usize::from(self.is_shared(input))).max().unwrap_or(0));
            levels.resize(levels.len().max(level_of[number] + 1), Vec::new());
            levels[level_of[number]].push(number);
        }
        levels
    }

    /// Whether the first group writes shared memory that the last group of the step before may still be reading.
    fn steps_overlap(&self) -> bool {
        let levels = self.levels();
        let read_last = levels[levels.len() - 1].iter().flat_map(|&number| self.pass.parts[number].reads());
        read_last
            .filter_map(|(stage, ..)| self.pass.tile(stage))
            .any(|(input, _)| self.is_shared(input) && levels[0].contains(&input))
    }

    /// Whether this step of the march computes a part.
    fn is_due(&self, number: usize) -> String {
        let warm_up = self.pass.tiles().get(number).map_or(0, |part| part.reach.spread()[self.shape.axis]);
        format!("step >= -{warm_up} && step < steps")
    }

    fn private_part(&self, out: &mut Printer, number: usize) {
        let (part, lead, axis) = (&self.pass.parts[number], self.pass.lead(number), self.shape.axis);
        let is_tile = number < self.pass.tiles().len();
        for (slot, age) in (0..part.values.len())
            .flat_map(|slot| (1..if is_tile { part.depth(axis) } else { 0 }).rev().map(move |age| (slot, age)))
        {
            emit!(out, "ring{number}_{slot}_{age} = ring{number}_{slot}_{};", age - 1);
        }
        let place = |n: usize| format!("thread_{} + {}{}", AXES[n], lead[n], if n == axis { " + step" } else { "" });
        let mut condition = format!("inside && {}", self.is_due(number));
        if self.pass.stores_stages() {
            // Stored stages share a launch, but each must keep to the cells in which the fields' ghosts define it.
            let (own, all) = (part.reach, self.pass.reach());
            for (n, name) in AXES.into_iter().enumerate().filter(|&(n, _)| own.spread()[n] != all.spread()[n]) {
                condition += &format!(
                    " && {0} >= {name}0 + {1} && {0} < {name}1 - {2}",
                    place(n),
                    own.least[n] - all.least[n],
                    all.most[n] - own.most[n]
                );
            }
        }
        emit!(out, "if ({condition}) {{");
        emit!(out, "const i32 x = {}, y = {}, z = {};", place(0), place(1), place(2));
        emit!(out, "const i64 i = own + {};", distance(self.layout, 0, lead));
        let values = self.compute(out, number);
        match part.stage {
            Some(_) if is_tile => {
                values.iter().enumerate().for_each(|(slot, value)| emit!(out, "ring{number}_{slot}_0 = {value};"))
            }
            Some(stage) => {
                for (component, value) in (self.plan.first_scratch_component(stage)..).zip(values) {
                    emit!(out, "{} = {value};", self.element(self.arrays() - 1, component, [0; 3]));
                }
            }
            None => {
                outer_guard(self.pass).iter().for_each(|&guard| emit!(out, "was_busy = {};", out.value(guard)));
                self.results(out, &values);
            }
        }
        emit!(out, "}}");
    }

    /// The block's threads take the stage's places in turn.
    fn shared_part(&self, out: &mut Printer, number: usize) {
        let (part, Shape { axis, block, .. }, cross) = (&self.pass.parts[number], self.shape, self.shape.cross_axis());
        let ([width, height], threads) = (self.shape.extent(part), block[0] * block[cross]);
        let (name, reach) = (AXES[cross], part.reach);
        // A stage has a few more places than there are threads. Each stage gives those to another warp.
        let first = format!("(THREAD_X + {} * THREAD_{} + {}) % {threads}", block[0], CAPITALS[cross], 32 * number);
        emit!(out, "NOT_UNROLLED");
        emit!(out, "for (u32 place = {first}; place < {}; place += {threads}) {{", width * height);
        emit!(
            out,
            "const i32 x = block_x + {} + (i32)(place % {width}), {name} = block_{name} + {} + (i32)(place / {width});",
            reach.least[0],
            reach.least[cross]
        );
        emit!(out, "const i32 {0} = thread_{0} + {1} + step;", AXES[axis], reach.most[axis]);
        emit!(
            out,
            "if (steps > 0 && {} && x < x1 + {} && {name} < {name}1 + {}) {{",
            self.is_due(number),
            reach.most[0],
            reach.most[cross]
        );
        emit!(out, "const i64 i = {};", self.index(""));
        for (slot, value) in self.compute(out, number).iter().enumerate() {
            emit!(out, "{} = {value};", self.shared_element(number, slot, [0; 3]));
        }
        emit!(out, "}}");
        emit!(out, "}}");
    }

    /// Computes a part's values in the cell `x, y, z`, which lies at `i`, and returns their names.
    fn compute(&self, out: &mut Printer, number: usize) -> Vec<String> {
        let part = &self.pass.parts[number];
        self.table.iter().for_each(|table| emit!(out, "GLOBAL const real_pair *const layer = {};", table.layer()));
        out.exchange_names(Default::default());
        out.statements(
            &arrange(&part.values, &|_| false, Aim::LivenessAndLatency.if_ordered(self.ordering)),
            &|node| self.leaf(node, number),
        );
        part.values.iter().map(|&value| out.value(value)).collect()
    }

    /// The position in a field of the cell whose indices have this prefix.
    fn index(&self, prefix: &str) -> String {
        let [_, row, plane] = self.layout.strides();
        format!("{} + {prefix}x + (i64){prefix}y * {row} + (i64){prefix}z * {plane}", self.layout.index(0, [0; 3]))
    }

    /// Asks for the layer that the next step will be the first to read. A stencil's threads are too few, and wait too
    /// often, to keep the memory busy by their loads alone. What only a guard reads is asked for if the guard let the
    /// last cell through.
    fn prefetch(&self, out: &mut Printer) {
        if self.shape.march == 1 {
            return;
        }
        emit!(out, "if (inside && step + 1 < steps) {{");
        emit!(out, "const i64 i = own;");
        for Stream { argument, component, offsets, is_guarded } in streams(self.kernel, self.pass) {
            let front = offsets.iter().map(|offset| offset[self.shape.axis]).max().unwrap_or(0);
            let element = self.element(argument, component, along(self.shape.axis, front + 1));
            emit!(out, "{}PREFETCH(&{element});", if is_guarded { "if (was_busy) " } else { "" });
        }
        emit!(out, "}}");
    }

    fn element(&self, argument: usize, component: usize, offset: Offset) -> String {
        format!("(a{argument} + i)[{}]", distance(self.layout, component, offset))
    }

    fn shared_element(&self, number: usize, slot: usize, offset: Offset) -> String {
        let (part, Shape { axis, block, .. }, cross) = (&self.pass.parts[number], self.shape, self.shape.cross_axis());
        let ([width, height], layers) = (self.shape.extent(part), part.depth(axis) + self.spare_layers);
        let within =
            |n: usize, start: &str| format!("({0} - {start}_{0} + {1})", AXES[n], offset[n] - part.reach.least[n]);
        let own_ring =
            if block[axis] == 1 { String::new() } else { format!("THREAD_{} * {layers} + ", CAPITALS[axis]) };
        let layer = format!("(i32)({own_ring}(u32){} % {layers})", within(axis, "thread"));
        format!(
            "shared{number}[({layer} * {} + {slot}) * {} + {} * {width} + {}]",
            part.values.len(),
            width * height,
            within(cross, "block"),
            within(0, "block")
        )
    }

    fn leaf(&self, node: Expr, reader: usize) -> String {
        match node.op() {
            Op::Index { axis, offset } => global_index(axis, AXES[axis], offset),
            Op::Load { field, component, offset } => self.element(self.kernel.argument(field), component, offset),
            Op::Read { stage, component, offset } => match self.pass.tile(stage) {
                Some((number, part)) => self.tiled(number, part, part.slot(component), offset, reader),
                None => self.element(self.arrays() - 1, self.plan.scratch_component(stage, component), offset),
            },
            Op::Hoisted(slot) => LayerTable::entry(slot),
            op => unreachable!("{op:?} is no leaf"),
        }
    }

    fn tiled(&self, number: usize, part: &Part, slot: usize, offset: Offset, reader: usize) -> String {
        if self.is_shared(number) {
            return self.shared_element(number, slot, offset);
        }
        let axis = self.shape.axis;
        format!("ring{number}_{slot}_{}", part.reach.most[axis] - self.pass.lead(reader)[axis] - offset[axis])
    }

    fn results(&self, out: &mut Printer, roots: &[String]) {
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
