//! Moves values between levels, which ranks may share in different ways.

use super::Simulation;
use crate::backend::Fold;
use crate::program::Transfer;
use crate::{Field, Kernel, Region, Result};

impl Simulation {
    pub(super) fn transfer(&mut self, kernel: Kernel, transfer: Transfer) -> Result<()> {
        let program = self.program.clone();
        let [fine, coarse] = [0, 1].map(|argument| program.kernel(kernel).footprint.fields[argument].0);
        let is_cut = |field| program.grid_of(program.level_of(field)).parts() != [1; 3];
        let written = if transfer.is_restriction { coarse } else { fine };
        self.fill(transfer.fill)?;
        self.complete_fills()?;
        self.wake(written);
        let place = self.places[written.index];
        self.unchanged.iter_mut().for_each(|unchanged| unchanged.retain(|&(_, known)| known != place));
        self.queue.push(kernel, transfer.region, self.storages_of(kernel));
        if transfer.is_restriction && is_cut(fine) && !is_cut(coarse) {
            self.gather(coarse, transfer.region)
        } else {
            Ok(())
        }
    }

    /// Gives every rank all of a field, of which each has computed its `own` cells. The others add zero to their bits.
    fn gather(&mut self, field: Field, own: Region) -> Result<()> {
        let whole = self.program.grid_of(self.program.level_of(field)).whole();
        let (size, components, place) =
            (self.program.precision().bytes(), field.components(), self.places[field.index]);
        let mut words = vec![0u64; (components * whole.len() * size).div_ceil(size_of::<u64>())];
        if !own.is_empty() {
            let (mut packed, [nx, ny, _]) = (vec![0; components * own.len() * size], whole.size());
            self.queue.storage(place)?.read(0..components, own, &mut packed)?;
            for (number, row) in packed.chunks(own.size()[0] * size).enumerate() {
                let first = number * own.size()[0];
                let [x, y, z] = own.cell(first % own.len()).map(|index| index as usize);
                let start = (first / own.len() * whole.len() + (z * ny + y) * nx + x) * size;
                bytemuck::cast_slice_mut(&mut words)[start..][..row.len()].copy_from_slice(row);
            }
        }
        self.combine(Fold::Add, &mut words)?;
        let bytes = &bytemuck::cast_slice(&words)[..components * whole.len() * size];
        self.queue.storage(place)?.write(0..components, whole, bytes)
    }
}
