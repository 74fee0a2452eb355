//! Regions of the initial state, measured in cells: the centre of cell `i` lies at `i + 1/2`.

use std::array::from_fn;
use std::f64::consts::PI;

use rayon::prelude::*;
use sim_config::{All, At, Error, Mistakes, Place, Result};
use sim_core::random::{philox, uniform};
use sim_core::{Grid, Region};

use super::alloy::Alloy;
use super::keys::{Numbers, ShapeKeys};

/// The most grains of a Voronoi layer.
const MAX_GRAINS: u32 = 1 << 22;

/// A region, and the phase of each of its cells.
pub(super) struct Shape {
    bounds: Region,
    filling: Filling,
}

enum Filling {
    Box {
        phase: usize,
    },
    /// It fades out from `fringe` inside its radius to as far outside.
    Sphere {
        phase: usize,
        centre: [f64; 3],
        radius: f64,
        fringe: f64,
    },
    Lamellae {
        phases: Vec<usize>,
        width: f64,
    },
    Voronoi(Voronoi),
}

/// A length in cells. One that misses a centre or a face only by rounding is put on it.
pub(super) fn in_cells(length: f64, grid: &Grid) -> f64 {
    let cells = length / grid.spacing()[0];
    let nearest_half = (2.0 * cells).round() / 2.0;
    if (cells - nearest_half).abs() < 1e-9 { nearest_half } else { cells }
}

pub(super) fn read_point(point: &Numbers, grid: &Grid, beyond: f64) -> Result<[f64; 3]> {
    point.expect_length(grid.dimensions(), "one for each axis")?;
    Ok(from_fn(|axis| point.get(axis).map_or(beyond, |x| in_cells(x - grid.lower()[axis], grid))))
}

/// The cells whose centres lie at or above `lower` and below `upper`.
pub(super) fn cells_between(lower: [f64; 3], upper: [f64; 3], grid: &Grid) -> Region {
    let first_from =
        |position: [f64; 3]| from_fn(|a| (position[a] - 0.5).ceil().clamp(0.0, grid.cells()[a] as f64) as i64);
    Region { lower: first_from(lower), upper: first_from(upper) }
}

fn cells_below(height: f64, grid: &Grid) -> Region {
    let (axis, mut upper) = (grid.dimensions() - 1, [f64::INFINITY; 3]);
    upper[axis] = in_cells(height - grid.lower()[axis], grid);
    cells_between([0.0; 3], upper, grid)
}

pub(super) fn paints_nothing(shape: &Place, grid: &Grid) -> Error {
    let corner = |cells: [usize; 3]| -> Vec<f64> {
        (0..grid.dimensions()).map(|axis| grid.lower()[axis] + cells[axis] as f64 * grid.spacing()[axis]).collect()
    };
    shape
        .error("this shape paints nothing: it holds the centre of no cell")
        .note(format!("the grid reaches from {:?} to {:?}", corner([0; 3]), corner(grid.cells())))
        .help("give positions and sizes as lengths, not as counts of cells")
}

impl Shape {
    pub fn new(keys: &At<ShapeKeys>, alloy: &Alloy, grid: &Grid, periodic: [bool; 3]) -> Result<Self> {
        let shape = Self::read(keys, alloy, grid, periodic)?;
        let holds_a_cell = match shape.filling {
            Filling::Sphere { centre, .. } => {
                let nearest = from_fn(|axis| (centre[axis] as i64).clamp(0, grid.cells()[axis] as i64 - 1));
                shape.holds(nearest)
            }
            _ => !shape.bounds.is_empty(),
        };
        if holds_a_cell { Ok(shape) } else { Err(paints_nothing(&keys.place, grid)) }
    }

    fn read(keys: &ShapeKeys, alloy: &Alloy, grid: &Grid, periodic: [bool; 3]) -> Result<Self> {
        let (bounds, filling) = match keys {
            ShapeKeys::Box(keys) => {
                let (phase, lower, upper) = (
                    alloy.phase_named(&keys.phase),
                    read_point(&keys.lower, grid, 0.0),
                    read_point(&keys.upper, grid, 1.0),
                )
                    .all()?;
                (cells_between(lower, upper, grid), Filling::Box { phase })
            }
            ShapeKeys::Sphere(keys) => {
                let (phase, centre) = (alloy.phase_named(&keys.phase), read_point(&keys.center, grid, 0.5)).all()?;
                let radius = in_cells(keys.radius.0, grid);
                // The flat facets of a seed made of whole cells can split the tip of a weakly anisotropic crystal.
                let fringe =
                    if alloy.is_real() { (PI * PI / 8.0 * alloy.epsilon / grid.spacing()[0]).min(radius) } else { 0.0 };
                let reach = radius + fringe;
                let bounds = cells_between(centre.map(|x| x - reach), centre.map(|x| x + reach), grid);
                (bounds, Filling::Sphere { phase, centre, radius, fringe })
            }
            ShapeKeys::Lamellae(keys) => {
                if keys.phases.is_empty() {
                    return Err(keys.phases.error("lamellae need at least one phase"));
                }
                let phases = Mistakes::collect(keys.phases.iter().map(|name| alloy.phase_named(name)))?;
                (cells_below(keys.height, grid), Filling::Lamellae { phases, width: in_cells(keys.width.0, grid) })
            }
            ShapeKeys::Grains(_) => unreachable!("only a polycrystal takes this shape, and paints it itself"),
            ShapeKeys::Voronoi(keys) => {
                if keys.count.get() > MAX_GRAINS {
                    return Err(keys.count.error(format!("the limit is {MAX_GRAINS} grains")));
                }
                (
                    cells_below(keys.height, grid),
                    Filling::Voronoi(Voronoi::new(keys.count.get(), alloy, grid, periodic)),
                )
            }
        };
        Ok(Self { bounds, filling })
    }

