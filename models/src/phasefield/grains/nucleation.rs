//! Seeds in the melt, which start grains. Nothing is remembered of them, so a restart needs only the fields.

use std::array::from_fn;
use std::f64::consts::TAU;

use rayon::prelude::*;
use sim_config::{All, At};
use sim_core::backend::Fold;
use sim_core::{
    Action, Expr, Field, Grid, Kernel, Param, ProgramBuilder, Reduce, Reduction, Region, Result, Simulation,
};

use super::catalogue::{Catalogue, Stream, draw};
use super::keys::NucleationKeys;
use super::orientation::Recipe;
use super::painting::Scatter;
use super::{Grains, solid_named};
use crate::phasefield::Buffers;
use crate::phasefield::alloy::Alloy;
use crate::phasefield::heat::{Balance, Heat};
use crate::phasefield::scheme::Scheme;
use crate::phasefield::shapes::in_cells;

/// Reading one value from a GPU takes about as long as reading this many in a row.
const CELLS_PER_READ: usize = 8192;

struct Seed {
    id: u32,
    /// Before the window has moved.
    cell: [i64; 3],
    undercooling: f64,
}

/// The seeds of one entry of `nucleation`.
pub(super) struct Population {
    phase: usize,
    /// In cells.
    radius: f64,
    seeds: Vec<Seed>,
}

impl Population {
    /// Adds its grains to the catalogue.
    pub fn new(
        keys: &At<NucleationKeys>,
        alloy: &Alloy,
        grid: &Grid,
        has_window: bool,
        catalogue: &mut Catalogue,
    ) -> sim_config::Result<Self> {
        let (phase, scatter) =
            (solid_named(&keys.phase, alloy), Scatter::new(keys.lower.as_ref(), keys.upper.as_ref(), grid)).all()?;
        let is_reached = |axis: usize| {
            let end = if has_window && axis + 1 == grid.dimensions() { f64::MAX } else { grid.cells()[axis] as f64 };
            scatter.lower[axis].max(0.0) < scatter.upper[axis].min(end)
        };
        if !(0..3).all(is_reached) {
            return Err(keys
                .error("the box of these seeds is empty, or lies outside the grid")
                .help("give `lower` and `upper` as lengths, not as counts of cells"));
        }
        let cells: f64 = (0..3).map(|axis| scatter.upper[axis] - scatter.lower[axis]).product();
        let count = (keys.density.0 * cells * grid.cell_volume()).round();
        let ids = catalogue.deal((count, &keys.density.place), phase, keys.orientation.as_ref(), alloy.seed)?;

        let (mean, deviation) = (keys.undercooling.0, keys.deviation.0);
        let critical = Recipe::new(|u| [(u[0].ln() * -2.0).sqrt() * (u[1] * TAU).cos() * deviation + mean]);
        let seed = |id| Seed {
            id,
            cell: scatter.point(alloy.seed, id).map(|position| position.floor() as i64),
            undercooling: critical.apply::<1>(draw(alloy.seed, id, Stream::Undercooling))[0],
        };
        let radius = in_cells(keys.radius.map_or(2.0 * alloy.epsilon, |radius| radius.0), grid);
        Ok(Self { phase, radius, seeds: ids.into_par_iter().map(seed).collect() })
    }

    /// Why none of its seeds may ever fire.
    pub fn doubt(&self, keys: &At<NucleationKeys>, alloy: &Alloy) -> Option<String> {
        let (key, solid) = (keys.place.key(), &alloy.phases[self.phase]);
        if self.seeds.is_empty() {
            return Some(format!("`{key}` has no seeds: its `density` times the volume of its box rounds to 0"));
        }
        (!alloy.is_real() && solid.entropy.at(0.0) <= 0.0).then(|| {
            format!("`{key}` may never fire: cooling does not favour `{}`; see its `free_energy_slope`", solid.name)
        })
    }
}

/// Gives the melt the solute that new grains have displaced.
struct Compensation {
    /// The sums of the melt's φ and of each concentration.
    totals: Reduction,
    /// What a cell of pure melt gains.
    gains: Vec<Param>,
    kernel: Kernel,
}

