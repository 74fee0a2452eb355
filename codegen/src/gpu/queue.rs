//! Runs the expensive side of a stage's guard with full warps.
//!
//! A thread whose place passes the guard only notes the place in a queue in shared memory. After a barrier all threads
//! work the queues off together. Each place has its own slot for its results, so the order of the queue changes nothing.

use sim_core::Expr;

use super::source::{CAPITALS, Writer};
use crate::order::side_values;
use crate::plan::Part;
use crate::print::{Printer, emit};

const WARP: usize = 32;

impl Writer<'_> {
    fn queued(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.pass.tiles().iter().enumerate().filter(|(_, part)| self.shape.queued_guard(part).is_some())
    }

    pub(super) fn declare_queues(&self, out: &mut Printer) {
        for (number, part) in self.queued() {
            let counts = 2 * self.shape.block[self.shape.axis];
            emit!(out, "SHARED u32 queue{number}[{}], count{number}[{counts}];", self.shape.queue_length(part));
        }
    }

    /// Even and odd steps have a count each, so that one can be cleared while the other is read.
    fn count(&self, number: usize, step: &str) -> String {
        format!("count{number}[2 * THREAD_{} + (({step}) & 1)]", CAPITALS[self.shape.axis])
    }

    fn entry(&self, number: usize, position: &str) -> String {
        let places: usize = self.shape.extent(&self.pass.parts[number]).iter().product();
        format!("queue{number}[THREAD_{} * {places} + {position}]", CAPITALS[self.shape.axis])
    }

    pub(super) fn clear_queues(&self, out: &mut Printer) {
        for (number, _) in self.queued() {
            emit!(out, "if ({} == 0) {} = {} = 0;", self.team().1, self.count(number, "0"), self.count(number, "1"));
        }
        self.queued().take(1).for_each(|_| emit!(out, "BARRIER();"));
    }

    /// Queues the current `place` if the guard holds there, and otherwise computes the cheap side.
    pub(super) fn fill_queue(&self, out: &mut Printer, number: usize, guard: Expr) {
        let holds = self.compute(out, number, &[guard], &|_| false).remove(0);
        emit!(out, "if ({holds}) {{");
        emit!(out, "{} = place;", self.entry(number, &format!("COUNT_UP(&{})", self.count(number, "step"))));
        emit!(out, "}} else {{");
        self.share(out, number, &side_values(&self.pass.parts[number].values, 1));
        emit!(out, "}}");
    }

    /// A queue begins at the warp after the last that the one before kept busy, which `turn` tells.
    pub(super) fn work_off_queue(&self, out: &mut Printer, number: usize) {
        let (threads, thread) = self.team();
        emit!(out, "{{");
        emit!(out, "const u32 count = {};", self.count(number, "step"));
        emit!(out, "if ({thread} == 0) {} = 0;", self.count(number, "step + 1"));
        emit!(out, "NOT_UNROLLED");
        emit!(out, "for (u32 n = ({thread} + {threads} - turn) % {threads}; n < count; n += {threads}) {{");
        emit!(out, "const u32 place = {};", self.entry(number, "n"));
        self.locate_place(out, number);
        self.enter_cell(out);
        self.share(out, number, &side_values(&self.pass.parts[number].values, 0));
        emit!(out, "}}");
        emit!(out, "turn = (turn + (count + {}) / {WARP} * {WARP}) % {threads};", WARP - 1);
        emit!(out, "}}");
    }
}
