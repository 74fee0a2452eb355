//! Cell-centred grids in one to three dimensions, and boxes of their cells.
//!
//! Triples are written x first. An axis that a grid lacks has one cell.

use std::array::from_fn;

use crate::{Error, Expr, Result};

/// A displacement in cells.
pub type Offset = [i32; 3];

/// The displacement by `cells` along one axis.
pub fn along(axis: usize, cells: i32) -> Offset {
    from_fn(|a| if a == axis { cells } else { 0 })
}

pub(crate) fn add_offsets(a: Offset, b: Offset) -> Offset {
    from_fn(|axis| a[axis] + b[axis])
}

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Where the index is least.
    Lower,
    /// Where the index is greatest.
    Upper,
}

impl Side {
    /// Both ends, the lower first.
    pub const BOTH: [Side; 2] = [Side::Lower, Side::Upper];

    /// The sign of the outward normal.
    pub fn outward(self) -> i32 {
        if self == Side::Lower { -1 } else { 1 }
    }
}

/// A box of cells, from `lower` up to but not including `upper`. Ghost cells have indices beyond the grid's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The first cell.
    pub lower: [i64; 3],
    /// One past the last cell, on each axis.
    pub upper: [i64; 3],
}

impl Region {
    /// The box of this size that starts at cell zero.
    pub fn of_size(size: [usize; 3]) -> Self {
        Self { lower: [0; 3], upper: size.map(|cells| cells as i64) }
    }

    /// Cells along each axis.
    pub fn size(&self) -> [usize; 3] {
        from_fn(|axis| (self.upper[axis] - self.lower[axis]).max(0) as usize)
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.size().iter().product()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.size().contains(&0)
    }

    /// This box with another range on one axis.
    pub fn with_range(mut self, axis: usize, range: std::ops::Range<i64>) -> Self {
        (self.lower[axis], self.upper[axis]) = (range.start, range.end);
        self
    }

    /// This box with `margin` more cells on both sides of each axis.
    pub fn grown(&self, margin: [usize; 3]) -> Self {
        Self {
            lower: from_fn(|a| self.lower[a] - margin[a] as i64),
            upper: from_fn(|a| self.upper[a] + margin[a] as i64),
        }
    }

    /// The same cells, counted from `origin`.
    pub fn relative_to(&self, origin: [i64; 3]) -> Self {
        Self { lower: from_fn(|a| self.lower[a] - origin[a]), upper: from_fn(|a| self.upper[a] - origin[a]) }
    }

    /// The cells that lie in both boxes.
    pub fn intersection(&self, other: &Self) -> Self {
        Self {
            lower: from_fn(|a| self.lower[a].max(other.lower[a])),
            upper: from_fn(|a| self.upper[a].min(other.upper[a])),
        }
    }

    /// Whether every cell of `other` lies in this box.
    pub fn contains(&self, other: &Self) -> bool {
        other.is_empty() || self.intersection(other) == *other
    }

    /// The cell at position `index` when x runs fastest.
    pub fn cell(&self, index: usize) -> [i64; 3] {
        let [nx, ny, _] = self.size();
        let within = [index % nx, index / nx % ny, index / nx / ny];
        from_fn(|axis| self.lower[axis] + within[axis] as i64)
    }

    /// Cuts the box into pieces of at most `most` cells that follow each other when x runs fastest.
    pub fn slabs(&self, most: usize) -> impl Iterator<Item = Region> + use<> {
        let (whole, size) = (*self, self.size().map(|cells| cells.max(1)));
        let piece = [most, most / size[0], most / size[0] / size[1]].map(|cells| cells.max(1));
        let pieces = Region::of_size(from_fn(|axis| self.size()[axis].div_ceil(piece[axis])));
        (0..pieces.len()).map(move |index| {
            let lower = from_fn(|axis| whole.lower[axis] + pieces.cell(index)[axis] * piece[axis] as i64);
            whole.intersection(&Region { lower, upper: from_fn(|axis| lower[axis].saturating_add(piece[axis] as i64)) })
        })
    }
}

/// A uniform grid of cells, and the part of it that this process holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    dimensions: usize,
    cells: [usize; 3],
    lower: [f64; 3],
    spacing: [f64; 3],
    parts: [usize; 3],
    rank: usize,
    /// The cells of the grid that was cut into those parts, and how often each axis has been halved since.
    ancestry: ([usize; 3], [u32; 3]),
}

