//! The volume of each grain, and the diagnostics of a polycrystal.

use std::f64::consts::PI;

use sim_core::backend::Fold;
use sim_core::{Expr, Field, Listing, Param, ProgramBuilder, Reduce, Reduction, Result, Simulation};

use super::orientation::Recipe;
use super::{Grains, SLAB_CELLS};
use crate::phasefield::scheme::Scheme;

pub(in crate::phasefield) const NAMES: [&str; 3] = ["grain_count", "grain_size", "crowded_fraction"];
/// Fractions are summed as whole multiples of its inverse, so their order cannot matter.
const UNITS_PER_CELL: f64 = (1 << 22) as f64;
/// More crowded cells than this share change the volumes of grains by about a percent.
const TOLERATED_CROWDING: f64 = 0.002;
/// A sharp start may be crowded for this many steps.
const SETTLING_STEPS: f64 = 100.0;

pub(in crate::phasefield) struct Census {
    /// The id in the cell's first slot if a seed started that grain, and else 0.
    pub seed: Expr,
    phi: Field,
    first_id: usize,
    slots: usize,
    ids: usize,
    crowded: Reduction,
    has_warned: bool,
    /// That of a ball, from its volume.
    diameter: Recipe,
}

impl Census {
    pub fn new(grains: &Grains, program: &mut ProgramBuilder, scheme: &Scheme, phi: Field) -> Self {
        let crowded = scheme.is_crowded(&grains.slots, phi).select(1.0, 0.0);
        let diameter = Recipe::new(|[volume, ..]| match scheme.grid.dimensions() {
            1 => [volume],
            2 => [(volume * (4.0 / PI)).sqrt()],
            _ => [(volume * (6.0 / PI)).powf(1.0 / 3.0)],
        });
        let id = phi.get(grains.slots.first_id());
        Self {
            seed: id.ge(grains.first_seed as f64).select(id, 0.0),
            phi,
            first_id: grains.slots.first_id(),
            slots: grains.slots.count,
            ids: grains.catalogue.rows().len(),
            crowded: program.reduction("crowded", &[Reduce::Sum(crowded)]),
            has_warned: false,
            diameter,
        }
    }

    /// The values of [`NAMES`].
    pub fn evaluate(&mut self, simulation: &mut Simulation) -> Result<[f64; 3]> {
        let (crowded, volumes) = (self.crowded_fraction(simulation)?, self.volumes(simulation)?);
        let count = volumes.iter().filter(|&&volume| volume > 0.0).count() as f64;
        let [size] = if count > 0.0 { self.diameter.apply([volumes.iter().sum::<f64>() / count; 3]) } else { [0.0] };
        Ok([count, size, crowded])
    }

    pub fn listing(&self, simulation: &mut Simulation) -> Result<Listing> {
        let listing = Listing::new("grains/volume", &[("id", self.ids)], self.volumes(simulation)?);
        Ok(Listing { changes: true, ..listing })
    }

    /// Warns once if it is large.
    fn crowded_fraction(&mut self, simulation: &mut Simulation) -> Result<f64> {
        let share = simulation.reduce(self.crowded)?[0] / simulation.grid().whole().len() as f64;
        let step = simulation.get(Param::STEP);
        if share > TOLERATED_CROWDING && step > SETTLING_STEPS && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "at step {step}, {:.2} % of the cells have more grains around them than their {} slots, so junctions \
                 move wrongly\n  help: raise phasefield.grains.slots, or make the grains wider against epsilon",
                100.0 * share,
                self.slots
            );
        }
        Ok(share)
    }

    /// By id.
    fn volumes(&self, simulation: &mut Simulation) -> Result<Vec<f64>> {
        let (mut units, mut ids, mut fractions) = (vec![0_u64; self.ids], Vec::<f64>::new(), Vec::<f64>::new());
        for slab in simulation.grid().part().slabs(SLAB_CELLS) {
            ids.resize(slab.len(), 0.0);
            fractions.resize(slab.len(), 0.0);
            for component in self.first_id..self.first_id + self.slots {
                simulation.read(self.phi, component, slab, &mut ids)?;
                simulation.read(self.phi, component + self.slots, slab, &mut fractions)?;
                for (&id, &phi) in ids.iter().zip(&fractions) {
                    if let Some(sum) = units.get_mut(id as usize).filter(|_| phi > 0.0) {
                        *sum += (phi.min(1.0) * UNITS_PER_CELL + 0.5) as u64;
                    }
                }
            }
        }
        simulation.combine(Fold::Add, &mut units)?;
        let unit = simulation.grid().cell_volume() / UNITS_PER_CELL;
        Ok(units.into_iter().map(|units| units as f64 * unit).collect())
    }
}
