//! Copying a case's datasets to and from the host.

use ndarray::{ArrayD, IxDyn};
use rayon::prelude::*;
use sim_core::{Listing, Real, Region};
use sim_models::Dataset;

use super::{Case, in_a_step};
use crate::{Error, Result};

/// The cells that are read from a file at a time.
pub(super) const SLAB_CELLS: usize = 1 << 20;

impl Case {
    /// The names of the datasets that the model can write.
    pub fn field_names(&self) -> Vec<String> {
        self.model.datasets().into_iter().map(|dataset| dataset.name).collect()
    }

    /// One of those datasets, indexed as in the output: `[z, y, x]`, `[y, x]` or `[x]`.
    pub fn field(&mut self, name: &str) -> Result<ArrayD<f64>> {
        self.for_caller(|case| {
            let (is_state, mut values) = (case.dataset(name)?.is_state, Vec::new());
            match case.catch_up() {
                // A state that is half set can be read, unless a part of it is solved for.
                Err(Error::Usage(_)) if is_state && case.solver_cycles().is_none() => {}
                outcome => outcome?,
            }
            if !is_state {
                case.derive()?;
            }
            case.read(name, &mut values).map(|()| case.shaped(values))
        })
    }

    pub(crate) fn derive(&mut self) -> Result<()> {
        self.model.derive(&mut self.simulation).map_err(in_a_step)?;
        self.check()
    }

    pub(crate) fn listings(&mut self) -> Result<Vec<Listing>> {
        self.model.listings(&mut self.simulation).map_err(in_a_step)
    }

    pub(crate) fn nodes(&mut self, cells: Region) -> Result<Vec<Vec<f64>>> {
        Ok(self.model.nodes(&mut self.simulation, cells)?)
    }

    /// Copies this rank's cells of a dataset.
    pub(crate) fn read<T: Real>(&mut self, name: &str, values: &mut Vec<T>) -> Result<()> {
        let (&Dataset { field, component, .. }, part) = (self.dataset(name)?, self.simulation.grid().part());
        if values.len() != part.len() {
            // The first touch of a page takes longer than copying into it, so all cores share that.
            rayon::iter::repeat_n(T::rounded(0.0), part.len()).with_min_len(SLAB_CELLS).collect_into_vec(values);
        }
        Ok(self.simulation.read(field, component, part, values)?)
    }

    /// That of this rank's cells, with the slowest axis first.
    pub(super) fn shape(&self) -> Vec<usize> {
        let grid = self.simulation.grid();
        grid.part().size().into_iter().take(grid.dimensions()).rev().collect()
    }

    pub(super) fn shaped(&self, values: Vec<f64>) -> ArrayD<f64> {
        ArrayD::from_shape_vec(IxDyn(&self.shape()), values).expect("there is one value for each cell")
    }

    pub(super) fn dataset(&self, name: &str) -> Result<&Dataset> {
        let unknown = || Error::Usage(format!("there is no field `{name}`, only {}", self.field_names().join(", ")));
        self.datasets.iter().find(|dataset| dataset.name == name).ok_or_else(unknown)
    }

    pub(super) fn write_state(&mut self, read: impl Fn(&str, &Region) -> sim_store::Result<Vec<f64>>) -> Result<()> {
        let state = self.model.datasets().into_iter().filter(|dataset| dataset.is_state);
        self.write_datasets(&state.collect::<Vec<_>>(), read)
    }

    pub(super) fn write_datasets(
        &mut self,
        datasets: &[Dataset],
        read: impl Fn(&str, &Region) -> sim_store::Result<Vec<f64>>,
    ) -> Result<()> {
        for dataset in datasets {
            for slab in self.simulation.grid().part().slabs(SLAB_CELLS) {
                self.simulation.write(dataset.field, dataset.component, slab, &read(&dataset.name, &slab)?)?;
            }
        }
        Ok(())
    }
}