    /// The cells of the grid that it may hold.
    pub fn bounds(&self) -> Region {
        self.bounds
    }

    /// Whether a cell's centre lies in it.
    pub fn holds(&self, cell: [i64; 3]) -> bool {
        self.cover(cell).is_some_and(|(_, share)| share > 0.5)
    }

    /// The smallest box around all the shapes, if there are any.
    pub fn hull(shapes: &[Self]) -> Option<Region> {
        shapes.iter().map(|shape| shape.bounds).reduce(|a, b| Region {
            lower: from_fn(|axis| a.lower[axis].min(b.lower[axis])),
            upper: from_fn(|axis| a.upper[axis].max(b.upper[axis])),
        })
    }

    /// Paints over the fractions of a cell.
    pub fn paint(&self, cell: [i64; 3], phi: &mut [f64]) {
        if let Some((phase, share)) = self.cover(cell) {
            phi.iter_mut().for_each(|phi| *phi *= 1.0 - share);
            phi[phase] += share;
        }
    }

    /// The phase that this shape gives a cell that it reaches, and its share of the cell.
    fn cover(&self, cell: [i64; 3]) -> Option<(usize, f64)> {
        if (0..3).any(|axis| !(self.bounds.lower[axis]..self.bounds.upper[axis]).contains(&cell[axis])) {
            return None;
        }
        let position = cell.map(|index| index as f64 + 0.5);
        match &self.filling {
            Filling::Box { phase } => Some((*phase, 1.0)),
            Filling::Sphere { phase, centre, radius, fringe } => {
                let squared_distance: f64 = (0..3).map(|axis| (position[axis] - centre[axis]).powi(2)).sum();
                if *fringe == 0.0 {
                    return (squared_distance < radius * radius).then_some((*phase, 1.0));
                }
                // This cubic is within 0.01 of an interface's half sine.
                let outside = ((squared_distance.sqrt() - radius) / fringe).clamp(-1.0, 1.0);
                Some((*phase, 0.5 - outside * (0.75 - 0.25 * outside * outside)))
            }
            Filling::Lamellae { phases, width } => Some((phases[(position[0] / width) as usize % phases.len()], 1.0)),
            Filling::Voronoi(voronoi) => Some((voronoi.phase_at(position), 1.0)),
        }
    }
}

/// Random sites across the growth direction, each with the cells that are nearest to it.
struct Voronoi {
    /// Each site's position and number, in order of x.
    sites: Vec<([f64; 2], u32)>,
    sideways_axes: usize,
    /// The length of each sideways axis that wraps around, and infinity for the others.
    periods: [f64; 2],
    solids: usize,
}

impl Voronoi {
    fn new(count: u32, alloy: &Alloy, grid: &Grid, periodic: [bool; 3]) -> Self {
        let site = |number: u32| {
            let words = philox([number, 0, 0, 0], [alloy.seed, u32::MAX]);
            (from_fn(|axis| uniform(words[axis]) * grid.cells()[axis] as f64), number)
        };
        let mut sites: Vec<([f64; 2], u32)> = (0..count).into_par_iter().map(site).collect();
        sites.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        let periods = from_fn(|axis| if periodic[axis] { grid.cells()[axis] as f64 } else { f64::INFINITY });
        Self { sites, sideways_axes: grid.dimensions() - 1, periods, solids: alloy.melt() }
    }

    fn phase_at(&self, position: [f64; 3]) -> usize {
        let squared_gap = |site: [f64; 2], axis: usize| {
            let gap = if axis < self.sideways_axes { (position[axis] - site[axis]).abs() } else { 0.0 };
            gap.min(self.periods[axis] - gap).powi(2)
        };
        let (count, start) = (self.sites.len(), self.sites.partition_point(|(site, _)| site[0] < position[0]));
        let mut nearest = (f64::INFINITY, 0);
        // Walks away along x in both directions, as far as a site could still be the nearest.
        for is_upward in [true, false] {
            for walked in 0..count {
                let (site, number) =
                    self.sites[(if is_upward { start + walked } else { start + count - 1 - walked }) % count];
                if squared_gap(site, 0) > nearest.0 {
                    break;
                }
                let candidate = (squared_gap(site, 0) + squared_gap(site, 1), number);
                nearest = if candidate < nearest { candidate } else { nearest };
            }
        }
        nearest.1 as usize % self.solids
    }
}
