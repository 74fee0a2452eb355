//! The phase and the orientation of each grain, by its id. Every rank builds all of it.

use std::array::from_fn;
use std::ops::Range;

use rayon::prelude::*;
use sim_config::{At, Place, Result};
use sim_core::random::{philox, uniform};
use sim_core::{Expr, Listing, Table};

use super::keys::OrientationKey;
use super::orientation::{Quaternion, Recipe};
use crate::phasefield::alloy::Alloy;
use crate::{DataFiles, InitialFile};

/// f32 holds every id up to this exactly.
pub(super) const MAX_ID: u64 = (1 << 24) - 1;
/// The names in the output.
const PHASE: &str = "grains/phase";
const QUATERNION: &str = "grains/quaternion";

/// What a grain's random numbers are for.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Position,
    Orientation,
    Undercooling,
}

/// Three of a grain's random numbers, between 0 and 1.
pub(super) fn draw(seed: u32, id: u32, stream: Stream) -> [f64; 3] {
    let words = philox([id, stream as u32, 0, 0], [seed, u32::MAX - 1]);
    from_fn(|number| uniform(words[number]))
}

#[derive(Clone, Copy)]
pub(in crate::phasefield) struct Grain {
    pub phase: usize,
    pub orientation: Quaternion,
}

/// Row 0 stands for an empty slot.
pub(in crate::phasefield) struct Catalogue(Vec<Grain>);

impl Catalogue {
    pub(super) fn new() -> Self {
        Self(vec![Grain { phase: 0, orientation: [1.0, 0.0, 0.0, 0.0] }])
    }

    pub fn rows(&self) -> &[Grain] {
        &self.0
    }

    /// The next ids, unless there are too few left.
    pub(super) fn reserve(&self, count: f64, place: &Place) -> Result<Range<u32>> {
        let total = (self.0.len() - 1) as f64 + count;
        if total <= MAX_ID as f64 {
            return Ok(self.0.len() as u32..total as u32 + 1);
        }
        let total = if total < 1e15 { total.to_string() } else { format!("{total:.1e}") };
        Err(place
            .error(format!("this makes {total} grains in all, but the ids end at {MAX_ID}"))
            .note("each seed of `nucleation` takes an id too"))
    }

    pub(super) fn extend(&mut self, grains: Vec<Grain>) {
        self.0.extend(grains);
    }

    /// Adds grains of one phase, and returns their ids.
    pub(super) fn deal(
        &mut self,
        (count, place): (f64, &Place),
        phase: usize,
        orientation: Option<&OrientationKey>,
        seed: u32,
    ) -> Result<Range<u32>> {
        let (ids, recipe) = (self.reserve(count, place)?, Recipe::of_orientation(orientation)?);
        let grain = |id| Grain { phase, orientation: recipe.apply(draw(seed, id, Stream::Orientation)) };
        self.0.par_extend(ids.clone().into_par_iter().map(grain));
        Ok(ids)
    }

    /// Adds the grains of an earlier run, whose phases are known by their names.
    pub(super) fn inherit(&mut self, initial: &InitialFile, files: &dyn DataFiles, alloy: &Alloy) -> Result<()> {
        let file = &initial.file;
        let refuse = |cause: String| file.error(cause).note("with `phasefield.grains` it must be a run with grains");
        let rows = files.shape(file, PHASE).map_err(refuse)?.first().copied().unwrap_or(0);
        self.reserve(rows.saturating_sub(1) as f64, &file.place)?;
        let phases = files.read(file, PHASE, &[0], &[rows]).map_err(refuse)?;
        let quaternions = files.read(file, QUATERNION, &[0, 0], &[rows, 4]).map_err(refuse)?;
        let names = files.texts(file, PHASE, Listing::LABELS).map_err(refuse)?;
        for (id, (&phase, &orientation)) in phases.iter().zip(quaternions.as_chunks().0).enumerate().skip(1) {
            let squared_length: f64 = orientation.iter().map(|entry| entry * entry).sum();
            let name = names.get(phase as usize).filter(|_| phase >= 0.0 && (squared_length - 1.0).abs() < 1e-6);
            let lacks = || refuse(format!("{} has no phase or no unit quaternion for the grain {id}", file.display()));
            let name = At { value: name.ok_or_else(lacks)?.clone(), place: file.place.clone() };
            self.0.push(Grain { phase: super::solid_named(&name, alloy)?, orientation });
        }
        Ok(())
    }

    /// Some numbers for each grain, which kernels can look up.
    pub fn columns<const N: usize>(&self, entries: impl Fn(&Grain) -> [f64; N] + Sync) -> Columns<N> {
        let rows: Vec<[f64; N]> = self.0.par_iter().map(&entries).collect();
        let columns: [Vec<f64>; N] = from_fn(|column| rows.iter().map(|row| row[column]).collect());
        let last = rows[rows.len() - 1];
        let shared = from_fn(|column| Some(last[column]).filter(|last| columns[column][1..].iter().all(|x| x == last)));
        Columns { table: Table::new(&columns), shared }
    }

    /// What the output holds of it.
    pub(super) fn listings(&self, solids: Vec<String>) -> [Listing; 2] {
        let (ids, phases) = (("id", self.0.len()), self.0.iter().map(|grain| grain.phase as f64));
        let quaternions = self.0.iter().flat_map(|grain| grain.orientation).collect();
        [
            Listing { labels: solids, ..Listing::new(PHASE, &[ids], phases.collect()) },
            Listing::new(QUATERNION, &[ids, ("wxyz", 4)], quaternions),
        ]
    }
}

/// Numbers by id.
pub(in crate::phasefield) struct Columns<const N: usize> {
    table: Table,
    /// Those that all grains share cost no look-up.
    shared: [Option<f64>; N],
}

impl<const N: usize> Columns<N> {
    /// A grain's numbers, in f64. Those of an empty slot mean nothing.
    pub fn of(&self, id: Expr) -> [Expr; N] {
        from_fn(|column| self.shared[column].map_or_else(|| self.table.look_up(id, column), Expr::from))
    }
}
