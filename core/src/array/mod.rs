//! Arrays on any backend, and stencils on them: the short way to a kernel of one's own.
//!
//! Shapes, halos and offsets are all in ndarray's order here, with the last axis fastest in memory. For several
//! stages, boundary conditions of one's own or MPI, record a [`Program`] instead.

mod edges;
mod runner;
mod set;
mod stencil;
mod totals;

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

pub use edges::Edge;
use ndarray::{Array, ArrayRef, Dim, Dimension, IntoDimension};
use runner::Runner;
pub use set::ArakawaA;
pub use stencil::{Neighbours, Stencil};

use crate::{Backend, Error, Grid, Layout, Program, ProgramBuilder, Real, Result, backend};

/// An ndarray with `N` axes.
pub type HostArray<T, const N: usize> = Array<T, Dim<[usize; N]>>;

/// Reverses ndarray's order into the grid's, which has x first.
fn x_first<T: Copy, const N: usize>(values: [T; N], absent: T) -> [T; 3] {
    std::array::from_fn(|axis| if axis < N { values[N - 1 - axis] } else { absent })
}

/// An array of one to three axes in a backend's memory, with a halo around it. It is freed on drop.
pub struct DeviceArray<T, const N: usize> {
    backend: Arc<dyn Backend>,
    shape: [usize; N],
    halo: [usize; N],
    grid: Grid,
    layout: Layout,
    storage: Box<dyn backend::Field>,
    /// The kernels of the last [`DeviceArray::fill_halo`].
    fill: Option<([Edge; N], Runner, Vec<crate::Kernel>)>,
    /// Those of the sum and the extremes, once one has been asked for.
    totals: Mutex<Option<Runner>>,
    element: PhantomData<T>,
}

impl<T: Real, const N: usize> DeviceArray<T, N>
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    /// Zeros, with `halo[axis]` more cells on both sides of each axis.
    pub fn zeros(backend: &Arc<dyn Backend>, shape: [usize; N], halo: [usize; N]) -> Result<Self> {
        let grid = Grid::with_unit_spacing(&shape.into_iter().rev().collect::<Vec<_>>())?;
        if halo.iter().any(|&width| width > Program::MAX_HALO) {
            return Err(Error::Invalid(format!("a halo of {halo:?} is wider than the limit of {}", Program::MAX_HALO)));
        }
        let layout = Layout::new(grid.cells(), x_first(halo, 0), T::PRECISION, backend.row_alignment());
        let storage = backend.allocate(layout, 1)?;
        let (fill, totals, element) = Default::default();
        Ok(Self { backend: backend.clone(), shape, halo, grid, layout, storage, fill, totals, element })
    }

    /// A copy of `interior`, inside a halo of zeros.
    pub fn from_interior(
        backend: &Arc<dyn Backend>,
        interior: &ArrayRef<T, Dim<[usize; N]>>,
        halo: [usize; N],
    ) -> Result<Self> {
        let mut array = Self::zeros(backend, std::array::from_fn(|axis| interior.shape()[axis]), halo)?;
        array.upload(interior).map(|()| array)
    }

    /// The interior's shape.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The halo's width on each axis.
    pub fn halo(&self) -> [usize; N] {
        self.halo
    }

    /// Copies values in any memory order to the interior, or to the interior and the halo, whichever has their shape.
    pub fn upload(&mut self, values: &ArrayRef<T, Dim<[usize; N]>>) -> Result<()> {
        let padded: [usize; N] = std::array::from_fn(|axis| self.shape[axis] + 2 * self.halo[axis]);
        let region = match values.shape() {
            shape if shape == self.shape => self.layout.interior(),
            shape if shape == padded => self.layout.padded(),
            shape => {
                let reason = format!(
                    "cannot upload shape {shape:?}: the array takes {:?} without its halo, or {padded:?} with it",
                    self.shape
                );
                return Err(Error::Invalid(reason));
            }
        };
        let values = values.as_standard_layout();
        self.storage.write(
            0..1,
            region,
            bytemuck::cast_slice(values.as_slice().expect("the standard layout is contiguous")),
        )
    }

    /// Waits for the queued work, and copies the interior to the host.
    pub fn download(&self) -> Result<HostArray<T, N>> {
        filled(self.shape, |bytes| self.storage.read(0..1, self.layout.interior(), bytes))
    }

    /// Starts to copy the interior as it is after the work queued so far. The array may be changed meanwhile.
    pub fn download_async(&self) -> Result<Download<HostArray<T, N>>> {
        let Some(snapshot) = self.storage.snapshot(0..1, self.layout.interior())? else {
            let values = self.download()?;
            return Download::start(move || Ok(values));
        };
        let shape = self.shape;
        Download::start(move || filled(shape, snapshot))
    }
}

impl<T: Real, const N: usize> DeviceArray<T, N> {
    /// Starts a program whose fields are laid out like this array.
    fn program(&self) -> ProgramBuilder {
        let mut program = Program::builder(self.grid.clone(), T::PRECISION);
        program.reserve_halo(self.layout.halo());
        program
    }
}

fn filled<T: Real, D: IntoDimension>(shape: D, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Array<T, D::Dim>> {
    let mut array = Array::from_elem(shape, T::rounded(0.0));
    fill(bytemuck::cast_slice_mut(array.as_slice_mut().expect("a new array is contiguous")))?;
    Ok(array)
}

/// A copy that is on its way to the host.
#[must_use = "call `wait` for the values"]
pub struct Download<A>(JoinHandle<Result<A>>);

impl<A> Download<A> {
    fn start(fetch: impl FnOnce() -> Result<A> + Send + 'static) -> Result<Self>
    where
        A: Send + 'static,
    {
        let thread = std::thread::Builder::new().spawn(fetch);
        thread.map(Self).map_err(|error| Error::Device(format!("cannot start a download: {error}")))
    }

    /// Whether [`Download::wait`] would return at once.
    pub fn is_ready(&self) -> bool {
        self.0.is_finished()
    }

    /// The values.
    pub fn wait(self) -> Result<A> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
