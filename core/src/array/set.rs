//! Several variables on one grid.

use std::sync::Arc;

use ndarray::{Dim, Dimension, IntoDimension};

use super::{DeviceArray, Download, HostArray};
use crate::{Backend, Error, Real, Result};

/// Variables that all lie at the centres of the same cells: the Arakawa-A arrangement.
pub struct ArakawaA<T, const N: usize> {
    variables: Vec<DeviceArray<T, N>>,
}

impl<T: Real, const N: usize> ArakawaA<T, N>
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    /// `count` variables of zeros.
    pub fn zeros(backend: &Arc<dyn Backend>, count: usize, shape: [usize; N], halo: [usize; N]) -> Result<Self> {
        Ok(Self { variables: (0..count).map(|_| DeviceArray::zeros(backend, shape, halo)).collect::<Result<_>>()? })
    }

    /// The variable with this number, or an error that gives the range.
    pub fn get(&self, index: usize) -> Result<&DeviceArray<T, N>> {
        Ok(&self.variables[self.checked(index)?])
    }

    /// The same, for changing it.
    pub fn get_mut(&mut self, index: usize) -> Result<&mut DeviceArray<T, N>> {
        let index = self.checked(index)?;
        Ok(&mut self.variables[index])
    }

    /// Every variable, as the inputs of a stencil.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &DeviceArray<T, N>> {
        self.variables.iter()
    }

    /// Every variable, as the outputs of a stencil.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut DeviceArray<T, N>> {
        self.variables.iter_mut()
    }

    /// The interior of every variable. All the copies start before any is waited for.
    pub fn download(&self) -> Result<Vec<HostArray<T, N>>> {
        let started: Vec<_> = self.iter().map(DeviceArray::download_async).collect::<Result<_>>()?;
        started.into_iter().map(Download::wait).collect()
    }

    fn checked(&self, index: usize) -> Result<usize> {
        match self.variables.len() {
            count if index < count => Ok(index),
            count => {
                Err(Error::Invalid(format!("there is no variable {index} in a set of {count}, which counts from 0")))
            }
        }
    }
}
