//! Reading one array of a problem from HDF5, `.npy` or text.

use std::fs;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use sim_config::{At, Error, Place, Result};
use sim_fmm::Points;
use sim_fmm::particles::{Column, Selection, Table};
use sim_store::Reader;

use crate::{system, units};

/// The four arrays of a problem.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Sources,
    Targets,
    Radii,
    Charges,
}

impl Role {
    /// Its key, and its dataset in HDF5.
    pub fn name(self) -> &'static str {
        ["sources", "targets", "target_radii", "charges"][self as usize]
    }

    /// The columns that are taken unless the config names others.
    fn selection(self) -> Selection<'static> {
        match self {
            Self::Sources | Self::Targets => Selection::Coordinates,
            Self::Radii => Selection::Value(&["target_radii", "target_radius", "radius", "radii", "r"]),
            Self::Charges => Selection::Value(&["charges", "charge", "q", "weight"]),
        }
    }

    /// Arrays without a seed of their own must not repeat each other's numbers.
    pub fn seed(self, own: Option<u64>, shared: u64) -> u64 {
        own.unwrap_or(!shared.wrapping_mul(4).wrapping_add(self as u64))
    }
}

/// An array in a file.
pub(super) struct Stored {
    pub role: Role,
    pub path: PathBuf,
    pub dataset: Option<String>,
    pub columns: Option<Vec<Column>>,
}

impl Stored {
    pub fn points(&self, place: &Place, dimensions: Option<&At<usize>>) -> Result<Points> {
        let points = self.table(place)?.into_points().map_err(|error| self.blame(place, error))?;
        match dimensions.filter(|dimensions| dimensions.value != points.dimensions()) {
            None => Ok(points),
            Some(declared) => Err(declared.error(format!(
                "`particles.dimensions` is {}, but the {} in {} have {} coordinates",
                declared.value,
                self.role.name(),
                self.path.display(),
                points.dimensions()
            ))),
        }
    }

    pub fn table(&self, place: &Place) -> Result<Table> {
        let selection = self.columns.as_deref().map_or(self.role.selection(), Selection::Columns);
        let table = if is_hdf5(&self.path) {
            let (shape, values) = self.dataset(place)?;
            Table::from_array(&shape, values, selection)
        } else if self.dataset.is_some() {
            return Err(self.blame(place, "it is not HDF5, so it has no `dataset`"));
        } else {
            let bytes = self.bytes(place)?;
            self.check_room(place, Table::memory_needed(&bytes))?;
            Table::parse_and_describe(&bytes, selection).map(|(table, description)| {
                description.inspect(|how| tracing::info!("{} from {}: {how}", self.role.name(), self.path.display()));
                table
            })
        };
        table.map_err(|error| self.blame(place, error))
    }

    pub fn blame(&self, place: &Place, problem: impl std::fmt::Display) -> Error {
        place.error(format!("the {} in {}: {problem}", self.role.name(), self.path.display()))
    }

    fn bytes(&self, place: &Place) -> Result<Vec<u8>> {
        let unreadable = |cause| place.error(format!("cannot read {}: {cause}", self.path.display()));
        let facts = fs::metadata(&self.path).map_err(unreadable)?;
        // A pipe could not be read again after the look at its start, and a device might never end.
        if !facts.is_file() {
            return Err(self.blame(place, "it is not a regular file"));
        }
        self.check_room(place, facts.len() as f64)?;
        fs::read(&self.path).map_err(unreadable)
    }

    fn dataset(&self, place: &Place) -> Result<(Vec<usize>, Vec<f64>)> {
        let failed = |error: sim_store::Error| place.error(error.to_string());
        let file = Reader::open(&self.path).map_err(failed)?;
        let name = self.dataset.as_deref().unwrap_or(self.role.name());
        if !file.contains(name) {
            let missing = self.blame(place, format!("there is no dataset `{name}`"));
            return Err(missing.suggest(name, file.datasets("/").map_err(failed)?));
        }
        let shape = file.shape(name).map_err(failed)?;
        self.check_room(place, Table::memory_for_array(&shape))?;
        let whole: Vec<_> = shape.iter().map(|&size| 0..size).collect();
        let has_rows = !shape.is_empty() && !shape.contains(&0);
        Ok((shape, if has_rows { file.decoded(name, &whole) } else { file.values(name) }.map_err(failed)?))
    }

    fn check_room(&self, place: &Place, bytes: f64) -> Result<()> {
        match system::memory_for_this_process().filter(|&free| bytes > free as f64) {
            None => Ok(()),
            Some(free) => {
                let (needed, free) = (units::bytes(bytes), units::bytes(free as f64));
                Err(self.blame(place, format!("reading them takes {needed} of memory, but {free} is free")))
            }
        }
    }
}

/// HDF5's signature stands at the start, or after a user block such as MATLAB's.
pub(super) fn is_hdf5(path: &Path) -> bool {
    let mut start = Vec::new();
    let was_read =
        path.is_file() && fs::File::open(path).and_then(|file| file.take(8200).read_to_end(&mut start)).is_ok();
    let is_signed = |offset: usize| start.get(offset..).is_some_and(|rest| rest.starts_with(b"\x89HDF\r\n\x1a\n"));
    was_read && [0, 512, 1024, 2048, 4096, 8192].into_iter().any(is_signed)
}
