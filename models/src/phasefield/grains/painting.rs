//! The first state of a polycrystal: each cell is one grain, or melt.

use std::array::from_fn;
use std::ops::Range;

use ndarray::{Array3, ArrayViewMut3, Slice, Zip};
use rayon::prelude::*;
use sim_config::{All, At, Mistakes, Result};
use sim_core::{Field, Grid, Region, Simulation};

use super::catalogue::{Catalogue, Stream, draw};
use super::keys::{MapKeys, TessellationKeys};
use super::map::Map;
use super::voronoi::{Periods, Site};
use super::{SLAB_CELLS, solid_named};
use crate::Setup;
use crate::phasefield::alloy::Alloy;
use crate::phasefield::keys::{BoxKeys, Numbers, ShapeKeys, SphereKeys};
use crate::phasefield::shapes::{Shape, cells_between, paints_nothing, read_point};

/// Up to here a position is exact to a small part of a cell.
const FARTHEST_CELL: f64 = 1e12;
/// With less of its box in the grid, a tessellation is warned of.
const LEAST_SHARE_INSIDE: f64 = 0.9;

/// A box for random points, measured in cells.
pub(super) struct Scatter {
    pub lower: [f64; 3],
    pub upper: [f64; 3],
    dimensions: usize,
}

impl Scatter {
    /// A corner that is not given is the grid's.
    pub fn new(lower: Option<&Numbers>, upper: Option<&Numbers>, grid: &Grid) -> Result<Self> {
        let read = |corner: &Numbers, beyond: f64| match read_point(corner, grid, beyond)? {
            point if point.iter().all(|cells| cells.abs() <= FARTHEST_CELL) => Ok(point),
            _ => Err(corner.error(format!("this corner lies more than {FARTHEST_CELL:e} cells from the grid"))),
        };
        let lower = lower.map_or(Ok([0.0; 3]), |corner| read(corner, 0.0));
        let upper = upper.map_or(Ok(grid.cells().map(|cells| cells as f64)), |corner| read(corner, 1.0));
        (lower, upper).all().map(|(lower, upper)| Self { lower, upper, dimensions: grid.dimensions() })
    }

    /// The share of its volume that lies in the grid.
    fn share_in(&self, grid: &Grid) -> f64 {
        let inside = |axis: usize| self.upper[axis].min(grid.cells()[axis] as f64) - self.lower[axis].max(0.0);
        (0..3).map(|axis| inside(axis) / (self.upper[axis] - self.lower[axis])).product()
    }

    /// A grain's point in it.
    pub fn point(&self, seed: u32, id: u32) -> [f64; 3] {
        let shares = draw(seed, id, Stream::Position);
        let along = |axis: usize| self.lower[axis] + shares[axis] * (self.upper[axis] - self.lower[axis]);
        from_fn(|axis| if axis < self.dimensions { along(axis) } else { 0.5 })
    }
}

enum Patch {
    Grain { shape: Shape, id: u32 },
    Tessellation { scatter: Scatter, ids: Range<u32> },
}

pub(in crate::phasefield) struct Painting {
    pub doubts: Vec<String>,
    map: Option<Map>,
    patches: Vec<Patch>,
    periods: Periods,
    seed: u32,
}

