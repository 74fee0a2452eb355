//! The loop of a pass whose threads march.
//!
//! At each step a thread advances every tiled stage by one layer, as far ahead as its readers need, and then computes
//! its own cell.

use sim_core::backend::Fold;
use sim_core::{Expr, Offset, along};

use super::quiet::Tiles;
use super::shape::{Form, Shape};
use super::source::{AXES, CAPITALS, FOLD_SLOTS, Writer};
use crate::prefetch::{Stream, outer_guard, sparse_guard, streams};
use crate::print::{Printer, distance, emit};

/// Shared memory up to which rings get a spare layer. It saves a barrier, but is taken from the cache.
const ROOMY_SHARED_BYTES: usize = 24 << 10;

/// What the block does for the part of this number between two barriers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    /// Computes it, or fills its queue.
    Compute(usize),
    WorkOff(usize),
}

impl Writer<'_> {
    fn is_shared(&self, number: usize) -> bool {
        self.pass.tiles().get(number).is_some_and(|part| !self.shape.is_in_registers(part))
    }

    /// The writer with a spare layer in its rings, if that saves a barrier and there is room.
    pub fn with_spare_layers(self) -> Self {
        let has_room = !matches!(self.shape.form, Form::Stream { .. })
            && self.shape.shared_bytes(self.pass, self.layout.precision(), 1) <= ROOMY_SHARED_BYTES;
        Self { spare_layers: usize::from(self.shape.march > 1 && has_room && self.steps_overlap()), ..self }
    }

    pub(super) fn march(&self, out: &mut Printer) {
        self.declarations(out);
        self.clear_queues(out);
        let (march, levels) = (self.shape.march, self.levels());
        let has_barriers = levels.len() > 1;
        let warm_up = self.pass.tiles().iter().map(|part| part.reach.spread()[self.shape.axis]).max().unwrap_or(0);
        if !has_barriers {
            emit!(out, "if (!inside) {};", if self.tiles == Tiles::Quiet { "continue" } else { "return" });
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
        self.prefetch(out);
        if self.shape.form == Form::Queue {
            emit!(out, "u32 turn = 0;");
        }
        for (level, jobs) in levels.iter().enumerate() {
            if level > 0 {
                emit!(out, "BARRIER();");
            }
            for &job in jobs {
                match job {
                    Job::Compute(number) if self.is_shared(number) => self.shared_part(out, number),
                    Job::Compute(number) => self.private_part(out, number),
                    Job::WorkOff(number) => self.work_off_queue(out, number),
                }
            }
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
    }

    fn declarations(&self, out: &mut Printer) {
        let Shape { axis, march, block, .. } = self.shape;
        for (number, part) in self.pass.tiles().iter().enumerate().filter(|&(number, _)| !self.is_shared(number)) {
            for (slot, age) in (0..part.values.len()).flat_map(|slot| (0..part.depth(axis)).map(move |age| (slot, age)))
            {
                emit!(out, "real ring{number}_{slot}_{age} = 0;");
            }
        }
        for (n, (name, capital)) in AXES.into_iter().zip(CAPITALS).enumerate() {
            let within = format!(" + (i32)THREAD_{capital} * {}", if n == axis { march } else { 1 });
            emit!(out, "const i32 thread_{name} = block_{name}{};", if block[n] == 1 { "" } else { &within });
        }
        emit!(out, "const i64 first = {};", self.index("thread_"));
        emit!(out, "const bool inside = thread_x < x1 && thread_y < y1 && thread_z < z1;");
        emit!(out, "const i32 steps = min({march}, {0}1 - thread_{0});", AXES[axis]);
        outer_guard(self.pass).iter().for_each(|_| emit!(out, "bool was_busy = false;"));
        (0..self.kernel.folds.len()).for_each(|fold| emit!(out, "u64 fold{fold} = 0;"));
    }

    /// The jobs in groups, with a barrier between one group and the next.
    fn levels(&self) -> Vec<Vec<Job>> {
        let (mut levels, mut ready) = (Vec::<Vec<Job>>::new(), Vec::new());
        for (number, part) in self.pass.parts.iter().enumerate() {
            let inputs = part.reads().filter_map(|(stage, ..)| self.pass.tile(stage));
            let first = inputs.map(|(input, _)| ready[input]).max().unwrap_or(0);
            let jobs =
                [Job::Compute(number)].into_iter().chain(self.shape.queued_guard(part).map(|_| Job::WorkOff(number)));
            ready.push(0);
            for (level, job) in (first..).zip(jobs) {
                levels.resize(levels.len().max(level + 1), Vec::new());
                levels[level].push(job);
                ready[number] = level + usize::from(self.is_shared(number));
            }
        }
        levels
    }

    /// Whether the first group writes shared memory that the last group of the step before may still be reading.
    fn steps_overlap(&self) -> bool {
        let levels = self.levels();
        let reads = |&(Job::Compute(number) | Job::WorkOff(number)): &Job| self.pass.parts[number].reads();
        let read_last = levels[levels.len() - 1].iter().flat_map(reads);
        read_last
            .filter_map(|(stage, ..)| self.pass.tile(stage))
            .any(|(input, _)| self.is_shared(input) && levels[0].contains(&Job::Compute(input)))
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
        self.enter_cell(out);
        if let Some(guard) = sparse_guard(self.kernel, part) {
            let holds = self.compute(out, number, &[guard], &|_| false).remove(0);
            emit!(out, "was_busy = {holds};");
            emit!(out, "if (was_busy) {{");
            let values = self.compute(out, number, &part.values, &|node| node == guard);
            self.results(out, &values);
            return (0..2).for_each(|_| emit!(out, "}}"));
        }
        let values = self.compute(out, number, &part.values, &|_| false);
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

    /// The threads that march side by side, and the number of this one among them.
    pub(super) fn team(&self) -> (usize, String) {
        let (block, cross) = (self.shape.block, self.shape.cross_axis());
        (block[0] * block[cross], format!("(THREAD_X + {} * THREAD_{})", block[0], CAPITALS[cross]))
    }

    /// The block's threads take the stage's places in turn.
    fn shared_part(&self, out: &mut Printer, number: usize) {
        let (part, cross, (threads, thread)) = (&self.pass.parts[number], self.shape.cross_axis(), self.team());
        let places: usize = self.shape.extent(part).iter().product();
        emit!(out, "NOT_UNROLLED");
        // A stage has a few more places than there are threads. Each stage gives those to another warp.
        emit!(
            out,
            "for (u32 place = ({thread} + {}) % {threads}; place < {places}; place += {threads}) {{",
            32 * number
        );
        self.locate_place(out, number);
        emit!(
            out,
            "if (steps > 0 && {} && x < x1 + {} && {name} < {name}1 + {}) {{",
            self.is_due(number),
            part.reach.most[0],
            part.reach.most[cross],
            name = AXES[cross]
        );
        self.enter_cell(out);
        match self.shape.queued_guard(part) {
            Some(guard) => self.fill_queue(out, number, guard),
            None => self.share(out, number, &part.values),
        }
        (0..2).for_each(|_| emit!(out, "}}"));
    }

    /// Defines the cell of a stage's `place` in this step.
    pub(super) fn locate_place(&self, out: &mut Printer, number: usize) {
        let (part, axis, cross) = (&self.pass.parts[number], self.shape.axis, self.shape.cross_axis());
        let ([width, _], reach) = (self.shape.extent(part), part.reach);
        emit!(out, "const i32 x = block_x + {} + (i32)(place % {width});", reach.least[0]);
        emit!(out, "const i32 {0} = block_{0} + {1} + (i32)(place / {width});", AXES[cross], reach.least[cross]);
        emit!(out, "const i32 {0} = thread_{0} + {1} + step;", AXES[axis], reach.most[axis]);
        emit!(out, "const i64 i = {};", self.index(""));
    }

    /// Computes these as the values of a stage in the current cell, into shared memory.
    pub(super) fn share(&self, out: &mut Printer, number: usize, values: &[Expr]) {
        for (slot, value) in self.compute(out, number, values, &|_| false).iter().enumerate() {
            emit!(out, "{} = {value};", self.shared_element(number, slot, [0; 3]));
        }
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

    pub(super) fn tiled(&self, number: usize, slot: usize, offset: Offset, reader: usize) -> String {
        if self.is_shared(number) {
            return self.shared_element(number, slot, offset);
        }
        let (part, axis) = (&self.pass.parts[number], self.shape.axis);
        format!("ring{number}_{slot}_{}", part.reach.most[axis] - self.pass.lead(reader)[axis] - offset[axis])
    }
}
