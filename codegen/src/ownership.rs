//! Generated code has no bounds checks, and anyone may call a grid. These keep it to its own program's kernels and batches.

use std::sync::Arc;

use sim_core::backend::{self, Batch, downcast_kernels};
use sim_core::{Error, Kernel, Program, Result};

/// What a kernel was compiled from.
pub struct Source {
    pub program: Arc<Program>,
    pub kernel: Kernel,
}

/// The kernels as their own type, if they are those of `program`, in order.
pub fn kernels_of<K: backend::Kernel>(
    program: &Arc<Program>,
    kernels: &[Arc<dyn backend::Kernel>],
    source: impl Fn(&K) -> &Source,
) -> Result<Vec<Arc<K>>> {
    let kernels = downcast_kernels::<K>(kernels)?;
    let found = kernels.iter().map(|own| source(own)).map(|own| (Arc::as_ptr(&own.program), own.kernel));
    let is_own = found.eq(program.kernels().map(|(kernel, _)| (Arc::as_ptr(program), kernel)));
    is_own.then_some(kernels).ok_or_else(|| Error::Invalid("the kernels are not those of the grid's program".into()))
}

/// The field at each place of a batch, if the batch is of `program`, and `fits` each with its place and components.
pub fn fields_of<'a, F: backend::Field>(
    program: &Arc<Program>,
    batch: &'a Batch<'_>,
    fits: impl Fn(&F, usize, usize) -> bool,
) -> Result<Vec<&'a F>> {
    if !Arc::ptr_eq(batch.program(), program) {
        return Err(Error::Invalid("the batch belongs to another program".into()));
    }
    let own = |(place, field): (usize, sim_core::Field)| match batch.field(place)? {
        own if fits(own, place, field.components()) => Ok(own),
        _ => Err(Error::Invalid("an array belongs to another device, or has another shape".into())),
    };
    program.fields().enumerate().map(own).collect()
}