pub(in crate::phasefield) struct Nucleation {
    /// Each with the kernel that writes its phase's undercooling.
    populations: Vec<(Population, Kernel)>,
    every_steps: u64,
    undercooling: Field,
    periodic: [bool; 3],
    plant: Kernel,
    /// Of the new grain: its id, its squared radius and the cell at its centre.
    params: [Param; 5],
    compensation: Option<Compensation>,
    /// With a balance of heat, the sum over the cells of the degrees that freezing has given them.
    latent: Option<Reduction>,
    fills: [Action; 2],
}

impl Nucleation {
    /// Takes the seeds from `grains`, if it has any.
    pub fn new(
        grains: &mut Grains,
        program: &mut ProgramBuilder,
        scheme: &Scheme,
        [phi, mu]: [Buffers; 2],
        heat: Option<&Heat>,
    ) -> Option<Self> {
        let populations = Some(std::mem::take(&mut grains.populations)).filter(|all| !all.is_empty())?;
        // Writing to the twin of φ would wake the quiet cells.
        let has_solute = mu.now.components() > 0;
        let undercooling = if has_solute { mu.next } else { program.field("undercooling", ["undercooling"]) };
        let mut tests = std::collections::HashMap::new();
        let mut with_test = |population: Population| {
            let test = *tests.entry(population.phase).or_insert_with(|| {
                let value = scheme.undercooling(population.phase);
                program.kernel("undercooling").store_component(undercooling, 0, value).auxiliary().add()
            });
            (population, test)
        };
        let populations = populations.into_iter().map(&mut with_test).collect();

        let (params @ [id, squared_radius, centre @ ..], melt) =
            ([(); 5].map(|()| program.param()), scheme.alloy.melt());
        let gaps: Vec<Expr> = (0..scheme.grid.dimensions()).map(|axis| Expr::index(axis) - centre[axis]).collect();
        let is_taken = scheme.phi[melt].equals(1.0) & Expr::dot(&gaps, &gaps).lt(squared_radius);
        let grain = grains.slots.write(&grains.slots.pure(id.expr()));
        let planted: Vec<Expr> =
            grain.into_iter().zip(phi.now.all()).map(|(new, old)| is_taken.select(new, old)).collect();
        let compensation = has_solute.then(|| {
            let summed = [scheme.phi[melt]].into_iter().chain(scheme.concentration()).map(Reduce::Sum);
            let gains: Vec<Param> = (0..mu.now.components()).map(|_| program.param()).collect();
            let enriched = scheme.mu_with(&gains.iter().map(|&gain| scheme.phi[melt] * gain).collect::<Vec<_>>());
            Compensation {
                totals: program.reduction("solute", &summed.collect::<Vec<_>>()),
                kernel: program.kernel("compensation").store_finite(mu.now, &enriched).auxiliary().add(),
                gains,
            }
        });
        let latent =
            heat.map(|heat| scheme.lost_entropy(&scheme.phi) * ((scheme.theta.now + heat.reference) / heat.capacity));
        Some(Self {
            latent: latent.map(|degrees| program.reduction("released", &[Reduce::Sum(degrees)])),
            populations,
            every_steps: grains.nucleation_every_steps,
            undercooling,
            periodic: grains.periodic,
            plant: program.kernel("nucleus").store(phi.now, &planted).auxiliary().add(),
            params,
            compensation,
            fills: [phi, mu].map(|buffers| Action::Fill(buffers.fill)),
        })
    }

    /// After a step, starts the grains that are due. The window has moved by `offset` layers.
    pub fn follow(&self, simulation: &mut Simulation, offset: u64, balance: Option<&mut Balance>) -> Result<()> {
        if !(simulation.get(Param::STEP) as u64 + 1).is_multiple_of(self.every_steps) {
            return Ok(());
        }
        let start = simulation.get(Param::TIME);
        simulation.set(Param::TIME, start + simulation.get(Param::DT));
        let outcome = self.nucleate(simulation, offset, balance);
        simulation.set(Param::TIME, start);
        outcome
    }