impl Grid {
    /// The most cells that a grid may have.
    pub const MAX_CELLS: usize = 1 << 40;
    /// The most cells along one axis.
    pub const MAX_AXIS_CELLS: usize = 1 << 30;

    /// A grid with one entry of each slice for each of its axes. `lower` is the corner of the first cell.
    pub fn new(cells: &[usize], lower: &[f64], spacing: &[f64]) -> Result<Self> {
        let dimensions = cells.len();
        let invalid = |reason: &str| Err(Error::Invalid(format!("a grid of {cells:?} cells is not valid: {reason}")));
        if !(1..=3).contains(&dimensions) || lower.len() != dimensions || spacing.len() != dimensions {
            return invalid("it needs one to three axes, each with a count, a corner and a spacing");
        }
        if cells.iter().any(|count| !(1..=Self::MAX_AXIS_CELLS).contains(count)) {
            return invalid("each axis takes 1 to 2^30 cells");
        }
        if cells.iter().map(|&count| count as u128).product::<u128>() > Self::MAX_CELLS as u128 {
            return invalid("the limit is 2^40 cells");
        }
        if spacing.iter().any(|h| !(h.is_finite() && *h > 0.0)) || lower.iter().any(|x| !x.is_finite()) {
            return invalid("the corner must be finite and the spacing positive");
        }
        let cells = from_fn(|axis| cells.get(axis).copied().unwrap_or(1));
        Ok(Self {
            dimensions,
            cells,
            ancestry: (cells, [0; 3]),
            lower: from_fn(|axis| lower.get(axis).copied().unwrap_or(0.0)),
            spacing: from_fn(|axis| spacing.get(axis).copied().unwrap_or(1.0)),
            parts: [1; 3],
            rank: 0,
        })
    }

    /// A grid of cells of size 1 with its corner at the origin.
    pub fn with_unit_spacing(cells: &[usize]) -> Result<Self> {
        Self::new(cells, &vec![0.0; cells.len()], &vec![1.0; cells.len()])
    }

    /// This grid cut into `parts` along each axis, as `rank` sees it. Ranks are numbered with x fastest.
    pub fn split(&self, parts: [usize; 3], rank: usize) -> Result<Self> {
        if (0..3).any(|axis| !(1..=self.cells[axis]).contains(&parts[axis])) || rank >= parts.iter().product() {
            let cells = &self.cells[..self.dimensions];
            return Err(Error::Invalid(format!("a grid of {cells:?} cells cannot be cut into {parts:?} parts")));
        }
        Ok(Self { parts, rank, ancestry: (self.cells, [0; 3]), ..self.clone() })
    }

    /// The grid with pairs of cells joined along some axes. It is whole on every rank if some part would be thin.
    pub(crate) fn coarsened(&self, paired: [bool; 3]) -> Self {
        const THINNEST_PART: usize = 4;
        let (mut grid, (_, halvings)) = (self.clone(), self.ancestry);
        for axis in (0..3).filter(|&axis| paired[axis]) {
            (grid.cells[axis], grid.spacing[axis]) = (self.cells[axis].div_ceil(2), 2.0 * self.spacing[axis]);
            grid.ancestry.1[axis] = halvings[axis] + 1;
        }
        if (0..3).any(|axis| grid.parts[axis] > 1 && grid.thinnest_part(axis) < THINNEST_PART) {
            (grid.parts, grid.rank) = ([1; 3], 0);
        }
        grid
    }

    /// The first cell along an axis of the part with this number.
    fn cut(&self, axis: usize, part: i64) -> i64 {
        let (cells, halvings) = self.ancestry;
        (part as u64 * cells[axis] as u64 / self.parts[axis] as u64).div_ceil(1 << halvings[axis]) as i64
    }

    /// The fewest cells along an axis that any rank holds.
    pub(crate) fn thinnest_part(&self, axis: usize) -> usize {
        let parts = (0..self.parts[axis] as i64).map(|part| self.cut(axis, part + 1) - self.cut(axis, part));
        parts.min().unwrap_or(0) as usize
    }

    /// Whether some cut along an axis parts the cells 2I and 2I + 1.
    pub(crate) fn has_odd_cut(&self, axis: usize) -> bool {
        (1..self.parts[axis] as i64).any(|part| self.cut(axis, part) % 2 == 1)
    }

    /// The number of axes.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Cells of the whole grid along each axis.
    pub fn cells(&self) -> [usize; 3] {
        self.cells
    }

    /// The corner of the first cell.
    pub fn lower(&self) -> [f64; 3] {
        self.lower
    }

