//! The launches that a backend is handed, and the fields that they touch.

use std::any::Any;
use std::sync::Arc;

use super::Field;
use crate::{Error, Kernel, Param, Program, Region, Result};

/// The places in a launch's row of [`Batch::words`], for generated code that reads them there.
pub mod row {
    /// The [key](super::fault_key) of a failure of check 0 in the part's first cell.
    pub const FAULT_BASE: usize = 0;
    /// Three f64: the global index of the part's first cell.
    pub const ORIGIN: usize = 1;
    /// One f64 for each parameter.
    pub const PARAMS: usize = 4;
}

/// A failed check is known by a key: launch, then global cell, then check. So the least key is the first failure.
pub mod fault_key {
    /// The lowest bits hold the check's position in its kernel.
    pub const CHECK_BITS: u32 = 12;
    /// The next hold the cell's number in the whole grid, with x fastest.
    pub const CELL_BITS: u32 = 40;
    pub(crate) const LAUNCH_BITS: u32 = 11;
}

/// One kernel on one box of cells. Every access that it makes lies within its fields and their ghosts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    kernel: Kernel,
    region: Region,
    places: Vec<usize>,
    row: usize,
}

impl Launch {
    /// Which of the program's kernels.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Its cells, counted from the first interior cell of this rank's part. There is at least one.
    pub fn region(&self) -> Region {
        self.region
    }

    /// The place in the batch of each of the kernel's [fields](crate::program::KernelDefinition::fields). Swaps change it.
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// Where its [`row`] begins in [`Batch::words`].
    pub fn row(&self) -> usize {
        self.row
    }
}

/// A batch in the making. Only this crate adds launches, after checking that they stay in bounds.
#[derive(Default)]
pub(crate) struct Launches {
    list: Vec<Launch>,
    words: Vec<u64>,
}

impl Launches {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.words.clear();
    }

    /// Adds a row for a part that begins at `origin`, in which faults have the launch's `number`, and tells where.
    pub fn push_row(&mut self, program: &Program, origin: [i64; 3], number: u64, params: &[f64]) -> usize {
        let start = self.words.len();
        self.words.push((number << fault_key::CELL_BITS | cell_number(program, origin)) << fault_key::CHECK_BITS);
        self.words.extend(origin.map(|index| (index as f64).to_bits()));
        debug_assert_eq!(self.words.len(), start + row::PARAMS);
        self.words.extend(params.iter().map(|value| value.to_bits()));
        start
    }

    pub fn push(&mut self, kernel: Kernel, region: Region, places: Vec<usize>, row: usize) {
        self.list.push(Launch { kernel, region, places, row });
    }

    /// There must be a field for each of the program's, and those that are written must be exclusive.
    pub fn batch<'a>(&'a self, program: &'a Arc<Program>, fields: Vec<Access<'a>>) -> Batch<'a> {
        Batch { program, launches: self, fields }
    }
}

fn cell_number(program: &Program, cell: [i64; 3]) -> u64 {
    let cells = program.grid().cells();
    (0..3).rev().fold(0, |number, axis| number * cells[axis] as i64 + cell[axis]) as u64
}

/// How a batch borrows a field.
pub(crate) enum Access<'a> {
    Shared(&'a dyn Field),
    Exclusive(&'a mut dyn Field),
}

/// Launches to run in order, with their fields and the numbers that change between them.
///
/// It has a *place* for each of the program's fields, where a field of that one's layout lies. Those that a launch
/// writes it borrows mutably.
pub struct Batch<'a> {
    program: &'a Arc<Program>,
    launches: &'a Launches,
    fields: Vec<Access<'a>>,
}

impl<'a> Batch<'a> {
    /// The program that its [`Grid`](super::Grid) was set up for.
    pub fn program(&self) -> &'a Arc<Program> {
        self.program
    }

    /// The launches.
    pub fn launches(&self) -> &'a [Launch] {
        &self.launches.list
    }

    /// The field at a place, as the backend's own type. It fails if the field is of another.
    pub fn field<F: Field>(&self, place: usize) -> Result<&F> {
        let field: &dyn Any = match &self.fields[place] {
            Access::Shared(field) => *field,
            Access::Exclusive(field) => &**field,
        };
        field.downcast_ref().ok_or_else(foreign)
    }

    /// The same for a field that a launch writes.
    pub fn field_mut<F: Field>(&mut self, place: usize) -> Result<&mut F> {
        match &mut self.fields[place] {
            Access::Shared(_) => Err(Error::Invalid("a backend asks to write a field that is only read".into())),
            Access::Exclusive(field) => (&mut **field as &mut dyn Any).downcast_mut().ok_or_else(foreign),
        }
    }

    /// The value of a parameter in a launch.
    pub fn param(&self, launch: &Launch, param: Param) -> f64 {
        f64::from_bits(self.words()[launch.row + row::PARAMS + param.index()])
    }

    /// The global index of the cell from which a launch counts its region.
    pub fn origin(&self, launch: &Launch) -> [i64; 3] {
        std::array::from_fn(|axis| f64::from_bits(self.words()[launch.row + row::ORIGIN + axis]) as i64)
    }

    /// The key of a failure of one of the kernel's checks, in a cell of a launch's region.
    pub fn fault_key(&self, launch: &Launch, cell: [i64; 3], check: usize) -> u64 {
        let cells_before = cell_number(self.program, cell);
        self.words()[launch.row + row::FAULT_BASE] + (cells_before << fault_key::CHECK_BITS) + check as u64
    }

    /// The numbers behind the last three methods, for a device to take in one copy.
    pub fn words(&self) -> &'a [u64] {
        &self.launches.words
    }
}

fn foreign() -> Error {
    Error::Invalid("an array belongs to another backend".into())
}
