//! Moves values between a simulation's fields and the host.

use std::ops::Range;

use ndarray::Array3;
use rayon::prelude::*;

use super::Simulation;
use crate::{Error, Field, Precision, Real, Region, Result, backend};

/// Values that are converted or painted at a time, which bounds the host memory that this takes.
const SLAB_VALUES: usize = 1 << 20;

impl Simulation {
    /// Copies one component within a region of this rank's cells and ghosts to `values`, x fastest.
    pub fn read<T: Real>(&mut self, field: Field, component: usize, region: Region, values: &mut [T]) -> Result<()> {
        let precision = self.program.precision();
        let (storage, components, region) = self.access(field, component, region, values.len())?;
        match precision {
            _ if region.is_empty() => Ok(()),
            _ if precision == T::PRECISION => storage.read(components, region, bytemuck::cast_slice_mut(values)),
            Precision::F32 => read_converted::<f32, T>(storage, components, region, values),
            Precision::F64 => read_converted::<f64, T>(storage, components, region, values),
        }
    }

    /// Sets one component within a region of this rank's cells and ghosts, rounding to the program's precision.
    pub fn write<T: Real>(&mut self, field: Field, component: usize, region: Region, values: &[T]) -> Result<()> {
        assert!(self.unchanged.is_none(), "a field is written although writes are forbidden");
        self.wake(field);
        let precision = self.program.precision();
        let (storage, components, region) = self.access(field, component, region, values.len())?;
        match precision {
            _ if region.is_empty() => Ok(()),
            _ if precision == T::PRECISION => storage.write(components, region, bytemuck::cast_slice(values)),
            Precision::F32 => storage.write(components, region, bytemuck::cast_slice(&converted::<T, f32>(values))),
            Precision::F64 => storage.write(components, region, bytemuck::cast_slice(&converted::<T, f64>(values))),
        }
    }

    /// One component in this rank's cells, indexed `[z, y, x]`.
    pub fn array(&mut self, field: Field, component: usize) -> Result<Array3<f64>> {
        let part = self.program.grid_of(self.program.level_of(field)).part();
        let ([nx, ny, nz], mut values) = (part.size(), vec![0.0; part.len()]);
        self.read(field, component, part, &mut values)?;
        Ok(Array3::from_shape_vec([nz, ny, nx], values).expect("the part has this many cells"))
    }

    /// Sets a field within a region from a function that gets a cell's global index and fills in its components.
    ///
    /// The function runs in parallel, a slab at a time, so the host never holds the whole field.
    pub fn paint(
        &mut self,
        field: Field,
        region: Region,
        values_at: impl Fn([i64; 3], &mut [f64]) + Sync,
    ) -> Result<()> {
        let components = field.components().max(1);
        for slab in region.slabs(SLAB_VALUES / components) {
            let mut cells = vec![0.0; slab.len() * components];
            cells
                .par_chunks_mut(components)
                .enumerate()
                .for_each(|(index, values)| values_at(slab.cell(index), values));
            for component in 0..field.components() {
                let values: Vec<f64> = cells.iter().skip(component).step_by(components).copied().collect();
                self.write(field, component, slab, &values)?;
            }
        }
        Ok(())
    }

    fn access(
        &mut self,
        field: Field,
        component: usize,
        region: Region,
        count: usize,
    ) -> Result<(&mut dyn backend::Field, Range<usize>, Region)> {
        self.program.check_field(field)?;
        let (part, layout) =
            (self.program.grid_of(self.program.level_of(field)).part(), self.program.field_layout(field, 1));
        let local = region.relative_to(part.lower);
        if component >= field.components() || !layout.padded().contains(&local) || count != region.len() {
            return Err(Error::Invalid(format!(
                "cannot move {count} values of component {component} in {region:?}: the field has {} components in {:?}",
                field.components(),
                part
            )));
        }
        // Ranks read their interiors each in their own time, so only ghosts may make this wait for the others.
        if !layout.interior().contains(&local) {
            self.complete_fills()?;
        }
        Ok((self.queue.storage(self.places[field.index])?, component..component + 1, local))
    }
}

fn converted<From: Real, To: Real>(values: &[From]) -> Vec<To> {
    values.iter().map(|&value| To::rounded(value.into())).collect()
}

fn read_converted<Stored: Real, T: Real>(
    storage: &dyn backend::Field,
    components: Range<usize>,
    region: Region,
    values: &mut [T],
) -> Result<()> {
    let mut stored = vec![Stored::rounded(0.0); values.len()];
    storage.read(components, region, bytemuck::cast_slice_mut(&mut stored))?;
    values.copy_from_slice(&converted(&stored));
    Ok(())
}
