//! How the field of φ holds the few grains of each cell.
//!
//! Its components are each solid's `Σφ`, the melt's φ, each solid's `Σφ²`, the slots' ids and the slots' φ. So the
//! phases come first, as in a field without grains. The sums follow from the slots, and are stored only for a melt or
//! a solute to read.

use sim_config::Result;
use sim_core::expr::Type;
use sim_core::{Expr, Field, Offset, Precision};

use super::catalogue::{Catalogue, Columns};
use super::keys::GrainKeys;
use crate::phasefield::alloy::Alloy;
use crate::phasefield::prefixed;
use crate::phasefield::scheme::Fractions;
use crate::{DataFiles, InitialFile};

const SLOT_COUNTS: std::ops::RangeInclusive<usize> = 2..=12;

/// What one cell holds, the greatest φ first. An empty slot has the id 0 and the φ 0.
#[derive(Clone)]
pub(in crate::phasefield) struct Cell {
    pub ids: Vec<Expr>,
    pub fractions: Vec<Expr>,
    /// The constant 0 in a model without a melt.
    pub melt: Expr,
}

pub(in crate::phasefield) struct Slots {
    pub count: usize,
    solids: usize,
    pub has_melt: bool,
    stores_sums: bool,
    phases: Columns<1>,
    precision: Type,
}

impl Slots {
    pub(super) fn new(
        keys: &GrainKeys,
        alloy: &Alloy,
        catalogue: &Catalogue,
        dimensions: usize,
        precision: Precision,
    ) -> Result<Self> {
        if let Some(slots) = keys.slots.as_ref().filter(|slots| !SLOT_COUNTS.contains(slots)) {
            let (least, most) = SLOT_COUNTS.into_inner();
            return Err(slots.error(format!("`slots` may be {least} to {most}, but is {}", slots.value)));
        }
        Ok(Self {
            count: keys.slots.as_ref().map_or(if dimensions == 3 { 6 } else { 5 }, |slots| slots.value),
            solids: alloy.melt(),
            has_melt: alloy.has_melt,
            stores_sums: alloy.has_melt || !alloy.components.is_empty(),
            phases: catalogue.columns(|grain| [grain.phase as f64]),
            precision: precision.into(),
        })
    }

    /// Refuses a first state with another number of slots.
    pub(super) fn check_fit(&self, InitialFile { file, .. }: &InitialFile, files: &dyn DataFiles) -> Result<()> {
        let has_slot = |slot: &usize| {
            ["", "restart/"].iter().any(|group| files.shape(file, &format!("{group}slot_id_{slot}")).is_ok())
        };
        match (0..*SLOT_COUNTS.end()).take_while(has_slot).count() {
            count if count == self.count || count == 0 => Ok(()),
            count => Err(file
                .error(format!("{} has {count} slots, but this run has {}", file.display(), self.count))
                .help(format!("set phasefield.grains.slots to {count}"))),
        }
    }

    /// The component of the first slot's id.
    pub fn first_id(&self) -> usize {
        if self.stores_sums { 2 * self.solids + usize::from(self.has_melt) } else { 0 }
    }

    /// Whether the field holds anything that follows from the rest.
    pub fn stores_sums(&self) -> bool {
        self.stores_sums
    }

    /// The names of the field's components.
    pub fn names(&self, alloy: &Alloy) -> Vec<String> {
        let (phases, numbers) = (alloy.phase_names(), (0..self.count).map(|slot| slot.to_string()).collect::<Vec<_>>());
        let sums = [prefixed("phi", &phases), prefixed("squares", &phases[..self.solids])].concat();
        [&sums[..self.first_id()], &prefixed("slot_id", &numbers), &prefixed("slot_phi", &numbers)].concat()
    }

    pub fn read(&self, field: Field, offset: Offset) -> Cell {
        let values = field.all_at(offset);
        let (ids, fractions) = values[self.first_id()..].split_at(self.count);
        let melt = if self.has_melt { values[self.solids] } else { 0.0.into() };
        Cell { ids: ids.into(), fractions: fractions.into(), melt }
    }

    /// The field's components for a cell.
    pub fn write(&self, cell: &Cell) -> Vec<Expr> {
        let ([sums, squares], melt) = (self.sums(cell), &[cell.melt][..usize::from(self.has_melt)]);
        let all = [&[&sums[..], melt, &squares].concat()[..self.first_id()], &cell.ids, &cell.fractions].concat();
        all.into_iter().map(|value| value.cast(self.precision)).collect()
    }

    /// A cell that is all one grain, or all melt for the id 0.
    pub fn pure(&self, id: Expr) -> Cell {
        let first = |value: Expr| (0..self.count).map(|slot| if slot == 0 { value } else { 0.0.into() }).collect();
        let share = id.gt(0.0).select(1.0, 0.0).cast(self.precision);
        Cell { ids: first(id), fractions: first(share), melt: 1.0 - share }
    }

    /// The phases of a field's cell.
    pub fn fractions(&self, field: Field) -> Fractions {
        let (cell, values) = (self.read(field, [0; 3]), field.all());
        let [mut sums, mut squares] = match self.stores_sums {
            true => [0, self.first_id() - self.solids].map(|start| values[start..][..self.solids].to_vec()),
            false => self.sums(&cell),
        };
        sums.extend(self.has_melt.then_some(cell.melt));
        squares.extend(self.has_melt.then(|| cell.melt.square()));
        Fractions::with_squares(sums, squares)
    }

    /// Each solid's `Σφ` and `Σφ²`. Every kernel gets the same bits, since the products are fused by hand.
    fn sums(&self, cell: &Cell) -> [Vec<Expr>; 2] {
        let of_solid = |solid: usize| {
            let slots = cell.ids.iter().zip(&cell.fractions);
            let shares = slots.map(|(&id, &phi)| self.phase(id).equals(solid as f64).select(phi, 0.0));
            shares.fold((0.0.into(), 0.0.into()), |(sum, squares): (Expr, Expr), phi| {
                (sum + phi, phi.mul_add(phi, squares))
            })
        };
        <(Vec<_>, Vec<_>)>::into((0..self.solids).map(of_solid).unzip())
    }

    /// The position of a grain's phase.
    pub fn phase(&self, id: Expr) -> Expr {
        self.phases.of(id)[0].cast(self.precision)
    }

    /// The value for a grain's phase.
    pub fn by_phase(&self, id: Expr, value: impl Fn(usize) -> Expr) -> Expr {
        let (phase, value) = (self.phase(id), |solid: usize| value(solid).cast(self.precision));
        (1..self.solids).fold(value(0), |earlier, solid| phase.equals(solid as f64).select(value(solid), earlier))
    }
}