    fn nucleate(&self, simulation: &mut Simulation, offset: u64, balance: Option<&mut Balance>) -> Result<()> {
        let moved = sim_core::along(simulation.grid().dimensions() - 1, 1).map(|unit| i64::from(unit) * offset as i64);
        let cell_of = |seed: &Seed| from_fn(|axis| seed.cell[axis].saturating_sub(moved[axis]));
        let mut fired = Vec::new();
        for (population, test) in &self.populations {
            simulation.run(&[Action::Launch(*test)])?;
            let seeds = self.fired(simulation, &population.seeds, cell_of)?;
            fired.extend(seeds.into_iter().map(|seed| (seed, population.radius)));
        }
        if fired.is_empty() {
            return Ok(());
        }
        let before = self.compensation.as_ref().map(|own| simulation.reduce(own.totals)).transpose()?;
        let released = self.latent.map(|latent| simulation.reduce(latent)).transpose()?;
        fired.iter().try_for_each(|&(seed, radius)| self.plant(simulation, seed.id, cell_of(seed), radius))?;
        if let Some(((latent, before), balance)) = self.latent.zip(released).zip(balance) {
            // Kept within the nucleus, its latent heat would melt it again.
            let rise = (simulation.reduce(latent)?[0] - before[0]) / simulation.grid().whole().len() as f64;
            balance.warm(simulation, rise)?;
        }
        if let Some((own, before)) = self.compensation.as_ref().zip(before) {
            let after = simulation.reduce(own.totals)?;
            for ((&gain, before), now) in own.gains.iter().zip(&before[1..]).zip(&after[1..]) {
                simulation.set(gain, if after[0] > 0.0 { (before - now) / after[0] } else { 0.0 });
            }
            simulation.run(&[Action::Launch(own.kernel)])?;
        }
        simulation.run(&self.fills)
    }

    /// The seeds, on any rank, whose cells have reached their undercooling.
    fn fired<'a>(
        &self,
        simulation: &mut Simulation,
        seeds: &'a [Seed],
        cell_of: impl Fn(&Seed) -> [i64; 3],
    ) -> Result<Vec<&'a Seed>> {
        let part = simulation.grid().part();
        let is_own = |cell: &[i64; 3]| (0..3).all(|axis| (part.lower[axis]..part.upper[axis]).contains(&cell[axis]));
        let own: Vec<_> = seeds.iter().map(cell_of).enumerate().filter(|(_, cell)| is_own(cell)).collect();
        let all =
            (own.len() * CELLS_PER_READ > part.len()).then(|| simulation.array(self.undercooling, 0)).transpose()?;
        let mut bits = vec![0_u64; seeds.len().div_ceil(64)];
        for (number, cell) in own {
            let mut reached = [0.0];
            match &all {
                Some(all) => reached[0] = all[[2, 1, 0].map(|axis| (cell[axis] - part.lower[axis]) as usize)],
                None => {
                    let only = Region { lower: cell, upper: cell.map(|index| index + 1) };
                    simulation.read(self.undercooling, 0, only, &mut reached)?;
                }
            }
            bits[number / 64] |= u64::from(reached[0] >= seeds[number].undercooling) << (number % 64);
        }
        // Each bit belongs to one rank.
        simulation.combine(Fold::Add, &mut bits)?;
        let has_fired = |&(number, _): &(usize, _)| bits[number / 64] >> (number % 64) & 1 == 1;
        Ok(seeds.iter().enumerate().filter(has_fired).map(|(_, seed)| seed).collect())
    }

    /// Plants a sphere around a cell, and around its images along periodic axes.
    fn plant(&self, simulation: &mut Simulation, id: u32, cell: [i64; 3], radius: f64) -> Result<()> {
        let (cells, reach) = (simulation.grid().cells(), radius.min(Grid::MAX_AXIS_CELLS as f64) as usize);
        let wraps = from_fn(|axis| usize::from(self.periodic[axis] && axis < simulation.grid().dimensions()));
        let images = Region::of_size([1; 3]).grown(wraps);
        for image in (0..images.len()).map(|number| images.cell(number)) {
            let centre: [i64; 3] = from_fn(|axis| cell[axis] + image[axis] * cells[axis] as i64);
            let around = Region { lower: centre, upper: centre.map(|index| index + 1) }.grown([reach; 3]);
            let values = [id.into(), radius * radius].into_iter().chain(centre.map(|index| index as f64));
            self.params.into_iter().zip(values).for_each(|(param, value)| simulation.set(param, value));
            simulation.launch_on(self.plant, around)?;
        }
        Ok(())
    }
}