    /// The size of a cell along each axis.
    pub fn spacing(&self) -> [f64; 3] {
        self.spacing
    }

    /// The length, area or volume of a cell.
    pub fn cell_volume(&self) -> f64 {
        self.spacing.iter().product()
    }

    /// Every cell of the grid.
    pub fn whole(&self) -> Region {
        Region::of_size(self.cells)
    }

    /// How many parts each axis is cut into.
    pub fn parts(&self) -> [usize; 3] {
        self.parts
    }

    /// The number of this process's part.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The cells that this process holds.
    pub fn part(&self) -> Region {
        self.part_of(self.rank)
    }

    /// The cells that `rank` holds.
    pub fn part_of(&self, rank: usize) -> Region {
        let place = Region::of_size(self.parts).cell(rank);
        let cut = |axis: usize, part: i64| self.cut(axis, part);
        Region { lower: from_fn(|axis| cut(axis, place[axis])), upper: from_fn(|axis| cut(axis, place[axis] + 1)) }
    }

    /// The rank whose part lies `direction` parts away, if there is one.
    pub(crate) fn neighbour(&self, direction: Offset, periodic: [bool; 3]) -> Option<usize> {
        let place = Region::of_size(self.parts).cell(self.rank);
        (0..3).rev().try_fold(0, |rank, axis| {
            let (parts, next) = (self.parts[axis] as i64, place[axis] + i64::from(direction[axis]));
            let exists = direction[axis] == 0 || (parts > 1 && (periodic[axis] || (0..parts).contains(&next)));
            exists.then(|| rank * self.parts[axis] + next.rem_euclid(parts) as usize)
        })
    }

    /// The coordinate of the centres of the cells with this index.
    pub fn centre(&self, axis: usize, index: i64) -> f64 {
        (index as f64 + 0.5).mul_add(self.spacing[axis], self.lower[axis])
    }

    /// The coordinate of the current cell's centre, in f64. It equals [`Grid::centre`] bit for bit.
    pub fn coordinate(&self, axis: usize) -> Expr {
        (Expr::index(axis) + 0.5).mul_add(self.spacing[axis], self.lower[axis])
    }

    /// The coordinate of the current cell's lower face, in f64.
    pub fn face_coordinate(&self, axis: usize) -> Expr {
        Expr::index(axis).mul_add(self.spacing[axis], self.lower[axis])
    }

    /// The current cell's index, brought into the grid as on a periodic axis.
    pub fn wrapped_index(&self, axis: usize) -> Expr {
        let (index, cells) = (Expr::index(axis), self.cells[axis] as f64);
        (index / cells).floor().mul_add(-cells, index)
    }

    /// Whether the current cell's lower face is the grid's boundary: how a face stage overrides its boundary faces.
    pub fn is_boundary_face(&self, axis: usize, side: Side) -> Expr {
        Expr::index(axis).equals(if side == Side::Lower { 0.0 } else { self.cells[axis] as f64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_list_every_cell_once_and_in_order() {
        let region = Region { lower: [-1, 2, 0], upper: [4, 5, 4] };
        for most in [1, 3, 5, 11, 15, 31, 1000] {
            assert!(region.slabs(most).all(|slab| slab.len() <= most));
            let cells = region.slabs(most).flat_map(|slab| (0..slab.len()).map(move |index| slab.cell(index)));
            assert!(cells.eq((0..region.len()).map(|index| region.cell(index))), "at most {most} cells");
        }
    }

    #[test]
    fn uneven_parts_cover_the_grid_and_know_their_neighbours() -> Result<()> {
        let grid = Grid::with_unit_spacing(&[19, 11, 15])?.split([3, 1, 2], 0)?;
        assert_eq!((0..6).map(|rank| grid.part_of(rank).len()).sum::<usize>(), 19 * 11 * 15);
        assert_eq!(grid.neighbour([1, 0, 1], [false; 3]), Some(4));
        assert_eq!(grid.neighbour([-1, 0, 0], [false; 3]), None);
        assert_eq!(grid.neighbour([-1, 0, 0], [true; 3]), Some(2));
        assert_eq!(grid.neighbour([0, 1, 0], [true; 3]), None, "an uncut axis wraps without messages");
        Ok(())
    }

    #[test]
    fn sizes_that_overflow_are_refused() {
        assert!(Grid::with_unit_spacing(&[1 << 30, 1 << 30, 1 << 30]).is_err());
        assert!(Grid::with_unit_spacing(&[4, 0]).is_err());
    }
}
