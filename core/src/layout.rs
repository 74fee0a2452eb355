//! Where each value of a field lies in memory.

use crate::{Precision, Region};

/// The arrangement of a field: component by component, x fastest, with ghost layers around the interior.
///
/// The first interior cell of each row is aligned. A row's lower ghosts lie in the padding of the row before it.
/// Cells are counted from the first interior one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    cells: [usize; 3],
    /// The cells for which the strides leave room.
    room: [usize; 3],
    halo: [usize; 3],
    precision: Precision,
    alignment: usize,
}

impl Layout {
    /// Values before and after a field, so that a vector may be loaded from any cell of it.
    const SLACK: usize = 64;

    /// The layout of `cells` with `halo` ghost layers, whose rows start on multiples of `alignment` bytes.
    pub fn new(cells: [usize; 3], halo: [usize; 3], precision: Precision, alignment: usize) -> Self {
        Self { cells, room: cells, halo, precision, alignment: (alignment / precision.bytes()).max(1) }
    }

    /// This layout with the strides of a grid that is no smaller.
    pub(crate) fn with_room(self, room: [usize; 3]) -> Self {
        Self { room, ..self }
    }

    fn padded_room(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.room[axis] + 2 * self.halo[axis])
    }

    /// The format of the values.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Ghost layers on each side of each axis.
    pub fn halo(&self) -> [usize; 3] {
        self.halo
    }

    /// The interior cells.
    pub fn interior(&self) -> Region {
        Region::of_size(self.cells)
    }

    /// The interior cells and the ghosts.
    pub fn padded(&self) -> Region {
        self.interior().grown(self.halo)
    }

    /// The distance in values between neighbours along each axis.
    pub fn strides(&self) -> [usize; 3] {
        let [nx, ny, _] = self.padded_room();
        // Padding a very short row to the alignment would multiply the memory and gain nothing.
        let pitch = if nx < self.alignment / 2 { nx } else { nx.next_multiple_of(self.alignment) };
        [1, pitch, pitch * ny]
    }

    /// The distance in values between components.
    pub fn component_stride(&self) -> usize {
        // An odd number of aligned blocks keeps the components of one cell in different cache sets.
        let blocks = (self.strides()[2] * self.padded_room()[2]).div_ceil(self.alignment);
        (blocks | 1) * self.alignment
    }

    /// The position in values of one component of one cell.
    pub fn index(&self, component: usize, cell: [i64; 3]) -> usize {
        let [_, row, plane] = self.strides();
        let first =
            (self.halo[0] + Self::SLACK).next_multiple_of(self.alignment) + self.halo[1] * row + self.halo[2] * plane;
        ((first + component * self.component_stride()) as i64 + self.distance(cell)) as usize
    }

    /// The distance in values from a cell to the one `offset` away.
    pub fn distance(&self, offset: [i64; 3]) -> i64 {
        self.strides().iter().zip(offset).map(|(&stride, cells)| stride as i64 * cells).sum()
    }

    /// The number of values to allocate for a field. Even one without components reaches cell zero, where kernels point.
    pub fn values(&self, components: usize) -> usize {
        self.index(components, self.padded().lower).max(self.index(0, [0; 3])) + Self::SLACK
    }

    /// The number of bytes to allocate for a field.
    pub fn bytes(&self, components: usize) -> u64 {
        self.values(components) as u64 * self.precision.bytes() as u64
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn rows_are_aligned_and_no_two_cells_share_a_place() {
        let layout = Layout::new([13, 5, 3], [3, 1, 2], Precision::F64, 64);
        assert_eq!(layout.index(1, [0, 2, 1]) % 8, 0);
        let padded = layout.padded();
        let places: HashSet<_> = (0..2 * padded.len()).map(|n| layout.index(n % 2, padded.cell(n / 2))).collect();
        assert_eq!(places.len(), 2 * padded.len());
        assert!(places.iter().all(|place| (Layout::SLACK..=layout.values(2) - Layout::SLACK).contains(place)));
    }
}