impl Painting {
    /// Adds its grains to the catalogue.
    pub(super) fn new(
        (map, shapes): (Option<&MapKeys>, &[At<ShapeKeys>]),
        setup: &Setup,
        alloy: &Alloy,
        periodic: [bool; 3],
        catalogue: &mut Catalogue,
    ) -> Result<Self> {
        let (grid, map) = (&setup.grid, map.map(|keys| Map::new(keys, setup, alloy, catalogue)).transpose()?);
        let mut doubts = Vec::new();
        let patch = |keys: &At<ShapeKeys>| match &keys.value {
            ShapeKeys::Box(BoxKeys { phase, orientation, .. })
            | ShapeKeys::Sphere(SphereKeys { phase, orientation, .. }) => {
                let shape = Shape::new(keys, alloy, grid, periodic)?;
                if alloy.phase_named(phase)? == alloy.melt() && orientation.is_none() {
                    return Ok(Patch::Grain { shape, id: 0 });
                }
                let phase = solid_named(phase, alloy)?;
                let ids = catalogue.deal((1.0, &keys.place), phase, orientation.as_ref(), alloy.seed)?;
                Ok(Patch::Grain { shape, id: ids.start })
            }
            ShapeKeys::Grains(TessellationKeys { phase, count, orientation, lower, upper }) => {
                let (phase, scatter) =
                    (solid_named(phase, alloy), Scatter::new(lower.as_ref(), upper.as_ref(), grid)).all()?;
                if cells_between(scatter.lower, scatter.upper, grid).is_empty() {
                    return Err(paints_nothing(&keys.place, grid));
                }
                let ids =
                    catalogue.deal((count.get() as f64, &count.place), phase, orientation.as_ref(), alloy.seed)?;
                let share = scatter.share_in(grid);
                doubts.extend((share < LEAST_SHARE_INSIDE).then(|| {
                    let (key, inside) = (keys.place.key(), share * ids.len() as f64);
                    format!("the box of `{key}` reaches beyond the grid, in which only about {inside:.0} of its {} sites lie", ids.len())
                }));
                Ok(Patch::Tessellation { scatter, ids })
            }
            ShapeKeys::Voronoi(_) => Err(keys
                .error("`voronoi` paints phases, not grains")
                .help("write { shape = \"grains\", phase = …, count = …, upper = […] }")),
            ShapeKeys::Lamellae(_) => {
                Err(keys.error("`lamellae` paints phases, not grains").help("give each lamella as a `box`"))
            }
        };
        let periods = Periods(from_fn(|axis| if periodic[axis] { grid.cells()[axis] as f64 } else { f64::INFINITY }));
        let patches = Mistakes::collect(shapes.iter().map(patch))?;
        Ok(Self { doubts, map, patches, periods, seed: alloy.seed })
    }

    /// Reads all of the map, which a rank that paints does not.
    pub fn check(&self, grid: &Grid) -> Result<()> {
        self.map.iter().try_for_each(|map| grid.whole().slabs(SLAB_CELLS).try_for_each(|slab| map.read(slab).map(drop)))
    }

    /// Writes each of this rank's cells' id to a component.
    pub fn apply(&self, simulation: &mut Simulation, field: Field, component: usize) -> sim_core::Result<()> {
        let (grid, part) = (simulation.grid().clone(), simulation.grid().part());
        let mut painted = Vec::new();
        for (map, slab) in self.map.iter().flat_map(|map| part.slabs(SLAB_CELLS).map(move |slab| (map, slab))) {
            painted.extend(map.read(slab).map_err(|error| sim_core::Error::Invalid(error.to_string()))?);
        }
        painted.resize(part.len(), 0);
        let [nx, ny, nz] = part.size();
        let mut painted = Array3::from_shape_vec([nz, ny, nx], painted).expect("there is an id for each cell");
        self.patches.iter().for_each(|patch| self.paint(patch, &mut painted, &grid));

        let mut ids = painted.iter().map(|&id| f64::from(id));
        part.slabs(SLAB_CELLS).try_for_each(|slab| {
            simulation.write(field, component, slab, &ids.by_ref().take(slab.len()).collect::<Vec<_>>())
        })
    }

    fn paint(&self, patch: &Patch, painted: &mut Array3<u32>, grid: &Grid) {
        let bounds = match patch {
            Patch::Grain { shape, .. } => shape.bounds(),
            Patch::Tessellation { scatter, .. } => cells_between(scatter.lower, scatter.upper, grid),
        };
        let cells = bounds.intersection(&grid.part());
        if cells.is_empty() {
            return;
        }
        let within = within(painted, cells.relative_to(grid.part().lower));
        match patch {
            Patch::Grain { shape, id } => Zip::indexed(within).for_each(|(z, y, x), painted| {
                if shape.holds(from_fn(|axis| cells.lower[axis] + [x, y, z][axis] as i64)) {
                    *painted = *id;
                }
            }),
            Patch::Tessellation { scatter, ids } => {
                let Self { periods, seed, .. } = *self;
                let site = |id| Site { id, position: periods.wrapped(scatter.point(seed, id)) };
                periods.fill(within, cells.lower, &ids.clone().into_par_iter().map(site).collect::<Vec<_>>());
            }
        }
    }
}

fn within(ids: &mut Array3<u32>, cells: Region) -> ArrayViewMut3<'_, u32> {
    ids.slice_each_axis_mut(|description| {
        let axis = 2 - description.axis.index();
        Slice::from(cells.lower[axis] as usize..cells.upper[axis] as usize)
    })
}
