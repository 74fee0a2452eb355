//! Which cells the next level joins, and how a matrix's entries are scaled before they are summed into it.

use sim_core::{Action, Expr, Grid, Param, ProgramBuilder};

/// An axis whose cells are longer than this many of the shortest waits for a later level.
const MOST_STRETCH: f64 = 1.5;

/// The axes along which the next level joins pairs of cells. There are none on a single cell.
pub(super) fn paired_axes(grid: &Grid) -> [bool; 3] {
    let spacing = |axis: usize| (grid.cells()[axis] > 1).then(|| grid.spacing()[axis]);
    let least = (0..3).filter_map(spacing).fold(f64::INFINITY, f64::min);
    [0, 1, 2].map(|axis| spacing(axis).is_some_and(|spacing| spacing <= MOST_STRETCH * least))
}

/// One kind of a matrix's entries.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Face(usize),
    Sink,
    Side(usize),
}

impl Entry {
    /// All kinds, in the order of [`Matrix::entries`](super::Matrix::entries).
    pub fn all(dimensions: usize) -> impl Iterator<Item = Self> {
        (0..dimensions).map(Self::Face).chain([Self::Sink]).chain((0..dimensions).map(Self::Side))
    }
}

/// A factor that varies along one axis: it alternates, but for the first cell and the last pair. Its numbers are
/// parameters, so that one kernel serves every entry and level.
#[derive(Clone, Copy)]
pub(super) struct Scaling([Param; 7]);

impl Scaling {
    pub fn new(program: &mut ProgramBuilder) -> Self {
        Self([(); 7].map(|()| program.param()))
    }

    pub fn factor(self) -> Expr {
        let [axis, last_pair, even, odd, first, last_even, last_odd] = self.0.map(Param::expr);
        let index = axis.equals(0.0).select(Expr::index(0), axis.equals(1.0).select(Expr::index(1), Expr::index(2)));
        let usual = ((index * 0.5).floor() * 2.0).equals(index).select(even, odd);
        let in_last_pair = index.equals(last_pair).select(last_even, last_odd);
        index.equals(0.0).select(first, index.lt(last_pair).select(usual, in_last_pair))
    }

    /// Sets the factor for an entry on the level `grid`, which stems from `finest`.
    pub fn set(self, entry: Entry, grid: &Grid, finest: &Grid) -> impl Iterator<Item = Action> + use<> {
        let numbers = match entry {
            Entry::Face(axis) | Entry::Side(axis) if paired_axes(grid)[axis] => {
                let (cells, width) = (grid.cells()[axis] as i64, grid.spacing()[axis] / finest.spacing()[axis]);
                // In cells of the finest level.
                let length = |index: i64, width: f64| width.min(finest.cells()[axis] as f64 - index as f64 * width);
                let pairs = (cells + 1) / 2;
                let fine = |index: i64| length(index.rem_euclid(cells), width);
                let coarse = |index: i64| length(index.rem_euclid(pairs), 2.0 * width);
                let factor = |index: i64| match entry {
                    // The face within a pair is gone, and so is one that would join a single cell to itself.
                    Entry::Face(_) if index % 2 == 1 || pairs == 1 => 0.0,
                    Entry::Face(_) => (fine(index - 1) + fine(index)) / (coarse(index / 2 - 1) + coarse(index / 2)),
                    _ => fine(index) / coarse(index / 2),
                };
                let (last, odd) = (2 * (pairs - 1), if matches!(entry, Entry::Face(_)) { 0.0 } else { 0.5 });
                [axis as f64, last as f64, 0.5, odd, factor(0), factor(last), factor(last + 1)]
            }
            _ => [0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0],
        };
        self.0.into_iter().zip(numbers).map(|(param, number)| Action::Set(param, number))
    }
}
