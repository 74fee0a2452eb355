//! Which cells around the current one a kernel touches. Halo widths follow from it.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::stage::stages_read;
use crate::expr::{Op, post_order};
use crate::grid::add_offsets;
use crate::{Expr, Field, Offset, Region, Stage, Table};

/// A bound on a set of offsets.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach {
    pub least: Offset,
    pub most: Offset,
    /// Whether an offset may leave the cell along two axes at once.
    pub diagonal: bool,
}

impl Reach {
    pub const CENTRE: Reach = Reach { least: [0; 3], most: [0; 3], diagonal: false };

    /// The reach of reading at `offset` from anywhere within this one.
    pub fn shifted(self, offset: Offset) -> Self {
        let axes = (0..3).filter(|&axis| offset[axis] != 0 || self.least[axis] != 0 || self.most[axis] != 0).count();
        let diagonal = self.diagonal || (offset != [0; 3] && axes > 1);
        Self { least: add_offsets(self.least, offset), most: add_offsets(self.most, offset), diagonal }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            least: from_fn(|axis| self.least[axis].min(other.least[axis])),
            most: from_fn(|axis| self.most[axis].max(other.most[axis])),
            diagonal: self.diagonal || other.diagonal,
        }
    }

    /// The ghost layers that it needs.
    pub fn width(self) -> [usize; 3] {
        from_fn(|axis| (-self.least[axis]).max(self.most[axis]).max(0) as usize)
    }

    /// How many more places than cells it covers along each axis.
    pub fn spread(self) -> [usize; 3] {
        from_fn(|axis| (self.most[axis] - self.least[axis]) as usize)
    }

    /// The cells touched from those of `region`.
    pub fn around(self, region: Region) -> Region {
        Region {
            lower: from_fn(|axis| region.lower[axis] + i64::from(self.least[axis])),
            upper: from_fn(|axis| region.upper[axis] + i64::from(self.most[axis])),
        }
    }
}

/// Where each field and stage is needed, seen from the cell whose `roots` are computed.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// In order of first use.
    pub fields: Vec<(Field, Reach)>,
    pub stages: FxHashMap<Stage, Reach>,
    /// In order of first use.
    pub tables: Vec<Table>,
}

impl Footprint {
    pub fn of(roots: &[Expr]) -> Self {
        let mut footprint = Self::default();
        footprint.add_reads(roots, Reach::CENTRE);
        for stage in stages_read(roots).into_iter().rev() {
            footprint.add_reads(&stage.values(), footprint.stages[&stage]);
        }
        footprint
    }

    fn add_reads(&mut self, values: &[Expr], from: Reach) {
        for node in post_order(values) {
            match node.op() {
                Op::Load { field, offset, .. } => self.add_field(field, from.shifted(offset)),
                Op::Read { stage, offset, .. } => {
                    let reach = from.shifted(offset);
                    self.stages.entry(stage).and_modify(|known| *known = known.union(reach)).or_insert(reach);
                }
                Op::LookUp { table, .. } if !self.tables.contains(&table) => self.tables.push(table),
                _ => {}
            }
        }
    }

    pub(super) fn add_field(&mut self, field: Field, reach: Reach) {
        match self.fields.iter_mut().find(|(known, _)| *known == field) {
            Some((_, known)) => *known = known.union(reach),
            None => self.fields.push((field, reach)),
        }
    }

    /// A bound on every access.
    pub fn reach(&self) -> Reach {
        self.fields
            .iter()
            .map(|(_, reach)| reach)
            .chain(self.stages.values())
            .fold(Reach::CENTRE, |all, &one| all.union(one))
    }
}
