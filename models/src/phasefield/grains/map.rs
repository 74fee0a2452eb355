//! A map of grains from an HDF5 file.

use std::f64::consts::PI;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use sim_config::{All, At, Mistakes, Result};
use sim_core::{Grid, Region};

use super::catalogue::{Catalogue, Grain};
use super::keys::MapKeys;
use super::orientation::Recipe;
use super::solid_named;
use crate::phasefield::alloy::Alloy;
use crate::{DataFiles, Setup};

/// No Euler angle in radians is greater, and some of any map in degrees is.
const GREATEST_ANGLE: f64 = 4.0 * PI;

/// A dataset that a key names. Its axes of length 1 do not count.
struct Array {
    files: Arc<dyn DataFiles>,
    path: PathBuf,
    name: At<String>,
    shape: Vec<usize>,
}

fn without_ones(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&length| length != 1).collect()
}

impl Array {
    fn open(keys: &MapKeys, name: &At<String>, setup: &Setup) -> Result<Self> {
        let place = if keys.file.is_file() { &name.place } else { &keys.file.place };
        let shape = setup.files.shape(&keys.file, name).map_err(|cause| place.error(cause))?;
        Ok(Self { files: setup.files.clone(), path: keys.file.value.clone(), name: name.clone(), shape })
    }

    fn error(&self, problem: String) -> sim_config::Error {
        self.name.error(format!("`{}` in {} {problem}", self.name.value, self.path.display()))
    }

    fn expect_shape(&self, wanted: &[usize], reason: &str) -> Result<()> {
        if without_ones(&self.shape) == without_ones(wanted) {
            return Ok(());
        }
        Err(self.error(format!("has the shape {:?}, but needs {wanted:?}: {reason}", self.shape)))
    }

    fn read(&self, start: &[usize], count: &[usize]) -> Result<Vec<f64>> {
        self.files.read(&self.path, &self.name, start, count).map_err(|cause| self.name.error(cause))
    }

    fn all(&self) -> Result<Vec<f64>> {
        self.read(&vec![0; self.shape.len()], &self.shape)
    }
}

pub(super) struct Map {
    ids: Array,
    rows: usize,
    grid: Grid,
}

impl Map {
    /// Adds the map's grains to an empty catalogue, so that they keep their ids.
    pub fn new(keys: &MapKeys, setup: &Setup, alloy: &Alloy, catalogue: &mut Catalogue) -> Result<Self> {
        let (grid, ids) = (setup.grid.clone(), Array::open(keys, &keys.ids, setup)?);
        let cells: Vec<usize> = grid.cells()[..grid.dimensions()].iter().rev().copied().collect();
        ids.expect_shape(&cells, "the entries of `grid.cells`, with x last")?;
        let bunge = Array::open(keys, &keys.bunge, setup)?;
        let rows = bunge.shape.first().copied().unwrap_or(1).max(1);
        bunge.expect_shape(&[rows, 3], "three angles for each id, from 0")?;
        catalogue.reserve((rows - 1) as f64, &keys.bunge.place)?;

        let ((angles, phases), recipe) =
            ((read_angles(&bunge), read_phases(keys, rows, setup, alloy)).all()?, Recipe::of_bunge_angles());
        let grain = |(angles, phase)| Grain { phase, orientation: recipe.apply(angles) };
        catalogue.extend(angles.into_par_iter().zip(phases).map(grain).collect());
        Ok(Self { ids, rows, grid })
    }

    /// The ids of some cells, x fastest.
    pub fn read(&self, cells: Region) -> Result<Vec<u32>> {
        let mut axes = (0..3).rev().filter(|&axis| self.grid.cells()[axis] != 1);
        let range = |&length: &usize| match (length != 1).then(|| axes.next()).flatten() {
            Some(axis) => (cells.lower[axis] as usize, cells.size()[axis]),
            None => (0, 1),
        };
        let (start, count): (Vec<_>, Vec<_>) = self.ids.shape.iter().map(range).unzip();
        let checked = |(index, id): (usize, f64)| {
            if id.fract() == 0.0 && (0.0..self.rows as f64).contains(&id) {
                return Ok(id as u32);
            }
            let cell = &cells.cell(index)[..self.grid.dimensions()];
            Err(self
                .ids
                .error(format!("has the id {id} in cell {cell:?} (x first), for which `bunge` has no row"))
                .note(format!("its rows are those of the ids 0 to {}, and row 0 is unused", self.rows - 1)))
        };
        self.ids.read(&start, &count)?.into_iter().enumerate().map(checked).collect()
    }
}

/// Of the ids from 1 on.
fn read_angles(bunge: &Array) -> Result<Vec<[f64; 3]>> {
    let values = bunge.all()?;
    match values.iter().enumerate().skip(3).find(|(_, angle)| angle.is_nan() || angle.abs() > GREATEST_ANGLE) {
        Some((index, angle)) => Err(bunge
            .error(format!("has the angle {angle} in row {}, which is no angle in radians", index / 3))
            .help("if these are degrees, multiply them by π / 180")),
        None => Ok(values.as_chunks().0[1..].into()),
    }
}

/// Of the ids from 1 on.
fn read_phases(keys: &MapKeys, rows: usize, setup: &Setup, alloy: &Alloy) -> Result<Vec<usize>> {
    let solids = Mistakes::collect(keys.phases.iter().map(|name| solid_named(name, alloy)))?;
    let Some(name) = &keys.phase_numbers else {
        keys.phases.expect_length(1, "unless `phase_numbers` says which grain is of which")?;
        return Ok(vec![solids[0]; rows - 1]);
    };
    let numbers = Array::open(keys, name, setup)?;
    numbers.expect_shape(&[rows], "a number for each row of `bunge`")?;
    let solid = |(row, number): (usize, f64)| {
        let is_listed = number.fract() == 0.0 && (1.0..=solids.len() as f64).contains(&number);
        let unlisted = || format!("has the phase {number} in row {row}, but `phases` names 1 to {}", solids.len());
        is_listed.then(|| solids[number as usize - 1]).ok_or_else(|| numbers.error(unlisted()))
    };
    numbers.all()?.into_iter().enumerate().skip(1).map(solid).collect()
}
