//! Turns the key of a failed check back into a place and a time.

use std::fmt;

use super::Simulation;
use crate::Result;
use crate::backend::{Fold, fault_key};

/// The first failure of a kernel's check: the earliest launch, and in it the first cell with x running fastest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fault {
    /// What the check says is wrong.
    pub problem: String,
    /// The cell's global index, with one entry for each axis of the grid. It is empty if no cell is to blame.
    pub cell: Vec<usize>,
    /// [`Param::STEP`](crate::Param::STEP) at the launch.
    pub step: u64,
    /// [`Param::TIME`](crate::Param::TIME) at the launch.
    pub time: f64,
}

impl Fault {
    /// A failure that a model has found by other means than a kernel's check.
    pub fn new(problem: impl Into<String>, cell: Vec<usize>, step: u64, time: f64) -> Self {
        Self { problem: problem.into(), cell, step, time }
    }

    /// The field at fault, which a problem names between backticks.
    pub fn field(&self) -> Option<&str> {
        self.problem.split('`').nth(1)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in cell {:?} at step {} (t = {})", self.problem, self.cell, self.step, self.time)
    }
}

impl std::error::Error for Fault {}

impl Simulation {
    /// Keeps the first fault until it is taken, and frees the numbers of the launches so far.
    pub(super) fn collect_fault(&mut self) -> Result<()> {
        let (mut complement, watched) = self.queue.take_fault()?;
        if !watched.is_empty() {
            self.combine(Fold::Max, std::slice::from_mut(&mut complement))?;
        }
        if complement == 0 || self.fault.is_some() {
            return Ok(());
        }
        let bits = |from: u32, count: u32| (!complement >> from & ((1 << count) - 1)) as usize;
        let launch = watched[bits(fault_key::CHECK_BITS + fault_key::CELL_BITS, fault_key::LAUNCH_BITS)];
        let cell = self.grid().whole().cell(bits(fault_key::CHECK_BITS, fault_key::CELL_BITS));
        self.fault = Some(Fault {
            problem: self.program.kernel(launch.kernel).checks[bits(0, fault_key::CHECK_BITS)].clone(),
            cell: cell[..self.grid().dimensions()].iter().map(|&index| index as usize).collect(),
            step: launch.step,
            time: launch.time,
        });
        Ok(())
    }
}
